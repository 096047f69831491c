//! Reading EEGLAB.

use std::ops::Range;
use std::sync::Arc;

use treewise_prepare::internal::Channel;
use treewise_prepare::{ChannelType, Event, Sensor};

use super::value::{Content, Fields, Value};
use super::{mat_read, refuse};
use crate::error::MOST_COLUMNS;
use crate::lab::companion::{Folder, fault};
use crate::lab::contents::{Contents, Values};
use crate::lab::encoding::{ByteOrder, Encoding};
use crate::lab::positions::of_polar;
use crate::{IoError, Loaded};

/// What a file holds beside its samples, so that a changed copy can keep it.
#[derive(Debug)]
pub(crate) struct Dataset {
    pub(super) fields: Value,
    /// The channels, the rows of an epoch, and the epochs.
    pub(super) shape: [usize; 3],
    /// The name and the sensor of each channel.
    pub(super) channels: Vec<(String, Sensor)>,
}

fn count(fields: Fields<'_>, name: &str) -> Result<usize, IoError> {
    match fields.number(name) {
        Some(count @ 1.0..1e15) if count.fract() == 0.0 => Ok(count as usize),
        _ => refuse(format!("its {name} is no count; save it again")),
    }
}

/// EEGLAB's X points to the nose, and its Y to the left.
fn sensor(location: Fields<'_>) -> Sensor {
    let number = |name| location.number(name);
    let cartesian = || Some([-number("Y")?, number("X")?, number("Z")?]);
    let polar = || Some(of_polar(number("theta")?, number("radius")?));
    let channel_type = match location.get("type").map(|value| &value.content) {
        Some(Content::Text(word)) => ChannelType::of_word(word),
        _ => ChannelType::Unknown,
    };
    Sensor::new(channel_type, cartesian().or_else(polar))
}

/// Latencies count rows from 1, through all the epochs.
fn event(fields: Fields<'_>, rate: f64) -> Option<Event> {
    let (onset, duration) = (fields.number("latency")? - 1.0, fields.number("duration"));
    let text = fields.text("type").unwrap_or_default();
    Some(Event::new(onset / rate, duration.unwrap_or(0.0) / rate, text))
}

/// So many samples, which `data` holds or names the file of.
fn samples(
    data: Value,
    [width, rows]: [usize; 2],
    folder: &mut Folder<'_>,
    notes: &mut Vec<String>,
) -> Result<Values<'static>, IoError> {
    let wanted = width.saturating_mul(rows);
    match data.content {
        Content::Numbers(values)
            if values.len() == wanted && data.shape.first() == Some(&width) =>
        {
            Ok(Values::Held(values))
        }
        Content::Text(name) if name.to_lowercase().ends_with(".fdt") => {
            let bytes = folder.read_or_twin(&name, "fdt", notes)?;
            if bytes.len() != wanted.saturating_mul(4) {
                let held = bytes.len() / 4 / width;
                let what = if held < rows { "is cut short" } else { "is too long" };
                let cause = format!("{what}: it holds {held} rows, not {rows}; copy it again");
                return Err(fault(&name, cause));
            }
            let read = move |rows: Range<usize>| {
                let bytes = bytes.get(4 * width * rows.start..4 * width * rows.end)?;
                Ok(Encoding::Single.decode(&bytes, ByteOrder::Little).collect())
            };
            Ok(Values::Stored(rows, Box::new(read)))
        }
        Content::Text(name) => {
            refuse(format!("its samples are in {name:?}, no .fdt; save it again"))
        }
        _ => refuse(format!("it lacks its {rows} rows of {width} channels; save it again")),
    }
}

/// The recording, and all else that its file holds.
pub(crate) fn open(
    file: &[u8],
    folder: &mut Folder<'_>,
) -> Result<(Contents<'static>, Dataset), IoError> {
    // The fields are those of a variable EEG or, since 2021, variables themselves.
    let mut variables = mat_read::variables(file)?;
    let mut dataset = variables.take("EEG").unwrap_or(variables);
    let data = dataset.take("data").filter(|_| dataset.elements().count() == 1);
    let fields = dataset.elements().next().filter(|fields| fields.get("srate").is_some());
    let (Some(data), Some(fields)) = (data, fields) else {
        let cure = "save one array of it as CSV, or with `numpy.save`";
        return Err(IoError::Foreign { format: "a MATLAB file with no EEGLAB recording", cure });
    };
    let shape @ [width, length, epochs] =
        [count(fields, "nbchan")?, count(fields, "pnts")?, count(fields, "trials")?];
    if width > MOST_COLUMNS {
        return Err(IoError::TooWide(width));
    }
    let mut contents =
        Contents { rate: fields.number("srate").unwrap_or(0.0), ..Contents::default() };
    let rows = length.saturating_mul(epochs);
    contents.values = samples(data, [width, rows], folder, &mut contents.notes)?;

    let locations = Vec::from_iter(fields.elements("chanlocs"));
    if !locations.is_empty() && locations.len() != width {
        let found = locations.len();
        return refuse(format!("it has {width} channels, and describes {found}; save it again"));
    }
    for location in (0..width).map(|k| locations.get(k).copied()) {
        let sensor = location.map(sensor).unwrap_or_default();
        let unit = if sensor.channel_type == ChannelType::Trigger { "" } else { "µV" };
        contents.names.push(location.and_then(|fields| fields.text("labels")).unwrap_or_default());
        contents.channels.push(Channel { unit: unit.into(), sensor, ..Channel::default() });
    }
    contents.events =
        fields.elements("event").filter_map(|one| event(one, contents.rate)).collect();
    contents.breaks = (1..epochs).map(|k| (k * length, (k * length) as f64)).collect();
    Ok((contents, Dataset { fields: dataset, shape, channels: Vec::new() }))
}

pub(crate) fn read(file: &[u8], folder: &mut Folder<'_>) -> Result<Loaded, IoError> {
    let (contents, dataset) = open(file, folder)?;
    let loaded = contents.into_loaded()?;
    let sensors = (0..dataset.shape[0]).map(|column| loaded.table.sensor(column));
    let channels = loaded.table.names().iter().cloned().zip(sensors).collect();
    Ok(Loaded { dataset: Some(Arc::new(Dataset { channels, ..dataset })), ..loaded })
}
