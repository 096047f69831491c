//! How finely a column of numbers was recorded.

/// A value this share of a step from a point of the grid is on it.
const SLACK: f64 = 0.05;
/// The shares of the rows, and of the distinct values, that must be on a grid.
const ROWS_ON_GRID: f64 = 0.97;
const VALUES_ON_GRID: f64 = 0.8;
/// Values repeat if there are fewer distinct ones than this share of the rows.
const REPEATING: f64 = 0.8;
const MOST_DECIMALS: i32 = 12;

/// A distinct value, and the rows that have it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    pub(crate) value: f64,
    pub(crate) rows: usize,
}

/// The distinct `values`, rising. Gaps are left out.
pub(crate) fn tallies(values: impl Iterator<Item = f64>) -> Vec<Tally> {
    let mut sorted =
        Vec::from_iter(values.filter(|value| !value.is_nan()).map(|value| value + 0.0));
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.chunk_by(|a, b| a == b).map(|run| Tally { value: run[0], rows: run.len() }).collect()
}

pub(crate) fn rows_in(tallies: &[Tally]) -> usize {
    tallies.iter().map(|tally| tally.rows).sum()
}

pub(super) fn rounded(value: f64, decimals: i32) -> f64 {
    let scaled = value * 10f64.powi(decimals);
    if scaled.abs() < 1e15 { scaled.round() / 10f64.powi(decimals) + 0.0 } else { value }
}

/// The fewest decimal places that write nearly all the `values`.
pub(super) fn decimals(values: &[Tally]) -> Option<i32> {
    let misses =
        |places| values.iter().filter(move |tally| rounded(tally.value, places) != tally.value);
    let largest = values.iter().fold(0.0, |most: f64, tally| most.max(tally.value.abs()));
    (0..=MOST_DECIMALS)
        .take_while(|&places| largest * 10f64.powi(places) < 1e14)
        .find(|&places| 50 * misses(places).count() < values.len())
}

/// Evenly spaced points. Each owns the cell of the values that are nearest to it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Grid {
    pub(super) origin: f64,
    pub(crate) step: f64,
}

impl Grid {
    /// The point nearest to `value`.
    pub(crate) fn nearest(self, value: f64) -> f64 {
        self.origin + ((value - self.origin) / self.step).round() * self.step
    }

    /// The grid of about this `step`, if nearly all the `values` are on it.
    fn through(values: &[Tally], commonest: Tally, step: f64) -> Option<Self> {
        // Values that were rescaled and rounded again give the step only roughly, so many gaps refine it.
        let gaps = values.windows(2).map(|pair| pair[1].value - pair[0].value);
        let whole = gaps.map(|gap| (gap, (gap / step).round()));
        let whole =
            whole.filter(|&(gap, steps)| steps < 50.0 && (gap / step - steps).abs() < SLACK);
        let (length, steps) =
            whole.fold((0.0, 0.0), |sum, (gap, steps)| (sum.0 + gap, sum.1 + steps));
        let grid =
            Self { origin: commonest.value, step: if steps > 0.0 { length / steps } else { step } };
        let is_on = |tally: &&Tally| (grid.nearest(tally.value) - tally.value).abs() < SLACK * step;
        let on = Vec::from_iter(values.iter().filter(is_on).copied());
        let share =
            (rows_in(&on) - commonest.rows) as f64 / (rows_in(values) - commonest.rows) as f64;
        (share >= ROWS_ON_GRID && on.len() as f64 >= VALUES_ON_GRID * values.len() as f64)
            .then_some(grid)
    }

    /// The coarsest grid of two or more distinct `values`, if they are whole numbers or repeat on one.
    pub(super) fn of(values: &[Tally]) -> Option<Self> {
        let commonest = *values.iter().max_by_key(|tally| tally.rows)?;
        let are_whole = decimals(values) == Some(0);
        let repeats = (values.len() as f64) < REPEATING * (rows_in(values) - commonest.rows) as f64;
        let mut gaps = Vec::from_iter(values.windows(2).map(|pair| pair[1].value - pair[0].value));
        gaps.sort_unstable_by(f64::total_cmp);
        gaps.truncate(gaps.len() / 2 + 1);
        gaps.dedup_by(|gap, smaller| *gap < *smaller * (1.0 + SLACK));
        let tried = gaps.into_iter().take(20).rev().filter(|_| repeats);
        let found = tried.filter_map(|step| Self::through(values, commonest, step)).next();
        let unit = are_whole.then_some(Self { origin: commonest.value.round(), step: 1.0 });
        found.or(unit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step_of(value: impl Fn(f64) -> f64) -> Option<f64> {
        let normal = |i: i32| (0..4).map(|k| f64::from(i * i + 977 * k * i).sin()).sum::<f64>();
        Grid::of(&tallies((0..2000).map(|i| value(normal(i))))).map(|grid| grid.step)
    }

    #[test]
    fn a_grid_is_found_in_any_units_and_only_where_values_repeat() {
        assert_eq!(step_of(|x| (x * 20.0).round() * 25.0), Some(25.0));
        assert_eq!(step_of(|x| (x * 1e6).round()), Some(1.0));
        let standardised = step_of(|x| rounded(((x * 50.0).round() - 3.3) / 71.3, 6)).unwrap();
        assert!((standardised * 71.3 - 1.0).abs() < 1e-5);
        assert_eq!(step_of(|x| rounded(x, 6)), None);
        assert_eq!(step_of(|x| x.max(0.0)), None);
    }
}
