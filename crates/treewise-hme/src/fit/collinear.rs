//! Nearly collinear inputs whose small difference carries a signal that the ridge hides.

use treewise_linalg::internal::{Semidefinite, Strip, combine_strips};

use crate::engine::sweep::Sweep;
use crate::engine::tree::Tree;
use crate::search::task::Task;

/// An input nearly repeats earlier ones if they leave under this share of its deviation.
const NEARLY: f64 = 0.1;
/// What is left of an input below this deviation is rounding.
const ROUNDING: f64 = 1e-11;
/// The most blocks of rows that are examined.
const MOST_BLOCKS: usize = 32;
/// A signal explains this share of the residuals' variance, and has this squared z-score.
const LEAST_SHARE: f64 = 0.02;
const LEAST_SCORE: f64 = 25.0;

/// An input whose difference from the earlier ones, or the size of that difference, predicts the
/// residuals of `tree`. `factor` is the Cholesky factor of the experts' inputs' Gram matrix.
pub(super) fn hidden_difference(
    task: &Task<'_>,
    tree: &Tree,
    factor: &Semidefinite,
) -> Option<usize> {
    let lower = factor.lower();
    let nearly_repeats = |&j: &usize| lower[(j, j)] < NEARLY * lower[(0, 0)];
    let suspects: Vec<usize> = (1..lower.rows()).filter(nearly_repeats).collect();
    if suspects.is_empty()
        || task.is_unshrunk
        || task.scaling.kinds.custom.is_some()
        || task.scaling.kinds.is_markov
    {
        return None;
    }
    let count = task.data.block_count();
    let blocks = || (0..count).step_by(count.div_ceil(MOST_BLOCKS));
    let weights: Vec<f64> = blocks()
        .flat_map(|block| task.weights.fitted(block)[..task.data.block(block).count].to_vec())
        .collect();
    let residuals = residuals(task, tree, blocks());
    let carries_signal = |&j: &usize| {
        let mut slopes = lower.row(j)[..j].to_vec();
        factor.solve_upper(&mut slopes);
        slopes.push(-1.0);
        let (mut differences, mut strip) = (Vec::new(), Strip::ZERO);
        for rows in blocks().map(|block| task.data.block(block)) {
            combine_strips(rows.isa, &rows.strips[..=j], &slopes, &mut strip[..rows.length()]);
            differences.extend_from_slice(&strip[..rows.count]);
        }
        let sizes: Vec<f64> = differences.iter().map(|difference| difference.abs()).collect();
        let predicts = |feature: &[f64]| {
            residuals.iter().any(|residuals| are_correlated(feature, residuals, &weights))
        };
        // A curve along a larger difference is no fault of the ridge: a small tree may just miss
        // it.
        predicts(&differences) || (lower[(j, j)] < 0.1 * NEARLY * lower[(0, 0)] && predicts(&sizes))
    };
    suspects.into_iter().find(carries_signal).map(|j| task.scaling.expert_inputs[j - 1])
}

/// For each target or class, what the mean of `tree` leaves of it in the rows of these `blocks`.
fn residuals(task: &Task<'_>, tree: &Tree, blocks: impl Iterator<Item = usize>) -> Vec<Vec<f64>> {
    let (nodes, count) = (&task.nodes, task.nodes.expert.mean_count());
    let (mut all, mut means) = (vec![Vec::new(); count], vec![Strip::ZERO; count + 1]);
    for rows in blocks.map(|block| task.data.block(block)) {
        let first = all[0].len();
        for (output, residuals) in all.iter_mut().enumerate() {
            residuals.extend((0..rows.count).map(|i| nodes.outcome(rows, output, i)));
        }
        Sweep::with(|sweep| {
            sweep.weigh_by_inputs(nodes, tree, rows);
            for expert in tree.experts() {
                nodes.expert.means(&tree.0[expert].parameters, rows, &mut means);
                for (residuals, means) in all.iter_mut().zip(&means) {
                    let parts = sweep.weights(expert).iter().zip(means.iter());
                    residuals[first..]
                        .iter_mut()
                        .zip(parts)
                        .for_each(|(residual, (prior, mean))| *residual -= prior * mean);
                }
            }
        });
    }
    all
}

/// Whether `feature` explains a notable share of `residuals`, beyond chance.
fn are_correlated(feature: &[f64], residuals: &[f64], weights: &[f64]) -> bool {
    let rows = || (0..weights.len()).filter(|&i| weights[i] > 0.0 && residuals[i].is_finite());
    let total: f64 = rows().map(|i| weights[i]).sum();
    let mean =
        |value: &dyn Fn(usize) -> f64| rows().map(|i| weights[i] * value(i)).sum::<f64>() / total;
    let (centre, bias) = (mean(&|i| feature[i]), mean(&|i| residuals[i]));
    let product = |i: usize| (feature[i] - centre) * (residuals[i] - bias);
    let (variance, noise) =
        (mean(&|i| (feature[i] - centre).powi(2)), mean(&|i| (residuals[i] - bias).powi(2)));
    let squared_covariance = mean(&product).powi(2);
    let chance: f64 = rows().map(|i| (weights[i] / total * product(i)).powi(2)).sum();
    variance > ROUNDING * ROUNDING
        && squared_covariance > LEAST_SHARE * variance * noise
        && squared_covariance > LEAST_SCORE * chance
}
