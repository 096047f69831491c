//! Factorisations by plain loops, for the processors on which faer's cannot run.

use treewise_core::internal::SortByNumber;

use crate::Matrix;
use crate::matrix::{add_scaled, dot, normalise};
use crate::pairs::pairs;
use crate::semidefinite::Semidefinite;

/// Jacobi's method converges quadratically, in about ten sweeps.
const MOST_SWEEPS: usize = 60;

/// Two different rows, to change.
fn two_rows(a: &mut Matrix, i: usize, j: usize) -> [&mut [f64]; 2] {
    let ranges = [i, j].map(|row| row * a.columns()..(row + 1) * a.columns());
    a.as_mut_slice().get_disjoint_mut(ranges).expect("the rows differ")
}

/// The inverse and ln |det|, by Gauss-Jordan elimination. A singular matrix gives numbers that are
/// not finite.
pub(crate) fn inverse(a: &Matrix) -> (Matrix, f64) {
    let (size, mut log_det) = (a.rows(), 0.0);
    let beside_identity = |i, j| if j < size { a[(i, j)] } else { f64::from(i + size == j) };
    let mut both = Matrix::from_fn(size, 2 * size, beside_identity);
    for k in 0..size {
        let largest = (k..size).max_by(|&i, &j| both[(i, k)].abs().total_cmp(&both[(j, k)].abs()));
        if let Some(row) = largest.filter(|&row| row != k) {
            let [upper, lower] = two_rows(&mut both, k, row);
            upper.swap_with_slice(lower);
        }
        let pivot = both[(k, k)];
        log_det += pivot.abs().ln();
        both.row_mut(k).iter_mut().for_each(|entry| *entry /= pivot);
        for i in (0..size).filter(|&i| i != k) {
            let [row, pivot_row] = two_rows(&mut both, i, k);
            add_scaled(row, -row[k], pivot_row);
        }
    }
    (Matrix::from_fn(size, size, |i, j| both[(i, size + j)]), log_det)
}

/// The factor and ln det of a symmetric matrix, or `None` unless it is positive definite.
pub(crate) fn cholesky(a: &Matrix) -> Option<(Semidefinite, f64)> {
    let factor = Semidefinite::new(a.clone());
    let log_det = 2.0 * (0..a.rows()).map(|i| factor.lower()[(i, i)].ln()).sum::<f64>();
    log_det.is_finite().then_some((factor, log_det))
}

/// Rotates pairs of rows of `a` until all are orthogonal (the one-sided Jacobi method). Returns the
/// orthogonal matrix that was applied.
fn orthogonalise_rows(a: &mut Matrix) -> Option<Matrix> {
    let mut applied = Matrix::identity(a.rows());
    let rounding = 2.0 * f64::EPSILON * (a.columns() as f64).sqrt();
    for _ in 0..MOST_SWEEPS {
        let mut has_turned = false;
        for (i, j) in pairs(a.rows()) {
            let [first, second, cross] =
                [(i, i), (j, j), (i, j)].map(|(u, v)| dot(a.row(u), a.row(v)));
            if cross.abs() <= rounding * (first * second).sqrt() {
                continue;
            }
            let (sin, cos) = (0.5 * (2.0 * cross / (first - second)).atan()).sin_cos();
            for [upper, lower] in [two_rows(a, i, j), two_rows(&mut applied, i, j)] {
                for (x, y) in upper.iter_mut().zip(lower) {
                    (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x);
                }
            }
            has_turned = true;
        }
        if !has_turned {
            return Some(applied);
        }
    }
    None
}

/// The eigenvalues, largest first, and the eigenvectors as rows, from the lower triangle of `a`.
pub(crate) fn symmetric_eigen(a: &Matrix) -> Option<(Vec<f64>, Matrix)> {
    let (size, entry) = (a.rows(), |i: usize, j: usize| a[(i.max(j), i.min(j))]);
    let row_sums = (0..size).map(|i| (0..size).map(|j| entry(i, j).abs()).sum());
    // No eigenvalue lies beyond the largest row sum, so this shift makes them all positive. They
    // are then the singular values.
    let bound = 2.0 * row_sums.fold(f64::MIN_POSITIVE, f64::max);
    let mut shifted = Matrix::from_fn(size, size, |i, j| entry(i, j) / bound + f64::from(i == j));
    let vectors = orthogonalise_rows(&mut shifted)?;
    let images = &vectors * &Matrix::from_fn(size, size, entry);
    let values: Vec<f64> = (0..size).map(|k| dot(vectors.row(k), images.row(k))).collect();
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_falling(|&i| values[i]);
    Some((order.iter().map(|&k| values[k]).collect(), vectors.select_rows(&order)))
}

/// The nearest matrix with orthonormal rows. Dependent rows may give numbers that are not finite.
pub(crate) fn nearest_orthogonal(a: &Matrix) -> Option<Matrix> {
    let mut rows = a.clone();
    let applied = orthogonalise_rows(&mut rows)?;
    (0..rows.rows()).for_each(|k| normalise(rows.row_mut(k)));
    Some(&applied.transpose() * &rows)
}
