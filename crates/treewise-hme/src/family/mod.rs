//! The families of distributions that an expert can have.

use std::fmt;

/// The distribution of the target at each expert.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Family {
    /// One real target or several, with a full covariance.
    #[default]
    Gaussian,
    /// The classes 0 and 1, with a logit link.
    Binomial,
    /// The classes 0, 1, 2 and so on, with a softmax link.
    Multinomial,
    /// Counts, with a log link.
    Poisson,
    /// Positive numbers, with a log link and a shape for each expert.
    Gamma,
}

impl Family {
    /// Every family.
    pub const ALL: &[Self] =
        &[Self::Gaussian, Self::Binomial, Self::Multinomial, Self::Poisson, Self::Gamma];

    /// Its name in options and in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gaussian => "gaussian",
            Self::Binomial => "binomial",
            Self::Multinomial => "multinomial",
            Self::Poisson => "poisson",
            Self::Gamma => "gamma",
        }
    }

    /// What it suits, as a line of help.
    #[doc(hidden)]
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Gaussian => "Real numbers: one target or several",
            Self::Binomial => "Two classes",
            Self::Multinomial => "Any number of classes",
            Self::Poisson => "Counts",
            Self::Gamma => "Positive numbers, such as durations",
        }
    }

    /// The targets that it takes, in words.
    #[doc(hidden)]
    pub fn range(self) -> &'static str {
        match self {
            Self::Gaussian => "finite numbers",
            Self::Binomial => "the classes 0 and 1",
            Self::Multinomial => "the classes of the fit, numbered from 0",
            Self::Poisson => "whole numbers from 0 up",
            Self::Gamma => "numbers above 0",
        }
    }

    /// Whether its targets are classes.
    pub fn has_classes(self) -> bool {
        matches!(self, Self::Binomial | Self::Multinomial)
    }

    /// The limit on a class's number, before a fit has counted them.
    #[doc(hidden)]
    pub fn most_classes(self) -> usize {
        if self == Self::Binomial { 2 } else { usize::MAX }
    }

    pub(crate) fn takes(self, value: f64, classes: usize) -> bool {
        let is_count = value >= 0.0 && value.fract() == 0.0;
        match self {
            _ if value.is_nan() => true,
            Self::Gaussian => true,
            Self::Binomial | Self::Multinomial => is_count && value < classes as f64,
            Self::Poisson => is_count && value < 1e15,
            Self::Gamma => value > 0.0,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gaussian => "Gaussian",
            Self::Binomial => "binomial",
            Self::Multinomial => "multinomial",
            Self::Poisson => "Poisson",
            Self::Gamma => "gamma",
        })
    }
}
