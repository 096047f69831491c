//! Events as files count them: by rows, and with a mark wherever the recording resumes.

use treewise_core::internal::SortByNumber;
use treewise_prepare::Event;

use crate::Table;

/// Whether an event's `text` is how EEGLAB, BrainVision or MNE marks a break.
pub(super) fn is_boundary(text: &str) -> bool {
    ["boundary", "New Segment/", "EDGE boundary"].contains(&text)
}

/// Removes the `events` that mark breaks, and returns the row after each.
pub(crate) fn boundary_rows(events: &mut Vec<Event>, rate: f64) -> Vec<usize> {
    let marks = events.extract_if(.., |event| is_boundary(&event.text));
    // EEGLAB puts its mark between two rows.
    marks.map(|mark| (mark.onset * rate + 0.25).round() as usize).collect()
}

/// An event, with its start and its length in rows.
pub(crate) struct RowEvent<'a> {
    pub(crate) row: f64,
    pub(crate) length: f64,
    /// There is none where the recording resumes after a break.
    pub(crate) text: Option<&'a str>,
}

/// The events and the breaks of `table`, in order.
pub(crate) fn events_by_row(table: &Table, rate: f64) -> Vec<RowEvent<'_>> {
    let resumed = |row: usize| RowEvent { row: row as f64, length: 0.0, text: None };
    let mut all = Vec::from_iter(table.resuming_rows().into_iter().map(resumed));
    all.extend(table.events().iter().map(|event| {
        let row = table.row_at(event.onset * rate);
        let length = table.row_at((event.onset + event.duration) * rate) - row;
        RowEvent { row, length, text: Some(&event.text) }
    }));
    all.sort_rising(|mark| mark.row);
    all
}
