//! WAV audio, in units of full scale.
//!
//! hound is not used. It refuses 64-bit floats, which SciPy saves, loses its place after a chunk of
//! odd length, and gives each channel that it writes a loudspeaker.

use std::io::{BufWriter, Write};
use std::ops::Range;

use treewise_prepare::internal::Channel;

use crate::bytes::Bytes;
use crate::lab::{Contents, Values};
use crate::{IoError, Table};

const INTEGERS: usize = 1;
const FLOATS: usize = 3;
/// In an extensible file, the true format is the start of a GUID later in the chunk.
const EXTENSIBLE: usize = 0xfffe;
/// The rest of that GUID.
const GUID_TAIL: &[u8] = b"\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";

fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Wav(reason.into()))
}

pub(crate) fn is_wav(start: &[u8]) -> bool {
    start.starts_with(b"RIFF") && start.get(8..12) == Some(b"WAVE")
}

fn unsigned(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

/// Where the data of the chunk of this `name` is.
fn chunk(file: &Bytes<'_>, name: &str) -> Result<Range<usize>, IoError> {
    let mut at = 12;
    while at + 8 <= file.len() {
        let (head, held) = (file.get(at..at + 8)?, file.len() - at - 8);
        // A writer to a pipe cannot go back to fill the size in.
        let size = if head[4..] == [0xff; 4] { held } else { unsigned(&head[4..]) };
        if &head[..4] == name.as_bytes() {
            return match size <= held {
                true => Ok(at + 8..at + 8 + size),
                false => refuse(format!("it is cut short: it holds {held} of {size} bytes")),
            };
        }
        at += 8 + size.next_multiple_of(2);
    }
    refuse(format!("it has no {name:?} chunk"))
}

pub(crate) fn open(file: Bytes<'_>) -> Result<Contents<'_>, IoError> {
    let (format, data) = (file.get(chunk(&file, "fmt ")?)?.into_owned(), chunk(&file, "data")?);
    let field = |at: usize, size: usize| format.get(at..at + size).map_or(0, unsigned);
    let kind = if field(0, 2) == EXTENSIBLE { field(24, 2) } else { field(0, 2) };
    let (channels, width) = (field(2, 2), field(12, 2) / field(2, 2).max(1));
    let decode: fn(&[u8]) -> f64 = match (kind, width) {
        _ if channels == 0 => return refuse("it has no channels"),
        (INTEGERS, 1) => |bytes| f64::from(bytes[0]) / 128.0 - 1.0,
        (INTEGERS, 2..=4) => |bytes| {
            f64::from((unsigned(bytes) << (32 - 8 * bytes.len())) as i32) / f64::from(1u32 << 31)
        },
        (FLOATS, 4) => |bytes| f32::from_bits(unsigned(bytes) as u32).into(),
        (FLOATS, 8) => |bytes| bytes.try_into().map_or(f64::NAN, f64::from_le_bytes),
        _ => return refuse("its samples are compressed, or neither integers nor floats"),
    };
    let rows = data.len() / (channels * width);
    let read = move |rows: Range<usize>| {
        let byte = |row: usize| data.start + row * channels * width;
        Ok(file.get(byte(rows.start)..byte(rows.end))?.chunks_exact(width).map(decode).collect())
    };
    // An extensible file may use only the leading bits of each sample.
    let valid_bits = field(if field(0, 2) == EXTENSIBLE { 18 } else { 14 }, 2);
    let bits = if (1..8 * width).contains(&valid_bits) { valid_bits } else { 8 * width };
    let resolution = if kind == INTEGERS { 0.5f64.powi(bits as i32 - 1) } else { 0.0 };
    Ok(Contents {
        values: Values::Stored(rows, Box::new(read)),
        names: vec![String::new(); channels],
        channels: vec![Channel { resolution, ..Channel::default() }; channels],
        rate: field(4, 4) as f64,
        ..Contents::default()
    })
}

/// All that comes before the samples, in a file of 32-bit floats that holds under 4 GB.
///
/// Mono and stereo take the plain format, which players place as usual. More channels need the
/// extensible format, where a channel mask of zero assigns no loudspeakers.
fn header(channels: usize, rate: usize, frames: usize) -> Vec<u8> {
    let bytes = |fields: &[(usize, usize)]| -> Vec<u8> {
        let field = |&(value, size): &(usize, usize)| value.to_le_bytes().into_iter().take(size);
        fields.iter().flat_map(field).collect()
    };
    let (is_plain, frame) = (channels <= 2, 4 * channels);
    let tag = if is_plain { FLOATS } else { EXTENSIBLE };
    let mut format =
        bytes(&[(tag, 2), (channels, 2), (rate, 4), (rate * frame, 4), (frame, 2), (32, 2)]);
    if is_plain {
        format.extend([0, 0]);
    } else {
        let (extension_size, valid_bits, channel_mask) = (22, 32, 0);
        format.extend(bytes(&[
            (extension_size, 2),
            (valid_bits, 2),
            (channel_mask, 4),
            (FLOATS, 2),
        ]));
        format.extend(GUID_TAIL);
    }
    let size = |size: usize| bytes(&[(size, 4)]);
    let chunks: [&[u8]; 8] = [
        b"WAVEfmt ",
        &size(format.len()),
        &format,
        b"fact",
        &size(4),
        &size(frames),
        b"data",
        &size(frames * frame),
    ];
    let chunks = chunks.concat();
    [b"RIFF", &size(chunks.len() + frames * frame)[..], &chunks].concat()
}

/// Writes the header of a file of so many `rows`, which are like those of `table`.
pub(crate) fn begin(table: &Table, rows: usize, out: &mut dyn Write) -> Result<(), IoError> {
    let (columns, rate) = (table.block()?.columns(), table.rate().ok_or(IoError::NoRate)?);
    let samples = rows.max(rate as usize).saturating_mul(columns);
    if rate.fract() != 0.0 || !(1..16_000).contains(&columns) || samples > 1_000_000_000 {
        let limits = "WAV takes a whole number of samples a second, and under 4 GB; write .npy";
        return Err(IoError::Unwritable(limits.into()));
    }
    Ok(out.write_all(&header(columns, rate as usize, rows))?)
}

/// Writes the table's numbers as 32-bit floats, which never clip. Returns the largest in size.
pub(crate) fn write_rows(table: &Table, out: &mut dyn Write) -> Result<f32, IoError> {
    let block = table.block()?;
    let frame = |row: usize| (0..block.columns()).map(move |column| block.get(row, column) as f32);
    if let Some(row) = (0..table.rows()).find(|&row| !frame(row).all(f32::is_finite)) {
        let place = table.place(row);
        let fault = format!("{place}: a value is missing or too large; write .csv");
        return Err(IoError::Unwritable(fault));
    }
    let (mut out, mut peak) = (BufWriter::new(out), 0f32);
    for sample in (0..table.rows()).flat_map(frame) {
        peak = peak.max(sample.abs());
        out.write_all(&sample.to_le_bytes())?;
    }
    out.flush()?;
    Ok(peak)
}

pub(crate) fn note_on(peak: f32) -> Option<String> {
    let note =
        format!("the file keeps its peak of {peak:.2} times full scale, but a player will clip it");
    (peak > 1.0).then_some(note)
}

/// Writes a whole file. Returns notes on what changed.
pub(crate) fn write(table: &Table, out: &mut dyn Write) -> Result<Vec<String>, IoError> {
    begin(table, table.rows(), out)?;
    Ok(Vec::from_iter(note_on(write_rows(table, out)?)))
}
