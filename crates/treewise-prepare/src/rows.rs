//! Tables made from the rows of another, and the runs of rows that follow each other.

use std::borrow::Cow;

use crate::column::Cells;
use crate::timing::{BlankRows, Break};
use crate::{Column, PrepareError, Table};

impl Table {
    /// The cells of column number `column` in `rows`, where `None` stands for an empty cell.
    fn gather(&self, column: usize, rows: impl Iterator<Item = Option<usize>> + Clone) -> Column {
        match &self.cells[column] {
            Cells::Numbers { at, spelling } => {
                let value = |row: Option<usize>| row.map_or(f64::NAN, |row| self.value(row, *at));
                let values = rows.clone().map(value).collect();
                match spelling {
                    Some(spelling) => Column::Spelled(values, Box::new(spelling.of_rows(rows))),
                    None => Column::Numbers(values),
                }
            }
            Cells::Categories { cells, is_gap } => {
                let present = rows.map(|row| row.filter(|&row| !is_gap[row]));
                Column::Categories(present.map(|row| Some(cells[row?].clone())).collect())
            }
            Cells::Text(cells) | Cells::Spoiled { cells, .. } => {
                let cell =
                    |row: Option<usize>| row.map_or_else(String::new, |row| cells[row].clone());
                Column::Text(rows.map(cell).collect())
            }
        }
    }

    /// The cells of column number `column` in `rows`, if they all exist.
    #[doc(hidden)]
    pub fn cells_in(&self, column: usize, rows: &[usize]) -> Option<Column> {
        let exists = column < self.cells.len() && rows.iter().all(|&row| row < self.rows());
        exists.then(|| self.gather(column, rows.iter().copied().map(Some)))
    }

    /// A table of other `columns`, which hold a cell for each of these `rows` of this table. The rows
    /// keep their places in messages, in time and among any blank rows. A column of the same name
    /// keeps its unit and its resolution.
    #[doc(hidden)]
    pub fn derive(
        &self,
        rows: &[usize],
        columns: Vec<(String, Column)>,
    ) -> Result<Self, PrepareError> {
        self.adopt(rows, Self::from_columns(columns)?)
    }

    /// As [`Self::derive`], for columns that are already a `table`.
    #[doc(hidden)]
    pub fn adopt(&self, rows: &[usize], mut table: Self) -> Result<Self, PrepareError> {
        match table.names().first() {
            _ if rows.is_empty() => return Err(PrepareError::Empty("row")),
            Some(name) if table.rows() != rows.len() => {
                return Err(PrepareError::Length(name.clone()));
            }
            _ => {}
        }
        for (name, channel) in table.names.list().iter().zip(&mut table.channels) {
            if let Some(column) = self.names.exactly(name) {
                channel.clone_from(&self.channels[column]);
            }
        }
        // The places of a long recording would take as much memory as two of its channels.
        if !self.places.is_empty() || !rows.iter().copied().eq(0..rows.len()) {
            table.places = rows.iter().map(|&row| self.place(row)).collect();
        }
        (table.timing, table.blanks) = (self.timing.of_rows(rows), self.blanks.of_rows(rows));
        Ok(table)
    }

    /// Marks again the bad cells of `source`, whose columns this table has. They must stay errors,
    /// since only the reader knew how the other cells spell their numbers.
    pub(crate) fn with_faults_of(mut self, source: &Self) -> Self {
        for (old, new) in source.cells.iter().zip(&mut self.cells) {
            if let (Cells::Spoiled { place, bad_cell, .. }, Cells::Text(cells)) = (old, &mut *new) {
                let (bad_cell, cells) = (bad_cell.clone(), std::mem::take(cells));
                *new = Cells::Spoiled { place: *place, bad_cell, cells };
            }
        }
        self
    }

    fn all_columns(
        &self,
        rows: impl Iterator<Item = Option<usize>> + Clone,
    ) -> Vec<(String, Column)> {
        let columns = (0..self.cells.len()).map(|column| self.gather(column, rows.clone()));
        self.names().iter().cloned().zip(columns).collect()
    }

    /// The table of these `rows`, which must exist.
    pub(crate) fn select_rows(&self, rows: &[usize]) -> Result<Self, PrepareError> {
        let columns = self.all_columns(rows.iter().copied().map(Some));
        Ok(self.derive(rows, columns)?.with_faults_of(self))
    }

