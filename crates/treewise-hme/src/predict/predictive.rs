//! The predictive distribution of each row.

use std::f64::consts::SQRT_2;
use std::sync::{Arc, OnceLock};

use rand::RngExt;
use statrs::function::erf::erfc_inv;
use treewise_boost::Scores;
use treewise_core::Samples;
use treewise_core::internal::random_stream;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{STRIP, Strip};

use crate::base::axis::Axis;
use crate::base::blocks::Rows;
use crate::data::error::{HmeError, require};
use crate::data::observations::{Inputs, Observations};
use crate::engine::node_set::Nodes;
use crate::engine::sweep::Sweep;
use crate::engine::tree::Vertex;
use crate::family::marginal_mixture::MarginalMixture;
use crate::predict::marginals::{Marginals, NEGLIGIBLE};
use crate::predict::model::{Hme, Member};
use crate::predict::pieces::Piece;
use crate::predict::simulation::OwnedInputs;

/// The distribution of the targets in each of some rows. Nothing is computed until it is asked for.
///
/// Its methods give a row for each, in the user's units.
#[derive(Clone, Debug)]
pub struct Predictive<'a> {
    pub(crate) model: &'a Hme,
    pub(crate) inputs: Inputs<'a>,
    /// The probability of each node in each row, where the inputs alone do not settle it.
    chances: Option<Matrix>,
    /// In a forecast, the inputs on each row's many paths. The chances then have a row for each.
    paths: Option<Arc<OwnedInputs>>,
    /// What any stack makes of the inputs. It is most of the work, and every answer shares it.
    scores: Arc<OnceLock<Option<Scores>>>,
}

/// One node in one block of a piece.
struct Visit<'a> {
    node: usize,
    block: usize,
    vertex: &'a Vertex,
    rows: Rows<'a>,
    /// Each row's place in the piece, and the probability of the node in it.
    owners: &'a [usize],
    priors: &'a [f64],
}

impl<'a> Predictive<'a> {
    pub(crate) fn new(model: &'a Hme, inputs: Inputs<'a>, chances: Option<Matrix>) -> Self {
        Self { model, inputs, chances, paths: None, scores: Arc::default() }
    }

    /// Makes each row's distribution the mixture of those on its `paths`.
    pub(super) fn over_paths(self, paths: OwnedInputs) -> Self {
        Self { paths: Some(paths.into()), ..self }
    }

    fn paths_a_row(&self) -> usize {
        self.paths.as_ref().map_or(1, |paths| paths.view().x.rows() / self.inputs.x.rows())
    }

    fn map_pieces(
        &self,
        width: usize,
        fill: impl Fn(&Piece, &mut Sweep, &mut [f64]) + Sync,
    ) -> Matrix {
        let inputs = self.paths.as_ref().map_or(self.inputs, |paths| paths.view());
        // Computing inside `get_or_init` could deadlock, if a thread that waits steals a twin task.
        if self.scores.get().is_none() {
            self.scores.set(self.model.scores(inputs)).ok();
        }
        let scores = self.scores.get().and_then(Option::as_ref);
        self.model.map_paths(inputs.into(), scores, self.paths_a_row(), width, fill)
    }

    /// The scale of one target in one row.
    fn axis(&self, row: usize, target: usize) -> Axis {
        let axis = self.model.scaling.targets[target];
        let is_shifted = self.model.scaling.description(target).is_additive();
        Axis {
            centre: axis.centre + if is_shifted { self.inputs.offset(row) } else { 0.0 },
            ..axis
        }
    }

