//! The recursions of Jordan (1994), section 3, on one block of rows.

use treewise_linalg::dispatch;
use treewise_linalg::internal::Strip;

use crate::base::blocks::{Picked, Rows, for_rows};
use crate::base::reuse::{Idle, with_reused};
use crate::engine::node_set::Nodes;
use crate::engine::tree::{Tree, Vertex};
use crate::nodes::logit::softmax;
use crate::nodes::scratch::Scratch;

/// The log-likelihood of a subtree for a row that never reached it.
const UNREACHED: f64 = -1e30;
/// A node copies out the rows that reach it once they are under this share of its parent's.
const SPARSE: f64 = 0.65;

/// One node's numbers for the rows that reach it.
struct Slot {
    /// The node whose picked rows this one works on, if not the whole block.
    source: Option<usize>,
    count: usize,
    /// The prior probability of the node, and after [`Sweep::credit`] its posterior weight.
    weight: Strip,
    /// At a gate: minus the logarithm of its normaliser, and then its subtree's log-likelihood.
    log_likelihood: Strip,
    memo: Vec<Strip>,
}

/// Working space for a block, which each thread keeps from one block to the next.
#[derive(Default)]
pub(crate) struct Sweep {
    slots: Vec<Slot>,
    picked: Vec<Picked>,
    scratch: Scratch,
    /// The memo of an expert that is evaluated outside its tree.
    memo: Vec<Strip>,
}

fn rows_of<'a>(slot: &Slot, picked: &'a [Picked], block: Rows<'a>) -> Rows<'a> {
    let strips = slot.source.map_or(block.strips, |at| &picked[at].strips[..block.strips.len()]);
    Rows { strips, count: slot.count, ..block }
}

