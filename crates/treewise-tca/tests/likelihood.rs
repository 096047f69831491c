//! The TCA density, its inference, and refinement.
#![cfg(feature = "refine")]

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use treewise_core::internal::random_stream;
use treewise_synthetic::{ClusterProblem, DensityProblem, TreeProblem};
use treewise_tca::{
    DensityConfig, DensityModel, Forest, Matrix, Refinement, Structure, TcaConfig, TcaDensity,
};

const MODELS: [DensityModel; 4] =
    [DensityModel::Tca, DensityModel::Ica, DensityModel::ChowLiu, DensityModel::Independent];

fn fitted(sources: usize, model: DensityModel) -> TcaDensity {
    let problem = TreeProblem::generate(sources, 1500, 2);
    let x = Matrix::from_fn(1500, sources, |i, j| 3.0 * problem.data()[(i, j)] + 10.0);
    DensityConfig::default().model(model).fit(x.samples()).unwrap()
}

#[test]
fn each_density_integrates_to_one_in_the_users_units_and_its_samples_match_it() {
    const SIDE: usize = 900;
    const DRAWS: usize = 200_000;
    for model in MODELS {
        let density = fitted(2, model);
        let drawn = density.sample(DRAWS, 1).unwrap();
        let steps = [0, 1].map(|j| {
            let reach = (0..DRAWS).map(|i| (drawn[(i, j)] - 10.0).abs()).fold(0.0, f64::max);
            2.4 * reach / SIDE as f64
        });
        let place =
            |cell: usize, j: usize| 10.0 + (cell as f64 + 0.5 - SIDE as f64 / 2.0) * steps[j];
        let grid = Matrix::from_fn(SIDE * SIDE, 2, |i, j| place([i / SIDE, i % SIDE][j], j));
        // Squares of 50 cells a side hold the integral, less the share of the samples.
        let square = |x: &[f64]| {
            [0, 1].map(|j| ((x[j] - 10.0) / steps[j] + SIDE as f64 / 2.0) as usize / 50)
        };
        let mut masses = Matrix::zeros(SIDE / 50, SIDE / 50);
        for (i, log) in density.log_density(grid.samples()).unwrap().into_iter().enumerate() {
            masses[square(grid.row(i)).into()] += log.exp() * steps[0] * steps[1];
        }
        let total: f64 = masses.as_slice().iter().sum();
        assert!((total - 1.0).abs() < 1e-4, "{model:?}: {total}");
        let mut counts = Matrix::zeros(SIDE / 50, SIDE / 50);
        (0..DRAWS).for_each(|i| counts[square(drawn.row(i)).into()] += 1.0);
        for (mass, count) in masses.as_slice().iter().zip(counts.as_slice()) {
            let expected = mass * DRAWS as f64;
            assert!((count - expected).abs() < 4.5 * expected.sqrt() + 4.0, "{count} {expected}");
        }
    }
}

#[test]
fn a_converted_config_fits_a_tree_unless_it_sets_a_structure() {
    let problem = ClusterProblem::generate(&[1, 1, 1], 600, 0);
    let fit = |config: DensityConfig| config.fit(problem.data().samples()).unwrap();
    let usual = fit(DensityConfig::default());
    assert_eq!(usual.separation().forest().edges().len(), 2);
    assert_eq!(fit(TcaConfig::default().into()), usual);
    let clusters = fit(TcaConfig::default().structure(Structure::Clusters).into());
    assert_eq!(clusters.separation().forest().edges(), []);
}

#[test]
fn sum_product_matches_a_sum_over_a_grid() {
    const SIDE: usize = 120;
    let density = fitted(3, DensityModel::Tca);
    let place = |cell: usize| 0.1 * (cell as f64 - SIDE as f64 / 2.0);
    for given in [&[][..], &[(0, 0.7)], &[(1, -0.4)], &[(2, 1.1)], &[(0, 0.3), (2, -0.5)]] {
        let components = Matrix::from_fn(SIDE.pow(3), 3, |i, u| {
            let known = given.iter().find(|known| known.0 == u);
            known.map_or(place(i / SIDE.pow(u as u32) % SIDE), |known| known.1)
        });
        let x = density.separation().invert(components.samples()).unwrap();
        let weights: Vec<f64> =
            density.log_density(x.samples()).unwrap().iter().map(|log| log.exp()).collect();
        for (u, marginal) in density.marginals(given).unwrap().iter().enumerate() {
            let moment = |power| -> f64 {
                weights.iter().enumerate().map(|(i, p)| p * components[(i, u)].powi(power)).sum()
            };
            let mean = moment(1) / moment(0);
            let variance = moment(2) / moment(0) - mean * mean;
            assert!((marginal.mean() - mean).abs() < 3e-3, "{given:?} {u}");
            assert!((marginal.variance() - variance).abs() < 5e-3, "{given:?} {u}");
        }
    }
    assert!(density.marginals(&[(3, 0.0)]).is_err());
    assert!(density.marginals(&[(0, f64::NAN)]).is_err());
}

