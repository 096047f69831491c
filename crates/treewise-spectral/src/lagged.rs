//! Joint diagonalisation of lagged covariances, which is both SOBI and TDSEP.

use std::ops::Range;

use treewise_core::RunError;
use treewise_linalg::internal::{
    BLOCK, Isa, Signals, add_inner_products, joint_diagonalise, map_indices,
};
use treewise_tca::internal::Iterations;

use crate::Matrix;
use crate::series::samples_in;

/// The sum of z(t) z(t + lag)ᵀ within the segments.
fn lagged_products(white: &Signals, spans: &[Range<usize>], lag: usize) -> Matrix {
    let (size, mut sums) = (white.count(), Matrix::zeros(white.count(), white.count()));
    let mut sides = [(); 2].map(|()| Signals::zeros(size, BLOCK));
    for span in spans.iter().filter(|span| span.len() > lag) {
        for start in (span.start..span.end - lag).step_by(BLOCK) {
            let length = BLOCK.min(span.end - lag - start);
            for (side, start) in sides.iter_mut().zip([start, start + lag]) {
                for (k, out) in side.iter_mut().enumerate() {
                    out[..length].copy_from_slice(&white.get(k)[start..start + length]);
                    out[length..].fill(0.0);
                }
            }
            add_inner_products(Isa::best(), sides[0].all(), sides[1].all(), sums.as_mut_slice());
        }
    }
    sums
}

/// The rotation of `white` that leaves its covariances at `lags` most nearly diagonal.
pub(crate) fn decorrelate(
    white: &Signals,
    spans: &[Range<usize>],
    lags: &[usize],
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    let run = iterations.run;
    let sums = map_indices(lags.len(), 1, |k| {
        run.check().map(|()| lagged_products(white, spans, lags[k]))
    });
    let (sums, samples) =
        (sums.into_iter().collect::<Result<Vec<_>, _>>()?, samples_in(spans) as f64);
    let entry = |k: usize, i, j| sums[k][(i, j)].midpoint(sums[k][(j, i)]) / samples;
    iterations.diagonalise(joint_diagonalise(white.count(), lags.len(), entry), tolerance)
}
