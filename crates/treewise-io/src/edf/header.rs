//! The header of an EDF or BDF file: fields of padded ASCII.

use encoding_rs::WINDOWS_1252;
use treewise_prepare::internal::unit_factor;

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
const RESERVED: usize = 9;
/// What comes before a resolution in a signal's reserved field.
const RESOLUTION: &str = "resolution ";
/// A count of records that is more than so many times what the file holds is damaged, not stale.
const MOST_LOSS: usize = 10_000;

pub(super) fn refuse<T>(reason: impl Into<String>) -> Result<T, IoError> {
    Err(IoError::Edf(reason.into()))
}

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
        [Self::Edf, Self::Bdf]
            .into_iter()
            .find(|depth| start.starts_with(depth.magic()) && !is_text)
    }

    pub(super) fn largest(self) -> i32 {
        (1 << (8 * self as i32 - 1)) - 1
    }

    fn can_store(self, value: f64) -> bool {
        (value + 0.5).abs() <= f64::from(self.largest()) + 0.5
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
    /// The samples in each record.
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

    /// The scale of a signal of events or a spacer: the stored integers, if it has no other.
    pub(super) fn of_codes(signal: &Signal) -> Self {
        let identity = Self { physical: [0.0, 1.0], digital: [0.0, 1.0] };
        signal.scale().ok().filter(|_| !signal.is_spacer()).unwrap_or(identity)
    }

    /// Whether an integer of this `depth` stands for `value`, but for a conversion's last bits.
    pub(super) fn holds(self, value: f64, depth: Depth) -> bool {
        let stored = self.digital(value).round();
        depth.can_store(stored)
            && (self.physical(stored as i32) - value).abs() <= 1e-14 * value.abs()
    }

    pub(super) fn digital(self, value: f64) -> f64 {
        self.digital[0] + (value - self.physical[0]) / self.step()
    }
}

impl Signal {
    pub(super) fn new(label: &str, unit: &str, samples: usize) -> Self {
        let mut signal = Self { fields: WIDTHS.map(|width| vec![b' '; width]), samples };
        signal.set_label(label);
        signal.set_unit(unit);
        signal
    }

    /// A signal of annotations, with so many `samples` in each record.
    pub(super) fn of_annotations(depth: Depth, samples: usize) -> Self {
        let mut signal = Self::new(&format!("{} Annotations", depth.name()), "", samples);
        signal
            .set_ranges([-1, 1, -depth.largest() - 1, depth.largest()].map(|end| end.to_string()));
        signal
    }

    pub(super) fn label(&self) -> String {
        text(&self.fields[LABEL])
    }

    pub(super) fn set_label(&mut self, label: &str) {
        fill(&mut self.fields[LABEL], label);
    }

    pub(super) fn unit(&self) -> String {
        // Recorders write the µ of UTF-8 and of Shift JIS too.
        ["Âµ", "Î¼", "ƒÊ"]
            .iter()
            .fold(text(&self.fields[UNIT]), |unit, micro| unit.replace(micro, "µ"))
    }

    pub(super) fn holds_annotations(&self) -> bool {
        ["EDF Annotations", "BDF Annotations"].contains(&self.label().as_str())
    }

    /// Whether the signal holds samples, as opposed to annotations or nothing.
    pub(super) fn has_values(&self) -> bool {
        self.samples > 0 && !self.holds_annotations()
    }

    /// Whether the signal is the recorder's status word, which is a column only on request.
    pub(super) fn is_status(&self) -> bool {
        ["status", "trigger"].contains(&self.label().to_lowercase().as_str())
    }

    /// Whether a range is blank or empty, as in the signals that some recorders put between groups.
    pub(super) fn is_spacer(&self) -> bool {
        self.fields[RANGES..RANGES + 4].chunks(2).any(|range| {
            let [low, high] = [0, 1].map(|end| number(&range[end], "").ok());
            range.iter().all(|end| text(end).is_empty()) || (low.is_some() && low == high)
        })
    }

    pub(super) fn set_unit(&mut self, unit: &str) {
        // These are the spellings that MNE converts.
        let usual =
            ["uV", "mV", "V"].into_iter().find(|usual| unit_factor(unit, usual) == Some(1.0));
        fill(&mut self.fields[UNIT], usual.unwrap_or(unit));
    }

