//! The default expert, which takes one step of Newton's method in each M-step.
//!
//! The step is in the coefficients and in the logarithms of the noise's parameters. EM shortens a
//! step that overshoots.

use std::marker::PhantomData;

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Strip, add_scaled, add_weighted_sums, dot, exp};

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::base::probability::median;
use crate::family::censoring::{Survival, log_survival};
use crate::family::description::{ExpertOptions, Link, NoiseParameter, NoiseRole};
use crate::nodes::bordered::Border;
use crate::nodes::linear::{Linear, log_rate};
use crate::nodes::marginal::{MOST_NOISE_PARAMETERS, Marginal};
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, SHAPE_PRECISION, USUAL_START_STEPS, Update};

/// The most that a step takes from 1 / scale, as a share.
const MOST_WIDENING: f64 = 0.6;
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
    /// The row's trials, or 0 if it is censored. Otherwise it is 1.
    pub(super) cases: f64,
}

/// The derivatives of one row's log density.
///
/// A curvature stands for minus a second derivative. It may be the expected one, or a bound.
/// That in the linear predictor must not be negative.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Derivatives {
    /// In the linear predictor.
    pub(super) score: f64,
    pub(super) curvature: f64,
    /// In the logarithm of each parameter of the noise.
    pub(super) noise_scores: [f64; 2],
    /// The lower triangle, row by row.
    pub(super) noise_curvature: [f64; 3],
    /// In the linear predictor and the first parameter of the noise, unless they are orthogonal.
    pub(super) cross_curvature: f64,
}

/// How a step in the noise bears on the coefficients.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coupling {
    /// The expected curvature between them is zero, so each takes its own step.
    Orthogonal,
    Joint,
    /// They take one step, which is straight in coefficients / scale and 1 / scale.
    LocationScale,
}

/// A family's log density, at given parameters of its noise.
///
/// The methods that take a [`Point`] run in vectorised loops. They must be `#[inline(always)]`, and
/// plain arithmetic with the `exp` and `ln` of `treewise_linalg`.
pub(super) trait Density: Copy + Send + Sync + 'static {
    /// The number of the noise's parameters.
    const NOISE: usize;
    const COUPLING: Coupling = Coupling::Orthogonal;
    /// Whether the log density and its derivatives allow for censored rows.
    const CENSORS_ITSELF: bool = false;

    /// Computes what does not depend on the row.
    fn new(noise: [f64; MOST_NOISE_PARAMETERS]) -> Self;

    fn log_density(self, point: Point) -> f64;

    fn derivatives(self, point: Point) -> Derivatives;

    /// The probability above the target. Any other continuous family needs it for censored rows.
    fn survival(self, _point: Point) -> f64 {
        f64::NAN
    }

    /// The mean, over the inverse link of the linear predictor.
    fn mean_factor(self) -> f64 {
        1.0
    }

    fn draw(self, mean: f64, rng: &mut Rng) -> f64;
}

/// The expert of a family that has no M-step of its own.
pub(super) fn newton_expert<D: Density>(options: ExpertOptions<'_>) -> Box<dyn Expert> {
    Box::new(NewtonExpert::<D> {
        linear: Linear { columns: options.columns, outputs: 1 },
        target: options.target,
        has_trials: options.has_trials,
        is_censored: options.is_censored,
        log_unit: options.log_unit,
        link: options.family.link,
        noise: options.family.noise_parameters(),
        floor: options.floors[0],
        density: PhantomData,
    })
}

/// Its parameters are the coefficients, and then the logarithms of the noise's parameters. Its
/// statistics are those of [`Linear`], the sums of the noise's scores and curvature, and any cross
/// curvature with each coefficient. Its memo holds the log density, the linear predictor's inverse
/// link, and the linear predictor.
struct NewtonExpert<D> {
    linear: Linear,
    target: usize,
    has_trials: bool,
    is_censored: bool,
    log_unit: f64,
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

    /// The place among the statistics of the cross curvature with the first coefficient.
    fn cross_place(&self) -> usize {
        self.score_place(D::NOISE * (D::NOISE + 3) / 2)
    }

