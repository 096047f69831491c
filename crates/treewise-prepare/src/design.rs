//! How a model's inputs and targets come from a table.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use treewise_core::internal::SortByNumber;

use crate::inputs::{Coding, InputColumns, Reach};
use crate::levels::labels;
use crate::names::Names;
use crate::selection::{complete_rows, require_some};
use crate::variable::{Unusable, Variable};
use crate::{Encoded, Gaps, Note, PrepareError, Table};

/// How a model's inputs and targets come from a table. [`Roles`](crate::Roles) makes a design.
///
/// An input of categories becomes an indicator for each level but the first. A class becomes its
/// number. Levels are in order: numbers by size, and then words. They keep their spelling, so
/// `1.1` is not `1.10`, but `1.0` in new data finds the level `1`, and `TRUE` finds `True`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Design {
    pub(crate) inputs: Vec<Variable>,
    pub(crate) targets: Vec<Variable>,
    pub(crate) weights: Option<String>,
    pub(crate) offset: Option<String>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) sequence: Option<String>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) trials: Option<String>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) censored: Option<String>,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) subject: Option<String>,
    #[cfg_attr(
        feature = "serde",
        serde(default, skip_serializing_if = "is_zero", deserialize_with = "few_lags")
    )]
    pub(crate) lags: usize,
}

#[cfg(feature = "serde")]
fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// A damaged file must not make a design list its lags without end.
#[cfg(feature = "serde")]
fn few_lags<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    <u16 as serde::Deserialize>::deserialize(deserializer).map(usize::from)
}

/// How much to take from a table. Each part includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Part {
    /// The inputs, the offsets and the trials, and the subjects if the table has them. A design with
    /// lags takes the targets too.
    Inputs,
    /// The targets and the subjects, and the censoring flags if the table has them.
    Targets,
    /// The censoring flags, and the weights if the table has them.
    Weights,
}

impl Design {
    /// The design of these columns of numbers.
    pub fn of_numbers(inputs: &[String], targets: &[String]) -> Result<Self, PrepareError> {
        let plain =
            |names: &[String]| names.iter().map(|name| Variable::of_numbers(name)).collect();
        let design = Self {
            inputs: plain(inputs),
            targets: plain(targets),
            weights: None,
            offset: None,
            sequence: None,
            trials: None,
            censored: None,
            subject: None,
            lags: 0,
        };
        design.check().map(|()| design)
    }

    /// The same design, where the numbers 0, 1, 2 and so on of its target stand for these `classes`.
    #[must_use]
    #[doc(hidden)]
    pub fn with_classes(mut self, classes: &[String]) -> Self {
        if let Some(target) = self.targets.first_mut() {
            *target = Variable::of_levels(&target.name, classes.into());
        }
        self
    }

    /// The same design with the inputs, the targets and the categories of an `earlier` one, if that
    /// has the same columns and lags.
    #[doc(hidden)]
    pub fn following(self, earlier: &Self) -> Option<Self> {
        let sorted = |mut names: Vec<String>| {
            names.sort_unstable();
            names
        };
        let is_alike = sorted(self.input_columns()) == sorted(earlier.input_columns())
            && (self.targets(), self.lags) == (earlier.targets(), earlier.lags);
        is_alike.then(|| Self {
            inputs: earlier.inputs.clone(),
            targets: earlier.targets.clone(),
            ..self
        })
    }

    /// The variables of all the model's inputs: the table's, and then any lags.
    fn all_inputs(&self) -> Vec<Variable> {
        self.inputs.iter().cloned().chain(self.lag_variables()).collect()
    }

    /// The columns of the table that are inputs.
    pub fn input_columns(&self) -> Vec<String> {
        self.inputs.iter().map(|input| input.name.clone()).collect()
    }

    /// A name for each input of the model, such as `colour=red` for an indicator.
    pub fn input_names(&self) -> Vec<String> {
        self.all_inputs().iter().flat_map(Variable::input_names).collect()
    }

