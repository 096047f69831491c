//! WAV audio, in units of full scale.
//!
//! hound writes it. It does not read it here, because it refuses 64-bit floats, which is what
//! SciPy saves, and loses its place after a chunk of odd length.

use std::io::{Cursor, Write};

use hound::{SampleFormat, WavSpec, WavWriter};

use crate::{IoError, Table};

const INTEGERS: usize = 1;
const FLOATS: usize = 3;
/// The true format then comes later in the chunk.
const EXTENSIBLE: usize = 0xfffe;

fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Wav(reason.into()))
}

pub(crate) fn is_wav(start: &[u8]) -> bool {
    start.starts_with(b"RIFF") && start.get(8..12) == Some(b"WAVE")
}

fn unsigned(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

fn chunk<'a>(file: &'a [u8], name: &str) -> Result<&'a [u8], IoError> {
    let mut rest = &file[12..];
    while let Some((head, body)) = rest.split_at_checked(8) {
        // A writer to a pipe cannot go back to fill the size in.
        let size = if head[4..] == [0xff; 4] { body.len() } else { unsigned(&head[4..]) };
        if &head[..4] == name.as_bytes() {
            let cut_short =
                || refuse(format!("it is cut short: it holds {} of {size} bytes", body.len()));
            return body.get(..size).map_or_else(cut_short, Ok);
        }
        rest = body.get(size.next_multiple_of(2)..).unwrap_or_default();
    }
    refuse(format!("it has no {name:?} chunk"))
}

pub(crate) fn read(file: &[u8]) -> Result<Table, IoError> {
    let (format, data) = (chunk(file, "fmt ")?, chunk(file, "data")?);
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
    let values = data.chunks_exact(width).take(rows * channels).map(decode).collect();
    Ok(Table::row_major(values, rows, channels)?.with_rate(field(4, 4) as f64)?)
}

/// Writes the table's numbers as 32-bit floats, which never clip. Returns notes on what changed.
pub(crate) fn write(table: &Table, out: &mut dyn Write) -> Result<Vec<String>, IoError> {
    let mut columns: Vec<_> = (0..table.names().len()).filter_map(|j| table.numbers(j)).collect();
    let rate = table.rate().ok_or(IoError::NoRate)?;
    let frames = table.rows().max(rate as usize).saturating_mul(columns.len());
    if rate.fract() != 0.0 || !(1..16_000).contains(&columns.len()) || frames > 1_000_000_000 {
        let limits = "WAV takes a whole number of samples a second, and under 4 GB; write .npy";
        return Err(IoError::Unwritable(limits.into()));
    }
    let (channels, sample_rate) = (columns.len() as u16, rate as u32);
    let spec =
        WavSpec { channels, sample_rate, bits_per_sample: 32, sample_format: SampleFormat::Float };
    let (mut bytes, mut peak) = (Cursor::new(Vec::new()), 0f32);
    let failed = |error: hound::Error| IoError::Unwritable(error.to_string());
    let mut writer = WavWriter::new(&mut bytes, spec).map_err(failed)?;
    for row in 0..table.rows() {
        for sample in columns.iter_mut().filter_map(Iterator::next).map(|value| value as f32) {
            if !sample.is_finite() {
                let place = table.place(row);
                return Err(IoError::Unwritable(format!(
                    "{place}: a value is missing or too large; write .csv"
                )));
            }
            peak = peak.max(sample.abs());
            writer.write_sample(sample).map_err(failed)?;
        }
    }
    writer.finalize().map_err(failed)?;
    out.write_all(bytes.get_ref())?;
    let note =
        format!("the file keeps its peak of {peak:.2} times full scale, but a player will clip it");
    Ok((peak > 1.0).then_some(note).into_iter().collect())
}