impl Sweep {
    /// Lends this thread's working space to `job`.
    pub(crate) fn with<T>(job: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static SWEEP: Idle<Sweep> = Idle::default());
        with_reused(&SWEEP, job)
    }

    /// Sends the prior probabilities down. A row stops at a node where its prior is under `cutoff`
    /// times the block's largest.
    pub(crate) fn descend(&mut self, nodes: &Nodes, tree: &Tree, block: Rows<'_>, cutoff: f64) {
        while self.slots.len() < tree.0.len() {
            let (weight, log_likelihood) = (Strip::ZERO, Strip::ZERO);
            self.slots.push(Slot { source: None, count: 0, weight, log_likelihood, memo: vec![] });
            self.picked.push(Picked::default());
        }
        (self.slots[0].source, self.slots[0].count) = (None, block.count);
        self.slots[0].weight.fill(1.0);
        for (at, vertex) in tree.0.iter().enumerate() {
            let (node, (done, later)) = (vertex.node(nodes), self.slots.split_at_mut(at + 1));
            let slot = &mut done[at];
            if slot.memo.len() < node.memo_count() {
                slot.memo.resize(node.memo_count(), Strip::ZERO);
            }
            if vertex.is_expert() {
                continue;
            }
            let (done, later_picked) = self.picked.split_at_mut(at + 1);
            let (rows, children) = (rows_of(slot, done, block), vertex.children.len());
            node.evaluate(&vertex.parameters, rows, &mut slot.memo);
            let (scores, priors) = slot.memo[..2 * children].split_at_mut(children);
            // A gate without inputs gives every row what it gives the first.
            let is_constant = nodes.layout.gate.len() == 1;
            let distinct = if is_constant { Rows { count: 1, ..rows } } else { rows };
            for (prior, score) in priors.iter_mut().zip(scores) {
                prior[..distinct.length()].copy_from_slice(&score[..distinct.length()]);
            }
            softmax(distinct, priors, &mut slot.log_likelihood);
            if is_constant {
                for strip in priors.iter_mut().chain([&mut slot.log_likelihood]) {
                    let first = strip[0];
                    strip[..rows.length()].fill(first);
                }
            }
            for (number, prior) in vertex.children.clone().zip(priors.iter()) {
                let (child, picked) =
                    (&mut later[number - at - 1], &mut later_picked[number - at - 1]);
                let (reach, above) = (&mut child.weight, &slot.weight);
                for_rows!(i in rows => reach[i] = above[i] * prior[i]);
                (child.source, child.count) = (slot.source, slot.count);
                if let Some(least) = sparse_threshold(rows, reach, cutoff) {
                    picked.choose(&reach[..rows.count], least);
                    picked.copy(rows.strips);
                    picked.gather(reach, &mut child.log_likelihood);
                    reach[..rows.length()].copy_from_slice(&child.log_likelihood[..rows.length()]);
                    (child.source, child.count) = (Some(number), picked.count);
                }
            }
        }
    }

    /// After [`Self::descend`], sends the likelihoods up. Returns each row's log-likelihood.
    pub(crate) fn ascend(&mut self, nodes: &Nodes, tree: &Tree, block: Rows<'_>) -> &Strip {
        self.ascend_from(tree, block, |at, rows, memo| {
            nodes.expert.evaluate(&tree.0[at].parameters, rows, memo)
        })
    }

    /// One `expert`'s log density of each row, without regard to any gate.
    pub(crate) fn evaluate_alone(
        &mut self,
        nodes: &Nodes,
        expert: &Vertex,
        rows: Rows<'_>,
    ) -> &Strip {
        self.memo.resize(nodes.expert.memo_count(), Strip::ZERO);
        nodes.expert.evaluate(&expert.parameters, rows, &mut self.memo);
        &self.memo[0]
    }

    /// After [`Self::evaluate_alone`], adds that expert's statistics.
    pub(crate) fn accumulate_alone(
        &mut self,
        nodes: &Nodes,
        expert: &Vertex,
        rows: Rows<'_>,
        weights: &Strip,
        sums: &mut [f64],
    ) {
        nodes.expert.accumulate(
            &expert.parameters,
            rows,
            weights,
            &self.memo,
            &mut self.scratch,
            sums,
        );
    }

    /// As [`Self::ascend`], where `evaluate` writes the log densities of the expert at a node.
    pub(crate) fn ascend_from(
        &mut self,
        tree: &Tree,
        block: Rows<'_>,
        evaluate: impl Fn(usize, Rows<'_>, &mut [Strip]),
    ) -> &Strip {
        for (at, vertex) in tree.0.iter().enumerate().rev() {
            let (done, later) = self.slots.split_at_mut(at + 1);
            let slot = &mut done[at];
            let rows = rows_of(slot, &self.picked, block);
            if vertex.is_expert() {
                evaluate(at, rows, &mut slot.memo);
                continue;
            }
            let scores = &mut slot.memo[..vertex.children.len()];
            for (number, score) in vertex.children.clone().zip(scores.iter_mut()) {
                let child = &later[number - at - 1];
                let below =
                    if tree.0[number].is_expert() { &child.memo[0] } else { &child.log_likelihood };
                let normaliser = &slot.log_likelihood;
                if child.source == Some(number) {
                    let spread = self.scratch.spare();
                    spread[..rows.length()].fill(UNREACHED);
                    for (&row, &value) in self.picked[number].rows().iter().zip(below.iter()) {
                        spread[usize::from(row)] = value;
                    }
                    for_rows!(i in rows => score[i] = (score[i] - normaliser[i]) + spread[i]);
                } else {
                    for_rows!(i in rows => score[i] = (score[i] - normaliser[i]) + below[i]);
                }
            }
            softmax(rows, scores, &mut slot.log_likelihood);
        }
        let root = &self.slots[0];
        if tree.0[0].is_expert() { &root.memo[0] } else { &root.log_likelihood }
    }

    /// Runs [`Self::descend`] and [`Self::ascend`]. Returns each row's log density of its targets
    /// given its inputs.
    pub(crate) fn conditional(&mut self, nodes: &Nodes, tree: &Tree, block: Rows<'_>) -> Strip {
        let of_inputs = nodes.of_inputs.as_ref().map(|nodes| self.conditional(nodes, tree, block));
        self.descend(nodes, tree, block, 0.0);
        let mut logs = *self.ascend(nodes, tree, block);
        if let Some(of_inputs) = of_inputs {
            for_rows!(i in block => logs[i] -= of_inputs[i]);
        }
        logs
    }

    /// Makes [`Self::weights`] the probability of each node given the inputs.
    pub(crate) fn weigh_by_inputs(&mut self, nodes: &Nodes, tree: &Tree, block: Rows<'_>) {
        let Some(of_inputs) = &nodes.of_inputs else {
            return self.descend(nodes, tree, block, 0.0);
        };
        let mut ones = self.conditional(of_inputs, tree, block);
        ones.fill(1.0);
        self.credit(tree, block, &ones);
    }

    /// After [`Self::ascend`], sends the rows' weights down by their posterior probabilities.
    pub(crate) fn credit(&mut self, tree: &Tree, block: Rows<'_>, weights: &Strip) {
        self.slots[0].weight = *weights;
        for (at, vertex) in tree.0.iter().enumerate() {
            let (done, later) = self.slots.split_at_mut(at + 1);
            let (slot, rows) = (&done[at], rows_of(&done[at], &self.picked, block));
            for (number, posterior) in vertex.children.clone().zip(&slot.memo) {
                let child = &mut later[number - at - 1];
                let is_picked = child.source == Some(number);
                let out = if is_picked { self.scratch.spare() } else { &mut child.weight };
                for_rows!(i in rows => {
                    let weight = slot.weight[i] * posterior[i];
                    out[i] = if weight > 1e-100 { weight } else { 0.0 };
                });
                if is_picked {
                    self.picked[number].gather(self.scratch.spare(), &mut child.weight);
                }
            }
        }
    }

    /// After [`Self::credit`], adds the statistics of the gates, and `with_experts` theirs too. All the
    /// nodes' lie end to end.
    pub(crate) fn accumulate(
        &mut self,
        nodes: &Nodes,
        tree: &Tree,
        block: Rows<'_>,
        with_experts: bool,
        all: &mut [f64],
    ) {
        let mut rest = all;
        for (vertex, slot) in tree.0.iter().zip(&self.slots) {
            let (node, rows) = (vertex.node(nodes), rows_of(slot, &self.picked, block));
            let sums;
            (sums, rest) = rest.split_at_mut(node.statistic_count());
            if slot.count > 0 && (with_experts || !vertex.is_expert()) {
                node.accumulate(
                    &vertex.parameters,
                    rows,
                    &slot.weight,
                    &slot.memo,
                    &mut self.scratch,
                    sums,
                );
            }
        }
    }

    /// A node's prior probabilities, or after [`Self::credit`] its posterior weights, for the rows
    /// that reach it. With no cutoff, every row reaches every node.
    pub(crate) fn weights(&self, node: usize) -> &[f64] {
        &self.slots[node].weight[..self.slots[node].count]
    }

    /// The place in the block of the row that is number `row` at `node`.
    pub(crate) fn origin(&self, parents: &[Option<usize>], node: usize, row: usize) -> usize {
        match self.slots[node].source {
            Some(source) => {
                let above = parents[source].expect("the root picks no rows");
                self.origin(parents, above, usize::from(self.picked[source].rows()[row]))
            }
            None => row,
        }
    }
}

/// The prior under which rows stop at a node, if enough do to repay copying the others.
///
/// The threshold is relative, so that an expert that is rare everywhere, as one for outliers is,
/// keeps its rows.
fn sparse_threshold(rows: Rows<'_>, priors: &Strip, cutoff: f64) -> Option<f64> {
    if cutoff == 0.0 {
        return None;
    }
    let priors = &priors[..rows.count];
    let (least, reached): (f64, usize) = dispatch!(rows.isa, _simd => {
        // The bits of positive numbers are in their order, and a maximum of integers vectorises.
        let top = f64::from_bits(priors.iter().map(|prior| prior.to_bits()).fold(0, u64::max));
        let least = cutoff * top.max(cutoff);
        (least, priors.iter().map(|&prior| usize::from(prior > least)).sum())
    });
    ((reached as f64) < SPARSE * rows.count as f64).then_some(least)
}
