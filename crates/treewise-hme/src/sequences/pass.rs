//! Passes of a lattice over whole sequences.
//!
//! Only the messages between blocks are kept. Two threads find those messages, one in each
//! direction, and then the blocks are smoothed apart.

use treewise_core::internal::join;
use treewise_linalg::internal::{STRIP, Strip, larger, ordered_sum};

use crate::base::blocks::{Rows, for_rows};
use crate::base::reuse::{Idle, with_reused};
use crate::engine::problem::Problem;
use crate::engine::tree::Tree;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::Node;
use crate::sequences::lattice::Lattice;
use crate::sequences::steps::{Posterior, Steps};

/// No transition is less likely, so that no message can underflow.
const LEAST_CHANCE: f64 = 1e-15;
/// Blocks in one task.
const TASK: usize = 4;

/// Where the emitters' log densities come from.
#[derive(Clone, Copy)]
pub(crate) enum Emissions<'a> {
    /// The experts, to the power of each row's weight. A row without weight favours none.
    Experts,
    /// Given values for each emitter and row.
    Given(&'a [Vec<f64>]),
}

#[derive(Clone, Copy)]
pub(crate) struct SequencePass<'a> {
    pub(crate) problem: Problem<'a>,
    pub(crate) starts: &'a [bool],
    pub(crate) tree: &'a Tree,
    pub(crate) lattice: &'a Lattice,
    pub(crate) emissions: Emissions<'a>,
}

/// Working space for one block.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) steps: Steps,
    pub(crate) posterior: Posterior,
    memos: Vec<Vec<Strip>>,
    scratch: Scratch,
    /// Whether the tables hold for every block of the present pass.
    has_tables: bool,
}

impl Workspace {
    /// Lends this thread's workspace to `job`, which keeps to one pass .
    fn with<T>(job: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static WORKSPACE: Idle<Workspace> = Idle::default());
        with_reused(&WORKSPACE, |workspace| {
            workspace.has_tables = false;
            job(workspace)
        })
    }
}

impl<'a> SequencePass<'a> {
    /// A pass whose emissions are the experts' own.
    pub(crate) fn new(
        problem: Problem<'a>,
        starts: &'a [bool],
        tree: &'a Tree,
        lattice: &'a Lattice,
    ) -> Self {
        Self { problem, starts, tree, lattice, emissions: Emissions::Experts }
    }
}

