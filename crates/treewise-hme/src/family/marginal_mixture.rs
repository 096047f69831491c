//! The distribution of one target in one row: a weighted sum of the experts' distributions.

use crate::family::description::{Description, Functions, Part, Support};

/// Distributions of one family.
#[derive(Clone)]
pub(crate) struct MarginalMixture {
    support: Support,
    functions: &'static Functions,
    /// Their weights sum to one.
    pub(crate) parts: Vec<Part>,
}

impl MarginalMixture {
    /// A mixture that has no parts yet, unless the family's targets have no order.
    pub(crate) fn empty(family: &'static Description) -> Option<Self> {
        let functions = family.functions.as_ref()?;
        Some(Self { support: family.support, functions, parts: Vec::new() })
    }

    pub(crate) fn mean(&self) -> f64 {
        self.parts.iter().map(|part| part.weight * part.marginal.mean).sum()
    }

    pub(crate) fn variance(&self) -> f64 {
        let mean = self.mean();
        let about_mean = |part: &Part| {
            (self.functions.variance)(part.marginal) + (part.marginal.mean - mean).powi(2)
        };
        self.parts.iter().map(|part| part.weight * about_mean(part)).sum()
    }

    pub(crate) fn cdf(&self, y: f64) -> f64 {
        let terms =
            self.parts.iter().map(|part| part.weight * (self.functions.cdf)(part.marginal, y));
        terms.sum::<f64>().min(1.0)
    }

    /// The probability of a value under `y`, and not equal to it.
    pub(crate) fn below(&self, y: f64) -> f64 {
        self.cdf(if self.support.is_discrete() { y - 1.0 } else { y })
    }

    /// Replaces each of `levels` by the least value whose CDF reaches that level.
    pub(crate) fn quantiles(&self, levels: &mut [f64]) {
        match self.functions.quantiles {
            Some(quantiles) => quantiles(&self.parts, levels),
            None => levels.iter_mut().for_each(|level| *level = self.invert_cdf(*level)),
        }
    }

    /// Searches outwards from the heaviest part.
    fn invert_cdf(&self, level: f64) -> f64 {
        let Some(heaviest) = self.parts.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)) else {
            return f64::NAN;
        };
        let mean = heaviest.marginal.mean;
        let deviation = (self.functions.variance)(heaviest.marginal).sqrt();
        match self.support {
            Support::Real => {
                // Heavy tails can make the variance infinite, and the target's own scale is 1.
                let step = deviation.min(1.0);
                solve(|y| self.cdf(y) - level, mean, step, 1e-10 * step)
            }
            Support::Positive => {
                let step = deviation / mean;
                solve(|log| self.cdf(log.exp()) - level, mean.ln(), step, 1e-10 * step).exp()
            }
            Support::Counts | Support::TwoClasses | Support::Classes => {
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
    use crate::Family;
    use crate::nodes::marginal::Marginal;

    /// Each part is a weight, a mean and a parameter of the noise.
    fn mixture(family: Family, parts: &[[f64; 3]]) -> MarginalMixture {
        let part = |&[weight, mean, noise]: &[f64; 3]| Part {
            weight,
            marginal: Marginal::new(mean, &[noise]),
        };
        let empty = MarginalMixture::empty(family.description()).unwrap();
        MarginalMixture { parts: parts.iter().map(part).collect(), ..empty }
    }

    fn quantile(mixture: &MarginalMixture, level: f64) -> f64 {
        let mut levels = [level];
        mixture.quantiles(&mut levels);
        levels[0]
    }

    #[test]
    fn quantiles_match_tables_and_invert_the_cdf() {
        let normal = mixture(Family::Gaussian, &[[1.0, 1.0, 2.0]]);
        assert!((quantile(&normal, 0.975) - 4.919_927_969).abs() < 1e-7);
        let exponential = mixture(Family::Gamma, &[[1.0, 3.0, 1.0]]);
        assert!((quantile(&exponential, 0.5) - 3.0 * 2f64.ln()).abs() < 1e-8);
        let counts = mixture(Family::Poisson, &[[1.0, 4.0, 0.0]]);
        assert_eq!(
            [0.01, 0.05, 0.5, 0.95].map(|level| quantile(&counts, level)),
            [0.0, 1.0, 4.0, 8.0]
        );
        let apart = mixture(Family::Gaussian, &[[0.7, 0.0, 1e-3], [0.3, 1e3, 5.0]]);
        for level in [1e-30, 1e-6, 0.3, 0.69, 0.7, 0.71, 0.999, 1.0 - 1e-12] {
            assert!((apart.cdf(quantile(&apart, level)) - level).abs() < 1e-8);
        }
    }
}
