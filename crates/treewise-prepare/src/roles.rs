//! Giving the columns of a table their parts in a model.

use crate::design::Variable;
use crate::levels::{alike, by_frequency, labels, sort};
use crate::note::is_row_number;
use crate::selection::require_some;
use crate::{Design, Gaps, Note, Part, PrepareError, Selection, Table};

/// More categories than this are seldom meant, and each is an input.
const MOST_LEVELS: usize = 256;

/// Which columns are targets, weights, offsets and categories. The rest are inputs.
///
/// With no targets named, every column of numbers is one, as in a density.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    selection: Selection,
    inputs: Option<Vec<String>>,
    targets: Vec<String>,
    categorical: Vec<String>,
    weights: Option<String>,
    offset: Option<String>,
    sequence: Option<String>,
    classes: Option<Classes>,
    rows: Option<usize>,
}

/// How many classes a target has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Classes {
    /// None: it must hold numbers.
    None,
    /// Its two commonest values. Any other is an error.
    Two,
    /// All its values.
    Any,
}

fn strings(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

impl Roles {
    /// Limits the columns that have no other part.
    #[must_use]
    pub fn selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    /// Takes only these of the selected columns as inputs.
    #[must_use]
    pub fn inputs(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inputs: Some(strings(names)), ..self }
    }

    /// Names the targets.
    #[must_use]
    pub fn targets(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { targets: strings(names), ..self }
    }

    /// Takes these inputs as categories whatever they hold. Text is taken so anyway.
    #[must_use]
    pub fn categorical(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { categorical: strings(names), ..self }
    }

    /// Names the column of row weights.
    #[must_use]
    pub fn weights(self, name: impl Into<String>) -> Self {
        Self { weights: Some(name.into()), ..self }
    }

    /// Names the column of offsets.
    #[must_use]
    pub fn offset(self, name: impl Into<String>) -> Self {
        Self { offset: Some(name.into()), ..self }
    }

    /// Names the column that changes wherever a new sequence begins.
    #[must_use]
    pub fn sequence(self, name: impl Into<String>) -> Self {
        Self { sequence: Some(name.into()), ..self }
    }

    /// Says whether the target holds classes. By default a target of text does.
    #[must_use]
    pub fn classes(self, classes: Classes) -> Self {
        Self { classes: Some(classes), ..self }
    }

    /// Takes categories and classes only from this many leading rows.
    #[must_use]
    #[doc(hidden)]
    pub fn training_rows(self, rows: usize) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// The design that `table` gives, and notes on the columns that it leaves out or doubts.
    pub fn learn(&self, table: &Table) -> Result<(Design, Vec<Note>), PrepareError> {
        let named = table.find_all(
            self.targets.iter().chain(&self.weights).chain(&self.offset).chain(&self.sequence),
        )?;
        let (targets, categorical) =
            (table.find_all(&self.targets)?, table.find_all(&self.categorical)?);
        let mut others = self.selection.wanted(table)?;
        others.retain(|column| !named.contains(column));
        let inputs = self.inputs.as_ref().map(|names| table.find_all(names)).transpose()?;
        others.retain(|column| inputs.as_ref().is_none_or(|inputs| inputs.contains(column)));
        let name = |column: usize| table.names()[column].clone();
        if let Some(&column) = categorical.iter().find(|column| !others.contains(column)) {
            return Err(PrepareError::NoInput(name(column)));
        }

        let rows = self.rows.unwrap_or(usize::MAX).min(table.rows());
        let is_text = |column: usize| table.text(column).is_some();
        let mut left_out = Vec::new();
        for &column in others.iter().filter(|&&j| is_text(j) && !categorical.contains(&j)) {
            let is_label = || -> Result<bool, PrepareError> {
                let labels = labels(table, column)?;
                let present = labels[..rows].iter().flatten();
                let count = by_frequency(present.clone().map(AsRef::as_ref)).len();
                Ok(count > 5 && 2 * count > present.count())
            };
            if !self.selection.names_columns()
                && inputs.is_none()
                && (targets.is_empty() || is_label()?)
            {
                left_out.push(column);
            }
        }
        others.retain(|column| !left_out.contains(column));

        let variable = |column: usize, has_levels: bool| Variable {
            name: name(column),
            levels: has_levels.then(Vec::new),
        };
        let (inputs, targets) = if targets.is_empty() {
            (Vec::new(), others.iter().map(|&j| variable(j, false)).collect())
        } else {
            let has_classes = |j| match self.classes {
                Some(classes) => classes != Classes::None,
                None => is_text(j) && targets.len() == 1,
            };
            (
                others
                    .iter()
                    .map(|&j| variable(j, is_text(j) || categorical.contains(&j)))
                    .collect(),
                targets.iter().map(|&j| variable(j, has_classes(j))).collect(),
            )
        };
        let found = |column: &Option<String>| column.as_ref().map(|c| table.find(c).map(name));
        let (weights, offset) =
            (found(&self.weights).transpose()?, found(&self.offset).transpose()?);
        let mut design = Design {
            inputs,
            targets,
            weights,
            offset,
            sequence: found(&self.sequence).transpose()?,
        };
        if design.targets.is_empty() {
            return Err(PrepareError::Empty("column of numbers"));
        }
        self.fill_levels(&mut design, table, rows)?;
        design.check()?;

        let left_out: Vec<String> = left_out.into_iter().map(name).collect();
        let note = if self.targets.is_empty() { Note::Text } else { Note::Labels };
        let mut notes = Vec::from_iter((!left_out.is_empty()).then(|| note(left_out)));
        for Variable { name, levels } in design.inputs.iter().chain(&design.targets) {
            notes.extend(
                levels.as_deref().and_then(alike).map(|own| Note::Alike(name.clone(), own)),
            );
        }
        if !self.selection.names_columns() && self.inputs.is_none() {
            let counting =
                design.input_columns().into_iter().filter(|name| is_row_number(table, name));
            notes.extend(counting.map(Note::Counts));
        }
        Ok((design, notes))
    }

    /// Gives each category the levels that it has in the complete ones of the first `rows`.
    fn fill_levels(
        &self,
        design: &mut Design,
        table: &Table,
        rows: usize,
    ) -> Result<(), PrepareError> {
        if design.inputs.iter().chain(&design.targets).all(|variable| variable.levels.is_none()) {
            return Ok(());
        }
        let drops = self.selection.drops_missing();
        let gaps = Gaps::default().dropping(drops).keeping_inputs(!drops).keeping_targets(!drops);
        let (mut complete, _) = design.taken_rows(table, Part::Weights, gaps)?;
        complete.retain(|&row| row < rows);
        let inputs = design.inputs.iter_mut().map(|input| (input, false));
        for (variable, is_target) in inputs.chain(design.targets.iter_mut().map(|t| (t, true))) {
            let Some(levels) = &mut variable.levels else { continue };
            let labels = labels(table, table.find(&variable.name)?)?;
            *levels = by_frequency(complete.iter().filter_map(|&row| labels[row].as_deref()));
            if is_target && self.classes == Some(Classes::Two) {
                levels.truncate(2);
            }
            if levels.len() > MOST_LEVELS {
                let (column, found) = (variable.name.clone(), levels.len());
                return Err(PrepareError::Levels { column, found, most: MOST_LEVELS });
            }
            sort(levels);
        }
        require_some(&complete)
    }
}
