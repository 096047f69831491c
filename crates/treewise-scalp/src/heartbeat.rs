//! Finding a heart's beats, and how much of a component follows them.

use std::ops::Range;

use treewise_linalg::internal::dot;

use crate::statistics::{detrend, median, segments, share};

/// The seconds between beats, from a foetus's to an athlete's.
const INTERVALS: Range<f64> = 0.3..1.6;
/// The seconds that a QRS complex lasts, at most.
const COMPLEX: f64 = 0.1;
const LEAST_BEATS: usize = 8;
/// The least share of intervals that are within a fifth of the one before.
const LEAST_REGULARITY: f64 = 0.7;
/// How far a beat's sharpness must stand over the usual one.
const LEAST_PROMINENCE: f64 = 4.0;

/// A train of sharp and regular beats.
pub(crate) struct Beats {
    /// The rows around each beat, all equally many.
    cycles: Vec<Range<usize>>,
    pub(crate) per_minute: f64,
    pub(crate) regularity: f64,
}

/// How far each value stands from the mean of those `reach` rows before and after it.
fn sharpness(values: &[f64], reach: usize) -> Vec<f64> {
    let mut sharp = vec![0.0; values.len()];
    for (at, around) in values.windows(2 * reach + 1).enumerate() {
        sharp[at + reach] = (around[reach] - 0.5 * (around[0] + around[2 * reach])).abs();
    }
    sharp
}

/// The rows at which `sharp` is over `floor`, and highest within `gap` rows.
fn peaks(sharp: &[f64], floor: f64, gap: usize) -> Vec<usize> {
    let mut peaks = Vec::<usize>::new();
    for row in (0..sharp.len()).filter(|&row| sharp[row] > floor) {
        match peaks.last_mut() {
            Some(last) if row - *last < gap && sharp[row] > sharp[*last] => *last = row,
            Some(last) if row - *last < gap => {}
            _ => peaks.push(row),
        }
    }
    peaks
}

impl Beats {
    /// The beats in one component, whose segments have these `lengths`.
    pub(crate) fn find(values: &[f64], lengths: &[usize], rate: f64) -> Option<Self> {
        let rows = |seconds: f64| ((seconds * rate).round() as usize).max(1);
        let sharp = sharpness(values, rows(0.4 * COMPLEX));
        // Every stretch as long as the longest interval holds a beat.
        let tops =
            sharp.chunks(rows(INTERVALS.end)).map(|part| part.iter().copied().fold(0.0, f64::max));
        let height = median(tops);
        if height <= 1.5 * LEAST_PROMINENCE * median(sharp.iter().copied()) {
            return None;
        }
        let beats = peaks(&sharp, 0.6 * height, rows(0.8 * INTERVALS.start));
        let intervals = Vec::from_iter(beats.windows(2).map(|pair| (pair[1] - pair[0]) as f64));
        let interval = median(intervals.iter().copied());
        let steady = intervals.windows(2).filter(|pair| (pair[1] / pair[0] - 1.0).abs() < 0.2);
        let regularity = share(steady.count() as f64, intervals.len() as f64 - 1.0);

        let (before, after) = ((0.3 * interval) as usize, (0.6 * interval) as usize);
        let inside = |segment: Range<usize>| {
            let [first, end] = [segment.start + before, segment.end.saturating_sub(after)]
                .map(|row| beats.partition_point(|&beat| beat < row));
            beats[first.min(end)..end].iter().map(move |beat| beat - before..beat + after)
        };
        let cycles = Vec::from_iter(segments(lengths).flat_map(inside));
        let is_heart = cycles.len() >= LEAST_BEATS
            && INTERVALS.contains(&(interval / rate))
            && regularity >= LEAST_REGULARITY;
        is_heart.then_some(Self { cycles, per_minute: 60.0 * rate / interval, regularity })
    }

    /// The share of the variance of `values` that repeats with each beat, beyond what chance gives.
    pub(crate) fn locked_share(&self, values: &[f64]) -> f64 {
        let (mut sum, mut total) = (vec![0.0; self.cycles[0].len()], 0.0);
        for rows in &self.cycles {
            let mut cycle = values[rows.clone()].to_vec();
            detrend(&mut cycle);
            total += dot(&cycle, &cycle);
            sum.iter_mut().zip(cycle).for_each(|(sum, value)| *sum += value);
        }
        share(dot(&sum, &sum) - total, (self.cycles.len() - 1) as f64 * total).clamp(0.0, 1.0)
    }
}
