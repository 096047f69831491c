//! Why a model cannot be fitted or applied.

use treewise_core::{DataError, RunError};

use crate::family::Family;

/// Why a model cannot be fitted or applied. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum HmeError {
    /// The data is empty, not finite, or of the wrong width.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The fit was cancelled, or could not start.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The targets, the weights or the offsets do not match the inputs.
    #[error("there are {found} {what} for {rows} rows; give one for each row")]
    Length {
        /// Which of them.
        what: &'static str,
        /// How many there are.
        found: usize,
        /// The rows of the inputs.
        rows: usize,
    },
    /// A target is outside its family's range.
    #[error("row {row}: the target is {value}, but the {family} family takes {}; correct it or choose another family", family.range())]
    Target {
        /// Its row.
        row: usize,
        /// Its value.
        value: f64,
        /// The family.
        family: Family,
    },
    /// A weight is negative or not finite.
    #[error("row {row}: the weight is {value}; weights must be finite, and zero or more")]
    Weight {
        /// Its row.
        row: usize,
        /// Its value.
        value: f64,
    },
    /// A target has one value in all the rows that have weight.
    #[error(
        "the target never varies, so there is nothing to learn; check the target and the weights"
    )]
    ConstantTarget {
        /// Which of the targets.
        target: usize,
    },
    /// A column's variance is no `f64`.
    #[error("a column is on a scale beyond 1e±150; change its units")]
    Scale,
    /// There are more experts or components than rows.
    #[error(
        "{rows} rows cannot support {experts} experts or components; ask for fewer, or give more rows"
    )]
    FewRows {
        /// The rows that have weight.
        rows: usize,
        /// The experts or components asked for.
        experts: usize,
    },
    /// The problem is past a limit on size.
    #[error("{found} {what} are past the limit of {most}; use fewer")]
    TooMany {
        /// What has the limit.
        what: &'static str,
        /// How many there are.
        found: usize,
        /// The limit.
        most: usize,
    },
    /// An answer would not fit in memory.
    #[error("{rows} rows would not fit in memory; ask for fewer at a time")]
    Memory {
        /// The rows that were asked for.
        rows: usize,
    },
    /// An option or an argument is out of range, or would have no effect.
    #[error("{0}")]
    Option(&'static str),
    /// No start had a finite likelihood.
    #[error(
        "the likelihood overflowed; check the weights and the offsets, which are logarithms for counts and durations"
    )]
    Overflow,
}

pub(crate) fn at_most(what: &'static str, found: usize, most: usize) -> Result<(), HmeError> {
    if found > most { Err(HmeError::TooMany { what, found, most }) } else { Ok(()) }
}

/// Fails with `message` unless `holds`.
pub(crate) fn require(holds: bool, message: &'static str) -> Result<(), HmeError> {
    if holds { Ok(()) } else { Err(HmeError::Option(message)) }
}
