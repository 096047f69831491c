//! Directions of the gates' inputs along which an expert's rows might be split.

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::{Rng, SortByNumber};
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, Strip, add_weighted_gram, dot, symmetric_eigen};

use crate::base::probability::choose;
use crate::engine::problem::Problem;

/// The weighted mean and covariance of the gates' inputs in one expert's rows, and how its
/// residuals vary with them.
pub(super) struct LocalMoments {
    mean: Vec<f64>,
    covariance: Matrix,
    /// The covariance, weighted by the residuals.
    curvature: Matrix,
    /// The covariance of the inputs and the size of the residuals.
    noise_slope: Vec<f64>,
    whitener: Semidefinite,
}

impl LocalMoments {
    pub(super) fn new(problem: Problem<'_>, parameters: &[f64], rng: &mut Rng) -> Self {
        let (nodes, layout) = (problem.nodes, &problem.nodes.layout);
        let (width, count) = (layout.gate.len(), nodes.expert.mean_count());
        let mut grams = [(); 3].map(|()| Matrix::zeros(width, width));
        let (mut means, mut scratch) = (vec![Strip::ZERO; count + 1], [Strip::ZERO; 3]);
        let output = pick_output(problem, rng);
        for block in 0..problem.data.block_count() {
            let (rows, weights) = (problem.data.block(block), problem.weights.fitted(block));
            nodes.expert.means(parameters, rows, &mut means);
            let residual = |i: usize| nodes.outcome(rows, output, i) - means[output][i];
            for (k, gram) in grams.iter_mut().enumerate() {
                let mut scaled = Strip::ZERO;
                for i in 0..rows.count {
                    scaled[i] = weights[i] / problem.weights.total
                        * [1.0, residual(i), residual(i).abs()][k];
                }
                let (columns, out) = (&rows.strips[layout.gate.clone()], gram.as_mut_slice());
                add_weighted_gram(
                    rows.isa,
                    columns,
                    &scaled[..rows.length()],
                    &mut scratch,
                    out,
                    width,
                );
            }
        }
        let mean: Vec<f64> = (1..width).map(|j| grams[0][(j, 0)]).collect();
        let centred = |gram: &Matrix| {
            Matrix::from_fn(width - 1, width - 1, |i, j| {
                gram[(i.max(j) + 1, i.min(j) + 1)]
                    - mean[i] * gram[(j + 1, 0)]
                    - mean[j] * gram[(i + 1, 0)]
                    + mean[i] * mean[j] * gram[(0, 0)]
            })
        };
        let (covariance, curvature) = (centred(&grams[0]), centred(&grams[1]));
        let noise_slope =
            (1..width).map(|j| grams[2][(j, 0)] - mean[j - 1] * grams[2][(0, 0)]).collect();
        // Directions in which the rows hardly vary would otherwise win by chance.
        let damping = 0.05 * (0..width - 1).map(|j| covariance[(j, j)]).sum::<f64>() / width as f64;
        let damped = |i, j| covariance[(i, j)] + f64::from(i == j) * (damping + 1e-9);
        let whitener = Semidefinite::new(Matrix::from_fn(width - 1, width - 1, damped));
        Self { mean, covariance, curvature, noise_slope, whitener }
    }

    /// The two principal Hessian directions, the most curved input, the direction in which the
    /// noise grows, and a random one.
    pub(super) fn directions(&self, rng: &mut Rng) -> Vec<Vec<f64>> {
        let size = self.mean.len();
        let mut whitened = self.curvature.clone();
        for _ in 0..2 {
            whitened = whitened.transpose();
            (0..size).for_each(|i| self.whitener.solve_lower(whitened.row_mut(i)));
        }
        let mut white = Vec::new();
        if let Some((values, vectors)) = symmetric_eigen(&whitened) {
            let mut order: Vec<usize> = (0..size).collect();
            order.sort_falling(|&k| values[k].abs());
            white.extend([0, 1].map(|k| vectors.row(order[k.min(size - 1)]).to_vec()));
        }
        let mut noise = self.noise_slope.clone();
        self.whitener.solve_lower(&mut noise);
        white.extend([noise, (0..size).map(|_| rng.sample(StandardNormal)).collect()]);
        white.iter_mut().for_each(|direction| self.whitener.solve_upper(direction));

        let bend = |j: usize| {
            dot(self.curvature.row(j), self.curvature.row(j)) / (self.covariance[(j, j)] + 0.01)
        };
        let axis = (0..size).max_by(|&a, &b| bend(a).total_cmp(&bend(b)));
        white.push((0..size).map(|j| f64::from(Some(j) == axis)).collect());
        white
    }

    /// A binary gate whose score rises by `sharpness` for each deviation along `direction`, and is
    /// zero at `cut` deviations from the mean.
    pub(super) fn gate(&self, direction: &[f64], sharpness: f64, cut: f64) -> Option<Vec<f64>> {
        let term = |j: usize| direction[j] * dot(self.covariance.row(j), direction);
        let variance: f64 = (0..direction.len()).map(term).sum();
        let factor = sharpness / variance.sqrt();
        let intercept = -factor * dot(direction, &self.mean) - sharpness * cut;
        let gate = [intercept].into_iter().chain(direction.iter().map(|slope| factor * slope));
        (variance > 1e-10 * dot(direction, direction)).then(|| gate.collect())
    }
}

/// A target, or the class of a random row, whose residuals guide the split.
fn pick_output(problem: Problem<'_>, rng: &mut Rng) -> usize {
    let (nodes, uniform) = (problem.nodes, rng.random::<f64>());
    if nodes.classes.is_none() {
        return (uniform * nodes.expert.mean_count() as f64) as usize;
    }
    let chances =
        (0..problem.data.rows()).map(|row| problem.weights.get(row) / problem.weights.total);
    problem.data.get(choose(chances, uniform), nodes.layout.expert.end) as usize
}
