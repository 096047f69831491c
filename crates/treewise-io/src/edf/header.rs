//! The header of an EDF or BDF file: fields of padded ASCII.

use encoding_rs::WINDOWS_1252;

use super::refuse;
use crate::IoError;

/// The bytes of the fixed part, and of each signal's.
const PART: usize = 256;
/// The widths of a signal's fields: label, transducer, unit, physical and digital ranges, filters,
/// samples a record, and a reserve. The file holds one field of all the signals before the next.
const WIDTHS: [usize; 10] = [16, 80, 8, 8, 8, 8, 8, 80, 8, 32];
const LABEL: usize = 0;
const UNIT: usize = 2;
const RANGES: usize = 3;
const SAMPLES: usize = 8;

/// EDF has 16-bit samples, and BDF 24-bit ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    Edf = 2,
    Bdf = 3,
}

impl Depth {
    fn magic(self) -> &'static [u8; 8] {
        if self == Self::Edf { b"0       " } else { b"\xffBIOSEMI" }
    }

    pub(super) fn name(self) -> &'static str {
        if self == Self::Edf { "EDF" } else { "BDF" }
    }

    /// The depth of a file that starts with these bytes. A table may start as EDF does, but ends
    /// its lines.
    pub(crate) fn of(start: &[u8]) -> Option<Self> {
        let is_text = start.iter().take(PART).any(|byte| b"\n\r".contains(byte));
        [Self::Edf, Self::Bdf].into_iter().find(|own| start.starts_with(own.magic()) && !is_text)
    }

    pub(super) fn largest(self) -> i32 {
        (1 << (8 * self as i32 - 1)) - 1
    }

    pub(super) fn samples(self, bytes: &[u8]) -> impl Iterator<Item = i32> {
        bytes.chunks_exact(self as usize).map(|sample| match *sample {
            [low, middle, high] => i32::from_le_bytes([0, low, middle, high]) >> 8,
            _ => i16::from_le_bytes([sample[0], sample[1]]).into(),
        })
    }
}

fn text(field: &[u8]) -> String {
    WINDOWS_1252.decode_without_bom_handling(field).0.trim_matches([' ', '\0']).into()
}

fn number(field: &[u8], what: &str) -> Result<f64, IoError> {
    match text(field).replace(',', ".").parse::<f64>() {
        Ok(value) if value.abs() < 1e150 => Ok(value),
        _ => refuse(format!("its {what} is {:?}, which is no number", text(field))),
    }
}

fn count(field: &[u8], what: &str) -> Result<usize, IoError> {
    match number(field, what)? {
        value @ 0.0..1e8 if value.fract() == 0.0 => Ok(value as usize),
        value => refuse(format!("its {what} is {value}, which is no count")),
    }
}

/// What a field of `width` bytes keeps of `text`.
pub(super) fn as_field(text: &str, width: usize) -> String {
    let plain = |c| match c {
        ' '..='~' => c,
        'µ' | 'μ' => 'u',
        _ => '_',
    };
    text.chars().map(plain).take(width).collect()
}

fn fill(field: &mut [u8], text: &str) {
    let width = field.len();
    field.copy_from_slice(format!("{:width$}", as_field(text, width)).as_bytes());
}

/// A signal's fields as they stand in the file, so that those we do not read survive.
#[derive(Clone, Debug)]
pub(super) struct Signal {
    fields: [Vec<u8>; 10],
    /// In each record.
    pub(super) samples: usize,
}

/// The line from a signal's stored integers to its physical values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    physical: [f64; 2],
    digital: [f64; 2],
}

impl Scale {
    pub(super) fn step(self) -> f64 {
        (self.physical[1] - self.physical[0]) / (self.digital[1] - self.digital[0])
    }

    pub(super) fn physical(self, stored: i32) -> f64 {
        let value = self.physical[0] + (f64::from(stored) - self.digital[0]) * self.step();
        // Padding is known by being exactly zero.
        if value.abs() < 1e-6 * self.step().abs() { 0.0 } else { value }
    }

    /// Whether `value` is exactly one that a stored integer in its range stands for.
    pub(super) fn holds(self, value: f64) -> bool {
        let stored = self.digital(value).round();
        (self.digital[0]..=self.digital[1]).contains(&stored)
            && self.physical(stored as i32) == value
    }

    pub(super) fn digital(self, value: f64) -> f64 {
        self.digital[0] + (value - self.physical[0]) / self.step()
    }
}

impl Signal {
    pub(super) fn new(label: &str, unit: &str, samples: usize) -> Self {
        let mut signal = Self { fields: WIDTHS.map(|width| vec![b' '; width]), samples };
        signal.set_label(label);
        fill(&mut signal.fields[UNIT], unit);
        signal
    }

    pub(super) fn label(&self) -> String {
        text(&self.fields[LABEL])
    }

    pub(super) fn set_label(&mut self, label: &str) {
        fill(&mut self.fields[LABEL], label);
    }

    pub(super) fn unit(&self) -> String {
        text(&self.fields[UNIT])
    }

