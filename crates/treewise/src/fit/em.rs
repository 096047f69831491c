//! The models that EM fits: trees of experts, Markov trees and Gaussian mixtures.

use std::collections::HashSet;

use treewise_core::Control;
use treewise_hme::{self as hme, HmeConfig, HmeError, MixtureConfig, Shape, Size};
use treewise_prepare::Design;

use super::importances;
use super::options::{set, with_effort};
use super::training::{Training, file_of, inputs_from};
use crate::error::Error;
use crate::explain::Importance;
use crate::model::{Model, ModelFile, lags_of, observations_of};
use crate::spec::{
    Choice, Counts, Covariance, DensityKind, EarlyStopping, Gates, Setting, Spec, SpecError, Task,
};
use crate::warning::{Warning, WarningKind};

/// The config that a specification asks for.
pub(super) enum Config {
    Tree(Box<HmeConfig>),
    Mixture(MixtureConfig),
}

fn covariance(spec: &Spec) -> hme::Covariance {
    let (factors, first) = (spec.factors.unwrap_or(0), spec.first_set.unwrap_or(0));
    match spec.covariance.unwrap_or(Covariance::Full) {
        Covariance::Full => hme::Covariance::Full,
        Covariance::Diagonal => hme::Covariance::Diagonal,
        Covariance::Tied => hme::Covariance::Tied,
        Covariance::Spherical => hme::Covariance::Spherical,
        Covariance::Principal => hme::Covariance::Principal { factors },
        Covariance::Canonical => hme::Covariance::Canonical { first, factors },
    }
}

fn size(spec: &Spec) -> Size {
    let balanced = |&depth: &usize| Shape::balanced(depth, spec.branching.unwrap_or(2));
    match (&spec.depth, &spec.experts) {
        (Some(Counts(depths)), _) => Size::Among(depths.iter().map(balanced).collect()),
        (_, Some(Counts(counts))) => {
            Size::Among(counts.iter().copied().map(Shape::experts).collect())
        }
        _ if spec.grow => Size::Grown,
        _ if spec.cart => Size::Cart,
        _ => Size::Automatic,
    }
}

/// The inputs of the gates and of the experts. Lags go to the experts, and to gates that name them.
fn node_inputs(spec: &Spec, design: &Design) -> Result<[Option<Vec<usize>>; 2], Error> {
    let (mut gates, mut experts) =
        (inputs_from(design, &spec.gate_inputs)?, inputs_from(design, &spec.expert_inputs)?);
    let (lags, count) = (design.lagged_inputs(), design.input_names().len());
    if let Some(first) = lags.first() {
        gates.get_or_insert_with(|| (0..first.input).collect());
        experts.iter_mut().for_each(|inputs| inputs.extend(first.input..count));
    }
    if spec.stationary && gates.as_ref().map_or(count, Vec::len) > 0 {
        let options = [Setting::Stationary, Setting::GateInputs].map(Into::into);
        let reason = "a chain whose steps depend on inputs has no stationary distribution; give the gates none";
        return Err(SpecError::Conflict { options, reason }.into());
    }
    Ok([gates, experts])
}

/// The model that a fit begins at, if there is one and `part` finds it of the right kind.
fn start_of<'a, T>(
    spec: &'a Spec,
    wanted: &str,
    part: impl Fn(&'a Model) -> Option<T>,
) -> Result<Option<T>, SpecError> {
    let start = spec.start_model.as_ref().map(|start| part(start.0.model()));
    start
        .map(|found| found.ok_or_else(|| SpecError::invalid(Setting::StartModel, wanted)))
        .transpose()
}

pub(super) fn tree_config(
    spec: &Spec,
    design: &Design,
    control: &Control,
) -> Result<HmeConfig, Error> {
    let [gate_inputs, expert_inputs] = node_inputs(spec, design)?;
    let start = start_of(spec, "one tree of experts, and no average of trees", |model| {
        model.tree().map(|(_, tree)| tree).filter(|tree| tree.is_one_tree())
    })?;
    let bayes = (spec.gates == Some(Gates::Bayes)).then_some(hme::Gates::Bayes);
    let early_stopping = spec.early_stopping.map(|rule| match rule {
        EarlyStopping::Folds(folds) => hme::EarlyStopping::Folds(folds),
        EarlyStopping::HeldOut(share) => hme::EarlyStopping::HeldOut(share),
    });
    let config = HmeConfig::default().families(spec.families_for(design)?).size(size(spec));
    let config = config
        .zero_inflated(spec.zero_inflated)
        .shared_variance(spec.shared_variance)
        .stationary(spec.stationary);
    let config = config.covariance(covariance(spec)).prune(spec.prune).missing_values(true);
    Ok(set!(
        with_effort!(config, spec, control),
        gates = spec.gate_units.map(hme::Gates::Network).or(bayes),
        experts = spec.expert_units.map(hme::Experts::Network),
        ridge = spec.ridge,
        early_stopping = early_stopping,
        calibration_share = spec.calibrate,
        standard_errors = spec.standard_errors.or((spec.task == Task::Density).then_some(false)),
        gate_inputs = gate_inputs,
        expert_inputs = expert_inputs,
        shared_inputs = inputs_from(design, &spec.shared)?,
        criterion = spec.criterion,
        bootstrap = spec.bootstrap,
        start = start,
        start_values = spec.start_values.clone(),
    ))
}

