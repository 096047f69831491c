//! One forest by itself, whose time and error can be set beside another tool's.

use treewise_core::internal::Run;
use treewise_core::{RunError, Samples};
use treewise_linalg::internal::map_indices;

use crate::folds::Folds;
use crate::loss::{Loss, Targets, padded};
use crate::trees::bins::{Binning, binned};
use crate::trees::boosting::boost;
use crate::trees::grow::{Binned, TreeSettings};

/// Bins the numbers `x`, and boosts trees on nine tenths of their rows. Returns the rounds that were
/// kept, and the root mean square error of the other rows.
pub fn boost_one_forest(
    run: Run<'_>,
    x: Samples<'_>,
    y: &[f64],
    settings: TreeSettings,
) -> Result<(usize, f64), RunError> {
    let rows = x.rows();
    let binnings = map_indices(x.columns(), 1, |j| Binning::new((0..rows).map(|i| x.get(i, j)), 0));
    let columns = binned(&binnings, rows, |i, j| x.get(i, j));
    let filled = |value: f32| padded(std::iter::repeat(value), rows);
    let values = padded(y.iter().map(|&y| y as f32), rows);
    let targets = Targets { loss: Loss::Squared, values, exact: filled(1.0), offsets: filled(0.0) };
    let folds = Folds::new(y, 10, 1, &mut run.rng(u64::MAX)).split(&filled(1.0));
    let boosted =
        boost(run, &Binned::new(columns.iter().collect()), &targets, &folds, settings, 0)?;
    let loss = targets.total(&boosted.held_out, &folds[0].score_weights);
    Ok((boosted.rounds, (2.0 * loss / folds[0].held_out.len() as f64).sqrt()))
}
