//! Replacing an expert by a gate over several, after short trials of EM on its own rows.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;
use treewise_core::internal::{Rng, SortByNumber};
use treewise_linalg::internal::{add_scaled, symmetric_eigen};

use crate::base::blocks::{Blocks, Weights};
use crate::engine::em::Em;
use crate::engine::node_set::Nodes;
use crate::engine::problem::Problem;
use crate::engine::tree::{Tree, Vertex, gate_parameters, gate_scores};
use crate::search::directions::LocalMoments;
use crate::search::shrinkage::{Shrinkage, gate_prior};

/// A row belongs to each expert in which its posterior probability is above this.
pub(crate) const MEMBERSHIP: f64 = 0.03;
/// Trials see about this many rows, and more where experts are large.
const TRIAL_ROWS: usize = 2048;
/// The rise in a new gate's score over one deviation of its rows.
const SHARPNESS: f64 = 3.0;
/// A classifier that loses fewer nats than this on all its rows has nothing left to learn.
const PURE: f64 = 2.0;

#[derive(Clone, Copy)]
pub(crate) struct Splitter<'a> {
    pub(crate) shrinkage: &'a Shrinkage,
    /// Whether to try only a few of the usual splits, so that starts differ.
    pub(crate) tries_few: bool,
    /// The user's iteration limit, which binds each trial.
    pub(crate) most_steps: usize,
}

/// A gate over experts, and the log-likelihood that it gains over the expert that it replaces.
pub(crate) struct Split {
    pub(crate) branch: Tree,
    pub(crate) gain: f64,
}

/// The rows of one expert.
struct Local {
    data: Blocks,
    weights: Weights,
}

impl Local {
    fn new(problem: Problem<'_>, members: &[(usize, f64)], rng: &mut Rng) -> Self {
        let mut members = members.to_vec();
        // A subject's rows must stay together.
        let most = match problem.data.subjects {
            Some(_) => usize::MAX,
            None => TRIAL_ROWS.max(16 * problem.nodes.coefficient_count()),
        };
        let factor = (members.len() as f64 / most as f64).max(1.0);
        let kept =
            if members.len() > most { members.partial_shuffle(rng, most).0 } else { &mut members };
        let rows: Vec<usize> = kept.iter().map(|member| member.0).collect();
        let weights = Weights::from_fn(kept.len(), |i| factor * kept[i].1);
        Self { data: problem.data.select(&rows), weights }
    }
}

/// A shift of several Gaussian targets along their principal axis, so large that it cuts the rows
/// in two. A small shift leaves EM where it is, since the parent's covariance explains the shift
/// away.
fn principal_cut(nodes: &Nodes, parent: &[f64]) -> Option<Vec<f64>> {
    let covariance =
        nodes.expert.noise_covariance(parent).filter(|covariance| covariance.rows() > 1)?;
    let ((variances, axes), width) = (symmetric_eigen(&covariance)?, nodes.layout.expert.len());
    let entry = |at: usize| {
        f64::from(at.is_multiple_of(width)) * 3.0 * variances[0].sqrt() * axes[(0, at / width)]
    };
    Some((0..covariance.rows() * width).map(entry).collect())
}

