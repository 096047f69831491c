//! Removing components, and the warnings on what goes with them.

use treewise_linalg::Matrix;
use treewise_prepare::Table;
use treewise_tca::Separation;

use super::answer::{Block, Content};
use super::components::require_under;
use crate::error::Error;
use crate::model::{BandLoss, CleanError, ModelFile, Removal};
use crate::summary::{listed, percent};
use crate::warning::{Warning, WarningKind};

/// Removing components cannot change a column by so many deviations, unless it differs from the fit's.
const LARGE_CHANGE: f64 = 1.2;
/// The share of a band's power, in the mean over the columns, that a group may take beyond what its
/// strongest component does.
const LARGE_LOSS: f64 = 0.2;
/// Components of two states that resemble each other less than this may be different sources.
const LEAST_RESEMBLANCE: f64 = 0.8;

/// What to remove.
pub(super) struct Choice<'a> {
    /// In every state.
    pub(super) components: &'a [usize],
    /// Those of the first state.
    pub(super) groups: &'a [usize],
    /// Pairs of a state and a component.
    pub(super) in_states: &'a [(usize, usize)],
}

impl Choice<'_> {
    /// For each of the model's separations: its chosen components, in order and once each.
    fn members(
        &self,
        file: &ModelFile,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Vec<usize>>, Error> {
        let models = file.model().separations();
        let first = models.first().ok_or(CleanError::NoComponents)?;
        let (states, own): (Vec<usize>, Vec<usize>) = self.in_states.iter().copied().unzip();
        require_under("component", &[self.components, &own].concat(), first.components())?;
        require_under("group", self.groups, first.members().len())?;
        require_under("state", &states, models.len())?;
        let is_in_all =
            |u: usize| self.components.contains(&u) || self.groups.contains(&first.groups()[u]);

        let resemblance =
            file.model().states().map(|model| model.resemblance()).unwrap_or_default();
        for state in 1..resemblance.rows() {
            let is_unlike =
                |u: &usize| is_in_all(*u) && resemblance[(state, *u)] < LEAST_RESEMBLANCE;
            let components = Vec::from_iter((0..first.components()).filter(is_unlike));
            if !components.is_empty() {
                let message = format!(
                    "state {state} has nothing much like {} of state 0, so other sources may have been removed there; choose each state's components from its own list",
                    listed("component", &components)
                );
                warnings.push(Warning::new(WarningKind::Unmatched { state, components }, message));
            }
        }
        let of_state = |state: usize| {
            let is_chosen = |u: &usize| is_in_all(*u) || self.in_states.contains(&(state, *u));
            (0..first.components()).filter(is_chosen).collect()
        };
        Ok((0..models.len()).map(of_state).collect())
    }
}

/// The `components`, less all but the strongest of each group that is wholly among them.
fn strongest_of_groups(model: &Separation, components: &[usize]) -> Vec<usize> {
    let (members, shares) = (model.members(), model.variance_shares());
    let is_weaker = |u: usize| {
        let group = &members[model.groups()[u]];
        group.iter().all(|v| components.contains(v)) && group.iter().any(|&v| shares[v] > shares[u])
    };
    components.iter().copied().filter(|&u| !is_weaker(u)).collect()
}

/// The warning on groups that take much more of some band than their strongest components do.
fn large_loss(whole: &[BandLoss], strongest: &[BandLoss]) -> Option<Warning> {
    let excess = |(whole, strongest): &(&BandLoss, &BandLoss)| whole.mean() - strongest.mean();
    let worst = whole.iter().zip(strongest).max_by(|a, b| excess(a).total_cmp(&excess(b)));
    let (whole, strongest) = worst.filter(|worst| excess(worst) > LARGE_LOSS)?;
    let message = format!(
        "a group takes much with it: the columns lose {} of their power from {} to {} Hz, and would lose {} to its strongest component alone; if that band matters, drop components one by one",
        percent(whole.mean()),
        whole.low,
        whole.high,
        percent(strongest.mean().max(0.0))
    );
    Some(Warning::new(WarningKind::LargeLoss, message))
}

/// The `table` less the `choice`, and the components that went from any state.
pub(super) fn clean(
    file: &ModelFile,
    choice: &Choice<'_>,
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<(Removal, Vec<usize>), Error> {
    let chosen = choice.members(file, warnings)?;
    let each = file.model().separations().iter().zip(&chosen);
    let fewer = Vec::from_iter(each.map(|(model, all)| strongest_of_groups(model, all)));
    let of_fewer = match fewer != chosen && table.rate().or(file.rate()).is_some() {
        true => file.remove(table, &fewer, drop_missing)?.bands,
        false => Vec::new(),
    };
    let removal = file.remove(table, &chosen, drop_missing)?;
    warnings.extend(removal.notes.iter().map(Warning::from));
    warnings.extend(large_loss(&removal.bands, &of_fewer));
    if file.high_pass().is_some() && removal.changes.iter().any(|&change| change > LARGE_CHANGE) {
        let message = "a column changed by more than its own deviation, so the components may carry drift from below the fit's filter; high-pass the result too";
        warnings.push(Warning::new(WarningKind::LargeChange, message));
    }
    let mut components = chosen.concat();
    components.sort_unstable();
    components.dedup();
    Ok((removal, components))
}

/// A row for each band: its edges, and each column's loss.
pub(super) fn losses(file: &ModelFile, bands: &[BandLoss]) -> Result<Content, Error> {
    if bands.is_empty() {
        return Err(Error::Unsupported(
            "bands need a known rate, and four seconds of rows or more",
        ));
    }
    let shares =
        Matrix::from_fn(bands.len(), file.columns().len(), |band, j| bands[band].shares[j]);
    Ok(Content::Free(vec![
        Block::column("low", bands.iter().map(|band| band.low)),
        Block::column("high", bands.iter().map(|band| band.high)),
        Block::new(file.columns().iter().map(|name| format!("lost_{name}")).collect(), shares),
    ]))
}
