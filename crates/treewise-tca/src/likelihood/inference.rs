//! The distribution of each component given some others, on a grid.

use statrs::function::erf::erfc;
use treewise_core::internal::random_stream;
use treewise_graph::sum_product;
use treewise_hme::internal::log_sum;
use treewise_linalg::internal::map_indices;

use super::conditionals::Conditionals;
use super::factor::{Factor, MOST_EXPERTS, Normal};
use super::{LoudnessDensity, TcaDensity};
use crate::{Matrix, TcaError};

const CELLS: usize = 512;
/// The cells' edges are sinh t, for even steps of t out to this t, which is 45 deviations.
const REACH: f64 = 4.5;

/// The draws that stand in for sum-product where the components share their loudness.
const DRAWS: usize = 1 << 15;

/// One component's distribution, on cells that are 0.018 deviations wide near zero and widen outwards.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Marginal {
    /// The middle of each cell, rising. A component that was given has only its own value.
    pub points: Vec<f64>,
    /// The probability of each cell.
    pub probabilities: Vec<f64>,
}

impl Marginal {
    fn expectation(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.points.iter().zip(&self.probabilities).map(|(&point, share)| share * of(point)).sum()
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.expectation(|point| point)
    }

    /// The variance.
    pub fn variance(&self) -> f64 {
        let mean = self.mean();
        self.expectation(|point| (point - mean).powi(2))
    }
}

fn edge(place: f64) -> f64 {
    (REACH * (2.0 * place / CELLS as f64 - 1.0)).sinh()
}

/// Adds the probability of each cell. The probabilities are exact, so an expert may be narrower than a cell.
fn add_masses(expert: &Normal, edges: &[f64], out: &mut [f64]) {
    let (weight, precision) =
        (expert.log_weight.exp(), (-expert.log_deviation).exp() / std::f64::consts::SQRT_2);
    // Each tail is taken from its own side, where it has its digits.
    let tail = |cell: usize| match cell {
        0 => (false, 0.0),
        CELLS => (true, 0.0),
        _ => (edges[cell] > expert.mean, 0.5 * erfc(precision * (edges[cell] - expert.mean).abs())),
    };
    let mut below = tail(0);
    for (cell, out) in out.iter_mut().enumerate() {
        let above = tail(cell + 1);
        *out += weight
            * if below.0 == above.0 {
                (above.1 - below.1).abs()
            } else {
                (1.0 - above.1 - below.1).max(0.0)
            };
        below = above;
    }
}

/// A factor on the grid, with a row for each of the `parents` and a column for each of its own cells.
fn table(factor: &Factor, parents: &[f64], given: Option<f64>) -> Matrix {
    if let Some(value) = given {
        let logs: Vec<f64> =
            parents.iter().map(|&parent| factor.log_density(parent, value)).collect();
        let top = logs.iter().copied().fold(f64::MIN, f64::max);
        return Matrix::from_fn(parents.len(), 1, |i, _| (logs[i] - top).exp());
    }
    let edges: Vec<f64> = (0..=CELLS).map(|cell| edge(cell as f64)).collect();
    let (mut all, mut experts) =
        (Matrix::zeros(parents.len(), CELLS), [Normal::default(); MOST_EXPERTS]);
    for (i, &parent) in parents.iter().enumerate() {
        factor
            .given(parent, &mut experts)
            .iter()
            .for_each(|expert| add_masses(expert, &edges, all.row_mut(i)));
    }
    all
}

