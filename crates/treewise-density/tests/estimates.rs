//! The estimators against closed forms, dense definitions and finite differences.

use std::f64::consts::{E, PI};

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use treewise_core::internal::random_stream;
use treewise_density::internal::{Pair, entropy_kernel};
use treewise_density::{DensityError, Entropy, KernelDensity, Kgv, Matrix, Samples};
use treewise_linalg::internal::{Isa, Signals, cholesky_log_det, dot};

fn normal(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut rng = random_stream(seed, 0);
    Matrix::from_fn(rows, columns, |_, _| rng.sample(StandardNormal))
}

/// Skewed, correlated and dependent beyond that, in awkward units.
fn curved(rows: usize, columns: usize) -> Matrix {
    let z = normal(rows, columns, 1);
    Matrix::from_fn(rows, columns, |i, j| {
        let first = z[(i, 0)];
        5.0 + (1 + j) as f64 * (z[(i, j)] + 0.4 * first + 0.5 * j as f64 * first * first)
    })
}

fn assert_near(got: f64, want: f64, bound: f64) {
    assert!((got - want).abs() < bound, "{got} is not within {bound} of {want}");
}

/// Holds a gradient to central differences, along itself and along a direction that bends the data.
fn check_gradient(x: &Matrix, f: impl Fn(Samples<'_>) -> (f64, Matrix)) {
    let (_, gradient) = f(x.samples());
    let (rows, columns) = (x.rows(), x.columns());
    let size = (dot(gradient.as_slice(), gradient.as_slice()) / rows as f64).sqrt();
    let steepest = Matrix::from_fn(rows, columns, |i, j| gradient[(i, j)] / size);
    let bend = Matrix::from_fn(rows, columns, |i, j| x[(i, columns - 1 - j)].sin());
    for direction in [steepest, bend] {
        let at = |t: f64| {
            f(Matrix::from_fn(rows, columns, |i, j| x[(i, j)] + t * direction[(i, j)]).samples()).0
        };
        let slope = dot(gradient.as_slice(), direction.as_slice());
        assert_near((at(0.005) - at(-0.005)) / 0.01, slope, 5e-3 * size * rows as f64);
    }
}

#[test]
fn gaussian_entropies_and_information_match_their_closed_forms() {
    let z = normal(100_000, 2, 0);
    let x = Matrix::from_fn(z.rows(), 2, |i, j| {
        [3.0 * z[(i, 0)], 0.8 * z[(i, 0)] + 0.6 * z[(i, 1)]][j]
    });
    let first = Matrix::from_fn(z.rows(), 1, |i, _| x[(i, 0)]);
    for estimator in [Entropy::kde(), Entropy::kde_with_bandwidth(0.3), Entropy::gram_charlier()] {
        assert_near(estimator.of(first.samples()).unwrap(), 0.5 * (2.0 * PI * E * 9.0).ln(), 0.006);
        assert_near(estimator.of(x.samples()).unwrap(), (2.0 * PI * E * 1.8).ln(), 0.008);
        assert_near(
            estimator.mutual_information_matrix(x.samples()).unwrap()[(1, 0)],
            -(0.6f64.ln()),
            0.006,
        );
    }
}

#[test]
fn the_kde_finds_the_entropy_of_laplace_and_of_a_mixture() {
    let mut rng = random_stream(0, 1);
    let laplace =
        Matrix::from_fn(200_000, 1, |_, _| rng.sample::<f64, _>(Exp1) - rng.sample::<f64, _>(Exp1));
    assert_near(Entropy::kde().of(laplace.samples()).unwrap(), 1.0 + 2f64.ln(), 0.008);

    // Two Gaussians too far apart to overlap add a fair bit to the entropy, and share it.
    let z = normal(200_000, 2, 2);
    let twins = Matrix::from_fn(z.rows(), 2, |i, j| z[(i, j)] + 8.0 * (i % 2) as f64);
    let estimator = Entropy::kde_with_bandwidth(0.03);
    assert_near(estimator.of(twins.samples()).unwrap(), (4.0 * PI * E).ln(), 0.02);
    assert_near(
        estimator.mutual_information_with_gradient(twins.samples()).unwrap().0,
        2f64.ln(),
        0.02,
    );
}

#[test]
fn gram_charlier_matches_its_formula() {
    // The exponential has skewness 2 and excess kurtosis 6. Its quantiles stand in for a sample.
    let x = Matrix::from_fn(1_000_001, 1, |i, _| -((i as f64 + 0.5) / 1_000_001.0).ln());
    let want = 0.5 * (2.0 * PI * E).ln() - 4.0 / 12.0 - 36.0 / 48.0;
    assert_near(Entropy::gram_charlier().of(x.samples()).unwrap(), want, 0.005);

    // On a circle the only cumulants are E p⁴ - 3 = -1.5, twice, and E p²q² - 1 = -0.5.
    let circle =
        Matrix::from_fn(360, 2, |i, j| ((i + 90 * j) as f64).to_radians().sin() * 2f64.sqrt());
    let want = (2.0 * PI * E).ln() - (2.0 * 2.25 + 6.0 * 0.25) / 48.0;
    assert_near(Entropy::gram_charlier().of(circle.samples()).unwrap(), want, 1e-5);
}

#[test]
fn a_far_outlier_does_not_cost_the_bulk_its_resolution() {
    let mut x = curved(20_000, 2);
    let information =
        |x: &Matrix| Entropy::kde().mutual_information_matrix(x.samples()).unwrap()[(0, 1)];
    let before = information(&x);
    x[(0, 0)] += 60.0;
    assert_near(information(&x), before, 0.1 * before);
}

#[test]
fn mixing_one_variable_into_the_other_keeps_the_joint_entropy() {
    let x = curved(2000, 2);
    let mixed = Matrix::from_fn(2000, 2, |i, j| x[(i, j)] + 7.0 * j as f64 * x[(i, 0)]);
    for estimator in [Entropy::kde(), Entropy::gram_charlier()] {
        assert_near(
            estimator.of(mixed.samples()).unwrap(),
            estimator.of(x.samples()).unwrap(),
            5e-4,
        );
    }
}

#[test]
fn gradients_match_finite_differences() {
    for estimator in [Entropy::kde(), Entropy::gram_charlier()] {
        for rows in [203, 9000] {
            check_gradient(&curved(rows, 1), |x| estimator.with_gradient(x).unwrap());
            check_gradient(&curved(rows, 2), |x| estimator.with_gradient(x).unwrap());
            check_gradient(&curved(rows, 2), |x| {
                estimator.mutual_information_with_gradient(x).unwrap()
            });
        }
    }
    check_gradient(&curved(403, 3), |x| Kgv::default().with_gradient(x).unwrap());
}

#[test]
fn every_instruction_set_gives_the_same_entropy_and_scores() {
    let z = normal(777, 2, 3);
    let signals = Signals::from_fn(2, 777, |k, i| (z[(i, k)] * z[(i, 0)].abs()) as f32);
    let pair = Pair::new(signals.get(0), signals.get(1), 0.3);
    for estimator in [Entropy::kde(), Entropy::gram_charlier()] {
        let results = Isa::supported().into_iter().map(|isa| {
            let kernel = entropy_kernel(estimator, isa, 777).unwrap();
            let (mut table, mut scores) = (Vec::new(), Signals::zeros(2, 777));
            let joint = kernel.white_pair(pair, Some(&mut table));
            let slope = kernel.add_pair_scores(&table, pair, scores.pair_mut(0, 1));
            let single = kernel.single(signals.get(1), Some(&mut table));
            kernel.add_single_score(&table, signals.get(1), -1.0, scores.get_mut(1));
            [joint, slope, single, f64::from(scores.get(0)[5]), f64::from(scores.get(1)[776])]
        });
        let results: Vec<_> = results.collect();
        for (got, want) in results[1..].iter().flatten().zip(results[0].iter().cycle()) {
            assert_near(*got, *want, 1e-4 * want.abs());
        }
    }
}

/// Section 5.3 as it is written, with whole Gram matrices.
fn dense_kgv(x: &Matrix, width: f64, regularisation: f64) -> f64 {
    let (n, m) = (x.rows(), x.columns());
    let centring = Matrix::from_fn(n, n, |i, j| f64::from(i == j) - 1.0 / n as f64);
    let gram = |u: usize| {
        let mean = x.samples().column(u).sum::<f64>() / n as f64;
        let variance = x.samples().column(u).map(|v| (v - mean).powi(2)).sum::<f64>() / n as f64;
        let kernel =
            |i, j| (-0.5 * f64::powi(x[(i, u)] - x[(j, u)], 2) / (variance * width * width)).exp();
        &(&centring * &Matrix::from_fn(n, n, kernel)) * &centring
    };
    let grams: Vec<Matrix> = (0..m).map(gram).collect();
    let block = |u: usize, v: usize| {
        let ridge = if u == v { n as f64 * regularisation } else { 0.0 };
        let [a, b] = [u, v]
            .map(|k| Matrix::from_fn(n, n, |i, j| grams[k][(i, j)] + ridge * f64::from(i == j)));
        &a * &b
    };
    let blocks: Vec<Matrix> = (0..m * m).map(|k| block(k / m, k % m)).collect();
    let whole = Matrix::from_fn(m * n, m * n, |i, j| blocks[i / n * m + j / n][(i % n, j % n)]);
    let diagonal: f64 = (0..m).map(|u| cholesky_log_det(&blocks[u * m + u]).unwrap()).sum();
    -0.5 * (cholesky_log_det(&whole).unwrap() - diagonal)
}

#[test]
fn the_kgv_matches_its_dense_definition() {
    let x = curved(150, 3);
    assert_near(Kgv::default().of(x.samples()).unwrap(), dense_kgv(&x, 0.5, 0.01), 1e-4);
    let wide = Kgv::default().width(1.0).regularisation(0.002);
    assert_near(wide.of(x.samples()).unwrap(), dense_kgv(&x, 1.0, 0.002), 1e-4);
    let outer = Matrix::from_fn(150, 2, |i, j| x[(i, 2 * j)]);
    let matrix = Kgv::default().mutual_information_matrix(x.samples()).unwrap();
    assert_near(matrix[(2, 0)], dense_kgv(&outer, 0.5, 0.01), 1e-4);
}

#[test]
fn the_binned_density_matches_the_sum_of_kernels() {
    // The coarse grids are smoothed directly, and the fine ones by FFT.
    for (columns, cells) in [(1, 150), (1, 4096), (2, 200), (2, 600)] {
        let x = curved(300, columns);
        let density =
            KernelDensity::default().bandwidth(0.4).cells(cells).fit(x.samples()).unwrap();
        let widths = density.bandwidths();
        let kernel = |i: usize, k: usize| -> f64 {
            let factor =
                |j: usize| (-0.5 * ((x[(i, j)] - x[(k, j)]) / widths[j]).powi(2)).exp() / widths[j];
            (0..columns).map(|j| factor(j) / (2.0 * PI).sqrt()).product()
        };
        for (i, got) in density.evaluate(x.samples()).unwrap().into_iter().enumerate() {
            let want = (0..300).map(|k| kernel(i, k)).sum::<f64>() / 300.0;
            assert_near(got, want, 0.012 * want);
        }
        let cell: f64 = density.points().iter().map(|points| points[1] - points[0]).product();
        assert_near(density.values().as_slice().iter().sum::<f64>() * cell, 1.0, 1e-6);
    }
}

#[test]
fn bad_input_is_refused() {
    let (wide, flat) = (normal(10, 3, 0), Matrix::zeros(10, 1));
    assert!(matches!(Entropy::kde().of(wide.samples()), Err(DensityError::Columns { .. })));
    assert_eq!(Entropy::kde().of(flat.samples()), Err(DensityError::Constant { column: 0 }));
    assert_eq!(Kgv::default().of(flat.samples()), Err(DensityError::Constant { column: 0 }));
    let x = normal(10, 2, 0);
    assert!(Entropy::kde_with_bandwidth(f64::NAN).of(x.samples()).is_err());
    assert!(Kgv::default().width(0.0).of(x.samples()).is_err());
    assert!(KernelDensity::default().cells(3).fit(x.samples()).is_err());
    assert!(KernelDensity::default().bandwidth(1e-9).fit(x.samples()).is_err());
    let twins = Matrix::from_fn(50, 2, |i, _| i as f64);
    assert!(Entropy::kde().mutual_information_matrix(twins.samples()).unwrap()[(0, 1)] > 5.0);
}
