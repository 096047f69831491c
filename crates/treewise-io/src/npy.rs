//! NumPy's `.npy` arrays.

use std::io::{BufRead, Seek, SeekFrom, Write};
use std::ops::Range;

use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};
use treewise_core::internal::filled;
use treewise_prepare::internal::{Channel, Spelling, Style, quoted};

use crate::error::MOST_COLUMNS;
use crate::{IoError, Table};

/// From this size on, an `f64` does not hold every whole number.
const INEXACT: u64 = 1 << 53;
pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Npy(reason.into()))
}

/// The size of the header, after checks that keep npyz from allocating or multiplying blindly.
fn header_size(start: &[u8]) -> Result<usize, IoError> {
    let (first, length) = match *start {
        [_, _, _, _, _, _, 1, _, a, b, ..] => (10, u32::from_le_bytes([a, b, 0, 0])),
        [_, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return refuse("it is cut short, or of an unknown version"),
    };
    let Some(header) = start[first..].get(..length as usize) else {
        return refuse("its header is cut short");
    };
    let numbers = header.split(|byte| !byte.is_ascii_digit());
    let magnitude = |digits: &[u8]| {
        digits.iter().fold(0.0, |value, digit| 10.0 * value + f64::from(digit - b'0'))
    };
    if numbers.map(|digits| magnitude(digits).max(1.0)).product::<f64>() > 1e17 {
        return refuse("its header claims more data than a file can hold");
    }
    if header.contains(&b'[') {
        return refuse("it holds records; save a plain array of numbers");
    }
    Ok(first + header.len())
}

/// The header of an array of one or two dimensions, whose values the file is long enough to hold.
pub(crate) struct Array {
    header: NpyHeader,
    kind: TypeStr,
    /// The bytes before the values.
    start: u64,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl Array {
    /// Reads the start of a file of `size` bytes.
    pub(crate) fn open(mut reader: impl BufRead, size: u64) -> Result<Self, IoError> {
        let start = header_size(reader.fill_buf()?)? as u64;
        let held = size.saturating_sub(start);
        let header =
            NpyHeader::from_reader(&mut reader).or_else(|error| refuse(error.to_string()))?;
        let (rows, columns) = match *header.shape() {
            [rows] => (rows as usize, 1),
            [rows, columns] => (rows as usize, columns as usize),
            ref shape => {
                return refuse(format!(
                    "its shape is {shape:?}; save rows of samples by columns of variables"
                ));
            }
        };
        let DType::Plain(kind) = header.dtype() else { return refuse("it holds records") };
        if ((rows * columns) as u64).saturating_mul(kind.size_field().max(1)) > held {
            return refuse(format!(
                "it is cut short: {held} bytes cannot hold {rows} by {columns} values"
            ));
        }
        if columns > MOST_COLUMNS {
            return Err(IoError::TooWide(columns));
        }
        Ok(Self { header, kind, start, rows, columns })
    }

    pub(crate) fn read(
        &self,
        mut reader: &mut dyn Input,
        rows: Range<usize>,
    ) -> Result<Table, IoError> {
        let (kind, width, order) = (&self.kind, self.kind.size_field(), self.header.order());
        // Each unbroken run of the values that are wanted: the index of its first value, and its length.
        let runs: Vec<(usize, usize)> = match order {
            _ if rows.is_empty() => Vec::new(),
            Order::C => vec![(rows.start * self.columns, rows.len() * self.columns)],
            Order::Fortran => {
                (0..self.columns).map(|j| (j * self.rows + rows.start, rows.len())).collect()
            }
        };
        let is_integer = kind.type_char() != TypeChar::Float;
        let mut spellings =
            vec![Spelling::new(Style::of(&[("1", 1.0)])); self.columns * usize::from(is_integer)];
        // Keeps the digits of a stamp or an id that its `f64` loses.
        let mut widen_long = |index: usize, value: i128| {
            if value.unsigned_abs() >= INEXACT.into() {
                let (row, column) = match order {
                    Order::C => (index / self.columns, index % self.columns),
                    Order::Fortran => (index % rows.len(), index / rows.len()),
                };
                spellings[column].add_exception(row, &value.to_string());
            }
            value as f64
        };
        macro_rules! widened {
            ($element:ty) => {
                widened!($element, |_, value| value as f64)
            };
            ($element:ty, $widen:expr) => {{
                let mut values = Vec::with_capacity(rows.len() * self.columns);
                for (first, length) in runs {
                    reader.seek(SeekFrom::Start(self.start + first as u64 * width))?;
                    let file = NpyFile::with_header(self.header.clone(), &mut reader);
                    for value in file
                        .data::<$element>()
                        .or_else(|error| refuse(error.to_string()))?
                        .take(length)
                    {
                        values.push($widen(values.len(), value?));
                    }
                }
                values
            }};
        }
        let values = match (kind.type_char(), width) {
            // The usual types need no decoding.
            (TypeChar::Float, 8) if kind.endianness() == Endianness::of_machine() => {
                let (mut values, mut done) = (filled(0f64, rows.len() * self.columns), 0);
                for (first, length) in runs {
                    reader.seek(SeekFrom::Start(self.start + first as u64 * width))?;
                    reader.read_exact(bytemuck::cast_slice_mut(&mut values[done..][..length]))?;
                    done += length;
                }
                values
            }
            (TypeChar::Float, 4) if kind.endianness() == Endianness::of_machine() => {
                let (mut values, mut block) =
                    (Vec::with_capacity(rows.len() * self.columns), vec![0f32; 1 << 14]);
                for (first, mut left) in runs {
                    reader.seek(SeekFrom::Start(self.start + first as u64 * width))?;
                    while left > 0 {
                        let block = &mut block[..left.min(1 << 14)];
                        reader.read_exact(bytemuck::cast_slice_mut(block))?;
                        values.extend(block.iter().copied().map(f64::from));
                        left -= block.len();
                    }
                }
                values
            }
            (TypeChar::Float, 8) => widened!(f64, |_, value| value),
            (TypeChar::Float, 4) => widened!(f32),
            (TypeChar::Float, 2) => widened!(npyz::half::f16, |_, value| f64::from(value)),
            (TypeChar::Int, 8) => {
                widened!(i64, |index, value| widen_long(index, i128::from(value)))
            }
            (TypeChar::Int, 4) => widened!(i32),
            (TypeChar::Int, 2) => widened!(i16),
            (TypeChar::Int, 1) => widened!(i8),
            (TypeChar::Uint, 8) => {
                widened!(u64, |index, value| widen_long(index, i128::from(value)))
            }
            (TypeChar::Uint, 4) => widened!(u32),
            (TypeChar::Uint, 2) => widened!(u16),
            (TypeChar::Uint, 1) => widened!(u8),
            _ => return refuse(format!("its type is {kind}; convert it to float64")),
        };
        let table = if order == Order::C { Table::row_major } else { Table::column_major };
        let resolution = f64::from(is_integer);
        let channels = std::iter::repeat(Channel { resolution, ..Channel::default() });
        Ok(table(values, rows.len(), self.columns)?
            .with_channels(channels)
            .with_spellings(spellings))
    }
}

/// What an array is read from. It is erased, so that the decoders are compiled once.
pub(crate) trait Input: BufRead + Seek {}

impl<T: BufRead + Seek> Input for T {}

/// The whole array of a file of `size` bytes.
pub(crate) fn read(mut reader: impl BufRead + Seek, size: u64) -> Result<Table, IoError> {
    let array = Array::open(&mut reader, size)?;
    array.read(&mut reader, 0..array.rows)
}

/// Whether column number `column` has a whole number whose digits an `f64` does not hold.
fn loses_digits(table: &Table, column: usize) -> bool {
    let is_lost = |(row, value): (usize, f64)| {
        let mut cell = String::new();
        table.write_cell(row, column, &mut cell);
        cell.parse::<i128>().is_ok_and(|whole| whole != value as i128)
    };
    let values = table.numbers(column).into_iter().flatten().enumerate();
    values.filter(|(_, value)| value.abs() >= INEXACT as f64).any(is_lost)
}

/// Writes the table's numbers as `float64`, column by column. A blank row is NaN. Returns notes on
/// what changed.
pub(crate) fn write(table: &Table, out: &mut dyn Write) -> std::io::Result<Vec<String>> {
    let columns: Vec<_> = (0..table.names().len()).filter_map(|j| table.numbers(j)).collect();
    let options = npyz::WriteOptions::<f64>::new().default_dtype().order(Order::Fortran);
    let rows = table.rows() + table.blank_rows().len();
    let mut writer = options.shape(&[rows as u64, columns.len() as u64]).writer(out).begin_nd()?;
    for mut column in columns {
        let values = table.rows_in_file().map(|row| row.and_then(|_| column.next()));
        writer.extend(values.map(|value| value.unwrap_or(f64::NAN)))?;
    }
    writer.finish()?;
    Ok(Vec::from_iter(note_on(table)))
}

/// Writes so many `rows`, row by row. `next` gives their tables, of which this is the `first`.
pub(crate) fn write_pieces(
    first: &Table,
    rows: usize,
    mut rest: impl Iterator<Item = Table>,
    out: &mut dyn Write,
) -> Result<(), IoError> {
    let shape = [rows, first.block()?.columns()].map(|size| size as u64);
    let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&shape);
    let mut writer = options.writer(std::io::BufWriter::new(out)).begin_nd()?;
    let mut write = |table: &Table| -> Result<(), IoError> {
        let x = table.block()?;
        let values = |row: Option<usize>| {
            (0..x.columns()).map(move |j| row.map_or(f64::NAN, |row| x.get(row, j)))
        };
        Ok(writer.extend(table.rows_in_file().flat_map(values))?)
    };
    write(first)?;
    rest.try_for_each(|table| write(&table))?;
    Ok(writer.finish()?)
}

/// The note on any long numbers of `table` that an array rounds.
pub(crate) fn note_on(table: &Table) -> Option<String> {
    let rounded = (0..table.names().len()).filter(|&column| loses_digits(table, column));
    let rounded: Vec<String> = rounded.map(|column| table.names()[column].clone()).collect();
    let note =
        format!("float64 rounds the long numbers in {}; write .csv to keep them", quoted(&rounded));
    (!rounded.is_empty()).then_some(note)
}
