//! The default predictor: a stack on the raw columns, unless plain trees of experts do as well.

use treewise_core::Control;
use treewise_core::internal::SortByNumber;
use treewise_hme::internal::{
    LEAST_STACKED_ROWS, MOST_STACKED_CLASSES, MOST_STACKED_TARGETS, Stacked, Stacking,
};
use treewise_hme::{Hme, HmeError, Shape, Warning};
use treewise_prepare::internal::Coding;

use super::training::Training;
use super::{em, importances};
use crate::error::Error;
use crate::explain::Importance;
use crate::model::{Model, ModelFile, observations_of};
use crate::spec::Spec;

/// Plain trees are tried on no more inputs than this.
const MOST_PLAIN_INPUTS: usize = 32;
/// They are tried while their cost is under this at the usual effort. Beyond it, one expert is tried
/// where the stack found no more than a line.
const PLAIN_COST: f64 = 4e5;
/// They take longer than the stack, so an effort under this leaves them out.
const PLAIN_EFFORT: f64 = 0.5;
/// Where boosted trees have this share of the stack, soft splits of more than a few inputs do not win.
const ROUGH_SHARE: f64 = 0.8;
const FEW_INPUTS: usize = 4;
/// The nats that plain trees may lose and still be kept, in all and for each row. They are simpler,
/// and the stack's score has gained a little from its choices.
const PLAIN_MARGIN: (f64, f64) = (3.0, 0.002);

impl Training<'_> {
    fn rows_to_learn(&self) -> usize {
        let has_weight = |row: usize| self.rows.weights().is_none_or(|weights| weights[row] > 0.0);
        (0..self.rows.table_rows().len())
            .filter(|&row| has_weight(row) && !self.rows.is_blank(row))
            .count()
    }

    fn can_be_stacked(&self) -> bool {
        let targets = self.design.targets().len();
        self.rows.inputs().columns() > 0
            && self.rows_to_learn() >= LEAST_STACKED_ROWS
            && targets <= MOST_STACKED_TARGETS
            && (0..targets).all(|j| self.design.classes_of(j).len() <= MOST_STACKED_CLASSES)
    }

    /// The number of inputs that plain trees would have, with an indicator for each category.
    pub(super) fn plain_width(&self) -> usize {
        self.design.input_levels().iter().map(|&levels| levels.max(2) - 1).sum()
    }
}

/// The mean log density of new rows: by cross-validation, or for one tree by Akaike's estimate.
fn expected_score(model: &Hme) -> f64 {
    let score = &model.summary().score;
    match model.is_one_tree() {
        true => (score.log_likelihood - score.parameters as f64) / score.rows,
        false => model.report().trace.last().copied().unwrap_or(f64::MIN),
    }
}

/// Plain trees on the rows of `coded`, if they are worth trying and predict as well as the stack.
fn plain_rival(
    spec: &Spec,
    coded: &Training<'_>,
    stacked: &Stacked,
    control: &Control,
) -> Result<Option<ModelFile>, Error> {
    let (rows, width) = (coded.rows_to_learn() as f64, coded.plain_width());
    let effort = spec.effort.unwrap_or(1.0);
    let is_cheap =
        effort >= PLAIN_EFFORT && rows * (width as f64 + 4.0).powi(2) <= PLAIN_COST * effort;
    let boosted_share = stacked.model.stack_shares().map_or(0.0, |[boosted, ..]| boosted);
    let is_promising = is_cheap && (width <= FEW_INPUTS || boosted_share < ROUGH_SHARE);
    if width > MOST_PLAIN_INPUTS || !(is_promising || stacked.is_linear) {
        return Ok(None);
    }
    let plain = coded.recoded(spec, Coding::Indicators)?;
    let config = em::tree_config(spec, &plain.design, control)?;
    let config = if is_promising { config } else { config.size(Shape::experts(1)) };
    let model = match config.fit(observations_of(&plain.rows)) {
        Ok(model) => model,
        // The stack has shown that the rows are sound, so only the size of a plain tree is at fault.
        Err(HmeError::TooMany { .. }) => return Ok(None),
        Err(error) => return Err(plain.explained(error)),
    };
    // Experts on the repeated values of a target gain in density, and not in their means.
    let has_spikes = model.report().warnings.iter().any(|w| matches!(w, Warning::AtFloor { .. }));
    let least = expected_score(&stacked.model) - PLAIN_MARGIN.0 / rows - PLAIN_MARGIN.1;
    if expected_score(&model) < least || (has_spikes && !stacked.is_linear) {
        return Ok(None);
    }
    let model = Model::Experts { design: plain.design.clone(), model };
    let importances = importances::of_fit(&model, &plain.rows, control)?;
    em::finished(spec, &plain, model, importances).map(Some)
}

/// Fits rows whose categories are `coded` as one input each.
pub(super) fn fit(
    spec: &Spec,
    coded: &Training<'_>,
    control: &Control,
) -> Result<ModelFile, Error> {
    if !coded.can_be_stacked() {
        return em::fit(spec, &coded.recoded(spec, Coding::Indicators)?, control);
    }
    let (design, columns) = (coded.design.clone(), coded.design.input_columns());
    let stacking = Stacking {
        levels: design.input_levels(),
        groups: columns.iter().map(|name| design.inputs_from(name)).collect::<Result<_, _>>()?,
        effort: spec.effort.unwrap_or(1.0),
    };
    let config = em::tree_config(spec, &design, control)?;
    let stacked = config.fit_stacked(observations_of(&coded.rows), &stacking);
    let stacked = stacked.map_err(|error| coded.explained(error))?;
    if let Some(file) = plain_rival(spec, coded, &stacked, control)? {
        return Ok(file);
    }
    let named = |&(group, importance): &(usize, f64)| Importance {
        input: columns[group].clone(),
        importance,
    };
    let mut importances = Vec::from_iter(stacked.importances.iter().map(named));
    importances.sort_falling(|input| input.importance);
    em::finished(spec, coded, Model::Experts { design, model: stacked.model }, importances)
}