    pub(super) fn holds_annotations(&self) -> bool {
        ["EDF Annotations", "BDF Annotations"].contains(&self.label().as_str())
    }

    /// Whether it is a measurement, and no list of events.
    pub(super) fn is_measured(&self) -> bool {
        let is_status = ["status", "trigger"].contains(&self.label().to_lowercase().as_str());
        self.samples > 0 && !is_status && !self.holds_annotations()
    }

    pub(super) fn scale(&self) -> Result<Scale, IoError> {
        let what = format!("range for {:?}", self.label());
        let [a, b, c, d] = [0, 1, 2, 3].map(|k| number(&self.fields[RANGES + k], &what));
        match (Scale { physical: [a?, b?], digital: [c?, d?] }) {
            scale if (scale.digital[1] - scale.digital[0]).abs() >= 1.0 => Ok(scale),
            _ => refuse(format!("its digital {what} is empty")),
        }
    }

    /// Whether its digital range lies within what `depth` can store.
    pub(super) fn fits(&self, depth: Depth) -> bool {
        let is_held = |end: f64| (end + 0.5).abs() <= f64::from(depth.largest()) + 0.5;
        self.scale().is_ok_and(|scale| scale.digital.into_iter().all(is_held))
    }

    /// Sets the least and the most physical value, and then the same of the stored ones.
    pub(super) fn set_ranges(&mut self, ends: [String; 4]) {
        self.fields[RANGES..].iter_mut().zip(ends).for_each(|(field, end)| fill(field, &end));
    }
}

#[derive(Clone, Debug)]
pub(super) struct Header {
    /// The fixed part, which names the patient, the recording and its start.
    fixed: Vec<u8>,
    pub(super) depth: Depth,
    pub(super) records: usize,
    /// Of one record, in seconds.
    pub(super) duration: f64,
    pub(super) signals: Vec<Signal>,
}

impl Header {
    /// A header without signals, for records of a `duration` that fits in its field.
    pub(super) fn new(depth: Depth, records: usize, duration: f64) -> Self {
        let mut fixed = vec![b' '; PART];
        fill(&mut fixed[8..88], "X X X X");
        fill(&mut fixed[88..168], "Startdate X X X X");
        fill(&mut fixed[168..184], "01.01.8500.00.00");
        fill(&mut fixed[244..252], &duration.to_string());
        Self { fixed, depth, records, duration, signals: Vec::new() }
    }

    pub(super) fn size(&self) -> usize {
        PART * (1 + self.signals.len())
    }

    pub(super) fn record_size(&self) -> usize {
        self.signals.iter().map(|signal| signal.samples * self.depth as usize).sum()
    }

    /// Whether its records may have gaps between them.
    pub(super) fn is_discontinuous(&self) -> bool {
        &self.fixed[195..197] == b"+D"
    }

    /// The header of a whole `file`, which is long enough for all that it claims.
    pub(super) fn parse(file: &[u8], depth: Depth) -> Result<Self, IoError> {
        let cut_short = || refuse("its header is cut short");
        let Some((fixed, mut rest)) = file.split_at_checked(PART) else { return cut_short() };
        let signals = count(&fixed[252..], "number of signals")?;
        if rest.len() < signals * PART {
            return cut_short();
        }
        let mut signals = vec![Signal::new("", "", 0); signals];
        for (k, width) in WIDTHS.into_iter().enumerate() {
            for signal in &mut signals {
                signal.fields[k].copy_from_slice(&rest[..width]);
                rest = &rest[width..];
            }
        }
        for signal in &mut signals {
            signal.samples = count(&signal.fields[SAMPLES], "number of samples in a record")?;
        }
        let duration = number(&fixed[244..252], "duration of a record")?;
        let mut header = Self { fixed: fixed.into(), depth, records: 0, duration, signals };
        let held = rest.len().checked_div(header.record_size()).unwrap_or(0);
        // A recorder that was cut off leaves the count unknown.
        header.records = match text(&fixed[236..244]).as_str() {
            "-1" => held,
            _ => count(&fixed[236..244], "number of records")?,
        };
        if header.records > held {
            let claimed = header.records;
            return refuse(format!("it is cut short: it holds {held} of its {claimed} records"));
        }
        Ok(header)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let (mut bytes, mut signals) = (self.fixed.clone(), self.signals.clone());
        bytes[..8].copy_from_slice(self.depth.magic());
        fill(&mut bytes[184..192], &self.size().to_string());
        match (bytes[195], self.depth) {
            (b'+', depth) => fill(&mut bytes[192..195], depth.name()),
            (_, Depth::Bdf) => fill(&mut bytes[192..236], "24BIT"),
            (_, Depth::Edf) => fill(&mut bytes[192..236], ""),
        }
        fill(&mut bytes[236..244], &self.records.to_string());
        fill(&mut bytes[252..], &signals.len().to_string());
        signals.iter_mut().for_each(|own| fill(&mut own.fields[SAMPLES], &own.samples.to_string()));
        for k in 0..WIDTHS.len() {
            bytes.extend(signals.iter().flat_map(|signal| &signal.fields[k]));
        }
        bytes
    }
}
