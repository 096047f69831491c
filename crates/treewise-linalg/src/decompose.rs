//! Factorisations of small matrices, with faer's silent failures turned into `None`.

use faer::Side;
use faer::linalg::solvers::DenseSolveCore;
use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::Rng;

use crate::Matrix;
use crate::matmul::faer_runs_here;
use crate::pairs::pairs;
use crate::portable;

fn is_finite(a: &Matrix) -> bool {
    a.as_slice().iter().all(|v| v.is_finite())
}

/// The inverse and ln |det|, or `None` for a singular matrix.
pub fn inverse(a: &Matrix) -> Option<(Matrix, f64)> {
    let (inverse, log_det) = if faer_runs_here() {
        let (lu, log_det) = lu(a);
        (Matrix::from_view(lu.inverse().as_ref()), log_det)
    } else {
        portable::inverse(a)
    };
    (log_det.is_finite() && is_finite(&inverse)).then_some((inverse, log_det))
}

/// ln |det| alone, or `None` for a singular matrix.
pub fn log_abs_det(a: &Matrix) -> Option<f64> {
    let log_det = if faer_runs_here() { lu(a).1 } else { portable::inverse(a).1 };
    log_det.is_finite().then_some(log_det)
}

fn lu(a: &Matrix) -> (faer::linalg::solvers::PartialPivLu<f64>, f64) {
    let lu = a.view().partial_piv_lu();
    let log_det = (0..a.rows()).map(|i| lu.U()[(i, i)].abs().ln()).sum();
    (lu, log_det)
}

fn cholesky(a: &Matrix) -> Option<(faer::linalg::solvers::Llt<f64>, f64)> {
    // The transpose of a symmetric matrix is the same matrix in faer's own memory order.
    let llt = a.view().transpose().llt(Side::Lower).ok()?;
    let log_det = 2.0 * (0..a.rows()).map(|i| llt.L()[(i, i)].ln()).sum::<f64>();
    Some((llt, log_det))
}

/// ln det of a symmetric matrix, or `None` unless it is positive definite.
pub fn cholesky_log_det(a: &Matrix) -> Option<f64> {
    Some(if faer_runs_here() { cholesky(a)?.1 } else { portable::cholesky(a)?.1 })
}

/// The inverse and ln det of a symmetric matrix, or `None` unless it is positive definite.
pub fn cholesky_inverse(a: &Matrix) -> Option<(Matrix, f64)> {
    if !faer_runs_here() {
        return portable::cholesky(a).map(|(factor, log_det)| (factor.inverse(), log_det));
    }
    let (llt, log_det) = cholesky(a)?;
    Some((Matrix::from_view(llt.inverse().transpose()), log_det))
}

/// The eigenvalues of a symmetric matrix, largest first, and its eigenvectors as rows.
pub fn symmetric_eigen(a: &Matrix) -> Option<(Vec<f64>, Matrix)> {
    if !faer_runs_here() {
        return is_finite(a).then(|| portable::symmetric_eigen(a))?;
    }
    let eigen = is_finite(a).then(|| a.view().self_adjoint_eigen(Side::Lower).ok())??;
    let values = eigen.S().column_vector().iter().rev().copied().collect();
    Some((values, Matrix::from_view(eigen.U().transpose().reverse_rows())))
}

/// The number of positive eigenvalues, from the lower triangle of a symmetric matrix.
///
/// By Sylvester's law of inertia, the block-diagonal B of the factorisation L B Lᵀ has as many.
pub(crate) fn positive_eigenvalues(a: &Matrix) -> usize {
    if !faer_runs_here() {
        let (values, _) = portable::symmetric_eigen(a).unwrap_or_default();
        return values.iter().filter(|&&value| value > 0.0).count();
    }
    let factors = a.view().lblt(Side::Lower);
    let (diagonal, below) = (factors.B_diag(), factors.B_subdiag());
    // A block of two rows has one eigenvalue of each sign.
    let starts_block = |i: usize| below[i] != 0.0;
    let is_counted =
        |&i: &usize| starts_block(i) || (diagonal[i] > 0.0 && (i == 0 || !starts_block(i - 1)));
    (0..a.rows()).filter(is_counted).count()
}

/// The matrix with orthonormal rows that is closest to one no taller than it is wide.
pub fn nearest_orthogonal(a: &Matrix) -> Option<Matrix> {
    if !faer_runs_here() {
        return is_finite(a).then(|| portable::nearest_orthogonal(a))?.filter(is_finite);
    }
    let svd = is_finite(a).then(|| a.view().thin_svd().ok())??;
    Some(Matrix::product(svd.U(), svd.V().transpose()))
}

