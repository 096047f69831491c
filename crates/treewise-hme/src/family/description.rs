//! Everything that the rest of the crate knows of a family.

use std::ops::{Range, RangeInclusive};

use treewise_linalg::internal::exp;

use crate::base::axis::Axis;
use crate::base::covariance::Covariance;
use crate::base::term::Term;
use crate::nodes::marginal::Marginal;
use crate::nodes::traits::Expert;

/// One family of distributions. No field has a default, so a new family must answer every question.
pub(crate) struct Description {
    /// Its name in options and in files, and its name in a sentence.
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    /// What it suits, as a line of help.
    pub(crate) purpose: &'static str,
    pub(crate) support: Support,
    pub(crate) link: Link,
    pub(crate) noise: Noise,
    /// Whether a target that lies very far out leaves the fit of the other rows alone.
    pub(crate) resists_outliers: bool,
    /// A function of the standardised target and of the trials, which is computed once for each row.
    pub(crate) target_term: fn(f64, f64) -> f64,
    /// Makes the node that holds the log density, the M-step and the draws. The default is
    /// [`newton_expert`](super::newton::newton_expert), which needs only a
    /// [`Density`](super::newton::Density).
    pub(crate) expert: fn(ExpertOptions<'_>) -> Box<dyn Expert>,
    /// Classes have none of these. Their distribution is their probabilities.
    pub(crate) functions: Option<Functions>,
    pub(crate) glm_errors: GlmErrors,
}

impl Description {
    /// Whether an expert models several targets jointly.
    pub(crate) fn has_covariance(&self) -> bool {
        matches!(self.noise, Noise::Covariance)
    }

    /// Whether an offset and the linear predictor shift the target itself.
    pub(crate) fn is_additive(&self) -> bool {
        self.link == Link::Identity
    }

    /// The parameters of the noise of one target, unless they are a covariance.
    pub(crate) fn noise_parameters(&self) -> &'static [NoiseParameter] {
        match self.noise {
            Noise::Covariance => &[],
            Noise::Parameters(parameters) => parameters,
        }
    }
}

/// The values that a target can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Support {
    Real,
    Positive,
    /// Between 0 and 1, without either.
    Shares,
    Counts,
    /// Counts up to the row's trials.
    Successes,
    TwoClasses,
    Classes,
    OrderedClasses,
}

impl Support {
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Real => "finite numbers",
            Self::Positive => "numbers above 0",
            Self::Shares => "numbers above 0 and below 1",
            Self::Counts | Self::Successes => "whole numbers from 0 up",
            Self::TwoClasses => "the classes 0 and 1",
            Self::Classes | Self::OrderedClasses => "the classes of the fit, numbered from 0",
        }
    }

    /// The least and the most classes of a model.
    pub(crate) fn class_counts(self) -> RangeInclusive<usize> {
        match self {
            Self::Real | Self::Positive | Self::Shares | Self::Counts | Self::Successes => 0..=0,
            Self::TwoClasses => 2..=2,
            Self::Classes | Self::OrderedClasses => 2..=usize::MAX,
        }
    }

    pub(crate) fn has_classes(self) -> bool {
        *self.class_counts().end() > 0
    }

    /// Whether one of its values can lie very far from the others.
    pub(crate) fn can_be_wild(self) -> bool {
        matches!(self, Self::Real | Self::Positive | Self::Counts)
    }

    pub(crate) fn is_discrete(self) -> bool {
        !matches!(self, Self::Real | Self::Positive | Self::Shares)
    }

    /// Whether a finite `value` is among them, in a model of so many `classes`.
    pub(crate) fn holds(self, value: f64, classes: usize) -> bool {
        let is_count = || value >= 0.0 && value.fract() == 0.0;
        match self {
            Self::Real => true,
            Self::Positive => value > 0.0,
            Self::Shares => value > 0.0 && value < 1.0,
            Self::Counts | Self::Successes => is_count() && value < 1e15,
            Self::TwoClasses | Self::Classes | Self::OrderedClasses => {
                is_count() && value < classes as f64
            }
        }
    }

    /// The units that nodes see a target in, given the target's `measured` centre and scale.
    pub(crate) fn axis(self, measured: Axis) -> Axis {
        match self {
            Self::Real => measured,
            Self::Positive => Axis::new(0.0, measured.centre),
            Self::Shares | Self::Counts | Self::Successes => Axis::PLAIN,
            Self::TwoClasses | Self::Classes | Self::OrderedClasses => Axis::PLAIN,
        }
    }
}