/// The probability of each component's cells, from draws of the components that are not `known`,
/// each weighted by the density of those that are.
fn by_weighted_draws(density: &LoudnessDensity, known: &[Option<f64>]) -> Vec<Vec<f64>> {
    // Each of the density's components is a multiple of one of the separation's.
    let source = |row: &[f64]| {
        let largest = (0..row.len()).max_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs()));
        largest.map_or((0, 1.0), |u| (u, row[u]))
    };
    let order = Vec::from_iter((0..known.len()).map(|k| source(density.unmixing.row(k))));
    let draws = map_indices(DRAWS, 256, |draw| {
        let (mut rng, mut walk) = (random_stream(0, draw as u64), density.walk());
        let (mut cells, mut log_weight) = (vec![0_u16; known.len()], 0.0);
        for &(u, scale) in &order {
            match known[u] {
                Some(value) => log_weight += walk.observe(scale * value),
                None => {
                    let place = ((walk.draw(&mut rng) / scale).asinh() / REACH + 1.0) / 2.0;
                    cells[u] = ((place * CELLS as f64) as usize).min(CELLS - 1) as u16;
                }
            }
        }
        (cells, log_weight)
    });
    let total = log_sum(draws.iter().map(|draw| draw.1));
    let mut all = Vec::from_iter(known.iter().map(|value| vec![0.0; value.map_or(CELLS, |_| 1)]));
    for (cells, log_weight) in draws {
        let weight = (log_weight - total).exp();
        all.iter_mut().zip(cells).for_each(|(shares, cell)| shares[usize::from(cell)] += weight);
    }
    all
}

impl TcaDensity {
    /// The distribution of each component, where those in `given` have the values beside them.
    ///
    /// Along a tree it is exact, by sum-product. Under shared loudness it comes from 32,768 weighted
    /// draws of the whole recording's density, and is rough where the values given are unlikely.
    pub fn marginals(&self, given: &[(usize, f64)]) -> Result<Vec<Marginal>, TcaError> {
        let components = self.separation.components();
        let mut known = vec![None; components];
        for &(component, value) in given {
            let slot =
                known.get_mut(component).ok_or(TcaError::Component { component, components })?;
            if slot.replace(value).is_some() || !(0.0..=edge(CELLS as f64)).contains(&value.abs()) {
                return Err(TcaError::Option(
                    "give each component at most once, and within 45 deviations",
                ));
            }
        }
        let grid: Vec<f64> =
            (0..CELLS).map(|cell| edge(cell as f64).midpoint(edge(cell as f64 + 1.0))).collect();
        let points: Vec<Vec<f64>> = known
            .iter()
            .map(|value| value.map_or_else(|| grid.clone(), |value| vec![value]))
            .collect();
        let beliefs = match &self.conditionals {
            Conditionals::Tree(factors) => self.by_sum_product(factors, &known, &points)?,
            Conditionals::Loudness(all) => by_weighted_draws(&all[0], &known),
        };
        let marginal = |(points, probabilities)| Marginal { points, probabilities };
        Ok(points.into_iter().zip(beliefs).map(marginal).collect())
    }

    /// The probability of each of each component's `points`.
    fn by_sum_product(
        &self,
        factors: &[Factor],
        known: &[Option<f64>],
        points: &[Vec<f64>],
    ) -> Result<Vec<Vec<f64>>, TcaError> {
        let forest = self.separation.forest();
        let tables = map_indices(factors.len(), 1, |k| {
            let factor = &factors[k];
            table(
                factor,
                factor.parent.map_or(&[0.0], |parent| &points[parent]),
                known[factor.targets[0]],
            )
        });
        let mut nodes: Vec<Vec<f64>> = points.iter().map(|cells| vec![1.0; cells.len()]).collect();
        let mut edges = vec![Matrix::default(); forest.edges().len()];
        for (factor, table) in factors.iter().zip(tables) {
            let child = factor.targets[0];
            let at = |parent: usize| {
                forest
                    .edges()
                    .iter()
                    .position(|&edge| edge == (parent.min(child), parent.max(child)))
            };
            match factor.parent.and_then(at) {
                Some(at) if forest.edges()[at].0 == child => edges[at] = table.transpose(),
                Some(at) => edges[at] = table,
                None => nodes[child] = table.into_vec(),
            }
        }
        Ok(sum_product(forest, &nodes, &edges)?.marginals)
    }
}
