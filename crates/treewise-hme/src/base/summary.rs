//! How well a model fits, and what it was chosen from.

use std::fmt;

/// The fit of one model to its training rows.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// Its experts, or its components.
    pub experts: usize,
    /// Its free parameters.
    pub parameters: usize,
    /// The total over the rows, in the user's units and without the prior.
    pub log_likelihood: f64,
    /// The sum of the rows' weights.
    pub rows: f64,
    /// The entropy of the experts' posterior probabilities, summed over the rows or the subjects. A
    /// Markov tree's is that of each row's smoothed probabilities. One tree has it, if it was fitted
    /// to all its rows at once.
    pub entropy: Option<f64>,
}

impl Score {
    /// Akaike's criterion: 2 parameters - 2 log-likelihood.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameters as f64 - self.log_likelihood)
    }

    /// Schwarz's criterion, which is twice the description length: parameters × ln rows -
    /// 2 log-likelihood.
    pub fn bic(&self) -> f64 {
        self.parameters as f64 * self.rows.ln() - 2.0 * self.log_likelihood
    }

    /// The integrated completed likelihood of Biernacki, Celeux and Govaert (2000): BIC + 2
    /// entropy. It favours experts that stand apart.
    pub fn icl(&self) -> Option<f64> {
        self.entropy.map(|entropy| self.bic() + 2.0 * entropy)
    }
}

/// What chooses among the sizes of a tree. The least value wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Criterion {
    /// [`Score::bic`].
    #[default]
    Bic,
    /// [`Score::aic`].
    Aic,
    /// [`Score::icl`].
    Icl,
}

impl Criterion {
    pub(crate) fn of(self, score: &Score) -> f64 {
        match self {
            Self::Bic => score.bic(),
            Self::Aic => score.aic(),
            Self::Icl => score.icl().unwrap_or(score.bic()),
        }
    }
}

/// A parametric bootstrap test of one size against the next (McLachlan 1987).
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct SizeTest {
    /// The experts of the model that the samples were drawn from.
    pub experts: usize,
    /// The experts of the alternative.
    pub against: usize,
    /// Twice the log-likelihood that the alternative gains.
    pub statistic: f64,
    /// The samples that could be fitted.
    pub samples: usize,
    /// (1 + the samples that gained as much) / (1 + `samples`).
    pub p_value: f64,
}

/// A local maximum that some starts reached.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Optimum {
    /// The log-likelihood plus the log prior.
    pub objective: f64,
    /// The log-likelihood alone.
    pub log_likelihood: f64,
    /// The starts that reached it.
    pub starts: usize,
    /// Whether a variance is at its floor, which puts it behind all others.
    pub is_at_floor: bool,
}

/// How well a model fits, and what it was chosen from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The fit of the model itself. The criteria of an average of trees count every tree's
    /// parameters, and are no guide to how well it predicts.
    pub score: Score,
    /// For one tree, the sum over its nodes of the trace of (H + prior precision)⁻¹ H, where H is
    /// the node's own weighted information.
    pub effective_parameters: Option<f64>,
    /// Each size that was tried, if there were several.
    pub sizes: Vec<Score>,
    /// The distinct optima that the starts found, the chosen one first.
    pub optima: Vec<Optimum>,
    /// Any [bootstrap](crate::HmeConfig::bootstrap) test of each size against the next.
    pub tests: Vec<SizeTest>,
}

impl Summary {
    /// The summary of a model that was chosen from nothing.
    pub(crate) fn of(score: Score) -> Self {
        Self {
            score,
            effective_parameters: None,
            sizes: Vec::new(),
            optima: Vec::new(),
            tests: Vec::new(),
        }
    }
}

/// Why a model has no standard errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum NoErrors {
    /// Standard errors were switched off.
    NotAsked,
    /// The model is an average of trees.
    Average,
    /// EM stopped short of a maximum.
    NotConverged,
    /// A variance is at its floor.
    AtFloor,
    /// The likelihood is flat in some direction.
    Singular,
    /// The tree is too large.
    TooManyParameters,
    /// The nodes or the inference are of a kind that has none.
    Kind,
}

impl fmt::Display for NoErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAsked => f.write_str("they were not asked for"),
            Self::Average => f.write_str("the model is an average of trees; fit one tree"),
            Self::NotConverged => f.write_str("EM stopped short of a maximum; let it converge"),
            Self::AtFloor => f.write_str("a variance is at its floor; use fewer experts"),
            Self::Singular => f.write_str(
                "the likelihood is flat in some direction; use fewer experts or inputs, or a ridge",
            ),
            Self::Kind => f.write_str("they need linear gates and experts with covariances of their own, and exact inference"),
            Self::TooManyParameters => {
                write!(f, "the tree has over {MOST_PARAMETERS} parameters; fit a smaller one")
            }
        }
    }
}

/// The most parameters of a tree that gets standard errors.
pub(crate) const MOST_PARAMETERS: usize = 600;
