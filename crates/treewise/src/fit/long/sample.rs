//! A sample of a recording: stretches of it, chosen at random without knowing its length.

use std::collections::BTreeMap;

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_prepare::{PrepareError, Table};

use super::reader::{Columns, Rows};
use crate::error::Error;
use crate::fit::recording::filter_of;
use crate::spec::Spec;

/// A sample has so many values, but at least so many rows for each column.
const VALUES: usize = 1 << 22;
const ROWS_A_COLUMN: usize = 400;
/// A stretch has so many rows, seconds and settlings of the filter, unless that leaves fewer stretches
/// than the last figure.
const LEAST_ROWS: usize = 256;
const LEAST_SECONDS: f64 = 8.0;
const SETTLINGS: usize = 4;
const FEWEST_STRETCHES: usize = 8;

/// Which stretches make the sample: those whose random ranks are the lowest.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    seed: u64,
    length: usize,
    stretches: usize,
}

impl Plan {
    pub(super) fn new(spec: &Spec, columns: &Columns) -> Result<Self, Error> {
        let rows =
            spec.subsample.unwrap_or((VALUES / columns.fitted).max(ROWS_A_COLUMN * columns.fitted));
        // The search for bad data needs a whole second in each of the fewest stretches.
        let second = columns.rate.filter(|_| spec.reject).map_or(0, |rate| rate.ceil() as usize);
        let rows = rows.max(FEWEST_STRETCHES.saturating_mul(second));
        let wanted = [
            LEAST_ROWS,
            (LEAST_SECONDS * columns.rate.unwrap_or(0.0)) as usize,
            SETTLINGS * filter_of(spec, columns.rate)?.settling(),
        ];
        let length = wanted.into_iter().max().unwrap_or(1).min(rows.div_ceil(FEWEST_STRETCHES));
        Ok(Self { seed: spec.seed.unwrap_or(0), length, stretches: rows.div_ceil(length) })
    }

    fn rank(self, stretch: usize) -> (u64, usize) {
        (random_stream(self.seed, u64::MAX - stretch as u64).random(), stretch)
    }

    /// The sample among so many `rows`, in rising order.
    pub(super) fn among(self, rows: usize) -> Vec<usize> {
        let mut ranks =
            Vec::from_iter((0..rows.div_ceil(self.length)).map(|stretch| self.rank(stretch)));
        ranks.sort_unstable();
        ranks.truncate(self.stretches);
        ranks.sort_unstable_by_key(|&(_, stretch)| stretch);
        ranks
            .into_iter()
            .flat_map(|(_, stretch)| stretch * self.length..rows.min((stretch + 1) * self.length))
            .collect()
    }
}

/// The usable rows of one stretch.
#[derive(Default)]
struct Stretch {
    values: Vec<f64>,
    /// Each row's number, and whether it follows the usable row before it.
    rows: Vec<(usize, bool)>,
}

/// The sample of the rows so far.
#[derive(Default)]
pub(super) struct Sample {
    stretches: BTreeMap<(u64, usize), Stretch>,
    /// All the usable rows.
    pub(super) seen: usize,
}

impl Sample {
    pub(super) fn add(&mut self, plan: Plan, rows: &Rows<'_>) {
        let (width, mut first) = (rows.x.columns(), 0);
        let mut follows =
            Vec::from_iter(rows.lengths.iter().flat_map(|&length| (0..length).map(|k| k > 0)));
        follows[0] = rows.goes_on;
        for numbers in rows.numbers.chunk_by(|a, b| a / plan.length == b / plan.length) {
            let stretch = self.stretches.entry(plan.rank(numbers[0] / plan.length)).or_default();
            let start = stretch.values.len();
            stretch.values.resize(start + numbers.len() * width, 0.0);
            rows.x.copy_rows(first, &mut stretch.values[start..]);
            stretch.rows.extend(numbers.iter().copied().zip(follows[first..].iter().copied()));
            if self.stretches.len() > plan.stretches {
                self.stretches.pop_last();
            }
            first += numbers.len();
        }
        self.seen += first;
    }

    /// The stretches in their order, with a break wherever a row does not follow the one before it.
    pub(super) fn into_table(self, columns: &Columns) -> Result<Table, PrepareError> {
        let mut stretches = Vec::from_iter(self.stretches);
        stretches.sort_unstable_by_key(|((_, stretch), _)| *stretch);
        let (mut values, mut rows) = (
            Vec::with_capacity(stretches.iter().map(|(_, stretch)| stretch.values.len()).sum()),
            Vec::new(),
        );
        for (_, stretch) in stretches {
            values.extend(stretch.values);
            rows.extend(stretch.rows);
        }
        let resumes = |&k: &usize| k == 0 || !rows[k].1 || rows[k - 1].0 + 1 != rows[k].0;
        let breaks = (0..rows.len()).filter(resumes).map(|k| (k, rows[k].0 as f64)).collect();
        let table = Table::row_major(values, rows.len(), columns.names.len())?
            .with_names(columns.names.clone())?;
        let table = table.with_channels(columns.channels.clone()).with_breaks(breaks);
        columns.rate.into_iter().try_fold(
            table.at_rows(&Vec::from_iter(rows.iter().map(|row| row.0))),
            Table::with_rate,
        )
    }
}
