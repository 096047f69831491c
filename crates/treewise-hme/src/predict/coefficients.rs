//! A tree's parameters in the user's units.

use crate::base::axis::Axis;
use crate::base::probability::logarithms;
use crate::base::summary::NoErrors;
use crate::base::term::Term;
use crate::data::scaling::Scaling;
use crate::engine::node_set::Nodes;
use crate::engine::tree::Vertex;
use crate::family::description::NoiseRole;
use crate::nodes::kinds::Gates;
use crate::nodes::traits::Expert;
use crate::predict::model::Hme;
use crate::predict::wald::Wald;

/// One estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coefficient {
    /// Its node, as a place in [`Hme::nodes`].
    pub node: usize,
    /// At an expert, the target that it belongs to.
    pub target: usize,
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
    /// The ends of its 95% Wald interval, if it has a standard error.
    pub interval: Option<[f64; 2]>,
    /// The two-sided p-value of the same test against zero, if zero is a value that it can take.
    pub p_value: Option<f64>,
}

/// The estimates of one node, as they are found.
struct Estimates<'a> {
    scaling: &'a Scaling,
    all: Vec<Coefficient>,
    /// What the next estimates get in the fields of these names.
    target: usize,
    previous: Option<usize>,
}

impl Estimates<'_> {
    fn push(&mut self, output: usize, term: Term, estimate: f64) {
        let Self { target, previous, .. } = *self;
        self.all.push(Coefficient {
            node: 0,
            target,
            output,
            previous,
            term,
            estimate,
            standard_error: None,
            interval: None,
            p_value: None,
        });
    }

    /// The intercept and the slopes of a `row` of coefficients, for a predictor in units of `axis`.
    fn restored(&self, row: &[f64], inputs: &[usize], axis: Axis) -> (f64, Vec<(usize, f64)>) {
        let axes = &self.scaling.inputs;
        let slopes: Vec<_> = inputs
            .iter()
            .zip(&row[1..])
            .map(|(&j, b)| (j, b * axis.scale / axes[j].scale))
            .collect();
        let shift: f64 = slopes.iter().map(|&(j, slope)| slope * axes[j].centre).sum();
        (axis.restore(row[0]) - shift, slopes)
    }

    fn push_row(&mut self, output: usize, row: &[f64], inputs: &[usize], axis: Axis) {
        let (intercept, slopes) = self.restored(row, inputs, axis);
        self.push(output, Term::Intercept, intercept);
        slopes.into_iter().for_each(|(j, slope)| self.push(output, Term::Input(j), slope));
    }

    /// Classes and children are measured against the first.
    fn push_log_odds(&mut self, rows: &[f64], inputs: &[usize]) {
        for (k, row) in rows.chunks_exact(1 + inputs.len()).enumerate() {
            self.push_row(k + 1, row, inputs, Axis::PLAIN);
        }
    }

    /// Adds the coefficients of the present target, which begin `rows`. Returns the later ones.
    fn push_target<'r>(
        &mut self,
        expert: &dyn Expert,
        parameters: &[f64],
        rows: &'r [f64],
    ) -> &'r [f64] {
        let (scaling, target) = (self.scaling, self.target);
        let (family, inputs, cuts) =
            (scaling.description(target), &scaling.expert_inputs, expert.cuts(parameters, target));
        let outputs = if cuts.is_empty() { scaling.classes_of(target).max(2) - 1 } else { 1 };
        let (rows, later) = rows.split_at(outputs * (1 + inputs.len()));
        if !cuts.is_empty() {
            let (intercept, slopes) = self.restored(rows, inputs, Axis::PLAIN);
            cuts.iter()
                .enumerate()
                .for_each(|(class, cut)| self.push(class, Term::Threshold, cut - intercept));
            slopes.into_iter().for_each(|(j, slope)| self.push(0, Term::Input(j), slope));
        } else if scaling.is_item(target) {
            logarithms(rows)
                .enumerate()
                .for_each(|(class, log)| self.push(class, Term::Probability, log.exp()));
        } else if family.support.has_classes() {
            self.push_log_odds(rows, inputs);
        } else {
            self.push_row(target, rows, inputs, family.link.axis(scaling.targets[target]));
        }
        for (k, parameter) in family.noise_parameters().iter().enumerate() {
            let unit = match parameter.role {
                NoiseRole::Scale => family.link.axis(scaling.targets[target]).scale,
                NoiseRole::Shape { .. } => 1.0,
            };
            self.push(
                target,
                parameter.term,
                unit * expert.marginal(parameters, target, 0.0).noise[k],
            );
        }
        later
    }

    fn push_expert(&mut self, expert: &dyn Expert, parameters: &[f64]) {
        let (scaling, mut rows) = (self.scaling, parameters);
        for target in 0..scaling.modelled().len() {
            self.target = target;
            rows = self.push_target(expert, parameters, rows);
        }
        if let Some(covariance) = expert.noise_covariance(parameters) {
            let deviation = |a: usize| covariance[(a, a)].sqrt();
            for a in 0..covariance.rows() {
                self.target = a;
                self.push(a, Term::Deviation, deviation(a) * scaling.targets[a].scale);
                (0..a).for_each(|b| {
                    self.push(
                        a,
                        Term::Correlation(b),
                        covariance[(a, b)] / deviation(a) / deviation(b),
                    )
                });
            }
        }
        self.target = 0;
        if let Some(gate) = expert.zero_gate() {
            let (intercept, slopes) =
                self.restored(&parameters[gate.places.clone()], &scaling.gate_inputs, Axis::PLAIN);
            self.push(0, Term::ZeroIntercept, intercept);
            slopes.into_iter().for_each(|(j, slope)| self.push(0, Term::ZeroInput(j), slope));
        }
        if let Some((means, covariance)) = expert.input_density(parameters) {
            for (k, &j) in scaling.gate_inputs.iter().enumerate() {
                self.push(0, Term::InputMean(j), scaling.inputs[j].restore(means[k]));
                self.push(
                    0,
                    Term::InputDeviation(j),
                    scaling.inputs[j].scale * covariance[(k, k)].sqrt(),
                );
            }
        }
    }
}

