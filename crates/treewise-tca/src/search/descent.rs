//! L-BFGS on some rows of W, while the forest is held.

use treewise_linalg::internal::{
    Lbfgs, NoProgress, Objective, add_scaled, dot, normalise, pairs, rotation,
};

use super::landscape::{Landscape, Manifold, Point};
use crate::{Contrast, Matrix};

/// No coordinate moves further than this in one step, in radians.
const LONGEST_STEP: f64 = 0.4;

/// A descent in progress. On spheres its coordinates are additions to the moving rows, and on
/// rotations the angles between them.
struct RowDescent<'a, C: Contrast> {
    landscape: &'a Landscape<'a, C>,
    point: &'a mut Point<C::State>,
    rows: &'a [usize],
    /// The edges that touch a moving row.
    edges: Vec<(usize, usize)>,
    /// The moving rows at the last accepted step. The point's W holds those of the last probe.
    accepted: Matrix,
    gradient: Matrix,
    /// The curvature in each coordinate.
    curvatures: Vec<f64>,
}

impl<C: Contrast> RowDescent<'_, C> {
    fn put_rows(&mut self, moved: &Matrix) {
        for (k, &u) in self.rows.iter().enumerate() {
            self.point.w.row_mut(u).copy_from_slice(moved.row(k));
        }
    }
}

impl<C: Contrast> Objective for RowDescent<'_, C> {
    fn probe(&mut self, direction: &[f64], length: f64, out: &mut [f64]) -> f64 {
        let (manifold, size) = (self.landscape.manifold, self.point.size());
        let moved = if manifold == Manifold::Rotations {
            let Some(turn) = rotation(self.rows.len(), direction, length) else {
                return f64::INFINITY;
            };
            &turn * &self.accepted
        } else {
            let mut moved = self.accepted.clone();
            add_scaled(moved.as_mut_slice(), length, direction);
            moved.as_mut_slice().chunks_exact_mut(size).for_each(normalise);
            moved
        };
        self.put_rows(&moved);
        let (Point { w, state, .. }, gradient) = (&mut *self.point, &mut self.gradient);
        gradient.as_mut_slice().fill(0.0);
        let mut value = self.landscape.contrast.update_with_gradient(
            state,
            w,
            self.rows,
            &self.edges,
            gradient,
        );

        if manifold == Manifold::Rotations {
            let turned = &*gradient * &moved.transpose();
            out.iter_mut()
                .zip(pairs(self.rows.len()))
                .for_each(|(out, (a, b))| *out = turned[(a, b)] - turned[(b, a)]);
            return value;
        }
        let (cost, slopes) = self.landscape.constraint_cost(w);
        value += cost;
        if let Some(slopes) = slopes {
            add_scaled(
                gradient.as_mut_slice(),
                -self.landscape.constraint,
                slopes.select_rows(self.rows).as_slice(),
            );
        }
        for &(u, v) in &self.edges {
            let (cost, slope) = self.landscape.correlation_cost(w, u, v);
            value += cost;
            for (k, &row) in self.rows.iter().enumerate().filter(|(_, row)| [u, v].contains(row)) {
                add_scaled(gradient.row_mut(k), slope, w.row(u + v - row));
            }
        }
        out.copy_from_slice(gradient.as_slice());
        for (k, out) in out.chunks_exact_mut(size).enumerate() {
            add_scaled(out, -dot(gradient.row(k), moved.row(k)), moved.row(k));
        }
        value
    }

    fn accept(&mut self) {
        self.accepted = self.point.w.select_rows(self.rows);
    }

    fn precondition(&self, vector: &mut [f64]) {
        vector.iter_mut().zip(&self.curvatures).for_each(|(entry, curvature)| *entry /= curvature);
    }
}

impl<C: Contrast> Landscape<'_, C> {
    fn curvatures(&self, point: &Point<C::State>, rows: &[usize]) -> Vec<f64> {
        // Dependence on a neighbour adds to a row's curvature, as the row's non-Gaussianity does.
        let tie = |u: usize| {
            7.0 * point.forest.neighbours(u).map(|v| point.pair_term(u, v).max(0.0)).sum::<f64>()
        };
        let ties: Vec<f64> = rows.iter().map(|&u| tie(u)).collect();
        let curvature = |u, v| self.contrast.curvature(&point.state, u, v).max(0.0);
        if self.manifold == Manifold::Rotations {
            let each =
                |(a, b): (usize, usize)| 0.1 + curvature(rows[a], rows[b]) + ties[a] + ties[b];
            return pairs(rows.len()).map(each).collect();
        }
        let each = |(&u, tie): (&usize, f64)| {
            std::iter::repeat_n(1.0 + self.constraint + 0.5 * curvature(u, u) + tie, point.size())
        };
        rows.iter().zip(ties).flat_map(each).collect()
    }

    /// Descends on `rows` for as long as `go_on(value, decrease)` says so after each step, and
    /// some step lowers F. Returns the line search that failed, if one did.
    pub(super) fn descend(
        &self,
        point: &mut Point<C::State>,
        rows: &[usize],
        mut go_on: impl FnMut(f64, f64) -> bool,
    ) -> Option<NoProgress> {
        let all_edges = point.forest.edges().to_vec();
        self.score(point, all_edges.iter().copied());
        let (edges, still): (Vec<_>, Vec<_>) =
            all_edges.iter().partition(|(u, v)| rows.contains(u) || rows.contains(v));
        let gains: f64 = still.iter().map(|&(u, v)| self.gain(point, u, v)).sum();
        let offset = -gains - self.prior.log_prior(&point.forest);

        let (curvatures, accepted) = (self.curvatures(point, rows), point.w.select_rows(rows));
        let (coordinates, gradient) = (curvatures.len(), accepted.clone());
        let mut descent =
            RowDescent { landscape: self, point, rows, edges, accepted, gradient, curvatures };
        let mut lbfgs = Lbfgs::new(&mut descent, coordinates, LONGEST_STEP);
        let failure = loop {
            match lbfgs.step(&mut descent) {
                Ok(decrease) if go_on(lbfgs.value() + offset, decrease) => {}
                Ok(_) => break None,
                Err(failure) => {
                    descent.put_rows(&descent.accepted.clone());
                    self.contrast.update(&mut descent.point.state, &descent.point.w, rows);
                    break Some(failure);
                }
            }
        };
        point.value = lbfgs.value() + offset;
        point.forget_pairs(rows);
        failure
    }
}
