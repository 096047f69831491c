//! The rows that a density or a tree of experts learns from.

use std::borrow::Cow;

use treewise_prepare::internal::Coding;
use treewise_prepare::{Design, Difference, Encoded, Gaps, Note, Part, Roles, Table};

use super::options::{listed, set};
use crate::error::Error;
use crate::model::{Model, ModelFile};
use crate::source::{Source, exclude};
use crate::spec::{DensityKind, Gates, Setting, Spec, SpecError, Task};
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
    /// How many of those came before the design.
    source_warnings: usize,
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
                .keeping_targets(
                    is_prediction
                        || self.is_gaussian_density()
                        || self.takes_any_table()
                        || self.model == Some(DensityKind::Graph),
                )
                .keeping_inputs(is_prediction && self.gates != Some(Gates::Bayes)),
        }
    }

    /// The design of any model that the fit begins at.
    fn start_design(&self) -> Option<Design> {
        self.start_model.as_ref().map(|start| start.0.design())
    }

    fn roles(&self, table: &Table) -> Roles {
        let lags = self.target_lags();
        let is_lag = |name: &&String| {
            let (target, delay) = name.rsplit_once("_lag").unwrap_or_default();
            listed(&self.target).iter().any(|name| name.eq_ignore_ascii_case(target))
                && delay.parse().is_ok_and(|delay| (1..=lags).contains(&delay))
        };
        let seen = self
            .gate_inputs
            .as_ref()
            .zip(self.expert_inputs.as_ref())
            .filter(|_| !is_numbered(table));
        let seen = seen.map(|(gates, experts)| {
            gates.iter().chain(experts).filter(|name| !is_lag(name)).cloned().collect()
        });
        let started = self.start_design().map(|design| match self.task {
            Task::Prediction => design.input_columns(),
            _ => design.targets(),
        });
        let roles = Roles::default().selection(self.selection(std::iter::empty()));
        set!(
            roles.classes_of_each(self.stated_classes()).lags(lags as u16),
            targets = &self.target,
            inputs = started.or(seen),
            categorical = &self.categorical,
            weights = &self.weights,
            offset = &self.offset,
            sequence = &self.sequence,
            trials = &self.trials,
            censored = &self.censored,
            subject = &self.subject,
        )
    }

    /// The design that `table` gives, with the categories of so many `leading` rows or of all.
    pub(super) fn design(
        &self,
        table: &Table,
        leading: Option<usize>,
        coding: Coding,
    ) -> Result<(Design, Vec<Note>), Error> {
        let roles = set!(self.roles(table).coding(coding), training_rows = leading);
        let (design, notes) = roles.learn(table)?;
        let Some(earlier) = self.start_design() else { return Ok((design, notes)) };
        let wanted = "a model of the same targets, inputs and lags";
        Ok((
            design.following(&earlier).ok_or(SpecError::invalid(Setting::StartModel, wanted))?,
            notes,
        ))
    }

    /// The `rows` with those of the last subjects at the end, and how many come before those.
    fn holding_out_subjects(
        &self,
        rows: &Encoded,
        subjects: &[usize],
    ) -> Result<Option<(Encoded, usize)>, Error> {
        let count = subjects.iter().max().map_or(0, |last| last + 1);
        Ok(self.rows_before_holdout(count)?.map(|kept| {
            let (fitted, held): (Vec<_>, Vec<_>) =
                (0..subjects.len()).partition(|&row| subjects[row] < kept);
            (rows.select(fitted.iter().copied().chain(held)), fitted.len())
        }))
    }
}

impl<'a> Training<'a> {
    pub(super) fn new(spec: &Spec, source: Source<'a>) -> Result<Self, Error> {
        Self::coded(spec, source, Coding::Strict)
    }

    pub(super) fn coded(
        spec: &Spec,
        mut source: Source<'a>,
        coding: Coding,
    ) -> Result<Self, Error> {
        exclude(spec.exclude.as_deref().unwrap_or_default(), std::slice::from_mut(&mut source))?;
        if spec.is_ordered() {
            source.keep_blank_rows()?;
        }
        let difference = spec.difference_of(&source.table)?;
        source.take_changes(difference.as_ref(), spec.is_ordered() || spec.holdout.is_some())?;
        Self::encoded(spec, source.table, difference, source.warnings, coding)
    }

    /// The same rows under another `coding`.
    pub(super) fn recoded(&self, spec: &Spec, coding: Coding) -> Result<Training<'_>, Error> {
        let warnings = self.warnings[..self.source_warnings].to_vec();
        Training::encoded(
            spec,
            Cow::Borrowed(&self.table),
            self.difference.clone(),
            warnings,
            coding,
        )
    }

    fn encoded(
        spec: &Spec,
        table: Cow<'a, Table>,
        difference: Option<Difference>,
        mut warnings: Vec<Warning>,
        coding: Coding,
    ) -> Result<Self, Error> {
        let source_warnings = warnings.len();
        let encode = |leading: Option<usize>| -> Result<(Design, Vec<Note>, Encoded), Error> {
            let (design, notes) = spec.design(&table, leading, coding)?;
            let rows = design.encode(&table, Part::Weights, spec.gaps())?;
            Ok((design, notes, rows))
        };
        let (mut design, notes, mut rows) = encode(None)?;
        warnings.extend(notes.iter().chain(rows.notes()).map(Warning::from));

        let mut whole = None;
        if let Some(subjects) = rows.subjects() {
            if let Some((all, kept)) = spec.holding_out_subjects(&rows, subjects)? {
                (rows, whole) = (all.select(0..kept), Some(all));
            }
        } else if let Some(kept) = spec.rows_before_holdout(rows.table_rows().len())? {
            // A category that only the held-out rows have is one that the model cannot know.
            let (known, _, all) = encode(Some(rows.table_rows()[kept]))?;
            (design, rows, whole) = (known, all.select(0..kept), Some(all));
        }
        design.keep_ranges(&rows);
        Ok(Self { table, design, rows, whole, difference, warnings, source_warnings })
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
