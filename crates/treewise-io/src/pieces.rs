//! Reading a table that is too large for memory, one piece at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use crate::read::Kind;
use crate::text::Text;
use crate::{IoError, Loaded, ReadOptions, npy};

/// The values in a piece of an array, and its least rows.
const PIECE: (usize, usize) = (1 << 18, 8192);

enum Source {
    Text(Box<Text>),
    /// The file's size, and the next row.
    Array(u64, usize),
    /// Any other kind of file is one piece.
    Whole(Option<Box<Loaded>>),
}

/// The rows of a text table or an `.npy` array, a few megabytes at a time.
pub struct Pieces {
    reader: BufReader<File>,
    source: Source,
}

impl ReadOptions {
    /// As [`Self::read`], in pieces if it is text or an array. The first settles the layout of text.
    pub fn read_in_pieces(&self, path: impl AsRef<Path>) -> Result<Pieces, IoError> {
        let file = File::open(&path)?;
        let (size, mut reader) = (file.metadata()?.len(), BufReader::with_capacity(1 << 16, file));
        let kind = Kind::of(reader.fill_buf()?);
        self.check(kind)?;
        let source = match kind {
            Kind::Array => Source::Array(size, 0),
            Kind::Text => Source::Text(Box::new(Text::in_pieces(&mut reader, self)?)),
            _ => Source::Whole(Some(Box::new(self.read(path)?))),
        };
        Ok(Pieces { reader, source })
    }
}

impl Pieces {
    fn read(&mut self) -> Result<Option<Loaded>, IoError> {
        match &mut self.source {
            Source::Text(text) => text.next_piece(&mut self.reader),
            Source::Array(size, next) => {
                self.reader.rewind()?;
                let array = npy::Array::open(&mut self.reader, *size)?;
                let first = *next;
                *next = array.rows.min(first + (PIECE.0 / array.columns.max(1)).max(PIECE.1));
                if first > 0 && first == *next {
                    return Ok(None);
                }
                Ok(Some(array.read(&mut self.reader, first..*next)?.starting_at_row(first).into()))
            }
            Source::Whole(loaded) => Ok(loaded.take().map(|loaded| *loaded)),
        }
    }
}

impl Iterator for Pieces {
    type Item = Result<Loaded, IoError>;

    fn next(&mut self) -> Option<Self::Item> {
        let piece = self.read().transpose();
        if !matches!(piece, Some(Ok(_))) {
            self.source = Source::Whole(None);
        }
        piece
    }
}
