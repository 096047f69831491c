//! The distribution of one target in one row: a weighted sum of the experts' distributions.

use crate::family::description::{Description, Functions, Link, Part, Support};
use crate::nodes::marginal::Marginal;

/// Distributions of one family.
#[derive(Clone)]
pub(crate) struct MarginalMixture {
    support: Support,
    /// Ordered classes have none, and only atoms.
    functions: Option<&'static Functions>,
    /// The weights of the parts and of the atoms sum to one.
    pub(crate) parts: Vec<Part>,
    /// The probability of exactly 0, 1, 2 and so on, beside the parts: of excess zeros, or of classes.
    pub(crate) atoms: Vec<f64>,
}

impl MarginalMixture {
    /// A mixture that has no parts yet, unless the family's targets have no order.
    pub(crate) fn empty(family: &'static Description) -> Option<Self> {
        let (support, functions) = (family.support, family.functions.as_ref());
        let is_ordered = functions.is_some() || support == Support::OrderedClasses;
        is_ordered.then_some(Self { support, functions, parts: Vec::new(), atoms: Vec::new() })
    }

    /// The sum of a function of each part, and of another of each atom's value, by their weights.
    fn expectation(
        &self,
        of_part: impl Fn(&Functions, Marginal) -> f64,
        of_atom: impl Fn(f64) -> f64,
    ) -> f64 {
        let of_parts = self.functions.map_or(0.0, |functions| {
            self.parts.iter().map(|part| part.weight * of_part(functions, part.marginal)).sum()
        });
        of_parts
            + self
                .atoms
                .iter()
                .enumerate()
                .map(|(k, weight)| weight * of_atom(k as f64))
                .sum::<f64>()
    }

    pub(crate) fn variance(&self) -> f64 {
        let mean = self.expectation(|_, marginal| marginal.mean, |value| value);
        self.expectation(
            |functions, marginal| (functions.variance)(marginal) + (marginal.mean - mean).powi(2),
            |value| (value - mean).powi(2),
        )
    }

    pub(crate) fn cdf(&self, y: f64) -> f64 {
        self.expectation(
            |functions, marginal| (functions.cdf)(marginal, y),
            |value| f64::from(value <= y),
        )
        .min(1.0)
    }

    /// The probability of a value under `y`, and not equal to it.
    pub(crate) fn below(&self, y: f64) -> f64 {
        let is_atom = self.support.is_discrete() || (y == 0.0 && !self.atoms.is_empty());
        self.cdf(if is_atom { y - 1.0 } else { y })
    }

    /// Replaces each of `levels` by the least value whose CDF reaches that level.
    pub(crate) fn quantiles(&self, levels: &mut [f64]) {
        match self.functions.and_then(|functions| functions.quantiles) {
            Some(quantiles) => quantiles(&self.parts, levels),
            None => levels.iter_mut().for_each(|level| *level = self.invert_cdf(*level)),
        }
    }

    /// Tries the atoms, and then searches outwards from the heaviest part.
    fn invert_cdf(&self, level: f64) -> f64 {
        if let Some(atom) = (0..self.atoms.len()).find(|&k| self.cdf(k as f64) >= level) {
            return atom as f64;
        }
        let heaviest = self.parts.iter().max_by(|a, b| a.weight.total_cmp(&b.weight));
        let (Some(heaviest), Some(functions)) = (heaviest, self.functions) else {
            return self.atoms.len().checked_sub(1).map_or(f64::NAN, |last| last as f64);
        };
        let mean = heaviest.marginal.mean;
        let deviation = (functions.variance)(heaviest.marginal).sqrt();
        match self.support {
            Support::Real => {
                // Heavy tails can make the variance infinite, and the target's own scale is 1.
                let step = deviation.min(1.0);
                solve(|y| self.cdf(y) - level, mean, step, 1e-10 * step)
            }
            Support::Positive => {
                let step = (deviation / mean).clamp(1e-9, 4.0);
                solve(|log| self.cdf(log.exp()) - level, mean.ln(), step, 1e-10 * step).exp()
            }
            Support::Shares => {
                let (mean, share) =
                    (mean.clamp(1e-15, 1.0 - 1e-15), |odds| Link::Logit.inverse(odds));
                let step = (deviation / (mean * (1.0 - mean))).clamp(1e-9, 4.0);
                share(solve(
                    |odds| self.cdf(share(odds)) - level,
                    (mean / (1.0 - mean)).ln(),
                    step,
                    1e-10 * step,
                ))
            }
            Support::Counts
            | Support::Successes
            | Support::TwoClasses
            | Support::Classes
            | Support::OrderedClasses => {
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
