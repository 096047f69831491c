//! The choices of forest against brute force and closed forms.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use treewise_graph::{
    DiscreteDependence, EdgePrior, Forest, GaussianTree, GraphError, Matrix, max_weight_forest,
};
use treewise_linalg::internal::inverse;

fn all_forests(nodes: usize) -> Vec<Forest> {
    let pairs: Vec<_> = (0..nodes).flat_map(|v| (0..v).map(move |u| (u, v))).collect();
    let subset =
        |mask: usize| (0..pairs.len()).filter(move |k| mask >> k & 1 == 1).map(|k| pairs[k]);
    (0..1 << pairs.len()).filter_map(|mask| Forest::new(nodes, subset(mask)).ok()).collect()
}

fn symmetric(nodes: usize, values: &[f64]) -> Matrix {
    Matrix::from_fn(nodes, nodes, |u, v| values[u.min(v) * 5 + u.max(v)])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn the_greedy_forest_is_the_best_of_all(
        nodes in 1..=5usize,
        weights in prop::collection::vec(-1.0..2.0f64, 25),
        fixed in prop::collection::vec(-0.5..0.5f64, 25),
        slope in -1.0..1.0f64,
        bend in 0.0..0.4f64,
    ) {
        let (weights, fixed) = (symmetric(nodes, &weights), symmetric(nodes, &fixed));
        let size = move |t: usize| slope * t as f64 - bend * (t * t) as f64;
        let sum = |of: &Matrix, forest: &Forest| forest.edges().iter().map(|&e| of[e]).sum::<f64>();
        let score = |f: &Forest| sum(&weights, f) + sum(&fixed, f) + size(f.edges().len());

        let prior = EdgePrior::concave(size).edge_weights(fixed.clone());
        let found = max_weight_forest(&weights, &prior).unwrap();
        prop_assert!(all_forests(nodes).iter().all(|other| score(other) <= score(&found) + 1e-12));
        prop_assert!((sum(&weights, &found) + prior.log_prior(&found) - score(&found)).abs() < 1e-12);

        let tree = max_weight_forest(&weights, &EdgePrior::spanning()).unwrap();
        prop_assert_eq!(tree.edges().len(), nodes - 1);
        for other in all_forests(nodes).iter().filter(|f| f.edges().len() == nodes - 1) {
            prop_assert!(sum(&weights, other) <= sum(&weights, &tree) + 1e-12);
        }
    }

    #[test]
    fn the_t_mutual_information_is_the_divergence_from_the_projection(
        values in prop::collection::vec(-1.0..1.0f64, 32),
        pick in 0..38usize,
    ) {
        let root = Matrix::from_vec(values, 4, 8).unwrap();
        let covariance = &root * &root.transpose();
        let forest = all_forests(4).swap_remove(pick);
        let tree = GaussianTree::new(&covariance, forest.clone()).unwrap();
        let (precision, log_det) = inverse(tree.covariance()).unwrap();
        let product = &precision * &covariance;
        let trace: f64 = (0..4).map(|u| product[(u, u)]).sum();
        let divergence = 0.5 * (trace - 4.0 + log_det - inverse(&covariance).unwrap().1);
        prop_assert!((tree.t_mutual_information() - divergence).abs() < 1e-9);
        for (u, v) in (0..4).flat_map(|v| (0..v).map(move |u| (u, v))) {
            prop_assert!(forest.edges().contains(&(u, v)) || precision[(u, v)].abs() < 1e-9);
        }
    }
}

#[test]
fn a_convex_prior_and_bad_weights_are_refused() {
    let convex = EdgePrior::concave(|t| (t * t) as f64);
    assert_eq!(
        max_weight_forest(&Matrix::zeros(4, 4), &convex),
        Err(GraphError::Prior { edges: 2 })
    );
    let nan = Matrix::from_fn(2, 2, |_, _| f64::NAN);
    assert_eq!(max_weight_forest(&nan, &EdgePrior::spanning()), Err(GraphError::Asymmetric(0, 1)));
    let flat = Matrix::zeros(2, 2);
    assert_eq!(GaussianTree::new(&flat, Forest::empty(2)), Err(GraphError::Covariance));
}

#[test]
fn a_chain_of_noisy_copies_has_the_information_of_its_channels() {
    // Every combination of a fair bit and two flips with chance 1/4, beside an unrelated column.
    let x = Matrix::from_fn(32 * 3 * 10, 4, |i, j| {
        let (bit, first, second) = (i % 2 == 0, i / 2 % 4 == 0, i / 8 % 4 == 0);
        [
            f64::from(bit ^ first),
            f64::from(bit),
            f64::from(bit ^ first ^ second),
            (i / 32 % 3) as f64,
        ][j]
    });
    let dependence = DiscreteDependence::of(x.samples()).unwrap();
    let capacity = 2f64.ln() + 0.25 * 0.25f64.ln() + 0.75 * 0.75f64.ln();
    assert!((dependence.information()[(0, 1)] - capacity).abs() < 1e-12);
    for prior in [dependence.aic(), dependence.bic()] {
        assert_eq!(dependence.forest(&prior).unwrap().edges(), [(0, 1), (0, 2)]);
    }
    assert_eq!(dependence.forest(&EdgePrior::spanning()).unwrap().edges().len(), 3);
}
