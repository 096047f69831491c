//! PhysioNet's WFDB: a header (`.hea`), files of signals, and annotations (`.atr`).

mod annotations;
mod header;
mod packing;
pub(crate) mod read;

use crate::IoError;

/// A header has no signature, so only its extension tells it.
pub(crate) fn is_header(path: &std::path::Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("hea"))
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Recording { format: "WFDB", reason: reason.into() })
}
