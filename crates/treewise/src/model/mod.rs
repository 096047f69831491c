//! A fitted model of any family, and the JSON file that holds it.

mod bands;
mod clean;
mod error;
mod estimates;
mod evaluate;
mod file;
mod filters;
mod findings;
mod json;
mod kinds;
mod room;
mod scores;
mod states;

pub use self::bands::BandLoss;
pub use self::clean::{CleanError, Cleaned};
pub(crate) use self::clean::{Manner, Removal};
pub use self::error::ModelFileError;
pub(crate) use self::estimates::Names;
pub(crate) use self::evaluate::lags_of;
pub use self::evaluate::{inputs_of, observations_of};
pub(crate) use self::file::{Candidate, FamilyScore};
pub use self::file::{ClassType, ModelFile};
pub(crate) use self::filters::{Cutoffs, subtract_average};
pub(crate) use self::findings::Findings;
pub use self::kinds::Model;
pub use self::scores::Scores;
