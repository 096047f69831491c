//! Growing one tree, always at the leaf that gains most.

use std::ops::Range;

use treewise_core::internal::Rng;
use treewise_linalg::internal::{Isa, Lanes, Simd, dispatch};

use super::bins::Column;
use super::histogram::{self, Group, GroupHistogram, Line, Sums, curvature, gradient};
use super::split::{Candidate, Splitter, Terms};
use super::tree::{Partition, Tree};

/// What all the rows' rounded gradients may sum to, and their curvatures. It leaves room in an
/// `i32` for the rounding.
const FULL_SCALE: f64 = (1 << 30) as f64;
/// The farthest that a leaf may move a score, before the learning rate.
const MOST_STEP: f32 = 8.0;

/// The settings of boosted trees.
#[derive(Clone, Copy, Debug)]
pub struct TreeSettings {
    /// The most leaves of a tree.
    pub leaves: usize,
    /// The least rows of a leaf.
    pub least_rows: f32,
    /// The curvature that a leaf's value is shrunk with.
    pub ridge: f32,
    /// The share of its fitted value that a leaf keeps.
    pub rate: f32,
    /// The chance that a tree sees a row.
    pub row_share: f32,
    /// The chance that a split tries a column.
    pub column_share: f32,
    /// Whether thresholds are drawn at random, which makes the sum of the trees smoother.
    pub is_random: bool,
    /// The most rounds of boosting.
    pub most_rounds: usize,
}

/// The columns that trees are grown on.
pub(crate) struct Binned<'a> {
    pub(crate) columns: Vec<&'a Column>,
    groups: Vec<Group>,
}

impl<'a> Binned<'a> {
    pub(crate) fn new(columns: Vec<&'a Column>) -> Self {
        Self { groups: histogram::groups(&columns), columns }
    }
}

/// The derivatives of every row's loss in one score, and the rows' weights.
#[derive(Clone, Copy)]
pub(crate) struct Residuals<'a> {
    pub(crate) gradients: &'a [f32],
    pub(crate) curvatures: &'a [f32],
    pub(crate) weights: &'a [f32],
}

impl Residuals<'_> {
    /// The weighted sums of the gradients' sizes, of their squares, and of the curvatures.
    pub(crate) fn totals(&self) -> [f64; 3] {
        dispatch!(Isa::best(), simd => self.totals_with(simd))
    }

    #[inline(always)]
    fn totals_with<S: Simd>(&self, simd: S) -> [f64; 3] {
        let mut sums = [Lanes::splat(simd, 0.0); 3];
        for at in (0..self.weights.len()).step_by(Lanes::<S>::WIDTH) {
            let weight = Lanes::load(simd, self.weights, at);
            let size = Lanes::load(simd, self.gradients, at).abs() * weight;
            sums[0] += size;
            sums[1] += size * size;
            sums[2] += Lanes::load(simd, self.curvatures, at) * weight;
        }
        [sums[0].sum(), sums[1].sum(), sums[2].sum()]
    }

    /// Rounds each row's weighted derivatives in these `units`.
    #[inline(always)]
    fn round(&self, units: [f32; 2], out: &mut [Sums]) {
        // Adding 1.5 × 2⁵² leaves the nearest integer in the low bits.
        let nearest = |value: f32| (f64::from(value) + 6_755_399_441_055_744.0).to_bits() as i64;
        let rows = self.gradients.iter().zip(self.curvatures).zip(self.weights);
        for (out, ((gradient, curvature), weight)) in out.iter_mut().zip(rows) {
            *out = nearest(gradient * weight * units[0]) << 32
                | nearest(curvature * weight * units[1]) & 0xffff_ffff;
        }
    }
}

struct Leaf {
    rows: Range<usize>,
    sums: Sums,
    split: Option<Candidate>,
    /// Its place among the histograms.
    histogram: usize,
}

/// Room to grow trees in.
pub(crate) struct Grower {
    settings: TreeSettings,
    splitter: Splitter,
    pub(crate) partition: Partition,
    leaves: Vec<Leaf>,
    histograms: Vec<Vec<GroupHistogram>>,
    /// The sums of every row, and of the rows of one leaf in their order.
    sums: Vec<Sums>,
    gathered: Vec<Sums>,
    /// The fall in the loss that each column's splits have given.
    pub(crate) gains: Vec<f64>,
}

