//! From the segments of a recording to the file of their separation.

use treewise_core::{Control, Samples};
use treewise_tca::{Likeness, Separation, StatesConfig, TcaError, Warning as SeparationWarning};

use super::hum;
use super::options::listed;
use super::recording::Recording;
use super::room;
use super::separator::Separator;
use super::states::fit_states;
use super::verdicts::judge;
use crate::error::Error;
use crate::model::{Cutoffs, Model, ModelFile, Scores};
use crate::source::{Source, exclude};
use crate::spec::{Counts, Setting, Spec, SpecError};
use crate::summary::counted;
use crate::warning::Warning;

/// The `rows` at `some` places.
fn among(rows: &[usize], some: &[usize]) -> Vec<usize> {
    some.iter().map(|&place| rows[place]).collect()
}

/// Fits `x`, which is these `rows` of the recording, with any refits and any cut into groups.
pub(super) fn separate(
    separator: &Separator<'_>,
    recording: &Recording<'_>,
    x: Samples<'_>,
    rows: &[usize],
) -> Result<Separation, Error> {
    let (spec, names) = (separator.spec, &recording.names);
    let most = spec.components.unwrap_or(names.len());
    if spec.groups.is_some_and(|groups| groups > most) {
        let wanted = format!("at most {most}, the number of components");
        return Err(SpecError::invalid(Setting::Groups, wanted).into());
    }
    let fit = |x: Samples<'_>, some: &[usize]| {
        separator.fit(x, &recording.lengths_among(&among(rows, some)))
    };
    let mut model = fit(x, &Vec::from_iter(0..rows.len())).map_err(|error| match error {
        Error::Separation(TcaError::Spikes { rows: spikes }) => {
            Error::Spikes(spikes.into_iter().map(|row| recording.place(rows[row])).collect())
        }
        _ => error.naming(names),
    })?;
    if let Some(rate) = recording.rate.filter(|_| recording.findings.is_some()) {
        let lengths = recording.lengths_among(rows);
        if let Some(spec) = hum::restart(spec, &model, x, &lengths, rate) {
            model = Separator { spec: &spec, ..*separator }.fit(x, &lengths)?;
        }
    }
    if let Some(refits) = spec.stability {
        let scored = model.with_stability(x, refits, spec.seed.unwrap_or(0), fit);
        let what = "a refit to half of the rows failed";
        model = scored.map_err(|error| error.during(what, Setting::Stability))?;
    }
    let model = model.ignoring_mean_of(&recording.averaged);
    Ok(spec.groups.into_iter().try_fold(model, Separation::regroup)?)
}

pub(super) fn description(
    separator: &Separator<'_>,
    recording: &Recording<'_>,
    rows: usize,
) -> String {
    let mut description = format!("{}, on {rows} rows", separator.name());
    if (separator.spec.is_for_series() || separator.spec.states.is_some())
        && let segments @ 2.. = recording.lengths_among(&Vec::from_iter(0..rows)).len()
    {
        description += &format!(" in {segments} segments");
    }
    let filters = Cutoffs::of(separator.spec).in_words(separator.spec.average_reference);
    description.extend(filters.iter().map(|words| format!(", {words}")));
    description
}

/// The warnings of a `model` that was fitted to these `rows` of the recording.
pub(super) fn warnings(
    model: &Separation,
    recording: &Recording<'_>,
    rows: &[usize],
) -> Vec<Warning> {
    let found = model.report().warnings.iter().flat_map(|warning| match warning {
        SeparationWarning::Spikes { rows: spikes } => recording.spikes(&among(rows, spikes)),
        // The options asked for these.
        SeparationWarning::ConstantColumn { column } if recording.rejected.contains(column) => {
            vec![]
        }
        SeparationWarning::ReducedRank { rank, columns }
            if !recording.averaged.is_empty() && rank + 1 == *columns =>
        {
            vec![]
        }
        _ => vec![Warning::of_separation(warning, &recording.names)],
    });
    found.collect()
}

