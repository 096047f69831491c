//! From a plain tree to a start for one of richer nodes.

use rand::seq::SliceRandom;
use treewise_linalg::internal::map_indices;

use crate::base::blocks::Weights;
use crate::engine::em::{Em, Start};
use crate::engine::problem::Problem;
use crate::engine::tree::Tree;
use crate::nodes::kinds::Gates;
use crate::search::shrinkage::gate_prior;
use crate::search::split::MEMBERSHIP;
use crate::search::task::Task;

/// Steps of EM on the plain tree, and then on each new expert alone.
const STEPS: usize = 8;
/// Keeps these random streams apart from those of the plain starts.
const TASK: u64 = 1 << 60;

/// Start number `start` for the `rich` task, from a `plain_start` of the `plain` problem.
pub(super) fn enriched(
    rich: &Task<'_>,
    plain: Problem<'_>,
    plain_start: Start,
    start: usize,
) -> Start {
    let (kinds, rng) = (&rich.scaling.kinds, &mut rich.run.rng(TASK + start as u64));
    let steps = rich.limits().for_start(STEPS, plain_start.history.steps);
    let em = Em::resume(plain, plain_start).advanced(steps);
    let mut history = em.history();
    let (weights, mut tree) = (em.weights(), em.tree.clone());
    let experts: Vec<usize> = tree.experts().collect();
    if kinds.is_markov && start % 2 == 1 && tree.0.len() > experts.len() + 1 {
        // Experts that are alike need not share a chain, so other groupings get their turn.
        let mut places = experts.clone();
        places.shuffle(rng);
        tree.parameters_mut().for_each(|value| *value = 0.0);
        experts.iter().zip(places).for_each(|(&from, to)| tree.0[to] = em.tree.0[from].clone());
    }
    for vertex in &mut tree.0 {
        vertex.parameters = vertex.node(&rich.nodes).enriched(&vertex.parameters, rng);
        if kinds.gates == Gates::Bayes && !vertex.is_expert() {
            let logs: Vec<f64> =
                vertex.children.clone().map(|c| (weights[c] + 1e-3).ln()).collect();
            vertex.parameters = logs[1..].iter().map(|log| log - logs[0]).collect();
            vertex.prior = gate_prior(&vertex.prior.ridge[..1], logs.len());
        }
    }
    if kinds.gates != Gates::Bayes && kinds.custom.is_none() {
        return Start { tree, history };
    }
    // Generative and custom experts inherit no parameters, so each learns from the rows of the
    // expert that it replaces.
    let members = plain.members(&em.tree, MEMBERSHIP);
    let steps = rich.limits().for_start(STEPS, history.steps);
    let fitted = map_indices(experts.len(), 1, |k| {
        let (rows, alone) = (&members[experts[k]], Tree(vec![tree.0[experts[k]].clone()]));
        let data = &plain.data.select(&rows.iter().map(|row| row.0).collect::<Vec<_>>());
        let weights = &Weights::from_fn(rows.len(), |i| rows[i].1);
        Em::new(Problem::new(&rich.nodes, data, weights), alone).advanced(steps).into_start()
    });
    history.steps += fitted.iter().map(|alone| alone.history.steps).max().unwrap_or(0);
    experts.into_iter().zip(fitted).for_each(|(at, alone)| tree.graft(at, alone.tree));
    Start { tree, history }
}
