//! The saved form of [`States`]. A released version never changes.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use treewise_core::internal::Version;

use super::chain::Chain;
use super::config::MOST_STATES;
use super::model::States;
use super::segmentation::{Emission, Segmentation};
use crate::Separation;
use crate::likelihood::LoudnessRecord;
use crate::record::{from_rows, to_rows};

#[derive(Serialize, Deserialize)]
struct StateRecord {
    share: f64,
    transitions: Vec<f64>,
    /// The density of the white rows, less this centre.
    centre: Vec<f64>,
    density: LoudnessRecord,
    separation: Separation,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: Version<1>,
    mean: Vec<f64>,
    whitening: Vec<Vec<f64>>,
    log_volume: f64,
    memory: usize,
    states: Vec<StateRecord>,
    candidates: Vec<(usize, f64)>,
    are_clear: bool,
}

fn are_shares(shares: &[f64]) -> bool {
    shares.iter().all(|&share| share > 1e-100) && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-9
}

impl Record {
    fn into_model(self) -> Option<States> {
        let Self { mean, whitening, log_volume, memory, states, candidates, are_clear, .. } = self;
        let (size, count, components) =
            (whitening.len(), states.len(), states.first()?.separation.components());
        let start = Vec::from_iter(states.iter().map(|state| state.share));
        let transitions = Vec::from_iter(states.iter().map(|state| state.transitions.clone()));
        let is_sound = |state: &StateRecord| {
            (state.centre.len(), state.separation.mean().len()) == (size, mean.len())
                && state.separation.components() == components
                && are_shares(&state.transitions)
        };
        (memory > 0 && count <= MOST_STATES && are_shares(&start) && states.iter().all(is_sound))
            .then_some(())?;
        let parts = |StateRecord { centre, density, separation, .. }| {
            Some((Emission { centre, density: density.into_density(size)? }, separation))
        };
        let (emissions, separations) = states.into_iter().map(parts).collect::<Option<_>>()?;
        let chain = Chain { start, transitions: from_rows(&transitions, count, count).ok()? };
        Some(States {
            whitening: from_rows(&whitening, size, mean.len()).ok()?,
            segmentation: Segmentation { emissions, chain, memory },
            mean,
            log_volume,
            separations,
            candidates,
            are_clear,
        })
    }
}

impl Serialize for States {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let state = |(k, emission): (usize, &Emission)| StateRecord {
            share: self.shares()[k],
            transitions: self.transitions().row(k).to_vec(),
            centre: emission.centre.clone(),
            density: LoudnessRecord::new(&emission.density),
            separation: self.separations[k].clone(),
        };
        let record = Record {
            version: Version,
            mean: self.mean.clone(),
            whitening: to_rows(&self.whitening),
            log_volume: self.log_volume,
            memory: self.segmentation.memory,
            states: self.segmentation.emissions.iter().enumerate().map(state).collect(),
            candidates: self.candidates.clone(),
            are_clear: self.are_clear,
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for States {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let unsound =
            || D::Error::custom("the states, their chain and their separations do not agree");
        Record::deserialize(deserializer)?.into_model().ok_or_else(unsound)
    }
}
