//! A coarse spectrogram, to look at.

use treewise_core::internal::map_items_with;

use crate::error::require;
use crate::stft::{Channel, OVERLAP, Stft};
use crate::{Matrix, RoomError, Samples};

const LARGEST_GRID: usize = 4096;
const BINS_A_BAND: usize = 2;
/// A slice of time with more frames averages so many, evenly spaced.
const MOST_FRAMES: usize = 64;
/// The quietest cell's power, as a share of the loudest's.
const RANGE: f64 = 1e-10;

/// The power of one `column` in decibels: `times` equal slices of the rows, by `bands` equal bands
/// from zero to half the sample rate. Each count is from 1 to 4,096.
///
/// A cell holds 10 log₁₀ of the mean square in its band, in the column's units, so the
/// spectrograms of a channel and of its sources compare. None is more than 100 dB under the loudest.
///
/// ```
/// use treewise_rooms::{Matrix, spectrogram};
///
/// // A tone at 0.13 of the sample rate lies in the band from 8/64 to 9/64.
/// let tone = Matrix::from_fn(8000, 1, |i, _| (0.13 * std::f64::consts::TAU * i as f64).sin());
/// let decibels = spectrogram(tone.samples(), 0, 10, 32)?;
/// assert!(decibels[(5, 8)] > decibels[(5, 20)] + 60.0);
/// # Ok::<(), treewise_rooms::RoomError>(())
/// ```
pub fn spectrogram(
    x: Samples<'_>,
    column: usize,
    times: usize,
    bands: usize,
) -> Result<Matrix, RoomError> {
    let is_grid = [times, bands].iter().all(|count| (1..=LARGEST_GRID).contains(count));
    require(is_grid, "a spectrogram has from 1 to 4096 times, and as many bands")?;
    require(column < x.columns(), "the data does not have the column for the spectrogram")?;
    x.check_finite()?;
    let stft = Stft::new(2 * BINS_A_BAND * bands);
    let mean = x.column(column).sum::<f64>() / x.rows() as f64;
    let channel = Channel { mean, ..Channel::whole(x, column) };
    let hops = x.rows() as f64 / stft.hop() as f64 / times as f64;
    let count = (hops.ceil() as usize).clamp(1, MOST_FRAMES);
    // The window's mean square is 3/8, and each bin stands for its mirror image too.
    let gain = 2.0 / (0.375 * (stft.window().pow(2) * count) as f64);
    let mut power = Matrix::zeros(times, bands);
    map_items_with(
        power.as_mut_slice().chunks_exact_mut(bands).enumerate(),
        1,
        || stft.workspace(),
        |work, (time, out)| {
            for k in 0..count {
                let middle = (time as f64 + (k as f64 + 0.5) / count as f64) * hops;
                stft.analyse(&channel, middle.round() as usize + OVERLAP / 2 - 1, work);
                for (out, bins) in out.iter_mut().zip(work.spectrum.chunks_exact(BINS_A_BAND)) {
                    *out += gain * bins.iter().map(|value| value.norm_sqr()).sum::<f64>();
                }
            }
        },
    );
    if !power.as_slice().iter().all(|power| power.is_finite()) {
        return Err(RoomError::Scale(column));
    }
    let floor = power.as_slice().iter().fold(f64::MIN_POSITIVE, |floor, p| floor.max(RANGE * p));
    power.as_mut_slice().iter_mut().for_each(|cell| *cell = 10.0 * cell.max(floor).log10());
    Ok(power)
}
