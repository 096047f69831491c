//! What generalised linear nodes share: linear predictors, their ridge, and Newton's step.

use std::ops::Range;

use treewise_linalg::Matrix;
use treewise_linalg::internal::{
    Semidefinite, Strip, add_weighted_sums, combine_strips, exp, strip_dot,
};

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::Prior;

/// Linear predictors of some columns.
///
/// The statistics are the weight, the gradient and the lower triangle of the negative Hessian.
pub(crate) struct Linear {
    pub(crate) columns: Range<usize>,
    pub(crate) outputs: usize,
}

impl Linear {
    pub(crate) fn size(&self) -> usize {
        self.outputs * self.columns.len()
    }

    pub(crate) fn statistic_count(&self) -> usize {
        1 + self.size() * (1 + self.size())
    }

    pub(crate) fn predict(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        let columns = &rows.strips[self.columns.clone()];
        for (factors, out) in parameters[..self.size()].chunks_exact(columns.len()).zip(out) {
            combine_strips(rows.isa, columns, factors, &mut out[..rows.length()]);
        }
    }

    /// Writes the mean under a log link, and then its logarithm. The offsets are in column `offset`.
    pub(crate) fn predict_logged(
        &self,
        parameters: &[f64],
        rows: Rows<'_>,
        offset: usize,
        out: &mut [Strip],
    ) {
        let [mean, log_mean, ..] = out else { unreachable!("the caller gives two strips") };
        self.predict(parameters, rows, std::slice::from_mut(log_mean));
        let offset = &rows.strips[offset];
        for_rows!(i in rows => {
            log_mean[i] += offset[i];
            mean[i] = exp(log_mean[i]);
        });
    }

    /// Adds the sum of the weights, and returns it.
    pub(crate) fn add_weight(&self, rows: Rows<'_>, weights: &Strip, sums: &mut [f64]) -> f64 {
        let total = strip_dot(rows.isa, weights, &rows.strips[self.columns.start], rows.length());
        sums[0] += total;
        total
    }

    /// Adds to the gradient of one output, whose weighted residuals are in `scratch.weights`.
    pub(crate) fn add_gradient(
        &self,
        rows: Rows<'_>,
        output: usize,
        scratch: &Scratch,
        statistics: &mut [f64],
    ) {
        let columns = &rows.strips[self.columns.clone()];
        let out = &mut statistics[1 + output * columns.len()..];
        add_weighted_sums(rows.isa, columns, &scratch.weights, rows.length(), out);
    }

    /// Adds to the curvature between two outputs, whose weights are in `scratch.weights`.
    pub(crate) fn add_curvature(
        &self,
        rows: Rows<'_>,
        a: usize,
        b: usize,
        total: f64,
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let (columns, size) = (&rows.strips[self.columns.clone()], self.size());
        let out = &mut statistics[1 + size + (a * size + b) * columns.len()..];
        scratch.add_gram(rows, columns, total, out, size);
    }

    /// The ridge acts on each class's difference from the mean of all, so that it does not matter
    /// which is the reference. For one output the factor is 1.
    fn coupling(&self, a: usize, b: usize) -> f64 {
        2.0 * (f64::from(a == b) - 1.0 / (self.outputs + 1) as f64)
    }

    /// The derivative of minus the log prior in coefficient `at`.
    fn pull(&self, prior: &Prior, parameters: &[f64], at: usize) -> f64 {
        let width = self.columns.len();
        let (a, j) = (at / width, at % width);
        let term = |b: usize| {
            self.coupling(a, b) * (parameters[b * width + j] - prior.centre[b * width + j])
        };
        prior.ridge[j] * (0..self.outputs).map(term).sum::<f64>()
    }

