//! Extended Picard on rotations (Ablin, Cardoso and Gramfort 2018).

use treewise_core::RunError;
use treewise_linalg::internal::{Lbfgs, Objective, Signals, pairs, rotation, threaded_product};

use super::tanh::{GAUSSIAN_LOG_COSH, TanhMoments, tanh_moments};
use crate::Matrix;
use crate::iterations::{F32_NOISE, Iterations};

/// Keeps steps finite between two components that are both nearly Gaussian.
const LEAST_CURVATURE: f64 = 0.01;

/// The moments of the components under a rotation, unless they cannot be had.
pub(crate) type Moments<'a> = &'a mut dyn FnMut(&Matrix) -> Option<TanhMoments>;

/// Σᵤ ± E ln cosh yᵤ, with + for the components that have heavy tails.
struct Loss<'a> {
    moments: Moments<'a>,
    w: Matrix,
    probed: Matrix,
    /// The moments at `probed`.
    latest: Option<TanhMoments>,
    signs: Vec<f64>,
    /// E tanh′ y - E y tanh y at the last probe. The sign is positive for heavy tails.
    tails: Vec<f64>,
}

impl Objective for Loss<'_> {
    fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
        let size = self.w.rows();
        // A descent with new signs starts where the last one ended, which needs no new pass.
        if length != 0.0 || self.latest.is_none() || self.probed != self.w {
            let Some(turn) = rotation(size, direction, length) else { return f64::INFINITY };
            self.probed = threaded_product(&turn, &self.w);
            self.latest = (self.moments)(&self.probed);
        }
        let Some(moments) = &self.latest else { return f64::INFINITY };
        self.tails = (0..size).map(|u| moments.slopes[u] - moments.cross[(u, u)]).collect();
        if self.signs.is_empty() {
            self.signs = self.tails.iter().map(|tails| tails.signum()).collect();
        }
        for (out, (u, v)) in gradient.iter_mut().zip(pairs(size)) {
            *out = self.signs[u] * moments.cross[(u, v)] - self.signs[v] * moments.cross[(v, u)];
        }
        self.signs
            .iter()
            .zip(&moments.log_cosh)
            .map(|(sign, mean)| sign * (mean - GAUSSIAN_LOG_COSH))
            .sum()
    }

    fn accept(&mut self) {
        self.w.clone_from(&self.probed);
    }

    fn precondition(&self, vector: &mut [f64]) {
        for (entry, (u, v)) in vector.iter_mut().zip(pairs(self.w.rows())) {
            *entry /= (self.tails[u].abs() + self.tails[v].abs()).max(LEAST_CURVATURE);
        }
    }
}

/// Descends from the rotation `w` until no entry of the gradient exceeds the tolerance, or no step
/// lowers the loss.
pub(super) fn picard(
    white: &Signals,
    w: Matrix,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    picard_on(&mut |w| Some(tanh_moments(white, w, true)), w, tolerance, iterations)
}

/// The same, for rows that are known only by their `moments`.
pub(crate) fn picard_on(
    moments: Moments<'_>,
    w: Matrix,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    let (angles, noise) = (pairs(w.rows()).count(), F32_NOISE * w.rows() as f64);
    let (probed, tails) = (w.clone(), vec![0.0; w.rows()]);
    let mut loss = Loss { moments, w, probed, latest: None, signs: Vec::new(), tails };
    loop {
        // Other signs make another loss, of which past steps say nothing.
        loss.signs.clear();
        let mut lbfgs = Lbfgs::new(&mut loss, angles, 0.5);
        loop {
            if !iterations.may_step()? {
                return Ok(loss.w);
            }
            let step = lbfgs.step(&mut loss);
            iterations.count_traced(lbfgs.value());
            if lbfgs.gradient().iter().all(|entry| entry.abs() < tolerance) {
                return Ok(loss.w);
            }
            if let Err(failure) = step {
                iterations.end_stage(failure.stop(noise));
                return Ok(loss.w);
            }
            if loss.signs.iter().zip(&loss.tails).any(|(sign, tails)| sign * tails < 0.0) {
                break;
            }
        }
    }
}
