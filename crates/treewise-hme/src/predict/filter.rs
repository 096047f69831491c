//! Filtering: what the rows so far say of the present state.

use std::fmt;

use rand::RngExt;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;

use crate::base::blocks::Weights;
use crate::base::probability::choose;
use crate::data::error::HmeError;
use crate::data::observations::{Inputs, Observations, Query};
use crate::engine::node_set::Nodes;
use crate::engine::problem::Problem;
use crate::engine::tree::Tree;
use crate::predict::model::Hme;
use crate::predict::predictive::Predictive;
use crate::sequences::inference::MOST_EXACT_STATES;
use crate::sequences::lattice::{Lattice, add};
use crate::sequences::pass::{SequencePass, Workspace};
use crate::sequences::steps::Steps;

/// Rows that are encoded together.
const PIECE: usize = 4096;

/// What a filter made of some rows. A row's values never depend on later rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Filtered {
    /// The probability of each node, given the row's inputs and the earlier rows.
    pub priors: Matrix,
    /// The probability of each node, given the row's targets too.
    pub posteriors: Matrix,
    /// The log density of each row's targets, given its inputs and the earlier rows. The value is
    /// zero where the targets are all missing.
    pub log_density: Vec<f64>,
}

/// A Markov tree's filter, which takes rows as they come.
/// [`MarkovTree::stream`](crate::MarkovTree::stream) makes it.
///
/// Past 512 joint states the filter keeps only each chain's own probabilities between rows.
pub struct Filter<'a> {
    model: &'a Hme,
    nodes: Nodes,
    lattice: Lattice,
    /// The probability of each joint state, or else that each node's parent chose it.
    belief: Vec<f64>,
    is_new: bool,
}

impl fmt::Debug for Filter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").field("belief", &self.belief).finish_non_exhaustive()
    }
}

/// The numbers of one row.
struct Row<'a> {
    steps: &'a Steps,
    row: usize,
    priors: &'a mut [f64],
    posteriors: &'a mut [f64],
}

impl<'a> Filter<'a> {
    pub(super) fn new(model: &'a Hme) -> Self {
        let tree = &model.members[0].tree;
        let lattice = Lattice::new(tree, tree.gates(), MOST_EXACT_STATES);
        let mut belief = lattice.even();
        if belief.is_empty() {
            belief = vec![0.0; tree.0.len()];
            tree.gates().for_each(|gate| belief[tree.0[gate].children.start] = 1.0);
        }
        Self { model, nodes: model.scaling.nodes(), lattice, belief, is_new: true }
    }