#[test]
fn the_tca_density_comes_close_to_the_truth_and_the_others_do_not() {
    let problem = DensityProblem::generate(5, 1, 4000, 0);
    let rows =
        |range: std::ops::Range<usize>| problem.data().select_rows(&range.collect::<Vec<_>>());
    let deficits = MODELS.map(|model| {
        let density = DensityConfig::default().model(model).fit(rows(0..2000).samples()).unwrap();
        let logs = density.log_density(rows(2000..4000).samples()).unwrap();
        (problem.log_density()[2000..].iter().sum::<f64>() - logs.iter().sum::<f64>()) / 2000.0
    });
    assert!((0.0..0.08).contains(&deficits[0]), "{deficits:?}");
    assert!(deficits[1..].iter().all(|&deficit| deficit > 0.5), "{deficits:?}");
}

#[test]
fn refinement_lowers_the_error_of_trees_and_of_clusters() {
    let mut sums = [[0.0; 2]; 2];
    for (seed, refine) in (0..6).flat_map(|seed| [(seed, false), (seed, true)]) {
        let config = TcaConfig::default().refine(refine);
        let problem = ClusterProblem::generate(&[3, 2, 1], 1000, seed);
        let model = config.fit(problem.data().samples()).unwrap();
        assert_eq!(model.refinement() != Refinement::None, refine);
        sums[0][usize::from(refine)] += problem.errors(model.unmixing(), model.forest()).unmixing;
        let problem = TreeProblem::generate(6, 1000, seed);
        let model = config.structure(Structure::Tree).fit(problem.data().samples()).unwrap();
        sums[1][usize::from(refine)] += problem.errors(model.unmixing(), model.forest()).unmixing;
    }
    assert!(sums.iter().all(|[plain, refined]| *refined < 0.85 * plain), "{sums:?}");
}

/// A source given its parent, from a normal, an exponential and a uniform draw.
type Edge = fn(f64, [f64; 3]) -> f64;

#[test]
fn refinement_does_no_harm_where_the_edges_are_not_linear_experts() {
    let edges: [Edge; 5] = [
        |x, [normal, ..]| (2.5 * x).sin() + 0.35 * normal,
        |x, [normal, ..]| (0.2 + x.abs()) * normal,
        |x, [_, exponential, _]| x.abs() + 0.6 * exponential,
        |x, [.., uniform]| (2.0 * x).cos() + 1.5 * uniform,
        |x, [normal, exponential, _]| (x * x).tanh() + 0.25 * normal * exponential.sqrt(),
    ];
    let forest = Forest::new(5, [(0, 1), (0, 2), (1, 3), (1, 4)]).unwrap();
    let mut sums = [0.0; 2];
    for seed in 0..15 {
        let (mut rng, mut sources) = (random_stream(seed, 0), Matrix::zeros(5, 1000));
        sources.row_mut(0).fill_with(|| rng.random_range(-1.7..1.7));
        for &(parent, child) in forest.edges() {
            for i in 0..1000 {
                let noise = [rng.sample(StandardNormal), rng.sample(Exp1), rng.random()];
                sources[(child, i)] = edges[seed as usize % 5](sources[(parent, i)], noise);
            }
            let source = sources.row_mut(child);
            let mean = source.iter().sum::<f64>() / 1000.0;
            let spread = (source.iter().map(|s| (s - mean).powi(2)).sum::<f64>() / 1000.0).sqrt();
            source.iter_mut().for_each(|s| *s = (*s - mean) / spread);
        }
        let problem = TreeProblem::of_sources(&sources.transpose(), forest.clone(), seed);
        for refine in [false, true] {
            let config = TcaConfig::default().structure(Structure::Tree).refine(refine);
            let model = config.fit(problem.data().samples()).unwrap();
            sums[usize::from(refine)] += problem.errors(model.unmixing(), model.forest()).unmixing;
        }
    }
    assert!(sums[1] <= sums[0], "{sums:?}");
}
