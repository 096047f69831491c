//! Filling the gaps of rows: with what is expected, or with draws.

use rand::seq::SliceRandom;
use treewise_core::Samples;
use treewise_core::internal::{map_items, random_stream};
use treewise_linalg::Matrix;
use treewise_linalg::internal::dot;

use crate::column::{Column, tallies};
use crate::density::{room_for, row_of};
use crate::particles::Posterior;
use crate::{Inferred, JointError, TableDensity};

/// The distinct draws that a mean is worth, and those that one set of particles gives.
const DRAWS_A_MEAN: usize = 32;
const DRAWS_A_POSTERIOR: usize = 64;

/// The value to expect of a `column`, from its `draws` with these `weights`: the likeliest level, or the
/// value nearest to the mean that the column could have.
pub(crate) fn expected(column: &Column, draws: &[f64], weights: &[f64]) -> f64 {
    let values = || tallies(draws.iter().copied()).into_iter().map(|tally| tally.value);
    let weight = |value: f64| {
        draws.iter().zip(weights).filter(|pair| *pair.0 == value).map(|pair| pair.1).sum::<f64>()
    };
    let (mean, distance) = (dot(draws, weights), |value: f64| (value - dot(draws, weights)).abs());
    match column {
        Column::Numbers(numbers) if !numbers.is_list => column.recorded(mean),
        Column::Numbers(_) => {
            values().min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(mean)
        }
        _ => values().max_by(|&a, &b| weight(a).total_cmp(&weight(b))).unwrap_or(mean),
    }
}

impl TableDensity {
    /// So many copies of each row of `x`. Those of a row with gaps go to `fill`, a few at a time.
    fn filled(
        &self,
        x: Samples<'_>,
        copies: usize,
        fill: impl Fn(usize, &[f64], &mut [f64]) -> bool + Sync,
    ) -> Result<Inferred<Matrix>, JointError> {
        self.check(x)?;
        let (columns, width) = (&self.joint.columns, x.columns());
        let mut values = room_for(x.rows().saturating_mul(copies), width)?;
        let of_row = |(i, out): (usize, &mut [f64])| {
            let mut row = row_of(x, i);
            for (value, column) in row.iter_mut().zip(columns).filter(|(value, _)| value.is_nan()) {
                *value = if let Column::Constant(Some(constant)) = column {
                    *constant
                } else {
                    f64::NAN
                };
            }
            out.chunks_exact_mut(width).for_each(|copy| copy.copy_from_slice(&row));
            let has_gaps = row
                .iter()
                .zip(columns)
                .any(|(&value, column)| value.is_nan() && column.is_unknown(value));
            let parts = out.chunks_mut(DRAWS_A_POSTERIOR * width).enumerate().filter(|_| has_gaps);
            let rough = map_items(parts, 1, |(part, out)| fill(i * copies + part, &row, out));
            rough.contains(&true).then_some(i)
        };
        let rows = values.as_mut_slice().chunks_mut(copies * width).enumerate();
        let rough = map_items(rows, 1, of_row).into_iter().flatten().collect();
        Ok(Inferred { values, rough })
    }

    /// The rows of `x`, with each gap filled given the rest of its row: by the likeliest level, or by the
    /// mean, rounded as its column is. Both come from weighted draws.
    pub fn impute(&self, x: Samples<'_>) -> Result<Inferred<Matrix>, JointError> {
        self.filled(x, 1, |_, row, out| {
            let posterior = self.joint.posterior(row, Some(DRAWS_A_MEAN), &mut random_stream(0, 0));
            let weights = posterior.weights();
            for (j, draws) in posterior.draws.iter().filter(|(j, _)| row[*j].is_nan()) {
                out[*j] = expected(&self.joint.columns[*j], draws, &weights);
            }
            posterior.is_rough()
        })
    }

    /// Each row of `x` so many times in turn, with its gaps drawn each time given the rest of the row.
    ///
    /// That is multiple imputation, and also how to draw rows given some columns. The draws are exact
    /// where no known value depends on a gap, and else are picked among weighted draws.
    pub fn sample_given(
        &self,
        x: Samples<'_>,
        count: usize,
        seed: u64,
    ) -> Result<Inferred<Matrix>, JointError> {
        self.filled(x, count, |task, row, out| {
            let (mut rng, count) = (random_stream(seed, task as u64), out.len() / row.len());
            let mut posterior: Posterior = self.joint.posterior(row, Some(count), &mut rng);
            posterior.draws.retain(|(j, _)| row[*j].is_nan());
            let mut particles = posterior.resampled(count, &mut rng);
            particles.shuffle(&mut rng);
            out.chunks_exact_mut(row.len())
                .zip(particles)
                .for_each(|(copy, particle)| posterior.fill(particle, copy));
            posterior.is_rough()
        })
    }
}
