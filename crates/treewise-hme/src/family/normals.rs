//! Quantiles of a mixture of many normal distributions, as an average of trees gives.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2, TAU};

use statrs::function::erf::erfc_inv;
use treewise_linalg::dispatch;
use treewise_linalg::internal::{Isa, STRIP_PAD, exp, ln};

/// A Chebyshev fit of (1 + 2x) exp(x²) erfc(x), in powers of (x − 3.75) / (x + 3.75), the highest
/// first. The form is that of Shepherd and Laframboise (1981).
const SCALED_TAIL: [f64; 19] = [
    -1.308753302222804e-07,
    1.2881125593067785e-08,
    1.5290520662490854e-06,
    -1.0899017836077518e-06,
    -1.1217111980505775e-05,
    2.24995899256292e-05,
    5.1507381104592674e-05,
    -0.0002902247956162802,
    0.0002937679578221114,
    0.0017556526177693558,
    -0.009746591890505914,
    0.028362271390257,
    -0.05869339706182976,
    0.09230432190258725,
    -0.10880393022841331,
    0.08227673844831379,
    0.003585415486933488,
    -0.1402405985848508,
    1.237512630837827,
];

/// The standard normal's probability beyond |z|, over exp(-z² / 2).
#[inline(always)]
fn scaled_tail(z: f64) -> f64 {
    let x = z.abs() * FRAC_1_SQRT_2;
    let share = ((x + 3.75) * (1.0 + 2.0 * x)).recip();
    let t = (x - 3.75) * (1.0 + 2.0 * x) * share;
    let series = SCALED_TAIL[1..].iter().fold(SCALED_TAIL[0], |sum, term| sum * t + term);
    0.5 * series * (x + 3.75) * share
}

/// The standard normal's CDF, and its density times √2π, without branches.
#[inline(always)]
fn cdf_and_height(z: f64) -> (f64, f64) {
    let height = exp(-0.5 * z * z);
    let tail = height * scaled_tail(z);
    (if z < 0.0 { tail } else { 1.0 - tail }, height)
}

/// The logarithm of the standard normal's probability above `z`, and its hazard there.
#[inline(always)]
pub(super) fn log_survival_and_hazard(z: f64) -> (f64, f64) {
    let (scaled, height) = (scaled_tail(z), exp(-0.5 * z * z));
    let (above, height, exponent) =
        if z < 0.0 { (1.0 - height * scaled, height, 0.0) } else { (scaled, 1.0, -0.5 * z * z) };
    (exponent + ln(above), height / (above * TAU.sqrt()))
}

/// The weights, the means and the reciprocal deviations, a register at a time.
pub(crate) struct Normals(Vec<[[f64; STRIP_PAD]; 3]>);

impl Normals {
    /// From each one's weight, mean and deviation.
    pub(crate) fn new(parts: impl ExactSizeIterator<Item = [f64; 3]>) -> Self {
        let mut all = vec![[[0.0; STRIP_PAD]; 3]; parts.len().div_ceil(STRIP_PAD)];
        for (k, [weight, mean, deviation]) in parts.enumerate() {
            let ([weights, means, scales], k) = (&mut all[k / STRIP_PAD], k % STRIP_PAD);
            (weights[k], means[k], scales[k]) = (weight, mean, deviation.recip());
        }
        Self(all)
    }

    /// The density at `y`, and the probability below it, or above it for a `side` of −1.
    fn tail(&self, y: f64, side: f64) -> (f64, f64) {
        let [mut tails, mut heights] = [[0.0; STRIP_PAD]; 2];
        dispatch!(Isa::best(), _simd => for [weights, means, scales] in &self.0 {
            for k in 0..STRIP_PAD {
                let (tail, height) = cdf_and_height(side * (y - means[k]) * scales[k]);
                tails[k] += weights[k] * tail;
                heights[k] += weights[k] * scales[k] * height;
            }
        });
        (heights.iter().sum::<f64>() / TAU.sqrt(), tails.iter().sum())
    }

    /// Newton's method on the logarithm of the nearer tail, from the quantile of one normal of the
    /// same `mean` and `variance`. The search bisects where Newton's method makes no headway.
    pub(crate) fn quantile(&self, level: f64, mean: f64, variance: f64) -> f64 {
        let (side, wanted) = if level > 0.5 { (-1.0, 1.0 - level) } else { (1.0, level) };
        let deviation = variance.sqrt();
        let mut y = mean - side * deviation * SQRT_2 * erfc_inv(2.0 * wanted);
        // Chebyshev's inequality bounds the quantile.
        let reach = 2.0 * deviation / wanted.sqrt();
        let (mut low, mut high, mut last) = (mean - reach, mean + reach, f64::INFINITY);
        for _ in 0..400 {
            let (density, tail) = self.tail(y, side);
            let gap = side * (tail / wanted).ln();
            *(if gap < 0.0 { &mut low } else { &mut high }) = y;
            let step = gap * tail / density;
            let is_sound = (low..=high).contains(&(y - step)) && step.abs() < 0.7 * last;
            if is_sound && gap.abs() < 1e-6 && step.abs() < 1e-5 * deviation {
                return y - step;
            }
            let next = if is_sound { y - step } else { 0.5 * (low + high) };
            if next == y {
                break;
            }
            (y, last) = (next, (next - y).abs());
        }
        y
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cdf_matches_tables_far_into_the_tail() {
        let table = [
            (-20.0, 2.7536241186061556e-89),
            (-8.0, 6.22096057427174e-16),
            (-3.0, 0.0013498980316300933),
            (-1.0, 0.15865525393145707),
            (-0.1, 0.460172162722971),
            (0.0, 0.5),
            (0.5, 0.6914624612740131),
            (4.0, 0.9999683287581669),
        ];
        for (z, want) in table {
            assert!((cdf_and_height(z).0 / want - 1.0).abs() < 1e-12, "{z}");
        }
    }
}
