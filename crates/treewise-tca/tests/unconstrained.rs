//! ICA without the constraint of whiteness, and the density whose components share their loudness.
#![cfg(feature = "refine")]

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{dot, inverse};
use treewise_tca::{
    Control, DensityConfig, DensityModel, Ica, IcaConfig, Matrix, Separation, Warning,
};

fn mixing(size: usize) -> Matrix {
    let mut rng = random_stream(1, 0);
    Matrix::from_fn(size, size, |_, _| rng.sample(StandardNormal))
}

/// Sources with heavy tails, light tails, a skew and two modes.
fn shapes(seed: u64) -> Matrix {
    let mut rng = random_stream(seed, 0);
    Matrix::from_fn(5000, 4, |_, j| match j {
        0 => rng.sample::<f64, _>(Exp1) - rng.sample::<f64, _>(Exp1),
        1 => rng.random_range(-2.0..2.0),
        2 => rng.sample(Exp1),
        _ => 0.3 * rng.sample::<f64, _>(StandardNormal) + f64::from(rng.random_bool(0.3)) * 2.0,
    })
}

/// The mean over the components of the largest weight of another source, relative to their own.
fn leak(model: &Separation) -> f64 {
    let product = model.unmixing() * &mixing(4).transpose();
    let of_row = |u: usize| {
        let mut weights = Vec::from_iter(product.row(u).iter().map(|weight| weight.abs()));
        weights.sort_by(f64::total_cmp);
        weights[2] / weights[3]
    };
    (0..4).map(of_row).sum::<f64>() / 4.0
}

fn fit(algorithm: Ica, x: &Matrix) -> Separation {
    IcaConfig::default().algorithm(algorithm).fit(x.samples()).unwrap()
}

#[test]
fn densities_that_adapt_separate_more_exactly_than_fixed_ones() {
    let mut totals = [0.0; 2];
    for seed in 0..8 {
        let x = &shapes(seed) * &mixing(4);
        let [picard, amica] = [Ica::Picard, Ica::Amica].map(|algorithm| fit(algorithm, &x));
        assert!(amica.report().warnings.is_empty() && amica.forest().edges().is_empty());
        totals = [totals[0] + leak(&picard), totals[1] + leak(&amica)];
    }
    assert!(totals[1] < 0.7 * totals[0], "{totals:?}");
}

#[test]
fn infomax_meets_its_estimating_equations() {
    let x = &shapes(0) * &mixing(4);
    let model = fit(Ica::Infomax, &x);
    let s = model.transform(x.samples()).unwrap().transpose();
    // At some scale a and sign, the score ψ(y) = y ± tanh y of y = a s has E[ψ(y) y] = 1, and is
    // uncorrelated with each other component.
    let largest_moment = |u: usize, sign: f64| {
        let scores =
            |a: f64| Vec::from_iter(s.row(u).iter().map(|s| a * s + sign * (a * s).tanh()));
        let moment = |a: f64, v: usize| dot(&scores(a), s.row(v)) / 5000.0;
        let halve = |[low, high]: [f64; 2], _| match low.midpoint(high) {
            a if a * moment(a, u) < 1.0 => [a, high],
            a => [low, a],
        };
        let [a, _] = (0..30).fold([0.1, 5.0], halve);
        (0..4).filter(|&v| v != u).map(|v| moment(a, v).abs()).fold(0.0, f64::max)
    };
    assert!((0..4).all(|u| largest_moment(u, 1.0).min(largest_moment(u, -1.0)) < 1e-3));
    assert!(leak(&model) < 0.15);
}

#[test]
fn rejecting_unlikely_rows_keeps_a_stretch_of_noise_out_of_the_fit() {
    let (mut x, mut rng) = (&shapes(0) * &mixing(4), random_stream(2, 0));
    x.as_mut_slice()[..800]
        .iter_mut()
        .for_each(|x| *x = 12.0 * rng.sample::<f64, _>(StandardNormal));
    let config = IcaConfig::default().reject_unlikely(3.0);
    assert!(config.fit(x.samples()).is_err());
    let model = config.algorithm(Ica::Amica).fit(x.samples()).unwrap();
    let counts =
        |warning: &Warning| matches!(warning, Warning::RejectedRows { rejected: 190..600, .. });
    assert!(model.report().warnings.iter().any(counts) && leak(&model) < 0.03, "{}", leak(&model));
}

