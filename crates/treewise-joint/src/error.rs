//! Why a table's density fails, and what to know before trusting one.

use std::fmt;

use treewise_core::{DataError, RunError};
use treewise_tca::TcaError;

/// Why a table's density cannot be fitted or applied. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum JointError {
    /// The data is empty, infinite, or of the wrong width.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The fit was cancelled, or could not start.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The columns were to be rotated, and cannot be.
    #[error(transparent)]
    Rotation(#[from] TcaError),
    /// An option is out of range.
    #[error("{0}")]
    Option(&'static str),
    /// A column of categories holds something that is none of its codes.
    #[error(
        "row {row}, column {column} is {value}; give a category as a whole number under {levels}"
    )]
    Code {
        /// The row.
        row: usize,
        /// The column.
        column: usize,
        /// What it holds.
        value: f64,
        /// The column's levels.
        levels: usize,
    },
    /// Every column is constant.
    #[error("no column varies, so the rows have no density; give more rows")]
    NothingVaries,
    /// The table is too wide.
    #[error(
        "the table has {columns} columns and the limit is {most}; if it is transposed, turn it round, or else select columns"
    )]
    TooManyColumns {
        /// The columns of the table.
        columns: usize,
        /// The limit.
        most: usize,
    },
    /// More was asked for than fits in memory.
    #[error(
        "{rows} rows of {columns} columns are too many to hold in memory; draw fewer at a time"
    )]
    TooManyRows {
        /// The rows asked for.
        rows: usize,
        /// The columns of each.
        columns: usize,
    },
}

/// What to know before trusting a table's density. Columns count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Warning {
    /// A column has one value or none, and takes no part in the density.
    ConstantColumn {
        /// The column.
        column: usize,
    },
    /// A column is a linear combination of others, so the rows have no true density.
    Determined {
        /// The column.
        column: usize,
    },
    /// There are too few rows to find how the columns depend on each other.
    FewRows {
        /// The distinct rows.
        rows: usize,
    },
    /// A fit stopped at its iteration limit.
    IterationLimit,
}

impl Warning {
    /// The warning, with each column as `name` gives it.
    #[doc(hidden)]
    pub fn naming(&self, name: impl Fn(usize) -> String) -> String {
        match *self {
            Self::ConstantColumn { column } => {
                format!("column {} is constant, and was left out", name(column))
            }
            Self::Determined { column } => format!(
                "column {} follows from the others, which inflates the log density; leave it out before comparing models",
                name(column)
            ),
            Self::FewRows { rows } => format!(
                "{rows} rows are too few to show how the columns depend on each other; give more"
            ),
            Self::IterationLimit => "the fit stopped at its iteration limit; raise that".into(),
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.naming(|column| column.to_string()))
    }
}
