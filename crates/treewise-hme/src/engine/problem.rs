//! Rows to fit, and passes over them.

use std::ops::Range;

use treewise_linalg::internal::{STRIP, Strip, add_scaled, ordered_sum, strip_dot};

use crate::base::blocks::{Blocks, Weights};
use crate::base::probability::entropy;
use crate::engine::node_set::Nodes;
use crate::engine::sweep::Sweep;
use crate::engine::tree::Tree;

/// Blocks in one task. The number is fixed, so that sums do not depend on the threads.
pub(crate) const TASK: usize = 4;

/// An E-step for rows that form sequences, or that are held elsewhere.
pub(crate) trait EStep: Sync {
    fn statistics(&self, problem: Problem<'_>, tree: &Tree) -> Statistics;
}

impl<F: Fn(&Tree) -> Statistics + Sync> EStep for F {
    fn statistics(&self, _: Problem<'_>, tree: &Tree) -> Statistics {
        self(tree)
    }
}

/// Weighted rows, and the kinds of node that are fitted to them.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub(crate) nodes: &'a Nodes,
    pub(crate) data: &'a Blocks,
    pub(crate) weights: &'a Weights,
    /// A row skips the subtrees where its prior is under this share of other rows'. Zero is exact.
    pub(crate) cutoff: f64,
    /// Replaces the E-step over independent rows.
    pub(crate) e_step: Option<&'a dyn EStep>,
}

/// The sums of one pass. The sums of different rows merge by addition.
#[derive(Clone, Debug)]
pub(crate) struct Statistics {
    pub(crate) log_likelihood: f64,
    pub(crate) held_out: f64,
    /// Each node's statistics, end to end.
    pub(crate) values: Vec<f64>,
}

impl Statistics {
    /// Where each node's values lie.
    pub(crate) fn places(nodes: &Nodes, tree: &Tree) -> Vec<Range<usize>> {
        let mut end = 0;
        let counts = tree.0.iter().map(|vertex| vertex.node(nodes).statistic_count());
        counts
            .map(|count| {
                end += count;
                end - count..end
            })
            .collect()
    }

    pub(crate) fn zeros(nodes: &Nodes, tree: &Tree) -> Self {
        let size = tree.0.iter().map(|vertex| vertex.node(nodes).statistic_count()).sum();
        Self { log_likelihood: 0.0, held_out: 0.0, values: vec![0.0; size] }
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.values.iter().chain([&self.log_likelihood]).all(|value| value.is_finite())
    }

    /// Makes the summed rows count for less.
    pub(crate) fn discount(&mut self, factor: f64) {
        self.values.iter_mut().chain([&mut self.log_likelihood]).for_each(|value| *value *= factor);
    }

    /// Makes statistics taken for the tree `from` stand for statistics taken for `to`.
    pub(crate) fn carry(&mut self, nodes: &Nodes, from: &Tree, to: &Tree) {
        for ((from, to), span) in from.0.iter().zip(&to.0).zip(Self::places(nodes, from)) {
            from.node(nodes).carry(&mut self.values[span], &from.parameters, &to.parameters);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.log_likelihood += other.log_likelihood;
        self.held_out += other.held_out;
        add_scaled(&mut self.values, 1.0, &other.values);
    }

    /// The statistics of each node in turn.
    pub(crate) fn of_nodes<'a>(&'a self, nodes: &Nodes, tree: &Tree) -> Vec<&'a [f64]> {
        Self::places(nodes, tree).into_iter().map(|span| &self.values[span]).collect()
    }

    /// The posterior weight of each node.
    pub(crate) fn weights(&self, nodes: &Nodes, tree: &Tree) -> Vec<f64> {
        let mut weights: Vec<f64> = self.of_nodes(nodes, tree).iter().map(|sums| sums[0]).collect();
        if nodes.has_subjects {
            // The gates have counted subjects, and the experts rows.
            tree.sum_upwards(&mut weights);
        }
        weights
    }
}

impl<'a> Problem<'a> {
    /// Independent rows, and no cutoff.
    pub(crate) fn new(nodes: &'a Nodes, data: &'a Blocks, weights: &'a Weights) -> Self {
        Self { nodes, data, weights, cutoff: 0.0, e_step: None }
    }

