//! A classifier whose M-step takes one class at a time.
//!
//! diag(p) - p pᵀ is at most twice its own diagonal, and equals that bound along a contest between
//! two classes. So k small systems give a safe step that is close to Newton's, where Newton's needs
//! k² / 2 Gram matrices and one system that is k times as wide.

use std::ops::Range;

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, Strip};

use crate::base::blocks::{Rows, for_rows};
use crate::nodes::linear::take_step;
use crate::nodes::logit::Classifier;
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, expert_methods_of};

/// Rows with under this share of a block's weight add nothing to a class's curvature.
const NEGLIGIBLE: f64 = 1e-5;

/// A classifier whose statistics are the weight, the gradient, and a Gram matrix for each class.
pub(crate) struct Classwise {
    classifier: Classifier,
}

impl Classwise {
    pub(crate) fn new(columns: Range<usize>, classes: usize) -> Self {
        Self { classifier: Classifier::new(columns.clone(), columns.end, classes) }
    }

    fn width(&self) -> usize {
        self.classifier.linear.columns.len()
    }

    fn curvatures<'a>(
        &self,
        statistics: &'a [f64],
        ridge: &'a [f64],
    ) -> impl Iterator<Item = Matrix> + use<'a> {
        let width = self.width();
        statistics[1 + self.parameter_count()..].chunks_exact(width * width).map(move |sums| {
            Matrix::from_fn(width, width, |i, j| sums[i * width + j] + f64::from(i == j) * ridge[j])
        })
    }
}

impl Node for Classwise {
    fn parameter_count(&self) -> usize {
        self.classifier.parameter_count()
    }

    fn statistic_count(&self) -> usize {
        1 + self.parameter_count() + self.mean_count() * self.width().pow(2)
    }

    fn memo_count(&self) -> usize {
        self.classifier.memo_count()
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        self.classifier.evaluate(parameters, rows, memo);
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
        let (linear, width) = (&self.classifier.linear, self.width());
        self.classifier.add_gradient(rows, weights, &memo[2..], scratch, statistics);
        let least = NEGLIGIBLE * linear.add_weight(rows, weights, statistics);
        for (p, sums) in
            memo[2..].iter().zip(statistics[1 + linear.size()..].chunks_exact_mut(width * width))
        {
            let out = &mut scratch.weights;
            for_rows!(i in rows => out[i] = weights[i] * p[i] * (1.0 - p[i]));
            scratch.add_gram_above(rows, &rows.strips[linear.columns.clone()], least, sums, width);
        }
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let (width, gradient) = (self.width(), self.gradient(statistics, prior, parameters));
        // The gradients of all the classes sum to zero, which gives the first class's.
        let first = (0..width).map(|j| -gradient[j..].iter().step_by(width).sum::<f64>());
        let mut steps: Vec<f64> = first.chain(gradient.iter().copied()).collect();
        for (step, curvature) in
            steps.chunks_exact_mut(width).zip(self.curvatures(statistics, &prior.ridge))
        {
            Semidefinite::new(curvature).solve(step);
        }
        take_step(
            (width..steps.len()).map(|at| 0.5 * (steps[at] - steps[at % width])).collect(),
            parameters,
        );
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        self.classifier.log_prior(prior, parameters)
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        self.classifier.gradient(statistics, prior, parameters)
    }
}

impl Expert for Classwise {
    expert_methods_of!(classifier);

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.classifier.means(parameters, rows, out);
    }
}
