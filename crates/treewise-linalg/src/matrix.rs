//! A dense matrix of `f64`, stored row by row.

use std::ops::{Index, IndexMut, Mul};

use faer::{MatMut, MatRef};
use treewise_core::internal::map_items;
use treewise_core::{DataError, Samples};

use crate::matmul::multiply;

/// A dense matrix of `f64`, stored row by row and indexed by `[(row, column)]`.
///
/// As with slices, an index outside the matrix panics, and so does a product of mismatched shapes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix {
    values: Vec<f64>,
    rows: usize,
    columns: usize,
}

impl Matrix {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { values: vec![0.0; rows * columns], rows, columns }
    }

    /// The identity matrix.
    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |i, j| f64::from(i == j))
    }

    /// Calls `entry(row, column)` for each entry, row by row.
    pub fn from_fn(
        rows: usize,
        columns: usize,
        mut entry: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        let mut values = Vec::with_capacity(rows * columns);
        for i in 0..rows {
            values.extend((0..columns).map(|j| entry(i, j)));
        }
        Self { values, rows, columns }
    }

    /// Takes `values` as one row after another.
    pub fn from_vec(values: Vec<f64>, rows: usize, columns: usize) -> Result<Self, DataError> {
        Samples::row_major(&values, rows, columns)?;
        Ok(Self { values, rows, columns })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// One row, to change.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.columns..][..self.columns]
    }

    /// All entries, row by row.
    pub fn as_slice(&self) -> &[f64] {
        &self.values
    }

    /// All entries, row by row, to change.
    pub fn as_mut_slice(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// Gives up the entries, row by row.
    pub fn into_vec(self) -> Vec<f64> {
        self.values
    }

    /// The matrix as data to fit or transform, with a sample in each row.
    pub fn samples(&self) -> Samples<'_> {
        Samples::row_major(&self.values, self.rows, self.columns)
            .expect("the shape is an invariant")
    }

    /// The transpose.
    #[must_use]
    pub fn transpose(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    /// The listed rows, in the order listed.
    #[must_use]
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let values = rows.iter().flat_map(|&i| self.row(i)).copied().collect();
        Self { values, rows: rows.len(), columns: self.columns }
    }

    pub(crate) fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.rows, self.columns)
    }

    pub(crate) fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_row_major_slice_mut(&mut self.values, self.rows, self.columns)
    }

    pub(crate) fn from_view(view: MatRef<'_, f64>) -> Self {
        Self::from_fn(view.nrows(), view.ncols(), |i, j| view[(i, j)])
    }

    pub(crate) fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Self {
        let mut out = Self::zeros(left.nrows(), right.ncols());
        multiply(out.view_mut(), left, right);
        out
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.row(row)[column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.row_mut(row)[column]
    }
}

impl Mul for &Matrix {
    type Output = Matrix;

    fn mul(self, right: &Matrix) -> Matrix {
        Matrix::product(self.view(), right.view())
    }
}

#[cfg(feature = "faer-0_24")]
impl From<MatRef<'_, f64>> for Matrix {
    fn from(view: MatRef<'_, f64>) -> Self {
        Self::from_view(view)
    }
}

#[cfg(feature = "faer-0_24")]
impl<'a> From<&'a Matrix> for MatRef<'a, f64> {
    fn from(matrix: &'a Matrix) -> Self {
        matrix.view()
    }
}

/// `left` times `right`, in bands of rows on all threads if the product is large.
pub fn threaded_product(left: &Matrix, right: &Matrix) -> Matrix {
    const BAND: usize = 32;
    const LEAST_WORK: usize = 1 << 20;
    if left.values.len() * right.columns < LEAST_WORK {
        return left * right;
    }
    let mut product = Matrix::zeros(left.rows, right.columns);
    map_items(product.values.chunks_mut(BAND * right.columns).enumerate(), 1, |(k, out)| {
        let rows = out.len() / right.columns;
        let out = MatMut::from_row_major_slice_mut(out, rows, right.columns);
        multiply(out, left.view().subrows(k * BAND, rows), right.view());
    });
    product
}

/// The inner product of two short vectors.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Four sums, since one would wait on each addition in turn.
    let ((a_body, a_tail), (b_body, b_tail)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a_body.iter().zip(b_body) {
        sums = std::array::from_fn(|k| sums[k] + a[k] * b[k]);
    }
    a_tail.iter().zip(b_tail).map(|(a, b)| a * b).chain(sums).sum()
}

/// Adds `factor` times `x` to `sum`.
#[inline]
pub fn add_scaled(sum: &mut [f64], factor: f64, x: &[f64]) {
    for (sum, x) in sum.iter_mut().zip(x) {
        *sum += factor * x;
    }
}

/// Scales `x` to unit length.
pub fn normalise(x: &mut [f64]) {
    let scale = dot(x, x).sqrt().recip();
    x.iter_mut().for_each(|x| *x *= scale);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threaded_product_matches_a_plain_loop() {
        let left = Matrix::from_fn(131, 90, |i, k| (i + 3 * k) as f64);
        let right = Matrix::from_fn(90, 101, |k, j| (k * j % 7) as f64);
        let entry = |i, j| (0..90).map(|k| left[(i, k)] * right[(k, j)]).sum();
        assert_eq!(threaded_product(&left, &right), Matrix::from_fn(131, 101, entry));
    }
}