impl Config {
    pub(super) fn new(spec: &Spec, design: &Design, control: &Control) -> Result<Self, Error> {
        if spec.task == Task::Prediction || spec.depth.is_some() {
            return tree_config(spec, design, control).map(|config| Self::Tree(config.into()));
        }
        let config = MixtureConfig::default().covariance(covariance(spec)).missing_values(true);
        let start = start_of(spec, "a Gaussian mixture", |model| match model {
            Model::Mixture(mixture) => Some(mixture),
            _ => None,
        })?;
        let config = set!(with_effort!(config, spec, control), start = start);
        Ok(Self::Mixture(match spec.model {
            Some(DensityKind::Gaussian) => config.components(1),
            _ => set!(
                config,
                components_among = spec.gaussians.as_ref().and_then(Counts::as_range),
                shrinkage = spec.shrinkage,
            ),
        }))
    }
}

/// Says so if the target that never varies is one of classes, and names it among several.
pub(super) fn in_classes(design: &Design) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Experts(HmeError::ConstantTarget { .. }) if !design.classes().is_empty() => {
            Error::OneClass
        }
        Error::Experts(HmeError::ConstantTarget { target })
            if !design.classes_of(target).is_empty() =>
        {
            Error::ConstantTarget(design.targets().swap_remove(target))
        }
        _ => error,
    }
}

/// How many rows a model saw, and of how many subjects or else sequences.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) rows: usize,
    pub(super) sequences: usize,
}

fn description(spec: &Spec, model: &Model, Extent { rows, sequences }: Extent) -> String {
    let form = spec.covariance.unwrap_or(Covariance::Full).name();
    let name = match model.tree() {
        Some((design, tree)) if spec.task == Task::Prediction => {
            let kind = if spec.markov { "Markov tree" } else { "Mixture" };
            let mut families = Vec::new();
            for family in tree.families().iter().map(ToString::to_string) {
                families.extend((!families.contains(&family)).then_some(family));
            }
            let inflated = if tree.is_zero_inflated() { "zero-inflated " } else { "" };
            format!(
                "{kind} of {inflated}{} experts for {}",
                families.join(" and "),
                design.targets().join(", ")
            )
        }
        Some(_) => format!("Tree of Gaussians with {form} covariance"),
        None if spec.model == Some(DensityKind::Gaussian) => {
            format!("Gaussian with {form} covariance")
        }
        None => format!("Gaussian mixture with {form} covariance"),
    };
    match sequences {
        _ if spec.subject.is_some() => format!("{name}, on {rows} rows of {sequences} subjects"),
        2.. if spec.is_ordered() => format!("{name}, on {rows} rows in {sequences} sequences"),
        _ => format!("{name}, on {rows} rows"),
    }
}

/// The file of a fitted `model`, with its own warnings after the `warnings` on its rows.
pub(super) fn described(
    spec: &Spec,
    design: &Design,
    model: Model,
    extent: Extent,
    mut warnings: Vec<Warning>,
) -> Result<ModelFile, Error> {
    let (found, names) = match (&model, model.tree()) {
        (Model::Mixture(mixture), _) => (&mixture.report().warnings[..], design.targets()),
        (_, Some((_, tree))) => (&tree.report().warnings[..], design.input_names()),
        _ => (&[][..], Vec::new()),
    };
    // A count of the wild rows in the whole table replaces the count in its sample.
    let is_wild = |warning: &hme::Warning| matches!(warning, hme::Warning::WildRows { .. });
    let is_counted = warnings
        .iter()
        .any(|warning| matches!(&warning.kind, WarningKind::Experts(kind) if is_wild(kind)));
    let found = found.iter().filter(|warning| !(is_counted && is_wild(warning)));
    warnings.extend(found.map(|warning| Warning::of_experts(warning, &names)));
    if spec.standard_errors == Some(true)
        && let Some(reason) = model.tree().and_then(|(_, tree)| tree.why_no_errors())
    {
        let message = format!("there are no standard errors: {reason}");
        warnings.push(Warning::new(WarningKind::NoStandardErrors, message));
    }
    let description = description(spec, &model, extent);
    Ok(file_of(design, model)?.described(description, warnings))
}

/// Fits all the rows at once.
pub(super) fn fit(
    spec: &Spec,
    training: &Training<'_>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let (design, rows) = (training.design.clone(), &training.rows);
    let (data, lengths, lags) = (observations_of(rows), rows.lengths(), lags_of(&design));
    let model = match Config::new(spec, &design, control)? {
        Config::Tree(config) if spec.markov => config
            .lags(lags, lengths.clone())
            .fit_markov(data, &lengths)
            .map(|model| Model::Markov { design, model }),
        Config::Tree(config) => config
            .lags(lags, lengths.clone())
            .fit(data)
            .map(|model| Model::Experts { design, model }),
        Config::Mixture(config) => match rows.weights() {
            Some(weights) => config.fit_weighted(rows.targets(), weights).map(Model::Mixture),
            None => config.fit(rows.targets()).map(Model::Mixture),
        },
    };
    let model = model.map_err(|error| training.explained(error))?;
    let importances = importances::of_fit(&model, rows, control)?;
    finished(spec, training, model, importances)
}

impl Training<'_> {
    /// An `error` of a fit to these rows, in the terms of their table.
    pub(super) fn explained(&self, error: HmeError) -> Error {
        in_classes(&self.design)(Error::placed(&self.table, &self.rows)(error))
    }
}

/// The file of a `model` of the rows of `training`.
pub(super) fn finished(
    spec: &Spec,
    training: &Training<'_>,
    model: Model,
    importances: Vec<Importance>,
) -> Result<ModelFile, Error> {
    let (design, rows, lengths) = (&training.design, &training.rows, training.rows.lengths());
    let subjects = rows.subjects().map(|subjects| HashSet::<&usize>::from_iter(subjects).len());
    let extent =
        Extent { rows: rows.table_rows().len(), sequences: subjects.unwrap_or(lengths.len()) };
    let mut file = described(spec, design, model, extent, training.warnings.clone())?;
    file.importances = importances;
    training.complete(file)
}
