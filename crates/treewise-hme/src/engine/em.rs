//! The EM loop of every model in the crate.

use rayon::prelude::*;
use treewise_core::internal::Run;
use treewise_core::{RunError, Stop};

use crate::engine::node_set::Nodes;
use crate::engine::problem::{Problem, Statistics};
use crate::engine::tree::Tree;

/// Steps over which the gain is judged.
const WINDOW: usize = 4;
const HALVINGS: usize = 12;
const MOST_MOMENTUM: f64 = 0.95;
/// The number of statistics that repays a parallel task in the M-step.
const M_STEP_GRAIN: usize = 2000;

/// When a run of EM ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) iterations: usize,
    /// The gain in nats a row from one step that counts as none.
    pub(crate) tolerance: f64,
}

/// A tree on its way up the log-likelihood plus the log prior, which never falls.
///
/// Plain EM sharpens gates slowly, so each step is carried on in the direction of the last ones.
/// The next E-step shows whether the momentum helped. If not, the plain step is taken, or a part of
/// it where Newton's method overshot.
#[derive(Clone)]
pub(crate) struct Em<'a> {
    pub(crate) problem: Problem<'a>,
    pub(crate) tree: Tree,
    pub(crate) statistics: Statistics,
    /// The objective at the start, and after each step.
    pub(crate) trace: Vec<f64>,
    pub(crate) passes: usize,
    pub(crate) stop: Stop,
    /// The last M-step's result, and the steps since the momentum was last dropped.
    momentum: Option<(Tree, usize)>,
}

impl<'a> Em<'a> {
    pub(crate) fn new(problem: Problem<'a>, tree: Tree) -> Self {
        let statistics = problem.pass(&tree);
        let trace = vec![objective(problem, &tree, &statistics)];
        Self { problem, tree, statistics, trace, passes: 1, stop: Stop::Converged, momentum: None }
    }

    pub(crate) fn objective(&self) -> f64 {
        self.trace[self.iterations()]
    }

    pub(crate) fn iterations(&self) -> usize {
        self.trace.len() - 1
    }

    /// The posterior weight of each node.
    pub(crate) fn weights(&self) -> Vec<f64> {
        self.statistics.weights(self.problem.nodes, &self.tree)
    }

    /// The experts that have a variance at its floor.
    pub(crate) fn collapsed(&self) -> Vec<usize> {
        let is_at_floor = |&at: &usize| {
            self.problem.nodes.expert.apply_floor(&mut self.tree.0[at].parameters.clone())
        };
        self.tree.experts().filter(is_at_floor).collect()
    }

    /// The objective, except that a variance at its floor puts a fit behind all others.
    pub(crate) fn merit(&self) -> f64 {
        if self.collapsed().is_empty() { self.objective() } else { self.objective() - 1e12 }
    }

    /// The M-step.
    pub(crate) fn maximised(&self) -> Tree {
        maximised(self.problem.nodes, &self.tree, &self.statistics)
    }

    /// Moves to `to` plus `factor` times its lead over `from`, unless the objective is worse there.
    fn attempt(&mut self, from: &Tree, to: &Tree, factor: f64) -> bool {
        let mut tree = to.clone();
        for (value, from) in tree.parameters_mut().zip(from.parameters()) {
            *value += factor * (*value - from);
        }
        for vertex in &mut tree.0 {
            vertex.node(self.problem.nodes).apply_floor(&mut vertex.parameters);
        }
        let statistics = self.problem.pass(&tree);
        self.passes += 1;
        let value = objective(self.problem, &tree, &statistics);
        let is_better = value.is_finite() && value >= self.objective();
        if is_better {
            (self.tree, self.statistics) = (tree, statistics);
            self.trace.push(value);
        }
        is_better
    }

    /// A lone linear expert on whole rows takes Newton's steps, which need no help.
    fn is_newton(&self) -> bool {
        let (nodes, data) = (self.problem.nodes, self.problem.data);
        self.tree.0.len() == 1 && nodes.is_linear && data.is_complete()
    }

