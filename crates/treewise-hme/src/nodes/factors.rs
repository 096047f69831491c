//! Covariances that a few factors explain: probabilistic principal components (Tipping and Bishop
//! 1999) and canonical correlation (Bach and Jordan 2005). Both have a closed-form maximum.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, dot, symmetric_eigen};

use crate::base::covariance::Covariance;

/// The most likely loadings for rows of this `covariance`: a row for each column, and a column for
/// each factor, strongest first. The other kinds have none.
pub(crate) fn loadings(kind: Covariance, covariance: &Matrix) -> Option<Matrix> {
    let size = covariance.rows();
    match kind {
        Covariance::Principal { factors } => {
            let (values, axes) = symmetric_eigen(covariance)?;
            let noise = values[factors..].iter().sum::<f64>() / (size - factors) as f64;
            let length = |k: usize| (values[k] - noise).max(0.0).sqrt();
            Some(Matrix::from_fn(size, factors, |j, k| axes[(k, j)] * length(k)))
        }
        Covariance::Canonical { first, factors } => {
            let part = |(top, rows), (left, columns)| {
                Matrix::from_fn(rows, columns, |i, j| covariance[(top + i, left + j)])
            };
            let sets = [(0, first), (first, size - first)];
            let roots = sets.map(|set| Semidefinite::new(part(set, set)));
            let mut white = part(sets[1], sets[0]);
            for root in &roots {
                (0..white.rows()).for_each(|i| root.solve_lower(white.row_mut(i)));
                white = white.transpose();
            }
            let (squares, axes) = symmetric_eigen(&(&white.transpose() * &white))?;
            let left = roots[0].lower() * &axes.transpose();
            let right = &(roots[1].lower() * &white) * &axes.transpose();
            let root = |k: usize| squares[k].max(1e-200).powf(0.25);
            Some(Matrix::from_fn(size, factors, |j, k| match j.checked_sub(first) {
                None => left[(j, k)] * root(k),
                Some(j) => right[(j, k)] / root(k),
            }))
        }
        _ => None,
    }
}

/// The most likely covariance of this `kind` for rows of this `covariance`.
pub(crate) fn structured(kind: Covariance, covariance: Matrix) -> Matrix {
    let Some(loadings) = loadings(kind, &covariance) else { return covariance };
    let (size, shared) = (covariance.rows(), |i, j| dot(loadings.row(i), loadings.row(j)));
    let noise = (0..size).map(|j| covariance[(j, j)] - shared(j, j)).sum::<f64>() / size as f64;
    Matrix::from_fn(size, size, |i, j| match kind {
        Covariance::Canonical { first, .. } if (i < first) == (j < first) => covariance[(i, j)],
        _ => shared(i, j) + f64::from(i == j) * noise,
    })
}

/// How many fewer free parameters than a full covariance of `size` columns this `kind` has.
pub(crate) fn constraints(kind: Covariance, size: usize) -> usize {
    match kind {
        Covariance::Principal { factors } => (size - factors) * (size - factors + 1) / 2 - 1,
        Covariance::Canonical { first, factors } => (first - factors) * (size - first - factors),
        _ => 0,
    }
}
