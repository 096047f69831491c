//! The strategies of the search: the order of descents, choices of forest and moves.

use treewise_core::internal::SortByNumber;
use treewise_core::{RunError, Stop};
use treewise_linalg::internal::{Signals, map_indices, pairs};

use super::landscape::{Landscape, Manifold, Point};
use super::moves::{Move, Outcome, random_move, systematic_moves};
use super::subtrees::separated_branches;
use crate::Contrast;
use crate::iterations::{F32_NOISE, Iterations};

/// How W and the forest are searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// [`Search::Descent`], then local moves that re-hang nodes, turn rows, force edges and rotate
    /// subtrees at random, each followed by a short descent. The moves end when none helps, or
    /// when their number times the rows searched reaches six million.
    Moves,
    /// [`Search::Descent`], then one round of the moves that re-hang nodes.
    Rehang,
    /// L-BFGS on all of W and a new choice of forest, in turn, to the nearest local minimum.
    Descent,
    /// [`Search::Descent`] with one more edge allowed each time (appendix A.3 of the paper).
    Grow,
    /// [`Search::Descent`], then moves within the branches of the subtrees that best separate the
    /// forest (appendix A.4), for up to 64 components.
    Subtrees,
    /// The paper's own sweep over pairs of rows, with grid searches (figure 4). Much the slowest.
    Sweep,
}

/// The moves that a search may try, times the samples that each reads.
/// Small problems run out of useful moves long before.
const MOVE_BUDGET: usize = 6_000_000;
/// Rounds of random moves that must all fail before the search ends: this over the size of the data,
/// within bounds. Small problems have the most false minima, and the cheapest rounds.
const IDLE_BUDGET: usize = 200_000;
const IDLE_ROUNDS: [usize; 2] = [3, 12];
/// The tolerance of descents between moves, in nats.
const ROUGH_TOLERANCE: f64 = 1e-4;
/// What a move must gain to be kept. Less may only be the rest of a rough descent.
const LEAST_GAIN: f64 = 1e-3;

/// One search in progress.
pub struct Searcher<'s, 'a> {
    iterations: &'s mut Iterations<'a>,
    white: &'s Signals,
    /// A decrease in F that counts as none.
    tolerance: f64,
    /// The samples that the contrast reads, which set the cost of a move.
    samples: usize,
    /// The next random stream.
    task: u64,
    /// Why the latest descent on all of W ended, if the iteration limit did not end it.
    stop: Stop,
}

impl<'s, 'a> Searcher<'s, 'a> {
    /// The searcher of start number `start`. The `tolerance` is in nats for each component, and the
    /// contrast reads so many `samples`.
    pub fn new(
        iterations: &'s mut Iterations<'a>,
        white: &'s Signals,
        start: usize,
        tolerance: f64,
        samples: usize,
    ) -> Self {
        let (task, tolerance) = ((start as u64 + 1) << 32, tolerance * white.count() as f64);
        Self { iterations, white, tolerance, samples, task, stop: Stop::Converged }
    }

    /// Runs the search of this kind from `point`. Returns why its last descent ended.
    pub fn search<C: Contrast>(
        mut self,
        kind: Search,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<Stop, RunError> {
        match kind {
            Search::Moves => self.improve(landscape, point),
            Search::Rehang => self.rehang(landscape, point),
            Search::Descent => self.descend(landscape, point, self.tolerance),
            Search::Grow => self.grow(landscape, point),
            Search::Subtrees => self.optimise_subtrees(landscape, point),
            Search::Sweep => self.sweep(landscape, point),
        }?;
        Ok(self.stop)
    }

    /// Descends on all of W and chooses the forest, in turn, until steps gain under `tolerance`.
    fn descend<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
        tolerance: f64,
    ) -> Result<(), RunError> {
        const STEPS_BETWEEN_FORESTS: usize = 15;
        let (rows, mut allowed) = (point.all_rows(), STEPS_BETWEEN_FORESTS);
        let negligible = tolerance.max(F32_NOISE * point.size() as f64);
        while self.iterations.may_step()? {
            // One short step may only be a poor line search, so earlier gains fade out by halves.
            let (mut steps, mut recent_gain, before) = (0, tolerance * 4.0, point.value);
            let failure = landscape.descend(point, &rows, |value, decrease| {
                (steps, recent_gain) = (steps + 1, decrease.max(0.5 * recent_gain));
                self.iterations.count(1, value);
                steps < allowed && recent_gain > tolerance && self.iterations.may_step() == Ok(true)
            });
            if failure.is_some() {
                self.iterations.count(1, point.value);
            }
            self.stop = failure.map_or(Stop::Converged, |failure| failure.stop(negligible));
            let changed = landscape.choose_forest(point);
            self.iterations.trace.push(point.value);
            let gained = before - point.value > tolerance;
            if (!changed && steps < allowed) || !gained {
                break;
            }
            // A forest that stays the same is worth fewer interruptions.
            allowed = if changed { allowed } else { 2 * allowed };
        }
        Ok(())
    }

