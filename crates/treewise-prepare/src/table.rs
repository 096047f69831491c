//! Named columns of numbers and text.

use std::collections::{HashMap, HashSet};
use std::fmt;

use treewise_core::Samples;

use crate::PrepareError;
use crate::note::quoted;
use crate::timing::Timing;

/// The cells of one column.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Column {
    /// Numbers, with NaN where one is missing.
    Numbers(Vec<f64>),
    /// Text.
    Text(Vec<String>),
    /// Numbers with a cell that is none. Taking the column as numbers is an error that names it.
    Spoiled {
        /// That cell's row, from 0.
        row: usize,
        /// All the cells.
        cells: Vec<String>,
    },
    /// The text of a typed frame. Only `None` is a gap, so "NA" is a value.
    Categories(Vec<Option<String>>),
}

/// Where a row is, in the user's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Place {
    /// A line of a text file, from 1.
    Line(usize),
    /// A row of an array, from 0.
    Row(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Row(row) => write!(f, "row {row}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cells {
    /// This column of the table's block of numbers.
    Block(usize),
    Text(Vec<String>),
    /// The cells, and whether each is a gap.
    Categories(Vec<String>, Vec<bool>),
    /// The place and the text of the bad cell, and all the cells.
    Spoiled((Place, String), Vec<String>),
}

/// Named columns of numbers and text.
///
/// The numbers stay in one block, so that a model can read a whole table without a copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    names: Vec<String>,
    pub(crate) cells: Vec<Cells>,
    rows: usize,
    block: Vec<f64>,
    row_major: bool,
    /// Empty where each row is in its own place.
    places: Vec<Place>,
    /// It may end before the columns do.
    units: Vec<String>,
    pub(crate) timing: Timing,
}

/// A copy of `x`, row by row.
pub(crate) fn by_rows(x: Samples<'_>) -> Vec<f64> {
    let mut values = vec![0.0; x.rows() * x.columns()];
    x.copy_rows(0, &mut values);
    values
}

impl Table {
    /// A table of equally long columns with distinct names.
    pub fn from_columns(columns: Vec<(String, Column)>) -> Result<Self, PrepareError> {
        let all = columns.into_iter().map(|(name, column)| (name, Some(column)));
        Self::assemble(Vec::new(), None, all)
    }

    /// A table whose numbers are already in a `block` of so many `rows`, row by row. Its `columns`
    /// come from that in turn where they are `None`, and the others are text.
    #[doc(hidden)]
    pub fn around_rows(
        block: Vec<f64>,
        rows: usize,
        columns: Vec<(String, Option<Column>)>,
    ) -> Result<Self, PrepareError> {
        Ok(Self { row_major: true, ..Self::assemble(block, Some(rows), columns)? })
    }

    fn assemble(
        mut block: Vec<f64>,
        mut rows: Option<usize>,
        columns: impl IntoIterator<Item = (String, Option<Column>)>,
    ) -> Result<Self, PrepareError> {
        let (mut names, mut cells, mut numeric, mut seen) =
            (Vec::new(), Vec::new(), 0, HashSet::new());
        for (name, column) in columns {
            let (length, stored) = match column {
                None => (rows.unwrap_or(0), Cells::Block(numeric)),
                Some(Column::Numbers(values)) => {
                    block.extend_from_slice(&values);
                    (values.len(), Cells::Block(numeric))
                }
                Some(Column::Text(values)) => (values.len(), Cells::Text(values)),
                Some(Column::Categories(values)) => {
                    let is_gap = values.iter().map(Option::is_none).collect();
                    let cells: Vec<_> = values.into_iter().map(Option::unwrap_or_default).collect();
                    (cells.len(), Cells::Categories(cells, is_gap))
                }
                Some(Column::Spoiled { row, cells }) => {
                    let fault = (Place::Row(row), cells.get(row).cloned().unwrap_or_default());
                    (cells.len(), Cells::Spoiled(fault, cells))
                }
            };
            if *rows.get_or_insert(length) != length {
                return Err(PrepareError::Length(name));
            }
            if !seen.insert(name.clone()) {
                return Err(PrepareError::Duplicate(name));
            }
            numeric += usize::from(matches!(stored, Cells::Block(_)));
            names.push(name);
            cells.push(stored);
        }
        Ok(Self::of_cells(names, cells, rows.unwrap_or(0), block))
    }

    fn of_cells(names: Vec<String>, cells: Vec<Cells>, rows: usize, block: Vec<f64>) -> Self {
        let (places, units, timing) = Default::default();
        Self { names, cells, rows, block, row_major: false, places, units, timing }
    }

