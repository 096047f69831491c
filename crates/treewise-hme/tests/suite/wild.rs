//! One wild value, such as a code for a missing one, spoils nothing for the other rows.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_hme::{
    Family, Hme, HmeConfig, Matrix, MixtureConfig, Observations, Shape, Stop, Term, Warning,
};

use crate::support::{Rows, assert_near, families, mean, normal, one_tree};

fn v_shape(rows: usize, seed: u64) -> Rows {
    Rows::new(rows, seed, |x, rng| 2.0 * x[0].abs() + x[1] + 0.3 * normal(rng))
}

fn error(model: &Hme, test: &Rows) -> f64 {
    let means = model.mean(test.x.samples()).unwrap();
    let squares = (0..means.rows()).map(|i| (means[(i, 0)] - test.y[(i, 0)]).powi(2));
    mean(&squares.collect::<Vec<_>>()).sqrt()
}

#[test]
fn codes_widen_no_cluster_of_a_mixture() {
    let cases: [(usize, &[f64]); 4] = [
        (2000, &[-999_999.0; 5]),
        (2000, &[9_999_999.0]),
        (40_000, &[9_999_999.0; 3]),
        (2000, &[-9999.0, 3e5, 7e6, -4e7]),
    ];
    for (rows, codes) in cases {
        let rng = &mut random_stream(0, 0);
        let mut x = Matrix::from_fn(rows, 2, |i, _| 8.0 * f64::from(i % 3 == 0) + normal(rng));
        for (k, &code) in codes.iter().enumerate() {
            x[(17 + 101 * k, k / 3)] = code;
        }
        let mixture = MixtureConfig::default().fit(x.samples()).unwrap();
        assert_eq!(mixture.report().stop, Stop::Converged, "{codes:?}");
        for (k, centre) in [0.0, 8.0].into_iter().enumerate() {
            assert_near(mixture.means()[(k, 0)], centre, 0.15);
            assert_near(mixture.covariances()[k][(0, 0)], 1.0, 0.15);
            assert_near(mixture.covariances()[k][(1, 1)], 1.0, 0.15);
        }
    }
}

#[test]
fn a_code_among_the_inputs_spoils_no_prediction() {
    let test = v_shape(2000, 1);
    for (column, code, every) in [(1, 9_999_999.0, 2000), (0, -999_999.0, 400), (1, -9999.0, 10)] {
        let mut train = v_shape(2000, 0);
        (0..2000).step_by(every).for_each(|i| train.x[(i, column)] = code);
        let experts = if every == 2000 { 2 } else { 4 };
        for config in [HmeConfig::default(), HmeConfig::default().size(Shape::experts(experts))] {
            let model = config.fit(train.all()).unwrap();
            assert!(model.report().warnings.contains(&Warning::WildInput { column }));
            assert_near(error(&model, &test), 0.3, 0.03);
            // The rows that hold the code get a sane prediction too.
            assert!(error(&model, &train) < 0.6);
        }
    }
}

#[test]
fn a_wild_target_changes_no_fit_but_that_of_plain_maximum_likelihood() {
    for family in families().filter(|&family| !family.has_classes() && family != Family::Beta) {
        let (clean, mut rows) =
            (Rows::of_two_experts(family, 1500, 0), Rows::of_two_experts(family, 1500, 0));
        rows.y[(40, 0)] = 9_999_999.0;
        let single = one_tree(family, Shape::experts(1));
        for config in [
            HmeConfig::default().family(family),
            single.clone().size(Shape::experts(2)),
            single.clone(),
        ] {
            let [found, want] = [&rows, &clean].map(|rows| config.fit(rows.all()).unwrap());
            let is_left_out =
                found.report().warnings.contains(&Warning::WildRows { first: 40, count: 1 });
            assert_eq!(is_left_out, family != Family::Student);
            assert_near(error(&found, &clean) / error(&want, &clean), 1.0, 0.02);
        }
        let plain = single.ridge(0.0).fit(rows.all()).unwrap();
        assert_eq!(plain.summary().score.rows, 1500.0);
    }
}

#[test]
fn real_extremes_are_taken_as_they_are() {
    // A far input that the target follows, a second mode, a rare indicator and a long tail.
    let mut far = Rows::new(500, 0, |x, rng| 0.05 * x[0] + normal(rng));
    (far.x[(3, 0)], far.y[(3, 0)]) = (400.0, 20.0);
    let modes = Rows::new(500, 1, |_, rng| 1e4 * f64::from(rng.random_bool(0.1)) + normal(rng));
    let mut tails = Rows::new(500, 2, |_, rng| (1.5 * normal(rng)).exp());
    (0..500).for_each(|i| tails.x[(i, 0)] = f64::from(i == 7));
    for rows in [far, modes, tails] {
        let model = one_tree(Family::Gaussian, Shape::experts(1)).fit(rows.all()).unwrap();
        assert_eq!(model.report().warnings, []);
    }
}

#[test]
fn one_code_merges_no_regimes_of_a_markov_tree() {
    let (rng, mut is_high) = (&mut random_stream(3, 0), false);
    let mut y = Matrix::from_fn(3000, 1, |_, _| {
        is_high ^= rng.random_bool(0.03);
        3.0 * f64::from(is_high) + normal(rng)
    });
    y[(1234, 0)] = 9999.0;
    let data = Observations::unconditional(y.samples());
    for config in [HmeConfig::default(), HmeConfig::default().size(Shape::experts(2))] {
        let model = config.fit_markov(data, &[3000]).unwrap();
        let found = model.tree().coefficients().into_iter().filter(|c| c.previous.is_none());
        let (levels, deviations): (Vec<_>, Vec<_>) = found.partition(|c| c.term == Term::Intercept);
        assert_eq!(levels.len(), 2);
        assert_near((levels[0].estimate - levels[1].estimate).abs(), 3.0, 0.12);
        deviations.iter().for_each(|deviation| assert_near(deviation.estimate, 1.0, 0.06));
        assert_eq!(model.tree().report().warnings, [Warning::WildRows { first: 1234, count: 1 }]);
        assert!(model.smooth(data, &[3000]).unwrap().as_slice().iter().all(|p| p.is_finite()));
    }
}

#[test]
fn on_line_em_leaves_out_the_wild_rows_of_any_batch() {
    let mut online = one_tree(Family::Gaussian, Shape::experts(2)).online();
    for seed in 0..20 {
        let mut batch = v_shape(1000, seed);
        match seed {
            2 | 18 => batch.y[(5, 0)] = -999_999.0,
            19 => batch.x[(5, 1)] = 9_999_999.0,
            _ => {}
        }
        online.partial_fit(batch.all()).unwrap();
    }
    let model = online.model().unwrap();
    assert_eq!(model.report().warnings, [Warning::WildRows { first: 2005, count: 3 }]);
    assert_near(error(&model, &v_shape(2000, 99)), 0.3, 0.02);
}

#[cfg(feature = "serde")]
#[test]
fn the_limits_of_an_input_are_saved_and_checked() {
    let mut rows = v_shape(300, 0);
    rows.x[(0, 1)] = 9_999_999.0;
    let model = one_tree(Family::Gaussian, Shape::experts(2)).fit(rows.all()).unwrap();
    let mut saved = serde_json::to_value(&model).unwrap();
    assert_eq!(serde_json::from_str::<Hme>(&saved.to_string()).unwrap(), model);
    saved["input_limits"][0][1] = 1e9.into();
    assert!(serde_json::from_str::<Hme>(&saved.to_string()).is_err());
}
