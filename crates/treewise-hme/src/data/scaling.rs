//! Between the user's units and the standardised columns that nodes see.

use std::ops::Range;
use std::sync::Arc;

use treewise_core::Samples;
use treewise_linalg::internal::map_indices;

use crate::base::axis::Axis;
use crate::base::covariance::Covariance;
use crate::base::subjects::numbered;
use crate::data::derived::Derivation;
use crate::data::error::{HmeError, at_most, require};
use crate::data::observations::{Expected, Inputs, Observations};
use crate::data::resolution::resolution;
use crate::data::structure::Structure;
use crate::data::wild::{LeftOut, WildValues, kept_rows};
use crate::family::Family;
use crate::family::description::{Description, Support};
use crate::nodes::kinds::{Gates, Kinds};
use crate::nodes::network::step_width;
use crate::nodes::traits::TINY_FLOOR;

const MOST_TARGETS: usize = 512;
pub(crate) const MOST_CLASSES: usize = 256;
/// Newton's step takes the cube of a node's coefficients.
pub(crate) const MOST_COEFFICIENTS: usize = 4096;
const MOST_NETWORK_WEIGHTS: usize = 2048;
/// The highest floor, in units of the target. EM starts from a deviation of 1, which must be above it.
const MOST_FLOOR: f64 = 0.5;

impl Axis {
    fn measure(data: &Observations<'_>, value: impl Fn(usize) -> f64) -> Result<Self, HmeError> {
        let rows = || {
            (0..data.rows())
                .map(|i| (data.weight(i), value(i)))
                .filter(|row| row.0 > 0.0 && !row.1.is_nan())
        };
        let first = rows().next().map_or(0.0, |row| row.1);
        let (total, sum, widest) = rows().fold((0.0, 0.0, 0.0), |(total, sum, widest), (w, v)| {
            (total + w, sum + w * (v - first), f64::max(widest, (v - first).abs()))
        });
        if widest == 0.0 {
            return Ok(Self::new(first, 0.0));
        }
        let centre = first + sum / total;
        let scale = (rows().map(|(w, v)| w / total * (v - centre).powi(2)).sum::<f64>()).sqrt();
        (1e-150..1e150).contains(&scale).then_some(Self::new(centre, scale)).ok_or(HmeError::Scale)
    }

    /// The axis of an input, which holds any wild values back to the edge of the others.
    fn measure_limited(
        data: &Observations<'_>,
        value: impl Fn(usize) -> f64,
    ) -> Result<Self, HmeError> {
        let Some(wild) = WildValues::find(data, &value).filter(|wild| !wild.move_a_target(data))
        else {
            return Self::measure(data, value);
        };
        let (least, most) = wild.limits(&value).into_inner();
        let axis = Self::measure(data, |row| value(row).clamp(least, most))?;
        Ok(Self { least: axis.standardise(least), most: axis.standardise(most), ..axis })
    }
}

/// The options that decide what a model makes of the user's columns.
#[derive(Default)]
pub(crate) struct ColumnOptions<'a> {
    pub(crate) family: Family,
    pub(crate) covariance: Covariance,
    /// The inputs that the gates see, and that the experts see, unless they see all.
    pub(crate) gate_inputs: Option<&'a [usize]>,
    pub(crate) expert_inputs: Option<&'a [usize]>,
    pub(crate) kinds: Kinds,
    pub(crate) structure: Structure,
    pub(crate) takes_gaps: bool,
    /// Whether the fit is plain maximum likelihood, which takes wild values as they are.
    pub(crate) is_unshrunk: bool,
}

/// The inputs that some node reads, and the targets that are modelled together with those inputs.
pub(crate) struct FilledColumns {
    pub(crate) inputs: Vec<usize>,
    pub(crate) targets: Vec<usize>,
}

/// What measuring the user's rows found.
pub(crate) struct Measured {
    pub(crate) scaling: Scaling,
    pub(crate) left_out: Option<LeftOut>,
    /// The rows that stay in the fit, although the targets' axes ignore a wild value in each.
    pub(crate) far_rows: Vec<usize>,
}

