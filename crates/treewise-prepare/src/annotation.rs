//! Events that a recording marks in words.

use crate::{Span, Table};

/// Something that happened during a recording.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// The seconds from the first row, which count any gaps as [`Table::position`] does.
    pub onset: f64,
    /// The seconds that it lasted.
    pub duration: f64,
    /// What happened.
    pub text: String,
}

impl Event {
    /// An event. A `duration` that is negative or no number is 0.
    pub fn new(onset: f64, duration: f64, text: impl Into<String>) -> Self {
        let duration = if (0.0..1e15).contains(&duration) { duration } else { 0.0 };
        Self { onset, duration, text: text.into() }
    }

    /// Whether its text begins with "bad", which is how MNE marks a stretch to leave out.
    pub fn is_bad(&self) -> bool {
        self.text.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("bad"))
    }
}

impl Table {
    /// Records the events, but for any whose onset is no number. Tables that are made from this
    /// one's rows keep them.
    #[must_use]
    pub fn with_events(mut self, mut events: Vec<Event>) -> Self {
        events.retain(|event| event.onset.abs() < 1e15);
        events.sort_by(|a, b| a.onset.total_cmp(&b.onset));
        self.timing.events = events.into();
        self
    }

    /// The events, in the order of their onsets.
    pub fn events(&self) -> &[Event] {
        &self.timing.events
    }

    /// The stretches of the events that are [bad](Event::is_bad).
    pub fn bad_spans(&self) -> Vec<Span> {
        let bad = self.events().iter().filter(|event| event.is_bad());
        bad.map(|event| Span::seconds(event.onset, event.onset + event.duration)).collect()
    }

    /// The rows after the first at which the recording resumes after a break.
    #[doc(hidden)]
    pub fn resuming_rows(&self) -> Vec<usize> {
        let mut rows = Vec::from_iter(self.timing.breaks.iter().map(|resumed| resumed.row));
        rows.retain(|row| (1..self.rows()).contains(row));
        rows.dedup();
        rows
    }

    /// Records more `rows` at which the recording resumes, with no time lost.
    #[must_use]
    #[doc(hidden)]
    pub fn resuming_at(self, rows: Vec<usize>) -> Self {
        let mut all = [self.resuming_rows(), rows].concat();
        all.retain(|row| (1..self.rows()).contains(row));
        all.sort_unstable();
        all.dedup();
        let breaks = all.into_iter().map(|row| (row, self.position(row))).collect();
        self.with_breaks(breaks)
    }

    /// The row, with its fraction, that has this [`position`](Self::position). In a gap, it is the
    /// row after the gap.
    #[doc(hidden)]
    pub fn row_at(&self, position: f64) -> f64 {
        let breaks = &self.timing.breaks;
        let next = breaks.partition_point(|resumed| resumed.position <= position);
        let row = match next.checked_sub(1).map(|last| breaks[last]) {
            Some(last) => last.row as f64 + (position - last.position),
            None => position,
        };
        breaks.get(next).map_or(row, |resumed| row.min(resumed.row as f64))
    }
}
