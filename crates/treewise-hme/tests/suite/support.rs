//! Rows from known models.

use rand::RngExt;
use rand_distr::{Beta, Gamma, Poisson, StandardNormal, StudentT, Weibull};
use treewise_core::internal::{Rng, random_stream};
use treewise_hme::{Family, HmeConfig, Matrix, Observations, Shape};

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
                    let mean = 1.0 / (1.0 + (-predictor).exp());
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
    rng.random_bool(1.0 / (1.0 + (-log_odds).exp()))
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
