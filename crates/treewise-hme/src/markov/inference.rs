//! The E-step of a Markov tree, its smoothed probabilities and its likeliest path: exact while the
//! joint states are few, and by a mean field beyond.

use treewise_linalg::internal::STRIP;

use super::lattice::Lattice;
use super::mean_field::MeanField;
use super::walk::Walk;
use crate::problem::{Problem, Statistics};
use crate::tree::Tree;
use crate::{HmeError, Matrix};

/// The most joint states for which inference is exact.
pub(crate) const MOST_EXACT_STATES: usize = 512;

/// How rows make up sequences.
#[derive(Clone, Debug)]
pub(crate) struct Sequences {
    /// Whether each row begins one.
    pub(super) starts: Vec<bool>,
    pub(super) most_exact: usize,
}

impl Sequences {
    pub(super) fn new(lengths: &[usize], rows: usize) -> Result<Self, HmeError> {
        let total = lengths.iter().fold(0usize, |sum, &length| sum.saturating_add(length));
        if total != rows {
            return Err(HmeError::Length { what: "rows in the sequences", found: total, rows });
        }
        let starts = lengths.iter().flat_map(|&length| (0..length).map(|row| row == 0)).collect();
        Ok(Self { starts, most_exact: MOST_EXACT_STATES })
    }

    fn walk<'a>(&'a self, problem: Problem<'a>, tree: &'a Tree, lattice: &'a Lattice) -> Walk<'a> {
        Walk::new(problem, &self.starts, tree, lattice)
    }

    /// The statistics of all the rows. Under the mean field the log-likelihood is a lower bound.
    pub(crate) fn pass(&self, problem: Problem<'_>, tree: &Tree) -> Statistics {
        let (lattice, places) = (
            Lattice::new(tree, tree.gates(), self.most_exact),
            Statistics::places(problem.nodes, tree),
        );
        let (walk, zero) =
            (self.walk(problem, tree, &lattice), || Statistics::zeros(problem.nodes, tree));
        let mut sums = match lattice.states() {
            0 => MeanField::new(walk).statistics(),
            _ => walk.smooth(
                zero,
                |sums, block, desk| {
                    sums.log_likelihood += desk.posterior.log_likelihood;
                    for (k, digit) in lattice.digits.iter().enumerate() {
                        walk.add_chain(
                            k,
                            block,
                            desk,
                            &mut sums.values[places[digit.gate].clone()],
                        );
                    }
                    for (k, &at) in lattice.ends.iter().enumerate() {
                        let weights = desk.posterior.emitters[k];
                        walk.add_expert(
                            (at, block),
                            weights,
                            desk,
                            &mut sums.values[places[at].clone()],
                        );
                    }
                },
                Statistics::merge,
            ),
        };
        for gate in tree.gates().rev() {
            let below = tree.0[gate].children.clone().map(|child| sums.values[places[child].start]);
            sums.values[places[gate].start] = below.sum();
        }
        sums
    }

    /// The probability of each node in each row, given all the rows.
    pub(super) fn smoothed(&self, problem: Problem<'_>, tree: &Tree) -> Matrix {
        let (lattice, rows, width) =
            (Lattice::new(tree, tree.gates(), self.most_exact), problem.data.rows(), tree.0.len());
        let walk = self.walk(problem, tree, &lattice);
        if lattice.states() == 0 {
            let reach = MeanField::new(walk).reach();
            return Matrix::from_fn(rows, width, |row, at| reach[at][row]);
        }
        let all = walk.smooth(
            Vec::new,
            |all, block, desk| {
                let first = all.len();
                all.resize(first + width * STRIP.min(rows - block * STRIP), 0.0);
                for (row, out) in all[first..].chunks_exact_mut(width).enumerate() {
                    lattice
                        .ends
                        .iter()
                        .zip(&desk.posterior.emitters)
                        .for_each(|(&at, own)| out[at] = own[row]);
                    tree.sum_upwards(out);
                }
            },
            Extend::extend,
        );
        Matrix::from_vec(all, rows, width).expect("each block gave its rows")
    }

    /// The expert at each row of the likeliest path.
    pub(super) fn likeliest(&self, problem: Problem<'_>, tree: &Tree) -> Vec<usize> {
        let lattice = Lattice::new(tree, tree.gates(), self.most_exact);
        let walk = self.walk(problem, tree, &lattice);
        match lattice.states() {
            0 => MeanField::new(walk).likeliest(),
            _ => walk.likeliest().into_iter().map(|k| lattice.ends[k]).collect(),
        }
    }
}
