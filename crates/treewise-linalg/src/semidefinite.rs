//! Cholesky's factorisation for normal equations, whose columns may depend on each other.

use crate::Matrix;
use crate::matrix::{add_scaled, dot};

/// A pivot under this share of its diagonal entry is rounding error.
const ALIASED: f64 = 1e-13;

/// The lower Cholesky factor of a positive semidefinite matrix.
///
/// A column that is a combination of earlier ones is aliased: it gets zero in every solution.
///
/// faer's pivoted Cholesky does not serve, because it reorders the columns. Callers solve in the
/// leading columns alone, read each row as a regression on the rows before, and keep the first of
/// two aliased columns.
#[derive(Clone, Debug)]
pub struct Semidefinite(Matrix);

impl Semidefinite {
    /// Factorises the lower triangle of `a`.
    pub fn new(mut a: Matrix) -> Self {
        let size = a.rows();
        for i in 0..size {
            let (done, rest) = a.as_mut_slice().split_at_mut(i * size);
            let row = &mut rest[..size];
            for (j, earlier) in done.chunks_exact(size).enumerate() {
                let left = row[j] - dot(&row[..j], &earlier[..j]);
                row[j] = if earlier[j] > 0.0 { left / earlier[j] } else { 0.0 };
            }
            let pivot = row[i] - dot(&row[..i], &row[..i]);
            row[i] = if pivot > ALIASED * row[i] + 1e-200 { pivot.sqrt() } else { 0.0 };
            row[i + 1..].fill(0.0);
        }
        Self(a)
    }

    /// The factor, with zero on the diagonal for each aliased column.
    pub fn lower(&self) -> &Matrix {
        &self.0
    }

    /// Solves L x = b in place, in the first `b.len()` rows and columns.
    pub fn solve_lower(&self, b: &mut [f64]) {
        for i in 0..b.len() {
            let row = self.0.row(i);
            b[i] = if row[i] > 0.0 { (b[i] - dot(&row[..i], &b[..i])) / row[i] } else { 0.0 };
        }
    }

    /// Solves Lᵀ x = b in place, in the first `b.len()` rows and columns.
    pub fn solve_upper(&self, b: &mut [f64]) {
        for i in (0..b.len()).rev() {
            let row = self.0.row(i);
            let value = if row[i] > 0.0 { b[i] / row[i] } else { 0.0 };
            add_scaled(&mut b[..i], -value, &row[..i]);
            b[i] = value;
        }
    }

    /// A⁻¹, as [`Self::solve`] gives it.
    pub fn inverse(&self) -> Matrix {
        let mut inverse = Matrix::identity(self.lower().rows());
        (0..inverse.rows()).for_each(|j| self.solve(inverse.row_mut(j)));
        inverse
    }

    /// Solves A x = b in place.
    pub fn solve(&self, b: &mut [f64]) {
        self.solve_lower(b);
        self.solve_upper(b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_column_gets_zero_and_the_rest_is_solved() {
        let x = Matrix::from_fn(20, 4, |i, j| ((i * [1, 2, 1, 5][j]) as f64).sin());
        let gram = &x.transpose() * &x;
        let mut b: Vec<f64> = (0..4).map(|j| dot(gram.row(j), &[1.0, 2.0, 3.0, 4.0])).collect();
        Semidefinite::new(gram).solve(&mut b);
        assert!(b.iter().zip([4.0, 2.0, 0.0, 4.0]).all(|(a, b)| (a - b).abs() < 1e-12), "{b:?}");
    }
}
