//! How a model's inputs and targets come from a table.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::levels::{label, labels};
use crate::note::quoted;
use crate::selection::{complete_rows, require_some};
use crate::table::Cells;
use crate::{Encoded, Gaps, Note, PrepareError, Table};

/// A column of numbers, or of categories with these levels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Variable {
    pub(crate) name: String,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) levels: Option<Vec<String>>,
}

/// How a model's inputs and targets come from a table. [`Roles`](crate::Roles) makes it.
///
/// An input of categories becomes an indicator for each level but the first. A class becomes its
/// number. Levels are in order: numbers by size, and then words.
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

impl Variable {
    fn width(&self) -> usize {
        self.levels.as_ref().map_or(1, |levels| levels.len().saturating_sub(1))
    }

    /// The value, or the number of the level, in each of `rows`.
    fn values(&self, table: &Table, rows: &[usize]) -> Result<Vec<f64>, PrepareError> {
        let column = table.find(&self.name)?;
        let Some(levels) = &self.levels else {
            let (block, j) = (table.block()?, table.place_in_block(column)?);
            return Ok(rows.iter().map(|&row| block.get(row, j)).collect());
        };
        let numbers: HashMap<&str, usize> = levels.iter().map(AsRef::as_ref).zip(0..).collect();
        let labels = labels(table, column)?;
        let number = |&row: &usize| {
            let Some(label) = labels[row].as_deref() else { return Ok(f64::NAN) };
            numbers.get(label).map(|&k| k as f64).ok_or_else(|| PrepareError::Unseen {
                place: table.place(row),
                column: self.name.clone(),
                value: label.into(),
                known: quoted(levels),
            })
        };
        rows.iter().map(number).collect()
    }
}

impl Design {
    /// The design of these columns of numbers.
    pub fn of_numbers(inputs: &[String], targets: &[String]) -> Result<Self, PrepareError> {
        let plain = |names: &[String]| names.iter().map(|name| numbers(name)).collect();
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
        let level = |class: &String| label(class).map_or_else(|| class.clone(), Into::into);
        if let Some(target) = self.targets.first_mut() {
            target.levels = Some(classes.iter().map(level).collect());
        }
        self
    }

    /// The columns of the table that are inputs.
    pub fn input_columns(&self) -> Vec<String> {
        self.inputs.iter().map(|input| input.name.clone()).collect()
    }

    /// A name for each input of the model, such as `colour=red` for an indicator.
    pub fn input_names(&self) -> Vec<String> {
        let names = |Variable { name, levels }: &Variable| match levels {
            Some(levels) => levels.iter().skip(1).map(|level| format!("{name}={level}")).collect(),
            None => vec![name.clone()],
        };
        self.inputs.iter().flat_map(names).collect()
    }

    /// The inputs of the model that come from the column `name`.
    pub fn inputs_from(&self, name: &str) -> Result<Range<usize>, PrepareError> {
        let at = crate::table::find(&self.input_columns(), name);
        let at = at.map_err(|_| PrepareError::NoInput(name.into()))?;
        let first = self.inputs[..at].iter().map(Variable::width).sum();
        Ok(first..first + self.inputs[at].width())
    }

    /// The names of the targets.
    pub fn targets(&self) -> Vec<String> {
        self.targets.iter().map(|target| target.name.clone()).collect()
    }

    /// The target's classes. There are none if it holds numbers.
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

    /// Fails if a column has two parts.
    pub(crate) fn check(&self) -> Result<(), PrepareError> {
        let variables = self.inputs.iter().chain(&self.targets).map(|variable| &variable.name);
        let mut seen = HashSet::new();
        let twice = variables
            .chain(&self.weights)
            .chain(&self.offset)
            .chain(&self.sequence)
            .find(|&n| !seen.insert(n));
        twice.map_or(Ok(()), |name| Err(PrepareError::Duplicate(name.clone())))
    }

    fn weights_in(&self, table: &Table, part: Part) -> Option<Variable> {
        let is_wanted = |name: &&str| part >= Part::Weights && table.find(name).is_ok();
        self.weights.as_deref().filter(is_wanted).map(numbers)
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
        let extras = [self.weights_in(table, part), self.offset().map(numbers)];
        let inputs = self.inputs.iter().map(|input| (input, gaps.keeps_inputs));
        let targets = self.targets_of(part).iter().map(|target| (target, gaps.keeps_targets));
        let (mut refused, mut kept) = (Vec::new(), Vec::new());
        for (Variable { name, levels }, keeps) in
            inputs.chain(targets).chain(extras.iter().flatten().map(|own| (own, false)))
        {
            let column = table.find(name)?;
            let (absent, infinite): (Vec<_>, Vec<_>) =
                if levels.is_none() || matches!(table.cells[column], Cells::Block(_)) {
                    let (block, j) = (table.block()?, table.place_in_block(column)?);
                    table.gaps(j)?.into_iter().partition(|&row| keeps && block.get(row, j).is_nan())
                } else {
                    let labels = labels(table, column)?;
                    (0..table.rows()).filter(|&row| labels[row].is_none()).partition(|_| keeps)
                };
            kept.extend((!absent.is_empty()).then(|| (name.clone(), absent.len())));
            refused.push((name.clone(), infinite));
        }
        kept.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let (rows, dropped) = complete_rows(table, refused, gaps.drops)?;
        Ok((
            rows,
            dropped.into_iter().chain((!kept.is_empty()).then_some(Note::Kept(kept))).collect(),
        ))
    }

    /// Whether each of `rows` begins a sequence, and a note if one comes back after another.
    fn starts(
        &self,
        table: &Table,
        rows: &[usize],
    ) -> Result<(Vec<bool>, Option<Note>), PrepareError> {
        let lengths = table.runs(rows, self.sequence())?;
        let starts = lengths.iter().flat_map(|&length| (0..length).map(|k| k == 0)).collect();
        let Some(name) = &self.sequence else { return Ok((starts, None)) };
        let mut names = labels(table, table.find(name)?)?;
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
            let own = values(input)?;
            match &input.levels {
                Some(levels) => (1..levels.len()).for_each(|k| {
                    inputs.extend(
                        own.iter().map(|&v| if v.is_nan() { v } else { f64::from(v == k as f64) }),
                    )
                }),
                None => inputs.extend(own),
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
            widths: (inputs.len() / rows.len(), targets.len() / rows.len()),
            inputs,
            targets,
            weights: self.weights_in(table, part).as_ref().map(values).transpose()?,
            offsets: self.offset().map(numbers).as_ref().map(values).transpose()?,
            notes,
            rows,
        })
    }
}

fn numbers(name: &str) -> Variable {
    Variable { name: name.into(), levels: None }
}
