//! Missing values, against Gaussian closed forms.

use std::f64::consts::TAU;

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_hme::{Family, Matrix, MixtureConfig, Observations, Shape, Term};

use crate::support::{Rows, assert_near, mean, normal, one_tree};

/// Two standard normal columns with a correlation of 0.8.
fn correlated(rows: usize) -> Matrix {
    let rng = &mut random_stream(4, 0);
    let pairs = (0..rows).flat_map(|_| {
        let first = normal(rng);
        [first, 0.8 * first + 0.6 * normal(rng)]
    });
    Matrix::from_vec(pairs.collect(), rows, 2).unwrap()
}

/// Loses the second column wherever the first is high, which biases the rows that are left.
fn censored(x: &Matrix) -> Matrix {
    Matrix::from_fn(
        x.rows(),
        2,
        |i, j| if j == 1 && x[(i, 0)] > 0.2 { f64::NAN } else { x[(i, j)] },
    )
}

#[test]
fn a_gaussian_reaches_the_closed_form_maximum_of_a_monotone_pattern() {
    let x = censored(&correlated(500));
    let config = MixtureConfig::default().components(1).tolerance(1e-13);
    assert!(config.fit(x.samples()).is_err());
    let model = config.missing_values(true).fit(x.samples()).unwrap();

    // The likelihood factorises: the first column alone, and a regression on the complete rows.
    let whole: Vec<&[f64]> = (0..500).map(|i| x.row(i)).filter(|row| !row[1].is_nan()).collect();
    let average =
        |of: &dyn Fn(&[f64]) -> f64| mean(&whole.iter().map(|row| of(row)).collect::<Vec<_>>());
    let [a, b] = [0, 1].map(|j| average(&|row| row[j]));
    let slope = average(&|row| (row[0] - a) * row[1]) / average(&|row| (row[0] - a).powi(2));
    let noise = average(&|row| (row[1] - b - slope * (row[0] - a)).powi(2));
    let centre = x.samples().column(0).sum::<f64>() / 500.0;
    let variance = x.samples().column(0).map(|v| (v - centre).powi(2)).sum::<f64>() / 500.0;
    assert_near(model.means()[(0, 1)], b + slope * (centre - a), 1e-4);
    let total = -250.0 * ((TAU * variance).ln() + 1.0)
        - 0.5 * whole.len() as f64 * ((TAU * noise).ln() + 1.0);
    assert_near(model.summary().score.log_likelihood, total, 1e-6);
    assert_near(model.log_density(x.samples()).unwrap().iter().sum(), total, 1e-6);
    let filled = model.impute(x.samples()).unwrap();
    for i in 0..500 {
        let want = if x[(i, 1)].is_nan() { b + slope * (x[(i, 0)] - a) } else { x[(i, 1)] };
        assert_near(filled[(i, 1)], want, 1e-3);
    }
}

#[test]
fn missing_inputs_leave_a_regression_unbiased_and_widen_its_predictions() {
    let (whole, rng) = (correlated(4000), &mut random_stream(5, 0));
    let y =
        Matrix::from_fn(4000, 1, |i, _| whole[(i, 0)] + 2.0 * whole[(i, 1)] + 0.3 * normal(rng));
    let (x, config) = (censored(&whole), one_tree(Family::Gaussian, Shape::experts(1)));
    let model =
        config.missing_values(true).fit(Observations::new(x.samples(), y.samples())).unwrap();
    let estimates = model.coefficients();
    assert_eq!(estimates[3].term, Term::Deviation);
    estimates
        .iter()
        .zip([0.0, 1.0, 2.0, 0.3])
        .for_each(|(coefficient, want)| assert_near(coefficient.estimate, want, 0.03));

    // Given a first input of 1, the target is normal about 2.6, with a variance of 1.44 + 0.09.
    let at = Matrix::from_fn(3, 2, |_, j| [1.0, f64::NAN][j]);
    let predictive = model.predict(at.samples()).unwrap();
    assert_near(predictive.mean()[(0, 0)], 2.6, 0.06);
    assert_near(predictive.variance().unwrap()[(0, 0)], 1.53, 0.15);
    let y = Matrix::from_vec(vec![2.6, 6.0, f64::NAN], 3, 1).unwrap();
    let logs = model.log_density(Observations::new(at.samples(), y.samples())).unwrap();
    assert_near(logs[0], -0.5 * (TAU * 1.53).ln(), 0.1);
    assert_near(logs[1], -0.5 * (TAU * 1.53).ln() - 0.5 * 3.4 * 3.4 / 1.53, 0.4);
    assert_eq!(logs[2], 0.0);
}

#[test]
fn a_missing_input_of_the_gate_gives_both_experts_their_share() {
    for family in [Family::Gaussian, Family::Poisson, Family::Student] {
        let (mut rows, rng) = (Rows::of_two_experts(family, 3000, 0), &mut random_stream(6, 0));
        let config = one_tree(family, Shape::experts(2)).missing_values(true);
        let complete = config.fit(rows.all()).unwrap();
        for value in rows.x.as_mut_slice().iter_mut().chain(rows.y.as_mut_slice()) {
            *value = if rng.random_bool(0.2) { f64::NAN } else { *value };
        }
        let at = Matrix::from_vec(vec![f64::NAN, 0.0, 1.0, 1.0], 2, 2).unwrap();
        let with_gaps = config.fit(rows.all()).unwrap();
        assert_near(with_gaps.priors(at.samples()).unwrap()[(0, 1)], 0.5, 0.04);
        let [a, b] =
            [&complete, &with_gaps].map(|model| model.mean(at.samples()).unwrap().into_vec());
        a.iter().zip(b).for_each(|(a, b)| assert_near(b, *a, 0.06 * (1.0 + a.abs())));
        let posteriors = with_gaps.posteriors(rows.all()).unwrap();
        (0..3000).for_each(|i| assert_near(posteriors[(i, 1)] + posteriors[(i, 2)], 1.0, 1e-9));
    }
}
