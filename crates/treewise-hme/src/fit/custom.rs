//! Experts of the user's own.

use std::sync::Arc;

use treewise_core::{FitReport, Samples};
use treewise_linalg::Matrix;

use crate::base::covariance::Covariance;
use crate::base::summary::Summary;
use crate::data::error::{HmeError, require};
use crate::data::observations::Observations;
use crate::data::structure::Structure;
use crate::data::warning::Warning;
use crate::family::Family;
use crate::nodes::custom::{Custom, CustomExpert};
use crate::nodes::kinds::Experts;
use crate::predict::model::{Hme, TreeNode};
use crate::search::config::HmeConfig;

/// A fitted tree of a [`CustomExpert`].
#[derive(Clone, Debug)]
pub struct CustomHme(Hme);

impl HmeConfig {
    /// Fits one tree with `expert` at its leaves. The fit starts from a tree of Gaussian experts.
    pub fn fit_with(
        &self,
        expert: impl CustomExpert,
        data: Observations<'_>,
    ) -> Result<CustomHme, HmeError> {
        let is_usual = self.family == Family::default()
            && self.kinds.experts == Experts::Linear
            && self.covariance == Covariance::default()
            && self.expert_inputs.is_none()
            && self.calibration_share.is_none()
            && self.structure == Structure::default()
            && data.censored.is_none()
            && self.start.is_none()
            && !self.takes_gaps;
        require(
            is_usual && data.inputs.offsets.is_none() && data.targets.columns() == 1,
            "your own expert takes one target and all the inputs, without a family, a covariance, offsets, censoring, sharing, a start, calibration or missing values",
        )?;
        let mut config = self.clone();
        config.kinds.custom = Some(Custom(Arc::new(expert)));
        config.fit(data).map(CustomHme)
    }
}

impl CustomHme {
    /// The gates and the experts, level by level.
    pub fn nodes(&self) -> Vec<TreeNode> {
        self.0.nodes()
    }

    /// The parameters of one of [`Self::nodes`], if it is an expert.
    pub fn parameters(&self, node: usize) -> Option<&[f64]> {
        let vertex = self.0.members[0].tree.0.get(node)?;
        vertex.is_expert().then_some(&vertex.parameters)
    }

    /// The mean of each row's target.
    pub fn mean(&self, x: Samples<'_>) -> Result<Vec<f64>, HmeError> {
        self.0.mean(x).map(Matrix::into_vec)
    }

    /// The log density of each row's target.
    pub fn log_density(&self, data: Observations<'_>) -> Result<Vec<f64>, HmeError> {
        self.0.log_density(data)
    }

    /// The probability of each node, given the inputs.
    pub fn priors(&self, x: Samples<'_>) -> Result<Matrix, HmeError> {
        self.0.priors(x)
    }

    /// The probability of each node, given the inputs and the target.
    pub fn posteriors(&self, data: Observations<'_>) -> Result<Matrix, HmeError> {
        self.0.posteriors(data)
    }

    /// How well it fits, and what it was chosen from.
    pub fn summary(&self) -> &Summary {
        self.0.summary()
    }

    /// How the fit went.
    pub fn report(&self) -> &FitReport<Warning> {
        self.0.report()
    }
}
