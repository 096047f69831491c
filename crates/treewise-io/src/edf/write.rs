//! Writing EDF and BDF.

use std::io::Write;

use super::Original;
use super::header::{Depth, Header, Signal, as_field};
use crate::read::is_same_rate;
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
    let distance = |text: &String| text.parse().map_or(f64::MAX, |own: f64| (own - value).abs());
    let fitting = plain.chain(powers).filter(|text| text.len() <= 8);
    fitting.min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or_default()
}

/// The stored form of `values`. The signal keeps its ranges if they hold each value exactly, and
/// else gets the tightest that clip none.
fn encode(signal: &mut Signal, values: &[f64], depth: Depth) -> Result<Vec<u8>, IoError> {
    let largest = depth.largest();
    let is_exact = signal.scale().is_ok_and(|scale| values.iter().all(|&value| scale.holds(value)));
    if !is_exact || !signal.fits(depth) {
        let (low, high) =
            values.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (x.min(low), x.max(high)));
        let [low, high] = if low * high <= 0.0 || low == high {
            // A symmetric range keeps zero exact.
            let widest = Some(low.abs().max(high.abs())).filter(|&own| own > 0.0).unwrap_or(1.0);
            let low = bound(-widest, -1.0);
            [low.clone(), low.replacen('-', "", 1)]
        } else {
            [bound(low, -1.0), bound(high, 1.0)]
        };
        signal.set_ranges([low, high, (-largest).to_string(), largest.to_string()]);
    }
    let scale = signal.scale()?;
    Ok(to_bytes(values.iter().map(|&value| scale.digital(value).round() as i32), depth))
}

fn to_bytes(stored: impl Iterator<Item = i32>, depth: Depth) -> Vec<u8> {
    stored.flat_map(|value| value.to_le_bytes().into_iter().take(depth as usize)).collect()
}

/// The samples in a record, and its duration. Records of about a second are best, but ones that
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

/// A signal that is no channel, at another `depth`.
fn carried(original: &Original, at: usize, depth: Depth) -> Result<(Signal, Vec<u8>), IoError> {
    let (mut signal, bytes) = (original.header.signals[at].clone(), &original.others[&at]);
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
        signal.set_label(&format!("{} Annotations", depth.name()));
        signal
            .set_ranges([-1, 1, -depth.largest() - 1, depth.largest()].map(|end| end.to_string()));
        return Ok((signal, padded));
    }
    match depth {
        Depth::Bdf => Ok((signal, to_bytes(before.samples(bytes), depth))),
        Depth::Edf => {
            unwritable(format!("EDF cannot hold the 24 bits of {:?}; write BDF", signal.label()))
        }
    }
}

/// Writes the table's numbers, with all else that its `original` held. Returns notes on what changed.
pub(crate) fn write(
    (table, original): (&Table, Option<&Original>),
    depth: Depth,
    out: &mut dyn Write,
) -> Result<Vec<String>, IoError> {
    let (rate, mut notes) = (table.rate().ok_or(IoError::NoRate)?, Vec::new());
    let samples_of = |own: &Original| own.header.signals[own.channels[0].1].samples;
    let kept = original.filter(|own| own.header.records * samples_of(own) == table.rows());
    if kept.is_none() && original.is_some_and(|own| !own.others.is_empty()) {
        notes.push(
            "the rows are not the original's, so its annotations and other signals are left out"
                .into(),
        );
    }
    let (mut header, samples) = match kept {
        Some(own) => (own.header.clone(), samples_of(own)),
        None => {
            let (samples, duration) = record_shape(table.rows(), rate)?;
            (Header::new(depth, table.rows().div_ceil(samples), duration), samples)
        }
    };
    let rows = header.records * samples;
    if table.names().len() + kept.map_or(0, |own| own.others.len()) > MOST_SIGNALS
        || header.records.max(samples) > MOST_RECORDS
    {
        return unwritable("the header cannot count so many signals or samples; write .npy");
    }
    if rows > table.rows() {
        notes.push(format!("added {} rows of zeros to fill the last record", rows - table.rows()));
    }

    // Each signal has its place in the original, or else comes first.
    let mut all: Vec<(usize, Signal, Vec<u8>)> = Vec::new();
    for (j, name) in table.names().iter().enumerate() {
        let Some(mut values) = table.numbers(j).map(Vec::from_iter) else { continue };
        if let Some(row) = values.iter().position(|value| value.is_nan() || value.abs() > 1e90) {
            let place = table.place(row);
            return unwritable(format!(
                "{place}, column {name:?}: the value is missing or too large; write .csv"
            ));
        }
        values.resize(rows, 0.0);
        let known = kept.and_then(|own| own.channels.iter().find(|channel| channel.0 == *name));
        let mut signal = known.map_or_else(
            || Signal::new(name, table.unit(j), samples),
            |channel| header.signals[channel.1].clone(),
        );
        if known.is_none() && signal.label() != *name {
            notes.push(format!(
                "a label has 16 ASCII characters, so {name:?} became {:?}",
                signal.label()
            ));
        }
        let bytes = encode(&mut signal, &values, depth)?;
        all.push((known.map_or(0, |channel| channel.1), signal, bytes));
    }
    for (own, &at) in kept.iter().flat_map(|own| own.others.keys().map(move |at| (own, at))) {
        let (signal, bytes) = carried(own, at, depth)?;
        all.push((at, signal, bytes));
    }
    all.sort_by_key(|own| own.0);
    (header.depth, header.signals) = (depth, all.iter().map(|own| own.1.clone()).collect());
    out.write_all(&header.to_bytes())?;
    for record in 0..header.records {
        for (_, signal, bytes) in &all {
            let size = signal.samples * depth as usize;
            out.write_all(&bytes[record * size..][..size])?;
        }
    }
    Ok(notes)
}
