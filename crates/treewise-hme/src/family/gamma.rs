//! The gamma family, with a log link. Its expert has an exact M-step for the shape.

use std::ops::Range;

use rand::RngExt;
use statrs::function::gamma::{digamma, ln_gamma};
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Strip, strip_dot};

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::base::term::Term;
use crate::family::description::{
    Description, Functions, GlmErrors, Link, Noise, NoiseParameter, NoiseRole, Support,
};
use crate::family::special::gamma_tail;
use crate::nodes::linear::{Linear, log_rate};
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior};

pub(super) static GAMMA: Description = Description {
    name: "gamma",
    title: "gamma",
    purpose: "Positive numbers, such as durations",
    support: Support::Positive,
    link: Link::Log,
    noise: Noise::Parameters(&[NoiseParameter {
        term: Term::Shape,
        role: NoiseRole::Shape { start: 1.0, least: 0.0, most: f64::INFINITY },
    }]),
    resists_outliers: false,
    target_term: |y| y.max(f64::MIN_POSITIVE).ln(),
    expert: |options| Box::new(Gamma::new(options.columns, options.floors[0])),
    functions: Some(Functions {
        variance: |Marginal { mean, noise: [shape, _] }| mean * mean / shape,
        cdf: |Marginal { mean, noise: [shape, _] }, y| gamma_tail(shape, y * shape / mean, true),
        quantiles: None,
    }),
    glm_errors: GlmErrors::PearsonDispersion,
};

/// The columns after its inputs are the target, the offset and the target's logarithm.
///
/// The last parameter is minus half the logarithm of the shape, which is the logarithm of the
/// deviation over the mean. The last statistic is the sum of y/μ - ln(y/μ) - 1, the half deviance.
struct Gamma {
    linear: Linear,
    floor: f64,
}

/// Past this shape, series are more accurate than differences of large numbers.
const LARGE: f64 = 1e3;

/// a ln a - a - ln Γ(a).
fn log_normaliser(shape: f64) -> f64 {
    if shape > LARGE {
        return 0.5 * (shape / std::f64::consts::TAU).ln() - 1.0 / (12.0 * shape);
    }
    shape * shape.ln() - shape - ln_gamma(shape)
}

/// The mean half deviance at a shape, which is the derivative of [`log_normaliser`].
fn expected_deviance(shape: f64) -> f64 {
    if shape > LARGE {
        return (0.5 + 1.0 / (12.0 * shape)) / shape;
    }
    shape.ln() - digamma(shape)
}

/// The last parameter at which the mean half deviance is `deviance`.
fn spread_of(deviance: f64) -> f64 {
    // Shape times deviance stays between ½ and 1, so this iteration contracts quickly.
    let deviance = deviance.clamp(1e-30, 1e6);
    let shape = (0..24).fold(0.5 / deviance, |a, _| a * expected_deviance(a) / deviance);
    -0.5 * shape.ln()
}

impl Gamma {
    fn new(columns: Range<usize>, floor: f64) -> Self {
        Self { linear: Linear { columns, outputs: 1 }, floor: floor.ln() }
    }

    fn shape(&self, parameters: &[f64]) -> f64 {
        (-2.0 * parameters[self.linear.size()]).clamp(-100.0, 100.0).exp()
    }

    /// The weight and the half deviance, with the prior's rows.
    fn deviance(&self, statistics: &[f64], prior: &Prior) -> (f64, f64) {
        let usual = expected_deviance(self.shape(&prior.centre));
        (statistics[0] + prior.spread, statistics[statistics.len() - 1] + prior.spread * usual)
    }
}

impl Node for Gamma {
    fn parameter_count(&self) -> usize {
        self.linear.size() + 1
    }

    fn statistic_count(&self) -> usize {
        self.linear.statistic_count() + 1
    }

    fn memo_count(&self) -> usize {
        3
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        self.linear.predict_logged(parameters, rows, &mut memo[1..]);
        let [out, ratio, deviance, ..] = memo else { unreachable!("the memo is as asked") };
        let (y, log_y) =
            (&rows.strips[self.linear.columns.end], &rows.strips[self.linear.columns.end + 2]);
        let shape = self.shape(parameters);
        let constant = log_normaliser(shape);
        // `ratio` and `deviance` come in as the mean and its logarithm.
        for_rows!(i in rows => {
            ratio[i] = y[i] / ratio[i];
            deviance[i] = (ratio[i] - 1.0) - (log_y[i] - deviance[i]);
            out[i] = constant - shape * deviance[i] - log_y[i];
        });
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
        let (total, ratio) = (self.linear.add_weight(rows, weights, statistics), &memo[1]);
        for_rows!(i in rows => scratch.weights[i] = weights[i] * (ratio[i] - 1.0));
        self.linear.add_gradient(rows, 0, scratch, statistics);
        for_rows!(i in rows => scratch.weights[i] = weights[i] * ratio[i]);
        self.linear.add_curvature(rows, 0, 0, total, scratch, statistics);
        statistics[statistics.len() - 1] += strip_dot(rows.isa, weights, &memo[2], rows.length());
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let (weight, deviance) = self.deviance(statistics, prior);
        if weight > 1e-12 {
            parameters[self.linear.size()] = spread_of(deviance / weight).max(self.floor);
        }
        self.linear.update(statistics, self.shape(parameters), prior, parameters);
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let (shape, usual) = (self.shape(parameters), expected_deviance(self.shape(&prior.centre)));
        self.linear.log_prior(prior, parameters)
            + prior.spread * (log_normaliser(shape) - shape * usual)
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let (shape, (weight, deviance)) =
            (self.shape(parameters), self.deviance(statistics, prior));
        let mut gradient = self.linear.gradient(statistics, shape, prior, parameters);
        gradient.push(-2.0 * shape * (weight * expected_deviance(shape) - deviance));
        gradient
    }

    fn curvature(&self, statistics: &[f64], parameters: &[f64]) -> Option<Matrix> {
        Some(self.linear.curvature(statistics, self.shape(parameters), None))
    }

    fn promised_gain(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        self.linear.promised_gain(statistics, self.shape(parameters), prior, parameters)
    }

    fn carry(&self, statistics: &mut [f64], from: &[f64], to: &[f64]) {
        self.linear.carry(statistics, from, to);
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        self.linear.degrees_of_freedom(statistics, self.shape(parameters), prior)
            + statistics[0] / (statistics[0] + prior.spread).max(1e-200)
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        let spread = &mut parameters[self.linear.size()];
        *spread = spread.max(self.floor);
        *spread < self.floor + 1e-3
    }
}

impl Expert for Gamma {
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

    fn marginal(&self, parameters: &[f64], _: usize, mean: f64) -> Marginal {
        Marginal::new(mean, &[self.shape(parameters)])
    }

    fn draw(&self, parameters: &[f64], values: &mut [f64], rng: &mut Rng) {
        let (mean, shape) = (values[0], self.shape(parameters));
        values[0] = rand_distr::Gamma::new(shape, mean / shape)
            .map_or(mean, |gamma| rng.sample(gamma).max(f64::MIN_POSITIVE));
    }

    fn noise(&self, parameters: &[f64]) -> f64 {
        self.shape(parameters).sqrt().recip()
    }

    fn pool(&self, experts: &mut [(&mut [f64], f64)]) {
        let total: f64 = experts.iter().map(|expert| expert.1).sum();
        let deviances = experts.iter().map(|(p, weight)| weight * expected_deviance(self.shape(p)));
        let pooled = spread_of(deviances.sum::<f64>() / total);
        experts.iter_mut().for_each(|(parameters, _)| parameters[self.linear.size()] = pooled);
    }
}
