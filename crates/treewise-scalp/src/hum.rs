//! Gathering hum that a separation left spread over many components.
//!
//! A little of a sinusoid hardly changes a component's density, so a search by densities can stop with
//! one spread thin. Its spectrum still shows the direction that holds it.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{add_scaled, dot, symmetric_eigen};

/// The share of its variance from which a direction is nothing but hum.
const PURE: f64 = 0.9;
/// A hum has a sine and a cosine.
const PHASES: usize = 2;

fn transformed(map: &Matrix, covariance: &Matrix) -> Matrix {
    &(map * covariance) * &map.transpose()
}

/// The weights of a combination of unit variance that is pure hum, among the components that are not.
fn hidden_direction(whole: &Matrix, hum: &Matrix) -> Option<Vec<f64>> {
    let mixed = Vec::from_iter((0..whole.rows()).filter(|&u| hum[(u, u)] < PURE * whole[(u, u)]));
    let chosen = (mixed.len() > 1).then(|| Matrix::identity(whole.rows()).select_rows(&mixed))?;
    let (variances, axes) = symmetric_eigen(&transformed(&chosen, whole))?;
    let white =
        &Matrix::from_fn(mixed.len(), mixed.len(), |k, u| axes[(k, u)] / variances[k].sqrt())
            * &chosen;
    let (shares, directions) = symmetric_eigen(&transformed(&white, hum))?;
    (shares[0] > PURE).then(|| (&directions * &white).row(0).to_vec())
}

/// The map from the components to new ones, in which any pure hum has components of its own. It is
/// `None` if that is so already. The covariances are those of the `whole` components, and of the
/// parts of them that are at the frequency of the `hum`.
pub fn gather_hum(whole: &Matrix, hum: &Matrix) -> Option<Matrix> {
    let (size, mut gathered) = (whole.rows(), None::<Matrix>);
    for _ in 0..PHASES {
        let mut map = gathered.clone().unwrap_or_else(|| Matrix::identity(size));
        let covariance = transformed(&map, whole);
        let Some(weights) = hidden_direction(&covariance, &transformed(&map, hum)) else { break };
        // The reflection that swaps it with the component most like it moves the others least.
        let loading = |u: usize| dot(covariance.row(u), &weights) / covariance[(u, u)].sqrt();
        let nearest = (0..size).max_by(|&a, &b| loading(a).abs().total_cmp(&loading(b).abs()))?;
        let scale = covariance[(nearest, nearest)].sqrt().copysign(loading(nearest));
        let normal = Matrix::from_fn(1, size, |_, u| f64::from(u == nearest) - scale * weights[u]);
        let (overlaps, in_old) = (&normal * &covariance, &normal * &map);
        let variance = dot(overlaps.row(0), normal.row(0));
        for u in 0..size {
            add_scaled(map.row_mut(u), -2.0 * overlaps[(0, u)] / variance, in_old.row(0));
        }
        gathered = Some(map);
    }
    gathered.filter(|map| map.as_slice().iter().all(|weight| weight.is_finite()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_hum_gets_one_component_and_the_rest_stay_white() {
        let (whole, spread) = (Matrix::identity(4), [0.1, -0.7, 0.5, 0.5]);
        let hum = Matrix::from_fn(4, 4, |u, v| 0.98 * spread[u] * spread[v]);
        let map = gather_hum(&whole, &hum).unwrap();
        let (whole, hum) = (transformed(&map, &whole), transformed(&map, &hum));
        for (u, v) in (0..16).map(|k| (k / 4, k % 4)) {
            assert!((whole[(u, v)] - f64::from(u == v)).abs() < 1e-9);
            assert!((hum[(u, v)] - 0.98 * f64::from((u, v) == (1, 1))).abs() < 1e-9);
        }
        assert_eq!(gather_hum(&whole, &hum), None);
    }
}
