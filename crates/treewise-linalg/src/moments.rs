//! The passes over a table that whitening needs: sums, spreads and the covariance.

use std::ops::Range;

use faer::MatRef;
use treewise_core::Samples;
use treewise_core::internal::ordered_sum;

use crate::Matrix;
use crate::affine::centred_rows;
use crate::matmul::add_gram;
use crate::matrix::add_scaled;
use crate::signals::BLOCK;

const TASK_ROWS: usize = 8 * BLOCK;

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

/// The sum of each column less its `centre`, and the column's farthest distance from that centre.
pub(crate) fn sums_and_spreads(x: Samples<'_>, centre: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let widen = |spread: &mut [f64], row: &[f64]| {
        spread.iter_mut().zip(row).for_each(|(spread, value)| *spread = spread.max(value.abs()));
    };
    let part = |range| {
        let (mut sum, mut spread) = (vec![0.0; centre.len()], vec![0.0; centre.len()]);
        for_centred_blocks(x, centre, range, |rows| {
            for row in rows.chunks_exact(centre.len()) {
                add_scaled(&mut sum, 1.0, row);
                widen(&mut spread, row);
            }
        });
        (sum, spread)
    };
    ordered_sum(x.rows(), TASK_ROWS, part, |all, (sum, spread)| {
        add_scaled(&mut all.0, 1.0, &sum);
        widen(&mut all.1, &spread);
    })
}

/// The covariance of the columns of `x`.
pub fn covariance(x: Samples<'_>) -> Matrix {
    let (sums, _) = sums_and_spreads(x, &vec![0.0; x.columns()]);
    let mean = Vec::from_iter(sums.iter().map(|sum| sum / x.rows() as f64));
    let lower = lower_covariance(x, &mean);
    Matrix::from_fn(x.columns(), x.columns(), |u, v| lower[(u.max(v), u.min(v))])
}

/// The lower triangle of the covariance.
pub(crate) fn lower_covariance(x: Samples<'_>, mean: &[f64]) -> Matrix {
    let (width, weight) = (x.columns(), (x.rows() as f64).recip());
    let part = |range| {
        let mut sum = Matrix::zeros(width, width);
        for_centred_blocks(x, mean, range, |rows| {
            let rows = MatRef::from_row_major_slice(rows, rows.len() / width, width);
            add_gram(sum.view_mut(), rows, weight);
        });
        sum
    };
    ordered_sum(x.rows(), TASK_ROWS, part, |all, part| {
        add_scaled(all.as_mut_slice(), 1.0, part.as_slice())
    })
}