/// Smooth series whose loudness changes together, every 50 rows.
fn swelling(rows: usize, size: usize, seed: u64) -> Matrix {
    let (mut rng, mut last, mut level) = (random_stream(seed, 0), vec![0.0; size], 1.0);
    let mut sources = Matrix::zeros(rows, size);
    for i in 0..rows {
        if i % 50 == 0 {
            level = (0.7 * rng.sample::<f64, _>(StandardNormal)).exp();
        }
        last.iter_mut().for_each(|s| *s = 0.5 * *s + rng.sample::<f64, _>(StandardNormal));
        sources.row_mut(i).iter_mut().zip(&last).for_each(|(source, s)| *source = level * s);
    }
    &sources * &mixing(size)
}

#[test]
fn a_recording_gets_shared_loudness_and_comes_near_its_true_density() {
    let (x, new, config) = (swelling(8000, 6, 0), swelling(4000, 6, 1), DensityConfig::default());
    let density = config.clone().model(DensityModel::Auto).fit(x.samples()).unwrap();
    // The true density is a scale mixture of Gaussians of variance 4 / 3.
    let (unmixing, log_det) = inverse(&mixing(6)).unwrap();
    let sources = &new * &unmixing;
    let true_density = |square: f64| {
        let term = |k: i32| {
            let (z, tau) = (f64::from(k) * 0.05, std::f64::consts::TAU);
            let variance = 4.0 / 3.0 * (1.4 * z).exp();
            0.05 * (-0.5 * (z * z + square / variance)).exp()
                / tau.sqrt()
                / (tau * variance).powi(3)
        };
        (-120..=120).map(term).sum::<f64>().ln() - log_det
    };
    let truth =
        (0..4000).map(|i| true_density(dot(sources.row(i), sources.row(i)))).sum::<f64>() / 4000.0;
    let mean = |logs: Vec<f64>| logs.iter().sum::<f64>() / 4000.0;
    let gap = truth - mean(density.log_density(new.samples()).unwrap());
    let independent = config.model(DensityModel::Ica).fit(x.samples()).unwrap();
    let other = truth - mean(independent.log_density(new.samples()).unwrap());
    assert!(density.shares_loudness() && (-0.02..0.2 * other).contains(&gap), "{gap} {other}");

    let separation = fit(Ica::Picard, &x);
    let held_out = separation.held_out_log_density(x.samples(), new.samples(), &Control::default());
    assert!((truth - held_out.unwrap() - gap).abs() < 0.1);
}

#[test]
fn shared_loudness_sums_to_one_and_its_draws_and_marginals_follow_it() {
    let config = DensityConfig::default().model(DensityModel::Loudness);
    let density = config.fit(swelling(6000, 2, 0).samples()).unwrap();
    // A grid on the components, even in t where s = sinh t.
    let t = |k: usize| (k as f64 - 299.5) * 0.02;
    let grid = Matrix::from_fn(360_000, 2, |i, u| t([i / 600, i % 600][u]).sinh());
    let (separation, x) =
        (density.separation(), density.separation().invert(grid.samples()).unwrap());
    let cell = 0.02 * 0.02 * inverse(separation.mixing()).unwrap().1.exp();
    let logs = density.log_density(x.samples()).unwrap();
    let mass = |is_in: &dyn Fn(&[f64]) -> bool| {
        let each = (0..360_000).filter(|&i| is_in(grid.row(i)));
        each.map(|i| logs[i].exp() * cell * t(i / 600).cosh() * t(i % 600).cosh()).sum::<f64>()
    };
    assert!((mass(&|_| true) - 1.0).abs() < 1e-3);

    let edge = 0.6_f64.sinh();
    let are_large = |s: &[f64]| s[0].abs() > edge && s[1].abs() > edge;
    let draws = separation.transform(density.sample(50_000, 0).unwrap().samples()).unwrap();
    let share = draws.as_slice().chunks(2).filter(|s| are_large(s)).count() as f64 / 50_000.0;
    assert!((share - mass(&are_large)).abs() < 0.006);

    for (given, other) in [(0, 1), (1, 0)] {
        let is_on = |s: &[f64]| s[given] == t(380).sinh();
        let exact = mass(&|s| is_on(s) && s[other].abs() > edge) / mass(&is_on);
        let marginal = &density.marginals(&[(given, t(380).sinh())]).unwrap()[other];
        let cells = marginal.points.iter().zip(&marginal.probabilities);
        let found: f64 =
            cells.filter(|(point, _)| point.abs() > edge).map(|(_, share)| share).sum();
        assert!((found - exact).abs() < 0.04, "{found} {exact}");
    }
}
