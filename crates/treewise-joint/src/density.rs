//! The fitted density of a table.

use treewise_core::internal::{Rng, map_items, random_stream};
use treewise_core::{DataError, FitReport, Samples};
use treewise_linalg::Matrix;
use treewise_linalg::internal::map_indices;

use crate::column::Column;
use crate::describe::Separated;
use crate::factor::{Layout, log_sum, pick};
use crate::graph::{Node, Walk};
use crate::rotation::Rotation;
use crate::{Inferred, JointError, Warning};
use rand::RngExt;

/// The most numbers in one draw, 4 GiB of them. A system may grant more memory than it can supply.
const MOST_DRAWN: usize = 1 << 29;
/// The rows that are drawn or scored together.
const BLOCK: usize = 256;
/// The times that mixed columns are drawn again, where one is out of bounds.
const REDRAWS: usize = 8;

/// The distribution of whole rows: any columns that are mixed come first, and then each other column
/// given its parents.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Joint {
    pub(crate) columns: Vec<Column>,
    /// The columns' features, and then an indicator for each column with gaps.
    pub(crate) layout: Layout,
    pub(crate) rotation: Option<Rotation>,
    /// The density is the mean over these graphs.
    pub(crate) graphs: Vec<Vec<Node>>,
    /// The columns with gaps, and the chance of a gap in each given the whole row.
    pub(crate) gaps: Vec<(usize, Node)>,
}

pub(crate) fn row_of(x: Samples<'_>, i: usize) -> Vec<f64> {
    (0..x.columns()).map(|j| x.get(i, j)).collect()
}

/// So many `rows` of zeros, unless they are too many.
pub(crate) fn room_for(rows: usize, columns: usize) -> Result<Matrix, JointError> {
    let (length, mut values) = (rows.saturating_mul(columns), Vec::new());
    if length == 0 {
        return Err(DataError::Empty.into());
    }
    if length > MOST_DRAWN || values.try_reserve_exact(length).is_err() {
        return Err(JointError::TooManyRows { rows, columns });
    }
    values.resize(length, 0.0);
    Ok(Matrix::from_vec(values, rows, columns)?)
}

impl Joint {
    pub(crate) fn new(
        columns: Vec<Column>,
        rotation: Option<Rotation>,
        graphs: Vec<Vec<Node>>,
        gaps: Vec<(usize, Node)>,
    ) -> Self {
        let layout = Layout::new(
            columns.iter().map(Column::features).chain(gaps.iter().map(|_| (false, 1))),
        );
        Self { columns, layout, rotation, graphs, gaps }
    }

    pub(crate) fn mixed(&self) -> &[usize] {
        self.rotation.as_ref().map_or(&[], |rotation| &rotation.columns)
    }

    pub(crate) fn is_complete(&self, row: &[f64]) -> bool {
        !self.columns.iter().zip(row).any(|(column, &value)| column.is_unknown(value))
    }

    /// Begins a `walk` along a graph, with the mixed columns of `row`.
    pub(crate) fn enter(&self, walk: &mut Walk<'_>, row: &[f64]) {
        walk.restart();
        self.mixed().iter().for_each(|&j| walk.set(j, &self.columns[j], row[j]));
    }

    /// The log density of the columns of a complete `row` that are not mixed, given those that are.
    fn given_mixed(&self, walk: &mut Walk<'_>, row: &[f64]) -> f64 {
        let along = |graph: &Vec<Node>| {
            self.enter(walk, row);
            let observe = |node: &Node| {
                let (column, value) = (&self.columns[node.variable], row[node.variable]);
                walk.reach(node);
                walk.set(node.variable, column, value);
                column.code(value).map_or(0.0, |coded| walk.log_density(coded))
            };
            graph.iter().map(observe).sum::<f64>()
        };
        log_sum(Vec::from_iter(self.graphs.iter().map(along)).into_iter())
            - (self.graphs.len() as f64).ln()
    }

    /// The log density of each of some complete `rows`, which lie one after another.
    pub(crate) fn of_complete(&self, rows: &[f64]) -> Vec<f64> {
        let (width, mut walk) = (self.columns.len(), Walk::new(&self.layout));
        let mut logs =
            Vec::from_iter(rows.chunks_exact(width).map(|row| self.given_mixed(&mut walk, row)));
        if let Some(rotation) = self.rotation.as_ref().filter(|_| !logs.is_empty()) {
            let mixed = Matrix::from_fn(logs.len(), rotation.columns.len(), |i, k| {
                rows[i * width + rotation.columns[k]]
            });
            logs.iter_mut()
                .zip(rotation.log_densities(mixed.samples()))
                .for_each(|(log, more)| *log += more);
        }
        logs
    }

