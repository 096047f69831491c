//! Why an estimate cannot be made.

use std::ops::RangeInclusive;

use treewise_linalg::DataError;

/// Why an estimate cannot be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum DensityError {
    /// The data is empty or not finite.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The estimate is not defined for this many columns.
    #[error("this estimate takes {takes} columns, not {columns}; select the columns first")]
    Columns {
        /// Columns given.
        columns: usize,
        /// What it takes, in words.
        takes: &'static str,
    },
    /// A column does not vary, so it has no density.
    #[error("column {column} is constant or beyond 1e150, so it has no density; leave it out")]
    Constant {
        /// The column, from 0.
        column: usize,
    },
    /// A setting is out of range.
    #[error("the {name} is {value}; set it from {low} to {high}")]
    Setting {
        /// Which setting.
        name: &'static str,
        /// The setting's value.
        value: f64,
        /// The least allowed.
        low: f64,
        /// The most allowed.
        high: f64,
    },
}

pub(crate) fn check_setting(
    name: &'static str,
    value: f64,
    range: RangeInclusive<f64>,
) -> Result<f64, DensityError> {
    let (low, high) = (*range.start(), *range.end());
    range.contains(&value).then_some(value).ok_or(DensityError::Setting { name, value, low, high })
}
