//! The variance that rounding alone gives a direction of the data.

use treewise_core::Samples;
use treewise_core::internal::map_items;

use crate::Matrix;
use crate::matrix::{add_scaled, dot};

/// Below this variance a direction of the standardised data is always rounding error. Rounding
/// to six digits leaves this much, also where a change of units has hidden the digits.
const EMPTY_VARIANCE: f64 = 1e-10;
/// Above this variance a direction counts whatever its digits, so that coarse data such as counts
/// keeps its rank. Only a stated resolution can set a higher bar.
const REAL_VARIANCE: f64 = 1e-4;
/// A direction must have this many times the variance that independent rounding errors would give it.
const ROUNDING_MARGIN: f64 = 4.0;
/// The same margin where all the columns may share one rounding error.
const SHARED_MARGIN: f64 = 1.5;
const VALUES_READ: usize = 64;

/// The significant digits of the shortest decimal that gives `value`, and its power of ten.
fn decimal_shape(value: f64) -> Option<(i32, i32)> {
    let text = format!("{:e}", value.abs());
    let (mantissa, power) = text.split_once('e')?;
    Some((mantissa.bytes().filter(u8::is_ascii_digit).count() as i32, power.parse().ok()?))
}

/// The deviation of a column's rounding error, whether it was rounded to `f32`, to so many
/// significant digits, or to so many decimal places.
fn rounding_noise(x: Samples<'_>, column: usize) -> f64 {
    let read = x.column(column).step_by(x.rows().div_ceil(VALUES_READ)).filter(|&v| v != 0.0);
    let values: Vec<_> = read.filter_map(|value| Some((value, decimal_shape(value)?))).collect();
    let digits = values.iter().map(|(_, (digits, _))| *digits).max().unwrap_or(0);
    let finest = values.iter().map(|(_, (digits, power))| power - digits + 1).min().unwrap_or(0);
    // Nine digits tell every `f32` apart, so text that short may have been one.
    let single = digits <= 9 || values.iter().all(|&(value, _)| f64::from(value as f32) == value);
    let relative = if single { 0.75 * f64::from(f32::EPSILON) } else { f64::EPSILON };
    let steps = values.iter().map(|&(value, (_, power))| {
        10f64.powi(finest.max(power - digits + 1)).max(relative * value.abs())
    });
    steps.fold(0.0, f64::hypot) / (12.0 * values.len().max(1) as f64).sqrt()
}

/// The deviation of the rounding error in each standardised column.
pub(crate) struct Rounding {
    /// As the digits of the values suggest.
    inferred: Vec<f64>,
    /// As the stated resolution implies.
    stated: Vec<f64>,
}

impl Rounding {
    /// Of the listed `columns` of `x`, which have these `deviations`. `resolution` is empty, or has a
    /// step for every column of `x`.
    pub(crate) fn new(
        x: Samples<'_>,
        columns: &[usize],
        deviations: &[f64],
        resolution: &[f64],
    ) -> Self {
        let of_column = |(&j, deviation): (&usize, &f64)| {
            let stated = resolution.get(j).map_or(0.0, |step| step / 12f64.sqrt() / deviation);
            // No error exceeds the column's whole deviation.
            (rounding_noise(x, j) / deviation, stated.min(1.0))
        };
        let (inferred, stated) =
            map_items(columns.iter().zip(deviations), 16, of_column).into_iter().unzip();
        Self { inferred, stated }
    }

    /// The variance that a `direction` of unit length must exceed to be more than rounding error.
    pub(crate) fn least_variance(&self, direction: &[f64]) -> f64 {
        let variance = |errors: &[f64]| {
            direction
                .iter()
                .zip(errors)
                .map(|(weight, error)| (weight * error).powi(2))
                .sum::<f64>()
        };
        let (independent, shared) = (variance(&self.stated), dot(direction, &self.stated).powi(2));
        // Where an average is taken off values that were rounded before, the second rounding makes
        // the same error in every column. That error shows in the direction of the columns' sum.
        let stated_columns = self.stated.iter().filter(|&&error| error > 0.0).count();
        let is_sum = shared > 0.9 * stated_columns as f64 * independent;
        least_real(variance(&self.inferred), independent).max(if is_sum {
            SHARED_MARGIN * shared
        } else {
            0.0
        })
    }

    fn least_in_column(&self, column: usize) -> f64 {
        least_real(self.inferred[column].powi(2), self.stated[column].powi(2))
    }

    /// Takes off a `correlation` matrix what rounding may explain. The directions that are more than
    /// rounding error keep a positive variance.
    pub(crate) fn subtract_from(&self, correlation: &mut Matrix) {
        for (j, error) in self.stated.iter().enumerate() {
            add_scaled(correlation.row_mut(j), -SHARED_MARGIN * error, &self.stated);
            correlation[(j, j)] -= self.least_in_column(j);
        }
    }

    /// As [`Self::least_variance`] for any direction, where there are fewer `rows` than columns. All
    /// the columns' errors then fall into only so many directions.
    pub(crate) fn least_variance_in_few_rows(&self, rows: usize) -> f64 {
        (0..self.stated.len()).map(|j| self.least_in_column(j)).sum::<f64>() / rows as f64
    }
}

/// The variance that is more than rounding error, from the error's `inferred` and `stated` variances.
fn least_real(inferred: f64, stated: f64) -> f64 {
    (ROUNDING_MARGIN * inferred).clamp(EMPTY_VARIANCE, REAL_VARIANCE).max(ROUNDING_MARGIN * stated)
}
