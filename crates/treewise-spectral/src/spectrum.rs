//! A spectral density matrix, and what follows from it (Bach and Jordan 2003, sections 8.1 to 8.3).

use std::f64::consts::{E, TAU};

use treewise_graph::max_weight_forest;
use treewise_linalg::internal::{cholesky_inverse, cholesky_log_det, map_indices, map_pairs};

use crate::smoothed::Smoothed;
use crate::window::{LEAST_INCOHERENCE, entropy_bias, information_bias};
use crate::{EdgePrior, Forest, Matrix, SpectralError};

/// The spectral density matrix f(ω) of some channels, from a [`Periodogram`](crate::Periodogram).
///
/// f is a density in radians, so a channel's variance is its integral from -π to π. Entropies and
/// informations are in nats a sample. They are those of Gaussian processes with this spectrum, less
/// the bias that the estimate's own noise gives them. Unless the width is set, they use a window half
/// as wide as the one that suits single frequencies.
#[derive(Clone, Debug, PartialEq)]
pub struct Spectrum {
    pub(crate) smooth: Smoothed,
    /// Under a narrower window. In an integral over all frequencies noise averages out, and blur does not.
    pub(crate) sharp: Smoothed,
    pub(crate) scales: Vec<f64>,
    pub(crate) width: f64,
}

impl Spectrum {
    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.scales.len()
    }

    /// The frequencies kept, in cycles a sample, at even steps from 0 to 0.5.
    pub fn frequencies(&self) -> Vec<f64> {
        let steps = self.smooth.values.columns() - 1;
        (0..=steps).map(|k| 0.5 * k as f64 / steps as f64).collect()
    }

    /// The window's standard deviation, in cycles a sample.
    pub fn width(&self) -> f64 {
        self.width
    }

    fn check(&self, named: &[usize]) -> Result<(), SpectralError> {
        let channels = self.channels();
        let beyond = named.iter().find(|&&channel| channel >= channels);
        beyond.map_or(Ok(()), |&channel| Err(SpectralError::Channel { channel, channels }))
    }

    /// One channel's density at each frequency.
    pub fn power(&self, channel: usize) -> Result<Vec<f64>, SpectralError> {
        Ok(self.cross_spectrum(channel, channel)?.into_iter().map(|[real, _]| real).collect())
    }

    /// The real and the imaginary part of entry (u, v) at each frequency. If v follows u by τ
    /// samples, its phase is ωτ.
    pub fn cross_spectrum(&self, u: usize, v: usize) -> Result<Vec<[f64; 2]>, SpectralError> {
        self.check(&[u, v])?;
        let scale = 0.5 * self.scales[u] * self.scales[v] / TAU;
        let entries = self.smooth.entry(u, v).iter().zip(self.smooth.entry(v, u));
        Ok(entries.map(|(p, q)| [scale * (p + q), scale * (p - q)]).collect())
    }

    /// The squared coherence of two channels at each frequency, from 0 to 1.
    pub fn coherence(&self, u: usize, v: usize) -> Result<Vec<f64>, SpectralError> {
        self.check(&[u, v])?;
        Ok((0..self.smooth.values.columns())
            .map(|k| self.smooth.squared_coherence(u, v, k))
            .collect())
    }

    /// The squared coherence of every two channels given all the others, as a matrix for each
    /// frequency. An entry is zero at every frequency where the two channels are conditionally independent.
    pub fn partial_coherences(&self) -> Result<Vec<Matrix>, SpectralError> {
        let all: Vec<usize> = (0..self.channels()).collect();
        let at = |k: usize| {
            let (inverse, _) = cholesky_inverse(&self.smooth.embedded(&all, k))?;
            let diagonal = |u: usize| inverse[(2 * u, 2 * u)];
            let entry = |u: usize, v: usize| {
                inverse[(2 * u, 2 * v)].hypot(inverse[(2 * u + 1, 2 * v)]).powi(2)
                    / (diagonal(u) * diagonal(v))
            };
            all.iter()
                .all(|&u| diagonal(u) * LEAST_INCOHERENCE < 1.0)
                .then(|| Matrix::from_fn(all.len(), all.len(), entry))
        };
        map_indices(self.smooth.values.columns(), 8, at)
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(SpectralError::Singular)
    }

    /// The mean over the circle of what `at` gives for each frequency.
    fn mean(&self, at: impl Fn(usize) -> f64) -> f64 {
        let steps = self.smooth.values.columns() - 1;
        ((1..steps).map(&at).sum::<f64>() + at(0).midpoint(at(steps))) / steps as f64
    }

    /// The entropy rate of these channels together: the integral of ln det (4π² e f) / 4π.
    pub fn entropy_rate(&self, channels: &[usize]) -> Result<f64, SpectralError> {
        self.check(channels)?;
        if channels.is_empty() {
            return Ok(0.0);
        }
        let log_dets = map_indices(self.smooth.values.columns(), 64, |k| {
            let coherency = self.sharp.embedded(channels, k);
            let factor = treewise_linalg::internal::Semidefinite::new(coherency.clone());
            let is_sound =
                (0..coherency.rows()).all(|j| factor.lower()[(j, j)].powi(2) > LEAST_INCOHERENCE);
            let log_powers = channels
                .iter()
                .map(|&u| (TAU * E * self.sharp.entry(u, u)[k]).ln() + 2.0 * self.scales[u].ln());
            Some(0.5 * cholesky_log_det(&coherency).filter(|_| is_sound)? + log_powers.sum::<f64>())
        });
        let log_dets: Vec<f64> =
            log_dets.into_iter().collect::<Option<_>>().ok_or(SpectralError::Singular)?;
        Ok(0.5 * self.mean(|k| log_dets[k]) + entropy_bias(channels.len(), self.sharp.ordinates))
    }

    /// The mutual information rate between two sets of channels that share none. For independent
    /// sets it is noise about zero.
    pub fn mutual_information(&self, a: &[usize], b: &[usize]) -> Result<f64, SpectralError> {
        Ok(self.entropy_rate(a)? + self.entropy_rate(b)? - self.entropy_rate(&[a, b].concat())?)
    }

    /// The mutual information rate of every two channels, with zeros on the diagonal.
    pub fn mutual_information_matrix(&self) -> Matrix {
        map_pairs(self.channels(), |u, v| {
            let left =
                |k| (1.0 - self.sharp.squared_coherence(u, v, k)).max(LEAST_INCOHERENCE).ln();
            -0.5 * self.mean(left) - information_bias(self.sharp.ordinates)
        })
    }

    /// The Chow-Liu forest of the channels as they stand. [`EdgePrior::spanning`] gives a tree.
    pub fn chow_liu(&self, prior: &EdgePrior) -> Result<Forest, SpectralError> {
        Ok(max_weight_forest(&self.mutual_information_matrix(), prior)?)
    }
}
