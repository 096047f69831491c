//! Passes over a flat grid of cells whose spacing is the bandwidth.

use std::ops::Range;

use treewise_linalg::internal::{Lanes, Simd};

/// Weights at distances 0, 1 and 2. With the quadratic spline that bins the samples, they make a
/// kernel with the unit Gaussian's variance and kurtosis.
const TAPS: [f32; 3] = [0.490_625, 0.214_583_33, 0.040_104_166];
/// How far [`smooth`] reaches, in cells.
pub(super) const REACH: usize = TAPS.len() - 1;
/// Stands in for an empty cell under the logarithm.
const LEAST_SHARE: f32 = 1e-20;

/// Sets `cells` of `out` to those of `grid`, smoothed along the axis whose step is `stride`.
#[inline(always)]
pub(super) fn smooth<S: Simd>(
    simd: S,
    grid: &[f32],
    stride: usize,
    cells: Range<usize>,
    out: &mut [f32],
) {
    let shifted = |k: usize| {
        S::as_simd_f32s(&grid[cells.start + k * stride - REACH * stride..][..cells.len()]).0
    };
    let out = S::as_mut_simd_f32s(&mut out[cells.clone()]).0;
    let count = out.len();
    let rows =
        [shifted(0), shifted(1), shifted(2), shifted(3), shifted(4)].map(|row| &row[..count]);
    for (at, out) in out.iter_mut().enumerate() {
        let near = Lanes::new(simd, rows[1][at]) + Lanes::new(simd, rows[3][at]);
        let far = Lanes::new(simd, rows[0][at]) + Lanes::new(simd, rows[4][at]);
        *out = Lanes::new(simd, rows[2][at])
            .mul_add(TAPS[0], near.mul_add(TAPS[1], far * TAPS[2]))
            .raw;
    }
}

/// The entropy of cells that hold `count` samples. Each is replaced by the derivative in it, less
/// a constant.
#[inline(always)]
pub(super) fn take_entropy<S: Simd>(simd: S, cells: &mut [f32], count: usize) -> f64 {
    let (share, mut entropy) = ((count as f32).recip(), 0.0);
    for cells in cells.chunks_mut(512) {
        let mut sum = Lanes::splat(simd, 0.0);
        for cell in S::as_mut_simd_f32s(cells).0 {
            let mass = Lanes::new(simd, *cell);
            let slope = mass.mul_add(share, LEAST_SHARE).ln() * -share;
            sum = mass.mul_add(slope, sum);
            *cell = slope.raw;
        }
        entropy += sum.sum();
    }
    entropy
}

/// The quadratic spline's weights on three cells, for a sample `offset` from the middle one.
#[inline(always)]
pub(super) fn spline<S: Simd>(offset: Lanes<S>) -> [Lanes<S>; 3] {
    let even = (offset * offset).mul_add(0.5, 0.125);
    [offset.mul_add(-0.5, even), even.mul_add(-2.0, 1.0), offset.mul_add(0.5, even)]
}

/// The value and slope at `offset` of the spline through three cells.
#[inline(always)]
pub(super) fn interpolate<S: Simd>(
    [left, middle, right]: [Lanes<S>; 3],
    offset: Lanes<S>,
) -> [Lanes<S>; 2] {
    let (bend, rise) = ((left - middle) + (right - middle), (right - left) * 0.5);
    let slope = bend.mul_add(offset, rise);
    [((slope + rise) * 0.5).mul_add(offset, bend.mul_add(0.125, middle)), slope]
}
