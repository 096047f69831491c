//! Early stopping: rows that EM does not see decide how many steps it takes.

use treewise_core::Stop;
use treewise_linalg::internal::map_indices;

use crate::base::blocks::Weights;
use crate::data::error::{HmeError, require};
use crate::engine::em::{Em, Limits, Start};
use crate::engine::problem::Problem;
use crate::search::config::EarlyStopping;
use crate::search::task::Task;

/// Steps without a gain on the held-out rows before a run ends.
const PATIENCE: usize = 15;
/// Keeps the choice of rows apart from the starts' random streams.
const TASK: u64 = 1 << 62;

/// The weights of each fold.
pub(super) struct HeldOutFolds(Vec<Weights>);

impl HeldOutFolds {
    pub(super) fn new(task: &Task<'_>, rule: EarlyStopping) -> Result<Self, HmeError> {
        let (folds, share) = match rule {
            EarlyStopping::HeldOut(share) => (1, share),
            EarlyStopping::Folds(folds) => (folds, 1.0 / folds as f64),
        };
        let least = task.independent_units() as f64 * share.min(1.0 - share);
        require(least >= 2.0, "early stopping needs two rows or subjects on each side; give more")?;
        let places = task.places(&mut task.run.rng(TASK));
        let fold = |k: usize| task.weights.holding_out(|row| (places[row] / share) as usize == k);
        Ok(Self((0..folds).map(fold).collect()))
    }

    fn fold<'a>(&'a self, task: &'a Task<'_>, fold: usize) -> Problem<'a> {
        Problem { weights: &self.0[fold], ..task.problem() }
    }

    /// The rows of the final fit.
    pub(super) fn problem<'a>(&'a self, task: &'a Task<'_>) -> Problem<'a> {
        if self.0.len() == 1 { self.fold(task, 0) } else { task.problem() }
    }

    /// The held-out log-likelihood after each step.
    fn curve(task: &Task<'_>, problem: Problem<'_>, start: Start) -> Vec<f64> {
        let (mut curve, limits) = (Vec::new(), task.limits().after(start.history.steps));
        Em::resume(problem, start).run_while(limits, |em| {
            curve.push(em.statistics.held_out);
            let is_running =
                task.run.tick("stopping early", curve.len(), em.statistics.held_out).is_ok();
            is_running && curve.len() <= peak(&curve) + PATIENCE
        });
        curve
    }

    /// Runs EM from `start` for the best number of steps. Each of several folds gets its own start
    /// from `restart`, since `start` has seen the rows that it holds out.
    pub(super) fn finish<'a>(
        &'a self,
        task: &'a Task<'_>,
        start: Start,
        restart: impl Fn(Problem<'a>) -> Result<Start, HmeError> + Sync,
    ) -> Result<Em<'a>, HmeError> {
        let curves = map_indices(self.0.len(), 1, |fold| {
            let problem = self.fold(task, fold);
            let start = if self.0.len() == 1 { start.clone() } else { restart(problem)? };
            Ok(Self::curve(task, problem, start))
        });
        let curves = curves.into_iter().collect::<Result<Vec<_>, HmeError>>()?;
        let longest = curves.iter().map(Vec::len).max().unwrap_or(0);
        let sum = |step: usize| curves.iter().map(|curve| curve[step.min(curve.len() - 1)]).sum();
        let (best, limits) = (
            peak(&(0..longest).map(sum).collect::<Vec<_>>()),
            task.limits().after(start.history.steps),
        );
        // If the held-out rows gained to the end, it is not they that stop the fit.
        let is_early = best + 1 < longest && best < limits.iterations;
        let limits = if is_early { Limits { iterations: best, ..limits } } else { limits };
        let mut run = Em::resume(self.problem(task), start).run(task.run, limits)?;
        if is_early && run.stop == Stop::IterationLimit {
            run.stop = Stop::HeldOut;
        }
        // The summary's likelihood is that of all the rows.
        Ok(run.restated(task.problem(), run.tree.clone()))
    }
}

fn peak(curve: &[f64]) -> usize {
    (0..curve.len()).rev().max_by(|&a, &b| curve[a].total_cmp(&curve[b])).unwrap_or(0)
}