    fn for_each_node(
        &self,
        nodes: &Nodes,
        piece: &Piece,
        sweep: &mut Sweep,
        mut visit: impl FnMut(Visit<'_>),
    ) {
        let (mut priors, paths) = (Vec::new(), self.paths_a_row() as f64);
        for (block, rows, owners) in piece.blocks() {
            let shares: Vec<f64> = (0..rows.count)
                .map(|i| piece.data.log_share(block * STRIP + i).exp() / paths)
                .collect();
            let (mut node, origins) = (0, &piece.origins[block * STRIP..]);
            for Member { weight, tree, .. } in &self.model.members {
                if self.chances.is_none() {
                    sweep.weigh_by_inputs(nodes, tree, rows);
                }
                for (at, vertex) in tree.0.iter().enumerate() {
                    priors.clear();
                    match &self.chances {
                        Some(all) => priors.extend(
                            origins
                                .iter()
                                .zip(&shares)
                                .map(|(&row, share)| all[(row, node)] * share),
                        ),
                        None => priors.extend(
                            sweep
                                .weights(at)
                                .iter()
                                .zip(&shares)
                                .map(|(p, share)| weight * p * share),
                        ),
                    }
                    visit(Visit { node, block, vertex, rows, owners, priors: &priors });
                    node += 1;
                }
            }
        }
    }

    /// Calls `visit` for each expert, with the means that it gives.
    fn for_each_expert(
        &self,
        nodes: &Nodes,
        piece: &Piece,
        sweep: &mut Sweep,
        mut visit: impl FnMut(Visit<'_>, &[Strip]),
    ) {
        let count = nodes.expert.mean_count();
        let mut means = vec![Strip::ZERO; count + 1];
        self.for_each_node(nodes, piece, sweep, |node| {
            if node.vertex.is_expert() && node.priors.iter().any(|&prior| prior > NEGLIGIBLE) {
                nodes.expert.means(&node.vertex.parameters, node.rows, &mut means);
                visit(node, &means[..count]);
            }
        });
    }

    /// The probability that each row of an `expert` is no excess zero.
    fn chances_to_pass(nodes: &Nodes, expert: &Visit<'_>) -> Option<Strip> {
        nodes
            .expert
            .zero_gate()
            .map(|gate| gate.chances_to_pass(&expert.vertex.parameters, expert.rows))
    }

    /// Fills a table whose columns belong to these `targets`, and restores its units.
    fn map_targets(
        &self,
        targets: &[usize],
        fill: impl Fn(&Nodes, &Piece, &mut Sweep, &mut [f64]) + Sync,
    ) -> Matrix {
        let (nodes, width) = (self.model.scaling.nodes(), targets.len());
        self.map_pieces(width, |piece, sweep, out| {
            fill(&nodes, piece, sweep, out);
            for (at, out) in out.iter_mut().enumerate() {
                *out = self.axis(piece.first + at / width, targets[at % width]).restore(*out);
            }
        })
    }

    /// For each target in turn: its mean, or the probability of each of its classes.
    pub fn mean(&self) -> Matrix {
        let targets =
            Vec::from_iter(self.model.scaling.outcomes().into_iter().map(|(target, _)| target));
        self.map_targets(&targets, |nodes, piece, sweep, out| {
            self.for_each_expert(nodes, piece, sweep, |expert, means| {
                for (column, means) in means.iter().enumerate() {
                    for ((&i, &prior), mean) in
                        expert.owners.iter().zip(expert.priors).zip(means.iter())
                    {
                        out[i * targets.len() + column] +=
                            if prior > NEGLIGIBLE { prior * mean } else { 0.0 };
                    }
                }
            });
        })
    }

    /// For each target: its mean, or the number of its most probable class.
    pub fn point(&self) -> Matrix {
        let (means, counts) = (self.mean(), self.model.class_counts());
        let mut out = Matrix::zeros(means.rows(), counts.len());
        for i in 0..means.rows() {
            let mut rest = means.row(i);
            for (out, &classes) in out.row_mut(i).iter_mut().zip(&counts) {
                let likeliest =
                    (0..classes).reduce(|best, k| if rest[k] > rest[best] { k } else { best });
                *out = likeliest.map_or(rest[0], |class| class as f64);
                rest = &rest[classes.max(1)..];
            }
        }
        out
    }

    /// The most probable class of each row.
    pub fn likeliest_classes(&self) -> Result<Vec<usize>, HmeError> {
        require(
            self.model.classes() > 0,
            "the model has no one target of classes; ask for its mean",
        )?;
        Ok(self.point().as_slice().iter().map(|&class| class as usize).collect())
    }

    /// A table of `each` columns for each target. `fill` gets a row's number, a target, its axis
    /// and its standardised distribution. A target of classes without an order gets NaN.
    pub(crate) fn map_marginals(
        &self,
        each: usize,
        fill: impl Fn(usize, usize, Axis, &MarginalMixture, &mut [f64]) + Sync,
    ) -> Result<Matrix, HmeError> {
        let (scaling, targets) = (&self.model.scaling, self.model.targets());
        let empties: Vec<_> =
            (0..targets).map(|j| MarginalMixture::empty(scaling.description(j))).collect();
        require(
            empties.iter().any(Option::is_some),
            "classes have no order; ask for their probabilities",
        )?;
        let (nodes, outcomes) = (scaling.nodes(), scaling.outcomes());
        Ok(self.map_pieces(targets * each, |piece, sweep, out| {
            out.fill(f64::NAN);
            for (target, empty) in empties.iter().enumerate() {
                let Some(empty) = empty else { continue };
                let first = outcomes.partition_point(|&(j, _)| j < target);
                let mut marginals = Marginals::new(scaling, &nodes, piece, target, empty);
                let mut finish = |i: usize, mixture: &MarginalMixture| {
                    let (row, out) =
                        (piece.first + i, &mut out[(i * targets + target) * each..][..each]);
                    fill(row, target, self.axis(row, target), mixture, out);
                };
                self.for_each_expert(&nodes, piece, &mut *sweep, |expert, means| {
                    marginals.finish_before(expert.block, &mut finish);
                    let passing = Self::chances_to_pass(&nodes, &expert);
                    marginals.add(expert.vertex, expert.priors, &means[first..], passing.as_ref());
                });
                marginals.finish_before(piece.data.block_count(), &mut finish);
            }
        }))
    }

    /// The variance of each target. That of ordered classes is in their numbers.
    pub fn variance(&self) -> Result<Matrix, HmeError> {
        self.map_marginals(1, |_, _, axis, mixture, out| {
            out[0] = mixture.variance() * axis.scale.powi(2)
        })
    }

    /// The quantiles at `levels` of the first target, then those of the second, and so on.
    pub fn quantiles(&self, levels: &[f64]) -> Result<Matrix, HmeError> {
        require(
            levels.iter().all(|&level| level > 0.0 && level < 1.0),
            "a quantile's level must be between 0 and 1",
        )?;
        self.map_marginals(levels.len(), |_, _, axis, mixture, out| {
            out.copy_from_slice(levels);
            mixture.quantiles(out);
            out.iter_mut().for_each(|quantile| *quantile = axis.restore(*quantile));
        })
    }

    /// The probability that each target is at most its value in `targets`. A missing one gets NaN.
    pub fn cdf(&self, targets: Samples<'_>) -> Result<Matrix, HmeError> {
        self.model.check(Observations::new(self.inputs, targets))?;
        self.map_marginals(1, |row, target, axis, mixture, out| {
            let y = axis.standardise(targets.get(row, target));
            out[0] = if y.is_nan() { y } else { mixture.cdf(y) };
        })
    }

    /// The [`cdf`](Self::cdf) of each of the targets of `data`, at a random place within any step that
    /// it takes there, or above it in a censored row. Under the right model these are uniform.
    #[doc(hidden)]
    pub fn levels(&self, data: Observations<'_>, seed: u64) -> Result<Matrix, HmeError> {
        self.model.check(Observations::new(self.inputs, data.targets))?;
        self.model.check(data)?;
        let (scaling, mut rng) = (&self.model.scaling, random_stream(seed, 0));
        let uniforms = Matrix::from_fn(data.rows(), self.model.targets(), |_, _| rng.random());
        self.map_marginals(1, |row, target, axis, mixture, out| {
            let y = axis.standardise(data.targets.get(row, target));
            if y.is_nan() {
                return;
            }
            let is_bound = !scaling.description(target).support.is_discrete()
                && data.censored.is_some_and(|flags| flags[row] == 1.0);
            let (low, high) =
                if is_bound { (mixture.cdf(y), 1.0) } else { (mixture.below(y), mixture.cdf(y)) };
            out[0] = low + uniforms[(row, target)] * (high - low);
        })
    }

    /// The randomised quantile residuals of Dunn and Smyth (1996), for the targets of `data`, whose
    /// rows these are. Under the right model they are standard normal, for counts and censored rows
    /// too. A missing target gets NaN.
    pub fn residuals(&self, data: Observations<'_>, seed: u64) -> Result<Matrix, HmeError> {
        let mut all = self.levels(data, seed)?;
        for level in all.as_mut_slice().iter_mut().filter(|level| !level.is_nan()) {
            *level = -SQRT_2 * erfc_inv(2.0 * level.clamp(1e-16, 1.0 - 1e-16));
        }
        Ok(all)
    }

    /// The probability of each of [`Hme::nodes`], before the row's targets are seen.
    pub fn priors(&self) -> Matrix {
        let (nodes, width) = (self.model.scaling.nodes(), self.model.node_count());
        self.map_pieces(width, |piece, sweep, out| {
            self.for_each_node(&nodes, piece, sweep, |visit| {
                visit
                    .owners
                    .iter()
                    .zip(visit.priors)
                    .for_each(|(&i, p)| out[i * width + visit.node] += p);
            });
        })
    }

    /// One draw of the targets, or of the class, for each row on its own.
    pub fn sample(&self, seed: u64) -> Matrix {
        let (targets, modelled) = (self.model.targets(), self.model.scaling.modelled());
        self.map_targets(&Vec::from_iter(0..targets), |nodes, piece, sweep, out| {
            let number = piece.first / STRIP.div_ceil(self.paths_a_row());
            let (rng, mut values) = (&mut random_stream(seed, number as u64), Vec::new());
            // Each row's expert is the one in whose stretch of [0, 1) its uniform draw falls.
            let mut left: Vec<f64> =
                (0..piece.count).map(|_| rng.random::<f64>() * (1.0 - 1e-8)).collect();
            self.for_each_expert(nodes, piece, sweep, |expert, means| {
                let passing = Self::chances_to_pass(nodes, &expert);
                for (k, (&i, &prior)) in expert.owners.iter().zip(expert.priors).enumerate() {
                    if (0.0..prior).contains(&left[i]) {
                        let share = passing.as_ref().map_or(1.0, |chances| chances[k]);
                        values.clear();
                        values.extend(means.iter().map(|mean| mean[k] / share));
                        let trials = self.inputs.trials_in(piece.first + i);
                        match passing.is_some() && rng.random::<f64>() >= share {
                            true => values[0] = 0.0,
                            false => nodes.expert.draw(
                                &expert.vertex.parameters,
                                &mut values,
                                trials,
                                rng,
                            ),
                        }
                        modelled
                            .iter()
                            .zip(&values)
                            .for_each(|(&j, &value)| out[i * targets + j] = value);
                    }
                    left[i] -= prior;
                }
            });
        })
    }
}
