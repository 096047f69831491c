//! The default fit: trees grown on folds of the rows, and averaged over depth and shrinkage.
//!
//! Each recipe of priors grows a tree on each fold, level by level. The rows that a fold held out
//! score its tree at every depth, and stacking then weighs the depths and the recipes.

use treewise_core::internal::{map_items, new_report};
use treewise_core::{FitReport, Stop};
use treewise_linalg::internal::dot;

use crate::base::blocks::Weights;
use crate::data::error::HmeError;
use crate::data::warning::{Warning, note_size_limit};
use crate::engine::problem::Problem;
use crate::engine::tree::Tree;
use crate::search::fold_tree::{Fold, FoldTree};
use crate::search::shrinkage::Strengths;
use crate::search::stack::stack;
use crate::search::task::Task;

/// The strengths of the priors on gates, on experts and on their spread: from loose to tight.
const RECIPES: [[f64; 3]; 3] = [[0.01, 1.0, 5.0], [0.3, 15.0, 15.0], [5.0, 30.0, 20.0]];
/// The same around a stack, whose mean the experts' slopes need seldom correct.
const STACKED_RECIPES: [[f64; 3]; 2] = [[0.05, 30.0, 3.0], [2.0, 300.0, 10.0]];
/// The nats a row that a level must add for another to be grown.
const LEAST_GAIN: f64 = 0.004;
const FOLDS: usize = 7;
/// The rows of all the folds: for trees on the user's inputs, and for those on a stack's scores.
const WORK: usize = 300_000;
const STACKED_WORK: usize = 30_000;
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
    /// The most steps of EM that one of the trees took.
    steps: usize,
    log_densities: Vec<f64>,
    total: f64,
}

/// The folds of several random orders of the rows, and the weights of the rows that they score. The
/// rows of all the folds come to about `work`.
fn folds(task: &Task<'_>, work: usize) -> (Vec<Fold>, Vec<f64>) {
    let rows = task.rows();
    let orders = task.effort.starts.unwrap_or((work / 100 / task.data.rows()).clamp(1, 4));
    // With many rows, trees differ little and a few are enough.
    let used = if orders > 1 { FOLDS } else { (work / task.data.rows()).clamp(2, FOLDS) };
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
    let whole = scored.chunk_by(|&a, &b| task.data.first_draw(a) == task.data.first_draw(b));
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

fn level(task: &Task<'_>, fold_trees: &[FoldTree<'_>], scored: &[f64]) -> Level {
    let score = |fold_tree: &FoldTree<'_>| {
        let data = &fold_tree.fold.held_out;
        Problem::new(&task.nodes, data, &Weights::from_fn(data.rows(), |_| 1.0))
            .log_densities(&fold_tree.tree)
    };
    let (mut sums, mut counts) = (vec![f64::MIN; scored.len()], vec![0.0; scored.len()]);
    for (fold_tree, logs) in fold_trees.iter().zip(map_items(fold_trees.iter(), 1, score)) {
        for (&place, value) in fold_tree.fold.places.iter().zip(logs) {
            sums[place] = sums[place].max(value) + (-(sums[place] - value).abs()).exp().ln_1p();
            counts[place] += 1.0;
        }
    }
    sums.iter_mut().zip(counts).for_each(|(sum, count): (_, f64)| *sum -= count.ln());
    let trees = fold_trees.iter().map(|fold_tree| fold_tree.tree.clone()).collect();
    let steps = fold_trees.iter().map(|fold_tree| fold_tree.steps).max().unwrap_or(0);
    Level { trees, steps, total: dot(&sums, scored), log_densities: sums }
}

fn recipes(task: &Task<'_>, strengths: &[[f64; 3]]) -> Vec<Strengths> {
    let layout = &task.nodes.layout;
    let recipe = |[gate, expert, spread]: [f64; 3]| {
        let factors = [&layout.gate, &layout.expert].map(|columns| vec![1.0; columns.len() - 1]);
        Strengths { gate, expert, spread, factors }
    };
    strengths.iter().copied().map(recipe).collect()
}

/// Trees with their weights, and how their fit went.
pub(crate) type Average = (Vec<(f64, Tree)>, FitReport<Warning>);

/// What growing found.
pub(crate) enum Outcome {
    /// One expert with this ridge predicts as well as any trees.
    SingleExpert(f64),
    Trees(Vec<(f64, Tree)>, FitReport<Warning>),
}

/// The fold_trees of one recipe, and the held-out total of their last level.
struct Recipe<'a> {
    fold_trees: Vec<FoldTree<'a>>,
    total: f64,
}

impl<'a> Recipe<'a> {
    fn new(task: &'a Task<'_>, folds: &'a [Fold], recipe: usize, strengths: &Strengths) -> Self {
        let new_tree = |(k, fold): (usize, _)| {
            let rng = task.run.rng((((recipe + 1) << 32) + k) as u64);
            FoldTree::new(task, fold, strengths.clone(), rng)
        };
        Self { fold_trees: map_items(folds.iter().enumerate(), 1, new_tree), total: f64::MIN }
    }

    /// Returns whether any tree grew.
    fn deepen(&mut self, task: &'a Task<'_>) -> bool {
        map_items(&mut self.fold_trees, 1, |fold_tree| fold_tree.deepen(task)).contains(&true)
    }
}

