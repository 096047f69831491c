//! The matrix product, on any processor.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};

/// Whether this processor can run faer's matrix product, which all its factorisations use.
///
/// Having found one of AVX2 and FMA, that product runs instructions of both. Some virtual machines,
/// and AMD's Piledriver, have only one.
pub(crate) fn faer_runs_here() -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    return is_x86_feature_detected!("avx2") == is_x86_feature_detected!("fma");
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    true
}

/// Sets `out` to `left` times `right`.
pub(crate) fn multiply(mut out: MatMut<'_, f64>, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    if faer_runs_here() {
        return faer::linalg::matmul::matmul(out, Accum::Replace, left, right, 1.0, Par::Seq);
    }
    out.fill(0.0);
    add_product_by_loops(out, left, right, 1.0);
}

/// Adds `weight` times the inner products of the columns of `rows` to the lower triangle of `out`.
/// Entries above the diagonal are left in no useful state.
pub(crate) fn add_gram(out: MatMut<'_, f64>, rows: MatRef<'_, f64>, weight: f64) {
    use BlockStructure::{Rectangular, TriangularUpper};
    let (out, left) = (out.transpose_mut(), rows.transpose());
    if faer_runs_here() {
        triangular::matmul(
            out,
            TriangularUpper,
            Accum::Add,
            left,
            Rectangular,
            rows,
            Rectangular,
            weight,
            Par::Seq,
        );
    } else {
        add_product_by_loops(out, left, rows, weight);
    }
}

fn add_product_by_loops(
    mut out: MatMut<'_, f64>,
    left: MatRef<'_, f64>,
    right: MatRef<'_, f64>,
    weight: f64,
) {
    // The copy is stored row by row, so that the inner loop vectorises.
    let packed: Vec<f64> = right.row_iter().flat_map(|row| row.iter().copied()).collect();
    let mut sums = vec![0.0; right.ncols()];
    for i in 0..left.nrows() {
        sums.fill(0.0);
        for (factor, row) in left.row(i).iter().zip(packed.chunks_exact(right.ncols().max(1))) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
        }
        sums.iter().enumerate().for_each(|(j, sum)| out[(i, j)] += weight * sum);
    }
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;

    #[test]
    fn the_loops_give_the_product() {
        for (rows, depth, columns) in [(1, 1, 1), (3, 0, 2), (2, 3, 0), (7, 19, 5)] {
            let left = Mat::from_fn(rows, depth, |i, k| (i + 2 * k) as f64);
            let right = Mat::from_fn(columns, depth, |j, k| j as f64 - (k * k) as f64);
            let mut out = Mat::from_fn(rows, columns, |_, _| 1.0);
            add_product_by_loops(out.as_mut(), left.as_ref(), right.transpose(), 0.5);
            let entry = |i, j| (0..depth).map(|k| left[(i, k)] * right[(j, k)]).sum::<f64>();
            assert_eq!(out, Mat::from_fn(rows, columns, |i, j| 1.0 + 0.5 * entry(i, j)));
        }
    }
}
