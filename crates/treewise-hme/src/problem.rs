//! Rows to fit, and passes over them.

use treewise_linalg::internal::{STRIP, add_scaled, ordered_sum, strip_dot};

use crate::blocks::{Blocks, Weights};
use crate::node::Nodes;
use crate::sweep::Sweep;
use crate::tree::Tree;

/// Blocks in one task. It is fixed, so that sums do not depend on the threads.
const TASK: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub(crate) nodes: &'a Nodes,
    pub(crate) data: &'a Blocks,
    pub(crate) weights: &'a Weights,
    /// A row skips the subtrees where its prior is under this share of other rows'. Zero is exact.
    pub(crate) cutoff: f64,
}

/// The sums of one pass. Those of different rows merge by addition.
#[derive(Clone, Debug)]
pub(crate) struct Statistics {
    pub(crate) log_likelihood: f64,
    pub(crate) held_out: f64,
    /// Each node's, end to end.
    values: Vec<f64>,
}

impl Statistics {
    fn merge(&mut self, other: Self) {
        self.log_likelihood += other.log_likelihood;
        self.held_out += other.held_out;
        add_scaled(&mut self.values, 1.0, &other.values);
    }

    /// Those of each node in turn.
    pub(crate) fn of_nodes<'a>(&'a self, nodes: &Nodes, tree: &Tree) -> Vec<&'a [f64]> {
        let mut rest = &self.values[..];
        let counts = tree.0.iter().map(|vertex| vertex.node(nodes).statistic_count());
        counts
            .map(|count| rest.split_off(..count).expect("they were summed for this tree"))
            .collect()
    }

    /// The posterior weight of each node.
    pub(crate) fn weights(&self, nodes: &Nodes, tree: &Tree) -> Vec<f64> {
        self.of_nodes(nodes, tree).iter().map(|own| own[0]).collect()
    }
}

impl Problem<'_> {
    /// Folds each block into a sum, after its priors have gone down the tree.
    fn sum<T: Send>(
        &self,
        tree: &Tree,
        zero: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &mut Sweep, usize) + Sync,
        merge: impl Fn(&mut T, T) + Sync,
    ) -> T {
        let part = |blocks: std::ops::Range<usize>| {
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

    /// The E-step.
    pub(crate) fn pass(&self, tree: &Tree) -> Statistics {
        let size = tree.0.iter().map(|vertex| vertex.node(self.nodes).statistic_count()).sum();
        let zero = || Statistics { log_likelihood: 0.0, held_out: 0.0, values: vec![0.0; size] };
        let add = |sum: &mut Statistics, sweep: &mut Sweep, block| {
            let (rows, weights) = (self.data.block(block), self.weights.fitted(block));
            let each = sweep.ascend(self.nodes, tree, rows);
            sum.log_likelihood += strip_dot(rows.isa, each, weights, rows.length());
            sum.held_out += strip_dot(rows.isa, each, self.weights.held_out(block), rows.length());
            sweep.credit(tree, rows, weights);
            sweep.accumulate(self.nodes, tree, rows, &mut sum.values);
        };
        self.sum(tree, zero, add, Statistics::merge)
    }

    /// The log density of each row.
    pub(crate) fn log_densities(&self, tree: &Tree) -> Vec<f64> {
        let add = |all: &mut Vec<f64>, sweep: &mut Sweep, block| {
            let rows = self.data.block(block);
            all.extend(&sweep.ascend(self.nodes, tree, rows)[..rows.count]);
        };
        self.sum(tree, Vec::new, add, Extend::extend)
    }

    /// For each node that is an expert, the rows in which its posterior probability is above
    /// `least`, with their weights.
    pub(crate) fn members(&self, tree: &Tree, least: f64) -> Vec<Vec<(usize, f64)>> {
        let parents = tree.parents();
        let add = |all: &mut Vec<Vec<_>>, sweep: &mut Sweep, block| {
            let (rows, weights) = (self.data.block(block), self.weights.fitted(block));
            sweep.ascend(self.nodes, tree, rows);
            sweep.credit(tree, rows, weights);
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
