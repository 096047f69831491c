//! Entropy and mutual information with exact gradients, and kernel density estimates.
//!
//! - [`Entropy`] estimates the entropy of one or two variables, by kernel density estimation or by
//!   the Gram-Charlier expansion, and the mutual information of every two columns of a table.
//! - [`Kgv`] is the kernel generalised variance, which measures dependence among any number.
//! - [`KernelDensity`] is the density itself, on a grid.
//!
//! All take time linear in the number of samples. Results are in nats.
//!
//! ```
//! use treewise_density::{Entropy, Matrix};
//!
//! // The first two columns lie on a circle: they are uncorrelated, yet dependent.
//! let x = Matrix::from_fn(2000, 3, |i, j| {
//!     let t = i as f64;
//!     [t.sin(), t.cos(), (t * 0.618_034).fract()][j]
//! });
//! let information = Entropy::kde().mutual_information_matrix(x.samples())?;
//! assert!(information[(0, 1)] > 0.4 && information[(0, 2)] < 0.02);
//! # Ok::<(), treewise_density::DensityError>(())
//! ```

mod entropy;
mod error;
mod kernel_density;
mod kgv;
mod standardised;

pub use entropy::Entropy;
pub use error::DensityError;
pub use kernel_density::{DensityGrid, KernelDensity};
pub use kgv::Kgv;
pub use treewise_linalg::{Matrix, Samples};

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::entropy::entropy_kernel;
    pub use crate::entropy::kernel::{EntropyKernel, GAUSSIAN_ENTROPY, Pair};
    pub use crate::kgv::feature_map;
    pub use crate::kgv::features::FeatureMap;
    pub use crate::kgv::variance::GeneralisedVariance;
}
