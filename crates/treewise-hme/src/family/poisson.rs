//! The Poisson family, with a log link.

use rand::RngExt;
use statrs::function::gamma::ln_gamma;
use treewise_core::internal::Rng;

use crate::family::description::{Description, Functions, GlmErrors, Link, Noise, Support};
use crate::family::newton::{Density, Derivatives, Point, newton_expert};
use crate::family::special::gamma_tail;
use crate::nodes::marginal::Marginal;

pub(super) static POISSON: Description = Description {
    name: "poisson",
    title: "Poisson",
    purpose: "Counts",
    support: Support::Counts,
    link: Link::Log,
    noise: Noise::Parameters(&[]),
    resists_outliers: false,
    target_term: |count, _| ln_gamma(count + 1.0),
    expert: newton_expert::<Poisson>,
    functions: Some(Functions {
        variance: |marginal| marginal.mean,
        cdf: |Marginal { mean, .. }, y| {
            if y < 0.0 { 0.0 } else { gamma_tail(y.floor() + 1.0, mean, false) }
        },
        quantiles: None,
    }),
    glm_errors: GlmErrors::Observed,
};

#[derive(Clone, Copy)]
struct Poisson;

impl Density for Poisson {
    const NOISE: usize = 0;

    fn new(_: [f64; 2]) -> Self {
        Self
    }

    #[inline(always)]
    fn log_density(self, point: Point) -> f64 {
        point.target * point.predictor - point.mean - point.target_term
    }

    #[inline(always)]
    fn derivatives(self, point: Point) -> Derivatives {
        Derivatives {
            score: point.target - point.mean,
            curvature: point.mean,
            ..Derivatives::default()
        }
    }

    fn draw(self, mean: f64, rng: &mut Rng) -> f64 {
        rand_distr::Poisson::new(mean).map_or(mean.round(), |poisson| rng.sample(poisson))
    }
}
