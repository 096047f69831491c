//! Newton's step for an expert's coefficients together with its few other parameters.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, add_scaled, dot};

use crate::nodes::linear::Linear;
use crate::nodes::traits::Prior;

/// The most that a step changes one of the other parameters, which are logarithms.
const LONGEST_STEP: f64 = 1.0;

/// The derivatives in the other parameters, which border those in the coefficients.
pub(crate) struct Border {
    pub(crate) gradient: Vec<f64>,
    /// The lower triangle of minus the Hessian.
    pub(crate) curvature: Matrix,
    /// Minus the second derivatives in each of these parameters and each coefficient.
    pub(crate) cross: Matrix,
}

impl Border {
    pub(crate) fn zeros(count: usize, coefficients: usize) -> Self {
        Self {
            gradient: vec![0.0; count],
            curvature: Matrix::zeros(count, count),
            cross: Matrix::zeros(count, coefficients),
        }
    }

    /// Makes the derivatives those along which the coefficients follow: the Schur complement.
    pub(crate) fn eliminate(
        &mut self,
        linear: &Linear,
        statistics: &[f64],
        prior: &Prior,
        parameters: &[f64],
    ) {
        let factor = Semidefinite::new(linear.curvature(statistics, 1.0, Some(&prior.ridge)));
        let gradient = linear.gradient(statistics, 1.0, prior, parameters);
        for k in 0..self.gradient.len() {
            let mut response = self.cross.row(k).to_vec();
            factor.solve(&mut response);
            self.gradient[k] -= dot(&response, &gradient);
            (0..=k).for_each(|l| self.curvature[(k, l)] -= dot(&response, self.cross.row(l)));
        }
    }

    /// Newton's step in each parameter that `is_free` to follow its gradient.
    pub(crate) fn step(&self, is_free: impl Fn(usize, f64) -> bool) -> Vec<f64> {
        let (mut step, count) = (self.gradient.clone(), self.gradient.len());
        // A parameter whose row and column are zero takes no step. Far from a maximum a curvature
        // may be tiny or negative, and the gradient then sets the scale.
        let curvature = Matrix::from_fn(count, count, |a, b| match self.curvature[(a, b)] {
            _ if !is_free(a, step[a]) || !is_free(b, step[b]) => 0.0,
            diagonal if a == b => diagonal.max(step[a].abs() / LONGEST_STEP),
            entry => entry,
        });
        Semidefinite::new(curvature).solve(&mut step);
        let longest = step.iter().fold(LONGEST_STEP, |most, step| most.max(step.abs()));
        match step.iter().all(|step| step.is_finite()) {
            true => step.iter().map(|step| step * LONGEST_STEP / longest).collect(),
            false => vec![0.0; count],
        }
    }

    /// Newton's step in the coefficients, given a `step` in the other parameters.
    pub(crate) fn update_coefficients(
        &self,
        step: &[f64],
        linear: &Linear,
        statistics: &[f64],
        prior: &Prior,
        parameters: &mut [f64],
    ) {
        let mut moved = statistics[..linear.statistic_count()].to_vec();
        for (k, step) in step.iter().enumerate() {
            add_scaled(&mut moved[1..=linear.size()], -step, self.cross.row(k));
        }
        linear.update(&moved, 1.0, prior, parameters);
    }
}
