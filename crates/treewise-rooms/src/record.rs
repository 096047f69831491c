//! The saved form of a [`RoomModel`]. A released version never changes.

use base64::prelude::{BASE64_STANDARD, Engine};
use realfft::num_complex::Complex64;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use treewise_core::internal::{ReportRecord, Version};

use crate::config::MOST_CHANNELS;
use crate::excerpt::Units;
use crate::filter::Filter;
use crate::stft::is_window;
use crate::{Matrix, RoomModel, RoomWarning};

#[derive(Serialize, Deserialize)]
struct Record {
    version: Version<1>,
    window: usize,
    mean: Vec<f64>,
    deviation: Vec<f64>,
    variance_shares: Vec<f64>,
    /// Sources by varying channels, row by row.
    delays: Vec<f64>,
    report: ReportRecord<RoomWarning>,
    /// Base64 of little-endian `f32`: sources by varying channels by bins by real and imaginary.
    unmixing: String,
    /// The same, with the channels before the sources.
    mixing: String,
}

fn encode(filter: &Filter) -> String {
    let parts = filter.values.iter().flat_map(|value| [value.re as f32, value.im as f32]);
    BASE64_STANDARD.encode(parts.flat_map(f32::to_le_bytes).collect::<Vec<_>>())
}

fn decode(text: &str, outputs: usize, inputs: usize, bins: usize) -> Result<Filter, &'static str> {
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| "a filter is not in base64")?;
    if bytes.len() != 8 * outputs * inputs * bins {
        return Err("a filter does not match the sources, the channels and the window");
    }
    let part = |bytes| f64::from(f32::from_le_bytes(bytes));
    let pairs = bytes.as_chunks::<4>().0.as_chunks::<2>().0;
    let values = pairs.iter().map(|&[re, im]| Complex64::new(part(re), part(im))).collect();
    Ok(Filter { outputs, inputs, bins, values })
}

/// Whether the product is the identity in every bin, to within its terms' rounding. It is not if
/// any number is not finite.
fn undoes(unmixing: &Filter, mixing: &Filter) -> bool {
    let is_identity = |i, j, bin: usize| {
        let term = |k| unmixing.response(i, k)[bin] * mixing.response(k, j)[bin];
        let terms = (0..unmixing.inputs).map(term);
        let error = terms.clone().sum::<Complex64>() - f64::from(i == j);
        error.l1_norm() < 1e-4 * (1.0 + terms.map(|term| term.l1_norm()).sum::<f64>())
    };
    let size = unmixing.outputs;
    (0..size * size).all(|at| (0..unmixing.bins).all(|bin| is_identity(at / size, at % size, bin)))
}

impl Record {
    fn into_model(self) -> Result<RoomModel, &'static str> {
        let Self { window, mean, deviation, variance_shares: shares, .. } = self;
        if !is_window(window) {
            return Err("the window is out of range");
        }
        let is_deviation = |&value: &f64| value == 0.0 || (1e-110..1e110).contains(&value);
        if !deviation.iter().all(is_deviation)
            || !mean.iter().all(|mean| mean.is_finite())
            || !shares.iter().all(|share| (0.0..f64::INFINITY).contains(share))
        {
            return Err("a mean, a deviation or a variance share is out of range");
        }
        let (units, sources) = (Units { mean, deviation }, shares.len());
        let (columns, channels) = (units.mean.len(), units.live().len());
        if columns != units.deviation.len()
            || columns > MOST_CHANNELS
            || !(1..=channels).contains(&sources)
        {
            return Err("the sources and the channels do not agree");
        }
        let delays = Matrix::from_vec(self.delays, sources, channels)
            .map_err(|_| "the delays do not match the sources and the channels")?;
        let unmixing = decode(&self.unmixing, sources, channels, window / 2 + 1)?;
        let mixing = decode(&self.mixing, channels, sources, window / 2 + 1)?;
        if !undoes(&unmixing, &mixing) {
            return Err("the unmixing filters do not undo the mixing filters");
        }
        Ok(RoomModel { units, unmixing, mixing, shares, delays, report: self.report.into() })
    }
}

impl Serialize for RoomModel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = Record {
            version: Version,
            window: self.window(),
            mean: self.units.mean.clone(),
            deviation: self.units.deviation.clone(),
            variance_shares: self.shares.clone(),
            delays: self.delays.as_slice().into(),
            report: self.report.clone().into(),
            unmixing: encode(&self.unmixing),
            mixing: encode(&self.mixing),
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RoomModel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Record::deserialize(deserializer)?.into_model().map_err(D::Error::custom)
    }
}
