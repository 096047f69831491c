//! Gaussians that factorise in a forest (Bach and Jordan 2003, section 4.2).

use treewise_linalg::internal::cholesky_log_det;

use crate::error::check_symmetric;
use crate::{EdgePrior, Forest, GraphError, Matrix, max_weight_forest};

/// The Gaussian nearest to a given one among those that factorise in a forest.
///
/// ```
/// use treewise_graph::{EdgePrior, GaussianTree, Matrix};
///
/// // A Markov chain loses nothing by being a tree.
/// let covariance = Matrix::from_fn(4, 4, |u, v| 0.6f64.powi(u.abs_diff(v) as i32));
/// let tree = GaussianTree::chow_liu(&covariance, &EdgePrior::spanning())?;
/// assert_eq!(tree.forest().edges(), [(0, 1), (1, 2), (2, 3)]);
/// assert!(tree.t_mutual_information() < 1e-12);
/// # Ok::<(), treewise_graph::GraphError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct GaussianTree {
    forest: Forest,
    covariance: Matrix,
    t_mutual_information: f64,
}

impl GaussianTree {
    /// Projects the Gaussian with this `covariance` on a given forest.
    pub fn new(covariance: &Matrix, forest: Forest) -> Result<Self, GraphError> {
        let (correlation, total) = correlation(covariance, forest.nodes())?;
        let kept: f64 = forest.edges().iter().map(|&edge| information(correlation[edge])).sum();

        // Correlations multiply along the path between two nodes.
        let rooted = forest.rooted(&[])?;
        let mut along = Matrix::identity(forest.nodes());
        for (k, &node) in rooted.order().iter().enumerate() {
            let Some(parent) = rooted.parents()[node] else { continue };
            for &earlier in &rooted.order()[..k] {
                along[(node, earlier)] = correlation[(node, parent)] * along[(parent, earlier)];
                along[(earlier, node)] = along[(node, earlier)];
            }
        }
        let deviation = |u| f64::sqrt(covariance[(u, u)]);
        let entry = |u, v| along[(u, v)] * (deviation(u) * deviation(v));
        let covariance = Matrix::from_fn(forest.nodes(), forest.nodes(), entry);
        Ok(Self { forest, covariance, t_mutual_information: (total - kept).max(0.0) })
    }

    /// Projects it on the best forest under `prior`.
    pub fn chow_liu(covariance: &Matrix, prior: &EdgePrior) -> Result<Self, GraphError> {
        let (mut weights, _) = correlation(covariance, covariance.rows())?;
        weights.as_mut_slice().iter_mut().for_each(|entry| *entry = information(*entry));
        Self::new(covariance, max_weight_forest(&weights, prior)?)
    }

    /// The forest.
    pub fn forest(&self) -> &Forest {
        &self.forest
    }

    /// The covariance. It equals the given one on the diagonal and the edges, and its inverse is
    /// zero everywhere else.
    pub fn covariance(&self) -> &Matrix {
        &self.covariance
    }

    /// The nats lost by the projection: the mutual information of all the variables, less that of
    /// each edge (equation 9).
    pub fn t_mutual_information(&self) -> f64 {
        self.t_mutual_information
    }
}

fn information(correlation: f64) -> f64 {
    -0.5 * (-correlation * correlation).ln_1p()
}

/// The correlations, and the mutual information of all the variables.
fn correlation(covariance: &Matrix, nodes: usize) -> Result<(Matrix, f64), GraphError> {
    check_symmetric(covariance, nodes)?;
    let deviation = |u| f64::sqrt(covariance[(u, u)]);
    let entry =
        |u: usize, v: usize| covariance[(u.min(v), u.max(v))] / (deviation(u) * deviation(v));
    let correlation = Matrix::from_fn(nodes, nodes, entry);
    let log_det = cholesky_log_det(&correlation).filter(|log_det| log_det.is_finite());
    Ok((correlation, -0.5 * log_det.ok_or(GraphError::Covariance)?))
}
