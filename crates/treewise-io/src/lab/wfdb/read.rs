//! Reading WFDB.

use std::collections::HashSet;
use std::ops::Range;

use treewise_prepare::internal::{Channel, quoted};

use super::header::{Header, Signal};
use super::packing::Packing;
use super::{annotations, refuse};
use crate::IoError;
use crate::bytes::Bytes;
use crate::lab::companion::{Folder, fault};
use crate::lab::contents::{Contents, Values};
use crate::lab::encoding::text;

/// Some signals that share a file.
struct Group {
    signals: Vec<Signal>,
    bytes: Bytes<'static>,
    /// The samples in a frame, and the frames that are rows.
    size: usize,
    frames: usize,
}

impl Group {
    /// The file must hold any `frames` that the header counts.
    fn new(
        signals: &[Signal],
        bytes: Bytes<'static>,
        frames: Option<usize>,
    ) -> Result<Self, IoError> {
        let Signal { file, packing, offset, .. } = &signals[0];
        if signals.iter().any(|signal| signal.packing != *packing) {
            return refuse(format!("the signals in {file:?} differ in format; correct the header"));
        }
        let (size, [samples, width]) = (
            signals.iter().map(|signal| usize::from(signal.samples)).sum::<usize>(),
            packing.group(),
        );
        let held = samples * bytes.len().saturating_sub(*offset) / width / size;
        let frames = frames.unwrap_or(held.max(1));
        if frames > held {
            let cause = format!("is cut short after {held} of its {frames} rows; copy it again");
            return Err(fault(file, cause));
        }
        Ok(Self { signals: signals.into(), bytes, size, frames })
    }

    /// Each signal's physical values in these `rows`. Differences can be read only from the first.
    fn columns(&self, rows: Range<usize>) -> Result<Vec<Vec<f64>>, IoError> {
        let Signal { packing, offset, .. } = self.signals[0];
        let ([samples, width], skew) =
            (packing.group(), self.signals.iter().map(|signal| signal.skew).max().unwrap_or(0));
        // Reading begins and ends at a frame that begins a group of samples.
        let (start, end) = (rows.start / samples, rows.end.saturating_add(skew).div_ceil(samples));
        let byte = |groups: usize| offset.saturating_add(groups.saturating_mul(self.size * width));
        let (stored, mut first) = (packing.unpack(&self.bytes.get(byte(start)..byte(end))?), 0);
        let column = |signal: &Signal| {
            let (span, mut level) = (first..first + usize::from(signal.samples), signal.initial);
            first = span.end;
            let mut value = |&stored: &f64| {
                level = if packing == Packing::Differences { level + stored } else { stored };
                (level - signal.baseline) / signal.gain
            };
            let mean = |frame: &[f64]| {
                frame[span.clone()].iter().map(&mut value).sum::<f64>() / span.len() as f64
            };
            let mut column = Vec::from_iter(stored.chunks_exact(self.size).map(mean));
            column.drain(..signal.skew.saturating_add(rows.start % samples).min(column.len()));
            column.resize(rows.len(), f64::NAN);
            column
        };
        Ok(self.signals.iter().map(column).collect())
    }
}

pub(crate) fn open(header: &[u8], folder: &mut Folder<'_>) -> Result<Contents<'static>, IoError> {
    let Header { rate, frames, signals } = Header::parse(&text(header))?;
    let mut groups = Vec::new();
    for group in signals.chunk_by(|a, b| a.file == b.file) {
        let bytes = folder.read(&group[0].file)?;
        if HashSet::<_>::from_iter(&folder.opened).len() < folder.opened.len() {
            let file = &group[0].file;
            return refuse(format!("the signals in {file:?} are not together; correct the header"));
        }
        groups.push(Group::new(group, bytes, frames)?);
    }
    let rows = groups.iter().map(|group| group.frames).min().unwrap_or(0);
    let read = move |rows: Range<usize>| {
        let columns = groups
            .iter()
            .map(|group| group.columns(rows.clone()))
            .collect::<Result<Vec<_>, _>>()?;
        Ok((0..rows.len())
            .flat_map(|row| columns.iter().flatten().map(move |column| column[row]))
            .collect())
    };
    let values = match signals.iter().any(|signal| signal.packing == Packing::Differences) {
        true => Values::Held(read(0..rows)?),
        false => Values::Stored(rows, Box::new(read)),
    };
    let channel = |signal: &Signal| Channel {
        unit: signal.unit.clone(),
        resolution: signal.gain.abs().recip() / f64::from(signal.samples),
        ..Channel::default()
    };
    let faster = signals.iter().filter(|signal| signal.samples > 1);
    let faster = Vec::from_iter(faster.map(|signal| signal.name.clone()));
    let note = format!("averaged the faster signals down to {rate} Hz: {}", quoted(&faster));
    let marks = folder.read_twin("atr")?.unwrap_or(Bytes::Held(&[]));
    Ok(Contents {
        values,
        names: signals.iter().map(|signal| signal.name.clone()).collect(),
        channels: signals.iter().map(channel).collect(),
        rate,
        events: annotations::events(&marks.all()?, rate),
        breaks: Vec::new(),
        notes: Vec::from_iter((!faster.is_empty()).then_some(note)),
    })
}
