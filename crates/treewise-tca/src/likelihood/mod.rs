//! The densities of Bach and Jordan (2003), section 7, and what is fitted by their likelihood.

mod all_rows;
mod conditionals;
mod config;
mod density;
mod factor;
mod factors;
mod given;
mod held_out;
mod inference;
mod kernel;
mod loudness;
mod pass;
#[cfg(feature = "serde")]
mod record;
mod recording;
mod refine;
mod shared;
mod sizing;
mod walk;

pub use self::all_rows::{Aim, finish_on_all_rows};
pub use self::config::{DensityConfig, DensityModel};
pub use self::density::TcaDensity;
pub use self::given::separation_along;
pub use self::inference::Marginal;
pub use self::pass::{PassRequest, PassSums};
pub use self::recording::is_recording;
pub(crate) use self::refine::Refiner;
pub(crate) use self::shared::LoudnessFit;
pub(crate) use self::walk::LoudnessDensity;
#[cfg(feature = "serde")]
pub(crate) use self::walk::LoudnessRecord;
