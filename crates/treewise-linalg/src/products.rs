//! The two matrix products of a pass over signals: mixing them, and correlating them.

use pulp::Simd;

use treewise_core::internal::map_items;

use crate::lanes::{Isa, Lanes};
use crate::matrix::add_scaled;
use crate::signals::{BLOCK, Block, Signals};
use crate::{Matrix, dispatch};

/// Multiplications that repay handing work to another thread.
const TASK_WORK: usize = 1 << 20;

/// Sets signal `rows[k]` of `out` to the combination of `sources` in row `rows[k]` of `weights`.
pub fn combine(isa: Isa, weights: &Matrix, rows: &[usize], sources: &Signals, out: &mut Signals) {
    let weights: Vec<f32> = rows.iter().flat_map(|&i| weights.row(i)).map(|&w| w as f32).collect();
    let length = (TASK_WORK / weights.len().max(1) + 1).next_multiple_of(BLOCK);
    map_items(out.stretches_mut(rows, length).iter_mut().enumerate(), 1, |(k, out)| {
        let sources = sources.block(k * length..(k + 1) * length);
        dispatch!(isa, simd => combinations::<_, false>(simd, &weights, sources, out));
    });
}

/// Adds Σⱼ `weights`\[i, j\] `sources`\[j\] to each `out`\[i\].
pub fn add_combinations(isa: Isa, weights: &[f32], sources: Block<'_>, out: &mut [&mut [f32]]) {
    dispatch!(isa, simd => combinations::<_, true>(simd, weights, sources, out));
}

#[inline(always)]
fn combinations<S: Simd, const ADD: bool>(
    simd: S,
    weights: &[f32],
    sources: Block<'_>,
    out: &mut [&mut [f32]],
) {
    if sources.count == 0 {
        return;
    }
    // Short stretches keep the sources in the first-level cache while every output reads them.
    const STRETCH: usize = 96;
    let width = Lanes::<S>::WIDTH;
    for start in (0..sources.length).step_by(STRETCH) {
        let end = (start + STRETCH).min(sources.length);
        for (out, weights) in out.chunks_mut(4).zip(weights.chunks(4 * sources.count)) {
            let mut at = start;
            // With 16 registers, the sums of a tile that is three wide would spill.
            while S::REGISTER_COUNT >= 32 && at + 3 * width <= end {
                combine_rows::<S, ADD, 3>(simd, weights, sources, out, at);
                at += 3 * width;
            }
            while S::REGISTER_COUNT < 32 && at + 2 * width <= end {
                combine_rows::<S, ADD, 2>(simd, weights, sources, out, at);
                at += 2 * width;
            }
            for at in (at..end).step_by(width) {
                combine_rows::<S, ADD, 1>(simd, weights, sources, out, at);
            }
        }
    }
}

#[inline(always)]
fn combine_rows<S: Simd, const ADD: bool, const WIDE: usize>(
    simd: S,
    weights: &[f32],
    sources: Block<'_>,
    out: &mut [&mut [f32]],
    at: usize,
) {
    match out.len() {
        1 => combine_tile::<S, ADD, 1, WIDE>(simd, weights, sources, out, at),
        2 => combine_tile::<S, ADD, 2, WIDE>(simd, weights, sources, out, at),
        3 => combine_tile::<S, ADD, 3, WIDE>(simd, weights, sources, out, at),
        _ => combine_tile::<S, ADD, 4, WIDE>(simd, weights, sources, out, at),
    }
}

/// `ROWS` outputs by `WIDE` registers, summed without leaving the registers.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "fixed index loops unroll into registers")]
fn combine_tile<S: Simd, const ADD: bool, const ROWS: usize, const WIDE: usize>(
    simd: S,
    weights: &[f32],
    sources: Block<'_>,
    out: &mut [&mut [f32]],
    at: usize,
) {
    let (width, count) = (Lanes::<S>::WIDTH, sources.count);
    let mut weight_rows = [&weights[..count]; ROWS];
    let mut sums = [[Lanes::splat(simd, 0.0); WIDE]; ROWS];
    for i in 0..ROWS {
        weight_rows[i] = &weights[i * count..][..count];
    }
    for j in 0..count {
        let first = j * sources.stride + at;
        let source = &sources.values[first..first + WIDE * width];
        for i in 0..ROWS {
            for k in 0..WIDE {
                let x = Lanes::load(simd, source, k * width);
                sums[i][k] = x.mul_add(weight_rows[i][j], sums[i][k]);
            }
        }
    }
    for i in 0..ROWS {
        let out = &mut out[i][at..at + WIDE * width];
        for k in 0..WIDE {
            let sum = if ADD { sums[i][k] + Lanes::load(simd, out, k * width) } else { sums[i][k] };
            sum.store(out, k * width);
        }
    }
}

