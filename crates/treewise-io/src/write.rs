//! Writing tables, and files that are whole or absent.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::edf::{Depth, Original};
use crate::{IoError, Loaded, Table, edf, npy, wav};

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
}

impl TableFormat {
    /// The format that the extension of `path` names.
    pub fn of(path: &Path) -> Result<Self, IoError> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" | "txt" | "dat" => Ok(Self::Tsv),
            "npy" => Ok(Self::Npy),
            "wav" => Ok(Self::Wav),
            "edf" => Ok(Self::Edf),
            "bdf" => Ok(Self::Bdf),
            _ => Err(IoError::Extension(path.display().to_string())),
        }
    }

    /// Writes `table`, and returns notes on anything that the format changed. In text, numbers read
    /// back exactly, and missing ones are empty cells.
    pub fn write(self, table: &Table, out: &mut dyn Write) -> Result<Vec<String>, IoError> {
        self.write_with(table, None, out)
    }

    /// As [`Self::write`], for a table that was made from `source`. If that was EDF or BDF and this is
    /// too, its header, its annotations and its other signals are kept.
    pub fn write_like(
        self,
        table: &Table,
        source: &Loaded,
        out: &mut dyn Write,
    ) -> Result<Vec<String>, IoError> {
        self.write_with(table, source.original.as_deref(), out)
    }

    fn write_with(
        self,
        table: &Table,
        original: Option<&Original>,
        out: &mut dyn Write,
    ) -> Result<Vec<String>, IoError> {
        let mut notes = match self {
            Self::Csv | Self::Tsv => {
                let written = write_text(table, if self == Self::Csv { b',' } else { b'\t' }, out);
                return written.map(|()| Vec::new()).map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(error) => error.into(),
                    other => IoError::Unwritable(format!("{other:?}")),
                });
            }
            Self::Npy => npy::write(table, out).map(|()| Vec::new())?,
            Self::Wav => wav::write(table, out)?,
            Self::Edf => edf::write((table, original), Depth::Edf, out)?,
            Self::Bdf => edf::write((table, original), Depth::Bdf, out)?,
        };
        let names = table.names().iter().enumerate();
        let text: Vec<_> =
            names.filter(|&(j, _)| table.numbers(j).is_none()).map(|own| own.1).collect();
        notes.extend(
            (!text.is_empty())
                .then(|| format!("the format holds only numbers, so it lacks {text:?}")),
        );
        Ok(notes)
    }
}

/// Text that a spreadsheet will not run as a formula. The reader takes the apostrophe off again.
fn inert(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

pub(crate) fn is_formula(text: &str) -> bool {
    text.starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err()
}

fn write_text(table: &Table, separator: u8, out: &mut dyn Write) -> csv::Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    writer.write_record(table.names().iter().map(|name| inert(name).into_owned()))?;
    let mut numbers: Vec<_> = (0..table.names().len()).map(|j| table.numbers(j)).collect();
    let mut cell = String::new();
    for row in 0..table.rows() {
        for (j, numbers) in numbers.iter_mut().enumerate() {
            cell.clear();
            match numbers.as_mut().and_then(Iterator::next) {
                Some(value) if value.is_nan() => {}
                Some(value) => write!(cell, "{value:?}").expect("a string takes any text"),
                None => cell.push_str(&inert(table.text(j).map_or("", |cells| &cells[row]))),
            }
            writer.write_field(&cell)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.flush()?)
}

/// Has `fill` write a file beside `path`, which then takes its place. On failure nothing changes.
pub fn write_file<T, E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<T, E>,
) -> Result<T, E> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        // Renaming would replace a device or a pipe, instead of writing to it.
        return fill(&mut std::fs::OpenOptions::new().write(true).open(path)?);
    }
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    let mut writer = BufWriter::new(file);
    let result = fill(&mut writer)?;
    writer.into_inner().map_err(io::Error::from)?.persist(path).map_err(io::Error::from)?;
    Ok(result)
}
