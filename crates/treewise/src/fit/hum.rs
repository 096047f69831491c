//! A second start for a TCA that left the hum of the mains spread over its components.

use treewise_core::Samples;
use treewise_linalg::Matrix;
use treewise_prepare::internal::Filter;
use treewise_scalp::internal::{MAINS, gather_hum};
use treewise_tca::Separation;

use crate::spec::{Method, Spec};

/// The most rows that are looked at. Hum is steady, so the first ones serve.
const MOST_ROWS: usize = 1 << 13;

fn covariance(x: &Matrix) -> Matrix {
    let count = x.rows() as f64;
    let means =
        Vec::from_iter((0..x.columns()).map(|u| x.samples().column(u).sum::<f64>() / count));
    let products = &x.transpose() * x;
    Matrix::from_fn(x.columns(), x.columns(), |u, v| products[(u, v)] / count - means[u] * means[v])
}

/// The `spec` with a start in which the hum has components of its own, if the `model` of `x` has it
/// spread. A fit whose start or effort is the user's is left as it is.
pub(super) fn restart(
    spec: &Spec,
    model: &Separation,
    x: Samples<'_>,
    lengths: &[usize],
    rate: f64,
) -> Option<Spec> {
    let is_steered =
        spec.start.is_some() || spec.start_unmixing.is_some() || spec.max_iterations.is_some();
    if spec.chosen_method() != Method::Tca || spec.is_for_series() || is_steered {
        return None;
    }
    let rows = x.rows().min(MOST_ROWS);
    let mut left = rows;
    let lengths = lengths.iter().map(|&length| {
        let taken = length.min(left);
        left -= taken;
        taken
    });
    let lengths = Vec::from_iter(lengths.filter(|&taken| taken > 0));
    let first = Matrix::from_fn(rows, x.columns(), |i, j| x.get(i, j));
    let components = model.transform(first.samples()).ok()?;
    let (count, whole) = (components.columns(), covariance(&components));
    let map = MAINS.into_iter().find_map(|mains| {
        let notch = Filter::default().notch(mains, rate).ok()?;
        let rest = notch.apply_to_rows(components.as_slice().to_vec(), count, &lengths).ok()?;
        let hum = Matrix::from_fn(rows, count, |i, u| components[(i, u)] - rest[i * count + u]);
        gather_hum(&whole, &covariance(&hum))
    })?;
    let start = &map * model.unmixing();
    Some(spec.clone().start_unmixing((0..count).map(|u| start.row(u))))
}
