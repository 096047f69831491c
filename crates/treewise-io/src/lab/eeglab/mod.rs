//! EEGLAB's `.set`: a structure in a MAT-file of level 5, with its samples inside or in an `.fdt`.
//!
//! The crate matfile is not used, since it reads no structures, cells or text.

mod mat_read;
mod mat_write;
pub(crate) mod read;
pub(crate) mod value;
pub(crate) mod write;

use crate::IoError;

/// How a MAT-file of level 5 begins.
pub(crate) const MAGIC: &[u8] = b"MATLAB 5.0 MAT";

fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Recording { format: "EEGLAB", reason: reason.into() })
}
