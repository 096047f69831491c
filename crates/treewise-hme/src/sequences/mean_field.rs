//! A structured mean field: the posterior is taken as a product of one chain for each gate
//! (Jordan, Ghahramani and Saul 1997). Unlike exact inference, the mean field keeps rows times
//! nodes numbers.

use treewise_linalg::internal::{STRIP, Strip, add_scaled, dot, map_indices, ordered_sum};

use crate::base::probability::log_sum;
use crate::engine::problem::Statistics;
use crate::sequences::lattice::Lattice;
use crate::sequences::pass::{Emissions, SequencePass, Workspace};

/// Updates of every chain. A fixed number from a fixed start keeps the bound a function of the
/// parameters alone.
const SWEEPS: usize = 3;

pub(crate) struct MeanField<'a> {
    pass: SequencePass<'a>,
    /// For each node and row: the expected log density under it, and the probability that its
    /// parent chooses it.
    values: Vec<Vec<f64>>,
    shares: Vec<Vec<f64>>,
    /// The chains' statistics, with minus their divergence from the prior as the log-likelihood.
    sums: Statistics,
}

impl<'a> MeanField<'a> {
    /// Runs the updates, starting from each row's own posterior under even gates.
    pub(crate) fn new(pass: SequencePass<'a>) -> Self {
        let (tree, data) = (pass.tree, pass.problem.data);
        let mut values = map_indices(tree.0.len(), 1, |at| {
            let (mut workspace, mut logs) = (Workspace::default(), vec![0.0; data.rows()]);
            for (block, out) in
                logs.chunks_mut(STRIP).enumerate().filter(|_| tree.0[at].is_expert())
            {
                out.copy_from_slice(&pass.evaluate(at, block, &mut workspace)[0][..out.len()]);
            }
            logs
        });
        let mut shares = vec![vec![1.0; data.rows()]; tree.0.len()];
        for gate in tree.gates().rev() {
            let children = tree.0[gate].children.clone();
            for row in 0..data.rows() {
                let total = log_sum(children.clone().map(|child| values[child][row]));
                children
                    .clone()
                    .for_each(|child| shares[child][row] = (values[child][row] - total).exp());
                values[gate][row] = total - (children.len() as f64).ln();
            }
        }
        let mut field =
            Self { pass, values, shares, sums: Statistics::zeros(pass.problem.nodes, tree) };
        for sweep in 1..=SWEEPS {
            field.expect();
            field.sweep(sweep == SWEEPS);
        }
        field.expect();
        field
    }

    fn expect(&mut self) {
        for gate in self.pass.tree.gates().rev() {
            let mut sums = vec![0.0; self.values[gate].len()];
            for child in self.pass.tree.0[gate].children.clone() {
                let terms = self.shares[child].iter().zip(&self.values[child]);
                sums.iter_mut().zip(terms).for_each(|(sum, (share, value))| *sum += share * value);
            }
            self.values[gate] = sums;
        }
    }

    /// Sets the probabilities of the children of `gate` from the gate's probability.
    fn pass_down(&self, gate: usize, reach: &mut [Vec<f64>]) {
        for child in self.pass.tree.0[gate].children.clone() {
            reach[child] =
                reach[gate].iter().zip(&self.shares[child]).map(|(a, b)| a * b).collect();
        }
    }

    /// The probability of each node in each row.
    pub(crate) fn reach(&self) -> Vec<Vec<f64>> {
        let mut reach = self.shares.clone();
        self.pass.tree.gates().for_each(|gate| self.pass_down(gate, &mut reach));
        reach
    }

    /// The chain of `gate` alone, and the log weight that the other chains give each of its states.
    fn alone(&self, gate: usize, reach: &[f64]) -> (Lattice, Vec<Vec<f64>>) {
        let lattice = Lattice::new(self.pass.tree, [gate].into_iter(), usize::MAX);
        let of_child =
            |&child: &usize| reach.iter().zip(&self.values[child]).map(|(a, b)| a * b).collect();
        let logs = lattice.ends.iter().map(of_child).collect();
        (lattice, logs)
    }

    /// Updates each chain, from the root down. The last sweep also keeps their statistics.
    fn sweep(&mut self, is_last: bool) {
        let (mut reach, places) =
            (self.shares.clone(), Statistics::places(self.pass.problem.nodes, self.pass.tree));
        for gate in self.pass.tree.gates() {
            let (lattice, logs) = self.alone(gate, &reach[gate]);
            let pass =
                SequencePass { lattice: &lattice, emissions: Emissions::Given(&logs), ..self.pass };
            let (log_total, sums, shares) = pass.smooth(
                || (0.0, vec![0.0; places[gate].len()], vec![Vec::new(); logs.len()]),
                |(log_total, sums, shares), block, workspace| {
                    *log_total += workspace.posterior.log_likelihood;
                    for (all, emitter) in shares.iter_mut().zip(&workspace.posterior.emitters) {
                        all.extend_from_slice(&emitter[..workspace.steps.count]);
                    }
                    if is_last {
                        pass.add_chain(0, block, workspace, sums);
                    }
                },
                |all, more| {
                    all.0 += more.0;
                    add_scaled(&mut all.1, 1.0, &more.1);
                    all.2.iter_mut().zip(more.2).for_each(|(all, more)| all.extend(more));
                },
            );
            if is_last {
                let expected: f64 = shares.iter().zip(&logs).map(|(a, b)| dot(a, b)).sum();
                self.sums.log_likelihood += log_total - expected;
                self.sums.values[places[gate].clone()].copy_from_slice(&sums);
            }
            lattice
                .ends
                .iter()
                .zip(shares)
                .for_each(|(&child, chances)| self.shares[child] = chances);
            self.pass_down(gate, &mut reach);
        }
    }

    pub(crate) fn statistics(self) -> Statistics {
        let (pass, reach) = (self.pass, self.reach());
        let places = Statistics::places(pass.problem.nodes, pass.tree);
        let part = |blocks: std::ops::Range<usize>| {
            let (mut sums, mut workspace) =
                (Statistics::zeros(pass.problem.nodes, pass.tree), Workspace::default());
            for (block, at) in
                blocks.flat_map(|block| pass.tree.experts().map(move |at| (block, at)))
            {
                let mut weights = Strip::ZERO;
                weights
                    .iter_mut()
                    .zip(&reach[at][block * STRIP..])
                    .for_each(|(to, from)| *to = *from);
                pass.evaluate(at, block, &mut workspace);
                pass.add_expert(
                    at,
                    block,
                    weights,
                    &mut workspace,
                    &mut sums.values[places[at].clone()],
                );
            }
            sums
        };
        let mut sums = ordered_sum(pass.problem.data.block_count(), 4, part, Statistics::merge);
        sums.log_likelihood = self.values[0].iter().sum();
        sums.merge(self.sums);
        sums
    }

    /// The expert at each row, where each chain in turn takes its own likeliest path.
    pub(crate) fn likeliest(&self) -> Vec<usize> {
        let mut nodes = vec![0; self.values[0].len()];
        for gate in self.pass.tree.gates() {
            let reach: Vec<f64> = nodes.iter().map(|&at| f64::from(at == gate)).collect();
            let (lattice, logs) = self.alone(gate, &reach);
            let path =
                SequencePass { lattice: &lattice, emissions: Emissions::Given(&logs), ..self.pass }
                    .likeliest();
            nodes
                .iter_mut()
                .zip(path)
                .filter(|(at, _)| **at == gate)
                .for_each(|(at, k)| *at = lattice.ends[k]);
        }
        nodes
    }
}
