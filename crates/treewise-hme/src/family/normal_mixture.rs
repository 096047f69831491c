//! Quantiles of a mixture of many normal distributions, as an average of trees gives.
//!
//! The search runs in single precision, and one step in double precision usually ends it.

use std::f64::consts::{SQRT_2, TAU};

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
    /// The last step starts within `tolerance` of the root, and ends within about its cube.
    fn run(self, tail: impl Fn(f64) -> Tail, mut y: f64, tolerance: f64, steps: usize) -> f64 {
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
                return y - step;
            }
            let next = if is_sound { y - step } else { low.midpoint(high) };
            if next == y {
                break;
            }
            (y, last) = (next, (next - y).abs());
        }
        y
    }
}

#[derive(Default)]
struct Workspace {
    exact: Parts<f64>,
    rough: Parts<f32>,
}

impl Workspace {
    /// Takes the `parts`, and returns the mean and the deviation of their mixture.
    fn load(&mut self, parts: &[Part], mean_of: impl Fn(Marginal) -> f64) -> (f64, f64) {
        let (Parts { weights, means, scales }, count) = (&mut self.exact, parts.len());
        let origin = parts.first().map_or(0.0, |part| mean_of(part.marginal));
        let padded = count.next_multiple_of(PAD);
        for (values, padding) in [(&mut *weights, 0.0), (&mut *means, 0.0), (&mut *scales, 1.0)] {
            values.resize(padded, padding);
            values[count..].fill(padding);
        }
        let (mut total, mut centre) = (0.0, 0.0);
        let slots = weights.iter_mut().zip(means.iter_mut()).zip(scales.iter_mut());
        for (part, ((weight, mean), deviation)) in parts.iter().zip(slots) {
            (*weight, *mean) = (part.weight, mean_of(part.marginal) - origin);
            *deviation = part.marginal.noise[0];
            (total, centre) = (total + *weight, centre + *weight * *mean);
        }
        centre /= total;
        let mut squares = [0.0; PAD];
        let chunks = weights.as_chunks::<PAD>().0.iter().zip(means.as_chunks::<PAD>().0);
        for ((weights, means), deviations) in chunks.zip(scales.as_chunks::<PAD>().0) {
            for k in 0..PAD {
                squares[k] += weights[k] * (deviations[k].powi(2) + (means[k] - centre).powi(2));
            }
        }
        let deviation = (squares.iter().sum::<f64>() / total).sqrt();
        let (share, unit) = (total.recip(), deviation.recip());
        dispatch!(Isa::best(), _simd => {
            convert(weights, &mut self.rough.weights, |weight| weight * share);
            convert(means, &mut self.rough.means, |mean| (mean - centre) * unit);
            convert(scales, &mut self.rough.scales, |width| deviation / width);
        });
        (origin + centre, deviation)
    }

    fn quantile(&self, isa: Isa, level: f64) -> f64 {
        let (side, wanted) = if level > 0.5 { (-1.0, 1.0 - level) } else { (1.0, level) };
        let (search, normal) = (Search { side, wanted }, -side * SQRT_2 * erfc_inv(2.0 * wanted));
        let near = search.run(|y| self.rough.tail(isa, y, side), normal, 0.02, 12);
        search.run(|y| self.exact.tail(isa, y, side), near, 1e-4, 400)
    }
}

/// Changes each of the `values`, and keeps a `rough` copy.
#[inline(always)]
fn convert(values: &mut [f64], rough: &mut Vec<f32>, change: impl Fn(f64) -> f64) {
    rough.resize(values.len(), 0.0);
    for (value, rough) in values.iter_mut().zip(rough) {
        *value = change(*value);
        *rough = *value as f32;
    }
}

/// Replaces `levels` by the quantiles of a mixture of normals. Each part's first parameter of noise
/// is its deviation.
pub(super) fn normal_quantiles(
    parts: &[Part],
    mean_of: impl Fn(Marginal) -> f64,
    levels: &mut [f64],
) {
    thread_local!(static WORKSPACE: Idle<Workspace> = Idle::default());
    with_reused(&WORKSPACE, |workspace| {
        let (mean, deviation) = workspace.load(parts, mean_of);
        for level in levels.iter_mut().filter(|level| !level.is_nan()) {
            *level = mean + deviation * workspace.quantile(Isa::best(), *level);
        }
    });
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
        let (mean, deviation) = workspace.load(&parts, |marginal| marginal.mean);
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
            assert!((workspace.quantile(isa, cdf(y)) - y).abs() < 1e-8);
        }
    }
}
