//! Affine maps of every row of a table, blocked and threaded.

use faer::{MatMut, MatRef};
use treewise_core::Samples;
use treewise_core::internal::map_items_with;

use crate::Matrix;
use crate::matmul::multiply;
use crate::signals::{BLOCK, Signals};

/// Fills `rows` with rows of `x` from `first` on, less `centre`.
///
/// Centring comes before any product, so that a large offset costs no precision.
pub(crate) fn centred_rows(x: Samples<'_>, centre: &[f64], first: usize, rows: &mut [f64]) {
    x.copy_rows(first, rows);
    for row in rows.chunks_exact_mut(centre.len()) {
        row.iter_mut().zip(centre).for_each(|(value, centre)| *value -= centre);
    }
}

fn map_block(
    x: Samples<'_>,
    centre: &[f64],
    weights: &Matrix,
    first: usize,
    scratch: &mut Vec<f64>,
    out: MatMut<'_, f64>,
) {
    scratch.resize(out.nrows() * x.columns(), 0.0);
    centred_rows(x, centre, first, scratch);
    let rows = MatRef::from_row_major_slice(scratch, out.nrows(), x.columns());
    multiply(out, rows, weights.view().transpose());
}

/// `weights` times (row - `centre`), for each row of `x`.
pub fn map_rows(x: Samples<'_>, centre: &[f64], weights: &Matrix) -> Matrix {
    let width = weights.rows();
    let mut out = Matrix::zeros(x.rows(), width);
    let blocks = out.as_mut_slice().chunks_mut(BLOCK * width.max(1)).enumerate();
    map_items_with(blocks, 1, Vec::new, |scratch, (k, out)| {
        let rows = out.len() / width;
        let out = MatMut::from_row_major_slice_mut(out, rows, width);
        map_block(x, centre, weights, k * BLOCK, scratch, out);
    });
    out
}

/// As [`map_rows`], with a signal for each row of `weights`.
pub fn map_to_signals(x: Samples<'_>, centre: &[f64], weights: &Matrix) -> Signals {
    let mut signals = Signals::zeros(weights.rows(), x.rows());
    let all: Vec<usize> = (0..weights.rows()).collect();
    let buffers = || (Vec::new(), vec![0.0; BLOCK * all.len()]);
    let mut stretches = signals.stretches_mut(&all, BLOCK);
    map_items_with(stretches.iter_mut().enumerate(), 1, buffers, |(scratch, mapped), (k, out)| {
        let rows = BLOCK.min(x.rows() - k * BLOCK);
        let mapped = &mut mapped[..rows * all.len()];
        let view = MatMut::from_column_major_slice_mut(mapped, rows, all.len());
        map_block(x, centre, weights, k * BLOCK, scratch, view);
        for (out, column) in out.iter_mut().zip(mapped.chunks_exact(rows)) {
            out.iter_mut().zip(column).for_each(|(out, &value)| *out = value as f32);
        }
    });
    signals
}
