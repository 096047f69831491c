//! The saved form of an [`Hme`], a [`MarkovTree`] or a [`Mixture`]. A released version never
//! changes.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use treewise_core::internal::{ReportRecord, Version};
use treewise_linalg::Matrix;

use crate::base::axis::{Axis, FARTHEST};
use crate::base::covariance::Covariance;
use crate::base::summary::{NoErrors, Optimum, Score, SizeTest, Summary};
use crate::data::derived::Derivation;
use crate::data::input_mixture::InputMixture;
use crate::data::scaling::Scaling;
use crate::data::structure::Structure;
use crate::data::warning::Warning;
use crate::engine::node_set::{MOST_CHILDREN, MOST_STATES, Nodes};
use crate::engine::tree::{LARGEST_PARAMETER, Tree, Vertex};
use crate::family::Family;
use crate::nodes::kinds::{Experts, Gates, Kinds};
use crate::predict::markov_tree::MarkovTree;
use crate::predict::mixture::Mixture;
use crate::predict::model::{Hme, Member};

/// Nodes are in the order of [`Hme::nodes`], and parameters act on standardised columns.
#[derive(Serialize, Deserialize)]
struct TreeRecord {
    weight: f64,
    children: Vec<usize>,
    shares: Vec<f64>,
    parameters: Vec<Vec<f64>>,
}

/// One Gaussian of the standardised inputs that nodes read, and then of any Gaussian targets.
#[derive(Serialize, Deserialize, PartialEq)]
struct ComponentRecord {
    weight: f64,
    mean: Vec<f64>,
    /// Row by row.
    covariance: Vec<f64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn input_mixture_of(
    parts: Vec<ComponentRecord>,
    scaling: &Scaling,
) -> Result<Option<InputMixture>, &'static str> {
    const FAULT: &str = "the mixture of the inputs does not suit them";
    if parts.is_empty() {
        return Ok(None);
    }
    let columns = scaling.filled_columns();
    let (inputs, targets) = (columns.inputs.len(), columns.targets.len());
    let (width, weights) = (inputs + targets, parts.iter().map(|part| part.weight).collect());
    let is_sound = |part: &ComponentRecord| {
        (0.0..=1.0).contains(&part.weight)
            && part.mean.len() == width
            && part.mean.iter().chain(&part.covariance).all(|v| v.abs() < LARGEST_PARAMETER)
    };
    ensure(inputs > 0 && parts.iter().all(is_sound), FAULT)?;
    let means = Matrix::from_fn(parts.len(), width, |k, j| parts[k].mean[j]);
    let covariances = parts
        .into_iter()
        .map(|part| Matrix::from_vec(part.covariance, width, width).or(Err(FAULT)));
    Ok(Some(InputMixture { weights, means, covariances: covariances.collect::<Result<_, _>>()? }))
}

/// Experts, parameters, log-likelihood and rows.
type ScoreRecord = (usize, usize, f64, f64);

#[derive(Serialize, Deserialize)]
struct Record {
    version: Version<1>,
    family: Family,
    classes: usize,
    covariance: Covariance,
    /// The centre and the scale of each.
    inputs: Vec<(f64, f64)>,
    targets: Vec<(f64, f64)>,
    gate_inputs: Vec<usize>,
    expert_inputs: Vec<usize>,
    has_offsets: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    gates: Gates,
    #[serde(default, skip_serializing_if = "is_default")]
    experts: Experts,
    #[serde(default, skip_serializing_if = "is_default")]
    is_markov: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    is_stationary: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    structure: Structure,
    #[serde(default, skip_serializing_if = "is_default")]
    takes_gaps: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    input_mixture: Vec<ComponentRecord>,
    /// Each input whose standardised values are held within a range, with the ends of the range.
    #[serde(default, skip_serializing_if = "is_default")]
    input_limits: Vec<(usize, f64, f64)>,
    /// In a stacked model, how the inputs above come from the user's.
    #[serde(default, skip_serializing_if = "is_default")]
    derivation: Option<Derivation>,
    trees: Vec<TreeRecord>,
    score: ScoreRecord,
    effective_parameters: Option<f64>,
    sizes: Vec<ScoreRecord>,
    /// That of the score, and then those of the sizes.
    #[serde(default, skip_serializing_if = "is_default")]
    entropies: Vec<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    tests: Vec<SizeTest>,
    /// The objective, the log-likelihood, the starts, and whether a variance is at its floor.
    optima: Vec<(f64, f64, usize, bool)>,
    standard_errors: Result<Vec<f64>, NoErrors>,
    calibration: Vec<Vec<f64>>,
    report: ReportRecord<Warning>,
}

fn ensure(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(fault)
}

