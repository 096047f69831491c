//! Reading BrainVision.

use std::ops::Range;

use treewise_prepare::internal::{Channel, unit_factor};
use treewise_prepare::{ChannelType, Event, Sensor};

use super::sections::{Sections, fields};
use crate::IoError;
use crate::bytes::Bytes;
use crate::lab::companion::{Folder, fault};
use crate::lab::contents::{Contents, Values};
use crate::lab::encoding::{ByteOrder, Encoding, text};

const COMMON: &str = "common infos";

fn refuse<T>(reason: impl std::fmt::Display) -> Result<T, IoError> {
    let reason = format!("{reason}; export it again as binary data in the time domain");
    Err(IoError::Recording { format: "BrainVision", reason })
}

/// The setting `key`, which must be one of some `choices`. The first is the default.
fn choice<T: Copy>(
    header: &Sections,
    section: &str,
    key: &str,
    choices: &[(&str, T)],
) -> Result<T, IoError> {
    let word = header.get(section, key).unwrap_or(choices[0].0);
    match choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(word)) {
        Some(&(_, chosen)) => Ok(chosen),
        None => refuse(format!("its {key} is {word:?}, which is not known")),
    }
}

fn number<T: std::str::FromStr>(
    header: &Sections,
    section: &str,
    key: &str,
) -> Result<Option<T>, IoError> {
    let parse = |word: &str| word.parse().or_else(|_| refuse(format!("its {key} is {word:?}")));
    header.get(section, key).map(parse).transpose()
}

/// From a radius, the angle from the vertex, and the angle from the right ear towards the nose.
fn position(coordinates: &str) -> Option<[f64; 3]> {
    let [radius, theta, phi] = fields(coordinates).map(|field| field.trim().parse::<f64>().ok());
    let ((out, up), (forward, right)) =
        (theta?.to_radians().sin_cos(), phi?.to_radians().sin_cos());
    radius.map(|radius| [out * right, out * forward, up].map(|x| radius * x))
}

/// Adds the channels. Returns the physical value of a stored 1 in each.
fn read_channels(header: &Sections, contents: &mut Contents) -> Result<Vec<f64>, IoError> {
    let (entries, coordinates) =
        (header.by_channel("channel infos"), header.by_channel("coordinates"));
    let Some(count @ 1..) = number::<usize>(header, COMMON, "NumberOfChannels")? else {
        return refuse("it has no channels");
    };
    let mut scales = Vec::new();
    for k in 0..count {
        let Some([name, _, scale, unit]) = entries.get(&k).copied().map(fields) else {
            return refuse(format!("it counts {count} channels, but has no Ch{}", k + 1));
        };
        scales.push(match scale.trim().parse::<f64>() {
            Ok(scale) if scale.is_normal() => scale,
            _ if scale.trim().is_empty() => 1.0,
            _ => return refuse(format!("the resolution of {name:?} is {scale:?}")),
        });
        let unit = match unit.trim() {
            "" => "µV",
            "n/a" => "",
            unit => unit,
        };
        let is_voltage = unit.is_empty() || unit_factor(unit, "V").is_some();
        let channel_type = if is_voltage { ChannelType::Unknown } else { ChannelType::Other };
        let sensor = Sensor::new(channel_type, coordinates.get(&k).copied().and_then(position));
        contents.names.push(name);
        contents.channels.push(Channel { unit: unit.into(), sensor, ..Channel::default() });
    }
    Ok(scales)
}

/// The numbers in a file of text, less the lines and the columns that the header skips.
fn read_text(header: &Sections, data: &[u8], name: &str) -> Result<Vec<f64>, IoError> {
    let skipped = |key| Ok::<usize, IoError>(number(header, "ascii infos", key)?.unwrap_or(0));
    let (lines, columns, text) = (skipped("SkipLines")?, skipped("SkipColumns")?, text(data));
    let words = text.lines().skip(lines).flat_map(|line| line.split_whitespace().skip(columns));
    let parse = |word: &str| {
        let cause = |_| fault(name, format!("holds {word:?} among its numbers; export it again"));
        word.replace(',', ".").parse().map_err(cause)
    };
    words.map(parse).collect()
}

type ReadStored = Box<dyn Fn(Range<usize>) -> Result<Vec<f64>, IoError> + Send>;

/// The stored values, in the order of the file.
struct Stored {
    count: usize,
    /// The step between two values that the file can hold.
    step: f64,
    read: ReadStored,
}

