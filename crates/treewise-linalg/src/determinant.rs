//! ln |det W| and its gradient while a few rows of W move.

use crate::Matrix;
use crate::decompose::inverse;
use crate::matrix::{add_scaled, dot};

/// Tracks ln |det W|. Moving the same k rows again costs O(k² m) instead of O(m³).
#[derive(Clone, Debug)]
pub struct Determinant {
    /// The gradient W⁻ᵀ and ln |det W| when W was last factorised, unless it was singular.
    base: Option<(Matrix, f64)>,
    /// The rows that have moved since that factorisation.
    moved: Vec<usize>,
    /// The inverse and ln |det| of the moved rows times their columns of the base's inverse.
    change: Option<(Matrix, f64)>,
}

impl Determinant {
    /// Factorises `w`.
    pub fn new(w: &Matrix) -> Self {
        let change = Some((Matrix::default(), 0.0));
        Self { base: inverse(&w.transpose()), moved: Vec::new(), change }
    }

    /// Follows a change in the listed rows of `w`.
    pub fn update(&mut self, w: &Matrix, rows: &[usize]) {
        let same_rows = self.moved.is_empty() || self.moved == rows;
        match &self.base {
            Some((base, _)) if same_rows && 2 * rows.len() <= w.rows() => {
                let entry = |i: usize, j: usize| dot(w.row(rows[i]), base.row(rows[j]));
                self.change = inverse(&Matrix::from_fn(rows.len(), rows.len(), entry));
                rows.clone_into(&mut self.moved);
            }
            _ => *self = Self::new(w),
        }
    }

    /// ln |det W|, which is -∞ for a singular W.
    pub fn log_abs(&self) -> f64 {
        match (&self.base, &self.change) {
            (Some((_, base)), Some((_, change))) => base + change,
            _ => f64::NEG_INFINITY,
        }
    }

    /// Adds `factor` times the gradient of ln |det W| in row `rows[k]` to row k of `gradient`.
    pub fn add_gradient(&mut self, w: &Matrix, rows: &[usize], factor: f64, gradient: &mut Matrix) {
        if !self.moved.is_empty() && self.moved != rows {
            *self = Self::new(w);
        }
        let (Some((base, _)), Some((change, _))) = (&self.base, &self.change) else { return };
        for (k, &row) in rows.iter().enumerate() {
            if self.moved.is_empty() {
                add_scaled(gradient.row_mut(k), factor, base.row(row));
            }
            for (l, &moved) in self.moved.iter().enumerate() {
                add_scaled(gradient.row_mut(k), factor * change[(l, k)], base.row(moved));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn updates_agree_with_a_fresh_factorisation() {
        let mut w = Matrix::from_fn(6, 6, |i, j| ((i * i + 3 * j * i + j) as f64).sin());
        let mut tracked = Determinant::new(&w);
        for (step, rows) in [[4, 1], [4, 1], [0, 2], [0, 2]].iter().enumerate() {
            for &i in rows {
                w[(i, (i + step) % 6)] += 0.7;
            }
            tracked.update(&w, rows);
            let (inverse, log_det) = inverse(&w).unwrap();
            assert!((tracked.log_abs() - log_det).abs() < 1e-10);
            let mut gradient = Matrix::zeros(2, 6);
            tracked.add_gradient(&w, rows, 1.0, &mut gradient);
            for (k, &i) in rows.iter().enumerate() {
                assert!((0..6).all(|j| (gradient[(k, j)] - inverse[(j, i)]).abs() < 1e-9));
            }
        }
    }
}
