//! Writing a table as Parquet, compressed with snappy.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Stored};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use treewise_prepare::internal::is_absent;

use crate::{Column, IoError, Table};

/// The rows of a group, which are converted together.
const GROUP: usize = 1 << 18;

fn spelt(table: &Table, row: usize, column: usize) -> String {
    let mut cell = String::new();
    table.write_cell(row, column, &mut cell);
    cell
}

/// The type that loses nothing of a column. A code such as `007` or a very long id stays text.
fn stored_type(table: &Table, column: usize) -> Stored {
    let Some(values) = table.numbers(column) else { return Stored::BYTE_ARRAY };
    let mut stored = Stored::INT64;
    for (row, _) in values.enumerate().filter(|(_, value)| !value.is_nan()) {
        let cell = spelt(table, row, column);
        if cell.parse().is_ok_and(|number: i64| number.to_string() == cell) {
            continue;
        } else if !cell.bytes().all(|byte| byte.is_ascii_digit()) {
            return Stored::DOUBLE;
        }
        stored = Stored::BYTE_ARRAY;
    }
    stored
}

/// The text in these `rows` of a column, with `None` for a gap.
fn text(table: &Table, column: usize, rows: &[usize]) -> Vec<Option<String>> {
    match table.cells_in(column, rows) {
        Some(Column::Categories(cells)) => cells,
        _ => {
            let cells = rows.iter().map(|&row| spelt(table, row, column));
            cells.map(|cell| Some(cell).filter(|cell| !is_absent(cell))).collect()
        }
    }
}

/// Writes a cell for each of the `rows`. A blank row has none among the `cells`.
fn write_cells<T: DataType>(
    writer: &mut SerializedColumnWriter<'_>,
    rows: &[Option<usize>],
    mut cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    for cell in rows.iter().map(|row| row.and_then(|_| cells.next().flatten())) {
        levels.push(i16::from(cell.is_some()));
        values.extend(cell);
    }
    writer.typed::<T>().write_batch(&values, Some(&levels), None).map(drop)
}

fn encode(table: &Table) -> Result<Vec<u8>> {
    let types = Vec::from_iter((0..table.names().len()).map(|column| stored_type(table, column)));
    let field = |(name, &stored): (&String, &Stored)| {
        let meaning = (stored == Stored::BYTE_ARRAY).then_some(LogicalType::String);
        let field = Type::primitive_type_builder(name, stored).with_logical_type(meaning);
        field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    };
    let fields = table.names().iter().zip(&types).map(field).collect::<Result<_>>()?;
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let options = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), options.into())?;
    let mut numbers = Vec::from_iter((0..types.len()).map(|column| table.numbers(column)));
    for rows in Vec::from_iter(table.rows_in_file()).chunks(GROUP) {
        let (mut group, filled) =
            (file.next_row_group()?, Vec::from_iter(rows.iter().flatten().copied()));
        for (column, &stored) in types.iter().enumerate() {
            let Some(mut writer) = group.next_column()? else { break };
            match (stored, &mut numbers[column]) {
                (Stored::DOUBLE, Some(values)) => {
                    let cells = values.map(|value| (!value.is_nan()).then_some(value));
                    write_cells::<DoubleType>(&mut writer, rows, cells)
                }
                (Stored::INT64, _) => {
                    let cells = filled.iter().map(|&row| spelt(table, row, column).parse().ok());
                    write_cells::<Int64Type>(&mut writer, rows, cells)
                }
                _ => {
                    let cells = text(table, column, &filled).into_iter();
                    let cells = cells.map(|cell| Some(ByteArray::from(cell?.into_bytes())));
                    write_cells::<ByteArrayType>(&mut writer, rows, cells)
                }
            }?;
            writer.close()?;
        }
        group.close()?;
    }
    file.into_inner()
}

pub(crate) fn write(table: &Table, out: &mut dyn Write) -> std::result::Result<(), IoError> {
    let refused = |error: ParquetError| IoError::Unwritable(error.to_string());
    Ok(out.write_all(&encode(table).map_err(refused)?)?)
}