fn open_stored(header: &Sections, data: Bytes<'static>, name: &str) -> Result<Stored, IoError> {
    choice(header, COMMON, "DataType", &[("TIMEDOMAIN", ())])?;
    if choice(header, COMMON, "DataFormat", &[("BINARY", false), ("ASCII", true)])? {
        let values = read_text(header, &data.all()?, name)?;
        return Ok(Stored {
            count: values.len(),
            step: 0.0,
            read: Box::new(move |some| Ok(values[some].into())),
        });
    }
    let encodings = [
        ("INT_16", Encoding::Signed(2)),
        ("UINT_16", Encoding::Unsigned(2)),
        ("INT_32", Encoding::Signed(4)),
        ("IEEE_FLOAT_32", Encoding::Single),
    ];
    let orders = [("NO", ByteOrder::Little), ("YES", ByteOrder::Big)];
    let encoding = choice(header, "binary infos", "BinaryFormat", &encodings)?;
    let order = choice(header, "binary infos", "UseBigEndianOrder", &orders)?;
    let size = |key| Ok::<usize, IoError>(number(header, "binary infos", key)?.unwrap_or(0));
    if size("SegmentHeaderSize")? > 0 {
        return refuse("its segments have headers");
    }
    let (first, width) = (size("DataOffset")?, encoding.width());
    let count = data.len().saturating_sub(size("TrailerSize")?).saturating_sub(first) / width;
    let read = move |some: Range<usize>| {
        Ok(encoding
            .decode(&data.get(first + some.start * width..first + some.end * width)?, order)
            .collect())
    };
    Ok(Stored { count, step: encoding.step(), read: Box::new(read) })
}

fn event(marker: &str, rate: f64) -> Option<Event> {
    let [kind, description, point, size] = fields(marker);
    let (point, size) = (point.trim().parse::<f64>().ok()?, size.trim().parse().unwrap_or(0.0));
    let is_bad = kind == "Bad Interval" && Event::new(0.0, 0.0, &description).is_bad();
    let text = match kind.as_str() {
        "New Segment" => format!("{kind}/"),
        _ if kind == "Comment" || is_bad => description,
        _ => format!("{kind}/{description}"),
    };
    // A marker of one point is an instant.
    Some(Event::new((point - 1.0) / rate, if size > 1.0 { size / rate } else { 0.0 }, text))
}

pub(crate) fn open(header: &[u8], folder: &mut Folder<'_>) -> Result<Contents<'static>, IoError> {
    let (header, mut contents) = (Sections::parse(header), Contents::default());
    let scales = read_channels(&header, &mut contents)?;
    let (Some(interval), Some(name)) =
        (number::<f64>(&header, COMMON, "SamplingInterval")?, header.get(COMMON, "DataFile"))
    else {
        return refuse("it lacks its SamplingInterval or its DataFile");
    };
    contents.rate = 1e6 / interval;
    let orientations = [("MULTIPLEXED", true), ("VECTORIZED", false)];
    let is_by_rows = choice(&header, COMMON, "DataOrientation", &orientations)?;
    let data = folder.read_or_twin(name, "eeg", &mut contents.notes)?;
    let Stored { count, step, read } = open_stored(&header, data, name)?;

    let (width, held) = (scales.len(), count / scales.len());
    let claimed = number::<usize>(&header, COMMON, "DataPoints")?.filter(|&rows| rows > 0);
    let rows = claimed.unwrap_or(held);
    if rows > held || held == 0 || (claimed.is_none() && !count.is_multiple_of(width)) {
        let of = claimed.map_or("whole".into(), |rows| format!("of its {rows}"));
        return Err(fault(name, format!("is cut short after {held} {of} rows; copy it again")));
    } else if rows < held && !is_by_rows {
        return refuse(format!("it counts {rows} rows, but {name:?} holds {held}"));
    } else if rows < held {
        let note =
            format!("the header counts {rows} rows, but {name:?} holds {held}; read them all");
        contents.notes.push(note);
    }
    let channels = contents.channels.iter_mut().zip(&scales);
    channels.for_each(|(channel, scale)| channel.resolution = step * scale.abs());

    if let Some(name) = header.get(COMMON, "MarkerFile") {
        let markers =
            Sections::parse(&folder.read_or_twin(name, "vmrk", &mut contents.notes)?.all()?);
        for (key, marker) in markers.entries("marker infos") {
            let unplaced = || fault(name, format!("gives {key:?} no position; correct that line"));
            contents.events.push(event(marker, contents.rate).ok_or_else(unplaced)?);
        }
    }
    let read = move |rows: Range<usize>| {
        let mut values = if is_by_rows {
            read(rows.start * width..rows.end * width)?
        } else {
            vec![0.0; rows.len() * width]
        };
        for j in (0..width).filter(|_| !is_by_rows) {
            let column = read(j * held + rows.start..j * held + rows.end)?;
            values[j..].iter_mut().step_by(width).zip(column).for_each(|(to, value)| *to = value);
        }
        values.iter_mut().zip(scales.iter().cycle()).for_each(|(value, scale)| *value *= scale);
        Ok(values)
    };
    Ok(Contents { values: Values::Stored(held, Box::new(read)), ..contents })
}
