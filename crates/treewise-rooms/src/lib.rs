//! Separation of sounds that reach several microphones with delays and echoes.
//!
//! Over a long enough window, an echo is a complex gain at each frequency. [`RoomConfig`] fits an
//! unmixing matrix to each, and ties them together by the dependence between the frequencies of one
//! source. The [`RoomModel`] gives each source as the first microphone heard it, or removes some
//! from every channel. [`has_delays`] tells whether a recording needs any of this.
//!
//! ```
//! use treewise_rooms::{Matrix, RoomConfig, has_delays};
//!
//! // Two noises that swell and fade. Each reaches the far microphone a few samples late.
//! let sound = |source: usize, row: usize| {
//!     let time = row as f64 + 0.5 * source as f64;
//!     (time / [700.0, 1100.0][source]).sin().powi(3) * (1e4 * (time * time).sin()).sin()
//! };
//! let x = Matrix::from_fn(30_000, 2, |i, j| sound(j, i + 5) + 0.7 * sound(1 - j, i + j));
//! assert!(has_delays(x.samples(), Some(16_000.0)));
//!
//! let model = RoomConfig::default().fit(x.samples())?;
//! let sources = model.transform(x.samples())?;
//! let error = (0..30_000).map(|i| (sources[(i, 0)] - sound(0, i + 5)).powi(2));
//! let power = (0..30_000).map(|i| sound(0, i + 5).powi(2));
//! assert!(error.sum::<f64>() < 0.01 * power.sum::<f64>());
//! # Ok::<(), treewise_rooms::RoomError>(())
//! ```

mod band;
mod config;
mod delays;
mod descent;
mod error;
mod excerpt;
mod filter;
mod model;
mod order;
mod powers;
mod quality;
#[cfg(feature = "serde")]
mod record;
mod recording;
mod search;
mod simd;
mod spectra;
mod spectrogram;
mod stft;
mod unmixing;
mod variance;
mod warning;
mod whitener;

pub use config::RoomConfig;
pub use delays::has_delays;
pub use error::RoomError;
pub use model::RoomModel;
pub use recording::Recording;
pub use spectrogram::spectrogram;
pub use treewise_core::{Control, FitReport, Samples, Stop};
pub use treewise_linalg::Matrix;
pub use warning::RoomWarning;

/// Plumbing for the facade. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::delays::LEAST_RATE;
    pub use crate::stft::is_window;
}
