//! Gaussian mixtures.

use std::f64::consts::TAU;

use treewise_core::internal::random_stream;
use treewise_hme::{Covariance, Matrix, MixtureConfig, Stop};

use crate::support::{assert_near, normal};

const FORMS: [Covariance; 4] =
    [Covariance::Full, Covariance::Diagonal, Covariance::Tied, Covariance::Spherical];

/// Shares of 1/2, 1/3 and 1/6, `gap` apart, each with a spread and a correlation of its own.
fn blobs(rows: usize, gap: f64) -> (Matrix, Vec<usize>) {
    let (rng, mut x) = (&mut random_stream(0, 0), Matrix::zeros(rows, 2));
    let labels: Vec<usize> = (0..rows).map(|i| [0, 0, 0, 1, 1, 2][i % 6]).collect();
    for (i, k) in labels.iter().map(|&k| k as f64).enumerate() {
        let (a, b) = (normal(rng), normal(rng));
        x.row_mut(i)
            .copy_from_slice(&[gap * k + a, 0.5 * gap * k * k + (1.0 - k) * a + (1.0 + k) * b]);
    }
    (x, labels)
}

#[test]
fn distant_blobs_get_their_own_moments_in_each_form() {
    let (x, labels) = blobs(600, 100.0);
    let over = |k: usize, f: &dyn Fn(&[f64]) -> f64| {
        (0..600).filter(|&i| labels[i] == k).map(|i| f(x.row(i))).sum::<f64>()
            / [300.0, 200.0, 100.0][k]
    };
    let (shares, centre) =
        ([1.0 / 2.0, 1.0 / 3.0, 1.0 / 6.0], |k, j: usize| over(k, &|row| row[j]));
    let covariance =
        |k, a: usize, b: usize| over(k, &|row| row[a] * row[b]) - centre(k, a) * centre(k, b);
    for (form, parameters) in FORMS.into_iter().zip([17, 14, 11, 11]) {
        let config = MixtureConfig::default().components(3).covariance(form).shrinkage(0.0);
        let mixture = config.fit(x.samples()).unwrap();
        assert_eq!(mixture.summary().score.parameters, parameters);
        for (k, a, b) in (0..12).map(|at| (at / 4, at / 2 % 2, at % 2)) {
            let want = match form {
                Covariance::Full => covariance(k, a, b),
                Covariance::Tied => (0..3).map(|k| shares[k] * covariance(k, a, b)).sum(),
                Covariance::Diagonal => f64::from(a == b) * covariance(k, a, a),
                _ => f64::from(a == b) * 0.5 * (covariance(k, 0, 0) + covariance(k, 1, 1)),
            };
            assert_near(mixture.covariances()[k][(a, b)], want, 1e-6);
            assert_near(mixture.means()[(k, a)], centre(k, a), 1e-6);
            assert_near(mixture.weights()[k], shares[k], 1e-6);
        }
    }
}

#[test]
fn the_density_and_the_draws_are_those_of_the_parameters() {
    let x = blobs(900, 3.0).0;
    for form in FORMS {
        let mixture =
            MixtureConfig::default().components(3).covariance(form).fit(x.samples()).unwrap();
        assert_eq!(mixture.report().stop, Stop::Converged);
        let (weights, means, covariances) =
            (mixture.weights(), mixture.means(), mixture.covariances());
        let (logs, posteriors) =
            (mixture.log_density(x.samples()).unwrap(), mixture.posteriors(x.samples()).unwrap());
        // A maximum is a fixed point of EM.
        for k in 0..3 {
            let count: f64 = posteriors.samples().column(k).sum();
            assert_near(count / 900.0, weights[k], 5e-4);
            assert_near(
                (0..900).map(|i| posteriors[(i, k)] * x[(i, 1)]).sum::<f64>() / count,
                means[(k, 1)],
                3e-3,
            );
        }
        for i in 0..20 {
            let part = |k: usize| {
                let ([a, b], c) =
                    ([0, 1].map(|j| x[(i, j)] - means[(k, j)]), covariances[k].as_slice());
                let det = c[0] * c[3] - c[1] * c[2];
                let square = (a * a * c[3] - 2.0 * a * b * c[1] + b * b * c[0]) / det;
                weights[k] * (-0.5 * square).exp() / TAU / det.sqrt()
            };
            let total: f64 = (0..3).map(part).sum();
            assert_near(logs[i], total.ln(), 1e-9);
            assert_near(posteriors[(i, 1)], part(1) / total, 1e-9);
        }
        let draws = mixture.sample(200_000, 0).unwrap();
        let product = (0..200_000).map(|i| draws[(i, 0)] * draws[(i, 1)]).sum::<f64>() / 200_000.0;
        let want =
            (0..3).map(|k| weights[k] * (covariances[k][(0, 1)] + means[(k, 0)] * means[(k, 1)]));
        assert_near(product, want.sum(), 0.15);
    }
}

#[test]
fn description_length_counts_the_blobs() {
    assert_eq!(MixtureConfig::default().fit(blobs(3000, 4.0).0.samples()).unwrap().components(), 3);
    let one = Matrix::from_fn(1000, 2, {
        let mut rng = random_stream(1, 0);
        move |_, _| normal(&mut rng)
    });
    assert_eq!(MixtureConfig::default().fit(one.samples()).unwrap().components(), 1);
}

#[test]
fn whole_weights_are_repeated_rows() {
    let x = blobs(600, 5.0).0;
    let weights: Vec<f64> = (0..600).map(|i| f64::from(i % 5)).collect();
    let repeated = x.select_rows(&(0..600).flat_map(|i| vec![i; i % 5]).collect::<Vec<_>>());
    let config = MixtureConfig::default().components(3).shrinkage(0.0).tolerance(1e-13);
    let [a, b] = [config.fit_weighted(x.samples(), &weights), config.fit(repeated.samples())];
    assert_near(a.unwrap().summary().score.bic(), b.unwrap().summary().score.bic(), 1e-5);
}
