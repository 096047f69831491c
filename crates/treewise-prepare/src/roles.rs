//! Giving the columns of a table their parts in a model.

use crate::calendar::Calendar;
use crate::column::Cells;
use crate::inputs::Coding;
use crate::levels::{alike, by_frequency, labels, simplify_codes, sort};
use crate::selection::require_some;
use crate::trends::is_row_number;
use crate::variable::Variable;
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
    trials: Option<String>,
    censored: Option<String>,
    subject: Option<String>,
    lags: usize,
    /// One entry for all the targets, or one for each.
    classes: Vec<Classes>,
    rows: Option<usize>,
    coding: Coding,
}

/// How many classes a target has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Classes {
    /// None: the target must hold numbers.
    None,
    /// The target's two commonest values. Any other is an error.
    Two,
    /// All the target's values.
    Any,
}

fn strings(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

/// Whether column number `column` is text that differs in most of its first `rows`, as names do.
fn seldom_repeats(table: &Table, column: usize, rows: usize, coding: Coding) -> bool {
    match table.cells[column] {
        Cells::Text(_) => {}
        Cells::Categories { .. } if coding != Coding::Strict => {}
        _ => return false,
    }
    let labels = labels(table, column, &[]);
    let present = labels[..rows].iter().flatten();
    let distinct = by_frequency(present.clone().map(AsRef::as_ref)).len();
    // A code costs no more for having many categories, so a few repeats make it worth keeping.
    let most_share = if coding == Coding::Codes { 0.8 } else { 0.5 };
    distinct > 5 && distinct as f64 > most_share * present.count() as f64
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
        self.classes_of_each([classes])
    }

    /// Says so of each target in turn.
    #[must_use]
    pub fn classes_of_each(self, classes: impl IntoIterator<Item = Classes>) -> Self {
        Self { classes: classes.into_iter().collect(), ..self }
    }

    /// Names the column of trials.
    #[must_use]
    pub fn trials(self, name: impl Into<String>) -> Self {
        Self { trials: Some(name.into()), ..self }
    }

    /// Names the column that flags censored rows.
    #[must_use]
    pub fn censored(self, name: impl Into<String>) -> Self {
        Self { censored: Some(name.into()), ..self }
    }

    /// Names the column that tells subjects apart.
    #[must_use]
    pub fn subject(self, name: impl Into<String>) -> Self {
        Self { subject: Some(name.into()), ..self }
    }

    /// Adds the targets of so many earlier rows to the inputs.
    #[must_use]
    pub fn lags(self, lags: u16) -> Self {
        Self { lags: lags.into(), ..self }
    }

    fn classes_of(&self, target: usize) -> Option<Classes> {
        self.classes.get(target).or(self.classes.last()).copied()
    }

    /// Takes categories and classes only from this many leading rows.
    #[must_use]
    #[doc(hidden)]
    pub fn training_rows(self, rows: usize) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// Sets how inputs of categories and of dates are taken. As codes, a density takes them too.
    #[must_use]
    #[doc(hidden)]
    pub fn coding(self, coding: Coding) -> Self {
        Self { coding, ..self }
    }

    /// The calendar of `column`, if it is an input of dates.
    fn calendar(&self, table: &Table, column: usize) -> Option<Calendar> {
        table.text(column).filter(|_| self.coding != Coding::Strict)?;
        Calendar::learn(&labels(table, column, &[]))
    }

    /// The columns that have no named part and are not left out, and notes on those that are.
    fn other_columns(
        &self,
        table: &Table,
        is_categorical: &[bool],
        rows: usize,
    ) -> Result<(Vec<usize>, Vec<Note>), PrepareError> {
        let roles = [
            &self.weights,
            &self.offset,
            &self.sequence,
            &self.trials,
            &self.censored,
            &self.subject,
        ];
        let named = self.targets.iter().chain(roles.into_iter().flatten());
        let is_named = table.mask(&table.find_all(named)?);
        let mut others = self.selection.wanted(table)?;
        others.retain(|&column| !is_named[column]);
        if let Some(inputs) = &self.inputs {
            let is_input = table.mask(&table.find_all(inputs)?);
            others.retain(|&column| is_input[column]);
        }
        let is_other = table.mask(&others);
        if let Some(column) = (0..is_other.len()).find(|&j| is_categorical[j] && !is_other[j]) {
            return Err(PrepareError::NoInput(table.names()[column].clone()));
        }
        let mut notes = Vec::new();
        if self.names_inputs() {
            return Ok((others, notes));
        }
        let mut leave_out = |is_left_out: &dyn Fn(usize) -> bool, note: fn(_) -> Note| {
            let left_out = others.extract_if(.., |&mut j| !is_categorical[j] && is_left_out(j));
            let names: Vec<_> = left_out.map(|column| table.names()[column].clone()).collect();
            notes.extend((!names.is_empty()).then(|| note(names)));
        };
        // In a density, dates in order only name their rows, and all later rows would lie beyond them.
        let names_rows = |calendar: Calendar, column| {
            self.targets.is_empty() && calendar.is_in_order(&labels(table, column, &[]))
        };
        let is_label = |column| {
            seldom_repeats(table, column, rows, self.coding)
                && self.calendar(table, column).is_none_or(|dates| names_rows(dates, column))
        };
        match self.targets.is_empty() && self.coding == Coding::Strict {
            true => leave_out(&|column| table.text(column).is_some(), Note::Text),
            false => leave_out(&is_label, Note::Labels),
        }
        leave_out(&|column| table.channels[column].is_auxiliary, Note::Events);
        Ok((others, notes))
    }

    fn names_inputs(&self) -> bool {
        self.selection.names_columns() || self.inputs.is_some()
    }

    /// The design that `table` gives, and notes on the columns that it leaves out or doubts.
    pub fn learn(&self, table: &Table) -> Result<(Design, Vec<Note>), PrepareError> {
        let targets = table.find_all(&self.targets)?;
        let is_categorical = table.mask(&table.find_all(&self.categorical)?);
        let rows = self.rows.unwrap_or(usize::MAX).min(table.rows());
        let (others, mut notes) = self.other_columns(table, &is_categorical, rows)?;

        let is_text = |column: usize| table.text(column).is_some();
        let variable = |column: usize, has_levels: bool| match has_levels {
            true => Variable::of_levels(&table.names()[column], Vec::new()),
            false => Variable::of_numbers(&table.names()[column]),
        };
        let input = |&j: &usize| {
            let calendar = self.calendar(table, j).filter(|_| !is_categorical[j]);
            let has_levels = calendar.is_none() && (is_text(j) || is_categorical[j]);
            Variable { calendar, coding: self.coding, ..variable(j, has_levels) }
        };
        let (inputs, targets) = if targets.is_empty() {
            let target = |j: &usize| match (self.coding, input(j)) {
                (Coding::Strict, _) => variable(*j, false),
                (_, coded) => Variable { calendar: coded.calendar.map(Calendar::of_days), ..coded },
            };
            (Vec::new(), others.iter().map(target).collect())
        } else {
            let has_classes = |target, j| {
                self.classes_of(target).map_or(is_text(j), |classes| classes != Classes::None)
            };
            (
                others.iter().map(input).collect(),
                targets
                    .iter()
                    .enumerate()
                    .map(|(target, &j)| variable(j, has_classes(target, j)))
                    .collect(),
            )
        };
        let found = |name: &Option<String>| {
            let column = name.as_ref().map(|name| table.find(name)).transpose();
            column.map(|column| column.map(|column| table.names()[column].clone()))
        };
        let (weights, offset) = (found(&self.weights)?, found(&self.offset)?);
        let mut design = Design {
            inputs,
            targets,
            weights,
            offset,
            sequence: found(&self.sequence)?,
            trials: found(&self.trials)?,
            censored: found(&self.censored)?,
            subject: found(&self.subject)?,
            lags: self.lags,
        };
        if design.targets.is_empty() {
            return Err(PrepareError::Empty("column of numbers"));
        }
        self.fill_levels(&mut design, table, rows)?;
        design.check()?;

        let mut numeric = Vec::new();
        let variables = design.inputs.iter().chain(&design.targets);
        for Variable { name, levels, .. } in variables.filter(|each| each.calendar.is_none()) {
            match levels {
                Some(levels) => {
                    notes.extend(alike(levels).map(|pair| Note::Alike(name.clone(), pair)))
                }
                None => numeric.push(table.find(name)?),
            }
        }
        if !self.names_inputs() {
            let counting =
                design.input_columns().into_iter().filter(|name| is_row_number(table, name));
            notes.extend(counting.map(Note::Counts));
        }
        notes.extend(table.wild_cells(&numeric, rows));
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
        let inputs = design.inputs.iter_mut().map(|input| (input, None));
        let targets =
            design.targets.iter_mut().enumerate().map(|(k, target)| (target, self.classes_of(k)));
        for (variable, classes) in inputs.chain(targets) {
            let Some(levels) = &mut variable.levels else { continue };
            let column = table.find(&variable.name)?;
            let labels = labels(table, column, &[]);
            *levels = by_frequency(complete.iter().filter_map(|&row| labels[row].as_deref()));
            if classes == Some(Classes::Two) {
                levels.truncate(2);
            }
            if levels.len() > MOST_LEVELS && variable.coding != Coding::Codes {
                let (column, found) = (variable.name.clone(), levels.len());
                return Err(PrepareError::Levels { column, found, most: MOST_LEVELS });
            }
            if table.cells[column].are_numbers() {
                simplify_codes(levels);
            }
            sort(levels);
        }
        require_some(&complete)
    }
}
