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

mod blocks;
mod cart;
mod coefficients;
mod config;
mod conformal;
mod custom;
mod em;
mod error;
mod fit;
mod gaps;
mod information;
mod kinds;
mod marginal;
mod markov;
mod mixture;
mod model;
mod node;
mod normals;
mod observations;
mod online;
mod partitions;
mod predict;
mod problem;
#[cfg(feature = "serde")]
mod record;
mod scaling;
mod split;
mod summary;
mod sweep;
mod tree;
mod warning;

pub use coefficients::{Coefficient, NoErrors, Term};
pub use config::{EarlyStopping, HmeConfig, Shape, Size};
pub use custom::{CustomExpert, CustomHme};
pub use error::HmeError;
pub use kinds::{Experts, Gates};
pub use markov::{Filter, Filtered, MarkovTree};
pub use mixture::{Covariance, Mixture, MixtureConfig};
pub use model::{Hme, TreeNode};
pub use observations::{Family, Inputs, Observations};
pub use online::Online;
pub use partitions::Sums;
pub use predict::Predictive;
pub use summary::{Optimum, Score, Summary};
pub use treewise_core::{Cancel, Control, FitReport, Samples, Stop};
pub use treewise_linalg::Matrix;
pub use warning::Warning;

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::cart::Cart;
    pub use crate::fit::epochs;
    pub use crate::marginal::log_sum;
}
