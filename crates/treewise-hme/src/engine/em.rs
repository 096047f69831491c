//! The EM loop of every model in the crate.

use treewise_core::internal::{Run, map_items};
use treewise_core::{RunError, Stop};

use crate::engine::node_set::Nodes;
use crate::engine::problem::{Problem, Statistics};
use crate::engine::tree::Tree;

/// Steps over which the gain is judged.
const WINDOW: usize = 4;
const HALVINGS: usize = 12;
const MOST_MOMENTUM: f64 = 0.95;
/// The rounding error of an objective, as a share of its size.
const ROUNDING: f64 = 1e-12;
/// The number of statistics that repays a parallel task in the M-step.
const M_STEP_GRAIN: usize = 2000;

/// When a run of EM ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) iterations: usize,
    /// The gain in nats a row from one step that counts as none.
    pub(crate) tolerance: f64,
}

impl Limits {
    /// What is left for a run that follows so many `steps`.
    pub(crate) fn after(self, steps: usize) -> Self {
        Self { iterations: self.iterations.saturating_sub(steps), ..self }
    }

    /// How many of the `wanted` steps a start gets, once it has `taken` some. A start gets at most
    /// half of the limit, which leaves the rest to the run that follows.
    pub(crate) fn for_start(self, wanted: usize, taken: usize) -> usize {
        wanted.min((self.iterations / 2).saturating_sub(taken))
    }
}

/// The runs of EM that led to a tree.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct History {
    pub(crate) steps: usize,
    pub(crate) passes: usize,
    /// Why the last of the runs that should have converged, and did not, ended.
    pub(crate) failure: Option<Stop>,
}

/// A tree for EM to begin from.
#[derive(Clone, Debug)]
pub(crate) struct Start {
    pub(crate) tree: Tree,
    pub(crate) history: History,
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
    /// The passes over the rows, with those of earlier runs.
    pub(crate) passes: usize,
    /// Why this run ended.
    pub(crate) stop: Stop,
    pub(crate) earlier: History,
    /// The last M-step's result, and the steps since the momentum was last dropped.
    momentum: Option<(Tree, usize)>,
}

impl<'a> Em<'a> {
    pub(crate) fn new(problem: Problem<'a>, tree: Tree) -> Self {
        Self::resume(problem, Start { tree, history: History::default() })
    }

    pub(crate) fn resume(problem: Problem<'a>, Start { mut tree, history }: Start) -> Self {
        problem.nodes.sharing.tie(&mut tree);
        let statistics = problem.pass(&tree);
        let trace = vec![objective(problem, &tree, &statistics)];
        Self {
            problem,
            tree,
            statistics,
            trace,
            passes: history.passes + 1,
            stop: Stop::IterationLimit,
            earlier: history,
            momentum: None,
        }
    }