/// Adds the inner product of `left`\[i\] and `right`\[j\] to entry (i, j) of `out`, row by row.
pub fn add_inner_products(isa: Isa, left: Block<'_>, right: Block<'_>, out: &mut [f64]) {
    dispatch!(isa, simd => {
        for start in (0..left.length).step_by(BLOCK) {
            let [left, right] = [left, right].map(|block| block.samples(start..start + BLOCK));
            // With 32 registers, four rows share each load, and not three.
            let tall = if register_count(simd) >= 32 { left.count / 4 * 4 } else { 0 };
            for i in (0..tall).step_by(4) {
                let (left, out) = (left.signals(i..left.count), &mut out[i * right.count..]);
                inner_product_rows::<_, 4>(simd, left, right, out);
            }
            for i in (tall..left.count).step_by(3) {
                let (left, out) = (left.signals(i..left.count), &mut out[i * right.count..]);
                match left.count {
                    1 => inner_product_rows::<_, 1>(simd, left, right, out),
                    2 => inner_product_rows::<_, 2>(simd, left, right, out),
                    _ => inner_product_rows::<_, 3>(simd, left, right, out),
                }
            }
        }
    });
}

/// The first `ROWS` of `left` against all of `right`, four at a time.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "fixed index loops unroll into registers")]
fn inner_product_rows<S: Simd, const ROWS: usize>(
    simd: S,
    left: Block<'_>,
    right: Block<'_>,
    out: &mut [f64],
) {
    let steps = left.length / Lanes::<S>::WIDTH;
    let mut a = [&S::as_simd_f32s(left.get(0)).0[..steps]; ROWS];
    for i in 0..ROWS {
        a[i] = &S::as_simd_f32s(left.get(i)).0[..steps];
    }
    for first in (0..right.count).step_by(4) {
        // A short last tile repeats its last signal, and drops the repeats.
        let mut b = [a[0]; 4];
        for j in 0..4 {
            b[j] = &S::as_simd_f32s(right.get((first + j).min(right.count - 1))).0[..steps];
        }
        let mut sums = [[Lanes::splat(simd, 0.0); 4]; ROWS];
        for t in 0..steps {
            for j in 0..4 {
                for i in 0..ROWS {
                    sums[i][j] =
                        Lanes::new(simd, a[i][t]).mul_add(Lanes::new(simd, b[j][t]), sums[i][j]);
                }
            }
        }
        // No branch comes before the sums have left their registers.
        let mut totals = [[0.0; 4]; ROWS];
        for i in 0..ROWS {
            for j in 0..4 {
                totals[i][j] = sums[i][j].sum();
            }
        }
        for i in 0..ROWS {
            add_scaled(&mut out[i * right.count..][first..right.count], 1.0, &totals[i]);
        }
    }
}

#[inline(always)]
fn register_count<S: Simd>(_: S) -> usize {
    S::REGISTER_COUNT
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn waves(count: usize, samples: usize, phase: f32) -> Signals {
        Signals::from_fn(count, samples, |k, i| ((k * 31 + i * 7) as f32 + phase).sin())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn combinations_match_a_plain_loop(rows in 1..10usize, count in 1..9usize, n in 1..1200usize) {
            let sources = waves(count, n, 0.0);
            let weights = Matrix::from_fn(rows + 1, count, |i, j| ((i * 5 + j) as f64).cos());
            let listed: Vec<usize> = (1..=rows).rev().collect();
            for isa in Isa::supported() {
                let mut out = Signals::from_fn(rows + 1, n, |_, _| 9.0);
                combine(isa, &weights, &listed, &sources, &mut out);
                prop_assert!(out.get(0)[..n].iter().all(|&v| v == 9.0));
                for &i in &listed {
                    for (t, &got) in out.get(i).iter().enumerate() {
                        let terms = (0..count).map(|j| weights[(i, j)] * f64::from(sources.get(j)[t]));
                        prop_assert!((f64::from(got) - terms.sum::<f64>()).abs() < 1e-5);
                    }
                }
            }
        }

        #[test]
        fn inner_products_match_a_plain_loop(rows in 1..17usize, count in 1..10usize, n in 1..1200usize) {
            let (left, right) = (waves(rows, n, 0.0), waves(count, n, 0.4));
            for isa in Isa::supported() {
                let mut out = vec![1.0; rows * count];
                add_inner_products(isa, left.all(), right.all(), &mut out);
                for (k, got) in out.iter().enumerate() {
                    let pairs = left.get(k / count).iter().zip(right.get(k % count));
                    let want: f64 = pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
                    prop_assert!((got - 1.0 - want).abs() < 2e-6 * n as f64);
                }
            }
        }
    }
}
