//! Sounds in a room, with the truth.

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::Rng;
use treewise_rooms::Matrix;
use treewise_synthetic::RoomProblem;

pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// One sound, as it left its source.
pub fn babble(rows: usize, seed: u64) -> Vec<f64> {
    RoomProblem::generate(1, 1, rows, 0, seed).data().as_slice().into()
}

/// A problem whose parts a test may change.
pub struct Scene {
    /// For each source, what the microphones heard of it.
    pub images: Vec<Matrix>,
    pub x: Matrix,
}

impl Scene {
    pub fn new(sources: usize, channels: usize, rows: usize, echo: usize, seed: u64) -> Self {
        let problem = RoomProblem::generate(sources, channels, rows, echo, seed);
        Self { images: problem.images().into(), x: problem.data().clone() }
    }

    /// The least, over the sources in order, of signal to distortion at the first microphone.
    pub fn worst(&self, found: &Matrix) -> f64 {
        let sources = self.images.iter().enumerate();
        sources.map(|(k, image)| decibels(found, k, image, 0)).fold(f64::INFINITY, f64::min)
    }
}

/// The power of a column of the truth over that of the error, with no rescaling.
pub fn decibels(found: &Matrix, column: usize, truth: &Matrix, true_column: usize) -> f64 {
    assert!(found.as_slice().iter().all(|value| value.is_finite()));
    let truth = truth.samples().column(true_column);
    let errors = found.samples().column(column).zip(truth.clone()).map(|(a, b)| (a - b).powi(2));
    10.0 * (truth.map(|value| value * value).sum::<f64>() / errors.sum::<f64>()).log10()
}

#[track_caller]
pub fn assert_above(decibels: f64, least: f64) {
    assert!(decibels > least, "{decibels} dB");
}
