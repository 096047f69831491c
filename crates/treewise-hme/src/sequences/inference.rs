//! The E-step of a Markov tree, its smoothed probabilities and its likeliest path: exact while the
//! joint states are few, and by a mean field beyond.

use treewise_linalg::Matrix;
use treewise_linalg::internal::STRIP;

use crate::base::probability::entropy;
use crate::data::error::HmeError;
use crate::engine::problem::{EStep, Problem, Statistics};
use crate::engine::tree::Tree;
use crate::sequences::lattice::Lattice;
use crate::sequences::mean_field::MeanField;
use crate::sequences::pass::SequencePass;

/// The most joint states for which inference is exact.
pub(crate) const MOST_EXACT_STATES: usize = 512;

/// How rows make up sequences.
#[derive(Clone, Debug)]
pub(crate) struct Sequences {
    /// Whether each row begins a sequence.
    pub(crate) starts: Vec<bool>,
    pub(crate) most_exact: usize,
}

impl Sequences {
    pub(crate) fn new(lengths: &[usize], rows: usize) -> Result<Self, HmeError> {
        let total = lengths.iter().fold(0usize, |sum, &length| sum.saturating_add(length));
        if total != rows {
            return Err(HmeError::Length { what: "rows in the sequences", found: total, rows });
        }
        let starts = lengths.iter().flat_map(|&length| (0..length).map(|row| row == 0)).collect();
        Ok(Self { starts, most_exact: MOST_EXACT_STATES })
    }

    fn sequence_pass<'a>(
        &'a self,
        problem: Problem<'a>,
        tree: &'a Tree,
        lattice: &'a Lattice,
    ) -> SequencePass<'a> {
        SequencePass::new(problem, &self.starts, tree, lattice)
    }

    /// The statistics of all the rows. Under the mean field the log-likelihood is a lower bound.
    pub(crate) fn pass(&self, problem: Problem<'_>, tree: &Tree) -> Statistics {
        let (lattice, places) = (
            Lattice::new(tree, tree.gates(), self.most_exact),
            Statistics::places(problem.nodes, tree),
        );
        let (sequence_pass, zero) = (self.sequence_pass(problem, tree, &lattice), || {
            Statistics::zeros(problem.nodes, tree)
        });
        let mut sums = match lattice.states() {
            0 => MeanField::new(sequence_pass).statistics(),
            _ => sequence_pass.smooth(
                zero,
                |sums, block, workspace| {
                    sums.log_likelihood += workspace.posterior.log_likelihood;
                    for (k, chain) in lattice.chains.iter().enumerate() {
                        sequence_pass.add_chain(
                            k,
                            block,
                            workspace,
                            &mut sums.values[places[chain.gate].clone()],
                        );
                    }
                    for (k, &at) in lattice.ends.iter().enumerate() {
                        let weights = workspace.posterior.emitters[k];
                        sequence_pass.add_expert(
                            at,
                            block,
                            weights,
                            workspace,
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
    pub(crate) fn smoothed(&self, problem: Problem<'_>, tree: &Tree) -> Matrix {
        let (lattice, rows, width) =
            (Lattice::new(tree, tree.gates(), self.most_exact), problem.data.rows(), tree.0.len());
        let sequence_pass = self.sequence_pass(problem, tree, &lattice);
        if lattice.states() == 0 {
            let reach = MeanField::new(sequence_pass).reach();
            return Matrix::from_fn(rows, width, |row, at| reach[at][row]);
        }
        let all = sequence_pass.smooth(
            Vec::new,
            |all, block, workspace| {
                let first = all.len();
                all.resize(first + width * STRIP.min(rows - block * STRIP), 0.0);
                for (row, out) in all[first..].chunks_exact_mut(width).enumerate() {
                    lattice
                        .ends
                        .iter()
                        .zip(&workspace.posterior.emitters)
                        .for_each(|(&at, emitter)| out[at] = emitter[row]);
                    tree.sum_upwards(out);
                }
            },
            Extend::extend,
        );
        Matrix::from_vec(all, rows, width).expect("each block gave its rows")
    }

    /// The entropy of the experts' smoothed probabilities, summed over the rows that have a target.
    pub(crate) fn entropy(&self, problem: Problem<'_>, tree: &Tree) -> f64 {
        let smoothed = self.smoothed(problem, tree);
        let of_row =
            |row| entropy(tree.experts().map(|at| problem.weights.get(row) * smoothed[(row, at)]));
        (0..smoothed.rows()).map(of_row).sum()
    }

    /// The expert at each row of the likeliest path.
    pub(crate) fn likeliest(&self, problem: Problem<'_>, tree: &Tree) -> Vec<usize> {
        let lattice = Lattice::new(tree, tree.gates(), self.most_exact);
        let sequence_pass = self.sequence_pass(problem, tree, &lattice);
        match lattice.states() {
            0 => MeanField::new(sequence_pass).likeliest(),
            _ => sequence_pass.likeliest().into_iter().map(|k| lattice.ends[k]).collect(),
        }
    }
}

impl EStep for Sequences {
    fn statistics(&self, problem: Problem<'_>, tree: &Tree) -> Statistics {
        self.pass(problem, tree)
    }
}
