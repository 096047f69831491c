//! How a column becomes a model's inputs.

use crate::levels::labels;
use crate::variable::Variable;
use crate::{Note, PrepareError, Table};

/// How a design takes the columns that are not plain numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Coding {
    /// Categories are indicators, and one that the fit never saw is an error.
    #[default]
    Strict,
    /// Categories are indicators, and one that the fit never saw is a gap. Dates are numbers.
    Indicators,
    /// A category is its number, and any unseen one is the next number. Dates are numbers.
    Codes,
}

impl Coding {
    #[cfg(feature = "serde")]
    pub(crate) fn is_strict(&self) -> bool {
        *self == Self::Strict
    }
}

/// The least and the greatest value of a column in a fit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Reach(f64, f64);

/// Neither end is ever NaN.
impl Eq for Reach {}

impl Reach {
    /// That of the finite `values`, if they vary.
    pub(crate) fn of(values: &[f64]) -> Option<Self> {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        Some(Self(finite().reduce(f64::min)?, finite().reduce(f64::max)?)).filter(|r| r.0 < r.1)
    }

    /// Whether `value` lies outside it by more than its width.
    fn is_far(self, value: f64) -> bool {
        value < self.0 - (self.1 - self.0) || value > self.1 + (self.1 - self.0)
    }
}

/// The inputs of some rows, column by column, and what was odd in them.
pub(crate) struct InputColumns<'a> {
    table: &'a Table,
    rows: &'a [usize],
    pub(crate) values: Vec<f64>,
    /// Columns with their counts of such cells.
    unseen: Vec<(String, usize)>,
    undated: Vec<(String, usize)>,
    far: Vec<(String, usize)>,
    is_far: Vec<bool>,
}

fn tally(list: &mut Vec<(String, usize)>, input: &Variable, count: usize) {
    list.extend((count > 0).then(|| (input.name.clone(), count)));
}

impl<'a> InputColumns<'a> {
    pub(crate) fn new(table: &'a Table, rows: &'a [usize]) -> Self {
        let (unseen, undated, far) = Default::default();
        Self {
            table,
            rows,
            values: Vec::new(),
            unseen,
            undated,
            far,
            is_far: vec![false; rows.len()],
        }
    }

    pub(crate) fn push(&mut self, input: &Variable) -> Result<(), PrepareError> {
        let column = input.values(self.table, self.rows)?;
        if let Some(reach) = input.reach {
            let far =
                column.iter().zip(&mut self.is_far).filter(|(value, _)| reach.is_far(**value));
            tally(&mut self.far, input, far.map(|(_, is_far)| *is_far = true).count());
        }
        if let Some(calendar) = &input.calendar {
            let cells = labels(self.table, self.table.find(&input.name)?, &[]);
            let is_undated = |&(&row, days): &(&usize, &f64)| cells[row].is_some() && days.is_nan();
            tally(
                &mut self.undated,
                input,
                self.rows.iter().zip(&column).filter(is_undated).count(),
            );
            for part in &calendar.parts {
                let of = |&days: &f64| if days.is_nan() { days } else { part.of(days) };
                self.values.extend(column.iter().map(of));
            }
            return Ok(());
        }
        let Some(count) = input.levels.as_ref().map(Vec::len) else {
            self.values.extend(column);
            return Ok(());
        };
        tally(
            &mut self.unseen,
            input,
            column.iter().filter(|&&level| level == count as f64).count(),
        );
        if input.coding == Coding::Codes {
            self.values.extend(column);
            return Ok(());
        }
        for k in 1..count {
            let is_level = |&level: &f64| match level < count as f64 {
                true => f64::from(level == k as f64),
                false => f64::NAN,
            };
            self.values.extend(column.iter().map(is_level));
        }
        Ok(())
    }

    pub(crate) fn notes(&self) -> Vec<Note> {
        let rows = self.is_far.iter().filter(|&&is_far| is_far).count();
        let notes = [
            (!self.unseen.is_empty()).then(|| Note::Unseen(self.unseen.clone())),
            (!self.undated.is_empty()).then(|| Note::Undated(self.undated.clone())),
            (rows > 0).then(|| Note::Far { rows, columns: self.far.clone() }),
        ];
        notes.into_iter().flatten().collect()
    }
}
