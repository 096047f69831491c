//! Writing EDF and BDF.

use std::collections::HashSet;
use std::io::Write;

use treewise_prepare::internal::is_event_name;

use super::annotating::annotations;
use super::header::{Depth, Header, Scale, Signal, as_field};
use super::original::Original;
use crate::options::is_same_rate;
use crate::{IoError, Table};

/// The most that the header's fields can count.
const MOST_SIGNALS: usize = 9999;
const MOST_RECORDS: usize = 99_999_999;

fn unwritable<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Unwritable(reason.into()))
}

/// The nearest number of eight characters that is no further in than `value`, in the `outward`
/// direction, which is 1 or -1.
fn bound(value: f64, outward: f64) -> String {
    let rounded = |step: f64| outward * (outward * value / step).ceil() * step;
    let magnitude = value.abs().max(1e-99).log10().floor() as i32;
    let plain = (0..7).map(|digits| format!("{:.digits$}", rounded(0.1f64.powi(digits as i32))));
    let powers = (0..4)
        .map(|digits| format!("{:.digits$e}", rounded(10f64.powi(magnitude - digits as i32))));
    let distance =
        |text: &String| text.parse().map_or(f64::MAX, |parsed: f64| (parsed - value).abs());
    let fitting = plain.chain(powers).filter(|text| text.len() <= 8);
    fitting.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or_default()
}

/// Ranges that store whole `values` exactly, as the codes of events must be, if `depth` has room.
fn ranges_of_codes(values: &[f64], depth: Depth) -> Option<[String; 4]> {
    let largest = f64::from(depth.largest());
    let (low, high) = extremes(values);
    let shift = if low >= -largest && high <= largest { 0.0 } else { low + largest + 1.0 };
    let ranges = [shift - largest - 1.0, shift + largest, -largest - 1.0, largest];
    let is_exact = high <= ranges[1] && values.iter().all(|value| value.fract() == 0.0);
    Some(ranges.map(|end| end.to_string()))
        .filter(|ends| is_exact && ends.iter().all(|end| end.len() <= 8))
}

/// The tightest ranges that clip none of the `values`.
fn ranges_of_signal(values: &[f64], depth: Depth) -> [String; 4] {
    let (low, high) = extremes(values);
    let [low, high] = if low * high <= 0.0 || low == high {
        // A symmetric range keeps zero exact.
        let widest = Some(low.abs().max(high.abs())).filter(|&size| size > 0.0).unwrap_or(1.0);
        let low = bound(-widest, -1.0);
        [low.clone(), low.replacen('-', "", 1)]
    } else {
        [bound(low, -1.0), bound(high, 1.0)]
    };
    [low, high, (-depth.largest()).to_string(), depth.largest().to_string()]
}

fn extremes(values: &[f64]) -> (f64, f64) {
    values.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (x.min(low), x.max(high)))
}

/// Keeps the ranges of a `signal` if they hold each of its `values` exactly, and else gives it new ones.
/// The values were once rounded to `resolution`.
fn fit_ranges(
    signal: &mut Signal,
    values: &[f64],
    resolution: f64,
    depth: Depth,
) -> Result<(), IoError> {
    let holds_all = |scale: Scale| values.iter().all(|&value| scale.holds(value, depth));
    if !signal.scale().is_ok_and(holds_all) || !signal.fits(depth) {
        let is_events = is_event_name(&signal.label());
        let exact = if is_events { ranges_of_codes(values, depth) } else { None };
        signal.set_ranges(exact.unwrap_or_else(|| ranges_of_signal(values, depth)));
        if resolution > 0.0 && !is_events {
            // The errors of the two roundings add as variances.
            signal.state_resolution(resolution.hypot(signal.scale()?.step()));
        }
    }
    Ok(())
}

