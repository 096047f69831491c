//! A Gaussian expert of several targets, of which some may be missing.
//!
//! The E-step is exact. A row is completed by its conditional mean, which the usual kernels then
//! take, and the conditional covariance corrects both its density and its statistics.

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::Strip;

use crate::base::blocks::Rows;
use crate::base::missing_pattern::{MissingPattern, Precision};
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, Update, expert_methods_of};

/// A wrapper whose memo is the log density, and then the completed columns.
pub(crate) struct PartialTargets {
    pub(crate) expert: Box<dyn Expert>,
    /// The columns before the targets, which begin the block.
    pub(crate) width: usize,
}

impl PartialTargets {
    fn precision(&self, parameters: &[f64]) -> Precision {
        Precision::new(self.noise_covariance(parameters).expect("the expert is Gaussian"))
    }

    fn targets<'a>(&self, rows: Rows<'a>) -> &'a [Strip] {
        &rows.strips[self.width..][..self.outputs()]
    }

    fn completed<'a>(&self, rows: Rows<'_>, memo: &'a [Strip]) -> Rows<'a> {
        Rows {
            strips: &memo[..self.width + self.outputs()],
            count: rows.count,
            isa: rows.isa,
            has_gaps: false,
        }
    }
}

impl Node for PartialTargets {
    fn parameter_count(&self) -> usize {
        self.expert.parameter_count()
    }

    fn statistic_count(&self) -> usize {
        self.expert.statistic_count()
    }

    fn memo_count(&self) -> usize {
        1 + self.width + self.outputs()
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        if !rows.has_gaps {
            return self.expert.evaluate(parameters, rows, memo);
        }
        let (out, columns) = memo.split_at_mut(1);
        let (inputs, filled) = columns.split_at_mut(self.width);
        inputs.copy_from_slice(&rows.strips[..self.width]);
        self.expert.means(parameters, rows, filled);
        let (precision, targets) = (self.precision(parameters), self.targets(rows));
        let (mut pattern, mut residuals, mut volumes) =
            (MissingPattern::default(), Vec::new(), Strip::ZERO);
        for i in 0..rows.count {
            residuals.clear();
            residuals.extend(targets.iter().zip(&*filled).map(|(y, mean)| y[i] - mean[i]));
            pattern.move_to(&precision, (0..targets.len()).filter(|&a| targets[a][i].is_nan()));
            pattern.fill(&precision, &mut residuals);
            filled.iter_mut().zip(&residuals).for_each(|(mean, residual)| mean[i] += residual);
            volumes[i] = pattern.log_volume();
        }
        self.expert.evaluate(parameters, self.completed(rows, columns), out);
        out[0].iter_mut().zip(volumes.iter()).for_each(|(log, volume)| *log += volume);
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
        let complete = if rows.has_gaps { self.completed(rows, &memo[1..]) } else { rows };
        self.expert.accumulate(parameters, complete, weights, memo, scratch, statistics);
        if !rows.has_gaps {
            return;
        }
        let (precision, targets) = (self.precision(parameters), self.targets(rows));
        let (stride, mut pattern) = (self.width + targets.len(), MissingPattern::default());
        for i in (0..rows.count).filter(|&i| weights[i] > 1e-14) {
            pattern.move_to(&precision, (0..targets.len()).filter(|&a| targets[a][i].is_nan()));
            pattern.for_each_covariance(|a, b, covariance| {
                statistics[(self.width + a) * stride + self.width + b] += weights[i] * covariance;
            });
        }
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        self.expert.update(statistics, prior, parameters);
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        self.expert.log_prior(prior, parameters)
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        self.expert.gradient(statistics, prior, parameters)
    }

    fn curvature(&self, statistics: &[f64], parameters: &[f64]) -> Option<Matrix> {
        self.expert.curvature(statistics, parameters)
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        self.expert.degrees_of_freedom(statistics, prior, parameters)
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        self.expert.apply_floor(parameters)
    }
}

impl Expert for PartialTargets {
    expert_methods_of!(expert);

    fn update_noise(&self, experts: &mut [Update<'_>], is_shared: bool) {
        self.expert.update_noise(experts, is_shared);
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.expert.means(parameters, rows, out);
    }
}
