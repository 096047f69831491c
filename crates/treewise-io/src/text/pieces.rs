//! Text that comes a few megabytes at a time.

use std::io::Read;

use encoding_rs::Decoder;

use super::{Dialect, encoding_of, with_plain_ends};
use crate::{IoError, Loaded, ReadOptions};

const PIECE: usize = 1 << 21;
/// Past this many bytes, an open quotation is taken for a stray mark.
const LONGEST_CELL: usize = 4 * PIECE;

pub(crate) struct TextPieces {
    options: ReadOptions,
    /// It goes at the end of the file.
    decoder: Option<Decoder>,
    /// The start of a row that the last piece cut, and the lines before it.
    pending: String,
    lines: usize,
    dialect: Option<Dialect>,
}

impl TextPieces {
    pub(crate) fn new(options: &ReadOptions) -> Result<Self, IoError> {
        let decoder = Some(encoding_of(options)?.new_decoder());
        Ok(Self {
            options: options.clone(),
            decoder,
            pending: String::new(),
            lines: 0,
            dialect: None,
        })
    }

    /// Whole rows, unless the file has ended.
    fn next_text(&mut self, reader: &mut impl Read) -> Result<Option<String>, IoError> {
        while let Some(decoder) = &mut self.decoder {
            let mut bytes = Vec::with_capacity(PIECE);
            let is_last = reader.by_ref().take(PIECE as u64).read_to_end(&mut bytes)? < PIECE;
            self.pending.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
            let (_, _, is_malformed) = decoder.decode_to_string(&bytes, &mut self.pending, is_last);
            if is_malformed || self.pending.contains('\0') {
                return Err(IoError::Encoding(decoder.encoding().name()));
            }
            if is_last {
                self.decoder = None;
                return Ok(Some(std::mem::take(&mut self.pending)));
            }
            // A carriage return at the very end may be half of a line's end.
            let cut =
                self.pending.trim_end_matches('\r').rfind(['\n', '\r']).map_or(0, |at| at + 1);
            let is_quoted = self.pending[..cut].matches('"').count() % 2 == 1;
            if cut > 0 && (!is_quoted || cut > LONGEST_CELL) {
                let rest = self.pending.split_off(cut);
                return Ok(Some(std::mem::replace(&mut self.pending, rest)));
            }
        }
        Ok(None)
    }

    pub(crate) fn read(&mut self, reader: &mut impl Read) -> Result<Option<Loaded>, IoError> {
        while let Some(text) = self.next_text(reader)? {
            let text = with_plain_ends(text.into());
            let dialect = match &self.dialect {
                Some(dialect) => dialect,
                None => self.dialect.insert(Dialect::detect(&text, &self.options)?),
            };
            let parse = if self.decoder.is_none() { Dialect::parse_to_end } else { Dialect::parse };
            let piece = parse(dialect, &text, self.lines)?;
            self.lines += text.matches('\n').count();
            if piece.table.rows() > 0 {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }
}
