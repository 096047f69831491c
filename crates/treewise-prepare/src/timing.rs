//! When a table's rows were taken, and which of them follow each other.

use std::sync::Arc;

use crate::Event;

/// Where a recording resumes after a break.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Break {
    pub(crate) row: usize,
    /// The samples from the start of the recording to that row.
    pub(crate) position: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Timing {
    /// The samples a second.
    pub(crate) rate: Option<f64>,
    /// In rising order of rows.
    pub(crate) breaks: Vec<Break>,
    pub(crate) events: Arc<[Event]>,
}

impl Timing {
    pub(crate) fn position(&self, row: usize) -> f64 {
        let earlier = &self.breaks[..self.breaks.partition_point(|resumed| resumed.row <= row)];
        earlier.last().map_or(row as f64, |last| last.position + (row - last.row) as f64)
    }

    /// Whether `row` comes right after the row before it.
    pub(crate) fn follows(&self, row: usize) -> bool {
        row > 0 && self.breaks.binary_search_by_key(&row, |resumed| resumed.row).is_err()
    }

    /// The timing of a table of these `rows`.
    pub(crate) fn of_rows(&self, rows: &[usize]) -> Self {
        let resumes = |&k: &usize| k == 0 || rows[k - 1] + 1 != rows[k] || !self.follows(rows[k]);
        let resumed = |row: usize| Break { row, position: self.position(rows[row]) };
        let breaks = (0..rows.len()).filter(resumes).map(resumed).collect();
        Self { rate: self.rate, breaks, events: self.events.clone() }
    }
}

/// The rows of a file whose cells are all empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct BlankRows {
    /// For each blank row that is no row of the table, the row that comes after it. Ascending.
    pub(crate) hidden: Vec<usize>,
    /// The blank rows that are rows of the table, with a gap in every column. Ascending.
    pub(crate) shown: Vec<usize>,
}

impl BlankRows {
    pub(crate) fn is_shown(&self, row: usize) -> bool {
        self.shown.binary_search(&row).is_ok()
    }

    /// The number of `row` where hidden rows are counted too.
    pub(crate) fn row_in_file(&self, row: usize) -> usize {
        row + self.hidden.partition_point(|&next| next <= row)
    }

    /// The blank rows of a table of these `rows`. There are none if `rows` are out of order.
    pub(crate) fn of_rows(&self, rows: &[usize]) -> Self {
        if *self == Self::default() || !rows.is_sorted_by(|a, b| a < b) {
            return Self::default();
        }
        let next = |&row: &usize| rows.partition_point(|&kept| kept < row);
        let (kept, dropped): (Vec<usize>, Vec<usize>) =
            self.shown.iter().partition(|row| rows.binary_search(row).is_ok());
        let mut hidden: Vec<usize> = self.hidden.iter().chain(&dropped).map(next).collect();
        hidden.sort_unstable();
        Self { hidden, shown: kept.iter().map(next).collect() }
    }
}
