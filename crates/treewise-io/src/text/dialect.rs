//! From stretches of text to a table, under the conventions that the file's opening shows.

use std::collections::HashSet;

use super::cell::decimal_mark;
use super::layout::{Layout, Opening};
use super::rows::{Row, for_each_row};
use super::stretches::Stretch;
use super::tally::{Tallies, Tally};
use crate::{DecimalMark, IoError, Loaded, ReadOptions};

/// All that the opening of a file settles.
pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) width: usize,
    layout: Layout,
    mark: DecimalMark,
}

impl Dialect {
    pub(super) fn detect(text: &str, options: &ReadOptions) -> Result<Self, IoError> {
        let opening = match options.separator {
            None => Opening::detect(text),
            Some(separator) if separator.is_ascii() => Opening::new(text, separator as u8),
            Some(separator) => return Err(IoError::Separator(separator)),
        };
        let (separator, width, layout) =
            (opening.separator, opening.width, opening.layout(options.header)?);
        let dialect = Self { separator, width, layout, mark: DecimalMark::Point };
        let cells = opening.rows.iter().filter(|row| dialect.is_data(row, 0)).flat_map(Row::cells);
        Ok(Self { mark: options.decimal_mark.map_or_else(|| decimal_mark(cells), Ok)?, ..dialect })
    }

    fn is_data(&self, row: &Row, lines_before: usize) -> bool {
        lines_before + row.line >= self.layout.first_line
            && (row.width() == self.width || !row.is_comment())
    }

    pub(super) fn tally(&self, stretch: &Stretch) -> Result<Tallies, IoError> {
        let (mut all, mut fault) = (Tallies::new(self.width, stretch.total), None);
        for_each_row(&stretch.text, self.separator, |row| {
            if self.is_data(row, stretch.lines_before) {
                let line = stretch.lines_before + row.line;
                if row.width() < self.width
                    || (row.width() > self.width
                        && row.cells().skip(self.width).any(|cell| !cell.is_empty()))
                {
                    fault =
                        Some(IoError::Ragged { line, cells: row.width(), expected: self.width });
                }
                all.add(line, row.cells(), self.mark);
            }
            fault.is_none()
        });
        fault.map_or(Ok(all), Err)
    }

    /// The cells of the `columns` that need them. Text is rare, so the first pass keeps none.
    pub(super) fn cells(&self, stretch: &Stretch, columns: &[Tally]) -> Vec<Vec<String>> {
        let mut all = vec![Vec::new(); self.width];
        if let Some(last) = columns.iter().rposition(Tally::needs_cells) {
            for_each_row(&stretch.text, self.separator, |row| {
                if self.is_data(row, stretch.lines_before) {
                    let each = all[..=last].iter_mut().zip(columns).zip(row.cells());
                    each.filter(|((_, tally), _)| tally.needs_cells())
                        .for_each(|((own, _), cell)| own.push(cell.into()));
                }
                true
            });
        }
        all
    }

    pub(super) fn table(&self, all: Tallies, cells: Vec<Vec<String>>) -> Result<Loaded, IoError> {
        let layout = &self.layout;
        let mut notes = Vec::new();
        if let [first, .., last] | [first @ last] = layout.skipped[..] {
            let lines = if first == last {
                format!("line {first}")
            } else {
                format!("{} lines, from {first} to {last}", layout.skipped.len())
            };
            notes.push(format!("skipped what is neither header nor data: {lines}"));
        }
        // A separator at the end of each row makes no column.
        let is_trailing = layout.names.last().is_some_and(String::is_empty)
            && all.columns.last().is_some_and(Tally::is_blank);
        let (wanted, mut taken) =
            (layout.names.iter().take(self.width - usize::from(is_trailing)), HashSet::new());
        let name =
            |(j, name): (usize, &String)| distinct_name(name.clone(), j, &mut taken, &mut notes);
        let names = wanted.enumerate().map(name).collect();
        notes.extend(all.total.map(|line| format!("skipped line {line}, which holds totals")));
        Ok(Loaded { notes, ..all.table(names, cells)?.into() })
    }
}

/// `name`, or the column's number if it has none, made different from the names `taken`.
pub(crate) fn distinct_name(
    name: String,
    column: usize,
    taken: &mut HashSet<String>,
    notes: &mut Vec<String>,
) -> String {
    let wanted = if name.is_empty() { (column + 1).to_string() } else { name };
    let mut name = wanted.clone();
    while !taken.insert(name.clone()) {
        name = format!("{name}_{}", column + 1);
    }
    notes.extend(
        (name != wanted)
            .then(|| format!("a second column is named {wanted:?}; it is now {name:?}")),
    );
    name
}
