//! Giving each column of a table its family, and making the rows that a network is fitted to.

use std::collections::HashSet;

use rand::RngExt;
use treewise_core::Samples;
use treewise_core::internal::random_stream;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Signals, map_indices};

use super::grid::{Tally, rows_in, tallies};
use super::levels::Levels;
use super::numbers::Numbers;
use super::{Column, Latent, warp};
use crate::factor::{CONSTANT, Head, Layout};
use crate::search::{Sample, Target};

/// The rows that choose the warps.
const WARP_ROWS: usize = 1500;
/// How far a heap draws its rows from, as a share of the column's residuals given the others.
const HEAP_REACH: f64 = 0.3;
/// Equal rows are repeats, and no coincidence, if some column tells this share of the others apart.
const TELLING_SHARE: f64 = 0.1;
/// Off a grid, a value with this share of the rows is spread out for the fit.
const TIED_SHARE: f64 = 0.005;

/// One of the `rows` from each of at most `kept` equal stretches.
pub(crate) fn spread_rows(rows: usize, kept: usize) -> Vec<usize> {
    let (mut rng, kept) = (random_stream(0, 0), kept.min(rows));
    (0..kept).map(|k| rng.random_range(k * rows / kept..(k + 1) * rows / kept)).collect()
}

/// The rows of `x` without their repeats. Where equal rows are to be expected, that is all of them.
fn distinct_rows(x: Samples<'_>) -> Vec<usize> {
    let mut seen = HashSet::new();
    let bits = |i: usize| Vec::from_iter((0..x.columns()).map(|j| x.get(i, j).to_bits()));
    let distinct = Vec::from_iter((0..x.rows()).filter(|&i| seen.insert(bits(i))));
    let values = |j: usize| tallies(distinct.iter().map(|&i| x.get(i, j))).len() as f64;
    let counts = Vec::from_iter((0..x.columns()).filter(|_| distinct.len() < x.rows()).map(values));
    let telling =
        counts.iter().filter(|&&count| count >= (TELLING_SHARE * distinct.len() as f64).max(20.0));
    if telling.count() >= 2 { distinct } else { (0..x.rows()).collect() }
}

/// The families of a table's columns, and what else the fit needs to know of them.
pub(crate) struct Learnt {
    pub(crate) columns: Vec<Column>,
    /// The nats that describe each column's heaps.
    pub(crate) costs: Vec<f64>,
    /// The columns that a rotation may mix.
    pub(crate) smooth: Vec<usize>,
    /// How much a row counts. Repeats of rows make that under 1.
    pub(crate) weight: f64,
    /// For each column, the values that several rows have although it has no grid, with their shares.
    ties: Vec<Vec<(f64, f64)>>,
}

impl Learnt {
    /// Of `x`, whose columns have so many `levels`, or 0 for numbers.
    pub(crate) fn new(x: Samples<'_>, levels: &[usize]) -> Self {
        let (rows, width) = (distinct_rows(x), x.columns());
        let of_column = |j: usize| rows.iter().map(move |&i| x.get(i, j));
        let values = map_indices(width, 1, |j| tallies(of_column(j)));
        let mut columns = map_indices(width, 1, |j| match (levels[j], &values[j][..]) {
            (_, []) => Column::Constant(None),
            (0, [only]) => Column::Constant(Some(only.value)),
            (0, values) => Column::Numbers(Numbers::learn(values)),
            (count, _) => Column::Levels(Levels::learn(of_column(j), count)),
        });

        let (few, mut rng) = (spread_rows(rows.len(), WARP_ROWS), random_stream(0, 1));
        let mut jittered = |j: usize| {
            let numbers = columns[j].numbers()?;
            let unless_piled = |value: f64| {
                if numbers.class_of(value) == 0 {
                    numbers.jittered(value, &mut rng)
                } else {
                    f64::NAN
                }
            };
            let all = Vec::from_iter(few.iter().map(|&k| x.get(rows[k], j)).map(unless_piled));
            (all.iter().filter(|value| !value.is_nan()).count() > 1).then_some((j, all))
        };
        let (warped, samples): (Vec<_>, Vec<_>) = (0..width).filter_map(&mut jittered).unzip();
        let mut costs = vec![0.0; width];
        for (&j, (warp, residual)) in warped.iter().zip(warp::choose(&samples)) {
            if let Column::Numbers(numbers) = &mut columns[j] {
                costs[j] = numbers.rescale(warp, &values[j], HEAP_REACH * residual);
            }
        }

        let is_smooth = |&j: &usize| {
            let known = Vec::from_iter(of_column(j).filter(|value| !value.is_nan()));
            columns[j].numbers().is_some_and(|numbers| numbers.is_smooth(&known))
        };
        let ties = |values: &Vec<Tally>| {
            let total = rows_in(values) as f64;
            let shares = values
                .iter()
                .filter(|tally| tally.rows > 2)
                .map(|tally| (tally.value, tally.rows as f64 / total));
            shares.filter(|&(_, share)| share >= TIED_SHARE).collect()
        };
        Self {
            smooth: (0..width).filter(is_smooth).collect(),
            weight: rows.len() as f64 / x.rows() as f64,
            ties: values.iter().map(ties).collect(),
            columns,
            costs,
        }
    }

