//! The Gaussian family, whose expert has an exact M-step.

use crate::base::term::Term;
use crate::family::description::{
    Description, Functions, GlmErrors, Link, Noise, NoiseParameter, NoiseRole, Part, Support,
    no_term,
};
use crate::family::location_scale::{Normal, location_scale_expert};
use crate::family::normal_mixture::normal_quantiles;
use crate::family::special::normal_cdf;
use crate::nodes::gaussian::Gaussian;
use crate::nodes::marginal::Marginal;

/// One Gaussian target that is censored, or that stands beside targets of other families.
pub(super) static UNIVARIATE: Description = Description {
    noise: Noise::Parameters(&[NoiseParameter { term: Term::Deviation, role: NoiseRole::Scale }]),
    expert: location_scale_expert::<Normal, false>,
    glm_errors: GlmErrors::Observed,
    ..GAUSSIAN
};

pub(super) const GAUSSIAN: Description = Description {
    name: "gaussian",
    title: "Gaussian",
    purpose: "Real numbers: one target or several",
    support: Support::Real,
    link: Link::Identity,
    noise: Noise::Covariance,
    resists_outliers: false,
    target_term: no_term,
    expert: |options| Box::new(Gaussian::new(options.columns, options.covariance, options.floors)),
    functions: Some(Functions {
        variance: |Marginal { noise: [deviation, _], .. }| deviation * deviation,
        cdf: |Marginal { mean, noise: [deviation, _] }, y| normal_cdf((y - mean) / deviation),
        quantiles: Some(quantiles),
    }),
    glm_errors: GlmErrors::UnbiasedVariance,
};

fn quantiles(parts: &[Part], levels: &mut [f64]) {
    normal_quantiles(parts, |marginal| marginal.mean, levels);
}
