//! Jumps that take a few rows and their edges out of a local minimum.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use treewise_core::internal::{Rng, SortByNumber};
use treewise_graph::Forest;
use treewise_linalg::internal::{add_scaled, dot, normalise, random_orthogonal};

use super::landscape::{Landscape, Manifold, Point};
use super::plane::Plane;
use crate::{Contrast, Matrix};

/// The most rows that descend after a move.
const MOST_ROWS: usize = 6;
/// How many of a row's most dependent rows it is turned towards, or linked to.
const PARTNERS: usize = 2;
/// A descent that ends this far above its start, in nats, may still win with a new forest.
const NEAR_ENOUGH: f64 = 0.02;

#[derive(Clone, Debug)]
pub(super) enum Move {
    /// Hangs `children`, which are neighbours of `from`, on its neighbour `to` instead.
    Rehang { from: usize, to: usize, children: Vec<usize> },
    /// Turns the first row towards the second, to the best other minimum on a grid.
    Turn(usize, usize),
    /// Forces an edge that the prior does not yet pay for, or that replaces a weaker one.
    Link(usize, usize),
    /// Drops an edge, which may only be hiding that its rows are mixed.
    Unlink(usize, usize),
    /// Replaces the rows by a random orthonormal basis of their span.
    Randomise(Vec<usize>),
}

/// The rows that a move changed, and where they went.
pub(super) struct Outcome {
    pub(super) rows: Vec<usize>,
    pub(super) values: Matrix,
    pub(super) value: f64,
}

/// The rows that depend most on `u`, other than its neighbours.
fn partners<S>(point: &Point<S>, u: usize) -> Vec<usize> {
    let near = point.around(&[u]);
    let mut others: Vec<usize> = (0..point.size())
        .filter(|&v| !near.contains(&v) && !point.pair_term(u, v).is_nan())
        .collect();
    others.sort_falling(|&k| point.pair_term(u, k));
    others.truncate(PARTNERS);
    others
}

/// The systematic moves that involve a row marked in `has_changed`.
pub(super) fn systematic_moves<S>(
    point: &Point<S>,
    manifold: Manifold,
    has_changed: &[bool],
) -> Vec<Move> {
    let mut moves = Vec::new();
    for &(u, v) in point.forest.edges().iter().filter(|&&(u, v)| has_changed[u] || has_changed[v]) {
        for (from, to) in [(u, v), (v, u)] {
            let children: Vec<_> = point.forest.neighbours(from).filter(|&row| row != to).collect();
            moves.extend(children.iter().map(|&row| Move::Rehang {
                from,
                to,
                children: vec![row],
            }));
            if children.len() > 1 {
                moves.push(Move::Rehang { from, to, children: children.clone() });
            }
            // A leaf on spheres can turn towards its neighbour without effect.
            if if manifold == Manifold::Rotations { from < to } else { !children.is_empty() } {
                moves.push(Move::Turn(from, to));
            }
        }
        moves.extend((manifold == Manifold::Rotations).then_some(Move::Unlink(u, v)));
    }
    if manifold != Manifold::Rotations {
        return moves;
    }
    let ranked: Vec<Vec<usize>> = (0..point.size()).map(|u| partners(point, u)).collect();
    for (u, v) in
        ranked.iter().enumerate().flat_map(|(u, others)| others.iter().map(move |&v| (u, v)))
    {
        let is_first_mention = u < v || !ranked[v].contains(&u);
        if is_first_mention && (has_changed[u] || has_changed[v]) {
            moves.extend([Move::Turn(u, v), Move::Link(u, v)]);
        }
    }
    moves
}

/// A random rotation of row `first` and a few rows that depend on it.
pub(super) fn random_move<S>(point: &Point<S>, first: usize, rng: &mut Rng) -> Move {
    let (mut rows, count) = (vec![first], rng.random_range(2..=4));
    while rows.len() < count.min(point.size()) {
        let mut near = point.around(&rows);
        near.retain(|row| !rows.contains(row));
        if near.is_empty() || rng.random_bool(0.2) {
            near = rows
                .iter()
                .flat_map(|&u| partners(point, u))
                .filter(|row| !rows.contains(row))
                .collect();
        }
        match near.choose(rng) {
            Some(&row) => rows.push(row),
            None => break,
        }
    }
    rows.shuffle(rng);
    Move::Randomise(rows)
}

/// The progress of the short descent that follows a move.
struct TrialDescent {
    target: f64,
    steps: usize,
    pace: f64,
}

impl TrialDescent {
    /// Whether to take another step: not once the recent gain a step would miss the target.
    fn go_on(&mut self, value: f64, decrease: f64) -> bool {
        self.steps += 1;
        self.pace = decrease.max(0.5 * self.pace);
        let hopeless = value - 15.0 * self.pace > self.target;
        self.steps < 20 && self.pace > 1e-4 && !(self.steps >= 2 && hopeless)
    }
}

