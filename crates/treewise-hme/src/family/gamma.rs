//! The gamma family, with a log link. Its expert has an exact M-step for the shape.

use rand::RngExt;
use statrs::function::gamma::{digamma, ln_gamma};
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Strip, strip_dot};

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::base::term::Term;
use crate::family::description::{
    Description, ExpertOptions, Functions, GlmErrors, Link, Noise, NoiseParameter, NoiseRole,
    Support, log_term,
};
use crate::family::newton::{Density, Derivatives, Point, newton_expert};
use crate::family::special::{gamma_tail, polygamma};
use crate::nodes::linear::{Linear, log_rate};
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, Update, pool_updated};

/// Censored rows leave the shape no exact M-step.
pub(super) static CENSORED: Description = Description {
    noise: Noise::Parameters(&[NoiseParameter {
        term: Term::Shape,
        role: NoiseRole::Shape { start: 1.0, least: 1e-3, most: 1e5 },
    }]),
    expert: newton_expert::<GammaDensity>,
    glm_errors: GlmErrors::Observed,
    ..GAMMA
};

pub(super) const GAMMA: Description = Description {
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
    target_term: log_term,
    expert: |options| Box::new(Gamma::new(options)),
    functions: Some(Functions {
        variance: |Marginal { mean, noise: [shape, _] }| mean * mean / shape,
        cdf: |Marginal { mean, noise: [shape, _] }, y| gamma_tail(shape, y * shape / mean, true),
        quantiles: None,
    }),
    glm_errors: GlmErrors::PearsonDispersion,
};

/// The last parameter is minus half the logarithm of the shape, which is the logarithm of the
/// deviation over the mean. The last statistic is the sum of y/μ - ln(y/μ) - 1, the half deviance.
struct Gamma {
    linear: Linear,
    target: usize,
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

fn draw(mean: f64, shape: f64, rng: &mut Rng) -> f64 {
    rand_distr::Gamma::new(shape, mean / shape)
        .map_or(mean, |gamma| rng.sample(gamma).max(f64::MIN_POSITIVE))
}

#[derive(Clone, Copy)]
struct GammaDensity {
    shape: f64,
    log_normaliser: f64,
    expected_deviance: f64,
    /// The expected information in the logarithm of the shape.
    information: f64,
}

#[inline(always)]
fn half_deviance(point: Point) -> f64 {
    (point.target / point.mean - 1.0) - (point.target_term - point.predictor)
}

impl Density for GammaDensity {
    const NOISE: usize = 1;

    fn new([shape, _]: [f64; 2]) -> Self {
        Self {
            shape,
            log_normaliser: log_normaliser(shape),
            expected_deviance: expected_deviance(shape),
            information: shape * (shape * polygamma(shape).trigamma - 1.0),
        }
    }

    #[inline(always)]
    fn log_density(self, point: Point) -> f64 {
        self.log_normaliser - self.shape * half_deviance(point) - point.target_term
    }

    #[inline(always)]
    fn derivatives(self, point: Point) -> Derivatives {
        let ratio = point.target / point.mean;
        Derivatives {
            score: self.shape * (ratio - 1.0),
            curvature: self.shape * ratio,
            noise_scores: [self.shape * (self.expected_deviance - half_deviance(point)), 0.0],
            noise_curvature: [self.information, 0.0, 0.0],
            cross_curvature: 0.0,
        }
    }

    fn survival(self, point: Point) -> f64 {
        gamma_tail(self.shape, point.target * self.shape / point.mean, false)
    }

    fn draw(self, mean: f64, rng: &mut Rng) -> f64 {
        draw(mean, self.shape, rng)
    }
}

impl Gamma {
    fn new(ExpertOptions { columns, target, floors, .. }: ExpertOptions<'_>) -> Self {
        Self { linear: Linear { columns, outputs: 1 }, target, floor: floors[0].ln() }
    }

    fn update_shape(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let (weight, deviance) = self.deviance(statistics, prior);
        if weight > 1e-12 {
            parameters[self.linear.size()] = spread_of(deviance / weight).max(self.floor);
        }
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
        self.linear.predict_logged(parameters, rows, self.target + 1, &mut memo[1..]);
        let [out, ratio, deviance, ..] = memo else { unreachable!("the memo is as asked") };
        let (y, log_y) = (&rows.strips[self.target], &rows.strips[self.target + 2]);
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
        self.update_shape(statistics, prior, parameters);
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
        parameters[0] = log_rate(data, weights, self.target);
        parameters
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.linear.predict_logged(parameters, rows, self.target + 1, out);
    }

    fn marginal(&self, parameters: &[f64], _: usize, mean: f64) -> Marginal {
        Marginal::new(mean, &[self.shape(parameters)])
    }

    fn draw(&self, parameters: &[f64], values: &mut [f64], _: f64, rng: &mut Rng) {
        values[0] = draw(values[0], self.shape(parameters), rng);
    }

    fn noise_places(&self) -> Vec<usize> {
        vec![self.linear.size()]
    }

    fn update_noise(&self, experts: &mut [Update<'_>], is_shared: bool) {
        for expert in experts.iter_mut() {
            self.update_shape(expert.statistics, expert.prior, expert.parameters);
        }
        if is_shared {
            pool_updated(self, experts);
        }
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
