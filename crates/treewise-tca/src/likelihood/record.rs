//! The saved form of a [`TcaDensity`]. A released version never changes.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use treewise_core::internal::Version;

use super::conditionals::Conditionals;
use super::factor::{Factor, MOST_EXPERTS};
use super::{LoudnessRecord, TcaDensity};
use crate::{Forest, Separation};

#[derive(Serialize, Deserialize)]
struct FactorRecord {
    component: usize,
    parent: Option<usize>,
    /// Each expert's gate, log deviation and regression, with an intercept and any slope.
    experts: Vec<Vec<f64>>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: Version<1>,
    separation: Separation,
    /// Parents come first.
    factors: Vec<FactorRecord>,
    /// Densities of the components whose mean stands in place of the factors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    loudness: Vec<LoudnessRecord>,
    rows: usize,
    parameters: usize,
    log_likelihood: f64,
}

/// The factors of `records`, if they are sound and follow the forest of `separation`.
fn factors_of(records: Vec<FactorRecord>, separation: &Separation) -> Option<Vec<Factor>> {
    let (mut is_known, mut factors) = (vec![false; separation.components()], Vec::new());
    for FactorRecord { component, parent, experts } in records {
        let factor = Factor { parent, targets: vec![component], parameters: experts.concat() };
        let is_sound = |expert: &Vec<f64>| {
            expert.len() == factor.stride()
                && expert[factor.inputs()].abs() < 50.0
                && expert.iter().all(|value| value.abs() < 1e30)
        };
        let is_next = parent.is_none_or(|parent| is_known.get(parent) == Some(&true))
            && !std::mem::replace(is_known.get_mut(component)?, true);
        (is_next && (1..=MOST_EXPERTS).contains(&experts.len()) && experts.iter().all(is_sound))
            .then_some(())?;
        factors.push(factor);
    }
    let edges = factors.iter().filter_map(|factor| Some((factor.parent?, factor.targets[0])));
    (factors.len() == is_known.len()
        && Forest::new(factors.len(), edges).ok()? == *separation.forest())
    .then_some(factors)
}

impl Record {
    fn into_model(self) -> Option<TcaDensity> {
        let size = self.separation.components();
        let conditionals = if self.loudness.is_empty() {
            Conditionals::Tree(factors_of(self.factors, &self.separation)?)
        } else {
            let all = self.loudness.into_iter().map(|record| record.into_density(size));
            Conditionals::Loudness(all.collect::<Option<_>>().filter(|_| self.factors.is_empty())?)
        };
        TcaDensity::new(
            self.separation,
            conditionals,
            self.rows.max(1),
            self.parameters,
            self.log_likelihood,
        )
    }
}

impl Serialize for TcaDensity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let factor = |factor: &Factor| FactorRecord {
            component: factor.targets[0],
            parent: factor.parent,
            experts: factor.parameters.chunks_exact(factor.stride()).map(<[f64]>::to_vec).collect(),
        };
        let (factors, loudness) = match &self.conditionals {
            Conditionals::Tree(factors) => (factors.iter().map(factor).collect(), Vec::new()),
            Conditionals::Loudness(all) => {
                (Vec::new(), all.iter().map(LoudnessRecord::new).collect())
            }
        };
        let record = Record {
            version: Version,
            separation: self.separation.clone(),
            factors,
            loudness,
            rows: self.rows,
            parameters: self.parameters,
            log_likelihood: self.log_likelihood,
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TcaDensity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Record::deserialize(deserializer)?.into_model().ok_or_else(|| {
            D::Error::custom("the densities do not suit the components and their forest")
        })
    }
}
