//! The predictive distribution of each row.

use rand::RngExt;
use rayon::prelude::*;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{STRIP, Strip};

use crate::blocks::{Blocks, Rows};
use crate::error::require;
use crate::marginal::Blend;
use crate::model::Member;
use crate::node::Nodes;
use crate::scaling::Axis;
use crate::sweep::Sweep;
use crate::{Family, Hme, HmeError, Inputs, Matrix, Observations};

/// An expert whose prior probability is under this takes no part in a row's distribution.
const NEGLIGIBLE: f64 = 1e-12;

/// Fills a table block by block. `fill` gets each block's number, its rows and their part of it.
fn map_blocks(
    data: &Blocks,
    width: usize,
    fill: impl Fn(usize, Rows<'_>, &mut Sweep, &mut [f64]) + Sync,
) -> Matrix {
    let mut out = Matrix::zeros(data.rows(), width);
    let parts = out.as_mut_slice().par_chunks_mut(STRIP * width.max(1)).enumerate();
    parts.for_each(|(block, out)| Sweep::with(|sweep| fill(block, data.block(block), sweep, out)));
    out
}

/// The log density of each standardised row under an average of trees.
pub(crate) fn log_densities(nodes: &Nodes, members: &[Member], data: &Blocks) -> Vec<f64> {
    let fill = |_, rows: Rows<'_>, sweep: &mut Sweep, out: &mut [f64]| {
        for (k, Member { weight, tree, .. }) in members.iter().enumerate() {
            sweep.descend(nodes, tree, rows, 0.0);
            for (sum, own) in out.iter_mut().zip(sweep.ascend(nodes, tree, rows).iter()) {
                let own = own + weight.ln();
                *sum =
                    if k == 0 { own } else { sum.max(own) + (-(*sum - own).abs()).exp().ln_1p() };
            }
        }
    };
    map_blocks(data, 1, fill).into_vec()
}

impl Hme {
    fn check_offsets(&self, inputs: Inputs<'_>) -> Result<(), HmeError> {
        require(
            inputs.offsets.is_some() == self.has_offsets(),
            "give offsets if the model was fitted with them, and only then",
        )
    }

    fn input_blocks(&self, inputs: Inputs<'_>) -> Result<Blocks, HmeError> {
        inputs.check(self.inputs())?;
        self.check_offsets(inputs).map(|()| self.scaling.blocks(inputs, None))
    }

    pub(crate) fn check(&self, data: Observations<'_>) -> Result<(), HmeError> {
        data.check((self.inputs(), self.targets()), (self.family(), self.classes()))?;
        self.check_offsets(data.inputs)
    }

    /// The scale of one target in one row.
    pub(crate) fn axis(&self, inputs: Inputs<'_>, row: usize, target: usize) -> Axis {
        let axis = self.scaling.targets[target.min(self.targets() - 1)];
        let shift = if self.family() == Family::Gaussian { inputs.offset(row) } else { 0.0 };
        Axis { centre: axis.centre + shift, ..axis }
    }

