//! A tree's parameters in the user's units.

use crate::base::axis::Axis;
use crate::base::summary::NoErrors;
use crate::base::term::Term;
use crate::data::scaling::Scaling;
use crate::engine::node_set::Nodes;
use crate::engine::tree::Vertex;
use crate::family::description::NoiseRole;
use crate::nodes::kinds::Gates;
use crate::predict::model::Hme;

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

/// The estimates of one node, without its number or their errors. A network has none.
pub(crate) fn estimates(scaling: &Scaling, nodes: &Nodes, vertex: &Vertex) -> Vec<Coefficient> {
    let (children, kinds) = (vertex.children.len(), &scaling.kinds);
    let after = |previous: Option<usize>| {
        let parameters = previous.map_or(&vertex.parameters[..], |j| {
            nodes.chain(children).parameters_after(j, &vertex.parameters)
        });
        let each = linear_estimates(scaling, nodes, vertex.is_expert(), parameters).into_iter();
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
        2.. if kinds.gate_units().is_some() => Vec::new(),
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
    let (family, mut all) = (scaling.family.description(), Vec::new());
    for (k, row) in parameters[..size].chunks_exact(1 + inputs.len()).enumerate() {
        let (output, axis) = match is_expert && !scaling.family.has_classes() {
            true => (k, family.link.axis(scaling.targets[k])),
            // Classes and children are measured against the first.
            false => (k + 1, Axis::PLAIN),
        };
        let slopes = inputs
            .iter()
            .zip(&row[1..])
            .map(|(&j, b)| (j, b * axis.scale / scaling.inputs[j].scale));
        let shift: f64 = slopes.clone().map(|(j, slope)| slope * scaling.inputs[j].centre).sum();
        all.push((output, Term::Intercept, axis.restore(row[0]) - shift));
        all.extend(slopes.map(|(j, slope)| (output, Term::Input(j), slope)));
    }
    for (k, parameter) in family.noise_parameters().iter().enumerate().filter(|_| is_expert) {
        let unit = match parameter.role {
            NoiseRole::Scale => family.link.axis(scaling.targets[0]).scale,
            NoiseRole::Shape { .. } => 1.0,
        };
        all.push((0, parameter.term, unit * nodes.expert.marginal(parameters, 0, 0.0).noise[k]));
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
    /// prior's under a ridge. The errors take the tree's shape as given.
    pub fn coefficients(&self) -> Vec<Coefficient> {
        let (nodes, mut errors) = (self.scaling.nodes(), self.errors.iter().flatten().copied());
        let vertices = self.members.iter().flat_map(|member| &member.tree.0).enumerate();
        let each = vertices.flat_map(|(node, v)| {
            estimates(&self.scaling, &nodes, v).into_iter().map(move |e| (node, e))
        });
        each.map(|(node, coefficient)| Coefficient {
            node,
            standard_error: errors.next(),
            ..coefficient
        })
        .collect()
    }

    /// Why the coefficients have no standard errors, if they have none.
    pub fn why_no_errors(&self) -> Option<NoErrors> {
        self.errors.as_ref().err().copied()
    }
}
