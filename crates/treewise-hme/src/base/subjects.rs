//! Rows in groups, each of which keeps to one expert.

use std::collections::HashMap;

use crate::base::blocks::Blocks;

/// Numbers the distinct `labels` from 0, in the order in which they come. Also returns the first
/// row of each.
pub(crate) fn numbered(labels: impl Iterator<Item = usize>) -> (Vec<usize>, Vec<usize>) {
    let (mut numbers, mut firsts) = (HashMap::new(), Vec::new());
    let number = |(row, label)| {
        *numbers.entry(label).or_insert_with(|| {
            firsts.push(row);
            firsts.len() - 1
        })
    };
    (labels.enumerate().map(number).collect(), firsts)
}

/// The subjects of some blocks.
///
/// A row's weight in a pass is its `counts` entry, times its subject's weight. So weights that hold
/// a subject out, or that share it among subtrees, need no table of their own.
#[derive(Debug)]
pub(crate) struct Subjects {
    /// The subject of each row.
    pub(crate) owners: Vec<usize>,
    /// How many times each row was observed of its subject.
    pub(crate) counts: Vec<f64>,
    /// The sum of each subject's counts.
    pub(crate) totals: Vec<f64>,
    /// A row for each subject, which holds its gates' inputs.
    pub(crate) firsts: Blocks,
}

impl Subjects {
    /// The subjects of the rows of `data`, which have these `labels` and `counts`.
    pub(crate) fn new(
        data: &Blocks,
        labels: impl Iterator<Item = usize>,
        counts: Vec<f64>,
    ) -> Self {
        let (owners, firsts) = numbered(labels);
        let mut totals = vec![0.0; firsts.len()];
        owners.iter().zip(&counts).for_each(|(&owner, count)| totals[owner] += count);
        Self { owners, counts, totals, firsts: data.copy_of(&firsts) }
    }

    /// Each subject's weight, given the `weight` of each row.
    pub(crate) fn weights(&self, weight: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.totals.len()];
        self.owners.iter().enumerate().for_each(|(row, &owner)| sums[owner] += weight(row));
        sums.iter()
            .zip(&self.totals)
            .map(|(sum, &total)| if total > 0.0 { sum / total } else { 0.0 })
            .collect()
    }
}