/// Those of the `values` of the column of this `name` that settle its ranges: the ends, one that is not
/// whole, and one that the ranges of its `original` signal do not hold.
pub(crate) fn telling_values(
    values: &[f64],
    name: &str,
    original: &Original,
    depth: Depth,
) -> Vec<f64> {
    let scale = original.columns.get(name).and_then(|&at| original.header.signals[at].scale().ok());
    let first =
        |is_telling: &dyn Fn(f64) -> bool| values.iter().copied().find(|&value| is_telling(value));
    let (low, high) = extremes(values);
    let others = [
        first(&|value| value.fract() != 0.0),
        first(&|value| scale.is_some_and(|scale| !scale.holds(value, depth))),
    ];
    [low, high].into_iter().chain(others.into_iter().flatten()).collect()
}

/// The file that a table is one piece of.
#[derive(Clone, Copy)]
pub(crate) struct Whole<'a> {
    pub(crate) rows: usize,
    /// The [`telling_values`] of each column, among all its rows.
    pub(crate) telling: &'a [Vec<f64>],
    pub(crate) is_first: bool,
}

fn to_bytes(stored: impl Iterator<Item = i32>, depth: Depth) -> Vec<u8> {
    stored.flat_map(|value| value.to_le_bytes().into_iter().take(depth as usize)).collect()
}

/// The samples in a record, and its duration. Records of about a second are best, but records that
/// the rows fill exactly are better.
fn record_shape(rows: usize, rate: f64) -> Result<(usize, f64), IoError> {
    let (second, duration) = ((rate.round() as usize).max(1), |samples| samples as f64 / rate);
    let is_exact =
        |&samples: &usize| rows.is_multiple_of(samples) && duration(samples).to_string().len() <= 8;
    let exact = (1..=second.min(rows)).rev().chain(second..=(60 * second).min(rows)).find(is_exact);
    let samples = exact.unwrap_or(second.min(rows).max(1));
    match as_field(&format!("{:.7}", duration(samples)), 8).parse() {
        Ok(written) if is_same_rate(written, duration(samples)) => Ok((samples, written)),
        _ => unwritable(format!("the header cannot hold a rate of {rate} Hz; write .npy")),
    }
}

/// A signal that is carried over as it was stored, at the `depth` of the new file.
fn carried(original: &Original, at: usize, depth: Depth) -> Result<(Signal, Vec<u8>), IoError> {
    let (mut signal, bytes) = (original.header.signals[at].clone(), &original.carried[&at]);
    let before = original.header.depth;
    if before == depth {
        return Ok((signal, bytes.clone()));
    }
    if signal.holds_annotations() {
        let (size, mut padded) = (signal.samples * before as usize, Vec::new());
        signal.samples = size.div_ceil(depth as usize);
        for record in bytes.chunks_exact(size) {
            padded.extend(record);
            padded.resize(padded.len().next_multiple_of(signal.samples * depth as usize), 0);
        }
        return Ok((Signal::of_annotations(depth, signal.samples), padded));
    }
    match depth {
        Depth::Bdf => Ok((signal, to_bytes(before.samples(bytes), depth))),
        Depth::Edf => {
            unwritable(format!("EDF cannot hold the 24 bits of {:?}; write BDF", signal.label()))
        }
    }
}

/// A signal to write, with all its records end to end.
struct Track {
    /// The signal's number in the original, if it was there.
    origin: Option<usize>,
    signal: Signal,
    bytes: Vec<u8>,
}

/// Whether `values` are those of signal number `at`, whose bytes the `original` carries.
fn is_unchanged(original: &Original, at: usize, values: &[f64]) -> bool {
    let scale = Scale::of_codes(&original.header.signals[at]);
    original.carried.get(&at).is_some_and(|bytes| {
        original.header.depth.samples(bytes).map(|x| scale.physical(x)).eq(values.iter().copied())
    })
}

