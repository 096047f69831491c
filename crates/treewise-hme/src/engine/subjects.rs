//! The E-step for subjects, each of which keeps to one expert.
//!
//! The experts' log densities are summed over each subject's rows, and the gates then see one row
//! for each subject.

use std::ops::Range;

use treewise_linalg::Matrix;
use treewise_linalg::internal::{STRIP, Strip, add_scaled, dot, larger, map_indices, ordered_sum};

use crate::base::blocks::for_rows;
use crate::base::subjects::Subjects;
use crate::engine::problem::{Problem, Statistics, TASK};
use crate::engine::sweep::Sweep;
use crate::engine::tree::Tree;

/// What their rows say of some subjects.
pub(crate) struct SubjectPosteriors {
    pub(crate) log_likelihoods: Vec<f64>,
    /// The probability of each expert, times the subject's weight: a row for each subject.
    pub(crate) weights: Matrix,
    /// The log-likelihoods' sums, and the gates' statistics.
    statistics: Statistics,
}

impl Problem<'_> {
    /// The log-likelihood of each subject's rows under each expert.
    fn subject_logs(&self, subjects: &Subjects, tree: &Tree) -> Matrix {
        let count = tree.experts().count();
        // Rows that follow each other mostly share a subject, so a block sums each such run.
        let runs = |block: usize| {
            let rows = block * STRIP..self.data.rows().min((block + 1) * STRIP);
            subjects.owners[rows].chunk_by(|a, b| a == b)
        };
        let of_block = |block: usize| {
            let (rows, counts) = (self.data.block(block), &subjects.counts[block * STRIP..]);
            let mut sums = Matrix::zeros(runs(block).count(), count);
            Sweep::with(|sweep| {
                for (k, at) in tree.experts().enumerate() {
                    let mut logs = *sweep.evaluate_alone(self.nodes, &tree.0[at], rows);
                    for_rows!(i in rows => logs[i] = larger(logs[i], -1e100));
                    self.data.integrate(block, &mut logs, &mut Strip::ZERO.clone());
                    let mut first = 0;
                    for (place, run) in runs(block).enumerate() {
                        sums[(place, k)] =
                            dot(&logs[first..][..run.len()], &counts[first..][..run.len()]);
                        first += run.len();
                    }
                }
            });
            sums
        };
        let mut all = Matrix::zeros(subjects.totals.len(), count);
        for (block, sums) in map_indices(self.data.block_count(), TASK, of_block).iter().enumerate()
        {
            for (place, run) in runs(block).enumerate() {
                add_scaled(all.row_mut(run[0]), 1.0, sums.row(place));
            }
        }
        all
    }

    pub(crate) fn subject_posteriors(&self, subjects: &Subjects, tree: &Tree) -> SubjectPosteriors {
        let (logs, experts) = (self.subject_logs(subjects, tree), Vec::from_iter(tree.experts()));
        let fitted = subjects.weights(|row| self.weights.get(row));
        let (mut statistics, mut log_likelihoods) =
            (Statistics::zeros(self.nodes, tree), Vec::new());
        let mut weights = Matrix::zeros(fitted.len(), experts.len());
        Sweep::with(|sweep| {
            for block in 0..subjects.firsts.block_count() {
                let (rows, first, mut given) =
                    (subjects.firsts.block(block), block * STRIP, Strip::ZERO);
                sweep.descend(self.nodes, tree, rows, 0.0);
                let each = sweep.ascend_from(tree, rows, |at, _, memo| {
                    let k = experts.partition_point(|&expert| expert < at);
                    memo[0].fill(0.0);
                    (0..rows.count).for_each(|i| memo[0][i] = logs[(first + i, k)]);
                });
                log_likelihoods.extend_from_slice(&each[..rows.count]);
                given[..rows.count].copy_from_slice(&fitted[first..][..rows.count]);
                sweep.credit(tree, rows, &given);
                sweep.accumulate(self.nodes, tree, rows, false, &mut statistics.values);
                for (k, &at) in experts.iter().enumerate() {
                    sweep
                        .weights(at)
                        .iter()
                        .enumerate()
                        .for_each(|(i, &weight)| weights[(first + i, k)] = weight);
                }
            }
        });
        statistics.log_likelihood = dot(&fitted, &log_likelihoods);
        statistics.held_out =
            dot(&subjects.weights(|row| self.weights.get_held_out(row)), &log_likelihoods);
        SubjectPosteriors { log_likelihoods, weights, statistics }
    }

    pub(super) fn subject_pass(&self, subjects: &Subjects, tree: &Tree) -> Statistics {
        let SubjectPosteriors { weights, mut statistics, .. } =
            self.subject_posteriors(subjects, tree);
        let places = Statistics::places(self.nodes, tree);
        let part = |blocks: Range<usize>| {
            let mut sums = Statistics::zeros(self.nodes, tree);
            Sweep::with(|sweep| {
                for block in blocks {
                    let (rows, first) = (self.data.block(block), block * STRIP);
                    for (k, at) in tree.experts().enumerate() {
                        let mut shares = Strip::ZERO;
                        for (share, row) in shares[..rows.count].iter_mut().zip(first..) {
                            *share = subjects.counts[row] * weights[(subjects.owners[row], k)];
                        }
                        let mut logs = *sweep.evaluate_alone(self.nodes, &tree.0[at], rows);
                        self.data.integrate(block, &mut logs, &mut shares);
                        sweep.accumulate_alone(
                            self.nodes,
                            &tree.0[at],
                            rows,
                            &shares,
                            &mut sums.values[places[at].clone()],
                        );
                    }
                }
            });
            sums
        };
        statistics.merge(ordered_sum(self.data.block_count(), TASK, part, Statistics::merge));
        statistics
    }
}