    /// A table of numbers, given row by row. Its columns are named `1`, `2`, and so on.
    pub fn row_major(values: Vec<f64>, rows: usize, columns: usize) -> Result<Self, PrepareError> {
        Samples::row_major(&values, rows, columns)?;
        if values.is_empty() {
            return Err(PrepareError::Empty("number"));
        }
        let (names, cells) = (0..columns).map(|j| ((j + 1).to_string(), Cells::Block(j))).unzip();
        Ok(Self { row_major: true, ..Self::of_cells(names, cells, rows, values) })
    }

    /// As [`Self::row_major`], given column by column.
    pub fn column_major(
        values: Vec<f64>,
        rows: usize,
        columns: usize,
    ) -> Result<Self, PrepareError> {
        Ok(Self { row_major: false, ..Self::row_major(values, rows, columns)? })
    }

    /// Renames the columns, from the first on.
    pub fn with_names(mut self, names: Vec<String>) -> Result<Self, PrepareError> {
        self.names.iter_mut().zip(names).for_each(|(old, new)| *old = new);
        let mut seen = HashSet::new();
        match self.names.iter().find(|&name| !seen.insert(name)) {
            Some(name) => Err(PrepareError::Duplicate(name.clone())),
            None => Ok(self),
        }
    }

    /// Records the columns' physical units, from the first on.
    #[must_use]
    pub fn with_units(self, units: Vec<String>) -> Self {
        Self { units, ..self }
    }

    /// The physical unit of column number `column`. It is empty if it is unknown.
    pub fn unit(&self, column: usize) -> &str {
        self.units.get(column).map_or("", String::as_str)
    }

    /// A table of other `columns`, which hold a cell for each of these `rows` of this one. The rows
    /// keep their places in messages and in time, and a column of the same name keeps its unit.
    #[doc(hidden)]
    pub fn derive(
        &self,
        rows: &[usize],
        columns: Vec<(String, Column)>,
    ) -> Result<Self, PrepareError> {
        let table = Self::from_columns(columns)?;
        match table.names.first() {
            _ if rows.is_empty() => return Err(PrepareError::Empty("row")),
            Some(name) if table.rows != rows.len() => {
                return Err(PrepareError::Length(name.clone()));
            }
            _ => {}
        }
        let known: HashMap<_, _> = self.names.iter().zip(&self.units).collect();
        let unit = |name| known.get(name).map_or_else(String::new, |&unit| unit.clone());
        let units = table.names.iter().map(unit).collect();
        let places = rows.iter().map(|&row| self.place(row)).collect();
        Ok(Self { units, places, timing: self.timing.of_rows(rows), ..table })
    }

    /// The table of these `rows`, which must exist.
    pub(crate) fn select_rows(&self, rows: &[usize]) -> Result<Self, PrepareError> {
        let column = |(j, name): (usize, &String)| {
            (name.clone(), self.cells_in(j, rows).expect("the rows and the column exist"))
        };
        let mut table = self.derive(rows, self.names.iter().enumerate().map(column).collect())?;
        // A bad cell stays an error: only the reader knew how the others spell their numbers.
        for (old, new) in self.cells.iter().zip(&mut table.cells) {
            if let (Cells::Spoiled(fault, _), Cells::Text(cells)) = (old, &mut *new) {
                *new = Cells::Spoiled(fault.clone(), std::mem::take(cells));
            }
        }
        Ok(table)
    }

    /// Records the line of the file that each row came from, for messages.
    #[must_use]
    #[doc(hidden)]
    pub fn with_lines(self, lines: Vec<usize>) -> Self {
        self.with_places(lines.into_iter().map(Place::Line).collect())
    }

    /// Records that it is a piece of an array, from this row on.
    #[must_use]
    #[doc(hidden)]
    pub fn starting_at_row(self, first: usize) -> Self {
        let places = (0..self.rows).map(|row| Place::Row(first + row)).collect();
        self.with_places(places)
    }

    /// Records that it holds these `rows` of a larger array.
    #[must_use]
    #[doc(hidden)]
    pub fn at_rows(self, rows: &[usize]) -> Self {
        self.with_places(rows.iter().copied().map(Place::Row).collect())
    }

    fn with_places(mut self, places: Vec<Place>) -> Self {
        for cells in &mut self.cells {
            if let Cells::Spoiled((place, _), _) = cells
                && let Place::Row(row) = *place
            {
                *place = places.get(row).copied().unwrap_or(*place);
            }
        }
        Self { places, ..self }
    }

    /// Whether column number `column` has in `row` what it has in the row before.
    pub(crate) fn repeats(&self, column: usize, row: usize) -> bool {
        match &self.cells[column] {
            Cells::Block(j) => {
                self.block().is_ok_and(|x| x.get(row, *j).total_cmp(&x.get(row - 1, *j)).is_eq())
            }
            Cells::Text(cells) | Cells::Categories(cells, _) | Cells::Spoiled(_, cells) => {
                cells[row] == cells[row - 1]
            }
        }
    }

