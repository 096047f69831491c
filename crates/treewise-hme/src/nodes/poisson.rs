//! The Poisson expert, with a log link.

use std::ops::Range;

use treewise_linalg::internal::Strip;

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::nodes::linear::{Linear, linear_node_methods};
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior};

/// The columns after its inputs are the count, the offset and ln(count!).
pub(crate) struct Poisson {
    linear: Linear,
}

impl Poisson {
    pub(crate) fn new(columns: Range<usize>) -> Self {
        Self { linear: Linear { columns, outputs: 1 } }
    }
}

/// The intercept at which a log link without slopes gives the mean of column `target`.
pub(crate) fn log_rate(data: &Blocks, weights: &Weights, target: usize) -> f64 {
    let top = data.column(target + 1).fold(f64::MIN, f64::max);
    let exposure = weights.mean(data.column(target + 1).map(|offset| (offset - top).exp()));
    (weights.mean(data.column(target)).max(1e-10) / exposure.max(1e-200)).ln() - top
}

impl Node for Poisson {
    linear_node_methods!();

    fn memo_count(&self) -> usize {
        3
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        self.linear.predict_logged(parameters, rows, &mut memo[1..]);
        let [out, mean, log_mean, ..] = memo else { unreachable!("the memo is as asked") };
        let target = self.linear.columns.end;
        let (count, log_factorial) = (&rows.strips[target], &rows.strips[target + 2]);
        for_rows!(i in rows => out[i] = count[i] * log_mean[i] - mean[i] - log_factorial[i]);
    }

    fn accumulate(
        &self,
        _: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let (count, mean) = (&rows.strips[self.linear.columns.end], &memo[1]);
        let total = self.linear.add_weight(rows, weights, statistics);
        for_rows!(i in rows => scratch.weights[i] = weights[i] * (count[i] - mean[i]));
        self.linear.add_gradient(rows, 0, scratch, statistics);
        for_rows!(i in rows => scratch.weights[i] = weights[i] * mean[i]);
        self.linear.add_curvature(rows, 0, 0, total, scratch, statistics);
    }
}

impl Expert for Poisson {
    fn outputs(&self) -> usize {
        1
    }

    fn first(&self, data: &Blocks, weights: &Weights) -> Vec<f64> {
        let mut parameters = vec![0.0; self.parameter_count()];
        parameters[0] = log_rate(data, weights, self.linear.columns.end);
        parameters
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.linear.predict_logged(parameters, rows, out);
    }

    fn marginal(&self, _: &[f64], _: usize, mean: f64) -> Marginal {
        Marginal::Poisson { mean }
    }
}
