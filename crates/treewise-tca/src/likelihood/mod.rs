//! The densities of Bach and Jordan (2003), section 7, and what is fitted by their likelihood.

mod config;
mod density;
mod factor;
mod inference;
mod joint;
mod kernel;
#[cfg(feature = "serde")]
mod record;
mod refine;
mod sizing;

pub use self::config::{DensityConfig, DensityModel};
pub use self::density::TcaDensity;
pub use self::inference::Marginal;
pub(crate) use self::refine::refine;
