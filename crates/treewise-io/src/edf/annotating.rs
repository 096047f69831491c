//! A table's events, as the signal of annotations in a new EDF+ file.

use super::header::{Header, Signal};
use crate::Table;
use crate::lab::events_by_row;

/// The signal and its records end to end, if `table` has events. Each record has so many `samples`.
pub(super) fn annotations(
    table: &Table,
    header: &Header,
    samples: usize,
) -> Option<(Signal, Vec<u8>)> {
    let rate = table.rate().filter(|_| !table.events().is_empty())?;
    let seconds = |rows: f64| (rows / samples as f64 * header.duration * 1e7).round() / 1e7;
    let start = |record: usize| format!("+{}\x14\x14\0", seconds((record * samples) as f64));
    let mut records = Vec::from_iter((0..header.records).map(start));
    for event in events_by_row(table, rate) {
        let text = event.text.unwrap_or("EDGE boundary").replace(char::is_control, " ");
        let (onset, duration) = (seconds(event.row), seconds(event.length));
        let record = (event.row as usize / samples).min(header.records - 1);
        records[record] += &format!("{onset:+}\x15{}\x14{text}\x14\0", duration.abs());
    }
    let (depth, longest) = (header.depth, records.iter().map(String::len).max()?);
    let signal = Signal::of_annotations(depth, longest.div_ceil(depth as usize));
    let size = signal.samples * depth as usize;
    let padded =
        records.iter().flat_map(|text| text.bytes().chain(std::iter::repeat(0)).take(size));
    Some((signal, padded.collect()))
}