/// The average, and the ridge of one expert if that predicts as well.
fn grow(
    task: &Task<'_>,
    strengths: &[[f64; 3]],
    (work, most_depth): (usize, usize),
) -> Result<(Average, Option<f64>), HmeError> {
    let (recipes, (folds, scored)) = (recipes(task, strengths), folds(task, work));
    let mut growing: Vec<_> = recipes
        .iter()
        .enumerate()
        .map(|(number, strengths)| Recipe::new(task, &folds, number, strengths))
        .collect();
    let (mut levels, mut report) = (Vec::new(), new_report(Stop::HeldOut, 0, Vec::new()));
    let (mut weights, mut score) = (Vec::new(), f64::MIN);
    let mut is_at_size_limit = false;
    for depth in 0..=most_depth {
        let (first, before) = (levels.len(), score);
        levels.extend(growing.iter().map(|recipe| level(task, &recipe.fold_trees, &scored)));
        (weights, score) =
            stack(&levels.iter().map(|l| &l.log_densities[..]).collect::<Vec<_>>(), &scored);
        report.trace.push(score + task.scaling.log_jacobian());
        task.run.tick("growing trees", depth, report.trace[depth])?;

        let mut latest = levels[first..].iter().zip(&weights[first..]);
        growing.retain_mut(|recipe| {
            let (level, &weight) = latest.next().expect("each recipe gave a level");
            let is_past_its_best = level.total < std::mem::replace(&mut recipe.total, level.total);
            let least = if is_past_its_best { 0.35 } else { 0.1 };
            // One split can be too few to help, as on a chessboard.
            depth < 2 || (weight > least && score - before > LEAST_GAIN)
        });
        if depth == most_depth {
            is_at_size_limit = !growing.is_empty();
            break;
        }
        let mut grew = map_items(&mut growing, 1, |recipe| recipe.deepen(task)).into_iter();
        for fold_tree in growing.iter().flat_map(|recipe| &recipe.fold_trees) {
            if fold_tree.is_cut_short {
                report.stop = Stop::IterationLimit;
            }
        }
        growing.retain(|_| grew.next() == Some(true));
        if growing.is_empty() {
            break;
        }
    }
    task.run.check()?;

    let single = recipes.iter().zip(&levels).max_by(|a, b| a.1.total.total_cmp(&b.1.total));
    let (recipe, single) = single.ok_or(HmeError::Overflow)?;
    // Stacking gains a nat or two by chance.
    let gain = score * scored.iter().sum::<f64>() - single.total;
    let single_ridge = (gain < 2.0 && report.stop == Stop::HeldOut).then_some(recipe.expert);
    let least = LEAST_WEIGHT.min(weights.iter().copied().fold(0.0, f64::max));
    let kept: Vec<_> =
        levels.into_iter().zip(weights).filter(|(_, weight)| *weight >= least).collect();
    report.iterations = kept.iter().map(|(level, _)| level.steps).max().unwrap_or(0);
    if report.stop == Stop::IterationLimit {
        report.iterations = task.limits().iterations;
    }
    report.stop = task.input_failure.unwrap_or(report.stop);
    report.warnings.extend(Warning::of_stop(report.stop));
    if is_at_size_limit {
        note_size_limit(&mut report);
    }
    let trees = kept
        .into_iter()
        .flat_map(|(level, weight)| level.trees.into_iter().map(move |tree| (weight, tree)));
    Ok(((trees.collect(), report), single_ridge))
}

/// Grows the trees of an average, under `ridge` or else under each of the usual recipes.
pub(crate) fn grow_average(task: &mut Task<'_>, ridge: Option<f64>) -> Result<Outcome, HmeError> {
    if task.rows() < LEAST_ROWS || task.independent_units() < FOLDS {
        return Ok(Outcome::SingleExpert(ridge.unwrap_or(1.0)));
    }
    let exact = task.nodes.use_classwise_steps();
    let given = ridge.map(|ridge| [[ridge, ridge, if ridge > 0.0 { 5.0 } else { 0.0 }]]);
    let strengths = given.as_ref().map_or(&RECIPES[..], |given| given);
    let ((trees, report), single_ridge) = grow_released(task, strengths, (WORK, MOST_DEPTH))?;
    let Some(ridge) = single_ridge else { return Ok(Outcome::Trees(trees, report)) };
    if let Some(exact) = exact {
        task.nodes.expert = exact;
    }
    Ok(Outcome::SingleExpert(ridge))
}

/// Grows the trees of an average whose inputs are a stack's scores, to at most this `depth`.
pub(crate) fn grow_around(task: &mut Task<'_>, depth: usize) -> Result<Average, HmeError> {
    task.nodes.use_classwise_steps();
    Ok(grow_released(task, &STACKED_RECIPES, (STACKED_WORK, depth.min(MOST_DEPTH)))?.0)
}

/// With a gate of zeros for each expert, the share of zeros need not be logistic in the inputs.
fn grow_released(
    task: &mut Task<'_>,
    strengths: &[[f64; 3]],
    limits: (usize, usize),
) -> Result<(Average, Option<f64>), HmeError> {
    let sharing = task.nodes.sharing.release_zero_gate();
    let grown = grow(task, strengths, limits);
    task.nodes.sharing = sharing;
    grown
}
