//! Why a file cannot be read or written.

use treewise_prepare::PrepareError;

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
    /// An option for text was set for another kind of file.
    #[error(
        "the file is not text, so it has no encoding, separator, decimal mark or header to set"
    )]
    NotText,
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
        /// Its cells.
        cells: usize,
        /// The cells of the other lines.
        expected: usize,
    },
    /// A comma could be a decimal mark or could group thousands.
    #[error("the comma in {0:?} could mark decimals or thousands; name the decimal mark")]
    AmbiguousComma(String),
    /// The file is no `.npy` array that makes a table.
    #[error("cannot read the .npy array: {0}")]
    Npy(String),
    /// A path's extension names no format that can be written.
    #[error("cannot tell a format from {0:?}; end the name in .csv, .tsv, .txt or .npy")]
    Extension(String),
}
