//! A covariance matrix as free parameters.
//!
//! Each residual is regressed on those before it. The parameters are the logarithms of the
//! deviations that are left, and then the rows of those regressions. Any values give a valid
//! covariance, and a floor on the deviations has an exact M-step.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, add_scaled, dot};

use crate::base::covariance::Covariance;
use crate::nodes::factors::structured;

pub(crate) struct Spread {
    kind: Covariance,
    /// The logarithm of each target's least deviation.
    floors: Vec<f64>,
}

impl Spread {
    pub(crate) fn new(kind: Covariance, floors: &[f64]) -> Self {
        Self { kind, floors: floors.iter().map(|floor| floor.ln()).collect() }
    }

    pub(crate) fn targets(&self) -> usize {
        self.floors.len()
    }

    pub(crate) fn is_full(&self) -> bool {
        !matches!(self.kind, Covariance::Diagonal | Covariance::Spherical)
    }

    fn deviation_count(&self) -> usize {
        if self.kind == Covariance::Spherical { 1 } else { self.targets() }
    }

    pub(crate) fn parameter_count(&self) -> usize {
        let size = self.targets();
        self.deviation_count() + if self.is_full() { size * (size - 1) / 2 } else { 0 }
    }

    pub(crate) fn log_deviation(&self, spread: &[f64], target: usize) -> f64 {
        spread[target.min(self.deviation_count() - 1)].clamp(-100.0, 100.0)
    }

    /// The regression of one residual on those before it.
    pub(crate) fn regression<'a>(&self, spread: &'a [f64], target: usize) -> &'a [f64] {
        if !self.is_full() {
            return &[];
        }
        &spread[self.targets() + (target * target - target) / 2..][..target]
    }

    /// The lower Cholesky factor of the covariance.
    pub(crate) fn factor(&self, spread: &[f64]) -> Matrix {
        let size = self.targets();
        let mut factor = Matrix::zeros(size, size);
        for i in 0..size {
            let (done, row) = factor.as_mut_slice().split_at_mut(i * size);
            for (earlier, &slope) in done.chunks_exact(size).zip(self.regression(spread, i)) {
                add_scaled(&mut row[..i], slope, earlier);
            }
            row[i] = self.log_deviation(spread, i).exp();
        }
        factor
    }

    pub(crate) fn covariance(&self, spread: &[f64]) -> Matrix {
        let (size, factor) = (self.targets(), self.factor(spread));
        Matrix::from_fn(size, size, |i, j| match i == j || self.is_full() {
            true => dot(factor.row(i), factor.row(j)),
            false => 0.0,
        })
    }

    /// Sets `spread` to the most likely one for residuals of this covariance.
    pub(crate) fn fit(&self, covariance: Matrix, spread: &mut [f64]) {
        let size = self.targets();
        let variances = (0..size).map(|i| covariance[(i, i)].max(0.0));
        match self.kind {
            Covariance::Spherical => spread[0] = 0.5 * (variances.sum::<f64>() / size as f64).ln(),
            Covariance::Diagonal => {
                spread.iter_mut().zip(variances).for_each(|(s, variance)| *s = 0.5 * variance.ln());
            }
            _ => {
                let factor = Semidefinite::new(structured(self.kind, covariance));
                for i in 0..size {
                    spread[i] = factor.lower()[(i, i)].ln();
                    let slopes = &mut spread[size + (i * i - i) / 2..][..i];
                    slopes.copy_from_slice(&factor.lower().row(i)[..i]);
                    factor.solve_upper(slopes);
                }
            }
        }
        self.raise(spread);
    }

    /// Holds the deviations to their floors, and returns whether one is there. A covariance of a
    /// few factors also gets back the form that extrapolation breaks.
    pub(crate) fn apply_floor(&self, spread: &mut [f64]) -> bool {
        if self.kind.factors().is_some() {
            self.fit(self.covariance(spread), spread);
        }
        self.raise(spread)
    }

    fn raise(&self, spread: &mut [f64]) -> bool {
        let mut is_at_floor = false;
        for (value, floor) in spread[..self.deviation_count()].iter_mut().zip(&self.floors) {
            *value = value.max(*floor);
            is_at_floor |= *value < floor + 1e-3;
        }
        is_at_floor
    }

    /// The log-likelihood, up to a constant, of `weight` rows whose residuals have this scatter.
    /// The log-likelihood's gradient is added to `gradient`.
    pub(crate) fn log_likelihood(
        &self,
        spread: &[f64],
        weight: f64,
        scatter: &Matrix,
        gradient: &mut [f64],
    ) -> f64 {
        let (size, mut total) = (self.targets(), 0.0);
        for i in 0..size {
            let (slopes, log_deviation) =
                (self.regression(spread, i), self.log_deviation(spread, i));
            let precision = (-2.0 * log_deviation).exp();
            // The product of residual j with what the regression leaves of residual i.
            let product = |j: usize| scatter[(j, i)] - dot(slopes, &scatter.row(j)[..slopes.len()]);
            let mut left = product(i);
            for (j, slope) in slopes.iter().enumerate() {
                let product = product(j);
                left -= slope * product;
                gradient[size + (i * i - i) / 2 + j] += precision * product;
            }
            gradient[i.min(self.deviation_count() - 1)] += precision * left - weight;
            total -= weight * log_deviation + 0.5 * precision * left;
        }
        total
    }
}