impl TreeRecord {
    fn into_member(self, nodes: &Nodes, widest: usize) -> Result<Member, &'static str> {
        let count = self.children.len();
        ensure(
            [self.shares.len(), self.parameters.len()] == [count; 2],
            "a tree's lists differ in length",
        )?;
        let (mut vertices, mut next) = (Vec::new(), 1);
        for (at, (children, parameters)) in
            self.children.into_iter().zip(self.parameters).enumerate()
        {
            ensure(at < next && children != 1 && children <= widest, "the nodes form no tree")?;
            let fits = parameters.len() == nodes.with_children(children).parameter_count();
            ensure(
                fits && parameters.iter().all(|v| v.abs() < LARGEST_PARAMETER),
                "a node's parameters do not suit it",
            )?;
            let range = if children == 0 { 0..0 } else { next..next + children };
            vertices.push(Vertex { children: range, parameters, prior: Arc::default() });
            next += children;
        }
        ensure(next == count && self.weight > 0.0, "the nodes form no tree, or it has no weight")?;
        Ok(Member { weight: self.weight, tree: Tree(vertices), shares: self.shares })
    }
}

fn check_scaling(scaling: &Scaling) -> Result<(), &'static str> {
    let is_valid = |axis: &Axis| axis.scale == 0.0 || (1e-300..1e300).contains(&axis.scale);
    ensure(scaling.inputs.iter().chain(&scaling.targets).all(is_valid), "a scale is out of range")?;
    let varies = |&j: &usize| scaling.inputs.get(j).is_some_and(|axis| axis.scale > 0.0);
    ensure(
        scaling.gate_inputs.iter().chain(&scaling.expert_inputs).all(varies),
        "a node's input is unknown",
    )?;
    let suits_trees = |derivation: &Arc<Derivation>| {
        derivation.stack.is_sound()
            && derivation.width() == scaling.inputs.len()
            && derivation.passed.iter().all(|passed| passed.column < scaling.given_inputs())
            && scaling.kinds.is_plain()
            && !scaling.structure.has_subjects
    };
    ensure(scaling.derivation.iter().all(suits_trees), "the stack does not suit the trees")?;
    let (structure, targets, family) =
        (&scaling.structure, scaling.targets.len(), scaling.description(0));
    let is_counted =
        |j: usize| scaling.description(j).support.class_counts().contains(&scaling.classes_of(j));
    let listed = if structure.is_separate() { targets } else { 0 };
    let suits = [structure.families.len(), structure.classes.len()] == [listed; 2]
        && (!structure.is_separate()
            || (scaling.classes == 0 && scaling.modelled().len() == targets))
        && (0..targets).all(is_counted)
        && structure.check(scaling.family, targets).is_ok()
        && (family.has_covariance()
            || ((targets == 1 || structure.is_separate())
                && scaling.covariance == Covariance::Full));
    let is_sized = !scaling.modelled().is_empty() && scaling.check_size().is_ok();

    ensure(suits && is_sized, "the targets do not suit the family")
}

impl Record {
    fn into_model(self) -> Result<Hme, &'static str> {
        let axes = |axes: Vec<(f64, f64)>| {
            axes.into_iter().map(|(centre, scale)| Axis::new(centre, scale)).collect()
        };
        let mut scaling = Scaling {
            family: self.family,
            classes: self.classes,
            covariance: self.covariance,
            inputs: axes(self.inputs),
            targets: axes(self.targets),
            gate_inputs: self.gate_inputs,
            expert_inputs: self.expert_inputs,
            has_offsets: self.has_offsets,
            kinds: Kinds {
                gates: self.gates,
                experts: self.experts,
                is_markov: self.is_markov,
                is_stationary: self.is_stationary,
                custom: None,
            },
            structure: self.structure,
            takes_gaps: self.takes_gaps,
            derivation: self.derivation.map(Arc::new),
        };
        for (column, least, most) in self.input_limits {
            let axis = scaling.inputs.get_mut(column).ok_or("a limited input is unknown")?;
            ensure(
                -FARTHEST <= least && least < most && most <= FARTHEST,
                "an input's limits are out of order",
            )?;
            (axis.least, axis.most) = (least, most);
        }
        check_scaling(&scaling)?;
        let (nodes, input_mixture) =
            (scaling.nodes(), input_mixture_of(self.input_mixture, &scaling)?);
        let members = self
            .trees
            .into_iter()
            .map(|tree| {
                tree.into_member(&nodes, if self.is_markov { MOST_STATES } else { MOST_CHILDREN })
            })
            .collect::<Result<Vec<_>, _>>()?;
        let total: f64 = members.iter().map(|member| member.weight).sum();
        ensure((total - 1.0).abs() < 1e-9, "the trees' weights do not sum to one")?;
        let is_sorted =
            |tails: &Vec<f64>| tails.is_sorted() && tails.iter().all(|t| (0.0..=0.5).contains(t));
        let is_whole = [0, scaling.targets.len()].contains(&self.calibration.len());
        ensure(
            is_whole && self.calibration.iter().all(is_sorted),
            "the calibration is out of order",
        )?;
        let mut entropies = self.entropies.into_iter();
        let mut score = |(experts, parameters, log_likelihood, rows)| Score {
            experts,
            parameters,
            log_likelihood,
            rows,
            entropy: entropies.next(),
        };
        let optimum = |(objective, log_likelihood, starts, is_at_floor)| Optimum {
            objective,
            log_likelihood,
            starts,
            is_at_floor,
        };
        let summary = Summary {
            score: score(self.score),
            effective_parameters: self.effective_parameters,
            sizes: self.sizes.into_iter().map(score).collect(),
            optima: self.optima.into_iter().map(optimum).collect(),
            tests: self.tests,
        };
        let (errors, calibration, report) =
            (self.standard_errors, self.calibration, self.report.into());
        Ok(Hme { scaling, input_mixture, members, summary, errors, calibration, report })
    }
}

