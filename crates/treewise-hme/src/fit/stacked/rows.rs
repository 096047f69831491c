//! Copies of some of the user's rows, to go with other inputs than theirs.

use treewise_linalg::Matrix;

use crate::data::observations::{Inputs, Observations};

pub(super) struct Copied {
    targets: Matrix,
    pub(super) weights: Vec<f64>,
    pub(super) offsets: Option<Vec<f64>>,
    trials: Option<Vec<f64>>,
    censored: Option<Vec<f64>>,
}

impl Copied {
    pub(super) fn new(data: &Observations<'_>, rows: &[usize]) -> Self {
        let picked = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        let y = data.targets;
        Self {
            targets: Matrix::from_fn(rows.len(), y.columns(), |i, j| y.get(rows[i], j)),
            weights: rows.iter().map(|&row| data.given_weight(row)).collect(),
            offsets: data.inputs.offsets.map(picked),
            trials: data.inputs.trials.map(picked),
            censored: data.censored.map(picked),
        }
    }

    pub(super) fn with<'a>(&'a self, x: &'a Matrix) -> Observations<'a> {
        let (offsets, trials) = (self.offsets.as_deref(), self.trials.as_deref());
        let inputs = Inputs { offsets, trials, ..x.samples().into() };
        let mut data = Observations::new(inputs, self.targets.samples()).weights(&self.weights);
        data.censored = self.censored.as_deref();
        data
    }

    /// The weighted mean of a value for each row.
    pub(super) fn mean(&self, values: &[f64]) -> f64 {
        treewise_linalg::internal::dot(values, &self.weights) / self.weights.iter().sum::<f64>()
    }
}
