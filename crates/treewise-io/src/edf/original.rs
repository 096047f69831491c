//! What a recording holds beside its channels' values, and its annotations.

use std::collections::{BTreeMap, HashMap};

use treewise_prepare::Event;

use super::header::{Header, refuse};
use crate::lab::timeline;
use crate::{IoError, Table};

/// What a file holds beside its channels' values, so that a changed copy can keep it.
#[derive(Debug)]
pub(crate) struct Original {
    pub(super) header: Header,
    /// The samples that each column of the table has in a record.
    pub(super) samples: usize,
    /// The number of the signal that each column came from, by the column's name.
    pub(super) columns: HashMap<String, usize>,
    /// The records, end to end, of each signal that is no column or no measurement.
    pub(super) carried: BTreeMap<usize, Vec<u8>>,
}

/// Some texts that share an onset and a duration, in seconds.
struct Annotation {
    onset: f64,
    duration: f64,
    texts: Vec<String>,
}

/// The annotations in one record of a signal. Each list is `onset[\x15duration]\x14text\x14...\0`.
fn annotations(bytes: &[u8]) -> impl Iterator<Item = Annotation> {
    bytes.split(|&byte| byte == 0).filter(|list| !list.is_empty()).filter_map(|list| {
        let list = String::from_utf8_lossy(list);
        let (times, texts) = list.split_once('\x14')?;
        let (onset, duration) = times.split_once('\x15').unwrap_or((times, "0"));
        Some(Annotation {
            onset: onset.parse().ok().filter(|onset: &f64| onset.is_finite())?,
            duration: duration.parse().ok()?,
            texts: texts.split('\x14').map(String::from).collect(),
        })
    })
}

impl Original {
    /// The records of each signal of annotations.
    fn annotation_records(&self) -> impl Iterator<Item = std::slice::Chunks<'_, u8>> {
        let signals =
            self.carried.iter().filter(|(at, _)| self.header.signals[**at].holds_annotations());
        signals.map(|(_, bytes)| bytes.chunks((bytes.len() / self.header.records).max(1)))
    }

    /// The time of each record, which its first annotation gives.
    fn start_times(&self) -> Option<Vec<f64>> {
        let records = self.annotation_records().next()?;
        records.map(|record| Some(annotations(record).next()?.onset)).collect()
    }

    /// The row and the position at which the recording resumes after each gap.
    fn breaks(&self) -> Result<Vec<(usize, f64)>, IoError> {
        if !self.header.is_discontinuous() {
            return Ok(Vec::new());
        }
        let Some(times) = self.start_times().filter(|times| times.is_sorted()) else {
            return refuse("it has gaps, but its records lack their times, or are out of order");
        };
        let samples = self.samples;
        let position = |k: usize| (times[k] - times[0]) / self.header.duration * samples as f64;
        let resumes = |&k: &usize| position(k) - position(k - 1) > samples as f64 + 0.5;
        Ok((1..times.len()).filter(resumes).map(|k| (k * samples, position(k))).collect())
    }

    /// A table without columns, which has the recording's rows, rate, breaks and events.
    pub(super) fn timeline(&self) -> Result<Table, IoError> {
        let rate = self.samples as f64 / self.header.duration;
        timeline(self.header.records * self.samples, rate, self.breaks()?, self.events())
    }

    /// An event for each text of each annotation.
    fn events(&self) -> Vec<Event> {
        let start = self.start_times().and_then(|times| times.first().copied()).unwrap_or(0.0);
        let events = |Annotation { onset, duration, texts }| {
            let texts = texts.into_iter().filter(|text| !text.is_empty());
            texts.map(move |text| Event::new(onset - start, duration, text))
        };
        self.annotation_records().flatten().flat_map(annotations).flat_map(events).collect()
    }
}
