//! The size of a column's rounding error, estimated from the digits of its values.

use treewise_core::Samples;

const VALUES_READ: usize = 64;

/// The significant digits of the shortest decimal that gives `value`, and its power of ten.
fn decimal_shape(value: f64) -> Option<(i32, i32)> {
    let text = format!("{:e}", value.abs());
    let (mantissa, power) = text.split_once('e')?;
    Some((mantissa.bytes().filter(u8::is_ascii_digit).count() as i32, power.parse().ok()?))
}

/// The deviation of a column's rounding error, whether it was rounded to `f32`, to so many
/// significant digits, or to so many decimal places.
pub(crate) fn rounding_noise(x: Samples<'_>, column: usize) -> f64 {
    let read = x.column(column).step_by(x.rows().div_ceil(VALUES_READ)).filter(|&v| v != 0.0);
    let values: Vec<_> = read.filter_map(|value| Some((value, decimal_shape(value)?))).collect();
    let digits = values.iter().map(|(_, (digits, _))| *digits).max().unwrap_or(0);
    let finest = values.iter().map(|(_, (digits, power))| power - digits + 1).min().unwrap_or(0);
    // Nine digits tell every `f32` apart, so text that short may have been one.
    let single = digits <= 9 || values.iter().all(|&(value, _)| f64::from(value as f32) == value);
    let relative = if single { 0.75 * f64::from(f32::EPSILON) } else { f64::EPSILON };
    let steps = values.iter().map(|&(value, (_, power))| {
        10f64.powi(finest.max(power - digits + 1)).max(relative * value.abs())
    });
    steps.fold(0.0, f64::hypot) / (12.0 * values.len().max(1) as f64).sqrt()
}
