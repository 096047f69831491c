//! Noticing columns that count up or wander.

use treewise_core::Samples;

use crate::{Note, Table};

/// Under this many rows, an order or a drift may be chance.
const LEAST_ROWS: usize = 50;
/// A random walk's N (1 - lag-one autocorrelation) is under this 19 times in 20.
const RANDOM_WALK_BOUND: f64 = 14.0;

/// Whether the column named `name` rises by one in every row, as a row number does.
pub(crate) fn is_row_number(table: &Table, name: &str) -> bool {
    let Some(mut values) = table.find(name).ok().and_then(|j| table.numbers(j)) else {
        return false;
    };
    let first = values.next().unwrap_or(f64::NAN);
    table.rows() >= LEAST_ROWS && values.zip(1u32..).all(|(value, k)| value == first + f64::from(k))
}

/// The variance of `values`, and whether their steps are as small beside that variance as a random walk's.
fn as_walk(values: &[f64]) -> (f64, bool) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    let jumps: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    (variance, 0.5 * jumps < RANDOM_WALK_BOUND * variance)
}

/// Whether the means of stretches of `values` wander, and hold most of their `variance`.
fn drifts_under_noise(values: &[f64], variance: f64) -> bool {
    let length = (values.len() / 128).max(1);
    let means =
        values.chunks_exact(length).map(|stretch| stretch.iter().sum::<f64>() / length as f64);
    let (slow, is_walk) = as_walk(&means.collect::<Vec<_>>());
    is_walk && slow > 0.5 * variance
}

/// Notes on the columns of `x` that count up or wander.
pub fn trends(x: Samples<'_>, names: &[String]) -> Vec<Note> {
    // Long tables are judged on evenly spaced rows: a walk is a walk at any spacing.
    let step = (x.rows() / 2048).max(1);
    let (mut notes, mut wandering) = (Vec::new(), Vec::new());
    for (j, name) in names.iter().enumerate().filter(|_| x.rows() >= LEAST_ROWS) {
        let values: Vec<f64> =
            (0..x.rows()).step_by(step).map(|i| x.get(i, j) - x.get(0, j)).collect();
        let (variance, is_walk) = as_walk(&values);
        if values.is_sorted() && variance > 0.0 {
            notes.push(Note::Counts(name.clone()));
        } else if is_walk || drifts_under_noise(&values, variance) {
            wandering.push(name.clone());
        }
    }
    notes.extend((!wandering.is_empty()).then_some(Note::Wander(wandering)));
    notes
}
