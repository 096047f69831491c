//! Fitting a table's density: its gaps, a graph on its columns, and any rotation that does better.

mod columns;
mod gaps;
mod rotating;
mod whole;

pub(crate) use self::whole::fit;
