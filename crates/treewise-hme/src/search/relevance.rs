//! Automatic relevance determination: inputs that the splits have not used are shrunk harder.

use crate::engine::node_set::Nodes;
use crate::engine::tree::Tree;

/// Factors on the ridge of each input of the gates and of the experts, from the sizes of the
/// slopes in `tree` beside what `factors` led one to expect.
pub(super) fn relevance(nodes: &Nodes, tree: &Tree, factors: &[Vec<f64>; 2]) -> [Vec<f64>; 2] {
    let widths = [nodes.layout.gate.len(), nodes.layout.expert.len()];
    let mut sizes = widths.map(|width| vec![0.0; width - 1]);
    for vertex in &tree.0 {
        let kind = usize::from(vertex.is_expert());
        let count = if kind == 1 { nodes.coefficient_count() } else { vertex.parameters.len() };
        for at in (0..count).filter(|at| at % widths[kind] > 0) {
            let (j, shift) =
                (at % widths[kind] - 1, vertex.parameters[at] - vertex.prior.centre[at]);
            sizes[kind][j] += shift * shift * vertex.prior.ridge[j + 1] / factors[kind][j];
        }
    }
    sizes.map(|sizes| {
        let mean = sizes.iter().sum::<f64>() / sizes.len() as f64 + 1e-100;
        // The full reciprocal would shut out inputs that only matter deeper down.
        sizes.iter().map(|size| (size / mean + 0.02).powf(-0.6)).collect()
    })
}
