//! Draws for gaps in columns that had none, or too few to learn from, when the stack was fitted.

use rand::RngExt;
use treewise_core::Samples;
use treewise_core::internal::random_stream;
use treewise_linalg::Matrix;
use treewise_linalg::internal::Semidefinite;

use crate::Input;
use crate::smooth::features::moments;

/// The draws that stand for a row with such gaps.
pub const DRAWS: usize = 16;
/// A column with this many gaps teaches the learners what a gap means.
const ENOUGH_GAPS: usize = 10;
const MOST_COLUMNS: usize = 128;
const MOST_ROWS: usize = 4096;

/// A Gaussian of the columns of numbers that were whole.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct GapModel {
    /// Each column's number, mean and deviation.
    columns: Vec<(usize, f64, f64)>,
    /// The inverse of their correlations.
    #[cfg_attr(feature = "serde", serde(with = "crate::packed"))]
    precision: Vec<f64>,
}

impl GapModel {
    /// The model of the first columns in `order` that need one. Only some `rows` count.
    pub(crate) fn new(x: Samples<'_>, rows: &[usize], inputs: &[Input], order: &[usize]) -> Self {
        let is_whole = |j: usize| x.column(j).filter(|v| v.is_nan()).nth(ENOUGH_GAPS - 1).is_none();
        let rows: Vec<usize> =
            rows.iter().copied().step_by(rows.len().div_ceil(MOST_ROWS)).collect();
        let tame =
            |row, j: usize| x.get(row, j).clamp(*inputs[j].limits.start(), *inputs[j].limits.end());
        let whole = order.iter().filter(|&&j| inputs[j].levels == 0 && is_whole(j));
        let measured = whole.map(|&j| (j, moments(rows.iter().map(|&row| tame(row, j)))));
        let varying = measured.map(|(j, [mean, sd, _])| (j, mean, sd)).filter(|c| c.2.is_normal());
        let columns: Vec<_> = varying.take(MOST_COLUMNS).collect();
        let z = Matrix::from_fn(columns.len(), rows.len(), |k, i| {
            let (j, mean, deviation) = columns[k];
            let value = (tame(rows[i], j) - mean) / deviation / (rows.len() as f64).sqrt();
            if value.is_nan() { 0.0 } else { value }
        });
        let mut correlations = &z * &z.transpose();
        // The shrinkage allows for the error of an estimate from so few rows.
        let shrinkage = 1e-6 + (columns.len() as f64 / rows.len() as f64).powi(2);
        (0..columns.len()).for_each(|k| correlations[(k, k)] += shrinkage);
        Self { columns, precision: Semidefinite::new(correlations).inverse().into_vec() }
    }

    pub(crate) fn is_sound(&self, columns: usize) -> bool {
        self.columns.iter().all(|&(j, _, deviation)| j < columns && deviation > 0.0)
            && self.precision.len() == self.columns.len().pow(2)
    }

    pub(crate) fn has_gaps(&self, x: Samples<'_>, row: usize) -> bool {
        self.columns.iter().any(|&(j, ..)| x.get(row, j).is_nan())
    }

    /// Fills the gaps of `copies`, which are [`DRAWS`] of one row. Every row gets the same draws of
    /// noise, so that its answer does not depend on its place.
    pub(crate) fn draw(&self, copies: &mut [f64]) {
        let (size, width) = (self.columns.len(), copies.len() / DRAWS);
        let z: Vec<f64> = self.columns.iter().map(|&(j, m, sd)| (copies[j] - m) / sd).collect();
        let (gaps, known): (Vec<usize>, Vec<usize>) = (0..size).partition(|&k| z[k].is_nan());
        let entry = |a: usize, b: usize| self.precision[a * size + b];
        let factor = Semidefinite::new(Matrix::from_fn(gaps.len(), gaps.len(), |a, b| {
            entry(gaps[a], gaps[b])
        }));
        let pull =
            |&a: &usize| -known.iter().map(|&b| entry(a, b) * z[b].clamp(-10.0, 10.0)).sum::<f64>();
        let mut means: Vec<f64> = gaps.iter().map(pull).collect();
        factor.solve(&mut means);

        // Each gap takes the same quantiles of a Gaussian, in an order of its own.
        const QUANTILES: [f64; DRAWS / 2] = [0.08, 0.24, 0.41, 0.59, 0.79, 1.03, 1.34, 1.97];
        let rng = &mut random_stream(0, 0);
        let mut noise = vec![vec![0.0; gaps.len()]; DRAWS / 2];
        for gap in 0..gaps.len() {
            let mut order = [0.0; DRAWS / 2];
            for (pair, quantile) in QUANTILES.into_iter().enumerate() {
                let other = rng.random_range(0..=pair);
                order[pair] = order[other];
                order[other] = if rng.random() { quantile } else { -quantile };
            }
            noise.iter_mut().zip(order).for_each(|(noise, quantile)| noise[gap] = quantile);
        }
        for (pair, noise) in copies.chunks_exact_mut(2 * width).zip(&mut noise) {
            factor.solve_upper(noise);
            for ((&k, mean), noise) in gaps.iter().zip(&means).zip(noise.iter()) {
                let (j, centre, deviation) = self.columns[k];
                pair[j] = centre + deviation * (mean + noise);
                pair[width + j] = centre + deviation * (mean - noise);
            }
        }
    }
}