    /// Records the rows of a file whose cells are all empty, each by the row that comes after it.
    /// They are no rows of the table, but each is a break, and output puts them back.
    #[must_use]
    #[doc(hidden)]
    pub fn with_blank_rows(mut self, mut next_rows: Vec<usize>) -> Self {
        next_rows.sort_unstable();
        next_rows.retain(|&next| next <= self.rows());
        self.blanks.hidden = next_rows.clone();
        next_rows.dedup();
        let resumed = |row: usize| Break { row, position: self.blanks.row_in_file(row) as f64 };
        self.timing.breaks = next_rows.into_iter().map(resumed).collect();
        self
    }

    /// The same table, whose output will have no blank rows.
    #[must_use]
    #[doc(hidden)]
    pub fn without_blank_rows(mut self) -> Self {
        self.blanks.hidden.clear();
        self
    }

    /// For each blank row, the row of the table that comes after it.
    #[doc(hidden)]
    pub fn blank_rows(&self) -> &[usize] {
        &self.blanks.hidden
    }

    /// Each row in the order of the file, with `None` for a blank row.
    #[doc(hidden)]
    pub fn rows_in_file(&self) -> impl Iterator<Item = Option<usize>> + Clone + '_ {
        let mut blanks = self.blanks.hidden.iter().peekable();
        let mut rows = (0..self.rows()).peekable();
        std::iter::from_fn(move || {
            match blanks.next_if(|next| rows.peek().is_none_or(|row| *next <= row)) {
                Some(_) => Some(None),
                None => rows.next().map(Some),
            }
        })
    }

    /// The table in which each blank row is a step in time with a gap in every column. Where a model
    /// cannot use such a row, the row is passed over, and ends a sequence.
    #[doc(hidden)]
    pub fn with_blank_rows_as_gaps(&self) -> Result<Cow<'_, Self>, PrepareError> {
        if self.blanks.hidden.is_empty() {
            return Ok(Cow::Borrowed(self));
        }
        let mut table = Self::from_columns(self.all_columns(self.rows_in_file()))?;
        let (mut shown, mut next) = (Vec::new(), 0);
        let mut expected = f64::NAN;
        for (new_row, row) in self.rows_in_file().enumerate() {
            // A blank row lies as many steps before the next row as the file has it.
            let position = self.position(next) - (self.blanks.row_in_file(next) - new_row) as f64;
            if position != expected {
                table.timing.breaks.push(Break { row: new_row, position });
            }
            table.places.push(self.place(next));
            shown.extend(row.is_none_or(|row| self.blanks.is_shown(row)).then_some(new_row));
            (expected, next) = (position + 1.0, next + usize::from(row.is_some()));
        }
        table.channels.clone_from(&self.channels);
        (table.timing.rate, table.blanks) = (self.rate(), BlankRows { hidden: Vec::new(), shown });
        Ok(Cow::Owned(table.with_faults_of(self)))
    }

    /// Whether column number `column` has in `row` what it has in the row before. A blank row
    /// continues the row before it.
    pub(crate) fn repeats(&self, column: usize, row: usize) -> bool {
        if self.blanks.is_shown(row) {
            return true;
        }
        let Some(before) = (0..row).rfind(|&before| !self.blanks.is_shown(before)) else {
            return true;
        };
        match &self.cells[column] {
            Cells::Numbers { at, spelling } => {
                let value = self.value(row, *at);
                let exception =
                    |row| spelling.as_ref().and_then(|spelling| spelling.exception(row));
                value.total_cmp(&self.value(before, *at)).is_eq()
                    && (value.is_nan() || exception(row) == exception(before))
            }
            Cells::Text(cells) | Cells::Categories { cells, .. } | Cells::Spoiled { cells, .. } => {
                cells[row] == cells[before]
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
        let follows = |&before: &usize, &row: &usize| {
            before + 1 == row
                && row < self.rows()
                && self.timing.follows(row)
                && trials.is_none_or(|column| self.repeats(column, row))
        };
        Ok(rows.chunk_by(follows).map(<[_]>::len).collect())
    }
}
