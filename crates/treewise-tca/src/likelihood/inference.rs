//! The distribution of each component given some others, by sum-product on a grid.

use statrs::function::erf::erfc;
use treewise_graph::sum_product;
use treewise_linalg::internal::map_indices;

use super::TcaDensity;
use super::factor::{Factor, MOST_EXPERTS, Normal};
use crate::{Matrix, TcaError};

const CELLS: usize = 512;
/// The cells' edges are sinh t, for even steps of t out to this t, which is 45 deviations.
const REACH: f64 = 4.5;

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

impl TcaDensity {
    /// The distribution of each component, where those in `given` have the values beside them.
    pub fn marginals(&self, given: &[(usize, f64)]) -> Result<Vec<Marginal>, TcaError> {
        let (forest, components) = (self.separation.forest(), self.factors.len());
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
        let tables = map_indices(components, 1, |k| {
            let factor = &self.factors[k];
            table(
                factor,
                factor.parent.map_or(&[0.0], |parent| &points[parent]),
                known[factor.targets[0]],
            )
        });
        let mut nodes: Vec<Vec<f64>> = points.iter().map(|cells| vec![1.0; cells.len()]).collect();
        let mut edges = vec![Matrix::default(); forest.edges().len()];
        for (factor, table) in self.factors.iter().zip(tables) {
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
        let beliefs = sum_product(forest, &nodes, &edges)?.marginals;
        Ok(points
            .into_iter()
            .zip(beliefs)
            .map(|(points, probabilities)| Marginal { points, probabilities })
            .collect())
    }
}
