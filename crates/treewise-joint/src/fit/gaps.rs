//! Gaps in the fitted rows: stochastic EM draws them, and factors of their own say where they fall.

use rand::RngExt;
use treewise_core::Samples;
use treewise_core::internal::{Run, map_items, random_stream};
use treewise_linalg::Matrix;

use super::columns::graph_of;
use super::whole::Table;
use crate::column::{Column, spread_rows};
use crate::density::{Joint, row_of};
use crate::graph::{Node, nodes_of};
use crate::search::{Effort, Network};

/// The rounds of drawing and fitting, before the search, with so many gaps as the share of all values.
const ROUNDS: [(f64, usize); 3] = [(0.0, 1), (0.01, 4), (0.1, 8)];
const PARTICLES: usize = 64;
const GAP_ROWS: usize = 20_000;

/// `x`, with each gap filled from another row of its column.
pub(super) fn filled_at_random(x: Samples<'_>, run: Run<'_>) -> Matrix {
    let known = Vec::from_iter(
        (0..x.columns()).map(|j| Vec::from_iter(x.column(j).filter(|value| !value.is_nan()))),
    );
    let mut rng = run.rng(1 << 40);
    Matrix::from_fn(x.rows(), x.columns(), |i, j| match x.get(i, j) {
        value if value.is_nan() && !known[j].is_empty() => {
            known[j][rng.random_range(0..known[j].len())]
        }
        value => value,
    })
}

impl Table<'_> {
    /// The columns that have both gaps and values.
    pub(super) fn with_gaps(&self) -> Vec<usize> {
        let has_gaps = |&j: &usize| {
            self.learnt.columns[j] != Column::Constant(None) && self.x.column(j).any(f64::is_nan)
        };
        (0..self.x.columns()).filter(has_gaps).collect()
    }

    /// Draws every gap again from `joint`, given the rest of its row.
    pub(super) fn redraw(&mut self, joint: &Joint) {
        self.draws += 1;
        let (x, run, stream) = (self.x, self.effort.run, self.draws << 32);
        map_items(self.filled.as_mut_slice().chunks_mut(x.columns()).enumerate(), 1, |(i, out)| {
            let row = row_of(x, i);
            if !joint.is_complete(&row) && run.check().is_ok() {
                let mut rng = random_stream(run.seed(), stream | i as u64);
                let posterior = joint.particles(&row, PARTICLES, true, &mut rng);
                posterior.fill(posterior.resampled(1, &mut rng)[0], out);
            }
        });
    }

    /// The density that is one `network` on all the columns.
    pub(super) fn joint_of(&self, network: &Network) -> Joint {
        Joint::new(self.learnt.columns.clone(), None, vec![graph_of(network, &[])], Vec::new())
    }

    /// Draws the gaps and fits small graphs in turn, until the draws suit the rest of their rows.
    pub(super) fn settle_gaps(&mut self) {
        let gaps: usize = self
            .with_gaps()
            .into_iter()
            .map(|j| self.x.column(j).filter(|value| value.is_nan()).count())
            .sum();
        let share = gaps as f64 / self.filled.as_slice().len() as f64;
        let Some(&(_, rounds)) = ROUNDS.iter().rfind(|&&(least, _)| share > least) else { return };
        let mut network = self.begin(&[], 0).0;
        for round in 0..rounds {
            let effort = Effort { most_experts: 1 + 2 * round / rounds, rounds: 1, ..self.effort };
            network.improve(&self.sample(GAP_ROWS / 4, &[]), effort);
            self.redraw(&self.joint_of(&network));
        }
    }

    /// For each column with gaps, the chance of one given the whole row and the gaps before it.
    pub(super) fn gap_nodes(&self) -> Vec<(usize, Node)> {
        let (columns, width, rows) =
            (self.with_gaps(), self.x.columns(), spread_rows(self.x.rows(), GAP_ROWS));
        if columns.is_empty() {
            return Vec::new();
        }
        let flags = columns
            .iter()
            .map(|&j| rows.iter().map(|&i| f32::from(self.x.get(i, j).is_nan())).collect());
        let sample = self.learnt.sample(
            self.filled.samples(),
            &rows,
            &Vec::from_iter(0..width),
            flags.collect(),
        );
        let mut network = Network::new(&sample, (0..width + columns.len()).collect(), 0);
        network.improve(&sample, self.effort);
        columns.into_iter().zip(nodes_of(&network, |variable| variable >= width)).collect()
    }
}
