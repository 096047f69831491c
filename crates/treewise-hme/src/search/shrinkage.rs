//! The priors of new nodes.

use std::ops::Range;
use std::sync::Arc;

use crate::engine::node_set::Nodes;
use crate::engine::problem::Problem;
use crate::nodes::traits::Prior;

/// One tree's ridge, unless the user sets it.
pub(crate) const USUAL_RIDGE: f64 = 0.1;
/// The rows that the pooled variance is worth to each expert of one tree.
const SPREAD_ROWS: f64 = 2.0;
/// An intercept's precision, over a slope's. This precision only keeps the intercept finite.
const INTERCEPT: f64 = 1e-3;
/// The precision of an intercept about its parent's.
const INHERITED_INTERCEPT: f64 = 0.01;
/// Keeps some ridge on an input that is constant in a parent's rows.
const LEAST_VARIANCE: f64 = 0.002;

/// How a tree's nodes are shrunk.
#[derive(Clone, Debug)]
pub(crate) enum Shrinkage {
    /// Slopes go towards zero, and every expert has this prior.
    Common { ridge: f64, expert: Arc<Prior> },
    /// An expert goes towards the one that it was split from.
    Inherited(Strengths),
}

/// The strengths of priors, for inputs that are standardised within the rows of the parent.
#[derive(Clone, Debug)]
pub(crate) struct Strengths {
    pub(crate) gate: f64,
    /// In rows of the parent's noise.
    pub(crate) expert: f64,
    pub(crate) spread: f64,
    /// A factor on the ridge of each input of the gates, and of the experts.
    pub(crate) factors: [Vec<f64>; 2],
}

fn ridges(strength: f64, factors: impl Iterator<Item = f64>) -> Vec<f64> {
    [INTERCEPT * strength.min(1.0)]
        .into_iter()
        .chain(factors.map(|factor| strength * factor))
        .collect()
}

fn even(strength: f64, columns: &Range<usize>) -> Vec<f64> {
    ridges(strength, columns.clone().skip(1).map(|_| 1.0))
}

impl Shrinkage {
    /// A ridge towards zero, and towards the intercepts and the spread of `centre`.
    pub(crate) fn common(nodes: &Nodes, ridge: f64, mut centre: Vec<f64>) -> Self {
        let rows = centre[..nodes.coefficient_count()].chunks_exact_mut(nodes.layout.expert.len());
        rows.for_each(|row| row[1..].fill(0.0));
        let spread = if ridge > 0.0 { SPREAD_ROWS } else { 0.0 };
        let mut ridges = even(ridge, &nodes.layout.expert);
        if nodes.expert.zero_gate().is_some() {
            let slopes = centre.len() + 1 - nodes.layout.gate.len()..;
            centre[slopes].fill(0.0);
            ridges.extend(even(ridge, &nodes.layout.gate));
        }
        let expert = Prior { centre, ridge: ridges, spread };
        Self::Common { ridge, expert: Arc::new(expert) }
    }

    /// The ridge of a gate, and the prior of its experts, that replace `parent` in `problem`.
    pub(crate) fn below(&self, problem: Problem<'_>, parent: &[f64]) -> (Vec<f64>, Arc<Prior>) {
        let (nodes, layout) = (problem.nodes, &problem.nodes.layout);
        let strengths = match self {
            Self::Common { ridge, expert } => return (even(*ridge, &layout.gate), expert.clone()),
            Self::Inherited(strengths) => strengths,
        };
        let variance = |column: usize| {
            let mean = problem.weights.mean(problem.data.column(column));
            problem.weights.mean(problem.data.column(column).map(|value| (value - mean).powi(2)))
        };
        let local = |strength: f64, columns: &Range<usize>, factors: &[f64]| {
            ridges(
                strength,
                columns
                    .clone()
                    .skip(1)
                    .zip(factors)
                    .map(|(j, f)| f * (variance(j) + LEAST_VARIANCE)),
            )
        };
        let strength = strengths.expert / nodes.expert.noise(parent).powi(2);
        let mut ridge = local(strength, &layout.expert, &strengths.factors[1]);
        ridge[0] = INHERITED_INTERCEPT;
        if nodes.expert.zero_gate().is_some() {
            ridge.extend(local(strengths.expert, &layout.gate, &strengths.factors[0]));
            ridge[layout.expert.len()] = INHERITED_INTERCEPT;
        }
        let expert = Prior { centre: parent.to_vec(), ridge, spread: strengths.spread };
        (local(strengths.gate, &layout.gate, &strengths.factors[0]), Arc::new(expert))
    }
}

/// The prior of a gate of this many children.
pub(crate) fn gate_prior(ridge: &[f64], children: usize) -> Arc<Prior> {
    let centre = vec![0.0; ridge.len() * (children - 1)];
    Arc::new(Prior { centre, ridge: ridge.to_vec(), spread: 0.0 })
}
