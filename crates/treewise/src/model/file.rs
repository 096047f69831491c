//! A model with the names of its columns, and with all else that its file holds.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use treewise_hme::{Family, Hme};
use treewise_joint::TableDensity;
use treewise_prepare::{
    Design, Difference, HighPass, Note, PrepareError, Prepared, Selection, Table,
};
use treewise_tca::Likeness;

use super::error::ModelFileError;
use super::findings::Findings;
use super::kinds::Model;
use super::scores::Scores;
use crate::explain::Importance;
use crate::spec::{DensityKind, Spec};
use crate::warning::{Warning, WarningKind};

/// The version of the format that this release writes.
pub(super) const VERSION: u64 = 2;

/// A model, the names of its columns, and what a person should read with it.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    /// An older file keeps its version, so that saving it again changes nothing.
    pub(super) version: u64,
    pub(crate) specification: Option<Spec>,
    pub(super) columns: Vec<String>,
    /// The physical unit of each of the model's columns that has one.
    pub(crate) units: BTreeMap<String, String>,
    pub(crate) class_type: Option<ClassType>,
    pub(super) description: String,
    pub(super) warnings: Vec<String>,
    /// One for each of `warnings`, or none if those came as plain text.
    pub(super) warning_kinds: Vec<WarningKind>,
    pub(super) held_out: Option<Scores>,
    pub(crate) difference: Option<Difference>,
    pub(crate) sequence: Option<String>,
    pub(super) sampling: Option<Sampling>,
    pub(super) reference: Option<Reference>,
    /// The numbers of the columns whose mean was the fit's reference, if it had such a one.
    pub(crate) averaged: Vec<usize>,
    pub(crate) findings: Option<Findings>,
    /// The densities that this one was chosen from, the best first.
    pub(crate) comparison: Vec<Candidate>,
    /// The families that each target's was chosen from, the chosen one first.
    pub(crate) family_comparison: Vec<FamilyScore>,
    pub(crate) importances: Vec<Importance>,
    pub(super) model: Model,
}

/// What a typed frame's classes were, where their names would suggest otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassType {
    /// Text, although they read as numbers or booleans.
    Text,
    /// Floating-point numbers, although they are whole.
    Float,
}

/// In hertz.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sampling {
    pub(super) rate: f64,
    pub(super) high_pass: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reference {
    pub(super) columns: Vec<String>,
    pub(super) likeness: Likeness,
}

/// One line of a comparison of densities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub(crate) model: DensityKind,
    pub(crate) parameters: usize,
    pub(crate) log_likelihood: f64,
    pub(crate) bic: f64,
    pub(crate) holdout_log_density: Option<f64>,
}

/// One line of a comparison of families.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FamilyScore {
    pub(crate) target: String,
    pub(crate) family: Family,
    pub(crate) zero_inflated: bool,
    /// There is none if the target's values settled the family, or if its trial failed.
    pub(crate) held_out_log_density: Option<f64>,
}

fn tree_width(columns: &[String], design: &Design, model: &Hme) -> Result<usize, ModelFileError> {
    let classes = Vec::from_iter((0..design.targets().len()).map(|j| design.classes_of(j).len()));
    let roles = [design.trials(), design.censored(), design.subject()].map(|name| name.is_some());
    let is_matched = (design.input_names().len(), classes)
        == (model.inputs(), model.class_counts())
        && roles == [model.has_trials(), model.is_censored(), model.has_subjects()]
        && design.offset().is_some() == model.has_offsets()
        && design.input_columns() == columns;
    is_matched.then_some(columns.len()).ok_or(ModelFileError::Design)
}

fn table_width(
    columns: &[String],
    design: &Design,
    model: &TableDensity,
) -> Result<usize, ModelFileError> {
    let is_matched = design.targets() == columns && design.input_columns().is_empty();
    is_matched.then(|| model.levels().len()).ok_or(ModelFileError::Design)
}

