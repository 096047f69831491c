//! Between the user's units and the standardised columns that nodes see.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use treewise_core::Samples;
use treewise_linalg::internal::map_indices;

use crate::base::axis::{Axis, FARTHEST};
use crate::base::blocks::Blocks;
use crate::base::covariance::Covariance;
use crate::base::layout::Layout;
use crate::data::error::{HmeError, at_most, require};
use crate::data::observations::{Expected, Inputs, Observations, Query};
use crate::data::plan::Plan;
use crate::data::wild::{LeftOut, WildValues, kept_rows};
use crate::family::Family;
use crate::family::description::Support;
use crate::nodes::kinds::{Gates, Kinds};
use crate::nodes::network::step_width;
use crate::nodes::traits::TINY_FLOOR;

const MOST_TARGETS: usize = 512;
pub(crate) const MOST_CLASSES: usize = 256;
/// Newton's step takes the cube of a node's coefficients.
pub(crate) const MOST_COEFFICIENTS: usize = 4096;
const MOST_NETWORK_WEIGHTS: usize = 2048;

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
    /// Zero in a family without classes.
    pub(crate) classes: usize,
    pub(crate) covariance: Covariance,
    pub(crate) inputs: Vec<Axis>,
    pub(crate) targets: Vec<Axis>,
    pub(crate) gate_inputs: Vec<usize>,
    pub(crate) expert_inputs: Vec<usize>,
    pub(crate) has_offsets: bool,
    pub(crate) kinds: Kinds,
    /// Whether NaN stands for a missing value.
    pub(crate) takes_gaps: bool,
}

