//! Why a fit says that it stopped, and what it counts.

use treewise_core::internal::random_stream;
use treewise_hme::{
    Covariance, EarlyStopping, Family, FitReport, Gates, HmeConfig, Matrix, MixtureConfig, Shape,
    Size, Stop, Warning,
};

use crate::support::{Rows, assert_near, families, normal, one_tree};

fn curved(rows: usize) -> Rows {
    Rows::new(rows, 0, |x, rng| (2.0 * x[0]).sin() * x[1] + 0.3 * normal(rng))
}

#[test]
fn more_steps_raise_the_likelihood_that_the_model_itself_gives() {
    for family in families() {
        let rows = Rows::of_two_experts(family, 700, 2);
        let config = one_tree(family, Shape::balanced(2, 3)).ridge(0.0).standard_errors(false);
        let totals = [50, 55, 70].map(|limit| {
            let model = config.clone().max_iterations(limit).fit(rows.all()).unwrap();
            let total: f64 = model.log_density(rows.all()).unwrap().iter().sum();
            assert_eq!(model.report().stop, Stop::IterationLimit, "{family}");
            assert_near(*model.report().trace.last().unwrap(), total, 1e-6);
            total
        });
        assert!(totals[0] < totals[1] && totals[1] < totals[2], "{family}: {totals:?}");
    }
}

#[test]
fn a_maximum_is_convergence_even_where_only_rounding_ends_the_steps() {
    for (family, ridge) in families().flat_map(|family| [(family, 0.0), (family, 1.0)]) {
        let rows = Rows::of_two_experts(family, 2000, 1);
        for (experts, tolerance) in [(1, 1e-7), (1, 1e-300), (2, 1e-7), (2, 1e-300)] {
            let config =
                one_tree(family, Shape::experts(experts)).ridge(ridge).standard_errors(false);
            let model = config.tolerance(tolerance).fit(rows.all()).unwrap();
            assert_eq!(
                model.report().stop,
                Stop::Converged,
                "{family} {ridge} {experts} {tolerance}"
            );
        }
    }
}

#[track_caller]
fn assert_stopped_at(report: &FitReport<Warning>, limit: usize) {
    assert_eq!((report.stop, report.iterations), (Stop::IterationLimit, limit));
    assert!(report.warnings.contains(&Warning::IterationLimit));
}

#[test]
fn the_iteration_limit_binds_every_stage_and_the_count_covers_them() {
    let rows = curved(600);
    let deep = one_tree(Family::Gaussian, Shape::balanced(3, 2));
    for limit in [1, 2, 5, 14] {
        for config in [
            deep.clone(),
            deep.clone().gates(Gates::Bayes),
            deep.clone().size(Size::Cart),
            HmeConfig::default(),
        ] {
            let model = config.max_iterations(limit).fit(rows.all()).unwrap();
            assert_stopped_at(model.report(), limit);
            assert!(model.why_no_errors().is_some());
        }
        let config = deep.clone().max_iterations(limit);
        assert_stopped_at(config.fit_markov(rows.all(), &[600]).unwrap().tree().report(), limit);
        let parted = config.fit_partitioned(rows.all(), |model| model.sums(rows.all())).unwrap();
        assert_stopped_at(parted.report(), limit);
        let mixture = MixtureConfig::default().components(5).tolerance(0.0).max_iterations(limit);
        assert_stopped_at(mixture.fit(rows.x.samples()).unwrap().report(), limit);
    }
    // The start took 2 steps with one expert, and 4 on each of two levels. The trace follows.
    let report = deep.max_iterations(40).fit(rows.all()).unwrap().report().clone();
    assert_eq!((report.iterations, report.trace.len()), (40, 31));
}

#[test]
fn growth_counts_every_size_and_remembers_one_that_was_cut_short() {
    let config = HmeConfig::default().size(Size::Grown).max_iterations(10);
    let model = config.fit(curved(1500).all()).unwrap();
    assert!(model.summary().score.experts > 3 && model.report().iterations > 20);
    assert_eq!(model.report().stop, Stop::IterationLimit);
}

#[test]
fn the_documented_defaults_are_the_real_ones() {
    let rows = curved(500);
    for (config, tolerance) in [
        (HmeConfig::default(), 2e-4),
        (one_tree(Family::Gaussian, Shape::experts(3)), 1e-7),
        (one_tree(Family::Gaussian, Shape::experts(2)).gates(Gates::Network(2)), 5e-5),
    ] {
        let explicit = config.clone().max_iterations(2000).tolerance(tolerance);
        assert_eq!(config.fit(rows.all()), explicit.fit(rows.all()));
    }
}

#[test]
fn held_out_rows_are_named_where_they_stop_the_fit() {
    let rows = curved(300);
    let early = one_tree(Family::Gaussian, Shape::balanced(4, 2))
        .early_stopping(EarlyStopping::HeldOut(0.3));
    for config in [HmeConfig::default(), early] {
        assert_eq!(config.fit(rows.all()).unwrap().report().stop, Stop::HeldOut);
    }
}

#[test]
fn a_search_that_ends_at_its_largest_size_says_so() {
    let rng = &mut random_stream(0, 0);
    // Each of 80 clusters lies further out than the last, so that every new Gaussian gains.
    let x = Matrix::from_fn(1600, 4, |i, _| 100.0 * 1.08f64.powi(i as i32 % 80) + normal(rng));
    let config =
        MixtureConfig::default().covariance(Covariance::Spherical).shrinkage(0.0).starts(2);
    let report = |config: MixtureConfig| config.fit(x.samples()).unwrap().report().clone();
    let (searched, given) = (report(config.clone()), report(config.components(64)));
    assert_eq!((searched.stop, searched.warnings), (Stop::SizeLimit, vec![Warning::SizeLimit]));
    assert_eq!((given.stop, given.warnings), (Stop::Converged, vec![]));
}
