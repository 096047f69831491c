//! An order from the sources' direct paths to the microphones.
//!
//! A direct path is a gain and a delay for each channel. They are estimated from the mixing
//! matrices, so the places of the microphones need not be known.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::ComplexToReal;
use realfft::num_complex::Complex64;
use treewise_linalg::internal::{FourierPlanner, map_indices};

use super::Envelopes;
use super::assignment::Assignment;
use super::blocks::order_low_blocks;
use crate::Matrix;
use crate::band::{BAND, Band, BandMatrix, inner};
use crate::simd::vectorised;
use crate::spectra::Spectra;
use crate::unmixing::Unmixing;

/// Delays tried for each sample of delay.
const OVERSAMPLING: usize = 8;
/// The share of all the bins, on either side of a bin, that its envelopes are matched with.
const NEIGHBOURHOOD: f64 = 0.02;
/// Over the number of frames, the score that a source must gain to move. Few frames give noisy scores.
const INERTIA: f32 = 16.0;

/// What decides the order of a bin.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Evidence {
    Directions,
    DirectionsAndEnvelopes,
}

/// A source's direct path to one channel, relative to its path to the first.
struct Path {
    /// Negative for a channel of the opposite polarity.
    gain: f64,
    /// The delay, as a share of the window.
    delay: f64,
}

impl Path {
    /// The peak of the cross-correlation under the phase transform (Knapp and Carter 1976).
    fn fit(
        spectra: &Spectra,
        inverse: &dyn ComplexToReal<f64>,
        response: impl Fn(usize) -> Complex64,
    ) -> Self {
        let (mut phases, mut correlation) = (inverse.make_input_vec(), inverse.make_output_vec());
        let mut log_gain = 0.0;
        for (bin, phase) in phases.iter_mut().enumerate().take(spectra.bins).skip(1) {
            let (response, share) = (response(bin), f64::from(spectra.shares[bin]));
            let size = response.norm_sqr().sqrt();
            if size.is_normal() {
                *phase = response * (share / size);
                log_gain += share * size.ln();
            }
        }
        inverse.process(&mut phases, &mut correlation).expect("the end bins are zero");
        let lags = correlation.iter().enumerate();
        let (lag, peak) = lags.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or((0, &1.0));
        Self { gain: log_gain.exp().copysign(*peak), delay: lag as f64 / correlation.len() as f64 }
    }

    fn response(&self, band: usize) -> Band<f64> {
        let step = Complex64::cis(-TAU * self.delay);
        let mut value = Complex64::from_polar(self.gain, -TAU * self.delay * (band * BAND) as f64);
        let mut response = Band::ZERO;
        for bin in 0..BAND {
            response.set(bin, value);
            value *= step;
        }
        response
    }
}

/// The inverse transform that turns phases into a finely sampled cross-correlation.
fn plan_correlation(spectra: &Spectra) -> Arc<dyn ComplexToReal<f64>> {
    FourierPlanner::default().inverse(2 * (spectra.bins - 1) * OVERSAMPLING)
}

/// Sources by channels.
fn direct_paths(
    spectra: &Spectra,
    unmixing: &Unmixing,
    inverse: &dyn ComplexToReal<f64>,
) -> Vec<Path> {
    let (channels, mixing) = (spectra.channels, unmixing.mixing(spectra));
    map_indices(unmixing.sources() * channels, 1, |at| {
        let (source, channel) = (at / channels, at % channels);
        let response = |channel, bin: usize| mixing[bin / BAND][(channel, source)].at(bin % BAND);
        match channel {
            0 => Path { gain: 1.0, delay: 0.0 },
            _ => Path::fit(spectra, inverse, |bin| response(channel, bin) / response(0, bin)),
        }
    })
}

/// The samples by which each source, a row each, reaches each channel after the first.
pub(crate) fn direct_delays(spectra: &Spectra, unmixing: &Unmixing) -> Matrix {
    let paths = direct_paths(spectra, unmixing, &*plan_correlation(spectra));
    let window = 2.0 * (spectra.bins - 1) as f64;
    Matrix::from_fn(unmixing.sources(), spectra.channels, |source, channel| {
        let share = paths[source * spectra.channels + channel].delay;
        window * (share - share.round())
    })
}

/// For each band, the squared cosine between each source's direct path, a row each, and each row of
/// W. In white coordinates the sources stay far apart even at low frequencies.
fn direction_scores(
    spectra: &Spectra,
    unmixing: &Unmixing,
    inverse: &dyn ComplexToReal<f64>,
) -> Vec<BandMatrix> {
    let (sources, channels) = (unmixing.sources(), spectra.channels);
    let paths = direct_paths(spectra, unmixing, inverse);
    map_indices(spectra.bands(), 8, |band| {
        let direct = BandMatrix::from_fn(sources, channels, |source, channel| {
            paths[source * channels + channel].response(band)
        });
        // The conjugates of the paths in white coordinates, a row each.
        let white = spectra.whiteners[band].forward.times_adjoint(&direct.conj()).adjoint();
        let (w, mut scores) = (unmixing.band(band), BandMatrix::zeros(sources, sources));
        vectorised!(spectra.isa, _simd => for source in 0..sources {
            let path = white.row(source);
            for row in 0..sources {
                let squares = inner(path, path) * inner(w.row(row), w.row(row));
                let cosine = inner(w.row(row), path).scaled(&squares.inverse_root());
                scores[(source, row)] = cosine * cosine.conj();
            }
        });
        scores
    })
}

/// Estimates the direct paths and orders every bin by them, `rounds` times over. Returns the
/// mean score of the last order.
pub(crate) fn order_by_direction(
    spectra: &Spectra,
    envelopes: &mut Envelopes,
    unmixing: &mut Unmixing,
    evidence: Evidence,
    rounds: usize,
) -> f64 {
    let (sources, bins) = (unmixing.sources(), spectra.bins);
    let inverse = plan_correlation(spectra);
    let reach = (NEIGHBOURHOOD * bins as f64).ceil() as usize;
    let mut assignment = Assignment::new(sources);
    let mut total = 0.0;
    for round in 0..rounds {
        total = 0.0;
        if evidence == Evidence::DirectionsAndEnvelopes {
            let directions = direction_scores(spectra, unmixing, &*inverse);
            order_low_blocks(spectra, &directions, envelopes, unmixing, round % 2 == 1);
        }
        let directions = direction_scores(spectra, unmixing, &*inverse);
        let mut neighbours = envelopes.sum(0..reach);
        for bin in 0..bins {
            if bin + reach < bins {
                envelopes.add(&mut neighbours, 1.0, bin + reach);
            }
            if bin > reach {
                envelopes.add(&mut neighbours, -1.0, bin - reach - 1);
            }
            envelopes.add(&mut neighbours, -1.0, bin);
            let scores = &mut assignment.scores;
            scores.fill(0.0);
            if evidence == Evidence::DirectionsAndEnvelopes {
                envelopes.correlate(&neighbours, envelopes.bin(bin), scores);
                let staying = scores.iter_mut().step_by(sources + 1);
                staying.for_each(|score| *score += INERTIA / spectra.frames as f32);
            }
            for (score, direction) in scores.iter_mut().zip(&directions[bin / BAND].values) {
                *score += direction.re[bin % BAND] as f32;
            }
            let (order, score) = assignment.solve();
            total += f64::from(spectra.shares[bin] * score);
            envelopes.reorder(unmixing, bin, order);
            envelopes.add(&mut neighbours, 1.0, bin);
        }
    }
    total / sources as f64
}
