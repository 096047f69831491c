//! From stretches of text to a table, under the conventions that the file's opening shows.

use std::collections::HashSet;

use super::cell::decimal_mark;
use super::form::Form;
use super::layout::{Layout, Opening};
use super::rows::{Row, for_each_row};
use super::stretches::Stretch;
use super::tally::{Parsed, Tallies, Tally};
use crate::error::MOST_COLUMNS;
use crate::formula::{is_active_formula, unguarded};
use crate::loaded::distinct_name;
use crate::{DecimalMark, IoError, Loaded, ReadOptions};

/// Where the decimal mark came from.
#[derive(Clone, Copy, PartialEq)]
enum MarkSource {
    Stated,
    Shown,
    Assumed,
}

/// All that the opening of a file settles.
pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) width: usize,
    pub(super) forms: Vec<Form>,
    layout: Layout,
    mark: DecimalMark,
    mark_source: MarkSource,
}

impl Dialect {
    pub(super) fn detect(text: &str, options: &ReadOptions) -> Result<Self, IoError> {
        let opening = match options.separator {
            None => Opening::detect(text),
            Some(separator) if separator.is_ascii() => Opening::new(text, separator as u8),
            Some(separator) => return Err(IoError::Separator(separator)),
        };
        let (separator, width) = (opening.separator, opening.width);
        if width > MOST_COLUMNS {
            return Err(IoError::TooWide(width));
        }
        let layout = opening.layout(options.header)?;
        let rows = || opening.rows.iter().filter(|row| layout.is_data(row, 0));
        let (mark, mark_source) = match options.decimal_mark {
            Some(mark) => (mark, MarkSource::Stated),
            None => decimal_mark(rows().flat_map(Row::cells))?
                .map_or((DecimalMark::Point, MarkSource::Assumed), |mark| {
                    (mark, MarkSource::Shown)
                }),
        };
        let mut columns = vec![Vec::new(); width];
        for row in rows() {
            columns.iter_mut().zip(row.cells()).for_each(|(column, cell)| column.push(cell));
        }
        let forms = columns.iter().map(|cells| Form::of(cells, mark)).collect();
        Ok(Self { separator, width, forms, layout, mark, mark_source })
    }

    pub(super) fn parse(&self, stretch: &Stretch) -> Result<Parsed, IoError> {
        let (mut parsed, mut fault) = (Parsed::new(self.width, stretch.total), None);
        for_each_row(&stretch.text, self.separator, |row| {
            let line = stretch.lines_before + row.line;
            if row.is_blank() {
                if row.width() >= self.width && line > self.layout.last_heading_line {
                    parsed.add_blank_row();
                }
            } else if self.layout.is_data(row, stretch.lines_before) {
                if row.width() < self.width
                    || (row.width() > self.width
                        && row.cells().skip(self.width).any(|cell| !cell.is_empty()))
                {
                    fault =
                        Some(IoError::Ragged { line, cells: row.width(), expected: self.width });
                }
                parsed.add(line, row.cells(), &self.forms, self.mark);
            }
            fault.is_none()
        });
        fault.map_or(Ok(parsed), Err)
    }

    /// The cells of the `columns` that need them. Text is rare, so the first pass keeps none.
    pub(super) fn cells(&self, stretch: &Stretch, columns: &[Tally]) -> Vec<Vec<String>> {
        let mut all = vec![Vec::new(); self.width];
        if let Some(last) = columns.iter().rposition(Tally::needs_cells) {
            for_each_row(&stretch.text, self.separator, |row| {
                if !row.is_blank() && self.layout.is_data(row, stretch.lines_before) {
                    let each = all[..=last].iter_mut().zip(columns).zip(row.cells());
                    for ((cells, _), cell) in each.filter(|((_, tally), _)| tally.needs_cells()) {
                        cells.push(unguarded(cell, is_active_formula).into());
                    }
                }
                true
            });
        }
        all
    }

    /// Keeps only the blank rows that stand for a row of data.
    fn settle_blank_rows(&self, all: &mut Tallies) {
        // In one column of numbers, a row of empty cells is an empty line.
        if self.width == 1 && !all.columns[0].needs_cells() {
            let leading = all.blank_rows.iter().take_while(|&&next| next == 0).copied();
            let gaps = all.lines.windows(2).zip(1..);
            let gaps = gaps.flat_map(|(lines, next)| (lines[0] + 1..lines[1]).map(move |_| next));
            all.blank_rows = leading.chain(gaps).collect();
        }
        let rows = all.lines.len();
        all.blank_rows.retain(|&next| next < rows);
        let spaced = all.blank_rows.chunk_by(usize::eq).filter(|run| run[0] > 0).count();
        let is_double_spaced = rows > 2 && spaced == rows - 1;
        if is_double_spaced {
            all.blank_rows.clear();
        }
    }

    pub(super) fn table(
        &self,
        mut all: Tallies,
        cells: Vec<Vec<String>>,
    ) -> Result<Loaded, IoError> {
        if self.mark == DecimalMark::Point
            && self.mark_source != MarkSource::Stated
            && let Some(cell) =
                all.ambiguous_cell(self.mark_source == MarkSource::Shown, self.separator == b';')
        {
            return Err(IoError::AmbiguousComma(cell.into()));
        }
        let layout = &self.layout;
        let mut notes = layout.notes.clone();
        // A separator at the end of each row makes no column.
        let is_trailing = layout.names.last().is_some_and(String::is_empty)
            && all.columns.last().is_some_and(Tally::is_blank);
        let (wanted, mut taken) =
            (layout.names.iter().take(self.width - usize::from(is_trailing)), HashSet::new());
        let name =
            |(j, name): (usize, &String)| distinct_name(name.clone(), j, &mut taken, &mut notes);
        let names: Vec<String> = wanted.enumerate().map(name).collect();
        for ((name, form), tally) in names.iter().zip(&self.forms).zip(&all.columns) {
            if let Some([first, second]) = form.mixed_units.as_ref().filter(|_| tally.is_text()) {
                notes.push(format!(
                    "column {name:?} mixes {first:?} and {second:?}, so it is text; to use it as numbers, give it one unit"
                ));
            }
        }
        notes.extend(all.total.map(|line| format!("skipped line {line}, which holds totals")));
        let unit = |(column, form): (usize, &Form)| match layout.units.get(column) {
            Some(unit) if form.affix.is_empty() => unit.clone(),
            _ => form.affix.clone(),
        };
        let units = self.forms.iter().enumerate().map(unit).collect();
        self.settle_blank_rows(&mut all);
        Ok(Loaded { notes, ..all.table(names, cells)?.with_units(units).into() })
    }
}
