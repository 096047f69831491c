//! How a model's inputs and targets come from a table.

use std::collections::HashSet;
use std::ops::Range;

use crate::levels::labels;
use crate::names::Names;
use crate::selection::{complete_rows, require_some};
use crate::spelling::Spelling;
use crate::variable::{Unusable, Variable};
use crate::{Column, Encoded, Gaps, Note, PrepareError, Table};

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
}

/// How much to take from a table. Each part includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Part {
    /// The inputs and the offsets.
    Inputs,
    /// The targets.
    Targets,
    /// The weights, if the table has them.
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

    /// The columns of the table that are inputs.
    pub fn input_columns(&self) -> Vec<String> {
        self.inputs.iter().map(|input| input.name.clone()).collect()
    }

    /// A name for each input of the model, such as `colour=red` for an indicator.
    pub fn input_names(&self) -> Vec<String> {
        let names = |Variable { name, levels, .. }: &Variable| match levels {
            Some(levels) => levels.iter().skip(1).map(|level| format!("{name}={level}")).collect(),
            None => vec![name.clone()],
        };
        self.inputs.iter().flat_map(names).collect()
    }

    /// The inputs of the model that come from the column `name`.
    pub fn inputs_from(&self, name: &str) -> Result<Range<usize>, PrepareError> {
        let at = Names::new(self.input_columns())?.position(name);
        let at = at.ok_or_else(|| PrepareError::NoInput(name.into()))?;
        let first = self.inputs[..at].iter().map(Variable::width).sum();
        Ok(first..first + self.inputs[at].width())
    }

    /// The names of the targets.
    pub fn targets(&self) -> Vec<String> {
        self.targets.iter().map(|target| target.name.clone()).collect()
    }

    /// The target's classes. There are none if the target holds numbers.
    pub fn classes(&self) -> &[String] {
        self.targets.first().and_then(|target| target.levels.as_deref()).unwrap_or_default()
    }

    /// The name of the column of offsets.
    pub fn offset(&self) -> Option<&str> {
        self.offset.as_deref()
    }

    /// The name of the column that tells sequences apart.
    pub fn sequence(&self) -> Option<&str> {
        self.sequence.as_deref()
    }

    /// A column of the classes that have these `numbers`, each spelt as in the fit. It is a column of
    /// numbers if all the classes are numbers. A number that is no class's gives a gap.
    #[doc(hidden)]
    pub fn class_column(&self, numbers: impl IntoIterator<Item = usize>) -> Column {
        let (classes, numbers) = (self.classes(), numbers.into_iter());
        let value = |class: &String| class.parse().ok().filter(|value: &f64| value.is_finite());
        let Some(values) = classes.iter().map(value).collect::<Option<Vec<_>>>() else {
            return Column::Categories(numbers.map(|k| classes.get(k).cloned()).collect());
        };
        let (mut column, mut spelling) = (Vec::new(), Spelling::default());
        for (row, k) in numbers.enumerate() {
            column.push(values.get(k).copied().unwrap_or(f64::NAN));
            spelling.add_exception(row, classes.get(k).map_or("", String::as_str));
        }
        Column::Spelled(column, Box::new(spelling))
    }

    fn all_columns(&self) -> impl Iterator<Item = &String> {
        let variables = self.inputs.iter().chain(&self.targets).map(|variable| &variable.name);
        variables.chain(&self.weights).chain(&self.offset).chain(&self.sequence)
    }

    /// Fails if a column has two parts.
    pub(crate) fn check(&self) -> Result<(), PrepareError> {
        Names::new(self.all_columns().cloned().collect()).map(drop)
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

    fn targets_of(&self, part: Part) -> &[Variable] {
        if part >= Part::Targets { &self.targets } else { &[] }
    }

    /// The rows that are taken, if any, and notes on the gaps that were dropped or kept.
    #[doc(hidden)]
    pub fn taken_rows(
        &self,
        table: &Table,
        part: Part,
        gaps: Gaps,
    ) -> Result<(Vec<usize>, Vec<Note>), PrepareError> {
        let extras = [self.weights_in(table, part), self.offset().map(Variable::of_numbers)];
        let inputs = self.inputs.iter().map(|input| (input, gaps.keeps_inputs));
        let targets = self.targets_of(part).iter().map(|target| (target, gaps.keeps_targets));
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
        kept.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let (rows, dropped) = complete_rows(table, refused, gaps.drops)?;
        Ok((
            rows,
            dropped.into_iter().chain((!kept.is_empty()).then_some(Note::Kept(kept))).collect(),
        ))
    }

    /// Whether each of `rows` begins a sequence, and a note if a sequence comes back after another.
    fn starts(
        &self,
        table: &Table,
        rows: &[usize],
    ) -> Result<(Vec<bool>, Option<Note>), PrepareError> {
        let lengths = table.runs(rows, self.sequence())?;
        let starts = lengths.iter().flat_map(|&length| (0..length).map(|k| k == 0)).collect();
        let Some(name) = &self.sequence else { return Ok((starts, None)) };
        let mut names = labels(table, table.find(name)?, &[]);
        let mut is_blank = (0..table.rows()).map(|row| table.blanks.is_shown(row));
        names.retain(|_| is_blank.next() == Some(false));
        names.dedup();
        let is_scattered = names.iter().collect::<HashSet<_>>().len() < names.len();
        Ok((starts, is_scattered.then(|| Note::Scattered(name.clone()))))
    }

    /// The numbers of `table`, whose columns are matched by name.
    pub fn encode(&self, table: &Table, part: Part, gaps: Gaps) -> Result<Encoded, PrepareError> {
        let (rows, mut notes) = self.taken_rows(table, part, gaps)?;
        require_some(&rows)?;
        let (starts, note) = self.starts(table, &rows)?;
        notes.extend(note);
        let values = |variable: &Variable| variable.values(table, &rows);
        let (mut inputs, mut targets) = (Vec::new(), Vec::new());
        for input in &self.inputs {
            let column = values(input)?;
            match &input.levels {
                Some(levels) => (1..levels.len()).for_each(|k| {
                    inputs.extend(column.iter().map(|&level| {
                        if level.is_nan() { level } else { f64::from(level == k as f64) }
                    }))
                }),
                None => inputs.extend(column),
            }
        }
        for target in self.targets_of(part) {
            targets.extend(values(target).map_err(|error| match error {
                PrepareError::Unseen { place, value, known, .. } => {
                    let family = if self.classes().len() == 2 { "binomial" } else { "multinomial" };
                    PrepareError::Class { place, value, known, family }
                }
                other => other,
            })?);
        }
        targets.resize(self.targets.len() * rows.len(), f64::NAN);
        Ok(Encoded {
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
