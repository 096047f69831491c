//! Trees to start EM from, and changes to their shape.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::RunError;
use treewise_core::internal::{Rng, SortByNumber, random_stream};
use treewise_linalg::Matrix;
use treewise_linalg::internal::{STRIP, map_indices};

use crate::engine::em::{Em, Start};
use crate::engine::node_set::Nodes;
use crate::engine::problem::Problem;
use crate::engine::tree::{Tree, Vertex, gate_parameters, gate_scores};
use crate::search::cart::Cart;
use crate::search::shape::Shape;
use crate::search::shrinkage::{Shrinkage, gate_prior};
use crate::search::split::{MEMBERSHIP, Split, Splitter};
use crate::search::task::Task;

/// Steps of EM on the whole tree before its next level is grown.
const STEPS_BETWEEN_LEVELS: usize = 4;
const MOST_CART_LEAVES: usize = 32;

/// One expert, fitted under a ridge.
pub(super) fn single_expert(problem: Problem<'_>, ridge: f64) -> Em<'_> {
    let first = problem.nodes.expert.first(problem.data, problem.weights);
    // A single expert has no others to pool its variance with.
    let mut prior = Shrinkage::common(problem.nodes, ridge, first.clone()).below(problem, &first).1;
    Arc::make_mut(&mut prior).spread = 0.0;
    Em::new(problem, Tree(vec![Vertex::expert(first, prior)]))
}

/// A split of each listed expert into so many children.
pub(super) fn splits(
    splitter: Splitter<'_>,
    problem: Problem<'_>,
    tree: &Tree,
    wanted: &[(usize, usize)],
    rng: &mut Rng,
) -> Vec<Split> {
    let (members, seed) = (problem.members(tree, MEMBERSHIP), rng.random());
    map_indices(wanted.len(), 1, |k| {
        let (at, children) = wanted[k];
        splitter.split(
            problem,
            &tree.0[at],
            &members[at],
            children,
            &mut random_stream(seed, k as u64),
        )
    })
}

/// Grows `root` level by level. The largest subtrees go under the heaviest children.
pub(super) fn to_shape(
    task: &Task<'_>,
    splitter: Splitter<'_>,
    root: &Em<'_>,
    shape: &Shape,
    rng: &mut Rng,
) -> Result<Start, RunError> {
    let (problem, mut tree, mut history) = (root.problem, root.tree.clone(), root.history());
    let mut open = vec![(0, shape.children())];
    while !open.is_empty() {
        task.run.tick("growing", tree.0.len(), root.objective() / problem.weights.total)?;
        let wanted: Vec<_> = open.iter().map(|(at, below)| (*at, below.len())).collect();
        for (split, &(at, _)) in
            splits(splitter, problem, &tree, &wanted, rng).into_iter().zip(&wanted)
        {
            tree.graft(at, split.branch);
        }
        history.passes += 1;
        if open.iter().flat_map(|(_, below)| below).all(|shape| shape.expert_count() == 1) {
            break;
        }
        let steps = task.limits().for_start(STEPS_BETWEEN_LEVELS, history.steps);
        let em = Em::resume(problem, Start { tree, history }).advanced(steps);
        let (weights, mut next) = (em.weights(), Vec::new());
        Start { tree, history } = em.into_start();
        for (at, mut below) in open {
            let mut children: Vec<usize> = tree.0[at].children.clone().collect();
            children.sort_rising(|&k| weights[k]);
            below.sort_rising(|shape| shape.expert_count() as f64);
            let pairs =
                children.into_iter().zip(below).filter(|(_, shape)| shape.expert_count() > 1);
            next.extend(pairs.map(|(child, shape)| (child, shape.children())));
        }
        open = next;
    }
    Ok(Start { tree, history })
}

/// A tree of `shape` whose experts are scattered about `root` at random, under soft random gates.
/// Growth makes much the same first split every time, and some maxima lie beyond none of those.
pub(super) fn scattered(
    shrinkage: &Shrinkage,
    root: &Em<'_>,
    shape: &Shape,
    rng: &mut Rng,
) -> Tree {
    let (problem, nodes, parameters) =
        (root.problem, root.problem.nodes, &root.tree.0[0].parameters);
    let (ridge, prior) = shrinkage.below(problem, parameters);
    let mut scatter = |coefficients: &mut [f64], width: usize, [intercept, slopes]: [f64; 2]| {
        for (at, value) in coefficients.iter_mut().enumerate() {
            let deviation =
                if at % width == 0 { intercept } else { slopes / (width as f64).sqrt() };
            *value += deviation * rng.sample::<f64, _>(StandardNormal);
        }
    };
    let (mut tree, mut open) = (root.tree.clone(), vec![(0, shape.clone())]);
    while let Some((at, shape)) = open.pop() {
        let children = shape.children();
        if children.is_empty() {
            let coefficients = &mut tree.0[at].parameters[..nodes.coefficient_count()];
            scatter(coefficients, nodes.layout.expert.len(), [nodes.expert.noise(parameters); 2]);
            continue;
        }
        let gate = gate_prior(&ridge, children.len());
        let (mut scores, experts) = (
            gate.centre.clone(),
            vec![Vertex::expert(parameters.clone(), prior.clone()); children.len()],
        );
        scatter(&mut scores, ridge.len(), [0.0, 1.0]);
        open.extend((tree.0.len()..).zip(children));
        tree.graft(at, Tree::flat(scores, gate, experts));
    }
    tree
}

/// A pruned CART tree on the gates' inputs, with its splits softened and `root` at every leaf.
pub(super) fn from_cart(
    task: &Task<'_>,
    shrinkage: &Shrinkage,
    root: &Em<'_>,
    rng: &mut Rng,
) -> Tree {
    /// The rise in a gate's score over one deviation of its input.
    const SHARPNESS: f64 = 6.0;
    let (problem, nodes, layout) = (root.problem, &task.nodes, &task.nodes.layout);
    let (rows, places) = (task.data.rows(), task.places(rng));
    let x = Matrix::from_fn(rows, layout.gate.len() - 1, |i, j| {
        task.data.get(i, layout.gate.start + 1 + j)
    });
    let data = task.data.without_gaps();
    let y = Matrix::from_fn(rows, nodes.expert.mean_count(), |i, j| {
        nodes.outcome(data.block(i / STRIP), j, i % STRIP)
    });
    let weights: Vec<f64> = (0..rows).map(|i| problem.weights.get(i)).collect();
    let least = (4.0 * layout.expert.len() as f64).max(10.0);
    let cart = Cart::fit(x.samples(), &y, &weights, |i| places[i] < 0.2, least, MOST_CART_LEAVES);

    let parameters = &root.tree.0[0].parameters;
    let (ridge, prior) = shrinkage.below(problem, parameters);
    let (mut tree, mut open) = (root.tree.clone(), vec![(0, 0)]);
    while let Some((at, cell)) = open.pop() {
        let Some(cut) = cart.cells[cell].cut else { continue };
        let mut gate = vec![0.0; layout.gate.len()];
        gate[1 + cut.input] = SHARPNESS / cut.deviation;
        gate[0] = -gate[1 + cut.input] * cut.threshold;
        open.extend([0, 1].map(|side| (tree.0.len() + side, cut.below + side)));
        let experts = vec![Vertex::expert(parameters.clone(), prior.clone()); 2];
        tree.graft(at, Tree::flat(gate, gate_prior(&ridge, 2), experts));
    }
    tree
}

/// The tree without one expert. A gate that is left with one child gives way to that child.
pub(super) fn without(nodes: &Nodes, tree: &Tree, expert: usize) -> Option<Tree> {
    let (parent, mut tree) = (tree.parents()[expert]?, tree.clone());
    let (children, mut scores) = (tree.0[parent].children.clone(), gate_scores(&tree.0[parent]));
    tree.0[expert..children.end].rotate_left(1);
    scores.remove(expert - children.start);
    tree.0[parent] = match scores.len() {
        1 => tree.0[children.start].clone(),
        count => Vertex {
            children: children.start..children.end - 1,
            parameters: gate_parameters(&scores),
            prior: gate_prior(&tree.0[parent].prior.ridge, count),
        },
    };
    Some(tree.ordered(nodes, &vec![0.0; tree.0.len()]))
}
