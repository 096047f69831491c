//! A Gaussian given some of its variables. The work grows with the cube of those that are missing,
//! not of all.

use std::f64::consts::TAU;

use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, dot};

/// The inverse of a covariance.
pub(crate) struct Precision {
    matrix: Matrix,
    /// The log density at the mean.
    log_peak: f64,
}

fn log_diagonal(factor: &Matrix, places: std::ops::Range<usize>) -> f64 {
    places.map(|j| factor[(j, j)].max(1e-150).ln()).sum()
}

impl Precision {
    pub(crate) fn new(covariance: Matrix) -> Self {
        let (size, factor) = (covariance.rows(), Semidefinite::new(covariance));
        let log_peak = -0.5 * size as f64 * TAU.ln() - log_diagonal(factor.lower(), 0..size);
        Self { matrix: factor.inverse(), log_peak }
    }

    /// The log density at `residuals` from the mean.
    pub(crate) fn log_density(&self, residuals: &[f64]) -> f64 {
        let terms =
            residuals.iter().enumerate().map(|(j, r)| r * dot(self.matrix.row(j), residuals));
        self.log_peak - 0.5 * terms.sum::<f64>()
    }
}

/// Some missing variables, with the factor of their conditional precision. Caches the factor until
/// the pattern changes, so one value must be used with only one [`Precision`].
pub(crate) struct MissingPattern {
    missing: Vec<usize>,
    factor: Semidefinite,
    spare: Vec<f64>,
}

impl Default for MissingPattern {
    fn default() -> Self {
        Self {
            missing: Vec::new(),
            factor: Semidefinite::new(Matrix::default()),
            spare: Vec::new(),
        }
    }
}

impl MissingPattern {
    pub(crate) fn move_to(
        &mut self,
        precision: &Precision,
        missing: impl Iterator<Item = usize> + Clone,
    ) {
        if missing.clone().eq(self.missing.iter().copied()) {
            return;
        }
        self.missing.clear();
        self.missing.extend(missing);
        let (size, at) = (self.missing.len(), &self.missing);
        self.factor =
            Semidefinite::new(Matrix::from_fn(size, size, |i, j| precision.matrix[(at[i], at[j])]));
    }

    /// Sets the missing ones of `residuals` to their conditional means.
    pub(crate) fn fill(&mut self, precision: &Precision, residuals: &mut [f64]) {
        self.missing.iter().for_each(|&j| residuals[j] = 0.0);
        self.spare.clear();
        self.spare.extend(self.missing.iter().map(|&j| -dot(precision.matrix.row(j), residuals)));
        self.factor.solve(&mut self.spare);
        self.missing.iter().zip(&self.spare).for_each(|(&j, &mean)| residuals[j] = mean);
    }

    /// What turns the log density of a filled row into that of its known variables.
    pub(crate) fn log_volume(&self) -> f64 {
        let size = self.missing.len();
        0.5 * size as f64 * TAU.ln() - log_diagonal(self.factor.lower(), 0..size)
    }

    /// Calls `visit` for the lower triangle of the conditional covariance, if the variables rise.
    pub(crate) fn for_each_covariance(&mut self, mut visit: impl FnMut(usize, usize, f64)) {
        for (k, &a) in self.missing.iter().enumerate() {
            self.spare.clear();
            self.spare.extend((0..self.missing.len()).map(|j| f64::from(j == k)));
            self.factor.solve(&mut self.spare);
            self.missing[..=k].iter().zip(&self.spare).for_each(|(&b, &value)| visit(a, b, value));
        }
    }

    /// The factor of the precision of the last `count` missing variables, with the others
    /// integrated out, and the log density at their mean.
    pub(crate) fn of_last(&self, count: usize) -> (Matrix, f64) {
        let (first, lower) = (self.missing.len() - count, self.factor.lower());
        let log_peak = log_diagonal(lower, first..first + count) - 0.5 * count as f64 * TAU.ln();
        (Matrix::from_fn(count, count, |i, j| lower[(first + i, first + j)]), log_peak)
    }
}
