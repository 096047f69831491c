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
    /// A number of trials is no count, or is under the row's successes.
    #[error("row {row}: {}", trials_fault(*successes, *trials))]
    Trials {
        /// Its row.
        row: usize,
        /// The row's successes, or NaN if the fault lies in the trials alone.
        successes: f64,
        /// The row's trials.
        trials: f64,
    },
    /// A censoring flag is neither 0 nor 1.
    #[error(
        "row {row}: the censoring flag is {value}; give 1 where the target is only a lower bound, and 0 where it was observed"
    )]
    Censoring {
        /// Its row.
        row: usize,
        /// Its value.
        value: f64,
    },
    /// Every row that has weight is censored, so nothing bounds the target from above.
    #[error(
        "every row is censored, so nothing bounds the target from above; flag with 1 only the rows whose target is a lower bound"
    )]
    AllCensored,
    /// An input of the gates is missing, or differs from that in the subject's first row.
    #[error(
        "row {row}: input {input} is missing or varies within its subject, but the gates choose once for each subject; take it from the gates' inputs"
    )]
    VariesInSubject {
        /// Its row.
        row: usize,
        /// Its column.
        input: usize,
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
    /// The starting values do not match the model's estimates in number.
    #[error(
        "there are {found} starting values for {wanted} estimates; give one for each, in their order"
    )]
    StartValues {
        /// How many there are.
        found: usize,
        /// How many estimates the model has.
        wanted: usize,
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

fn trials_fault(successes: f64, trials: f64) -> String {
    match successes.is_nan() {
        true => format!("the trials are {trials}; give a whole number from 0 up"),
        false => format!(
            "there are {successes} successes in {trials} trials; give the trials in all, and not the failures"
        ),
    }
}

impl HmeError {
    /// The row that is at fault, if the error is about one.
    #[doc(hidden)]
    pub fn row_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Target { row, .. }
            | Self::Weight { row, .. }
            | Self::Trials { row, .. }
            | Self::Censoring { row, .. }
            | Self::VariesInSubject { row, .. } => Some(row),
            _ => None,
        }
    }
}

pub(crate) fn at_most(what: &'static str, found: usize, most: usize) -> Result<(), HmeError> {
    if found > most { Err(HmeError::TooMany { what, found, most }) } else { Ok(()) }
}

/// Fails with `message` unless `holds`.
pub(crate) fn require(holds: bool, message: &'static str) -> Result<(), HmeError> {
    if holds { Ok(()) } else { Err(HmeError::Option(message)) }
}
