//! What the stack learns of each target.

use treewise_boost::{Loss, Response};

use crate::data::observations::Observations;
use crate::data::scaling::Scaling;
use crate::family::description::Support;

/// The responses of one `target`. The first is on the scale of the experts' linear predictor, except
/// for ordered classes.
fn of_target(scaling: &Scaling, data: &Observations<'_>, target: usize) -> Vec<Response> {
    let (description, rows) = (scaling.description(target), 0..data.rows());
    let (y, inputs) = (|row: usize| data.targets.get(row, target), data.inputs);
    let weight = |row: usize| if y(row).is_nan() { 0.0 } else { data.weight(row) };
    let flags = data.censored.filter(|_| !description.support.is_discrete());
    let location = match description.resists_outliers || flags.is_some() {
        true => Loss::Robust,
        false => Loss::Squared,
    };
    let logit = |share: f64| (share / (1.0 - share)).ln();
    let (loss, value): (Loss, &dyn Fn(usize) -> f64) = match description.support {
        Support::Real => (location, &|row| y(row) - inputs.offset(row)),
        Support::Positive => (location, &|row| y(row).ln() - inputs.offset(row)),
        Support::Shares => (location, &|row| logit(y(row)) - inputs.offset(row)),
        Support::OrderedClasses => (Loss::Squared, &y),
        Support::Counts => (Loss::Poisson, &y),
        Support::Successes => (Loss::Logistic, &|row| y(row) / inputs.trials_in(row)),
        Support::TwoClasses => (Loss::Logistic, &y),
        Support::Classes if scaling.classes_of(target) == 2 => (Loss::Logistic, &y),
        Support::Classes => (Loss::Softmax(scaling.classes_of(target)), &y),
    };
    let is_inflated = scaling.structure.is_zero_inflated;
    let count = |row: usize| match description.support {
        Support::Successes => inputs.trials_in(row),
        _ => f64::from(!is_inflated || y(row) > 0.0),
    };
    let family = scaling.structure.family(scaling.family, target);
    let main = Response {
        loss,
        values: rows.clone().map(value).collect(),
        weights: rows.clone().map(|row| weight(row) * count(row)).collect(),
        offsets: inputs
            .offsets
            .filter(|_| matches!(loss, Loss::Poisson | Loss::Logistic))
            .map(Into::into),
        is_bound: flags.map(|flags| flags.iter().map(|&flag| flag == 1.0).collect()),
        wants_spread: family.has_noise(),
    };
    let zeros = is_inflated.then(|| Response {
        loss: Loss::Logistic,
        values: rows.clone().map(|row| f64::from(y(row) == 0.0)).collect(),
        weights: rows.map(weight).collect(),
        offsets: None,
        is_bound: None,
        wants_spread: false,
    });
    [main].into_iter().chain(zeros).collect()
}

/// The responses of each target in turn. A target with excess zeros has a second one, for those.
pub(super) fn responses(scaling: &Scaling, data: &Observations<'_>) -> Vec<Response> {
    (0..scaling.targets.len()).flat_map(|target| of_target(scaling, data, target)).collect()
}
