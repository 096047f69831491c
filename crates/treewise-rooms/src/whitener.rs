//! The map that whitens the channels in one band.
//!
//! The fit imagines a faint steady noise on every channel. It keeps silent frames, empty bins and
//! dependent channels from making any matrix singular, and bounds the filters' gain.

use crate::band::{Band, BandMatrix, inner};

/// The noise's power as a share of its bin's, and of the mean bin's. Less lets the gain soar in
/// bins where only one source sounds, and more blurs close microphones at low frequencies.
const NOISE_OF_BIN: f64 = 3e-5;
const NOISE_OF_ALL: f64 = 1e-7;
/// More noise, in white coordinates. It bounds the weights, so that sums in `f32` are accurate enough.
const WHITE_NOISE: f64 = 1e-3;

pub(crate) struct Whitener {
    /// From channels to white coordinates. It is lower triangular.
    pub(crate) forward: BandMatrix,
    /// From white coordinates to channels.
    pub(crate) backward: BandMatrix,
    /// The covariance of the noise, in white coordinates.
    pub(crate) noise: BandMatrix,
    /// The channels' mean power.
    pub(crate) power: Band<f64>,
}

impl Whitener {
    /// Takes the lower triangle of the covariance, and about the mean power of all the bins.
    pub(crate) fn new(mut covariance: BandMatrix, typical: f64) -> Self {
        let size = covariance.rows;
        let trace = (0..size).fold(Band::ZERO, |sum, i| sum + covariance[(i, i)]);
        let power = trace * Band::real(1.0 / size as f64);
        let noise = power * Band::real(NOISE_OF_BIN) + Band::real(NOISE_OF_ALL * typical);
        (0..size).for_each(|i| covariance[(i, i)] = covariance[(i, i)] + noise);
        covariance.factorise();
        let mut columns = BandMatrix::identity(size, size);
        (0..size).for_each(|j| covariance.solve_lower(columns.row_mut(j)));
        let forward = BandMatrix::from_fn(size, size, |i, j| columns[(j, i)]);
        let noise = BandMatrix::from_fn(size, size, |i, j| {
            inner(forward.row(i), forward.row(j)).scaled(&noise)
                + Band::real(WHITE_NOISE * f64::from(i == j))
        });
        Self { forward, backward: covariance.lower(), noise, power }
    }
}
