//! The binomial and the multinomial family, whose expert shares its kernels with the gates.

use crate::family::description::{Description, GlmErrors, Link, Noise, Support, no_term};
use crate::nodes::logit::Classifier;

pub(super) static BINOMIAL: Description = Description {
    name: "binomial",
    title: "binomial",
    purpose: "Two classes",
    support: Support::TwoClasses,
    ..MULTINOMIAL
};

pub(super) const MULTINOMIAL: Description = Description {
    name: "multinomial",
    title: "multinomial",
    purpose: "Any number of classes",
    support: Support::Classes,
    link: Link::Logit,
    noise: Noise::Parameters(&[]),
    resists_outliers: false,
    target_term: no_term,
    expert: |options| Box::new(Classifier::new(options.columns, options.target, options.classes)),
    functions: None,
    glm_errors: GlmErrors::Observed,
};