/// A draw from the uniform distribution on orthogonal matrices.
pub fn random_orthogonal(size: usize, rng: &mut Rng) -> Matrix {
    let normal = Matrix::from_fn(size, size, |_, _| rng.sample(StandardNormal));
    nearest_orthogonal(&normal).unwrap_or_else(|| Matrix::identity(size))
}

/// The rotation (I - A/2)⁻¹ (I + A/2) for the skew matrix A whose entries above the diagonal are
/// `length` times `angles`, row by row. The rotation agrees with exp A to second order.
pub fn rotation(size: usize, angles: &[f64], length: f64) -> Option<Matrix> {
    let mut shifted = Matrix::identity(size);

    for ((i, j), angle) in pairs(size).zip(angles) {
        shifted[(i, j)] = -0.5 * length * angle;
        shifted[(j, i)] = 0.5 * length * angle;
    }
    let (inverse, _) = inverse(&shifted)?;
    Some(Matrix::from_fn(size, size, |i, j| 2.0 * inverse[(i, j)] - f64::from(i == j)))
}

#[cfg(test)]
mod tests {
    use treewise_core::internal::random_stream;

    use super::*;

    fn assert_close(a: &Matrix, b: &Matrix, bound: f64) {
        assert!(a.as_slice().iter().zip(b.as_slice()).all(|(a, b)| (a - b).abs() < bound));
    }

    #[test]
    fn a_singular_matrix_has_no_inverse() {
        assert!(inverse(&Matrix::from_fn(3, 3, |i, _| i as f64)).is_none());
        assert!(cholesky_inverse(&Matrix::from_fn(2, 2, |i, j| (1 + (i ^ j)) as f64)).is_none());
    }

    #[test]
    fn factorisations_recover_a_known_spectrum() {
        let q = random_orthogonal(5, &mut random_stream(0, 0));
        let a = &q.transpose() * &Matrix::from_fn(5, 5, |i, j| (5 - i) as f64 * q[(i, j)]);
        let (values, vectors) = symmetric_eigen(&a).unwrap();
        for (i, value) in values.iter().enumerate() {
            assert!((value - (5 - i) as f64).abs() < 1e-12);
            assert!((crate::matrix::dot(vectors.row(i), q.row(i)).abs() - 1.0).abs() < 1e-12);
        }
        for (inverse, log_det) in [inverse(&a).unwrap(), cholesky_inverse(&a).unwrap()] {
            assert_close(&(&inverse * &a), &Matrix::identity(5), 1e-12);
            assert!((log_det - 120f64.ln()).abs() < 1e-12);
        }
        assert!((log_abs_det(&a).unwrap() - 120f64.ln()).abs() < 1e-12);
    }

    #[test]
    fn the_portable_factorisations_agree_with_faers() {
        for size in [1, 2, 9, 40] {
            let rng = &mut random_stream(size as u64, 0);
            let mut normal =
                |rows, columns| Matrix::from_fn(rows, columns, |_, _| rng.sample(StandardNormal));
            let (square, wide) = (normal(size, size), normal(size, size + 3));
            let (want, found) = (inverse(&square).unwrap(), portable::inverse(&square));
            assert_close(&found.0, &want.0, 1e-9);
            assert!((found.1 - want.1).abs() < 1e-10);

            let gram = &wide * &wide.transpose();
            let (want, found) =
                (cholesky_inverse(&gram).unwrap(), portable::cholesky(&gram).unwrap());
            assert_close(&found.0.inverse(), &want.0, 1e-9);
            assert!((found.1 - want.1).abs() < 1e-10);

            let (want, found) =
                (symmetric_eigen(&square).unwrap(), portable::symmetric_eigen(&square).unwrap());
            for k in 0..size {
                assert!((found.0[k] - want.0[k]).abs() < 1e-12);
                assert!(
                    (crate::matrix::dot(found.1.row(k), want.1.row(k)).abs() - 1.0).abs() < 1e-12
                );
            }
            assert_eq!(
                positive_eigenvalues(&square),
                want.0.iter().filter(|&&value| value > 0.0).count()
            );
            assert_close(
                &portable::nearest_orthogonal(&wide).unwrap(),
                &nearest_orthogonal(&wide).unwrap(),
                1e-12,
            );
        }
        assert!(!portable::inverse(&Matrix::from_fn(3, 3, |i, _| i as f64)).1.is_finite());
        assert!(portable::cholesky(&Matrix::from_fn(2, 2, |i, j| (1 + (i ^ j)) as f64)).is_none());
    }

    #[test]
    fn a_small_rotation_turns_by_its_angle() {
        let (sin, cos) = 0.01f64.sin_cos();
        let want = Matrix::from_vec(vec![cos, sin, -sin, cos], 2, 2).unwrap();
        assert_close(&rotation(2, &[0.02], 0.5).unwrap(), &want, 1e-7);
    }
}