    /// The `rows` of `x`, with each value anywhere in its cell. Sums of rounded values lie on a lattice,
    /// which a density of components would otherwise have spikes on.
    pub(crate) fn jittered(&self, x: Samples<'_>, rows: &[usize]) -> Matrix {
        let mut rng = random_stream(0, 2);
        Matrix::from_fn(rows.len(), x.columns(), |i, j| {
            let value = x.get(rows[i], j);
            self.columns[j].numbers().map_or(value, |numbers| numbers.jittered(value, &mut rng))
        })
    }

    fn targets(&self, j: usize, values: impl Iterator<Item = f64>) -> Vec<Target> {
        let (column, mut rng) = (&self.columns[j], random_stream(1, j as u64));
        let of_value = |value: f64| {
            let Some(coded) = column.code(value) else { return (f32::NAN, f32::NAN) };
            // An expert would shrink onto a tie, so the tie gets about the width that its rows would have had.
            let tie =
                || self.ties[j].iter().find(|tie| tie.0 == value).map_or(0.0, |tie| 1.25 * tie.1);
            let latent =
                coded.latent.filter(|_| coded.class.is_none()).map(|latent| match latent {
                    Latent::Point(y) => Latent::Cell { low: y - tie(), high: y + tie() },
                    cell => cell,
                });
            (
                coded.class.unwrap_or(0) as f32,
                latent.map_or(f32::NAN, |latent| latent.point(&mut rng) as f32),
            )
        };
        let (classes, numbers) = values.map(of_value).unzip();
        let class = Target { head: Head::Classes(column.classes()), values: classes };
        let number = Target { head: Head::Experts(1), values: numbers };
        [(column.classes() > 1).then_some(class), column.numbers().map(|_| number)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The `rows` of `x`, which has no gaps. The columns that are `given` are only parents. Each of some
    /// `more` variables is 0 or 1 in each of those rows.
    pub(crate) fn sample(
        &self,
        x: Samples<'_>,
        rows: &[usize],
        given: &[usize],
        more: Vec<Vec<f32>>,
    ) -> Sample {
        let layout = Layout::new(
            self.columns.iter().map(Column::features).chain(more.iter().map(|_| (false, 1))),
        );
        let mut features = Signals::zeros(layout.features(), rows.len());
        features.get_mut(CONSTANT)[..rows.len()].fill(1.0);
        for (j, column) in self.columns.iter().enumerate() {
            for (k, &i) in rows.iter().enumerate() {
                column.write(x.get(i, j), layout.slots[j], |feature, value| {
                    features.get_mut(feature)[k] = value as f32
                });
            }
        }
        let mut targets = map_indices(self.columns.len(), 1, |j| match given.contains(&j) {
            true => Vec::new(),
            false => self.targets(j, rows.iter().map(|&i| x.get(i, j))),
        });
        for values in more {
            features.get_mut(layout.slots[targets.len()].first)[..rows.len()]
                .copy_from_slice(&values);
            targets.push(vec![Target { head: Head::Classes(2), values }]);
        }
        Sample { layout, features, targets, weight: self.weight as f32 }
    }
}