/// What a model makes of the user's columns.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scaling {
    pub(crate) family: Family,
    /// Zero in a family without classes, and for several targets.
    pub(crate) classes: usize,
    pub(crate) covariance: Covariance,
    pub(crate) inputs: Vec<Axis>,
    pub(crate) targets: Vec<Axis>,
    pub(crate) gate_inputs: Vec<usize>,
    pub(crate) expert_inputs: Vec<usize>,
    pub(crate) has_offsets: bool,
    pub(crate) kinds: Kinds,
    pub(crate) structure: Structure,
    /// Whether NaN stands for a missing value.
    pub(crate) takes_gaps: bool,
    /// In a stacked model, how the `inputs` above come from the user's.
    pub(crate) derivation: Option<Arc<Derivation>>,
}

pub(crate) fn varying(axes: &[Axis], chosen: Option<&[usize]>) -> Vec<usize> {
    let is_chosen = |j: &usize| chosen.is_none_or(|chosen| chosen.contains(j));
    (0..axes.len()).filter(|&j| axes[j].scale > 0.0).filter(is_chosen).collect()
}

impl Scaling {
    /// Checks and measures `data`.
    pub(crate) fn measure(
        data: &Observations<'_>,
        options: ColumnOptions<'_>,
    ) -> Result<Measured, HmeError> {
        let ColumnOptions { family, covariance, kinds, takes_gaps, .. } = options;
        let chosen = [options.gate_inputs, options.expert_inputs];
        let (x, y, has_offsets) = (data.inputs.x, data.targets, data.inputs.offsets.is_some());
        let mut structure = options.structure.of(family, data)?;
        let descriptions: Vec<_> =
            (0..y.columns().max(1)).map(|j| structure.description(family, j)).collect();
        let description = descriptions[0];
        require(
            !has_offsets || (y.columns() <= 1 && description.support != Support::Classes),
            "an offset needs one linear predictor, so one target and no more than two classes",
        )?;
        require(
            chosen.into_iter().flatten().flatten().all(|&j| j < x.columns()),
            "a gate's or an expert's input is not among the columns, which count from 0",
        )?;
        at_most("targets or columns of a mixture", y.columns(), MOST_TARGETS)?;
        require(
            description.has_covariance() || covariance == Covariance::Full,
            "only Gaussian experts of rows that are not censored have a covariance to choose",
        )?;
        structure.check_rows(family, data, takes_gaps)?;

        let target = |i, j| {
            y.get(i, j) - if description.is_additive() { data.inputs.offset(i) } else { 0.0 }
        };
        // A density has room for a wild value in a component of its own, and so has a heavy tail. A
        // regression or a chain would pay for that room with its fit of the other rows.
        let has_room =
            |j: usize| descriptions[j].resists_outliers || (x.columns() == 0 && !kinds.is_markov);
        let is_guarded = !options.is_unshrunk && kinds.custom.is_none();
        let wild = map_indices(y.columns(), 1, |j| {
            let looks = descriptions[j].support.can_be_wild() && (has_room(j) || is_guarded);
            looks.then(|| WildValues::find(data, |i| target(i, j))).flatten()
        });
        let left_out =
            LeftOut::of(data, (0..y.columns()).filter(|&j| !has_room(j)).map(|j| wild[j].clone()));
        let data = &kept_rows(*data, left_out.as_ref());
        let ignored = |j: usize| wild[j].as_ref().filter(|_| has_room(j));
        let far_rows =
            (0..y.columns()).filter_map(ignored).flat_map(|wild| wild.rows.clone()).collect();

        let is_used =
            |j| chosen.iter().any(|chosen| chosen.is_none_or(|chosen| chosen.contains(&j)));
        let inputs = map_indices(x.columns(), 1, |j| match is_guarded && is_used(j) {
            true => Axis::measure_limited(data, |i| x.get(i, j)),
            false => Axis::measure(data, |i| x.get(i, j)),
        });
        let inputs = inputs.into_iter().collect::<Result<Vec<_>, _>>()?;
        let targets = map_indices(y.columns(), 1, |j| {
            let is_tame = |&value: &f64| ignored(j).is_none_or(|wild| !wild.is_wild(value));
            Axis::measure(data, |i| Some(target(i, j)).filter(is_tame).unwrap_or(f64::NAN))
        });
        let mut targets = targets.into_iter().collect::<Result<Vec<_>, _>>()?;
        // The same successes can come from different numbers of trials.
        let is_constant = |j: &usize| {
            targets[*j].scale == 0.0
                && (descriptions[*j].support != Support::Successes || targets[*j].centre == 0.0)
        };
        let constant: Vec<usize> = (0..y.columns()).filter(is_constant).collect();
        if constant.len() == y.columns() || (structure.is_separate() && !constant.is_empty()) {
            return Err(HmeError::ConstantTarget {
                target: constant.first().copied().unwrap_or(0),
            });
        }
        if covariance.shares_a_unit() {
            let widest = targets.iter().fold(0.0, |most: f64, axis| most.max(axis.scale));
            targets.iter_mut().filter(|axis| axis.scale > 0.0).for_each(|axis| axis.scale = widest);
        }
        for (axis, description) in targets.iter_mut().zip(&descriptions) {
            *axis = description.support.axis(*axis);
        }
        let count_classes = |j: usize| match descriptions[j].support.has_classes() {
            true => y.column(j).fold(0.0, f64::max).min(1e9) as usize + 1,
            false => 0,
        };
        structure.classes = (0..structure.families.len()).map(count_classes).collect();
        let classes = if structure.is_separate() { 0 } else { count_classes(0) };
        let [gate_inputs, expert_inputs] = chosen.map(|chosen| varying(&inputs, chosen));
        require(
            structure
                .shared_inputs
                .iter()
                .all(|j| *j < x.columns() && chosen[1].is_none_or(|seen| seen.contains(j))),
            "a shared slope must be in one of the experts' inputs",
        )?;
        structure.shared_inputs = varying(&inputs, Some(&structure.shared_inputs));
        let scaling = Self {
            family,
            classes,
            covariance,
            inputs,
            targets,
            gate_inputs,
            expert_inputs,
            has_offsets,
            kinds,
            structure,
            takes_gaps,
            derivation: None,
        };
        scaling.check_size()?;
        scaling.check_trainable(data)?;
        scaling.check_subjects(data.inputs)?;
        Ok(Measured { scaling, left_out, far_rows })
    }

