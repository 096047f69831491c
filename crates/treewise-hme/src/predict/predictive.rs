//! The predictive distribution of each row.

use rand::RngExt;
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
use crate::family::description::Part;
use crate::family::marginal_mixture::MarginalMixture;
use crate::nodes::marginal::Marginal;
use crate::predict::model::{Hme, Member};
use crate::predict::pieces::Piece;

/// An expert whose prior probability is under this takes no part in a row's distribution.
const NEGLIGIBLE: f64 = 1e-12;

/// The distribution of the targets in each of some rows. Nothing is computed until it is asked for.
///
/// Its methods give a row for each, in the user's units.
#[derive(Clone, Debug)]
pub struct Predictive<'a> {
    pub(crate) model: &'a Hme,
    pub(crate) inputs: Inputs<'a>,
    /// The probability of each node in each row, where the inputs alone do not run_em it.
    chances: Option<Matrix>,
}

/// One node in one block of a piece.
struct Visit<'a> {
    node: usize,
    vertex: &'a Vertex,
    rows: Rows<'a>,
    /// Each row's place in the piece, and the probability of the node in it.
    owners: &'a [usize],
    priors: &'a [f64],
}

impl<'a> Predictive<'a> {
    pub(crate) fn new(model: &'a Hme, inputs: Inputs<'a>, chances: Option<Matrix>) -> Self {
        Self { model, inputs, chances }
    }

    /// The scale of one target in one row.
    fn axis(&self, row: usize, target: usize) -> Axis {
        let axis = self.model.scaling.targets[target.min(self.model.targets() - 1)];
        let is_shifted = self.model.family().description().is_additive();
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
        let mut priors = Vec::new();
        for (block, rows, owners) in piece.blocks() {
            let shares: Vec<f64> =
                (0..rows.count).map(|i| piece.data.log_share(block * STRIP + i).exp()).collect();
            let mut node = 0;
            for Member { weight, tree, .. } in &self.model.members {
                if self.chances.is_none() {
                    sweep.weigh_by_inputs(nodes, tree, rows);
                }
                for (at, vertex) in tree.0.iter().enumerate() {
                    priors.clear();
                    match &self.chances {
                        Some(all) => {
                            priors.extend(owners.iter().map(|i| all[(piece.first + i, at)]))
                        }
                        None => priors.extend(
                            sweep
                                .weights(at)
                                .iter()
                                .zip(&shares)
                                .map(|(p, share)| weight * p * share),
                        ),
                    }
                    visit(Visit { node, vertex, rows, owners, priors: &priors });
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

    /// Fills a table of standardised targets or of classes' probabilities, and restores its units.
    fn map_targets(
        &self,
        width: usize,
        fill: impl Fn(&Nodes, &Piece, &mut Sweep, &mut [f64]) + Sync,
    ) -> Matrix {
        let nodes = self.model.scaling.nodes();
        self.model.map_pieces(self.inputs.into(), width, |piece, sweep, out| {
            fill(&nodes, piece, sweep, out);
            for (at, out) in out.iter_mut().enumerate() {
                *out = self.axis(piece.first + at / width, at % width).restore(*out);
            }
        })
    }

    /// The mean of each target, or for classes the probability of each.
    pub fn mean(&self) -> Matrix {
        let width = self.model.classes().max(self.model.targets());
        self.map_targets(width, |nodes, piece, sweep, out| {
            self.for_each_expert(nodes, piece, sweep, |expert, means| {
                for (target, means) in means.iter().enumerate() {
                    for ((&i, &prior), mean) in
                        expert.owners.iter().zip(expert.priors).zip(means.iter())
                    {
                        out[i * width + target] +=
                            if prior > NEGLIGIBLE { prior * mean } else { 0.0 };
                    }
                }
            });
        })
    }

    /// The most probable class of each row.
    pub fn likeliest_classes(&self) -> Result<Vec<usize>, HmeError> {
        require(self.model.family().has_classes(), "the model has no classes; ask for its mean")?;
        let likeliest = |row: &[f64]| {
            (0..row.len()).fold(0, |best, k| if row[k] > row[best] { k } else { best })
        };
        Ok(self.mean().as_slice().chunks_exact(self.model.classes()).map(likeliest).collect())
    }

    /// A table of `each` columns for each target. `fill` gets a row's number, a target, its axis
    /// and its standardised distribution.
    pub(crate) fn map_marginals(
        &self,
        each: usize,
        fill: impl Fn(usize, usize, Axis, &MarginalMixture, &mut [f64]) + Sync,
    ) -> Result<Matrix, HmeError> {
        let empty = MarginalMixture::empty(self.model.family().description())
            .ok_or(HmeError::Option("classes have no order; ask for their probabilities"))?;
        let (nodes, targets) = (self.model.scaling.nodes(), self.model.targets());
        Ok(self.model.map_pieces(self.inputs.into(), targets * each, |piece, sweep, out| {
            let mut mixtures = vec![empty.clone(); piece.count];
            for target in 0..targets {
                mixtures.iter_mut().for_each(|mixture| mixture.parts.clear());
                self.for_each_expert(&nodes, piece, &mut *sweep, |expert, means| {
                    let marginal = nodes.expert.marginal(&expert.vertex.parameters, target, 0.0);
                    for ((&i, &prior), &mean) in
                        expert.owners.iter().zip(expert.priors).zip(means[target].iter())
                    {
                        let part = Part { weight: prior, marginal: Marginal { mean, ..marginal } };
                        mixtures[i].parts.extend((prior > NEGLIGIBLE).then_some(part));
                    }
                });
                for (i, mixture) in mixtures.iter().enumerate() {
                    let (row, out) =
                        (piece.first + i, &mut out[(i * targets + target) * each..][..each]);
                    fill(row, target, self.axis(row, target), mixture, out);
                }
            }
        }))
    }

    /// The variance of each target.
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

    /// The probability of each of [`Hme::nodes`], before the row's targets are seen.
    pub fn priors(&self) -> Matrix {
        let (nodes, width) = (self.model.scaling.nodes(), self.model.node_count());
        self.model.map_pieces(self.inputs.into(), width, |piece, sweep, out| {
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
        self.map_targets(targets, |nodes, piece, sweep, out| {
            let (rng, mut values) =
                (&mut random_stream(seed, (piece.first / STRIP) as u64), Vec::new());
            // Each row's expert is the one in whose stretch of [0, 1) its uniform draw falls.
            let mut left: Vec<f64> =
                (0..piece.count).map(|_| rng.random::<f64>() * (1.0 - 1e-8)).collect();
            self.for_each_expert(nodes, piece, sweep, |expert, means| {
                for (k, (&i, &prior)) in expert.owners.iter().zip(expert.priors).enumerate() {
                    if (0.0..prior).contains(&left[i]) {
                        values.clear();
                        values.extend(means.iter().map(|mean| mean[k]));
                        nodes.expert.draw(&expert.vertex.parameters, &mut values, rng);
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
