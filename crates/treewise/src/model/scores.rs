//! How well a model predicts rows.

use serde::{Deserialize, Serialize};
use treewise_tca::{Samples, Separation, TcaError};

/// How well a model predicts rows. The means are weighted if the rows are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// The number of rows.
    pub rows: usize,
    /// The mean log density, or log probability.
    pub log_density: f64,
    /// The root mean square error of each target that is predicted as a number, and is not censored.
    pub rmse: Vec<f64>,
    /// The share of rows whose likeliest class is right, as a mean over the targets of classes.
    pub accuracy: Option<f64>,
}

impl Scores {
    /// Those of a separation, by [`Separation::score`].
    pub fn of_separation(model: &Separation, x: Samples<'_>) -> Result<Self, TcaError> {
        Ok(Self::of_mean(x.rows(), model.score(x)?))
    }

    /// Those of so many `rows` with this mean `log_density`.
    pub(crate) fn of_mean(rows: usize, log_density: f64) -> Self {
        Self { rows, log_density, rmse: Vec::new(), accuracy: None }
    }

    /// Those of rows with these log densities.
    pub(crate) fn of_logs(logs: &[f64]) -> Self {
        Self::of_mean(logs.len(), logs.iter().sum::<f64>() / logs.len() as f64)
    }
}
