//! The default fit: trees grown on folds of the rows, and averaged over depth and shrinkage.
//!
//! Each recipe of priors grows a tree on each fold, level by level. The rows that a fold held out
//! score its tree at every depth, and stacking then weighs the depths and the recipes.

use rayon::prelude::*;
use treewise_core::internal::new_report;
use treewise_linalg::internal::dot;

use super::sapling::{Fold, Sapling};
use super::stack::stack;
use super::{Task, single};
use crate::blocks::Weights;
use crate::problem::Problem;
use crate::split::Strengths;
use crate::tree::Tree;
use crate::{FitReport, Hme, HmeConfig, HmeError, Shape, Stop, Warning};

/// The strengths of the priors on gates, on experts and on their spread: from loose to tight.
const RECIPES: [(f64, f64, f64); 3] = [(0.01, 1.0, 5.0), (0.3, 15.0, 15.0), (5.0, 30.0, 20.0)];
/// The nats a row that a level must add for another to be grown.
const LEAST_GAIN: f64 = 0.004;
const FOLDS: usize = 7;
const MOST_DEPTH: usize = 9;
/// A level with less weight than this is left out of the average.
const LEAST_WEIGHT: f64 = 0.01;
/// Fewer rows than this get one expert.
const LEAST_ROWS: usize = 3 * FOLDS;
/// The most rows that are scored, which keeps stacking quick.
const MOST_SCORED: usize = 40_000;

/// The trees of one recipe at one depth, and their held-out log density of each scored row.
struct Level {
    trees: Vec<Tree>,
    log_densities: Vec<f64>,
    total: f64,
}

/// The folds of several random orders of the rows, and the weights of the rows that they score.
fn folds(task: &Task<'_>) -> (Vec<Fold>, Vec<f64>) {
    let rows = task.rows();
    let orders = task.effort.starts.unwrap_or((3000 / task.data.rows()).clamp(1, 4));
    // With many rows, trees differ little and a few are enough.
    let used = if orders > 1 { FOLDS } else { (300_000 / task.data.rows()).clamp(2, FOLDS) };
    // Priors count in rows, whatever the scale of the weights.
    let weights = Weights::from_fn(task.data.rows(), |i| {
        task.weights.get(i) * rows as f64 / task.weights.total
    });
    let fold_of = |order: usize| {
        let places = task.places(&mut task.run.rng(order as u64));
        places.iter().map(|place| (place * FOLDS as f64) as usize).collect::<Vec<_>>()
    };
    let orders: Vec<Vec<usize>> = (0..orders).map(fold_of).collect();
    let scored: Vec<usize> = (0..task.data.rows()).filter(|&i| orders[0][i] < used).collect();
    let whole = scored.chunk_by(|&a, &b| task.data.leader(a) == task.data.leader(b));
    let scored: Vec<usize> =
        whole.step_by(scored.len().div_ceil(MOST_SCORED)).flatten().copied().collect();
    let fold = |order: &[usize], k: usize| {
        let places: Vec<usize> = (0..scored.len()).filter(|&p| order[scored[p]] == k).collect();
        let held_out =
            task.data.select_whole(&places.iter().map(|&p| scored[p]).collect::<Vec<_>>());
        Fold { weights: weights.holding_out(|row| order[row] == k), places, held_out }
    };
    let folds = orders.iter().flat_map(|order| (0..used).map(|k| fold(order, k))).collect();
    (folds, scored.iter().map(|&i| weights.get(i)).collect())
}

fn level(task: &Task<'_>, saplings: &[Sapling<'_>], scored: &[f64]) -> Level {
    let score = |sapling: &Sapling<'_>| {
        Problem { data: &sapling.fold.held_out, ..task.problem() }.log_densities(&sapling.tree)
    };
    let (mut sums, mut counts) = (vec![f64::MIN; scored.len()], vec![0.0; scored.len()]);
    for (sapling, own) in saplings.iter().zip(saplings.par_iter().map(score).collect::<Vec<_>>()) {
        for (&place, value) in sapling.fold.places.iter().zip(own) {
            sums[place] = sums[place].max(value) + (-(sums[place] - value).abs()).exp().ln_1p();
            counts[place] += 1.0;
        }
    }
    sums.iter_mut().zip(counts).for_each(|(sum, count): (_, f64)| *sum -= count.ln());
    let trees = saplings.iter().map(|sapling| sapling.tree.clone()).collect();
    Level { trees, total: dot(&sums, scored), log_densities: sums }
}

fn recipes(task: &Task<'_>, ridge: Option<f64>) -> Vec<Strengths> {
    let layout = &task.nodes.layout;
    let recipe = |(gate, expert, spread)| {
        let factors = [&layout.gate, &layout.expert].map(|columns| vec![1.0; columns.len() - 1]);
        Strengths { gate, expert, spread, factors }
    };
    match ridge {
        Some(ridge) => vec![recipe((ridge, ridge, if ridge > 0.0 { 5.0 } else { 0.0 }))],
        None => RECIPES.map(recipe).into(),
    }
}

