//! The summary of a model file of any kind.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use treewise_core::{FitReport, Stop};
use treewise_prepare::{Change, Difference};

use super::answers::scores_as_json;
use super::format::{merged, printable, rows_of};
use super::{density, explanation, findings, likelihood, markov, room, separation, states, table};
use crate::model::{Model, ModelFile};
use crate::spec::{RustWording, Wording};

/// A model's summary. It prints as text for a person, and serialises as the object that the command
/// line's `--json` gives.
#[derive(Clone, Copy)]
pub struct Summary<'a> {
    file: &'a ModelFile,
    wording: &'a dyn Wording,
}

impl ModelFile {
    /// How the fit went, and what it found.
    pub fn summary(&self) -> Summary<'_> {
        Summary { file: self, wording: &RustWording }
    }
}

fn progress<W>(report: &FitReport<W>) -> Value {
    let is_converged = matches!(report.stop, Stop::Converged | Stop::HeldOut | Stop::EndOfData);
    json!({"trace": report.trace, "converged": is_converged})
}

impl<'a> Summary<'a> {
    /// The same summary, with a front end's words for the options.
    #[must_use]
    #[doc(hidden)]
    pub fn worded(self, wording: &'a dyn Wording) -> Self {
        Self { wording, ..self }
    }

    fn to_json(self) -> Value {
        let file = self.file;
        let of_model = match file.model() {
            Model::Separation(model) => separation::to_json(model),
            Model::States(model) => states::to_json(file, model),
            Model::Density(model) => density::to_json(model),
            Model::Table { model, .. } => table::to_json(file, model),
            Model::Room(model) => room::to_json(model),
            Model::Mixture(mixture) => likelihood::mixture_as_json(mixture),
            Model::Experts { design, model } => likelihood::experts_as_json(design, model),
            Model::Markov { design, model } => {
                merged(likelihood::experts_as_json(design, model.tree()), markov::to_json(model))
            }
        };
        let warnings = file.typed_warnings();
        let warnings = Vec::from_iter(warnings.iter().map(|warning| warning.worded(self.wording)));
        let of_file = json!({
            "description": file.description(),
            "warnings": warnings,
            "columns": file.columns(),
        });
        let mut all = merged(merged(of_model, of_file), findings::to_json(file));
        if let Some(spec) = file.specification() {
            all["specification"] = json!(spec);
        }
        if !file.units.is_empty() {
            all["units"] = json!(file.units);
        }
        if let Some(difference) = file.difference() {
            all["difference"] = json!(difference.change());
        }
        if let Some(rate) = file.rate() {
            all = merged(all, json!({"rate": rate, "high_pass": file.high_pass()}));
        }
        if let Some((columns, likeness)) = file.reference() {
            let scores = json!({
                "reference": columns,
                "reference_scores": likeness.components,
                "group_reference_scores": likeness.groups,
            });
            all = merged(all, scores);
        }
        if let Some(scores) = file.held_out() {
            all["holdout"] = scores_as_json(scores);
        }
        if file.model().tree().is_some() {
            all["importances"] = json!(file.importances());
        }
        if !file.family_comparison.is_empty() {
            all["family_comparison"] = json!(file.family_comparison);
        }
        if !file.comparison.is_empty() {
            all["comparison"] = json!(file.comparison);
        }
        all
    }

    /// The object, with the model's kind and with the long lists that a summary leaves out.
    #[doc(hidden)]
    pub fn in_full(self) -> Value {
        let model = self.file.model();
        let (kind, progress) = match model {
            Model::Separation(model) => ("separation", progress(model.report())),
            Model::States(_) => {
                ("states", model.separation_report().map(progress).unwrap_or_default())
            }
            Model::Density(density) => ("density", progress(density.separation().report())),
            Model::Table { model, .. } => ("table", progress(model.report())),
            Model::Room(model) => ("room", progress(model.report())),
            Model::Mixture(mixture) => ("mixture", progress(mixture.report())),
            Model::Experts { model, .. } => ("experts", progress(model.report())),
            Model::Markov { model, .. } => ("markov", progress(model.tree().report())),
        };
        let mut all = merged(self.to_json(), progress);
        all["kind"] = json!(kind);
        let numbers = self.file.of_numbers();
        if let Some(separation) = numbers.as_ref().map_or(model, ModelFile::model).separation() {
            all["dependence"] = json!(rows_of(separation.dependence()));
        }
        if let Some((design, tree)) = model.tree() {
            let nodes = tree.nodes();
            let lists = json!({
                "parents": Vec::from_iter(nodes.iter().map(|node| node.parent)),
                "shares": Vec::from_iter(nodes.iter().map(|node| node.share)),
                "offset": design.offset(),
                "trials": design.trials(),
                "censored": design.censored(),
                "subject": design.subject(),
                "lags": design.lags(),
            });
            all = merged(all, lists);
        }
        merged(all, json!({"sequence": self.file.sequence(), "class_type": self.file.class_type}))
    }
}

impl Serialize for Summary<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl fmt::Debug for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_json().fmt(f)
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, wording) = (self.file, self.wording);
        let changes = match file.difference().map(Difference::change) {
            Some(Change::Log) => " of log differences",
            Some(_) => " of differences",
            None => "",
        };
        writeln!(out, "{}{changes}", printable(file.description()))?;
        if let Some(spec) = file.specification() {
            let options = Vec::from_iter(spec.mentions().map(|option| option.worded(wording)));
            let options =
                if options.is_empty() { "the defaults".into() } else { options.join(" ") };
            writeln!(out, "Specification: {}", printable(&options))?;
        }
        match file.model() {
            Model::Separation(model) => separation::describe(file, model, out)?,
            Model::States(model) => states::describe(file, model, out)?,
            Model::Density(model) => density::describe(file, model, out)?,
            Model::Table { model, .. } => table::describe(file, model, out)?,
            Model::Room(model) => room::describe(file, model, out)?,
            Model::Mixture(mixture) => likelihood::describe_mixture(file, mixture, wording, out)?,
            Model::Experts { model, .. } => {
                likelihood::describe_experts(file, model, wording, out)?
            }
            Model::Markov { model, .. } => {
                likelihood::describe_experts(file, model.tree(), wording, out)?;
                markov::describe(model, out)?;
            }
        }
        explanation::describe_families(&file.family_comparison, out)?;
        explanation::describe_importances(file.importances(), out)?;
        density::describe_comparison(&file.comparison, out)
    }
}
