//! The principal directions of standardised columns, and the rank of those columns.

use treewise_core::Samples;

use crate::Matrix;
use crate::decompose::{positive_eigenvalues, symmetric_eigen};
use crate::leading::leading_eigen;
use crate::matmul::add_gram;
use crate::matrix::dot;
use crate::moments::lower_covariance;
use crate::rounding::Rounding;

/// The principal directions of the standardised columns that vary.
pub(crate) struct Principal {
    /// The standard deviation of each of those columns.
    pub(crate) deviations: Vec<f64>,
    /// The variance along each direction, largest first.
    pub(crate) variances: Vec<f64>,
    /// A row for each direction.
    pub(crate) directions: Matrix,
    pub(crate) rank: usize,
}

/// The columns of `x` that vary, and what is known about them.
pub(crate) struct Columns<'a> {
    pub(crate) x: Samples<'a>,
    pub(crate) mean: &'a [f64],
    pub(crate) varying: &'a [usize],
    pub(crate) resolution: &'a [f64],
}

impl Columns<'_> {
    /// The standard deviations, and the matrix of correlations.
    fn correlation(&self) -> (Vec<f64>, Matrix) {
        let (covariance, varying) = (lower_covariance(self.x, self.mean), self.varying);
        let deviations: Vec<f64> = varying.iter().map(|&j| covariance[(j, j)].sqrt()).collect();
        let correlation = Matrix::from_fn(varying.len(), varying.len(), |a, b| {
            let (a, b) = (a.max(b), a.min(b));
            covariance[(varying[a], varying[b])] / deviations[a] / deviations[b]
        });
        (deviations, correlation)
    }

    fn rounding(&self, deviations: &[f64]) -> Rounding {
        Rounding::new(self.x, self.varying, deviations, self.resolution)
    }

    /// Every direction that holds more than rounding error.
    pub(crate) fn all_directions(&self) -> Option<Principal> {
        let (deviations, correlation) = self.correlation();
        let (rounding, (variances, directions)) =
            (self.rounding(&deviations), symmetric_eigen(&correlation)?);
        let is_real = |&k: &usize| variances[k] > rounding.least_variance(directions.row(k));
        let kept: Vec<usize> = (0..variances.len()).filter(is_real).collect();
        let variances = kept.iter().map(|&k| variances[k]).collect();
        Some(Principal {
            deviations,
            variances,
            directions: directions.select_rows(&kept),
            rank: kept.len(),
        })
    }

    /// The `count` leading directions, where there are at least as many rows as columns.
    pub(crate) fn leading_from_correlation(&self, count: usize) -> Option<Principal> {
        let (deviations, mut correlation) = self.correlation();
        let (variances, directions) =
            leading_eigen(deviations.len(), count, |block| block * &correlation)?;
        self.rounding(&deviations).subtract_from(&mut correlation);
        Some(Principal {
            deviations,
            variances,
            directions,
            rank: positive_eigenvalues(&correlation),
        })
    }

    /// The `count` leading directions, where there are fewer rows than columns. The time is linear in
    /// the columns.
    pub(crate) fn leading_from_rows(&self, count: usize) -> Option<Principal> {
        let (rows, columns) = (self.x.rows(), self.varying.len());
        let centred = |a: usize, i| self.x.get(i, self.varying[a]) - self.mean[self.varying[a]];
        // A row of unit length for each column, so that their inner products are the correlations.
        let mut unit = Matrix::from_fn(columns, rows, centred);
        let mut deviations = Vec::with_capacity(columns);
        for column in unit.as_mut_slice().chunks_exact_mut(rows) {
            let length = dot(column, column).sqrt();
            column.iter_mut().for_each(|value| *value /= length);
            deviations.push(length / (rows as f64).sqrt());
        }
        let apply =
            |block: &Matrix| Matrix::product((block * &unit).view(), unit.view().transpose());
        let (variances, directions) = leading_eigen(columns, count, apply)?;
        // The samples' inner products have the same eigenvalues as the columns', but for zeros.
        let least = self.rounding(&deviations).least_variance_in_few_rows(rows);
        let mut products = Matrix::from_fn(rows, rows, |i, j| if i == j { -least } else { 0.0 });
        add_gram(products.view_mut(), unit.view(), 1.0);
        Some(Principal { deviations, variances, directions, rank: positive_eigenvalues(&products) })
    }
}
