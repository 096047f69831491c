//! The power that each band of frequencies loses in a cleaning.

use treewise_core::Samples;
use treewise_spectral::internal::band_powers;

/// The edges of the bands of EEG, in hertz, and those for sound, which is sampled faster than this.
const BRAIN: [f64; 6] = [1.0, 4.0, 8.0, 13.0, 30.0, 100.0];
const SOUND: [f64; 6] = [50.0, 250.0, 1000.0, 4000.0, 8000.0, 20_000.0];
const SOUND_RATE: f64 = 6000.0;

/// The power that one band of frequencies lost in a cleaning.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BandLoss {
    /// The band's lower edge, in hertz.
    pub low: f64,
    /// Its upper edge.
    pub high: f64,
    /// For each of the model's columns, the share of its power there that is gone. It is negative
    /// where the column gained power.
    pub shares: Vec<f64>,
}

impl BandLoss {
    /// The mean of the columns' shares.
    pub fn mean(&self) -> f64 {
        self.shares.iter().sum::<f64>() / self.shares.len() as f64
    }
}

/// The losses from `before` to `after`, at this `rate`. There are none if the rows are too few.
pub(super) fn band_losses(before: Samples<'_>, after: Samples<'_>, rate: f64) -> Vec<BandLoss> {
    let all = if rate > SOUND_RATE { SOUND } else { BRAIN };
    let count = all.iter().filter(|&&edge| 1.2 * edge < rate / 2.0).count();
    let edges = Vec::from_iter(all.iter().take(count + 1).map(|edge| edge.min(rate / 2.0)));
    let powers = |x| band_powers(x, &Vec::from_iter(edges.iter().map(|edge| edge / rate)));
    let Some((before, after)) = powers(before).zip(powers(after)) else { return Vec::new() };
    let of_band = |(band, ends): (usize, &[f64])| {
        let share = |(before, after): (&Vec<f64>, &Vec<f64>)| {
            Some(1.0 - after[band] / before[band]).filter(|share| share.is_finite()).unwrap_or(0.0)
        };
        BandLoss {
            low: ends[0],
            high: ends[1],
            shares: before.iter().zip(&after).map(share).collect(),
        }
    };
    edges.windows(2).enumerate().map(of_band).collect()
}