/// A model, and what its file holds beside it.
pub(super) struct Fitted {
    pub(super) model: Model,
    pub(super) warnings: Vec<Warning>,
    pub(super) likeness: Option<Likeness>,
    pub(super) scores: Option<Scores>,
}

pub(super) fn unscored(error: TcaError) -> Error {
    Error::from(error).during("cannot score the held-out rows", Setting::Holdout)
}

/// One separation of the first rows, up to `fitted`.
fn fit_one(
    separator: &Separator<'_>,
    recording: &Recording<'_>,
    fitted: usize,
) -> Result<Fitted, Error> {
    let (x, rows, all) =
        (recording.samples(0..fitted), Vec::from_iter(0..fitted), recording.rows());
    let model = separate(separator, recording, x, &rows)?;
    let likeness = recording.references(0..fitted).map(|channels| model.likeness(x, channels));
    let score = || model.held_out_log_density(x, recording.samples(fitted..all), separator.control);
    let score = (fitted < all).then(score).transpose().map_err(unscored)?;
    Ok(Fitted {
        warnings: warnings(&model, recording, &rows),
        likeness: likeness.transpose()?,
        scores: score.map(|log_density| Scores::of_mean(all - fitted, log_density)),
        model: Model::Separation(model),
    })
}

pub(super) fn fit(
    spec: &Spec,
    mut segments: Vec<Source<'_>>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let lengths = segments.iter().map(|part| part.table.rows() + part.table.blank_rows().len());
    let lengths = Vec::from_iter(lengths);
    exclude(spec.exclude.as_deref().unwrap_or_default(), &mut segments)?;
    let difference = spec.difference_of(&segments[0].table)?;
    let is_ordered = spec.needs_order() || spec.holdout.is_some();
    segments.iter_mut().try_for_each(|part| part.take_changes(difference.as_ref(), is_ordered))?;
    let recording = Recording::new(spec, segments, &lengths, spec.needs_order())?;
    if spec.convolutive {
        return room::fit(spec, &recording, difference, control);
    }
    let separator = Separator { spec, control, resolutions: &recording.resolutions };

    let all = recording.rows();
    let fitted = spec.rows_before_holdout(all)?.unwrap_or(all);
    let found = match spec.states.as_ref().and_then(Counts::as_range) {
        Some(counts) => fit_states(StatesConfig::new(counts), &separator, &recording, fitted)?,
        None => fit_one(&separator, &recording, fitted)?,
    };
    let mut description = description(&separator, &recording, fitted);
    if let Some(states) = found.model.states() {
        description += &format!(", with {}", counted(states.separations().len(), "state"));
    }
    let mut file = file_of(spec, &recording, found, description, fitted)?;
    file.difference = difference;
    Ok(file)
}

/// The file of what was `found` in the recording's first rows, up to `fitted`.
pub(super) fn file_of(
    spec: &Spec,
    recording: &Recording<'_>,
    found: Fitted,
    description: String,
    fitted: usize,
) -> Result<ModelFile, Error> {
    let Fitted { model, warnings, likeness, scores } = found;
    let warnings =
        [recording.warnings.clone(), Vec::from_iter(room::delay_warning(recording)), warnings]
            .concat();
    let mut file = ModelFile::new(recording.names.clone(), model)?.described(description, warnings);
    if let Some(scores) = scores {
        file = file.with_held_out(scores);
    }
    if let Some(likeness) = likeness {
        file = file.with_reference(listed(&spec.reference).to_vec(), likeness)?;
    }
    if let Some(rate) = recording.rate {
        file = file.with_sampling(rate, spec.high_pass)?;
    }
    file.sequence.clone_from(&spec.sequence);
    file.averaged.clone_from(&recording.averaged);
    judge(&mut file, spec, recording, 0..fitted)?;
    Ok(file)
}
