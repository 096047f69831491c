//! Tables and recordings, in and out: delimited text as people save it, gzipped or not,
//! Parquet, Excel workbooks, NumPy's `.npy`, WAV, EDF, EDF+ and BDF, BrainVision, EEGLAB, FIF and WFDB.
//!
//! ```
//! use treewise_io::ReadOptions;
//!
//! let text = "Readings, March\r\n\r\nleft;right\r\n1,5;2\r\n-0,25;3\r\n";
//! let loaded = ReadOptions::default().read_bytes(text.as_bytes())?;
//! assert_eq!(loaded.table.names(), ["left", "right"]);
//! assert!(loaded.table.numbers(0).unwrap().eq([1.5, -0.25]));
//! # Ok::<(), treewise_io::IoError>(())
//! ```

mod bytes;
mod edf;
mod error;
mod formula;
mod gzip;
mod kind;
mod lab;
mod loaded;
mod npy;
mod options;
mod output;
mod parquet;
mod piece_writing;
mod pieces;
mod read;
mod saving;
mod text;
mod wav;
mod write;
mod xlsx;

pub use error::IoError;
pub use loaded::Loaded;
pub use options::{DecimalMark, ReadOptions};
pub use output::{check_writable, write_file};
pub use piece_writing::Survey;
pub use pieces::Pieces;
pub use saving::{Weights, WriteOptions};
pub use treewise_prepare::{Column, Span, Table};
pub use write::TableFormat;
