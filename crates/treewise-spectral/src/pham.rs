//! Pham's method: the STAT contrast without edges, over all invertible matrices.

use treewise_core::RunError;
use treewise_linalg::internal::{Lbfgs, Objective, add_scaled, normalise, pairs};
use treewise_tca::Contrast;
use treewise_tca::internal::Iterations;

use crate::Matrix;
use crate::contrast::{State, Stationary};

/// Keeps the step finite for two components of one spectrum.
const DAMPING: f64 = 1e-2;

/// The rounding error of the contrast, in nats for each component.
const NOISE: f64 = 1e-10;

/// The contrast as an objective, whose coordinates are the E of (I + E) W.
struct Relative<'a> {
    contrast: &'a Stationary<'a>,
    w: Matrix,
    probed: Matrix,
    state: State,
    /// The mean of v's power over u's, which is the curvature in entry (u, v) of E.
    curvatures: Matrix,
}

impl Objective for Relative<'_> {
    fn probe(&mut self, direction: &[f64], length: f64, out: &mut [f64]) -> f64 {
        let size = self.w.rows();
        let mut step = Matrix::identity(size);
        add_scaled(step.as_mut_slice(), length, direction);
        self.probed = &step * &self.w;
        self.probed.as_mut_slice().chunks_exact_mut(size).for_each(normalise);
        let (rows, mut gradient) = ((0..size).collect::<Vec<_>>(), Matrix::zeros(size, size));
        let value = self.contrast.update_with_gradient(
            &mut self.state,
            &self.probed,
            &rows,
            &[],
            &mut gradient,
        );
        out.copy_from_slice((&gradient * &self.probed.transpose()).as_slice());
        value
    }

    fn accept(&mut self) {
        self.w = self.probed.clone();
        let size = self.w.rows();
        self.curvatures =
            Matrix::from_fn(size, size, |u, v| self.contrast.power_ratio(&self.state, v, u));
    }

    /// Near a solution the Hessian only ties entry (u, v) to entry (v, u).
    fn precondition(&self, vector: &mut [f64]) {
        let size = self.w.rows();
        for (u, v) in pairs(size) {
            let [a, b] = [(u, v), (v, u)].map(|entry| (1.0 + DAMPING) * self.curvatures[entry]);
            let (x, y) = (vector[u * size + v], vector[v * size + u]);
            (vector[u * size + v], vector[v * size + u]) =
                ((b * x - y) / (a * b - 1.0), (a * y - x) / (a * b - 1.0));
        }
    }
}

/// Descends from `w` until a step gains under the tolerance, in nats for each component.
pub(crate) fn pham(
    contrast: &Stationary<'_>,
    w: Matrix,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    let (size, state) = (w.rows(), contrast.state(&w));
    let mut objective =
        Relative { contrast, probed: w.clone(), w, state, curvatures: Matrix::default() };
    let (mut descent, mut recent_gain) = (Lbfgs::new(&mut objective, size * size, 0.5), 0.0);
    while iterations.may_step()? {
        let step = descent.step(&mut objective);
        iterations.count_traced(descent.value());
        match step {
            // One short step may only be a poor line search, so earlier gains fade out by halves.
            Ok(decrease) => recent_gain = f64::max(decrease / size as f64, 0.5 * recent_gain),
            Err(failure) => {
                iterations.end_stage(failure.stop(tolerance.max(NOISE) * size as f64));
                break;
            }
        }
        if recent_gain < tolerance {
            break;
        }
    }
    if iterations.trace.is_empty() {
        iterations.trace.push(descent.value());
    }
    Ok(objective.w)
}
