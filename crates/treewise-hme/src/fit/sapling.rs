//! One tree of an average, grown level by level on one fold of the rows.

use treewise_core::internal::Rng;

use super::Task;
use super::grow::{lone_expert, splits};
use super::relevance::relevance;
use crate::Stop;
use crate::blocks::{Blocks, Weights};
use crate::em::{Em, Limits};
use crate::problem::Problem;
use crate::split::{Shrinkage, Splitter, Strengths};
use crate::tree::Tree;

/// Steps of EM on each level. More gain nothing on held-out rows.
const STEPS: usize = 10;
/// See [`Problem::cutoff`]. It makes a pass cost about the tree's depth, and not its size.
const CUTOFF: f64 = 0.01;
/// A tree of fewer nodes takes every split, and says too little of which inputs matter.
const YOUNG: usize = 7;
/// The nats that a split must gain.
const LEAST_GAIN: f64 = 0.25;

/// Some of the rows to fit, and others to score.
pub(super) struct Fold {
    pub(super) weights: Weights,
    /// The held-out rows, as places among those that are scored.
    pub(super) places: Vec<usize>,
    pub(super) held_out: Blocks,
}

pub(super) struct Sapling<'a> {
    pub(super) fold: &'a Fold,
    pub(super) tree: Tree,
    pub(super) steps: usize,
    /// Whether the user's iteration limit took steps from it.
    pub(super) is_cut_short: bool,
    strengths: Strengths,
    rng: Rng,
    /// The posterior weight of each node.
    weights: Vec<f64>,
}

impl<'a> Sapling<'a> {
    /// One expert.
    pub(super) fn new(task: &'a Task<'_>, fold: &'a Fold, strengths: Strengths, rng: Rng) -> Self {
        let (tree, weights, ridge) = (Tree(Vec::new()), Vec::new(), strengths.expert);
        let mut sapling =
            Self { fold, tree, steps: 0, is_cut_short: false, strengths, rng, weights };
        sapling.settle(task, lone_expert(sapling.problem(task), ridge), 2 * STEPS);
        sapling
    }

    fn problem(&self, task: &'a Task<'_>) -> Problem<'a> {
        Problem { weights: &self.fold.weights, cutoff: CUTOFF, ..task.problem() }
    }

    fn settle(&mut self, task: &Task<'_>, mut em: Em<'_>, steps: usize) {
        let limits = Limits {
            iterations: task.effort.max_iterations.unwrap_or(steps),
            tolerance: task.effort.tolerance.unwrap_or(2e-4),
        };
        em.run_while(limits, |_| task.run.check().is_ok());
        self.is_cut_short |= em.stop == Stop::IterationLimit && limits.iterations < steps;
        (self.weights, self.steps) = (em.weights(), self.steps + em.iterations());
        self.tree = em.tree;
    }

    /// Splits each expert that has the rows for it, and gains by it. Returns whether any did.
    pub(super) fn deepen(&mut self, task: &'a Task<'_>) -> bool {
        let (size, least) = (self.tree.0.len(), (10 + 2 * task.nodes.layout.expert.len()) as f64);
        let wanted: Vec<_> =
            self.tree.experts().filter(|&at| self.weights[at] > least).map(|at| (at, 2)).collect();
        if size >= YOUNG {
            self.strengths.factors = relevance(&task.nodes, &self.tree, &self.strengths.factors);
        }
        let (problem, shrinkage) =
            (self.problem(task), &Shrinkage::Inherited(self.strengths.clone()));
        let splitter = Splitter { shrinkage, is_hasty: true };
        let found = splits(splitter, (problem, &self.tree), &wanted, &mut self.rng);
        for (split, (at, _)) in found.into_iter().zip(wanted) {
            if size < YOUNG || split.gain > LEAST_GAIN {
                self.tree.graft(at, split.branch);
            }
        }
        let has_grown = self.tree.0.len() > size;
        if has_grown {
            self.settle(task, Em::new(problem, self.tree.clone()), STEPS);
        }
        has_grown
    }
}
