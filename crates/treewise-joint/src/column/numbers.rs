//! A column of numbers: its grid, its piles, its bounds and the scale on which the experts see it.

use rand::RngExt;
use treewise_core::internal::Rng;

use super::grid::{Grid, Tally, decimals, rounded, rows_in};
use super::heaps::{Cell, Stretch};
use super::warp::Warp;
use super::{Coded, Latent};

/// A column with at most so many values, each with so many rows on average, is a list of them.
const FEW_VALUES: usize = 12;
const ROWS_A_VALUE: usize = 5;
/// Consecutive whole numbers are counts, and no list, once there are more than this.
const FEW_COUNTS: usize = 4;
/// The share of the rows that makes a pile, and the share that does at an end of the range.
const PILE_SHARE: f64 = 0.1;
const END_PILE_SHARE: f64 = 0.02;
/// On a grid, a pile also has so many times the rows of its neighbours.
const PILE_RATIO: f64 = 3.0;
/// No rotation takes a column with a bound or a step within so many deviations.
const FREE_DEVIATIONS: f64 = 2.5;
const FINE_STEP: f64 = 0.15;

/// How a column of numbers is described.
///
/// Its class is 0 for a value that the experts describe, and else the number of its pile from 1.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Numbers {
    pub(crate) grid: Option<Grid>,
    decimals: Option<i32>,
    /// The values that are each a class.
    pub(crate) piles: Vec<f64>,
    /// Whether every row was in a pile.
    pub(crate) is_list: bool,
    /// What no draw passes.
    pub(crate) bounds: [f64; 2],
    warp: Warp,
    /// What the standard number is held within, as a parent.
    reach: [f64; 2],
    stretch: Stretch,
    pub(crate) heaps: usize,
}

fn piles_of(values: &[Tally], grid: Option<Grid>) -> Vec<f64> {
    let total = rows_in(values) as f64;
    let is_pile = |at: usize| {
        let (Tally { value, rows }, is_end) = (values[at], at == 0 || at + 1 == values.len());
        let beside = [at.wrapping_sub(1), at + 1].map(|other| values.get(other));
        let is_next =
            |other: &&Tally| grid.is_some_and(|grid| (other.value - value).abs() < 1.5 * grid.step);
        let neighbour = beside.into_iter().flatten().filter(is_next).map(|other| other.rows).max();
        rows >= ROWS_A_VALUE
            && rows as f64 >= total * if is_end { END_PILE_SHARE } else { PILE_SHARE }
            && rows as f64 >= PILE_RATIO * neighbour.unwrap_or(0) as f64
    };
    (0..values.len()).filter(|&at| is_pile(at)).map(|at| values[at].value).collect()
}

/// What no draw should pass: zero, the top of a share or a percentage, or an end that several rows have.
/// Failing those, it is the range's own width beyond its end.
fn bounds_of(values: &[Tally]) -> [f64; 2] {
    let (first, last) = (values[0], values[values.len() - 1]);
    let (low, high, width) = (first.value, last.value, (last.value - first.value).min(f64::MAX));
    let top = [1.0, 100.0].into_iter().find(|&top| low >= 0.0 && high <= top && high > 0.8 * top);
    let lower = if low >= 0.0 { (low - width).max(0.0) } else { (low - width).max(f64::MIN) };
    let upper = top.unwrap_or((high + width).min(if high <= 0.0 { 0.0 } else { f64::MAX }));
    [
        if first.rows >= ROWS_A_VALUE { low } else { lower },
        if last.rows >= ROWS_A_VALUE { high } else { upper },
    ]
}

impl Numbers {
    /// From two or more distinct `values`, on a straight scale.
    pub(super) fn learn(values: &[Tally]) -> Self {
        let mut grid = Grid::of(values);
        let is_unit = grid.is_some_and(|grid| grid.step == 1.0);
        let is_count = is_unit
            && values.len() > FEW_COUNTS
            && values[values.len() - 1].value - values[0].value < 2.0 * values.len() as f64;
        let is_list = values.len() <= FEW_VALUES
            && rows_in(values) >= ROWS_A_VALUE * values.len()
            && !is_count;
        if is_list {
            grid = grid.filter(|grid| {
                is_unit && values.iter().all(|tally| grid.nearest(tally.value) == tally.value)
            });
        }
        let all = Vec::from_iter(values.iter().map(|tally| tally.value));
        let piles = if is_list { all.clone() } else { piles_of(values, grid) };
        Self {
            grid,
            decimals: decimals(values),
            is_list: piles.len() == all.len(),
            piles,
            bounds: bounds_of(values),
            warp: Warp::straight(&all),
            ..Self::unbounded()
        }
    }

    pub(super) fn unbounded() -> Self {
        Self {
            grid: None,
            decimals: None,
            is_list: false,
            piles: Vec::new(),
            bounds: [f64::MIN, f64::MAX],
            warp: Warp::straight(&[-1.0, 1.0]),
            reach: [-3.0, 3.0],
            stretch: Stretch::default(),
            heaps: 0,
        }
    }

