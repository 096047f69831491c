//! Special functions that the families share.

use std::f64::consts::SQRT_2;

use statrs::function::erf::erfc;
use statrs::function::gamma::{gamma_lr, gamma_ur, ln_gamma};

/// Past this shape or count, the incomplete gamma function's series is slow, and the cube root
/// of a gamma variable is normal to about 1e-8.
const NEARLY_NORMAL: f64 = 1e6;

pub(super) fn normal_cdf(z: f64) -> f64 {
    0.5 * erfc(-z / SQRT_2)
}

/// The probability that a gamma variable of unit scale is below `x`, or else above it.
pub(super) fn gamma_tail(shape: f64, x: f64, is_lower: bool) -> f64 {
    match () {
        () if x.is_nan() || x <= 0.0 => f64::from(!is_lower),
        () if shape > NEARLY_NORMAL || !x.is_finite() => {
            let z = ((x / shape).cbrt() - 1.0 + 1.0 / (9.0 * shape)) * (9.0 * shape).sqrt();
            normal_cdf(if is_lower { z } else { -z })
        }
        // The first term of the series, where statrs rounds to zero.
        () if x < 1e-14 && is_lower => (shape * x.ln() - ln_gamma(shape + 1.0)).exp(),
        () if is_lower => gamma_lr(shape, x),
        () => gamma_ur(shape, x),
    }
}
