//! What chance alone makes of independent series: edges, and differences between spectra.

use std::f64::consts::TAU;

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{map_indices, pairs};
use treewise_tca::Contrast;

use crate::bins::TAPER_VARIANCE;
use crate::contrast::{FLOOR, Stationary};
use crate::window::{LEAST_INCOHERENCE, information_bias};
use crate::{Matrix, Separation, Warning};

const DRAWS: usize = 96;
/// Deviations above chance that make an edge.
const MARGIN: f64 = 4.0;
/// Keeps these draws apart from the search's own random streams.
const FIRST_TASK: u64 = 1 << 62;

/// A penalty that the pair term stays under for independent components with these binned `powers`.
///
/// Each draw keeps two components' periodograms and gives their product random phases. So it knows
/// that a steep spectrum, or a line, leaves a window few frequencies that count.
pub(crate) fn calibrated_penalty(contrast: &Stationary<'_>, powers: &[Vec<f64>], seed: u64) -> f64 {
    let (size, counts) = (powers.len(), &contrast.bins.counts);
    let scores = map_indices(DRAWS, 8, |draw| {
        let mut rng = random_stream(seed, FIRST_TASK + draw as u64);
        let u = rng.random_range(0..size);
        let v = (u + rng.random_range(1..size.max(2))) % size;
        let mut bins = Matrix::zeros(4, counts.len());
        for (bin, count) in counts.iter().enumerate() {
            // The squared coherence of n independent pairs of frequencies is Beta(1, n - 1).
            let spare = (count / TAPER_VARIANCE - 1.0).max(0.0);
            let coherence = 1.0 - rng.random::<f64>().powf(spare.recip());
            let (f, g) = (powers[u][bin].max(0.0), powers[v][bin].max(0.0));
            let (radius, (sin, cos)) =
                ((f * g * coherence).sqrt(), (TAU * rng.random::<f64>()).sin_cos());
            [f, g, radius * cos, radius * sin]
                .into_iter()
                .enumerate()
                .for_each(|(k, value)| bins[(k, bin)] = value);
        }
        let [own, mirrored] = contrast.sampler.each_ref().map(|side| &bins * side);
        let left = |band: usize| {
            let [f, g, real] = [0, 1, 2].map(|k| own[(k, band)] + mirrored[(k, band)]);
            let cross = real.powi(2) + (own[(3, band)] - mirrored[(3, band)]).powi(2);
            (1.0 - cross / ((f + FLOOR) * (g + FLOOR))).max(LEAST_INCOHERENCE).ln()
        };
        -0.5 * (0..contrast.bands).map(left).sum::<f64>() / contrast.bands as f64
    });
    let mean = scores.iter().sum::<f64>() / DRAWS as f64;
    let spread =
        (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / DRAWS as f64).sqrt();
    // The search can turn a pair in any of its directions to make it look more dependent.
    let inflation = size as f64 / (2.0 * counts.iter().sum::<f64>());
    mean - information_bias(contrast.ordinates) + MARGIN * spread + inflation
}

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
