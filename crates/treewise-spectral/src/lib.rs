//! Stationary time series (Bach and Jordan 2003, section 8): their spectra, and their separation
//! by those alone, so that even Gaussian ones come apart.
//!
//! [`Periodogram`] estimates a [`Spectrum`]. [`SpectralConfig`] and [`SecondOrderConfig`] both fit a
//! [`Separation`].
//!
//! ```
//! use treewise_spectral::SpectralConfig;
//! use treewise_synthetic::ClusterProblem;
//!
//! let problem = ClusterProblem::stationary(&[2, 3], 4000, 0);
//! let model = SpectralConfig::default().fit(problem.data().samples())?;
//! let errors = problem.errors(model.unmixing(), model.forest());
//! assert!(errors.unmixing < 5.0 && errors.structure == 0.0);
//! # Ok::<(), treewise_spectral::SpectralError>(())
//! ```

mod alike;
mod bands;
mod bins;
mod contrast;
mod error;
mod fit;
mod lagged;
mod null;
mod periodogram;
mod pham;
mod recording;
mod second_order;
mod series;
mod smoothed;
mod spectrum;
mod window;

pub use error::SpectralError;
pub use fit::SpectralConfig;
pub use periodogram::Periodogram;
pub use second_order::{SecondOrder, SecondOrderConfig};
pub use series::Series;
pub use spectrum::Spectrum;
pub use treewise_tca::{
    Control, EdgePrior, Forest, Matrix, Samples, Separation, Structure, TcaConfig, TcaError,
    Warning,
};

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::bands::band_powers;
}
