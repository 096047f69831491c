//! Files that are compressed with gzip. Text is unpacked as it is read, and never held whole.

use std::io::{self, Read, Seek, SeekFrom, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::kind::Kind;
use crate::{IoError, Loaded, ReadOptions, text};

pub(crate) const MAGIC: &[u8] = b"\x1f\x8b";
/// The most bytes that anything but text may unpack to.
const MOST_BYTES: u64 = 1 << 32;
/// Enough of a file to tell its kind.
const START: u64 = 1 << 16;

/// The unpacked bytes of a file.
pub(crate) struct Unpacked<R>(Option<MultiGzDecoder<R>>);

impl<R: Read + Seek> Unpacked<R> {
    pub(crate) fn new(packed: R) -> Self {
        Self(Some(MultiGzDecoder::new(packed)))
    }

    /// The kind of file that was packed.
    pub(crate) fn kind(&mut self, options: &ReadOptions) -> Result<Kind, IoError> {
        let mut start = Vec::new();
        self.by_ref().take(START).read_to_end(&mut start)?;
        self.rewind()?;
        options.kind_of(&start)
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        let Some(decoder) = &mut self.0 else { return Ok(0) };
        decoder.read(buffer).map_err(|error| match error.kind() {
            InvalidData | InvalidInput | UnexpectedEof => io::Error::new(
                InvalidData,
                format!("the gzip file is cut short or damaged ({error}); copy or pack it again"),
            ),
            _ => error,
        })
    }
}

/// Only the start can be sought, which is all that a second pass needs.
impl<R: Read + Seek> Seek for Unpacked<R> {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        let decoder = self.0.take_if(|_| place == SeekFrom::Start(0));
        let mut packed = decoder.ok_or(io::ErrorKind::Unsupported)?.into_inner();
        packed.rewind()?;
        *self = Self::new(packed);
        Ok(0)
    }
}

pub(crate) fn read(
    packed: impl Read + Seek + Send,
    options: &ReadOptions,
) -> Result<Loaded, IoError> {
    let (mut unpacked, mut bytes) = (Unpacked::new(packed), Vec::new());
    let foreign = |format| Err(IoError::Foreign { format, cure: "unpack it first" });
    match unpacked.kind(options)? {
        Kind::Text => options.complete(text::read(unpacked, options)?),
        Kind::Gzip => foreign("compressed twice"),
        _ if unpacked.take(MOST_BYTES).read_to_end(&mut bytes)? as u64 == MOST_BYTES => {
            foreign("a gzip of 4 GB or more that is no text")
        }
        _ => options.read_bytes(&bytes),
    }
}

/// Packs what `fill` writes.
pub(crate) fn write<T>(
    out: &mut dyn Write,
    fill: impl FnOnce(&mut dyn Write) -> Result<T, IoError>,
) -> Result<T, IoError> {
    let mut encoder = GzEncoder::new(out, Compression::default());
    let result = fill(&mut encoder)?;
    encoder.finish()?;
    Ok(result)
}
