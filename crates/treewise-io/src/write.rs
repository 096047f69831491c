//! Writing tables.

use std::io::Write;
use std::path::Path;

use treewise_prepare::internal::{is_event_name, quoted};

use crate::edf::header::Depth;
use crate::edf::original::Original;
use crate::formula::{guarded, is_active_formula, is_formula};
use crate::lab::eeglab;
use crate::{IoError, Loaded, Table, edf, gzip, npy, parquet, wav};

/// A format that a table can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableFormat {
    /// Comma-separated text with a header.
    Csv,
    /// Tab-separated text with a header.
    Tsv,
    /// A `float64` array. It has no room for names or text columns.
    Npy,
    /// Audio as 32-bit floats. It needs the rate, and has no room for names or text columns.
    Wav,
    /// A recording of 16 bits a sample, whose ranges clip nothing. It needs the rate, and has no room
    /// for text columns.
    Edf,
    /// The same with 24 bits.
    Bdf,
    /// Typed columns, in which gaps are nulls.
    Parquet,
    /// Comma-separated text, compressed with gzip.
    CsvGzip,
    /// Tab-separated text, compressed with gzip.
    TsvGzip,
    /// BrainVision's three files, with 32-bit floats. Only [`WriteOptions`](crate::WriteOptions)
    /// writes them. It needs the rate, and has no room for text columns.
    BrainVision,
    /// EEGLAB's `.set`, with 32-bit floats inside it. It needs the rate, and has no room for text
    /// columns.
    Eeglab,
}

impl TableFormat {
    /// The format that the extension of `path` names.
    pub fn of(path: &Path) -> Result<Self, IoError> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" | "txt" | "dat" => Ok(Self::Tsv),
            "gz" => match Self::of(&path.with_extension("")) {
                Ok(Self::Csv) => Ok(Self::CsvGzip),
                Ok(Self::Tsv) => Ok(Self::TsvGzip),
                _ => Err(IoError::Extension(path.display().to_string())),
            },
            "parquet" | "pq" => Ok(Self::Parquet),
            "npy" => Ok(Self::Npy),
            "wav" => Ok(Self::Wav),
            "edf" => Ok(Self::Edf),
            "bdf" => Ok(Self::Bdf),
            "vhdr" => Ok(Self::BrainVision),
            "set" => Ok(Self::Eeglab),
            _ => Err(IoError::Extension(path.display().to_string())),
        }
    }

    /// Writes `table`, and returns notes on anything that the format changed. In text, numbers keep
    /// the spelling that they were read in. Others read back exactly, and missing ones are empty cells.
    pub fn write(self, table: &Table, out: &mut dyn Write) -> Result<Vec<String>, IoError> {
        self.write_with(table, None, out)
    }

    /// As [`Self::write`], for a table that was made from `source`. If the source and this format
    /// are both EDF or BDF, the source's header, annotations and other signals are kept.
    pub fn write_like(
        self,
        table: &Table,
        source: &Loaded,
        out: &mut dyn Write,
    ) -> Result<Vec<String>, IoError> {
        let mut notes = self.write_with(table, source.original.as_deref(), out)?;
        let is_new_recording = matches!(self, Self::Edf | Self::Bdf) && source.original.is_none();
        if is_new_recording && lacks_units(table, &source.table) {
            notes.push(
                "the signals have no unit, so MNE will take them for volts; state their unit"
                    .into(),
            );
        }
        Ok(notes)
    }

    fn write_with(
        self,
        table: &Table,
        original: Option<&Original>,
        out: &mut dyn Write,
    ) -> Result<Vec<String>, IoError> {
        let mut notes = match self {
            Self::Csv | Self::Tsv => {
                return write_text(table, self, true, out).map(|()| Vec::new());
            }
            Self::CsvGzip => return gzip::write(out, |out| Self::Csv.write(table, out)),
            Self::TsvGzip => return gzip::write(out, |out| Self::Tsv.write(table, out)),
            Self::Parquet => return parquet::write(table, out).map(|()| Vec::new()),
            Self::Npy => npy::write(table, out)?,
            Self::Wav => wav::write(table, out)?,
            Self::Edf => edf::write::write(table, original, Depth::Edf, None, out)?,
            Self::Bdf => edf::write::write(table, original, Depth::Bdf, None, out)?,
            Self::Eeglab => eeglab::write::write(table, None, None, out)?,
            Self::BrainVision => {
                let cause = "BrainVision takes three files; write it to a path";
                return Err(IoError::Unwritable(cause.into()));
            }
        };
        notes.extend(self.lost_cells(table));
        Ok(notes)
    }

    /// Notes on the text and the blank rows of `table`, for a format that holds only numbers.
    pub(crate) fn lost_cells(self, table: &Table) -> Vec<String> {
        let mut notes = Vec::new();
        let names = table.names().iter().enumerate();
        let text = names.filter(|&(column, _)| table.numbers(column).is_none());
        let text: Vec<_> = text.map(|(_, name)| name.clone()).collect();
        if !text.is_empty() {
            notes.push(format!("the format holds only numbers, so it lacks {}", quoted(&text)));
        }
        if let (count @ 1.., false) = (table.blank_rows().len(), self == Self::Npy) {
            notes.push(format!("a recording has no gaps, so it lacks {count} rows of empty cells"));
        }
        notes
    }
}

/// Whether `table` has columns of `source` that were measured in no known unit.
fn lacks_units(table: &Table, source: &Table) -> bool {
    table.names().iter().enumerate().any(|(column, name)| {
        let is_signal = table.numbers(column).is_some() && !is_event_name(name);
        is_signal && table.unit(column).is_empty() && source.find(name).is_ok()
    })
}

/// Writes `table` as text of this `format`, with or without its header.
pub(crate) fn write_text(
    table: &Table,
    format: TableFormat,
    has_header: bool,
    out: &mut dyn Write,
) -> Result<(), IoError> {
    let separator = if format == TableFormat::Csv { b',' } else { b'\t' };
    write_records(table, separator, has_header, out).map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        other => IoError::Unwritable(format!("{other:?}")),
    })
}

fn write_records(
    table: &Table,
    separator: u8,
    has_header: bool,
    out: &mut dyn Write,
) -> csv::Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    if has_header {
        writer.write_record(
            table.names().iter().map(|name| guarded(name, is_formula).into_owned()),
        )?;
    }
    let is_text: Vec<bool> = (0..table.names().len()).map(|j| table.numbers(j).is_none()).collect();
    let mut cell = String::new();
    for row in table.rows_in_file() {
        for (column, &is_text) in is_text.iter().enumerate() {
            cell.clear();
            row.inspect(|&row| table.write_cell(row, column, &mut cell));
            match is_text {
                true => writer.write_field(&*guarded(&cell, is_active_formula))?,
                false => writer.write_field(&cell)?,
            }
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.flush()?)
}
