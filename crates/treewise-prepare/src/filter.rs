//! Filters that shift nothing in time.

use std::f64::consts::PI;

use treewise_core::Samples;
use treewise_core::internal::{map_items, thread_count};

use crate::PrepareError;
use crate::table::by_rows;

/// The periods of a cutoff, or of a notch's width, that a filter takes to settle.
const SETTLING: f64 = 3.0;
/// The width of a notch in hertz, at half the amplitude.
const NOTCH_WIDTH: f64 = 2.0;
/// The most multiples of a notch's frequency that are taken out.
const HARMONICS: usize = 8;
/// The columns that one task filters, and the rows that one copies.
const TASK_COLUMNS: usize = 8;
const TASK_ROWS: usize = 2048;

/// A fourth-order Butterworth high-pass filter, run forwards and backwards so that nothing shifts
/// in time. It halves the amplitude at the cutoff.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HighPass {
    /// The cutoff, in cycles a sample.
    cutoff: f64,
}

/// The coefficients of a second-order section.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Section {
    forward: [f64; 3],
    feedback: [f64; 2],
}

impl Section {
    /// By the bilinear transform, the section whose poles have this `frequency` in cycles a sample
    /// and this `damping`. It has the gains `low` and `high` at the ends of the spectrum.
    fn new(frequency: f64, damping: f64, low: f64, high: f64) -> Self {
        let k = (PI * frequency).tan();
        let gain = 1.0 / (1.0 + damping * k + k * k);
        let outer = (high + low * k * k) * gain;
        Self {
            forward: [outer, 2.0 * (low * k * k - high) * gain, outer],
            feedback: [2.0 * (k * k - 1.0) * gain, (1.0 - damping * k + k * k) * gain],
        }
    }

    /// The state at rest on an input that has always been `level`, which becomes the output.
    fn at_rest(&self, level: &mut [f64]) -> [Vec<f64>; 2] {
        let ([first, _, last], [back, far_back]) = (self.forward, self.feedback);
        let gain = self.forward.iter().sum::<f64>() / (1.0 + back + far_back);
        let state = [gain - first, last - far_back * gain]
            .map(|factor| level.iter().map(|x| factor * x).collect());
        level.iter_mut().for_each(|x| *x *= gain);
        state
    }

    fn step(&self, [first, second]: &mut [Vec<f64>; 2], row: &mut [f64]) {
        for ((x, first), second) in row.iter_mut().zip(first).zip(second) {
            let [now, next, last] = self.forward.map(|weight| weight * *x);
            *x = now + *first;
            *first = *second + next - self.feedback[0] * *x;
            *second = last - self.feedback[1] * *x;
        }
    }
}

/// Some filters in a row, run forwards and backwards. Frequencies and rates are in hertz.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    sections: Vec<Section>,
    /// The rows that the slowest section takes to settle.
    settling: f64,
}

fn in_cycles(cutoff: f64, rate: f64) -> Result<f64, PrepareError> {
    match cutoff / rate {
        cycles @ 1e-7..0.49 => Ok(cycles),
        _ => Err(PrepareError::Cutoff { cutoff, rate }),
    }
}

impl Filter {
    /// Adds a fourth-order Butterworth filter, with the gains `low` and `high` at the ends.
    fn butterworth(mut self, cycles: f64, low: f64, high: f64) -> Self {
        let dampings = [1.0, 3.0].map(|k| 2.0 * (k * PI / 8.0).cos());
        self.sections.extend(dampings.map(|damping| Section::new(cycles, damping, low, high)));
        Self { settling: self.settling.max(SETTLING / cycles), ..self }
    }

    /// Adds the filter of [`HighPass`].
    pub fn high_pass(self, cutoff: f64, rate: f64) -> Result<Self, PrepareError> {
        Ok(self.butterworth(in_cycles(cutoff, rate)?, 0.0, 1.0))
    }

    /// Adds its low-pass twin.
    pub fn low_pass(self, cutoff: f64, rate: f64) -> Result<Self, PrepareError> {
        Ok(self.butterworth(in_cycles(cutoff, rate)?, 1.0, 0.0))
    }

