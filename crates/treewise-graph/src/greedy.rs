//! The maximum-weight forest (Bach and Jordan 2003, figure 2).

use treewise_linalg::internal::SortByNumber;

use crate::error::check_symmetric;
use crate::forest::Partition;
use crate::prior::check_prior;
use crate::{EdgePrior, Forest, GraphError, Matrix};

/// The forest that maximises the sum of its edges' `weights` plus its log prior.
///
/// `weights` is symmetric, its diagonal is ignored, and -∞ forbids an edge. With mutual
/// information for weights this is the Chow-Liu forest. Ties go to the lower nodes.
pub fn max_weight_forest(weights: &Matrix, prior: &EdgePrior) -> Result<Forest, GraphError> {
    let nodes = weights.rows();
    check_symmetric(weights, nodes)?;
    check_prior(prior, nodes)?;
    let pairs = (0..nodes).flat_map(|u| (u + 1..nodes).map(move |v| (u, v, weights[(u, v)])));
    Ok(greedy_forest(nodes, pairs, prior, usize::MAX))
}

/// The best forest of at most `most` edges among the `candidates`, under a checked prior.
pub fn greedy_forest(
    nodes: usize,
    candidates: impl IntoIterator<Item = (usize, usize, f64)>,
    prior: &EdgePrior,
    most: usize,
) -> Forest {
    let first_step = prior.step(0).unwrap_or(f64::MAX);
    let with_prior =
        candidates.into_iter().map(|(u, v, weight)| (u, v, weight + prior.weight(u, v)));
    let mut ranked: Vec<_> = with_prior.filter(|edge| edge.2 + first_step > 0.0).collect();
    ranked.sort_falling(|entry| entry.2);
    let (mut parts, mut edges) = (Partition::new(nodes), Vec::new());
    for (u, v, weight) in ranked {
        let full = edges.len() >= most.min(nodes - 1);
        if full || prior.step(edges.len()).is_some_and(|step| weight + step <= 0.0) {
            break;
        }
        if parts.join(u, v) {
            edges.push((u, v));
        }
    }
    Forest::from_acyclic(nodes, edges)
}
