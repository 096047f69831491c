//! Removing components, and the warnings on what goes with them.

use treewise_linalg::Matrix;
use treewise_prepare::Table;
use treewise_scalp::Kind;
use treewise_tca::Separation;

use super::answer::{Block, Content};
use super::components::require_under;
use super::question::{Question, Topic};
use crate::error::Error;
use crate::model::{BandLoss, CleanError, Manner, ModelFile, Removal};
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
    /// In each state, by its own verdicts.
    pub(super) kinds: &'a [Kind],
}

/// Refuses kinds or a filter that could not take effect.
pub(super) fn check(file: &ModelFile, question: &Question) -> Result<(), Error> {
    let (has_kinds, is_filtered) = (!question.drop_kinds.is_empty(), question.filtered);
    Err(Error::Unsupported(match question.topic {
        Topic::Clean { .. } if has_kinds && file.kinds_in(0).is_empty() => {
            "the model's components have no kinds; fit it again to a recording of a body, with its rate"
        }
        Topic::Clean { .. } if is_filtered && file.filters_in_words().is_empty() => {
            "the fit had no filter and no average reference to apply; fit it again with one"
        }
        Topic::Clean { .. } => return Ok(()),
        _ if has_kinds || is_filtered => "only a cleaning drops kinds, or filters its result",
        _ => return Ok(()),
    }))
}

/// The warning on components of one `state` that stay, though they may be of one of the `kinds`.
fn unsure(file: &ModelFile, state: usize, kinds: &[Kind], chosen: &[usize]) -> Option<Warning> {
    let verdicts = file.kinds_in(state);
    let stays = |u: &usize| kinds.contains(&verdicts[*u].kind) && !chosen.contains(u);
    let components = Vec::from_iter((0..verdicts.len()).filter(stays));
    let of_state = file.model().states().map_or(String::new(), |_| format!(" of state {state}"));
    let message = format!(
        "kept {}{of_state}, whose kind is not sure; look in the report, and drop any by number",
        listed("component", &components)
    );
    (!components.is_empty()).then(|| Warning::new(WarningKind::Unsure(components), message))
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
            let sure = file.sure_of(state, self.kinds);
            let is_own = |u: &usize| sure.contains(u) || self.in_states.contains(&(state, *u));
            let chosen =
                Vec::from_iter((0..first.components()).filter(|u| is_in_all(*u) || is_own(u)));
            warnings.extend(unsure(file, state, self.kinds, &chosen));
            chosen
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
    manner: Manner,
    warnings: &mut Vec<Warning>,
) -> Result<(Removal, Vec<usize>), Error> {
    let chosen = choice.members(file, warnings)?;
    let each = file.model().separations().iter().zip(&chosen);
    let fewer = Vec::from_iter(each.map(|(model, all)| strongest_of_groups(model, all)));
    // Each component that goes by its kind was judged on its own.
    let of_fewer = match fewer != chosen
        && choice.kinds.is_empty()
        && table.rate().or(file.rate()).is_some()
    {
        true => file.remove(table, &fewer, manner)?.bands,
        false => Vec::new(),
    };
    let removal = file.remove(table, &chosen, manner)?;
    warnings.extend(removal.notes.iter().map(Warning::from));
    warnings.extend(large_loss(&removal.bands, &of_fewer));
    if !manner.is_filtered
        && !file.averaged.is_empty()
        && chosen.iter().any(|some| !some.is_empty())
    {
        let message = "the fit was average-referenced and the result is not, so a part of each dropped component may stay in all channels alike; ask for the filtered result, or re-reference it";
        warnings.push(Warning::new(WarningKind::OtherReference, message));
    }
    let may_drift = file.high_pass().is_some() && !manner.is_filtered;
    if may_drift && removal.changes.iter().any(|&change| change > LARGE_CHANGE) {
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