    /// Adds a notch at `frequency`, and at those of its first multiples that the rate can hold.
    pub fn notch(mut self, frequency: f64, rate: f64) -> Result<Self, PrepareError> {
        let first = in_cycles(frequency, rate)?;
        let width = (NOTCH_WIDTH / rate).min(0.25 * first);
        let multiples = (1..=HARMONICS).map(|k| k as f64 * first).filter(|&cycles| cycles < 0.49);
        self.sections.extend(multiples.map(|cycles| {
            let damping = 2.0 * (PI * width).tan() / (2.0 * PI * cycles).sin();
            Section::new(cycles, damping, 1.0, 1.0)
        }));
        Ok(Self { settling: self.settling.max(SETTLING / width), ..self })
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    /// The rows that it takes to settle.
    pub fn settling(&self) -> usize {
        self.settling as usize
    }

    /// One pass over the rows of a segment, which first settles on their mirror image.
    fn pass(&self, segment: &mut [f64], width: usize, is_backward: bool) {
        let rows = segment.len() / width;
        let at = |k: usize| (if is_backward { rows - 1 - k } else { k }) * width;
        let lead = (self.settling as usize).min(rows - 1);
        let mut spare = segment[at(lead)..][..width].to_vec();
        let mut states =
            Vec::from_iter(self.sections.iter().map(|section| section.at_rest(&mut spare)));
        let mut step = |row: &mut [f64]| {
            let sections = self.sections.iter().zip(&mut states);
            sections.for_each(|(section, state)| section.step(state, row));
        };
        for k in (1..=lead).rev() {
            spare.copy_from_slice(&segment[at(k)..][..width]);
            step(&mut spare);
        }
        (0..rows).for_each(|k| step(&mut segment[at(k)..][..width]));
    }

    /// As [`HighPass::apply`], in the place of `values`, whose rows have this `width`.
    pub fn apply_to_rows(
        &self,
        mut values: Vec<f64>,
        width: usize,
        lengths: &[usize],
    ) -> Result<Vec<f64>, PrepareError> {
        let rows = lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(length));
        Samples::row_major(&values, rows, width)?.check_finite()?;
        if width < 2 * TASK_COLUMNS {
            self.filter_in_place(&mut values, width, lengths);
            return Ok(values);
        }
        // Each thread filters a copy of a few columns, so a copy of all is seldom held at once.
        let firsts = Vec::from_iter((0..width).step_by(TASK_COLUMNS));
        for firsts in firsts.chunks(thread_count()) {
            let copies = map_items(firsts, 1, |&first| {
                let columns = first..width.min(first + TASK_COLUMNS);
                let mut copy = Vec::with_capacity(rows * columns.len());
                values.chunks_exact(width).for_each(|row| copy.extend(&row[columns.clone()]));
                self.filter_in_place(&mut copy, columns.len(), lengths);
                (columns, copy)
            });
            map_items(values.chunks_mut(TASK_ROWS * width).enumerate(), 1, |(task, out)| {
                for (columns, copy) in &copies {
                    let filtered = copy.chunks_exact(columns.len()).skip(task * TASK_ROWS);
                    for (row, filtered) in out.chunks_exact_mut(width).zip(filtered) {
                        row[columns.clone()].copy_from_slice(filtered);
                    }
                }
            });
        }
        Ok(values)
    }

    fn filter_in_place(&self, values: &mut [f64], width: usize, lengths: &[usize]) {
        let rows = values.len() / width;
        let add_to_rows = |values: &mut [f64], sign: f64, shift: &[f64]| {
            for row in values.chunks_exact_mut(width) {
                row.iter_mut().zip(shift).for_each(|(x, shift)| *x += sign * shift);
            }
        };
        // Taking the first row off leaves a constant column exactly zero.
        let (origin, mut shift) = (values[..width].to_vec(), vec![0.0; width]);
        let mut add_means = |values: &[f64], sign: f64| {
            for row in values.chunks_exact(width) {
                shift.iter_mut().zip(row).for_each(|(mean, x)| *mean += sign * x / rows as f64);
            }
        };
        add_to_rows(values, -1.0, &origin);
        add_means(values, 1.0);
        let mut first = 0;
        for length in lengths.iter().filter(|&&length| length > 0) {
            let segment = &mut values[first * width..][..length * width];
            self.pass(segment, width, false);
            self.pass(segment, width, true);
            first += length;
        }
        add_means(values, -1.0);
        shift.iter_mut().zip(&origin).for_each(|(shift, origin)| *shift += origin);
        add_to_rows(values, 1.0, &shift);
    }
}

/// A filter of rows that come a few at a time. It holds only those that can still affect each other.
///
/// A high-pass leaves each column with a mean of zero.
#[derive(Clone, Debug)]
pub struct FilterStream {
    filter: Filter,
    width: usize,
    /// The latest rows of the segment, of which so many have been given out.
    held: Vec<f64>,
    given: usize,
}

impl FilterStream {
    /// For rows of this `width`.
    pub fn new(filter: Filter, width: usize) -> Self {
        Self { filter, width, held: Vec::new(), given: 0 }
    }

    /// Adds to `out` the held rows that it lacks, up to row `end`.
    fn give(&self, end: usize, out: &mut Vec<f64>) {
        let mut rows = self.held.clone();
        self.filter.pass(&mut rows, self.width, false);
        self.filter.pass(&mut rows, self.width, true);
        out.extend(&rows[self.given * self.width..end * self.width]);
    }

