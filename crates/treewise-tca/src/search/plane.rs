//! Grid searches in the plane of two rows (Bach and Jordan 2003, figure 4 and appendix A.2).

use std::f64::consts::PI;

use treewise_linalg::internal::{add_scaled, dot, normalise};

use super::landscape::{Landscape, Manifold, Point};
use crate::Contrast;

/// An orthonormal basis of the plane of rows `u` and `v`, starting with row `u`.
pub(super) struct Plane {
    u: usize,
    v: usize,
    basis: [Vec<f64>; 2],
}

impl Plane {
    pub(super) fn new<S>(point: &Point<S>, u: usize, v: usize) -> Self {
        let (first, mut second) = (point.w.row(u).to_vec(), point.w.row(v).to_vec());
        add_scaled(&mut second, -dot(&first, point.w.row(v)), &first);
        normalise(&mut second);
        Self { u, v, basis: [first, second] }
    }

    /// Points `row` at `angle` from where row `u` began.
    pub(super) fn aim(&self, row: &mut [f64], angle: f64) {
        let ((sin, cos), [first, second]) = (angle.sin_cos(), &self.basis);
        row.iter_mut()
            .zip(first.iter().zip(second))
            .for_each(|(out, (a, b))| *out = cos * a + sin * b);
    }
}

impl<C: Contrast> Landscape<'_, C> {
    /// Turns row `u` by `angle` in the plane. On rotations, row `v` turns with it.
    pub(super) fn turn(&self, point: &mut Point<C::State>, plane: &Plane, angle: f64) {
        plane.aim(point.w.row_mut(plane.u), angle);
        if self.manifold == Manifold::Rotations {
            plane.aim(point.w.row_mut(plane.v), angle + 0.5 * PI);
            self.follow(point, &[plane.u, plane.v]);
        } else {
            self.follow(point, &[plane.u]);
        }
    }

    /// The turn after which the components are the same again, up to order and sign.
    pub(super) fn period(&self) -> f64 {
        if self.manifold == Manifold::Rotations { 0.5 * PI } else { PI }
    }

    /// F after a turn by each of `angles`, with the best forest among `rows`. The point is left
    /// at the last angle.
    pub(super) fn scan(
        &self,
        point: &mut Point<C::State>,
        plane: &Plane,
        angles: &[f64],
        rows: &[usize],
    ) -> Vec<f64> {
        let value_at = |&angle: &f64| {
            self.turn(point, plane, angle);
            self.choose_forest_among(point, rows);
            point.value
        };
        angles.iter().map(value_at).collect()
    }

    /// Turns row `u` towards row `v` by the best angle: that of a grid over the whole period if
    /// `whole`, refined to `precision` radians. Forests are chosen among `rows`.
    pub(super) fn search_plane(
        &self,
        point: &mut Point<C::State>,
        [u, v]: [usize; 2],
        rows: &[usize],
        whole: bool,
        precision: f64,
    ) {
        let plane = Plane::new(point, u, v);
        self.choose_forest_among(point, rows);
        let (mut best, mut step) = ((0.0, point.value), PI / 24.0);
        let steps = if whole { (self.period() / step).round() as usize } else { 0 };
        let mut angles: Vec<f64> = (1..steps).map(|k| k as f64 * step).collect();
        while step > precision {
            for (&angle, value) in angles.iter().zip(self.scan(point, &plane, &angles, rows)) {
                if value < best.1 {
                    best = (angle, value);
                }
            }
            step *= 0.5;
            angles = vec![best.0 - step, best.0 + step];
        }
        self.scan(point, &plane, &[best.0], rows);
    }
}
