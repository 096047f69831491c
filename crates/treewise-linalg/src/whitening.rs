//! Whitening in the data's true rank, whatever the units of its columns.

use std::ops::Range;

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatRef, Par};
use treewise_core::{DataError, Samples};

use crate::Matrix;
use crate::affine::{centred_rows, map_rows};
use crate::decompose::symmetric_eigen;
use crate::matrix::add_scaled;
use crate::parallel::ordered_sum;
use crate::rounding::rounding_noise;
use crate::signals::BLOCK;

/// Below this variance a direction of the standardised data is always rounding error. It is what
/// six digits leave, even once a change of units has hidden them.
const EMPTY_VARIANCE: f64 = 1e-10;
/// Above this variance a direction always counts, so that coarse data such as counts keeps its rank.
const REAL_VARIANCE: f64 = 1e-4;
/// In between, a direction must have this many times the variance that rounding would give it.
const ROUNDING_MARGIN: f64 = 4.0;
/// Columns must vary by more than the reciprocal of this, and less than it, for weights to be finite.
const EXTREME: f64 = 1e150;
const TASK_ROWS: usize = 8 * BLOCK;

/// Why data cannot be whitened.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum WhiteningError {
    /// The data is empty or not finite.
    #[error(transparent)]
    Data(#[from] DataError),
    /// No column varies.
    #[error("every column is constant; give at least two rows that differ")]
    Constant,
    /// A column's values are too large or too close together to compute with.
    #[error("column {column} is on a scale beyond 1e±150; change its units")]
    Scale {
        /// The column, from 0.
        column: usize,
    },
    /// More components were asked for than the data has, or none.
    #[error("cannot take {components} components from data of rank {rank}; ask for 1 to {rank}")]
    Components {
        /// Components asked for.
        components: usize,
        /// The rank of the data.
        rank: usize,
    },
}

/// A linear map of centred data to uncorrelated components of unit variance.
///
/// The components are the principal ones of the standardised columns, largest first, so that
/// units do not matter. Constant columns get zero weight. Directions that hold only rounding error
/// are left out. Variances divide by the number of rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Whitening {
    mean: Vec<f64>,
    deviation: Vec<f64>,
    forward: Matrix,
    backward: Matrix,
    rank: usize,
}

impl Whitening {
    /// Finds the map for `x`, with as many components as its rank.
    pub fn fit(x: Samples<'_>) -> Result<Self, WhiteningError> {
        if x.rows() == 0 || x.columns() == 0 {
            return Err(DataError::Empty.into());
        }
        let (mean, spread) = means_and_spreads(x)?;
        let covariance = covariance(x, &mean);
        let varying: Vec<usize> = (0..x.columns()).filter(|&j| spread[j] > 0.0).collect();
        let mut deviation = vec![0.0; x.columns()];
        varying.iter().for_each(|&j| deviation[j] = covariance[(j, j)].sqrt());
        let correlation = Matrix::from_fn(varying.len(), varying.len(), |a, b| {
            let (i, j) = (varying[a.max(b)], varying[a.min(b)]);
            covariance[(i, j)] / deviation[i] / deviation[j]
        });
        let eigen = if varying.is_empty() { None } else { symmetric_eigen(&correlation) };
        let (variances, directions) = eigen.ok_or(WhiteningError::Constant)?;

        let noise: Vec<f64> =
            varying.iter().map(|&j| rounding_noise(x, j) / deviation[j]).collect();
        let is_real = |&k: &usize| {
            let rounding: f64 =
                directions.row(k).iter().zip(&noise).map(|(v, e)| (v * e).powi(2)).sum();
            variances[k] > (ROUNDING_MARGIN * rounding).clamp(EMPTY_VARIANCE, REAL_VARIANCE)
        };
        let kept: Vec<usize> = (0..varying.len()).filter(is_real).collect();

        let mut forward = Matrix::zeros(kept.len(), x.columns());
        let mut backward = Matrix::zeros(x.columns(), kept.len());
        for (row, &k) in kept.iter().enumerate() {
            let direction = directions.row(k);
            let largest = direction.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
            let size = variances[k].sqrt().copysign(largest.unwrap_or(1.0));
            for (&j, weight) in varying.iter().zip(direction) {
                forward[(row, j)] = weight / (size * deviation[j]);
                backward[(j, row)] = weight * size * deviation[j];
            }
        }
        Ok(Self { mean, deviation, forward, backward, rank: kept.len() })
    }

