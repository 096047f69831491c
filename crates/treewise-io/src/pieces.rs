//! Reading a table that is too large for memory, one piece at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use crate::gzip::Unpacked;
use crate::kind::Kind;
use crate::lab::wfdb;
use crate::read::named_format;
use crate::text::Text;
use crate::{IoError, Loaded, ReadOptions, npy};

/// A piece of an array has about so many values, but at least so many rows.
const PIECE_VALUES: usize = 1 << 18;
const LEAST_ROWS: usize = 8192;

enum Source {
    Text(Box<Text>),
    PackedText(Box<(Text, Unpacked<File>)>),
    Array {
        file_size: u64,
        next_row: usize,
    },
    /// Any other kind of file is one piece.
    Whole(Option<Box<Loaded>>),
}

/// The rows of a text table or an `.npy` array, a few megabytes at a time.
pub struct Pieces {
    reader: BufReader<File>,
    source: Source,
    options: ReadOptions,
}

impl ReadOptions {
    /// As [`Self::read`], in pieces if the file is text or an array. The first piece settles the layout
    /// of text. A pipe is refused, since callers read the file more than once.
    pub fn read_in_pieces(&self, path: impl AsRef<Path>) -> Result<Pieces, IoError> {
        let path = path.as_ref();
        // Opening a pipe would wait for its writer.
        if !path.metadata()?.is_file() {
            return Err(IoError::NotAFile);
        }
        let file = File::open(path)?;
        let (size, mut reader) = (file.metadata()?.len(), BufReader::with_capacity(1 << 16, file));
        let source = match self.kind_of(reader.fill_buf()?)? {
            Kind::Array => Source::Array { file_size: size, next_row: 0 },
            Kind::Text if !wfdb::is_header(path) => {
                let text = Text::in_pieces(&mut reader, self);
                Source::Text(Box::new(text.map_err(|error| named_format(error, path))?))
            }
            Kind::Gzip if Unpacked::new(&mut reader).kind(self)? == Kind::Text => {
                let mut unpacked = Unpacked::new(File::open(path)?);
                Source::PackedText(Box::new((Text::in_pieces(&mut unpacked, self)?, unpacked)))
            }
            _ => Source::Whole(Some(Box::new(self.read(path)?))),
        };
        Ok(Pieces { reader, source, options: self.clone() })
    }
}

impl Pieces {
    fn read(&mut self) -> Result<Option<Loaded>, IoError> {
        match &mut self.source {
            Source::Text(text) => text.next_piece(&mut self.reader),
            Source::PackedText(packed) => packed.0.next_piece(&mut packed.1),
            Source::Array { file_size, next_row } => {
                self.reader.rewind()?;
                let array = npy::Array::open(&mut self.reader, *file_size)?;
                let first = *next_row;
                *next_row =
                    array.rows.min(first + (PIECE_VALUES / array.columns.max(1)).max(LEAST_ROWS));
                if first > 0 && first == *next_row {
                    return Ok(None);
                }
                Ok(Some(
                    array.read(&mut self.reader, first..*next_row)?.starting_at_row(first).into(),
                ))
            }
            Source::Whole(loaded) => Ok(loaded.take().map(|loaded| *loaded)),
        }
    }
}

impl Iterator for Pieces {
    type Item = Result<Loaded, IoError>;

    fn next(&mut self) -> Option<Self::Item> {
        let piece = self.read().transpose().map(|piece| self.options.complete(piece?));
        if !matches!(piece, Some(Ok(_))) {
            self.source = Source::Whole(None);
        }
        piece
    }
}
