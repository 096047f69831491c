//! The cells of one column, as a table takes them and as it holds them.

use crate::spelling::Spelling;
use crate::{Place, Sensor};

/// The cells of one column.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Column {
    /// Numbers, with NaN where one is missing.
    Numbers(Vec<f64>),
    /// Text. An empty cell, `NA` and the like are gaps.
    Text(Vec<String>),
    /// Numbers with a cell that is none. Taking the column as numbers is an error that names it.
    Spoiled {
        /// That cell's row, from 0.
        row: usize,
        /// All the cells.
        cells: Vec<String>,
    },
    /// The text of a typed frame, which is always a category. Only `None` is a gap, so `NA` is a
    /// value.
    Categories(Vec<Option<String>>),
    /// Numbers that are written back as they were read.
    #[doc(hidden)]
    Spelled(Vec<f64>, Box<Spelling>),
}

/// A column inside a table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cells {
    /// Column number `at` of the table's block of numbers.
    Numbers {
        at: usize,
        spelling: Option<Box<Spelling>>,
    },
    Text(Vec<String>),
    Categories {
        cells: Vec<String>,
        is_gap: Vec<bool>,
    },
    Spoiled {
        place: Place,
        bad_cell: String,
        cells: Vec<String>,
    },
}

impl Cells {
    /// The stored form of `column`, and its length. Numbers join `block` as its column `at`.
    pub(crate) fn store(column: Column, block: &mut Vec<f64>, at: usize) -> (Self, usize) {
        let mut numbers = |values: Vec<f64>, spelling| {
            block.extend_from_slice(&values);
            (values.len(), Self::Numbers { at, spelling })
        };
        let (length, cells) = match column {
            Column::Numbers(values) => numbers(values, None),
            Column::Spelled(values, spelling) => numbers(values, Some(spelling)),
            Column::Text(cells) => (cells.len(), Self::Text(cells)),
            Column::Categories(values) => {
                let is_gap = values.iter().map(Option::is_none).collect();
                let cells: Vec<_> = values.into_iter().map(Option::unwrap_or_default).collect();
                (cells.len(), Self::Categories { cells, is_gap })
            }
            Column::Spoiled { row, cells } => {
                let bad_cell = cells.get(row).cloned().unwrap_or_default();
                (cells.len(), Self::Spoiled { place: Place::Row(row), bad_cell, cells })
            }
        };
        (cells, length)
    }

    pub(crate) fn are_numbers(&self) -> bool {
        matches!(self, Self::Numbers { .. })
    }
}

/// What a recording says of a column's values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Channel {
    /// The physical unit. It is empty if it is unknown.
    pub unit: String,
    /// The quantisation step in that unit, or 0 if it is unknown.
    pub resolution: f64,
    /// The value of a stored zero, with which recorders fill a dropout.
    pub digital_zero: f64,
    /// Whether the channel holds events or nothing, and no measurement.
    pub is_auxiliary: bool,
    /// What took the values.
    pub sensor: Sensor,
}