    /// Keeps only the first `components` components.
    pub fn truncated(self, components: usize) -> Result<Self, WhiteningError> {
        if !(1..=self.forward.rows()).contains(&components) {
            return Err(WhiteningError::Components { components, rank: self.forward.rows() });
        }
        let forward = Matrix::from_fn(components, self.mean.len(), |i, j| self.forward[(i, j)]);
        let backward = Matrix::from_fn(self.mean.len(), components, |i, j| self.backward[(i, j)]);
        Ok(Self { forward, backward, ..self })
    }

    /// The number of directions in which the data really varies.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The mean of each column.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The standard deviation of each column. It is exactly 0 for a constant one.
    pub fn deviation(&self) -> &[f64] {
        &self.deviation
    }

    /// The map from centred data to components: components by columns.
    pub fn forward(&self) -> &Matrix {
        &self.forward
    }

    /// The map from components back to centred data: columns by components.
    pub fn backward(&self) -> &Matrix {
        &self.backward
    }

    /// The components of each row of `x`.
    pub fn transform(&self, x: Samples<'_>) -> Result<Matrix, DataError> {
        x.check_width(self.mean.len())?;
        Ok(map_rows(x, &self.mean, &self.forward))
    }
}

/// Calls `visit` on each block of `range`, as rows less `centre`.
fn for_centred_blocks(
    x: Samples<'_>,
    centre: &[f64],
    range: Range<usize>,
    mut visit: impl FnMut(&[f64]),
) {
    let mut scratch = vec![0.0; BLOCK.min(range.len()) * x.columns()];
    for first in range.clone().step_by(BLOCK) {
        let rows = &mut scratch[..BLOCK.min(range.end - first) * x.columns()];
        centred_rows(x, centre, first, rows);
        visit(rows);
    }
}

/// Each column's mean, and its farthest distance from its first value, or 0 if it is constant.
fn means_and_spreads(x: Samples<'_>) -> Result<(Vec<f64>, Vec<f64>), WhiteningError> {
    let first: Vec<f64> = (0..x.columns()).map(|j| x.get(0, j)).collect();
    let widen = |spread: &mut [f64], row: &[f64]| {
        spread.iter_mut().zip(row).for_each(|(spread, value)| *spread = spread.max(value.abs()));
    };
    let part = |range| {
        let (mut sum, mut spread) = (vec![0.0; first.len()], vec![0.0; first.len()]);
        for_centred_blocks(x, &first, range, |rows| {
            for row in rows.chunks_exact(first.len()) {
                add_scaled(&mut sum, 1.0, row);
                widen(&mut spread, row);
            }
        });
        (sum, spread)
    };
    let (sum, mut spread) = ordered_sum(x.rows(), TASK_ROWS, part, |all, (sum, spread)| {
        add_scaled(&mut all.0, 1.0, &sum);
        widen(&mut all.1, &spread);
    });
    // Any value that is not finite spoils its sum, which saves a pass to look for one.
    if !sum.iter().all(|sum| sum.is_finite()) {
        x.check_finite()?;
    }
    for (column, spread) in spread.iter_mut().enumerate() {
        // Arithmetic leaves a constant varying in its last bits.
        if *spread <= 4.0 * f64::EPSILON * first[column].abs() {
            *spread = 0.0;
        } else if !(EXTREME.recip()..EXTREME).contains(spread) {
            return Err(WhiteningError::Scale { column });
        }
    }
    let mean = first.iter().zip(sum).map(|(first, sum)| first + sum / x.rows() as f64).collect();
    Ok((mean, spread))
}

/// The lower triangle of the covariance.
fn covariance(x: Samples<'_>, mean: &[f64]) -> Matrix {
    use BlockStructure::{Rectangular, TriangularUpper};
    let (width, weight) = (x.columns(), (x.rows() as f64).recip());
    let part = |range| {
        let mut sum = Matrix::zeros(width, width);
        for_centred_blocks(x, mean, range, |rows| {
            let rows = MatRef::from_row_major_slice(rows, rows.len() / width, width);
            let (out, left) = (sum.view_mut().transpose_mut(), rows.transpose());
            matmul(
                out,
                TriangularUpper,
                Accum::Add,
                left,
                Rectangular,
                rows,
                Rectangular,
                weight,
                Par::Seq,
            );
        });
        sum
    };
    ordered_sum(x.rows(), TASK_ROWS, part, |all, part| {
        add_scaled(all.as_mut_slice(), 1.0, part.as_slice())
    })
}
