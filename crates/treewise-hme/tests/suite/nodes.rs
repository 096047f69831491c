//! Each richer kind of node recovers a model of its own kind, and beats the plain tree there.

use rand::RngExt;
use treewise_core::internal::{Rng, random_stream};
use treewise_hme::{
    Covariance, Experts, Family, Gates, HmeConfig, Matrix, MixtureConfig, Observations, Shape, Term,
};

use crate::support::{Rows, assert_near, mean, normal, one_tree};

/// How far the held-out log density falls below the `truth`'s: for `rich`, and for `plain`.
fn deficits(
    make: impl Fn(u64) -> Rows,
    truth: impl Fn(&[f64], f64) -> f64,
    configs: [HmeConfig; 2],
) -> [f64; 2] {
    let (train, test) = (make(0), make(1));
    let best =
        mean(&(0..test.x.rows()).map(|i| truth(test.x.row(i), test.y[(i, 0)])).collect::<Vec<_>>());
    configs.map(|config| {
        best - mean(&config.fit(train.all()).unwrap().log_density(test.all()).unwrap())
    })
}

fn height(residual: f64, deviation: f64) -> f64 {
    (-0.5 * (residual / deviation).powi(2)).exp() / deviation / std::f64::consts::TAU.sqrt()
}

fn logistic(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// The log density of two experts about ±(1 + x₀ / 2), of which the first has this `share`.
fn of_two(share: f64, x: &[f64], y: f64) -> f64 {
    (share * height(y - 1.0 - 0.5 * x[0], 0.3) + (1.0 - share) * height(y + 1.0 + 0.5 * x[0], 0.3))
        .ln()
}

#[test]
fn bayes_gates_find_a_narrow_cloud_inside_a_wide_one() {
    let make = |seed| {
        let mut rows = Rows::new(3000, seed, |_, rng| 0.3 * normal(rng));
        for i in 0..3000 {
            let (scale, sign) = [(0.5, 1.0), (2.0, -1.0)][i % 2];
            rows.x.row_mut(i).iter_mut().for_each(|x| *x *= scale);
            rows.y[(i, 0)] += sign * (1.0 + 0.5 * rows.x[(i, 0)]);
        }
        rows
    };
    let truth = |x: &[f64], y| {
        let [narrow, wide] = [0.5, 2.0].map(|scale| height(x[0], scale) * height(x[1], scale));
        of_two(narrow / (narrow + wide), x, y)
    };
    let plain = one_tree(Family::Gaussian, Shape::experts(2)).starts(3);
    let bayes = plain.clone().gates(Gates::Bayes);
    let (rows, [rich, plain]) = (make(0), deficits(make, truth, [bayes.clone(), plain]));
    assert!(rich.abs() < 0.01 && plain > 0.2, "{rich} {plain}");
    let model = bayes.fit(rows.all()).unwrap();
    let spreads = model
        .coefficients()
        .into_iter()
        .filter(|coefficient| coefficient.term == Term::InputDeviation(1));
    assert_near(spreads.map(|coefficient| coefficient.estimate).product(), 1.0, 0.07);
    assert_near(
        model.summary().score.log_likelihood,
        model.log_density(rows.all()).unwrap().iter().sum(),
        1e-6,
    );
    assert!((model.priors(Matrix::zeros(1, 2).samples()).unwrap()[(0, 1)] - 0.5).abs() > 0.42);
}

fn bumps(x: &[f64]) -> f64 {
    (2.0 * x[0] + 1.5).tanh() - (2.0 * x[0] + x[1] - 1.5).tanh()
}

#[test]
fn a_network_gate_finds_a_band() {
    let share = |x: &[f64]| logistic(4.0 * bumps(x) - 4.0);
    let draw = |x: &[f64], rng: &mut Rng| {
        (1.0 + 0.5 * x[0]) * if rng.random_bool(share(x)) { 1.0 } else { -1.0 } + 0.3 * normal(rng)
    };
    let plain = one_tree(Family::Gaussian, Shape::experts(2)).starts(3);
    let configs = [plain.clone().gates(Gates::Network(4)), plain];
    let [rich, plain] =
        deficits(|seed| Rows::new(3000, seed, draw), |x, y| of_two(share(x), x, y), configs);
    assert!(rich.abs() < 0.02 && plain > 0.15, "{rich} {plain}");
}

#[test]
fn a_network_expert_finds_a_network_for_numbers_and_for_classes() {
    let configs = |family| {
        [
            one_tree(family, Shape::experts(1)).experts(Experts::Network(4)),
            one_tree(family, Shape::experts(2)),
        ]
    };
    let make = |seed| Rows::new(3000, seed, |x, rng| bumps(x) + 0.05 * normal(rng));
    let [rich, plain] =
        deficits(make, |x, y| height(y - bumps(x), 0.05).ln(), configs(Family::Gaussian));
    assert!(rich.abs() < 0.03 && plain > 0.5, "{rich} {plain}");

    let chance = |x: &[f64]| logistic(3.0 * bumps(x) - 3.0);
    let make = |seed| Rows::new(3000, seed, |x, rng| f64::from(rng.random_bool(chance(x))));
    let [rich, plain] =
        deficits(make, |x, y| (1.0 - y - chance(x)).abs().ln(), configs(Family::Binomial));
    assert!(rich.abs() < 0.015 && plain > rich, "{rich} {plain}");
}

/// Two clusters of 12 columns. Each has one factor, with the loadings 1 or ±1, and noise of 0.3.
/// `within` adds a disturbance that the first 5 columns share, and one for the others.
fn factor_rows(rows: usize, seed: u64, within: f64) -> Matrix {
    let rng = &mut random_stream(seed, 0);
    let row = |i: usize| {
        let shared = [(); 3].map(|()| normal(rng));
        let sign = |j: usize| if i % 2 * j % 2 == 1 { -1.0 } else { 1.0 };
        let column = |j: usize| {
            let disturbance = within * shared[1 + usize::from(j < 5)] * (j % 3) as f64;
            20.0 * (i % 2) as f64 + sign(j) * shared[0] + disturbance + 0.3 * normal(rng)
        };
        (0..12).map(column).collect::<Vec<_>>()
    };
    Matrix::from_vec((0..rows).flat_map(row).collect(), rows, 12).unwrap()
}

#[test]
fn factor_leaves_recover_their_loadings_and_beat_full_covariances_on_few_rows() {
    let kinds = [
        (Covariance::Principal { factors: 1 }, 0.0, 51),
        (Covariance::Canonical { first: 5, factors: 1 }, 1.0, 133),
    ];
    for (kind, within, parameters) in kinds {
        let many = factor_rows(6000, 0, within);
        let mixture =
            MixtureConfig::default().components(2).covariance(kind).fit(many.samples()).unwrap();
        assert_eq!(mixture.summary().score.parameters, parameters);
        for (k, loadings) in mixture.loadings().iter().enumerate() {
            let want = if mixture.means()[(k, 0)] > 10.0 { -1.0 } else { 1.0 };
            assert_near(loadings[(0, 0)] * loadings[(9, 0)], want, 0.1);
            assert_near(
                mixture.covariances()[k][(0, 9)],
                loadings[(0, 0)] * loadings[(9, 0)],
                1e-6,
            );
        }
        let few = factor_rows(80, 1, within);
        let [rich, plain] = [kind, Covariance::Full].map(|kind| {
            let config = HmeConfig::default().size(Shape::balanced(1, 2)).covariance(kind);
            let model = config.fit(Observations::unconditional(few.samples())).unwrap();
            mean(&model.log_density(Observations::unconditional(many.samples())).unwrap())
        });
        assert!(rich > plain + 0.2, "{kind:?}: {rich} {plain}");
    }
}
