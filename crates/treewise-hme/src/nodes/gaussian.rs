//! The Gaussian expert: a linear regression of one target or several.

use std::f64::consts::TAU;
use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{
    Regressions, Semidefinite, Strip, add_scaled, add_weighted_sums, dot, strip_dot,
    subtract_squares, symmetric_eigen,
};

use crate::base::blocks::{Rows, for_rows};
use crate::base::covariance::Covariance;
use crate::nodes::linear::{Linear, trace_of_ratio};
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::spread::Spread;
use crate::nodes::traits::{Expert, Node, Prior, Update, pool_updated};

/// An expert whose statistics are the lower triangle of the Gram matrix of its inputs and targets.
pub(crate) struct Gaussian {
    linear: Linear,
    spread: Spread,
}

impl Gaussian {
    pub(crate) fn new(columns: Range<usize>, covariance: Covariance, floors: &[f64]) -> Self {
        Self {
            linear: Linear { columns, outputs: floors.len() },
            spread: Spread::new(covariance, floors),
        }
    }

    fn width(&self) -> usize {
        self.linear.columns.len()
    }

    fn gram(&self, statistics: &[f64], i: usize, j: usize) -> f64 {
        statistics[i.max(j) * (self.width() + self.outputs()) + i.min(j)]
    }

    fn input_gram(&self, statistics: &[f64]) -> Matrix {
        Matrix::from_fn(self.width(), self.width(), |i, j| self.gram(statistics, i, j))
    }

    /// The products of each target's residuals with the inputs.
    fn residual_products(&self, statistics: &[f64], parameters: &[f64]) -> Matrix {
        let (width, gram) = (self.width(), self.input_gram(statistics));
        Matrix::from_fn(self.outputs(), width, |a, j| {
            self.gram(statistics, width + a, j)
                - dot(&parameters[a * width..][..width], gram.row(j))
        })
    }

    /// The weight and the scatter of the residuals, with the prior's rows.
    fn scatter(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> (f64, Matrix) {
        let (width, size) = (self.width(), self.outputs());
        let products = self.residual_products(statistics, parameters);
        let mut scatter = self.prior_scatter(prior);
        for (a, b) in (0..size).flat_map(|a| (0..size).map(move |b| (a, b))) {
            let fitted = |j| parameters[a * width + j] * self.gram(statistics, width + b, j);
            scatter[(a, b)] += self.gram(statistics, width + a, width + b)
                - (0..width).map(fitted).sum::<f64>()
                - dot(&parameters[b * width..][..width], products.row(a));
        }
        (statistics[0] + prior.spread, scatter)
    }

    fn prior_scatter(&self, prior: &Prior) -> Matrix {
        let mut scatter = self.covariance(&prior.centre);
        scatter.as_mut_slice().iter_mut().for_each(|entry| *entry *= prior.spread);
        scatter
    }

    fn covariance(&self, parameters: &[f64]) -> Matrix {
        self.spread.covariance(&parameters[self.linear.size()..])
    }

    /// Combinations of the targets whose noise is uncorrelated, each with its variance. The ridge
    /// is the same for each target, so their regressions are separate.
    fn axes(&self, parameters: &[f64]) -> (Vec<f64>, Matrix) {
        let (size, covariance) = (self.outputs(), self.covariance(parameters));
        let rotated =
            (size > 1 && self.width() > 1).then(|| symmetric_eigen(&covariance)).flatten();
        rotated.unwrap_or_else(|| {
            ((0..size).map(|a| covariance[(a, a)]).collect(), Matrix::identity(size))
        })
    }

    /// Calls `visit` with each axis, its variance, and that variance times the gradient along it.
    fn for_each_axis(
        &self,
        statistics: &[f64],
        prior: &Prior,
        parameters: &[f64],
        mut visit: impl FnMut(&[f64], f64, Vec<f64>),
    ) {
        let (width, products) = (self.width(), self.residual_products(statistics, parameters));
        let (variances, axes) = self.axes(parameters);
        for (axis, variance) in axes.as_slice().chunks_exact(self.outputs()).zip(variances) {
            let variance = variance.max(1e-200);
            let entry = |a: usize, j: usize| {
                let shift = parameters[a * width + j] - prior.centre[a * width + j];
                products[(a, j)] - variance * self.ridge(prior, j) * shift
            };
            let along = |j| axis.iter().enumerate().map(|(a, share)| share * entry(a, j)).sum();
            visit(axis, variance, (0..width).map(along).collect());
        }
    }

    /// The intercepts are free: without inputs, free intercepts keep the targets' means separate.
    fn ridge(&self, prior: &Prior, column: usize) -> f64 {
        if column == 0 { 0.0 } else { prior.ridge[column] }
    }

    fn penalised_gram(&self, statistics: &[f64], prior: &Prior, variance: f64) -> Matrix {
        let mut gram = self.input_gram(statistics);
        (0..self.width()).for_each(|j| gram[(j, j)] += variance * self.ridge(prior, j));
        gram
    }

    fn update_spread(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let (weight, mut scatter) = self.scatter(statistics, prior, parameters);
        scatter.as_mut_slice().iter_mut().for_each(|entry| *entry /= weight);
        self.spread.fit(scatter, &mut parameters[self.linear.size()..]);
    }

    fn add_along(&self, axis: &[f64], factor: f64, row: &[f64], out: &mut [f64]) {
        for (out, share) in out.chunks_exact_mut(self.width()).zip(axis) {
            add_scaled(out, factor * share, row);
        }
    }
}

impl Node for Gaussian {
    fn parameter_count(&self) -> usize {
        self.linear.size() + self.spread.parameter_count()
    }