impl Grower {
    pub(crate) fn new(settings: TreeSettings, columns: usize) -> Self {
        Self {
            settings,
            splitter: Splitter::new(Isa::best()),
            partition: Partition::default(),
            leaves: Vec::new(),
            histograms: Vec::new(),
            sums: Vec::new(),
            gathered: Vec::new(),
            gains: vec![0.0; columns],
        }
    }

    /// Fills histogram number `place` from `rows`, and returns their sums.
    fn fill(&mut self, groups: &[Group], rows: &[u32], place: usize) -> Sums {
        if self.histograms.len() <= place {
            self.histograms.resize(place + 1, vec![[Line::default(); 256]; groups.len()]);
        }
        self.gathered.clear();
        self.gathered.extend(rows.iter().map(|&row| self.sums[row as usize]));
        histogram::fill(groups, rows, &self.gathered, &mut self.histograms[place]);
        self.gathered.iter().fold(0, |total, &sums| total.wrapping_add(sums))
    }

    fn can_split(&self, leaf: &Leaf) -> bool {
        leaf.rows.len() as f32 >= 2.0 * self.settings.least_rows && curvature(leaf.sums) > 0.0
    }

    fn search(&mut self, groups: &[Group], leaf: &mut Leaf, terms: Terms, rng: &mut Rng) {
        if self.can_split(leaf) {
            let row_curvature = curvature(leaf.sums) / leaf.rows.len() as f32;
            let least_curvature = (self.settings.least_rows - 0.5) * row_curvature;
            let terms = Terms { total: leaf.sums, row_curvature, least_curvature, ..terms };
            leaf.split = self.splitter.best(groups, &self.histograms[leaf.histogram], &terms, rng);
        }
    }

    /// Gives both `children` their histograms. The first has its parent's.
    fn share_histogram(&mut self, groups: &[Group], rows: &[u32], children: &mut [Leaf; 2]) {
        let (parent, fresh) = (children[0].histogram, children[1].histogram);
        let small = usize::from(children[1].rows.len() <= children[0].rows.len());
        self.fill(groups, &rows[children[small].rows.clone()], fresh);
        let (earlier, later) = self.histograms.split_at_mut(fresh);
        let (whole, part) = (&mut earlier[parent], &later[0]);
        dispatch!(Isa::best(), _simd => histogram::subtract(groups, whole, part));
        (children[small].histogram, children[1 - small].histogram) = (fresh, parent);
    }

