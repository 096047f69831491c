//! CART (Breiman, Friedman, Olshen and Stone 1984): hard splits on one input at a time.

use treewise_core::Samples;
use treewise_core::internal::SortByNumber;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{add_scaled, dot, map_indices};

const MOST_DEPTH: usize = 30;

#[derive(Clone, Debug)]
pub(crate) struct Cell {
    mean: Vec<f64>,
    /// The squared error about the mean, in the rows that grew the tree and in the others.
    errors: [f64; 2],
    pub(crate) cut: Option<Cut>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    pub(crate) input: usize,
    pub(crate) threshold: f64,
    /// The input's deviation in the cell.
    pub(crate) deviation: f64,
    /// The cell below the threshold. The one above it is next.
    pub(crate) below: usize,
}

/// A least-squares tree. On indicators of classes, its criterion is the Gini index.
#[derive(Clone, Debug)]
pub struct Cart {
    pub(crate) cells: Vec<Cell>,
}

/// Sums over the leaves of a subtree.
#[derive(Clone, Copy, Default)]
struct Totals {
    /// The error in the rows that grew the tree, plus the cost of the leaves.
    cost: f64,
    held_out_error: f64,
    leaves: usize,
}

impl Totals {
    fn plus(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            held_out_error: self.held_out_error + other.held_out_error,
            leaves: self.leaves + other.leaves,
        }
    }
}

struct Grower<'a> {
    x: Samples<'a>,
    y: &'a Matrix,
    weights: &'a [f64],
    least_weight: f64,
}

impl Grower<'_> {
    fn weight_and_sums(&self, rows: &[usize]) -> (f64, Vec<f64>) {
        let mut sums = vec![0.0; self.y.columns()];
        rows.iter().for_each(|&i| add_scaled(&mut sums, self.weights[i], self.y.row(i)));
        (rows.iter().map(|&i| self.weights[i]).sum(), sums)
    }

    fn cell(&self, rows: &[Vec<usize>; 2]) -> Cell {
        let (weight, sums) = self.weight_and_sums(&rows[0]);
        let mean: Vec<f64> = sums.iter().map(|sum| sum / weight).collect();
        let error = |&i: &usize| {
            self.weights[i]
                * self.y.row(i).iter().zip(&mean).map(|(y, m)| (y - m).powi(2)).sum::<f64>()
        };
        Cell { errors: rows.each_ref().map(|rows| rows.iter().map(error).sum()), mean, cut: None }
    }

    /// The best threshold on one input, after the sum of squares that it explains.
    fn best_threshold(&self, rows: &[usize], input: usize) -> Option<(f64, f64)> {
        let mut sorted: Vec<(f64, usize)> =
            rows.iter().map(|&i| (self.x.get(i, input), i)).collect();
        sorted.sort_rising(|entry| entry.0);
        let ((total, mut above), mut weight) = (self.weight_and_sums(rows), 0.0);
        let (mut below, mut best) = (vec![0.0; above.len()], None::<(f64, f64)>);
        for pair in sorted.windows(2) {
            let ((value, i), (next, _)) = (pair[0], pair[1]);
            weight += self.weights[i];
            add_scaled(&mut below, self.weights[i], self.y.row(i));
            add_scaled(&mut above, -self.weights[i], self.y.row(i));
            let explained = dot(&below, &below) / weight + dot(&above, &above) / (total - weight);
            let is_allowed = next > value && weight.min(total - weight) >= self.least_weight;
            if is_allowed && best.is_none_or(|best| explained > best.0) {
                best = Some((explained, value.midpoint(next)));
            }
        }
        best
    }

    fn best_cut(&self, rows: &[usize], below: usize) -> Option<Cut> {
        let found = map_indices(self.x.columns(), 1 + 4096 / rows.len().max(1), |input| {
            self.best_threshold(rows, input).map(|best| (best, input))
        });
        let ((_, threshold), input) =
            found.into_iter().flatten().max_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
        let squares = rows.iter().map(|&i| (self.x.get(i, input) - threshold).powi(2));
        let deviation = (squares.sum::<f64>() / rows.len() as f64).sqrt();
        Some(Cut { input, threshold, deviation, below })
    }
}

impl Cart {
    /// Grows a tree with at least `least_weight` in each cell on the rows that are not `held_out`,
    /// and prunes it by the cost of complexity that suits the others best.
    pub fn fit(
        x: Samples<'_>,
        y: &Matrix,
        weights: &[f64],
        held_out: impl Fn(usize) -> bool,
        least_weight: f64,
        most_leaves: usize,
    ) -> Self {
        let grower = Grower { x, y, weights, least_weight };
        let all: (Vec<_>, Vec<_>) = (0..x.rows()).partition(|&i| !held_out(i));
        let (mut cells, mut waiting) =
            (Vec::new(), std::collections::VecDeque::from([(all.into(), 0)]));
        while let Some((rows, depth)) = waiting.pop_front() {
            let mut cell = grower.cell(&rows);
            if depth < MOST_DEPTH && cell.errors[0] > 0.0 {
                cell.cut = grower.best_cut(&rows[0], cells.len() + waiting.len() + 1);
            }
            if let Some(cut) = cell.cut {
                let side = |is_above: bool| {
                    let is_here = |&i: &usize| (x.get(i, cut.input) > cut.threshold) == is_above;
                    rows.each_ref().map(|rows| rows.iter().copied().filter(is_here).collect())
                };
                waiting.extend([(side(false), depth + 1), (side(true), depth + 1)]);
            }
            cells.push(cell);
        }
        let full = Self { cells };
        let costs = (0..80).map(|k| full.cells[0].errors[0] * 0.8f64.powi(k));
        let pruned =
            costs.map(|cost| full.pruned(cost)).filter(|(_, totals)| totals.leaves <= most_leaves);
        pruned
            .min_by(|(_, a), (_, b)| a.held_out_error.total_cmp(&b.held_out_error))
            .map_or(full.clone(), |best| best.0)
    }

    /// The best subtree when a leaf costs `cost`, with its totals.
    fn pruned(&self, cost: f64) -> (Self, Totals) {
        let (mut tree, mut totals) = (self.clone(), vec![Totals::default(); self.cells.len()]);
        for (at, cell) in tree.cells.iter_mut().enumerate().rev() {
            let leaf =
                Totals { cost: cell.errors[0] + cost, held_out_error: cell.errors[1], leaves: 1 };
            let split = cell.cut.map(|cut| totals[cut.below].plus(totals[cut.below + 1]));
            let split = split.filter(|split| split.cost < leaf.cost);
            cell.cut = cell.cut.filter(|_| split.is_some());
            totals[at] = split.unwrap_or(leaf);
        }
        (tree, totals[0])
    }

    /// The mean of the targets in each row's cell.
    pub fn predict(&self, x: Samples<'_>) -> Matrix {
        Matrix::from_fn(x.rows(), self.cells[0].mean.len(), |i, j| {
            let mut cell = &self.cells[0];
            while let Some(cut) = cell.cut {
                cell = &self.cells[cut.below + usize::from(x.get(i, cut.input) > cut.threshold)];
            }
            cell.mean[j]
        })
    }
}