    /// Calls `visit` for each expert, with its parameters, its prior probabilities and its means.
    fn for_each_expert(
        &self,
        (nodes, rows, sweep): (&Nodes, Rows<'_>, &mut Sweep),
        mut visit: impl FnMut(&[f64], &[f64], &[Strip]),
    ) {
        let (count, mut priors) = (nodes.expert.mean_count(), Vec::new());
        let mut means = vec![Strip::ZERO; count + 1];
        for Member { weight, tree, .. } in &self.members {
            sweep.descend(nodes, tree, rows, 0.0);
            for at in tree.experts() {
                priors.clear();
                priors.extend(
                    sweep
                        .weights(at)
                        .iter()
                        .map(|&p| if p > NEGLIGIBLE { weight * p } else { 0.0 }),
                );
                nodes.expert.means(&tree.0[at].parameters, rows, &mut means);
                visit(&tree.0[at].parameters, &priors, &means[..count]);
            }
        }
    }

    /// The mean of each target, or for classes the probability of each.
    pub fn mean<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Matrix, HmeError> {
        let (inputs, nodes) = (inputs.into(), self.scaling.nodes());
        let width = nodes.expert.mean_count();
        Ok(map_blocks(&self.input_blocks(inputs)?, width, |block, rows, sweep, out| {
            let mut sums = vec![Strip::ZERO; width];
            self.for_each_expert((&nodes, rows, sweep), |_, priors, means| {
                for (sums, means) in sums.iter_mut().zip(means) {
                    sums.iter_mut()
                        .zip(priors)
                        .zip(means.iter())
                        .for_each(|((sum, p), mean)| *sum += p * mean);
                }
            });
            for (at, out) in out.iter_mut().enumerate() {
                let (i, target) = (at / width, at % width);
                *out = self.axis(inputs, block * STRIP + i, target).restore(sums[target][i]);
            }
        }))
    }

    /// The most probable class of each row.
    pub fn likeliest_classes<'a>(
        &self,
        inputs: impl Into<Inputs<'a>>,
    ) -> Result<Vec<usize>, HmeError> {
        require(self.family().has_classes(), "the model has no classes; ask for its mean")?;
        let likeliest = |row: &[f64]| {
            (0..row.len()).fold(0, |best, k| if row[k] > row[best] { k } else { best })
        };
        Ok(self.mean(inputs)?.as_slice().chunks_exact(self.classes()).map(likeliest).collect())
    }

    /// A table of `each` columns for each target. `fill` gets a row's number, a target, its axis
    /// and its standardised distribution.
    pub(crate) fn map_blends(
        &self,
        inputs: Inputs<'_>,
        each: usize,
        fill: impl Fn((usize, usize), Axis, &Blend, &mut [f64]) + Sync,
    ) -> Result<Matrix, HmeError> {
        require(
            !self.family().has_classes(),
            "classes have no order; ask for their probabilities",
        )?;
        let (nodes, targets) = (self.scaling.nodes(), self.targets());
        Ok(map_blocks(&self.input_blocks(inputs)?, targets * each, |block, rows, sweep, out| {
            let mut blends = vec![Blend::default(); rows.count];
            for target in 0..targets {
                blends.iter_mut().for_each(|blend| blend.0.clear());
                self.for_each_expert((&nodes, rows, &mut *sweep), |parameters, priors, means| {
                    let marginal = nodes.expert.marginal(parameters, target, 0.0);
                    for ((blend, &prior), &mean) in
                        blends.iter_mut().zip(priors).zip(means[target].iter())
                    {
                        blend.0.extend((prior > 0.0).then_some((prior, marginal.about(mean))));
                    }
                });
                for (i, blend) in blends.iter().enumerate() {
                    let (row, out) =
                        (block * STRIP + i, &mut out[(i * targets + target) * each..][..each]);
                    fill((row, target), self.axis(inputs, row, target), blend, out);
                }
            }
        }))
    }

    /// The variance of each target.
    pub fn variance<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Matrix, HmeError> {
        self.map_blends(inputs.into(), 1, |_, axis, blend, out| {
            out[0] = blend.moments().1 * axis.scale.powi(2)
        })
    }

