//! Quantiles of a mixture of many normal distributions, as an average of trees gives.
//!
//! The search runs in single precision, and one step in double precision usually ends it. A very
//! large mixture goes without that step, except in its far tails.

use std::f64::consts::{SQRT_2, TAU};
use std::ops::Div;

use statrs::function::erf::erfc_inv;
use treewise_linalg::dispatch;
use treewise_linalg::internal::{Isa, Lanes, lanes};

use crate::base::reuse::{Idle, with_reused};
use crate::family::description::Part;
use crate::family::normals::cdf_and_height;
use crate::nodes::marginal::Marginal;

/// The parts are padded to a multiple of this, which is two of the widest registers of `f64`.
const PAD: usize = 16;
/// The parts that are summed side by side in double precision.
const CHUNK: usize = 4 * PAD;
/// The parts whose sum single precision can hold.
const ROUGH_CHUNK: usize = 64 * PAD;
/// A mixture of more parts may keep a quantile of single precision, whose level is good to about 1e-6.
const MOST_EXACT_PARTS: usize = 2048;
/// The least tail for which that is precise enough.
const LEAST_ROUGH_TAIL: f64 = 0.004;
/// Formula 26.2.17 of Abramowitz and Stegun: the normal tail over exp(-z² / 2), to 7.5e-8, in powers
/// of 1 / (1 + `ROUGH_RATE` z), the highest first. These are their coefficients over √2π.
const ROUGH_TAIL: [f32; 5] = [0.530_702_7, -0.726_576, 0.710_706_9, -0.142_248_37, 0.127_414_8];
const ROUGH_RATE: f32 = 0.231_641_9;

/// The parts, in units in which the whole mixture has a mean of 0 and a variance of 1.
#[derive(Default)]
struct Parts<T> {
    weights: Vec<T>,
    means: Vec<T>,
    /// The reciprocal deviations.
    scales: Vec<T>,
}

/// The probability beyond a point, with the density there and the density's slope outwards.
struct Tail {
    chance: f64,
    density: f64,
    slope: f64,
}

impl Tail {
    /// From sums that lack the normal's constant.
    fn of_sums([chance, height, fall]: [f64; 3]) -> Self {
        Self { chance, density: height / TAU.sqrt(), slope: fall / TAU.sqrt() }
    }
}

impl Parts<f64> {
    /// The tail below `y`, or above it for a `side` of −1.
    fn tail(&self, isa: Isa, y: f64, side: f64) -> Tail {
        let [mut chances, mut heights, mut falls] = [[0.0; CHUNK]; 3];
        let chunks = self.weights.chunks(CHUNK).zip(self.means.chunks(CHUNK));
        dispatch!(isa, _simd => for ((weights, means), scales) in chunks.zip(self.scales.chunks(CHUNK)) {
            let count = weights.len().min(CHUNK);
            let (means, scales) = (&means[..count], &scales[..count]);
            for k in 0..count {
                let z = side * (y - means[k]) * scales[k];
                let (chance, height) = cdf_and_height(z);
                let height = weights[k] * scales[k] * height;
                chances[k] += weights[k] * chance;
                heights[k] += height;
                falls[k] += height * z * scales[k];
            }
        });
        let used = self.weights.len().min(CHUNK);
        Tail::of_sums([&chances, &heights, &falls].map(|sums| sums[..used].iter().sum()))
    }
}

impl Parts<f32> {
    /// The same, to about 1e-7.
    fn tail(&self, isa: Isa, y: f64, side: f64) -> Tail {
        let (y, side, mut totals) = (y as f32, side as f32, [0.0; 3]);
        let chunks = self.weights.chunks(ROUGH_CHUNK).zip(self.means.chunks(ROUGH_CHUNK));
        dispatch!(isa, simd => for ((weights, means), scales) in chunks.zip(self.scales.chunks(ROUGH_CHUNK)) {
            let [mut chances, mut heights, mut falls] = [Lanes::splat(simd, 0.0); 3];
            let each = lanes(simd, weights).zip(lanes(simd, means)).zip(lanes(simd, scales));
            for ((weight, mean), scale) in each {
                let z = mean.mul_add(-side, side * y) * scale;
                let height = (z * z * -0.5).max(-30.0).exp() * weight;
                let t = z.abs().mul_add(ROUGH_RATE, 1.0).recip();
                let mut series = t.mul_add(ROUGH_TAIL[0], ROUGH_TAIL[1]);
                for &term in &ROUGH_TAIL[2..] {
                    series = series.mul_add(t, term);
                }
                // A part whose mean lies in the tail gives all its weight but for its far side.
                let is_inside = (z * 1e20).max(0.0).min(1.0);
                let sign = is_inside.mul_add(-2.0, 1.0);
                chances += (series * t * height).mul_add(sign, is_inside * weight);
                heights += height * scale;
                falls = (height * scale).mul_add(z * scale, falls);
            }
            totals = [totals[0] + chances.sum(), totals[1] + heights.sum(), totals[2] + falls.sum()];
        });
        Tail::of_sums(totals)
    }
}

