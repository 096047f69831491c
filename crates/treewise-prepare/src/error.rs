//! Why a table gives no numbers.

use treewise_core::DataError;

use crate::Place;

/// Why a table cannot be built or prepared.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PrepareError {
    /// The numbers do not fill the table's shape.
    #[error(transparent)]
    Data(#[from] DataError),
    /// Columns differ in length.
    #[error("column {0:?} is not as long as the first; give every column a value in every row")]
    Length(String),
    /// Two columns have one name, or one was selected twice.
    #[error("column {0:?} appears twice; give each column its own name, and select it once")]
    Duplicate(String),
    /// No column has this name.
    #[error("there is no column {name:?}; the columns are {known}")]
    Unknown {
        /// The name asked for.
        name: String,
        /// The first few names that there are.
        known: String,
    },
    /// A column of text was selected by name.
    #[error("column {0:?} holds text where numbers are needed; use another column")]
    Text(String),
    /// A column of numbers has a cell that is none.
    #[error(
        "{place}, column {column:?}: {cell:?} is not a number; correct it, or leave the column out"
    )]
    BadCell {
        /// The cell's row.
        place: Place,
        /// The column's name.
        column: String,
        /// What the cell holds.
        cell: String,
    },
    /// A value is missing or infinite.
    #[error(
        "{place}, column {column:?}: the value is missing or infinite; fill it in, or drop such rows"
    )]
    Missing {
        /// The cell's row.
        place: Place,
        /// The column's name.
        column: String,
    },
    /// A value has no logarithm.
    #[error(
        "{place}, column {column:?}: {value} has no logarithm; take plain differences, or leave the column out"
    )]
    Logarithm {
        /// The cell's row.
        place: Place,
        /// The column's name.
        column: String,
        /// What the cell holds.
        value: f64,
    },
    /// A target is none of the classes.
    #[error(
        "{place}: the target is {value:?}, but this {family} model's classes are {known}; correct it, or fit a multinomial model that has it"
    )]
    Class {
        /// The cell's row.
        place: Place,
        /// What the cell holds.
        value: String,
        /// The first few classes.
        known: String,
        /// The name of the model's family.
        family: &'static str,
    },
    /// A category was not in the fit.
    #[error(
        "{place}, column {column:?}: {value:?} is not among the fit's categories, which are {known}; correct it, or fit a model that takes it"
    )]
    Unseen {
        /// The cell's row.
        place: Place,
        /// The column's name.
        column: String,
        /// What the cell holds.
        value: String,
        /// The first few levels that there are.
        known: String,
    },
    /// A column has too many categories.
    #[error(
        "column {column:?} has {found} categories, past the limit of {most}; merge them, take it as numbers, or leave it out"
    )]
    Levels {
        /// The column's name.
        column: String,
        /// How many categories the column has.
        found: usize,
        /// The limit.
        most: usize,
    },
    /// A column that should be an input is not.
    #[error("column {0:?} is not among the inputs; name one that is")]
    NoInput(String),
    /// A sampling rate is no positive number.
    #[error("the sampling rate is {0}; give a positive number of samples a second")]
    Rate(f64),
    /// A model that filters was given a recording at another rate than it was fitted at.
    #[error(
        "the recording has {found} samples a second, and the model's filters are for {fitted}; resample it, or fit a model to it"
    )]
    OtherRate {
        /// The table's rate.
        found: f64,
        /// The rate of the model's data.
        fitted: f64,
    },
    /// Seconds or hertz were given for a table whose rate is unknown.
    #[error("seconds and hertz need the sampling rate, which the file does not hold; give it")]
    NoRate,
    /// A span cannot be parsed.
    #[error("{0:?} is no span; write rows as 100..200, or seconds as 1.5s..3s")]
    Span(String),
    /// A filter's cutoff is out of range.
    #[error(
        "cannot filter at {cutoff} Hz with {rate} samples a second; choose a cutoff above 0 and under half of that"
    )]
    Cutoff {
        /// The cutoff, in hertz.
        cutoff: f64,
        /// The samples a second.
        rate: f64,
    },
    /// A column's unit is of another dimension than the unit wanted.
    #[error(
        "column {column:?} is in {found:?}, which cannot be converted to {wanted:?}; use data of the same kind"
    )]
    Unit {
        /// The column's name.
        column: String,
        /// The unit that the column has.
        found: String,
        /// The unit that was wanted.
        wanted: String,
    },
    /// No column of numbers, or no complete row, is left.
    #[error("no {0} is left; select other rows or columns")]
    Empty(&'static str),
}