    /// The derivatives in the noise.
    fn border(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Border {
        let mut border = Border::zeros(D::NOISE, self.linear.size());
        border.gradient = self.noise_gradient(statistics, prior, parameters);
        for a in 0..D::NOISE {
            (0..=a).for_each(|b| border.curvature[(a, b)] = statistics[self.curvature_place(a, b)]);
            border.curvature[(a, a)] += self.noise_prior(a, prior, parameters).curvature;
        }
        if D::COUPLING != Coupling::Orthogonal {
            border
                .cross
                .row_mut(0)
                .copy_from_slice(&statistics[self.cross_place()..][..self.linear.size()]);
        }
        border
    }

    /// Newton's step in those parameters of the noise that no bound holds back.
    fn noise_step(&self, border: &Border, parameters: &[f64]) -> Vec<f64> {
        border.step(|k, gradient| {
            let ((least, most), log) = (self.bounds(k), parameters[self.linear.size() + k]);
            (log > least + 1e-9 || gradient > 0.0) && (log < most - 1e-9 || gradient < 0.0)
        })
    }

    fn move_noise(&self, step: &[f64], parameters: &mut [f64]) {
        add_scaled(&mut parameters[self.linear.size()..][..D::NOISE], 1.0, step);
        self.apply_floor(parameters);
    }

    /// The column of [`Point::cases`].
    fn cases<'a>(&self, rows: Rows<'a>) -> &'a Strip {
        let has_column = self.has_trials || self.is_censored;
        &rows.strips[if has_column { self.target + 3 } else { self.linear.columns.start }]
    }

    fn points<'a>(&self, rows: Rows<'a>, means: &'a Strip, predictors: &'a Strip) -> Points<'a> {
        let (targets, terms) = (&rows.strips[self.target], &rows.strips[self.target + 2]);
        Points { targets, terms, predictors, means, cases: self.cases(rows) }
    }

    /// Writes the inverse link of the linear predictor, and then that predictor.
    fn predict(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        let [means, predictors, ..] = out else { unreachable!("the caller gives two strips") };
        self.linear.predict(parameters, rows, std::slice::from_mut(predictors));
        let offsets = &rows.strips[self.target + 1];
        for_rows!(i in rows => predictors[i] += offsets[i]);
        match self.link {
            Link::Identity => for_rows!(i in rows => means[i] = predictors[i]),
            Link::Log => for_rows!(i in rows => means[i] = Link::Log.inverse(predictors[i])),
            Link::Logit => for_rows!(i in rows => means[i] = Link::Logit.inverse(predictors[i])),
        }
    }

    /// The censored rows that the density does not allow for itself.
    fn censored_rows<'a>(&self, rows: Rows<'a>) -> impl Iterator<Item = usize> + use<'a, D> {
        let (cases, is_needed) = (self.cases(rows), self.is_censored && !D::CENSORS_ITSELF);
        (0..if is_needed { rows.count } else { 0 }).filter(move |&i| cases[i] == 0.0)
    }
}

/// The columns that a block's points come from.
#[derive(Clone, Copy)]
struct Points<'a> {
    targets: &'a Strip,
    terms: &'a Strip,
    predictors: &'a Strip,
    means: &'a Strip,
    cases: &'a Strip,
}

impl Points<'_> {
    #[inline(always)]
    fn at(self, i: usize) -> Point {
        Point {
            target: self.targets[i],
            target_term: self.terms[i],
            predictor: self.predictors[i],
            mean: self.means[i],
            cases: self.cases[i],
        }
    }
}

/// Writes row `i`'s weighted derivatives, in the order of the statistics: the score and the
/// curvature, the cross curvature, and the noise's scores and curvature.
#[inline(always)]
fn store<D: Density>(all: Derivatives, weight: f64, i: usize, out: &mut [Strip; 8]) {
    let weigh = |value: f64| if weight > 0.0 { weight * value } else { 0.0 };
    (out[0][i], out[1][i]) = (weigh(all.score), weigh(all.curvature));
    if !matches!(D::COUPLING, Coupling::Orthogonal) {
        out[2][i] = weigh(all.cross_curvature);
    }
    if D::NOISE > 0 {
        (out[3][i], out[3 + D::NOISE][i]) =
            (weigh(all.noise_scores[0]), weigh(all.noise_curvature[0]));
    }
    if D::NOISE > 1 {
        out[4][i] = weigh(all.noise_scores[1]);
        (out[6][i], out[7][i]) = (weigh(all.noise_curvature[1]), weigh(all.noise_curvature[2]));
    }
}

impl<D: Density> Node for NewtonExpert<D> {
    fn parameter_count(&self) -> usize {
        self.linear.size() + self.noise.len()
    }

    fn statistic_count(&self) -> usize {
        self.cross_place()
            + if D::COUPLING == Coupling::Orthogonal { 0 } else { self.linear.size() }
    }

