//! The check for components whose spectra are too alike to separate.

use treewise_linalg::internal::pairs;
use treewise_tca::Contrast;

use crate::contrast::Stationary;
use crate::{Matrix, Separation, Warning};

/// The components of `model`, which are `w` times the white data, that have no strong edge and
/// whose spectrum differs from that of another such by no more than chance.
pub(crate) fn alike_spectra(
    contrast: &Stationary<'_>,
    w: &Matrix,
    model: &Separation,
) -> Option<Warning> {
    let (state, size) = (contrast.state(w), w.rows());
    let (least, frequencies) =
        (contrast.edge_penalty(&state, 0), contrast.bins.counts.iter().sum::<f64>());
    let is_free =
        |u: usize| model.forest().neighbours(u).all(|v| model.dependence()[(u, v)] < 1.5 * least);
    let free: Vec<usize> = (0..size).filter(|&u| is_free(u)).collect();
    // For equal spectra the statistic is χ², with a degree of freedom for each independent band.
    // The search adds about one for each component that it could mix in.
    let freedom = frequencies / contrast.ordinates + free.len() as f64;
    let is_alike = |&(u, v): &(usize, usize)| {
        0.5 * frequencies * contrast.curvature(&state, u, v)
            < freedom + 5.0 * (2.0 * freedom).sqrt()
    };
    let alike = pairs(free.len()).map(|(a, b)| (free[a], free[b])).filter(is_alike);
    let mut components: Vec<usize> = alike.flat_map(<[usize; 2]>::from).collect();
    components.sort_unstable();
    components.dedup();
    (!components.is_empty()).then_some(Warning::AlikeSpectra { components })
}
