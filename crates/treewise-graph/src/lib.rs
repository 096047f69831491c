//! Forests over variables, and the ways of choosing one: the maximum-weight forest under a prior,
//! Chow-Liu trees of discrete and Gaussian data, and average linkage. Sum-product infers on them.
//!
//! ```
//! use treewise_graph::{EdgePrior, Matrix, max_weight_forest};
//!
//! // Mutual information between four variables. The last depends on none of the others.
//! let information = Matrix::from_fn(4, 4, |u, v| match (u.min(v), u.max(v)) {
//!     (0, 1) => 0.5,
//!     (1, 2) => 0.4,
//!     (0, 2) => 0.2,
//!     _ => 0.001,
//! });
//! let forest = max_weight_forest(&information, &EdgePrior::bic(1.0, 1000))?;
//! assert_eq!(forest.edges(), [(0, 1), (1, 2)]);
//! assert_eq!(forest.groups(), [0, 0, 0, 1]);
//! # Ok::<(), treewise_graph::GraphError>(())
//! ```

mod discrete;
mod error;
mod forest;
mod gaussian;
mod greedy;
mod linkage;
mod prior;
mod sum_product;

pub use discrete::DiscreteDependence;
pub use error::GraphError;
pub use forest::{Forest, RootedForest};
pub use gaussian::GaussianTree;
pub use greedy::max_weight_forest;
pub use linkage::average_linkage;
pub use prior::EdgePrior;
pub use sum_product::{Beliefs, sum_product};
pub use treewise_linalg::{Matrix, Samples};

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::greedy::greedy_forest;
    pub use crate::prior::check_prior;
}
