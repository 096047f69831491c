//! The numbers of some rows, their spelling, and the evidence on which columns hold text.

use treewise_prepare::internal::{Numeral, Spelling, is_absent};

use super::cell::{is_missing, parse_number, with_point};
use super::form::Form;
use crate::{Column, DecimalMark, IoError, Table};

/// The evidence on whether a column's points and commas could be marks between thousands.
#[derive(Clone, Default)]
struct Marks {
    /// Whether a number such as `0.5` or `12.75` shows that the point is a decimal mark.
    has_fraction: bool,
    /// Whether a number such as `1735` shows that thousands are not marked.
    has_ungrouped: bool,
    /// How many numbers are like `650`, and how many like `1.735`.
    small: usize,
    dotted: usize,
    /// The first cell like `1.735`, and the first like `1,735`.
    first_dotted: Option<Box<str>>,
    first_comma: Option<Box<str>>,
}

impl Marks {
    #[inline]
    fn add(&mut self, numeral: &Numeral<'_>, cell: &str) {
        let is_short = numeral.whole_digits <= 3 && !numeral.has_exponent();
        match numeral.decimals {
            0 if is_short => self.small += usize::from(!numeral.starts_with_zero()),
            0 => self.has_ungrouped = true,
            3 if is_short && !numeral.starts_with_zero() => {
                self.dotted += 1;
                self.first_dotted.get_or_insert_with(|| cell.into());
            }
            _ => self.has_fraction = true,
        }
    }

    /// As [`Self::add`], for the `number` in a `cell` that is no plain numeral.
    fn add_other(&mut self, number: &str, cell: &str) {
        match Numeral::scan(number.trim_start_matches(['+', '\u{2212}']), b'.') {
            Some(numeral) => self.add(&numeral, cell),
            None if number.contains('.') || number.matches(',').count() > 1 => {
                self.has_fraction = true
            }
            None if number.contains(',') && !cell.starts_with(['$', '£', '¥', '₹']) => {
                self.first_comma.get_or_insert_with(|| cell.into());
            }
            None => {}
        }
    }

    fn append(&mut self, later: Self) {
        self.has_fraction |= later.has_fraction;
        self.has_ungrouped |= later.has_ungrouped;
        self.small += later.small;
        self.dotted += later.dotted;
        self.first_dotted = self.first_dotted.take().or(later.first_dotted);
        self.first_comma = self.first_comma.take().or(later.first_comma);
    }
}

/// One column as the rows go by.
#[derive(Clone, Default)]
pub(super) struct Tally {
    numbers: usize,
    words: usize,
    first_word: Option<usize>,
    /// Whether a cell such as "none" is there: a gap among numbers, but a category without them.
    has_marker: bool,
    marks: Marks,
}

impl Tally {
    /// Counts the `cell` of this `row`. Gives its number or NaN, and whether the column's style fails
    /// to reproduce the cell.
    #[inline]
    fn add(&mut self, row: usize, cell: &str, form: &Form, mark: DecimalMark) -> (f64, bool) {
        let point = if mark == DecimalMark::Point { b'.' } else { b',' };
        if let Some(numeral) = Numeral::scan(cell, point)
            && let Some(value) = numeral.quick_value().or_else(|| parse_number(cell, mark))
            && form.takes_bare(value)
        {
            self.numbers += 1;
            if !self.marks.has_fraction {
                self.marks.add(&numeral, cell);
            }
            let is_styled = form.style.surely_gives(&numeral, value)
                || form.style.gives(&with_point(cell, mark), value);
            return (value, !is_styled);
        }
        self.add_other(row, cell, form, mark)
    }

    /// As [`Self::add`], for a cell that is no plain numeral.
    fn add_other(&mut self, row: usize, cell: &str, form: &Form, mark: DecimalMark) -> (f64, bool) {
        let bare = parse_number(cell, mark).filter(|&value| form.takes_bare(value));
        let number = bare.map(|value| (value, cell)).or_else(|| {
            let quantity = form.quantity(cell)?;
            Some((quantity.value(mark)?, quantity.number))
        });
        if let Some((_, number)) = number {
            self.numbers += 1;
            self.marks.add_other(number, cell);
        } else if is_missing(cell) {
            self.has_marker |= !is_absent(cell);
        } else {
            self.words += 1;
            self.first_word.get_or_insert(row);
            return (f64::NAN, false);
        }
        let value = number.map_or(f64::NAN, |(value, _)| value);
        (value, !form.style.gives(&with_point(cell, mark), value))
    }

    fn append(&mut self, later: Self, rows_before: usize) {
        self.first_word = self.first_word.or(later.first_word.map(|row| rows_before + row));
        self.numbers += later.numbers;
        self.words += later.words;
        self.has_marker |= later.has_marker;
        self.marks.append(later.marks);
    }

