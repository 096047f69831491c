//! Writing tables, and files that are whole or absent.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::{IoError, Table, npy};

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
}

impl TableFormat {
    /// The format that the extension of `path` names.
    pub fn of(path: &Path) -> Result<Self, IoError> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" | "txt" | "dat" => Ok(Self::Tsv),
            "npy" => Ok(Self::Npy),
            _ => Err(IoError::Extension(path.display().to_string())),
        }
    }

    /// Writes `table`. Numbers read back exactly, and missing ones are empty cells.
    pub fn write(self, table: &Table, out: &mut dyn Write) -> io::Result<()> {
        let written = match self {
            Self::Csv => write_text(table, b',', out),
            Self::Tsv => write_text(table, b'\t', out),
            Self::Npy => return npy::write(table, out),
        };
        written.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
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
pub fn write_file(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        // Renaming would replace a device or a pipe, instead of writing to it.
        return fill(&mut std::fs::OpenOptions::new().write(true).open(path)?);
    }
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    let mut writer = BufWriter::new(file);
    fill(&mut writer)?;
    writer.into_inner()?.persist(path)?;
    Ok(())
}
