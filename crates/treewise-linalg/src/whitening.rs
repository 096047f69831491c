//! Whitening in the data's true rank, whatever the units of its columns.

use treewise_core::{DataError, Samples};

use crate::Matrix;
use crate::affine::map_rows;
use crate::leading::is_worthwhile;
use crate::moments::sums_and_spreads;
use crate::principal::{Columns, Principal};

/// Columns must vary by more than the reciprocal of this, and less than it, for weights to be finite.
const EXTREME: f64 = 1e150;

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
    /// No direction varies by more than its rounding error.
    #[error("the data varies by no more than its own resolution; record it with a higher gain")]
    OnlyRounding,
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
        whiten(x, &[], None)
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

    /// The standard deviation of each column, which is exactly 0 for a constant one.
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

/// As [`Whitening::fit`], keeping so many `components` if they are given.
///
/// `resolution` is empty, or has the step to which each column was rounded, or 0 where that is not
/// known. A few components of many columns are found without finding the others.
pub fn whiten(
    x: Samples<'_>,
    resolution: &[f64],
    components: Option<usize>,
) -> Result<Whitening, WhiteningError> {
    if x.rows() == 0 || x.columns() == 0 {
        return Err(DataError::Empty.into());
    }
    let (mean, spread) = means_and_spreads(x)?;
    let varying: Vec<usize> = (0..x.columns()).filter(|&j| spread[j] > 0.0).collect();
    let columns = Columns { x, mean: &mean, varying: &varying, resolution };
    let principal = match components.filter(|&count| is_worthwhile(varying.len(), count)) {
        _ if varying.is_empty() => None,
        Some(count) if x.rows() < varying.len() => columns.leading_from_rows(count),
        Some(count) => columns.leading_from_correlation(count),
        None => columns.all_directions(),
    };
    let Principal { deviations, variances, directions, rank } =
        principal.ok_or(WhiteningError::Constant)?;
    if rank == 0 {
        return Err(WhiteningError::OnlyRounding);
    }
    if let Some(components) = components.filter(|count| !(1..=rank).contains(count)) {
        return Err(WhiteningError::Components { components, rank });
    }

    let mut deviation = vec![0.0; x.columns()];
    varying.iter().zip(deviations).for_each(|(&j, of_column)| deviation[j] = of_column);
    let mut forward = Matrix::zeros(variances.len(), x.columns());
    let mut backward = Matrix::zeros(x.columns(), variances.len());
    for (k, variance) in variances.iter().enumerate() {
        let direction = directions.row(k);
        let largest = direction.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
        let size = variance.sqrt().copysign(largest.unwrap_or(1.0));
        for (&j, weight) in varying.iter().zip(direction) {
            forward[(k, j)] = weight / (size * deviation[j]);
            backward[(j, k)] = weight * size * deviation[j];
        }
    }
    Whitening { mean, deviation, forward, backward, rank }.truncated(components.unwrap_or(rank))
}

/// Each column's mean, and its farthest distance from its first value, or 0 if it is constant.
fn means_and_spreads(x: Samples<'_>) -> Result<(Vec<f64>, Vec<f64>), WhiteningError> {
    let first: Vec<f64> = (0..x.columns()).map(|j| x.get(0, j)).collect();
    let (sum, mut spread) = sums_and_spreads(x, &first);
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
