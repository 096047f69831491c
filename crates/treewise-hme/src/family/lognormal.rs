//! The lognormal family: the target's logarithm is Gaussian about the linear predictor.

use treewise_linalg::internal::ln;

use crate::base::term::Term;
use crate::family::description::{
    Description, Functions, GlmErrors, Link, Noise, NoiseParameter, NoiseRole, Part, Support,
    log_term,
};
use crate::family::location_scale::{Normal, StandardError, location_scale_expert};
use crate::family::normal_mixture::normal_quantiles;
use crate::family::special::normal_cdf;
use crate::nodes::marginal::Marginal;

pub(super) static LOGNORMAL: Description = Description {
    name: "lognormal",
    title: "lognormal",
    purpose: "Positive numbers with a long right tail, such as incomes",
    support: Support::Positive,
    link: Link::Log,
    noise: Noise::Parameters(&[NoiseParameter {
        term: Term::Parameter("scale"),
        role: NoiseRole::Scale,
    }]),
    resists_outliers: false,
    target_term: log_term,
    expert: location_scale_expert::<Normal, true>,
    functions: Some(Functions {
        variance: |Marginal { mean, noise: [scale, _] }| mean * mean * (scale * scale).exp_m1(),
        cdf,
        quantiles: Some(quantiles),
    }),
    glm_errors: GlmErrors::Observed,
};

fn quantiles(parts: &[Part], levels: &mut [f64]) {
    let log_median = |Marginal { mean, noise: [scale, _] }| {
        ln(mean.max(f64::MIN_POSITIVE)) - (0.5 * scale * scale).min(1e100f64.ln())
    };
    normal_quantiles(parts, log_median, levels);
    levels.iter_mut().for_each(|quantile| *quantile = quantile.exp());
}

fn cdf(Marginal { mean, noise: [scale, _] }: Marginal, y: f64) -> f64 {
    let median = mean / Normal::exponential_mean(scale).min(1e100);
    if y > 0.0 { normal_cdf((y / median).ln() / scale) } else { 0.0 }
}