    /// Takes more `rows` of the segment, and adds to `out` those that no later row will change.
    pub fn push(&mut self, rows: &[f64], out: &mut Vec<f64>) {
        self.held.extend(rows);
        // Twice the settling leaves under a millionth of a row's effect.
        let (count, margin) = (self.held.len() / self.width, 2 * self.filter.settling());
        if count > 6 * margin {
            self.give(count - margin, out);
            self.held.drain(..(count - 2 * margin) * self.width);
            self.given = margin;
        }
    }

    /// Ends the segment, and adds the rest of it to `out`.
    pub fn end_segment(&mut self, out: &mut Vec<f64>) {
        if !self.held.is_empty() {
            self.give(self.held.len() / self.width, out);
        }
        self.held.clear();
        self.given = 0;
    }
}

impl HighPass {
    /// The filter with this `cutoff` for samples at this `rate`, both in hertz.
    pub fn new(cutoff: f64, rate: f64) -> Result<Self, PrepareError> {
        Ok(Self { cutoff: in_cycles(cutoff, rate)? })
    }

    /// A filtered copy of `x`, row by row. Each of the segments, of these `lengths`, is filtered alone.
    ///
    /// Each column keeps its mean, so that a model of the copy centres the original too.
    pub fn apply(self, x: Samples<'_>, lengths: &[usize]) -> Result<Vec<f64>, PrepareError> {
        let filter = Filter::default().butterworth(self.cutoff, 0.0, 1.0);
        filter.apply_to_rows(by_rows(x), x.columns(), lengths)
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
    fn many_columns_are_filtered_as_each_is_alone() {
        let (filter, lengths) = (Filter::default().high_pass(1.0, 100.0).unwrap(), [2500, 0, 1900]);
        let x = Vec::from_iter((0..4400 * 21).map(|k| f64::from(k % 1013).sqrt()));
        let all = filter.apply_to_rows(x.clone(), 21, &lengths).unwrap();
        for j in 0..21 {
            let column = |rows: &[f64]| Vec::from_iter(rows[j..].iter().copied().step_by(21));
            assert!(column(&all) == filter.apply_to_rows(column(&x), 1, &lengths).unwrap(), "{j}");
        }
    }

    /// What `filter` leaves of a sine of this `frequency`, at 500 samples a second.
    fn gain(filter: &Filter, frequency: f64) -> f64 {
        let x = Vec::from_iter((0..6000).map(|i| (PI * frequency * f64::from(i) / 250.0).sin()));
        let y = filter.apply_to_rows(x.clone(), 1, &[6000]).unwrap();
        (2000..4000).map(|i| x[i] * y[i]).sum::<f64>() / 1000.0
    }

    #[test]
    fn a_low_pass_has_the_gain_of_the_closed_form() {
        let filter = Filter::default().low_pass(40.0, 500.0).unwrap();
        for frequency in [5.0, 30.0, 40.0, 80.0] {
            let ratio = (PI * frequency / 500.0).tan() / (PI * 40.0 / 500.0).tan();
            assert!((gain(&filter, frequency) - 1.0 / (1.0 + ratio.powi(8))).abs() < 1e-6);
        }
    }

    #[test]
    fn a_notch_takes_the_multiples_too_and_is_two_hertz_wide() {
        let filter = Filter::default().notch(50.0, 500.0).unwrap();
        for (frequency, want) in [(50.0, 0.0), (200.0, 0.0), (49.0, 0.5), (151.0, 0.5), (10.0, 1.0)]
        {
            assert!((gain(&filter, frequency) - want).abs() < 0.01, "{frequency}");
        }
    }

    #[test]
    fn rows_that_come_in_pieces_are_filtered_as_the_whole_is() {
        let filter = Filter::default().high_pass(2.0, 100.0).unwrap().notch(25.0, 100.0).unwrap();
        let x = Vec::from_iter(
            (0..20_000).map(|i| f64::from(i * i % 9973).sin() + 1e-3 * f64::from(i)),
        );
        let (mut stream, mut streamed) = (FilterStream::new(filter.clone(), 2), Vec::new());
        x.chunks(2 * 777).for_each(|piece| stream.push(piece, &mut streamed));
        stream.end_segment(&mut streamed);
        let whole = filter.apply_to_rows(x, 2, &[10_000]).unwrap();
        assert_eq!(streamed.len(), whole.len());
        let offset = |at: usize| whole[at] - streamed[at];
        assert!((0..whole.len()).all(|at| (offset(at) - offset(at % 2)).abs() < 1e-5));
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