    /// Grows a tree on `rows`, which it reorders, and adds `rate` times its fit to their `scores`.
    pub(crate) fn grow(
        &mut self,
        data: &Binned<'_>,
        residuals: Residuals<'_>,
        rows: &mut [u32],
        scores: &mut [f32],
        rate: f32,
        rng: &mut Rng,
    ) -> Tree {
        let ([sizes, squares, curvatures], groups) = (residuals.totals(), &data.groups[..]);
        let units = [sizes, curvatures].map(|total| FULL_SCALE / total.max(1e-20));
        let gain_unit = units[0] * units[0] / units[1];
        self.sums.resize(residuals.weights.len(), 0);
        dispatch!(Isa::best(), _simd => residuals.round(units.map(|u| u as f32), &mut self.sums));
        let terms = Terms {
            total: 0,
            row_curvature: 0.0,
            least_curvature: 0.0,
            ridge: (f64::from(self.settings.ridge) * units[1]).clamp(1.0, 1e12) as f32,
            dispersion: (squares / curvatures.max(1e-20) * gain_unit) as f32,
            column_share: self.settings.column_share,
            is_random: self.settings.is_random,
        };
        let sums = self.fill(groups, rows, 0);
        let mut root = Leaf { rows: 0..rows.len(), sums, split: None, histogram: 0 };
        self.search(groups, &mut root, terms, rng);
        self.leaves.clear();
        self.leaves.push(root);

        let mut tree = Tree::default();
        while self.leaves.len() < self.settings.leaves {
            let splits = self.leaves.iter().enumerate().filter_map(|(k, l)| Some((k, l.split?)));
            let Some((number, split)) = splits.max_by(|a, b| a.1.gain.total_cmp(&b.1.gain)) else {
                break;
            };
            let Leaf { rows: Range { start, end }, sums, histogram, .. } = self.leaves[number];
            let bins = &data.columns[split.column].bins;
            let middle = start + self.partition.apply(split.rule, bins, &mut rows[start..end]);
            let fresh = self.leaves.len();
            let mut children = [
                Leaf { rows: start..middle, sums: split.left, split: None, histogram },
                Leaf { rows: middle..end, sums: sums - split.left, split: None, histogram: fresh },
            ];
            if fresh + 1 < self.settings.leaves && children.iter().any(|c| self.can_split(c)) {
                self.share_histogram(groups, rows, &mut children);
                children.iter_mut().for_each(|child| self.search(groups, child, terms, rng));
            }
            let [left, right] = children;
            self.leaves[number] = left;
            self.leaves.push(right);
            self.gains[split.column] += f64::from(split.gain) / gain_unit;
            tree.push(number, split.column, split.rule);
        }
        tree.values.reserve_exact(self.leaves.len());
        for leaf in &self.leaves {
            let step = -gradient(leaf.sums) / (curvature(leaf.sums) + terms.ridge);
            let value = rate * (step * (units[1] / units[0]) as f32).clamp(-MOST_STEP, MOST_STEP);
            rows[leaf.rows.clone()].iter().for_each(|&row| scores[row as usize] += value);
            tree.values.push(value);
        }
        tree
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use treewise_core::internal::random_stream;

    use super::*;
    use crate::trees::bins::Binning;

    /// The least sum of squares that two means leave, where `is_left` parts the rows.
    fn left_over(y: &[f32], is_left: impl Fn(usize) -> bool) -> f32 {
        let side = |left: bool| {
            let values = || (0..y.len()).filter(|&i| is_left(i) == left).map(|i| y[i]);
            let mean = values().sum::<f32>() / values().count().max(1) as f32;
            values().map(|value| (value - mean).powi(2)).sum::<f32>()
        };
        side(true) + side(false)
    }

    #[test]
    fn a_stump_is_the_best_of_all_thresholds_and_sides_for_gaps() {
        for seed in 0..20 {
            let rng = &mut random_stream(seed, 0);
            let mut cell = || Some(f64::from(rng.random_range(0..14))).filter(|&x| x < 12.0);
            let x: Vec<Vec<f64>> =
                (0..11).map(|_| (0..64).map(|_| cell().unwrap_or(f64::NAN)).collect()).collect();
            let y: Vec<f32> = (0..64).map(|_| rng.random::<f32>() - 0.5).collect();
            let bin = |x: &Vec<f64>| Binning::new(x.iter().copied(), 0).apply(x.iter().copied());
            let columns: Vec<Column> = x.iter().map(bin).collect();
            let settings = TreeSettings {
                leaves: 2,
                least_rows: 1.0,
                ridge: 0.0,
                rate: 1.0,
                row_share: 1.0,
                column_share: 1.0,
                is_random: false,
                most_rounds: 1,
            };
            let (data, ones) = (Binned::new(columns.iter().collect()), [1.0; 64]);
            let residuals = Residuals { gradients: &y, curvatures: &ones, weights: &ones };
            let (mut rows, mut scores) = (Vec::from_iter(0..64), vec![0.0; 64]);
            let mut grower = Grower::new(settings, 11);
            let tree = grower.grow(&data, residuals, &mut rows, &mut scores, 1.0, rng);
            let found: f32 = y.iter().zip(&scores).map(|(y, score)| (y + score).powi(2)).sum();

            let mut best = f32::MAX;
            for (x, last) in x.iter().flat_map(|x| (-1..12).map(move |k| (x, f64::from(k)))) {
                best =
                    best.min(left_over(&y, |i| x[i] <= last)).min(left_over(&y, |i| x[i] > last));
            }
            assert!((found - best).abs() < 1e-4, "seed {seed}: {found} against {best}");
            let mut again = vec![0.0; 64];
            tree.add_to(&data.columns, &mut rows, &mut again, &mut grower.partition);
            assert_eq!(again, scores);
        }
    }
}
