//! Why a file cannot be read or written.

use treewise_prepare::PrepareError;
use treewise_prepare::internal::{printable, quoted};

/// The most columns that a table may have.
pub(crate) const MOST_COLUMNS: usize = 1 << 20;

/// Why a file cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IoError {
    /// The system refused.
    #[error(transparent)]
    System(#[from] std::io::Error),
    /// What was read is no table.
    #[error(transparent)]
    Table(#[from] PrepareError),
    /// One of several files is at fault.
    #[error("{path}: {1}", path = printable(.0))]
    InFile(String, Box<IoError>),
    /// No encoding has this name.
    #[error("there is no encoding {0:?}; try utf-8, utf-16le or windows-1252")]
    UnknownEncoding(String),
    /// The bytes are not text in the encoding.
    #[error(
        "the file is not {0} text; if it is a table, name its encoding, such as windows-1252 or utf-16le"
    )]
    Encoding(&'static str),
    /// The separator is not one ASCII character.
    #[error("the separator must be one ASCII character, not {0:?}")]
    Separator(char),
    /// An option was set that this kind of file has no use for.
    #[error("this kind of file has no {0} to set; leave that option out")]
    NoSuchOption(&'static str),
    /// There is nothing below the header.
    #[error("the file has no rows of data")]
    NoRows,
    /// A row has the wrong number of cells.
    #[error(
        "line {line} has {cells} cells where most lines have {expected}; correct or delete it, or name the separator"
    )]
    Ragged {
        /// The line, from 1.
        line: usize,
        /// The cells on that line.
        cells: usize,
        /// The cells of the other lines.
        expected: usize,
    },
    /// The row on this line opens a quotation that runs to the end of the file.
    #[error(
        "the row on line {0} opens a quotation that never closes; close it, or delete the mark"
    )]
    OpenQuote(usize),
    /// A comma or a point could be a decimal mark, or could group thousands.
    #[error("the {mark} in {0:?} could mark decimals or thousands; name the decimal mark", mark = if .0.contains(',') { "comma" } else { "point" })]
    AmbiguousComma(String),
    /// The file is no `.npy` array that makes a table.
    #[error("cannot read the .npy array: {}", printable(.0))]
    Npy(String),
    /// The file is no sound EDF or BDF recording.
    #[error("cannot read the recording: {0}; copy or export it again")]
    Edf(String),
    /// The file is no sound recording of a laboratory's format.
    #[error("cannot read the {format} recording: {}", printable(.reason))]
    #[non_exhaustive]
    Recording {
        /// The format's name.
        format: &'static str,
        /// What is wrong, and the cure.
        reason: String,
    },
    /// A file that a header names is missing, short or damaged.
    #[error("its companion {name:?} {cause}")]
    #[non_exhaustive]
    Companion {
        /// The name in the header.
        name: String,
        /// What is wrong, and the cure.
        cause: String,
    },
    /// A file of positions is of no use.
    #[error(
        "cannot take positions from it: {0}; give a .locs file, or a table of name, x, y and z"
    )]
    Positions(String),
    /// The file is no WAV audio that can be read.
    #[error("cannot read the audio: {0}; save it again as PCM WAV")]
    Wav(String),
    /// The file is no sound Parquet table.
    #[error("cannot read the file as Parquet: {}; copy or save it again", printable(.0))]
    Parquet(String),
    /// The file is no sound workbook.
    #[error("cannot read the file as an .xlsx workbook: {}; save it again, or as CSV", printable(.0))]
    Workbook(String),
    /// A workbook has no sheet of this name.
    #[error("there is no sheet {name:?}; the sheets are {}", quoted(.known))]
    Sheet {
        /// The name asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// The rate that was given is not the file's own.
    #[error("the file holds {0}; give one of its rates, or none")]
    OtherRate(String),
    /// Files that belong together differ in their rate.
    #[error("the files are sampled at {0} Hz and at {1} Hz; resample them to one rate")]
    MixedRates(f64, f64),
    /// The columns that were named are not sampled at one rate.
    #[error("the columns differ in their sampling rate: {0}; use those of one rate")]
    MixedColumns(String),
    /// The file is of a known format that is not read.
    #[error("the file is {format}, which treewise does not read; {cure}")]
    #[non_exhaustive]
    Foreign {
        /// The format's name.
        format: &'static str,
        /// How to bring the data in.
        cure: &'static str,
    },
    /// A pipe, a device or a folder was to be read in pieces.
    #[error(
        "a pipe cannot be read in pieces, since that takes several passes; save the data to a regular file first"
    )]
    NotAFile,
    /// The table has this many columns, which is past the limit.
    #[error(
        "the table has {0} columns, past the limit of {MOST_COLUMNS}; if it is transposed, save it with a row for each sample"
    )]
    TooWide(usize),
    /// A recording cannot be written without its rate.
    #[error("this format needs the sampling rate; give it, or write a table")]
    NoRate,
    /// The format cannot hold the table.
    #[error("cannot write this format: {0}")]
    Unwritable(String),
    /// A path's extension names no format that can be written.
    #[error(
        "cannot write {0:?}; end the name in .csv, .tsv, .txt, .csv.gz, .parquet, .npy, .wav, .edf, .bdf, .vhdr or .set"
    )]
    Extension(String),
}
