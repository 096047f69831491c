//! Writing BrainVision.

use std::io::Write;

use treewise_prepare::Event;

use super::sections::as_field;
use crate::lab::boundaries::{RowEvent, events_by_row};
use crate::lab::floats::Floats;
use crate::{IoError, Table};

/// The extensions of the files beside the header.
pub(crate) const COMPANIONS: [&str; 2] = ["eeg", "vmrk"];

fn common(kind: &str, stem: &str) -> Vec<String> {
    let title = format!("Brain Vision Data Exchange {kind} Version 1.0");
    vec![
        title,
        "\r\n[Common Infos]".into(),
        "Codepage=UTF-8".into(),
        format!("DataFile={stem}.eeg"),
    ]
}

/// A radius in millimetres and two angles, of which the first is negative on the left.
fn coordinates(position: Option<[f64; 3]>) -> String {
    let Some([x, y, z]) = position else { return "0,0,0".into() };
    let side = if x < 0.0 { -1.0 } else { 1.0 };
    let [theta, phi] = [side * x.hypot(y).atan2(z), (side * y).atan2(x.abs())].map(f64::to_degrees);
    format!("{:.3},{theta:.3},{phi:.3}", 1e3 * x.hypot(y).hypot(z))
}

fn header(floats: &Floats<'_>, stem: &str) -> Vec<String> {
    let (table, mut lines) = (floats.table, common("Header File", stem));
    lines.extend([
        format!("MarkerFile={stem}.vmrk"),
        "DataFormat=BINARY".into(),
        "DataOrientation=MULTIPLEXED".into(),
        format!("NumberOfChannels={}", floats.columns.len()),
        format!("DataPoints={}", table.rows()),
        format!("SamplingInterval={}", 1e6 / floats.rate),
        "\r\n[Binary Infos]".into(),
        "BinaryFormat=IEEE_FLOAT_32".into(),
        "\r\n[Channel Infos]".into(),
    ]);
    let numbered = || floats.columns.iter().copied().zip(1..);
    lines.extend(numbered().map(|(column, number)| {
        let unit = match table.unit(column) {
            _ if floats.to_microvolts(column).is_some() => "µV",
            _ if table.holds_events(column) => "n/a",
            unit => unit,
        };
        format!("Ch{number}={},,1,{}", as_field(&table.names()[column]), as_field(unit))
    }));
    let position = |column| table.sensor(column).position;
    if numbered().any(|(column, _)| position(column).is_some()) {
        lines.push("\r\n[Coordinates]".into());
        let line = |(column, number)| format!("Ch{number}={}", coordinates(position(column)));
        lines.extend(numbered().map(line));
    }
    lines
}

/// A marker's type and description.
fn marker(text: Option<&str>) -> (&str, &str) {
    match text.map(|text| (text, text.split_once('/'))) {
        None => ("New Segment", ""),
        Some((_, Some(parts))) => parts,
        Some((text, _)) if Event::new(0.0, 0.0, text).is_bad() => ("Bad Interval", text),
        Some((text, _)) => ("Comment", text),
    }
}

fn markers(floats: &Floats<'_>, stem: &str) -> Vec<String> {
    let mut lines = common("Marker File,", stem);
    lines.push("\r\n[Marker Infos]".into());
    let start = RowEvent { row: 0.0, length: 0.0, text: None };
    let events = [start].into_iter().chain(events_by_row(floats.table, floats.rate));
    lines.extend(events.zip(1..).map(|(event, number)| {
        let (kind, description) = marker(event.text);
        let (point, size) = (event.row.round().max(0.0) + 1.0, event.length.round().max(1.0));
        format!("Mk{number}={},{},{point},{size},0", as_field(kind), as_field(description))
    }));
    lines
}

/// Writes the file with this `extension`, of the three that share a `stem`. Returns notes on what
/// changed.
pub(crate) fn write(
    table: &Table,
    stem: &str,
    extension: &str,
    out: &mut dyn Write,
) -> Result<Vec<String>, IoError> {
    let floats = Floats::of(table)?;
    let lines = match extension {
        "eeg" => return floats.write(out).map(|()| floats.lost_marks().into_iter().collect()),
        "vmrk" => markers(&floats, stem),
        _ => header(&floats, stem),
    };
    out.write_all((lines.join("\r\n") + "\r\n").as_bytes())?;
    Ok(Vec::new())
}
