//! One column of a design, and its values in a table.

use crate::calendar::Calendar;
use crate::column::Cells;
use crate::inputs::{Coding, Reach};
use crate::levels::{Matcher, boolean, labels};
use crate::words::quoted;
use crate::{PrepareError, Table};

/// A column of numbers, of dates, or of categories with these levels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Variable {
    pub(crate) name: String,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) levels: Option<Vec<String>>,
    /// Whether the levels are spelt as the data was. In a model file without this mark, a level
    /// stands for every spelling of its number.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "std::ops::Not::not"))]
    pub(crate) keeps_spelling: bool,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Coding::is_strict"))]
    pub(crate) coding: Coding,
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) calendar: Option<Calendar>,
    /// The range of an input's numbers or days in the fit.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub(crate) reach: Option<Reach>,
}

/// The rows in which a variable has no usable value.
pub(crate) struct Unusable {
    pub(crate) missing: Vec<usize>,
    pub(crate) infinite: Vec<usize>,
}

/// The values of column number `column` as 0, 1 or NaN, if it is text that holds only booleans.
fn booleans(table: &Table, column: usize) -> Option<Vec<f64>> {
    table.text(column)?;
    let labels = labels(table, column, &[]);
    labels.iter().map(|label| label.as_deref().map_or(Some(f64::NAN), boolean)).collect()
}

impl Variable {
    pub(crate) fn of_numbers(name: &str) -> Self {
        let (levels, calendar, reach) = (None, None, None);
        Self {
            name: name.into(),
            levels,
            keeps_spelling: false,
            coding: Coding::Strict,
            calendar,
            reach,
        }
    }

    pub(crate) fn of_levels(name: &str, levels: Vec<String>) -> Self {
        Self { levels: Some(levels), keeps_spelling: true, ..Self::of_numbers(name) }
    }

    /// The number of a model's inputs that this variable makes.
    pub(crate) fn width(&self) -> usize {
        match (&self.calendar, self.indicated()) {
            (Some(calendar), _) => calendar.parts.len(),
            (_, Some(levels)) => levels.len().saturating_sub(1),
            _ => 1,
        }
    }

    /// Its levels, if each but the first is an input.
    fn indicated(&self) -> Option<&[String]> {
        self.levels.as_deref().filter(|_| self.coding != Coding::Codes)
    }

    /// The name of each input that it makes.
    pub(crate) fn input_names(&self) -> Vec<String> {
        let name = &self.name;
        match (&self.calendar, self.indicated()) {
            (Some(calendar), _) => calendar.parts.iter().map(|part| part.name(name)).collect(),
            (_, Some(levels)) => {
                levels.iter().skip(1).map(|level| format!("{name}={level}")).collect()
            }
            _ => vec![name.clone()],
        }
    }

    pub(crate) fn unusable_rows(&self, table: &Table) -> Result<Unusable, PrepareError> {
        let (column, rows) = (table.find(&self.name)?, 0..table.rows());
        let is_bare = matches!(table.cells[column], Cells::Numbers { spelling: None, .. });
        let gaps: Vec<usize> = if let Some(levels) = self.levels.as_ref().filter(|_| !is_bare) {
            let labels = labels(table, column, levels);
            rows.filter(|&row| labels[row].is_none()).collect()
        } else if self.calendar.is_some() {
            let labels = labels(table, column, &[]);
            rows.filter(|&row| labels[row].is_none()).collect()
        } else if let Some(values) = booleans(table, column) {
            rows.filter(|&row| values[row].is_nan()).collect()
        } else {
            table.gaps(table.place_in_block(column)?)?
        };
        let (infinite, missing) = gaps.into_iter().partition(|&row| {
            matches!(table.cells[column], Cells::Numbers { at, .. } if table.value(row, at).is_infinite())
        });
        Ok(Unusable { missing, infinite })
    }

    /// The value, the days since 1970, or the number of the level, in each of `rows`.
    pub(crate) fn values(&self, table: &Table, rows: &[usize]) -> Result<Vec<f64>, PrepareError> {
        let column = table.find(&self.name)?;
        if let Some(calendar) = &self.calendar {
            let cells = labels(table, column, &[]);
            let days = |&row: &usize| cells[row].as_deref().and_then(|cell| calendar.days(cell));
            return Ok(rows.iter().map(|row| days(row).unwrap_or(f64::NAN)).collect());
        }
        let Some(levels) = &self.levels else {
            if let Some(values) = booleans(table, column) {
                return Ok(rows.iter().map(|&row| values[row]).collect());
            }
            let (block, at) = (table.block()?, table.place_in_block(column)?);
            return Ok(rows.iter().map(|&row| block.get(row, at)).collect());
        };
        let (matcher, labels) =
            (Matcher::new(levels, self.keeps_spelling), labels(table, column, levels));
        let number = |&row: &usize| {
            let Some(label) = labels[row].as_deref() else { return Ok(f64::NAN) };
            // A model that knows only values also takes `1,000` for its level `1000`.
            let by_value = || match table.cells[column] {
                Cells::Numbers { at, .. } if !self.keeps_spelling => {
                    matcher.level(&table.value(row, at).to_string())
                }
                _ => None,
            };
            let unseen = (self.coding != Coding::Strict).then_some(levels.len());
            let level = matcher.level(label).or_else(by_value).or(unseen);
            level.map(|level| level as f64).ok_or_else(|| PrepareError::Unseen {
                place: table.place(row),
                column: self.name.clone(),
                value: label.into(),
                known: quoted(levels),
            })
        };
        let Cells::Numbers { at, spelling: None } = table.cells[column] else {
            return rows.iter().map(number).collect();
        };
        // A bare number has one spelling, so each small code is matched once.
        let mut of_codes = [None; 256];
        let remembered = |row: &usize| {
            let value = table.value(*row, at);
            match &mut of_codes[usize::from(value as u8)] {
                _ if f64::from(value as u8) != value => number(row),
                Some(level) => Ok(*level),
                unmatched => Ok(*unmatched.insert(number(row)?)),
            }
        };
        rows.iter().map(remembered).collect()
    }
}