    fn memo_count(&self) -> usize {
        3
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        self.predict(parameters, rows, &mut memo[1..]);
        let [out, means, predictors, ..] = memo else { unreachable!("the memo is as asked") };
        let (density, points) =
            (D::new(self.noise_values(parameters)), self.points(rows, means, predictors));
        for_rows!(i in rows, copying density, points => out[i] = density.log_density(points.at(i)));
        self.censored_rows(rows).for_each(|i| out[i] = log_survival(density, points.at(i)));
        if self.is_censored {
            let (log_unit, cases) = (self.log_unit, points.cases);
            for_rows!(i in rows => out[i] += (1.0 - cases[i]) * log_unit);
        }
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
        let (noise, points) =
            (self.noise_values(parameters), self.points(rows, &memo[1], &memo[2]));
        let (density, out) = (D::new(noise), &mut *scratch.derivatives);
        for_rows!(i in rows, copying density, points => {
            store::<D>(density.derivatives(points.at(i)), weights[i], i, out);
        });
        let mut survival = None;
        for i in self.censored_rows(rows).filter(|&i| weights[i] > 0.0) {
            let survival =
                survival.get_or_insert_with(|| Survival::<D>::new(noise, self.noise, self.link));
            store::<D>(
                survival.derivatives(points.at(i), memo[0][i] - self.log_unit),
                weights[i],
                i,
                out,
            );
        }
        let (inputs, length) = (&rows.strips[self.linear.columns.clone()], rows.length());
        add_weighted_sums(rows.isa, inputs, &out[0], length, &mut statistics[1..]);
        let of_noise = self.score_place(0)..self.cross_place();
        add_weighted_sums(
            rows.isa,
            &out[3..][..of_noise.len()],
            &inputs[0],
            length,
            &mut statistics[of_noise],
        );
        if D::COUPLING != Coupling::Orthogonal {
            add_weighted_sums(
                rows.isa,
                inputs,
                &out[2],
                length,
                &mut statistics[self.cross_place()..],
            );
        }
        scratch.weights[..length].copy_from_slice(&out[1][..length]);
        let total = self.linear.add_weight(rows, weights, statistics);
        self.linear.add_curvature(rows, 0, 0, total, scratch, statistics);
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        if D::NOISE == 0 || statistics[0] + prior.spread <= 1e-12 {
            return self.linear.update(statistics, 1.0, prior, parameters);
        }
        let mut border = self.border(statistics, prior, parameters);
        if D::COUPLING != Coupling::Orthogonal {
            border.eliminate(&self.linear, statistics, prior, parameters);
        }
        let (mut step, before) =
            (self.noise_step(&border, parameters), parameters[..self.linear.size()].to_vec());
        if D::COUPLING == Coupling::LocationScale {
            step[0] = step[0].min(MOST_WIDENING);
        }
        border.update_coefficients(&step, &self.linear, statistics, prior, parameters);
        if D::COUPLING == Coupling::LocationScale {
            let widening = (1.0 - step[0]).recip();
            for (after, before) in parameters.iter_mut().zip(before) {
                *after = before + widening * (*after - before);
            }
            step[0] = widening.ln();
        }
        self.move_noise(&step, parameters);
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
        if D::COUPLING != Coupling::Orthogonal {
            let change: Vec<f64> = (0..first).map(|at| to[at] - from[at]).collect();
            let (others, cross) = statistics.split_at_mut(self.cross_place());
            others[self.score_place(0)] -= dot(&cross[..first], &change);
            add_scaled(&mut others[1..=first], from[first] - to[first], &cross[..first]);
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
        let target = self.target;
        let (intercept, scale) = match self.link {
            Link::Identity => median_and_scale(data, weights, target),
            Link::Log => (log_rate(data, weights, target), 1.0),
            Link::Logit => (log_odds(data, weights, target, self.has_trials), 1.0),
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
        self.predict(parameters, rows, out);
        let (means, factor) = (&mut out[0], D::new(self.noise_values(parameters)).mean_factor());
        let trials = if self.has_trials {
            self.cases(rows)
        } else {
            &rows.strips[self.linear.columns.start]
        };
        for_rows!(i in rows => means[i] *= factor * trials[i]);
    }

    fn marginal(&self, parameters: &[f64], _: usize, mean: f64) -> Marginal {
        Marginal { mean, noise: self.noise_values(parameters) }
    }

    fn draw(&self, parameters: &[f64], values: &mut [f64], trials: f64, rng: &mut Rng) {
        let noise = if self.has_trials { [trials, 0.0] } else { self.noise_values(parameters) };
        values[0] = D::new(noise).draw(values[0], rng);
    }

    fn noise_places(&self) -> Vec<usize> {
        (self.linear.size()..self.parameter_count()).collect()
    }

    fn update_noise(&self, experts: &mut [Update<'_>], is_shared: bool) {
        for group in experts.chunks_mut(if is_shared { usize::MAX } else { 1 }) {
            let mut total = Border::zeros(D::NOISE, 0);
            for expert in group.iter() {
                let border = self.border(expert.statistics, expert.prior, expert.parameters);
                add_scaled(&mut total.gradient, 1.0, &border.gradient);
                add_scaled(total.curvature.as_mut_slice(), 1.0, border.curvature.as_slice());
            }
            let step = self.noise_step(&total, group[0].parameters);
            group.iter_mut().for_each(|expert| self.move_noise(&step, expert.parameters));
        }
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

/// The intercept at which a logit link without slopes gives about the mean of column `target`.
fn log_odds(data: &Blocks, weights: &Weights, target: usize, has_trials: bool) -> f64 {
    let trials = if has_trials { weights.mean(data.column(target + 3)).max(1e-10) } else { 1.0 };
    let chance = (weights.mean(data.column(target)) / trials).clamp(1e-10, 1.0 - 1e-10);
    (chance / (1.0 - chance)).ln() - weights.mean(data.column(target + 1))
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