/// The function of the mean that is linear in the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Identity,
    Log,
    /// The log odds, which for several classes are against the first.
    Logit,
}

impl Link {
    #[inline(always)]
    pub(crate) fn inverse(self, predictor: f64) -> f64 {
        match self {
            Self::Identity => predictor,
            Self::Log => exp(predictor),
            Self::Logit => 1.0 / (1.0 + exp(-predictor)),
        }
    }

    /// The units of the linear predictor, given those of the `target`.
    pub(crate) fn axis(self, target: Axis) -> Axis {
        match self {
            Self::Identity => target,
            Self::Log => Axis::new(target.scale.ln(), 1.0),
            Self::Logit => Axis::PLAIN,
        }
    }
}

/// An expert's parameters beside its coefficients.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Noise {
    /// The covariance of one target or several.
    Covariance,
    /// Up to two positive numbers, for one target.
    Parameters(&'static [NoiseParameter]),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NoiseParameter {
    /// Its name among the coefficients.
    pub(crate) term: Term,
    pub(crate) role: NoiseRole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NoiseRole {
    /// The width of the noise, in the units of the linear predictor. It has a floor, and comes
    /// first.
    Scale,
    /// A number without units, which a fit starts at `start` and holds from `least` to `most`.
    Shape { start: f64, least: f64, most: f64 },
}

/// What a family's expert is made from.
pub(crate) struct ExpertOptions<'a> {
    pub(crate) family: &'static Description,
    /// A column of ones and the inputs.
    pub(crate) columns: Range<usize>,
    /// The target's column. See [`Layout`](crate::base::layout::Layout) for those that follow it.
    pub(crate) target: usize,
    /// Whether the target has a column of trials, or one that marks the rows that are not censored.
    pub(crate) has_trials: bool,
    pub(crate) is_censored: bool,
    /// The logarithm of the target's unit. A density loses it on the way to the user's units, so a
    /// probability gains it here.
    pub(crate) log_unit: f64,
    pub(crate) classes: usize,
    pub(crate) covariance: Covariance,
    /// The least deviation of each standardised target.
    pub(crate) floors: &'a [f64],
}

/// One expert's share of a row's distribution.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub(crate) weight: f64,
    pub(crate) marginal: Marginal,
}

/// Replaces levels by the quantiles of a mixture, whose weights need not sum to one. A level that
/// is NaN stays so.
type Quantiles = fn(&[Part], &mut [f64]);

/// The functions of a distribution whose values are in order. Its mean is [`Marginal::mean`].
pub(crate) struct Functions {
    pub(crate) variance: fn(Marginal) -> f64,
    /// The probability of a value up to and including the given one.
    pub(crate) cdf: fn(Marginal, f64) -> f64,
    /// A quicker way to quantiles than a search on the `cdf`.
    pub(crate) quantiles: Option<Quantiles>,
}

/// How the standard errors of one expert without a ridge are customarily found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GlmErrors {
    /// From the observed information.
    Observed,
    /// The same, with the variance estimated on the residual degrees of freedom.
    UnbiasedVariance,
    /// From the expected information, with Pearson's estimate of a constant relative variance.
    PearsonDispersion,
}

/// The [`Description::target_term`] of a family that needs none.
pub(crate) fn no_term(_: f64, _: f64) -> f64 {
    0.0
}

/// The [`Description::target_term`] of a family that needs the target's logarithm.
pub(crate) fn log_term(target: f64, _: f64) -> f64 {
    target.max(f64::MIN_POSITIVE).ln()
}
