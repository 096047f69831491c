//! Hierarchical mixtures of experts (Jordan 1994) and Gaussian mixtures, fitted by EM.
//!
//! A tree of softmax gates shares each row among generalised linear experts, so that one fit gives
//! a whole predictive distribution. [`HmeConfig`] fits an [`Hme`], or to sequences a
//! [`MarkovTree`], and [`MixtureConfig`] a [`Mixture`]. Both can also fit [`Online`], or to
//! partitions by their [`Sums`].
//!
//! ```
//! use treewise_hme::{HmeConfig, Matrix, Observations};
//!
//! let x = Matrix::from_fn(400, 1, |i, _| i as f64 / 100.0 - 2.0);
//! let y = Matrix::from_fn(400, 1, |i, _| x[(i, 0)].abs() + 0.1 * ((i * i) as f64).sin());
//! let model = HmeConfig::default().fit(Observations::new(x.samples(), y.samples()))?;
//!
//! let at = Matrix::from_vec(vec![-1.5], 1, 1)?;
//! assert!((model.mean(at.samples())?[(0, 0)] - 1.5).abs() < 0.05);
//! let band = model.quantiles(at.samples(), &[0.05, 0.95])?;
//! assert!(band[(0, 1)] - band[(0, 0)] < 0.4);
//! # Ok::<(), treewise_hme::HmeError>(())
//! ```

// The layers, from the bottom up. Each uses only those before it in this list.
//
// base       blocks of rows, units, and other types that know nothing of trees
// nodes      gates and experts
// family     one description for each family of distributions
// data       the user's rows, checked and standardised
// engine     EM on one tree
// sequences  the E-step of Markov trees
// search     starts, growth, averaging, and the choice of a size
// predict    fitted models: prediction and inference
// fit        the ways to fit: in one batch, around a stack, on-line, in partitions
// record     the saved form of a model
mod base;
mod data;
mod engine;
mod family;
mod fit;
mod nodes;
mod predict;
#[cfg(feature = "serde")]
mod record;
mod search;
mod sequences;

pub use base::covariance::Covariance;
pub use base::summary::{Criterion, NoErrors, Optimum, Score, SizeTest, Summary};
pub use base::term::Term;
pub use data::error::HmeError;
pub use data::observations::{Inputs, Observations};
pub use data::warning::Warning;
pub use family::Family;
pub use fit::custom::CustomHme;
pub use fit::mixture::MixtureConfig;
pub use fit::online::Online;
pub use fit::partitions::Sums;
pub use nodes::custom::CustomExpert;
pub use nodes::kinds::{Experts, Gates};
pub use predict::coefficients::Coefficient;
pub use predict::filter::{Filter, Filtered};
pub use predict::markov_tree::MarkovTree;
pub use predict::mixture::Mixture;
pub use predict::model::{Hme, TreeNode};
pub use predict::predictive::Predictive;
pub use search::config::{EarlyStopping, HmeConfig};
pub use search::shape::{Shape, Size};
pub use treewise_core::{Cancel, Control, FitReport, Samples, Stop};
pub use treewise_linalg::Matrix;

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::base::lag::Lag;
    pub use crate::base::probability::log_sum;
    pub use crate::fit::experts::epochs;
    pub use crate::fit::stacked::{
        LEAST_STACKED_ROWS, MOST_STACKED_CLASSES, MOST_STACKED_TARGETS, Stacked, Stacking,
    };
    pub use crate::search::cart::Cart;
}
