//! Chow-Liu forests of discrete data (Chow and Liu 1968).

use treewise_linalg::internal::map_indices;

use crate::{EdgePrior, Forest, GraphError, Matrix, Samples, max_weight_forest};

/// The mutual information between every two columns of a table of categories.
///
/// ```
/// use treewise_graph::{DiscreteDependence, Matrix};
///
/// // The second column copies the first, and the third ignores both.
/// let x = Matrix::from_fn(600, 3, |i, j| [i % 2, i % 2, i % 3][j] as f64);
/// let dependence = DiscreteDependence::of(x.samples())?;
/// assert!((dependence.information()[(0, 1)] - 2f64.ln()).abs() < 1e-12);
/// assert_eq!(dependence.forest(&dependence.bic())?.edges(), [(0, 1)]);
/// # Ok::<(), treewise_graph::GraphError>(())
/// ```
#[derive(Clone, Debug)]
pub struct DiscreteDependence {
    information: Matrix,
    levels: Vec<usize>,
    rows: usize,
}

impl DiscreteDependence {
    /// Counts the pairs in `x`. Each distinct value of a column is a category.
    pub fn of(x: Samples<'_>) -> Result<Self, GraphError> {
        x.check_finite()?;
        let width = x.columns();
        let (codes, levels): (Vec<_>, Vec<_>) = (0..width).map(|j| encode(x, j)).unzip();
        let joint = map_indices(width, 1, |u| {
            let entropy = |v: usize| joint_entropy([&codes[u], &codes[v]], [levels[u], levels[v]]);
            (0..=u).map(entropy).collect::<Vec<_>>()
        });
        let information = Matrix::from_fn(width, width, |u, v| {
            (joint[u][u] + joint[v][v] - joint[u.max(v)][u.min(v)]).max(0.0)
        });
        Ok(Self { information, levels, rows: x.rows() })
    }

    /// The mutual information in nats, with each column's entropy on the diagonal.
    pub fn information(&self) -> &Matrix {
        &self.information
    }

    /// Akaike's prior. An edge between columns of a and b categories has (a - 1)(b - 1) parameters.
    pub fn aic(&self) -> EdgePrior {
        self.prior(1.0)
    }

    /// Schwarz's prior, with the parameters of [`Self::aic`].
    pub fn bic(&self) -> EdgePrior {
        self.prior(0.5 * (self.rows as f64).ln())
    }

    /// The forest of the highest likelihood times prior.
    pub fn forest(&self, prior: &EdgePrior) -> Result<Forest, GraphError> {
        max_weight_forest(&self.information, prior)
    }

    fn prior(&self, parameter_cost: f64) -> EdgePrior {
        let free = |u: usize| (self.levels[u] - 1) as f64;
        let cost = |u, v| -parameter_cost * (free(u) * free(v)).max(1.0) / self.rows as f64;
        let width = self.levels.len();
        EdgePrior::constant(0.0).edge_weights(Matrix::from_fn(width, width, cost))
    }
}

/// A column as codes from 0, and their number.
fn encode(x: Samples<'_>, column: usize) -> (Vec<usize>, usize) {
    let mut values: Vec<f64> = x.column(column).collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    (x.column(column).map(|value| values.partition_point(|&v| v < value)).collect(), values.len())
}

fn joint_entropy([a, b]: [&[usize]; 2], levels: [usize; 2]) -> f64 {
    let cells = a.iter().zip(b).map(|(a, b)| a * levels[1] + b);
    // A table with more cells than rows would be mostly empty, and perhaps too large to hold.
    let counts: Vec<usize> = if levels[0].saturating_mul(levels[1]) <= a.len() {
        let mut counts = vec![0; levels[0] * levels[1]];
        cells.for_each(|cell| counts[cell] += 1);
        counts
    } else {
        let mut cells: Vec<usize> = cells.collect();
        cells.sort_unstable();
        cells.chunk_by(|a, b| a == b).map(<[_]>::len).collect()
    };
    let shares = counts.iter().filter(|&&count| count > 0).map(|&n| n as f64 / a.len() as f64);
    -shares.map(|p| p * p.ln()).sum::<f64>()
}
