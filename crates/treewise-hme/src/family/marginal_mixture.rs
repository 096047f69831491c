//! The distribution of one target in one row: a weighted sum of the experts' distributions.

use crate::family::description::{Description, Functions, Link, Part, Support};
use crate::nodes::marginal::Marginal;

/// The parts of the small mixture on which a search in a large one begins.
const SKETCH_PARTS: usize = 24;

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
        let quick = self.functions.and_then(|functions| functions.quantiles);
        match (quick, &self.atoms[..]) {
            (Some(quantiles), []) => quantiles(&self.parts, levels),
            (Some(quantiles), &[zeros]) => {
                // The levels within the excess zeros skip the search.
                let beyond = |level: f64| (level - zeros) / (1.0 - zeros);
                for level in levels.iter_mut() {
                    *level = if *level > zeros { beyond(*level) } else { f64::NAN };
                }
                quantiles(&self.parts, levels);
                levels.iter_mut().for_each(|quantile| *quantile = quantile.max(0.0));
            }
            _ if self.parts.len() > 4 * SKETCH_PARTS => {
                let sketch = self.sketch();
                for level in levels {
                    *level = self.invert_cdf(*level, Some(sketch.invert_cdf(*level, None)));
                }
            }
            _ => levels.iter_mut().for_each(|level| *level = self.invert_cdf(*level, None)),
        }
    }

    /// A like mixture of a few parts, which are taken at even steps of the weights.
    fn sketch(&self) -> Self {
        let weight = self.parts.iter().map(|part| part.weight).sum::<f64>() / SKETCH_PARTS as f64;
        let (mut parts, mut owed) = (Vec::with_capacity(SKETCH_PARTS), 0.5);
        for part in &self.parts {
            owed += part.weight / weight;
            if owed >= 1.0 {
                parts.push(Part { weight: weight * owed.floor(), ..*part });
                owed = owed.fract();
            }
        }
        Self { parts, atoms: self.atoms.clone(), ..*self }
    }

    /// Tries the atoms, and then searches outwards from a `guess`, or from the heaviest part.
    fn invert_cdf(&self, level: f64, guess: Option<f64>) -> f64 {
        if let Some(atom) = (0..self.atoms.len()).find(|&k| self.cdf(k as f64) >= level) {
            return atom as f64;
        }
        let heaviest = self.parts.iter().max_by(|a, b| a.weight.total_cmp(&b.weight));
        let (Some(heaviest), Some(functions)) = (heaviest, self.functions) else {
            return self.atoms.len().checked_sub(1).map_or(f64::NAN, |last| last as f64);
        };
        let mean = heaviest.marginal.mean;
        let deviation = (functions.variance)(heaviest.marginal).sqrt();
        let (start, stride) = guess.map_or((mean, 1.0), |guess| (guess, 0.25));
        let search = |value: fn(f64) -> f64, start: f64, scale: f64| {
            // The nearer tail's logarithm is close to a line.
            let gap = |place: f64| match self.cdf(value(place)) {
                below if level > 0.5 => ((1.0 - level) / (1.0 - below).max(1e-300)).ln(),
                below => (below.max(1e-300) / level).ln(),
            };
            value(solve(gap, start, stride * scale, 1e-10 * scale))
        };
        match self.support {
            // Heavy tails can make the variance infinite, and the target's own scale is 1.
            Support::Real => search(|y| y, start, deviation.min(1.0)),
            Support::Positive => {
                search(f64::exp, start.max(1e-300).ln(), (deviation / mean).clamp(1e-9, 4.0))
            }
            Support::Shares => {
                let [mean, start] = [mean, start].map(|share| share.clamp(1e-15, 1.0 - 1e-15));
                let scale = (deviation / (mean * (1.0 - mean))).clamp(1e-9, 4.0);
                search(|odds| Link::Logit.inverse(odds), (start / (1.0 - start)).ln(), scale)
            }
            Support::Counts
            | Support::Successes
            | Support::TwoClasses
            | Support::Classes
            | Support::OrderedClasses => {
                least_count(|count| self.cdf(count) >= level, start, stride * deviation)
            }
        }
    }
}

