//! A second start for a TCA that left the hum of the mains spread over its components.

use treewise_core::Samples;
use treewise_core::internal::map_items;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{add_scaled, covariance};
use treewise_prepare::internal::Filter;
use treewise_scalp::internal::{MAINS, gather_hum};
use treewise_tca::Separation;

use crate::spec::{Method, Spec};

/// The most rows that are looked at. Hum is steady, so the first ones serve.
const MOST_ROWS: usize = 1 << 13;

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
    let mut first = Matrix::zeros(rows, x.columns());
    x.copy_rows(0, first.as_mut_slice());
    let components = model.transform(first.samples()).ok()?;
    let (count, whole) = (components.columns(), covariance(components.samples()));
    let maps = map_items(MAINS, 1, |mains| {
        let notch = Filter::default().notch(mains, rate).ok()?;
        let rest = notch.apply_to_rows(components.as_slice().to_vec(), count, &lengths).ok()?;
        let mut hum = components.clone();
        add_scaled(hum.as_mut_slice(), -1.0, &rest);
        gather_hum(&whole, &covariance(hum.samples()))
    });
    let start = &maps.into_iter().flatten().next()? * model.unmixing();
    Some(spec.clone().start_unmixing((0..count).map(|u| start.row(u))))
}