    fn statistic_count(&self) -> usize {
        (self.width() + self.outputs()).pow(2)
    }

    fn memo_count(&self) -> usize {
        1
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let (width, size, out) = (self.width(), self.outputs(), &mut memo[0]);
        let (coefficients, spread) = parameters.split_at(self.linear.size());
        let columns = &rows.strips[self.linear.columns.start..];
        let log_deviations = (0..size).map(|a| self.spread.log_deviation(spread, a)).sum::<f64>();
        out[..rows.length()].fill(-log_deviations - 0.5 * size as f64 * TAU.ln());
        let stride = width + self.spread.regression(spread, size - 1).len();
        Scratch::with_spare(size * (1 + stride), |numbers| {
            let (weights, factors) = numbers.split_at_mut(size);
            for (a, factors) in factors.chunks_exact_mut(stride).enumerate() {
                // A target's mean given the inputs and the targets before it.
                let slopes = self.spread.regression(spread, a);
                for (j, factor) in factors[..width].iter_mut().enumerate() {
                    let through = |e: usize| slopes[e] * coefficients[e * width + j];
                    *factor =
                        coefficients[a * width + j] - (0..slopes.len()).map(through).sum::<f64>();
                }
                factors[width..][..slopes.len()].copy_from_slice(slopes);
                weights[a] = 0.5 * (-2.0 * self.spread.log_deviation(spread, a)).exp();
            }
            let all = Regressions { inputs: width, factors, weights };
            subtract_squares(rows.isa, columns, all, &mut out[..rows.length()]);
        });
    }

    fn accumulate(
        &self,
        _: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        _: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let (width, stride) = (self.width(), self.width() + self.outputs());
        let columns = &rows.strips[self.linear.columns.start..][..stride];
        let together = if self.spread.is_full() { stride } else { width };
        let total = strip_dot(rows.isa, weights, &columns[0], rows.length());
        scratch.weights[..rows.length()].copy_from_slice(&weights[..rows.length()]);
        scratch.add_gram(rows, &columns[..together], total, statistics, stride);
        for (a, target) in columns.iter().enumerate().skip(together) {
            let (weighted, out) = (&mut scratch.weights, &mut statistics[a * stride..]);
            for_rows!(i in rows => weighted[i] = weights[i] * target[i]);
            add_weighted_sums(rows.isa, &columns[..width], weighted, rows.length(), out);
            out[a] += strip_dot(rows.isa, weighted, target, rows.length());
        }
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        if statistics[0] < 1e-12 {
            return;
        }
        let mut change = vec![0.0; self.linear.size()];
        self.for_each_axis(statistics, prior, parameters, |axis, variance, mut step| {
            Semidefinite::new(self.penalised_gram(statistics, prior, variance)).solve(&mut step);
            self.add_along(axis, 1.0, &step, &mut change);
        });
        add_scaled(parameters, 1.0, &change);
        self.update_spread(statistics, prior, parameters);
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let (coefficients, spread) = parameters.split_at(self.linear.size());
        let shifts = coefficients.iter().zip(&prior.centre).zip((0..self.width()).cycle());
        let penalty: f64 =
            shifts.map(|((b, centre), j)| self.ridge(prior, j) * (b - centre).powi(2)).sum();
        let scatter = self.prior_scatter(prior);
        self.spread.log_likelihood(spread, prior.spread, &scatter, &mut vec![0.0; spread.len()])
            - 0.5 * penalty
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let (size, mut gradient) = (self.linear.size(), vec![0.0; parameters.len()]);
        if self.width() == 1 && self.outputs() > 1 {
            gradient[..size]
                .copy_from_slice(self.residual_products(statistics, parameters).as_slice());
            Semidefinite::new(self.covariance(parameters)).solve(&mut gradient[..size]);
        } else {
            self.for_each_axis(statistics, prior, parameters, |axis, variance, along| {
                self.add_along(axis, variance.recip(), &along, &mut gradient);
            });
        }
        let (weight, scatter) = self.scatter(statistics, prior, parameters);
        self.spread.log_likelihood(&parameters[size..], weight, &scatter, &mut gradient[size..]);
        gradient
    }

