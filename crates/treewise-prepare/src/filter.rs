//! The high-pass filter.

use std::f64::consts::PI;

use treewise_core::Samples;

use crate::PrepareError;
use crate::table::by_rows;

/// The periods of the cutoff that the filter takes to settle.
const SETTLING: f64 = 3.0;

/// A fourth-order Butterworth high-pass filter, run forwards and backwards so that nothing shifts
/// in time. It halves the amplitude at the cutoff.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HighPass {
    /// The cutoff, in cycles a sample.
    cutoff: f64,
}

/// One of the filter's two sections, with a state for each column.
struct Section {
    gain: f64,
    feedback: [f64; 2],
    state: [Vec<f64>; 2],
}

impl Section {
    /// A section at rest on an input that has always been `level`.
    fn new(cutoff: f64, damping: f64, level: &[f64]) -> Self {
        let k = (PI * cutoff).tan();
        let gain = 1.0 / (1.0 + damping * k + k * k);
        let feedback = [2.0 * (k * k - 1.0) * gain, (1.0 - damping * k + k * k) * gain];
        let state = [-gain, gain].map(|factor| level.iter().map(|x| factor * x).collect());
        Self { gain, feedback, state }
    }

    fn step(&mut self, row: &mut [f64]) {
        let [first, second] = &mut self.state;
        for ((x, first), second) in row.iter_mut().zip(first).zip(second) {
            let scaled = self.gain * *x;
            *x = scaled + *first;
            *first = *second - 2.0 * scaled - self.feedback[0] * *x;
            *second = scaled - self.feedback[1] * *x;
        }
    }
}

impl HighPass {
    /// The filter with this `cutoff` for samples at this `rate`, both in hertz.
    pub fn new(cutoff: f64, rate: f64) -> Result<Self, PrepareError> {
        match cutoff / rate {
            cutoff @ 1e-7..0.49 => Ok(Self { cutoff }),
            _ => Err(PrepareError::Cutoff { cutoff, rate }),
        }
    }

    /// One pass over the rows of a segment, which first settles on their mirror image.
    fn pass(self, segment: &mut [f64], width: usize, is_backward: bool) {
        let rows = segment.len() / width;
        let at = |k: usize| (if is_backward { rows - 1 - k } else { k }) * width;
        let lead = ((SETTLING / self.cutoff) as usize).min(rows - 1);
        let (mut spare, dampings) =
            (vec![0.0; width], [1.0, 3.0].map(|k| 2.0 * (k * PI / 8.0).cos()));
        let mut sections = [
            Section::new(self.cutoff, dampings[0], &segment[at(lead)..][..width]),
            Section::new(self.cutoff, dampings[1], &spare),
        ];
        for k in (1..=lead).rev() {
            spare.copy_from_slice(&segment[at(k)..][..width]);
            sections.iter_mut().for_each(|section| section.step(&mut spare));
        }
        for k in 0..rows {
            sections.iter_mut().for_each(|section| section.step(&mut segment[at(k)..][..width]));
        }
    }

    /// A filtered copy of `x`, row by row. Each of the segments, of these `lengths`, is filtered alone.
    ///
    /// Each column keeps its mean, so that a model of the copy centres the original too.
    pub fn apply(self, x: Samples<'_>, lengths: &[usize]) -> Result<Vec<f64>, PrepareError> {
        self.apply_to_rows(by_rows(x), x.columns(), lengths)
    }

    /// As [`Self::apply`], in the place of `values`, whose rows have this `width`.
    #[doc(hidden)]
    pub fn apply_to_rows(
        self,
        mut values: Vec<f64>,
        width: usize,
        lengths: &[usize],
    ) -> Result<Vec<f64>, PrepareError> {
        let rows = lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(length));
        Samples::row_major(&values, rows, width)?.check_finite()?;
        // Taking the first row off leaves a constant column exactly zero.
        let (origin, mut shift) = (values[..width].to_vec(), vec![0.0; width]);
        let mut add_means = |values: &[f64], sign: f64| {
            for row in values.chunks_exact(width) {
                shift.iter_mut().zip(row).for_each(|(mean, x)| *mean += sign * x / rows as f64);
            }
        };
        values.iter_mut().zip(origin.iter().cycle()).for_each(|(x, origin)| *x -= origin);
        add_means(&values, 1.0);
        let mut first = 0;
        for length in lengths.iter().filter(|&&length| length > 0) {
            let segment = &mut values[first * width..][..length * width];
            self.pass(segment, width, false);
            self.pass(segment, width, true);
            first += length;
        }
        add_means(&values, -1.0);
        for (x, (shift, origin)) in values.iter_mut().zip(shift.iter().zip(&origin).cycle()) {
            *x += shift + origin;
        }
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sine_keeps_its_phase_and_gets_the_gain_of_the_closed_form() {
        for frequency in [0.5, 1.0, 2.0, 20.0] {
            let wave = |i: usize| (2.0 * PI * frequency * i as f64 / 100.0).sin();
            let x: Vec<f64> = (0..8000).flat_map(|i| [1e6 + wave(i), 0.1]).collect();
            let x = Samples::row_major(&x, 8000, 2).unwrap();
            let y = HighPass::new(1.0, 100.0).unwrap().apply(x, &[8000]).unwrap();
            let gain = 1.0 / (1.0 + ((PI / 100.0).tan() / (PI * frequency / 100.0).tan()).powi(8));
            for i in 2000..6000 {
                assert!((y[2 * i] - 1e6 - gain * wave(i)).abs() < 2e-3, "{frequency} {i}");
                assert_eq!(y[2 * i + 1], 0.1);
            }
        }
    }

    #[test]
    fn a_jump_between_segments_leaves_no_trace() {
        let x: Vec<f64> = (0..100).map(|i| if i < 40 { 0.0 } else { 50.0 }).collect();
        let x = Samples::row_major(&x, 100, 1).unwrap();
        let y = HighPass::new(1.0, 20.0).unwrap().apply(x, &[40, 59, 1]).unwrap();
        assert!(y.iter().all(|y| (y - 30.0).abs() < 1e-9));
        assert!(HighPass::new(10.0, 20.0).is_err() && HighPass::new(0.0, 20.0).is_err());
    }
}