    pub(super) fn is_text(&self) -> bool {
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

/// A cell that its column's style does not reproduce.
struct Exception {
    row: usize,
    column: usize,
    /// Where the cell ends in the text of all the exceptions.
    end: usize,
}

/// All the columns of the rows of one stretch.
pub(super) struct Parsed {
    columns: Vec<Tally>,
    /// The values, row by row.
    values: Vec<f64>,
    /// The line of each row.
    lines: Vec<usize>,
    /// For each row of empty cells, the row that comes after it.
    blank_rows: Vec<usize>,
    exceptions: Vec<Exception>,
    exception_text: String,
    /// The line of any totals after the rows.
    total: Option<usize>,
}

impl Parsed {
    pub(super) fn new(width: usize, total: Option<usize>) -> Self {
        let (values, lines, blank_rows, exceptions, exception_text) = Default::default();
        let columns = vec![Tally::default(); width];
        Self { columns, values, lines, blank_rows, exceptions, exception_text, total }
    }

    pub(super) fn add<'a>(
        &mut self,
        line: usize,
        cells: impl Iterator<Item = &'a str>,
        forms: &[Form],
        mark: DecimalMark,
    ) {
        let (row, each) = (self.lines.len(), self.columns.iter_mut().zip(forms).zip(cells));
        for (column, ((tally, form), cell)) in each.enumerate() {
            let (value, is_exception) = tally.add(row, cell, form, mark);
            self.values.push(value);
            if is_exception {
                self.exception_text += &with_point(cell, mark);
                self.exceptions.push(Exception { row, column, end: self.exception_text.len() });
            }
        }
        self.lines.push(line);
    }

    pub(super) fn add_blank_row(&mut self) {
        self.blank_rows.push(self.lines.len());
    }
}

/// All the columns of the stretches so far.
pub(super) struct Tallies {
    pub(super) columns: Vec<Tally>,
    spellings: Vec<Spelling>,
    /// Row by row, so that one block grows in place and becomes the table's.
    values: Vec<f64>,
    pub(super) lines: Vec<usize>,
    pub(super) blank_rows: Vec<usize>,
    pub(super) total: Option<usize>,
}

impl Tallies {
    pub(super) fn new(forms: &[Form]) -> Self {
        let (values, lines, blank_rows, total) = Default::default();
        let spellings = forms.iter().map(|form| Spelling::new(form.style.clone())).collect();
        let columns = vec![Tally::default(); forms.len()];
        Self { columns, spellings, values, lines, blank_rows, total }
    }

    pub(super) fn append(&mut self, later: Parsed) {
        let rows_before = self.lines.len();
        for (tally, more) in self.columns.iter_mut().zip(later.columns) {
            tally.append(more, rows_before);
        }
        let mut start = 0;
        for Exception { row, column, end } in later.exceptions {
            // A column with a word in it keeps all its cells anyway.
            if self.columns[column].words == 0 {
                let cell = &later.exception_text[start..end];
                self.spellings[column].add_exception(rows_before + row, cell);
            }
            start = end;
        }
        self.values.extend(later.values);
        self.lines.extend(later.lines);
        self.blank_rows.extend(later.blank_rows.iter().map(|row| rows_before + row));
        self.total = later.total;
    }

    /// A cell that was read with a decimal point, but whose mark could as well group thousands.
    ///
    /// `shows_point` is whether the opening of the file has a point that can only be a decimal one.
    /// `expects_comma` is whether the separator is the one that goes with decimal commas.
    pub(super) fn ambiguous_cell(&self, shows_point: bool, expects_comma: bool) -> Option<&str> {
        let numeric =
            || self.columns.iter().filter(|tally| !tally.is_text()).map(|tally| &tally.marks);
        let shows_point = shows_point || numeric().any(|marks| marks.has_fraction);
        numeric().find_map(|marks| {
            // No program writes decimals so that whole numbers have none and all the rest have three.
            let is_mixed = marks.dotted >= 3 && marks.small >= if shows_point { 3 } else { 1 };
            let could_group = !marks.has_fraction && !marks.has_ungrouped;
            let is_doubtful = could_group && (is_mixed || (expects_comma && !shows_point));
            let dotted = marks.first_dotted.as_deref().filter(|_| is_doubtful);
            dotted.or(marks.first_comma.as_deref().filter(|_| !shows_point))
        })
    }

    /// The table of the leading columns that have `names`, given the `cells` of those that need them.
    pub(super) fn table(
        mut self,
        names: Vec<String>,
        cells: Vec<Vec<String>>,
    ) -> Result<Table, IoError> {
        let others = self.columns.iter().zip(cells).map(|(tally, cells)| tally.column(cells));
        let columns: Vec<_> = names.into_iter().zip(others).collect();
        let is_kept = |j: usize| matches!(columns.get(j), Some((_, None)));
        if !(0..self.columns.len()).all(is_kept) {
            let mut kept = (0..self.columns.len()).map(is_kept).cycle();
            self.values.retain(|_| kept.next() == Some(true));
        }
        self.values.shrink_to_fit();
        let table = Table::around_rows(self.values, self.lines.len(), columns)?;
        Ok(table
            .with_lines(self.lines)
            .with_spellings(self.spellings)
            .with_blank_rows(self.blank_rows))
    }
}
