//! Ordinary rows that a careless fit would get wrong without a word.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::RngExt;
use rand_distr::Poisson;
use treewise_core::internal::random_stream;
use treewise_hme::{
    Control, Family, HmeConfig, HmeError, Inputs, Matrix, MixtureConfig, Observations, Samples,
    Shape, Size, Stop, Warning,
};

use crate::support::{Rows, assert_near, normal, one_tree};

#[test]
fn a_logit_reaches_its_maximum_whatever_the_size_of_the_offset() {
    let rows =
        Rows::new(2000, 0, |x, rng| f64::from(rng.random_bool(1.0 / (1.0 + (-2.0 * x[0]).exp()))));
    let config = one_tree(Family::Binomial, Shape::experts(1));
    let want = config.clone().ridge(0.0).fit(rows.all()).unwrap();
    // The coefficients can undo each of these offsets, so the maximum stays the same.
    for (level, slope) in [(30.0, 0.0), (-700.0, 0.0), (30.0, 1.0), (0.0, 30.0), (100.0, -300.0)] {
        let offsets: Vec<f64> = (0..2000).map(|i| level + slope * rows.x[(i, 1)]).collect();
        let data =
            Observations::new(Inputs::with_offsets(rows.x.samples(), &offsets), rows.y.samples());
        let model = config.clone().ridge(0.0).fit(data).unwrap();
        assert_eq!(model.report().stop, Stop::Converged);
        assert_near(
            model.summary().score.log_likelihood,
            want.summary().score.log_likelihood,
            1e-4,
        );
        if slope == 0.0 {
            let shrunk = config.fit(data).unwrap().coefficients()[0].estimate;
            assert_near(shrunk + level, want.coefficients()[0].estimate, 1e-3);
        }
    }
}

#[test]
fn the_drift_warning_and_the_score_of_rows_with_gaps_follow_the_units() {
    let run = |unit: f64, drift: f64| {
        let batch = |k: u64| {
            let noise = Rows::new(1000, k, |_, _| 0.0).x;
            Matrix::from_fn(1000, 2, |i, j| match j == 1 && i % 2 == 0 {
                true => f64::NAN,
                false => unit * (noise[(i, j)] + drift * k as f64),
            })
        };
        let mut online = MixtureConfig::default().components(1).missing_values(true).online();
        (0..20).for_each(|k| online.partial_fit(batch(k).samples(), None).unwrap());
        let learned = online.model().unwrap().summary().score.log_likelihood;
        (0..20).for_each(|k| online.review(batch(k).samples(), None).unwrap());
        (
            learned + 30_000.0 * unit.ln(),
            online.model().unwrap().report().warnings.contains(&Warning::Drift),
        )
    };
    for (unit, drift) in [1e-9, 1e6].into_iter().flat_map(|unit| [(unit, 0.0), (unit, 0.5)]) {
        let (learned, has_drifted) = run(unit, drift);
        assert_eq!(has_drifted, drift > 0.0, "{unit}");
        assert_near(learned, run(1.0, drift).0, 1e-3);
    }
}

#[test]
fn a_size_that_cannot_be_fitted_is_refused_before_any_work() {
    let ticks = Arc::new(AtomicUsize::new(0));
    let counter = ticks.clone();
    let control = Control::default().on_progress(move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
    });
    let rng = &mut random_stream(0, 0);
    let [x, y] = [100, 1].map(|columns| Matrix::from_fn(60, columns, |_, _| normal(rng)));
    let config = HmeConfig::default().missing_values(true).control(control.clone());
    let among = |last| Size::Among(vec![Shape::experts(2), last]);
    let data = Observations::new(x.samples(), y.samples());
    let fault = config.clone().size(among(Shape::experts(50))).fit(data).unwrap_err();
    assert!(matches!(fault, HmeError::TooMany { found: 4949, .. }));
    let few = Err(HmeError::FewRows { rows: 60, experts: 64 });
    assert_eq!(config.size(among(Shape::balanced(6, 2))).fit(data).map(drop), few);
    let mixture = MixtureConfig::default().components_among(1..=64).control(control);
    assert_eq!(mixture.fit(y.samples()).map(drop), few);
    assert_eq!(ticks.load(Ordering::Relaxed), 0);
}

