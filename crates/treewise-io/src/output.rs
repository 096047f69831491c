//! Output files, which are written whole or not at all.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The longest chain of symbolic links that is followed.
const MOST_LINKS: usize = 40;

/// Where `path` leads through any symbolic links. No file need be there yet.
fn destination(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path = path.parent().unwrap_or(Path::new("")).join(target);
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// A new file in the folder of `path`, which is removed when it is dropped.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    tempfile::Builder::new()
        .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))
}

/// Gives `file` the permissions of the `old` file, and its owner and group where that is allowed.
fn inherit(file: &File, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, but a member of a group may keep the group.
        let _ = fchown(file, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(file, None, Some(old.gid())));
    }
    if file.metadata()?.permissions() == old.permissions() {
        return Ok(());
    }
    file.set_permissions(old.permissions())
}

/// Fails if [`write_file`] could not write to `path`. It changes nothing, so call it before the work.
pub fn check_writable(path: &Path) -> io::Result<()> {
    let names_folder = path.as_os_str().to_string_lossy().ends_with(std::path::is_separator);
    match path.metadata() {
        _ if names_folder || path.is_dir() => {
            Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder; name a file"))
        }
        // Opening a pipe would wait for its reader.
        Ok(existing) if !existing.is_file() => Ok(()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => temporary_beside(&destination(path)?).map(drop).map_err(|error| {
            let kind = error.kind();
            io::Error::new(
                kind,
                format!("no file can be made in its folder ({kind}); choose another"),
            )
        }),
    }
}

/// Has `fill` write a new file, which then replaces the one at `path` and keeps its permissions. A
/// symbolic link stays a link. On failure nothing changes.
pub fn write_file<T, E: From<io::Error>>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<T, E>,
) -> Result<T, E> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // Renaming would replace a device or a pipe, instead of writing to it.
        return fill(&mut OpenOptions::new().write(true).open(path)?);
    }
    let path = destination(path)?;
    let file = temporary_beside(&path)?;
    if let Some(old) = &old {
        inherit(file.as_file(), old)?;
    }
    let mut writer = BufWriter::new(file);
    let result = fill(&mut writer)?;
    writer.into_inner().map_err(io::Error::from)?.persist(path).map_err(io::Error::from)?;
    Ok(result)
}
