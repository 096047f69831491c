//! Why a forest cannot be built.

use treewise_linalg::{DataError, Matrix};

/// Why a forest cannot be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// The data is empty or not finite.
    #[error(transparent)]
    Data(#[from] DataError),
    /// A node is out of range.
    #[error("there is no node {node} among {nodes}; nodes count from 0")]
    Node {
        /// The node named.
        node: usize,
        /// The number of nodes.
        nodes: usize,
    },
    /// An edge closes a cycle, or repeats another.
    #[error("edge ({0}, {1}) closes a cycle; a forest has at most one path between two nodes")]
    Cycle(usize, usize),
    /// A matrix has the wrong shape.
    #[error(
        "the matrix is {rows} by {columns}; it needs a row and a column for each of {nodes} nodes"
    )]
    Shape {
        /// The rows of the matrix.
        rows: usize,
        /// The columns of the matrix.
        columns: usize,
        /// The number of nodes.
        nodes: usize,
    },
    /// A matrix is not symmetric, or holds NaN.
    #[error("entries ({0}, {1}) and ({1}, {0}) differ or are NaN; give a symmetric matrix")]
    Asymmetric(usize, usize),
    /// A covariance is singular or indefinite.
    #[error("the covariance is not positive definite; drop constant or dependent variables")]
    Covariance,
    /// A prior is not a concave, finite function of the number of edges.
    #[error(
        "the edge prior is not finite and concave at {edges} edges; no edge may cost less than the one before"
    )]
    Prior {
        /// The number of edges at which it fails.
        edges: usize,
    },
    /// Potentials do not suit the forest.
    #[error(
        "give each node and each edge a potential for each of its states, finite and zero or more"
    )]
    Potentials,
    /// No joint state has any weight.
    #[error("what is given has no probability under the model; give less, or other values")]
    Impossible,
    /// Too many groups were asked for, or none.
    #[error("cannot cut {nodes} variables into {groups} groups; ask for 1 to {nodes}")]
    Groups {
        /// Groups asked for.
        groups: usize,
        /// The number of nodes.
        nodes: usize,
    },
}

/// Checks that `matrix` is symmetric, to rounding, over `nodes` nodes. The diagonal is not read.
pub(crate) fn check_symmetric(matrix: &Matrix, nodes: usize) -> Result<(), GraphError> {
    let (rows, columns) = (matrix.rows(), matrix.columns());
    if (rows, columns) != (nodes, nodes) {
        return Err(GraphError::Shape { rows, columns, nodes });
    }
    for (u, v) in (0..nodes).flat_map(|v| (0..v).map(move |u| (u, v))) {
        let (a, b) = (matrix[(u, v)], matrix[(v, u)]);
        let close = (a - b).abs() <= 1e-6 * a.abs().min(b.abs()).max(1e-6);
        if a != b && !close {
            return Err(GraphError::Asymmetric(u, v));
        }
    }
    Ok(())
}
