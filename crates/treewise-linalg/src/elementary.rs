//! `f64` functions without branches or calls, so that a plain loop over them vectorises.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding 1.5 × 2⁵² rounds a small number to an integer, which lands in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;
/// The leading bits of ln 2, few enough to multiply an exponent exactly.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

/// The larger of two numbers, in one instruction.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The smaller of two numbers, in one instruction.
#[inline(always)]
pub fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The exponential of `x` held within ±300, where products of two results stay normal.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = smaller(larger(x, -300.0), 300.0);
    let shifted = x * LOG2_E + (ROUNDER + 1023.0);
    let exponent = shifted - (ROUNDER + 1023.0);
    let r = (x - exponent * LN_2_HIGH) - exponent * LN_2_LOW;
    // Taylor's series in pairs of terms, which do not wait for each other.
    let square = r * r;
    let fourth = square * square;
    let pair = |factorial: f64, next: f64| 1.0 / factorial + r * (1.0 / (factorial * next));
    let low = pair(1.0, 1.0) + square * pair(2.0, 3.0);
    let middle = pair(24.0, 5.0) + square * pair(720.0, 7.0);
    let high = pair(40_320.0, 9.0) + square * pair(3_628_800.0, 11.0);
    (low + fourth * (middle + fourth * high)) * f64::from_bits(shifted.to_bits() << 52)
}

/// The natural logarithm of a positive normal number.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // Split into 2ᵉ m with m in [√½, √2), then ln m = 2 atanh t for t = (m - 1) / (m + 1).
    let low = FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - low);
    let exponent = f64::from_bits((shifted >> 52) | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let mantissa = f64::from_bits((shifted & ((1 << 52) - 1)).wrapping_add(low));
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    let square = t * t;
    let fourth = square * square;
    let pair = |odd: f64| 2.0 / odd + square * (2.0 / (odd + 2.0));
    let (first, second) = (pair(1.0) + fourth * pair(5.0), pair(9.0) + fourth * pair(13.0));
    exponent * LN_2 + t * (first + fourth * fourth * second)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_match_the_standard_library() {
        for x in (-4000..4000).map(|i| f64::from(i) * 0.0731) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 2e-14, "exp {x}");
            assert!((ln(x.exp()) - x.exp().ln()).abs() < 2e-14 * x.abs().max(1.0), "ln at {x}");
        }
        assert_eq!((exp(0.0), ln(1.0)), (1.0, 0.0));
    }
}
