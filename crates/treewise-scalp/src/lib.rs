//! What treewise knows of scalps and artefacts: bad channels and stretches, the fit of a dipole, and
//! the [`Kind`] of each component of a recording.
//!
//! The crate `treewise` applies all of it in every separation of a recording, and its model file
//! holds a [`Verdict`] on each component.
//!
//! ```
//! use treewise_scalp::Kind;
//!
//! let artefacts = Kind::ALL.iter().filter(|kind| kind.is_artefact()).map(|kind| kind.name());
//! assert!(artefacts.eq(["eye", "heart", "muscle", "line", "channel"]));
//! ```

mod bad_data;
mod dipole;
mod heartbeat;
mod hum;
mod montage;
mod names;
mod rules;
mod spectrum;
mod statistics;
mod verdict;

pub use dipole::Dipole;
pub use verdict::{Kind, Verdict};

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::bad_data::{BadData, Fault};
    pub use crate::hum::gather_hum;
    pub use crate::montage::{Electrode, Montage, seen_from_above};
    pub use crate::names::electrode;
    pub use crate::rules::{Evidence, of_groups};
    pub use crate::spectrum::MAINS;
}