    /// For each input of the model, the number of categories that it holds as codes, or else 0.
    #[doc(hidden)]
    pub fn input_levels(&self) -> Vec<usize> {
        let levels = |input: &Variable| match &input.levels {
            Some(levels) if input.coding == Coding::Codes => vec![levels.len()],
            _ => vec![0; input.width()],
        };
        self.all_inputs().iter().flat_map(levels).collect()
    }

    /// Whether the column `name` is an input of dates.
    #[doc(hidden)]
    pub fn has_dates_in(&self, name: &str) -> bool {
        self.inputs.iter().any(|input| input.calendar.is_some() && input.name == name)
    }

    /// Keeps the range of each input in some `rows` that it encoded, so that new rows far outside it
    /// get a note.
    #[doc(hidden)]
    pub fn keep_ranges(&mut self, rows: &Encoded) {
        let mut columns = rows.inputs.chunks_exact(rows.rows.len().max(1));
        for input in &mut self.inputs {
            let first = columns.by_ref().take(input.width()).reduce(|first, _| first);
            input.reach = first.filter(|_| input.levels.is_none()).and_then(Reach::of);
        }
    }

    /// The inputs of the model that come from the column `name`.
    pub fn inputs_from(&self, name: &str) -> Result<Range<usize>, PrepareError> {
        let inputs = self.all_inputs();
        let at =
            Names::new(inputs.iter().map(|input| input.name.clone()).collect())?.position(name);
        let at = at.ok_or_else(|| PrepareError::NoInput(name.into()))?;
        let first = inputs[..at].iter().map(Variable::width).sum();
        Ok(first..first + inputs[at].width())
    }

    /// The names of the targets.
    pub fn targets(&self) -> Vec<String> {
        self.targets.iter().map(|target| target.name.clone()).collect()
    }

    /// The target's classes. There are none if the target holds numbers, or is one of several.
    pub fn classes(&self) -> &[String] {
        if self.targets.len() == 1 { self.classes_of(0) } else { &[] }
    }

    /// The classes of target number `target`. There are none if it holds numbers.
    pub fn classes_of(&self, target: usize) -> &[String] {
        self.targets.get(target).and_then(|target| target.levels.as_deref()).unwrap_or_default()
    }

    /// The name of the column of trials.
    pub fn trials(&self) -> Option<&str> {
        self.trials.as_deref()
    }

    /// The name of the column that flags censored rows.
    pub fn censored(&self) -> Option<&str> {
        self.censored.as_deref()
    }

    /// The name of the column that tells subjects apart.
    pub fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    /// The name of the column of offsets.
    pub fn offset(&self) -> Option<&str> {
        self.offset.as_deref()
    }

    /// The name of the column that tells sequences apart.
    pub fn sequence(&self) -> Option<&str> {
        self.sequence.as_deref()
    }

    fn all_columns(&self) -> impl Iterator<Item = &String> {
        let variables = self.inputs.iter().chain(&self.targets).map(|variable| &variable.name);
        let roles = [&self.weights, &self.offset, &self.sequence, &self.trials, &self.censored];
        // One column may name both the subjects and their sequences.
        let subject = self.subject.iter().filter(|_| self.subject != self.sequence);
        variables.chain(roles.into_iter().flatten()).chain(subject)
    }

    /// Fails if a column has two parts.
    pub(crate) fn check(&self) -> Result<(), PrepareError> {
        let lags = self.lag_variables().map(|lag| lag.name);
        Names::new(self.all_columns().cloned().chain(lags).collect()).map(drop)
    }

    /// For each column of `table`, whether the design has exactly its name.
    fn claimed(&self, table: &Table) -> Vec<bool> {
        let columns = self.all_columns().filter_map(|name| table.names.exactly(name));
        table.mask(&columns.collect::<Vec<_>>())
    }

    fn weights_in(&self, table: &Table, part: Part) -> Option<Variable> {
        let is_wanted =
            |name: &&str| part >= Part::Weights && has_column(table, name, &self.claimed(table));
        self.weights.as_deref().filter(is_wanted).map(Variable::of_numbers)
    }