impl ModelFile {
    /// Wraps a model that was fitted to the named `columns`. Those of a mixture of experts are its
    /// design's input columns.
    pub fn new(columns: Vec<String>, model: Model) -> Result<Self, ModelFileError> {
        let width = match &model {
            Model::Separation(separation) => separation.mean().len(),
            Model::States(states) => states.separations()[0].mean().len(),
            Model::Density(density) => density.separation().mean().len(),
            Model::Table { design, model } => table_width(&columns, design, model)?,
            Model::Mixture(mixture) => mixture.columns(),
            Model::Room(model) => model.channels(),
            Model::Experts { design, model } => tree_width(&columns, design, model)?,
            Model::Markov { design, model } => tree_width(&columns, design, model.tree())?,
        };
        if columns.len() != width || columns.iter().collect::<HashSet<_>>().len() != width {
            return Err(ModelFileError::Columns(width));
        }
        Ok(Self {
            version: VERSION,
            specification: None,
            units: BTreeMap::new(),
            class_type: None,
            warning_kinds: Vec::new(),
            comparison: Vec::new(),
            family_comparison: Vec::new(),
            importances: Vec::new(),
            columns,
            description: String::new(),
            warnings: Vec::new(),
            held_out: None,
            difference: None,
            sequence: None,
            sampling: None,
            reference: None,
            averaged: Vec::new(),
            findings: None,
            model,
        })
    }

    /// Adds the scores of rows that the fit did not see. Any that overflowed are held at the
    /// largest number, since JSON has no infinity.
    #[must_use]
    pub fn with_held_out(self, mut scores: Scores) -> Self {
        scores.log_density = scores.log_density.max(f64::MIN);
        scores.rmse.iter_mut().for_each(|rmse| *rmse = rmse.min(f64::MAX));
        Self { held_out: Some(scores), ..self }
    }

    /// The scores of rows that the fit did not see.
    pub fn held_out(&self) -> Option<&Scores> {
        self.held_out.as_ref()
    }

    /// How much the model relies on each input, the greatest first, as the fit estimated it. A fit
    /// to pieces or partitions has none. [`Question::importances`](crate::Question::importances)
    /// measures them on any rows.
    pub fn importances(&self) -> &[Importance] {
        &self.importances
    }

    /// Records that the model was fitted to changes from row to row.
    #[must_use]
    pub fn with_difference(self, difference: Difference) -> Self {
        Self { difference: Some(difference), ..self }
    }

    /// What to apply to a new table before anything else, if the model was fitted to changes.
    pub fn difference(&self) -> Option<&Difference> {
        self.difference.as_ref()
    }

    /// Records the column that told a separation's trials apart. A tree's is in its design.
    #[must_use]
    pub fn with_sequence(self, column: impl Into<String>) -> Self {
        Self { sequence: Some(column.into()), ..self }
    }

    /// The column that told the fit's trials or sequences apart.
    pub fn sequence(&self) -> Option<&str> {
        self.model.tree().map_or(self.sequence.as_deref(), |(design, _)| design.sequence())
    }

    /// Records the samples a second of the fitted data, and the cutoff of any `high_pass` filter
    /// that shaped the fit.
    pub fn with_sampling(self, rate: f64, high_pass: Option<f64>) -> Result<Self, PrepareError> {
        Table::from_columns(Vec::new())?.with_rate(rate)?;
        high_pass.map(|cutoff| HighPass::new(cutoff, rate)).transpose()?;
        Ok(Self { sampling: Some(Sampling { rate, high_pass }), ..self })
    }

    /// The samples a second of the fitted data, if they were known.
    pub fn rate(&self) -> Option<f64> {
        Some(self.sampling?.rate)
    }

    /// The cutoff of the filter that shaped the fit, in hertz. New data needs no filter.
    pub fn high_pass(&self) -> Option<f64> {
        self.sampling?.high_pass
    }

    /// Records how much the components resemble the reference channels in these `columns`.
    pub fn with_reference(
        self,
        columns: Vec<String>,
        likeness: Likeness,
    ) -> Result<Self, ModelFileError> {
        let sizes = self
            .model
            .separations()
            .first()
            .map(|model| (model.components(), model.members().len()));
        let is_sound = sizes == Some((likeness.components.len(), likeness.groups.len()))
            && likeness.components.iter().chain(&likeness.groups).all(|x| (0.0..=1.0).contains(x));
        let reference = Some(Reference { columns, likeness });
        is_sound.then_some(Self { reference, ..self }).ok_or(ModelFileError::Reference)
    }

    /// The reference channels, and how much the components resemble them.
    pub fn reference(&self) -> Option<(&[String], &Likeness)> {
        self.reference.as_ref().map(|reference| (&reference.columns[..], &reference.likeness))
    }

