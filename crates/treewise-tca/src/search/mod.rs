//! The search for W and the forest, over any contrast.

mod canonical;
mod descent;
mod landscape;
mod moves;
mod plane;
mod subtrees;

use treewise_core::internal::Run;
use treewise_core::{RunError, Stop};
use treewise_linalg::internal::{Signals, map_indices, pairs};

pub use self::landscape::{Landscape, Manifold, Point};
use self::moves::{Move, Outcome, random_move, systematic_moves};
use crate::Contrast;

/// How W and the forest are searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Search {
    /// [`Search::Descent`], then local moves that re-hang nodes, turn rows, force edges and shake
    /// subtrees, each followed by a short descent, until none helps.
    Moves,
    /// [`Search::Descent`], then one round of the moves that re-hang nodes.
    Rehang,
    /// L-BFGS on all of W and a new choice of forest, in turn, to the nearest local minimum.
    Descent,
    /// [`Search::Descent`] with one more edge allowed each time (appendix A.3 of the paper).
    Grow,
    /// [`Search::Descent`], then moves within the branches of the subtrees that best separate the
    /// forest (appendix A.4). It takes up to 64 components.
    Subtrees,
    /// The paper's own sweep over pairs of rows, with grid searches (figure 4). It is much slower.
    Sweep,
}

/// Moves times samples that a search may spend. Small problems run out of useful moves long before.
const MOVE_BUDGET: usize = 6_000_000;
/// Rounds of random moves that must all fail before the search ends: this over the size of the data,
/// within bounds. Small problems have the most false minima, and the cheapest rounds.
const IDLE_BUDGET: usize = 200_000;
const IDLE_ROUNDS: [usize; 2] = [3, 12];
/// The tolerance of descents between moves, in nats.
const ROUGH_TOLERANCE: f64 = 1e-4;
/// What a move must gain to be kept. Less may only be the rest of a rough descent.
const LEAST_GAIN: f64 = 1e-3;

/// When a search ends.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A decrease in F that counts as none.
    pub tolerance: f64,
    pub iterations: usize,
    /// The samples that the contrast reads, which set the cost of a move.
    pub samples: usize,
}

/// A search's limits, and its progress so far.
pub struct Searcher<'a> {
    run: Run<'a>,
    white: &'a Signals,
    limits: Limits,
    /// The next random stream.
    task: u64,
    pub stage: &'static str,
    pub iterations: usize,
    pub trace: Vec<f64>,
    pub stop: Stop,
}

impl<'a> Searcher<'a> {
    /// The searcher of start number `start`.
    pub fn new(run: Run<'a>, white: &'a Signals, start: usize, limits: Limits) -> Self {
        let (task, trace) = ((start as u64 + 1) << 32, Vec::new());
        Self {
            run,
            white,
            limits,
            task,
            stage: "searching",
            iterations: 0,
            trace,
            stop: Stop::Converged,
        }
    }

    /// Counts an iteration. Returns whether another may follow.
    fn tick(&mut self, value: f64) -> bool {
        self.iterations += 1;
        if self.iterations >= self.limits.iterations {
            self.stop = Stop::IterationLimit;
        }
        self.run.tick(self.stage, self.iterations, value).is_ok() && self.stop == Stop::Converged
    }

    fn may_go_on(&self) -> Result<bool, RunError> {
        self.run.check().map(|()| self.stop == Stop::Converged)
    }

    /// Runs the search of this kind from `point`.
    pub fn search<C: Contrast>(
        &mut self,
        kind: Search,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        match kind {
            Search::Moves => self.improve(landscape, point),
            Search::Rehang => self.rehang(landscape, point),
            Search::Descent => self.settle(landscape, point, self.limits.tolerance),
            Search::Grow => self.grow(landscape, point),
            Search::Subtrees => self.optimise_subtrees(landscape, point),
            Search::Sweep => self.sweep(landscape, point),
        }
    }

