//! The beta regression of Ferrari and Cribari-Neto (2004): a logit link for the mean μ, and a
//! precision φ. The distribution's usual parameters are μ φ and (1 - μ) φ.

use rand::RngExt;
use treewise_core::internal::Rng;
use treewise_linalg::internal::{larger, ln};

use crate::base::term::Term;
use crate::family::description::{
    Description, Functions, GlmErrors, Link, Noise, NoiseParameter, NoiseRole, Support, log_term,
};
use crate::family::newton::{Coupling, Density, Derivatives, Point, newton_expert};
use crate::family::special::{Polygamma, beta_cdf, log_gamma, log_gamma_pair, polygamma};
use crate::nodes::marginal::Marginal;

const PRECISION: NoiseRole = NoiseRole::Shape { start: 4.0, least: 1e-3, most: 1e7 };
/// The least distance of a mean from 0 and from 1.
const MARGIN: f64 = 1e-15;

pub(super) static BETA: Description = Description {
    name: "beta",
    title: "beta",
    purpose: "Shares between 0 and 1",
    support: Support::Shares,
    link: Link::Logit,
    noise: Noise::Parameters(&[NoiseParameter {
        term: Term::Parameter("precision"),
        role: PRECISION,
    }]),
    resists_outliers: true,
    target_term: log_term,
    expert: newton_expert::<Beta>,
    functions: Some(Functions {
        variance: |Marginal { mean, noise: [precision, _] }| {
            mean * (1.0 - mean) / (1.0 + precision)
        },
        cdf: |Marginal { mean, noise: [precision, _] }, y| {
            let (a, b) = shapes(mean, precision);
            beta_cdf(a, b, y)
        },
        quantiles: None,
    }),
    glm_errors: GlmErrors::Observed,
};

#[inline(always)]
fn shapes(mean: f64, precision: f64) -> (f64, f64) {
    (precision * larger(mean, MARGIN), precision * larger(1.0 - mean, MARGIN))
}

#[inline(always)]
fn log_complement(target: f64) -> f64 {
    ln(larger(1.0 - target, 1e-300))
}

#[derive(Clone, Copy)]
struct Beta {
    precision: f64,
    log_gamma: f64,
    polygamma: Polygamma,
}

impl Density for Beta {
    const NOISE: usize = 1;
    const COUPLING: Coupling = Coupling::Joint;

    fn new([precision, _]: [f64; 2]) -> Self {
        Self { precision, log_gamma: log_gamma(precision), polygamma: polygamma(precision) }
    }

    #[inline(always)]
    fn log_density(self, point: Point) -> f64 {
        let (a, b) = shapes(point.mean, self.precision);
        self.log_gamma - log_gamma_pair(a, b)
            + (a - 1.0) * point.target_term
            + (b - 1.0) * log_complement(point.target)
    }

    /// The curvatures are the expected ones.
    #[inline(always)]
    fn derivatives(self, point: Point) -> Derivatives {
        let (precision, (a, b)) = (self.precision, shapes(point.mean, self.precision));
        let (at_a, at_b) = (polygamma(a), polygamma(b));
        let (score_a, score_b) =
            (point.target_term - at_a.digamma, log_complement(point.target) - at_b.digamma);
        // The derivative of `a` in the linear predictor.
        let slope = a * b * precision.recip();
        let of_sum = precision * precision * self.polygamma.trigamma;
        Derivatives {
            score: slope * (score_a - score_b),
            curvature: slope * slope * (at_a.trigamma + at_b.trigamma),
            noise_scores: [precision * self.polygamma.digamma + a * score_a + b * score_b, 0.0],
            noise_curvature: [a * a * at_a.trigamma + b * b * at_b.trigamma - of_sum, 0.0, 0.0],
            cross_curvature: slope * (a * at_a.trigamma - b * at_b.trigamma),
        }
    }

    fn survival(self, point: Point) -> f64 {
        let (a, b) = shapes(point.mean, self.precision);
        beta_cdf(b, a, 1.0 - point.target)
    }

    fn draw(self, mean: f64, rng: &mut Rng) -> f64 {
        let (a, b) = shapes(mean, self.precision);
        let share = rand_distr::Beta::new(a, b).map_or(mean, |beta| rng.sample(beta));
        share.clamp(f64::MIN_POSITIVE, 1.0 - f64::EPSILON)
    }
}
