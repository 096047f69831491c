//! Cutting text into rows of cells.

use csv::StringRecord;

/// A row, with the line that it starts on.
#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    pub(super) line: usize,
    record: StringRecord,
}

impl Row {
    pub(super) fn width(&self) -> usize {
        self.record.len()
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.cells().all(str::is_empty)
    }

    /// The bytes in the cells.
    pub(super) fn size(&self) -> usize {
        self.record.as_slice().len()
    }

    pub(super) fn is_comment(&self) -> bool {
        const ERRORS: [&str; 7] =
            ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"];
        self.cells()
            .next()
            .is_some_and(|cell| cell.starts_with(['#', '%']) && !ERRORS.contains(&cell))
    }
}

/// Calls `visit` on each row of `text`, whose lines end in `\n`, until `visit` returns false.
pub(super) fn for_each_row(text: &str, separator: u8, mut visit: impl FnMut(&Row) -> bool) {
    let mut row = Row::default();
    if separator == b' ' {
        for (index, line) in text.lines().enumerate() {
            row.line = index + 1;
            split_on_blanks(line, &mut row.record);
            if !visit(&row) {
                return;
            }
        }
        return;
    }
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Valid text in memory, of any number of cells a row, cannot fail to be read.
    while reader.read_record(&mut row.record).unwrap_or(false) {
        if let Some(position) = row.record.position() {
            // The position is from before any empty lines.
            let empty = text
                .bytes()
                .skip(position.byte() as usize)
                .take_while(|&byte| byte == b'\n')
                .count();
            row.line = position.line() as usize + empty;
        }
        if !visit(&row) {
            return;
        }
    }
}

fn split_on_blanks(line: &str, record: &mut StringRecord) {
    record.clear();
    let mut rest = line.trim_ascii();
    while !rest.is_empty() {
        let quoted = rest.strip_prefix('"').and_then(|inside| inside.split_once('"'));
        let (cell, after) = quoted.or_else(|| rest.split_once([' ', '\t'])).unwrap_or((rest, ""));
        record.push_field(cell);
        rest = after.trim_ascii_start();
    }
}
