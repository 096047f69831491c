//! Named columns of numbers and text.

use std::fmt::Write;

use treewise_core::Samples;
use treewise_core::internal::SortByNumber;

use crate::column::{Cells, Channel};
use crate::names::Names;
use crate::spelling::Spelling;
use crate::timing::{BlankRows, Break, Timing};
use crate::{Column, Place, PrepareError};

/// Named columns of numbers and text.
///
/// The numbers stay in one block, so that a model can read a whole table without a copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub(crate) names: Names,
    pub(crate) cells: Vec<Cells>,
    /// One for each column.
    pub(crate) channels: Vec<Channel>,
    rows: usize,
    block: Vec<f64>,
    /// The number of columns in the block.
    width: usize,
    row_major: bool,
    /// Where each row came from. It is empty where rows go by their numbers.
    pub(crate) places: Vec<Place>,
    pub(crate) timing: Timing,
    pub(crate) blanks: BlankRows,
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

    /// A table whose numbers are already in a `block` of so many `rows`, row by row. Each of the
    /// `columns` that is `None` takes the block's next column, and the others must hold text.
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
        let (mut names, mut cells, mut width) = (Vec::new(), Vec::new(), 0);
        for (name, column) in columns {
            let (stored, length) = match column {
                None => (Cells::Numbers { at: width, spelling: None }, rows.unwrap_or(0)),
                Some(column) => Cells::store(column, &mut block, width),
            };
            if *rows.get_or_insert(length) != length {
                return Err(PrepareError::Length(name));
            }
            width += usize::from(stored.are_numbers());
            names.push(name);
            cells.push(stored);
        }
        Ok(Self {
            names: Names::new(names)?,
            channels: vec![Channel::default(); cells.len()],
            cells,
            rows: rows.unwrap_or(0),
            block,
            width,
            row_major: false,
            places: Vec::new(),
            timing: Timing::default(),
            blanks: BlankRows::default(),
        })
    }

    /// A table of numbers, given row by row. Its columns are named `1`, `2`, and so on.
    pub fn row_major(values: Vec<f64>, rows: usize, columns: usize) -> Result<Self, PrepareError> {
        Samples::row_major(&values, rows, columns)?;
        if values.is_empty() {
            return Err(PrepareError::Empty("number"));
        }
        Self::around_rows(values, rows, (1..=columns).map(|j| (j.to_string(), None)).collect())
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
    pub fn with_names(self, mut names: Vec<String>) -> Result<Self, PrepareError> {
        names.truncate(self.cells.len());
        names.extend_from_slice(&self.names()[names.len()..]);
        Ok(Self { names: Names::new(names)?, ..self })
    }

    /// Records the columns' physical units, from the first on.
    #[must_use]
    pub fn with_units(mut self, units: Vec<String>) -> Self {
        let mut units = units.into_iter();
        self.channels
            .iter_mut()
            .for_each(|channel| channel.unit = units.next().unwrap_or_default());
        self
    }

    /// The physical unit of column number `column`. It is empty if it is unknown.
    pub fn unit(&self, column: usize) -> &str {
        self.channels.get(column).map_or("", |channel| &channel.unit)
    }

    /// The step to which column number `column` was rounded when it was stored, in its physical
    /// unit. It is 0 if it is unknown.
    pub fn resolution(&self, column: usize) -> f64 {
        self.channels.get(column).map_or(0.0, |channel| channel.resolution)
    }

    /// Records what a recording says of each column, from the first on.
    #[must_use]
    #[doc(hidden)]
    pub fn with_channels(mut self, channels: impl IntoIterator<Item = Channel>) -> Self {
        self.channels.iter_mut().zip(channels).for_each(|(old, new)| *old = new);
        self
    }

    /// Records how each column was spelt, from the first on. Columns of text ignore theirs.
    #[must_use]
    #[doc(hidden)]
    pub fn with_spellings(mut self, spellings: Vec<Spelling>) -> Self {
        for (cells, new) in self.cells.iter_mut().zip(spellings) {
            if let Cells::Numbers { spelling, .. } = cells {
                *spelling = Some(Box::new(new));
            }
        }
        self
    }

    /// Records the line of the file that each row came from, for messages.
    #[must_use]
    #[doc(hidden)]
    pub fn with_lines(self, lines: Vec<usize>) -> Self {
        self.with_places(lines.into_iter().map(Place::Line).collect())
    }

    /// Records that the table is a piece of an array, from this row on.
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
            if let Cells::Spoiled { place, .. } = cells
                && let Place::Row(row) = *place
            {
                *place = places.get(row).copied().unwrap_or(*place);
            }
        }
        Self { places, ..self }
    }

    /// Records the samples a second.
    pub fn with_rate(mut self, rate: f64) -> Result<Self, PrepareError> {
        if !(1e-12..=1e12).contains(&rate) {
            return Err(PrepareError::Rate(rate));
        }
        self.timing.rate = Some(rate);
        Ok(self)
    }

    /// The samples a second, if they are known.
    pub fn rate(&self) -> Option<f64> {
        self.timing.rate
    }

    /// Records the rows at which the recording resumes after a break, each with its
    /// [`position`](Self::position). No segment, sequence or difference reaches across a break.
    #[must_use]
    pub fn with_breaks(mut self, mut breaks: Vec<(usize, f64)>) -> Self {
        breaks.sort_rising(|&(row, _)| row as f64);
        self.timing.breaks =
            breaks.iter().map(|&(row, position)| Break { row, position }).collect();
        self
    }

    /// The samples from the start of the recording to `row`, counting those that the table lacks.
    pub fn position(&self, row: usize) -> f64 {
        self.timing.position(row)
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        self.names.list()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The cells of column number `column`, if it holds text.
    pub fn text(&self, column: usize) -> Option<&[String]> {
        match self.cells.get(column)? {
            Cells::Text(cells) | Cells::Categories { cells, .. } => Some(cells),
            Cells::Numbers { .. } | Cells::Spoiled { .. } => None,
        }
    }

    /// The values of column number `column`, if it holds numbers.
    pub fn numbers(&self, column: usize) -> Option<impl Iterator<Item = f64> + '_> {
        match self.cells.get(column)? {
            Cells::Numbers { at, .. } => Some(self.block().ok()?.column(*at)),
            _ => None,
        }
    }

    fn offset(&self, row: usize, at: usize) -> usize {
        if self.row_major { row * self.width + at } else { at * self.rows + row }
    }

    /// The value in `row` of column `at` of the block.
    pub(crate) fn value(&self, row: usize, at: usize) -> f64 {
        self.block[self.offset(row, at)]
    }

    /// Replaces each value in column `at` of the block.
    pub(crate) fn map_values(&mut self, at: usize, map: impl Fn(f64) -> f64) {
        for row in 0..self.rows {
            let offset = self.offset(row, at);
            self.block[offset] = map(self.block[offset]);
        }
    }

    /// Appends the text of a cell, which must exist. A number is spelt as it was read, or else so
    /// that it reads back exactly.
    #[doc(hidden)]
    pub fn write_cell(&self, row: usize, column: usize, out: &mut String) {
        match &self.cells[column] {
            Cells::Numbers { at, spelling } => match (spelling, self.value(row, *at)) {
                (Some(spelling), value) => spelling.write(row, value, out),
                (None, value) if value.is_nan() => {}
                (None, value) => write!(out, "{value:?}").expect("a string takes any text"),
            },
            Cells::Text(cells) | Cells::Categories { cells, .. } | Cells::Spoiled { cells, .. } => {
                out.push_str(&cells[row]);
            }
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
        let (names, cells, channels, block) = Default::default();
        Self { names, cells, channels, block, width: 0, ..self }
    }

    /// All the columns of numbers.
    #[doc(hidden)]
    pub fn block(&self) -> Result<Samples<'_>, PrepareError> {
        let view = if self.row_major { Samples::row_major } else { Samples::column_major };
        Ok(view(&self.block, self.rows, self.width)?)
    }

    /// Where column number `column` is in the block, or why it holds no numbers.
    pub(crate) fn place_in_block(&self, column: usize) -> Result<usize, PrepareError> {
        let name = || self.names()[column].clone();
        match &self.cells[column] {
            Cells::Numbers { at, .. } => Ok(*at),
            Cells::Text(_) | Cells::Categories { .. } => Err(PrepareError::Text(name())),
            Cells::Spoiled { place, bad_cell, .. } => {
                Err(PrepareError::BadCell { place: *place, column: name(), cell: bad_cell.clone() })
            }
        }
    }

    /// The rows in which column `at` of the block is missing or infinite.
    pub(crate) fn gaps(&self, at: usize) -> Result<Vec<usize>, PrepareError> {
        let values = self.block()?.column(at).enumerate();
        Ok(values.filter(|(_, value)| !value.is_finite()).map(|(row, _)| row).collect())
    }

    /// The number of the column of this name. Failing that, of the only column whose name differs
    /// from it in padding or in letter case.
    pub fn find(&self, name: &str) -> Result<usize, PrepareError> {
        self.names.position(name).ok_or_else(|| self.names.unknown(name))
    }

    pub(crate) fn find_all<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<Vec<usize>, PrepareError> {
        names.into_iter().map(|name| self.find(name)).collect()
    }

    /// For each column, whether it is one of these `columns`.
    pub(crate) fn mask(&self, columns: &[usize]) -> Vec<bool> {
        let mut mask = vec![false; self.cells.len()];
        columns.iter().for_each(|&column| mask[column] = true);
        mask
    }
}
