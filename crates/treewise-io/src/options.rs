//! The options for reading a file.

use std::path::PathBuf;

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
    pub(crate) rate: Option<f64>,
    pub(crate) preferred_rate: Option<f64>,
    pub(crate) columns: Vec<String>,
    pub(crate) unit: Option<String>,
    pub(crate) positions: Option<PathBuf>,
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

    /// Names the sheet of a workbook. The default is the first that is neither empty nor a cover.
    #[must_use]
    pub fn sheet(self, name: impl Into<String>) -> Self {
        Self { sheet: Some(name.into()), ..self }
    }

    /// Gives a table its samples a second. Of an EDF file with several rates, the rate picks the
    /// signals to read. By default those of the commonest rate are read.
    #[must_use]
    pub fn rate(self, rate: f64) -> Self {
        Self { rate: Some(rate), ..self }
    }

    /// Of an EDF file with several rates, reads the signals of this rate if there are any. It has no
    /// effect on other files, and yields to [`Self::rate`] and [`Self::columns`].
    #[must_use]
    pub fn preferred_rate(self, rate: f64) -> Self {
        Self { preferred_rate: Some(rate), ..self }
    }

    /// Names the columns that will be used. An EDF file with several rates is read at theirs, and a
    /// `Status` or `Trigger` signal becomes a column if it is named. Other columns are still read.
    #[must_use]
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// States the physical unit, such as `uV`, of the columns for which the file gives none.
    #[must_use]
    pub fn unit(self, unit: impl Into<String>) -> Self {
        Self { unit: Some(unit.into()), ..self }
    }

    /// Takes the electrodes' positions from this file: EEGLAB's `.locs`, or a table of names with x
    /// to the right, y to the nose and z up, in any usual unit.
    #[must_use]
    pub fn positions(self, path: impl Into<PathBuf>) -> Self {
        Self { positions: Some(path.into()), ..self }
    }
}

/// Whether two sampling rates agree as well as a header's eight characters allow.
pub(crate) fn is_same_rate(a: f64, b: f64) -> bool {
    (a / b - 1.0).abs() < 1e-4
}