    /// The quantiles at `levels` of the first target, then those of the second, and so on.
    pub fn quantiles<'a>(
        &self,
        inputs: impl Into<Inputs<'a>>,
        levels: &[f64],
    ) -> Result<Matrix, HmeError> {
        require(
            levels.iter().all(|&level| level > 0.0 && level < 1.0),
            "a quantile's level must be between 0 and 1",
        )?;
        self.map_blends(inputs.into(), levels.len(), |_, axis, blend, out| {
            out.iter_mut()
                .zip(levels)
                .for_each(|(out, &level)| *out = axis.restore(blend.quantile(level)));
        })
    }

    /// The probability that each target is at most what was observed.
    pub fn cdf(&self, data: Observations<'_>) -> Result<Matrix, HmeError> {
        self.check(data)?;
        self.map_blends(data.inputs, 1, |(row, target), axis, blend, out| {
            out[0] = blend.cdf(axis.standardise(data.targets.get(row, target)));
        })
    }

    /// The logarithm of the density, or of the probability, of each row's targets.
    pub fn log_density(&self, data: Observations<'_>) -> Result<Vec<f64>, HmeError> {
        self.check(data)?;
        let (blocks, jacobian) =
            (self.scaling.blocks(data.inputs, Some(data.targets)), self.scaling.log_jacobian());
        let each = log_densities(&self.scaling.nodes(), &self.members, &blocks);
        Ok(each.into_iter().map(|value| value + jacobian).collect())
    }

    /// The probability of each of [`Self::nodes`], given the inputs.
    pub fn priors<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Matrix, HmeError> {
        Ok(self.node_probabilities(&self.input_blocks(inputs.into())?, false))
    }

    /// The probability of each of [`Self::nodes`], given the inputs and the targets.
    pub fn posteriors(&self, data: Observations<'_>) -> Result<Matrix, HmeError> {
        self.check(data)?;
        Ok(self.node_probabilities(&self.scaling.blocks(data.inputs, Some(data.targets)), true))
    }

    fn node_probabilities(&self, data: &Blocks, has_targets: bool) -> Matrix {
        let (nodes, width) =
            (self.scaling.nodes(), self.members.iter().map(|m| m.tree.0.len()).sum());
        let totals = has_targets.then(|| log_densities(&nodes, &self.members, data));
        map_blocks(data, width, |block, rows, sweep, out| {
            let mut column = 0;
            for Member { weight, tree, .. } in &self.members {
                sweep.descend(&nodes, tree, rows, 0.0);
                if let Some(totals) = &totals {
                    let mut shares = *sweep.ascend(&nodes, tree, rows);
                    for (share, total) in shares.iter_mut().zip(&totals[block * STRIP..]) {
                        *share = (*share - total).exp();
                    }
                    sweep.credit(tree, rows, &shares);
                }
                for at in 0..tree.0.len() {
                    let cells = out.chunks_exact_mut(width).zip(sweep.weights(at));
                    cells.for_each(|(row, own)| row[column + at] = weight * own);
                }
                column += tree.0.len();
            }
        })
    }

    /// One draw of the targets, or of the class, for each row.
    pub fn sample<'a>(&self, inputs: impl Into<Inputs<'a>>, seed: u64) -> Result<Matrix, HmeError> {
        let (inputs, nodes, modelled) =
            (inputs.into(), self.scaling.nodes(), self.scaling.modelled());
        Ok(map_blocks(&self.input_blocks(inputs)?, self.targets(), |block, rows, sweep, out| {
            let rng = &mut random_stream(seed, block as u64);
            // Each row's expert is the one in whose stretch of [0, 1) its uniform draw falls.
            let mut left: Vec<f64> =
                (0..rows.count).map(|_| rng.random::<f64>() * (1.0 - 1e-8)).collect();
            let (mut values, targets) = (Vec::new(), self.targets());
            self.for_each_expert((&nodes, rows, sweep), |parameters, priors, means| {
                for (i, (left, prior)) in left.iter_mut().zip(priors).enumerate() {
                    if (0.0..*prior).contains(left) {
                        values.clear();
                        values.extend(means.iter().map(|mean| mean[i]));
                        nodes.expert.draw(parameters, &mut values, rng);
                        modelled
                            .iter()
                            .zip(&values)
                            .for_each(|(&j, &value)| out[i * targets + j] = value);
                    }
                    *left -= prior;
                }
            });
            for (at, out) in out.iter_mut().enumerate() {
                *out = self.axis(inputs, block * STRIP + at / targets, at % targets).restore(*out);
            }
        }))
    }
}
