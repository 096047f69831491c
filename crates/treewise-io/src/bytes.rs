//! The bytes of a file, which may be too long to hold.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

/// Bytes that are held, or that are read from a file of this length when they are wanted.
pub(crate) enum Bytes<'a> {
    Held(&'a [u8]),
    File(File, usize),
}

impl Bytes<'_> {
    pub(crate) fn of_file(file: File) -> io::Result<Self> {
        let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
        Ok(Self::File(file, length))
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Held(bytes) => bytes.len(),
            Self::File(_, length) => *length,
        }
    }

    pub(crate) fn all(&self) -> io::Result<Cow<'_, [u8]>> {
        self.get(0..self.len())
    }

    /// Those in `range`, as far as there are any.
    pub(crate) fn get(&self, range: Range<usize>) -> io::Result<Cow<'_, [u8]>> {
        let end = range.end.min(self.len());
        let start = range.start.min(end);
        match self {
            Self::Held(bytes) => Ok(Cow::Borrowed(&bytes[start..end])),
            Self::File(file, _) => {
                let (mut file, mut bytes) = (file, vec![0; end - start]);
                file.seek(SeekFrom::Start(start as u64))?;
                file.read_exact(&mut bytes).map(|()| Cow::Owned(bytes))
            }
        }
    }
}
