//! Permutation importance (Breiman 2001), in log density.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use treewise_core::internal::{SortByNumber, random_stream};
use treewise_hme::HmeError;
use treewise_linalg::internal::map_indices;
use treewise_prepare::Encoded;

use super::sample::{Explainer, Input, MOST_REPEATS, SAMPLE_STREAM, inputs};

/// A smaller importance is within the noise of a few thousand rows.
const LEAST_THAT_MATTERS: f64 = 0.01;
/// A row of no density at all counts as this, which keeps every sum finite.
const LEAST_LOG_DENSITY: f64 = -1e100;

/// How much a model relies on one input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Importance {
    /// The column's name, or that of a lag, such as `sales_lag1`.
    pub input: String,
    /// The fall in the mean log density of the rows when that column is shuffled among them.
    pub importance: f64,
}

impl Importance {
    /// Whether it is large enough to name.
    #[doc(hidden)]
    pub fn matters(&self) -> bool {
        self.importance >= LEAST_THAT_MATTERS
    }
}

impl Explainer<'_> {
    fn mean_log_density(&self, rows: &Encoded) -> Result<f64, HmeError> {
        let each = self.model.log_density(rows)?;
        Ok(self.mean(each.into_iter().map(|log| log.max(LEAST_LOG_DENSITY))))
    }

    /// For each row, the row whose values of these `inputs` it takes in shuffle number `shuffle`.
    /// Inputs that stay the same within each subject are shuffled among the subjects.
    fn donors(&self, inputs: &Range<usize>, shuffle: usize) -> Vec<usize> {
        let (x, rng) =
            (self.rows.inputs(), &mut random_stream(self.seed, SAMPLE_STREAM - 1 - shuffle as u64));
        let mut donors = Vec::from_iter(0..x.rows());
        if let Some(subjects) = self.rows.subjects() {
            let examples = BTreeMap::from_iter(subjects.iter().zip(0..x.rows()));
            let is_constant = subjects.iter().enumerate().all(|(row, subject)| {
                inputs
                    .clone()
                    .all(|j| x.get(row, j).total_cmp(&x.get(examples[subject], j)).is_eq())
            });
            if is_constant {
                let mut others = Vec::from_iter(examples.values().copied());
                others.shuffle(rng);
                let donors = BTreeMap::from_iter(examples.into_keys().zip(others));
                return subjects.iter().map(|subject| donors[subject]).collect();
            }
        }
        donors.shuffle(rng);
        donors
    }

    /// The importance of each input, the greatest first. A small sample is shuffled several times.
    pub fn importances(&self) -> Result<Vec<Importance>, HmeError> {
        let (inputs, intact) = (inputs(self.design), self.mean_log_density(&self.rows)?);
        let shuffles = (self.most_rows / self.shares.len()).clamp(1, MOST_REPEATS);
        let importance = |Input { name, places, .. }: &Input| {
            let mut fall = 0.0;
            for shuffle in 0..shuffles {
                let donors = self.donors(places, shuffle);
                let rows = self.rows.with_inputs_of(&self.rows, places.clone(), |row| donors[row]);
                fall += intact - self.mean_log_density(&rows)?;
            }
            Ok(Importance { input: name.clone(), importance: fall / shuffles as f64 })
        };
        let each = map_indices(inputs.len(), 1, |k| importance(&inputs[k]));
        let mut all = each.into_iter().collect::<Result<Vec<_>, HmeError>>()?;
        all.sort_falling(|input| input.importance);
        Ok(all)
    }
}
