//! An expert that also models its inputs, so that Bayes' rule does the gating.
//!
//! The gates above it only hold proportions. A gate's density of the inputs under one of its
//! children is then the mixture of the Gaussians below that child.

use std::ops::Range;

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::Strip;

use crate::base::blocks::{Rows, for_rows};
use crate::base::covariance::Covariance;
use crate::nodes::gaussian::Gaussian;
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, Update, expert_methods_of};
use crate::nodes::zero_inflated::ZeroGate;

/// The least deviation of a standardised input. An indicator would otherwise give a spike.
const FLOOR: f64 = 0.05;

/// An expert with a Gaussian of the inputs. In the parameters, the statistics and the memo, the
/// expert's part comes first.
pub(crate) struct Generative {
    expert: Box<dyn Expert>,
    density: Gaussian,
    /// The prior of the inputs' Gaussian, which is worth one row of the standard normal.
    prior: Prior,
    has_targets: bool,
}

impl Generative {
    /// `columns` are a one and the inputs. Without targets the node gives the inputs' density
    /// alone.
    pub(crate) fn new(expert: Box<dyn Expert>, columns: Range<usize>, has_targets: bool) -> Self {
        let (ones, floors) = (columns.start..columns.start + 1, vec![FLOOR; columns.len() - 1]);
        let density = Gaussian::new(ones, Covariance::Full, &floors);
        let centre = vec![0.0; density.parameter_count()];
        Self {
            expert,
            density,
            prior: Prior { centre, ridge: vec![0.0], spread: 1.0 },
            has_targets,
        }
    }

    fn split<'a>(&self, parameters: &'a [f64]) -> (&'a [f64], &'a [f64]) {
        parameters.split_at(self.expert.parameter_count())
    }
}

impl Node for Generative {
    fn parameter_count(&self) -> usize {
        self.expert.parameter_count() + self.density.parameter_count()
    }

    fn statistic_count(&self) -> usize {
        self.expert.statistic_count() + self.density.statistic_count()
    }

    fn memo_count(&self) -> usize {
        self.expert.memo_count() + 1
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let (expert, density) = self.split(parameters);
        if !self.has_targets {
            return self.density.evaluate(density, rows, memo);
        }
        let (memo, more) = memo.split_at_mut(self.expert.memo_count());
        self.expert.evaluate(expert, rows, memo);
        self.density.evaluate(density, rows, more);
        let (sum, more) = (&mut memo[0], &more[0]);
        for_rows!(i in rows => sum[i] += more[i]);
    }

    fn accumulate(
        &self,
        parameters: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let (expert, density) = self.split(parameters);
        let (sums, more) = statistics.split_at_mut(self.expert.statistic_count());
        self.expert.accumulate(expert, rows, weights, memo, scratch, sums);
        self.density.accumulate(density, rows, weights, &[], scratch, more);
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let (expert, density) = parameters.split_at_mut(self.expert.parameter_count());
        let (sums, more) = statistics.split_at(self.expert.statistic_count());
        self.expert.update(sums, prior, expert);
        self.density.update(more, &self.prior, density);
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let (expert, density) = self.split(parameters);
        self.expert.log_prior(prior, expert) + self.density.log_prior(&self.prior, density)
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        let (expert, density) = parameters.split_at_mut(self.expert.parameter_count());
        self.density.apply_floor(density);
        self.expert.apply_floor(expert)
    }

    /// It covers only the expert's parameters.
    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        self.expert.gradient(
            &statistics[..self.expert.statistic_count()],
            prior,
            self.split(parameters).0,
        )
    }

    fn curvature(&self, statistics: &[f64], parameters: &[f64]) -> Option<Matrix> {
        self.expert
            .curvature(&statistics[..self.expert.statistic_count()], self.split(parameters).0)
    }

    fn promised_gain(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        let sums = &statistics[..self.expert.statistic_count()];
        self.expert.promised_gain(sums, prior, self.split(parameters).0)
    }

    fn carry(&self, statistics: &mut [f64], from: &[f64], to: &[f64]) {
        let sums = &mut statistics[..self.expert.statistic_count()];
        self.expert.carry(sums, self.split(from).0, self.split(to).0);
    }

    fn enriched(&self, plain: &[f64], rng: &mut Rng) -> Vec<f64> {
        [self.expert.enriched(plain, rng), self.prior.centre.clone()].concat()
    }
}

impl Expert for Generative {
    expert_methods_of!(expert);

    fn update_noise(&self, experts: &mut [Update<'_>], is_shared: bool) {
        let mut inner = Vec::new();
        for Update { statistics, prior, parameters } in experts {
            let (parameters, density) = parameters.split_at_mut(self.expert.parameter_count());
            let (statistics, more) = statistics.split_at(self.expert.statistic_count());
            self.density.update(more, &self.prior, density);
            inner.push(Update { statistics, prior, parameters });
        }
        self.expert.update_noise(&mut inner, is_shared);
    }

    fn zero_gate(&self) -> Option<&ZeroGate> {
        self.expert.zero_gate()
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.expert.means(self.split(parameters).0, rows, out);
    }

    fn input_density<'a>(&self, parameters: &'a [f64]) -> Option<(&'a [f64], Matrix)> {
        let density = self.split(parameters).1;
        Some((&density[..self.density.outputs()], self.density.noise_covariance(density)?))
    }
}