/// The point whose tail has a `wanted` probability.
#[derive(Clone, Copy)]
struct Search {
    /// 1 for the lower tail, and −1 for the upper.
    side: f64,
    wanted: f64,
}

impl Search {
    /// Halley's method on the tail's logarithm, from `y`. It bisects where that makes no headway.
    /// The last step starts within `tolerance` of the root, and ends within about its cube. A search
    /// that gets no such step gives its last point as an error.
    fn run(
        self,
        tail: impl Fn(f64) -> Tail,
        mut y: f64,
        tolerance: f64,
        steps: usize,
    ) -> Result<f64, f64> {
        // Chebyshev's inequality bounds the quantile.
        let reach = 2.0 / self.wanted.sqrt();
        let (mut low, mut high, mut last) = (-reach, reach, f64::INFINITY);
        for _ in 0..steps {
            let Tail { chance, density, slope } = tail(y);
            let (gap, hazard) = ((chance / self.wanted).ln(), density / chance);
            *(if self.side * gap < 0.0 { &mut low } else { &mut high }) = y;
            let newton = gap / hazard;
            let bend = 0.5 * newton * (slope / density + hazard);
            let step = self.side * newton / (1.0 + bend).clamp(0.5, 2.0);
            let is_sound = (low..=high).contains(&(y - step)) && step.abs() < 0.7 * last;
            if is_sound && gap.abs().max(bend.abs()).max(step.abs()) < tolerance {
                return Ok(y - step);
            }
            let next = if is_sound { y - step } else { low.midpoint(high) };
            if next == y {
                break;
            }
            (y, last) = (next, (next - y).abs());
        }
        Err(y)
    }
}

/// A mixture of normals, with its total weight, its mean and its deviation.
struct Mixture<'a, F> {
    parts: &'a [Part],
    mean_of: F,
    total: f64,
    mean: f64,
    deviation: f64,
}

