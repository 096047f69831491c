//! The files that a header names.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::IoError;
use crate::bytes::Bytes;

/// The folder of a header, and the companions that have been read from it.
pub(crate) struct Folder<'a> {
    /// Bytes that came from no file have no folder.
    header: Option<&'a Path>,
    pub(crate) opened: Vec<PathBuf>,
}

pub(super) fn fault(name: &str, cause: impl Into<String>) -> IoError {
    IoError::Companion { name: name.into(), cause: cause.into() }
}

impl<'a> Folder<'a> {
    pub(crate) fn of(header: Option<&'a Path>) -> Self {
        Self { header, opened: Vec::new() }
    }

    /// The regular file of this `name` beside the header. Any folders in the name are passed over,
    /// so a header cannot lead anywhere else.
    fn find(&self, name: &str) -> Option<PathBuf> {
        let last = Path::new(name.rsplit(['/', '\\', ':']).next()?).file_name()?;
        Some(self.header?.with_file_name(last)).filter(|path| path.is_file())
    }

    fn open(&mut self, path: PathBuf) -> Result<Bytes<'static>, IoError> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let bytes = File::open(&path).and_then(Bytes::of_file);
        let bytes = bytes.map_err(|error| fault(&name, format!("cannot be read: {error}")))?;
        self.opened.push(path);
        Ok(bytes)
    }

    /// The bytes of the companion of this `name`.
    pub(super) fn read(&mut self, name: &str) -> Result<Bytes<'static>, IoError> {
        let cause = match self.header {
            Some(_) => "is not in the header's folder; put it there",
            None => "cannot be found without the header's folder; give the header's path",
        };
        self.open(self.find(name).ok_or_else(|| fault(name, cause))?)
    }

    /// The bytes of the file that differs from the header only in its `extension`, if there is one.
    pub(super) fn read_twin(&mut self, extension: &str) -> Result<Option<Bytes<'static>>, IoError> {
        let twin = self.header.map(|header| header.with_extension(extension));
        twin.filter(|path| path.is_file()).map(|path| self.open(path)).transpose()
    }

    /// As [`Self::read`]. People rename a recording's files and leave the old names in its header,
    /// so the twin with this `extension` stands in for a missing companion, with a note.
    pub(super) fn read_or_twin(
        &mut self,
        name: &str,
        extension: &str,
        notes: &mut Vec<String>,
    ) -> Result<Bytes<'static>, IoError> {
        if self.find(name).is_none()
            && let Some(bytes) = self.read_twin(extension)?
        {
            notes.push(format!(
                "there is no {name:?}, so the .{extension} file of the header's own name was read"
            ));
            return Ok(bytes);
        }
        self.read(name)
    }
}
