//! The default expert, which takes one step of Newton's method in each M-step.
//!
//! The coefficients and the logarithms of the noise's parameters each take their own step, as if
//! the curvature between the two groups were zero. EM shortens a step that overshoots.

use std::marker::PhantomData;

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, Strip, add_scaled, exp};

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::base::probability::median;
use crate::family::description::{ExpertOptions, Link, NoiseParameter, NoiseRole};
use crate::nodes::linear::{Linear, log_rate};
use crate::nodes::marginal::{MOST_NOISE_PARAMETERS, Marginal};
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, USUAL_START_STEPS};

/// The precision that one row of a prior gives the logarithm of a shape.
const SHAPE_PRECISION: f64 = 0.25;
/// The most that a step changes the logarithm of a parameter of the noise.
const LONGEST_NOISE_STEP: f64 = 1.0;
/// The most rows whose median starts a fit.
const MEDIAN_ROWS: usize = 4096;

/// One row as a density sees it, in standardised units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) target: f64,
    /// The family's [`Description::target_term`](super::description::Description::target_term).
    pub(super) target_term: f64,
    /// The linear predictor with any offset, and its inverse link.
    pub(super) predictor: f64,
    pub(super) mean: f64,
}

/// The derivatives of one row's log density.
///
/// A curvature stands for minus a second derivative. It may be the expected one, or a bound, and
/// must not be negative.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Derivatives {
    /// In the linear predictor.
    pub(super) score: f64,
    pub(super) curvature: f64,
    /// In the logarithm of each parameter of the noise.
    pub(super) noise_scores: [f64; 2],
    /// The lower triangle, row by row.
    pub(super) noise_curvature: [f64; 3],
}

/// A family's log density, at given parameters of its noise.
///
/// The methods that take a [`Point`] run in vectorised loops. They must be `#[inline(always)]`, and
/// plain arithmetic with the `exp` and `ln` of `treewise_linalg`.
pub(super) trait Density: Copy + Send + Sync + 'static {
    /// Computes what does not depend on the row.
    fn new(noise: [f64; MOST_NOISE_PARAMETERS]) -> Self;

    fn log_density(self, point: Point) -> f64;

    fn derivatives(self, point: Point) -> Derivatives;

    fn draw(self, mean: f64, rng: &mut Rng) -> f64;
}

/// The expert of a family that has no M-step of its own.
pub(super) fn newton_expert<D: Density>(options: ExpertOptions<'_>) -> Box<dyn Expert> {
    Box::new(NewtonExpert::<D> {
        linear: Linear { columns: options.columns, outputs: 1 },
        link: options.family.link,
        noise: options.family.noise_parameters(),
        floor: options.floors[0],
        density: PhantomData,
    })
}

/// Its parameters are the coefficients, and then the logarithms of the noise's parameters. Its
/// statistics are those of [`Linear`], and then the sums of the noise's scores and curvature. Its
/// memo holds the log density, the mean and the linear predictor.
struct NewtonExpert<D> {
    linear: Linear,
    link: Link,
    noise: &'static [NoiseParameter],
    /// The least scale.
    floor: f64,
    density: PhantomData<D>,
}

/// The log prior of one logarithm among the noise's parameters, with its derivatives.
struct NoisePrior {
    value: f64,
    score: f64,
    curvature: f64,
}

impl<D: Density> NewtonExpert<D> {
    fn noise_values(&self, parameters: &[f64]) -> [f64; MOST_NOISE_PARAMETERS] {
        let logs = &parameters[self.linear.size()..][..self.noise.len()];
        std::array::from_fn(|k| logs.get(k).map_or(0.0, |log| log.clamp(-100.0, 100.0).exp()))
    }

    /// The least and the greatest logarithm of parameter `k` of the noise.
    fn bounds(&self, k: usize) -> (f64, f64) {
        match self.noise[k].role {
            NoiseRole::Scale => (self.floor.ln(), f64::INFINITY),
            NoiseRole::Shape { least, most, .. } => (least.ln(), most.ln()),
        }
    }

    fn has_scale(&self) -> bool {
        self.noise.first().is_some_and(|parameter| parameter.role == NoiseRole::Scale)
    }

    /// A scale has the prior of a Gaussian expert's deviation, which keeps the scale from zero.
    fn noise_prior(&self, k: usize, prior: &Prior, parameters: &[f64]) -> NoisePrior {
        let at = self.linear.size() + k;
        let (shift, rows) = (parameters[at] - prior.centre[at], prior.spread);
        match self.noise[k].role {
            NoiseRole::Scale => {
                let ratio = exp(-2.0 * shift);
                NoisePrior {
                    value: -rows * (shift + 0.5 * ratio),
                    score: rows * (ratio - 1.0),
                    curvature: 2.0 * rows * ratio.max(1.0),
                }
            }
            NoiseRole::Shape { .. } => {
                let curvature = SHAPE_PRECISION * rows;
                NoisePrior {
                    value: -0.5 * curvature * shift * shift,
                    score: -curvature * shift,
                    curvature,
                }
            }
        }
    }

