//! A fitted mixture of experts.

use std::sync::Arc;

use treewise_core::internal::new_report;
use treewise_core::{FitReport, Stop};

use crate::base::summary::{NoErrors, Score, Summary};
use crate::data::error::HmeError;
use crate::data::input_mixture::InputMixture;
use crate::data::observations::{Inputs, Observations};
use crate::data::scaling::Scaling;
use crate::data::warning::Warning;
use crate::engine::tree::Tree;
use crate::family::Family;
use crate::nodes::kinds::{Experts, Gates};

/// One tree of a model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub(crate) weight: f64,
    pub(crate) tree: Tree,
    /// Each node's share of the training rows.
    pub(crate) shares: Vec<f64>,
}

/// A fitted hierarchical mixture of experts: one tree, or a weighted average of several.
///
/// Its methods take rows as samples and give a row for each, in the user's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Hme {
    pub(crate) scaling: Scaling,
    pub(crate) input_mixture: Option<InputMixture>,
    pub(crate) members: Vec<Member>,
    pub(crate) summary: Summary,
    pub(crate) errors: Result<Vec<f64>, NoErrors>,
    /// For each target, the rising tail probabilities of the rows that calibrated it.
    pub(crate) calibration: Vec<Vec<f64>>,
    pub(crate) report: FitReport<Warning>,
}

/// A gate or an expert.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TreeNode {
    /// The gate above it, unless it is a root.
    pub parent: Option<usize>,
    /// The nodes below it. An expert has none.
    pub children: Vec<usize>,
    /// Its posterior share of the training rows, times its tree's weight in an average.
    pub share: f64,
}

impl Hme {
    /// A model that can only predict.
    pub(crate) fn unfitted(scaling: Scaling, tree: Tree) -> Self {
        let score =
            Score { experts: 0, parameters: 0, log_likelihood: 0.0, rows: 0.0, entropy: None };
        let shares = vec![1.0; tree.0.len()];
        Self {
            scaling,
            input_mixture: None,
            members: vec![Member::new(1.0, tree, shares)],
            summary: Summary::of(score),
            errors: Err(NoErrors::NotAsked),
            calibration: Vec::new(),
            report: new_report(Stop::IterationLimit, 0, Vec::new()),
        }
    }

    pub(crate) fn check_inputs(&self, inputs: Inputs<'_>) -> Result<(), HmeError> {
        self.scaling.check_inputs(inputs, self.takes_missing_inputs())
    }

    /// Checks the `inputs` of a Markov tree's forecast or sample, which keeps some numbers for
    /// each node in each row.
    pub(crate) fn check_future(&self, inputs: Inputs<'_>) -> Result<(), HmeError> {
        inputs.check_room(
            2 * self.members[0].tree.0.len() + self.scaling.layout().width + self.targets(),
        )?;
        self.check_inputs(inputs)
    }

    pub(crate) fn check(&self, data: Observations<'_>) -> Result<(), HmeError> {
        self.scaling.check_observations(data, self.takes_missing_inputs())
    }

    /// Refuses rows that the model cannot take.
    #[doc(hidden)]
    pub fn check_rows(&self, data: Observations<'_>) -> Result<(), HmeError> {
        self.check(data)
    }

    /// The family of each target.
    pub fn families(&self) -> Vec<Family> {
        (0..self.targets()).map(|j| self.scaling.structure.family(self.family(), j)).collect()
    }

    /// The number of classes of each target, which is 0 for one of numbers.
    pub fn class_counts(&self) -> Vec<usize> {
        (0..self.targets()).map(|j| self.scaling.classes_of(j)).collect()
    }

    /// Whether it was fitted with trials, and so needs them.
    pub fn has_trials(&self) -> bool {
        self.scaling.structure.has_trials
    }

    /// Whether it was fitted with subjects.
    pub fn has_subjects(&self) -> bool {
        self.scaling.structure.has_subjects
    }

    /// Whether it was fitted with censoring flags.
    pub fn is_censored(&self) -> bool {
        self.scaling.structure.is_censored
    }

