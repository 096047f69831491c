//! A gate without inputs, whose M-step has a closed form.

use treewise_linalg::internal::{Strip, add_weighted_sums};

use crate::base::blocks::Rows;
use crate::base::probability::logarithms;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Node, Prior};

/// A gate of this many children. Its prior adds the intercept's ridge to each child's count.
pub(crate) struct Proportions(pub(crate) usize);

impl Node for Proportions {
    fn parameter_count(&self) -> usize {
        self.0 - 1
    }

    fn statistic_count(&self) -> usize {
        1 + self.0
    }

    fn memo_count(&self) -> usize {
        2 * self.0
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        for (score, out) in [0.0].iter().chain(parameters).zip(memo) {
            out[..rows.length()].fill(*score);
        }
    }

    fn accumulate(
        &self,
        _: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        _: &mut Scratch,
        statistics: &mut [f64],
    ) {
        add_weighted_sums(rows.isa, &memo[..self.0], weights, rows.length(), &mut statistics[1..]);
        statistics[0] = statistics[1..].iter().sum();
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let log_count = |child: usize| (statistics[1 + child] + prior.ridge[0]).max(1e-20).ln();
        for (child, score) in (1..).zip(parameters) {
            *score = log_count(child) - log_count(0);
        }
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        prior.ridge[0] * logarithms(parameters).sum::<f64>()
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let total = statistics[0] + self.0 as f64 * prior.ridge[0];
        let children = statistics[1..].iter().zip(logarithms(parameters)).skip(1);
        children.map(|(count, log)| count + prior.ridge[0] - total * log.exp()).collect()
    }

    fn degrees_of_freedom(&self, _: &[f64], _: &Prior, parameters: &[f64]) -> f64 {
        parameters.len() as f64
    }
}
