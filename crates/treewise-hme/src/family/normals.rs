//! The standard normal's tails, without branches.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use treewise_linalg::internal::{exp, ln};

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
    // The even and the odd powers do not wait for each other.
    let (square, mut even, mut odd) = (t * t, SCALED_TAIL[0], 0.0);
    for k in 0..SCALED_TAIL.len() / 2 {
        odd = odd * square + SCALED_TAIL[2 * k + 1];
        even = even * square + SCALED_TAIL[2 * k + 2];
    }
    let series = even + t * odd;
    0.5 * series * (x + 3.75) * share
}

/// The standard normal's CDF, and its density times √2π, without branches.
#[inline(always)]
pub(super) fn cdf_and_height(z: f64) -> (f64, f64) {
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
