//! The best split of a leaf, from its histogram.

use rand::RngExt;
use treewise_core::internal::Rng;
use treewise_linalg::internal::{Isa, dispatch};

use super::histogram::{GROUP, Group, GroupHistogram, Line, Sums, curvature, gradient};
use super::tree::{BinSet, Rule};

/// The gain that noise alone gives a split of categories, for each one, in units of the dispersion.
const CHANCE_GAIN: f32 = 0.5;
/// Categories of fewer rows than this in a leaf go to one side together.
const LEAST_LEVEL_ROWS: f32 = 4.0;
/// The rows of the leaf's own mean that a category's mean is shrunk with.
const LEVEL_SHRINKAGE: f32 = 10.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub(crate) gain: f32,
    pub(crate) column: usize,
    pub(crate) rule: Rule,
    pub(crate) left: Sums,
}

/// What a leaf's split must satisfy, in the units of [`Sums`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) total: Sums,
    /// The curvature of an average row of the leaf, and the least that a child may have.
    pub(crate) row_curvature: f32,
    pub(crate) least_curvature: f32,
    pub(crate) ridge: f32,
    /// The gain of one parameter that fits only noise.
    pub(crate) dispersion: f32,
    /// The chance that a column is tried.
    pub(crate) column_share: f32,
    /// Whether a column of numbers offers one threshold at random, and not its best.
    pub(crate) is_random: bool,
}

impl Terms {
    /// Twice the fall in the loss from giving the `left` rows a value, and the others another.
    #[inline(always)]
    fn gain(&self, left: Sums) -> f32 {
        let right = self.total.wrapping_sub(left);
        let (a, b) = (curvature(left) + self.ridge, curvature(right) + self.ridge);
        let gain = (gradient(left).powi(2) * b + gradient(right).powi(2) * a) / (a * b);
        let least = self.least_curvature;
        if curvature(left) >= least && curvature(right) >= least { gain } else { 0.0 }
    }
}

/// Room for the search.
pub(crate) struct Splitter {
    isa: Isa,
    /// The sums of the bins up to each one, and the gains of those splits.
    cumulative: Vec<[Sums; GROUP]>,
    gains: Vec<[f32; GROUP]>,
    /// The mean, the sums and the bin of each category. The pool of small ones has no bin.
    levels: Vec<(f32, Sums, Option<u8>)>,
}

impl Splitter {
    pub(crate) fn new(isa: Isa) -> Self {
        let (cumulative, gains) = (vec![[0; GROUP]; 256], vec![[0.0; GROUP]; 256]);
        Self { isa, cumulative, gains, levels: Vec::with_capacity(257) }
    }

    /// The best split, with its gain over no split.
    pub(crate) fn best(
        &mut self,
        groups: &[Group],
        histogram: &[GroupHistogram],
        terms: &Terms,
        rng: &mut Rng,
    ) -> Option<Candidate> {
        let unsplit = gradient(terms.total).powi(2) / (curvature(terms.total) + terms.ridge);
        let gain = unsplit * (1.0 + 1e-5);
        let mut best = Candidate { gain, column: usize::MAX, rule: Rule::GapsLeft(0), left: 0 };
        for (group, lines) in groups.iter().zip(histogram) {
            let mut draws = [None; GROUP];
            for draw in &mut draws[..group.columns.len()] {
                let uniform = rng.random::<f32>() / terms.column_share;
                *draw = (uniform < 1.0).then_some(uniform);
            }
            if group.has_categories {
                for k in (0..GROUP).filter(|&k| draws[k].is_some()) {
                    self.try_categories(group, k, lines, terms, &mut best);
                }
                continue;
            }
            for first in 0..=usize::from(group.has_gaps) {
                self.try_thresholds(group, lines, first, &draws, terms, &mut best);
            }
        }
        (best.column != usize::MAX).then_some(Candidate { gain: best.gain - unsplit, ..best })
    }

    /// Sums up the `lines`, and returns the best gain of each column unless thresholds are random.
    #[inline(always)]
    fn scan(&mut self, lines: &[Line], terms: &Terms) -> [f32; GROUP] {
        let mut sums = [0 as Sums; GROUP];
        for (out, line) in self.cumulative.iter_mut().zip(lines) {
            sums = std::array::from_fn(|k| sums[k].wrapping_add(line.0[k]));
            *out = sums;
        }
        let mut best = [0.0; GROUP];
        if terms.is_random {
            return best;
        }
        let cumulative = self.cumulative[..lines.len()].as_flattened();
        for (gain, &left) in self.gains.as_flattened_mut().iter_mut().zip(cumulative) {
            *gain = terms.gain(left);
        }
        for gains in &self.gains[..lines.len()] {
            best = std::array::from_fn(|k| if gains[k] > best[k] { gains[k] } else { best[k] });
        }
        best
    }

