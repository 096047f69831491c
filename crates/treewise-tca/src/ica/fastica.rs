//! Symmetric FastICA with the ln cosh contrast (Hyvärinen 1999).

use treewise_core::RunError;
use treewise_linalg::internal::{Signals, nearest_orthogonal};

use super::Iterations;
use super::tanh::tanh_moments;
use crate::Matrix;

/// Iterates from the rotation `w` until no row turns by more than the tolerance, in radians.
pub(super) fn fastica(
    white: &Signals,
    mut w: Matrix,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    loop {
        let mut moments = tanh_moments(white, &w, false);
        moments.slopes.iter().enumerate().for_each(|(u, slope)| moments.cross[(u, u)] -= slope);
        let Some(turn) = nearest_orthogonal(&moments.cross) else { return Ok(w) };
        w = &turn * &w;
        let angle = (0..w.rows()).map(|u| turn[(u, u)].abs().min(1.0).acos()).fold(0.0, f64::max);
        if !iterations.go_on(angle, angle)? {
            return Ok(w);
        }
    }
}
