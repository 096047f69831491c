//! Tree-dependent component analysis (Bach and Jordan 2003): unmix signals whose sources may depend
//! on each other, and find the forest that ties them. Plain ICA is here too.
//!
//! [`TcaConfig`] and [`IcaConfig`] both fit a [`Separation`]. The default feature `refine` adds
//! refinement by likelihood, `DensityConfig`, which fits a density on the components, and
//! `StatesConfig`, which fits several separations with a Markov chain between them.
//!
//! ```
//! use treewise_tca::{Matrix, TcaConfig};
//!
//! // Two sources that lie on a circle, and a third that has nothing to do with them.
//! let sources = Matrix::from_fn(2000, 3, |i, j| {
//!     let t = i as f64;
//!     [t.sin(), t.cos(), (t * 0.618_034).fract()][j]
//! });
//! let mixing = Matrix::from_fn(3, 3, |i, j| 1.0 / (1 + i + 2 * j) as f64);
//! let x = &sources * &mixing;
//!
//! let model = TcaConfig::default().fit(x.samples())?;
//! assert_eq!(model.forest().edges().len(), 1);
//! let components = model.transform(x.samples())?;
//! assert_eq!(components.columns(), 3);
//! # Ok::<(), treewise_tca::TcaError>(())
//! ```

mod common;
mod config;
mod contrast;
mod diagnose;
mod error;
mod finish;
mod fit;
mod groups;
mod ica;
mod iterations;
#[cfg(feature = "refine")]
mod likelihood;
mod likeness;
#[cfg(feature = "serde")]
mod record;
mod score;
mod search;
mod separation;
mod sources;
mod spikes;
mod stability;
#[cfg(feature = "refine")]
mod states;
mod warning;
mod white;

pub use config::{BuiltinContrast, Start, Structure, TcaConfig};
pub use contrast::Contrast;
pub use error::TcaError;
pub use ica::{Ica, IcaConfig};
#[cfg(feature = "refine")]
pub use likelihood::{DensityConfig, DensityModel, Marginal, TcaDensity};
pub use likeness::Likeness;
pub use search::Search;
pub use separation::{Refinement, Separation, Stability};
#[cfg(feature = "refine")]
pub use states::{States, StatesConfig};
pub use treewise_core::{Cancel, Control, FitReport, Samples, Stop};
pub use treewise_density::{Entropy, Kgv};
pub use treewise_graph::{EdgePrior, Forest};
pub use treewise_linalg::Matrix;
pub use warning::Warning;

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::common::Common;
    pub use crate::config::{common_of, has_start, iteration_limit};
    pub use crate::finish::finish_independent;
    pub use crate::fit::{Method, fit_white};
    pub use crate::groups::Measure;
    pub use crate::iterations::Iterations;
    #[cfg(feature = "refine")]
    pub use crate::likelihood::{
        Aim, PassRequest, PassSums, finish_on_all_rows, is_recording, separation_along,
    };
    #[cfg(feature = "refine")]
    pub use crate::sources::{Goal, InverseHessian, Likelihood, Pass, SourceModel, Unmixing};
    pub use crate::stability::matches;
    pub use crate::white::{MOST_COMPONENTS, White, check_shape};
}
