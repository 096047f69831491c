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

mod annotation;
mod calendar;
mod column;
mod dates;
mod decode;
mod design;
mod difference;
mod encoded;
mod error;
mod events;
mod filter;
mod gaps;
mod inputs;
mod join;
mod lags;
mod levels;
mod names;
mod note;
mod numeral;
mod place;
mod roles;
mod rows;
mod selection;
mod sensor;
mod spans;
mod spelling;
mod table;
mod timing;
mod trends;
mod units;
mod variable;
mod wild;
mod words;

pub use annotation::Event;
pub use column::Column;
pub use design::{Design, Part};
pub use difference::{Change, Difference};
pub use encoded::Encoded;
pub use error::PrepareError;
pub use filter::HighPass;
pub use gaps::Gaps;
pub use note::{Note, WildCell};
pub use place::Place;
pub use roles::{Classes, Roles};
pub use selection::{Prepared, Selection};
pub use sensor::{ChannelType, Sensor};
pub use spans::Span;
pub use table::Table;

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::column::Channel;
    pub use crate::events::is_event_name;
    pub use crate::filter::{Filter, FilterStream};
    pub use crate::inputs::Coding;
    pub use crate::lags::LaggedInput;
    pub use crate::levels::is_absent;
    pub use crate::numeral::Numeral;
    pub use crate::spans::padding;
    pub use crate::spelling::{Spelling, Style};
    pub use crate::trends::trends;
    pub use crate::units::{is_unit, unit_factor};
    pub use crate::words::{printable, quoted};
}
