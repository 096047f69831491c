//! How well a model fits, and what it was chosen from.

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
    /// Its own fit. The criteria of an average of trees count every tree's parameters, and are no
    /// guide to how well it predicts.
    pub score: Score,
    /// For one tree, the sum over its nodes of the trace of (H + prior precision)⁻¹ H, where H is
    /// the node's own weighted information.
    pub effective_parameters: Option<f64>,
    /// Each size that was tried, if there were several.
    pub sizes: Vec<Score>,
    /// The distinct optima that the starts found, the chosen one first.
    pub optima: Vec<Optimum>,
}
