//! From the segments of a recording to the file of their separation.

use treewise_core::{Control, Samples};
use treewise_tca::{Separation, TcaError, Warning as SeparationWarning};

use super::options::listed;
use super::recording::Recording;
use super::room;
use super::separator::Separator;
use crate::error::Error;
use crate::model::{Model, ModelFile, Scores};
use crate::source::{Source, exclude};
use crate::spec::{Setting, Spec, SpecError};
use crate::warning::Warning;

/// Fits the first `rows` of the recording, with any refits and any cut into groups.
fn separate(
    separator: &Separator<'_>,
    recording: &Recording<'_>,
    rows: usize,
) -> Result<Separation, Error> {
    let (spec, names) = (separator.spec, &recording.names);
    let most = spec.components.unwrap_or(names.len());
    if spec.groups.is_some_and(|groups| groups > most) {
        let wanted = format!("at most {most}, the number of components");
        return Err(SpecError::invalid(Setting::Groups, wanted).into());
    }
    let fit = |x: Samples<'_>, rows: &[usize]| separator.fit(x, &recording.lengths_among(rows));
    let x = recording.samples(0..rows);
    let mut model = fit(x, &Vec::from_iter(0..rows)).map_err(|error| match error {
        Error::Separation(TcaError::Spikes { rows }) => {
            Error::Spikes(rows.into_iter().map(|row| recording.place(row)).collect())
        }
        _ => error.naming(names),
    })?;
    if let Some(refits) = spec.stability {
        let scored = model.with_stability(x, refits, spec.seed.unwrap_or(0), fit);
        let what = "a refit to half of the rows failed";
        model = scored.map_err(|error| error.during(what, Setting::Stability))?;
    }
    Ok(spec.groups.into_iter().try_fold(model, Separation::regroup)?)
}

fn description(separator: &Separator<'_>, recording: &Recording<'_>, rows: usize) -> String {
    let mut description = format!("{}, on {rows} rows", separator.name());
    if separator.spec.is_for_series()
        && let segments @ 2.. = recording.lengths_among(&Vec::from_iter(0..rows)).len()
    {
        description += &format!(" in {segments} segments");
    }
    if let Some(cutoff) = separator.spec.high_pass {
        description += &format!(", high-passed at {cutoff} Hz");
    }
    description
}

fn warnings(model: &Separation, recording: &Recording<'_>) -> Vec<Warning> {
    let found = model.report().warnings.iter().flat_map(|warning| match warning {
        SeparationWarning::Spikes { rows } => recording.spikes(rows),
        _ => vec![Warning::of_separation(warning, &recording.names)],
    });
    let found = room::delay_warning(recording).into_iter().chain(found);
    recording.warnings.iter().cloned().chain(found).collect()
}

pub(super) fn fit(
    spec: &Spec,
    mut segments: Vec<Source<'_>>,
    control: &Control,
) -> Result<ModelFile, Error> {
    exclude(spec.exclude.as_deref().unwrap_or_default(), &mut segments)?;
    let difference = spec.difference_of(&segments[0].table)?;
    let is_ordered = spec.needs_order() || spec.holdout.is_some();
    segments.iter_mut().try_for_each(|part| part.take_changes(difference.as_ref(), is_ordered))?;
    let recording = Recording::new(spec, segments, spec.needs_order())?;
    if spec.convolutive {
        return room::fit(spec, &recording, difference, control);
    }
    let separator = Separator { spec, control, resolutions: &recording.resolutions };

    let all = recording.rows();
    let fitted = spec.rows_before_holdout(all)?.unwrap_or(all);
    let model = separate(&separator, &recording, fitted)?;
    let (x, references) = (recording.samples(0..fitted), recording.references(0..fitted));
    let likeness = references.map(|channels| model.likeness(x, channels)).transpose()?;
    let held_out = (fitted < all).then(|| recording.samples(fitted..all));
    let scores =
        held_out.map(|x| Scores::of_separation(&model, x)).transpose().map_err(|error| {
            Error::from(error).during("cannot score the held-out rows", Setting::Holdout)
        })?;

    let warnings = warnings(&model, &recording);
    let mut file = ModelFile::new(recording.names.clone(), Model::Separation(model))?
        .described(description(&separator, &recording, fitted), warnings);
    if let Some(scores) = scores {
        file = file.with_held_out(scores);
    }
    if let Some(likeness) = likeness {
        file = file.with_reference(listed(&spec.reference).to_vec(), likeness)?;
    }
    if let Some(rate) = recording.rate {
        file = file.with_sampling(rate, spec.high_pass)?;
    }
    (file.sequence, file.difference) = (spec.sequence.clone(), difference);
    Ok(file)
}
