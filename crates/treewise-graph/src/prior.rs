//! Priors on forests (Bach and Jordan 2003, section 3.3).

use std::fmt;
use std::sync::Arc;

use crate::error::check_symmetric;
use crate::{Forest, GraphError, Matrix};

#[derive(Clone)]
enum Size {
    Spanning,
    Constant(f64),
    Concave(Arc<dyn Fn(usize) -> f64 + Send + Sync>),
}

/// A log prior on forests: a fixed weight for each edge, plus a concave function of their number.
///
/// The prior is in the units of the weights that it is added to. For mutual information those are nats a
/// sample.
#[derive(Clone)]
pub struct EdgePrior {
    size: Size,
    weights: Option<Matrix>,
}

impl EdgePrior {
    /// Every spanning tree is as likely, and no other forest is possible.
    pub fn spanning() -> Self {
        Self { size: Size::Spanning, weights: None }
    }

    /// Each edge costs `penalty`.
    pub fn constant(penalty: f64) -> Self {
        Self { size: Size::Constant(penalty), weights: None }
    }

    /// Akaike's penalty for edges of so many `parameters`: `parameters / samples`.
    pub fn aic(parameters: f64, samples: usize) -> Self {
        Self::constant(parameters / samples as f64)
    }

    /// Schwarz's penalty for edges of so many `parameters`: `parameters ln(samples) / 2 samples`.
    pub fn bic(parameters: f64, samples: usize) -> Self {
        Self::aic(0.5 * parameters * (samples as f64).ln(), samples)
    }

    /// A forest of t edges has the log prior `log_prior(t)`, which must be concave.
    pub fn concave(log_prior: impl Fn(usize) -> f64 + Send + Sync + 'static) -> Self {
        Self { size: Size::Concave(Arc::new(log_prior)), weights: None }
    }

    /// Adds entry (u, v) of a symmetric matrix to the log prior of each forest with that edge.
    /// -∞ forbids the edge.
    #[must_use]
    pub fn edge_weights(self, weights: Matrix) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// The log prior of `forest`, less that of the empty forest.
    pub fn log_prior(&self, forest: &Forest) -> f64 {
        let edges = forest.edges().iter().enumerate();
        edges.map(|(t, &(u, v))| self.weight(u, v) + self.step(t).unwrap_or(0.0)).sum()
    }

    pub(crate) fn weight(&self, u: usize, v: usize) -> f64 {
        let weights = self.weights.as_ref().filter(|w| u < w.rows() && v < w.columns());
        weights.map_or(0.0, |weights| weights[(u, v)])
    }

    /// What one more edge adds to a forest of `edges` edges, or `None` if it must be taken.
    pub(crate) fn step(&self, edges: usize) -> Option<f64> {
        match &self.size {
            Size::Spanning => None,
            Size::Constant(penalty) => Some(-penalty),
            Size::Concave(f) => Some(f(edges + 1) - f(edges)),
        }
    }
}

/// Checks that `prior` suits `nodes` nodes, and that the greedy forest is the best under it.
pub fn check_prior(prior: &EdgePrior, nodes: usize) -> Result<(), GraphError> {
    if let Some(weights) = &prior.weights {
        check_symmetric(weights, nodes)?;
    }
    let mut last = f64::INFINITY;
    for (edges, step) in (0..nodes.saturating_sub(1)).filter_map(|t| Some((t, prior.step(t)?))) {
        if !step.is_finite() || step > last + 1e-9 * step.abs() {
            return Err(GraphError::Prior { edges: edges + 1 });
        }
        last = step;
    }
    Ok(())
}

impl fmt::Debug for EdgePrior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.size {
            Size::Spanning => f.write_str("EdgePrior::spanning()"),
            Size::Constant(penalty) => write!(f, "EdgePrior::constant({penalty})"),
            Size::Concave(_) => f.write_str("EdgePrior::concave(..)"),
        }
    }
}
