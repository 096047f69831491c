//! When a table's rows were taken, and which of them follow each other.

use crate::{PrepareError, Table};

/// The first row of a stretch, and the samples from the start of the recording to it.
type Cut = (usize, f64);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Timing {
    rate: Option<f64>,
    /// In rising order of rows.
    cuts: Vec<Cut>,
}

impl Timing {
    fn position(&self, row: usize) -> f64 {
        let before = &self.cuts[..self.cuts.partition_point(|cut| cut.0 <= row)];
        before.last().map_or(row as f64, |&(first, position)| position + (row - first) as f64)
    }

    /// Whether `row` comes right after the row before it.
    pub(crate) fn follows(&self, row: usize) -> bool {
        row > 0 && self.cuts.binary_search_by_key(&row, |cut| cut.0).is_err()
    }

    pub(crate) fn of_rows(&self, rows: &[usize]) -> Self {
        let is_cut = |&k: &usize| k == 0 || rows[k - 1] + 1 != rows[k] || !self.follows(rows[k]);
        let cuts = (0..rows.len()).filter(is_cut).map(|k| (k, self.position(rows[k]))).collect();
        Self { rate: self.rate, cuts }
    }
}

impl Table {
    /// Records the samples a second.
    pub fn with_rate(mut self, rate: f64) -> Result<Self, PrepareError> {
        if !(1e-12..=1e12).contains(&rate) {
            return Err(PrepareError::Rate(rate));
        }
        self.timing.rate = Some(rate);
        Ok(self)
    }

    /// The samples a second, if they are known.
    pub fn rate(&self) -> Option<f64> {
        self.timing.rate
    }

    /// Records the rows at which the recording resumes after a break, each with its
    /// [`position`](Self::position). No segment, sequence or difference reaches across one.
    #[must_use]
    pub fn with_breaks(mut self, mut breaks: Vec<(usize, f64)>) -> Self {
        breaks.sort_by_key(|cut| cut.0);
        self.timing.cuts = breaks;
        self
    }

    /// The samples from the start of the recording to `row`, counting those that it lacks.
    pub fn position(&self, row: usize) -> f64 {
        self.timing.position(row)
    }
}
