//! The kinds of gate and of expert.

use crate::nodes::custom::Custom;

/// How gates choose among their children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Gates {
    /// A softmax of linear scores.
    #[default]
    Linear,
    /// Bayes' rule on a Gaussian density of the inputs at each expert (Xu, Jordan and Hinton 1994).
    /// Boundaries are quadratic. EM maximises the joint likelihood of inputs and targets, for which
    /// the gates' M-step has a closed form.
    Bayes,
    /// Linear scores plus one hidden layer of so many tanh units.
    Network(usize),
}

/// How experts predict from their inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Experts {
    /// A generalised linear model.
    #[default]
    Linear,
    /// The linear predictor plus one hidden layer of so many tanh units.
    Network(usize),
}

/// The nodes of one model. The default is the plain tree, from which all others start.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Kinds {
    pub(crate) gates: Gates,
    pub(crate) experts: Experts,
    /// Whether each gate's decision depends on its last one.
    pub(crate) is_markov: bool,
    /// Whether each chain starts in its stationary distribution.
    pub(crate) is_stationary: bool,
    pub(crate) custom: Option<Custom>,
}

impl Kinds {
    pub(crate) fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// The hidden units of a gate, if it is a network.
    pub(crate) fn gate_units(&self) -> Option<usize> {
        if let Gates::Network(units) = self.gates { Some(units) } else { None }
    }

    /// The hidden units of an expert, if it is a network.
    pub(crate) fn expert_units(&self) -> Option<usize> {
        if let Experts::Network(units) = self.experts { Some(units) } else { None }
    }

    pub(crate) fn has_network(&self) -> bool {
        self.gate_units().or(self.expert_units()).is_some()
    }
}
