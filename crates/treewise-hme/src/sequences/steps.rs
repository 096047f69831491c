//! What the recursions over one block of a sequence read, and what they write.

use treewise_linalg::internal::{STRIP, Strip, exp, larger};

use crate::base::blocks::{Rows, for_rows};

/// The transitions and the emissions of a block of rows.
pub(crate) struct Steps {
    pub(crate) count: usize,
    /// A table for each row, or one for all. The one after those is for a sequence's first row.
    pub(crate) tables: Vec<f64>,
    pub(crate) is_constant: bool,
    pub(crate) starts: [bool; STRIP],
    /// Each emitter's density over the largest, and the logarithm of that.
    pub(crate) emissions: Vec<Strip>,
    pub(crate) shifts: Strip,
}

impl Default for Steps {
    fn default() -> Self {
        let (tables, emissions, starts) = (Vec::new(), Vec::new(), [false; STRIP]);
        Self { count: 0, tables, is_constant: false, starts, emissions, shifts: Strip::ZERO }
    }
}

impl Steps {
    /// The number of the table of `row`.
    #[inline(always)]
    pub(crate) fn table_of(&self, row: usize) -> usize {
        match (self.starts[row], self.is_constant) {
            (false, false) => row,
            (false, true) => 0,
            (true, _) => self.table_count() - 1,
        }
    }

    #[inline(always)]
    pub(crate) fn table_count(&self) -> usize {
        1 + if self.is_constant { 1 } else { self.count }
    }

    /// Turns the logarithms in `emissions` into ratios.
    pub(crate) fn exponentiate(&mut self, rows: Rows<'_>) {
        let shifts = &mut self.shifts;
        shifts.fill(f64::MIN);
        for logs in &self.emissions {
            for_rows!(i in rows => shifts[i] = larger(shifts[i], logs[i]));
        }
        for logs in &mut self.emissions {
            for_rows!(i in rows => logs[i] = exp(logs[i] - shifts[i]));
        }
    }
}

/// What all the rows say of those of one block.
#[derive(Default)]
pub(crate) struct Posterior {
    pub(crate) log_likelihood: f64,
    /// The probability of each emitter.
    pub(crate) emitters: Vec<Strip>,
    /// The expected count of each transition, laid out as [`Steps::tables`].
    pub(crate) counts: Vec<f64>,
    /// The forward message before each row, and after the last.
    pub(crate) filtered: Vec<f64>,
    pub(crate) halfway: Vec<f64>,
}
