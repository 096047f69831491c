//! Tree-structured statistical learning: from a named table to a model file, and from that to answers.
//!
//! A [`Spec`] says what to fit. [`fit()`] makes the model, and [`ask()`] puts a [`Question`] to it.
//!
//! ```
//! use treewise::prepare::{Column, Table};
//! use treewise::{ModelFile, Output, Question, Spec, ask, fit};
//!
//! let x: Vec<f64> = (0..400).map(|i| f64::from(i) / 100.0 - 2.0).collect();
//! let y = x.iter().map(|x| x.abs() + 0.1 * (1e4 * x * x).sin()).collect();
//! let table = Table::from_columns(vec![
//!     ("dose".into(), Column::Numbers(x)),
//!     ("response".into(), Column::Numbers(y)),
//! ])?;
//!
//! let model = fit(&Spec::prediction(["response"]).experts(2), &table)?;
//! println!("{}", model.summary());
//! let json = model.to_json(); // what the command line and Python save, and open
//!
//! let model = ModelFile::from_json(json.as_bytes())?;
//! let new = Table::from_columns(vec![("dose".into(), Column::Numbers(vec![-1.5]))])?;
//! let answer = ask(&model, &Question::predict([Output::Interval(0.9)]), &new)?.table()?;
//! assert_eq!(answer.names(), ["prediction", "lower", "upper"]);
//! assert!(answer.numbers(0).unwrap().all(|mean| (mean - 1.5).abs() < 0.05));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Spec::separation`] and [`Spec::density`] begin the other two tasks. The crate `treewise-io`
//! reads a [`Table`](prepare::Table) from a file.
//!
//! The families' own crates work on plain matrices, and are here as modules. All the features are on
//! by default. `tca` brings the modules `tca`, `density` and `graph`, `spectral`, `joint`, `rooms` and
//! `hme` the modules of those names, and `model-file` all that this page shows.

#[cfg(feature = "model-file")]
mod ask;
#[cfg(feature = "model-file")]
mod error;
#[cfg(feature = "model-file")]
mod explain;
#[cfg(feature = "model-file")]
mod fit;
#[cfg(feature = "model-file")]
mod matching;
#[cfg(feature = "model-file")]
mod model;
#[cfg(feature = "model-file")]
mod source;
#[cfg(feature = "model-file")]
pub mod spec;
#[cfg(feature = "model-file")]
mod summary;
#[cfg(feature = "model-file")]
mod warning;

pub use treewise_core::{Cancel, Control, DataError, FitReport, Progress, RunError, Samples, Stop};
#[cfg(feature = "tca")]
pub use treewise_density as density;
#[cfg(feature = "tca")]
pub use treewise_graph as graph;
#[cfg(feature = "hme")]
pub use treewise_hme as hme;
#[cfg(feature = "joint")]
pub use treewise_joint as joint;
pub use treewise_linalg::{Matrix, Whitening, WhiteningError};
pub use treewise_prepare as prepare;
#[cfg(feature = "rooms")]
pub use treewise_rooms as rooms;
#[cfg(feature = "model-file")]
pub use treewise_scalp as scalp;
#[cfg(feature = "spectral")]
pub use treewise_spectral as spectral;
#[cfg(feature = "tca")]
pub use treewise_tca as tca;

#[cfg(feature = "model-file")]
pub use crate::{
    ask::{Answer, Output, Question, ask, draw},
    error::Error,
    explain::Importance,
    fit::{Data, OnlineFit, fit, fit_with},
    matching::match_components,
    model::{
        BandLoss, CleanError, Cleaned, Model, ModelFile, ModelFileError, Scores, inputs_of,
        observations_of,
    },
    source::Source,
    spec::Spec,
    summary::Summary,
    warning::{Warning, WarningKind},
};

/// Plumbing for the command line and the Python package. It may change in any release.
#[cfg(feature = "model-file")]
#[doc(hidden)]
pub mod internal {
    pub use crate::explain::{Effect, Explainer, Grid, USUAL_LEVELS};
    pub use crate::fit::{Partitions, Reply, Request};
    pub use crate::model::ClassType;
    pub use crate::spec::internal::{Choice, Stated, Wording};
    pub use crate::summary::{describe_losses, describe_removal, scores_as_json, scores_in_words};
}
