//! The inputs that the trees of a stacked model derive from the user's.

use std::ops::Range;

use treewise_boost::{DRAWS, Scores, Stack};
use treewise_core::Samples;
use treewise_linalg::Matrix;

use crate::base::axis::Axis;
use crate::base::blocks::Draws;
use crate::data::plan::Plan;

/// One of the user's inputs that the trees read too.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Passed {
    pub(crate) column: usize,
    /// What stands for a gap, and the range that its values are held within.
    pub(crate) centre: f64,
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Passed {
    pub(crate) fn value(&self, x: Samples<'_>, row: usize) -> f64 {
        let value = x.get(row, self.column);
        if value.is_nan() { self.centre } else { value.max(self.least).min(self.most) }
    }
}

/// The columns of a stack, and then some of the user's.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Derivation {
    pub(crate) stack: Stack,
    pub(crate) passed: Vec<Passed>,
}

impl Derivation {
    pub(crate) fn width(&self) -> usize {
        self.stack.width() + self.passed.len()
    }

    /// Input number `input` of the trees, for `row` of `x`, whose `scores` these are.
    pub(crate) fn input(&self, scores: &[f64], x: Samples<'_>, row: usize, input: usize) -> f64 {
        match input.checked_sub(scores.len()) {
            Some(passed) => self.passed[passed].value(x, row),
            None => scores[input],
        }
    }

    /// The plan of some `rows` of `x`, whose `scores` these are, for trees with these `axes`.
    pub(crate) fn plan(
        &self,
        axes: &[Axis],
        x: Samples<'_>,
        scores: &Scores,
        rows: Range<usize>,
    ) -> Plan {
        let [first, end] =
            [rows.start, rows.end].map(|at| scores.drawn.partition_point(|&row| row < at));
        let draws = (DRAWS * first..DRAWS * end).map(|k| (scores.drawn[k / DRAWS], x.rows() + k));
        let whole = rows.filter(|row| scores.drawn[first..end].binary_search(row).is_err());
        let (origins, places): (Vec<_>, Vec<_>) = draws.chain(whole.map(|row| (row, row))).unzip();
        let filled = Matrix::from_fn(origins.len(), axes.len(), |i, j| {
            axes[j].standardise(self.input(scores.values.row(places[i]), x, origins[i], j))
        });
        let log_weights = vec![-(DRAWS as f64).ln(); DRAWS * (end - first)];
        Plan { origins, draws: Draws { each: DRAWS, log_weights }, filled }
    }
}
