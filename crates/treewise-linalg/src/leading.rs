//! The leading eigenvectors of a large symmetric matrix, by the block Lanczos method.

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::random_stream;

use crate::Matrix;
use crate::decompose::symmetric_eigen;
use crate::matrix::{add_scaled, dot};

/// Vectors in a block beyond those wanted, which speed up the last of the wanted ones.
const SPARE: usize = 8;
/// Only eigenvalues that all but tie need this many blocks, and among those any mixture serves.
const MOST_BLOCKS: usize = 24;
const BLOCKS_BETWEEN_TESTS: usize = 4;
/// The residual, as a share of its eigenvalue, at which an eigenvector is found.
const TOLERANCE: f64 = 1e-9;

/// Whether [`leading_eigen`] is much quicker than finding all the eigenvectors.
pub(crate) fn is_worthwhile(size: usize, count: usize) -> bool {
    size > 512 && count.saturating_add(SPARE) <= size / 12
}

/// An orthonormal basis of what the rows of `block` add to the orthonormal rows of `basis`.
fn new_directions(mut block: Matrix, basis: &Matrix) -> Matrix {
    // The first pass leaves rounding error in the old directions. A row that the second pass
    // shrinks by half was nothing but that error.
    for shortest in [0.0, 0.5] {
        let known = &Matrix::product(block.view(), basis.view().transpose()) * basis;
        add_scaled(block.as_mut_slice(), -1.0, known.as_slice());
        let (size, mut kept) = (block.columns(), Vec::new());
        for k in 0..block.rows() {
            let (earlier, rest) = block.as_mut_slice().split_at_mut(k * size);
            let row = &mut rest[..size];
            for other in kept.iter().map(|&j| &earlier[j * size..][..size]) {
                add_scaled(row, -dot(row, other), other);
            }
            let length = dot(row, row).sqrt();
            if length > shortest {
                row.iter_mut().for_each(|entry| *entry /= length);
                kept.push(k);
            }
        }
        block = block.select_rows(&kept);
    }
    block
}

fn stacked(top: Matrix, bottom: &Matrix) -> Matrix {
    let (rows, mut values) = (top.rows() + bottom.rows(), top.into_vec());
    values.extend(bottom.as_slice());
    Matrix::from_vec(values, rows, bottom.columns()).expect("both are equally wide")
}

/// The `count` largest eigenvalues of the positive semidefinite A of `size` rows, and their
/// eigenvectors as rows. `apply` multiplies a block of rows by A.
///
/// The vectors V are orthonormal and V A Vᵀ is diagonal, even where they are not yet eigenvectors.
pub(crate) fn leading_eigen(
    size: usize,
    count: usize,
    apply: impl Fn(&Matrix) -> Matrix,
) -> Option<(Vec<f64>, Matrix)> {
    let (width, mut rng) = (count + SPARE, random_stream(0, 0));
    let mut block = Matrix::from_fn(width, size, |_, _| rng.sample(StandardNormal));
    let (mut basis, mut images) = (Matrix::zeros(0, size), Matrix::zeros(0, size));
    let (most_blocks, wanted) = (MOST_BLOCKS.min(size / (2 * width)), Vec::from_iter(0..count));
    let mut blocks = 0;
    loop {
        let added = new_directions(block, &basis);
        block = apply(&added);
        (basis, images, blocks) = (stacked(basis, &added), stacked(images, &block), blocks + 1);
        let is_last = added.rows() == 0 || blocks >= most_blocks;
        if !is_last && blocks % BLOCKS_BETWEEN_TESTS != 0 {
            continue;
        }
        let (mut values, weights) =
            symmetric_eigen(&Matrix::product(basis.view(), images.view().transpose()))?;
        values.truncate(count);
        let weights = weights.select_rows(&wanted);
        let (vectors, mut residuals) = (&weights * &basis, &weights * &images);
        let is_found = |k: usize| {
            add_scaled(residuals.row_mut(k), -values[k], vectors.row(k));
            dot(residuals.row(k), residuals.row(k)).sqrt() <= TOLERANCE * values[k]
        };
        if is_last || (0..count).all(is_found) {
            return Some((values, vectors));
        }
    }
}
