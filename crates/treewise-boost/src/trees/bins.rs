//! From columns of numbers and categories to bytes.

use treewise_core::internal::SortByNumber;
use treewise_linalg::internal::map_indices;

/// The bin of a gap.
pub(crate) const GAP: u8 = 0;
/// The bin of a category that is rare, or that the fit never saw.
const RARE: u8 = 1;
/// A category of fewer rows than this is rare.
const LEAST_ROWS: usize = 3;
/// The most rows that the edges of the bins are taken from.
const SAMPLED_ROWS: usize = 100_000;

/// The bins of one column.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Binning {
    /// Bin k + 1 holds the numbers that are above k of these edges.
    Edges(#[cfg_attr(feature = "serde", serde(with = "crate::packed"))] Vec<f64>),
    /// The bin of each category.
    Levels(#[cfg_attr(feature = "serde", serde(with = "crate::packed"))] Vec<u8>),
}

/// A column as the trees see it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    pub(crate) bins: Vec<u8>,
    pub(crate) bin_count: usize,
    /// Each row's category, or the number of categories for a gap or an unknown one. A column of
    /// numbers has none.
    pub(crate) codes: Vec<u32>,
    pub(crate) levels: usize,
}

/// Edges that part the `sorted` values into at most `most` bins of about equal counts.
fn edges(sorted: &[f64], most: usize) -> Vec<f64> {
    let runs: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).collect();
    // A value that fills a bin alone takes nothing from the others' share.
    let is_heavy = |run: &[f64]| run.len() * most >= sorted.len();
    let heavy: Vec<usize> = runs.iter().filter(|run| is_heavy(run)).map(|run| run.len()).collect();
    let light = sorted.len() - heavy.iter().sum::<usize>();
    let share = light as f64 / most.saturating_sub(2 * heavy.len()).max(1) as f64;
    let (mut edges, mut filled) = (Vec::new(), 0.0);
    for pair in runs.windows(2) {
        filled += if is_heavy(pair[0]) { 0.0 } else { pair[0].len() as f64 };
        let is_full = filled >= share || is_heavy(pair[0]) || is_heavy(pair[1]);
        if (runs.len() <= most || is_full) && edges.len() + 1 < most {
            let middle = pair[0][0] / 2.0 + pair[1][0] / 2.0;
            edges.push(if middle < pair[1][0] { middle } else { pair[0][0] });
            filled = (filled - share).clamp(0.0, share / 2.0);
        }
    }
    edges
}

impl Binning {
    /// The bins of the `values` that count, which are codes if there are any `levels`.
    pub(crate) fn new(values: impl ExactSizeIterator<Item = f64>, levels: usize) -> Self {
        let rows = values.len();
        if levels == 0 {
            // An uneven stride, so that no period in the rows hides from the sample.
            let share = SAMPLED_ROWS as f64 / rows as f64;
            let is_taken = |row: usize| (row as f64 * 0.618_033_988_75).fract() < share;
            let sample =
                values.enumerate().filter(|&(row, value)| is_taken(row) && !value.is_nan());
            let mut sorted: Vec<f64> = sample.map(|(_, value)| value).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            return Self::Edges(edges(&sorted, (rows / 4).clamp(32, 255)));
        }
        let mut counts = vec![0; levels];
        values.filter(|code| (0.0..levels as f64).contains(code)).for_each(|code| {
            counts[code as usize] += 1;
        });
        let mut common: Vec<usize> = (0..levels).filter(|&k| counts[k] >= LEAST_ROWS).collect();
        common.sort_falling(|&level| counts[level] as f64);
        let mut bins = vec![RARE; levels];
        common.iter().zip(RARE + 1..=u8::MAX).for_each(|(&level, bin)| bins[level] = bin);
        Self::Levels(bins)
    }

    /// The number of categories, which is 0 for numbers.
    pub(crate) fn levels(&self) -> usize {
        if let Self::Levels(bins) = self { bins.len() } else { 0 }
    }

    pub(crate) fn is_sound(&self) -> bool {
        match self {
            Self::Edges(edges) => edges.len() < 255 && edges.is_sorted(),
            Self::Levels(bins) => !bins.is_empty(),
        }
    }

    pub(crate) fn apply(&self, values: impl Iterator<Item = f64>) -> Column {
        match self {
            Self::Edges(edges) => {
                let bin = |value: f64| match value.is_nan() {
                    true => GAP,
                    false => 1 + edges.partition_point(|&edge| edge < value) as u8,
                };
                let bins = values.map(bin).collect();
                Column { bins, bin_count: edges.len() + 2, ..Column::default() }
            }
            Self::Levels(of_levels) => {
                let levels = of_levels.len();
                let place = |code: f64| match (0.0..levels as f64).contains(&code) {
                    true => (of_levels[code as usize], code as u32),
                    false => (if code.is_nan() { GAP } else { RARE }, levels as u32),
                };
                let (bins, codes) = values.map(place).unzip();
                let last = of_levels.iter().copied().fold(RARE, u8::max);
                Column { bins, bin_count: usize::from(last) + 1, codes, levels }
            }
        }
    }
}

/// Every column of `rows` of a table, whose cells `value` gives by row and column.
pub(crate) fn binned(
    binnings: &[Binning],
    rows: usize,
    value: impl Fn(usize, usize) -> f64 + Sync,
) -> Vec<Column> {
    map_indices(binnings.len(), 1, |j| binnings[j].apply((0..rows).map(|row| value(row, j))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn bins_keep_the_order_and_part_few_values(
            codes in prop::collection::vec(0..2000_u32, 1..1500),
            distinct in 1..2000_u32,
        ) {
            let values: Vec<f64> = codes.iter().map(|code| f64::from(code % distinct)).collect();
            let binning = Binning::new(values.iter().copied(), 0);
            prop_assert!(binning.is_sound());
            let mut pairs: Vec<_> =
                values.iter().zip(binning.apply(values.iter().copied()).bins).collect();
            pairs.sort_by(|a, b| a.0.total_cmp(b.0));
            for pair in pairs.windows(2) {
                prop_assert!(pair[0].1 != GAP && pair[0].1 <= pair[1].1);
                prop_assert!(distinct > 32 || (pair[0].0 == pair[1].0) == (pair[0].1 == pair[1].1));
            }
        }
    }

    #[test]
    fn a_pile_of_zeros_leaves_the_bins_to_the_other_values() {
        let values = (0..10_000_u32).map(|i| f64::from(i.saturating_sub(9000)));
        assert!(Binning::new(values.clone(), 0).apply(values).bin_count > 200);
    }
}
