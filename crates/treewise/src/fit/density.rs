//! Densities of whole rows, and the comparison of their kinds.

use std::borrow::Cow;

use treewise_core::Control;
use treewise_core::internal::SortByNumber;
use treewise_joint::Rotate;
use treewise_prepare::internal::{Coding, trends};
use treewise_prepare::{Encoded, Note, Selection};
use treewise_tca::{DensityConfig, DensityModel, TcaError, Warning as SeparationWarning};

use super::options::{repeats, with_effort};
use super::training::{Training, file_of};
use super::{em, table};
use crate::error::Error;
use crate::model::{Candidate, Model, ModelFile};
use crate::spec::{Choice, DensityKind, Spec};
use crate::warning::Warning;

/// The rows to fit, each as often as any weight says.
pub(super) fn repeated_rows<'a>(training: &'a Training<'_>) -> Result<Cow<'a, Encoded>, Error> {
    let (rows, width) = (&training.rows, training.design.targets().len());
    let place = |row: usize| training.table.place(rows.table_rows()[row]);
    Ok(match rows.weights() {
        Some(weights) => Cow::Owned(rows.select(repeats(weights, width, false, place)?)),
        None => Cow::Borrowed(rows),
    })
}

fn on_components(
    training: &Training<'_>,
    config: DensityConfig,
    name: &str,
) -> Result<ModelFile, Error> {
    let (table, names, rows) =
        (&training.table, training.design.targets(), repeated_rows(training)?);
    let in_table = |spikes: &[usize]| {
        let mut spikes = Vec::from_iter(spikes.iter().map(|&row| rows.table_rows()[row]));
        spikes.dedup();
        spikes
    };
    let density = config.fit(rows.targets()).map_err(|error| match error {
        TcaError::Spikes { rows } => {
            Error::Spikes(in_table(&rows).into_iter().map(|row| table.place(row)).collect())
        }
        _ => Error::from(error).naming(&names),
    })?;

    let mut warnings = training.warnings.clone();
    warnings.extend(density.separation().report().warnings.iter().map(|warning| match warning {
        SeparationWarning::Spikes { rows } => Warning::of_spikes(table, &in_table(rows), None),
        _ => Warning::of_separation(warning, &names),
    }));
    let name = if density.shares_loudness() { "Shared-loudness" } else { name };
    let description = format!("{name} density, on {} rows", rows.table_rows().len());
    let file = file_of(&training.design, Model::Density(density))?;
    training.complete(file.described(description, warnings))
}

fn fit_kind(
    spec: &Spec,
    kind: DensityKind,
    training: &Training<'_>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let searching = |model| with_effort!(DensityConfig::default().model(model), spec, control);
    // In a comparison, the starts are for the kinds that search.
    let direct = |model| searching(model).starts(1);
    let (config, name) = match kind {
        DensityKind::Gaussian | DensityKind::Mixture => {
            return em::fit(&spec.clone().model(kind), training, control);
        }
        DensityKind::Graph => return table::fit(spec, Rotate::Always, training, control),
        DensityKind::Columns => return table::fit(spec, Rotate::Never, training, control),
        DensityKind::Tca => (searching(DensityModel::Tca), "TCA"),
        DensityKind::Loudness => (searching(DensityModel::Loudness), ""),
        DensityKind::Ica => (searching(DensityModel::Ica), "ICA"),
        DensityKind::ChowLiu => (direct(DensityModel::ChowLiu), "Chow-Liu"),
        DensityKind::Independent => (direct(DensityModel::Independent), "Independent"),
    };
    on_components(training, config, name)
}

fn candidate(kind: DensityKind, file: &ModelFile) -> Option<Candidate> {
    let (parameters, log_likelihood, bic) = match file.model() {
        Model::Density(density) => (density.parameters(), density.log_likelihood(), density.bic()),
        // A probability at a point does not compare with the others' densities.
        Model::Table { model, .. } if !table::has_point_masses(model) => {
            (model.parameters(), model.log_likelihood(), model.bic())
        }
        Model::Mixture(mixture) => {
            let score = mixture.summary().score;
            (score.parameters, score.log_likelihood, score.bic())
        }
        _ => return None,
    };
    let holdout_log_density = file.held_out().map(|scores| scores.log_density);
    Some(Candidate { model: kind, parameters, log_likelihood, bic, holdout_log_density })
}

/// Notes on the columns that count up or wander.
fn trending(training: &Training<'_>) -> Vec<Note> {
    let (x, mut names) = (training.rows.targets(), training.design.targets());
    let (width, mut places) = (names.len(), 0..);
    names.retain(|_| places.next().is_some_and(|j| !training.design.is_coded(j)));
    if names.len() == width && x.check_finite().is_ok() {
        return trends(x, &names);
    }
    let complete = Selection::default().columns(names).drop_missing(true).apply(&training.table);
    complete.map(|rows| rows.trends()).unwrap_or_default()
}

pub(super) fn fit(
    spec: &Spec,
    mut training: Training<'_>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let warnings = Vec::from_iter(trending(&training).iter().map(Warning::from));
    training.warnings.extend(warnings.iter().cloned());
    if let Some(kind) = spec.model {
        return fit_kind(spec, kind, &training, control);
    }
    if !spec.compare {
        if spec.categorical.is_some() || !table::is_recording(&training) {
            return table::fit(spec, Rotate::Auto, &training, control);
        }
        let config =
            with_effort!(DensityConfig::default().model(DensityModel::Auto), spec, control);
        if !(0..training.design.targets().len()).any(|j| training.design.is_coded(j)) {
            return on_components(&training, config, "TCA");
        }
        let mut numbers = training.recoded(spec, Coding::Strict)?;
        numbers.warnings.extend(warnings);
        return on_components(&numbers, config, "TCA");
    }
    let mut ranked = Vec::new();
    for &kind in DensityKind::ALL {
        let file = fit_kind(spec, kind, &training, control)?;
        ranked.extend(candidate(kind, &file).map(|candidate| (candidate, file)));
    }
    let merit = |candidate: &Candidate| candidate.holdout_log_density.unwrap_or(-candidate.bic);
    ranked.sort_falling(|(candidate, _)| merit(candidate));
    let (comparison, mut files): (Vec<_>, Vec<_>) = ranked.into_iter().unzip();
    let mut best = files.swap_remove(0);
    best.comparison = comparison;
    Ok(best)
}