/// The estimates of one node, without its number or their errors. A network has none.
pub(crate) fn estimates(scaling: &Scaling, nodes: &Nodes, vertex: &Vertex) -> Vec<Coefficient> {
    let (children, kinds) = (vertex.children.len(), &scaling.kinds);
    let mut found = Estimates { scaling, all: Vec::new(), target: 0, previous: None };
    let inputs = if kinds.gates == Gates::Bayes { &[] } else { &scaling.gate_inputs[..] };
    match children {
        0 if nodes.is_linear => found.push_expert(&*nodes.expert, &vertex.parameters),
        0 => {}
        _ if kinds.gate_units().is_some() => {}
        _ if kinds.is_markov => (0..children).for_each(|previous| {
            found.previous = Some(previous);
            found.push_log_odds(
                &nodes.chain(children).parameters_after(previous, &vertex.parameters),
                inputs,
            );
        }),
        _ => found.push_log_odds(&vertex.parameters, inputs),
    }
    found.all
}

/// How many of a node's first parameters bear linearly on its [`estimates`].
pub(crate) fn linear_parameter_count(scaling: &Scaling, nodes: &Nodes, vertex: &Vertex) -> usize {
    match vertex.is_expert() {
        true if (0..scaling.targets.len()).any(|j| scaling.is_item(j)) => 0,
        true => nodes.coefficient_count(),
        false => vertex.parameters.len(),
    }
}

impl Hme {
    /// Every node's estimates, in the user's units. Constant inputs and networks have none. Each
    /// expert lists the estimates that it shares with the others.
    ///
    /// Standard errors come from the curvature of the whole mixture's log-likelihood, plus the log
    /// prior's under a ridge. The errors take the tree's shape as given.
    pub fn coefficients(&self) -> Vec<Coefficient> {
        let (nodes, mut errors) = (self.scaling.nodes(), self.errors.iter().flatten().copied());
        let vertices = self.members.iter().flat_map(|member| &member.tree.0).enumerate();
        let each = vertices.flat_map(|(node, v)| {
            estimates(&self.scaling, &nodes, v).into_iter().map(move |e| (node, e))
        });
        let wald = Wald::of(self);
        each.map(|(node, coefficient)| {
            wald.completed(Coefficient { node, standard_error: errors.next(), ..coefficient })
        })
        .collect()
    }

    /// Why the coefficients have no standard errors, if they have none.
    pub fn why_no_errors(&self) -> Option<NoErrors> {
        self.errors.as_ref().err().copied()
    }
}
