//! A classifier without inputs, as the items of a latent class model have. Its M-step has a closed
//! form.

use rand::RngExt;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Strip, strip_dot};

use crate::base::blocks::{Blocks, Rows, Weights, byte, weight_of_class};
use crate::base::probability::{choose, logarithms};
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior};

/// A class whose expected count is under this has a probability of zero, for standard errors.
const EMPTY: f64 = 0.01;

/// Its parameters are the log odds against the first class, and its statistics the weight and then
/// each class's. Its prior adds rows in the proportions of the centre.
pub(crate) struct Categories {
    pub(crate) target: usize,
    pub(crate) classes: usize,
}

impl Categories {
    /// The weight of each class, with the prior's rows.
    fn counts(&self, statistics: &[f64], prior: &Prior) -> Vec<f64> {
        let usual = logarithms(&prior.centre).map(f64::exp);
        statistics[1..]
            .iter()
            .zip(usual)
            .map(|(count, share)| count + prior.spread * share)
            .collect()
    }
}

fn log_odds(counts: &[f64]) -> impl Iterator<Item = f64> {
    // A probability of exactly zero could never recover.
    let least = 1e-13 * counts.iter().sum::<f64>();
    counts[1..].iter().map(move |count| (count.max(least) / counts[0].max(least)).ln())
}

impl Node for Categories {
    fn parameter_count(&self) -> usize {
        self.classes - 1
    }

    fn statistic_count(&self) -> usize {
        1 + self.classes
    }

    fn memo_count(&self) -> usize {
        1
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let mut logs = [0.0; 256];
        logs.iter_mut().zip(logarithms(parameters)).for_each(|(entry, log)| *entry = log);
        for (out, &class) in
            memo[0][..rows.length()].iter_mut().zip(rows.strips[self.target].iter())
        {
            *out = logs[usize::from(byte(class))];
        }
    }

    fn accumulate(
        &self,
        _: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        _: &[Strip],
        _: &mut Scratch,
        statistics: &mut [f64],
    ) {
        statistics[0] += strip_dot(rows.isa, weights, &rows.strips[0], rows.length());
        for (class, count) in statistics[1..].iter_mut().enumerate() {
            *count += weight_of_class(rows, &rows.strips[self.target], class as f64, weights);
        }
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        if statistics[0] + prior.spread > 1e-12 {
            let counts = self.counts(statistics, prior);
            parameters.iter_mut().zip(log_odds(&counts)).for_each(|(old, new)| *old = new);
        }
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let terms = logarithms(&prior.centre).zip(logarithms(parameters));
        prior.spread * terms.map(|(usual, log)| usual.exp() * log).sum::<f64>()
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let classes = self.counts(statistics, prior).into_iter().zip(logarithms(parameters));
        classes
            .skip(1)
            .map(|(count, log)| count - (statistics[0] + prior.spread) * log.exp())
            .collect()
    }

    fn curvature(&self, statistics: &[f64], parameters: &[f64]) -> Option<Matrix> {
        let chances: Vec<f64> = logarithms(parameters).skip(1).map(f64::exp).collect();
        Some(Matrix::from_fn(chances.len(), chances.len(), |a, b| {
            statistics[0] * chances[a] * (f64::from(a == b) - chances[b])
        }))
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        parameters.len() as f64 * statistics[0] / (statistics[0] + prior.spread).max(1e-200)
    }

    /// The gradient of the log probability of each class that is empty.
    fn boundaries(&self, statistics: &[f64], parameters: &[f64]) -> Vec<Vec<f64>> {
        let chances: Vec<f64> = logarithms(parameters).map(f64::exp).collect();
        let empty = (0..self.classes).filter(|&class| statistics[0] * chances[class] < EMPTY);
        empty
            .map(|class| (1..self.classes).map(|k| f64::from(k == class) - chances[k]).collect())
            .collect()
    }
}

impl Expert for Categories {
    fn outputs(&self) -> usize {
        self.classes - 1
    }

    fn mean_count(&self) -> usize {
        self.classes
    }

    fn first(&self, data: &Blocks, weights: &Weights) -> Vec<f64> {
        log_odds(&data.class_shares(self.target, self.classes, weights)).collect()
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        for (log, out) in logarithms(parameters).zip(out) {
            out[..rows.length()].fill(log.exp());
        }
    }

    fn draw(&self, _: &[f64], values: &mut [f64], _: f64, rng: &mut Rng) {
        values[0] = choose(values.iter().copied(), rng.random()) as f64;
    }
}
