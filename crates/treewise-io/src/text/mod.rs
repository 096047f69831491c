//! Delimited text.

mod cell;
mod layout;
mod rows;

use std::borrow::Cow;
use std::collections::HashSet;

use encoding_rs::{Encoding, UTF_8};
use treewise_prepare::internal::is_absent;

use self::cell::{decimal_mark, is_missing, parse_number};
use self::layout::Opening;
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

fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Result<Cow<'a, str>, IoError> {
    let named = |label: &str| {
        Encoding::for_label(label.as_bytes()).ok_or_else(|| IoError::UnknownEncoding(label.into()))
    };
    let (text, encoding, malformed) = label.map_or(Ok(UTF_8), named)?.decode(bytes);
    if malformed || text.contains('\0') {
        return Err(IoError::Encoding(encoding.name()));
    }
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text
    })
}

pub(crate) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Loaded, IoError> {
    let text = decode(bytes, options.encoding.as_deref())?;
    let opening = match options.separator {
        None => Opening::detect(&text),
        Some(separator) if separator.is_ascii() => Opening::new(&text, separator as u8),
        Some(separator) => return Err(IoError::Separator(separator)),
    };
    let layout = opening.layout(options.header)?;
    let is_data = |row: &Row| {
        row.line >= layout.first_line && (row.width() == opening.width || !row.is_comment())
    };
    let cells = opening.rows.iter().filter(|row| is_data(row)).flat_map(Row::cells);
    let mark = options.decimal_mark.map_or_else(|| decimal_mark(cells), Ok)?;

    let (mut tallies, mut lines, mut fault) =
        (vec![Tally::default(); opening.width], Vec::new(), None);
    for_each_row(&text, opening.separator, |row| {
        if is_data(row) {
            if row.width() < opening.width
                || row.cells().skip(opening.width).any(|cell| !cell.is_empty())
            {
                fault = Some(IoError::Ragged {
                    line: row.line,
                    cells: row.width(),
                    expected: opening.width,
                });
            }
            tallies.iter_mut().zip(row.cells()).for_each(|(tally, cell)| tally.add(cell, mark));
            lines.push(row.line);
        }
        fault.is_none()
    });
    fault.map_or(Ok(()), Err)?;

    // Text is rare, so it is gathered in a second pass and not kept for every column in the first.
    let mut texts: Vec<Option<Vec<String>>> =
        tallies.iter().map(|tally| (tally.words > 0 || tally.is_text()).then(Vec::new)).collect();
    if texts.iter().any(Option::is_some) {
        for_each_row(&text, opening.separator, |row| {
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
    for (j, ((name, tally), text)) in layout.names.into_iter().zip(tallies).zip(texts).enumerate() {
        if name.is_empty() && tally.numbers + tally.words == 0 && j + 1 == opening.width {
            continue;
        }
        let column = match (text, tally.first_word) {
            (Some(cells), Some(row)) if !tally.is_text() => Column::Spoiled { row, cells },
            (Some(cells), _) => Column::Text(cells),
            (None, _) => Column::Numbers(tally.values),
        };
        columns.push((distinct_name(name, j, &mut taken, &mut notes), column));
    }
    Ok(Loaded { table: Table::from_columns(columns)?.with_lines(lines), notes })
}

/// `name`, or the column's number if it has none, made different from the names `taken`.
fn distinct_name(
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
