//! From a table of named columns to the numbers that a model takes.
//!
//! ```
//! use treewise_prepare::{Column, Selection, Table};
//!
//! let table = Table::from_columns(vec![
//!     ("day".into(), Column::Text(vec!["Mon".into(), "Tue".into(), "Wed".into()])),
//!     ("a".into(), Column::Numbers(vec![1.0, 4.0, 2.0])),
//!     ("b".into(), Column::Numbers(vec![0.5, f64::NAN, 0.1])),
//! ])?;
//! let prepared = Selection::default().drop_missing(true).apply(&table)?;
//! assert_eq!(prepared.names(), ["a", "b"]);
//! assert_eq!(prepared.samples().rows(), 2);
//! # Ok::<(), treewise_prepare::PrepareError>(())
//! ```

mod dates;
mod design;
mod difference;
mod encoded;
mod error;
mod filter;
mod gaps;
mod levels;
mod note;
mod roles;
mod selection;
mod spans;
mod table;
mod timing;

pub use design::{Design, Part};
pub use difference::{Change, Difference};
pub use encoded::Encoded;
pub use error::PrepareError;
pub use filter::HighPass;
pub use gaps::Gaps;
pub use note::Note;
pub use roles::{Classes, Roles};
pub use selection::{Prepared, Selection};
pub use spans::Span;
pub use table::{Column, Place, Table};

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::levels::is_absent;
    pub use crate::note::trends;
    pub use crate::spans::padding;
}