/// What growing found.
enum Outcome {
    /// One expert with this ridge predicts as well as any trees.
    Lone(f64),
    Trees(Vec<(f64, Tree)>, FitReport<Warning>),
}

/// The saplings of one recipe, and the held-out total of their last level.
struct Grove<'a> {
    saplings: Vec<Sapling<'a>>,
    total: f64,
}

impl<'a> Grove<'a> {
    fn plant(
        task: &'a Task<'_>,
        folds: &'a [Fold],
        (recipe, strengths): (usize, &Strengths),
    ) -> Self {
        let plant = |(k, fold): (usize, _)| {
            let rng = task.run.rng((((recipe + 1) << 32) + k) as u64);
            Sapling::new(task, fold, strengths.clone(), rng)
        };
        Self { saplings: folds.par_iter().enumerate().map(plant).collect(), total: f64::MIN }
    }

    /// Returns whether any tree grew.
    fn deepen(&mut self, task: &'a Task<'_>) -> bool {
        self.saplings
            .par_iter_mut()
            .map(|sapling| sapling.deepen(task))
            .reduce(|| false, |a, b| a || b)
    }
}

fn grow(task: &Task<'_>, recipes: &[Strengths]) -> Result<Outcome, HmeError> {
    let (folds, scored) = folds(task);
    let mut groves: Vec<_> =
        recipes.iter().enumerate().map(|recipe| Grove::plant(task, &folds, recipe)).collect();
    let (mut levels, mut report) = (Vec::new(), new_report(Stop::Converged, 0, Vec::new()));
    let (mut weights, mut score) = (Vec::new(), f64::MIN);
    for depth in 0..=MOST_DEPTH {
        let (first, before) = (levels.len(), score);
        levels.extend(groves.iter().map(|grove| level(task, &grove.saplings, &scored)));
        (weights, score) =
            stack(&levels.iter().map(|l| &l.log_densities[..]).collect::<Vec<_>>(), &scored);
        report.trace.push(score + task.scaling.log_jacobian());
        task.run.tick("growing trees", depth, report.trace[depth])?;
        for sapling in groves.iter().flat_map(|grove| &grove.saplings) {
            report.iterations = report.iterations.max(sapling.steps);
            if sapling.is_cut_short {
                report.stop = Stop::IterationLimit;
            }
        }
        let mut latest = levels[first..].iter().zip(&weights[first..]);
        groves.retain_mut(|grove| {
            let (level, &weight) = latest.next().expect("each grove gave a level");
            let is_past_its_best = level.total < std::mem::replace(&mut grove.total, level.total);
            let least = if is_past_its_best { 0.35 } else { 0.1 };
            // One split can be too few to help, as on a chessboard.
            depth < 2 || (depth < MOST_DEPTH && weight > least && score - before > LEAST_GAIN)
        });
        let mut grew =
            groves.par_iter_mut().map(|grove| grove.deepen(task)).collect::<Vec<_>>().into_iter();
        groves.retain(|_| grew.next() == Some(true));
        if groves.is_empty() {
            break;
        }
    }
    task.run.check()?;

    let lone = recipes.iter().zip(&levels).max_by(|a, b| a.1.total.total_cmp(&b.1.total));
    let (recipe, lone) = lone.ok_or(HmeError::Overflow)?;
    // Stacking gains a nat or two by chance.
    if score * scored.iter().sum::<f64>() - lone.total < 2.0 && report.stop == Stop::Converged {
        return Ok(Outcome::Lone(recipe.expert));
    }
    let least = LEAST_WEIGHT.min(weights.iter().copied().fold(0.0, f64::max));
    let kept = levels.into_iter().zip(weights).filter(|(_, weight)| *weight >= least);
    let trees =
        kept.flat_map(|(level, weight)| level.trees.into_iter().map(move |tree| (weight, tree)));
    Ok(Outcome::Trees(trees.collect(), report))
}

pub(super) fn fit(task: &mut Task<'_>, config: &HmeConfig) -> Result<Hme, HmeError> {
    let exact = task.nodes.hurry();
    let outcome = match task.rows() {
        ..LEAST_ROWS => Outcome::Lone(config.ridge.unwrap_or(1.0)),
        _ => grow(task, &recipes(task, config.ridge))?,
    };
    match outcome {
        Outcome::Trees(trees, report) => task.average(trees, report),
        Outcome::Lone(ridge) => {
            if let Some(exact) = exact {
                task.nodes.expert = exact;
            }
            let lone = config.clone().size(Shape::experts(1)).ridge(ridge);
            single::with_chosen(task, &lone, |chosen| task.model(chosen, !config.skips_errors))
        }
    }
}
