//! Entropy from third and fourth cumulants (Bach and Jordan 2003, section 5.2).
//!
//! For white variables the cumulant of order (j, k) is the mean of Heⱼ(p) Heₖ(q), a product of
//! Hermite polynomials, and it takes its square over 2 j! k! from the Gaussian's entropy.

use treewise_linalg::internal::{BLOCK, Isa, Lanes, Simd, dispatch, lanes};

use super::kernel::{EntropyKernel, GAUSSIAN_ENTROPY, Pair};

const PAIR_ORDERS: [(usize, usize); 9] =
    [(3, 0), (4, 0), (0, 3), (0, 4), (2, 1), (1, 2), (3, 1), (2, 2), (1, 3)];
const SINGLE_ORDERS: [(usize, usize); 2] = [(3, 0), (4, 0)];
const FACTORIALS: [f64; 5] = [1.0, 1.0, 2.0, 6.0, 24.0];
const HERMITE_AT_ZERO: [f64; 5] = [1.0, 0.0, -1.0, 0.0, 3.0];

pub(crate) struct GramCharlier {
    pub(crate) isa: Isa,
    pub(crate) samples: usize,
}

#[inline(always)]
fn hermite<S: Simd>(simd: S, x: Lanes<S>) -> [Lanes<S>; 5] {
    let second = x.mul_add(x, -1.0);
    let third = x * (second - 2.0);
    [Lanes::splat(simd, 1.0), x, second, third, x.mul_add(third, second * -3.0)]
}

impl GramCharlier {
    /// The negentropy of the signals whose samples `load` gives.
    #[inline(always)]
    fn negentropy<S: Simd, const TERMS: usize>(
        &self,
        simd: S,
        orders: [(usize, usize); TERMS],
        padded: usize,
        load: impl Fn(usize) -> [Lanes<S>; 2],
        table: Option<&mut Vec<f32>>,
    ) -> f64 {
        let (count, padding) = (self.samples as f64, (padded - self.samples) as f64);
        let mut totals = orders.map(|(j, k)| -padding * HERMITE_AT_ZERO[j] * HERMITE_AT_ZERO[k]);
        for start in (0..padded).step_by(BLOCK) {
            let mut sums = [Lanes::splat(simd, 0.0); TERMS];
            for at in (start..padded.min(start + BLOCK)).step_by(Lanes::<S>::WIDTH) {
                let [p, q] = load(at);
                let (p, q) = (hermite(simd, p), hermite(simd, q));
                for (sum, (j, k)) in sums.iter_mut().zip(orders) {
                    *sum = p[j].mul_add(q[k], *sum);
                }
            }
            for (total, sum) in totals.iter_mut().zip(sums) {
                *total += sum.sum();
            }
        }
        let weighted =
            |t: usize| totals[t] / (count * FACTORIALS[orders[t].0] * FACTORIALS[orders[t].1]);
        if let Some(table) = table {
            table.clear();
            table.extend((0..TERMS).map(|t| (-weighted(t) / count) as f32));
        }
        (0..TERMS).map(|t| 0.5 * weighted(t) * totals[t] / count).sum()
    }
}

impl EntropyKernel for GramCharlier {
    fn single(&self, signal: &[f32], table: Option<&mut Vec<f32>>) -> f64 {
        GAUSSIAN_ENTROPY
            - dispatch!(self.isa, simd => self.negentropy(
                simd,
                SINGLE_ORDERS,
                signal.len(),
                #[inline(always)]
                |at| [Lanes::load(simd, signal, at); 2],
                table,
            ))
    }

    fn white_pair(&self, pair: Pair<'_>, table: Option<&mut Vec<f32>>) -> f64 {
        2.0 * GAUSSIAN_ENTROPY
            - dispatch!(self.isa, simd => self.negentropy(
                simd,
                PAIR_ORDERS,
                pair.padded(),
                #[inline(always)]
                |at| pair.white(simd, at),
                table,
            ))
    }

    fn add_single_score(&self, table: &[f32], signal: &[f32], factor: f32, out: &mut [f32]) {
        let weights = [3.0 * factor * table[0], 4.0 * factor * table[1]];
        dispatch!(self.isa, simd => add_single_score(simd, weights, signal, out));
    }

    fn add_pair_scores(&self, table: &[f32], pair: Pair<'_>, mut out: [&mut [f32]; 2]) -> f64 {
        dispatch!(self.isa, simd => add_pair_scores(simd, table, pair, &mut out))
    }
}

#[inline(always)]
fn add_single_score<S: Simd>(simd: S, weights: [f32; 2], signal: &[f32], out: &mut [f32]) {
    for (k, x) in lanes(simd, signal).enumerate() {
        let (he, at) = (hermite(simd, x), k * Lanes::<S>::WIDTH);
        he[2]
            .mul_add(weights[0], he[3].mul_add(weights[1], Lanes::load(simd, out, at)))
            .store(out, at);
    }
}

#[inline(always)]
fn add_pair_scores<S: Simd>(
    simd: S,
    table: &[f32],
    pair: Pair<'_>,
    out: &mut [&mut [f32]; 2],
) -> f64 {
    let (table, mut through_correlation) = (&table[..PAIR_ORDERS.len()], Lanes::splat(simd, 0.0));
    for at in (0..pair.padded()).step_by(Lanes::<S>::WIDTH) {
        let [p, q] = pair.white(simd, at);
        let (p, q) = (hermite(simd, p), hermite(simd, q));
        let mut scores = [Lanes::splat(simd, 0.0); 2];
        for (weight, (j, k)) in table.iter().zip(PAIR_ORDERS) {
            if j > 0 {
                scores[0] = (p[j - 1] * q[k]).mul_add(weight * j as f32, scores[0]);
            }
            if k > 0 {
                scores[1] = (p[j] * q[k - 1]).mul_add(weight * k as f32, scores[1]);
            }
        }
        through_correlation += pair.pull_back(simd, at, scores, out);
    }
    through_correlation.sum()
}