    /// How the model's inputs and targets come from a table. All of a density's columns are targets.
    pub fn design(&self) -> Design {
        match (&self.model, self.model.tree()) {
            (Model::Table { design, .. }, _) | (_, Some((design, _))) => design.clone(),
            _ => Design::of_numbers(&[], &self.columns).expect("the names are all different"),
        }
    }

    /// The components of a table's columns of numbers, as a plain separation. It is `None` for any other
    /// model, and where those columns are combinations of each other.
    pub fn of_numbers(&self) -> Option<Self> {
        let Model::Table { model, .. } = &self.model else { return None };
        let (columns, separation) = model.separation()?;
        let names = columns.iter().map(|&j| self.columns[j].clone()).collect();
        let mut file = Self::new(names, Model::Separation(separation.clone())).ok()?;
        (file.units, file.difference) = (self.units.clone(), self.difference.clone());
        Some(file)
    }

    /// Whether it answers for each row without the others, so that a long table can be asked about piece by
    /// piece. A cleaning with filters is the one exception.
    pub fn takes_rows_alone(&self) -> bool {
        let model = &self.model;
        self.difference.is_none()
            && !model.looks_back()
            && model.states().is_none()
            && model.room().is_none()
    }

    /// Adds a line on how the model was fitted, and the warnings as the user saw them.
    #[must_use]
    pub fn annotated(self, description: String, warnings: Vec<String>) -> Self {
        Self { description, warnings, warning_kinds: Vec::new(), ..self }
    }

    /// As [`Self::annotated`], with typed warnings.
    pub(crate) fn described(self, description: String, warnings: Vec<Warning>) -> Self {
        let (warnings, warning_kinds) =
            warnings.into_iter().map(|warning| (warning.message, warning.kind)).unzip();
        Self { description, warnings, warning_kinds, ..self }
    }

    /// The same model, for tables that already hold the changes that it was fitted to.
    #[must_use]
    #[doc(hidden)]
    pub fn without_difference(self) -> Self {
        Self { difference: None, ..self }
    }

    /// Records the type of the classes, so that a typed frame gets them back as it gave them.
    #[must_use]
    #[doc(hidden)]
    pub fn with_class_type(self, class_type: ClassType) -> Self {
        Self { class_type: Some(class_type), version: VERSION, ..self }
    }

    /// Keeps the `units` of those of the columns `names` that the model uses.
    pub(crate) fn keep_units(&mut self, names: &[String], units: &[String]) {
        let targets = self.design().targets();
        let used: HashSet<&String> = self.columns.iter().chain(&targets).collect();
        let known =
            names.iter().zip(units).filter(|(name, unit)| used.contains(name) && !unit.is_empty());
        self.units = known.map(|(name, unit)| (name.clone(), unit.clone())).collect();
    }

    /// The physical unit that the `column` of this name had in the fit, if that was known.
    pub fn unit(&self, column: &str) -> Option<&str> {
        self.units.get(column).map(String::as_str)
    }

    /// The `table` with the model's columns in the units of the fit, and notes on what differed.
    #[doc(hidden)]
    pub fn in_fitted_units<'a>(
        &self,
        table: &'a Table,
    ) -> Result<(Cow<'a, Table>, Vec<Note>), PrepareError> {
        let (names, units): (Vec<_>, Vec<_>) = self.units.clone().into_iter().unzip();
        table.in_units(&names, &units)
    }

    /// The specification that [`fit`](crate::fit()) made the model from. A file of version 1, or
    /// from [`Self::new`], has none.
    pub fn specification(&self) -> Option<&Spec> {
        self.specification.as_ref()
    }

    /// The same warnings as [`Self::warnings`], as values to match on.
    pub fn typed_warnings(&self) -> Vec<Warning> {
        let kinds = self.warning_kinds.iter().cloned().chain(std::iter::repeat(WarningKind::Other));
        kinds
            .zip(self.warnings.iter().cloned())
            .map(|(kind, text)| Warning::new(kind, text))
            .collect()
    }

    /// The names of the model's columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// How the model was fitted.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The warnings as the user saw them.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The model's columns of `table`, matched by name, to which any [`Self::difference`] has been
    /// applied. Rows with missing values are dropped if `drop_missing`, and refused otherwise.
    pub fn prepare<'a>(
        &self,
        table: &'a Table,
        drop_missing: bool,
    ) -> Result<Prepared<'a>, PrepareError> {
        Selection::default().columns(&self.columns).drop_missing(drop_missing).apply(table)
    }
}
