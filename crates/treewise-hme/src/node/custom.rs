//! A user's expert as a node.

use std::ops::Range;

use treewise_core::internal::Rng;
use treewise_linalg::internal::Strip;

use super::{Expert, Node, Prior, Scratch};
use crate::blocks::Rows;
use crate::custom::Custom;
use crate::marginal::Marginal;
use crate::scaling::Axis;

/// Its statistics are the weight and then the user's.
pub(super) struct Adapter {
    pub(super) custom: Custom,
    /// The inputs and then the target, in the user's units.
    pub(super) columns: Range<usize>,
    pub(super) target: Axis,
    pub(super) start: Vec<f64>,
}

impl Adapter {
    fn for_each_row(&self, rows: Rows<'_>, mut visit: impl FnMut(usize, &[f64], f64)) {
        let (columns, mut row) = (&rows.strips[self.columns.clone()], Vec::new());
        for i in 0..rows.count {
            row.clear();
            row.extend(columns.iter().map(|column| column[i]));
            visit(i, &row[..row.len() - 1], row[row.len() - 1]);
        }
    }
}

impl Node for Adapter {
    fn parameter_count(&self) -> usize {
        self.start.len()
    }

    fn statistic_count(&self) -> usize {
        1 + self.custom.0.statistic_count()
    }

    fn memo_count(&self) -> usize {
        1
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let jacobian = self.target.scale.ln();
        memo[0].fill(0.0);
        self.for_each_row(rows, |i, x, y| {
            memo[0][i] = self.custom.0.log_density(parameters, x, y).max(-1e30) + jacobian;
        });
    }

    fn accumulate(
        &self,
        parameters: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        _: &[Strip],
        _: &mut Scratch,
        statistics: &mut [f64],
    ) {
        self.for_each_row(rows, |i, x, y| {
            if weights[i] > 0.0 {
                statistics[0] += weights[i];
                self.custom.0.accumulate(parameters, x, y, weights[i], &mut statistics[1..]);
            }
        });
    }

    fn update(&self, statistics: &[f64], _: &Prior, parameters: &mut [f64]) {
        if statistics[0] > 1e-12 {
            self.custom.0.update(&statistics[1..], parameters);
        }
    }

    fn log_prior(&self, _: &Prior, _: &[f64]) -> f64 {
        0.0
    }

    fn enriched(&self, _: &[f64], _: &mut Rng) -> Vec<f64> {
        self.start.clone()
    }
}

impl Expert for Adapter {
    fn outputs(&self) -> usize {
        1
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.for_each_row(rows, |i, x, _| {
            out[0][i] = self.target.standardise(self.custom.0.mean(parameters, x));
        });
    }

    fn marginal(&self, _: &[f64], _: usize, _: f64) -> Marginal {
        unreachable!("a tree of a user's expert offers no quantiles or draws")
    }
}