    /// The log density of what each row of `x` holds.
    pub(crate) fn log_densities(&self, x: Samples<'_>) -> Inferred<Vec<f64>> {
        let blocks = map_indices(x.rows().div_ceil(BLOCK), 1, |block| {
            let rows = Vec::from_iter(
                (block * BLOCK..x.rows().min((block + 1) * BLOCK)).map(|i| row_of(x, i)),
            );
            let complete =
                Vec::from_iter(rows.iter().filter(|row| self.is_complete(row)).flatten().copied());
            let mut exact = self.of_complete(&complete).into_iter();
            let of_row = |row: &Vec<f64>| match self.is_complete(row) {
                true => (exact.next().unwrap_or(f64::MIN), false),
                // One stream for all rows makes a row's figure the same wherever it stands.
                false => self.log_marginal(row, &mut random_stream(0, 0)),
            };
            Vec::from_iter(rows.iter().map(of_row))
        });
        Inferred::of_rows(blocks.into_iter().flatten())
    }

    /// Draws the mixed columns of some `rows`, as they would have been recorded.
    fn draw_mixed(&self, rotation: &Rotation, rows: &mut [f64], rng: &mut Rng) {
        let mut pending = Vec::from_iter(rows.chunks_exact_mut(self.columns.len()));
        for _ in 0..REDRAWS {
            if pending.is_empty() {
                break;
            }
            let (drawn, mut next) = (rotation.draw(pending.len(), rng), 0..);
            pending.retain_mut(|row| {
                let (values, mut is_out) = (drawn.row(next.next().unwrap_or(0)), false);
                for (&j, &value) in rotation.columns.iter().zip(values) {
                    is_out |=
                        self.columns[j].numbers().is_some_and(|numbers| !numbers.allows(value));
                    row[j] = self.columns[j].recorded(value);
                }
                is_out
            });
        }
    }

    /// Draws whole `rows`, with gaps as the fitted rows had them.
    pub(crate) fn draw(&self, rows: &mut [f64], rng: &mut Rng) {
        self.rotation.iter().for_each(|rotation| self.draw_mixed(rotation, rows, rng));
        let mut walk = Walk::new(&self.layout);
        for row in rows.chunks_exact_mut(self.columns.len()) {
            self.enter(&mut walk, row);
            for node in &self.graphs[rng.random_range(0..self.graphs.len())] {
                let column = &self.columns[node.variable];
                walk.reach(node);
                row[node.variable] = walk.draw(column, rng);
                walk.set(node.variable, column, row[node.variable]);
            }
            for (column, node) in &self.gaps {
                walk.reach(node);
                let is_gap = pick(walk.class_logs().iter().copied(), rng);
                walk.set_plain(node.variable, 0.0, is_gap);
                row[*column] = if is_gap == 1 { f64::NAN } else { row[*column] };
            }
        }
    }
}

/// The joint density of a table's columns.
///
/// It is a probability in each category and in each value of a list, and a density in each other
/// number. A column that was recorded in steps has, at each value, the probability of that step over
/// its width. Off a grid, a pile of equal values has its probability.
///
/// A constant column takes no part in the density, and draws repeat its value. With the `serde` feature
/// the model saves as a versioned record, which is checked on loading.
#[derive(Clone, Debug, PartialEq)]
pub struct TableDensity {
    pub(crate) joint: Joint,
    pub(crate) separated: Option<Separated>,
    pub(crate) rows: usize,
    pub(crate) log_likelihood: f64,
    /// The mean log density of the fitted rows, once their gaps are drawn.
    pub(crate) usual: f64,
    pub(crate) report: FitReport<Warning>,
}

impl TableDensity {
    pub(crate) fn check(&self, x: Samples<'_>) -> Result<(), JointError> {
        Ok(x.check_width_with_gaps(self.joint.columns.len())?)
    }

    /// How the fit went.
    pub fn report(&self) -> &FitReport<Warning> {
        &self.report
    }

    /// The log density of what each row of `x` holds. A code that the fit never saw is a new level.
    ///
    /// It is exact for a complete row, and for one whose gaps no later column depends on. Other gaps are
    /// integrated out by weighted draws.
    pub fn log_density(&self, x: Samples<'_>) -> Result<Inferred<Vec<f64>>, JointError> {
        self.check(x)?;
        Ok(self.joint.log_densities(x))
    }

    /// Draws this many rows, which have gaps about where the fitted rows had them. A request for over 2²⁹
    /// numbers is an error.
    ///
    /// The rows are no copies, but they carry no guarantee of privacy.
    pub fn sample(&self, rows: usize, seed: u64) -> Result<Matrix, JointError> {
        let width = self.joint.columns.len();
        let mut drawn = room_for(rows, width)?;
        let blocks = drawn.as_mut_slice().chunks_mut(BLOCK * width).enumerate();
        map_items(blocks, 1, |(block, rows)| {
            self.joint.draw(rows, &mut random_stream(seed, block as u64))
        });
        Ok(drawn)
    }
}