    pub(crate) fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let term = |at| (parameters[at] - prior.centre[at]) * self.pull(prior, parameters, at);
        -0.5 * (0..self.size()).map(term).sum::<f64>()
    }

    /// The log-likelihood's statistics count `scale` times here, and in the methods below.
    pub(crate) fn gradient(
        &self,
        statistics: &[f64],
        scale: f64,
        prior: &Prior,
        parameters: &[f64],
    ) -> Vec<f64> {
        let entry = |at| scale * statistics[1 + at] - self.pull(prior, parameters, at);
        (0..self.size()).map(entry).collect()
    }

    pub(crate) fn curvature(
        &self,
        statistics: &[f64],
        scale: f64,
        ridge: Option<&[f64]>,
    ) -> Matrix {
        let (size, width) = (self.size(), self.columns.len());
        let mut curvature = Matrix::zeros(size, size);
        for (a, b) in (0..self.outputs).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let sums = &statistics[1 + size + (a * size + b) * width..];
            for (i, j) in (0..width).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let penalty = ridge.filter(|_| i == j).map_or(0.0, |r| r[j] * self.coupling(a, b));
                let value = scale * sums[i * size + j] + penalty;
                curvature[(a * width + i, b * width + j)] = value;
                curvature[(a * width + j, b * width + i)] = value;
            }
        }
        curvature
    }

    pub(crate) fn update(
        &self,
        statistics: &[f64],
        scale: f64,
        prior: &Prior,
        parameters: &mut [f64],
    ) {
        let gradient = self.gradient(statistics, scale, prior, parameters);
        let curvature = || self.curvature(statistics, scale, Some(&prior.ridge));
        let (coefficients, mut step) = (&mut parameters[..self.size()], gradient.clone());
        let (factor, radius) = (Semidefinite::new(curvature()), trusted_length(coefficients));
        factor.solve(&mut step);
        // Saturated rows have a gradient but no curvature, so Newton's direction is then noise.
        // Levenberg's damping turns the step towards the gradient.
        let is_flat = |at: usize| {
            let diagonal = scale * statistics[1 + (at + 1) * self.size() + at];
            factor.lower()[(at, at)] == 0.0 && gradient[at].abs() > 1e-6 + radius * diagonal
        };
        if longest(&step) > 100.0 * radius || (0..self.size()).any(is_flat) {
            let (mut damped, damping) = (curvature(), longest(&gradient) / radius);
            (0..self.size()).for_each(|at| damped[(at, at)] += damping);
            step = gradient;
            Semidefinite::new(damped).solve(&mut step);
        }
        take_step(step, coefficients);
    }

    /// See [`Node::promised_gain`](super::traits::Node::promised_gain). A short step is at most 1.
    pub(crate) fn promised_gain(
        &self,
        statistics: &[f64],
        scale: f64,
        prior: &Prior,
        parameters: &[f64],
    ) -> f64 {
        let (size, width) = (self.size(), self.columns.len());
        let gain = |(at, slope): (usize, f64)| {
            let of_prior = prior.ridge[at % width] * self.coupling(0, 0);
            let curvature = scale * statistics[1 + size + at * size + at] + of_prior;
            let step = (slope.abs() / curvature).min(1.0);
            step * (slope.abs() - 0.5 * curvature * step)
        };
        self.gradient(statistics, scale, prior, parameters)
            .into_iter()
            .enumerate()
            .map(gain)
            .fold(0.0, f64::max)
    }

    /// Moves the gradient along the quadratic that the statistics describe.
    pub(crate) fn carry(&self, statistics: &mut [f64], from: &[f64], to: &[f64]) {
        let curvature = self.curvature(statistics, 1.0, None);
        for (a, slope) in statistics[1..=self.size()].iter_mut().enumerate() {
            let terms =
                (0..self.size()).map(|b| curvature[(a.max(b), a.min(b))] * (to[b] - from[b]));
            *slope -= terms.sum::<f64>();
        }
    }

    pub(crate) fn degrees_of_freedom(&self, statistics: &[f64], scale: f64, prior: &Prior) -> f64 {
        let penalised = self.curvature(statistics, scale, Some(&prior.ridge));
        trace_of_ratio(penalised, &self.curvature(statistics, scale, None))
    }
}

/// The intercept at which a log link without slopes gives the mean of column `target`.
pub(crate) fn log_rate(data: &Blocks, weights: &Weights, target: usize) -> f64 {
    let top = data.column(target + 1).fold(f64::MIN, f64::max);
    let exposure = weights.mean(data.column(target + 1).map(|offset| (offset - top).exp()));
    (weights.mean(data.column(target)).max(1e-10) / exposure.max(1e-200)).ln() - top
}

fn longest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most: f64, value| most.max(value.abs()))
}

/// The longest step from `coefficients` in any one of them.
fn trusted_length(coefficients: &[f64]) -> f64 {
    4.0 + longest(coefficients)
}

/// Where the rows are saturated the curvature is nearly zero, and says little about far away. So
/// a long step is cut short.
pub(crate) fn take_step(step: Vec<f64>, coefficients: &mut [f64]) {
    let length = (trusted_length(coefficients) / longest(&step)).min(1.0);
    if step.iter().all(|step| step.is_finite()) {
        coefficients.iter_mut().zip(step).for_each(|(value, step)| *value += length * step);
    }
}

/// The trace of A⁻¹ B, for symmetric matrices given by their lower triangles.
pub(crate) fn trace_of_ratio(a: Matrix, b: &Matrix) -> f64 {
    let (size, factor) = (a.rows(), Semidefinite::new(a));
    let diagonal = |j: usize| {
        let mut column: Vec<f64> = (0..size).map(|i| b[(i.max(j), i.min(j))]).collect();
        factor.solve(&mut column);
        column[j]
    };
    (0..size).map(diagonal).sum()
}

/// The methods of [`Node`](super::traits::Node) for a node that is its field `linear` and no more.
macro_rules! linear_node_methods {
    () => {
        fn parameter_count(&self) -> usize {
            self.linear.size()
        }

        fn statistic_count(&self) -> usize {
            self.linear.statistic_count()
        }

        fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
            self.linear.update(statistics, 1.0, prior, parameters);
        }

        fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
            self.linear.log_prior(prior, parameters)
        }

        fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
            self.linear.gradient(statistics, 1.0, prior, parameters)
        }

        fn curvature(&self, statistics: &[f64], _: &[f64]) -> Option<treewise_linalg::Matrix> {
            Some(self.linear.curvature(statistics, 1.0, None))
        }

        fn promised_gain(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
            self.linear.promised_gain(statistics, 1.0, prior, parameters)
        }

        fn carry(&self, statistics: &mut [f64], from: &[f64], to: &[f64]) {
            self.linear.carry(statistics, from, to);
        }

        fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, _: &[f64]) -> f64 {
            self.linear.degrees_of_freedom(statistics, 1.0, prior)
        }
    };
}
pub(crate) use linear_node_methods;
