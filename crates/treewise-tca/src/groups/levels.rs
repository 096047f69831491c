//! Signals cut into eight levels, as bits, and the mutual information of two of them.

use std::ops::Range;

use treewise_linalg::internal::{Isa, dispatch};

/// The quantiles between the levels. The outer levels are narrow, since blinks and beats are rare.
const EDGES: [f64; LEVELS - 1] = [0.005, 0.03, 0.15, 0.5, 0.85, 0.97, 0.995];
const LEVELS: usize = 8;
/// The samples in a word.
pub(super) const WORD: usize = 64;

/// For each level, a bit for each of 64 samples: whether the sample is at that level or under it.
pub(super) type Word = [u64; LEVELS];

/// The values at which a signal passes from each level to the next.
pub(super) struct Edges([f32; LEVELS - 1]);

impl Edges {
    pub(super) fn new(mut values: Vec<f32>) -> Self {
        values.sort_unstable_by(f32::total_cmp);
        Self(EDGES.map(|share| values[(share * values.len() as f64) as usize]))
    }

    /// The word of up to 64 `values`.
    pub(super) fn word(&self, values: impl Iterator<Item = f32>) -> Word {
        let mut word = [0; LEVELS];
        for (bit, value) in values.enumerate() {
            word[self.0.iter().filter(|&&edge| value > edge).count()] |= 1 << bit;
        }
        (1..LEVELS).for_each(|level| word[level] |= word[level - 1]);
        word
    }
}

/// How often two signals are at each two levels.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts([[f64; LEVELS]; LEVELS]);

impl Counts {
    /// The counts in `range` of the words of two signals.
    pub(super) fn new(a: &[Word], b: &[Word], range: Range<usize>) -> Self {
        let mut under = [[0_u32; LEVELS + 1]; LEVELS + 1];
        dispatch!(Isa::best(), _simd => for level in 0..LEVELS {
            let mut sums = [0_u64; LEVELS];
            for (a, b) in a[range.clone()].iter().zip(&b[range.clone()]) {
                for (sum, bits) in sums.iter_mut().zip(b) {
                    *sum += u64::from((a[level] & bits).count_ones());
                }
            }
            under[level + 1][1..].iter_mut().zip(sums).for_each(|(to, sum)| *to = sum as u32);
        });
        let cell = |i: usize, j: usize| {
            under[i + 1][j + 1] + under[i][j] - under[i][j + 1] - under[i + 1][j]
        };
        Self(std::array::from_fn(|i| std::array::from_fn(|j| f64::from(cell(i, j)))))
    }

    pub(super) fn sum(parts: &[Self]) -> Self {
        let cell = |i: usize, j: usize| parts.iter().map(|part| part.0[i][j]).sum();
        Self(std::array::from_fn(|i| std::array::from_fn(|j| cell(i, j))))
    }

    /// The counts of the signals' sizes, whatever their signs. Level 0 is the largest.
    pub(super) fn of_sizes(&self) -> Self {
        let mut folded = Self::default();
        let size = |level: usize| level.min(LEVELS - 1 - level);
        for (i, j) in (0..LEVELS).flat_map(|i| (0..LEVELS).map(move |j| (i, j))) {
            folded.0[size(i)][size(j)] += self.0[i][j];
        }
        folded
    }

    /// Of counts of sizes: whether the two signals are large together more often than by chance.
    pub(super) fn are_large_together(&self) -> bool {
        let usual = LEVELS / 2 - 1;
        self.pointwise().0[usual][usual] > 0.0
    }

    /// Of counts of sizes: the correlation of the two signals' squares, as far as the levels show it.
    pub(super) fn correlation(&self) -> f64 {
        /// The mean square of a Gaussian at each size.
        const SQUARES: [f64; LEVELS / 2] = [8.4, 4.6, 2.0, 0.3];
        let mean = |value: &dyn Fn(f64, f64) -> f64| {
            let of_row = |(row, &a): (&[f64; LEVELS], &f64)| {
                row.iter().zip(SQUARES).map(|(count, b)| count * value(a, b)).sum::<f64>()
            };
            self.0.iter().zip(&SQUARES).map(of_row).sum::<f64>()
                / self.0.as_flattened().iter().sum::<f64>()
        };
        let (first, second) = (mean(&|a, _| a), mean(&|_, b| b));
        let spread = mean(&|a, _| (a - first).powi(2)) * mean(&|_, b| (b - second).powi(2));
        mean(&|a, b| (a - first) * (b - second)) / spread.sqrt().max(1e-9)
    }

    /// The pointwise mutual information of each cell, over the number of samples.
    pub(super) fn pointwise(&self) -> Self {
        let rows = self.0.map(|row| row.iter().sum::<f64>());
        let columns: [f64; LEVELS] = std::array::from_fn(|j| self.0.iter().map(|row| row[j]).sum());
        let total: f64 = rows.iter().sum();
        let cell = |i: usize, j: usize| match self.0[i][j] {
            0.0 => 0.0,
            count => (count * total / (rows[i] * columns[j])).ln() / total,
        };
        Self(std::array::from_fn(|i| std::array::from_fn(|j| cell(i, j))))
    }

    /// What these counts add to the mutual information whose cells are `pointwise`.
    pub(super) fn share_of(&self, pointwise: &Self) -> f64 {
        self.0.as_flattened().iter().zip(pointwise.0.as_flattened()).map(|(a, b)| a * b).sum()
    }

    pub(super) fn information(&self) -> f64 {
        self.share_of(&self.pointwise())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_shares_the_entropy_of_its_levels_with_itself_and_nothing_with_another() {
        let words = |value: fn(usize) -> usize| {
            let values: Vec<f32> = (0..40_000).map(|i| value(i) as f32).collect();
            // Half a step down, so that each edge falls between two values.
            let edges = Edges::new(values.iter().map(|value| value - 0.5).collect());
            Vec::from_iter(values.chunks(WORD).map(|chunk| edges.word(chunk.iter().copied())))
        };
        let (a, b) = (words(|i| i % 200), words(|i| i / 200));
        let entropy: f64 = [0.005, 0.025, 0.12, 0.35].iter().map(|p: &f64| -2.0 * p * p.ln()).sum();
        let same = Counts::sum(&[Counts::new(&a, &a, 0..7), Counts::new(&a, &a, 7..625)]);
        assert!((same.information() - entropy).abs() < 1e-12);
        assert!((same.of_sizes().information() - (entropy - 2f64.ln())).abs() < 1e-12);
        assert!(same.of_sizes().are_large_together());
        assert!(Counts::new(&a, &b, 0..625).information().abs() < 1e-12);
    }
}