    /// Whether it has an expert that always gives zero.
    pub fn is_zero_inflated(&self) -> bool {
        self.scaling.structure.is_zero_inflated
    }

    /// The experts' family, or that of the first target.
    pub fn family(&self) -> Family {
        self.scaling.family
    }

    /// The kind of its gates.
    pub fn gates(&self) -> Gates {
        self.scaling.kinds.gates
    }

    /// The kind of its experts.
    pub fn experts(&self) -> Experts {
        self.scaling.kinds.experts
    }

    /// Whether an input may be NaN.
    pub fn takes_missing_inputs(&self) -> bool {
        self.input_mixture.is_some() || self.is_stacked()
    }

    /// Whether a target may be NaN.
    pub fn takes_missing_targets(&self) -> bool {
        self.scaling.takes_gaps
    }

    /// The number of columns of inputs.
    pub fn inputs(&self) -> usize {
        self.scaling.given_inputs()
    }

    /// Whether its trees read the scores of boosted trees, a linear model and a network, in place of
    /// the inputs. Its [coefficients](Self::coefficients) are then those of the scores.
    pub fn is_stacked(&self) -> bool {
        self.scaling.derivation.is_some()
    }

    /// Whether it is one tree on the user's inputs, which a person can read and a fit can go on from.
    #[doc(hidden)]
    pub fn is_one_tree(&self) -> bool {
        self.trees() == 1 && !self.is_stacked()
    }

    /// In a stacked model, the shares of boosted trees, of linear models and of networks.
    #[doc(hidden)]
    pub fn stack_shares(&self) -> Option<[f64; 3]> {
        self.scaling.derivation.as_ref().map(|derivation| derivation.stack.shares())
    }

    /// The names of the inputs that its trees read, given the names of the user's `inputs`.
    #[doc(hidden)]
    pub fn tree_inputs(&self, inputs: Vec<String>) -> Vec<String> {
        let Some(derivation) = &self.scaling.derivation else { return inputs };
        let mut names = Vec::new();
        for (width, has_spread) in derivation.stack.outputs() {
            let numbers = names.len()..names.len() + width - usize::from(has_spread);
            names.extend(numbers.clone().map(|number| format!("(score {number})")));
            names.extend(has_spread.then(|| format!("(spread of score {})", numbers.start)));
        }
        names.extend(derivation.passed.iter().filter_map(|one| inputs.get(one.column).cloned()));
        names
    }

    /// The number of targets.
    pub fn targets(&self) -> usize {
        self.scaling.targets.len()
    }

    /// The number of classes, which is 0 in a family without them, and for several targets.
    pub fn classes(&self) -> usize {
        self.scaling.classes
    }

    /// Whether it was fitted with offsets, and so needs them.
    pub fn has_offsets(&self) -> bool {
        self.scaling.has_offsets
    }

    /// The number of trees that it averages.
    pub fn trees(&self) -> usize {
        self.members.len()
    }

    /// All the nodes: tree by tree, level by level, and each gate's children by falling share.
    pub fn nodes(&self) -> Vec<TreeNode> {
        let mut all = Vec::new();
        for Member { weight, tree, shares } in &self.members {
            let first = all.len();
            all.extend(tree.0.iter().zip(tree.parents()).zip(shares).map(
                |((vertex, parent), share)| TreeNode {
                    parent: parent.map(|parent| first + parent),
                    children: vertex.children.clone().map(|child| first + child).collect(),
                    share: weight * share,
                },
            ));
        }
        all
    }

    /// How well it fits, and what it was chosen from.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// How the fit went. One tree's trace is its log-likelihood plus its log prior at each step.
    /// An average's is its mean log density of held-out rows at each depth.
    pub fn report(&self) -> &FitReport<Warning> {
        &self.report
    }
}

impl Member {
    /// A tree without its priors, which only a fit needs.
    pub(crate) fn new(weight: f64, mut tree: Tree, weights: Vec<f64>) -> Self {
        tree.0.iter_mut().for_each(|vertex| vertex.prior = Arc::default());
        Self {
            weight,
            tree,
            shares: weights.iter().map(|node_weight| node_weight / weights[0]).collect(),
        }
    }
}
