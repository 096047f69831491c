//! Parts that the saved records of all families share.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{FitReport, Stop};

/// A record's first field. It saves as `N`, and loads from nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        N.serialize(serializer)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            found if found == N => Ok(Self),
            other => Err(D::Error::custom(format!(
                "the model has version {other}, which needs a newer treewise"
            ))),
        }
    }
}

/// The saved form of a [`FitReport`].
#[derive(Debug, Serialize, Deserialize)]
pub struct ReportRecord<W> {
    stop: Stop,
    iterations: usize,
    trace: Vec<f64>,
    starts: usize,
    agreeing_starts: usize,
    warnings: Vec<W>,
}

impl<W> From<FitReport<W>> for ReportRecord<W> {
    fn from(report: FitReport<W>) -> Self {
        let FitReport { stop, iterations, trace, starts, agreeing_starts, warnings } = report;
        Self { stop, iterations, trace, starts, agreeing_starts, warnings }
    }
}

impl<W> From<ReportRecord<W>> for FitReport<W> {
    fn from(record: ReportRecord<W>) -> Self {
        let ReportRecord { stop, iterations, trace, starts, agreeing_starts, warnings } = record;
        Self { stop, iterations, trace, starts, agreeing_starts, warnings }
    }
}
