//! Problems with known answers for the experiments of Bach and Jordan (2003), and the error
//! measures of their section 9; and the robot arm of Jordan (1994).
//!
//! The papers give no generators. These are set so that plain ICA and least squares score about as
//! they do there.
//!
//! ```
//! use treewise_synthetic::TreeProblem;
//!
//! let problem = TreeProblem::generate(5, 1000, 0);
//! let errors = problem.errors(problem.unmixing(), problem.forest());
//! assert!(errors.unmixing < 1e-9 && errors.structure == 0.0);
//! ```

mod arm;
mod assignment;
mod clusters;
mod draw;
mod network;
mod tree;

pub use arm::ArmProblem;
pub use clusters::ClusterProblem;
pub use network::DensityProblem;
pub use tree::TreeProblem;

use treewise_graph::Forest;
use treewise_linalg::Matrix;
use treewise_linalg::internal::inverse;

/// How far an estimate is from the truth. Both measures run from 0 (exact) to 100.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Errors {
    /// The paper's e_W: how mixed the components still are.
    pub unmixing: f64,
    /// Its e_T for a tree, the share of true edges missed; or its e_C for clusters, the share of
    /// pairs that only one of the two clusterings joins.
    pub structure: f64,
}

impl Errors {
    const WORST: Self = Self { unmixing: 100.0, structure: 100.0 };
}

/// The measures mean something only for an invertible estimate of the right size.
fn is_comparable(unmixing: &Matrix, forest: &Forest, sources: usize) -> bool {
    [unmixing.rows(), unmixing.columns(), forest.nodes()] == [sources; 3]
        && inverse(unmixing).is_some()
}