    /// Tries the thresholds of a group of numbers. Gaps go left if the `first` bin is theirs.
    fn try_thresholds(
        &mut self,
        group: &Group,
        lines: &GroupHistogram,
        first: usize,
        draws: &[Option<f32>; GROUP],
        terms: &Terms,
        best: &mut Candidate,
    ) {
        let lines = &lines[first..group.bin_count];
        let tops = dispatch!(self.isa, _simd => self.scan(lines, terms));
        let cumulative = &self.cumulative[..lines.len()];
        for (k, draw) in draws.iter().enumerate() {
            let Some(draw) = draw else { continue };
            let place = if terms.is_random {
                let free = curvature(terms.total) - 2.0 * terms.least_curvature;
                let wanted = terms.least_curvature + draw * free;
                let after = cumulative.partition_point(|sums| curvature(sums[k]) < wanted);
                // The bin that holds the draw goes to whichever side gains more by it.
                let [before, after] = [after.saturating_sub(1), after.min(lines.len() - 1)];
                let gain = |place: usize| terms.gain(cumulative[place][k]);
                if gain(before) > gain(after) { before } else { after }
            } else if tops[k] > best.gain {
                self.gains.iter().position(|gains| gains[k] == tops[k]).unwrap_or(0)
            } else {
                continue;
            };
            let (left, gain) = (cumulative[place][k], terms.gain(cumulative[place][k]));
            if gain > best.gain {
                // Of the thresholds that part these rows alike, the middle one suits new rows best.
                let is_alike = |sums: &&[Sums; GROUP]| sums[k] == left;
                let before = cumulative[..place].iter().rev().take_while(is_alike).count();
                let after = cumulative[place + 1..].iter().take_while(is_alike).count();
                let last = (first + place - before + (before + after) / 2) as u8;
                let rule = if first == 0 { Rule::GapsLeft(last) } else { Rule::GapsRight(last) };
                *best = Candidate { gain, column: group.columns[k], rule, left };
            }
        }
    }

    /// Orders the categories of column `k` of a group by their means, and tries each cut.
    fn try_categories(
        &mut self,
        group: &Group,
        k: usize,
        lines: &GroupHistogram,
        terms: &Terms,
        best: &mut Candidate,
    ) {
        let mean = gradient(terms.total) / curvature(terms.total);
        let shrunk = |sums: Sums| {
            let shrinkage = LEVEL_SHRINKAGE * terms.row_curvature;
            (gradient(sums) - mean * curvature(sums)) / (curvature(sums) + shrinkage)
        };
        let mut pool = terms.total;
        self.levels.clear();
        for (bin, sums) in lines[group.bins()].iter().map(|line| line.0[k]).enumerate() {
            if curvature(sums) >= (LEAST_LEVEL_ROWS - 0.5) * terms.row_curvature {
                self.levels.push((shrunk(sums), sums, Some(bin as u8)));
                pool -= sums;
            }
        }
        let chance = CHANCE_GAIN * terms.dispersion * self.levels.len().saturating_sub(2) as f32;
        self.levels.push((shrunk(pool), pool, None));
        self.levels.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut left, mut cut) = (0, None);
        for (place, &(_, sums, _)) in self.levels.iter().enumerate() {
            left += sums;
            let gain = terms.gain(left) - chance;
            if gain > best.gain {
                (best.gain, best.left, cut) = (gain, left, Some(place));
            }
        }
        let Some(cut) = cut else { return };
        let (left, right) = self.levels.split_at(cut + 1);
        let is_pool_left = left.iter().any(|level| level.2.is_none());
        let mut set: BinSet = [if is_pool_left { u64::MAX } else { 0 }; 4];
        for bin in (if is_pool_left { right } else { left }).iter().filter_map(|level| level.2) {
            set[usize::from(bin >> 6)] ^= 1 << (bin & 63);
        }
        (best.column, best.rule) = (group.columns[k], Rule::Set(set));
    }
}