impl<C: Contrast> Landscape<'_, C> {
    /// Makes the move on a copy of `start`, and descends on the rows around it.
    pub(super) fn attempt(
        &self,
        start: &Point<C::State>,
        step: &Move,
        rng: &mut Rng,
    ) -> Option<Outcome> {
        let mut point = start.clone();
        let mut rows = match step {
            Move::Rehang { from, to, children } => rehang(&mut point, *from, *to, children)?,
            Move::Turn(u, v) => self.turn_to_other_minimum(&mut point, *u, *v)?,
            Move::Link(u, v) => link(&mut point, *u, *v)?,
            Move::Unlink(u, v) => unlink(&mut point, *u, *v)?,
            Move::Randomise(rows) => self.randomise(&mut point, rows, rng),
        };
        let mut neighbours = point.around(&rows);
        neighbours.retain(|row| !rows.contains(row));
        rows.extend(neighbours);
        rows.truncate(MOST_ROWS);
        for _ in 0..3 {
            let mut trial = TrialDescent { target: start.value + NEAR_ENOUGH, steps: 0, pace: 0.0 };
            self.descend(&mut point, &rows, |value, decrease| trial.go_on(value, decrease));
            let near = point.around(&rows);
            if !self.choose_forest_among(&mut point, &near) {
                break;
            }
        }
        Some(Outcome { values: point.w.select_rows(&rows), rows, value: point.value })
    }

    fn turn_to_other_minimum(
        &self,
        point: &mut Point<C::State>,
        u: usize,
        v: usize,
    ) -> Option<Vec<usize>> {
        let (plane, near, here) = (Plane::new(point, u, v), point.around(&[u, v]), point.value);
        let steps = if self.manifold == Manifold::Rotations { 6 } else { 10 };
        let angles: Vec<f64> =
            (1..steps).map(|k| k as f64 * self.period() / steps as f64).collect();
        let mut values = vec![here];
        values.extend(self.scan(point, &plane, &angles, &near));
        let is_minimum =
            |&k: &usize| values[k] < values[k - 1] && values[k] <= values[(k + 1) % steps];
        let best =
            (1..steps).filter(is_minimum).min_by(|&a, &b| values[a].total_cmp(&values[b]))?;
        self.scan(point, &plane, &[angles[best - 1]], &near);
        Some(vec![u, v])
    }

    fn randomise(&self, point: &mut Point<C::State>, rows: &[usize], rng: &mut Rng) -> Vec<usize> {
        let mut basis = point.w.select_rows(rows);
        for k in 1..rows.len() {
            let (done, rest) = basis.as_mut_slice().split_at_mut(k * point.size());
            let row = &mut rest[..point.size()];
            done.chunks_exact(row.len())
                .for_each(|earlier| add_scaled(row, -dot(row, earlier), earlier));
            normalise(row);
        }
        let rotated = &random_orthogonal(rows.len(), rng) * &basis;
        rows.iter()
            .enumerate()
            .for_each(|(k, &u)| point.w.row_mut(u).copy_from_slice(rotated.row(k)));
        self.follow(point, rows);
        let near = point.around(rows);
        self.choose_forest_among(point, &near);
        rows.to_vec()
    }
}

fn rehang<S>(
    point: &mut Point<S>,
    from: usize,
    to: usize,
    children: &[usize],
) -> Option<Vec<usize>> {
    let moved = |&(u, v): &(usize, usize)| match (u, v) {
        (parent, child) | (child, parent) if parent == from && children.contains(&child) => {
            (to, child)
        }
        edge => edge,
    };
    point.forest = Forest::new(point.size(), point.forest.edges().iter().map(moved)).ok()?;
    Some([from, to].iter().chain(children).copied().collect())
}

/// Adds the edge (u, v), in place of the weakest on any path between them.
fn link<S>(point: &mut Point<S>, u: usize, v: usize) -> Option<Vec<usize>> {
    let rooted = point.forest.rooted(&[u]).ok()?;
    let path: Vec<usize> = std::iter::successors(Some(v), |&node| rooted.parents()[node]).collect();
    let strength = |edge: &&[usize]| point.pair_term(edge[0], edge[1]);
    let weakest = path
        .windows(2)
        .min_by(|a, b| strength(a).total_cmp(&strength(b)))
        .filter(|_| path.last() == Some(&u));
    let is_kept = |(a, b): &(usize, usize)| {
        weakest.is_none_or(|edge| !(edge.contains(a) && edge.contains(b)))
    };
    let edges = point.forest.edges().iter().copied().filter(is_kept).chain([(u, v)]);
    point.forest = Forest::new(point.size(), edges).ok()?;
    let mut rows = vec![u, v];
    rows.extend(weakest.into_iter().flatten().filter(|row| ![u, v].contains(row)));
    Some(rows)
}

fn unlink<S>(point: &mut Point<S>, u: usize, v: usize) -> Option<Vec<usize>> {
    let edges = point.forest.edges().iter().copied().filter(|&edge| edge != (u, v));
    point.forest = Forest::new(point.size(), edges).ok()?;
    Some(vec![u, v])
}
