//! Why a fit stops, what its iteration limit binds, and which options take effect.
#![cfg(feature = "refine")]

use std::sync::{Arc, Mutex};

use treewise_synthetic::{ClusterProblem, TreeProblem};
use treewise_tca::{
    Contrast, Control, DensityConfig, DensityModel, EdgePrior, Entropy, FitReport, Ica, IcaConfig,
    Kgv, Matrix, Refinement, Search, Start, Stop, Structure, TcaConfig, TcaError, Warning,
};

fn tree() -> TcaConfig {
    TcaConfig::default().structure(Structure::Tree)
}

/// The report of `fit`, and the stage of each step that an observer saw.
fn observed(
    fit: impl Fn(Control) -> FitReport<Warning>,
) -> (FitReport<Warning>, Vec<&'static str>) {
    let stages = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&stages);
    let report =
        fit(Control::default().on_progress(move |step| seen.lock().unwrap().push(step.stage)));
    // Sizing reports each density that it begins, and not its steps.
    let steps = stages
        .lock()
        .unwrap()
        .iter()
        .copied()
        .filter(|&stage| stage != "sizing densities")
        .collect();
    (report, steps)
}

/// Checks that `fit` converges by default, and that smaller limits cut it short and say so.
/// Returns the stages in which the limits ended it.
#[track_caller]
fn check_limits(fit: impl Fn(usize, Control) -> FitReport<Warning>) -> Vec<&'static str> {
    let (whole, steps) = observed(|control| fit(10_000, control));
    assert_eq!(whole.stop, Stop::Converged);
    assert!(whole.iterations >= steps.len());
    let mut last_stages = Vec::new();
    // One limit falls at the start of each stage.
    let starts = (0..steps.len() - 1).filter(|&k| k == 0 || steps[k] != steps[k - 1]);
    for limit in starts.map(|k| k + 1) {
        let (report, steps) = observed(|control| fit(limit, control));
        assert!(
            steps.len() <= report.iterations && report.iterations <= limit,
            "{limit}: {report:?}"
        );
        assert_eq!(report.stop, Stop::IterationLimit, "{limit}");
        assert_eq!(
            report.warnings.iter().filter(|&warning| *warning == Warning::IterationLimit).count(),
            1
        );
        last_stages.extend(steps.last());
    }
    last_stages
}

#[test]
fn the_limit_binds_every_stage_of_tca() {
    let problem = TreeProblem::generate(4, 4200, 0);
    let stages = check_limits(|limit, control| {
        let config = tree().max_iterations(limit).control(control);
        config.fit(problem.data().samples()).unwrap().report().clone()
    });
    for stage in ["unmixing", "searching", "finishing on all rows", "fitting densities"] {
        assert!(stages.contains(&stage), "{stage}: {stages:?}");
    }
}

#[test]
fn the_limit_binds_every_kind_of_search_and_start() {
    let problem = ClusterProblem::generate(&[2, 1], 600, 0);
    let plain = || TcaConfig::default().refine(false);
    let searches = [Search::Rehang, Search::Descent, Search::Grow, Search::Subtrees, Search::Sweep];
    let starts = [Start::Ica(Ica::Jade), Start::Tca(Entropy::gram_charlier())];
    let configs = searches.map(|search| plain().search(search)).into_iter();
    for config in configs.chain(starts.map(|start| plain().start(start))) {
        check_limits(|limit, control| {
            let config = config.clone().max_iterations(limit).control(control);
            config.fit(problem.data().samples()).unwrap().report().clone()
        });
    }
}

#[test]
fn refinement_counts_and_is_bound_by_the_limit() {
    let problem = TreeProblem::generate(4, 1000, 0);
    let fit = |config: TcaConfig| config.fit(problem.data().samples()).unwrap();
    let (plain, refined) = (fit(tree().refine(false)), fit(tree()));
    let (searched, all) = (plain.report().iterations, refined.report().iterations);
    assert!(all > searched + 30 && refined.refinement() == Refinement::Kept);
    assert_eq!(fit(tree().refine(false).max_iterations(searched)), plain);
    assert_eq!(fit(tree().max_iterations(all)), refined);
    assert_eq!(fit(tree().max_iterations(10_000).tolerance(2e-6).starts(1)), refined);

    let unrefined = fit(tree().max_iterations(searched));
    assert_eq!(
        (unrefined.report().stop, unrefined.refinement()),
        (Stop::IterationLimit, Refinement::None)
    );
    assert_eq!(unrefined.unmixing(), plain.unmixing());
    let limit = searched.midpoint(all);
    let cut = fit(tree().max_iterations(limit));
    assert_eq!((cut.report().stop, cut.report().iterations), (Stop::IterationLimit, limit));

    let steps_of_refinement = |config: TcaConfig| {
        fit(config.clone()).report().iterations - fit(config.refine(false)).report().iterations
    };
    assert!(2 * steps_of_refinement(tree().tolerance(1e-3)) < all - searched);
}

#[test]
fn the_limit_binds_each_ica() {
    let problem = ClusterProblem::generate(&[1; 4], 2000, 0);
    for algorithm in [Ica::FastIca, Ica::Jade, Ica::Picard] {
        let config = IcaConfig::default().algorithm(algorithm);
        let fit = |config: IcaConfig| config.fit(problem.data().samples()).unwrap();
        let whole = fit(config.clone());
        let needed = whole.report().iterations;
        assert_eq!(whole.report().stop, Stop::Converged);
        assert_eq!(fit(config.clone().max_iterations(needed)), whole);
        let cut = fit(config.max_iterations(needed - 1));
        assert_eq!(
            (cut.report().stop, cut.report().iterations),
            (Stop::IterationLimit, needed - 1)
        );
    }
}

