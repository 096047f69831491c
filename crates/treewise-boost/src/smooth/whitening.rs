//! Whitening a network's inputs, without which it learns little from columns that are nearly collinear.

use treewise_core::internal::map_items;
use treewise_linalg::Matrix;
use treewise_linalg::internal::symmetric_eigen;

use super::linear::add_scaled;

/// The most rows that the covariance is taken from.
const SAMPLED_ROWS: usize = 20_000;

/// A symmetric map of the first `count` columns of rows.
pub(crate) struct Whitening {
    matrix: Vec<f32>,
    count: usize,
}

impl Whitening {
    /// The map that gives about unit variance to each direction of the `rows`, of this `width`, whose
    /// variance is above `least`. Weaker directions shrink, so new rows that stray in them do no harm.
    pub(super) fn new(rows: &[f32], width: usize, count: usize, least: f64) -> Option<Self> {
        let total = rows.len() / width;
        let stride = total.div_ceil(SAMPLED_ROWS);
        let x = Matrix::from_fn(count, total / stride, |j, i| rows[i * stride * width + j].into());
        let (sums, directions) = symmetric_eigen(&(&x * &x.transpose()))?;
        let factor = |k: usize| {
            let variance = sums[k].max(0.0) / x.columns() as f64;
            variance.sqrt() * (1.0 + least) / (variance + least)
        };
        let scaled = Matrix::from_fn(count, count, |k, j| factor(k) * directions[(k, j)]);
        let matrix = &directions.transpose() * &scaled;
        Some(Self { matrix: matrix.as_slice().iter().map(|&value| value as f32).collect(), count })
    }

    /// Maps each of the `rows`, which have this `width`.
    pub(super) fn map_rows(&self, rows: &mut [f32], width: usize) {
        map_items(rows.chunks_mut(256 * width), 1, |block| {
            let mut given = vec![0.0; self.count];
            for row in block.chunks_exact_mut(width).map(|row| &mut row[..self.count]) {
                given.copy_from_slice(row);
                row.fill(0.0);
                let terms = given.iter().zip(self.matrix.chunks_exact(self.count));
                terms.for_each(|(&value, column)| add_scaled(row, value, column));
            }
        });
    }

    /// Turns a `layer` on mapped rows into one on the rows themselves. It has so many `units`.
    pub(super) fn absorb_into(&self, layer: &mut [f32], units: usize) {
        let given = layer[..self.count * units].to_vec();
        for (row, factors) in
            layer.chunks_exact_mut(units).zip(self.matrix.chunks_exact(self.count))
        {
            row.fill(0.0);
            let terms = factors.iter().zip(given.chunks_exact(units));
            terms.for_each(|(&factor, weights)| add_scaled(row, factor, weights));
        }
    }
}
