//! The numbers of some rows, and the evidence on which columns hold text.

use treewise_prepare::internal::is_absent;

use super::cell::{is_missing, parse_number};
use crate::{Column, DecimalMark, IoError, Table};

/// One column as the rows go by.
#[derive(Clone, Default)]
pub(super) struct Tally {
    numbers: usize,
    words: usize,
    first_word: Option<usize>,
    /// Whether a cell such as "none" is there: a gap among numbers, but a category without them.
    has_marker: bool,
}

impl Tally {
    /// Counts the cell of this `row`, and gives its number or NaN.
    fn add(&mut self, row: usize, cell: &str, mark: DecimalMark) -> f64 {
        let value = parse_number(cell, mark);
        if value.is_some() {
            self.numbers += 1;
        } else if !is_missing(cell) {
            self.words += 1;
            self.first_word.get_or_insert(row);
        } else {
            self.has_marker |= !is_absent(cell);
        }
        value.unwrap_or(f64::NAN)
    }

    fn append(&mut self, later: Self, rows_before: usize) {
        self.first_word = self.first_word.or(later.first_word.map(|row| rows_before + row));
        self.numbers += later.numbers;
        self.words += later.words;
        self.has_marker |= later.has_marker;
    }

    fn is_text(&self) -> bool {
        self.words > self.numbers || (self.numbers == 0 && self.has_marker)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.numbers + self.words == 0
    }

    pub(super) fn needs_cells(&self) -> bool {
        self.words > 0 || self.is_text()
    }

    /// The column of these `cells`, unless it holds only numbers.
    fn column(&self, cells: Vec<String>) -> Option<Column> {
        match self.is_text() {
            true => Some(Column::Text(cells)),
            false => self.first_word.map(|row| Column::Spoiled { row, cells }),
        }
    }
}

/// All the columns of some rows.
pub(super) struct Tallies {
    pub(super) columns: Vec<Tally>,
    /// Row by row, so that one block grows in place and becomes the table's.
    values: Vec<f64>,
    /// The line of each row, and of any totals after them.
    pub(super) lines: Vec<usize>,
    pub(super) total: Option<usize>,
}

impl Tallies {
    pub(super) fn new(width: usize, total: Option<usize>) -> Self {
        Self {
            columns: vec![Tally::default(); width],
            values: Vec::new(),
            lines: Vec::new(),
            total,
        }
    }

    pub(super) fn add<'a>(
        &mut self,
        line: usize,
        cells: impl Iterator<Item = &'a str>,
        mark: DecimalMark,
    ) {
        let (row, each) = (self.lines.len(), self.columns.iter_mut().zip(cells));
        self.values.extend(each.map(|(own, cell)| own.add(row, cell, mark)));
        self.lines.push(line);
    }

    pub(super) fn append(&mut self, later: Self) {
        let each = self.columns.iter_mut().zip(later.columns);
        each.for_each(|(own, more)| own.append(more, self.lines.len()));
        self.values.extend(later.values);
        self.lines.extend(later.lines);
        self.total = later.total;
    }

    /// The table of the leading columns that have `names`, given the `cells` of those that need them.
    pub(super) fn table(
        mut self,
        names: Vec<String>,
        cells: Vec<Vec<String>>,
    ) -> Result<Table, IoError> {
        let others = self.columns.iter().zip(cells).map(|(own, cells)| own.column(cells));
        let columns: Vec<_> = names.into_iter().zip(others).collect();
        let is_kept = |j| columns.get(j).is_some_and(|own: &(_, Option<_>)| own.1.is_none());
        if !(0..self.columns.len()).all(is_kept) {
            let mut kept = (0..self.columns.len()).map(is_kept).cycle();
            self.values.retain(|_| kept.next() == Some(true));
        }
        self.values.shrink_to_fit();
        Ok(Table::around_rows(self.values, self.lines.len(), columns)?.with_lines(self.lines))
    }
}
