//! EDF, EDF+ (Kemp and Olivan 2003) and their 24-bit form, BDF.

mod header;
mod write;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use treewise_prepare::Span;

pub(crate) use self::header::Depth;
use self::header::Header;
pub(crate) use self::write::write;
use crate::read::is_same_rate;
use crate::text::distinct_name;
use crate::{IoError, Loaded, Table};

fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Edf(reason.into()))
}

/// What a file holds beside its channels' values, so that a changed copy can keep it.
#[derive(Debug)]
pub(crate) struct Original {
    header: Header,
    /// The name of each channel, and its place among the signals.
    channels: Vec<(String, usize)>,
    /// The records of each signal that is no channel, end to end.
    others: BTreeMap<usize, Vec<u8>>,
}

/// An onset and a duration in seconds, and the texts that share them.
type Annotation = (f64, f64, Vec<String>);

/// The annotations in one record of a signal. Each list is `onset[\x15duration]\x14text\x14...\0`.
fn annotations(bytes: &[u8]) -> impl Iterator<Item = Annotation> {
    bytes.split(|&byte| byte == 0).filter(|list| !list.is_empty()).filter_map(|list| {
        let list = String::from_utf8_lossy(list);
        let (times, texts) = list.split_once('\x14')?;
        let (onset, duration) = times.split_once('\x15').unwrap_or((times, "0"));
        let onset = onset.parse().ok().filter(|onset: &f64| onset.is_finite())?;
        Some((onset, duration.parse().ok()?, texts.split('\x14').map(String::from).collect()))
    })
}

impl Original {
    /// The records of each signal of annotations.
    fn annotated(&self) -> impl Iterator<Item = std::slice::Chunks<'_, u8>> {
        let own =
            self.others.iter().filter(|(at, _)| self.header.signals[**at].holds_annotations());
        own.map(|(_, bytes)| bytes.chunks((bytes.len() / self.header.records).max(1)))
    }

    /// The first annotation of a record gives its time.
    fn start_times(&self) -> Option<Vec<f64>> {
        self.annotated().next()?.map(|record| Some(annotations(record).next()?.0)).collect()
    }

    fn breaks(&self, samples: usize) -> Result<Vec<(usize, f64)>, IoError> {
        if !self.header.is_discontinuous() {
            return Ok(Vec::new());
        }
        let Some(times) = self.start_times().filter(|times| times.is_sorted()) else {
            return refuse("it has gaps, but its records lack their times, or are out of order");
        };
        let position = |k: usize| (times[k] - times[0]) / self.header.duration * samples as f64;
        let resumes = |&k: &usize| position(k) - position(k - 1) > samples as f64 + 0.5;
        Ok((1..times.len()).filter(resumes).map(|k| (k * samples, position(k))).collect())
    }

    /// The stretches whose annotation begins with "bad", which is how MNE marks them.
    fn bad_spans(&self) -> Vec<Span> {
        let start = self.start_times().and_then(|times| times.first().copied()).unwrap_or(0.0);
        let is_bad = |text: &String| text.to_lowercase().starts_with("bad");
        let all = self.annotated().flatten().flat_map(annotations);
        all.filter(|(_, _, texts)| texts.iter().any(is_bad))
            .map(|(onset, duration, _)| Span::seconds(onset - start, onset - start + duration))
            .collect()
    }
}

/// The samples a record of the signals that become channels, and a note on any others.
fn choose_rate(header: &Header, wanted: Option<f64>) -> Result<(usize, Option<String>), IoError> {
    let mut labels = BTreeMap::<usize, Vec<String>>::new();
    for signal in header.signals.iter().filter(|signal| signal.is_measured()) {
        labels.entry(signal.samples).or_default().push(signal.label());
    }
    let rate = |samples: usize| samples as f64 / header.duration;
    let listed = |labels: &BTreeMap<usize, Vec<String>>| {
        let each = labels.iter().map(|(&samples, own)| format!("{own:?} at {} Hz", rate(samples)));
        each.collect::<Vec<_>>().join(", ")
    };
    let is_wanted = |samples| wanted.is_none_or(|own| is_same_rate(own, rate(samples)));
    let candidates = labels.iter().filter(|(samples, _)| is_wanted(**samples));
    match candidates.max_by_key(|(_, own)| own.len()).map(|(&samples, _)| samples) {
        _ if labels.is_empty() || header.records == 0 => refuse("it holds no samples"),
        _ if header.duration <= 0.0 => refuse("its records have no duration"),
        None => Err(IoError::OtherRate(listed(&labels))),
        Some(samples) => {
            labels.remove(&samples);
            let note = format!(
                "the sampling rates differ, so only the signals at {} Hz are channels, and not {}; give another rate to read those",
                rate(samples),
                listed(&labels)
            );
            Ok((samples, (!labels.is_empty()).then_some(note)))
        }
    }
}

/// Reads the signals at `rate`, or else at the commonest one.
pub(crate) fn read(file: &[u8], depth: Depth, rate: Option<f64>) -> Result<Loaded, IoError> {
    let header = Header::parse(file, depth)?;
    let (samples, note) = choose_rate(&header, rate)?;
    let (mut notes, mut taken) = (Vec::from_iter(note), HashSet::new());
    let (records, rows) =
        (file[header.size()..].chunks_exact(header.record_size()), header.records * samples);
    let (mut values, mut units, mut offset) = (Vec::new(), Vec::new(), 0);
    let (mut channels, mut others) = (Vec::new(), BTreeMap::new());
    values.reserve_exact(rows * header.signals.iter().filter(|own| own.samples == samples).count());
    for (at, signal) in header.signals.iter().enumerate() {
        let span = offset..offset + signal.samples * depth as usize;
        let own = records.clone().take(header.records).map(|record| &record[span.clone()]);
        if signal.is_measured() && signal.samples == samples {
            let scale = signal.scale()?;
            own.for_each(|bytes| values.extend(depth.samples(bytes).map(|x| scale.physical(x))));
            channels.push((distinct_name(signal.label(), units.len(), &mut taken, &mut notes), at));
            units.push(signal.unit());
        } else if signal.samples > 0 {
            others.insert(at, own.flatten().copied().collect());
        }
        offset = span.end;
    }
    let names = channels.iter().map(|(name, _)| name.clone()).collect();
    let table = Table::column_major(values, rows, units.len())?.with_names(names)?;
    let table = table.with_units(units).with_rate(samples as f64 / header.duration)?;
    let original = Original { header, channels, others };
    Ok(Loaded {
        table: table.with_breaks(original.breaks(samples)?),
        notes,
        bad_spans: original.bad_spans(),
        original: Some(Arc::new(original)),
    })
}
