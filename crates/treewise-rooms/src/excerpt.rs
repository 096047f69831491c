//! The part of a recording that a fit sees: checked, standardised, and bounded in size.

use std::ops::Range;

use treewise_linalg::Whitening;
use treewise_linalg::internal::{map_indices, pairs};

use crate::{Matrix, RoomError, RoomWarning, Samples};

/// The most rows times channels that a fit uses. Its memory is about 35 bytes for each.
const MOST_VALUES: usize = 1 << 23;
/// The rows of a stretch of a longer recording: long beside a window, and short beside a speaker's turn.
const STRETCH: usize = 1 << 16;
/// A step with this share of the loudness of the loud ones counts as much as they do, so that a
/// quiet speaker is as likely to be chosen as a loud one.
const LOUD_ENOUGH: f64 = 0.25;
/// Places that a stretch may start at, in a stretch's length.
const STEPS: usize = 8;
/// A spike is so many times further from the median than all but a thousandth of its channel.
const SPIKE: f64 = 20.0;

/// The units of the channels that vary.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Units {
    /// For every column.
    pub(crate) mean: Vec<f64>,
    /// For every column, and zero for a constant one.
    pub(crate) deviation: Vec<f64>,
}

impl Units {
    fn of(x: &Matrix) -> Result<Self, RoomError> {
        let moments = map_indices(x.columns(), 1, |channel| {
            let (column, first) = (x.samples().column(channel), x[(0, channel)]);
            let peak = column.clone().fold(0.0, |peak, value| (value - first).abs().max(peak));
            if peak != 0.0 && !(1e-100..1e100).contains(&peak) {
                return Err(RoomError::Scale(channel));
            }
            let rows = x.rows() as f64;
            let mean = first + column.clone().map(|value| value - first).sum::<f64>() / rows;
            Ok((mean, (column.map(|value| (value - mean).powi(2)).sum::<f64>() / rows).sqrt()))
        });
        let (mean, deviation) = moments.into_iter().collect::<Result<_, _>>()?;
        Ok(Self { mean, deviation })
    }

    /// The columns that vary.
    pub(crate) fn live(&self) -> Vec<usize> {
        (0..self.deviation.len()).filter(|&column| self.deviation[column] > 0.0).collect()
    }
}

pub(crate) struct Excerpt {
    /// The channels that vary, centred and with unit variance.
    pub(crate) x: Matrix,
    pub(crate) units: Units,
    /// What was left out.
    pub(crate) warnings: Vec<RoomWarning>,
}

impl Excerpt {
    /// Joins the `spans` end to end. Only the few frames that cross a join misfit the model.
    pub(crate) fn new(x: Samples<'_>, spans: &[Range<usize>]) -> Result<Self, RoomError> {
        let sounding = spans.iter().map(Range::len).sum::<usize>();
        if sounding == 0 {
            return Err(RoomError::Silent);
        }
        let mut rows = choose_rows(x, spans, sounding);
        let mut warnings = Vec::new();
        warnings
            .extend((sounding < x.rows()).then(|| RoomWarning::SilentRows(x.rows() - sounding)));
        warnings.extend((rows.len() < sounding).then_some(RoomWarning::Excerpt(rows.len())));
        let spikes = find_spikes(x, &rows);
        if let Some(&first) = spikes.first() {
            rows.retain(|row| spikes.binary_search(row).is_err());
            warnings.push(RoomWarning::Spikes { first, count: spikes.len() });
        }
        let raw = Matrix::from_fn(rows.len(), x.columns(), |i, j| x.get(rows[i], j));
        let units = Units::of(&raw)?;
        let live = units.live();
        match live.len() {
            0 => return Err(RoomError::Silent),
            1 => return Err(RoomError::OneChannel),
            _ => {}
        }
        let x = Matrix::from_fn(raw.rows(), live.len(), |i, j| {
            (raw[(i, live[j])] - units.mean[live[j]]) / units.deviation[live[j]]
        });
        let constant = (0..raw.columns()).filter(|j| !live.contains(j));
        warnings.extend(constant.map(RoomWarning::ConstantChannel));
        Ok(Self { x, units, warnings })
    }

    /// Checks that the channels differ enough to give so many sources.
    pub(crate) fn check_rank(&self, sources: usize) -> Result<(), RoomError> {
        let (x, live) = (self.x.samples(), self.units.live());
        for (u, v) in pairs(live.len()) {
            let product: f64 = x.column(u).zip(x.column(v)).map(|(u, v)| u * v).sum();
            // Loose enough for a quieter copy that was rounded to 16 bits.
            if product.abs() / x.rows() as f64 > 1.0 - 1e-6 {
                return Err(RoomError::IdenticalChannels { first: live[u], second: live[v] });
            }
        }
        let rank = Whitening::fit(x).map_or(0, |whitening| whitening.rank());
        if rank < sources { Err(RoomError::DependentChannels { rank, sources }) } else { Ok(()) }
    }
}

