//! Approximate Hessians of the likelihood: in the parameters of the densities, and in relative changes
//! of W (Ablin, Cardoso and Gramfort 2018).

use treewise_linalg::internal::{dot, pairs};

use super::objective::Unmixing;
use crate::Matrix;

/// Keeps steps finite between two components that are both nearly Gaussian.
const LEAST_CURVATURE: f64 = 0.05;

/// The inverse Hessian in some consecutive parameters.
pub enum InverseHessian {
    /// One over each of these curvatures.
    #[cfg(feature = "refine")]
    Diagonal(Vec<f64>),
    /// The matrix itself.
    Full(Matrix),
}

impl InverseHessian {
    /// Multiplies the first entries of `vector`, and returns the rest.
    pub(super) fn apply<'a>(&self, vector: &'a mut [f64]) -> &'a mut [f64] {
        match self {
            #[cfg(feature = "refine")]
            Self::Diagonal(curvatures) => {
                vector.iter_mut().zip(curvatures).for_each(|(entry, h)| *entry /= h);
                &mut vector[curvatures.len()..]
            }
            Self::Full(inverse) => {
                let (first, rest) = vector.split_at_mut(inverse.rows());
                let before = first.to_vec();
                first
                    .iter_mut()
                    .enumerate()
                    .for_each(|(k, entry)| *entry = dot(inverse.row(k), &before));
                rest
            }
        }
    }
}

/// The mean of -ψᵤ′ sᵥ² for each component's score ψᵤ and each component sᵥ, which is the curvature
/// as row u of W takes in row v.
#[derive(Default)]
pub(super) struct Curvature(Matrix);

impl Curvature {
    pub(super) fn new(means: &[f64], unmixing: &Unmixing) -> Self {
        let size = unmixing.labels.len();
        let mut h = Matrix::from_fn(size, size, |u, v| means[u * size + v]);
        if unmixing.precision.is_some() {
            let of_row = |u| 1.0 + h.row(u).iter().sum::<f64>().max(0.0) / size as f64;
            let rows: Vec<f64> = (0..size).map(of_row).collect();
            return Self(Matrix::from_fn(size, size, |u, _| rows[u]));
        }
        // Entries (u, v) and (v, u) form a block of two, with 1 off its diagonal.
        for (u, v) in pairs(size) {
            let (a, b) = (h[(u, v)].max(0.1), h[(v, u)].max(0.1));
            let factor = ((1.0 + LEAST_CURVATURE) / (a * b).sqrt()).max(1.0);
            (h[(u, v)], h[(v, u)]) = (a * factor, b * factor);
        }
        Self(h)
    }

    /// Multiplies a relative change in W by the inverse of the Hessian.
    pub(super) fn solve(&self, unmixing: &Unmixing, change: &mut [f64]) {
        let (h, size) = (&self.0, unmixing.labels.len());
        if let Some(precision) = &unmixing.precision {
            let spread = &Matrix::from_fn(size, size, |u, v| change[u * size + v]) * precision;
            let quotients = spread.as_slice().iter().zip(h.as_slice()).map(|(entry, h)| entry / h);
            change.iter_mut().zip(quotients).for_each(|(entry, quotient)| *entry = quotient);
            return;
        }
        for (u, v) in pairs(size) {
            let (a, b, x, y) = (h[(u, v)], h[(v, u)], change[u * size + v], change[v * size + u]);
            let determinant = a * b - 1.0;
            change[u * size + v] = (b * x - y) / determinant;
            change[v * size + u] = (a * y - x) / determinant;
        }
        (0..size).for_each(|u| change[u * size + u] /= 1.0 + h[(u, u)].max(0.0));
    }
}
