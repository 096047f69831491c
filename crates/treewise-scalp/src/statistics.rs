//! Small robust statistics, and the soft thresholds that the rules are made of.

use std::ops::Range;

/// The middle value, or 0 if there is none.
pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    match values.len() {
        0 => 0.0,
        count => *values.select_nth_unstable_by(count / 2, f64::total_cmp).1,
    }
}

/// `part` over `whole`, or 0 where that is no number.
pub(crate) fn share(part: f64, whole: f64) -> f64 {
    Some(part / whole).filter(|share| share.is_finite()).unwrap_or(0.0)
}

/// Runs in a line from 0 where `value` is `none` to 1 where it is `full`, and stays between them.
pub(crate) fn ramp(value: f64, none: f64, full: f64) -> f64 {
    share(value - none, full - none).clamp(0.0, 1.0)
}

/// The rows of each segment, from their `lengths`.
pub(crate) fn segments(lengths: &[usize]) -> impl Iterator<Item = Range<usize>> + Clone {
    lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end - length..*end)
    })
}

/// Takes from `values` their least-squares line.
pub(crate) fn detrend(values: &mut [f64]) {
    let (count, first) = (values.len() as f64, values.first().copied().unwrap_or(0.0));
    // A constant then leaves exactly zero, whatever its size.
    values.iter_mut().for_each(|value| *value -= first);
    let time = |t: usize| t as f64 - 0.5 * (count - 1.0);
    let mean = values.iter().sum::<f64>() / count;
    let moment: f64 = values.iter().enumerate().map(|(t, value)| time(t) * value).sum();
    let slope = share(12.0 * moment, count * (count * count - 1.0));
    values.iter_mut().enumerate().for_each(|(t, value)| *value -= mean + slope * time(t));
}