/// All `count` rows of the spans, or stretches with sound from all along them if they are too many.
fn choose_rows(x: Samples<'_>, spans: &[Range<usize>], count: usize) -> Vec<usize> {
    let (mut rest, most) = (spans.iter().cloned().flatten(), MOST_VALUES / x.columns());
    if count <= most {
        return rest.collect();
    }
    let (mut chosen, step) = (Vec::with_capacity(most), STRETCH / STEPS);
    let loudness = step_loudness(x, rest.clone(), count / step, step);
    for is_kept in sounding_steps(&loudness, most / STRETCH) {
        chosen.extend(rest.by_ref().take(step).filter(|_| is_kept));
    }
    chosen
}

/// Those of `rows` that hold a spike, in order. One would set the scale of every bin.
fn find_spikes(x: Samples<'_>, rows: &[usize]) -> Vec<usize> {
    let spikes = map_indices(x.columns(), 1, |channel| {
        let mut values: Vec<_> = rows.iter().map(|&row| x.get(row, channel)).collect();
        let median = *values.select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1;
        values.iter_mut().for_each(|value| *value = (*value - median).abs());
        let rank = rows.len() - 1 - rows.len() / 1000;
        let limit = SPIKE * *values.select_nth_unstable_by(rank, f64::total_cmp).1;
        let is_spike = |&row: &usize| limit > 0.0 && (x.get(row, channel) - median).abs() > limit;
        rows.iter().copied().filter(is_spike).collect::<Vec<_>>()
    });
    let mut spikes = spikes.concat();
    spikes.sort_unstable();
    spikes.dedup();
    spikes
}

/// The loudness of each of `count` runs of `step` rows, whatever the channels' units and means.
fn step_loudness(
    x: Samples<'_>,
    mut rows: impl Iterator<Item = usize>,
    count: usize,
    step: usize,
) -> Vec<f64> {
    let mut changes = Matrix::zeros(count, x.columns());
    for run in 0..count {
        for row in rows.by_ref().take(step) {
            for (j, sum) in changes.row_mut(run).iter_mut().enumerate() {
                *sum += (x.get(row, j) - x.get(row.saturating_sub(1), j)).abs();
            }
        }
    }
    let total = |j| changes.samples().column(j).sum::<f64>().max(f64::MIN_POSITIVE);
    let totals: Vec<_> = (0..x.columns()).map(total).collect();
    let shares = |run| changes.row(run).iter().zip(&totals).map(|(sum, total)| sum / total).sum();
    (0..count).map(shares).collect()
}

/// Marks the [`STEPS`] adjacent steps with the fewest pauses, in each of so many equal `parts`.
fn sounding_steps(loudness: &[f64], parts: usize) -> Vec<bool> {
    let mut is_kept = vec![false; loudness.len()];
    let rank = loudness.len() * 9 / 10;
    let enough = LOUD_ENOUGH * *loudness.to_vec().select_nth_unstable_by(rank, f64::total_cmp).1;
    let total = |&start: &usize| -> f64 {
        loudness[start..start + STEPS].iter().map(|step| step.min(enough)).sum()
    };
    for part in 0..parts {
        let [first, end] = [part, part + 1].map(|part| part * loudness.len() / parts);
        let start = (first..=end - STEPS).max_by(|a, b| total(a).total_cmp(&total(b)));
        is_kept[start.unwrap_or(first)..][..STEPS].fill(true);
    }
    is_kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_recording_gives_its_loud_stretches() {
        let (rows, period) = (3 * MOST_VALUES / 2, 3 * STRETCH);
        let gain = |row: usize| if row % period / (period / 3) == 1 { 1.0 } else { 1e-3 };
        let x = Matrix::from_fn(rows, 2, |i, j| gain(i) * [1.0, -1.0][i >> j & 1]);
        let spans = crate::Recording::from(x.samples()).sounding_spans().unwrap();
        let excerpt = Excerpt::new(x.samples(), &spans).unwrap();
        assert_eq!(excerpt.warnings, [RoomWarning::Excerpt(MOST_VALUES / 2)]);
        assert_eq!(excerpt.units.deviation, [1.0, 1.0]);
    }

    #[test]
    fn a_quiet_speaker_is_preferred_to_a_loud_one_who_pauses() {
        let mut loudness = [[1.0; STEPS], [0.4; STEPS]].concat();
        loudness[STEPS - 1] = 0.0;
        assert_eq!(sounding_steps(&loudness, 1), [[false; STEPS], [true; STEPS]].concat());
    }
}
