//! Delimited text.

mod cell;
mod layout;
mod pieces;
mod rows;

use std::borrow::Cow;
use std::collections::HashSet;

use encoding_rs::{Encoding, UTF_8};
use treewise_prepare::internal::is_absent;

use self::cell::{decimal_mark, is_missing, parse_number};
use self::layout::{Layout, Opening};
pub(crate) use self::pieces::TextPieces;
use self::rows::{Row, for_each_row};
use crate::{Column, DecimalMark, IoError, Loaded, ReadOptions, Table};

/// One column as the rows go by.
#[derive(Clone, Default)]
struct Tally {
    values: Vec<f64>,
    numbers: usize,
    words: usize,
    first_word: Option<usize>,
    /// Whether a cell such as "none" is there: a gap among numbers, but a category without them.
    has_marker: bool,
}

impl Tally {
    fn add(&mut self, cell: &str, mark: DecimalMark) {
        let value = parse_number(cell, mark);
        if value.is_some() {
            self.numbers += 1;
        } else if !is_missing(cell) {
            self.words += 1;
            self.first_word.get_or_insert(self.values.len());
        } else {
            self.has_marker |= !is_absent(cell);
        }
        self.values.push(value.unwrap_or(f64::NAN));
    }

    fn is_text(&self) -> bool {
        self.words > self.numbers || (self.numbers == 0 && self.has_marker)
    }
}

fn encoding_of(options: &ReadOptions) -> Result<&'static Encoding, IoError> {
    let named = |label: &str| {
        Encoding::for_label(label.as_bytes()).ok_or_else(|| IoError::UnknownEncoding(label.into()))
    };
    options.encoding.as_deref().map_or(Ok(UTF_8), named)
}

fn with_plain_ends(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

pub(crate) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Loaded, IoError> {
    let (text, encoding, is_malformed) = encoding_of(options)?.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(IoError::Encoding(encoding.name()));
    }
    let text = with_plain_ends(text);
    Dialect::detect(without_total(&text).0, options)?.parse_to_end(&text, 0)
}

/// The text above a last line that alone begins with a word for totals, and that line's number.
fn without_total(text: &str) -> (&str, Option<usize>) {
    let is_total = |line: &str| {
        let first = line
            .split([',', ';', '\t', '|', '"', ':'])
            .map(str::trim)
            .find(|cell| !cell.is_empty());
        first.is_some_and(|cell| {
            ["total", "totals", "grand total", "sum"]
                .iter()
                .any(|word| cell.eq_ignore_ascii_case(word))
        })
    };
    match text.trim_end().rsplit_once('\n') {
        Some((rows, last)) if is_total(last) && !rows.lines().skip(1).any(is_total) => {
            (rows, Some(rows.matches('\n').count() + 2))
        }
        _ => (text, None),
    }
}

/// All that the opening of a file settles.
struct Dialect {
    separator: u8,
    width: usize,
    layout: Layout,
    mark: DecimalMark,
}

impl Dialect {
    fn detect(text: &str, options: &ReadOptions) -> Result<Self, IoError> {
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

    /// As [`Self::parse`] for text that ends its file, and so may end in totals.
    fn parse_to_end(&self, text: &str, lines_before: usize) -> Result<Loaded, IoError> {
        let (rows, total) = without_total(text);
        let mut loaded = self.parse(rows, lines_before)?;
        let note = |line| format!("skipped line {}, which holds totals", lines_before + line);
        loaded.notes.extend(total.map(note));
        Ok(loaded)
    }

    /// The table in `text`, which comes after so many lines of its file.
    fn parse(&self, text: &str, lines_before: usize) -> Result<Loaded, IoError> {
        let (layout, mark, is_data) =
            (&self.layout, self.mark, |row: &Row| self.is_data(row, lines_before));
        let (mut tallies, mut lines, mut fault) =
            (vec![Tally::default(); self.width], Vec::new(), None);
        for_each_row(text, self.separator, |row| {
            if is_data(row) {
                if row.width() < self.width
                    || row.cells().skip(self.width).any(|cell| !cell.is_empty())
                {
                    fault = Some(IoError::Ragged {
                        line: lines_before + row.line,
                        cells: row.width(),
                        expected: self.width,
                    });
                }
                tallies.iter_mut().zip(row.cells()).for_each(|(tally, cell)| tally.add(cell, mark));
                lines.push(lines_before + row.line);
            }
            fault.is_none()
        });
        fault.map_or(Ok(()), Err)?;

        // Text is rare, so it is gathered in a second pass and not kept for every column in the first.
        let mut texts: Vec<Option<Vec<String>>> = tallies
            .iter()
            .map(|tally| (tally.words > 0 || tally.is_text()).then(Vec::new))
            .collect();
        if texts.iter().any(Option::is_some) {
            for_each_row(text, self.separator, |row| {
                for (text, cell) in texts.iter_mut().zip(row.cells()).filter(|_| is_data(row)) {
                    text.iter_mut().for_each(|text| text.push(cell.into()));
                }
                true
            });
        }

        let mut notes = Vec::new();
        if let [first, .., last] | [first @ last] = layout.skipped[..] {
            let lines = if first == last {
                format!("line {first}")
            } else {
                format!("{} lines, from {first} to {last}", layout.skipped.len())
            };
            notes.push(format!("skipped what is neither header nor data: {lines}"));
        }
        let (mut columns, mut taken) = (Vec::new(), HashSet::new());
        for (j, ((name, tally), text)) in
            layout.names.iter().cloned().zip(tallies).zip(texts).enumerate()
        {
            if name.is_empty() && tally.numbers + tally.words == 0 && j + 1 == self.width {
                continue;
            }
            let column = match (text, tally.first_word) {
                (Some(cells), Some(row)) if !tally.is_text() => Column::Spoiled { row, cells },
                (Some(cells), _) => Column::Text(cells),
                (None, _) => Column::Numbers(tally.values),
            };
            columns.push((distinct_name(name, j, &mut taken, &mut notes), column));
        }
        Ok(Loaded { notes, ..Table::from_columns(columns)?.with_lines(lines).into() })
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
