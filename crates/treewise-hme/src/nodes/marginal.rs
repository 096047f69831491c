//! The distribution of one target in one row: a weighted sum of simple ones.

use std::f64::consts::SQRT_2;

use rand::RngExt;
use statrs::function::erf::erfc;
use statrs::function::gamma::{gamma_lr, gamma_ur};
use treewise_core::internal::Rng;

use crate::nodes::normals::Normals;

/// Past this shape or count, the incomplete gamma function's series is slow, and the cube root
/// of a gamma variable is normal to about 1e-8.
const NEARLY_NORMAL: f64 = 1e6;

/// One expert's distribution.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Marginal {
    Normal {
        mean: f64,
        deviation: f64,
    },
    Gamma {
        mean: f64,
        shape: f64,
    },
    Poisson {
        mean: f64,
    },
    /// Whether a row is of some class.
    Indicator {
        mean: f64,
    },
}

fn normal_cdf(z: f64) -> f64 {
    0.5 * erfc(-z / SQRT_2)
}

/// The probability that a gamma variable of unit scale is below `x`, or else above it.
fn gamma_tail(shape: f64, x: f64, is_lower: bool) -> f64 {
    match () {
        () if x.is_nan() || x <= 0.0 => f64::from(!is_lower),
        () if shape > NEARLY_NORMAL || !x.is_finite() => {
            let z = ((x / shape).cbrt() - 1.0 + 1.0 / (9.0 * shape)) * (9.0 * shape).sqrt();
            normal_cdf(if is_lower { z } else { -z })
        }
        // The first term of the series, where statrs rounds to zero.
        () if x < 1e-14 && is_lower => {
            (shape * x.ln() - statrs::function::gamma::ln_gamma(shape + 1.0)).exp()
        }
        () if is_lower => gamma_lr(shape, x),
        () => gamma_ur(shape, x),
    }
}

impl Marginal {
    /// The same distribution about another mean.
    pub(crate) fn about(self, mean: f64) -> Self {
        match self {
            Self::Normal { deviation, .. } => Self::Normal { mean, deviation },
            Self::Gamma { shape, .. } => Self::Gamma { mean, shape },
            Self::Poisson { .. } => Self::Poisson { mean },
            Self::Indicator { .. } => Self::Indicator { mean },
        }
    }

    fn moments(self) -> (f64, f64) {
        match self {
            Self::Normal { mean, deviation } => (mean, deviation * deviation),
            Self::Gamma { mean, shape } => (mean, mean * mean / shape),
            Self::Poisson { mean } => (mean, mean),
            Self::Indicator { mean } => (mean, mean * (1.0 - mean)),
        }
    }

    fn cdf(self, y: f64) -> f64 {
        match self {
            Self::Normal { mean, deviation } => normal_cdf((y - mean) / deviation),
            Self::Gamma { mean, shape } => gamma_tail(shape, y * shape / mean, true),
            _ if y < 0.0 => 0.0,
            Self::Poisson { mean } => gamma_tail(y.floor() + 1.0, mean, false),
            Self::Indicator { mean } => 1.0 - mean * f64::from(y < 1.0),
        }
    }

    pub(crate) fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Normal { mean, deviation } => {
                mean + deviation * rng.sample::<f64, _>(rand_distr::StandardNormal)
            }
            Self::Gamma { mean, shape } => rand_distr::Gamma::new(shape, mean / shape)
                .map_or(mean, |gamma| rng.sample(gamma).max(f64::MIN_POSITIVE)),
            Self::Poisson { mean } => {
                rand_distr::Poisson::new(mean).map_or(mean.round(), |poisson| rng.sample(poisson))
            }
            Self::Indicator { mean } => f64::from(rng.random::<f64>() < mean),
        }
    }
}

/// Distributions of one kind, with weights that sum to one.
#[derive(Clone, Debug, Default)]
pub(crate) struct MarginalMixture(pub(crate) Vec<(f64, Marginal)>);

impl MarginalMixture {
    pub(crate) fn moments(&self) -> (f64, f64) {
        let parts = || self.0.iter().map(|&(weight, part)| (weight, part.moments()));
        let mean: f64 = parts().map(|(weight, (part_mean, _))| weight * part_mean).sum();
        let around = |(weight, (part_mean, variance)): (f64, (f64, f64))| {
            weight * (variance + (part_mean - mean).powi(2))
        };
        (mean, parts().map(around).sum())
    }