/// The least count that `is_enough`, by steps that double from `start` and then by bisection.
fn least_count(is_enough: impl Fn(f64) -> bool, start: f64, step: f64) -> f64 {
    let (mut count, mut step) = (start.round().max(0.0), step.floor().max(1.0));
    let (mut short, mut enough) = (-1.0, f64::INFINITY);
    for _ in 0..200 {
        *(if is_enough(count) { &mut enough } else { &mut short }) = count;
        let middle = short.midpoint(enough).floor();
        if middle <= short {
            return enough;
        }
        count = if count == short { middle.min(count + step) } else { middle.max(count - step) };
        step *= 2.0;
    }
    count
}

/// The root of a rising function, by steps that double from `start` and then by secants.
fn solve(gap: impl Fn(f64) -> f64, start: f64, step: f64, precision: f64) -> f64 {
    // Each point is a place and its gap. The root stays between `latest` and `opposite`.
    let mut earlier = (start, gap(start));
    let (mut latest, mut step) = (earlier, if earlier.1 < 0.0 { step } else { -step });
    for _ in 0..200 {
        latest = (earlier.0 + step, gap(earlier.0 + step));
        if (earlier.1 < 0.0) != (latest.1 < 0.0) {
            break;
        }
        (earlier, step) = (latest, 2.0 * step);
    }
    let (mut opposite, mut moves) = (earlier, [f64::INFINITY; 2]);
    for _ in 0..200 {
        let width = opposite.0 - latest.0;
        if width.abs() <= precision || latest.1 == 0.0 {
            break;
        }
        let secant = latest.1 * (earlier.0 - latest.0) / (latest.1 - earlier.1);
        let is_sound = (0.0..1.0).contains(&(secant / width)) && secant.abs() < 0.5 * moves[0];
        if is_sound && latest.1.abs() < 1e-7 && secant.abs() < 1e3 * precision {
            return latest.0 + secant;
        }
        // Bisection gets across the flats between distant experts.
        let step = if is_sound { secant } else { 0.5 * width };
        (earlier, latest) = (latest, (latest.0 + step, gap(latest.0 + step)));
        if (latest.1 < 0.0) != (earlier.1 < 0.0) {
            opposite = earlier;
        }
        moves = [moves[1], step.abs()];
    }
    latest.0
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use treewise_core::internal::random_stream;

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

    #[test]
    fn the_quantiles_of_large_mixtures_invert_the_cdf_in_every_family() {
        let families = Family::ALL.iter().filter(|family| !family.has_classes());
        for (&family, seed) in families.flat_map(|family| (0..6).map(move |seed| (family, seed))) {
            let (rng, count) = (&mut random_stream(seed, 0), [3, 70, 700][seed as usize % 3]);
            let zeros = if seed >= 3 && family.takes_zeros() { 0.2 } else { 0.0 };
            let weights = Vec::from_iter((0..count).map(|_| rng.random::<f64>().powi(8)));
            let total = weights.iter().sum::<f64>() / (1.0 - zeros);
            let reach = if family.takes_number(2.0) { 300.0 } else { 1.0 };
            let mut part = |weight: &f64| Part {
                weight: weight / total,
                marginal: Marginal {
                    mean: reach * rng.random_range(0.05..0.8f64).powi(2),
                    noise: [rng.random_range(0.7..3.0f64).powi(2), rng.random_range(1.0..9.0)],
                },
            };
            let mixture = MarginalMixture {
                parts: weights.iter().map(&mut part).collect(),
                atoms: Vec::from_iter((zeros > 0.0).then_some(zeros)),
                ..mixture(family, &[])
            };
            for level in [0.05, 0.3, 0.5, 0.9, 0.99] {
                let found = quantile(&mixture, level);
                assert!(
                    mixture.below(found) < level + 1e-9 && mixture.cdf(found) > level - 1e-9,
                    "{family} {seed} {level}: {found}"
                );
            }
        }
    }
}
