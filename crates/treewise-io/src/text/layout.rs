//! Working out a text table's separator, header and first row from its opening lines.

use std::collections::{BTreeMap, HashSet};

use super::cell::{is_missing, is_number};
use super::rows::{Row, for_each_row};
use crate::IoError;
use crate::write::is_formula;

pub(super) const OPENING_ROWS: usize = 400;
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
        let mut rows = Vec::new();
        for_each_row(text, separator, |row| {
            rows.push(row.clone());
            rows.len() < OPENING_ROWS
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
            if is_number(cell) || is_missing(cell) {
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
        let mut votes = vec![0; self.width];
        for row in self.full_rows().rev().take(self.rows.len().div_ceil(2)) {
            for (votes, cell) in
                votes.iter_mut().zip(row.cells()).filter(|(_, cell)| !is_missing(cell))
            {
                *votes += if is_number(cell) { 1 } else { -1 };
            }
        }
        let is_data = |row: &Row| {
            let cells =
                row.cells().zip(&votes).filter(|&(cell, &votes)| votes > 0 && !is_missing(cell));
            let (numbers, words): (Vec<_>, Vec<_>) = cells.partition(|(cell, _)| is_number(cell));
            row.width() == self.width
                && !row.is_comment()
                && !numbers.is_empty()
                && numbers.len() >= words.len()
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

    /// The names in a row above the data, if it has one for each column.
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
            let mut found: Vec<_> =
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
            found.sort_by_key(rank);
            found.into_iter().next()
        };
        let mut found = above(first);
        if header == Some(false) {
            first = found.take().map_or(first, |(index, _)| index);
        } else if found.is_none() && (header == Some(true) || self.numbers_the_columns(first)) {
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
        Ok(Layout {
            names: names.into_iter().map(unguarded).collect(),
            first_line,
            skipped: skipped.iter().map(|row| row.line).collect(),
        })
    }
}

/// A name without the apostrophe that keeps a spreadsheet from running it.
fn unguarded(name: String) -> String {
    name.strip_prefix('\'')
        .filter(|rest| is_formula(rest))
        .map_or_else(|| name.clone(), String::from)
}

pub(super) struct Layout {
    /// A name for each column, which may be empty or repeat another.
    pub(super) names: Vec<String>,
    pub(super) first_line: usize,
    /// The lines above the data, other than the header.
    pub(super) skipped: Vec<usize>,
}
