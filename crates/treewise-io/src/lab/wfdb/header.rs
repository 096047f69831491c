//! The header: a line for the record, and a line for each signal.

use std::str::FromStr;

use super::packing::Packing;
use super::refuse;
use crate::IoError;
use crate::lab::encoding::lines;

const USUAL_RATE: f64 = 250.0;
/// The steps to a unit of a signal that was not calibrated.
const USUAL_GAIN: f64 = 200.0;

#[derive(Clone)]
pub(super) struct Signal {
    pub(super) file: String,
    pub(super) packing: Packing,
    /// Its samples in each frame.
    pub(super) samples: u16,
    /// The frames by which it lags in the file.
    pub(super) skew: usize,
    /// The bytes before the file's first sample.
    pub(super) offset: usize,
    pub(super) gain: f64,
    /// The stored value of a physical zero.
    pub(super) baseline: f64,
    /// Where a signal that is stored as differences begins.
    pub(super) initial: f64,
    pub(super) unit: String,
    pub(super) name: String,
}

pub(super) struct Header {
    /// The frames a second.
    pub(super) rate: f64,
    pub(super) frames: Option<usize>,
    pub(super) signals: Vec<Signal>,
}

/// The number in a `word` that may be absent.
fn number<T: FromStr>(word: Option<&str>, what: &str) -> Result<Option<T>, IoError> {
    let wrong = |word| refuse(format!("its {what} is {word:?}; correct the header"));
    word.map(|word| word.parse().or_else(|_| wrong(word))).transpose()
}

/// Cuts from `word` what follows `mark`.
fn suffix<'a>(word: &mut &'a str, mark: char) -> Option<&'a str> {
    let (before, after) = word.split_once(mark)?;
    *word = before;
    Some(after)
}

impl Signal {
    /// From `file format[xsamples][:skew][+offset] gain[(baseline)][/unit] bits zero initial checksum
    /// block name`, which may end after any field from the second on.
    fn parse(line: &str) -> Result<Self, IoError> {
        let words = Vec::from_iter(line.split_whitespace());
        let word = |k: usize| words.get(k).copied();
        let (mut format, mut gain) = (word(1).unwrap_or_default(), word(2).unwrap_or("0"));
        let [offset, skew, samples] = ['+', ':', 'x'].map(|mark| suffix(&mut format, mark));
        let [unit, baseline] = ['/', '('].map(|mark| suffix(&mut gain, mark));
        let zero = number(word(4), "zero of a converter")?.unwrap_or(0.0);
        let Some(packing) = Packing::named(format) else {
            return refuse(format!(
                "its samples are in format {format:?}, which is compressed or not known; rewrite them in format 16 with the wfdb package"
            ));
        };
        Ok(Self {
            file: words[0].into(),
            packing,
            samples: number(samples, "count of samples in a frame")?.unwrap_or(1).max(1),
            skew: number(skew, "skew")?.unwrap_or(0),
            offset: number(offset, "offset")?.unwrap_or(0),
            gain: number(Some(gain), "gain")?
                .filter(|gain: &f64| gain.is_normal())
                .unwrap_or(USUAL_GAIN),
            baseline: number(baseline.map(|word| word.trim_end_matches(')')), "baseline")?
                .unwrap_or(zero),
            initial: number(word(5), "initial value")?.unwrap_or(zero),
            unit: unit.unwrap_or("mV").into(),
            name: words.get(8..).unwrap_or_default().join(" "),
        })
    }
}

impl Header {
    pub(super) fn parse(text: &str) -> Result<Self, IoError> {
        let mut lines =
            lines(text).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut record = lines.next().unwrap_or_default().split_whitespace();
        if record.next().is_some_and(|name| name.contains('/')) {
            return refuse("it only lists segments; give their own headers together");
        }
        let count: usize = number(record.next(), "count of signals")?.unwrap_or(0);
        let rate = number(record.next().and_then(|word| word.split('/').next()), "rate")?;
        let frames = number(record.next(), "count of samples")?.filter(|&frames| frames > 0);
        let signals = lines.take(count).map(Signal::parse).collect::<Result<Vec<_>, _>>()?;
        if signals.len() < count.max(1) {
            let found = signals.len();
            return refuse(format!(
                "it counts {count} signals, and describes {found}; copy it again"
            ));
        }
        Ok(Self { rate: rate.unwrap_or(USUAL_RATE), frames, signals })
    }
}