    /// The column of this `name`, if `part` requires it or if it is wanted and the table has it.
    fn role_in<'a>(
        &self,
        table: &Table,
        name: &'a Option<String>,
        [wanted, required]: [bool; 2],
    ) -> Option<&'a str> {
        name.as_deref()
            .filter(|name| required || (wanted && has_column(table, name, &self.claimed(table))))
    }

    fn flags_in(&self, table: &Table, part: Part) -> Option<Variable> {
        self.role_in(table, &self.censored, [part >= Part::Targets, part >= Part::Weights])
            .map(Variable::of_numbers)
    }

    fn subject_in(&self, table: &Table, part: Part) -> Option<Variable> {
        let name =
            self.role_in(table, &self.subject, [true, part >= Part::Targets || self.lags > 0]);
        name.map(|name| Variable::of_levels(name, Vec::new()))
    }

    fn targets_of(&self, part: Part) -> &[Variable] {
        if part >= Part::Targets || self.lags > 0 { &self.targets } else { &[] }
    }

    /// Whether `table` lacks a `target`, and may. A density can do without its categories and dates.
    fn lacks(&self, table: &Table, target: &Variable, gaps: Gaps) -> bool {
        let is_text = target.levels.is_some() || target.calendar.is_some();
        (gaps.lacks_targets || (is_text && target.coding == Coding::Codes))
            && !has_column(table, &target.name, &self.claimed(table))
    }

    /// The rows that are taken, if any, and notes on the gaps that were dropped or kept.
    #[doc(hidden)]
    pub fn taken_rows(
        &self,
        table: &Table,
        part: Part,
        gaps: Gaps,
    ) -> Result<(Vec<usize>, Vec<Note>), PrepareError> {
        let [offset, trials] =
            [self.offset(), self.trials()].map(|name| name.map(Variable::of_numbers));
        let extras = [self.weights_in(table, part), offset, trials, self.subject_in(table, part)];
        let flags = self.flags_in(table, part);
        let inputs = self.inputs.iter().map(|input| (input, gaps.keeps_inputs));
        let (lacking, targets): (Vec<_>, Vec<_>) =
            self.targets_of(part).iter().partition(|target| self.lacks(table, target, gaps));
        if let (Some(first), []) = (lacking.first(), &targets[..]) {
            return Err(table.names.unknown(&first.name));
        }
        let targets = targets.into_iter().chain(&flags).map(|target| (target, gaps.keeps_targets));
        let extras = extras.iter().flatten().map(|extra| (extra, false));
        let (claimed, mut refused, mut kept) = (self.claimed(table), Vec::new(), Vec::new());
        for (variable, keeps_gaps) in inputs.chain(targets).chain(extras) {
            let name = &variable.name;
            if !has_column(table, name, &claimed) {
                return Err(table.names.unknown(name));
            }
            let Unusable { missing, infinite: mut rows } = variable.unusable_rows(table)?;
            if keeps_gaps {
                let count = missing.iter().filter(|&&row| !table.blanks.is_shown(row)).count();
                kept.extend((count > 0).then(|| (name.clone(), count)));
            } else {
                rows.extend(missing);
                rows.sort_unstable();
            }
            refused.push((name.clone(), rows));
        }
        kept.extend(lacking.iter().map(|target| (target.name.clone(), table.rows())));
        kept.sort_falling(|&(_, count)| count as f64);
        let (rows, dropped) = complete_rows(table, refused, gaps.drops)?;
        let is_coded = self.inputs.iter().any(|input| input.coding == Coding::Codes);
        let note = if is_coded { Note::Gaps } else { Note::Kept };
        Ok((rows, dropped.into_iter().chain((!kept.is_empty()).then(|| note(kept))).collect()))
    }

    /// Whether each of `rows` begins a sequence, and a note if a sequence comes back after another.
    fn starts(
        &self,
        table: &Table,
        rows: &[usize],
    ) -> Result<(Vec<bool>, Option<Note>), PrepareError> {
        // No lag reaches from one subject into another.
        let column = self.sequence().or(self.subject().filter(|_| self.lags > 0));
        let lengths = table.runs(rows, column)?;
        let starts = lengths.iter().flat_map(|&length| (0..length).map(|k| k == 0)).collect();
        let Some(name) = column else { return Ok((starts, None)) };
        let mut names = labels(table, table.find(name)?, &[]);
        let mut is_blank = (0..table.rows()).map(|row| table.blanks.is_shown(row));
        names.retain(|_| is_blank.next() == Some(false));
        names.dedup();
        let is_scattered = names.iter().collect::<HashSet<_>>().len() < names.len();
        Ok((starts, is_scattered.then(|| Note::Scattered(name.into()))))
    }

    /// The numbers of `table`, whose columns are matched by name. With lags, the first rows of each
    /// sequence only serve as those of later rows.
    pub fn encode(&self, table: &Table, part: Part, gaps: Gaps) -> Result<Encoded, PrepareError> {
        self.with_lags(self.encode_columns(table, part, gaps)?)
    }

    /// The same with the targets, and with so many `more` rows of gaps after the last.
    #[doc(hidden)]
    pub fn encode_ahead(
        &self,
        table: &Table,
        gaps: Gaps,
        more: usize,
    ) -> Result<Encoded, PrepareError> {
        self.with_lags(self.encode_columns(table, Part::Targets, gaps)?.extended(more))
    }

    fn encode_columns(
        &self,
        table: &Table,
        part: Part,
        gaps: Gaps,
    ) -> Result<Encoded, PrepareError> {
        let (rows, mut notes) = self.taken_rows(table, part, gaps)?;
        require_some(&rows)?;
        let (starts, note) = self.starts(table, &rows)?;
        notes.extend(note);
        let values = |variable: &Variable| variable.values(table, &rows);
        let (mut inputs, mut targets) =
            (InputColumns::new(table, &rows), InputColumns::new(table, &rows));
        self.inputs.iter().try_for_each(|input| inputs.push(input))?;
        notes.extend(inputs.notes());
        let inputs = inputs.values;
        for target in self.targets_of(part) {
            if self.lacks(table, target, gaps) {
                targets.values.extend(rows.iter().map(|_| f64::NAN));
                continue;
            }
            if target.coding == Coding::Codes {
                targets.push(target)?;
                continue;
            }
            targets.values.extend(values(target).map_err(|error| match error {
                PrepareError::Unseen { place, value, known, .. } => {
                    let family = if target.width() == 1 { "binomial" } else { "multinomial" };
                    PrepareError::Class { place, value, known, family }
                }
                other => other,
            })?);
        }
        notes.extend(targets.notes());
        let mut targets = targets.values;
        targets.resize(self.targets.len() * rows.len(), f64::NAN);
        let number_subjects = |subject: Variable| {
            let (labels, mut numbers) =
                (labels(table, table.find(&subject.name)?, &[]), HashMap::new());
            let number = |&row: &usize| {
                let next = numbers.len();
                *numbers.entry(&labels[row]).or_insert(next)
            };
            Ok::<_, PrepareError>(rows.iter().map(number).collect())
        };
        Ok(Encoded {
            input_names: self.input_names().into(),
            trials: self.trials().map(Variable::of_numbers).as_ref().map(values).transpose()?,
            censored: self.flags_in(table, part).as_ref().map(values).transpose()?,
            subjects: self.subject_in(table, part).map(number_subjects).transpose()?,
            starts,
            input_count: inputs.len() / rows.len(),
            target_count: targets.len() / rows.len(),
            inputs,
            targets,
            weights: self.weights_in(table, part).as_ref().map(values).transpose()?,
            offsets: self.offset().map(Variable::of_numbers).as_ref().map(values).transpose()?,
            notes,
            rows,
        })
    }
}

/// Whether `table` has a column for `name`. The input `x` never stands in for a missing target `X`,
/// so a column that is `claimed` answers only to its exact name.
fn has_column(table: &Table, name: &str, claimed: &[bool]) -> bool {
    table
        .names
        .position(name)
        .is_some_and(|column| !claimed[column] || table.names()[column] == name)
}