fn components(input_mixture: &InputMixture) -> impl Iterator<Item = ComponentRecord> {
    input_mixture.weights.iter().zip(&input_mixture.covariances).enumerate().map(
        |(k, (&weight, covariance))| ComponentRecord {
            weight,
            mean: input_mixture.means.row(k).to_vec(),
            covariance: covariance.as_slice().to_vec(),
        },
    )
}

/// A tree that predicts its targets, and is a Markov tree or not.
fn load<'de, D: Deserializer<'de>>(deserializer: D, is_markov: bool) -> Result<Hme, D::Error> {
    let model = Record::deserialize(deserializer)?.into_model().map_err(D::Error::custom)?;
    let is_whole = model.scaling.modelled().len() == model.targets()
        && model.errors.iter().all(|errors| errors.len() == model.coefficients().len());
    let is_as_asked =
        model.scaling.kinds.is_markov == is_markov && (!is_markov || model.trees() == 1);
    ensure(is_whole, "a target or a standard error is lost").map_err(D::Error::custom)?;
    ensure(is_as_asked, "it is another kind of tree").map_err(D::Error::custom).map(|()| model)
}

impl Serialize for MarkovTree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for MarkovTree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        load(deserializer, true).map(Self)
    }
}

impl Serialize for Hme {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (scaling, summary) = (&self.scaling, &self.summary);
        let axes = |axes: &[Axis]| axes.iter().map(|axis| (axis.centre, axis.scale)).collect();
        let score = |s: &Score| (s.experts, s.parameters, s.log_likelihood, s.rows);
        let tree = |Member { weight, tree, shares }: &Member| TreeRecord {
            weight: *weight,
            children: tree.0.iter().map(|vertex| vertex.children.len()).collect(),
            shares: shares.clone(),
            parameters: tree.0.iter().map(|vertex| vertex.parameters.clone()).collect(),
        };
        let limited = scaling.inputs.iter().enumerate().filter(|(_, axis)| axis.is_limited());
        let record = Record {
            version: Version,
            family: scaling.family,
            classes: scaling.classes,
            covariance: scaling.covariance,
            inputs: axes(&scaling.inputs),
            targets: axes(&scaling.targets),
            gate_inputs: scaling.gate_inputs.clone(),
            expert_inputs: scaling.expert_inputs.clone(),
            has_offsets: scaling.has_offsets,
            gates: scaling.kinds.gates,
            experts: scaling.kinds.experts,
            is_markov: scaling.kinds.is_markov,
            is_stationary: scaling.kinds.is_stationary,
            structure: scaling.structure.clone(),
            entropies: [&summary.score]
                .into_iter()
                .chain(&summary.sizes)
                .map_while(|score| score.entropy)
                .collect(),
            tests: summary.tests.clone(),
            takes_gaps: scaling.takes_gaps,
            input_mixture: self.input_mixture.iter().flat_map(components).collect(),
            input_limits: limited.map(|(column, axis)| (column, axis.least, axis.most)).collect(),
            derivation: scaling.derivation.as_deref().cloned(),
            trees: self.members.iter().map(tree).collect(),
            score: score(&summary.score),
            effective_parameters: summary.effective_parameters,
            sizes: summary.sizes.iter().map(score).collect(),
            optima: summary
                .optima
                .iter()
                .map(|o| (o.objective, o.log_likelihood, o.starts, o.is_at_floor))
                .collect(),
            standard_errors: self.errors.clone(),
            calibration: self.calibration.clone(),
            report: self.report.clone().into(),
        };
        record.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Hme {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        load(deserializer, false)
    }
}

impl Serialize for Mixture {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Mixture {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let model = Record::deserialize(deserializer)?.into_model().map_err(D::Error::custom)?;
        let is_flat =
            model.trees() == 1 && model.members[0].tree.0[1..].iter().all(Vertex::is_expert);
        let is_plain = model.family() == Family::Gaussian
            && model.inputs() == 0
            && !model.has_offsets()
            && model.scaling.structure == Structure::default()
            && model.scaling.kinds.is_plain();
        (is_flat && is_plain)
            .then_some(Self(model))
            .ok_or_else(|| D::Error::custom("it is no Gaussian mixture"))
    }
}
