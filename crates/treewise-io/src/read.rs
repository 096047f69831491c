//! Reading a table from a file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::{IoError, Table, npy, text};

/// What separates a number's whole part from its fraction. The other mark may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// As in 1,234.5.
    Point,
    /// As in 1.234,5.
    Comma,
}

/// How to read text. Whatever is not set is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub(crate) encoding: Option<String>,
    pub(crate) separator: Option<char>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    pub(crate) header: Option<bool>,
}

/// A table, and what the reader passed over or renamed on the way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The table.
    pub table: Table,
    /// Messages for the user.
    pub notes: Vec<String>,
}

impl From<Table> for Loaded {
    fn from(table: Table) -> Self {
        Self { table, notes: Vec::new() }
    }
}

impl ReadOptions {
    /// Names the encoding of text that has no byte-order mark. The default is UTF-8.
    #[must_use]
    pub fn encoding(self, label: impl Into<String>) -> Self {
        Self { encoding: Some(label.into()), ..self }
    }

    /// Sets the character between cells. A space stands for any run of blanks.
    #[must_use]
    pub fn separator(self, separator: char) -> Self {
        Self { separator: Some(separator), ..self }
    }

    /// Sets the decimal mark.
    #[must_use]
    pub fn decimal_mark(self, mark: DecimalMark) -> Self {
        Self { decimal_mark: Some(mark), ..self }
    }

    /// Says whether the table's first full row holds the names of the columns.
    #[must_use]
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    pub(crate) fn refuse_text_options(&self) -> Result<(), IoError> {
        let is_set = self.encoding.is_some()
            || self.separator.is_some()
            || self.decimal_mark.is_some()
            || self.header.is_some();
        if is_set { Err(IoError::NotText) } else { Ok(()) }
    }

    /// Reads a `.npy` array, known by its first bytes, or else text.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Loaded, IoError> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut reader = BufReader::with_capacity(1 << 16, file);
        if reader.fill_buf()?.starts_with(npy::MAGIC) {
            self.refuse_text_options()?;
            let array = npy::Array::open(&mut reader, size)?;
            return Ok(array.read(&mut reader, 0..array.rows)?.into());
        }
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        self.read_text(&bytes)
    }

    /// Reads delimited text.
    pub fn read_text(&self, bytes: &[u8]) -> Result<Loaded, IoError> {
        text::read(bytes, self)
    }
}
