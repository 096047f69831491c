//! Reading WFDB.

use std::collections::HashSet;

use treewise_prepare::internal::{Channel, quoted};

use super::header::{Header, Signal};
use super::packing::Packing;
use super::{annotations, refuse};
use crate::lab::companion::{Folder, fault};
use crate::lab::contents::Contents;
use crate::lab::encoding::text;
use crate::{IoError, Loaded};

/// The physical values of some `signals` that share a file, one for each frame. The file must hold
/// any `frames` that the header counts.
fn columns(
    signals: &[Signal],
    bytes: &[u8],
    frames: Option<usize>,
) -> Result<Vec<Vec<f64>>, IoError> {
    let Signal { file, packing, offset, .. } = &signals[0];
    if signals.iter().any(|signal| signal.packing != *packing) {
        return refuse(format!("the signals in {file:?} differ in format; correct the header"));
    }
    let stored = packing.unpack(bytes.get(*offset..).unwrap_or_default());
    let size: usize = signals.iter().map(|signal| usize::from(signal.samples)).sum();
    let (held, mut first) = (stored.len() / size, 0);
    let frames = frames.unwrap_or(held.max(1));
    if frames > held {
        let cause = format!("is cut short after {held} of its {frames} rows; copy it again");
        return Err(fault(file, cause));
    }
    let column = |signal: &Signal| {
        let (span, mut level) = (first..first + usize::from(signal.samples), signal.initial);
        first = span.end;
        let mut value = |&stored: &f64| {
            level = if *packing == Packing::Differences { level + stored } else { stored };
            (level - signal.baseline) / signal.gain
        };
        let mean = |frame: &[f64]| {
            frame[span.clone()].iter().map(&mut value).sum::<f64>() / span.len() as f64
        };
        let mut column = Vec::from_iter(stored.chunks_exact(size).map(mean));
        column.drain(..signal.skew.min(held));
        column.resize(frames, f64::NAN);
        column
    };
    Ok(signals.iter().map(column).collect())
}

pub(crate) fn read(header: &[u8], folder: &mut Folder<'_>) -> Result<Loaded, IoError> {
    let Header { rate, frames, signals } = Header::parse(&text(header))?;
    let mut all = Vec::new();
    for group in signals.chunk_by(|a, b| a.file == b.file) {
        let bytes = folder.read(&group[0].file)?;
        if HashSet::<_>::from_iter(&folder.opened).len() < folder.opened.len() {
            let file = &group[0].file;
            return refuse(format!("the signals in {file:?} are not together; correct the header"));
        }
        all.extend(columns(group, &bytes, frames)?);
    }
    let rows = all.iter().map(Vec::len).min().unwrap_or(0);
    let values = (0..rows).flat_map(|row| all.iter().map(move |column| column[row])).collect();
    let channel = |signal: &Signal| Channel {
        unit: signal.unit.clone(),
        resolution: signal.gain.abs().recip() / f64::from(signal.samples),
        ..Channel::default()
    };
    let faster = signals.iter().filter(|signal| signal.samples > 1);
    let faster = Vec::from_iter(faster.map(|signal| signal.name.clone()));
    let note = format!("averaged the faster signals down to {rate} Hz: {}", quoted(&faster));
    let marks = folder.read_twin("atr")?.unwrap_or_default();
    Contents {
        values,
        names: signals.iter().map(|signal| signal.name.clone()).collect(),
        channels: signals.iter().map(channel).collect(),
        rate,
        events: annotations::events(&marks, rate),
        breaks: Vec::new(),
        notes: Vec::from_iter((!faster.is_empty()).then_some(note)),
    }
    .into_loaded()
}
