//! The default fit: trees grown on folds of the rows, and averaged over depth and shrinkage.
//!
//! Each recipe of priors grows a tree on each fold, level by level. The rows that a fold held out
//! score its tree at every depth, and stacking then weighs the depths and the recipes.

use rayon::prelude::*;
use treewise_core::internal::{Rng, new_report};

use super::grow::{lone_expert, splits};
use super::relevance::relevance;
use super::stack::stack;
use super::{Task, knob, single};
use crate::blocks::{Blocks, Weights};
use crate::em::{Em, Limits};
use crate::problem::Problem;
use crate::split::{Shrinkage, Splitter, Strengths};
use crate::tree::Tree;
use crate::{Hme, HmeConfig, HmeError, Shape, Stop};

const FOLDS: usize = 7;
const MOST_DEPTH: usize = 9;
/// Fewer rows than this get one expert.
const LEAST_ROWS: usize = 3 * FOLDS;
/// The most rows that are scored, which keeps stacking quick.
const MOST_SCORED: usize = 40_000;

/// Some of the rows to fit, and others to score.
struct Fold {
    weights: Weights,
    /// The held-out rows, as places among those that are scored.
    places: Vec<usize>,
    held_out: Blocks,
}

/// A tree on one fold.
struct Sapling<'a> {
    fold: &'a Fold,
    strengths: Strengths,
    rng: Rng,
    tree: Tree,
    /// The posterior weight of each node.
    weights: Vec<f64>,
    steps: usize,
}

/// The trees of one recipe at one depth, and their held-out log density of each scored row.
struct Level {
    trees: Vec<Tree>,
    log_densities: Vec<f64>,
}

/// The folds of several random orders of the rows, and the weights of the rows that they score.
fn folds(task: &Task<'_>) -> (Vec<Fold>, Vec<f64>) {
    let rows = task.rows();
    let orders = task.effort.starts.unwrap_or((knob("ORD", 3000.0) as usize / rows).clamp(1, 4));
    // With many rows, trees differ little and a few are enough.
    let used = if orders > 1 { FOLDS } else { (300_000 / rows).clamp(2, FOLDS) };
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
    let scored: Vec<usize> =
        scored.iter().copied().step_by(scored.len().div_ceil(MOST_SCORED)).collect();
    let fold = |order: &[usize], k: usize| {
        let places: Vec<usize> = (0..scored.len()).filter(|&p| order[scored[p]] == k).collect();
        let held_out = task.data.select(&places.iter().map(|&p| scored[p]).collect::<Vec<_>>());
        Fold { weights: weights.holding_out(|row| order[row] == k), places, held_out }
    };
    let folds = orders.iter().flat_map(|order| (0..used).map(|k| fold(order, k))).collect();
    (folds, scored.iter().map(|&i| weights.get(i)).collect())
}

impl<'a> Sapling<'a> {
    fn problem(&self, task: &'a Task<'_>) -> Problem<'a> {
        Problem { weights: &self.fold.weights, cutoff: knob("CUT", 1e-3), ..task.problem() }
    }

    fn settle(&mut self, task: &Task<'_>, mut em: Em<'_>) {
        let limits = Limits {
            iterations: task.effort.max_iterations.unwrap_or(knob("STEPS", 20.0) as usize),
            tolerance: task.effort.tolerance.unwrap_or(knob("TOL", 2e-4)),
        };
        em.run_while(limits, |_| task.run.check().is_ok());
        (self.weights, self.steps) = (em.weights(), self.steps + em.iterations());
        self.tree = em.tree;
    }

    /// Splits each expert that has the rows for it. Returns whether any had.
    fn deepen(&mut self, task: &'a Task<'_>) -> bool {
        let least =
            knob("MINROWS", 10.0) + knob("MINP", 2.0) * task.nodes.layout.expert.len() as f64;
        let wanted: Vec<_> =
            self.tree.experts().filter(|&at| self.weights[at] > least).map(|at| (at, 2)).collect();
        if wanted.is_empty() {
            return false;
        }
        if self.tree.0.len() >= knob("ARDN", 7.0) as usize {
            self.strengths.factors = relevance(&task.nodes, &self.tree, &self.strengths.factors);
        }
        let (problem, shrinkage) =
            (self.problem(task), &Shrinkage::Inherited(self.strengths.clone()));
        let splitter = Splitter { shrinkage, is_hasty: knob("HASTY", 0.0) > 0.0 };
        let found = splits(splitter, (problem, &self.tree), &wanted, &mut self.rng);
        for (split, (at, _)) in found.into_iter().zip(wanted) {
            self.tree.graft(at, split.branch);
        }
        self.settle(task, Em::new(problem, self.tree.clone()));
        true
    }
}

fn level(task: &Task<'_>, saplings: &[Sapling<'_>], scored: usize) -> Level {
    let score = |sapling: &Sapling<'_>| {
        Problem { data: &sapling.fold.held_out, ..task.problem() }.log_densities(&sapling.tree)
    };
    let (mut sums, mut counts) = (vec![f64::MIN; scored], vec![0.0; scored]);
    for (sapling, own) in saplings.iter().zip(saplings.par_iter().map(score).collect::<Vec<_>>()) {
        for (&place, value) in sapling.fold.places.iter().zip(own) {
            sums[place] = sums[place].max(value) + (-(sums[place] - value).abs()).exp().ln_1p();
            counts[place] += 1.0;
        }
    }
    Level {
        trees: saplings.iter().map(|sapling| sapling.tree.clone()).collect(),
        log_densities: sums
            .iter()
            .zip(counts)
            .map(|(sum, count): (_, f64)| sum - count.ln())
            .collect(),
    }
}