    fn grow<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        let mut limited =
            Landscape::new(landscape.contrast, landscape.manifold, landscape.prior.clone());
        limited.constraint = landscape.constraint;
        for most_edges in 0..point.size() {
            limited.most_edges = most_edges;
            limited.choose_forest(point);
            self.descend(&limited, point, self.tolerance)?;
        }
        Ok(())
    }

    fn sweep<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        // Whole grids come first. Once they find nothing new, local searches finish.
        let (mut whole, rows) = (true, point.all_rows());
        while self.iterations.may_step()? {
            let before = point.value;
            for (u, v) in pairs(point.size()) {
                self.iterations.run.check()?;
                let precision = if whole { 0.02 } else { 0.002 };
                landscape.search_plane(point, [u, v], &rows, whole, precision);
                if landscape.manifold != Manifold::Rotations {
                    landscape.search_plane(point, [v, u], &rows, whole, precision);
                }
            }
            self.iterations.count_traced(point.value);
            let least = if whole { 100.0 * self.tolerance } else { self.tolerance };
            let gained = before - point.value > least;
            if !gained && !std::mem::take(&mut whole) {
                break;
            }
        }
        Ok(())
    }

    fn rehang<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        self.descend(landscape, point, self.tolerance.max(ROUGH_TOLERANCE))?;
        let mut moves = systematic_moves(point, landscape.manifold, &vec![true; point.size()]);
        moves.retain(|candidate| matches!(candidate, Move::Rehang { .. }));
        let budget = MOVE_BUDGET / self.samples;
        if self.iterations.may_step()? {
            let changed = self.try_moves(landscape, point, &moves[..budget.min(moves.len())]);
            if !changed.is_empty() && moves.len() > budget {
                self.iterations.end_stage(Stop::MoveBudget);
            }
        }
        self.descend(landscape, point, self.tolerance)
    }

    fn improve<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        let (size, rough) = (point.size(), self.tolerance.max(ROUGH_TOLERANCE));
        self.descend(landscape, point, rough)?;
        let most_idle = (IDLE_BUDGET / (size * self.samples)).clamp(IDLE_ROUNDS[0], IDLE_ROUNDS[1]);
        let (mut has_changed, mut idle, mut budget) =
            (vec![true; size], 0, MOVE_BUDGET / self.samples);
        while size > 1 && budget > 0 && idle < most_idle && self.iterations.may_step()? {
            let mut moves = systematic_moves(point, landscape.manifold, &has_changed);
            if moves.is_empty() {
                self.task += 1;
                let rng = &mut self.iterations.run.rng(self.task);
                moves = (0..2 * size).map(|k| random_move(point, k % size, rng)).collect();
                idle += 1;
            }
            moves.truncate(budget);
            budget -= moves.len();
            let changed = self.try_moves(landscape, point, &moves);
            has_changed.fill(false);
            if !changed.is_empty() {
                self.descend(landscape, point, rough)?;
                point.around(&changed).into_iter().for_each(|row| has_changed[row] = true);
                idle = 0;
                if budget == 0 {
                    self.iterations.end_stage(Stop::MoveBudget);
                }
            }
        }

        self.descend(landscape, point, self.tolerance)
    }

    /// Descends, and tries to do without each edge, for as long as that helps.
    pub(super) fn unlink<C: Contrast>(
        mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        loop {
            self.descend(landscape, point, self.tolerance)?;
            let moves =
                Vec::from_iter(point.forest.edges().iter().map(|&(u, v)| Move::Unlink(u, v)));
            let may_try = !moves.is_empty() && self.iterations.may_step()?;
            if !may_try || self.try_moves(landscape, point, &moves).is_empty() {
                return Ok(());
            }
        }
    }

    fn optimise_subtrees<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        self.descend(landscape, point, self.tolerance)?;
        let mut has_gained = true;
        while std::mem::take(&mut has_gained) && self.iterations.may_step()? {
            for branch in separated_branches(self.white, &point.w, &point.forest) {
                if !self.iterations.may_step()? {
                    break;
                }
                let is_inside: Vec<bool> = (0..point.size()).map(|u| branch.contains(&u)).collect();
                let moves = systematic_moves(point, landscape.manifold, &is_inside);
                has_gained |= !self.try_moves(landscape, point, &moves).is_empty();
            }
            self.descend(landscape, point, self.tolerance)?;
        }
        Ok(())
    }

    /// Attempts all the moves from the same point, and keeps those that help, best first.
    /// The round counts as one iteration. Returns the rows that the kept moves changed.
    fn try_moves<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
        moves: &[Move],
    ) -> Vec<usize> {
        let (run, first_task, margin) =
            (self.iterations.run, self.task + 1, self.tolerance.max(LEAST_GAIN));
        self.task += moves.len() as u64;
        let attempt = |k: usize| {
            run.check().ok()?;
            landscape.attempt(point, &moves[k], &mut run.rng(first_task + k as u64))
        };
        let mut outcomes: Vec<Outcome> =
            map_indices(moves.len(), 1, attempt).into_iter().flatten().collect();
        outcomes.retain(|outcome| outcome.value < point.value - margin);
        outcomes.sort_rising(|outcome| outcome.value);
        let mut changed = Vec::new();
        for Outcome { rows, values, .. } in outcomes {
            if rows.iter().any(|row| changed.contains(row)) {
                continue;
            }
            let mut next = point.clone();
            rows.iter()
                .enumerate()
                .for_each(|(k, &u)| next.w.row_mut(u).copy_from_slice(values.row(k)));
            landscape.follow(&mut next, &rows);
            landscape.choose_forest_near(&mut next, &rows);
            if next.value < point.value - margin {
                *point = next;
                changed.extend(rows);
            }
        }
        self.iterations.count(1, point.value);
        changed
    }
}

