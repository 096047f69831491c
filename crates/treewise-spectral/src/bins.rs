//! The periodogram, summed in bins of frequency.
//!
//! A Hermitian matrix is held as one real matrix M, the sum of its real and imaginary parts. The
//! real part is M's symmetric part, and the conjugate, which holds at minus the frequency, is Mᵀ.

use std::f64::consts::PI;
use std::ops::Range;

use treewise_linalg::internal::{FourierPlanner, map_indices};

use crate::Matrix;
use crate::series::longest;

/// The share at each end of a segment that a cosine tapers, against leakage from strong peaks.
const TAPER: f64 = 0.05;
/// What the taper multiplies the variance of a smoothed periodogram by.
pub(crate) const TAPER_VARIANCE: f64 =
    (1.0 - 93.0 / 64.0 * TAPER) / ((1.0 - 1.25 * TAPER) * (1.0 - 1.25 * TAPER));

/// White noise of this variance is added to the white data of a separation.
/// A band that a filter has emptied holds
/// only leakage and rounding, which would otherwise count as much as any other.
pub(crate) const FLOOR: f64 = 1e-6;

/// Bins at even steps from frequency 0 to half a cycle a sample, both included.
pub(crate) struct Bins {
    pub(crate) channels: usize,
    /// Entry (u, v) is row u × channels + v, and each bin is a column. White noise of unit
    /// variance has a periodogram of 1.
    pub(crate) sums: Matrix,
    /// The Fourier frequencies in each bin, over the whole circle.
    pub(crate) counts: Vec<f64>,
}

fn taper(length: usize) -> Vec<f64> {
    let rise = |t: usize| ((t.min(length - 1 - t) as f64 + 0.5) / (TAPER * length as f64)).min(1.0);
    let weight = |rise: f64| if rise < 1.0 { 0.5 - 0.5 * (PI * rise).cos() } else { 1.0 };
    let mut weights: Vec<f64> = (0..length).map(|t| weight(rise(t))).collect();
    treewise_linalg::internal::normalise(&mut weights);
    weights
}

/// The Fourier frequencies of a segment, but for 0 and the half cycle, whose transforms are real.
fn harmonics(span: &Range<usize>) -> Range<usize> {
    1..span.len().div_ceil(2)
}

impl Bins {
    /// Sums the segments of `value(row, channel)` in at most `most` steps of frequency.
    pub(crate) fn new(
        channels: usize,
        spans: &[Range<usize>],
        most: usize,
        value: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Self {
        let steps = most.min(longest(spans) / 2);
        // Coefficients are stored bin by bin, so that each bin's sum is one matrix product.
        let bin_of = |span: &Range<usize>| {
            let length = span.len();
            harmonics(span).map(move |j| (2 * j * steps + length / 2) / length)
        };
        let mut starts = vec![0; steps + 2];
        spans.iter().flat_map(bin_of).for_each(|bin| starts[bin + 1] += 1);
        (1..starts.len()).for_each(|bin| starts[bin] += starts[bin - 1]);

        let mut planner = FourierPlanner::default();
        let plans: Vec<_> =
            spans.iter().map(|span| (planner.forward(span.len()), taper(span.len()))).collect();
        let coefficients = map_indices(channels, 1, |channel| {
            let (mut all, mut next) = (vec![[0.0; 2]; starts[steps + 1]], starts.clone());
            for (span, (plan, taper)) in spans.iter().zip(&plans) {
                let mut signal: Vec<f64> = span.clone().map(|row| value(row, channel)).collect();
                let mean = signal.iter().sum::<f64>() / span.len() as f64;
                signal.iter_mut().zip(taper).for_each(|(x, weight)| *x = (*x - mean) * weight);
                let mut transform = plan.make_output_vec();
                plan.process(&mut signal, &mut transform).expect("the plan is for this length");
                for (bin, z) in bin_of(span).zip(&transform[1..]) {
                    all[next[bin]] = [z.re, z.im];
                    next[bin] += 1;
                }
            }
            all
        });

        let sum = |bin: usize| {
            let in_bin = |u: usize| &coefficients[u][starts[bin]..starts[bin + 1]];
            let count = in_bin(0).len();
            let turned = |u: usize, k: usize| match in_bin(u)[k / 2] {
                [re, im] if k.is_multiple_of(2) => re + im,
                [re, im] => im - re,
            };
            let plain = Matrix::from_fn(2 * count, channels, |k, v| in_bin(v)[k / 2][k % 2]);
            let sum = &Matrix::from_fn(channels, 2 * count, turned) * &plain;
            // The first and the last bin also hold the mirror images of their frequencies.
            match bin.is_multiple_of(steps) {
                true => (
                    2 * count,
                    Matrix::from_fn(channels, channels, |u, v| sum[(u, v)] + sum[(v, u)]),
                ),
                false => (count, sum),
            }
        };
        let (counts, sums): (Vec<_>, Vec<_>) = map_indices(steps + 1, 1, sum).into_iter().unzip();
        Self {
            channels,
            sums: Matrix::from_fn(channels * channels, steps + 1, |entry, bin| {
                sums[bin].as_slice()[entry]
            }),
            counts: counts.into_iter().map(|count| count as f64).collect(),
        }
    }

    /// The steps from the first bin to the last.
    pub(crate) fn steps(&self) -> usize {
        self.counts.len() - 1
    }

    pub(crate) fn entry(&self, u: usize, v: usize) -> &[f64] {
        self.sums.row(u * self.channels + v)
    }

    /// The bins of `w` times the series.
    pub(crate) fn mapped(&self, w: &Matrix) -> Self {
        let (size, length) = (self.channels, self.counts.len());
        let shaped = |values: &[f64], columns| {
            Matrix::from_vec(values.to_vec(), size, columns).expect("it is square")
        };
        let left = w * &shaped(self.sums.as_slice(), size * length);
        let rows = map_indices(size, 1, |u| (w * &shaped(left.row(u), length)).into_vec());
        let sums = Matrix::from_vec(rows.concat(), size * size, length).expect("a row an entry");
        Self { channels: size, sums, counts: self.counts.clone() }
    }
}
