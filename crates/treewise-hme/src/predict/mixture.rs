//! Gaussian mixtures: one gate over experts, with no inputs.

use treewise_core::{FitReport, Samples};
use treewise_linalg::Matrix;

use crate::base::covariance::Covariance;
use crate::base::summary::Summary;
use crate::data::error::HmeError;
use crate::data::observations::{Observations, no_inputs};
use crate::data::warning::Warning;
use crate::engine::tree::Vertex;
use crate::nodes::factors::loadings;
use crate::predict::model::Hme;

impl Hme {
    /// For each expert whose [`Covariance`] has factors, in the order of [`Self::nodes`]: a row for
    /// each target and a column for each factor, strongest first.
    pub fn loadings(&self) -> Vec<Matrix> {
        let (scaling, nodes, modelled) =
            (&self.scaling, self.scaling.nodes(), self.scaling.modelled());
        let of_expert = |vertex: &Vertex| {
            let covariance = nodes.expert.noise_covariance(&vertex.parameters)?;
            let standardised = loadings(scaling.modelled_covariance(), &covariance)?;
            // Each factor's largest loading is positive.
            let sign = |k| {
                standardised
                    .samples()
                    .column(k)
                    .max_by(|a, b| a.abs().total_cmp(&b.abs()))
                    .map_or(1.0, f64::signum)
            };
            Some(Matrix::from_fn(self.targets(), standardised.columns(), |j, k| {
                modelled
                    .binary_search(&j)
                    .map_or(0.0, |at| sign(k) * standardised[(at, k)] * scaling.targets[j].scale)
            }))
        };
        let vertices = self.members.iter().flat_map(|member| &member.tree.0);
        vertices.filter(|vertex| vertex.is_expert()).filter_map(of_expert).collect()
    }
}

/// A fitted Gaussian mixture, whose components are in order of falling weight.
///
/// A constant column takes no part in the density, and samples repeat its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture(pub(crate) Hme);

impl Mixture {
    pub(crate) fn of_fit(mut model: Hme) -> Self {
        // Components count from the node after the gate.
        for warning in &mut model.report.warnings {
            if let Warning::AtFloor { node } | Warning::Starved { node } = warning {
                *node = node.saturating_sub(1);
            }
        }
        Self(model)
    }

    pub(super) fn experts(&self) -> &[Vertex] {
        let vertices = &self.0.members[0].tree.0;
        &vertices[usize::from(vertices.len() > 1)..]
    }

    /// The number of Gaussians.
    pub fn components(&self) -> usize {
        self.experts().len()
    }

    /// The number of columns of the data.
    pub fn columns(&self) -> usize {
        self.0.targets()
    }

    /// The form of the covariance matrices.
    pub fn covariance(&self) -> Covariance {
        self.0.scaling.covariance
    }

    /// The probability of each component.
    pub fn weights(&self) -> Vec<f64> {
        let all = self.0.priors(no_inputs(1)).expect("a mixture needs no inputs").into_vec();
        all[all.len() - self.components()..].to_vec()
    }

    /// A row for each component.
    pub fn means(&self) -> Matrix {
        let (scaling, modelled) = (&self.0.scaling, self.0.scaling.modelled());
        Matrix::from_fn(self.components(), self.columns(), |k, j| {
            let standardised =
                modelled.binary_search(&j).map_or(0.0, |at| self.experts()[k].parameters[at]);
            scaling.targets[j].restore(standardised)
        })
    }

    /// A matrix for each component.
    pub fn covariances(&self) -> Vec<Matrix> {
        let (scaling, nodes, modelled) =
            (&self.0.scaling, self.0.scaling.nodes(), self.0.scaling.modelled());
        let restore = |standardised: Matrix| {
            Matrix::from_fn(self.columns(), self.columns(), |i, j| {
                match [i, j].map(|j| modelled.binary_search(&j)) {
                    [Ok(a), Ok(b)] => {
                        standardised[(a, b)] * scaling.targets[i].scale * scaling.targets[j].scale
                    }
                    _ => 0.0,
                }
            })
        };
        self.experts()
            .iter()
            .filter_map(|v| nodes.expert.noise_covariance(&v.parameters))
            .map(restore)
            .collect()
    }

    /// As [`Hme::loadings`], for each component.
    pub fn loadings(&self) -> Vec<Matrix> {
        self.0.loadings()
    }

    /// Whether a value may be NaN.
    pub fn takes_missing_values(&self) -> bool {
        self.0.takes_missing_targets()
    }

    /// The log density of each row, in those of its values that are not missing.
    pub fn log_density(&self, x: Samples<'_>) -> Result<Vec<f64>, HmeError> {
        self.0.log_density(Observations::unconditional(x))
    }

    /// The probability of each component, given each row.
    pub fn posteriors(&self, x: Samples<'_>) -> Result<Matrix, HmeError> {
        let all = self.0.posteriors(Observations::unconditional(x))?;
        let first = all.columns() - self.components();
        Ok(Matrix::from_fn(all.rows(), self.components(), |i, k| all[(i, first + k)]))
    }

    /// Draws this many rows, which may hold up to 2²⁹ numbers.
    pub fn sample(&self, rows: usize, seed: u64) -> Result<Matrix, HmeError> {
        Ok(self.0.predict(no_inputs(rows))?.sample(seed))
    }

    /// How well it fits, and what it was chosen from.
    pub fn summary(&self) -> &Summary {
        self.0.summary()
    }

    /// How the fit went. The trace is the log-likelihood plus the log prior at each step.
    pub fn report(&self) -> &FitReport<Warning> {
        self.0.report()
    }
}