    /// The place among the statistics of the score of parameter `k` of the noise.
    fn score_place(&self, k: usize) -> usize {
        self.linear.statistic_count() + k
    }

    /// The place among the statistics of the curvature between two parameters of the noise.
    fn curvature_place(&self, a: usize, b: usize) -> usize {
        self.score_place(self.noise.len()) + a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
    }

    fn noise_gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let score =
            |k| statistics[self.score_place(k)] + self.noise_prior(k, prior, parameters).score;
        (0..self.noise.len()).map(score).collect()
    }

    /// Newton's step in those parameters of the noise that no bound holds back.
    fn update_noise(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let (count, first) = (self.noise.len(), self.linear.size());
        let gradient = self.noise_gradient(statistics, prior, parameters);
        let is_free = |k: usize| {
            let ((least, most), log) = (self.bounds(k), parameters[first + k]);
            (log > least + 1e-9 || gradient[k] > 0.0) && (log < most - 1e-9 || gradient[k] < 0.0)
        };
        // A parameter whose row and column are zero takes no step.
        let curvature = Matrix::from_fn(count, count, |a, b| {
            let of_prior = f64::from(a == b) * self.noise_prior(a, prior, parameters).curvature;
            f64::from(is_free(a) && is_free(b))
                * (statistics[self.curvature_place(a, b)] + of_prior)
        });
        let mut step = gradient.clone();
        Semidefinite::new(curvature).solve(&mut step);
        let longest = step.iter().fold(LONGEST_NOISE_STEP, |most, step| most.max(step.abs()));
        if step.iter().all(|step| step.is_finite()) {
            add_scaled(&mut parameters[first..], LONGEST_NOISE_STEP / longest, &step);
        }
        self.apply_floor(parameters);
    }

    /// The columns of the target and of its term.
    fn targets<'a>(&self, rows: Rows<'a>) -> (&'a Strip, &'a Strip) {
        (&rows.strips[self.linear.columns.end], &rows.strips[self.linear.columns.end + 2])
    }
}

impl<D: Density> Node for NewtonExpert<D> {
    fn parameter_count(&self) -> usize {
        self.linear.size() + self.noise.len()
    }

    fn statistic_count(&self) -> usize {
        self.score_place(self.noise.len() * (self.noise.len() + 3) / 2)
    }

    fn memo_count(&self) -> usize {
        3
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        self.means(parameters, rows, &mut memo[1..]);
        let [out, means, predictors, ..] = memo else { unreachable!("the memo is as asked") };
        let (density, (targets, terms)) =
            (D::new(self.noise_values(parameters)), self.targets(rows));
        for_rows!(i in rows => {
            let (target, target_term) = (targets[i], terms[i]);
            let point = Point { target, target_term, predictor: predictors[i], mean: means[i] };
            out[i] = density.log_density(point);
        });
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
        let (density, (targets, terms)) =
            (D::new(self.noise_values(parameters)), self.targets(rows));
        let (means, predictors) = (&memo[1], &memo[2]);
        let total = self.linear.add_weight(rows, weights, statistics);
        // Each loop keeps one derivative, and the compiler drops the arithmetic of the others.
        macro_rules! weigh {
            ($($field:tt)*) => {{
                let out = &mut scratch.weights;
                for_rows!(i in rows => {
                    let (target, target_term) = (targets[i], terms[i]);
                    let point = Point { target, target_term, predictor: predictors[i], mean: means[i] };
                    let value = density.derivatives(point).$($field)*;
                    out[i] = if weights[i] > 0.0 { weights[i] * value } else { 0.0 };
                });
            }};
        }
        weigh!(score);
        self.linear.add_gradient(rows, 0, scratch, statistics);
        weigh!(curvature);
        self.linear.add_curvature(rows, 0, 0, total, scratch, statistics);
        for (k, sum) in statistics[self.score_place(0)..].iter_mut().enumerate() {
            match (k, k.checked_sub(self.noise.len())) {
                (0, None) => weigh!(noise_scores[0]),
                (_, None) => weigh!(noise_scores[1]),
                (_, Some(0)) => weigh!(noise_curvature[0]),
                (_, Some(1)) => weigh!(noise_curvature[1]),
                (_, Some(_)) => weigh!(noise_curvature[2]),
            }
            self.linear.add_weight(rows, &scratch.weights, std::slice::from_mut(sum));
        }
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        self.linear.update(statistics, 1.0, prior, parameters);
        if !self.noise.is_empty() && statistics[0] + prior.spread > 1e-12 {
            self.update_noise(statistics, prior, parameters);
        }
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let of_noise = (0..self.noise.len()).map(|k| self.noise_prior(k, prior, parameters).value);
        self.linear.log_prior(prior, parameters) + of_noise.sum::<f64>()
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let mut gradient = self.linear.gradient(statistics, 1.0, prior, parameters);
        gradient.extend(self.noise_gradient(statistics, prior, parameters));
        gradient
    }

