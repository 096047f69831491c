//! Sources on a random tree: the problems of Table 1.

use treewise_graph::Forest;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{add_scaled, dot, inverse};

use crate::DensityProblem;
use crate::draw::{normal_matrix, stream};
use crate::measures::{Errors, is_comparable};

/// Mixed sources, each drawn from three linear experts given one earlier source.
#[derive(Clone, Debug)]
pub struct TreeProblem {
    data: Matrix,
    unmixing: Matrix,
    forest: Forest,
}

impl TreeProblem {
    /// Draws a tree, its conditional densities, a Gaussian mixing matrix and the samples.
    ///
    /// # Panics
    /// With no source, or under two samples.
    pub fn generate(sources: usize, samples: usize, seed: u64) -> Self {
        let DensityProblem { data, unmixing, edges, .. } =
            DensityProblem::draw(sources, 1, samples, &mut stream(seed, [1, sources]));
        let forest = Forest::new(sources, edges).expect("each source has one earlier parent");
        Self { data, unmixing, forest }
    }

    /// Mixes centred `sources` of your own, a row a sample, which `forest` ties.
    pub fn of_sources(sources: &Matrix, forest: Forest, seed: u64) -> Self {
        let size = sources.columns();
        let mixing = normal_matrix(size, size, 1.0, &mut stream(seed, [1, size]));
        let (unmixing, _) = inverse(&mixing).expect("a Gaussian matrix is invertible");
        Self { data: sources * &mixing.transpose(), unmixing, forest }
    }

    /// The mixed signals, a row a sample.
    pub fn data(&self) -> &Matrix {
        &self.data
    }

    /// The true unmixing matrix, a row a source.
    pub fn unmixing(&self) -> &Matrix {
        &self.unmixing
    }

    /// The true tree.
    pub fn forest(&self) -> &Forest {
        &self.forest
    }

    /// e_W and e_T of an estimate (section 9.1), with leaves decorrelated from their neighbours.
    pub fn errors(&self, unmixing: &Matrix, forest: &Forest) -> Errors {
        let size = self.forest.nodes();
        if !is_comparable(unmixing, forest, size) {
            return Errors::WORST;
        }
        // The sources are centred, so the data is.
        let scatter = &self.data.transpose() * &self.data;
        let truth = inverse(&leaf_normalised(&self.unmixing, &self.forest, &scatter));
        let Some((true_mixing, _)) = truth else { return Errors::WORST };
        let b = &leaf_normalised(unmixing, forest, &scatter) * &true_mixing;
        let (mut closest, mut leakage) = (Vec::new(), 0.0);
        for i in 0..size {
            let sizes = b.row(i).iter().map(|entry| entry.abs());
            let (j, most) =
                sizes.clone().enumerate().fold((0, 0.0), |a, b| if b.1 > a.1 { b } else { a });
            leakage += sizes.sum::<f64>() / most - 1.0;
            closest.push(j);
        }
        let found: Vec<_> = forest.edges().iter().map(|&(u, v)| (closest[u], closest[v])).collect();
        let is_missed = |&&(u, v): &&_| !found.contains(&(u, v)) && !found.contains(&(v, u));
        let missed = self.forest.edges().iter().filter(is_missed).count() as f64;
        let edges = (size - 1).max(1) as f64;
        Errors {
            unmixing: 100.0 * leakage / (size as f64 * edges),
            structure: 100.0 * missed / edges,
        }
    }
}

/// Rows of equal variance, each leaf decorrelated from its neighbour.
fn leaf_normalised(w: &Matrix, forest: &Forest, scatter: &Matrix) -> Matrix {
    let standardised = |w: &Matrix| {
        let spread = w * scatter;
        Matrix::from_fn(w.rows(), w.rows(), |i, j| w[(i, j)] / dot(spread.row(i), w.row(i)).sqrt())
    };
    let w = standardised(w);
    let (spread, mut out) = (&w * scatter, w.clone());
    let is_leaf = |node| forest.neighbours(node).count() == 1;
    for &(u, v) in forest.edges() {
        let (leaf, parent) = if is_leaf(u) { (u, v) } else { (v, u) };
        if is_leaf(leaf) {
            add_scaled(out.row_mut(leaf), -dot(spread.row(leaf), w.row(parent)), w.row(parent));
        }
    }
    standardised(&out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scale_order_and_leaf_mixing_cost_nothing() {
        let problem = TreeProblem::generate(5, 500, 1);
        let mut w = problem.unmixing().clone();
        // The last source has no children, so it is a leaf.
        let parent = problem.forest().neighbours(4).next().unwrap();
        add_scaled(w.row_mut(4), 0.7, problem.unmixing().row(parent));
        let reversed = Matrix::from_fn(5, 5, |i, j| -(i as f64 + 1.0) * w[(4 - i, j)]);
        let edges = problem.forest().edges().iter().map(|&(u, v)| (4 - u, 4 - v));
        let errors = problem.errors(&reversed, &Forest::new(5, edges).unwrap());
        assert!(errors.unmixing < 1e-8 && errors.structure == 0.0, "{errors:?}");
    }

    #[test]
    fn a_missing_edge_and_a_singular_estimate_count() {
        let problem = TreeProblem::generate(5, 500, 1);
        let forest = Forest::new(5, problem.forest().edges()[1..].iter().copied()).unwrap();
        assert_eq!(problem.errors(problem.unmixing(), &forest).structure, 25.0);
        assert_eq!(problem.errors(&Matrix::zeros(5, 5), &forest), Errors::WORST);
    }
}