impl SequencePass<'_> {
    /// Gates without inputs are the same in every row, so they see only the first.
    fn gate_rows(&self, block: usize) -> Rows<'_> {
        let rows = self.problem.data.block(block);
        if self.problem.nodes.layout.gate.len() == 1 { Rows { count: 1, ..rows } } else { rows }
    }

    /// Evaluates one node, and returns its memo.
    pub(crate) fn evaluate<'a>(
        &self,
        at: usize,
        block: usize,
        workspace: &'a mut Workspace,
    ) -> &'a [Strip] {
        let (vertex, node) = (&self.tree.0[at], self.tree.0[at].node(self.problem.nodes));
        workspace.memos.resize(self.tree.0.len(), Vec::new());
        workspace.memos[at].resize(node.memo_count(), Strip::ZERO);
        let rows =
            if vertex.is_expert() { self.problem.data.block(block) } else { self.gate_rows(block) };
        node.evaluate(&vertex.parameters, rows, &mut workspace.memos[at]);
        if vertex.is_expert() {
            let (logs, known) = (&mut workspace.memos[at][0], self.problem.weights.fitted(block));
            if let Some(side) = &self.problem.data.side_draws {
                side.integrate(self.problem.nodes, vertex, block, logs);
            }
            for_rows!(i in rows => logs[i] = if known[i] > 0.0 { known[i] * larger(logs[i], -1e100) } else { 0.0 });
        }
        &workspace.memos[at]
    }

    /// Fills the workspace's steps.
    pub(crate) fn load(&self, block: usize, workspace: &mut Workspace) {
        let (rows, entries, first) =
            (self.problem.data.block(block), self.lattice.entries, block * STRIP);
        let steps = &mut workspace.steps;
        (steps.count, steps.is_constant) = (rows.count, self.problem.nodes.layout.gate.len() == 1);
        steps.starts[..rows.count].copy_from_slice(&self.starts[first..first + rows.count]);
        steps.tables.resize(steps.table_count() * entries, 0.0);
        steps.emissions.resize(self.lattice.ends.len(), Strip::ZERO);
        let is_known = std::mem::replace(&mut workspace.has_tables, steps.is_constant);
        for chain in self.lattice.chains.iter().filter(|_| !is_known) {
            self.evaluate(chain.gate, block, workspace);
            let (size, stride) = (chain.size, self.problem.nodes.chain(chain.size).memo_stride());
            let (memo, last) = (&workspace.memos[chain.gate], workspace.steps.table_count() - 1);
            for (number, table) in workspace.steps.tables.chunks_exact_mut(entries).enumerate() {
                for (previous, out) in
                    table[chain.offset..][..size * size].chunks_exact_mut(size).enumerate()
                {
                    let (gate, row) = if number == last { (size, 0) } else { (previous, number) };
                    let chances = out.iter_mut().zip(&memo[gate * stride + size..]);
                    chances.for_each(|(out, chance)| *out = larger(chance[row], LEAST_CHANCE));
                }
            }
        }
        for (k, &end) in self.lattice.ends.iter().enumerate() {
            match self.emissions {
                Emissions::Experts => {
                    workspace.steps.emissions[k] = self.evaluate(end, block, workspace)[0]
                }
                Emissions::Given(logs) => {
                    workspace.steps.emissions[k][..rows.count]
                        .copy_from_slice(&logs[k][first..][..rows.count]);
                }
            }
        }
        workspace.steps.exponentiate(rows);
    }

    /// The message that enters the first of `blocks`, and the one that `send` leaves after each.
    fn messages(
        &self,
        blocks: impl Iterator<Item = usize>,
        send: impl Fn(&Steps, &[f64]) -> Vec<f64>,
    ) -> Vec<Vec<f64>> {
        let mut all = vec![self.lattice.even()];
        Workspace::with(|workspace| {
            for (k, block) in blocks.enumerate() {
                self.load(block, workspace);
                all.push(send(&workspace.steps, &all[k]));
            }
        });
        all
    }

    /// Folds each smoothed block into a sum.
    pub(crate) fn smooth<T: Send>(
        &self,
        zero: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, usize, &mut Workspace) + Sync,
        merge: impl Fn(&mut T, T) + Sync,
    ) -> T {
        let (lattice, data) = (self.lattice, self.problem.data);
        let last = data.block_count() - 1;
        let (before, after) = join(
            || self.messages(0..last, |steps, message| lattice.forward(steps, message)),
            || self.messages((1..=last).rev(), |steps, message| lattice.backward(steps, message)),
        );
        let part = |blocks: std::ops::Range<usize>| {
            let mut sum = zero();
            Workspace::with(|workspace| {
                for block in blocks {
                    self.load(block, workspace);
                    let (before, after) = (&before[block], &after[last - block]);
                    lattice.smooth(
                        &workspace.steps,
                        data.block(block),
                        before,
                        after,
                        &mut workspace.posterior,
                    );
                    visit(&mut sum, block, workspace);
                }
            });
            sum
        };
        ordered_sum(data.block_count(), TASK, part, merge)
    }

    /// Adds the statistics of the lattice's chain number `k`, from a smoothed block.
    pub(crate) fn add_chain(
        &self,
        k: usize,
        block: usize,
        workspace: &mut Workspace,
        statistics: &mut [f64],
    ) {
        let (chain, entries, rows) =
            (self.lattice.chains[k], self.lattice.entries, self.gate_rows(block));
        let (size, node) = (chain.size, self.problem.nodes.chain(chain.size));
        let (usual, first) = workspace.posterior.counts.split_at(rows.count * entries);
        // A first row's counts do not depend on the state before it.
        let of_first =
            |child: usize| (0..size).map(|j| first[chain.offset + j * size + child]).sum();
        let memo = &mut workspace.memos[chain.gate];
        for (previous, memo) in memo.chunks_exact_mut(node.memo_stride()).enumerate() {
            let (weights, memo) = memo.split_last_mut().expect("the stride is above zero");
            weights[..rows.length()].fill(0.0);
            for (child, out) in memo[..size].iter_mut().enumerate() {
                out[..rows.length()].fill(0.0);
                if previous == size {
                    out[0] = of_first(child);
                } else {
                    let counts =
                        usual[chain.offset + previous * size + child..].iter().step_by(entries);
                    out.iter_mut()
                        .zip(counts)
                        .for_each(|(out, &count)| *out = if count > 1e-100 { count } else { 0.0 });
                }
                for_rows!(i in rows => weights[i] += out[i]);
            }
            for out in &mut memo[..size] {
                for_rows!(i in rows => out[i] /= larger(weights[i], 1e-100));
            }
        }
        let parameters = &self.tree.0[chain.gate].parameters;
        node.accumulate(parameters, rows, &Strip::ZERO, memo, &mut workspace.scratch, statistics);
    }

    /// Adds the statistics of an expert that has been evaluated, and has these probabilities.
    pub(crate) fn add_expert(
        &self,
        at: usize,
        block: usize,
        mut weights: Strip,
        workspace: &mut Workspace,
        statistics: &mut [f64],
    ) {
        let (rows, known) = (self.problem.data.block(block), self.problem.weights.fitted(block));
        for_rows!(i in rows => weights[i] = if weights[i] > 1e-100 { weights[i] * known[i] } else { 0.0 });
        if let Some(side) = &self.problem.data.side_draws {
            side.accumulate(self.problem.nodes, &self.tree.0[at], block, &mut weights, statistics);
        }
        let (parameters, expert) = (&self.tree.0[at].parameters, &self.problem.nodes.expert);
        expert.accumulate(
            parameters,
            rows,
            &weights,
            &workspace.memos[at],
            &mut workspace.scratch,
            statistics,
        );
    }

    /// The emitter at each row of the most probable sequence of joint states (Viterbi).
    pub(crate) fn likeliest(&self) -> Vec<usize> {
        let (lattice, mut workspace, mut bests) = (self.lattice, Workspace::default(), Vec::new());
        let (mut path, states) = (vec![0; self.problem.data.rows()], lattice.states());
        // The state of the row after this one, with the table that leads to it.
        let (mut next, mut table) = (None, Vec::new());
        let onwards =
            |steps: &Steps, message: &[f64]| lattice.filter(steps, message, f64::max, |_, _, _| {});
        let messages = self.messages(0..self.problem.data.block_count() - 1, onwards);
        for (block, message) in messages.iter().enumerate().rev() {
            self.load(block, &mut workspace);
            bests.clear();
            lattice.filter(&workspace.steps, message, f64::max, |_, message, _| {
                bests.extend_from_slice(message)
            });
            for (row, message) in bests.chunks_exact(states).enumerate().rev() {
                let merit = |state: usize| {
                    (
                        message[state]
                            * next.map_or(1.0, |next| lattice.chance(&table, state, next)),
                        state,
                    )
                };
                next = (0..states).map(merit).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1);
                path[block * STRIP + row] = lattice.emitters[next.unwrap_or(0)];
                table.clear();
                table.extend_from_slice(lattice.table(&workspace.steps, row));
            }
        }
        path
    }
}
