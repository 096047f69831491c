//! The saved form of a [`Separation`]. A released version never changes.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use treewise_core::internal::new_report;
use treewise_linalg::internal::pairs;

use crate::{Forest, Matrix, Separation, Stop, Warning};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    rank: usize,
    mean: Vec<f64>,
    unmixing: Vec<Vec<f64>>,
    mixing: Vec<Vec<f64>>,
    variance_shares: Vec<f64>,
    dependence: Vec<Vec<f64>>,
    edges: Vec<(usize, usize)>,
    groups: Vec<usize>,
    stop: Stop,
    iterations: usize,
    trace: Vec<f64>,
    starts: usize,
    agreeing_starts: usize,
    warnings: Vec<Warning>,
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        VERSION => Ok(VERSION),
        other => Err(D::Error::custom(format!(
            "the separation has version {other}, which needs a newer treewise"
        ))),
    }
}

fn to_rows(matrix: &Matrix) -> Vec<Vec<f64>> {
    (0..matrix.rows()).map(|i| matrix.row(i).to_vec()).collect()
}

fn from_rows(rows: &[Vec<f64>], height: usize, width: usize) -> Result<Matrix, String> {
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
            || self.groups.iter().any(|&label| label >= size)
        {
            return Err("the groups or the variance shares do not match the components".into());
        }
        let mut report = new_report(self.stop, self.iterations, self.trace);
        (report.starts, report.agreeing_starts, report.warnings) =
            (self.starts, self.agreeing_starts, self.warnings);
        let model = Separation {
            rank: self.rank,
            mean: self.mean,
            unmixing: from_rows(&self.unmixing, size, columns)?,
            mixing: from_rows(&self.mixing, columns, size)?,
            variance_shares: self.variance_shares,
            dependence: from_rows(&self.dependence, size, size)?,
            forest: Forest::new(size, self.edges).map_err(|error| error.to_string())?,
            groups: self.groups,
            report,
        };
        if !model.is_finite()
            || pairs(size).any(|(u, v)| model.dependence[(u, v)] != model.dependence[(v, u)])
        {
            return Err("a number is not finite, or the dependence is not symmetric".into());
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
        let report = &self.report;
        let record = Record {
            version: VERSION,
            rank: self.rank,
            mean: self.mean.clone(),
            unmixing: to_rows(&self.unmixing),
            mixing: to_rows(&self.mixing),
            variance_shares: self.variance_shares.clone(),
            dependence: to_rows(&self.dependence),
            edges: self.forest.edges().to_vec(),
            groups: self.groups.clone(),
            stop: report.stop,
            iterations: report.iterations,
            trace: report.trace.clone(),
            starts: report.starts,
            agreeing_starts: report.agreeing_starts,
            warnings: report.warnings.clone(),
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Separation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Record::deserialize(deserializer)?.into_model().map_err(D::Error::custom)
    }
}