    pub(crate) fn cdf(&self, y: f64) -> f64 {
        self.0.iter().map(|&(weight, part)| weight * part.cdf(y)).sum::<f64>().min(1.0)
    }

    pub(crate) fn is_discrete(&self) -> bool {
        matches!(self.0.first(), Some((_, Marginal::Poisson { .. } | Marginal::Indicator { .. })))
    }

    /// A function from a level to the least value whose CDF reaches it.
    pub(crate) fn quantiles(&self) -> impl Fn(f64) -> f64 {
        let normals = matches!(self.0.first(), Some((_, Marginal::Normal { .. }))).then(|| {
            let parts = self.0.iter().map(|&(weight, part)| match part {
                Marginal::Normal { mean, deviation } => [weight, mean, deviation],
                _ => unreachable!("they are of one kind"),
            });
            (Normals::new(parts), self.moments())
        });
        move |level| match &normals {
            Some((normals, moments)) => normals.quantile(level, *moments),
            None => self.search(level),
        }
    }

    fn search(&self, level: f64) -> f64 {
        let Some(&(_, main)) = self.0.iter().max_by(|a, b| a.0.total_cmp(&b.0)) else {
            return f64::NAN;
        };
        let (mean, variance) = main.moments();
        let deviation = variance.sqrt();
        match main {
            Marginal::Gamma { .. } => {
                let step = deviation / mean;
                solve(|log| self.cdf(log.exp()) - level, mean.ln(), step, 1e-10 * step).exp()
            }
            _ => {
                // Joining the steps of the CDF by lines gives a root whose ceiling is the answer.
                let joined = |y: f64| {
                    let (below, above) = (self.cdf(y.floor()), self.cdf(y.floor() + 1.0));
                    below + (y - y.floor()) * (above - below) - level
                };
                let near = solve(joined, mean, deviation + 1.0, 0.1).round().max(0.0);
                if self.cdf(near) >= level { near } else { near + 1.0 }
            }
        }
    }
}

/// The root of a rising function, by steps that double from `start` and then Illinois' method.
fn solve(gap: impl Fn(f64) -> f64, start: f64, step: f64, precision: f64) -> f64 {
    let mut a = (start, gap(start));
    let (mut b, mut step) = (a, if a.1 < 0.0 { step } else { -step });
    for _ in 0..200 {
        b = (a.0 + step, gap(a.0 + step));
        if (a.1 < 0.0) != (b.1 < 0.0) {
            break;
        }
        (a, step) = (b, 2.0 * step);
    }
    for round in 0..200 {
        if (b.0 - a.0).abs() <= precision || b.1 == 0.0 {
            break;
        }
        // Every fourth step bisects, which gets across the flats between distant experts.
        let share = if round % 4 == 3 { 0.5 } else { (b.1 / (b.1 - a.1)).clamp(0.0, 1.0) };
        let next = b.0 + share * (a.0 - b.0);
        let value = gap(next);
        a = if (value < 0.0) == (b.1 < 0.0) { (a.0, 0.5 * a.1) } else { b };
        b = (next, value);
    }
    b.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_tables_and_invert_the_cdf() {
        let one = |part| MarginalMixture(vec![(1.0, part)]);
        let normal = |mean, deviation| Marginal::Normal { mean, deviation };
        assert!((one(normal(1.0, 2.0)).quantiles()(0.975) - 4.919_927_969).abs() < 1e-7);
        let exponential = one(Marginal::Gamma { mean: 3.0, shape: 1.0 });
        assert!((exponential.quantiles()(0.5) - 3.0 * 2f64.ln()).abs() < 1e-8);
        let counts = one(Marginal::Poisson { mean: 4.0 });
        assert_eq!(
            [0.01, 0.05, 0.5, 0.95].map(|level| counts.quantiles()(level)),
            [0.0, 1.0, 4.0, 8.0]
        );
        let apart = MarginalMixture(vec![(0.7, normal(0.0, 1e-3)), (0.3, normal(1e3, 5.0))]);
        for level in [1e-30, 1e-6, 0.3, 0.69, 0.7, 0.71, 0.999, 1.0 - 1e-12] {
            assert!((apart.cdf(apart.quantiles()(level)) - level).abs() < 1e-8);
        }
    }
}
