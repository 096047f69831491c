//! Events that a recording marks in words.

use treewise_core::internal::SortByNumber;

use crate::timing::{Break, Timing};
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
        events.sort_rising(|event| event.onset);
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

    /// Whether the table, as a piece of a longer one, goes on from the piece before it with no break.
    #[doc(hidden)]
    pub fn goes_on(&self) -> bool {
        self.timing.breaks.first().is_none_or(|first| first.row > 0)
    }

    /// Records that the table does not go on from any piece before it.
    #[must_use]
    #[doc(hidden)]
    pub fn beginning_anew(mut self) -> Self {
        if self.goes_on() {
            self.timing.breaks.insert(0, Break { row: 0, position: 0.0 });
        }
        self
    }

    /// Gives the table the rate, the breaks and the events of the `whole` recording, whose rows it holds
    /// from `first` on. Its times count from the end of the piece before it.
    #[must_use]
    #[doc(hidden)]
    pub fn as_piece_of(mut self, whole: &Self, first: usize) -> Self {
        if self.rows() == whole.rows() {
            self.timing.clone_from(&whole.timing);
            return self;
        }
        let (start, rows) = (
            first.checked_sub(1).map_or(0.0, |last| whole.position(last) + 1.0),
            first..first + self.rows(),
        );
        let inside = whole.timing.breaks.iter().filter(|resumed| rows.contains(&resumed.row));
        let breaks = inside
            .map(|resumed| Break { row: resumed.row - first, position: resumed.position - start });
        let [from, to] = [start, whole.position(rows.end)]
            .map(|position| position / whole.rate().unwrap_or(1.0));
        let events = whole
            .events()
            .iter()
            .filter(|event| event.onset < to && event.onset + event.duration >= from);
        let events = events.map(|event| Event { onset: event.onset - from, ..event.clone() });
        self.timing =
            Timing { rate: whole.rate(), breaks: breaks.collect(), events: events.collect() };
        self.starting_at_row(first)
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
