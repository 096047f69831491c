//! Columns of `f64` for one block of rows, and the products that regressions need of them.
//!
//! Kernels work on whole registers, so `length` is always a multiple of [`STRIP_PAD`].

use std::ops::{Deref, DerefMut};

use pulp::Simd;

use crate::dispatch;
use crate::lanes::Isa;

/// Rows in a block.
pub const STRIP: usize = 256;
/// Numbers in the widest register.
pub const STRIP_PAD: usize = 8;
/// Products are taken for this many columns by this many, which fills AVX2's registers.
const TILE: usize = 3;

/// One column of a block. Its spare cache line keeps columns out of each other's cache sets.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Strip([f64; STRIP], [f64; STRIP_PAD]);

impl Strip {
    /// All zeros.
    pub const ZERO: Self = Self([0.0; STRIP], [0.0; STRIP_PAD]);
}

impl Deref for Strip {
    type Target = [f64; STRIP];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Strip {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

#[inline(always)]
pub(crate) fn registers<S: Simd>(strip: &Strip) -> &[S::f64s] {
    S::as_simd_f64s(&strip[..]).0
}

/// Sets `out` to the sum of `columns` times `factors`.
pub fn combine_strips(isa: Isa, columns: &[Strip], factors: &[f64], out: &mut [f64]) {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(
        simd: S,
        columns: &[Strip],
        factors: &[f64],
        first: usize,
    ) -> [S::f64s; N] {
        let mut sums = [simd.splat_f64s(0.0); N];
        for (column, &factor) in columns.iter().zip(factors) {
            let values = &registers::<S>(column)[first..first + N];
            for k in 0..N {
                sums[k] = simd.mul_add_e_f64s(values[k], simd.splat_f64s(factor), sums[k]);
            }
        }
        sums
    }
    dispatch!(isa, simd => {
        #[inline(always)]
        fn all<S: Simd>(simd: S, columns: &[Strip], factors: &[f64], out: &mut [f64]) {
            let (runs, rest) = S::as_mut_simd_f64s(out).0.as_chunks_mut::<4>();
            for (k, out) in runs.iter_mut().enumerate() {
                *out = run(simd, columns, factors, 4 * k);
            }
            for (k, out) in rest.iter_mut().enumerate() {
                [*out] = run(simd, columns, factors, 4 * runs.len() + k);
            }
        }
        all(simd, columns, factors, out)
    });
}

/// Adds the inner product of `left[i]` and `right[j]` to `out[i * stride + j]`.
#[inline(always)]
fn add_tile<S: Simd, const I: usize, const J: usize>(
    simd: S,
    left: &[Strip],
    right: &[Strip],
    length: usize,
    out: &mut [f64],
    stride: usize,
) {
    let (left, right) = (&left[..I], &right[..J]);
    let mut sums = [[simd.splat_f64s(0.0); J]; I];
    for k in 0..length.min(STRIP) / S::F64_LANES {
        for i in 0..I {
            let a = registers::<S>(&left[i])[k];
            for j in 0..J {
                let b = registers::<S>(&right[j])[k];
                sums[i][j] = simd.mul_add_e_f64s(a, b, sums[i][j]);
            }
        }
    }
    for i in 0..I {
        let out = &mut out[i * stride..][..J];
        for j in 0..J {
            out[j] += simd.reduce_sum_f64s(sums[i][j]);
        }
    }
}

#[inline(always)]
fn add_band<S: Simd, const I: usize>(
    simd: S,
    left: &[Strip],
    right: &[Strip],
    length: usize,
    out: &mut [f64],
    stride: usize,
) {
    for (k, right) in right.chunks(TILE).enumerate() {
        let out = &mut out[k * TILE..];
        match right.len() {
            1 => add_tile::<S, I, 1>(simd, left, right, length, out, stride),
            2 => add_tile::<S, I, 2>(simd, left, right, length, out, stride),
            _ => add_tile::<S, I, TILE>(simd, left, right, length, out, stride),
        }
    }
}

/// Adds the inner product of `weights` and each of `columns` to `out`.
pub fn add_weighted_sums(
    isa: Isa,
    columns: &[Strip],
    weights: &Strip,
    length: usize,
    out: &mut [f64],
) {
    let weights = std::slice::from_ref(weights);
    dispatch!(isa, simd => add_band::<_, 1>(simd, weights, columns, length, out, 0));
}

/// The inner product of two strips.
pub fn strip_dot(isa: Isa, a: &Strip, b: &Strip, length: usize) -> f64 {
    let mut sum = [0.0];
    add_weighted_sums(isa, std::slice::from_ref(a), b, length, &mut sum);
    sum[0]
}

/// Adds the weighted inner product of columns i and j to `out[i * stride + j]`, for j ≤ i.
/// Entries above the diagonal are left in no useful state.
pub fn add_weighted_gram(
    isa: Isa,
    columns: &[Strip],
    weights: &[f64],
    scratch: &mut [Strip; TILE],
    out: &mut [f64],
    stride: usize,
) {
    let length = weights.len();
    dispatch!(isa, simd => for (k, band) in columns.chunks(TILE).enumerate() {
        for (scaled, column) in scratch.iter_mut().zip(band) {
            for ((scaled, value), weight) in scaled.iter_mut().zip(column.iter()).zip(weights) {
                *scaled = value * weight;
            }
        }
        let earlier = &columns[..k * TILE + band.len()];
        let out = &mut out[k * TILE * stride..];
        match band.len() {
            1 => add_band::<_, 1>(simd, scratch, earlier, length, out, stride),
            2 => add_band::<_, 2>(simd, scratch, earlier, length, out, stride),
            _ => add_band::<_, TILE>(simd, scratch, earlier, length, out, stride),
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_match_scalar_loops_on_every_instruction_set() {
        let value = |j: usize, i: usize| ((3 * j + i * (j + 1)) as f64).sin();
        let strips: Vec<_> =
            (0..9).map(|j| Strip(std::array::from_fn(|i| value(j, i)), [0.0; 8])).collect();
        let (weights, close) = (&strips[8], |a: f64, b: f64| assert!((a - b).abs() < 1e-11));
        for isa in Isa::supported() {
            for (count, length) in [(1, 8), (2, 40), (4, 256), (8, 72)] {
                let (columns, mut combined) = (&strips[..count], Strip::ZERO);
                let (mut gram, mut sums) = (vec![0.0; count * count], vec![0.0; count]);
                let scratch = &mut [Strip::ZERO; TILE];
                add_weighted_gram(isa, columns, &weights[..length], scratch, &mut gram, count);
                add_weighted_sums(isa, columns, weights, length, &mut sums);
                combine_strips(isa, columns, &weights[..count], &mut combined[..length]);
                for a in 0..count {
                    close(sums[a], (0..length).map(|i| weights[i] * value(a, i)).sum());
                    for b in 0..=a {
                        let terms = (0..length).map(|i| weights[i] * value(a, i) * value(b, i));
                        close(gram[a * count + b], terms.sum());
                    }
                }
                for i in 0..length {
                    close(combined[i], (0..count).map(|j| weights[j] * value(j, i)).sum());
                }
            }
        }
    }
}
