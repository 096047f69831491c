//! Measures of separated sources that need no truth, and that compare across windows.

use treewise_core::internal::map_items_with;
use treewise_linalg::internal::ordered_sum;

use crate::powers::Powers;
use crate::simd::add_scaled;
use crate::stft::{Channel, Stft};
use crate::{Matrix, Samples};

/// The mean square of a bin's power over its squared mean is 2 for steady Gaussian noise.
const STEADY: f64 = 2.4;

/// For each bin, sums over the frames of the terms that `add` adds to its rows.
fn sum_frames<const N: usize>(
    powers: &Powers,
    add: impl Fn(usize, &mut [Vec<f32>; N]) + Sync,
) -> [Vec<f32>; N] {
    let part = |frames: std::ops::Range<usize>| {
        let mut sums = [(); N].map(|()| vec![0.0; powers.width]);
        frames.for_each(|frame| add(frame, &mut sums));
        sums
    };
    ordered_sum(powers.frames, 64, part, |sums, more| {
        sums.iter_mut().zip(&more).for_each(|(sum, more)| add_scaled(sum, 1.0, more));
    })
}

/// The mean over the bins of `value`, weighted by the root of their `power`.
fn mean_by_amplitude(power: &[f32], value: impl Fn(usize) -> f32) -> f64 {
    let (mut sum, mut total) = (0.0, f64::MIN_POSITIVE);
    for (bin, power) in power.iter().enumerate().filter(|(_, power)| **power > 1e-15) {
        sum += f64::from(power.sqrt() * value(bin));
        total += f64::from(power.sqrt());
    }
    sum / total
}

/// How far the sources sound at the same time and frequency: the sum of their amplitudes over the
/// root of the sum of their powers, less one. Sounds seldom coincide, so overlap is mostly leakage.
pub(crate) fn overlap(powers: &Powers) -> f64 {
    let [power, apart, together, _] = sum_frames(powers, |frame, [power, apart, together, sum]| {
        sum.fill(0.0);
        for source in 0..powers.sources {
            let row = powers.row(frame, source);
            add_scaled(sum, 1.0, row);
            apart.iter_mut().zip(row).for_each(|(apart, power)| *apart += power.sqrt());
        }
        add_scaled(power, 1.0, sum);
        together.iter_mut().zip(&*sum).for_each(|(together, power)| *together += power.sqrt());
    });
    mean_by_amplitude(&power, |bin| apart[bin] / together[bin] - 1.0)
}

/// Whether a source's loudness varies no more than that of steady noise.
pub(crate) fn is_steady(powers: &Powers, source: usize) -> bool {
    let [power, squares] = sum_frames(powers, |frame, [power, squares]| {
        let row = powers.row(frame, source);
        add_scaled(power, 1.0, row);
        squares.iter_mut().zip(row).for_each(|(squares, power)| *squares += power * power);
    });
    let frames = powers.frames as f32;
    mean_by_amplitude(&power, |bin| frames * (squares[bin] / power[bin]) / power[bin]) < STEADY
}

/// The mean amplitude of the first channel's spectrogram over its root mean square. It is least
/// at the window over which the sounds stay the same.
pub(crate) fn spread(x: Samples<'_>, window: usize) -> f64 {
    let stft = Stft::new(window);
    let frames = (0..stft.frames(x.rows())).step_by(2);
    let sums = map_items_with(
        frames,
        1,
        || stft.workspace(),
        |work, frame| {
            stft.analyse(&Channel::whole(x, 0), frame, work);
            let powers = work.spectrum.iter().map(|value| value.norm_sqr());
            powers.fold((0.0, 0.0), |(amplitude, total), p| (amplitude + p.sqrt(), total + p))
        },
    );

    let (amplitude, power) = sums.iter().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    amplitude / (power * (sums.len() * stft.bins()) as f64).sqrt()
}

/// Each centred column's mean square.
pub(crate) fn column_powers(x: &Matrix) -> Vec<f64> {
    let power = |j| x.samples().column(j).map(|value| value * value).sum::<f64>();
    (0..x.columns()).map(|j| power(j) / x.rows() as f64).collect()
}
