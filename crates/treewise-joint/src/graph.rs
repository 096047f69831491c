//! A fitted graph of factors, and the walk along it that gives one row's density or draws it.

use treewise_core::internal::Rng;

use crate::column::{Coded, Column};
use crate::factor::{CONSTANT, Expert, Factor, Head, Layout, SHARED, Slot, log_sum, shared_scale};
use crate::search::Network;

/// One variable's distribution, given those before it.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Node {
    pub(crate) variable: usize,
    pub(crate) classes: Option<Factor>,
    pub(crate) experts: Option<Factor>,
}

impl Node {
    pub(crate) fn factors(&self) -> impl Iterator<Item = &Factor> {
        self.classes.iter().chain(&self.experts)
    }

    pub(crate) fn parents(&self, layout: &Layout) -> Vec<usize> {
        let mut parents = Vec::from_iter(self.factors().flat_map(|factor| factor.parents(layout)));
        parents.sort_unstable();
        parents.dedup();
        parents
    }

    pub(crate) fn expert_count(&self) -> usize {
        self.experts.as_ref().map_or(0, |factor| factor.shape().experts())
    }
}

/// The nodes of the variables of a `network` that `is_wanted`, parents first.
pub(crate) fn nodes_of(network: &Network, is_wanted: impl Fn(usize) -> bool) -> Vec<Node> {
    let node = |&variable: &usize| {
        let factors = || network.nodes[variable].iter().map(|estimate| &estimate.factor);
        let has_classes = |factor: &&Factor| matches!(factor.head, Head::Classes(_));
        let classes = factors().find(has_classes).cloned();
        Node { variable, classes, experts: factors().find(|factor| !has_classes(factor)).cloned() }
    };
    network.order.iter().filter(|&&variable| is_wanted(variable)).map(node).collect()
}

pub(crate) fn free_parameters(nodes: &[Node]) -> usize {
    nodes.iter().flat_map(Node::factors).map(Factor::free_parameters).sum()
}

/// One row's variables, one after another.
#[derive(Clone)]
pub(crate) struct Walk<'a> {
    layout: &'a Layout,
    pub(crate) features: Vec<f64>,
    /// The sum of the squares of the standard numbers so far, and how many those are.
    pub(crate) squares: f64,
    pub(crate) numbers: usize,
    classes: Vec<f64>,
    pub(crate) experts: Vec<Expert>,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        let mut features = vec![0.0; layout.features()];
        features[CONSTANT] = 1.0;
        Self {
            layout,
            features,
            squares: 0.0,
            numbers: 0,
            classes: Vec::new(),
            experts: Vec::new(),
        }
    }

    /// Goes on to the next row.
    pub(crate) fn restart(&mut self) {
        (self.squares, self.numbers) = (0.0, 0);
    }

    /// Finds the distribution of the variable of `node`.
    pub(crate) fn reach(&mut self, node: &Node) {
        self.features[SHARED] = shared_scale(self.squares, self.numbers);
        match &node.classes {
            Some(factor) => factor.classes(&self.features, &mut self.classes),
            None => {
                self.classes.clear();
                self.classes.push(0.0);
            }
        }
        node.experts.iter().for_each(|factor| factor.experts(&self.features, &mut self.experts));
    }

    /// The log density of a value of the variable that was last reached.
    pub(crate) fn log_density(&mut self, coded: Coded) -> f64 {
        let by_experts = coded.latent.map(|latent| {
            let mut logs = [0.0; crate::factor::MOST_EXPERTS];
            let each = logs.iter_mut().zip(&self.experts);
            each.for_each(|(log, expert)| *log = expert.log_weight + latent.log_density(expert));
            let mixture = log_sum(logs[..self.experts.len()].iter().copied());
            self.classes[0]
                + Expert::beside_background(mixture, latent.log_density(&Expert::BACKGROUND))
        });
        let ways = coded.class.map(|class| self.classes[class]).into_iter().chain(by_experts);
        log_sum(ways) + coded.log_share
    }

    /// Draws a value of the `column` that was last reached.
    pub(crate) fn draw(&self, column: &Column, rng: &mut Rng) -> f64 {
        column.draw(&self.classes, &self.experts, rng)
    }

    pub(crate) fn class_logs(&self) -> &[f64] {
        &self.classes
    }

    pub(crate) fn slot(&self, variable: usize) -> Slot {
        self.layout.slots[variable]
    }

    /// Gives column number `variable` its `value`.
    pub(crate) fn set(&mut self, variable: usize, column: &Column, value: f64) {
        let slot = self.slot(variable);
        self.squares += column.write(value, slot, |feature, value| self.features[feature] = value);
        self.numbers += usize::from(slot.is_number);
    }

    /// Gives a `variable` that is no column its standard `number` and its `class`.
    pub(crate) fn set_plain(&mut self, variable: usize, number: f64, class: usize) {
        let slot = self.slot(variable);
        slot.write(number, class, |feature, value| self.features[feature] = value);
        self.squares += number * number;
        self.numbers += usize::from(slot.is_number);
    }
}
