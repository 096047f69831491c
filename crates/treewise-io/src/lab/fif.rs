//! Raw recordings in FIF, the format of MNE and of Neuromag: a list of tags, in nested blocks.

use std::ops::Range;

use treewise_prepare::internal::Channel;
use treewise_prepare::{ChannelType, Event, Sensor};

use super::contents::{Contents, Values};
use super::encoding::{ByteOrder, Encoding, latin_text};
use crate::IoError;
use crate::bytes::Bytes;

/// The tag that identifies the file, with its type.
pub(crate) const MAGIC: &[u8] = b"\0\0\0\x64\0\0\0\x1f";

// The kinds of tags.
const BLOCK_START: i32 = 104;
const BLOCK_END: i32 = 105;
const REFERENCE_ROLE: i32 = 115;
const RATE: i32 = 201;
const CHANNEL: i32 = 203;
const COMMENT: i32 = 206;
const FIRST_SAMPLE: i32 = 208;
const BAD_NUMBERS: i32 = 220;
const LONG_NAME: i32 = 258;
const BUFFER: i32 = 300;
const SKIP: i32 = 301;
const NAME_LIST: i32 = 3507;
const ONSETS: i32 = 3568;
const ENDS: i32 = 3569;

// The kinds of blocks.
const INFO: i32 = 101;
const RAW_DATA: [i32; 3] = [102, 112, 119];
const CHANNEL_DETAILS: i32 = 113;
const REFERENCE: i32 = 118;
const BAD_CHANNELS: i32 = 359;
const ANNOTATIONS: i32 = 3810;

/// The role of a reference to the next part of a split recording.
const NEXT_FILE: f64 = 2.0;

fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Recording { format: "FIF", reason: reason.into() })
}

struct Tag {
    kind: i32,
    /// The kind of the block that holds it, and of the block around that.
    blocks: [i32; 2],
    data_type: i32,
    /// Where its data is in the file, and that data unless it is a buffer of samples.
    place: Range<usize>,
    data: Vec<u8>,
}

fn integer(bytes: &[u8], k: usize) -> i32 {
    bytes.get(4 * k..4 * k + 4).map_or(0, |bytes| ByteOrder::Big.unsigned(bytes) as i32)
}

fn float(bytes: &[u8], k: usize) -> f64 {
    f32::from_bits(integer(bytes, k) as u32).into()
}

impl Tag {
    fn encoding(&self) -> Option<Encoding> {
        match self.data_type {
            2 | 16 => Some(Encoding::Signed(2)),
            3 => Some(Encoding::Signed(4)),
            4 => Some(Encoding::Single),
            5 => Some(Encoding::Double),
            _ => None,
        }
    }

    fn numbers(&self) -> impl Iterator<Item = f64> {
        self.encoding().into_iter().flat_map(|encoding| encoding.decode(&self.data, ByteOrder::Big))
    }

    fn names(&self) -> Vec<String> {
        latin_text(&self.data).split(':').map(|name| name.replace("{COLON}", ":")).collect()
    }
}

fn tags(file: &Bytes<'_>) -> Result<Vec<Tag>, IoError> {
    let (mut tags, mut open, mut at) = (Vec::new(), vec![0, 0], 0);
    while at + 16 <= file.len() {
        let head = file.get(at..at + 16)?;
        let [kind, data_type, size, next] = [0, 1, 2, 3].map(|k| integer(&head, k));
        let Some(end) =
            usize::try_from(size).ok().map(|size| at + 16 + size).filter(|&end| end <= file.len())
        else {
            return refuse(format!("it is cut short at byte {at}; copy it again"));
        };
        let data = if kind == BUFFER { Vec::new() } else { file.get(at + 16..end)?.into() };
        match kind {
            BLOCK_START => open.push(integer(&data, 0)),
            BLOCK_END => open.truncate((open.len() - 1).max(2)),
            _ => {
                let blocks = [open[open.len() - 1], open[open.len() - 2]];
                tags.push(Tag { kind, blocks, data_type, place: at + 16..end, data });
            }
        }
        at = match usize::try_from(next) {
            Ok(0) => end,
            Ok(next) if next >= end => next,
            Ok(_) => return refuse("its tags run backwards; save it again with MNE"),
            Err(_) => break,
        };
    }
    match open.iter().any(|block| RAW_DATA.contains(block)) {
        true => refuse("it is cut short in the middle of its samples; copy it again"),
        false => Ok(tags),
    }
}

/// A channel's name, its description, and the physical value of a stored 1.
fn channel(record: &[u8]) -> (String, Channel, f64) {
    let channel_type = match integer(record, 2) {
        1 => ChannelType::Meg,
        2 => ChannelType::Eeg,
        3 => ChannelType::Trigger,
        202 => ChannelType::Eog,
        302 => ChannelType::Emg,
        402 => ChannelType::Ecg,
        802 | 803 | 902 | 1100 => ChannelType::OtherBrain,
        _ => ChannelType::Other,
    };
    let unit = match integer(record, 18) {
        _ if channel_type == ChannelType::Trigger => "",
        107 => "V",
        112 => "T",
        201 => "T/m",
        _ => "",
    };
    // The coils of MEG are placed in the device, not on the head.
    let position = Some([6, 7, 8].map(|k| float(record, k)));
    let sensor = Sensor::new(channel_type, position.filter(|_| channel_type != ChannelType::Meg));
    let name = record.get(80..).and_then(|name| name.split(|&byte| byte == 0).next());
    let channel = Channel { unit: unit.into(), sensor, ..Channel::default() };
    (latin_text(name.unwrap_or_default()), channel, float(record, 3) * float(record, 4))
}

