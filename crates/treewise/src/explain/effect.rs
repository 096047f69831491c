//! Partial dependence (Friedman 2001), of the mean and of quantiles.

use treewise_hme::HmeError;
use treewise_linalg::Matrix;
use treewise_linalg::internal::map_indices;

use super::grid::Grid;
use super::sample::Explainer;
use crate::model::{Model, inputs_of};

/// The levels of an effect's quantiles, unless others are asked for.
pub const USUAL_LEVELS: [f64; 2] = [0.05, 0.95];

/// What a model predicts on average, with one input set to each value of a grid in every row. There
/// is a row for each value.
pub struct Effect {
    /// For each target in turn: its mean, or the probability of each of its classes.
    pub means: Matrix,
    /// For each target of numbers in turn, the mean of the rows' quantiles at each level.
    pub quantiles: Matrix,
}

impl Explainer<'_> {
    fn column_means(&self, values: &Matrix) -> Vec<f64> {
        (0..values.columns()).map(|j| self.mean(values.samples().column(j))).collect()
    }

    /// The effect of the input of a `grid`, with quantiles at these `levels`.
    pub fn effect(&self, grid: &Grid, levels: &[f64]) -> Result<Effect, HmeError> {
        let targets = 0..self.design.targets().len();
        let numeric = targets.filter(|&target| self.design.classes_of(target).is_empty());
        let wanted = numeric.flat_map(|target| target * levels.len()..(target + 1) * levels.len());
        let wanted = Vec::from_iter(wanted);
        let at_value = |value: usize| {
            let rows = self.rows.with_inputs_of(&grid.rows, grid.places.clone(), |_| value);
            let predictive = match self.model {
                // A subject's earlier targets did not arise at this value.
                Model::Experts { model, .. } => model.predict(inputs_of(&rows))?,
                model => model.predict(&rows)?,
            };
            let quantiles = match wanted.is_empty() {
                true => Vec::new(),
                false => self.column_means(&predictive.quantiles(levels)?),
            };
            Ok((self.column_means(&predictive.mean()), quantiles))
        };
        let each = map_indices(grid.rows.table_rows().len(), 1, at_value);
        let (means, quantiles): (Vec<_>, Vec<_>) =
            each.into_iter().collect::<Result<_, HmeError>>()?;
        Ok(Effect {
            means: Matrix::from_fn(means.len(), means[0].len(), |i, j| means[i][j]),
            quantiles: Matrix::from_fn(means.len(), wanted.len(), |i, j| quantiles[i][wanted[j]]),
        })
    }
}
