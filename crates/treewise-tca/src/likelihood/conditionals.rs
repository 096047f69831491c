//! The density of the components, of either kind.

use rand::RngExt;
use treewise_core::internal::{Rng, map_indices};
use treewise_hme::internal::log_sum;
use treewise_linalg::internal::Signals;

use super::density::hold_finite;
use super::factor::Factor;
use super::factors::Factors;
use super::sizing::sized_factors;
use super::walk::LoudnessDensity;
use crate::iterations::Iterations;
use crate::sources::{Adaptive, Goal, Likelihood};
use crate::{Forest, Matrix, Separation, TcaError};

/// Up to so many components, densities along a tree are quick enough always to try.
const FEW_COMPONENTS: usize = 16;
/// The nats for each component that a forest must hold, for a tree to rival shared loudness.
const STRONG_FOREST: f64 = 0.03;

/// Each component's density, given some of the others.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Conditionals {
    /// One factor for each component, parents first.
    Tree(Vec<Factor>),
    /// The mean of these densities. In the first, the components are only scaled.
    Loudness(Vec<LoudnessDensity>),
}

/// Whether densities along a tree are worth trying on the components of a recording.
pub(super) fn may_suit_a_tree(model: &Separation) -> bool {
    let (size, strength) = (model.components(), model.edge_strengths().iter().sum::<f64>());
    size <= FEW_COMPONENTS || strength > STRONG_FOREST * size as f64
}

impl Conditionals {
    /// Sizes and fits a factor for each of the `components`, given its parent in the `forest`.
    pub(super) fn along(
        forest: &Forest,
        components: &Signals,
        tolerance: f64,
        iterations: &mut Iterations<'_>,
    ) -> Result<Self, TcaError> {
        let rows = Vec::from_iter(0..components.samples());
        let factors = sized_factors(components, &rows, forest, 1, &[], iterations)?;
        let model = Factors::new(factors, Adaptive::all(0));
        let start = model.parameters();
        let mut joint = Likelihood::new(components, model, start);
        joint.descend(Goal::Density, tolerance, iterations)?;
        Ok(Self::Tree(joint.model.with(joint.parameters())))
    }

    /// The free parameters, but for those of the components' own W.
    pub(super) fn free_parameters(&self) -> usize {
        match self {
            Self::Tree(factors) => factors.iter().map(Factor::free_parameters).sum(),
            Self::Loudness(all) => {
                let size = all[0].size();
                all.len() * all[0].free_parameters() + (all.len() - 1) * size * (size - 1)
            }
        }
    }

    /// The log density of each row of `components`.
    pub(super) fn log_densities(&self, mut components: Matrix) -> Vec<f64> {
        let size = components.columns();
        hold_finite(components.as_mut_slice());
        match self {
            Self::Tree(factors) => {
                let of_row = |s: &[f64]| {
                    let of_factor = |factor: &Factor| {
                        factor.log_density(factor.parent_in(s), s[factor.targets[0]])
                    };
                    factors.iter().map(of_factor).sum()
                };
                map_indices(components.rows(), 64, |i| of_row(components.row(i)))
            }
            Self::Loudness(all) => {
                let (inputs, centre) = (components.samples(), vec![0.0; size]);
                let logs = Vec::from_iter(all.iter().map(|one| one.log_densities(inputs, &centre)));
                let mean =
                    |i: usize| log_sum(logs.iter().map(|one| one[i])) - (all.len() as f64).ln();
                (0..inputs.rows()).map(mean).collect()
            }
        }
    }

    /// Draws one row of components.
    pub(super) fn draw(&self, rng: &mut Rng, s: &mut [f64]) {
        match self {
            Self::Tree(factors) => {
                for factor in factors {
                    s[factor.targets[0]] = factor.draw(factor.parent_in(s), rng);
                }
            }
            Self::Loudness(all) => all[rng.random_range(0..all.len())].draw(rng, s),
        }
    }
}