impl Splitter<'_> {
    /// Splits `expert`, whose rows in `problem` are `members`, into `children`.
    pub(crate) fn split(
        &self,
        problem: Problem<'_>,
        expert: &Vertex,
        members: &[(usize, f64)],
        children: usize,
        rng: &mut Rng,
    ) -> Split {
        if members.is_empty() {
            let (ridge, prior) = self.shrinkage.below(problem, &expert.parameters);
            let (gate, copy) =
                (gate_prior(&ridge, children), Vertex::expert(expert.parameters.clone(), prior));
            return Split {
                branch: Tree::flat(gate.centre.clone(), gate, vec![copy; children]),
                gain: 0.0,
            };
        }
        let local = Local::new(problem, members, rng);
        let problem =
            Problem { data: &local.data, weights: &local.weights, cutoff: 0.0, ..problem };
        let before = problem.pass(&Tree(vec![expert.clone()])).log_likelihood;
        if problem.nodes.classes.is_some()
            && matches!(self.shrinkage, Shrinkage::Inherited(_))
            && -before < PURE
        {
            return self.split(problem, expert, &[], children, rng);
        }
        let mut em = self.halve(problem, &expert.parameters, rng);
        for _ in 2..children {
            em = self.widen(&em, rng);
        }
        Split { gain: em.statistics.log_likelihood - before, branch: em.tree }
    }

    /// The best of several binary splits.
    fn halve<'a>(&self, problem: Problem<'a>, parent: &[f64], rng: &mut Rng) -> Em<'a> {
        let (nodes, (ridge, prior)) = (problem.nodes, self.shrinkage.below(problem, parent));
        let gate = gate_prior(&ridge, 2);
        let branch = |scores: Vec<f64>, shift: &[f64]| {
            let child = |sign: f64| {
                let mut parameters = parent.to_vec();
                add_scaled(&mut parameters, sign, shift);
                nodes.expert.apply_floor(&mut parameters);
                Vertex::expert(parameters, prior.clone())
            };
            Tree::flat(scores, gate.clone(), vec![child(-1.0), child(1.0)])
        };
        let mut trials = Vec::new();
        if ridge.len() > 1 {
            let whole = problem.data.without_gaps();
            let near = LocalMoments::new(Problem { data: &whole, ..problem }, parent, rng);
            for (k, direction) in near.directions(rng).iter().enumerate() {
                let cut = if k == 0 && !self.tries_few { 0.0 } else { rng.random_range(-0.8..0.8) };
                trials
                    .extend(near.gate(direction, SHARPNESS, cut).map(|scores| branch(scores, &[])));
            }
        }
        // The inputs may not tell the experts apart: they may differ in level, slopes or spread.
        let (width, size) = (nodes.layout.expert.len(), nodes.coefficient_count());
        let step = 0.7 * nodes.expert.noise(parent);
        let mut shift = |has_slopes: bool| {
            let entry = |at: usize| match (at % width, rng.sample::<f64, _>(StandardNormal)) {
                (0, draw) if !has_slopes => step * draw.signum(),
                (_, draw) => step * draw * f64::from(has_slopes) / (width as f64).sqrt(),
            };
            (0..size).map(entry).collect::<Vec<_>>()
        };
        let mut shifts = vec![shift(false)];
        shifts.extend((ridge.len() == 1 || self.tries_few).then(|| shift(true)));
        shifts.extend((parent.len() > size).then(|| [vec![0.0; size], vec![0.5]].concat()));
        trials.extend(shifts.iter().map(|shift| branch(gate.centre.clone(), shift)));
        if ridge.len() == 1
            && matches!(self.shrinkage, Shrinkage::Common { .. })
            && let Some(shift) = principal_cut(nodes, parent)
        {
            // The prior's covariance spans both halves, and would hide what the cut gains.
            let mut cut = branch(gate.centre.clone(), &shift);
            cut.0[1..].iter_mut().for_each(|half| Arc::make_mut(&mut half.prior).spread *= 0.01);
            trials.push(cut);
        }
        if self.tries_few {
            trials.shuffle(rng);
            trials.truncate(2);
        }
        let mut runs: Vec<Em<'_>> = trials.into_iter().map(|tree| Em::new(problem, tree)).collect();
        let steps = if self.tries_few { 2 } else { 3 };
        for kept in [2, 1] {
            runs = runs
                .into_iter()
                .map(|em| {
                    let left = self.most_steps - em.iterations();
                    em.advanced(steps.min(left))
                })
                .collect();
            runs.sort_falling(|run| run.merit());
            runs.truncate(kept);
        }
        runs.swap_remove(0)
    }

    /// Gives a flat tree one more expert, by splitting one of the heaviest.
    fn widen<'a>(&self, em: &Em<'a>, rng: &mut Rng) -> Em<'a> {
        let (problem, tree) = (em.problem, &em.tree);
        let (members, weights) = (problem.members(tree, MEMBERSHIP), em.weights());
        let mut heaviest: Vec<usize> = tree.experts().collect();
        heaviest.sort_falling(|&k| weights[k]);
        heaviest.truncate(3);
        let splits = heaviest
            .into_iter()
            .map(|at| (at, self.split(problem, &tree.0[at], &members[at], 2, rng)));
        let (at, Split { branch, .. }) =
            splits.max_by(|a, b| a.1.gain.total_cmp(&b.1.gain)).expect("a gate has children");

        let (mut scores, mut experts) = (gate_scores(&tree.0[0]), tree.0[1..].to_vec());
        scores[at - 1][0] -= std::f64::consts::LN_2;
        let mut twin = scores[at - 1].clone();
        // Under one softmax a sharp split would also take rows from the other experts.
        add_scaled(&mut scores[at - 1], -0.25, &branch.0[0].parameters);
        add_scaled(&mut twin, 0.25, &branch.0[0].parameters);
        scores.push(twin);
        experts[at - 1] = branch.0[1].clone();
        experts.push(branch.0[2].clone());
        let prior = gate_prior(&tree.0[0].prior.ridge, experts.len());
        Em::new(problem, Tree::flat(gate_parameters(&scores), prior, experts))
            .advanced(self.most_steps.min(6))
    }
}
