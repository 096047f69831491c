//! The families of distributions that an expert can have.
//!
//! A family is one file that holds its [`Description`], and one entry in the list below. No other
//! code matches on the family. `poisson.rs` is the shortest example.

mod beta;
mod binomial;
mod censoring;
mod classes;
pub(crate) mod description;
mod gamma;
mod gaussian;
mod location_scale;
mod lognormal;
pub(crate) mod marginal_mixture;
mod negative_binomial;
mod newton;
mod normal_mixture;
mod normals;
mod ordinal;
mod poisson;
mod special;
mod student;
mod weibull;

use std::fmt;

use crate::family::description::{Description, Support};

/// Declares [`Family`], with each variant's description.
macro_rules! families {
    ($($(#[$attribute:meta])* $variant:ident => $description:path,)*) => {
        /// The distribution of the target at each expert.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
        #[non_exhaustive]
        pub enum Family {
            $($(#[$attribute])* $variant,)*
        }

        impl Family {
            /// Every family.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn description(self) -> &'static Description {
                match self {
                    $(Self::$variant => &$description,)*
                }
            }
        }
    };
}

families! {
    /// One real target or several, with a full covariance.
    #[default]
    Gaussian => gaussian::GAUSSIAN,
    /// The classes 0 and 1, or successes in [trials](crate::Inputs::trials), with a logit link.
    Binomial => classes::BINOMIAL,
    /// The classes 0, 1, 2 and so on, with a softmax link.
    Multinomial => classes::MULTINOMIAL,
    /// Counts, with a log link.
    Poisson => poisson::POISSON,
    /// Positive numbers, with a log link and a shape for each expert.
    Gamma => gamma::GAMMA,
    /// One real target with heavy tails. Each expert has a scale, and from 0.5 to 1,000 degrees of
    /// freedom. Its "mean" is the centre of symmetry, even where the tails leave no mean.
    Student => student::STUDENT,
    /// Positive numbers whose logarithm is Gaussian about the linear predictor, with a scale for
    /// each expert.
    Lognormal => lognormal::LOGNORMAL,
    /// Lifetimes, as an accelerated failure time model. Each expert has a scale, which is the
    /// reciprocal of the Weibull shape.
    Weibull => weibull::WEIBULL,
    /// Counts with a log link, and the variance mean + mean² / size. Each expert has a size.
    NegativeBinomial => negative_binomial::NEGATIVE_BINOMIAL,
    /// Shares between 0 and 1, with a logit link and a precision for each expert.
    Beta => beta::BETA,
    /// The ordered classes 0, 1, 2 and so on, with proportional odds.
    Ordinal => ordinal::ORDINAL,
}

/// What a model asks of one target's family, beyond its usual form.
#[derive(Clone, Copy)]
pub(crate) struct Demands {
    pub(crate) has_trials: bool,
    pub(crate) is_censored: bool,
    /// Whether the target is one of several that are independent given the expert.
    pub(crate) is_separate: bool,
}

impl Family {
    /// The form of the family that meets some `demands`.
    pub(crate) fn meeting(self, demands: Demands) -> &'static Description {
        match self {
            Self::Gaussian if demands.is_censored || demands.is_separate => &gaussian::UNIVARIATE,
            Self::Gamma if demands.is_censored => &gamma::CENSORED,
            Self::Binomial if demands.has_trials => &binomial::SUCCESSES,
            _ => self.description(),
        }
    }

    /// Whether its targets have a density, and so can be censored.
    #[doc(hidden)]
    pub fn is_continuous(self) -> bool {
        !self.description().support.is_discrete()
    }

    /// Whether its targets are counts or positive amounts, which can have excess zeros.
    #[doc(hidden)]
    pub fn takes_zeros(self) -> bool {
        matches!(self.description().support, Support::Counts | Support::Positive)
    }

    /// Whether an expert has a variance that does not follow from its mean.
    #[doc(hidden)]
    pub fn has_noise(self) -> bool {
        self.description().has_covariance() || !self.description().noise_parameters().is_empty()
    }

    /// Whether a finite `value` can be a target of numbers. A family of classes has none.
    #[doc(hidden)]
    pub fn takes_number(self, value: f64) -> bool {
        self.description().support.holds(value, 0)
    }

    /// How many parameters an expert of one target has beside its coefficients.
    #[doc(hidden)]
    pub fn noise_parameter_count(self) -> usize {
        usize::from(self.description().has_covariance())
            + self.description().noise_parameters().len()
    }

    /// Its name in options and in files.
    pub fn name(self) -> &'static str {
        self.description().name
    }

    /// What it suits, as a line of help.
    #[doc(hidden)]
    pub fn purpose(self) -> &'static str {
        self.description().purpose
    }

    /// The targets that it takes, in words.
    #[doc(hidden)]
    pub fn range(self) -> &'static str {
        self.description().support.in_words()
    }

    /// Whether its targets are classes.
    pub fn has_classes(self) -> bool {
        *self.description().support.class_counts().end() > 0
    }

    /// Whether its targets are counts.
    #[doc(hidden)]
    pub fn has_counts(self) -> bool {
        matches!(self.description().support, Support::Counts)
    }

    /// The limit on a class's number, before a fit has counted them.
    #[doc(hidden)]
    pub fn most_classes(self) -> usize {
        if self.has_classes() {
            *self.description().support.class_counts().end()
        } else {
            usize::MAX
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description().title)
    }
}
