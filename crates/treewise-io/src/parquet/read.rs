//! Reading a Parquet file, a column to a thread.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use parquet::basic::{Compression, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
    Int64Type, Int96, Int96Type,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use treewise_core::internal::map_indices;
use treewise_prepare::internal::quoted;

use super::calendar::SECOND;
use super::pages::pages;
use super::values::{instants, numbers, of_bytes, of_integers, words};
use crate::error::MOST_COLUMNS;
use crate::loaded::distinct_name;
use crate::{Column, IoError, Loaded, Table};

/// The most cells that a file may claim. A few bytes can stand for any number of them.
const MOST_CELLS: u128 = 1 << 31;
/// The rows that are decoded at a time.
const BATCH: usize = 1 << 16;
/// How pandas names an index that has no name.
const PANDAS_INDEX: &str = "__index_level_";

fn damaged(error: ParquetError) -> IoError {
    IoError::Parquet(match error {
        ParquetError::General(reason) | ParquetError::EOF(reason) | ParquetError::NYI(reason) => {
            reason
        }
        other => other.to_string(),
    })
}

/// Old writers store an instant as a Julian day and its nanoseconds.
fn legacy_instant(stored: Int96) -> i128 {
    let of_day = u64::from(stored.data()[0]) | u64::from(stored.data()[1]) << 32;
    i128::from(stored.to_seconds()) * SECOND + i128::from(of_day) % SECOND
}

struct File {
    bytes: Bytes,
    metadata: ParquetMetaData,
}

impl File {
    /// Refuses what cannot be read before anything is unpacked.
    fn open(bytes: Bytes) -> Result<Self, IoError> {
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes).map_err(damaged)?;
        let (groups, columns) =
            (metadata.row_groups(), metadata.file_metadata().schema_descr().num_columns());
        let rows: u128 = groups.iter().map(|group| group.num_rows() as u64 as u128).sum();
        let is_foreign = |codec| matches!(codec, Compression::BROTLI(_) | Compression::LZO);
        let mut chunks = groups.iter().flat_map(|group| group.columns());
        match () {
            () if columns > MOST_COLUMNS => Err(IoError::TooWide(columns)),
            () if rows == 0 => Err(IoError::NoRows),
            () if rows * columns as u128 > MOST_CELLS => Err(IoError::Foreign {
                format: "Parquet that claims over 2³¹ cells",
                cure: "save fewer rows or columns",
            }),
            () if chunks.any(|chunk| is_foreign(chunk.compression())) => Err(IoError::Foreign {
                format: "Parquet that is compressed with Brotli or LZO",
                cure: "save it with snappy, zstd, gzip or LZ4",
            }),
            () => Ok(Self { bytes, metadata }),
        }
    }

    /// The stored value in each row of a `column` that is not nested.
    fn cells<T: DataType>(&self, column: usize) -> Result<Vec<Option<T::T>>, ParquetError> {
        let (mut cells, mut levels, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for group in self.metadata.row_groups().iter().filter(|group| group.num_rows() > 0) {
            let (chunk, rows) = (group.column(column), group.num_rows() as usize);
            let (pages, present) =
                (pages(&self.bytes, chunk, rows)?, chunk.column_descr().max_def_level());
            let mut reader = ColumnReaderImpl::<T>::new(chunk.column_descr_ptr(), pages);
            let end = cells.len() + rows;
            while cells.len() < end {
                let wanted = BATCH.min(end - cells.len());
                let (found, ..) =
                    reader.read_records(wanted, Some(&mut levels), None, &mut values)?;
                if found == 0 {
                    return Err(ParquetError::EOF("a column has too few rows".into()));
                }
                // A column that allows no nulls stores no levels.
                levels.resize(found, present);
                let mut stored = values.drain(..);
                let cell = |level: i16| if level == present { stored.next() } else { None };
                cells.extend(levels.drain(..).map(cell));
            }
        }
        Ok(cells)
    }

    /// Column number `column`, unless it holds lists or bytes that are no text.
    fn column(&self, column: usize) -> Result<Option<Column>, ParquetError> {
        let kind = self.metadata.file_metadata().schema_descr().column(column);
        Ok(Some(match kind.physical_type() {
            _ if kind.max_rep_level() > 0 => return Ok(None),
            Type::BOOLEAN => words(self.cells::<BoolType>(column)?, |is_true| is_true.to_string()),
            Type::INT32 => of_integers(&kind, self.cells::<Int32Type>(column)?, 32),
            Type::INT64 => of_integers(&kind, self.cells::<Int64Type>(column)?, 64),
            Type::INT96 => {
                let cells = self.cells::<Int96Type>(column)?.into_iter();
                instants(cells.map(|cell| cell.map(legacy_instant)).collect())
            }
            Type::FLOAT => numbers(self.cells::<FloatType>(column)?, f64::from),
            Type::DOUBLE => numbers(self.cells::<DoubleType>(column)?, |value| value),
            Type::BYTE_ARRAY => return Ok(of_bytes(&kind, &self.cells::<ByteArrayType>(column)?)),
            Type::FIXED_LEN_BYTE_ARRAY => {
                return Ok(of_bytes(&kind, &self.cells::<FixedLenByteArrayType>(column)?));
            }
        }))
    }

    fn table(&self) -> Result<Loaded, IoError> {
        let schema = self.metadata.file_metadata().schema_descr();
        let found = map_indices(schema.num_columns(), 1, |column| self.column(column));
        let found = found.into_iter().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        let (mut columns, mut left_out) = (Vec::new(), Vec::new());
        let (mut taken, mut notes) = (HashSet::new(), Vec::new());
        for (j, column) in found.into_iter().enumerate() {
            let name = schema.column(j).path().string();
            match column {
                // The numbers of the rows of a filtered frame are no data.
                Some(Column::Spelled(..)) if name.starts_with(PANDAS_INDEX) => {}
                Some(column) => {
                    columns.push((distinct_name(name, j, &mut taken, &mut notes), column));
                }
                None => left_out.push(schema.get_column_root(j).name().to_string()),
            }
        }
        left_out.dedup();
        if columns.is_empty() {
            return Err(IoError::Parquet("no column holds plain numbers, text or times".into()));
        } else if !left_out.is_empty() {
            notes.push(format!("lists and raw bytes are not read, so {} went", quoted(&left_out)));
        }
        Ok(Loaded { notes, ..Table::from_columns(columns)?.into() })
    }
}

pub(crate) fn read(bytes: &[u8]) -> Result<Loaded, IoError> {
    // The library's decoders panic on some damaged pages.
    let read = AssertUnwindSafe(|| File::open(Bytes::copy_from_slice(bytes))?.table());
    catch_unwind(read).unwrap_or_else(|_| Err(IoError::Parquet("a page is damaged".into())))
}
