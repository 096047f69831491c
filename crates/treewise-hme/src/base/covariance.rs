//! The forms that a Gaussian's covariance can take.

/// The form of the components' covariance matrices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Covariance {
    /// Each has its own.
    #[default]
    Full,
    /// Each has its own variances, and no correlations.
    Diagonal,
    /// All share one.
    Tied,
    /// Each has one variance for all the columns, which should share a unit.
    Spherical,
    /// Probabilistic principal components: a few factors, and one variance of noise for all the
    /// columns, which should share a unit.
    Principal {
        /// The number of factors.
        factors: usize,
    },
    /// Probabilistic canonical correlation: two sets of columns, each with a full covariance, that
    /// share a few factors.
    Canonical {
        /// The number of columns in the first set. They come first.
        first: usize,
        /// The number of factors.
        factors: usize,
    },
}

impl Covariance {
    pub(crate) fn factors(self) -> Option<usize> {
        match self {
            Self::Principal { factors } | Self::Canonical { factors, .. } => Some(factors),
            _ => None,
        }
    }

    pub(crate) fn shares_a_unit(self) -> bool {
        matches!(self, Self::Spherical | Self::Principal { .. })
    }

    /// Whether its parameters are more than those that are free.
    pub(crate) fn is_constrained(self) -> bool {
        self == Self::Tied || self.factors().is_some()
    }
}
