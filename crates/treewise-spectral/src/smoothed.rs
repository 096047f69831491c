//! The periodogram under one window.

use crate::Matrix;
use crate::bins::Bins;
use crate::window::Window;

/// Power under this share of a channel's range squared is rounding error.
pub(crate) const FLOOR: f64 = 1e-24;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Smoothed {
    channels: usize,
    /// 2π f, laid out as [`Bins`] are.
    pub(crate) values: Matrix,
    pub(crate) ordinates: f64,
}

impl Smoothed {
    pub(crate) fn new(bins: &Bins, window: Window) -> Self {
        let (channels, mut values) = (bins.channels, window.smooth(bins));
        for u in 0..channels {
            values.row_mut(u * channels + u).iter_mut().for_each(|power| *power += FLOOR);
        }
        Self { channels, values, ordinates: window.ordinates(bins) }
    }

    pub(crate) fn entry(&self, u: usize, v: usize) -> &[f64] {
        self.values.row(u * self.channels + v)
    }

    pub(crate) fn squared_coherence(&self, u: usize, v: usize, k: usize) -> f64 {
        let [f, g, p, q] = [(u, u), (v, v), (u, v), (v, u)].map(|(u, v)| self.entry(u, v)[k]);
        (0.5 * (p * p + q * q) / (f * g)).min(1.0)
    }

    /// The coherency matrix of some channels at one frequency, as a real matrix of twice the size.
    pub(crate) fn embedded(&self, channels: &[usize], k: usize) -> Matrix {
        let roots: Vec<f64> = channels.iter().map(|&u| self.entry(u, u)[k].sqrt()).collect();
        Matrix::from_fn(2 * channels.len(), 2 * channels.len(), |i, j| {
            let (u, v) = (channels[i / 2], channels[j / 2]);
            let (p, q) = (self.entry(u, v)[k], self.entry(v, u)[k]);
            0.5 * [p + q, q - p, p - q, p + q][2 * (i % 2) + j % 2] / (roots[i / 2] * roots[j / 2])
        })
    }
}
