//! Fits to problems whose answers are known.

use treewise_synthetic::{ClusterProblem, TreeProblem};
use treewise_tca::{
    BuiltinContrast, Contrast, EdgePrior, Entropy, Ica, Kgv, Matrix, Search, Start, Stop,
    Structure, TcaConfig, TcaError, Warning,
};

fn contrasts() -> [BuiltinContrast; 3] {
    [Entropy::kde().into(), Entropy::gram_charlier().into(), Kgv::default().into()]
}

fn tree() -> TcaConfig {
    TcaConfig::default().structure(Structure::Tree)
}

#[test]
fn each_contrast_does_as_well_as_a_descent_from_the_truth() {
    for contrast in contrasts() {
        let reached = (0..10).filter(|&seed| {
            let problem = TreeProblem::generate(4 + seed as usize % 3, 1000, seed);
            let end = |config: TcaConfig| {
                let model =
                    config.contrast(contrast).refine(false).fit(problem.data().samples()).unwrap();
                *model.report().trace.last().unwrap()
            };
            let truth = Start::Unmixing(problem.unmixing().clone());
            end(tree()) < end(tree().start(truth).search(Search::Descent)) + 0.005
        });
        assert!(reached.count() >= 9, "{contrast:?}");
    }
}

#[test]
fn a_wide_start_parts_sources_in_rows_too_few_for_picard() {
    let problem = ClusterProblem::generate(&[2; 48], 5000, 0);
    let error = |config: TcaConfig| {
        let model = config.refine(false).max_iterations(40).fit(problem.data().samples()).unwrap();
        problem.errors(model.unmixing(), model.forest()).unmixing
    };
    let (usual, picard) =
        (error(TcaConfig::default()), error(TcaConfig::default().start(Start::Ica(Ica::Picard))));
    assert!(usual < 0.8 * picard, "{usual} against {picard}");
}

#[test]
fn the_default_recovers_trees_and_clusters() {
    let problem = TreeProblem::generate(8, 1000, 1);
    let model = tree().fit(problem.data().samples()).unwrap();
    let errors = problem.errors(model.unmixing(), model.forest());
    assert!(errors.unmixing < 4.0 && errors.structure == 0.0, "{errors:?}");

    let problem = ClusterProblem::generate(&[3, 2, 1], 2000, 1);
    let model = TcaConfig::default().fit(problem.data().samples()).unwrap();
    let errors = problem.errors(model.unmixing(), model.forest());
    assert!(errors.unmixing < 6.0 && errors.structure == 0.0, "{errors:?}");
}

#[test]
fn every_search_and_start_lowers_the_objective_and_finds_two_pairs() {
    let problem = ClusterProblem::generate(&[2, 2], 1500, 0);
    let searches = [
        Search::Moves,
        Search::Rehang,
        Search::Descent,
        Search::Grow,
        Search::Subtrees,
        Search::Sweep,
    ];
    let starts = [Start::Ica(Ica::Jade), Start::Tca(Entropy::gram_charlier()), Start::Random];
    let configs = searches
        .map(|search| TcaConfig::default().search(search))
        .into_iter()
        .chain(starts.map(|start| TcaConfig::default().start(start)));
    for config in configs {
        let model = config.fit(problem.data().samples()).unwrap();
        let errors = problem.errors(model.unmixing(), model.forest());
        assert!(errors.unmixing < 6.0 && errors.structure == 0.0, "{config:?}: {errors:?}");
        assert!(model.report().trace.windows(2).all(|pair| pair[1] <= pair[0] + 1e-5));
    }
}

#[test]
fn long_independent_data_has_no_edges() {
    let problem = ClusterProblem::generate(&[1; 5], 40_000, 2);
    for contrast in contrasts() {
        let model = TcaConfig::default().contrast(contrast).fit(problem.data().samples()).unwrap();
        assert_eq!(model.forest().edges(), [], "{contrast:?}");
    }
}

#[test]
fn components_have_unit_variance_and_leaves_are_decorrelated() {
    let problem = TreeProblem::generate(5, 1000, 2);
    let model = tree().fit(problem.data().samples()).unwrap();
    let components = model.transform(problem.data().samples()).unwrap();
    let products = &components.transpose() * &components;
    for u in 0..5 {
        assert!((products[(u, u)] / 1000.0 - 1.0).abs() < 1e-9);
        if let [v] = model.forest().neighbours(u).collect::<Vec<_>>()[..] {
            assert!(products[(u, v)].abs() < 1e-6);
        }
    }
    // The shares that the components really give the columns are the reported ones, and fall.
    let x = problem.data();
    let share = |u: usize| {
        let of_column = |j: usize| {
            let variance =
                x.samples().column(j).map(|v| (v - model.mean()[j]).powi(2)).sum::<f64>();
            1000.0 * model.mixing()[(j, u)].powi(2) / variance
        };
        (0..5).map(of_column).sum::<f64>() / 5.0
    };
    let shares: Vec<f64> = (0..5).map(share).collect();
    assert!(shares.iter().zip(model.variance_shares()).all(|(a, b)| (a - b).abs() < 1e-9));
    assert!(shares.is_sorted_by(|a, b| a >= b));
}