    /// The length of each run of `rows` that follow each other, and in which any column named
    /// `trials` stays the same.
    pub(crate) fn runs(
        &self,
        rows: &[usize],
        trials: Option<&str>,
    ) -> Result<Vec<usize>, PrepareError> {
        let trials = trials.map(|name| self.find(name)).transpose()?;
        let follows = |&a: &usize, &b: &usize| {
            a + 1 == b
                && b < self.rows
                && self.timing.follows(b)
                && trials.is_none_or(|j| self.repeats(j, b))
        };
        Ok(rows.chunk_by(follows).map(<[_]>::len).collect())
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The cells of column number `column`, if it holds text.
    pub fn text(&self, column: usize) -> Option<&[String]> {
        match self.cells.get(column)? {
            Cells::Text(values) | Cells::Categories(values, _) => Some(values),
            _ => None,
        }
    }

    /// The values of column number `column`, if it holds numbers.
    pub fn numbers(&self, column: usize) -> Option<impl Iterator<Item = f64> + '_> {
        match self.cells.get(column)? {
            Cells::Block(j) => Some(self.block().ok()?.column(*j)),
            _ => None,
        }
    }

    /// Where `row` is, in the user's terms.
    pub fn place(&self, row: usize) -> Place {
        self.places.get(row).copied().unwrap_or(Place::Row(row))
    }

    /// Frees the cells. The rows keep their places in messages and in time.
    #[must_use]
    #[doc(hidden)]
    pub fn without_columns(self) -> Self {
        Self { names: Vec::new(), cells: Vec::new(), block: Vec::new(), ..self }
    }

    /// All the columns of numbers.
    #[doc(hidden)]
    pub fn block(&self) -> Result<Samples<'_>, PrepareError> {
        let view = if self.row_major { Samples::row_major } else { Samples::column_major };
        let columns = self.cells.iter().filter(|cells| matches!(cells, Cells::Block(_))).count();
        Ok(view(&self.block, self.rows, columns)?)
    }

    /// The cells of column number `column` in `rows`, which must exist.
    #[doc(hidden)]
    pub fn cells_in(&self, column: usize, rows: &[usize]) -> Option<Column> {
        Some(match self.cells.get(column)? {
            Cells::Block(j) => {
                let block = self.block().ok()?;
                let value = |&row: &usize| (row < self.rows).then(|| block.get(row, *j));
                Column::Numbers(rows.iter().map(value).collect::<Option<_>>()?)
            }
            Cells::Categories(cells, is_gap) => {
                let cell = |&row: &usize| Some((!is_gap.get(row)?).then(|| cells[row].clone()));
                Column::Categories(rows.iter().map(cell).collect::<Option<_>>()?)
            }
            Cells::Text(cells) | Cells::Spoiled(_, cells) => Column::Text(
                rows.iter().map(|&row| cells.get(row).cloned()).collect::<Option<_>>()?,
            ),
        })
    }

    /// Where column number `column` is in the block, or why it holds no numbers.
    pub(crate) fn place_in_block(&self, column: usize) -> Result<usize, PrepareError> {
        let name = self.names[column].clone();
        match &self.cells[column] {
            Cells::Block(j) => Ok(*j),
            Cells::Text(_) | Cells::Categories(..) => Err(PrepareError::Text(name)),
            Cells::Spoiled((place, cell), _) => {
                Err(PrepareError::BadCell { place: *place, column: name, cell: cell.clone() })
            }
        }
    }

    /// The rows in which column `j` of the block is missing or infinite.
    pub(crate) fn gaps(&self, j: usize) -> Result<Vec<usize>, PrepareError> {
        let values = self.block()?.column(j).enumerate();
        Ok(values.filter(|(_, value)| !value.is_finite()).map(|(row, _)| row).collect())
    }

    /// The number of the column of this name. Failing that, of the only one that has it once
    /// padding is trimmed.
    pub fn find(&self, name: &str) -> Result<usize, PrepareError> {
        find(&self.names, name)
    }

    pub(crate) fn find_all<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<Vec<usize>, PrepareError> {
        names.into_iter().map(|name| self.find(name)).collect()
    }
}

pub(crate) fn find(names: &[String], name: &str) -> Result<usize, PrepareError> {
    let trimmed = |name: &'_ str| name.trim_end_matches(['.', ' ']).to_owned();
    let exact = names.iter().position(|known| known == name);
    let padded = || {
        let mut alike = (0..names.len()).filter(|&j| trimmed(&names[j]) == trimmed(name));
        alike.next().filter(|_| alike.next().is_none())
    };
    exact
        .or_else(padded)
        .ok_or_else(|| PrepareError::Unknown { name: name.into(), known: quoted(names) })
}
