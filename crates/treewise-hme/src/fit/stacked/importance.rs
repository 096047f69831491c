//! How much the held-out log density falls when some inputs are shuffled.

use std::ops::Range;

use rand::seq::SliceRandom;
use treewise_boost::Folds;
use treewise_core::internal::{Run, SortByNumber, map_items};
use treewise_linalg::Matrix;

use super::rows::Copied;
use crate::data::derived::Derivation;
use crate::data::error::HmeError;
use crate::data::observations::Observations;
use crate::predict::model::Hme;

/// The most groups that are tried, and the most rows that they are tried on.
const MOST_GROUPS: usize = 12;
const MOST_ROWS: usize = 1000;

/// What a stacked fit knows before its trees are joined to its stack.
pub(super) struct Parts<'a> {
    pub(super) derivation: &'a Derivation,
    pub(super) around: &'a Hme,
    pub(super) folds: &'a Folds,
    /// The share of the boosted trees' gain that each input gave.
    pub(super) gains: &'a [f64],
}

impl Parts<'_> {
    /// The weighted sum of the log densities of `rows`, which `fold` held out: as they are, and then
    /// with each of the `groups` taken from the next row.
    fn totals(
        &self,
        data: &Observations<'_>,
        fold: usize,
        rows: &[usize],
        groups: &[Range<usize>],
    ) -> Result<Vec<f64>, HmeError> {
        let (count, given) = (rows.len(), data.inputs.x);
        let x = Matrix::from_fn((1 + groups.len()) * count, given.columns(), |i, j| {
            let is_moved = (i / count).checked_sub(1).is_some_and(|k| groups[k].contains(&j));
            given.get(rows[(i + usize::from(is_moved)) % count], j)
        });
        let scores = self.derivation.stack.predict(x.samples(), Some(fold)).values;
        let inputs = Matrix::from_fn(x.rows(), self.derivation.width(), |i, j| {
            self.derivation.input(scores.row(i), x.samples(), i, j)
        });
        let copied = Copied::new(data, &rows.repeat(1 + groups.len()));
        let logs = self.around.log_density(copied.with(&inputs))?;
        let total = |logs: &[f64]| treewise_linalg::internal::dot(logs, &copied.weights[..count]);
        Ok(logs.chunks(count).map(total).collect())
    }

    /// The numbers of the `groups` of inputs that the trees used most, with their importances.
    pub(super) fn importances(
        &self,
        run: Run<'_>,
        data: &Observations<'_>,
        scored: &[usize],
        groups: &[Range<usize>],
    ) -> Result<Vec<(usize, f64)>, HmeError> {
        let gain = |&group: &usize| self.gains[groups[group].clone()].iter().sum::<f64>();
        let mut tried = Vec::from_iter(0..groups.len());
        tried.sort_falling(gain);
        tried.truncate(MOST_GROUPS);
        let ranges = Vec::from_iter(tried.iter().map(|&group| groups[group].clone()));
        let mut rows = scored.to_vec();
        rows.shuffle(&mut run.rng(u64::MAX - 3));
        rows.sort_rising(|&row| self.folds.owner(row).map_or(-1.0, |fold| fold as f64));
        rows.truncate(MOST_ROWS);
        let of_fold = |rows: &[usize]| {
            self.totals(data, self.folds.owner(rows[0]).unwrap_or(0), rows, &ranges)
        };
        let by_fold = rows.chunk_by(|&a, &b| self.folds.owner(a) == self.folds.owner(b));
        let totals = map_items(by_fold, 1, of_fold).into_iter().collect::<Result<Vec<_>, _>>()?;
        let weight: f64 = rows.iter().map(|&row| data.given_weight(row)).sum();
        let fall = |k: usize| totals.iter().map(|sums| sums[0] - sums[1 + k]).sum::<f64>() / weight;
        Ok(tried.into_iter().enumerate().map(|(k, group)| (group, fall(k))).collect())
    }
}
