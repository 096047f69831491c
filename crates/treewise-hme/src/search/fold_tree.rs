//! One tree of an average, grown level by level on one fold of the rows.

use treewise_core::Stop;
use treewise_core::internal::Rng;

use crate::base::blocks::{Blocks, Weights};
use crate::engine::em::{Em, Limits};
use crate::engine::problem::Problem;
use crate::engine::tree::Tree;
use crate::search::grow::{single_expert, splits};
use crate::search::relevance::relevance;
use crate::search::shrinkage::{Shrinkage, Strengths};
use crate::search::split::Splitter;
use crate::search::task::Task;

/// Steps of EM on each level. More steps gain nothing on held-out rows.
const STEPS: usize = 10;
const TOLERANCE: f64 = 2e-4;
/// See [`Problem::cutoff`]. The cutoff makes a pass cost about the tree's depth, and not its size.
const CUTOFF: f64 = 0.01;
/// A tree of fewer nodes takes every split, and says too little of which inputs matter.
const FEW_NODES: usize = 7;
/// The nats that a split must gain.
const LEAST_GAIN: f64 = 0.25;

/// Some of the rows to fit, and others to score.
pub(super) struct Fold {
    pub(super) weights: Weights,
    /// The held-out rows, as places among those that are scored.
    pub(super) places: Vec<usize>,
    pub(super) held_out: Blocks,
}

pub(super) struct FoldTree<'a> {
    pub(super) fold: &'a Fold,
    pub(super) tree: Tree,
    pub(super) steps: usize,
    /// Whether the user's iteration limit took steps from the tree.
    pub(super) is_cut_short: bool,
    strengths: Strengths,
    rng: Rng,
    /// The posterior weight of each node.
    weights: Vec<f64>,
}

impl<'a> FoldTree<'a> {
    /// A tree of one expert.
    pub(super) fn new(task: &'a Task<'_>, fold: &'a Fold, strengths: Strengths, rng: Rng) -> Self {
        let (tree, weights, ridge) = (Tree(Vec::new()), Vec::new(), strengths.expert);
        let mut fold_tree =
            Self { fold, tree, steps: 0, is_cut_short: false, strengths, rng, weights };
        fold_tree.run_em(task, single_expert(fold_tree.problem(task), ridge), 2 * STEPS);
        fold_tree
    }

    fn problem(&self, task: &'a Task<'_>) -> Problem<'a> {
        Problem { weights: &self.fold.weights, cutoff: CUTOFF, ..task.problem() }
    }

    fn run_em(&mut self, task: &Task<'_>, mut em: Em<'_>, steps: usize) {
        let left = task.limits().after(self.steps).iterations;
        let limits = Limits {
            iterations: steps.min(left),
            tolerance: task.effort.tolerance.unwrap_or(TOLERANCE),
        };
        em.run_while(limits, |_| task.run.check().is_ok());
        self.is_cut_short |= em.stop == Stop::IterationLimit && left < steps;
        (self.weights, self.steps) = (em.weights(), self.steps + em.iterations());
        self.tree = em.tree;
    }

    /// Splits each expert that has enough rows and gains by a split. Returns whether any expert was
    /// split.
    pub(super) fn deepen(&mut self, task: &'a Task<'_>) -> bool {
        let most_steps = task.limits().after(self.steps).iterations;
        if most_steps == 0 {
            self.is_cut_short = true;
            return false;
        }
        let (size, least) = (self.tree.0.len(), (10 + 2 * task.nodes.layout.expert.len()) as f64);
        let wanted: Vec<_> =
            self.tree.experts().filter(|&at| self.weights[at] > least).map(|at| (at, 2)).collect();
        if size >= FEW_NODES {
            self.strengths.factors = relevance(&task.nodes, &self.tree, &self.strengths.factors);
        }
        let (problem, shrinkage) =
            (self.problem(task), &Shrinkage::Inherited(self.strengths.clone()));
        let splitter = Splitter { shrinkage, tries_few: true, most_steps };
        let found = splits(splitter, problem, &self.tree, &wanted, &mut self.rng);
        for (split, (at, _)) in found.into_iter().zip(wanted) {
            if size < FEW_NODES || split.gain > LEAST_GAIN {
                self.tree.graft(at, split.branch);
            }
        }
        let has_grown = self.tree.0.len() > size;
        if has_grown {
            self.run_em(task, Em::new(problem, self.tree.clone()), STEPS);
        }
        has_grown
    }
}
