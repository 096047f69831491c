//! The shape and the parameters of one tree.

use std::ops::Range;
use std::sync::Arc;

use treewise_core::internal::SortByNumber;

use crate::engine::node_set::Nodes;
use crate::nodes::traits::{Node, Prior};

/// No fit gives a larger parameter, and none this small can overflow a prediction.
pub(crate) const LARGEST_PARAMETER: f64 = 1e30;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Vertex {
    /// Empty for an expert.
    pub(crate) children: Range<usize>,
    pub(crate) parameters: Vec<f64>,
    pub(crate) prior: Arc<Prior>,
}

impl Vertex {
    pub(crate) fn expert(parameters: Vec<f64>, prior: Arc<Prior>) -> Self {
        Self { children: 0..0, parameters, prior }
    }

    pub(crate) fn is_expert(&self) -> bool {
        self.children.is_empty()
    }

    pub(crate) fn node<'a>(&self, nodes: &'a Nodes) -> &'a dyn Node {
        nodes.with_children(self.children.len())
    }
}

/// The root comes first, and a parent before its children.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tree(pub(crate) Vec<Vertex>);

impl Tree {
    /// One gate over experts.
    pub(crate) fn flat(gate: Vec<f64>, prior: Arc<Prior>, experts: Vec<Vertex>) -> Self {
        if experts.len() == 1 {
            return Self(experts);
        }
        let root = Vertex { children: 1..1 + experts.len(), parameters: gate, prior };
        Self([root].into_iter().chain(experts).collect())
    }

    pub(crate) fn experts(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        (0..self.0.len()).filter(|&at| self.0[at].is_expert())
    }

    pub(crate) fn gates(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        (0..self.0.len()).filter(|&at| !self.0[at].is_expert())
    }

    /// Sets each gate's value to the sum of its children's.
    pub(crate) fn sum_upwards(&self, values: &mut [f64]) {
        self.gates()
            .rev()
            .for_each(|at| values[at] = values[self.0[at].children.clone()].iter().sum());
    }

    /// The expert that the gates lead to, if each takes its child among these `choices`.
    pub(crate) fn expert_chosen_by(&self, choices: &[usize]) -> usize {
        let next = |&at: &usize| self.0[at].children.clone().nth(choices[at]);
        std::iter::successors(Some(0), next).last().unwrap_or(0)
    }

    pub(crate) fn parents(&self) -> Vec<Option<usize>> {
        let mut parents = vec![None; self.0.len()];
        for (at, vertex) in self.0.iter().enumerate() {
            parents[vertex.children.clone()].fill(Some(at));
        }
        parents
    }

    pub(crate) fn parameters(&self) -> impl Iterator<Item = &f64> {
        self.0.iter().flat_map(|vertex| &vertex.parameters)
    }

    pub(crate) fn parameters_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        self.0.iter_mut().flat_map(|vertex| &mut vertex.parameters)
    }

    pub(crate) fn parameter_count(&self) -> usize {
        self.0.iter().map(|vertex| vertex.parameters.len()).sum()
    }

    /// Puts `branch` in the place of an expert. No other node changes its number.
    pub(crate) fn graft(&mut self, expert: usize, branch: Self) {
        let shift = self.0.len() - 1;
        for (at, mut vertex) in branch.0.into_iter().enumerate() {
            if !vertex.is_expert() {
                vertex.children = vertex.children.start + shift..vertex.children.end + shift;
            }
            if at == 0 { self.0[expert] = vertex } else { self.0.push(vertex) }
        }
    }

    /// Numbers the nodes level by level, each gate's children in order of falling `shares`.
    /// Nodes that the root does not reach are dropped.
    pub(crate) fn ordered(&self, nodes: &Nodes, shares: &[f64]) -> Self {
        self.ordered_with_places(nodes, shares).0
    }

    /// As [`Self::ordered`], and also returns the number that each node had.
    pub(crate) fn ordered_with_places(&self, nodes: &Nodes, shares: &[f64]) -> (Self, Vec<usize>) {
        let (mut order, mut vertices) = (vec![0], Vec::new());
        while let Some(&at) = order.get(vertices.len()) {
            let mut vertex = self.0[at].clone();
            if !vertex.is_expert() {
                let mut children: Vec<usize> = vertex.children.clone().collect();
                children.sort_falling(|&k| shares[k]);
                let places: Vec<usize> =
                    children.iter().map(|child| child - vertex.children.start).collect();
                vertex.parameters = vertex.node(nodes).reordered(&vertex.parameters, &places);
                vertex.children = order.len()..order.len() + children.len();
                order.extend(children);
            }
            vertices.push(vertex);
        }
        (Self(vertices), order)
    }
}

/// A gate's row of coefficients for every child, the first included.
pub(crate) fn gate_scores(gate: &Vertex) -> Vec<Vec<f64>> {
    let width = gate.parameters.len() / (gate.children.len() - 1);
    let others = gate.parameters.chunks_exact(width).map(<[f64]>::to_vec);
    [vec![0.0; width]].into_iter().chain(others).collect()
}

/// The parameters of the gate with these rows of coefficients.
pub(crate) fn gate_parameters(scores: &[Vec<f64>]) -> Vec<f64> {
    scores[1..].iter().flat_map(|row| row.iter().zip(&scores[0]).map(|(a, b)| a - b)).collect()
}
