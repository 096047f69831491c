//! Telling the kind of a file from its first bytes.

use std::path::Path;

use crate::edf::header::Depth;
use crate::lab::{brainvision, eeglab, fif};
use crate::{IoError, gzip, npy, parquet, wav, xlsx};

/// A kind of file that can be read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Text,
    Gzip,
    Parquet,
    Workbook,
    Array,
    Audio,
    Edf(Depth),
    BrainVision,
    Eeglab,
    Fif,
    /// Only its extension tells it.
    Wfdb,
}

const AS_WAV: &str = "convert it to PCM WAV, as with `ffmpeg -i FILE out.wav`";
const AS_PARTS: &str =
    "cut it into PCM WAV files of under 4 GB, as with `ffmpeg -i FILE -t 3600 out.wav`";
const BY_MNE: &str = "read it with MNE, and save it as FIF or give it to treewise in Python";
const BY_HEADER: &str = "give its header, which ends in .vhdr, .set or .hea";
const AS_CSV: &str = "save it as CSV, as with pandas' `to_csv`";
const AS_NPY: &str = "save one array of it with `numpy.save`";
const AS_XLSX: &str = "save it as .xlsx without a password, or as CSV";
const UNPACKED: &str = "unpack it first";

/// A format that is not read: where its signature starts, the signature, its name, and the way in.
struct Foreign(usize, &'static [u8], &'static str, &'static str);

const BINARY: [Foreign; 39] = [
    Foreign(0, b"RF64", "RF64 audio", AS_PARTS),
    Foreign(0, b"BW64", "BW64 audio", AS_PARTS),
    Foreign(0, b"riff\x2e\x91", "Wave64 audio", AS_PARTS),
    Foreign(0, b"RIFX", "big-endian WAV (RIFX) audio", AS_WAV),
    Foreign(0, b"fLaC", "FLAC audio", AS_WAV),
    Foreign(0, b"OggS", "Ogg audio", AS_WAV),
    Foreign(0, b"ID3", "MP3 audio", AS_WAV),
    Foreign(0, b"\xff\xfb", "MP3 audio", AS_WAV),
    Foreign(0, b"\xff\xf3", "MP3 audio", AS_WAV),
    Foreign(0, b"\xff\xf1", "AAC audio", AS_WAV),
    Foreign(8, b"AIF", "AIFF audio", AS_WAV),
    Foreign(4, b"ftyp", "MP4 or M4A media", AS_WAV),
    Foreign(0, b"\x1a\x45\xdf\xa3", "Matroska or WebM media", AS_WAV),
    Foreign(0, b"caff", "CAF audio", AS_WAV),
    Foreign(0, b".snd", "AU audio", AS_WAV),
    Foreign(0, b"GDF ", "a GDF recording", BY_MNE),
    Foreign(
        0,
        b"XDF:",
        "an XDF recording",
        "read a stream with pyxdf, make it an MNE RawArray, and save that as FIF",
    ),
    Foreign(0, b"\x89HDF", "HDF5", AS_NPY),
    Foreign(0, b"CDF", "NetCDF", AS_NPY),
    Foreign(0, b"PARE\x15", "encrypted Parquet", "save it without encryption"),
    Foreign(0, b"ARROW1", "Arrow or Feather", AS_CSV),
    Foreign(0, b"FEA1", "Feather", AS_CSV),
    Foreign(0, b"SQLite format", "an SQLite database", AS_CSV),
    Foreign(0, b"\x80\x02", "a Python pickle", AS_CSV),
    Foreign(0, b"\x80\x03", "a Python pickle", AS_CSV),
    Foreign(0, b"\x80\x04", "a Python pickle", AS_CSV),
    Foreign(0, b"\x80\x05", "a Python pickle", AS_CSV),
    Foreign(0, b"$FL", "an SPSS file", AS_CSV),
    Foreign(0, b"<stata_dta>", "a Stata file", AS_CSV),
    Foreign(12, b"\xc2\xea\x81\x60", "a SAS file", AS_CSV),
    Foreign(0, b"\xd0\xcf\x11\xe0", "an .xls or encrypted Excel workbook", AS_XLSX),
    Foreign(30, b"mimetypeapplication/vnd.oasis", "an OpenDocument (.ods) file", AS_XLSX),
    Foreign(0, b"BZh", "compressed with bzip2", UNPACKED),
    Foreign(0, b"\xfd7zXZ", "compressed with xz", UNPACKED),
    Foreign(0, b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACKED),
    Foreign(0, b"7z\xbc\xaf", "a 7z archive", UNPACKED),
    Foreign(257, b"ustar", "a tar archive", UNPACKED),
    Foreign(0, b"\x89PNG", "a PNG image", "give a table or a recording"),
    Foreign(0, b"\xff\xd8\xff", "a JPEG image", "give a table or a recording"),
];
/// No table begins with one of these.
const READABLE: [Foreign; 12] = [
    Foreign(0, b"MATLAB 7.3 MAT", "a MATLAB or EEGLAB file of version 7.3", BY_MNE),
    Foreign(0, b"Brain Vision Data Exchange", "the markers of a BrainVision recording", BY_HEADER),
    Foreign(0, b"BrainVision Data Exchange", "the markers of a BrainVision recording", BY_HEADER),
    Foreign(0, b"%PDF-", "a PDF document", "copy its table into a CSV file"),
    Foreign(0, b"<?xml", "XML", AS_CSV),
    Foreign(0, b"<!DOCTYPE", "HTML", AS_CSV),
    Foreign(0, b"<html", "HTML", AS_CSV),
    Foreign(0, b"{\"", "JSON", AS_CSV),
    Foreign(0, b"{\n", "JSON", AS_CSV),
    Foreign(0, b"[{", "JSON", AS_CSV),
    Foreign(0, b"[\n", "JSON", AS_CSV),
    Foreign(
        0,
        b"version https://git-lfs",
        "a Git LFS pointer",
        "fetch the data with `git lfs pull`",
    ),
];

/// A table's header may begin as a short signature does, but it is text.
fn is_text(start: &[u8]) -> bool {
    start.iter().take(512).all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

/// The error for a file of a known format that is not read.
fn foreign(start: &[u8]) -> Option<IoError> {
    let is_binary = !is_text(start) || start.starts_with(b"BZh91AY&SY");
    let mut known = BINARY.iter().filter(|_| is_binary).chain(&READABLE);
    let &Foreign(_, _, format, cure) = known.find(|&&Foreign(at, signature, ..)| {
        start.get(at..).is_some_and(|rest| rest.starts_with(signature))
    })?;
    Some(IoError::Foreign { format, cure })
}

/// The error for a format with no signature, which only the extension of its `path` tells.
pub(crate) fn foreign_by_extension(path: &Path) -> Option<IoError> {
    let (format, cure) = match path.extension()?.to_str()?.to_lowercase().as_str() {
        "dat" if path.with_extension("hea").exists() => ("the data of a WFDB recording", BY_HEADER),
        "eeg" if path.with_extension("vhdr").exists() => {
            ("the data of a BrainVision recording", BY_HEADER)
        }
        "eeg" => ("a Nihon Kohden recording, or BrainVision data without its header", BY_MNE),
        "fdt" => ("the data of an EEGLAB recording", BY_HEADER),
        "cnt" => ("a CNT recording", BY_MNE),
        "mat" => ("a MATLAB file", AS_NPY),
        "dta" => ("a Stata file", AS_CSV),
        "mp3" => ("MP3 audio", AS_WAV),
        "raw" | "pcm" | "bin" => {
            ("raw binary data", "read it with `numpy.fromfile`, and save it as .npy")
        }
        _ => return None,
    };
    Some(IoError::Foreign { format, cure })
}

impl Kind {
    pub(crate) fn of(start: &[u8]) -> Result<Self, IoError> {
        Ok(match Depth::of(start) {
            Some(depth) => Self::Edf(depth),
            None if start.starts_with(gzip::MAGIC) => Self::Gzip,
            None if start.starts_with(parquet::MAGIC) && !is_text(start) => Self::Parquet,
            None if start.starts_with(npy::MAGIC) => Self::Array,
            None if wav::is_wav(start) => Self::Audio,
            None if brainvision::is_header(start) => Self::BrainVision,
            None if start.starts_with(eeglab::MAGIC) => Self::Eeglab,
            None if start.starts_with(fif::MAGIC) => Self::Fif,
            None => match foreign(start) {
                Some(error) => return Err(error),
                None if start.starts_with(xlsx::MAGIC) => Self::Workbook,
                None => Self::Text,
            },
        })
    }
}
