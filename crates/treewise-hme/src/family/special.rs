//! Special functions that the families share.

use std::f64::consts::{SQRT_2, TAU};

use statrs::function::beta::checked_beta_reg;
use statrs::function::erf::erfc;
use statrs::function::gamma::{gamma_lr, gamma_ur, ln_gamma};
use treewise_linalg::internal::ln;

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

/// The probability that a beta variable with these parameters is below `x`.
pub(super) fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
    match () {
        () if x <= 0.0 => 0.0,
        () if x >= 1.0 => 1.0,
        // The continued fraction stops short here. Paulson's (1942) cube root is then accurate.
        () if a.min(b) > 2e4 => {
            let (root, u, v) = ((x * b / ((1.0 - x) * a)).cbrt(), 1.0 / (9.0 * a), 1.0 / (9.0 * b));
            normal_cdf(((1.0 - v) * root - (1.0 - u)) / (u + v * root * root).sqrt())
        }
        // The first term of the series, where statrs rounds to zero.
        () if x * b.max(1.0) < 1e-14 => {
            (a * x.ln() + ln_gamma(a + b) - ln_gamma(a + 1.0) - ln_gamma(b)).exp()
        }
        () => checked_beta_reg(a, b, x).unwrap_or(f64::NAN),
    }
}

/// The recurrence of Γ takes an argument up by this much, to where Stirling's series is accurate.
const SHIFT: f64 = 8.0;

/// x (x + 1) … (x + 7) is u (u + 6) (u + 10) (u + 12), where u = x (x + 7).
#[inline(always)]
fn rising_product(u: f64) -> f64 {
    (u * (u + 6.0)) * ((u + 10.0) * (u + 12.0))
}

/// ln Γ(x + 8).
#[inline(always)]
fn stirling(x: f64) -> f64 {
    let (far, inverse) = (x + SHIFT, 1.0 / (x + SHIFT));
    let s = inverse * inverse;
    let series = 1.0 / 12.0
        - s * (1.0 / 360.0 - s * (1.0 / 1260.0 - s * (1.0 / 1680.0 - s * (1.0 / 1188.0))));
    (far - 0.5) * ln(far) - far + 0.5 * TAU.ln() + inverse * series
}

/// ln Γ(x), for x from 1e-100 to 1e30, without branches.
#[inline(always)]
pub(super) fn log_gamma(x: f64) -> f64 {
    stirling(x) - ln(rising_product(x * (x + 7.0)))
}

/// ln Γ(a) + ln Γ(b), for each up to 1e15, with one logarithm fewer.
#[inline(always)]
pub(super) fn log_gamma_pair(a: f64, b: f64) -> f64 {
    stirling(a) + stirling(b) - ln(rising_product(a * (a + 7.0)) * rising_product(b * (b + 7.0)))
}

/// The first two derivatives of ln Γ.
#[derive(Clone, Copy)]
pub(super) struct Polygamma {
    pub(super) digamma: f64,
    pub(super) trigamma: f64,
}

/// Those derivatives, over the range of [`log_gamma`] and without branches.
#[inline(always)]
pub(super) fn polygamma(x: f64) -> Polygamma {
    let (far, u, slope) = (x + SHIFT, x * (x + 7.0), 2.0 * x + 7.0);
    // One division gives the reciprocals of both the rising product and the shifted argument.
    let product = rising_product(u);
    let both = 1.0 / (product * far);
    let (inverse, of_product) = (both * product, both * far);
    let first = (((4.0 * u + 84.0) * u + 504.0) * u + 720.0) * of_product;
    let second = ((12.0 * u + 168.0) * u + 504.0) * of_product;
    let s = inverse * inverse;
    let even =
        1.0 / 12.0 - s * (1.0 / 120.0 - s * (1.0 / 252.0 - s * (1.0 / 240.0 - s * (1.0 / 132.0))));
    let odd = 1.0 / 6.0 - s * (1.0 / 30.0 - s * (1.0 / 42.0 - s * (1.0 / 30.0 - s * (5.0 / 66.0))));
    Polygamma {
        digamma: ln(far) - 0.5 * inverse - s * even - first * slope,
        trigamma: inverse + 0.5 * s + inverse * s * odd + (first * first - second) * slope * slope
            - 2.0 * first,
    }
}

#[cfg(test)]
mod tests {
    use statrs::function::gamma::digamma;

    use super::*;

    #[test]
    fn the_branchless_gamma_functions_match_statrs() {
        for x in (-40..60).map(|k| 1.4f64.powi(k)) {
            let near = |found: f64, want: f64, bound: f64| {
                assert!((found - want).abs() < bound * want.abs().max(1.0), "{x}: {found} {want}")
            };
            near(log_gamma(x), ln_gamma(x), 1e-11);
            near(polygamma(x).digamma, digamma(x), 1e-10);
            near(
                x * polygamma(x).trigamma,
                (digamma(x * 1.0001) - digamma(x * 0.9999)) / 2e-4,
                1e-6,
            );
        }
    }

    #[test]
    fn the_beta_cdf_is_continuous_where_its_method_changes() {
        for x in [0.247, 0.25, 0.252] {
            assert!((beta_cdf(2e4, 6e4, x) - beta_cdf(2e4 + 1e-6, 6e4, x)).abs() < 1e-5);
        }
    }
}