    fn tree(&self) -> &'a Tree {
        &self.model.members[0].tree
    }

    /// Takes in one row, and returns the row's density over the largest of the experts' densities.
    fn exact_step(&self, pair: &mut [Vec<f64>; 2], current: Row<'_>) -> f64 {
        let lattice = &self.lattice;
        let add_up = |belief: &[f64], out: &mut [f64]| {
            belief
                .iter()
                .zip(&lattice.emitters)
                .for_each(|(share, &k)| out[lattice.ends[k]] += share);
            self.tree().sum_upwards(out);
        };
        lattice.step::<false>(lattice.table(current.steps, current.row), pair, add);
        add_up(&pair[0], current.priors);
        let total = lattice.observe(current.steps, current.row, &mut pair[0]);
        add_up(&pair[0], current.posteriors);
        total
    }

    fn factored_step(&self, [shares, next]: &mut [Vec<f64>; 2], current: Row<'_>) -> f64 {
        let (tree, table) = (self.tree(), self.lattice.table(current.steps, current.row));
        current.priors[0] = 1.0;
        for chain in &self.lattice.chains {
            let children = tree.0[chain.gate].children.clone();
            for (k, child) in children.clone().enumerate() {
                let chances = table[chain.offset + k..].iter().step_by(chain.size);
                next[child] =
                    shares[children.clone()].iter().zip(chances).map(|(a, b)| a * b).sum();
                current.priors[child] = current.priors[chain.gate] * next[child];
            }
        }
        for (&at, emissions) in self.lattice.ends.iter().zip(&current.steps.emissions) {
            current.posteriors[at] = current.priors[at] * emissions[current.row];
        }
        tree.sum_upwards(current.posteriors);
        let total = current.posteriors[0];
        current.posteriors.iter_mut().for_each(|share| *share /= total);
        for gate in tree.gates() {
            // A chain that is off the path learns nothing.
            let absent = (1.0 - current.posteriors[gate]).max(0.0);
            tree.0[gate]
                .children
                .clone()
                .for_each(|c| shares[c] = current.posteriors[c] + absent * next[c]);
        }
        total
    }

    /// Filters rows from the present belief, and returns the belief after them.
    fn run(&self, query: Query<'_>, starts: &[bool]) -> (Filtered, Vec<f64>) {
        let Query { inputs, targets, .. } = query;
        let (scaling, tree, rows) = (&self.model.scaling, self.tree(), inputs.x.rows());
        let priors = Matrix::zeros(rows, tree.0.len());
        let mut out = Filtered { posteriors: priors.clone(), priors, log_density: Vec::new() };
        let (mut pair, mut workspace) =
            ([self.belief.clone(), self.belief.clone()], Workspace::default());
        let known = |row: usize| {
            (0..scaling.targets.len())
                .filter(move |&j| targets.is_some_and(|y| !y.get(row, j).is_nan()))
        };
        for first in (0..rows).step_by(PIECE) {
            let piece = first..rows.min(first + PIECE);
            let data = scaling.sequence_blocks(self.model.input_mixture.as_ref(), query, piece);
            let weights =
                Weights::from_fn(data.rows(), |i| f64::from(known(first + i).next().is_some()));
            let (problem, lattice) = (Problem::new(&self.nodes, &data, &weights), &self.lattice);
            let pass = SequencePass::new(problem, &starts[first..], tree, lattice);
            for block in 0..data.block_count() {
                pass.load(block, &mut workspace);
                for row in 0..workspace.steps.count {
                    let at = out.log_density.len();
                    let (priors, posteriors) = (out.priors.row_mut(at), out.posteriors.row_mut(at));
                    let current = Row { steps: &workspace.steps, row, priors, posteriors };
                    let total = match lattice.states() {
                        0 => self.factored_step(&mut pair, current),
                        _ => self.exact_step(&mut pair, current),
                    };
                    let scale =
                        known(at).map(|j| scaling.targets[j].scale.ln()).reduce(|a, b| a + b);
                    out.log_density.push(
                        scale.map_or(0.0, |scale| total.ln() + workspace.steps.shifts[row] - scale),
                    );
                }
            }
        }
        (out, std::mem::take(&mut pair[0]))
    }

    fn starts(&self, rows: usize) -> Vec<bool> {
        (0..rows).map(|row| row == 0 && self.is_new).collect()
    }

    pub(super) fn of_sequences(&self, data: Observations<'_>, starts: &[bool]) -> Filtered {
        self.run(data.into(), starts).0
    }

    /// Takes the next row, or several. A target may be NaN, and the state then carries through.
    pub fn push(&mut self, data: Observations<'_>) -> Result<Filtered, HmeError> {
        self.model.check(data)?;
        let (filtered, belief) = self.run(data.into(), &self.starts(data.rows()));
        (self.belief, self.is_new) = (belief, false);
        Ok(filtered)
    }

    /// For so many paths, each gate's last choice. The paths are spread evenly over the belief.
    pub(super) fn last_choices(&self, paths: usize, rng: &mut Rng) -> Vec<Vec<usize>> {
        let (tree, lattice) = (self.tree(), &self.lattice);
        let of_path = |path: usize| {
            let mut choices = vec![0; tree.0.len()];
            let state = choose(self.belief.iter().copied(), (path as f64 + 0.5) / paths as f64);
            for chain in &lattice.chains {
                choices[chain.gate] = match lattice.states() {
                    0 => choose(
                        self.belief[tree.0[chain.gate].children.clone()].iter().copied(),
                        rng.random(),
                    ),
                    _ => state / chain.stride % chain.size,
                };
            }
            choices
        };
        (0..paths).map(of_path).collect()
    }

    /// Makes the next row the first of a new sequence.
    pub fn restart(&mut self) {
        self.is_new = true;
    }

    /// The distribution of the targets at each of the next rows, whose `inputs` these are, given
    /// only the rows so far.
    pub fn forecast(&self, inputs: impl Into<Inputs<'a>>) -> Result<Predictive<'a>, HmeError> {
        let inputs = inputs.into();
        self.model.check_future(inputs)?;
        let (filtered, _) = self.run(inputs.into(), &self.starts(inputs.x.rows()));
        Ok(Predictive::new(self.model, inputs, Some(filtered.priors)))
    }
}
