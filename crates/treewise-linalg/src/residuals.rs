//! The squared residuals of several regressions, which make a Gaussian's log density.

use pulp::Simd;

use crate::dispatch;
use crate::lanes::Isa;
use crate::strips::{Strip, registers};

/// Regressions of each target on the inputs, and perhaps on the targets before it.
#[derive(Clone, Copy)]
pub struct Regressions<'a> {
    /// The number of inputs. The targets' columns follow theirs.
    pub inputs: usize,
    /// An equally long row for each target, with zeros from the target's own column on.
    pub factors: &'a [f64],
    /// What each target's squared residual is multiplied by.
    pub weights: &'a [f64],
}

/// Subtracts each row's weighted sum of squared residuals from `out`.
pub fn subtract_squares(
    isa: Isa,
    columns: &[Strip],
    regressions: Regressions<'_>,
    out: &mut [f64],
) {
    dispatch!(isa, simd => every_row(simd, columns, regressions, out));
}

/// A few rows at a time go through all the targets, so that they stay in the first-level cache.
#[inline(always)]
fn every_row<S: Simd>(simd: S, columns: &[Strip], regressions: Regressions<'_>, out: &mut [f64]) {
    let (runs, rest) = S::as_mut_simd_f64s(out).0.as_chunks_mut::<4>();
    for (k, out) in runs.iter_mut().enumerate() {
        every_target(simd, columns, 4 * k, regressions, out);
    }
    for (k, out) in rest.iter_mut().enumerate() {
        every_target(simd, columns, 4 * runs.len() + k, regressions, std::array::from_mut(out));
    }
}

#[inline(always)]
fn every_target<S: Simd, const WIDE: usize>(
    simd: S,
    columns: &[Strip],
    at: usize,
    regressions: Regressions<'_>,
    out: &mut [S::f64s; WIDE],
) {
    let targets = regressions.weights.len();
    for pair in 0..targets / 2 {
        tile::<S, 2, WIDE>(simd, columns, at, regressions, 2 * pair, out);
    }
    if targets % 2 == 1 {
        tile::<S, 1, WIDE>(simd, columns, at, regressions, targets - 1, out);
    }
}

/// `TARGETS` targets from `first` on, by `WIDE` registers from `at` on.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "fixed index loops unroll into registers")]
fn tile<S: Simd, const TARGETS: usize, const WIDE: usize>(
    simd: S,
    columns: &[Strip],
    at: usize,
    regressions: Regressions<'_>,
    first: usize,
    out: &mut [S::f64s; WIDE],
) {
    let (stride, target) =
        (regressions.factors.len() / regressions.weights.len(), regressions.inputs + first);
    let used = &columns[..stride.min(target + TARGETS - 1)];
    let (mut factors, mut sums) =
        ([regressions.factors; TARGETS], [[simd.splat_f64s(0.0); WIDE]; TARGETS]);
    for a in 0..TARGETS {
        factors[a] = &regressions.factors[(first + a) * stride..][..used.len()];
    }
    for j in 0..used.len() {
        let values = &registers::<S>(&used[j])[at..at + WIDE];
        for a in 0..TARGETS {
            for k in 0..WIDE {
                sums[a][k] =
                    simd.mul_add_e_f64s(values[k], simd.splat_f64s(factors[a][j]), sums[a][k]);
            }
        }
    }
    for a in 0..TARGETS {
        let values = &registers::<S>(&columns[target + a])[at..at + WIDE];
        let weight = simd.splat_f64s(-regressions.weights[first + a]);
        for k in 0..WIDE {
            let residual = simd.sub_f64s(values[k], sums[a][k]);
            out[k] = simd.mul_add_e_f64s(simd.mul_f64s(residual, weight), residual, out[k]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::dot;

    #[test]
    fn it_matches_a_scalar_loop_on_every_instruction_set() {
        let value = |j: usize, i: usize| ((3 * j + i * (j + 1)) as f64).sin();
        let mut columns = [Strip::ZERO; 7];
        for (j, column) in columns.iter_mut().enumerate() {
            **column = std::array::from_fn(|i| value(j, i));
        }
        for (inputs, targets, stride, length) in [(3, 1, 3, 8), (1, 5, 5, 256), (2, 4, 2, 72)] {
            let factor = |a, j| if j < inputs + a { value(a, j) } else { 0.0 };
            let factors: Vec<_> =
                (0..targets * stride).map(|k| factor(k / stride, k % stride)).collect();
            let weights: Vec<_> = (0..targets).map(|a| 1.0 + a as f64).collect();
            for isa in Isa::supported() {
                let mut out = vec![1.0; length];
                subtract_squares(
                    isa,
                    &columns,
                    Regressions { inputs, factors: &factors, weights: &weights },
                    &mut out,
                );
                for (i, got) in out.into_iter().enumerate() {
                    let row = columns.map(|column| column[i]);
                    let square = |(a, target_factors): (usize, &[f64])| {
                        weights[a] * (row[inputs + a] - dot(target_factors, &row[..stride])).powi(2)
                    };
                    let want: f64 = factors.chunks(stride).enumerate().map(square).sum();
                    assert!((1.0 - want - got).abs() < 1e-11);
                }
            }
        }
    }
}