fn varying(axes: &[Axis], chosen: Option<&[usize]>) -> Vec<usize> {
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
        let description = family.description();
        let chosen = [options.gate_inputs, options.expert_inputs];
        let (x, y, has_offsets) = (data.inputs.x, data.targets, data.inputs.offsets.is_some());
        require(
            description.has_covariance() || y.columns() <= 1,
            "only the Gaussian family takes several targets",
        )?;
        require(
            !has_offsets || (y.columns() <= 1 && description.support != Support::Classes),
            "an offset needs one linear predictor, so one target and no more than two classes",
        )?;
        require(
            chosen.into_iter().flatten().flatten().all(|&j| j < x.columns()),
            "a gate's or an expert's input is not among the columns, which count from 0",
        )?;
        at_most("targets or columns of a mixture", y.columns(), MOST_TARGETS)?;
        data.check(Expected {
            takes_missing_inputs: takes_gaps && !kinds.is_markov,
            ..Expected::before_fit(data, family, takes_gaps)
        })?;

        let target = |i, j| {
            y.get(i, j) - if description.is_additive() { data.inputs.offset(i) } else { 0.0 }
        };
        // A density has room for a wild value in a component of its own, and so has a heavy tail. A
        // regression or a chain would pay for that room with its fit of the other rows.
        let has_room = description.resists_outliers || (x.columns() == 0 && !kinds.is_markov);
        let is_guarded = !options.is_unshrunk && kinds.custom.is_none();
        let wild = map_indices(y.columns(), 1, |j| {
            let looks = !family.has_classes() && (has_room || is_guarded);
            looks.then(|| WildValues::find(data, |i| target(i, j))).flatten()
        });
        let left_out = LeftOut::of(data, wild.iter().filter(|_| !has_room).cloned());
        let data = &kept_rows(*data, left_out.as_ref());
        let ignored = |j: usize| wild[j].as_ref().filter(|_| has_room);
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
        if targets.iter().all(|axis| axis.scale == 0.0) {
            return Err(HmeError::ConstantTarget { target: 0 });
        }
        if covariance.shares_a_unit() {
            let widest = targets.iter().fold(0.0, |most: f64, axis| most.max(axis.scale));
            targets.iter_mut().filter(|axis| axis.scale > 0.0).for_each(|axis| axis.scale = widest);
        }
        targets.iter_mut().for_each(|axis| *axis = description.support.axis(*axis));
        let last_class = || y.column(0).fold(0.0, f64::max).min(1e9) as usize;
        let classes = if family.has_classes() { last_class() + 1 } else { 0 };
        let [gate_inputs, expert_inputs] = chosen.map(|chosen| varying(&inputs, chosen));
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
            takes_gaps,
        };
        scaling.check_size()?;
        scaling.check_trainable(data)?;
        Ok(Measured { scaling, left_out, far_rows })
    }

    pub(crate) fn check_size(&self) -> Result<(), HmeError> {
        at_most("targets or columns of a mixture", self.targets.len(), MOST_TARGETS)?;
        at_most("classes", self.classes, MOST_CLASSES)?;
        let expert = (self.expert_inputs.len() + 1) * self.classes.saturating_sub(1).max(1);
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
        let outputs = self.classes.saturating_sub(1).max(size);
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
        let targets =
            if self.family.description().is_additive() { self.modelled() } else { Vec::new() };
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

    pub(crate) fn layout(&self) -> Layout {
        let expert = 0..1 + self.expert_inputs.len();
        let after = expert.end
            + if self.family.description().has_covariance() { self.modelled().len() } else { 3 };
        let gate = match self.gate_inputs.len() {
            0 => 0..1,
            _ if self.gate_inputs == self.expert_inputs => expert.clone(),
            count => after..after + 1 + count,
        };
        let end = after.max(gate.end);
        let raw = end..end + self.kinds.custom.as_ref().map_or(0, |_| self.inputs.len() + 1);
        Layout { width: raw.end, targets: after - expert.end, expert, gate, raw }
    }

    /// Floors that let no expert be narrower than the rounding of `targets`.
    pub(crate) fn floors_for_rounded(&self, targets: Samples<'_>) -> Vec<f64> {
        let floor = |j: usize| rounding_step(targets, j) / self.targets[j].scale / 12f64.sqrt();
        self.modelled().into_iter().map(|j| floor(j).clamp(TINY_FLOOR, 0.5)).collect()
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

    /// The columns of [`Self::layout`] for the rows of `plan`. A row without any target gets ones.
    pub(crate) fn blocks(&self, Query { inputs, targets }: Query<'_>, plan: &Plan) -> Blocks {
        let (layout, modelled) = (self.layout(), self.modelled());
        let family = self.family.description();
        // An offset on the target's own scale is subtracted from the target, and needs no column.
        let shift = |row| if family.is_additive() { inputs.offset(row) } else { 0.0 };
        let has_gaps = AtomicBool::new(false);
        let target = |row, j: usize| match targets.map(|y| (y, y.get(row, j))) {
            Some((_, value)) if !value.is_nan() => self.targets[j].standardise(value - shift(row)),
            Some((y, _)) if (0..y.columns()).any(|j| !y.get(row, j).is_nan()) => {
                has_gaps.store(true, Ordering::Relaxed);
                f64::NAN
            }
            _ => 1.0,
        };
        let mut blocks = Blocks::from_fn(plan.origins.len(), layout.width, |place, column| {
            let row = plan.origins[place];
            let input = |row, j: usize| match place < plan.filled.rows() {
                true => plan.filled[(place, j)],
                false => self.inputs[j].standardise(inputs.x.get(row, j)),
            };
            match column.checked_sub(layout.expert.end) {
                _ if column + 1 == layout.raw.end && !layout.raw.is_empty() => {
                    targets.map_or(0.0, |y| y.get(row, 0))
                }
                _ if layout.raw.contains(&column) => inputs.x.get(row, column - layout.raw.start),
                _ if column == 0 || column == layout.gate.start => 1.0,
                None => input(row, self.expert_inputs[column - 1]),
                _ if layout.gate.contains(&column) => {
                    input(row, self.gate_inputs[column - layout.gate.start - 1])
                }
                Some(k) if family.has_covariance() => target(row, modelled[k]),
                Some(0) => target(row, 0),
                Some(1) => (inputs.offset(row) - shift(row)).clamp(-FARTHEST, FARTHEST),
                Some(_) => (family.target_term)(target(row, 0)),
            }
        });
        (blocks.has_gaps, blocks.draws) = (has_gaps.into_inner(), plan.draws.clone());
        blocks
    }
}

/// The step of the grid that a column's values repeat on, or zero.
fn rounding_step(x: Samples<'_>, column: usize) -> f64 {
    let rows = (0..x.rows()).step_by(x.rows().div_ceil(4096));
    let mut values: Vec<f64> = rows.map(|i| x.get(i, column)).filter(|v| !v.is_nan()).collect();
    values.sort_unstable_by(f64::total_cmp);
    let gaps: Vec<f64> = values.windows(2).map(|v| v[1] - v[0]).filter(|&gap| gap > 0.0).collect();
    let step = gaps.iter().copied().fold(f64::MAX, f64::min);
    let on_grid =
        gaps.iter().filter(|&gap| (gap / step - (gap / step).round()).abs() < 0.01).count();
    let repeats = !gaps.is_empty() && 5 * gaps.len() < 4 * values.len();
    if repeats && 5 * on_grid >= 4 * gaps.len() { step } else { 0.0 }
}
