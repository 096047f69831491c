//! Columns brought to zero mean and unit variance, and gradients carried back.

use treewise_linalg::Samples;
use treewise_linalg::internal::Signals;

use crate::{DensityError, Matrix};

/// A column's mean and standard deviation.
pub(crate) fn mean_and_deviation(
    x: Samples<'_>,
    column: usize,
) -> Result<(f64, f64), DensityError> {
    let (first, count) = (x.get(0, column), x.rows() as f64);
    let mean = first + x.column(column).map(|value| value - first).sum::<f64>() / count;
    let variance = x.column(column).map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    variance.is_normal().then(|| (mean, variance.sqrt())).ok_or(DensityError::Constant { column })
}

pub(crate) struct Standardised {
    pub(crate) signals: Signals,
    pub(crate) deviations: Vec<f64>,
}

impl Standardised {
    pub(crate) fn new(x: Samples<'_>) -> Result<Self, DensityError> {
        x.check_finite()?;
        let moments = (0..x.columns()).map(|j| mean_and_deviation(x, j));
        let (means, deviations): (Vec<_>, Vec<_>) = moments.collect::<Result<_, _>>()?;
        let value = |j: usize, i| ((x.get(i, j) - means[j]) / deviations[j]) as f32;
        Ok(Self { signals: Signals::from_fn(x.columns(), x.rows(), value), deviations })
    }

    fn mean_product(&self, a: &[f32], b: &[f32]) -> f64 {
        let products = a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b));
        products.sum::<f64>() / self.signals.samples() as f64
    }

    pub(crate) fn correlation(&self, u: usize, v: usize) -> f64 {
        self.mean_product(self.signals.get(u), self.signals.get(v))
    }

    /// The gradient in the data of f(signals) + `scale_weight` Σ ln deviation, from that of f.
    pub(crate) fn pull_back(&self, scores: &Signals, scale_weight: f64) -> Matrix {
        let (rows, count) = (self.signals.samples(), self.signals.samples() as f64);
        let mut gradient = Matrix::zeros(rows, self.deviations.len());
        for (j, deviation) in self.deviations.iter().enumerate() {
            let (signal, score) = (&self.signals.get(j)[..rows], &scores.get(j)[..rows]);
            let shift = score.iter().map(|&g| f64::from(g)).sum::<f64>() / count;
            let stretch = self.mean_product(signal, score) - scale_weight / count;
            for (i, (&s, &g)) in signal.iter().zip(score).enumerate() {
                gradient[(i, j)] = (f64::from(g) - shift - stretch * f64::from(s)) / deviation;
            }
        }
        gradient
    }
}
