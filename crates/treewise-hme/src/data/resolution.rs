//! How finely a target was recorded.

use treewise_core::Samples;

use crate::base::probability::median;

const SAMPLED_ROWS: usize = 4096;
/// A column takes few values if at most this share of its rows hold one that no other row does.
const LONE_SHARE: f64 = 0.02;

/// The step of the grid that `sorted` values repeat on, or zero.
fn grid_step(sorted: &[f64]) -> f64 {
    let gaps: Vec<f64> = sorted.windows(2).map(|v| v[1] - v[0]).filter(|&gap| gap > 0.0).collect();
    let step = gaps.iter().copied().fold(f64::MAX, f64::min);
    let on_grid =
        gaps.iter().filter(|&gap| (gap / step - (gap / step).round()).abs() < 0.01).count();
    let repeats = !gaps.is_empty() && 5 * gaps.len() < 4 * sorted.len();
    if repeats && 5 * on_grid >= 4 * gaps.len() { step } else { 0.0 }
}

/// The median distance between neighbouring values, if `sorted` takes few, as a list of prices does.
fn list_step(sorted: &[f64]) -> f64 {
    let runs: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).collect();
    let lone = runs.iter().filter(|run| run.len() == 1).count();
    let mut gaps: Vec<f64> = runs.windows(2).map(|pair| pair[1][0] - pair[0][0]).collect();
    match lone as f64 <= LONE_SHARE * sorted.len() as f64 && !gaps.is_empty() {
        true => median(&mut gaps),
        false => 0.0,
    }
}

/// The distance between neighbouring values of a column, or zero if it does not repeat them. Inputs
/// can tell a model which of a list of values a row has, so with `has_inputs` a list counts as a grid.
pub(super) fn resolution(x: Samples<'_>, column: usize, has_inputs: bool) -> f64 {
    let rows = (0..x.rows()).step_by(x.rows().div_ceil(SAMPLED_ROWS));
    let mut values: Vec<f64> = rows.map(|i| x.get(i, column)).filter(|v| !v.is_nan()).collect();
    values.sort_unstable_by(f64::total_cmp);
    grid_step(&values).max(if has_inputs { list_step(&values) } else { 0.0 })
}