fn recipes(task: &Task<'_>, ridge: Option<f64>) -> Vec<Strengths> {
    let layout = &task.nodes.layout;
    let recipe = |(gate, expert, spread)| {
        let factors = [&layout.gate, &layout.expert].map(|columns| vec![1.0; columns.len() - 1]);
        Strengths { gate, expert, spread, factors }
    };
    let all = [
        (knob("G1", 0.1), knob("E1", 1.0), knob("S1", 5.0)),
        (knob("G2", 1.0), knob("E2", 5.0), knob("S2", 10.0)),
        (knob("G3", 5.0), knob("E3", 30.0), knob("S3", 20.0)),
    ];
    match ridge {
        Some(ridge) => vec![recipe((ridge, ridge, if ridge > 0.0 { 5.0 } else { 0.0 }))],
        None => all.into_iter().filter(|r| r.0 > 0.0).map(recipe).collect(),
    }
}

pub(super) fn fit(task: &Task<'_>, config: &HmeConfig) -> Result<Hme, HmeError> {
    let lone = |ridge: f64| single::fit(task, &config.clone().size(Shape::experts(1)).ridge(ridge));
    let recipes = recipes(task, config.ridge);
    if task.rows() < LEAST_ROWS {
        return lone(config.ridge.unwrap_or(1.0));
    }
    let (folds, scored) = folds(task);
    let plant = |(k, fold): (usize, _), recipe: usize| {
        let rng = task.run.rng((((recipe + 1) << 32) + k) as u64);
        let (strengths, tree) = (recipes[recipe].clone(), Tree(Vec::new()));
        let mut sapling = Sapling { fold, strengths, rng, tree, weights: Vec::new(), steps: 0 };
        sapling.settle(task, lone_expert(sapling.problem(task), recipes[recipe].expert));
        sapling
    };
    let mut growing: Vec<Vec<Sapling<'_>>> = (0..recipes.len())
        .map(|recipe| folds.par_iter().enumerate().map(|fold| plant(fold, recipe)).collect())
        .collect();
    let (mut levels, mut trace, mut steps) = (Vec::new(), Vec::new(), 0);
    let weights = loop {
        let first = levels.len();
        levels.extend(growing.iter().map(|saplings| level(task, saplings, scored.len())));
        let (weights, score) =
            stack(&levels.iter().map(|l| &l.log_densities[..]).collect::<Vec<_>>(), &scored);
        let gain = trace.last().map_or(f64::MAX, |last| score + task.scaling.log_jacobian() - last);
        trace.push(score + task.scaling.log_jacobian());
        task.run.tick("growing trees", trace.len(), trace[trace.len() - 1])?;
        steps = growing.iter().flatten().map(|sapling| sapling.steps).fold(steps, usize::max);
        if knob("SHOW", 0.0) > 0.0 {
            let own = levels[first..].iter().map(|l| {
                l.log_densities.iter().sum::<f64>() / scored.len() as f64
                    + task.scaling.log_jacobian()
            });
            eprintln!(
                "{} {:.4} {:.3?} {:.2?}",
                trace.len() - 1,
                trace[trace.len() - 1],
                own.collect::<Vec<_>>(),
                &weights[first..]
            );
        }
        // One split can be too few to help, as on a chessboard.
        let mut earns = weights[first..].iter().map(|&weight| {
            trace.len() <= 2 || (weight > knob("KEEP", 0.1) && gain > knob("GAIN", 0.002))
        });
        growing.retain(|_| {
            earns.next() == Some(true) && trace.len() <= MOST_DEPTH.min(knob("DEPTH", 9.0) as usize)
        });
        let deepen = |saplings: &mut Vec<_>| {
            saplings
                .par_iter_mut()
                .map(|s: &mut Sapling<'_>| s.deepen(task))
                .filter(|&grew| grew)
                .count()
        };
        let mut grew = growing.par_iter_mut().map(deepen).collect::<Vec<_>>().into_iter();
        growing.retain(|_| grew.next() > Some(0));
        if growing.is_empty() {
            break weights;
        }
    };
    task.run.check()?;

    let mean = |level: &Level| treewise_linalg::internal::dot(&level.log_densities, &scored);
    let (best_lone, lone_total) = (0..recipes.len())
        .map(|k| (k, mean(&levels[k])))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .ok_or(HmeError::Overflow)?;
    let total = (trace[trace.len() - 1] - task.scaling.log_jacobian()) * scored.iter().sum::<f64>();
    // Stacking gains a nat or two by chance.
    if total - lone_total < 2.0 {
        return lone(recipes[best_lone].expert);
    }
    let least = knob("DROP", 0.01).min(weights.iter().copied().fold(0.0, f64::max));
    let kept = levels.into_iter().zip(weights).filter(|(_, weight)| *weight >= least);
    let trees =
        kept.flat_map(|(level, weight)| level.trees.into_iter().map(move |tree| (weight, tree)));
    let mut report = new_report(Stop::Converged, steps, trace);
    (report.starts, report.agreeing_starts) = (1, 1);
    task.average(trees.collect(), report)
}
