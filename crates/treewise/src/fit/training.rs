//! The rows that a density or a tree of experts learns from.

use std::borrow::Cow;

use treewise_prepare::{Classes, Design, Difference, Encoded, Gaps, Note, Part, Roles, Table};

use super::options::{listed, set};
use crate::error::Error;
use crate::model::{Model, ModelFile};
use crate::source::{Source, exclude};
use crate::spec::{Gates, Spec, Task};
use crate::warning::Warning;

/// A table's rows as numbers.
pub(super) struct Training<'a> {
    pub(super) table: Cow<'a, Table>,
    pub(super) design: Design,
    /// The rows to fit.
    pub(super) rows: Encoded,
    /// All the rows, if the last ones are held out.
    whole: Option<Encoded>,
    difference: Option<Difference>,
    pub(super) warnings: Vec<Warning>,
}

/// Whether the columns are those of an array, which new data must match by position.
fn is_numbered(table: &Table) -> bool {
    table.names().first().is_some_and(|name| name == "1")
}

impl Spec {
    /// What becomes of the gaps in the rows to fit.
    pub(super) fn gaps(&self) -> Gaps {
        let is_prediction = self.task == Task::Prediction;
        match self.drop_missing {
            true => Gaps::default().dropping(true),
            false => Gaps::default()
                .keeping_targets(is_prediction || self.is_gaussian_density())
                .keeping_inputs(is_prediction && !self.markov && self.gates != Some(Gates::Bayes)),
        }
    }

    pub(super) fn roles(&self, table: &Table) -> Roles {
        let classes = self.family.map(|family| match family.has_classes() {
            true if family.most_classes() == 2 => Classes::Two,
            true => Classes::Any,
            false => Classes::None,
        });
        let seen = self.gate_inputs.as_ref().zip(self.expert_inputs.as_ref());
        let inputs = seen.map(|(gates, experts)| gates.iter().chain(experts));
        set!(
            Roles::default().selection(self.selection(std::iter::empty())),
            targets = &self.target,
            inputs = inputs.filter(|_| !is_numbered(table)),
            categorical = &self.categorical,
            weights = &self.weights,
            offset = &self.offset,
            sequence = &self.sequence,
            classes = classes,
        )
    }
}

impl<'a> Training<'a> {
    pub(super) fn new(spec: &Spec, mut source: Source<'a>) -> Result<Self, Error> {
        exclude(spec.exclude.as_deref().unwrap_or_default(), std::slice::from_mut(&mut source))?;
        if spec.markov {
            source.keep_blank_rows()?;
        }
        let difference = spec.difference_of(&source.table)?;
        source.take_changes(difference.as_ref(), spec.markov || spec.holdout.is_some())?;
        let Source { table, mut warnings, .. } = source;

        let encode = |roles: &Roles| -> Result<(Design, Vec<Note>, Encoded), Error> {
            let (design, notes) = roles.learn(&table)?;
            let rows = design.encode(&table, Part::Weights, spec.gaps())?;
            Ok((design, notes, rows))
        };
        let roles = spec.roles(&table);
        let (mut design, notes, mut rows) = encode(&roles)?;
        warnings.extend(notes.iter().chain(rows.notes()).map(Warning::from));

        let mut whole = None;
        if let Some(kept) = spec.rows_before_holdout(rows.table_rows().len())? {
            // A category that only the held-out rows have is one that the model cannot know.
            let (known, _, all) = encode(&roles.training_rows(rows.table_rows()[kept]))?;
            (design, rows, whole) = (known, all.select(0..kept), Some(all));
        }
        Ok(Self { table, design, rows, whole, difference, warnings })
    }

    /// Adds to the `file` of a model of these rows how they were prepared, and any held-out score.
    pub(super) fn complete(&self, mut file: ModelFile) -> Result<ModelFile, Error> {
        file.difference.clone_from(&self.difference);
        let Some(whole) = &self.whole else { return Ok(file) };
        let scores = file.model().score_from(whole, self.rows.table_rows().len());
        Ok(file.with_held_out(scores.map_err(Error::placed(&self.table, whole))?))
    }
}

/// The file of a `model` that was fitted by `design`.
pub(super) fn file_of(design: &Design, model: Model) -> Result<ModelFile, Error> {
    let columns = if model.tree().is_some() { design.input_columns() } else { design.targets() };
    Ok(ModelFile::new(columns, model)?)
}

/// The model's inputs that come from the columns in an option, if that is set.
pub(super) fn inputs_from(
    design: &Design,
    names: &Option<Vec<String>>,
) -> Result<Option<Vec<usize>>, Error> {
    let ranges = listed(names).iter().map(|name| design.inputs_from(name));
    let inputs = ranges.collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
    Ok(names.is_some().then(|| inputs.collect()))
}
