//! Loops over the pairs of some things.

use treewise_core::internal::map_indices;

use crate::Matrix;

/// A symmetric matrix with a zero diagonal, from `entry(u, v)` for u < v.
pub fn map_pairs(size: usize, entry: impl Fn(usize, usize) -> f64 + Sync) -> Matrix {
    let pairs: Vec<_> = pairs(size).collect();
    let mut matrix = Matrix::zeros(size, size);
    for (&(u, v), value) in
        pairs.iter().zip(map_indices(pairs.len(), 8, |k| entry(pairs[k].0, pairs[k].1)))
    {
        (matrix[(u, v)], matrix[(v, u)]) = (value, value);
    }
    matrix
}

/// Every (u, v) with u < v < `size`, in ascending order.
pub fn pairs(size: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..size).flat_map(move |u| (u + 1..size).map(move |v| (u, v)))
}
