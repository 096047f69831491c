//! The Weibull family, as an accelerated failure time model: ln y is the linear predictor plus a
//! scale times an error of the smallest extreme value. The Weibull shape is 1 / scale.

use rand::RngExt;
use rand_distr::Exp1;
use statrs::function::gamma::ln_gamma;
use treewise_core::internal::Rng;
use treewise_linalg::internal::exp;

use crate::base::term::Term;
use crate::family::description::{
    Description, Functions, GlmErrors, Link, Noise, NoiseParameter, NoiseRole, Support, log_term,
};
use crate::family::location_scale::{Concave, StandardError, location_scale_expert};
use crate::nodes::marginal::Marginal;

pub(super) static WEIBULL: Description = Description {
    name: "weibull",
    title: "Weibull",
    purpose: "Lifetimes, with a hazard that rises or falls",
    support: Support::Positive,
    link: Link::Log,
    noise: Noise::Parameters(&[NoiseParameter {
        term: Term::Parameter("scale"),
        role: NoiseRole::Scale,
    }]),
    resists_outliers: false,
    target_term: log_term,
    expert: location_scale_expert::<ExtremeValue, true>,
    functions: Some(Functions { variance, cdf, quantiles: None }),
    glm_errors: GlmErrors::Observed,
};

fn variance(Marginal { mean, noise: [scale, _] }: Marginal) -> f64 {
    let log_ratio = ln_gamma(1.0 + 2.0 * scale) - 2.0 * ln_gamma(1.0 + scale);
    mean * mean * log_ratio.exp_m1().max(0.0)
}

fn cdf(Marginal { mean, noise: [scale, _] }: Marginal, y: f64) -> f64 {
    let life = mean / ExtremeValue::exponential_mean(scale).min(1e100);
    -(-(y.max(0.0) / life).powf(scale.recip())).exp_m1()
}

#[derive(Clone, Copy)]
struct ExtremeValue;

impl StandardError for ExtremeValue {
    #[inline(always)]
    fn log_density(z: f64) -> Concave {
        let hazard = exp(z);
        Concave { value: z - hazard, decline: hazard - 1.0, curvature: hazard }
    }

    #[inline(always)]
    fn log_survival(z: f64) -> Concave {
        let hazard = exp(z);
        Concave { value: -hazard, decline: hazard, curvature: hazard }
    }

    fn exponential_mean(scale: f64) -> f64 {
        ln_gamma(1.0 + scale).exp()
    }

    fn draw(rng: &mut Rng) -> f64 {
        rng.sample::<f64, _>(Exp1).ln()
    }
}
