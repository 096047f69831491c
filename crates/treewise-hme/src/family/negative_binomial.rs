//! The negative binomial family, with a log link. The variance is mean + mean² / size.

use rand::RngExt;
use statrs::function::gamma::ln_gamma;
use treewise_core::internal::Rng;
use treewise_linalg::internal::ln;

use crate::base::term::Term;
use crate::family::description::{
    Description, Functions, GlmErrors, Link, Noise, NoiseParameter, NoiseRole, Support,
};
use crate::family::newton::{Density, Derivatives, Point, newton_expert};
use crate::family::special::{Polygamma, beta_cdf, log_gamma, polygamma};
use crate::nodes::marginal::Marginal;

/// Past the upper end the family is Poisson's for all practical purposes.
const SIZE: NoiseRole = NoiseRole::Shape { start: 2.0, least: 1e-4, most: 1e6 };

pub(super) static NEGATIVE_BINOMIAL: Description = Description {
    name: "negative-binomial",
    title: "negative binomial",
    purpose: "Counts that vary more than Poisson's",
    support: Support::Counts,
    link: Link::Log,
    noise: Noise::Parameters(&[NoiseParameter { term: Term::Parameter("size"), role: SIZE }]),
    resists_outliers: false,
    target_term: |count, _| ln_gamma(count + 1.0),
    expert: newton_expert::<NegativeBinomial>,
    functions: Some(Functions {
        variance: |Marginal { mean, noise: [size, _] }| mean + mean * mean / size,
        cdf: |Marginal { mean, noise: [size, _] }, y| {
            if y < 0.0 { 0.0 } else { beta_cdf(size, y.floor() + 1.0, size / (size + mean)) }
        },
        quantiles: None,
    }),
    glm_errors: GlmErrors::Observed,
};

#[derive(Clone, Copy)]
struct NegativeBinomial {
    size: f64,
    inverse_size: f64,
    log_size: f64,
    log_gamma: f64,
    polygamma: Polygamma,
}

impl Density for NegativeBinomial {
    const NOISE: usize = 1;

    fn new([size, _]: [f64; 2]) -> Self {
        Self {
            size,
            inverse_size: size.recip(),
            log_size: size.ln(),
            log_gamma: log_gamma(size),
            polygamma: polygamma(size),
        }
    }

    #[inline(always)]
    fn log_density(self, Point { target, target_term, predictor, mean, .. }: Point) -> f64 {
        (log_gamma(target + self.size) - self.log_gamma) - target_term
            + target * (predictor - self.log_size)
            - (target + self.size) * ln(1.0 + mean * self.inverse_size)
    }

    #[inline(always)]
    fn derivatives(self, Point { target, mean, .. }: Point) -> Derivatives {
        let (size, shifted) = (self.size, polygamma(target + self.size));
        let ratio = 1.0 + mean * self.inverse_size;
        let share = ratio.recip();
        let score = (target - mean) * share;
        let of_gamma = size * size * (self.polygamma.trigamma - shifted.trigamma);
        Derivatives {
            score,
            curvature: mean * share * share * (1.0 + target * self.inverse_size),
            noise_scores: [
                size * (shifted.digamma - self.polygamma.digamma - ln(ratio)) - score,
                0.0,
            ],
            noise_curvature: [of_gamma - share * (mean + score), 0.0, 0.0],
            cross_curvature: 0.0,
        }
    }

    fn draw(self, mean: f64, rng: &mut Rng) -> f64 {
        let rate = rand_distr::Gamma::new(self.size, mean / self.size)
            .map_or(mean, |gamma| rng.sample(gamma));
        rand_distr::Poisson::new(rate).map_or(rate.round(), |poisson| rng.sample(poisson))
    }
}
