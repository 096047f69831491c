//! The random draws that the generators share.

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::{Rng, random_stream};
use treewise_linalg::Matrix;

/// A stream that differs with the seed and with the kind and shape of the problem.
pub(crate) fn stream(seed: u64, shape: impl IntoIterator<Item = usize>) -> Rng {
    let mix = |task: u64, part: usize| task.wrapping_mul(1009).wrapping_add(part as u64);
    random_stream(seed, shape.into_iter().fold(0, mix))
}

pub(crate) fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

pub(crate) fn normal_matrix(rows: usize, columns: usize, deviation: f64, rng: &mut Rng) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| deviation * normal(rng))
}

/// An index drawn in proportion to `weights`.
pub(crate) fn choose(weights: [f64; 3], rng: &mut Rng) -> usize {
    let point = rng.random::<f64>() * weights.iter().sum::<f64>();
    usize::from(point > weights[0]) + usize::from(point > weights[0] + weights[1])
}