impl<'a, F: Fn(Marginal) -> f64> Mixture<'a, F> {
    fn new(parts: &'a [Part], mean_of: F) -> Self {
        // No part is light enough to lie so far from the mean that the variance would cancel.
        let origin = parts.first().map_or(0.0, |part| mean_of(part.marginal));
        let (mut total, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for &Part { weight, marginal } in parts {
            let mean = mean_of(marginal) - origin;
            total += weight;
            sum += weight * mean;
            squares += weight * (marginal.noise[0].powi(2) + mean * mean);
        }
        let deviation = (squares / total - (sum / total).powi(2)).sqrt();
        Self { parts, mean_of, total, mean: origin + sum / total, deviation }
    }

    /// Writes the parts to `out` in the mixture's own units, with numbers that `round` makes.
    fn load<T: Copy + Div<Output = T>>(&self, out: &mut Parts<T>, round: impl Fn(f64) -> T) {
        let (Parts { weights, means, scales }, count) = (out, self.parts.len());
        for (values, padding) in [(&mut *weights, 0.0), (&mut *means, 0.0), (&mut *scales, 1.0)] {
            values.resize(count.next_multiple_of(PAD), round(padding));
            values[count..].fill(round(padding));
        }
        let (share, unit, centre) = (self.total.recip(), self.deviation.recip(), self.mean);
        let slots = weights.iter_mut().zip(means.iter_mut()).zip(scales.iter_mut());
        for (part, ((weight, mean), scale)) in self.parts.iter().zip(slots) {
            *weight = round(part.weight * share);
            *mean = round(((self.mean_of)(part.marginal) - centre) * unit);
            *scale = round(1.0) / round(part.marginal.noise[0] * unit);
        }
    }

    fn quantiles(&self, isa: Isa, Workspace { exact, rough }: &mut Workspace, levels: &mut [f64]) {
        self.load(rough, |value| value as f32);
        let mut has_exact = false;
        for level in levels.iter_mut().filter(|level| !level.is_nan()) {
            let (side, wanted) = if *level > 0.5 { (-1.0, 1.0 - *level) } else { (1.0, *level) };
            let (search, normal) =
                (Search { side, wanted }, -side * SQRT_2 * erfc_inv(2.0 * wanted));
            let may_be_rough = self.parts.len() > MOST_EXACT_PARTS && wanted >= LEAST_ROUGH_TAIL;
            let tolerance = if may_be_rough { 4e-3 } else { 0.02 };
            let quantile = match search.run(|y| rough.tail(isa, y, side), normal, tolerance, 12) {
                Ok(near) if may_be_rough => near,
                Ok(near) | Err(near) => {
                    if !std::mem::replace(&mut has_exact, true) {
                        self.load(exact, |value| value);
                    }
                    let found = search.run(|y| exact.tail(isa, y, side), near, 1e-4, 400);
                    found.unwrap_or_else(|last| last)
                }
            };
            *level = self.mean + self.deviation * quantile;
        }
    }
}

#[derive(Default)]
struct Workspace {
    exact: Parts<f64>,
    rough: Parts<f32>,
}

/// Replaces `levels` by the quantiles of a mixture of normals. Each part's first parameter of noise
/// is its deviation.
pub(super) fn normal_quantiles(
    parts: &[Part],
    mean_of: impl Fn(Marginal) -> f64,
    levels: &mut [f64],
) {
    thread_local!(static WORKSPACE: Idle<Workspace> = Idle::default());
    let mixture = Mixture::new(parts, mean_of);
    with_reused(&WORKSPACE, |workspace| mixture.quantiles(Isa::best(), workspace, levels));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::family::special::normal_cdf;

    #[test]
    fn both_precisions_give_the_tail_on_every_instruction_set() {
        let part = |k: i32| Part {
            weight: 1.0 / 1500.0,
            marginal: Marginal::new(f64::from(k).sin() * 4.0, &[0.01 + f64::from(k % 13) / 9.0]),
        };
        let (parts, mut workspace) = (Vec::from_iter((0..1500).map(part)), Workspace::default());
        let mixture = Mixture::new(&parts, |marginal: Marginal| marginal.mean);
        mixture.load(&mut workspace.exact, |value| value);
        mixture.load(&mut workspace.rough, |value| value as f32);
        let Mixture { mean, deviation, .. } = mixture;
        let cdf = |y: f64| {
            let z =
                |part: &Part| (mean + deviation * y - part.marginal.mean) / part.marginal.noise[0];
            parts.iter().map(|part| part.weight * normal_cdf(z(part))).sum::<f64>()
        };
        for (isa, y) in Isa::supported().into_iter().flat_map(|isa| [(isa, -1.2), (isa, 0.4)]) {
            let (exact, rough) =
                (workspace.exact.tail(isa, y, 1.0), workspace.rough.tail(isa, y, -1.0));
            assert!(
                (exact.chance - cdf(y)).abs() < 1e-9 && (1.0 - rough.chance - cdf(y)).abs() < 1e-5
            );
            assert!((exact.density - (cdf(y + 1e-5) - cdf(y - 1e-5)) / 2e-5).abs() < 1e-4);
            let [left, right] =
                [-1e-6, 1e-6].map(|step| workspace.exact.tail(isa, y + step, 1.0).density);
            assert!((exact.slope - (left - right) / 2e-6).abs() < 1e-4);
            assert!(
                (rough.density - exact.density).abs() < 1e-4
                    && (rough.slope + exact.slope).abs() < 1e-2
            );
            let mut levels = [cdf(y)];
            mixture.quantiles(isa, &mut workspace, &mut levels);
            assert!(((levels[0] - mean) / deviation - y).abs() < 1e-8);
        }
    }

    #[test]
    fn the_quantiles_of_a_very_large_mixture_invert_its_cdf() {
        let part = |k: i32| Part {
            weight: f64::from(1 + k % 2) / 9000.0,
            marginal: Marginal::new(
                1e6 + f64::from(k).sin().powi(3),
                &[0.02 + f64::from(k % 13) / 30.0],
            ),
        };
        let (parts, levels) = (Vec::from_iter((0..6000).map(part)), [1e-8, 0.005, 0.05, 0.5, 0.95]);
        let mut found = levels;
        normal_quantiles(&parts, |marginal| marginal.mean, &mut found);
        for (level, y) in levels.into_iter().zip(found) {
            let z = |part: &Part| (y - part.marginal.mean) / part.marginal.noise[0];
            let cdf: f64 = parts.iter().map(|part| part.weight * normal_cdf(z(part))).sum();
            assert!((cdf - level).abs() < (1e-4 * level).min(1e-6), "{level}: {cdf}");
        }
    }
}
