//! Small sums and choices on lists of numbers.

use treewise_linalg::internal::ln;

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

/// The log probability of each outcome, given the `log_odds` of the others against the first.
pub(crate) fn logarithms(log_odds: &[f64]) -> impl Iterator<Item = f64> {
    let scores = std::iter::once(0.0).chain(log_odds.iter().copied());
    let log_total = log_sum(scores.clone());
    scores.map(move |score| score - log_total)
}

/// The entropy of the shares of some `weights`, times their sum.
pub(crate) fn entropy(weights: impl Iterator<Item = f64>) -> f64 {
    let term = |weight: f64| if weight > 1e-100 { weight * ln(weight) } else { 0.0 };
    let (total, sum) =
        weights.fold((0.0, 0.0), |(total, sum), weight| (total + weight, sum + term(weight)));
    (term(total) - sum).max(0.0)
}
