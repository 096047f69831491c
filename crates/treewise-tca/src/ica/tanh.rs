//! The one pass over the data that FastICA and Picard share.

use std::ops::Range;

use treewise_linalg::internal::{
    BLOCK, Isa, Lanes, Signals, Simd, add_combinations, add_inner_products, add_scaled, dispatch,
    lanes_mut, ordered_sum, threaded_product,
};

use crate::Matrix;

/// The mean of ln cosh over a standard Gaussian.
pub(super) const GAUSSIAN_LOG_COSH: f64 = 0.374_567;

/// Means over the samples of functions of the components y = W z.
pub(crate) struct TanhMoments {
    /// Of tanh(yᵤ) yᵥ.
    pub(crate) cross: Matrix,
    /// Of tanh′(yᵤ).
    pub(crate) slopes: Vec<f64>,
    /// Of ln cosh(yᵤ), if it was asked for.
    pub(crate) log_cosh: Vec<f64>,
}

#[inline(always)]
pub(crate) fn tanh<S: Simd>(simd: S, y: Lanes<S>) -> Lanes<S> {
    Lanes::splat(simd, 2.0) / ((y.max(-15.0).min(15.0) * -2.0).exp() + 1.0) - 1.0
}

/// Replaces each value by its tanh, and returns the sums of their squares and of ln cosh.
#[inline(always)]
fn apply_tanh<S: Simd>(simd: S, values: &mut [f32], with_log_cosh: bool) -> [f64; 2] {
    let [mut squares, mut log_cosh] = [Lanes::splat(simd, 0.0); 2];
    for value in lanes_mut(simd, values) {
        let y = Lanes::new(simd, *value);
        let tanh = tanh(simd, y);
        squares = tanh.mul_add(tanh, squares);
        if with_log_cosh {
            log_cosh += y.abs() - (tanh.abs() + 1.0).ln();
        }
        *value = tanh.raw;
    }
    [squares.sum(), log_cosh.sum()]
}

const TASK_VALUES: usize = 1 << 16;

pub(crate) fn tanh_moments(white: &Signals, w: &Matrix, with_log_cosh: bool) -> TanhMoments {
    let (isa, size) = (Isa::best(), w.rows());
    let weights: Vec<f32> = w.as_slice().iter().map(|&weight| weight as f32).collect();
    let part = |range: Range<usize>| {
        let (mut sums, mut components) =
            (vec![0.0; size * (size + 2)], Signals::zeros(size, BLOCK));
        let (cross, rest) = sums.split_at_mut(size * size);
        for start in range.clone().step_by(BLOCK) {
            let block = white.block(start..range.end.min(start + BLOCK));
            let length = block.get(0).len();
            let mut rows: Vec<&mut [f32]> =
                components.iter_mut().map(|row| &mut row[..length]).collect();
            rows.iter_mut().for_each(|row| row.fill(0.0));
            add_combinations(isa, &weights, block, &mut rows);
            for (row, sums) in rows.iter_mut().zip(rest.chunks_exact_mut(2)) {
                add_scaled(
                    sums,
                    1.0,
                    &dispatch!(isa, simd => apply_tanh(simd, row, with_log_cosh)),
                );
            }
            add_inner_products(isa, components.block(0..length), block, cross);
        }
        sums
    };
    // Enough tasks for many cores, unless they would be too short to repay handing over.
    let task_rows = BLOCK * (TASK_VALUES / (size * BLOCK)).clamp(1, 8);
    let mut sums =
        ordered_sum(white.samples(), task_rows, part, |all, part| add_scaled(all, 1.0, &part));
    sums.iter_mut().for_each(|sum| *sum /= white.samples() as f64);
    let (slopes, log_cosh) =
        sums[size * size..].chunks_exact(2).map(|sums| (1.0 - sums[0], sums[1])).unzip();
    let with_white = Matrix::from_fn(size, size, |u, j| sums[u * size + j]);
    TanhMoments { cross: threaded_product(&with_white, &w.transpose()), slopes, log_cosh }
}