    /// Descends on all of W and chooses the forest, in turn, until steps gain under `tolerance`.
    fn settle<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
        tolerance: f64,
    ) -> Result<(), RunError> {
        const STEPS_BETWEEN_FORESTS: usize = 15;
        let (rows, mut allowed) = (point.all_rows(), STEPS_BETWEEN_FORESTS);
        while self.may_go_on()? {
            let (mut steps, mut pace, before) = (0, tolerance * 4.0, point.value);
            landscape.descend(point, &rows, |value, decrease| {
                (steps, pace) = (steps + 1, decrease.max(0.5 * pace));
                self.tick(value) && steps < allowed && pace > tolerance
            });
            let changed = landscape.choose_forest(point);
            self.trace.push(point.value);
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
            self.settle(&limited, point, self.limits.tolerance)?;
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
        while self.may_go_on()? {
            let before = point.value;
            for (u, v) in pairs(point.size()) {
                self.run.check()?;
                let precision = if whole { 0.02 } else { 0.002 };
                landscape.search_plane(point, [u, v], &rows, whole, precision);
                if landscape.manifold != Manifold::Rotations {
                    landscape.search_plane(point, [v, u], &rows, whole, precision);
                }
            }
            self.trace.push(point.value);
            let least = if whole { 100.0 * self.limits.tolerance } else { self.limits.tolerance };
            let gained = before - point.value > least;
            if !gained && !std::mem::take(&mut whole) {
                break;
            }
            self.tick(point.value);
        }
        Ok(())
    }

    fn rehang<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        self.settle(landscape, point, self.limits.tolerance.max(ROUGH_TOLERANCE))?;
        let mut moves = systematic_moves(point, landscape.manifold, &vec![true; point.size()]);
        moves.retain(|own| matches!(own, Move::Rehang { .. }));
        moves.truncate(MOVE_BUDGET / self.limits.samples);
        if self.may_go_on()? {
            self.try_moves(landscape, point, &moves);
        }
        self.settle(landscape, point, self.limits.tolerance)
    }

    fn improve<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
    ) -> Result<(), RunError> {
        let (size, rough) = (point.size(), self.limits.tolerance.max(ROUGH_TOLERANCE));
        self.settle(landscape, point, rough)?;
        let patience =
            (IDLE_BUDGET / (size * self.limits.samples)).clamp(IDLE_ROUNDS[0], IDLE_ROUNDS[1]);
        let (mut fresh, mut idle, mut budget) =
            (vec![true; size], 0, MOVE_BUDGET / self.limits.samples);
        while size > 1 && budget > 0 && idle < patience && self.may_go_on()? {
            let mut moves = systematic_moves(point, landscape.manifold, &fresh);
            if moves.is_empty() {
                self.task += 1;
                let rng = &mut self.run.rng(self.task);
                moves = (0..2 * size).map(|k| random_move(point, k % size, rng)).collect();
                idle += 1;
            }
            moves.truncate(budget);
            budget -= moves.len();
            let changed = self.try_moves(landscape, point, &moves);
            fresh.fill(false);
            if !changed.is_empty() {
                self.settle(landscape, point, rough)?;
                point.around(&changed).into_iter().for_each(|row| fresh[row] = true);
                idle = 0;
            }
        }
        self.settle(landscape, point, self.limits.tolerance)
    }

    /// Attempts all the moves from the same point, and keeps those that help, best first.
    /// Returns the rows that they changed.
    fn try_moves<C: Contrast>(
        &mut self,
        landscape: &Landscape<'_, C>,
        point: &mut Point<C::State>,
        moves: &[Move],
    ) -> Vec<usize> {
        let (run, first_task, margin) =
            (self.run, self.task + 1, self.limits.tolerance.max(LEAST_GAIN));
        self.task += moves.len() as u64;
        let attempt = |k: usize| {
            run.check().ok()?;
            landscape.attempt(point, &moves[k], &mut run.rng(first_task + k as u64))
        };
        let mut outcomes: Vec<Outcome> =
            map_indices(moves.len(), 1, attempt).into_iter().flatten().collect();
        outcomes.retain(|outcome| outcome.value < point.value - margin);
        outcomes.sort_by(|a, b| a.value.total_cmp(&b.value));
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
        changed
    }
}
