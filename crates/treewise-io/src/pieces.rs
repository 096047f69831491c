//! Reading a table that is too large for memory, one piece at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::bytes::Bytes;
use crate::edf::records::Records;
use crate::gzip::Unpacked;
use crate::kind::Kind;
use crate::lab::{Contents, Folder, Recording, brainvision, eeglab, fif, wfdb};
use crate::read::named_format;
use crate::text::Text;
use crate::{IoError, Loaded, ReadOptions, npy, wav};

/// A piece of an array or a recording has about so many values, but at least so many rows.
const PIECE_VALUES: usize = 1 << 18;
const LEAST_ROWS: usize = 8192;

enum Source {
    Text(Box<Text>),
    PackedText(Box<(Text, Unpacked<File>)>),
    Array,
    Edf(Box<Records>),
    Recording(Box<Recording<'static>>),
    /// Any other kind of file is one piece.
    Whole(PathBuf),
    Ended,
}

/// The rows of a file, a few megabytes at a time.
///
/// Each piece of a recording counts its times from the end of the piece before it.
pub struct Pieces {
    reader: BufReader<File>,
    file_size: u64,
    source: Source,
    next_row: usize,
    companions: Vec<PathBuf>,
    options: ReadOptions,
}

impl ReadOptions {
    /// As [`Self::read`], in pieces. The first piece settles the layout of text. A pipe is refused, since
    /// callers read the file more than once.
    ///
    /// Parquet, a workbook, a `.set` that holds its own samples, WFDB's format 8 and any gzip but text are
    /// one piece.
    pub fn read_in_pieces(&self, path: impl AsRef<Path>) -> Result<Pieces, IoError> {
        self.open_pieces(path.as_ref())
    }

    /// It is not generic, so that its readers are compiled and optimised here and not in the caller.
    fn open_pieces(&self, path: &Path) -> Result<Pieces, IoError> {
        // Opening a pipe would wait for its writer.
        if !path.metadata()?.is_file() {
            return Err(IoError::NotAFile);
        }
        let file = File::open(path)?;
        let (file_size, mut reader) =
            (file.metadata()?.len(), BufReader::with_capacity(1 << 16, file));
        let kind = if wfdb::is_header(path) {
            self.suits(Kind::Wfdb)?
        } else {
            self.kind_of(reader.fill_buf()?)?
        };
        let (mut folder, bytes) = (Folder::of(Some(path)), || Bytes::of_file(File::open(path)?));
        let recording = |contents: Contents<'static>| {
            contents.checked().map(|recording| Source::Recording(recording.into()))
        };
        let source = match kind {
            Kind::Array => Source::Array,
            Kind::Text => {
                let text = Text::in_pieces(&mut reader, self);
                Source::Text(Box::new(text.map_err(|error| named_format(error, path))?))
            }
            Kind::Gzip if Unpacked::new(&mut reader).kind(self)? == Kind::Text => {
                let mut unpacked = Unpacked::new(File::open(path)?);
                Source::PackedText(Box::new((Text::in_pieces(&mut unpacked, self)?, unpacked)))
            }
            Kind::Edf(depth) => Source::Edf(Records::open(bytes()?, depth, self)?.into()),
            Kind::Audio => recording(wav::open(bytes()?)?)?,
            Kind::Fif => recording(fif::open(bytes()?)?)?,
            Kind::BrainVision => {
                recording(brainvision::read::open(&bytes()?.all()?, &mut folder)?)?
            }
            Kind::Eeglab => recording(eeglab::read::open(&bytes()?.all()?, &mut folder)?.0)?,
            Kind::Wfdb => recording(wfdb::read::open(&bytes()?.all()?, &mut folder)?)?,
            Kind::Gzip | Kind::Parquet | Kind::Workbook => Source::Whole(path.into()),
        };
        Ok(Pieces {
            reader,
            file_size,
            source,
            next_row: 0,
            companions: folder.opened,
            options: self.clone(),
        })
    }
}

/// The next piece of so many `rows` and `columns`, from row `next` on. Its length is a multiple of `unit`.
fn advance(next: &mut usize, [rows, columns]: [usize; 2], unit: usize) -> Option<Range<usize>> {
    let (first, length) =
        (*next, (PIECE_VALUES / columns.max(1)).max(LEAST_ROWS).next_multiple_of(unit));
    *next = rows.min(first.saturating_add(length));
    (first == 0 || first < *next).then_some(first..*next)
}

impl Pieces {
    /// Whether the file comes as one piece, however long it is.
    pub fn is_whole(&self) -> bool {
        match &self.source {
            Source::Recording(recording) => !recording.is_stored(),
            source => matches!(source, Source::Whole(_)),
        }
    }

    /// The other files that are read, such as the samples that a header names.
    pub fn companions(&self) -> &[PathBuf] {
        &self.companions
    }

    /// The next piece, before the options complete it.
    fn read(&mut self) -> Result<Option<Loaded>, IoError> {
        let next = &mut self.next_row;
        match &mut self.source {
            Source::Text(text) => text.next_piece(&mut self.reader),
            Source::PackedText(packed) => packed.0.next_piece(&mut packed.1),
            Source::Array => {
                self.reader.rewind()?;
                let array = npy::Array::open(&mut self.reader, self.file_size)?;
                let Some(rows) = advance(next, [array.rows, array.columns], 1) else {
                    return Ok(None);
                };
                Ok(Some(
                    array.read(&mut self.reader, rows.clone())?.starting_at_row(rows.start).into(),
                ))
            }
            Source::Edf(records) => {
                let rows = advance(next, [records.rows(), records.columns], records.samples);
                rows.map(|rows| records.read(rows, &self.options)).transpose()
            }
            Source::Recording(recording) => {
                let unit = if recording.is_stored() { 1 } else { recording.rows() };
                advance(next, [recording.rows(), recording.columns()], unit)
                    .map(|rows| recording.read(rows))
                    .transpose()
            }
            Source::Whole(_) | Source::Ended => Ok(None),
        }
    }
}

impl Iterator for Pieces {
    type Item = Result<Loaded, IoError>;

    fn next(&mut self) -> Option<Self::Item> {
        let (piece, is_last) = match &self.source {
            Source::Whole(path) => (Some(self.options.read(path)), true),
            _ => (self.read().transpose().map(|piece| self.options.complete(piece?)), false),
        };
        if is_last || !matches!(piece, Some(Ok(_))) {
            self.source = Source::Ended;
        }
        piece
    }
}
