//! The kinds of node of one model.

use std::ops::Range;

use crate::base::covariance::Covariance;
use crate::base::layout::Layout;
use crate::data::scaling::Scaling;
use crate::family::Family;
use crate::family::description::{ExpertOptions, Support};
use crate::nodes::chain::Chain;
use crate::nodes::classwise::Classwise;
use crate::nodes::custom::Adapter;
use crate::nodes::generative::Generative;
use crate::nodes::kinds::Gates;
use crate::nodes::logit::Gate;
use crate::nodes::network::Network;
use crate::nodes::partial_targets::PartialTargets;
use crate::nodes::proportions::Proportions;
use crate::nodes::traits::{Expert, Node, TINY_FLOOR};

/// The most children of one gate, and of one that runs a Markov chain.
pub(crate) const MOST_CHILDREN: usize = 256;
pub(crate) const MOST_STATES: usize = 64;

/// The expert, and a gate for each number of children, that the trees of one model are made of.
pub(crate) struct Nodes {
    pub(crate) layout: Layout,
    pub(crate) family: Family,
    pub(crate) expert: Box<dyn Expert>,
    /// Whether the experts share one spread.
    pub(crate) is_tied: bool,
    /// Whether the experts are generalised linear models.
    pub(crate) is_linear: bool,
    /// Under Bayes' gates: the same nodes, with experts that give only the density of the inputs.
    pub(crate) of_inputs: Option<Box<Self>>,
    /// A gate for each number of children. Only one of the two lists is filled.
    gates: Vec<Box<dyn Node>>,
    chains: Vec<Chain>,
}

fn linear_expert(scaling: &Scaling, columns: Range<usize>, floors: &[f64]) -> Box<dyn Expert> {
    let (family, covariance) = (scaling.family.description(), scaling.modelled_covariance());
    (family.expert)(ExpertOptions { family, columns, classes: scaling.classes, covariance, floors })
}

fn expert(scaling: &Scaling, layout: &Layout, floors: &[f64]) -> Box<dyn Expert> {
    let linear = |columns: Range<usize>| {
        let (width, expert) = (columns.len(), linear_expert(scaling, columns, floors));
        match scaling.takes_gaps && scaling.targets.len() > 1 {
            true => Box::new(PartialTargets { width, expert }),
            false => expert,
        }
    };
    match (&scaling.kinds.custom, scaling.kinds.expert_units()) {
        (Some(custom), _) => Box::new(Adapter {
            custom: custom.clone(),
            columns: layout.raw.clone(),
            target: scaling.targets[0],
            start: custom.0.start(),
        }),
        (_, Some(units)) => {
            let outputs = linear(layout.expert.clone()).outputs();
            Box::new(Network::new(layout.expert.clone(), layout.targets, outputs, units, linear))
        }
        _ => linear(layout.expert.clone()),
    }
}

fn gate(kind: Gates, layout: &Layout, children: usize) -> Box<dyn Node> {
    let linear = |columns| -> Box<dyn Node> { Box::new(Gate::new(columns, children)) };
    match kind {
        Gates::Network(units) => {
            Box::new(Network::new(layout.gate.clone(), 0, children - 1, units, linear))
        }
        Gates::Linear if layout.gate.len() > 1 => linear(layout.gate.clone()),
        _ => Box::new(Proportions(children)),
    }
}

impl Nodes {
    /// `floors` holds the least standard deviation for each target.
    pub(crate) fn new(scaling: &Scaling, floors: &[f64]) -> Self {
        let (layout, kinds) = (scaling.layout(), &scaling.kinds);
        let with_expert = |expert| {
            let gate = |children| gate(kinds.gates, &layout, children);
            let (gates, chains) = match kinds.is_markov {
                true => (vec![], (2..=MOST_STATES).map(|k| Chain::new(gate(k), k)).collect()),
                false => ((2..=MOST_CHILDREN).map(gate).collect(), vec![]),
            };
            let (family, is_tied) = (scaling.family, scaling.covariance == Covariance::Tied);
            Self {
                layout: layout.clone(),
                family,
                expert,
                is_tied,
                is_linear: kinds.custom.is_none() && kinds.expert_units().is_none(),
                of_inputs: None,
                gates,
                chains,
            }
        };
        let expert = || expert(scaling, &layout, floors);
        if kinds.gates != Gates::Bayes {
            return with_expert(expert());
        }
        let [joint, of_inputs] = [true, false].map(|has_targets| {
            with_expert(Box::new(Generative::new(expert(), layout.gate.clone(), has_targets)))
        });
        Self { of_inputs: Some(Box::new(of_inputs)), ..joint }
    }

    /// Gives experts of many classes a far cheaper M-step, which converges more slowly. Returns the
    /// kind of expert that was replaced.
    pub(crate) fn use_classwise_steps(&mut self) -> Option<Box<dyn Expert>> {
        let (columns, classes) = (self.layout.expert.clone(), self.expert.mean_count());
        (self.family.description().support == Support::Classes && classes > 2).then(|| {
            let classwise = Box::new(Classwise::new(columns, classes));
            std::mem::replace(&mut self.expert, classwise)
        })
    }

    /// The node with this many children. A linear gate's parameters are a row of coefficients for
    /// each child but the first.
    pub(crate) fn with_children(&self, children: usize) -> &dyn Node {
        match children {
            0 => &*self.expert,
            _ if self.chains.is_empty() => &*self.gates[children - 2],
            _ => self.chain(children),
        }
    }

    /// The gate of a Markov tree.
    pub(crate) fn chain(&self, children: usize) -> &Chain {
        &self.chains[children - 2]
    }

    /// The number of an expert's parameters that are linear coefficients.
    pub(crate) fn coefficient_count(&self) -> usize {
        self.expert.outputs() * self.layout.expert.len()
    }
}

impl Scaling {
    /// The nodes, with floors that only keep the likelihood finite.
    pub(crate) fn nodes(&self) -> Nodes {
        Nodes::new(self, &vec![TINY_FLOOR; self.modelled().len()])
    }
}