/// The tracks of the table's columns, filled with zeros to whole records of so many `samples`.
fn tracks_of_columns(
    table: &Table,
    original: Option<&Original>,
    samples: usize,
    depth: Depth,
    whole: Option<Whole<'_>>,
    notes: &mut Vec<String>,
) -> Result<Vec<Track>, IoError> {
    let mut tracks = Vec::new();
    for (column, name) in table.names().iter().enumerate() {
        let Some(mut values) = table.numbers(column).map(Vec::from_iter) else { continue };
        if let Some(row) = values.iter().position(|value| value.is_nan() || value.abs() > 1e90) {
            let place = table.place(row);
            return unwritable(format!(
                "{place}, column {name:?}: the value is missing or too large; write .csv"
            ));
        }
        values.resize(table.rows().next_multiple_of(samples), 0.0);
        let (origin, unit) =
            (original.and_then(|file| file.columns.get(name).copied()), table.unit(column));
        let mut signal = match original.zip(origin) {
            Some((original, at)) if is_unchanged(original, at, &values) => continue,
            Some((original, at)) => original.header.signals[at].clone(),
            None => Signal::new(name, unit, samples),
        };
        if origin.is_some() && !unit.is_empty() && signal.unit() != unit {
            signal.set_unit(unit);
        }
        if origin.is_none() && signal.label() != *name {
            let label = signal.label();
            notes.push(format!("a label has 16 ASCII characters, so {name:?} became {label:?}"));
        }
        let telling = whole.map_or(&values, |whole| &whole.telling[column]);
        fit_ranges(&mut signal, telling, table.resolution(column), depth)?;
        let scale = signal.scale()?;
        let bytes =
            to_bytes(values.iter().map(|&value| scale.digital(value).round() as i32), depth);
        tracks.push(Track { origin, signal, bytes });
    }
    Ok(tracks)
}

/// Writes the table's numbers, with all else that its `original` held. Returns notes on what changed.
///
/// A piece of a `whole` must have the records of its original, and only the first piece has a header.
pub(crate) fn write(
    table: &Table,
    original: Option<&Original>,
    depth: Depth,
    whole: Option<Whole<'_>>,
    out: &mut dyn Write,
) -> Result<Vec<String>, IoError> {
    let (rate, mut notes) = (table.rate().ok_or(IoError::NoRate)?, Vec::new());
    let kept = original.filter(|file| file.header.records * file.samples == table.rows());
    let has_others = |file: &Original| {
        file.carried.keys().any(|&at| !file.header.signals[at].holds_annotations())
    };
    if kept.is_none() && original.is_some_and(has_others) {
        notes.push(
            "the rows are not the original's, so the signals that are no columns are left out"
                .into(),
        );
    }
    let (mut header, samples) = match kept {
        Some(original) => (original.header.clone(), original.samples),
        None => {
            let (samples, duration) = record_shape(table.rows(), rate)?;
            (Header::new(depth, table.rows().div_ceil(samples), duration), samples)
        }
    };
    if table.names().len() + kept.map_or(0, |original| original.carried.len()) > MOST_SIGNALS
        || header.records.max(samples) > MOST_RECORDS
    {
        return unwritable("the header cannot count so many signals or samples; write .npy");
    }
    if let added @ 1.. = header.records * samples - table.rows() {
        notes.push(format!("added {added} rows of zeros to fill the last record"));
    }

    let mut tracks = tracks_of_columns(table, kept, samples, depth, whole, &mut notes)?;
    if let Some(original) = kept {
        let rewritten: HashSet<usize> = tracks.iter().filter_map(|track| track.origin).collect();
        for &at in original.carried.keys().filter(|at| !rewritten.contains(at)) {
            let (signal, bytes) = carried(original, at, depth)?;
            tracks.push(Track { origin: Some(at), signal, bytes });
        }
    }
    // New signals come first, and the others keep their order.
    tracks.sort_by_key(|track| track.origin);
    header.depth = depth;
    if let Some((signal, bytes)) = annotations(table, &header, samples).filter(|_| kept.is_none()) {
        tracks.push(Track { origin: None, signal, bytes });
    }
    header.signals = tracks.iter().map(|track| track.signal.clone()).collect();
    let records = header.records;
    header.records = whole.map_or(records, |whole| whole.rows / samples);
    if whole.is_none_or(|whole| whole.is_first) {
        out.write_all(&header.to_bytes())?;
    }
    for record in 0..records {
        for Track { signal, bytes, .. } in &tracks {
            let size = signal.samples * depth as usize;
            out.write_all(&bytes[record * size..][..size])?;
        }
    }
    Ok(notes)
}
