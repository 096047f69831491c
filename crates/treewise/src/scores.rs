//! How well a model predicts rows.

use serde::{Deserialize, Serialize};
use treewise_hme::{HmeError, Inputs, Observations};
use treewise_prepare::Encoded;
use treewise_tca::TcaError;

use crate::Model;

/// How well a model predicts rows. The means are weighted if the rows are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// The number of rows.
    pub rows: usize,
    /// The mean log density, or log probability.
    pub log_density: f64,
    /// The root mean square error of each target that is predicted as a number.
    pub rmse: Vec<f64>,
    /// The share of rows whose likeliest class is right.
    pub accuracy: Option<f64>,
}

/// The inputs of `rows`, with any offsets.
pub fn inputs_of(rows: &Encoded) -> Inputs<'_> {
    rows.offsets().map_or(rows.inputs().into(), |own| Inputs::with_offsets(rows.inputs(), own))
}

/// The inputs and the targets of `rows`, with any weights.
pub fn observations_of(rows: &Encoded) -> Observations<'_> {
    let unweighted = Observations::new(inputs_of(rows), rows.targets());
    rows.weights().map_or(unweighted, |weights| unweighted.weights(weights))
}

impl Model {
    /// The log density of the targets of each of `rows`.
    pub fn log_density(&self, rows: &Encoded) -> Result<Vec<f64>, HmeError> {
        match self {
            Self::Experts { model, .. } => model.log_density(observations_of(rows)),
            Self::Mixture(mixture) => mixture.log_density(rows.targets()),
            Self::Density(density) => {
                density.log_density(rows.targets()).map_err(|error| match error {
                    TcaError::Data(error) => error.into(),
                    _ => HmeError::Overflow,
                })
            }
            Self::Separation(_) => Err(HmeError::Option("a separation has no density")),
        }
    }

    /// How well it predicts the targets of `rows`.
    pub fn score(&self, rows: &Encoded) -> Result<Scores, HmeError> {
        let (each, y) = (self.log_density(rows)?, rows.targets());
        let weight = |row: usize| rows.weights().map_or(1.0, |weights| weights[row]);
        if let Some(row) = (0..y.rows()).find(|&row| weight(row) < 0.0) {
            return Err(HmeError::Weight { row, value: weight(row) });
        }
        let total: f64 = (0..y.rows()).map(weight).sum();
        if total == 0.0 {
            return Err(HmeError::Option("no row to score has any weight; check the weights"));
        }
        let mean = |value: &dyn Fn(usize) -> f64| {
            let counted = (0..y.rows()).filter(|&row| weight(row) > 0.0);
            counted.map(|row| weight(row) / total * value(row)).sum::<f64>()
        };
        let (log_density, rmse) = (mean(&|row| each[row]), Vec::new());
        let mut scores = Scores { rows: y.rows(), log_density, rmse, accuracy: None };
        match self {
            Self::Experts { model, .. } if model.family().has_classes() => {
                let classes = model.likeliest_classes(inputs_of(rows))?;
                scores.accuracy =
                    Some(mean(&|row| f64::from(classes[row] as f64 == y.get(row, 0))));
            }
            Self::Experts { model, .. } => {
                let means = model.mean(inputs_of(rows))?;
                let rmse = |j| mean(&|row| (means[(row, j)] - y.get(row, j)).powi(2)).sqrt();
                scores.rmse = (0..y.columns()).map(rmse).collect();
            }
            _ => {}
        }
        Ok(scores)
    }
}