#[test]
fn a_sample_too_large_for_memory_is_an_error() {
    let y = Rows::new(200, 0, |_, rng| normal(rng)).y;
    let mixture = MixtureConfig::default().components(2).fit(y.samples()).unwrap();
    let config = one_tree(Family::Gaussian, Shape::experts(2));
    let chain = config.fit_markov(Observations::unconditional(y.samples()), &[200]).unwrap();
    for rows in [1_000_000_000, usize::MAX] {
        let (none, fault) =
            (Samples::row_major(&[], rows, 0).unwrap(), Err(HmeError::Memory { rows }));
        assert_eq!(mixture.sample(rows, 0).map(drop), fault);
        assert_eq!(chain.sample(none, &[rows], 0).map(drop), fault);
        assert_eq!(chain.stream().forecast(none).map(drop), fault);
    }
    assert_eq!(mixture.sample(2_000_000, 0).unwrap().rows(), 2_000_000);
}

#[test]
fn a_class_that_only_one_category_has_gets_the_note_on_separation() {
    // Category 0 has no indicator. Category 3 does not exist, and stands for all of them.
    for only in 0..4 {
        let rng = &mut random_stream(only as u64, 0);
        let x = Matrix::from_fn(
            600,
            3,
            |i, j| if j == 0 { normal(rng) } else { f64::from(i % 3 == j) },
        );
        let y = Matrix::from_fn(600, 1, |i, _| {
            rng.random_range(0..2 + u8::from(only == 3 || i % 3 == only)).into()
        });
        let single = one_tree(Family::Multinomial, Shape::experts(1));
        for config in
            [single.clone().ridge(0.0), single, HmeConfig::default().family(Family::Multinomial)]
        {
            let model = config.fit(Observations::new(x.samples(), y.samples())).unwrap();
            let is_noted = |warning: &Warning| matches!(warning, Warning::Separated { .. });
            assert_eq!(model.report().warnings.iter().any(is_noted), only < 3, "{only} {config:?}");
        }
    }
}

#[test]
fn a_signal_in_the_difference_of_two_inputs_is_found_or_warned_of() {
    for (size, signal) in [(0.03, 1.0), (1e-3, 1.0), (1e-5, 1.0), (1e-8, 1.0), (1e-3, 0.0)] {
        let mut rows = Rows::new(2000, 0, |x, rng| x[0] + signal * x[1] + 0.3 * normal(rng));
        (0..2000).for_each(|i| rows.x[(i, 1)] = rows.x[(i, 0)] + size * rows.x[(i, 1)]);
        for config in [HmeConfig::default(), one_tree(Family::Gaussian, Shape::experts(1))] {
            let model = config.fit(rows.all()).unwrap();
            let is_found = model.summary().score.log_likelihood / 2000.0 > -0.27;
            let is_warned =
                model.report().warnings.contains(&Warning::HiddenDifference { column: 1 });
            assert!(is_found || is_warned, "{size} {config:?}");
            assert!(signal > 0.0 || !is_warned);
        }
    }
}

#[test]
fn a_real_family_names_the_one_that_suits_classes_or_counts() {
    let notes = |family, rows: &Rows| {
        one_tree(family, Shape::experts(1)).fit(rows.all()).unwrap().report().warnings.clone()
    };
    for family in [Family::Binomial, Family::Poisson] {
        let rows = Rows::of_two_experts(family, 300, 0);
        assert_eq!(notes(Family::Gaussian, &rows), [Warning::OtherFamily { family }]);
        assert_eq!(notes(family, &rows), []);
    }
    let large = Rows::new(300, 0, |_, rng| rng.sample(Poisson::new(80.0).unwrap()));
    assert_eq!(notes(Family::Gaussian, &large), [Warning::OtherFamily { family: Family::Poisson }]);
    let prices = Rows::new(300, 0, |x, rng| (5000.0 + 300.0 * (x[0] + normal(rng))).round());
    assert_eq!(notes(Family::Gaussian, &prices), []);
}
