//! Reading a table from a file.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use crate::edf::{Depth, Original};
use crate::{IoError, Span, Table, edf, npy, text, wav, xlsx};

/// What separates a number's whole part from its fraction. The other mark may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// As in 1,234.5.
    Point,
    /// As in 1.234,5.
    Comma,
}

/// How to read a file. Whatever is not set is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub(crate) encoding: Option<String>,
    pub(crate) separator: Option<char>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    pub(crate) header: Option<bool>,
    pub(crate) sheet: Option<String>,
    rate: Option<f64>,
}

/// A table, and what the reader passed over or renamed on the way.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The table.
    pub table: Table,
    /// Messages for the user.
    pub notes: Vec<String>,
    /// The stretches that an EDF+ file marks with an annotation that begins with "bad".
    pub bad_spans: Vec<Span>,
    pub(crate) original: Option<Arc<Original>>,
}

/// A kind of file, known by its first bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Text,
    Workbook,
    Array,
    Audio,
    Edf(Depth),
}

impl Kind {
    pub(crate) fn of(start: &[u8]) -> Self {
        match Depth::of(start) {
            Some(depth) => Self::Edf(depth),
            None if start.starts_with(npy::MAGIC) => Self::Array,
            None if start.starts_with(xlsx::MAGIC) => Self::Workbook,
            None if wav::is_wav(start) => Self::Audio,
            None => Self::Text,
        }
    }
}

impl From<Table> for Loaded {
    fn from(table: Table) -> Self {
        Self { table, notes: Vec::new(), bad_spans: Vec::new(), original: None }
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

    /// Names the sheet of a workbook. The default is the first that holds anything.
    #[must_use]
    pub fn sheet(self, name: impl Into<String>) -> Self {
        Self { sheet: Some(name.into()), ..self }
    }

    /// Gives a table its samples a second. Of an EDF file with several rates, it picks the signals
    /// to read, which by default are those of the commonest.
    #[must_use]
    pub fn rate(self, rate: f64) -> Self {
        Self { rate: Some(rate), ..self }
    }

    /// Refuses the options that this `kind` of file has no use for.
    pub(crate) fn check(&self, kind: Kind) -> Result<(), IoError> {
        let has_cells = matches!(kind, Kind::Text | Kind::Workbook);
        let misplaced = [
            ("encoding", self.encoding.is_some() && kind != Kind::Text),
            ("separator", self.separator.is_some() && kind != Kind::Text),
            ("decimal mark", self.decimal_mark.is_some() && !has_cells),
            ("header", self.header.is_some() && !has_cells),
            ("sheet", self.sheet.is_some() && kind != Kind::Workbook),
        ];
        misplaced.iter().find(|own| own.1).map_or(Ok(()), |own| Err(IoError::NoSuchOption(own.0)))
    }

    fn rated(&self, loaded: Loaded) -> Result<Loaded, IoError> {
        match (self.rate, loaded.table.rate()) {
            (Some(rate), None) => Ok(Loaded { table: loaded.table.with_rate(rate)?, ..loaded }),
            (Some(rate), Some(own)) if !is_same_rate(rate, own) => {
                Err(IoError::OtherRate(format!("samples at {own} Hz")))
            }
            _ => Ok(loaded),
        }
    }

    fn read_kind(&self, path: &Path) -> Result<(Loaded, Kind), IoError> {
        let file = File::open(path)?;
        let (metadata, mut reader) = (file.metadata()?, BufReader::with_capacity(1 << 16, file));
        let kind = Kind::of(reader.fill_buf()?);
        self.check(kind)?;
        // The largest files are never held beside their values, but a pipe cannot be read twice.
        let loaded = match kind {
            Kind::Array if metadata.is_file() => npy::read(reader, metadata.len())?.into(),
            Kind::Text if metadata.is_file() => text::read(reader, self)?,
            _ => {
                let mut bytes = Vec::new();
                reader.read_to_end(&mut bytes)?;
                return Ok((self.read_bytes(&bytes)?, Kind::of(&bytes)));
            }
        };
        Ok((self.rated(loaded)?, kind))
    }

    /// Reads a file of any kind, which its first bytes tell. Recordings are in physical units, and
    /// audio in units of full scale. Text is parsed on the current rayon pool.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Loaded, IoError> {
        Ok(self.read_kind(path.as_ref())?.0)
    }

    /// As [`Self::read`], from a file's bytes.
    pub fn read_bytes(&self, bytes: &[u8]) -> Result<Loaded, IoError> {
        self.check(Kind::of(bytes))?;
        self.rated(match Kind::of(bytes) {
            Kind::Text => text::read(Cursor::new(bytes), self)?,
            Kind::Workbook => xlsx::read(bytes, self)?,
            Kind::Array => npy::read(Cursor::new(bytes), bytes.len() as u64)?.into(),
            Kind::Audio => wav::read(bytes)?.into(),
            Kind::Edf(depth) => edf::read(bytes, depth, self.rate)?,
        })
    }

    /// Reads files that belong together. Mono WAV files become the channels `1`, `2` and so on of one
    /// table. Any others are segments, and get a table each.
    pub fn read_together(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<Loaded>, IoError> {
        let read = |path: &Path| {
            let named = |error| IoError::InFile(path.display().to_string(), Box::new(error));
            self.read_kind(path).map_err(named)
        };
        let all = paths.iter().map(|path| read(path.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let rates: Vec<f64> = all.iter().filter_map(|own| own.0.table.rate()).collect();
        if let Some(&other) = rates.iter().find(|&&other| !is_same_rate(other, rates[0])) {
            return Err(IoError::MixedRates(rates[0], other));
        }
        let is_mono =
            |(own, kind): &(Loaded, Kind)| *kind == Kind::Audio && own.table.names().len() == 1;
        if all.len() < 2 || !all.iter().all(is_mono) {
            return Ok(all.into_iter().map(|own| own.0).collect());
        }
        let tables = all.iter().map(|own| &own.0.table);
        let rows = tables.clone().map(Table::rows).min().unwrap_or(0);
        let columns = tables.clone().filter_map(|table| table.numbers(0));
        let joined =
            Table::column_major(columns.flat_map(|own| own.take(rows)).collect(), rows, all.len())?;
        let mut loaded = Loaded::from(joined.with_rate(rates[0])?);
        if let Some(longest) = tables.map(Table::rows).max().filter(|&longest| longest > rows) {
            loaded.notes.push(format!(
                "the files have up to {longest} samples; all were cut to the shortest's {rows}"
            ));
        }
        Ok(vec![loaded])
    }
}

pub(crate) fn is_same_rate(a: f64, b: f64) -> bool {
    (a / b - 1.0).abs() < 1e-4
}
