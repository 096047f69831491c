//! The saved form of a [`Separation`]. A released version never changes, but for new fields
//! that may be absent.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use treewise_core::internal::{ReportRecord, Version};
use treewise_linalg::internal::pairs;

use crate::{Forest, Matrix, Refinement, Separation, Stability, Warning};

#[derive(Serialize, Deserialize)]
struct Record {
    version: Version<1>,
    rank: usize,
    mean: Vec<f64>,
    unmixing: Vec<Vec<f64>>,
    mixing: Vec<Vec<f64>>,
    variance_shares: Vec<f64>,
    dependence: Vec<Vec<f64>>,
    edges: Vec<(usize, usize)>,
    groups: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    group_confidence: Option<Vec<f64>>,
    refinement: Refinement,
    /// The scores of the components, and those of the edges.
    stability: Option<(Vec<f64>, Vec<f64>)>,
    report: ReportRecord<Warning>,
}

pub(crate) fn to_rows(matrix: &Matrix) -> Vec<Vec<f64>> {
    (0..matrix.rows()).map(|i| matrix.row(i).to_vec()).collect()
}

pub(crate) fn from_rows(rows: &[Vec<f64>], height: usize, width: usize) -> Result<Matrix, String> {
    let fits = rows.len() == height && rows.iter().all(|row| row.len() == width);
    fits.then(|| Matrix::from_fn(height, width, |i, j| rows[i][j]))
        .ok_or(format!("a matrix is not {height} by {width}"))
}

impl Record {
    fn into_model(self) -> Result<Separation, String> {
        let (size, columns) = (self.unmixing.len(), self.mean.len());
        if size == 0 || !(size..=columns).contains(&self.rank) {
            return Err("the components, the rank and the columns do not agree".into());
        }
        if [self.groups.len(), self.variance_shares.len()] != [size; 2]
            || self.groups.iter().any(|&label| label > 0 && !self.groups.contains(&(label - 1)))
        {
            return Err("the groups or the variance shares do not match the components".into());
        }
        if self.stability.as_ref().is_some_and(|(components, edges)| {
            (components.len(), edges.len()) != (size, self.edges.len())
        }) {
            return Err("the stability does not match the components and the edges".into());
        }
        let model = Separation {
            rank: self.rank,
            mean: self.mean,
            unmixing: from_rows(&self.unmixing, size, columns)?,
            mixing: from_rows(&self.mixing, columns, size)?,
            variance_shares: self.variance_shares,
            dependence: from_rows(&self.dependence, size, size)?,
            forest: Forest::new(size, self.edges).map_err(|error| error.to_string())?,
            groups: self.groups,
            confidence: self.group_confidence,
            refinement: self.refinement,
            stability: self.stability.map(|(components, edges)| Stability { components, edges }),
            report: self.report.into(),
        };
        if !model.is_finite()
            || pairs(size).any(|(u, v)| model.dependence[(u, v)] != model.dependence[(v, u)])
        {
            return Err("a number is not finite, or the dependence is not symmetric".into());
        }
        if model.group_confidence().is_some_and(|scores| {
            scores.len() != model.members().len() || !scores.iter().all(|x| (0.0..=1.0).contains(x))
        }) {
            return Err("the confidences do not match the groups".into());
        }
        let product = &model.unmixing * &model.mixing;
        let undoes = product
            .as_slice()
            .iter()
            .zip(Matrix::identity(size).as_slice())
            .all(|(a, b)| (a - b).abs() < 1e-4);
        if undoes {
            Ok(model)
        } else {
            Err("the unmixing matrix does not undo the mixing matrix".into())
        }
    }
}

impl Serialize for Separation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = Record {
            version: Version,
            rank: self.rank,
            mean: self.mean.clone(),
            unmixing: to_rows(&self.unmixing),
            mixing: to_rows(&self.mixing),
            variance_shares: self.variance_shares.clone(),
            dependence: to_rows(&self.dependence),
            edges: self.forest.edges().to_vec(),
            groups: self.groups.clone(),
            group_confidence: self.confidence.clone(),
            refinement: self.refinement,
            stability: self.stability.clone().map(|scores| (scores.components, scores.edges)),
            report: self.report.clone().into(),
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Separation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Record::deserialize(deserializer)?.into_model().map_err(D::Error::custom)
    }
}
