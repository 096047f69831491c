//! The kinds of node of one model.

use std::ops::Range;

use crate::base::blocks::Rows;
use crate::base::covariance::Covariance;
use crate::base::layout::Layout;
use crate::data::scaling::Scaling;
use crate::engine::items::Items;
use crate::engine::sharing::Sharing;
use crate::family::description::{ExpertOptions, Support};
use crate::nodes::categories::Categories;
use crate::nodes::chain::Chain;
use crate::nodes::classwise::Classwise;
use crate::nodes::custom::Adapter;
use crate::nodes::generative::Generative;
use crate::nodes::kinds::Gates;
use crate::nodes::logit::Gate;
use crate::nodes::network::Network;
use crate::nodes::partial_targets::PartialTargets;
use crate::nodes::proportions::Proportions;
use crate::nodes::separate::Separate;
use crate::nodes::traits::{Expert, Node, TINY_FLOOR};
use crate::nodes::zero_inflated::{Inflated, ZeroInflated};

/// The most children of one gate, and of one that runs a Markov chain.
pub(crate) const MOST_CHILDREN: usize = 256;
pub(crate) const MOST_STATES: usize = 64;

/// The expert, and a gate for each number of children, that the trees of one model are made of.
pub(crate) struct Nodes {
    pub(crate) layout: Layout,
    /// The support of the only target, if that has classes.
    pub(crate) classes: Option<Support>,
    /// For each of an expert's means: its target's column, and any class whose probability it is.
    outcomes: Vec<(usize, Option<usize>)>,
    pub(crate) has_subjects: bool,
    /// The items of a latent class model, which has a quicker E-step.
    pub(crate) items: Option<Items>,
    pub(crate) sharing: Sharing,
    /// Whether one expert alone needs EM, because some of its rows are censored or may be excess zeros.
    pub(crate) has_hidden_values: bool,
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

/// The generalised linear expert on these `columns`, which the targets' columns follow.
fn linear_expert(scaling: &Scaling, columns: Range<usize>, floors: &[f64]) -> Box<dyn Expert> {
    let (structure, stride) = (&scaling.structure, scaling.layout().stride);
    let of_target = |j: usize, floors: &[f64]| -> Box<dyn Expert> {
        let (family, target, classes) =
            (scaling.description(j), columns.end + j * stride, scaling.classes_of(j));
        if scaling.is_item(j) {
            return Box::new(Categories { target, classes });
        }
        (family.expert)(ExpertOptions {
            family,
            columns: columns.clone(),
            target,
            has_trials: family.support == Support::Successes,
            is_censored: structure.is_censored && !family.support.is_discrete(),
            log_unit: scaling.targets[j].scale.ln(),
            classes,
            covariance: scaling.modelled_covariance(),
            floors,
        })
    };
    if structure.is_separate() {
        let part = |j: usize| (of_target(j, &floors[j..=j]), columns.end + (j + 1) * stride - 1);
        return Box::new(Separate::new((0..floors.len()).map(part).collect(), columns.len()));
    }
    let expert = of_target(0, floors);
    match scaling.takes_gaps && scaling.targets.len() > 1 {
        true => Box::new(PartialTargets { width: columns.len(), expert }),
        false => expert,
    }
}

fn expert(scaling: &Scaling, layout: &Layout, floors: &[f64]) -> Box<dyn Expert> {
    let linear = |columns| linear_expert(scaling, columns, floors);
    let expert: Box<dyn Expert> = match (&scaling.kinds.custom, scaling.kinds.expert_units()) {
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
    };
    if !scaling.structure.is_zero_inflated {
        return expert;
    }
    let target = Inflated {
        column: layout.expert.end,
        is_discrete: scaling.description(0).support.is_discrete(),
        is_censored: scaling.structure.is_censored,
        log_unit: scaling.targets[0].scale.ln(),
    };
    Box::new(ZeroInflated::new(expert, layout.gate.clone(), target))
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
        let (structure, modelled) = (&scaling.structure, scaling.modelled());
        let column = |(j, class)| {
            Some((layout.expert.end + layout.stride * modelled.binary_search(&j).ok()?, class))
        };
        let with_expert = |expert: Box<dyn Expert>| {
            let gate = |children| gate(kinds.gates, &layout, children);
            let (gates, chains) = match kinds.is_markov {
                true => (
                    vec![],
                    (2..=MOST_STATES)
                        .map(|k| Chain::new(gate(k), k, kinds.is_stationary))
                        .collect(),
                ),
                false => ((2..=MOST_CHILDREN).map(gate).collect(), vec![]),
            };
            Self {
                layout: layout.clone(),
                classes: (scaling.classes > 0).then(|| scaling.description(0).support),
                outcomes: scaling.outcomes().into_iter().filter_map(column).collect(),
                has_subjects: structure.has_subjects,
                items: Items::new(scaling).filter(|_| kinds.gates != Gates::Bayes),
                sharing: Sharing::new(scaling, &*expert),
                has_hidden_values: structure.is_censored || structure.is_zero_inflated,
                expert,
                is_tied: scaling.covariance == Covariance::Tied,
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
        (self.classes == Some(Support::Classes) && classes > 2 && self.sharing.is_empty()).then(
            || {
                let classwise = Box::new(Classwise::new(columns, classes));
                std::mem::replace(&mut self.expert, classwise)
            },
        )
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

    /// What row `i` holds of the quantity that an expert's mean number `output` predicts.
    pub(crate) fn outcome(&self, rows: Rows<'_>, output: usize, i: usize) -> f64 {
        let (column, class) = self.outcomes[output];
        let value = rows.strips[column][i];
        class.map_or(value, |class| f64::from(value == class as f64))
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
