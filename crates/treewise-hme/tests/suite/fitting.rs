//! EM on one tree, and its standard errors.

use treewise_hme::{Family, Hme, HmeConfig, HmeError, Matrix, NoErrors, Shape, Term, Warning};

use crate::support::{Rows, assert_near, mean, normal, one_tree};

#[test]
fn confidence_intervals_of_two_experts_cover_95_times_in_100() {
    let config = one_tree(Family::Gaussian, Shape::experts(2)).ridge(0.0);
    let mut hits = Vec::new();
    for seed in 0..200 {
        let model = config.fit(Rows::of_two_experts(Family::Gaussian, 600, seed).all()).unwrap();
        let (found, high, low) =
            (model.coefficients(), [1.5, 0.0, 0.5, 0.5], [-1.0, 0.0, -0.5, 0.5]);
        let truth = match found[3].estimate > 0.0 {
            true => [&[0.0, -3.0, 0.0][..], &high, &low].concat(),
            false => [&[0.0, 3.0, 0.0][..], &low, &high].concat(),
        };
        hits.extend(found.iter().zip(truth).map(|(c, truth)| {
            f64::from((c.estimate - truth).abs() < 1.96 * c.standard_error.unwrap())
        }));
    }
    assert_near(mean(&hits), 0.95, 0.015);
}

fn assert_same_estimates(a: &Hme, b: &Hme) {
    for (a, b) in a.coefficients().iter().zip(b.coefficients()) {
        let error = a.standard_error.unwrap();
        assert_near(a.estimate, b.estimate, 1e-3 * error);
        assert_near(error, b.standard_error.unwrap(), 1e-3 * error);
    }
}

#[test]
fn whole_weights_are_repeated_rows() {
    for family in [Family::Gaussian, Family::Poisson, Family::Gamma, Family::Student] {
        let rows = Rows::of_two_experts(family, 400, 3);
        let weights: Vec<f64> = (0..400).map(|i| f64::from(i % 4)).collect();
        let picks: Vec<usize> = (0..400).flat_map(|i| vec![i; i % 4]).collect();
        let repeated = Rows { x: rows.x.select_rows(&picks), y: rows.y.select_rows(&picks) };
        let config = one_tree(family, Shape::experts(2)).ridge(0.0).tolerance(1e-14);
        assert_same_estimates(
            &config.fit(rows.all().weights(&weights)).unwrap(),
            &config.fit(repeated.all()).unwrap(),
        );
    }
}

#[test]
fn units_only_rescale_the_answer() {
    let rows = Rows::of_two_experts(Family::Gaussian, 400, 4);
    let moved = Rows {
        x: Matrix::from_fn(400, 2, |i, j| rows.x[(i, j)] * [1e-15, 1e3][j] + [0.0, 1e8][j]),
        y: Matrix::from_fn(400, 1, |i, _| 1e-6 * rows.y[(i, 0)]),
    };
    for config in [one_tree(Family::Gaussian, Shape::experts(2)), HmeConfig::default()] {
        let score =
            |rows: &Rows| mean(&config.fit(rows.all()).unwrap().log_density(rows.all()).unwrap());
        assert_near(score(&moved) + 1e-6f64.ln(), score(&rows), 1e-3);
    }
}

#[test]
fn gates_and_experts_see_only_their_own_inputs() {
    let config = one_tree(Family::Gaussian, Shape::experts(2)).gate_inputs([0]).expert_inputs([1]);
    let model = config.fit(Rows::of_two_experts(Family::Gaussian, 2000, 5).all()).unwrap();
    let slopes = model.coefficients().into_iter().filter(|c| matches!(c.term, Term::Input(_)));
    for (slope, (input, size)) in slopes.zip([(0, 3.0), (1, 0.5), (1, 0.5)]) {
        assert_eq!(slope.term, Term::Input(input));
        assert_near(slope.estimate.abs(), size, 4.0 * slope.standard_error.unwrap());
    }
}

#[test]
fn a_ridge_takes_away_degrees_of_freedom() {
    let rows = Rows::of_two_experts(Family::Poisson, 300, 6);
    let freedom = |ridge| {
        let model = one_tree(Family::Poisson, Shape::experts(1)).ridge(ridge).fit(rows.all());
        model.unwrap().summary().effective_parameters.unwrap()
    };
    assert_near(freedom(0.0), 3.0, 1e-6);
    assert_near(freedom(1e9), 1.0, 1e-3);
}

#[test]
fn separated_classes_get_finite_estimates_and_a_warning() {
    let rows = Rows::new(200, 7, |x, _| f64::from(x[0] > 0.0));
    let model = one_tree(Family::Binomial, Shape::experts(1)).ridge(0.0).fit(rows.all()).unwrap();
    assert!(model.report().warnings.contains(&Warning::Separated { node: 0 }));
    assert!(model.coefficients().iter().all(|c| c.estimate.is_finite()));
}

#[test]
fn a_repeated_input_is_flagged_and_has_no_standard_errors() {
    let mut rows = Rows::of_two_experts(Family::Gaussian, 200, 8);
    rows.x = Matrix::from_fn(200, 3, |i, j| rows.x[(i, j % 2)]);
    let model = one_tree(Family::Gaussian, Shape::experts(1)).ridge(0.0).fit(rows.all()).unwrap();
    assert_eq!(model.report().warnings, [Warning::ReducedRank { rank: 2, columns: 3 }]);
    assert_eq!(model.why_no_errors(), Some(NoErrors::Singular));
}

#[test]
fn rounded_targets_and_a_lone_outlier_make_no_spike() {
    let mut rows = Rows::new(500, 9, |x, rng| (x[0] + normal(rng)).round());
    rows.y[(3, 0)] = 60.0;
    for config in [one_tree(Family::Gaussian, Shape::experts(5)), HmeConfig::default()] {
        let each = config.fit(rows.all()).unwrap().log_density(rows.all()).unwrap();
        assert!(each.iter().all(|&log| log.is_finite() && log < 0.5));
    }
}

#[test]
fn a_target_outside_its_family_is_refused() {
    for (family, value) in [
        (Family::Poisson, -1.0),
        (Family::Poisson, 0.5),
        (Family::Gamma, 0.0),
        (Family::Binomial, 2.0),
    ] {
        let mut rows = Rows::of_two_experts(family, 50, 0);
        rows.y[(17, 0)] = value;
        let error = HmeConfig::default().family(family).fit(rows.all()).unwrap_err();
        assert_eq!(error, HmeError::Target { row: 17, value, family });
    }
}