/// Some rows of samples, from this byte of the file on.
struct Buffer {
    rows: Range<usize>,
    start: usize,
    encoding: Encoding,
}

/// The physical values of these `rows`, whose channels have these `scales`.
fn read_rows(
    file: &Bytes<'_>,
    buffers: &[Buffer],
    scales: &[f64],
    rows: Range<usize>,
) -> Result<Vec<f64>, IoError> {
    let (mut values, first) = (
        Vec::with_capacity(rows.len() * scales.len()),
        buffers.partition_point(|buffer| buffer.rows.end <= rows.start),
    );
    for Buffer { rows: held, start, encoding } in
        buffers[first..].iter().take_while(|buffer| buffer.rows.start < rows.end)
    {
        let byte = |row: usize| {
            start + (row.clamp(held.start, held.end) - held.start) * scales.len() * encoding.width()
        };
        let bytes = file.get(byte(rows.start)..byte(rows.end))?;
        values.extend(
            encoding
                .decode(&bytes, ByteOrder::Big)
                .zip(scales.iter().cycle())
                .map(|(x, scale)| x * scale),
        );
    }
    Ok(values)
}

/// Finds the buffers, whose channels have these `scales`. With them comes the number of the first sample.
fn buffers(
    tags: &[Tag],
    scales: &[f64],
    contents: &mut Contents<'_>,
) -> Result<(Vec<Buffer>, f64), IoError> {
    let (mut first, mut skipped, mut position, mut all) = (0.0, 0.0, 0.0, Vec::<Buffer>::new());
    for tag in tags.iter().filter(|tag| RAW_DATA.contains(&tag.blocks[0])) {
        match (tag.kind, tag.encoding()) {
            (FIRST_SAMPLE, _) => first = integer(&tag.data, 0).into(),
            (SKIP, _) => skipped = integer(&tag.data, 0).max(0).into(),
            (BUFFER, None) => {
                return refuse(format!(
                    "its samples are of type {}, which is neither integers nor real floats; save it again with MNE",
                    tag.data_type
                ));
            }
            (BUFFER, Some(encoding)) => {
                let frame = encoding.width() * scales.len();
                if !tag.place.len().is_multiple_of(frame) {
                    return refuse("a buffer does not hold whole rows; copy it again");
                }
                let row = all.last().map_or(0, |last| last.rows.end);
                all.push(Buffer {
                    rows: row..row + tag.place.len() / frame,
                    start: tag.place.start,
                    encoding,
                });
                let rows = (tag.place.len() / frame) as f64;
                let gap = std::mem::take(&mut skipped) * rows;
                if row == 0 {
                    first += gap;
                    let channels = contents.channels.iter_mut().zip(scales);
                    channels.for_each(|(channel, scale)| {
                        channel.resolution = encoding.step() * scale.abs()
                    });
                } else if gap > 0.0 {
                    position += gap;
                    contents.breaks.push((row, position));
                }
                position += rows;
            }
            _ => {}
        }
    }
    Ok((all, first))
}

pub(crate) fn open(file: Bytes<'_>) -> Result<Contents<'_>, IoError> {
    let (tags, mut contents, mut scales) = (tags(&file)?, Contents::default(), Vec::new());
    let all = |block: i32, kind: i32| {
        tags.iter().filter(move |tag| tag.blocks[0] == block && tag.kind == kind)
    };
    let numbers = |block, kind| all(block, kind).flat_map(Tag::numbers);
    for (name, channel, scale) in all(INFO, CHANNEL).map(|tag| channel(&tag.data)) {
        contents.names.push(name);
        contents.channels.push(channel);
        scales.push(scale);
    }
    let has_samples = RAW_DATA.iter().any(|&block| all(block, BUFFER).next().is_some());
    contents.rate = match numbers(INFO, RATE).next() {
        Some(rate) if has_samples && !scales.is_empty() => rate,
        _ => return refuse("it holds no raw recording; in Python, give treewise MNE's Epochs"),
    };

    // Lists of bad channels hold the short names or the long ones.
    let lists = all(BAD_CHANNELS, NAME_LIST).filter(|tag| tag.blocks[1] == INFO);
    let bad = std::collections::HashSet::<String>::from_iter(lists.flat_map(Tag::names));
    let mut long_names = all(CHANNEL_DETAILS, LONG_NAME).map(|tag| latin_text(&tag.data));
    for (name, channel) in contents.names.iter_mut().zip(&mut contents.channels) {
        channel.sensor.is_bad = bad.contains(name);
        long_names.next().into_iter().for_each(|long| *name = long);
        channel.sensor.is_bad |= bad.contains(name);
    }
    for number in numbers(INFO, BAD_NUMBERS).filter(|&number| number >= 1.0) {
        let channel = contents.channels.get_mut(number as usize - 1);
        channel.into_iter().for_each(|channel| channel.sensor.is_bad = true);
    }

    let (buffers, first) = buffers(&tags, &scales, &mut contents)?;
    let (start, rows) = (first / contents.rate, buffers.last().map_or(0, |last| last.rows.end));
    contents.values =
        Values::Stored(rows, Box::new(move |rows| read_rows(&file, &buffers, &scales, rows)));
    let times = numbers(ANNOTATIONS, ONSETS).zip(numbers(ANNOTATIONS, ENDS));
    let events = times.zip(all(ANNOTATIONS, COMMENT).flat_map(Tag::names));
    contents.events =
        events.map(|((onset, end), text)| Event::new(onset - start, end - onset, text)).collect();
    if numbers(REFERENCE, REFERENCE_ROLE).any(|role| role == NEXT_FILE) {
        contents.notes.push("the recording goes on in another file; give all its parts".into());
    }
    Ok(contents)
}
