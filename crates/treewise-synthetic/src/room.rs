//! Sounds that reach a line of microphones with delays and echoes.

use std::f64::consts::PI;

use rand::RngExt;
use treewise_core::internal::{Rng, random_stream};
use treewise_linalg::Matrix;

use crate::draw::normal;

const MOST_ECHOES: usize = 30;
/// The seed of the echoes, which stay the same while the sounds change.
const ROOM_SEED: u64 = 99;

/// Noise whose loudness and colour change with each syllable.
fn babble(rows: usize, rng: &mut Rng) -> Vec<f64> {
    let mut sound = Vec::new();
    while sound.len() < rows {
        let (length, gain) = (rng.random_range(600..2400), normal(rng).min(1.0).exp());
        let (colour, mut value) = (rng.random_range(0.0..0.8), 0.0);
        sound.extend((0..length).map(|i| {
            value = colour * value + normal(rng);
            gain * value * (PI * f64::from(i) / f64::from(length)).sin().powi(4)
        }));
    }
    sound.truncate(rows);
    sound
}

/// The lag and the gain of the direct path, and then of each echo.
fn paths(direct: usize, echo: usize, rng: &mut Rng) -> Vec<(usize, f64)> {
    let reflection = |_| {
        let lag = rng.random_range(0..echo);
        (direct + 1 + lag, 0.2 * (-3.0 * lag as f64 / echo as f64).exp() * normal(rng))
    };
    std::iter::once((direct, 1.0)).chain((0..echo.min(MOST_ECHOES)).map(reflection)).collect()
}

/// A recording of several sounds, and what the microphones heard of each.
#[derive(Clone, Debug)]
pub struct RoomProblem {
    images: Vec<Matrix>,
    data: Matrix,
}

impl RoomProblem {
    /// Bursts of noise, with sparse echoes that last for `echo` samples. The room is the same for
    /// every `seed`.
    ///
    /// Each source has 0.6 of the amplitude of the one before. The first reaches each microphone 3
    /// samples later than the one before it, the second 2 earlier, and the third 1 later.
    pub fn generate(sources: usize, channels: usize, rows: usize, echo: usize, seed: u64) -> Self {
        let image = |source: usize| {
            let sound = babble(rows, &mut random_stream(seed, source as u64));
            let (mut room, level) =
                (random_stream(ROOM_SEED, source as u64), 0.6_f64.powi(source as i32));
            let mut image = Matrix::zeros(rows, channels);
            for channel in 0..channels {
                let direct = match source {
                    0 => 3 * channel,
                    1 => 2 * (channels - channel),
                    2 => channel,
                    _ => (2 * source - 1) * channel,
                };
                for (lag, gain) in paths(direct, echo, &mut room) {
                    for row in lag..rows {
                        image[(row, channel)] += level * gain * sound[row - lag];
                    }
                }
            }
            image
        };
        let images: Vec<_> = (0..sources).map(image).collect();
        let sum = |i, j| images.iter().map(|image| image[(i, j)]).sum();
        Self { data: Matrix::from_fn(rows, channels, sum), images }
    }

    /// The recording: rows by microphones.
    pub fn data(&self) -> &Matrix {
        &self.data
    }

    /// For each source, what the microphones heard of it. These sum to the recording.
    pub fn images(&self) -> &[Matrix] {
        &self.images
    }
}
