//! BrainVision's Core Data Format: a header (`.vhdr`), markers (`.vmrk`) and samples (`.eeg`).

pub(crate) mod read;
mod sections;
pub(crate) mod write;

/// Whether a file that has this `start` is a header.
pub(crate) fn is_header(start: &[u8]) -> bool {
    let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let line = String::from_utf8_lossy(&line[..line.len().min(80)]).replace(['\u{feff}', ' '], "");
    line.starts_with("BrainVision") && line.contains("HeaderFile")
}
