//! The least likely rows, and the column that makes each so.

use treewise_core::Samples;
use treewise_core::internal::{SortByNumber, random_stream};
use treewise_linalg::internal::map_indices;

use crate::column::Column;
use crate::density::{Joint, row_of};
use crate::filling::expected;
use crate::{JointError, TableDensity};

/// The draws that stand for a gap.
const DRAWS: usize = 8;
const PARTICLES: usize = 256;

/// An unlikely row. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outlier {
    /// The row.
    pub row: usize,
    /// How many nats its log density lies under that of a usual fitted row.
    pub surprise: f64,
    /// The column whose value, if it were drawn again given the others, would remove most of that.
    pub column: usize,
    /// The nats that it would remove.
    pub explained: f64,
    /// What the other columns would have that column be.
    pub expected: f64,
}

impl Joint {
    /// The mean log density of `row` once its gaps are drawn, so that rows with different gaps compare.
    /// With it comes the value to expect of any gap in column `j`.
    fn completed(&self, row: &[f64], j: Option<usize>) -> (f64, f64) {
        if self.is_complete(row) {
            return (self.of_complete(row)[0], f64::NAN);
        }
        let mut rng = random_stream(0, 0);
        let posterior = self.particles(row, PARTICLES, true, &mut rng);
        let mut rows = row.repeat(DRAWS);
        let copies = rows.chunks_exact_mut(row.len()).zip(posterior.resampled(DRAWS, &mut rng));
        copies.for_each(|(copy, particle)| posterior.fill(particle, copy));
        let unseen = self.columns.iter().zip(row).map(|(column, &value)| match column {
            Column::Levels(levels) if !value.is_nan() && column.is_unknown(value) => {
                levels.unseen.ln()
            }
            _ => 0.0,
        });
        let mean = self.of_complete(&rows).iter().map(|log| log / DRAWS as f64).sum::<f64>();
        let draws = posterior.draws.iter().find(|draws| Some(draws.0) == j);
        (
            mean + unseen.sum::<f64>(),
            draws.map_or(f64::NAN, |(j, draws)| {
                expected(&self.columns[*j], draws, &posterior.weights())
            }),
        )
    }
}

impl TableDensity {
    /// The `count` least likely rows of `x`, the least likely first. Rows of nothing but gaps are left out.
    pub fn outliers(&self, x: Samples<'_>, count: usize) -> Result<Vec<Outlier>, JointError> {
        self.check(x)?;
        let joint = &self.joint;
        let logs = map_indices(x.rows(), 16, |i| joint.completed(&row_of(x, i), None).0);
        let is_known = |i: usize, j: usize| {
            !x.get(i, j).is_nan() && !matches!(joint.columns[j], Column::Constant(_))
        };
        let mut ranked =
            Vec::from_iter((0..x.rows()).filter(|&i| (0..x.columns()).any(|j| is_known(i, j))));
        ranked.sort_rising(|&k| logs[k]);
        let explain = |row: usize| {
            let without = |column: usize| {
                let mut values = row_of(x, row);
                values[column] = f64::NAN;
                let (log, expected) = joint.completed(&values, Some(column));
                Outlier {
                    row,
                    surprise: self.usual - logs[row],
                    column,
                    explained: log - logs[row],
                    expected,
                }
            };
            (0..x.columns())
                .filter(|&j| is_known(row, j))
                .map(without)
                .max_by(|a, b| a.explained.total_cmp(&b.explained))
        };
        Ok(map_indices(count.min(ranked.len()), 1, |k| explain(ranked[k]))
            .into_iter()
            .flatten()
            .collect())
    }
}
