//! Reading EDF and BDF.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use treewise_prepare::internal::{Channel, is_event_name, quoted};

use super::header::{Depth, Header, Scale, Signal, refuse};
use super::original::Original;
use crate::loaded::distinct_name;
use crate::options::is_same_rate;
use crate::{IoError, Loaded, ReadOptions, Table};

/// A label as a search for it sees it: without padding, and in lower case.
fn folded(label: &str) -> String {
    label.trim_end_matches(['.', ' ']).to_lowercase()
}

/// Whether `signal` holds events, or only stands between others.
fn is_auxiliary(signal: &Signal) -> bool {
    is_event_name(&signal.label()) || signal.is_spacer()
}

/// The labels of some signals, by their samples in a record.
struct Rates(BTreeMap<usize, Vec<String>>);

impl Rates {
    fn of<'a>(signals: impl Iterator<Item = &'a Signal>) -> Self {
        let mut labels = BTreeMap::<usize, Vec<String>>::new();
        signals.for_each(|signal| labels.entry(signal.samples).or_default().push(signal.label()));
        Self(labels)
    }

    fn describe(&self, duration: f64) -> String {
        let group = |(&samples, labels): (&usize, &Vec<String>)| {
            format!("[{}] at {} Hz", quoted(labels), samples as f64 / duration)
        };
        self.0.iter().map(group).collect::<Vec<_>>().join(", ")
    }
}

/// The samples a record of the signals that become columns, and a note on any other measurements.
fn choose_rate(
    header: &Header,
    options: &ReadOptions,
    is_named: impl Fn(&Signal) -> bool,
) -> Result<(usize, Option<String>), IoError> {
    let signals = || header.signals.iter().filter(|signal| signal.has_values());
    let named = Rates::of(signals().filter(|signal| is_named(signal)));
    let mut measured =
        Rates::of(signals().filter(|signal| is_named(signal) || !is_auxiliary(signal)));
    if measured.0.is_empty() || header.records == 0 {
        return refuse("it holds no samples of a measured signal");
    } else if header.duration <= 0.0 {
        return refuse("its records have no duration");
    } else if named.0.len() > 1 && options.rate.is_none() {
        return Err(IoError::MixedColumns(named.describe(header.duration)));
    }
    let rate = |samples: usize| samples as f64 / header.duration;
    let is_allowed =
        |samples| options.rate.is_none_or(|wanted| is_same_rate(wanted, rate(samples)));
    let rank = |samples: usize, labels: &[String]| {
        let is_preferred =
            options.preferred_rate.is_some_and(|other| is_same_rate(other, rate(samples)));
        (named.0.contains_key(&samples), is_preferred, labels.len())
    };
    let allowed = measured.0.iter().filter(|&(&samples, _)| is_allowed(samples));
    let Some((&samples, _)) = allowed.max_by_key(|&(&samples, labels)| rank(samples, labels))
    else {
        return Err(IoError::OtherRate(measured.describe(header.duration)));
    };
    measured.0.remove(&samples);
    let note = format!(
        "the sampling rates differ, so only the signals at {} Hz are channels, and not {}; give another rate to read those",
        rate(samples),
        measured.describe(header.duration)
    );
    let has_all_named = named.0.keys().eq([&samples]);
    Ok((samples, (!measured.0.is_empty() && !has_all_named).then_some(note)))
}

/// Reads the signals of one rate: by default, the commonest.
pub(crate) fn read(file: &[u8], depth: Depth, options: &ReadOptions) -> Result<Loaded, IoError> {
    let (header, count_note) = Header::parse(file, file.len(), depth)?;
    let named: HashSet<String> = options.columns.iter().map(|name| folded(name)).collect();
    let is_named = |signal: &Signal| named.contains(&folded(&signal.label()));
    let (samples, rate_note) = choose_rate(&header, options, is_named)?;
    let mut notes = Vec::from_iter(count_note.into_iter().chain(rate_note));
    let spacers = header.signals.iter().filter(|signal| signal.has_values() && signal.is_spacer());
    let spacers: Vec<String> = spacers.map(Signal::label).collect();
    if !spacers.is_empty() {
        notes.push(format!("took signals that have no range for spacers: {}", quoted(&spacers)));
    }

    let is_column = |signal: &Signal| {
        signal.has_values()
            && signal.samples == samples
            && (is_named(signal) || !signal.is_status())
    };
    let (rows, records) =
        (header.records * samples, file[header.size()..].chunks_exact(header.record_size()));
    let width = header.signals.iter().filter(|signal| is_column(signal)).count();
    let (mut values, mut names, mut channels) = (Vec::with_capacity(rows * width), vec![], vec![]);
    let (mut columns, mut carried, mut taken) = (HashMap::new(), BTreeMap::new(), HashSet::new());
    let mut offset = 0;
    for (at, signal) in header.signals.iter().enumerate() {
        let span = offset..offset + signal.samples * depth as usize;
        let stored = records.clone().map(|record| &record[span.clone()]);
        if signal.samples > 0 && (is_auxiliary(signal) || !is_column(signal)) {
            carried.insert(at, stored.clone().flatten().copied().collect());
        }
        if is_column(signal) {
            let scale =
                if is_auxiliary(signal) { Scale::of_codes(signal) } else { signal.scale()? };
            stored.for_each(|bytes| values.extend(depth.samples(bytes).map(|x| scale.physical(x))));
            let name = distinct_name(signal.label(), names.len(), &mut taken, &mut notes);
            columns.insert(name.clone(), at);
            names.push(name);
            channels.push(Channel {
                unit: signal.unit(),
                resolution: scale.step().abs().max(signal.stated_resolution()),
                digital_zero: scale.physical(0),
                is_auxiliary: is_auxiliary(signal),
                ..Channel::default()
            });
        }
        offset = span.end;
    }
    let table = Table::column_major(values, rows, width)?.with_names(names)?;
    let original = Original { header, samples, columns, carried };
    let table = table.with_channels(channels).as_piece_of(&original.timeline()?, 0);
    let (bad_spans, original) = (table.bad_spans(), Some(Arc::new(original)));
    Ok(Loaded { notes, bad_spans, original, ..table.into() })
}
