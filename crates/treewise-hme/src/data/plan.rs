//! Which of the user's rows each row of some blocks stands for.

use std::ops::Range;

use treewise_linalg::Matrix;

use crate::base::blocks::{Draws, Weights};
use crate::data::observations::Observations;

/// Where the rows of some blocks come from. Draws go first, so that none straddle two blocks.
pub(crate) struct Plan {
    pub(crate) origins: Vec<usize>,
    pub(crate) draws: Draws,
    /// The standardised inputs of each draw.
    pub(crate) filled: Matrix,
}

impl Plan {
    pub(crate) fn plain(rows: Range<usize>) -> Self {
        Self { origins: rows.collect(), draws: Draws::default(), filled: Matrix::default() }
    }

    /// The weights of `data`, each shared evenly among its row's draws.
    pub(crate) fn weights(&self, data: &Observations<'_>) -> Weights {
        let draws = |row| if row < self.draws.log_weights.len() { self.draws.each } else { 1 };
        Weights::from_fn(self.origins.len(), |row| {
            data.weight(self.origins[row]) / draws(row) as f64
        })
    }
}
