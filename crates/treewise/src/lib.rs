//! Tree-structured statistical learning. This crate gathers the treewise crates under one name,
//! and holds the model file that they share with the command line.
//!
//! ```
//! use treewise::tca::TcaConfig;
//! use treewise::{Matrix, Model, ModelFile};
//!
//! let x = Matrix::from_fn(1000, 2, |i, j| (i as f64).sin() + (j as f64 + 1.0) * (i % 7) as f64);
//! let separation = TcaConfig::default().fit(x.samples())?;
//!
//! let file = ModelFile::new(vec!["left".into(), "right".into()], Model::Separation(separation))?;
//! assert_eq!(ModelFile::from_json(file.to_json().as_bytes())?, file);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! All the features are on by default. `tca` brings the modules `tca`, `density` and `graph`,
//! `spectral` and `hme` the modules of those names, and `model-file` the model file.

#[cfg(feature = "model-file")]
mod clean;
#[cfg(feature = "model-file")]
mod estimates;
#[cfg(feature = "model-file")]
mod model_file;
#[cfg(feature = "model-file")]
mod scores;

#[cfg(feature = "model-file")]
pub use clean::{CleanError, Cleaned};
#[cfg(feature = "model-file")]
pub use model_file::{Model, ModelFile, ModelFileError};
#[cfg(feature = "model-file")]
pub use scores::{Scores, inputs_of, observations_of};
pub use treewise_core::{Cancel, Control, DataError, FitReport, Progress, RunError, Samples, Stop};
#[cfg(feature = "tca")]
pub use treewise_density as density;
#[cfg(feature = "tca")]
pub use treewise_graph as graph;
#[cfg(feature = "hme")]
pub use treewise_hme as hme;
pub use treewise_linalg::{Matrix, Whitening, WhiteningError};
pub use treewise_prepare as prepare;
#[cfg(feature = "spectral")]
pub use treewise_spectral as spectral;
#[cfg(feature = "tca")]
pub use treewise_tca as tca;