    fn curvature(&self, statistics: &[f64], _: &[f64]) -> Option<Matrix> {
        Some(self.linear.curvature(statistics, 1.0, None))
    }

    fn promised_gain(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        self.linear.promised_gain(statistics, 1.0, prior, parameters)
    }

    fn carry(&self, statistics: &mut [f64], from: &[f64], to: &[f64]) {
        self.linear.carry(statistics, from, to);
        let (count, first) = (self.noise.len(), self.linear.size());
        for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
            statistics[self.score_place(a)] -=
                statistics[self.curvature_place(a, b)] * (to[first + b] - from[first + b]);
        }
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, _: &[f64]) -> f64 {
        let share = statistics[0] / (statistics[0] + prior.spread).max(1e-200);
        self.linear.degrees_of_freedom(statistics, 1.0, prior) + share * self.noise.len() as f64
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        let logs = &mut parameters[self.linear.size()..][..self.noise.len()];
        for (k, log) in logs.iter_mut().enumerate() {
            let (least, most) = self.bounds(k);
            *log = log.max(least).min(most);
        }
        self.has_scale() && logs[0] < self.floor.ln() + 1e-3
    }
}

impl<D: Density> Expert for NewtonExpert<D> {
    fn outputs(&self) -> usize {
        1
    }

    fn first(&self, data: &Blocks, weights: &Weights) -> Vec<f64> {
        let target = self.linear.columns.end;
        let (intercept, scale) = match self.link {
            Link::Identity => median_and_scale(data, weights, target),
            Link::Log => (log_rate(data, weights, target), 1.0),
            Link::Logit => (0.0, 1.0),
        };
        let mut parameters = vec![0.0; self.linear.size()];
        parameters[0] = intercept;
        parameters.extend(self.noise.iter().map(|parameter| match parameter.role {
            NoiseRole::Scale => scale.max(self.floor).ln(),
            NoiseRole::Shape { start, .. } => start.ln(),
        }));
        parameters
    }

    fn start_steps(&self) -> usize {
        USUAL_START_STEPS + 6 * self.noise.len()
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        let [means, predictors, ..] = out else { unreachable!("the caller gives two strips") };
        self.linear.predict(parameters, rows, std::slice::from_mut(predictors));
        let offsets = &rows.strips[self.linear.columns.end + 1];
        for_rows!(i in rows => predictors[i] += offsets[i]);
        match self.link {
            Link::Identity => for_rows!(i in rows => means[i] = predictors[i]),
            Link::Log => for_rows!(i in rows => means[i] = exp(predictors[i])),
            Link::Logit => for_rows!(i in rows => means[i] = 1.0 / (1.0 + exp(-predictors[i]))),
        }
    }

    fn marginal(&self, parameters: &[f64], _: usize, mean: f64) -> Marginal {
        Marginal { mean, noise: self.noise_values(parameters) }
    }

    fn draw(&self, parameters: &[f64], values: &mut [f64], rng: &mut Rng) {
        values[0] = D::new(self.noise_values(parameters)).draw(values[0], rng);
    }

    fn noise(&self, parameters: &[f64]) -> f64 {
        if self.has_scale() { self.noise_values(parameters)[0] } else { 1.0 }
    }

    fn pool(&self, experts: &mut [(&mut [f64], f64)]) {
        let total: f64 = experts.iter().map(|(_, weight)| weight).sum();
        for at in self.linear.size()..self.parameter_count() {
            let sum: f64 = experts.iter().map(|(parameters, weight)| weight * parameters[at]).sum();
            experts.iter_mut().for_each(|(parameters, _)| parameters[at] = sum / total);
        }
    }
}

/// The median of a `column` in the rows that have weight, and a scale that outliers do not move.
fn median_and_scale(data: &Blocks, weights: &Weights, column: usize) -> (f64, f64) {
    let rows: Vec<usize> = (0..data.rows()).filter(|&row| weights.get(row) > 0.0).collect();
    let sampled = rows.iter().step_by(rows.len().div_ceil(MEDIAN_ROWS).max(1));
    let mut values: Vec<f64> = sampled.map(|&row| data.get(row, column)).collect();
    let centre = median(&mut values);
    values.iter_mut().for_each(|value| *value = (*value - centre).abs());
    // The median distance is zero where most values are the same.
    let scale = Some(1.5 * median(&mut values)).filter(|&scale| scale > 0.0);
    (centre, scale.unwrap_or(1.0))
}