    /// The resolution in the reserved field, or 0. See [`Self::state_resolution`].
    pub(super) fn stated_resolution(&self) -> f64 {
        let stated = text(&self.fields[RESERVED]).strip_prefix(RESOLUTION).map(str::parse);
        stated.and_then(Result::ok).filter(|step| (0.0..1e150).contains(step)).unwrap_or(0.0)
    }

    /// Records in the reserved field that the values are coarser than their ranges show, since they
    /// were made from values that had been rounded before.
    pub(super) fn state_resolution(&mut self, resolution: f64) {
        fill(&mut self.fields[RESERVED], &format!("{RESOLUTION}{resolution:.6e}"));
    }

    pub(super) fn scale(&self) -> Result<Scale, IoError> {
        let what = format!("range for {:?}", self.label());
        let [a, b, c, d] = [0, 1, 2, 3].map(|k| number(&self.fields[RANGES + k], &what));
        match (Scale { physical: [a?, b?], digital: [c?, d?] }) {
            scale if (scale.digital[1] - scale.digital[0]).abs() >= 1.0 => Ok(scale),
            _ => refuse(format!("its digital {what} is empty")),
        }
    }

    /// Whether the digital range lies within what `depth` can store.
    pub(super) fn fits(&self, depth: Depth) -> bool {
        self.scale().is_ok_and(|scale| scale.digital.into_iter().all(|end| depth.can_store(end)))
    }

    /// Sets the least and the most physical value, and then the least and the most stored value.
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
    /// The duration of one record, in seconds.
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

    /// Whether the records may have gaps between them.
    pub(super) fn is_discontinuous(&self) -> bool {
        &self.fixed[195..197] == b"+D"
    }

    /// The most bytes of any header.
    pub(super) const LONGEST: usize = PART * 10_000;

    /// The header at the `start` of a file of this `length`, and a note if its count of records is not what
    /// the file holds.
    pub(super) fn parse(
        start: &[u8],
        length: usize,
        depth: Depth,
    ) -> Result<(Self, Option<String>), IoError> {
        let cut_short = || refuse("its header is cut short");
        let Some((fixed, mut rest)) = start.split_at_checked(PART) else { return cut_short() };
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
        let body = length - header.size();
        let held = body.checked_div(header.record_size()).unwrap_or(0);
        // A recorder that was cut off leaves the count at -1, at an old value or at the planned one.
        let claimed = match text(&fixed[236..244]).as_str() {
            "-1" | "" => None,
            _ => Some(count(&fixed[236..244], "number of records")?),
        };
        if let Some(claimed) = claimed.filter(|&claimed| claimed > held.saturating_mul(MOST_LOSS)) {
            return refuse(format!("it is cut short: it holds {held} of its {claimed} records"));
        }
        header.records = held;
        let note = match (claimed, body - held * header.record_size()) {
            (Some(claimed), 0) if claimed == held => None,
            (Some(claimed), 0) => Some(format!(
                "the header counts {claimed} records, but the file holds {held}; read them all"
            )),
            (None, 0) => Some(format!("the header has no count of records; read all {held}")),
            (_, spare) => Some(format!(
                "the last record is cut short; read {held} whole records, and not the {spare} bytes after them"
            )),
        };
        Ok((header, note))
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let (mut bytes, mut signals) = (self.fixed.clone(), self.signals.clone());
        bytes[..8].copy_from_slice(self.depth.magic());
        fill(&mut bytes[184..192], &self.size().to_string());
        match (bytes[195], self.depth) {
            (b'+', depth) => fill(&mut bytes[192..195], depth.name()),
            (_, depth) if signals.iter().any(Signal::holds_annotations) => {
                fill(&mut bytes[192..236], &format!("{}+C", depth.name()));
            }
            (_, Depth::Bdf) => fill(&mut bytes[192..236], "24BIT"),
            (_, Depth::Edf) => fill(&mut bytes[192..236], ""),
        }
        fill(&mut bytes[236..244], &self.records.to_string());
        fill(&mut bytes[252..], &signals.len().to_string());
        signals
            .iter_mut()
            .for_each(|signal| fill(&mut signal.fields[SAMPLES], &signal.samples.to_string()));
        for k in 0..WIDTHS.len() {
            bytes.extend(signals.iter().flat_map(|signal| &signal.fields[k]));
        }
        bytes
    }
}
