//! Small sums and choices on lists of numbers.

/// The logarithm of the sum of the exponentials.
pub fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = logs.clone().fold(f64::MIN, f64::max);
    top + logs.map(|log| (log - top).exp()).sum::<f64>().ln()
}

/// The first place at which the running sum of `chances` passes `uniform`, or else the last.
pub(crate) fn choose(chances: impl Iterator<Item = f64>, uniform: f64) -> usize {
    let (mut left, mut last) = (uniform, 0);
    for (place, chance) in chances.enumerate().filter(|&(_, chance)| chance > 0.0) {
        (left, last) = (left - chance, place);
        if left < 0.0 {
            break;
        }
    }
    last
}

/// The middle one of `values`, which it reorders, or zero if there are none.
pub(crate) fn median(values: &mut [f64]) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}