    fn curvature(&self, statistics: &[f64], parameters: &[f64]) -> Option<Matrix> {
        let precision = Semidefinite::new(self.covariance(parameters)).inverse();
        let (size, width) = (self.linear.size(), self.width());
        Some(Matrix::from_fn(size, size, |a, b| {
            precision[(a / width, b / width)] * self.gram(statistics, a % width, b % width)
        }))
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        let gram = self.input_gram(statistics);
        let of_axis =
            |variance| trace_of_ratio(self.penalised_gram(statistics, prior, variance), &gram);
        let share = statistics[0] / (statistics[0] + prior.spread).max(1e-200);
        self.axes(parameters).0.into_iter().map(of_axis).sum::<f64>()
            + share * self.spread.parameter_count() as f64
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        self.spread.apply_floor(&mut parameters[self.linear.size()..])
    }
}

impl Expert for Gaussian {
    fn outputs(&self) -> usize {
        self.linear.outputs
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.linear.predict(parameters, rows, out);
    }

    fn marginal(&self, parameters: &[f64], target: usize, mean: f64) -> Marginal {
        Marginal::new(mean, &[self.covariance(parameters)[(target, target)].sqrt()])
    }

    fn noise_places(&self) -> Vec<usize> {
        (self.linear.size()..self.parameter_count()).collect()
    }

    fn update_noise(&self, experts: &mut [Update<'_>], is_shared: bool) {
        for expert in experts.iter_mut().filter(|expert| expert.statistics[0] >= 1e-12) {
            self.update_spread(expert.statistics, expert.prior, expert.parameters);
        }
        if is_shared {
            pool_updated(self, experts);
        }
    }

    fn draw(&self, parameters: &[f64], values: &mut [f64], _: f64, rng: &mut Rng) {
        let (spread, mut residuals) = (&parameters[self.linear.size()..], Vec::new());
        for (a, value) in values.iter_mut().enumerate() {
            let slopes = self.spread.regression(spread, a);
            let noise =
                self.spread.log_deviation(spread, a).exp() * rng.sample::<f64, _>(StandardNormal);
            residuals.push(noise + dot(slopes, &residuals[..slopes.len()]));
            *value += residuals[a];
        }
    }

    fn noise(&self, parameters: &[f64]) -> f64 {
        let covariance = self.covariance(parameters);
        ((0..self.outputs()).map(|a| covariance[(a, a)]).sum::<f64>() / self.outputs() as f64)
            .sqrt()
    }

    fn pool(&self, experts: &mut [(&mut [f64], f64)]) {
        let total: f64 = experts.iter().map(|expert| expert.1).sum();
        let mut pooled = Matrix::zeros(self.outputs(), self.outputs());
        for (parameters, weight) in experts.iter() {
            add_scaled(
                pooled.as_mut_slice(),
                weight / total,
                self.covariance(parameters).as_slice(),
            );
        }
        let mut spread = vec![0.0; self.spread.parameter_count()];
        self.spread.fit(pooled, &mut spread);
        experts
            .iter_mut()
            .for_each(|(parameters, _)| parameters[self.linear.size()..].copy_from_slice(&spread));
    }

    fn noise_covariance(&self, parameters: &[f64]) -> Option<Matrix> {
        Some(self.covariance(parameters))
    }
}
