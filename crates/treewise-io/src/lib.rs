//! Tables in and out: delimited text as people save it, and NumPy's `.npy`.
//!
//! ```
//! use treewise_io::ReadOptions;
//!
//! let text = "Readings, March\r\n\r\nleft;right\r\n1,5;2\r\n-0,25;3\r\n";
//! let loaded = ReadOptions::default().read_text(text.as_bytes())?;
//! assert_eq!(loaded.table.names(), ["left", "right"]);
//! assert!(loaded.table.numbers(0).unwrap().eq([1.5, -0.25]));
//! # Ok::<(), treewise_io::IoError>(())
//! ```

mod error;
mod npy;
mod pieces;
mod read;
mod text;
mod write;

pub use error::IoError;
pub use pieces::Pieces;
pub use read::{DecimalMark, Loaded, ReadOptions};
pub use treewise_prepare::{Column, Table};
pub use write::{TableFormat, write_file};