    pub(crate) fn description(&self, target: usize) -> &'static Description {
        self.structure.description(self.family, target)
    }

    /// The number of the user's inputs.
    pub(crate) fn given_inputs(&self) -> usize {
        self.derivation.as_ref().map_or(self.inputs.len(), |derivation| derivation.stack.inputs())
    }

    /// The number of classes of one target, or zero.
    pub(crate) fn classes_of(&self, target: usize) -> usize {
        self.structure.classes.get(target).copied().unwrap_or(self.classes)
    }

    /// The target of each of an expert's means, with the class whose probability that mean is.
    pub(crate) fn outcomes(&self) -> Vec<(usize, Option<usize>)> {
        let of_target = |j: usize| {
            let classes = self.classes_of(j);
            (0..classes.max(1)).map(move |class| (j, (classes > 0).then_some(class)))
        };
        (0..self.targets.len()).flat_map(of_target).collect()
    }

    /// Refuses `inputs` that a model of these columns cannot take.
    pub(crate) fn check_inputs(
        &self,
        inputs: Inputs<'_>,
        takes_gaps: bool,
    ) -> Result<(), HmeError> {
        inputs.check(self.given_inputs(), takes_gaps)?;
        require(
            inputs.offsets.is_some() == self.has_offsets,
            "give offsets if the model was fitted with them, and only then",
        )?;
        require(
            inputs.trials.is_some() == self.structure.has_trials,
            "give trials if the model was fitted with them, and only then",
        )?;
        require(
            inputs.subjects.is_none() || self.structure.has_subjects,
            "give subjects only if the model was fitted with them",
        )?;
        self.check_subjects(inputs)
    }

    /// The same for rows with their targets.
    pub(crate) fn check_observations(
        &self,
        data: Observations<'_>,
        takes_missing_inputs: bool,
    ) -> Result<(), HmeError> {
        self.check_inputs(data.inputs, takes_missing_inputs)?;
        require(
            data.censored.is_none() || self.structure.is_censored,
            "give censoring flags only if the model was fitted with them",
        )?;
        let allowed = |j| self.structure.allowed(self.family, j, self.classes_of(j));
        data.check(Expected {
            inputs: self.given_inputs(),
            targets: (0..self.targets.len()).map(allowed).collect(),
            takes_missing_inputs: true,
            takes_missing_targets: self.takes_gaps,
        })
    }

    /// Refuses inputs of the gates that are not one known value for each subject.
    pub(crate) fn check_subjects(&self, inputs: Inputs<'_>) -> Result<(), HmeError> {
        let Some(labels) = inputs.subjects else { return Ok(()) };
        let (owners, firsts) = numbered(labels.iter().copied());
        for (row, &owner) in owners.iter().enumerate() {
            let differs = |&&j: &&usize| inputs.x.get(row, j) != inputs.x.get(firsts[owner], j);
            if let Some(&input) = self.gate_inputs.iter().find(differs) {
                return Err(HmeError::VariesInSubject { row, input });
            }
        }
        Ok(())
    }

    /// Refuses the nodes that cannot honour the structure.
    fn check_structure(&self) -> Result<(), HmeError> {
        let (structure, kinds) = (&self.structure, &self.kinds);
        require(
            !structure.has_subjects || !(kinds.is_markov || kinds.gates == Gates::Bayes),
            "a subject keeps one expert, which neither a Markov chain nor Bayes' gates can honour",
        )?;
        require(
            !structure.is_sharing()
                || (kinds.expert_units().is_none() && self.covariance == Covariance::Full),
            "only linear experts with full covariances share slopes or variances",
        )?;
        require(
            !kinds.is_stationary || (kinds.is_markov && self.gate_inputs.is_empty()),
            "only a Markov chain whose gates have no inputs has a stationary distribution; give the gates none",
        )
    }

    pub(crate) fn check_size(&self) -> Result<(), HmeError> {
        at_most("targets or columns of a mixture", self.targets.len(), MOST_TARGETS)?;
        self.check_structure()?;
        let each = || (0..self.targets.len()).map(|j| self.classes_of(j));
        let classes = each().max().unwrap_or(0);
        at_most("classes", classes, MOST_CLASSES)?;
        let expert = (self.expert_inputs.len() + 1) * classes.saturating_sub(1).max(1);
        at_most(
            "coefficients in a node",
            expert.max(self.gate_inputs.len() + 1),
            MOST_COEFFICIENTS,
        )?;
        let size = self.modelled().len();
        require(
            match self.modelled_covariance() {
                Covariance::Principal { factors } => (1..size).contains(&factors),
                Covariance::Canonical { first, factors } => {
                    (1..=first.min(size - first)).contains(&factors)
                }
                _ => true,
            },
            "give at least one factor: fewer than the columns that vary, or for canonical correlation no more than either set has",
        )?;
        let (gate, expert) = (self.kinds.gate_units(), self.kinds.expert_units());
        let outputs = each().map(|classes| classes.saturating_sub(1).max(1)).sum();
        for (units, inputs, outputs) in
            [(gate, &self.gate_inputs, 1), (expert, &self.expert_inputs, outputs)]
        {
            let Some(units) = units else { continue };
            require(
                units > 0 && !inputs.is_empty(),
                "a network needs at least one unit, and an input that varies",
            )?;
            let weights = step_width(1 + inputs.len(), units).saturating_mul(outputs);
            at_most("weights in a network, times its outputs,", weights, MOST_NETWORK_WEIGHTS)?;
        }
        let is_sound =
            (1..=MOST_TARGETS).contains(&self.gate_inputs.len()) && !self.kinds.is_markov;
        require(
            self.kinds.gates != Gates::Bayes || is_sound,
            "Bayes' gates need from 1 to 512 inputs that vary, and run no Markov chain",
        )
    }

    /// The coefficients of a gate's M-step, for each child but the first.
    pub(crate) fn gate_step_width(&self) -> usize {
        let width = 1 + self.gate_inputs.len();
        self.kinds.gate_units().map_or(width, |units| step_width(width, units))
    }

    /// Refuses a gate of so many `children` if its M-step would be too large.
    pub(crate) fn check_gate(&self, children: usize) -> Result<(), HmeError> {
        let coefficients = children.saturating_sub(1).saturating_mul(self.gate_step_width());
        at_most("coefficients in a node", coefficients, MOST_COEFFICIENTS)
    }

    /// Refuses the gaps that these nodes can predict with, but not learn from.
    pub(crate) fn check_trainable(&self, data: &Observations<'_>) -> Result<(), HmeError> {
        let (all, y) = (0..data.rows(), data.targets);
        require(
            self.kinds.gates != Gates::Bayes
                || self.incomplete_rows(data.inputs, all.clone()).0.is_empty(),
            "Bayes' gates cannot be fitted to missing inputs; drop those rows, or use linear gates",
        )?;
        let is_partial =
            |row| !data.is_blank(row) && (0..y.columns()).any(|j| y.get(row, j).is_nan());
        require(
            self.kinds.expert_units().is_none() || !all.into_iter().any(is_partial),
            "a network needs all of a row's targets or none; drop the other rows, or use linear experts",
        )
    }

    /// Refuses rows that vary in a column that was left out as constant.
    pub(crate) fn check_constants(&self, data: &Observations<'_>) -> Result<(), HmeError> {
        let varies = |axes: &[Axis], x: Samples<'_>| {
            axes.iter().enumerate().filter(|(_, axis)| axis.scale == 0.0).any(|(j, axis)| {
                let mut values = x.column(j).enumerate();
                values.any(|(i, v)| (v - axis.centre).abs() > 0.0 && data.weight(i) > 0.0)
            })
        };
        require(
            !varies(&self.inputs, data.inputs.x) && !varies(&self.targets, data.targets),
            "a column is constant in the sample, but not in all the rows; add a row where it differs",
        )
    }

    /// The columns that the mixture of the inputs models.
    pub(crate) fn filled_columns(&self) -> FilledColumns {
        let is_used = |j: &usize| self.gate_inputs.contains(j) || self.expert_inputs.contains(j);
        let is_additive = self.description(0).is_additive() && !self.structure.is_separate();
        let targets = if is_additive { self.modelled() } else { Vec::new() };
        FilledColumns { inputs: (0..self.inputs.len()).filter(is_used).collect(), targets }
    }

    /// The `rows` that lack an input that some node reads, and the other rows.
    pub(crate) fn incomplete_rows(
        &self,
        inputs: Inputs<'_>,
        rows: Range<usize>,
    ) -> (Vec<usize>, Vec<usize>) {
        let used = self.filled_columns().inputs;
        rows.partition(|&row| used.iter().any(|&j| inputs.x.get(row, j).is_nan()))
    }

    /// The covariance, with its columns counted among those that vary.
    pub(crate) fn modelled_covariance(&self) -> Covariance {
        match self.covariance {
            Covariance::Canonical { first, factors } => Covariance::Canonical {
                first: self.modelled().partition_point(|&j| j < first),
                factors,
            },
            other => other,
        }
    }

    /// The targets that vary, which are all that the experts model.
    pub(crate) fn modelled(&self) -> Vec<usize> {
        varying(&self.targets, None)
    }

    /// The deviation of the rounding of one of the `targets`.
    fn least_deviation(&self, targets: Samples<'_>, target: usize) -> f64 {
        resolution(targets, target, !self.inputs.is_empty()) / 12f64.sqrt()
    }

    /// Widens the unit of a target whose offsets leave less than its rounding, so that its floor holds.
    /// The unit grows to at most `most`.
    pub(crate) fn allow_for_rounding(&mut self, targets: Samples<'_>, most: f64) {
        let least = (self.least_deviation(targets, 0) / MOST_FLOOR).min(most);
        self.targets[0].scale = self.targets[0].scale.max(least);
    }

    /// Floors that let no expert be narrower than the rounding of `targets`.
    pub(crate) fn floors_for_rounded(&self, targets: Samples<'_>) -> Vec<f64> {
        let floor = |j: usize| {
            (self.least_deviation(targets, j) / self.targets[j].scale).clamp(TINY_FLOOR, MOST_FLOOR)
        };
        self.modelled().into_iter().map(floor).collect()
    }

    /// What turns a log density of standardised targets into one in the user's units.
    pub(crate) fn log_jacobian(&self) -> f64 {
        -self.modelled().iter().map(|&j| self.targets[j].scale.ln()).sum::<f64>()
    }

    /// [`Self::log_jacobian`] as a weighted sum over some `rows`, in the targets that each row has.
    pub(crate) fn log_jacobian_of(&self, data: &Observations<'_>, rows: Range<usize>) -> f64 {
        let of_target = |j: usize| {
            let known = rows.clone().filter(|&i| !data.targets.get(i, j).is_nan());
            -known.map(|i| data.given_weight(i)).sum::<f64>() * self.targets[j].scale.ln()
        };
        self.modelled().into_iter().map(of_target).sum()
    }
}
