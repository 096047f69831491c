//! What a user should hear about their columns.

use std::fmt;

use crate::Place;
use crate::words::{printable, quoted, some_of};

/// What a user should hear about their columns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Note {
    /// These columns hold text, and were left out.
    Text(Vec<String>),
    /// These columns of text hardly repeat a value, as names and dates do not, and were left out.
    Labels(Vec<String>),
    /// Rows with missing values were dropped.
    Dropped {
        /// How many.
        rows: usize,
        /// The columns at fault, worst first, with their counts of missing values.
        columns: Vec<(String, usize)>,
    },
    /// These columns have missing values that were kept: the worst first, with their counts.
    Kept(Vec<(String, usize)>),
    /// The same, where the model learns what a gap in an input says.
    Gaps(Vec<(String, usize)>),
    /// These columns have so many cells with a category that the fit never saw.
    Unseen(Vec<(String, usize)>),
    /// These columns of dates have so many cells that are none.
    Undated(Vec<(String, usize)>),
    /// Some rows have an input that lies outside its range in the fit by more than that range's width.
    #[non_exhaustive]
    Far {
        /// How many.
        rows: usize,
        /// The columns at fault, with their counts of such values.
        columns: Vec<(String, usize)>,
    },
    /// A value of this column of sequences comes back after another.
    Scattered(String),
    /// This column only rises, as a clock or a row number does.
    Counts(String),
    /// These columns drift like random walks.
    Wander(Vec<String>),
    /// This column has two categories that may be one, typed in two ways.
    Alike(String, [String; 2]),
    /// This many rows only fill the recording out.
    Padding(usize),
    /// The dates in this column fall from row to row.
    Backwards(String),
    /// These channels hold triggers, events or nothing, and were left out.
    Events(Vec<String>),
    /// These channels measure something other than the brain, and were left out.
    OtherTypes(Vec<String>),
    /// These channels are marked as bad, and were left out.
    MarkedBad(Vec<String>),
    /// Some cells lie far beyond the rest of their columns, as a code for a missing value does.
    #[non_exhaustive]
    Wild {
        /// The first few in each column.
        cells: Vec<WildCell>,
        /// How many there are in all.
        count: usize,
    },
    /// Columns were converted to another unit.
    #[non_exhaustive]
    Converted {
        /// Their names.
        columns: Vec<String>,
        /// The unit that they had.
        from: String,
        /// The unit that they have now.
        to: String,
    },
    /// Columns have another unit than the one wanted, and no conversion is known.
    #[non_exhaustive]
    Units {
        /// Their names.
        columns: Vec<String>,
        /// The unit that they have.
        found: String,
        /// The unit that was wanted.
        wanted: String,
    },
}

/// A cell that lies far beyond the rest of its column.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct WildCell {
    /// Where its row is.
    pub place: Place,
    /// The name of its column.
    pub column: String,
    /// Its value, as the file spells it.
    pub value: String,
}

impl fmt::Display for WildCell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, column {:?})", printable(&self.value), self.place, self.column)
    }
}

fn counted(columns: &[(String, usize)]) -> String {
    some_of(columns.iter().map(|(name, count)| format!("{name:?} ({count})")))
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(names) => write!(f, "left out what is text, not numbers: {}", quoted(names)),
            Self::Labels(names) => {
                write!(f, "left out text that differs in most rows, as names do: {}", quoted(names))
            }
            Self::Dropped { rows, columns } => {
                write!(f, "dropped {rows} rows for missing values in {}", counted(columns))
            }
            Self::Kept(columns) => {
                write!(f, "took the gaps in {} as missing at random", counted(columns))
            }
            Self::Gaps(columns) => {
                write!(f, "took the gaps in {} as missing values", counted(columns))
            }
            Self::Unseen(columns) => write!(
                f,
                "met categories that the fit never saw in {}, and predicted as for rare ones; if they are other spellings of known ones, spell them alike",
                counted(columns)
            ),
            Self::Undated(columns) => write!(
                f,
                "took cells that are no dates in {} as missing values; write them like 2020-03-31",
                counted(columns)
            ),
            Self::Far { rows, columns } => write!(
                f,
                "{} far outside the range of the fit, in {}; such predictions are guesses, so check the units",
                if *rows == 1 { "a row lies".into() } else { format!("{rows} rows lie") },
                counted(columns)
            ),
            Self::Scattered(name) => write!(
                f,
                "a value of column {name:?} comes back after another, and then begins a new sequence; if it is the same one, sort the rows by that column"
            ),
            Self::Counts(name) => write!(
                f,
                "column {name:?} only counts up, like a clock or a row number; if it is one, leave it out"
            ),
            Self::Alike(name, [a, b]) => write!(
                f,
                "column {name:?} has the categories {a:?} and {b:?}; if they are one, spell them alike"
            ),
            Self::Padding(rows) => write!(
                f,
                "took {rows} rows that are flat on every channel as padding, and passed over them"
            ),
            Self::Backwards(name) => write!(
                f,
                "the dates in column {name:?} run backwards, but the rows are taken in the order of time; sort them oldest first"
            ),
            Self::Events(names) => {
                write!(f, "left out channels that hold events or no signal: {}", quoted(names))
            }
            Self::OtherTypes(names) => {
                write!(f, "left out channels that do not measure the brain: {}", quoted(names))
            }
            Self::MarkedBad(names) => {
                write!(f, "left out channels that are marked as bad: {}", quoted(names))
            }
            Self::Wild { cells, count } => write!(
                f,
                "{} far beyond all other values: {}; if that is a code for a missing value, empty the cell",
                if *count == 1 { "a cell lies".into() } else { format!("{count} cells lie") },
                some_of(cells.iter().map(ToString::to_string))
            ),
            Self::Converted { columns, from, to } => {
                write!(f, "converted {} from {from:?} to {to:?}", quoted(columns))
            }
            Self::Units { columns, found, wanted } => write!(
                f,
                "the unit of {} is {found:?} where {wanted:?} is expected, and no conversion is known; if they differ, convert the data",
                quoted(columns)
            ),
            Self::Wander(names) => write!(
                f,
                "these columns wander or drift, as prices do, which fakes dependence: {}; take differences or high-pass them first",
                quoted(names)
            ),
        }
    }
}