#[test]
fn the_limit_and_the_tolerance_bind_each_density() {
    let problem = TreeProblem::generate(3, 600, 0);
    for model in
        [DensityModel::Tca, DensityModel::Ica, DensityModel::ChowLiu, DensityModel::Independent]
    {
        let config = DensityConfig::default().model(model);
        let fit = |config: DensityConfig| {
            config.fit(problem.data().samples()).unwrap().separation().report().clone()
        };
        let whole = fit(config.clone());
        assert_eq!(whole.stop, Stop::Converged, "{model:?}");
        // These three Gaussian mixtures converge within the ten steps over which gains are judged.
        let loose = fit(config.clone().tolerance(1e-2));
        assert!(
            loose.iterations < whole.iterations || model == DensityModel::Independent,
            "{model:?}"
        );
        for limit in [1, 2, 9] {
            let (report, steps) =
                observed(|control| fit(config.clone().max_iterations(limit).control(control)));
            assert!(steps.len() <= report.iterations && report.iterations <= limit);
            assert_eq!(
                (report.stop, report.warnings),
                (Stop::IterationLimit, vec![Warning::IterationLimit])
            );
        }
    }
}

/// A contrast that is linear in W, and whose gradient points the wrong way.
struct Uphill;

impl Contrast for Uphill {
    type State = f64;

    fn state(&self, w: &Matrix) -> f64 {
        w[(0, 0)]
    }

    fn total(&self, state: &f64) -> f64 {
        *state
    }

    fn pair(&self, _: &f64, _: usize, _: usize) -> f64 {
        0.0
    }

    fn update_with_gradient(
        &self,
        state: &mut f64,
        w: &Matrix,
        rows: &[usize],
        _: &[(usize, usize)],
        gradient: &mut Matrix,
    ) -> f64 {
        *state = self.state(w);
        if let Some(k) = rows.iter().position(|&row| row == 0) {
            gradient[(k, 0)] = -1.0;
        }
        *state
    }

    fn edge_penalty(&self, _: &f64, _: u64) -> f64 {
        1.0
    }
}

#[test]
fn a_failed_line_search_is_reported_with_a_warning() {
    let problem = ClusterProblem::generate(&[1; 3], 500, 0);
    let config = TcaConfig::default().start(Start::Random).search(Search::Descent);
    let model = config.fit_with(problem.data().samples(), |_| Uphill).unwrap();
    assert_eq!(model.report().stop, Stop::LineSearchFailed);
    assert!(model.report().warnings.contains(&Warning::LineSearchFailed));
}

#[test]
fn a_descent_to_the_rounding_error_has_converged() {
    let problem = ClusterProblem::generate(&[1; 4], 2000, 0);
    let x = problem.data().samples();
    let tca = TcaConfig::default().refine(false).search(Search::Descent).tolerance(0.0).fit(x);
    let picard = IcaConfig::default().algorithm(Ica::Picard).tolerance(0.0).fit(x);
    assert_eq!([tca, picard].map(|model| model.unwrap().report().stop), [Stop::Converged; 2]);
}

#[test]
fn further_starts_do_not_repeat_a_given_one() {
    let problem = TreeProblem::generate(5, 1000, 0);
    let config =
        tree().refine(false).search(Search::Descent).start(Start::Unmixing(Matrix::identity(5)));
    let report = config.starts(6).fit(problem.data().samples()).unwrap().report().clone();
    assert!(report.agreeing_starts < 6, "{report:?}");
}

#[test]
fn too_many_starts_are_refused() {
    let problem = TreeProblem::generate(3, 100, 0);
    let x = problem.data().samples();
    assert!(matches!(tree().starts(10_001).fit(x), Err(TcaError::Option(_))));
    assert!(matches!(IcaConfig::default().starts(usize::MAX).fit(x), Err(TcaError::Option(_))));
    assert!(matches!(DensityConfig::default().starts(10_001).fit(x), Err(TcaError::Option(_))));
}

#[test]
fn each_option_of_a_density_takes_effect_or_is_refused() {
    use DensityModel::{ChowLiu, Ica, Independent};
    let problem = ClusterProblem::generate(&[1; 3], 400, 0);
    let sources = problem.data() * &problem.unmixing().transpose();
    let fit =
        |model, config: TcaConfig| DensityConfig::from(config).model(model).fit(sources.samples());
    let prior = || tree().edge_prior(EdgePrior::constant(0.1));
    let mut refused = vec![(Ica, prior()), (Independent, prior())];
    for model in [ChowLiu, Independent] {
        let searching = [
            tree().starts(2),
            tree().search(Search::Grow),
            tree().start(Start::Random),
            tree().refine(true),
        ];
        refused.extend(searching.map(|config| (model, config)));
        assert_eq!(fit(model, tree().starts(1).refine(false)), fit(model, tree()));
    }
    for model in [Ica, ChowLiu, Independent] {
        refused.extend([
            (model, tree().correlation_penalty(0.1)),
            (model, tree().covariance_constraint(1.0)),
        ]);
    }
    for (model, config) in refused {
        assert!(
            matches!(fit(model, config.clone()), Err(TcaError::Option(_))),
            "{model:?} {config:?}"
        );
    }
    let separation = |model, config| fit(model, config).unwrap().separation().clone();
    assert_eq!(separation(ChowLiu, tree().structure(Structure::Clusters)).forest().edges(), []);
    assert_ne!(
        separation(ChowLiu, tree().contrast(Kgv::default())).dependence(),
        separation(ChowLiu, tree()).dependence()
    );
    assert_ne!(separation(Ica, tree().search(Search::Sweep)), separation(Ica, tree()));
}
