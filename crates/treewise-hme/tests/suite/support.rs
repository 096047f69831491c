//! Rows from known models.

use rand::RngExt;
use rand_distr::{Beta, Gamma, Poisson, StandardNormal, StudentT, Weibull};
use treewise_core::internal::{Rng, random_stream};
use treewise_hme::{Family, Hme, HmeConfig, Matrix, Observations, Shape, Term};
use treewise_linalg::internal::{dot, inverse};

pub fn families() -> impl Iterator<Item = Family> {
    Family::ALL.iter().copied()
}

pub struct Rows {
    pub x: Matrix,
    pub y: Matrix,
}

impl Rows {
    /// Two standard normal inputs, and a target that `draw` makes from them.
    pub fn new(rows: usize, seed: u64, draw: impl Fn(&[f64], &mut Rng) -> f64) -> Self {
        let rng = &mut random_stream(seed, 0);
        let x = Matrix::from_fn(rows, 2, |_, _| normal(rng));
        Self { y: Matrix::from_fn(rows, 1, |i, _| draw(x.row(i), rng)), x }
    }

    /// A gate with the score 3 x₀, over the predictors 1.5 + x₁ / 2 and -1 - x₁ / 2.
    pub fn of_two_experts(family: Family, rows: usize, seed: u64) -> Self {
        Self::new(rows, seed, |x, rng| {
            let predictor =
                if chance(3.0 * x[0], rng) { 1.5 + 0.5 * x[1] } else { -1.0 - 0.5 * x[1] };
            match family {
                Family::Gaussian => predictor + 0.5 * normal(rng),
                Family::Binomial => f64::from(chance(predictor, rng)),
                Family::Multinomial => {
                    f64::from(chance(predictor, rng)) + f64::from(chance(x[1], rng))
                }
                Family::Poisson => rng.sample(Poisson::new(predictor.exp()).unwrap()),
                Family::Student => predictor + 0.5 * rng.sample(StudentT::new(4.0).unwrap()),
                Family::Lognormal => (predictor + 0.4 * normal(rng)).exp(),
                Family::Weibull => rng.sample(Weibull::new(predictor.exp(), 2.5).unwrap()),
                Family::NegativeBinomial => {
                    let rate = rng.sample(Gamma::new(3.0, predictor.exp() / 3.0).unwrap());
                    rng.sample(Poisson::new(rate).unwrap())
                }
                Family::Beta => {
                    let mean = logistic(predictor);
                    rng.sample(Beta::new(20.0 * mean, 20.0 * (1.0 - mean)).unwrap())
                }
                Family::Ordinal => {
                    let uniform: f64 = rng.random();
                    let latent = predictor + (uniform / (1.0 - uniform)).ln();
                    [-1.0, 0.0, 1.5].iter().map(|&cut| f64::from(latent > cut)).sum()
                }
                _ => rng.sample(Gamma::new(5.0, predictor.exp() / 5.0).unwrap()),
            }
        })
    }

    pub fn all(&self) -> Observations<'_> {
        Observations::new(self.x.samples(), self.y.samples())
    }
}

pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub fn chance(log_odds: f64, rng: &mut Rng) -> bool {
    rng.random_bool(logistic(log_odds))
}

pub fn one_tree(family: Family, shape: Shape) -> HmeConfig {
    HmeConfig::default().family(family).size(shape).starts(1)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[track_caller]
pub fn assert_near(found: f64, want: f64, bound: f64) {
    assert!((found - want).abs() <= bound, "{found} is not within {bound} of {want}");
}

/// Checks a fit without a ridge by direct maximisation. `log_likelihood` takes the estimates in the
/// user's units. It must give the model's own figure, Newton's method must find its peak there, and
/// its curvature must give the standard errors.
#[track_caller]
pub fn assert_is_maximum(model: &Hme, log_likelihood: impl Fn(&[f64]) -> f64) {
    assert_eq!(model.why_no_errors(), None);
    // An item's first probability follows from the others, and shared estimates are listed again.
    let mut all = model.coefficients();
    all.retain(|found| found.term != Term::Probability || found.output > 0);
    let first = |k: usize| all.iter().position(|found| found.estimate == all[k].estimate).unwrap();
    let free: Vec<usize> = (0..all.len()).filter(|&k| first(k) == k).collect();
    assert_eq!(model.summary().score.parameters, free.len());
    // Steps are in standard errors, so that the right covariance has ones on its diagonal.
    let at = |steps: &[(usize, f64)]| {
        let shift = |k| {
            steps.iter().filter(|&&(a, _)| free[a] == first(k)).map(|(_, step)| step).sum::<f64>()
        };
        let moved = |k: usize| all[k].estimate + shift(k) * all[k].standard_error.unwrap();
        log_likelihood(&Vec::from_iter((0..all.len()).map(moved)))
    };
    assert_near(at(&[]), model.summary().score.log_likelihood, 1e-6);
    const STEP: f64 = 0.002;
    let slope =
        |a, b, step| (at(&[(a, STEP), (b, step)]) - at(&[(a, -STEP), (b, step)])) / (2.0 * STEP);
    let curvature = |a, b| (slope(a, b, -STEP) - slope(a, b, STEP)) / (2.0 * STEP);
    let covariance = inverse(&Matrix::from_fn(free.len(), free.len(), curvature)).unwrap().0;
    let gradient: Vec<f64> = (0..free.len()).map(|a| slope(a, a, 0.0)).collect();
    for a in 0..free.len() {
        assert_near(dot(covariance.row(a), &gradient), 0.0, 0.005);
        assert_near(covariance[(a, a)].sqrt(), 1.0, 0.003);
    }
}

/// Plain maximum likelihood, to a tolerance that [`assert_is_maximum`] can see.
pub fn exact(family: Family, experts: usize) -> HmeConfig {
    one_tree(family, Shape::experts(experts)).ridge(0.0).tolerance(1e-11)
}

pub fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

pub fn normal_density(y: f64, mean: f64, deviation: f64) -> f64 {
    (-0.5 * ((y - mean) / deviation).powi(2)).exp() / (deviation * std::f64::consts::TAU.sqrt())
}

/// An intercept and the slopes that follow it in `row`, at the inputs `x`.
pub fn linear(row: &[f64], x: &[f64]) -> f64 {
    row[0] + dot(&row[1..=x.len()], x)
}
