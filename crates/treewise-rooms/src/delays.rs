//! A quick test for channels that hear the same sounds at different times.

use realfft::num_complex::Complex64;
use treewise_linalg::internal::FourierPlanner;

use crate::Samples;
use crate::config::MOST_CHANNELS;
use crate::stft::{Channel, OVERLAP, Stft};

const WINDOW: usize = 2048;
const MOST_FRAMES: usize = 32;
const LEAST_FRAMES: usize = 7;
const MOST_PAIRS: usize = 3;
/// In hertz. A slower recording is not taken for sound.
pub const LEAST_RATE: f64 = 8000.0;
/// Where no rate says that the data is sound, the least range between the quartiles of the frames'
/// log energy. Steady series give up to 0.1, EEG and ECG up to 0.55, and speech over 1.3.
const LEAST_SWING: f64 = 0.75;
/// The lowest bins are tested apart, since a high sample rate leaves the others empty.
const BANDWIDTHS: [usize; 4] = [WINDOW / 2, WINDOW / 4, WINDOW / 8, WINDOW / 16];
/// In one frame, a correlation of so many times chance is a peak. It counts for no more, since a
/// frame with a click in it has a huge one at a random lag.
const PEAK: f64 = 3.5;
/// The mean over the frames at one lag, in units of chance, that shows a delay.
const LEAST_MEAN: f64 = 5.0;

/// Whether the channels look like sounds that reach several microphones with delays or echoes,
/// which no instantaneous unmixing can separate. `rate` is in hertz, if it is known.
///
/// An instantaneous mixture of independent sources has a real cross-spectrum, so the test looks
/// for adjacent channels that differ in phase as a delay would make them. Sources that drive each
/// other do that too, as in an EEG. So without a rate, the loudness must also vary as that of
/// speech does.
///
/// The test reads at most 32 frames of the first four channels, whatever the size of the data.
/// The answer is no for a rate under 8 kHz, under 8,192 rows, or over 32 channels.
pub fn has_delays(x: Samples<'_>, rate: Option<f64>) -> bool {
    let count = MOST_FRAMES.min((2 * x.rows() / WINDOW).saturating_sub(1));
    if count < LEAST_FRAMES
        || x.columns() > MOST_CHANNELS
        || rate.is_some_and(|rate| rate < LEAST_RATE)
    {
        return false;
    }
    let starts: Vec<_> = (0..count).map(|k| k * ((x.rows() - WINDOW) / (count - 1))).collect();
    let is_sound = |column| rate.is_some() || loudness_swing(x, column, &starts) > LEAST_SWING;
    (1..x.columns().min(MOST_PAIRS + 1)).any(|column| {
        let pair = [column - 1, column];
        pair.into_iter().all(is_sound) && is_delayed(x, pair, &starts)
    })
}

fn frame(x: Samples<'_>, column: usize, start: usize) -> impl Iterator<Item = f64> + Clone {
    (start..start + WINDOW).map(move |row| x.get(row, column))
}

/// The log ratio of the quartiles of the frames' energy. Differences keep drift out of it, and
/// quartiles keep artefacts out.
fn loudness_swing(x: Samples<'_>, column: usize, starts: &[usize]) -> f64 {
    let energy = |&start: &usize| {
        let values = frame(x, column, start);
        values.clone().zip(values.skip(1)).map(|(a, b)| (b - a).powi(2)).sum::<f64>()
    };
    let mut energies: Vec<_> =
        starts.iter().map(energy).filter(|energy| energy.is_normal()).collect();
    energies.sort_unstable_by(f64::total_cmp);
    let (count, quarter) = (energies.len(), energies.len() / 4);
    if count < LEAST_FRAMES {
        0.0
    } else {
        (energies[count - 1 - quarter] / energies[quarter]).ln()
    }
}

/// Looks for a peak in the odd part of each frame's cross-correlation under the phase transform
/// (Knapp and Carter 1976). Its mean over the frames finds a faint direct path among echoes. A
/// count of peaks finds two sources whose delays are opposite, and cancel in the mean.
fn is_delayed(x: Samples<'_>, pair: [usize; 2], starts: &[usize]) -> bool {
    let stft = Stft::new(WINDOW);
    let mut works = [stft.workspace(), stft.workspace()];
    let sines = starts.iter().map(|&start| {
        for (work, column) in works.iter_mut().zip(pair) {
            let mean = frame(x, column, start).sum::<f64>() / WINDOW as f64;
            let channel = Channel { x, rows: start..start + WINDOW, column, mean };
            stft.analyse(&channel, OVERLAP - 1, work);
        }
        phase_sines(&works[0].spectrum, &works[1].spectrum)
    });
    let (sines, count): (Vec<_>, _) = (sines.collect(), starts.len());
    let mut planner = FourierPlanner::default();
    BANDWIDTHS.into_iter().any(|bins| {
        let inverse = planner.inverse(4 * bins);
        let (mut spectrum, mut odd) = (inverse.make_input_vec(), inverse.make_output_vec());
        // For each lag: the sum over the frames, and the frames with a peak.
        let mut lags = vec![(0.0, 0); 2 * bins];
        for sines in &sines {
            spectrum.fill(Complex64::ZERO);
            (1..bins).for_each(|bin| spectrum[bin].im = sines[bin] / (bins as f64).sqrt());
            inverse.process(&mut spectrum, &mut odd).expect("the end bins are zero");
            for ((sum, peaks), value) in lags.iter_mut().zip(&odd) {
                *sum += value.clamp(-PEAK, PEAK);
                *peaks += usize::from(value.abs() > PEAK);
            }
        }
        lags.into_iter().any(|(sum, peaks)| {
            f64::abs(sum) > LEAST_MEAN * (count as f64).sqrt() || peaks > 3 + count / 6
        })
    })
}

/// The sine of the phase between two spectra. It fades out in bins that hold only the window's leakage.
fn phase_sines(first: &[Complex64], second: &[Complex64]) -> Vec<f64> {
    let cross = || first.iter().zip(second).map(|(a, b)| a * b.conj());
    let floor = cross().fold(f64::MIN_POSITIVE, |floor, value| floor.max(1e-7 * value.l1_norm()));
    cross()
        .map(|value| value / floor)
        .map(|value| value.im / (value.norm_sqr().sqrt() + 1.0))
        .collect()
}