#[test]
fn inverting_and_removing_agree_with_transforming() {
    let x = ClusterProblem::generate(&[2, 1, 1], 800, 0).data().clone();
    let close = |a: &Matrix, b: &Matrix| {
        a.as_slice().iter().zip(b.as_slice()).all(|(a, b)| (a - b).abs() < 1e-9)
    };
    let model = TcaConfig::default().fit(x.samples()).unwrap();
    let mut components = model.transform(x.samples()).unwrap();
    assert!(close(&model.invert(components.samples()).unwrap(), &x));
    (0..800).for_each(|i| components[(i, 2)] = 0.0);
    let removed = model.remove(x.samples(), &[2]).unwrap();
    assert!(close(&removed, &model.invert(components.samples()).unwrap()));
    assert!(matches!(model.remove(x.samples(), &[4]), Err(TcaError::Component { .. })));

    // What lies outside the components stays.
    let model = TcaConfig::default().components(2).fit(x.samples()).unwrap();
    assert_eq!(model.remove(x.samples(), &[]).unwrap(), x);
}

#[test]
fn limits_and_priors_take_effect() {
    let problem = TreeProblem::generate(5, 1000, 0);
    let fit = |config: TcaConfig| config.fit(problem.data().samples());
    let stopped = fit(tree().max_iterations(2)).unwrap();
    assert_eq!(stopped.report().stop, Stop::IterationLimit);
    assert!(stopped.report().warnings.contains(&Warning::IterationLimit));
    assert_eq!(fit(tree().edge_prior(EdgePrior::constant(9.0))).unwrap().forest().edges(), []);
    assert_eq!(fit(tree().starts(3)).unwrap().report().starts, 3);
    let idle = TcaConfig::default().correlation_penalty(0.1);
    assert!(matches!(fit(idle), Err(TcaError::Option(_))));
}

/// The sum of the components' fourth moments, which light-tailed sources minimise.
struct FourthMoments(Matrix);

impl Contrast for FourthMoments {
    type State = Matrix;

    fn state(&self, w: &Matrix) -> Matrix {
        w * &self.0.transpose()
    }

    fn total(&self, components: &Matrix) -> f64 {
        components.as_slice().iter().map(|s| s.powi(4)).sum::<f64>() / self.0.rows() as f64
    }

    fn pair(&self, _: &Matrix, _: usize, _: usize) -> f64 {
        0.0
    }

    fn update_with_gradient(
        &self,
        components: &mut Matrix,
        w: &Matrix,
        rows: &[usize],
        _: &[(usize, usize)],
        gradient: &mut Matrix,
    ) -> f64 {
        *components = self.state(w);
        let samples = self.0.rows();
        let score = |k: usize, i| 4.0 * components[(rows[k], i)].powi(3) / samples as f64;
        *gradient = &Matrix::from_fn(rows.len(), samples, score) * &self.0;
        self.total(components)
    }

    fn edge_penalty(&self, _: &Matrix, _: u64) -> f64 {
        1.0
    }
}

#[test]
fn the_search_takes_a_contrast_from_outside() {
    let sources = Matrix::from_fn(2000, 3, |i, j| (i as f64 * [1.0, 0.37, 2.3][j]).sin());
    let mixing = Matrix::from_fn(3, 3, |i, j| 1.0 / (1 + i + 2 * j) as f64);
    let x = &sources * &mixing;
    let config = TcaConfig::default().start(Start::Random);
    let model = config.fit_with(x.samples(), FourthMoments).unwrap();
    let overlap = model.unmixing() * &mixing.transpose();
    assert_eq!(overlap.as_slice().iter().filter(|weight| weight.abs() > 0.03).count(), 3);
}

#[test]
fn the_covariance_constraint_makes_correlations_multiply_along_the_tree() {
    let problem = TreeProblem::generate(5, 1000, 3);
    let worst_gap = |config: TcaConfig| {
        let model = config.refine(false).fit(problem.data().samples()).unwrap();
        let s = model.transform(problem.data().samples()).unwrap();
        let (scatter, forest) = (&s.transpose() * &s, model.forest());
        let correlation = |u: usize, v: usize| scatter[(u, v)] / scatter[(u, u)];
        let paths = (0..5).flat_map(|v| {
            forest.neighbours(v).flat_map(move |u| forest.neighbours(v).map(move |w| (u, v, w)))
        });
        let gap = |(u, v, w)| (correlation(u, w) - correlation(u, v) * correlation(v, w)).abs();
        paths.filter(|(u, _, w)| u != w).map(gap).fold(0.0, f64::max)
    };
    let (free, held) = (worst_gap(tree()), worst_gap(tree().covariance_constraint(300.0)));
    assert!(held < 0.2 * free, "{held} {free}");
}