    /// Takes one step. Returns false if none raises the objective.
    pub(crate) fn step(&mut self) -> bool {
        let next = self.maximised();
        if let Some((last, streak)) = self.momentum.take().filter(|_| !self.is_newton()) {
            let factor = (streak as f64 / (streak as f64 + 2.0)).min(MOST_MOMENTUM);
            if self.attempt(&last, &next, factor) {
                self.momentum = Some((next, streak + 1));
                return true;
            }
        }
        // Skipped rows make the objective a little rough, so that small steps would prove nothing.
        let (here, halvings) =
            (self.tree.clone(), if self.problem.cutoff > 0.0 { 2 } else { HALVINGS });
        let taken =
            (0..halvings).find(|&k| self.attempt(&here, &next, 0.5f64.powi(k as i32) - 1.0));
        self.momentum = (taken == Some(0)).then_some((next, 1));
        taken.is_some()
    }

    /// Small gains are not enough: on a plateau they are small and growing.
    fn has_converged(&self, tolerance: f64) -> bool {
        let window = if self.is_newton() { 1 } else { WINDOW };
        let Some(first) = self.iterations().checked_sub(2 * window) else { return false };
        let [early, middle, last] = [0, 1, 2].map(|k| self.trace[first + k * window]);
        let least = tolerance * self.problem.weights.total * window as f64;
        last - middle < least && last - middle <= middle - early
    }

    /// Steps until a limit is reached or `go_on` says no.
    pub(crate) fn run_while(&mut self, limits: Limits, mut go_on: impl FnMut(&Self) -> bool) {
        self.stop = Stop::Converged;
        while go_on(self) && !self.has_converged(limits.tolerance) {
            if self.iterations() >= limits.iterations {
                self.stop = Stop::IterationLimit;
                break;
            }
            if !self.step() {
                break;
            }
        }
    }

    /// Steps until a limit is reached, and reports progress.
    pub(crate) fn run(mut self, run: Run<'_>, limits: Limits) -> Result<Self, RunError> {
        let total = self.problem.weights.total;
        self.run_while(limits, |em| {
            run.tick("EM", em.iterations(), em.objective() / total).is_ok()
        });
        run.check().map(|()| self)
    }

    /// Takes up to `steps` steps.
    pub(crate) fn advanced(mut self, steps: usize) -> Self {
        self.run_while(Limits { iterations: self.iterations() + steps, tolerance: 1e-9 }, |_| true);
        self
    }
}

/// The M-step, from statistics that were taken at `tree`.
pub(crate) fn maximised(nodes: &Nodes, tree: &Tree, statistics: &Statistics) -> Tree {
    let (statistics, mut tree) = (statistics.of_nodes(nodes, tree), tree.clone());
    let grain = M_STEP_GRAIN.div_ceil(nodes.expert.statistic_count());
    tree.0.par_iter_mut().zip(&statistics).with_min_len(grain).for_each(|(vertex, sums)| {
        vertex.node(nodes).update(sums, &vertex.prior, &mut vertex.parameters);
    });
    if nodes.is_tied {
        let experts = tree.0.iter_mut().zip(&statistics).filter(|(vertex, _)| vertex.is_expert());
        let weighted = experts.map(|(v, sums)| (&mut v.parameters[..], sums[0] + v.prior.spread));
        nodes.expert.pool(&mut weighted.collect::<Vec<_>>());
    }
    tree
}

fn objective(problem: Problem<'_>, tree: &Tree, statistics: &Statistics) -> f64 {
    let priors = tree.0.iter().map(|v| v.node(problem.nodes).log_prior(&v.prior, &v.parameters));
    let value = statistics.log_likelihood + priors.sum::<f64>();
    if value.is_nan() { f64::NEG_INFINITY } else { value }
}
