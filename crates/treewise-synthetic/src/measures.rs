//! The error measures that every problem reports.

use treewise_graph::Forest;
use treewise_linalg::Matrix;
use treewise_linalg::internal::inverse;

/// How far an estimate is from the truth. Both measures run from 0 (exact) to 100.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Errors {
    /// The paper's e_W: how mixed the components still are.
    pub unmixing: f64,
    /// The paper's e_T for a tree, the share of true edges missed; or its e_C for clusters, the share of
    /// pairs that only one of the two clusterings joins.
    pub structure: f64,
}

impl Errors {
    pub(crate) const WORST: Self = Self { unmixing: 100.0, structure: 100.0 };
}

/// The measures mean something only for an invertible estimate of the right size.
pub(crate) fn is_comparable(unmixing: &Matrix, forest: &Forest, sources: usize) -> bool {
    [unmixing.rows(), unmixing.columns(), forest.nodes()] == [sources; 3]
        && inverse(unmixing).is_some()
}