    /// The point of any grid that `value` stands for.
    fn snapped(&self, value: f64) -> f64 {
        self.grid.map_or(value, |grid| grid.nearest(value))
    }

    pub(super) fn class_of(&self, value: f64) -> usize {
        let snapped = self.snapped(value);
        self.piles.iter().position(|&pile| self.snapped(pile) == snapped).map_or(0, |at| at + 1)
    }

    /// A random value of the cell of `value`.
    pub(crate) fn jittered(&self, value: f64, rng: &mut Rng) -> f64 {
        self.snapped(value)
            + self.grid.map_or(0.0, |grid| grid.step * rng.random_range(-0.499..0.499))
    }

    /// Takes this `warp`, and spreads any heaps among the `values` by about a `bandwidth`. Returns the
    /// nats that describe those.
    pub(super) fn rescale(&mut self, warp: Warp, values: &[Tally], bandwidth: f64) -> f64 {
        let rest = Vec::from_iter(values.iter().filter(|tally| self.class_of(tally.value) == 0));
        let (Some(first), Some(last)) = (rest.first(), rest.last()) else { return 0.0 };
        self.reach = [warp.apply(first.value) - 0.5, warp.apply(last.value) + 0.5];
        self.warp = warp;
        let Some(grid) = self.grid else { return 0.0 };
        let cell = |run: &[&Tally]| Cell {
            ends: self.warped_cell(grid, run[0].value),
            rows: run.iter().map(|tally| tally.rows as f64).sum(),
        };
        let cells = Vec::from_iter(
            rest.chunk_by(|a, b| grid.nearest(a.value) == grid.nearest(b.value)).map(cell),
        );
        let cost;
        (self.stretch, self.heaps, cost) = Stretch::of_heaps(&cells, bandwidth);
        cost
    }

    fn warped_cell(&self, grid: Grid, value: f64) -> [f64; 2] {
        [-0.5, 0.5].map(|side| self.warp.apply(grid.nearest(value) + side * grid.step))
    }

    /// The standard number that children see.
    pub(super) fn standard(&self, value: f64) -> f64 {
        self.warp.apply(value).clamp(self.reach[0], self.reach[1])
    }

    pub(super) fn code(&self, value: f64) -> Coded {
        let class = self.class_of(value);
        let (latent, log_share) = match self.grid {
            Some(grid) => {
                let [low, high] = self.warped_cell(grid, value).map(|end| self.stretch.apply(end));
                (Some(Latent::Cell { low, high }), -grid.step.ln())
            }
            None if class > 0 => (None, 0.0),
            None => (Some(Latent::Point(self.warp.apply(value))), self.warp.slope(value).ln()),
        };
        Coded { class: (class > 0).then_some(class), latent, log_share }
    }

    /// The nearest value that the column could have been recorded with.
    pub(crate) fn recorded(&self, value: f64) -> f64 {
        let snapped = self.snapped(value);
        self.decimals.map_or(snapped, |decimals| rounded(snapped, decimals))
    }

    pub(super) fn value_at(&self, latent: f64) -> f64 {
        self.recorded(self.warp.invert(self.stretch.invert(latent)))
    }

    pub(crate) fn allows(&self, value: f64) -> bool {
        let slack = self.grid.map_or(0.0, |grid| 0.01 * grid.step);
        (self.bounds[0] - slack..=self.bounds[1] + slack).contains(&value)
    }

    pub(crate) fn within_bounds(&self, value: f64) -> f64 {
        value.max(self.bounds[0]).min(self.bounds[1])
    }

    /// Whether a column of these `values` may be mixed with others. Piles, heaps, coarse steps and near
    /// bounds would be lost in a rotation.
    pub(super) fn is_smooth(&self, values: &[f64]) -> bool {
        let straight = Warp::straight(values);
        let is_near = |&bound: &f64| {
            straight.apply(bound).abs() < FREE_DEVIATIONS && [0.0, 1.0, 100.0].contains(&bound)
        };
        self.piles.is_empty()
            && self.stretch.knots() == 0
            && self.grid.is_none_or(|grid| grid.step * straight.slope(0.0) < FINE_STEP)
            && !self.bounds.iter().any(is_near)
    }

    #[cfg(feature = "serde")]
    pub(super) fn is_sound(&self) -> bool {
        self.grid.is_none_or(|grid| grid.step > 0.0)
            && self.decimals.is_none_or(|decimals| (0..=20).contains(&decimals))
            && self.piles.len() < crate::factor::MOST_CLASSES
            && !(self.is_list && self.piles.len() < 2)
            && self.reach[0] <= self.reach[1]
            && self.bounds[0] <= self.bounds[1]
            && self.warp.is_sound()
            && self.stretch.is_sound()
    }
}
