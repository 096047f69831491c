//! The distribution of the rows that follow a sequence.

use std::ops::Range;

use treewise_prepare::{Design, Encoded, Table};

use super::answer::Content;
use super::predict::expected;
use super::question::Output;
use crate::error::{Error, require_room};
use crate::model::{ModelFile, inputs_of, lags_of, observations_of};
use crate::warning::Warning;

/// What to forecast.
pub(super) struct Horizon<'a> {
    pub(super) steps: usize,
    pub(super) outputs: &'a [Output],
    pub(super) seed: u64,
    /// Whether the table's last rows are the steps, even if the model needs nothing of them.
    pub(super) are_given: bool,
}

/// Whether a step needs columns that only the user can give.
fn needs_columns(design: &Design) -> bool {
    !design.input_columns().is_empty() || design.offset().or(design.trials()).is_some()
}

/// The rows of the last sequence up to its last target, and the rows after those.
fn last_sequence(rows: &Encoded) -> [Range<usize>; 2] {
    let count = rows.table_rows().len();
    let first = count - rows.lengths().last().copied().unwrap_or(0);
    let unknown = (first..count).rev().take_while(|&row| rows.is_blank(row)).count();
    [first..count - unknown, count - unknown..count]
}

pub(super) fn ahead(
    file: &ModelFile,
    horizon: Horizon<'_>,
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    let (Horizon { steps, outputs, seed, are_given }, model) = (horizon, file.model());
    let (design, tree) = model.tree().filter(|_| model.is_ordered()).ok_or(Error::Unsupported(
        "only a Markov tree, or a model with lags, has a forecast; predict instead",
    ))?;
    if steps == 0 || outputs.iter().any(Output::needs_targets) {
        return Err(Error::Unsupported(
            "a forecast needs one step or more, and has no targets to score",
        ));
    }
    if drop_missing && needs_columns(design) {
        return Err(Error::Unsupported(
            "dropping rows with gaps would drop the steps to forecast; keep them",
        ));
    }
    require_room(
        steps.saturating_mul(tree.inputs() + tree.targets() + tree.nodes().len()),
        "steps",
    )?;
    let is_appended = !are_given && !needs_columns(design);
    let rows = design.encode_ahead(
        table,
        model.gaps_unless(drop_missing),
        if is_appended { steps } else { 0 },
    )?;
    warnings.extend(rows.notes().iter().map(Warning::from));
    let [history, future] = last_sequence(&rows);
    if future.len() < steps || rows.table_rows().last() != Some(&(table.rows() - 1)) {
        return Err(Error::Unsupported(match needs_columns(design) {
            true => {
                "the model has inputs; end the table with a row for each step, which holds the inputs and an empty target"
            }
            false => {
                "the table must end in a sequence that is at least as long as the lags; give more of it"
            }
        }));
    }
    // Any gaps at the end of the history are forecast on the way to the steps.
    let skipped = if is_appended || are_given { future.len() - steps } else { 0 };
    let (past, next) = (rows.select(history.clone()), rows.select(future.take(skipped + steps)));
    let observed = (!history.is_empty()).then(|| observations_of(&past));
    if let Some(data) = observed {
        tree.check_rows(data).map_err(Error::placed(table, &past))?;
    }
    let predictive = tree
        .forecast_with_lags(observed, inputs_of(&next), &lags_of(design), seed)
        .map_err(Error::placed(table, &next))?;
    let (kept, mut blocks) = (Vec::from_iter(skipped..skipped + steps), Vec::new());
    for output in outputs {
        blocks.extend(expected(output, design, &predictive)?);
    }
    blocks.iter_mut().for_each(|block| block.values = block.values.select_rows(&kept));
    Ok(Content::Free(blocks))
}
