//! The edge penalty, from the scores of pairs of series that are independent by construction.

use std::f64::consts::TAU;

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::map_indices;

use crate::Matrix;
use crate::bins::{Bins, FLOOR, TAPER_VARIANCE};
use crate::window::{LEAST_INCOHERENCE, information_bias};

const DRAWS: usize = 96;
/// Deviations above chance that make an edge.
const MARGIN: f64 = 4.0;
/// Keeps these draws apart from the search's own random streams.
const FIRST_TASK: u64 = 1 << 62;

/// A penalty that the pair term stays under for independent components with these binned `powers`.
///
/// Each draw keeps two components' periodograms and gives their product random phases. The penalty
/// is therefore higher where a steep spectrum, or a line, leaves a window few frequencies that count.
/// `sampler` and `ordinates` are those of the window.
pub(crate) fn calibrated_penalty(
    bins: &Bins,
    sampler: &[Matrix; 2],
    ordinates: f64,
    powers: &[Vec<f64>],
    seed: u64,
) -> f64 {
    let (size, counts, bands) = (powers.len(), &bins.counts, sampler[0].columns());
    let scores = map_indices(DRAWS, 8, |draw| {
        let mut rng = random_stream(seed, FIRST_TASK + draw as u64);
        let u = rng.random_range(0..size);
        let v = (u + rng.random_range(1..size.max(2))) % size;
        let mut drawn = Matrix::zeros(4, counts.len());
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
                .for_each(|(k, value)| drawn[(k, bin)] = value);
        }
        let [direct, mirrored] = sampler.each_ref().map(|side| &drawn * side);
        let log_incoherence = |band: usize| {
            let [f, g, real] = [0, 1, 2].map(|k| direct[(k, band)] + mirrored[(k, band)]);
            let cross = real.powi(2) + (direct[(3, band)] - mirrored[(3, band)]).powi(2);
            (1.0 - cross / ((f + FLOOR) * (g + FLOOR))).max(LEAST_INCOHERENCE).ln()
        };
        -0.5 * (0..bands).map(log_incoherence).sum::<f64>() / bands as f64
    });
    let mean = scores.iter().sum::<f64>() / DRAWS as f64;
    let spread =
        (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / DRAWS as f64).sqrt();
    // The search can turn a pair in any of its directions to make it look more dependent.
    let inflation = size as f64 / (2.0 * counts.iter().sum::<f64>());
    mean - information_bias(ordinates) + MARGIN * spread + inflation
}
