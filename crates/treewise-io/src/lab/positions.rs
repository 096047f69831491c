//! Where the electrodes lie: EEGLAB's `.locs`, and plain tables.

use std::f64::consts::PI;
use std::path::Path;

use treewise_prepare::internal::quoted;
use treewise_prepare::{Selection, Sensor};

use super::encoding::{lines, text};
use crate::{IoError, Loaded, ReadOptions};

/// The radius in metres of a head whose size a file leaves open.
const HEAD_RADIUS: f64 = 0.095;

type Placed = Vec<(String, [f64; 3])>;

/// Files give positions in metres, centimetres or millimetres, or on a sphere of radius 1, and do
/// not say which. The size of a head does.
pub(super) fn scale_to_metres(positions: Vec<&mut [f64; 3]>) {
    let radii = positions.iter().map(|[x, y, z]| x.hypot(*y).hypot(*z));
    let factor = match radii.sum::<f64>() / positions.len() as f64 {
        ..0.3 => 1.0,
        ..3.0 => HEAD_RADIUS,
        ..30.0 => 0.01,
        _ => 0.001,
    };
    positions.into_iter().flatten().for_each(|coordinate| *coordinate *= factor);
}

/// The place on the unit sphere of EEGLAB's polar coordinates: `degrees` clockwise from the nose, and
/// a `radius` that is 0.5 at a right angle from the vertex.
pub(super) fn of_polar(degrees: f64, radius: f64) -> [f64; 3] {
    let ((right, forward), (out, up)) = (degrees.to_radians().sin_cos(), (PI * radius).sin_cos());
    [out * right, out * forward, up]
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Positions(reason.into()))
}

/// Each line has a number, the polar coordinates and a name.
fn read_locs(text: &str) -> Result<Placed, IoError> {
    let lines = lines(text).zip(1..).map(|(line, number)| (line.trim(), number));
    let electrode = |(line, number): (&str, usize)| {
        if let [_, degrees, radius, name @ ..] = &Vec::from_iter(line.split_whitespace())[..]
            && let (Ok(degrees), Ok(radius), false) =
                (degrees.parse(), radius.parse(), name.is_empty())
        {
            return Ok((name.join(" ").trim_end_matches('.').into(), of_polar(degrees, radius)));
        }
        refuse(format!("line {number} is not a number, an angle, a radius and a name"))
    };
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with(['%', '#']))
        .map(electrode)
        .collect()
}

/// A column of names, with the columns x, y and z, or else with just three columns of numbers.
fn read_table(bytes: &[u8]) -> Result<Placed, IoError> {
    let table = ReadOptions::default().read_bytes(bytes)?.table;
    let all = 0..table.names().len();
    let numbers = Vec::from_iter(all.clone().filter(|&column| table.numbers(column).is_some()));
    let axes = match ["x", "y", "z"].map(|axis| table.find(axis)) {
        [Ok(x), Ok(y), Ok(z)] => {
            // This names a cell that is no number. A gap only leaves its electrode unplaced.
            Selection::default().columns(["x", "y", "z"]).drop_missing(true).apply(&table)?;
            vec![x, y, z]
        }
        _ => numbers,
    };
    let axes = axes.iter().filter_map(|&column| Some(Vec::from_iter(table.numbers(column)?)));
    match (all.into_iter().find_map(|column| table.text(column)), &Vec::from_iter(axes)[..]) {
        (Some(names), [x, y, z]) => Ok(names
            .iter()
            .enumerate()
            .map(|(i, name)| (name.clone(), [x[i], y[i], z[i]]))
            .collect()),
        _ => refuse("it needs a column of names, and the columns x, y and z"),
    }
}

fn read(path: &Path) -> Result<Placed, IoError> {
    let (bytes, extension) = (std::fs::read(path)?, path.extension().unwrap_or_default());
    let is_polar =
        ["loc", "locs", "eloc"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    let mut placed = if is_polar { read_locs(&text(&bytes))? } else { read_table(&bytes)? };
    placed.retain(|(_, place)| Sensor::new(Default::default(), Some(*place)).position.is_some());
    scale_to_metres(placed.iter_mut().map(|(_, place)| place).collect());
    Ok(placed)
}

/// Gives the channels of `loaded` the positions in the file at `path`, in place of any that they had.
pub(crate) fn place(mut loaded: Loaded, path: &Path) -> Result<Loaded, IoError> {
    let in_file = |error| IoError::InFile(path.display().to_string(), Box::new(error));
    let table = &loaded.table;
    let mut positions = vec![None; table.names().len()];
    for (name, place) in read(path).map_err(in_file)? {
        table.find(&name).into_iter().for_each(|column| positions[column] = Some(place));
    }
    let is_signal = |&j: &usize| table.numbers(j).is_some() && !table.holds_events(j);
    let unplaced = (0..positions.len()).filter(is_signal).filter(|&j| positions[j].is_none());
    let unplaced = Vec::from_iter(unplaced.map(|column| table.names()[column].clone()));
    if positions.iter().all(Option::is_none) {
        return refuse(format!("it names none of {}", quoted(&unplaced))).map_err(in_file);
    } else if !unplaced.is_empty() {
        loaded.notes.push(format!("the file of positions lacks {}", quoted(&unplaced)));
    }
    let placed = positions.into_iter().enumerate().map(|(column, position)| {
        let old = table.sensor(column);
        Sensor::new(old.channel_type, position).bad(old.is_bad)
    });
    let sensors = Vec::from_iter(placed);
    Ok(Loaded { table: loaded.table.with_sensors(sensors), ..loaded })
}