#[cfg(test)]
mod tests {
    use treewise_core::Control;
    use treewise_core::internal::Run;
    use treewise_synthetic::TreeProblem;

    use super::*;
    use crate::common::Common;
    use crate::contrast::EntropyContrast;
    use crate::white::White;
    use crate::{EdgePrior, Entropy, Matrix};

    /// Why a search that may try so many `moves` stops, and its objective.
    fn search(seed: u64, moves: usize) -> (Stop, f64) {
        let problem = TreeProblem::generate(5, 500, seed);
        let white = White::new(problem.data().samples(), &Common::default(), "TCA", 5).unwrap();
        let contrast = EntropyContrast::new(Entropy::kde(), &white.signals).unwrap();
        let landscape = Landscape::new(&contrast, Manifold::Spheres(0.01), EdgePrior::spanning());
        let mut point = landscape.point(Matrix::identity(5));
        let stop = Run::start(&Control::default(), |run| {
            let mut iterations = Iterations::new(run, 10_000);
            let searcher =
                Searcher::new(&mut iterations, &white.signals, 0, 2e-6, MOVE_BUDGET / moves);
            let stop = searcher.search(Search::Moves, &landscape, &mut point)?;
            iterations.end_stage(stop);
            Ok::<_, RunError>(iterations.into_report::<()>().stop)
        });
        (stop.unwrap(), point.value)
    }

    #[test]
    fn running_out_of_moves_that_still_help_is_not_convergence() {
        let cut_short = (0..4).filter(|&seed| {
            let (few, many) = (search(seed, 8), search(seed, 10_000));
            assert_eq!(many.0, Stop::Converged);
            few.0 == Stop::MoveBudget && few.1 > many.1
        });
        assert!(cut_short.count() > 0);
    }
}