    /// Folds each block into a sum, after its priors have gone down the tree.
    fn sum<T: Send>(
        &self,
        tree: &Tree,
        zero: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &mut Sweep, usize) + Sync,
        merge: impl Fn(&mut T, T) + Sync,
    ) -> T {
        let part = |blocks: Range<usize>| {
            let mut sum = zero();
            Sweep::with(|sweep| {
                for block in blocks {
                    sweep.descend(self.nodes, tree, self.data.block(block), self.cutoff);
                    add(&mut sum, sweep, block);
                }
            });
            sum
        };
        ordered_sum(self.data.block_count(), TASK, part, merge)
    }

    /// Sends a block's likelihoods up and its weights down. Returns each row's log density.
    fn credit(&self, tree: &Tree, sweep: &mut Sweep, block: usize) -> Strip {
        let (rows, mut weights) = (self.data.block(block), *self.weights.fitted(block));
        let mut each = *sweep.ascend(self.nodes, tree, rows);
        self.data.integrate(block, &mut each, &mut weights);
        sweep.credit(tree, rows, &weights);
        each
    }

    /// The log-likelihood of the targets given the inputs. Under Bayes' gates the one in
    /// `statistics` is of inputs and targets together.
    pub(crate) fn conditional(&self, tree: &Tree, statistics: &Statistics) -> f64 {
        let of_inputs = |nodes| {
            self.weights.total
                * self.weights.mean(Self { nodes, ..*self }.log_densities(tree).into_iter())
        };
        statistics.log_likelihood - self.nodes.of_inputs.as_deref().map_or(0.0, of_inputs)
    }

    /// The E-step.
    pub(crate) fn pass(&self, tree: &Tree) -> Statistics {
        if let Some(e_step) = self.e_step {
            return e_step.statistics(*self, tree);
        }
        if let Some(subjects) = &self.data.subjects {
            return self.subject_pass(subjects, tree);
        }
        let items = self.nodes.items.as_ref().filter(|items| items.has_room_for(tree));
        if let Some(items) = items.filter(|_| self.cutoff == 0.0) {
            return self.item_pass(items, tree);
        }
        let zero = || Statistics::zeros(self.nodes, tree);
        let add = |sum: &mut Statistics, sweep: &mut Sweep, block| {
            let (rows, each) = (self.data.block(block), self.credit(tree, sweep, block));
            sum.log_likelihood +=
                strip_dot(rows.isa, &each, self.weights.fitted(block), rows.length());
            sum.held_out += strip_dot(rows.isa, &each, self.weights.held_out(block), rows.length());
            sweep.accumulate(self.nodes, tree, rows, true, &mut sum.values);
        };
        self.sum(tree, zero, add, Statistics::merge)
    }

    /// The entropy of the experts' posterior probabilities, summed over the rows or the subjects.
    pub(crate) fn entropy(&self, tree: &Tree) -> f64 {
        if let Some(subjects) = &self.data.subjects {
            let weights = self.subject_posteriors(subjects, tree).weights;
            return (0..weights.rows())
                .map(|subject| entropy(weights.row(subject).iter().copied()))
                .sum();
        }
        let add = |sum: &mut f64, sweep: &mut Sweep, block: usize| {
            self.credit(tree, sweep, block);
            let (count, mut first) = (self.data.block(block).count, 0);
            while first < count {
                let is_draw = block * STRIP + first < self.data.draws.log_weights.len();
                let draws = first..first + if is_draw { self.data.draws.each } else { 1 };
                *sum +=
                    entropy(tree.experts().map(|at| sweep.weights(at)[draws.clone()].iter().sum()));
                first = draws.end;
            }
        };
        Self { cutoff: 0.0, ..*self }.sum(tree, || 0.0, add, |sum, more| *sum += more)
    }

    /// The log density of each row. Each of a subject's rows gets their mean.
    pub(crate) fn log_densities(&self, tree: &Tree) -> Vec<f64> {
        if let Some(subjects) = &self.data.subjects {
            let logs = self.subject_posteriors(subjects, tree).log_likelihoods;
            return subjects
                .owners
                .iter()
                .map(|&owner| logs[owner] / subjects.totals[owner].max(1e-300))
                .collect();
        }
        let add = |all: &mut Vec<f64>, sweep: &mut Sweep, block| {
            let rows = self.data.block(block);
            let mut each = *sweep.ascend(self.nodes, tree, rows);
            self.data.integrate(block, &mut each, &mut Strip::ZERO.clone());
            all.extend(&each[..rows.count]);
        };
        self.sum(tree, Vec::new, add, Extend::extend)
    }

    /// For each node that is an expert, the rows in which its posterior probability is above
    /// `least`, with their weights.
    pub(crate) fn members(&self, tree: &Tree, least: f64) -> Vec<Vec<(usize, f64)>> {
        if let Some(subjects) = &self.data.subjects {
            let weights = self.subject_posteriors(subjects, tree).weights;
            let mut all = vec![Vec::new(); tree.0.len()];
            for (k, expert) in tree.experts().enumerate() {
                let each = subjects
                    .owners
                    .iter()
                    .zip(&subjects.counts)
                    .map(|(&owner, count)| count * weights[(owner, k)]);
                all[expert].extend(
                    each.enumerate()
                        .filter(|&(row, weight)| weight > least * self.weights.get(row)),
                );
            }
            return all;
        }
        let parents = tree.parents();
        let add = |all: &mut Vec<Vec<_>>, sweep: &mut Sweep, block| {
            let weights = self.weights.fitted(block);
            self.credit(tree, sweep, block);
            for expert in tree.experts() {
                for (row, &weight) in sweep.weights(expert).iter().enumerate() {
                    let row = sweep.origin(&parents, expert, row);
                    if weight > least * weights[row] {
                        all[expert].push((block * STRIP + row, weight));
                    }
                }
            }
        };
        let merge = |all: &mut Vec<Vec<_>>, more: Vec<Vec<_>>| {
            all.iter_mut().zip(more).for_each(|(all, more)| all.extend(more));
        };
        self.sum(tree, || vec![Vec::new(); tree.0.len()], add, merge)
    }
}
