//! A prior under which each component weighs few of the columns.

use treewise_linalg::internal::{add_scaled, dot};

use crate::Matrix;

/// A cost on the size of each component's weights in the standardised columns, for components of
/// unit variance. It is the lasso's, with its corner rounded.
#[derive(Clone)]
pub(crate) struct Shrinkage {
    /// What takes the standardised columns to the white data: a row for each white signal.
    pub(crate) forward: Matrix,
    /// The cost of a weight of one.
    pub(crate) strength: f64,
    /// Weights under about this cost their square.
    pub(crate) corner: f64,
}

impl Shrinkage {
    /// The cost of `w`. Adds its derivative in a relative change of `w` to `gradient`.
    pub(super) fn cost(&self, w: &Matrix, gradient: &mut [f64]) -> f64 {
        let (mut slopes, mut total, mut along) = (w * &self.forward, 0.0, Vec::new());
        for u in 0..w.rows() {
            let (square, mut radial) = (dot(w.row(u), w.row(u)), 0.0);
            for entry in slopes.row_mut(u) {
                let size = (*entry * *entry / square + self.corner * self.corner).sqrt();
                let slope = *entry / (size * square);
                (total, radial, *entry) =
                    (total + size - self.corner, radial + slope * *entry, slope);
            }
            along.push(radial / square);
        }
        let mut of_w = &slopes * &self.forward.transpose();
        along
            .iter()
            .enumerate()
            .for_each(|(u, along)| add_scaled(of_w.row_mut(u), -along, w.row(u)));
        add_scaled(gradient, self.strength, (&of_w * &w.transpose()).as_slice());
        self.strength * total
    }
}
