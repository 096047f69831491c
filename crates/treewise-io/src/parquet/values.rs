//! What a column's stored values mean.

use npyz::half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::schema::types::ColumnDescriptor;
use treewise_prepare::internal::{Spelling, Style};

use super::calendar::{DAY, SECOND, date, time};
use crate::Column;

/// The meaning of a stored integer. A time has its unit in nanoseconds.
enum Meaning {
    Signed,
    Unsigned,
    Decimal(i32),
    Instant(i128),
    TimeOfDay(i128),
}

fn nanoseconds(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::MILLIS => SECOND / 1000,
        TimeUnit::MICROS => SECOND / 1_000_000,
        TimeUnit::NANOS => 1,
    }
}

fn meaning(column: &ColumnDescriptor) -> Meaning {
    use ConvertedType::{UINT_8, UINT_16, UINT_32, UINT_64};
    // An older writer gives only the converted type, which has no nanoseconds.
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(kind)), _) => Meaning::Instant(nanoseconds(&kind.unit)),
        (Some(LogicalType::Time(kind)), _) => Meaning::TimeOfDay(nanoseconds(&kind.unit)),
        (_, ConvertedType::TIMESTAMP_MILLIS) => Meaning::Instant(nanoseconds(&TimeUnit::MILLIS)),
        (_, ConvertedType::TIMESTAMP_MICROS) => Meaning::Instant(nanoseconds(&TimeUnit::MICROS)),
        (_, ConvertedType::TIME_MILLIS) => Meaning::TimeOfDay(nanoseconds(&TimeUnit::MILLIS)),
        (_, ConvertedType::TIME_MICROS) => Meaning::TimeOfDay(nanoseconds(&TimeUnit::MICROS)),
        (_, ConvertedType::DATE) => Meaning::Instant(DAY),
        (_, ConvertedType::DECIMAL) => Meaning::Decimal(column.type_scale()),
        (_, UINT_8 | UINT_16 | UINT_32 | UINT_64) => Meaning::Unsigned,
        _ => Meaning::Signed,
    }
}

pub(super) fn numbers<T>(cells: Vec<Option<T>>, value: impl Fn(T) -> f64) -> Column {
    Column::Numbers(cells.into_iter().map(|cell| cell.map_or(f64::NAN, &value)).collect())
}

pub(super) fn words<T>(cells: Vec<Option<T>>, word: impl Fn(T) -> String) -> Column {
    Column::Categories(cells.into_iter().map(|cell| cell.map(&word)).collect())
}

/// Whole numbers that keep every digit, so that long ids stay apart.
fn whole_numbers(cells: impl Iterator<Item = Option<i128>>) -> Column {
    let (mut values, mut spelling) = (Vec::new(), Spelling::new(Style::of(&[("1", 1.0)])));
    for (row, cell) in cells.enumerate() {
        values.push(cell.map_or(f64::NAN, |number| number as f64));
        if let Some(long) = cell.filter(|number| number.unsigned_abs() >= 1 << 53) {
            spelling.add_exception(row, &long.to_string());
        }
    }
    Column::Spelled(values, Box::new(spelling))
}

/// Instants in nanoseconds since 1970 began. They are dates if all fall at midnight.
pub(super) fn instants(cells: Vec<Option<i128>>) -> Column {
    match cells.iter().flatten().all(|instant| instant % DAY == 0) {
        true => words(cells, date),
        false => words(cells, |instant| format!("{} {}", date(instant), time(instant))),
    }
}

/// The float that the same decimal would read as in text.
fn decimal(digits: i128, scale: i32) -> f64 {
    format!("{digits}e{}", -i64::from(scale)).parse().unwrap_or(f64::NAN)
}

/// The `cells` of a column that stores integers of so many `bits`.
pub(super) fn of_integers<T: Into<i128>>(
    column: &ColumnDescriptor,
    cells: Vec<Option<T>>,
    bits: u32,
) -> Column {
    let cells = cells.into_iter().map(|cell| cell.map(Into::<i128>::into));
    match meaning(column) {
        Meaning::Signed => whole_numbers(cells),
        Meaning::Unsigned => whole_numbers(cells.map(|cell| Some(cell?.rem_euclid(1 << bits)))),
        Meaning::Decimal(scale) => numbers(cells.collect(), |digits| decimal(digits, scale)),
        Meaning::Instant(unit) => instants(cells.map(|cell| Some(cell? * unit)).collect()),
        Meaning::TimeOfDay(unit) => words(cells.collect(), |count| time(count * unit)),
    }
}

/// Each of the `cells` converted, unless one cannot be.
fn converted<T>(
    cells: &[Option<impl AsRef<[u8]>>],
    convert: impl Fn(&[u8]) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    let each = cells.iter().map(|cell| match cell {
        Some(bytes) => convert(bytes.as_ref()).map(Some),
        None => Some(None),
    });
    each.collect()
}

/// A big-endian integer in two's complement, if it fits.
fn integer(bytes: &[u8]) -> Option<i128> {
    let (&first, rest) = bytes.split_first()?;
    let next = |number: i128, &byte: &u8| number.checked_mul(256)?.checked_add(byte.into());
    rest.iter().try_fold(i128::from(first.cast_signed()), next)
}

/// The `cells` of a column that stores bytes, unless they are neither text nor numbers.
pub(super) fn of_bytes(
    column: &ColumnDescriptor,
    cells: &[Option<impl AsRef<[u8]>>],
) -> Option<Column> {
    Some(match (column.logical_type_ref(), meaning(column)) {
        (_, Meaning::Decimal(scale)) => {
            numbers(converted(cells, integer)?, |digits| decimal(digits, scale))
        }
        (Some(LogicalType::Float16), _) => {
            let halves = converted(cells, |bytes| bytes.try_into().ok().map(f16::from_le_bytes));
            numbers(halves?, f64::from)
        }
        (Some(LogicalType::Uuid), _) => {
            let ids = converted(cells, |bytes| bytes.try_into().ok().map(u128::from_be_bytes));
            words(ids?, |id| {
                let mut digits = format!("{id:032x}");
                [20, 16, 12, 8].into_iter().for_each(|at| digits.insert(at, '-'));
                digits
            })
        }
        _ if column.converted_type() == ConvertedType::INTERVAL => return None,
        _ => Column::Categories(converted(cells, |bytes| String::from_utf8(bytes.into()).ok())?),
    })
}
