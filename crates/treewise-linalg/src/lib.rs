//! The linear algebra under treewise: a plain [`Matrix`], and [`Whitening`] that finds the rank
//! of the data whatever its units.
//!
//! ```
//! use treewise_linalg::{Matrix, Whitening};
//!
//! // The third column is the sum of the other two, in other units.
//! let x = Matrix::from_fn(100, 3, |i, j| {
//!     let (a, b) = ((i as f64).sin(), (i as f64 * 0.3).cos());
//!     [a, b, 1e-9 * (a + b)][j]
//! });
//! let whitening = Whitening::fit(x.samples())?;
//! assert_eq!(whitening.rank(), 2);
//! assert_eq!(whitening.transform(x.samples())?.columns(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod affine;
mod decompose;
mod determinant;
mod elementary;
#[cfg(feature = "fourier")]
mod fourier;
mod joint_diagonal;
mod lanes;
mod lbfgs;
mod leading;
mod matmul;
mod matrix;
mod moments;
mod pairs;
mod portable;
mod principal;
mod products;
mod residuals;
mod rounding;
mod semidefinite;
mod signals;
mod strips;
mod whitening;

pub use matrix::Matrix;
pub use treewise_core::{DataError, Samples};
pub use whitening::{Whitening, WhiteningError};

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use pulp::{self, Simd};
    pub use treewise_core::internal::{SortByNumber, filled, map_indices, ordered_sum};

    pub use crate::affine::{map_rows, map_to_signals};
    pub use crate::decompose::{
        cholesky_inverse, cholesky_log_det, inverse, log_abs_det, nearest_orthogonal,
        random_orthogonal, rotation, symmetric_eigen,
    };
    pub use crate::determinant::Determinant;
    pub use crate::dispatch;
    pub use crate::elementary::{exp, larger, ln, smaller};
    #[cfg(feature = "fourier")]
    pub use crate::fourier::FourierPlanner;
    pub use crate::joint_diagonal::{JointDiagonal, joint_diagonalise};
    pub use crate::lanes::{Isa, Lanes, called_once, lanes, lanes_mut};
    pub use crate::lbfgs::{Lbfgs, NoProgress, Objective};
    pub use crate::matrix::{add_scaled, dot, normalise, threaded_product};
    pub use crate::moments::covariance;
    pub use crate::pairs::{map_pairs, pairs};
    pub use crate::products::{add_combinations, add_inner_products, combine};
    pub use crate::residuals::{Regressions, subtract_squares};
    pub use crate::semidefinite::Semidefinite;
    pub use crate::signals::{BLOCK, Block, PAD, Signals};
    pub use crate::strips::{
        STRIP, STRIP_PAD, Strip, add_weighted_gram, add_weighted_sums, combine_strips, strip_dot,
    };
    pub use crate::whitening::whiten;
}
