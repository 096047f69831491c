//! Cutting a stream of text into stretches of whole rows.

use std::io::Read;

use encoding_rs::{Decoder, Encoding, UTF_8};

use super::layout::{LEAST_OPENING_ROWS, OPENING_BYTES, OPENING_ROWS};
use crate::{IoError, ReadOptions};

/// Whole rows, with every line end as `\n`.
pub(super) struct Stretch {
    pub(super) text: String,
    pub(super) lines_before: usize,
    /// The number of a last line of totals, which is not in `text`.
    pub(super) total: Option<usize>,
}

pub(super) struct Stretches {
    encoding: &'static Encoding,
    /// The bytes to read at a time.
    size: usize,
    /// The decoder is dropped at the end of the file.
    decoder: Option<Decoder>,
    /// Whether the last bytes ended in what may be half of a line's end.
    is_after_return: bool,
    /// What is read but not yet given out, and the lines before it.
    pending: String,
    lines: usize,
    /// Whether a line so far began with a word for totals, which makes that word a category.
    has_total: bool,
}

fn is_total(line: &str) -> bool {
    let mut cells = line.split([',', ';', '\t', '|', '"', ':']).map(str::trim);
    !line.starts_with(|first: char| first.is_ascii_digit() || first == '-')
        && cells.find(|cell| !cell.is_empty()).is_some_and(|cell| {
            ["total", "totals", "grand total", "sum"]
                .iter()
                .any(|word| cell.eq_ignore_ascii_case(word))
        })
}

fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// Where the last row of `text` starts, and whether the text ends inside quotes.
fn last_row(text: &str, separator: u8) -> (usize, bool) {
    if separator == b' ' || !text.contains('"') {
        return (text.rfind('\n').map_or(0, |at| at + 1), false);
    }
    // As in the CSV reader, a mark in the middle of a bare cell quotes nothing.
    let (mut start, mut is_quoted, mut may_open) = (0, false, true);
    for (at, byte) in text.bytes().enumerate() {
        let is_mark = byte == b'"' && (is_quoted || may_open);
        is_quoted ^= is_mark;
        may_open = is_mark || byte == separator || byte == b'\n';
        if byte == b'\n' && !is_quoted {
            start = at + 1;
        }
    }
    (start, is_quoted)
}

impl Stretches {
    pub(super) fn new(options: &ReadOptions, size: usize) -> Result<Self, IoError> {
        let named = |label: &str| {
            Encoding::for_label(label.as_bytes()).ok_or(IoError::UnknownEncoding(label.into()))
        };
        Ok(Self::at_start(options.encoding.as_deref().map_or(Ok(UTF_8), named)?, size))
    }

    fn at_start(encoding: &'static Encoding, size: usize) -> Self {
        let (is_after_return, pending, lines, has_total) = Default::default();
        let decoder = Some(encoding.new_decoder());
        Self { encoding, size, decoder, is_after_return, pending, lines, has_total }
    }

    /// The same stretches again, for a reader that is back at its start.
    pub(super) fn rewound(&self) -> Self {
        Self::at_start(self.encoding, self.size)
    }

    /// Reads on. Each call at least doubles the pending text, so that a long row is scanned only a few times.
    fn fill(&mut self, reader: &mut impl Read) -> Result<(), IoError> {
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        let size = self.size.max(self.pending.len());
        let mut bytes = Vec::with_capacity(size);
        let is_last = reader.take(size as u64).read_to_end(&mut bytes)? < size;
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(size).unwrap_or(0));
        let (_, _, is_malformed) = decoder.decode_to_string(&bytes, &mut text, is_last);
        if is_malformed || text.contains('\0') {
            return Err(IoError::Encoding(decoder.encoding().name()));
        }
        for (k, part) in text.split('\r').enumerate() {
            if k > 0 {
                self.pending.push('\n');
                self.is_after_return = true;
            }
            self.pending +=
                part.strip_prefix('\n').filter(|_| self.is_after_return).unwrap_or(part);
            self.is_after_return &= part.is_empty();
        }
        if is_last {
            self.decoder = None;
        }
        Ok(())
    }

    /// Where a last line starts that alone begins with a word for totals.
    fn total_start(&self) -> Option<usize> {
        let (rows, last) = self.pending.trim_end().rsplit_once('\n')?;
        let header = usize::from(self.lines == 0);
        (is_total(last) && !self.has_total && !rows.lines().skip(header).any(is_total))
            .then_some(rows.len() + 1)
    }

    /// Enough of the first lines to settle the layout.
    pub(super) fn opening(&mut self, reader: &mut impl Read) -> Result<&str, IoError> {
        while self.decoder.is_some() {
            let is_large = self.pending.len() > 2 * OPENING_BYTES;
            let wanted = if is_large { 2 * LEAST_OPENING_ROWS } else { 4 * OPENING_ROWS };
            let is_blank = |line: &&str| line.bytes().all(|byte| b" \t,;|".contains(&byte));
            if self.pending.lines().filter(|line| !is_blank(line)).nth(wanted).is_some() {
                return Ok(&self.pending[..self.pending.rfind('\n').unwrap_or(0)]);
            }
            self.fill(reader)?;
        }
        Ok(&self.pending[..self.total_start().unwrap_or(self.pending.len())])
    }

    pub(super) fn next(
        &mut self,
        reader: &mut impl Read,
        separator: u8,
    ) -> Result<Option<Stretch>, IoError> {
        let lines_before = self.lines;
        if self.pending.len() < self.size {
            self.fill(reader)?;
        }
        while self.decoder.is_some() {
            // The last two lines wait, in case the file ends in totals.
            let settled = self.pending.trim_end().rfind('\n').unwrap_or(0);
            if let (cut @ 1.., _) = last_row(&self.pending[..settled], separator) {
                let rest = self.pending.split_off(cut);
                let text = std::mem::replace(&mut self.pending, rest);
                self.has_total |= text.lines().skip(usize::from(lines_before == 0)).any(is_total);
                self.lines += count_lines(&text);
                return Ok(Some(Stretch { text, lines_before, total: None }));
            }
            self.fill(reader)?;
        }
        let line_at = |at: usize| lines_before + count_lines(&self.pending[..at]) + 1;
        if let (start, true) = last_row(&self.pending, separator) {
            return Err(IoError::OpenQuote(line_at(start)));
        }
        let end = self.total_start();
        let (total, mut text) = (end.map(line_at), std::mem::take(&mut self.pending));
        text.truncate(end.unwrap_or(text.len()));
        Ok((!text.is_empty()).then_some(Stretch { text, lines_before, total }))
    }
}
