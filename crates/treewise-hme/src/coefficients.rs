//! A tree's parameters in the user's units.

use std::fmt;

use crate::information::MOST_PARAMETERS;
use crate::node::Nodes;
use crate::scaling::{Axis, Scaling};
use crate::tree::Vertex;
use crate::{Family, Gates, Hme};

/// What a coefficient stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Term {
    /// The linear predictor where all inputs are zero.
    Intercept,
    /// The slope in this column of the inputs.
    Input(usize),
    /// A Gaussian expert's standard deviation.
    Deviation,
    /// The correlation of a Gaussian expert's noise with that of this earlier target.
    Correlation(usize),
    /// A gamma expert's shape.
    Shape,
    /// Under Bayes' gates, the mean of this column of the inputs at an expert.
    InputMean(usize),
    /// Its standard deviation there.
    InputDeviation(usize),
}

/// One estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coefficient {
    /// Its node, as a place in [`Hme::nodes`].
    pub node: usize,
    /// The target that it predicts, the class whose log odds against class 0 it adds to, or at a
    /// gate the child whose log odds against the first child it adds to. All count from 0.
    pub output: usize,
    /// At a Markov tree's gate, the child that was chosen in the row before, from 0.
    pub previous: Option<usize>,
    /// What it stands for.
    pub term: Term,
    /// Its value.
    pub estimate: f64,
    /// Its standard error, unless [`Hme::why_no_errors`] gives a reason.
    pub standard_error: Option<f64>,
}

/// Why a model has no standard errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum NoErrors {
    /// They were switched off.
    NotAsked,
    /// The model is an average of trees.
    Average,
    /// EM stopped short of a maximum.
    NotConverged,
    /// A variance is at its floor.
    AtFloor,
    /// The likelihood is flat in some direction.
    Singular,
    /// The tree is too large.
    TooManyParameters,
    /// The nodes or the inference are of a kind that has none.
    Kind,
}

impl fmt::Display for NoErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAsked => f.write_str("they were not asked for"),
            Self::Average => f.write_str("the model is an average of trees; fit one tree"),
            Self::NotConverged => f.write_str("EM stopped short of a maximum; let it converge"),
            Self::AtFloor => f.write_str("a variance is at its floor; use fewer experts"),
            Self::Singular => f.write_str(
                "the likelihood is flat in some direction; use fewer experts or inputs, or a ridge",
            ),
            Self::Kind => f.write_str("they need linear gates and experts with covariances of their own, and exact inference"),
            Self::TooManyParameters => {
                write!(f, "the tree has over {MOST_PARAMETERS} parameters; fit a smaller one")
            }
        }
    }
}

/// The estimates of one node, without its number or their errors. A network has none.
pub(crate) fn estimates(scaling: &Scaling, nodes: &Nodes, vertex: &Vertex) -> Vec<Coefficient> {
    let (children, kinds) = (vertex.children.len(), &scaling.kinds);
    let after = |previous: Option<usize>| {
        let own = previous.map_or(&vertex.parameters[..], |j| {
            nodes.chain(children).parameters_after(j, &vertex.parameters)
        });
        let each = linear_estimates(scaling, nodes, vertex.is_expert(), own).into_iter();
        each.map(move |(output, term, estimate)| Coefficient {
            node: 0,
            output,
            previous,
            term,
            estimate,
            standard_error: None,
        })
    };
    match children {
        0 if !nodes.is_linear => Vec::new(),
        2.. if kinds.units()[0].is_some() => Vec::new(),
        2.. if kinds.is_markov => (0..children).map(Some).flat_map(after).collect(),
        _ => after(None).collect(),
    }
}

/// The output, the term and the value of each.
fn linear_estimates(
    scaling: &Scaling,
    nodes: &Nodes,
    is_expert: bool,
    parameters: &[f64],
) -> Vec<(usize, Term, f64)> {
    let inputs = match scaling.kinds.gates {
        _ if is_expert => &scaling.expert_inputs[..],
        Gates::Bayes => &[],
        _ => &scaling.gate_inputs,
    };
    let size = if is_expert { nodes.coefficient_count() } else { parameters.len() };
    let mut all = Vec::new();
    for (k, row) in parameters[..size].chunks_exact(1 + inputs.len()).enumerate() {
        let (output, axis) = match scaling.family {
            Family::Gaussian if is_expert => (k, scaling.targets[k]),
            Family::Gamma | Family::Poisson if is_expert => {
                (k, Axis { centre: scaling.targets[0].scale.ln(), scale: 1.0 })
            }
            _ => (k + 1, Axis { centre: 0.0, scale: 1.0 }),
        };
        let slopes = inputs
            .iter()
            .zip(&row[1..])
            .map(|(&j, b)| (j, b * axis.scale / scaling.inputs[j].scale));
        let shift: f64 = slopes.clone().map(|(j, slope)| slope * scaling.inputs[j].centre).sum();
        all.push((output, Term::Intercept, axis.restore(row[0]) - shift));
        all.extend(slopes.map(|(j, slope)| (output, Term::Input(j), slope)));
    }
    if is_expert && scaling.family == Family::Gamma {
        all.push((0, Term::Shape, nodes.expert.noise(parameters).powi(-2)));
    }
    if is_expert && let Some(covariance) = nodes.expert.noise_covariance(parameters) {
        let deviation = |a: usize| covariance[(a, a)].sqrt();
        for a in 0..covariance.rows() {
            all.push((a, Term::Deviation, deviation(a) * scaling.targets[a].scale));
            all.extend((0..a).map(|b| {
                (a, Term::Correlation(b), covariance[(a, b)] / deviation(a) / deviation(b))
            }));
        }
    }
    if let Some((means, covariance)) =
        is_expert.then(|| nodes.expert.input_density(parameters)).flatten()
    {
        for (k, &j) in scaling.gate_inputs.iter().enumerate() {
            all.push((0, Term::InputMean(j), scaling.inputs[j].restore(means[k])));
            all.push((
                0,
                Term::InputDeviation(j),
                scaling.inputs[j].scale * covariance[(k, k)].sqrt(),
            ));
        }
    }
    all
}

impl Hme {
    /// Every node's estimates, in the user's units. Constant inputs and networks have none.
    ///
    /// Standard errors come from the curvature of the whole mixture's log-likelihood, plus the log
    /// prior's under a ridge. They take the tree's shape as given.
    pub fn coefficients(&self) -> Vec<Coefficient> {
        let (nodes, mut errors) = (self.scaling.nodes(), self.errors.iter().flatten().copied());
        let vertices = self.members.iter().flat_map(|member| &member.tree.0).enumerate();
        let each = vertices.flat_map(|(node, v)| {
            estimates(&self.scaling, &nodes, v).into_iter().map(move |e| (node, e))
        });
        each.map(|(node, own)| Coefficient { node, standard_error: errors.next(), ..own }).collect()
    }

    /// Why the coefficients have no standard errors, if they have none.
    pub fn why_no_errors(&self) -> Option<NoErrors> {
        self.errors.as_ref().err().copied()
    }
}
