//! A separation for each state of a recording.

use treewise_core::Samples;
use treewise_tca::{States, StatesConfig};

use super::options::set;
use super::recording::Recording;
use super::separation::{Fitted, separate, unscored, warnings};
use super::separator::Separator;
use crate::error::Error;
use crate::model::{Model, Scores};
use crate::warning::{Warning, WarningKind};

/// Fits the first rows, up to `fitted`.
pub(super) fn fit_states(
    config: StatesConfig,
    separator: &Separator<'_>,
    recording: &Recording<'_>,
    fitted: usize,
) -> Result<Fitted, Error> {
    let config = config.resolution(separator.resolutions.into()).control(separator.control.clone());
    let (x, all, mut rows_of_states) = (recording.samples(0..fitted), recording.rows(), Vec::new());
    let lengths = |rows: std::ops::Range<usize>| recording.lengths_among(&Vec::from_iter(rows));
    let of_state = |x: Samples<'_>, rows: &[usize]| {
        rows_of_states.push(rows.to_vec());
        separate(separator, recording, x, rows)
    };
    let config = set!(config, components = separator.spec.components);
    let model = config
        .fit(x, &lengths(0..fitted), of_state)
        .map_err(|error| error.naming(&recording.names))?;

    let likeness = recording.references(0..fitted).map(|channels| {
        model.likeness(x, &model.likeliest_path(x, &lengths(0..fitted))?, channels)
    });
    let logs =
        (fitted < all).then(|| model.log_density(recording.samples(0..all), &lengths(0..all)));
    Ok(Fitted {
        warnings: warnings_of_states(&model, recording, &rows_of_states),
        likeness: likeness.transpose()?,
        scores: logs.transpose().map_err(unscored)?.map(|logs| Scores::of_logs(&logs[fitted..])),
        model: Model::States(model),
    })
}

/// Each state's warnings under its number, but once only those that all the states have.
fn warnings_of_states(
    model: &States,
    recording: &Recording<'_>,
    rows: &[Vec<usize>],
) -> Vec<Warning> {
    let each =
        model.separations().iter().zip(rows).map(|(one, rows)| warnings(one, recording, rows));
    let each = Vec::from_iter(each);
    let is_common = |warning: &&Warning| each.iter().all(|own| own.contains(warning));
    let mut all = Vec::from_iter(each[0].iter().filter(is_common).cloned());
    for (state, own) in each.iter().enumerate() {
        let own = own.iter().filter(|warning| !is_common(warning)).cloned();
        all.extend(own.map(|warning| warning.of_source(&format!("state {state}"))));
    }
    let unclear = "the states differ little more than noise would, so they may not be real; compare a range of counts from 1";
    all.extend((!model.are_clear()).then(|| Warning::new(WarningKind::UnclearStates, unclear)));
    all
}
