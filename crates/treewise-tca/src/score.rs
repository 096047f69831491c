//! How well a separation suits rows that it did not see.

use treewise_linalg::internal::{cholesky_log_det, dot};

use crate::{Entropy, Matrix, Samples, Separation, TcaError};

impl Separation {
    /// The mean log density of the rows of `x`, as independent samples, under this W and this forest.
    /// The score is minus the components' entropies, plus the edges' mutual information, plus ln |det W|.
    ///
    /// A separation holds no densities, so those terms are kernel estimates from `x` itself. With
    /// fewer components than columns, the score compares only models of the same subspace.
    pub fn score(&self, x: Samples<'_>) -> Result<f64, TcaError> {
        let components = self.transform(x)?;
        let entropy = |members: &[usize]| {
            let columns =
                Matrix::from_fn(x.rows(), members.len(), |i, k| components[(i, members[k])]);
            Entropy::kde().of(columns.samples())
        };
        let singles =
            (0..self.components()).map(|u| entropy(&[u])).collect::<Result<Vec<_>, _>>()?;
        let mut score = -singles.iter().sum::<f64>();
        for &(u, v) in self.forest().edges() {
            score += singles[u] + singles[v] - entropy(&[u, v])?;
        }
        Ok(score - log_volume(self.mixing())?)
    }
}

/// The logarithm of the volume that `mixing` gives a unit cube of components. It is taken without
/// the columns' units, which may differ past all precision.
pub(crate) fn log_volume(mixing: &Matrix) -> Result<f64, TcaError> {
    let (width, mut mixing, mut of_units) = (mixing.columns(), mixing.clone(), 0.0);
    for row in mixing.as_mut_slice().chunks_exact_mut(width) {
        let size = dot(row, row).sqrt();
        if size > 0.0 {
            row.iter_mut().for_each(|weight| *weight /= size);
            of_units += size.ln();
        }
    }
    let log_det = cholesky_log_det(&(&mixing.transpose() * &mixing));
    Ok(of_units + 0.5 * log_det.ok_or(TcaError::Degenerate)?)
}