    /// The end of this run, with the equivalent `tree` and with the statistics of `problem`.
    pub(crate) fn restated<'b>(&self, problem: Problem<'b>, tree: Tree) -> Em<'b> {
        Em {
            trace: self.trace.clone(),
            stop: self.stop,
            earlier: self.earlier,
            ..Em::new(problem, tree)
        }
    }

    /// The steps of this run and of the earlier ones.
    pub(crate) fn all_steps(&self) -> usize {
        self.earlier.steps + self.iterations()
    }

    /// The history up to now, for a run that was only meant to take a few steps.
    pub(crate) fn history(&self) -> History {
        History { steps: self.all_steps(), passes: self.passes, failure: self.earlier.failure }
    }

    /// The history up to now, for a run that was meant to converge.
    pub(crate) fn finished_history(&self) -> History {
        let failure = Some(self.stop).filter(|&stop| stop != Stop::Converged);
        History { failure: failure.or(self.earlier.failure), ..self.history() }
    }

    /// The tree after a few steps, as the start of another run.
    pub(crate) fn into_start(self) -> Start {
        Start { history: self.history(), tree: self.tree }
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
    /// The error is then what the move would have lost.
    fn attempt(&mut self, from: &Tree, to: &Tree, factor: f64) -> Result<(), f64> {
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
        if !value.is_finite() {
            return Err(f64::INFINITY);
        }
        if value < self.objective() {
            return Err(self.objective() - value);
        }
        (self.tree, self.statistics) = (tree, statistics);
        self.trace.push(value);
        Ok(())
    }

    /// A single linear expert on whole rows takes Newton's steps, which need no help.
    fn is_newton(&self) -> bool {
        let (nodes, data) = (self.problem.nodes, self.problem.data);
        self.tree.0.len() == 1 && nodes.is_linear && !nodes.has_hidden_values && data.is_complete()
    }

    /// Takes one step. If every step lowers the objective, the error says what that means.
    fn step(&mut self, tolerance: f64) -> Result<(), Stop> {
        let next = self.maximised();
        if let Some((last, streak)) = self.momentum.take().filter(|_| !self.is_newton()) {
            let factor = (streak as f64 / (streak as f64 + 2.0)).min(MOST_MOMENTUM);
            if self.attempt(&last, &next, factor).is_ok() {
                self.momentum = Some((next, streak + 1));
                return Ok(());
            }
        }
        // Skipped rows make the objective a little rough, so that small steps would prove nothing.
        let (here, halvings) =
            (self.tree.clone(), if self.problem.cutoff > 0.0 { 2 } else { HALVINGS });
        let mut losses = Vec::new();
        for k in 0..halvings {
            match self.attempt(&here, &next, 0.5f64.powi(k as i32) - 1.0) {
                Ok(()) => {
                    self.momentum = (k == 0).then_some((next, 1));
                    return Ok(());
                }
                Err(loss) => losses.push(loss),
            }
        }
        Err(match () {
            () if !next.parameters().all(|value| value.is_finite()) => Stop::FactorisationFailed,
            () if self.is_negligible(&losses, tolerance) => Stop::Converged,
            () => Stop::StepRejected,
        })
    }

    /// Whether the first of these `losses`, of a whole step and then of its halves, is within the
    /// tolerance or is rounding. A true loss falls with the step's length, and rounding does not.
    fn is_negligible(&self, losses: &[f64], tolerance: f64) -> bool {
        let rows = self.problem.weights.total;
        let of_shortest = losses.iter().skip(HALVINGS - 3).copied().fold(0.0, f64::max);
        let rounding = ROUNDING * (rows + self.objective().abs()) + 30.0 * of_shortest;
        rounding.is_finite() && losses[0] <= rounding + tolerance * rows
    }

    /// Why a run ended whose last steps gained nothing. That is a maximum only if the M-step could
    /// be solved, and if no gradient still promises a gain.
    fn judge_standstill(&self, tolerance: f64) -> Stop {
        if !self.statistics.is_finite() {
            return Stop::FactorisationFailed;
        }
        let nodes = self.problem.nodes;
        let each = self.tree.0.iter().zip(self.statistics.of_nodes(nodes, &self.tree));
        // An expert's own gradient in a shared parameter does not vanish at a maximum.
        let each = each.filter(|(vertex, _)| nodes.sharing.is_empty() || !vertex.is_expert());
        let promised = each.map(|(vertex, sums)| {
            vertex.node(nodes).promised_gain(sums, &vertex.prior, &vertex.parameters)
        });
        let notable = (1e-5 + 100.0 * tolerance) * self.problem.weights.total;
        if promised.fold(0.0, f64::max) > notable.max(1.0) {
            Stop::Plateau
        } else {
            Stop::Converged
        }
    }

    /// Small gains are not enough: on a plateau they are small and growing.
    fn has_converged(&self, tolerance: f64) -> bool {
        let window = if self.is_newton() { 1 } else { WINDOW };
        let Some(first) = self.iterations().checked_sub(2 * window) else { return false };
        let [early, middle, last] = [0, 1, 2].map(|k| self.trace[first + k * window]);
        let least = tolerance * self.problem.weights.total;
        let latest = last - self.trace[self.iterations() - 1];
        latest < least && last - middle < least * window as f64 && last - middle <= middle - early
    }

    /// Steps until a limit is reached, a step fails, or `go_on` sets a limit by saying no.
    pub(crate) fn run_while(&mut self, limits: Limits, mut go_on: impl FnMut(&Self) -> bool) {
        self.stop = loop {
            if !go_on(self) {
                break Stop::IterationLimit;
            }
            if self.has_converged(limits.tolerance) {
                break Stop::Converged;
            }
            if self.iterations() >= limits.iterations {
                break Stop::IterationLimit;
            }
            if let Err(stop) = self.step(limits.tolerance) {
                break stop;
            }
        };
    }

    /// Steps until a limit is reached, and reports progress.
    pub(crate) fn run(mut self, run: Run<'_>, limits: Limits) -> Result<Self, RunError> {
        let total = self.problem.weights.total;
        self.run_while(limits, |em| {
            run.tick("EM", em.iterations(), em.objective() / total).is_ok()
        });
        if self.stop == Stop::Converged {
            self.stop = self.judge_standstill(limits.tolerance);
        }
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
    let is_sharing = !nodes.sharing.is_empty() && tree.0.len() > 1;
    map_items(tree.0.iter_mut().zip(&statistics), grain, |(vertex, sums)| {
        if !(is_sharing && vertex.is_expert()) {
            vertex.node(nodes).update(sums, &vertex.prior, &mut vertex.parameters);
        }
    });
    if is_sharing {
        nodes.sharing.update(nodes, &mut tree, &statistics);
    }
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
