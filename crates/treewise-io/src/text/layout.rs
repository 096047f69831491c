//! Working out a text table's separator, header and first row from its opening lines.

use std::collections::{BTreeMap, HashSet};

use treewise_prepare::internal::is_unit;

use super::cell::{Quantity, is_currency, is_missing, is_number};
use super::numeric_header::{Verdict, judge};
use super::rows::{Row, for_each_row};
use crate::IoError;
use crate::formula::{is_formula, unguarded};

/// The opening has so many rows. In a wide table it ends sooner, at so many bytes and rows.
pub(super) const OPENING_ROWS: usize = 400;
pub(super) const OPENING_BYTES: usize = 1 << 20;
pub(super) const LEAST_OPENING_ROWS: usize = 16;
/// On a tie the earlier wins.
const SEPARATORS: [u8; 5] = *b"\t;,| ";

/// The opening rows of a file under one separator.
pub(super) struct Opening {
    pub(super) separator: u8,
    pub(super) rows: Vec<Row>,
    /// The commonest number of cells.
    pub(super) width: usize,
}

impl Opening {
    pub(super) fn new(text: &str, separator: u8) -> Self {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        for_each_row(text, separator, |row| {
            if !row.is_blank() {
                bytes += row.size() + row.width();
                rows.push(row.clone());
            }
            rows.len() < if bytes < OPENING_BYTES { OPENING_ROWS } else { LEAST_OPENING_ROWS }
        });
        let mut counts = BTreeMap::new();
        rows.iter()
            .filter(|row| !row.is_comment())
            .for_each(|row| *counts.entry(row.width()).or_insert(0) += 1);
        let width =
            counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(width, _)| width);
        Self { separator, rows, width }
    }

    /// The opening under the separator that makes the most regular table of numbers.
    pub(super) fn detect(text: &str) -> Self {
        let scored = SEPARATORS
            .map(|separator| Self::new(text, separator))
            .map(|opening| (opening.score(), opening));
        let best = scored
            .into_iter()
            .reduce(|best, next| if next.0 > best.0 + 1e-9 { next } else { best });
        best.expect("there are separators").1
    }

    fn full_rows(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.rows.iter().filter(|row| row.width() == self.width)
    }

    fn score(&self) -> f64 {
        let (mut numbers, mut cells, mut cut_badly) = (0, 0, 0);
        for cell in self.full_rows().flat_map(Row::cells) {
            cells += 1;
            if is_number(cell) || is_missing(cell) || Quantity::of(cell).is_some() {
                numbers += 1;
            } else if cell
                .split([',', ';', '\t', '|', ' '])
                .filter(|part| is_number(part))
                .nth(1)
                .is_some()
            {
                // Two numbers in one cell mean that the separator is another.
                cut_badly += 1;
            }
        }
        let regular = self.full_rows().count() as f64 / self.rows.len().max(1) as f64;
        let clean = f64::from(numbers - 2 * cut_badly) / f64::from(cells).max(1.0);
        // Blanks also occur inside text and dates, so any true separator goes before them.
        let splits = if self.width < 2 {
            0.0
        } else if self.separator == b' ' {
            1.0
        } else {
            1.3
        };
        2.0 * regular + 0.4 * clean + splits - f64::from(cut_badly) / f64::from(cells).max(1.0)
    }

    /// The index of the first row of data: the first that has numbers where the last rows do.
    fn first_data_row(&self) -> usize {
        let (mut votes, mut has_quantities) = (vec![0; self.width], vec![false; self.width]);
        for row in self.full_rows().rev().take(self.rows.len().div_ceil(2)) {
            for (column, cell) in row.cells().enumerate().filter(|(_, cell)| !is_missing(cell)) {
                let is_quantity = Quantity::of(cell).is_some();
                has_quantities[column] |= is_quantity;
                votes[column] += if is_quantity || is_number(cell) { 1 } else { -1 };
            }
        }
        // `400nm` above plain numbers is a name, and `$5` is not.
        let fits = |&(column, cell): &(usize, &str)| {
            let belongs =
                |quantity: Quantity<'_>| has_quantities[column] || is_currency(quantity.affix);
            is_number(cell) || Quantity::of(cell).is_some_and(belongs)
        };
        let is_data = |row: &Row| {
            // In a first column of text, `#1` is a value.
            if row.width() != self.width || (row.is_comment() && votes[0] >= 0) {
                return false;
            }
            let cells = row.cells().enumerate();
            let cells = cells.filter(|&(column, cell)| votes[column] > 0 && !is_missing(cell));
            let (numbers, words): (Vec<_>, Vec<_>) = cells.partition(fits);
            !numbers.is_empty() && numbers.len() >= words.len()
        };
        self.rows.iter().position(is_data).unwrap_or(1)
    }

    /// Whether row `index` numbers the columns, as pandas does, above rows that are not whole numbers.
    fn numbers_the_columns(&self, index: usize) -> bool {
        let Some([row, below @ ..]) = self.rows.get(index..) else { return false };
        let labels: Vec<&str> = row.cells().skip_while(|cell| cell.is_empty()).collect();
        let counts_from =
            |first: usize| labels.iter().zip(first..).all(|(cell, k)| *cell == k.to_string());
        labels.len() > 1
            && (counts_from(0) || counts_from(1))
            && below.iter().flat_map(Row::cells).any(|cell| cell.contains(['.', ',']))
    }

    /// The names in a row above the data, if the row has a name for each column.
    fn names_in(&self, row: &Row) -> Option<Vec<String>> {
        let mut names: Vec<String> = row.cells().map(String::from).collect();
        if row.is_comment() && names[0].len() == 1 && names.len() == self.width + 1 {
            names.remove(0);
        } else if row.is_comment() && names[0].get(1..2) == Some(" ") {
            names[0] = names[0][2..].into();
        }
        // R gives its row names no header, and a row may end in a separator that the header lacks.
        if names.len() + 1 == self.width && self.width > 2 {
            let ends_empty = self.full_rows().all(|row| row.cells().last() == Some(""));
            names.insert(if ends_empty { names.len() } else { 0 }, String::new());
        }
        let named = names.iter().filter(|name| !name.is_empty()).count();
        (names.len() == self.width
            && 2 * named >= self.width
            && named >= 2.min(self.width.saturating_sub(1)))
        .then_some(names)
    }

    pub(super) fn layout(&self, header: Option<bool>) -> Result<Layout, IoError> {
        let mut first = self.first_data_row();
        let above = |first: usize| {
            let rows = self.rows.iter().take(first).enumerate();
            let found: Vec<_> =
                rows.filter_map(|(k, row)| Some((k, self.names_in(row)?))).collect();
            // A row of units under the names repeats itself, or has gaps.
            let rank = |(k, names): &(usize, Vec<String>)| {
                let distinct =
                    names.iter().filter(|name| !name.is_empty()).collect::<HashSet<_>>().len();
                let touches = self.separator != b' ' || *k + 2 >= first;
                std::cmp::Reverse((
                    touches,
                    self.rows[*k].width() == self.width,
                    !self.rows[*k].is_comment(),
                    distinct,
                    // Of several comments, the last names the columns.
                    self.rows[*k].is_comment().then_some(*k),
                ))
            };
            found.into_iter().min_by_key(rank)
        };
        let (mut found, mut notes) = (above(first), Vec::new());
        if header == Some(false) {
            first = found.take().map_or(first, |(index, _)| index);
        } else if found.is_none()
            && (header == Some(true)
                || self.numbers_the_columns(first)
                || self.is_numeric_header(first, &mut notes))
        {
            found =
                self.rows.get(first).map(|row| (first, row.cells().map(String::from).collect()));
            first += 1;
        }
        let first_line =
            self.rows.get(first).filter(|_| self.width > 0).ok_or(IoError::NoRows)?.line;
        let (header_row, names) =
            found.map_or((None, vec![String::new(); self.width]), |(k, names)| (Some(k), names));
        let skipped: Vec<&Row> =
            (0..first).filter(|&k| Some(k) != header_row).map(|k| &self.rows[k]).collect();
        if let Some(row) = skipped.iter().find(|row| row.width() > 1 && row.cells().all(is_number))
        {
            return Err(IoError::Ragged {
                line: row.line,
                cells: row.width(),
                expected: self.width,
            });
        }
        let lines = match skipped[..] {
            [] => None,
            [only] => Some(format!("line {}", only.line)),
            [top, .., last] => {
                Some(format!("{} lines, from {} to {}", skipped.len(), top.line, last.line))
            }
        };
        notes
            .extend(lines.map(|lines| format!("skipped what is neither header nor data: {lines}")));
        let under_header = header_row.filter(|k| k + 1 < first).map(|k| &self.rows[k + 1]);
        Ok(Layout {
            names: names.iter().map(|name| unguarded(name, is_formula).into()).collect(),
            units: under_header.and_then(|row| self.units_in(row)).unwrap_or_default(),
            first_line,
            last_heading_line: header_row.map_or(first_line, |_| self.rows[first - 1].line),
            notes,
        })
    }

    /// Whether row `index`, which holds numbers, names the columns. Any doubt goes into `notes`.
    fn is_numeric_header(&self, index: usize, notes: &mut Vec<String>) -> bool {
        let Some([row, below @ ..]) = self.rows.get(index..) else { return false };
        if row.width() != self.width {
            return false;
        }
        let below: Vec<&Row> = below.iter().filter(|row| row.width() == self.width).collect();
        let (verdict, line) = (judge(row, &below), row.line);
        notes.extend(match verdict {
            Verdict::Data => None,
            Verdict::Doubtful => Some(format!(
                "took line {line} as data, though its numbers could name the columns; say whether there is a header"
            )),
            Verdict::Header => Some(format!(
                "took the numbers on line {line} as the header; if they are data, say that there is no header"
            )),
        });
        verdict == Verdict::Header
    }

    /// The unit of each column, if `row` holds nothing but units.
    fn units_in(&self, row: &Row) -> Option<Vec<String>> {
        let units = || row.cells().map(|cell| cell.trim_matches(['[', ']', '(', ')']));
        let is_all_units = units().all(|unit| unit.is_empty() || is_unit(unit));
        (row.width() == self.width && is_all_units).then(|| units().map(String::from).collect())
    }
}

/// Where a table's parts are.
pub(super) struct Layout {
    /// A name for each column, which may be empty or repeat another.
    pub(super) names: Vec<String>,
    /// A unit for each column, if a row under the header gives them.
    pub(super) units: Vec<String>,
    first_line: usize,
    /// Blank rows up to this line are no part of the table.
    pub(super) last_heading_line: usize,
    /// Notes on the lines that were skipped or doubted.
    pub(super) notes: Vec<String>,
}

impl Layout {
    /// Whether a `row` that is not blank holds data, in a stretch with so many `lines_before` it.
    pub(super) fn is_data(&self, row: &Row, lines_before: usize) -> bool {
        lines_before + row.line >= self.first_line
            && (row.width() == self.names.len() || !row.is_comment())
    }
}
