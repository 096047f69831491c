//! Densities of whole rows, and the comparison of their kinds.

use treewise_core::Control;
use treewise_prepare::internal::trends;
use treewise_prepare::{Note, Selection};
use treewise_tca::{DensityConfig, DensityModel, TcaError, Warning as SeparationWarning};

use super::em;
use super::options::{repeats, with_effort};
use super::training::{Training, file_of};
use crate::error::Error;
use crate::model::{Candidate, Model, ModelFile};
use crate::spec::{Choice, DensityKind, Spec};
use crate::warning::Warning;

fn on_components(
    training: &Training<'_>,
    config: DensityConfig,
    name: &str,
) -> Result<ModelFile, Error> {
    let (table, names) = (&training.table, training.design.targets());
    let place = |row: usize| table.place(training.rows.table_rows()[row]);
    let repeated = training.rows.weights().map(|weights| {
        repeats(weights, names.len(), false, place).map(|rows| training.rows.select(rows))
    });
    let repeated = repeated.transpose()?;
    let rows = repeated.as_ref().unwrap_or(&training.rows);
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
        DensityKind::Tca if spec.model.is_none() && !spec.compare => {
            (searching(DensityModel::Auto), "TCA")
        }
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
    let (x, names) = (training.rows.targets(), training.design.targets());
    if x.check_finite().is_ok() {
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
    let notes = trending(&training);
    training.warnings.extend(notes.iter().map(Warning::from));
    if let Some(kind) = spec.chosen_model() {
        return fit_kind(spec, kind, &training, control);
    }
    let mut ranked = Vec::new();
    for &kind in DensityKind::ALL {
        let file = fit_kind(spec, kind, &training, control)?;
        ranked.extend(candidate(kind, &file).map(|candidate| (candidate, file)));
    }
    let merit = |candidate: &Candidate| candidate.holdout_log_density.unwrap_or(-candidate.bic);
    ranked.sort_by(|(a, _), (b, _)| merit(b).total_cmp(&merit(a)));
    let (comparison, mut files): (Vec<_>, Vec<_>) = ranked.into_iter().unzip();
    let mut best = files.swap_remove(0);
    best.comparison = comparison;
    Ok(best)
}
