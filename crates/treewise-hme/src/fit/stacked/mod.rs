//! The stacked fit: boosted trees, a linear model and a network give the centre and the spread of each
//! row, and trees of experts give the distribution around those.
//!
//! The experts learn from held-out scores, so their distribution allows for the stack's own errors.

mod around;
mod importance;
mod responses;
mod rows;

use std::ops::Range;
use std::sync::Arc;

use rand::seq::SliceRandom;
use treewise_boost::{Budget, Folds, Input, Stack, StackFit};
use treewise_core::Stop;
use treewise_core::internal::{Run, SortByNumber};
use treewise_linalg::Matrix;

use crate::base::axis::Axis;
use crate::data::derived::{Derivation, Passed};
use crate::data::error::{HmeError, at_most, require};
use crate::data::observations::Observations;
use crate::data::scaling::{ColumnOptions, Measured, Scaling};
use crate::data::warning::{Warning, note_size_limit};
use crate::data::wild::kept_rows;
use crate::fit::diagnose::{column_warnings, suited_family};
use crate::predict::model::Hme;
use crate::search::config::HmeConfig;

/// A stack takes no fewer rows than this, and no more targets or classes.
pub const LEAST_STACKED_ROWS: usize = 100;
/// See [`LEAST_STACKED_ROWS`].
pub const MOST_STACKED_TARGETS: usize = 16;
/// See [`LEAST_STACKED_ROWS`].
pub const MOST_STACKED_CLASSES: usize = treewise_boost::MOST_CLASSES;
/// Under so many rows there are ten folds and not five, so that each model learns from more of them.
const FEW_ROWS: f64 = 2000.0;
/// Beyond so many rows, two folds of ten are enough.
const MANY_ROWS: f64 = 200_000.0;
/// The most rows that the experts learn from, at the usual effort.
const EXPERT_ROWS: f64 = 40_000.0;
/// The range of the number of the user's inputs that the experts may read beside the scores, and the
/// rows that each needs.
const PASSED: (usize, usize) = (4, 12);
const PASSED_ROWS: usize = 2500;
/// Trees of this depth decide whether those inputs help.
const TRIAL_DEPTH: usize = 2;
/// The least rows for each expert of a full tree, at the usual effort.
const LEAF_ROWS: f64 = 128.0;
/// A linear model whose held-out loss is within this factor of the stack's does as well.
const LINEAR_RATIO: f64 = 1.02;

/// What a stacked fit must know beyond its config.
#[derive(Clone, Debug)]
pub struct Stacking {
    /// The number of categories of each input, which holds them as 0, 1, 2 and so on. An input of
    /// numbers has none.
    pub levels: Vec<usize>,
    /// The inputs that come from each of the user's columns.
    pub groups: Vec<Range<usize>>,
    /// About the time to take, where the usual is 1.
    pub effort: f64,
}

/// A stacked model, and what its fit found.
#[derive(Clone, Debug)]
pub struct Stacked {
    /// The model. The last of its trace is its mean log density of held-out rows.
    pub model: Hme,
    /// Whether a linear model predicts the targets' centres about as well.
    pub is_linear: bool,
    /// The groups that matter most, with the fall in that log density when each is shuffled.
    pub importances: Vec<(usize, f64)>,
}

fn held_out_score(model: &Hme) -> f64 {
    model.report.trace.last().copied().unwrap_or(f64::MIN)
}

impl Stacking {
    fn folds(&self, run: Run<'_>, data: &Observations<'_>) -> Folds {
        let key = |row| if data.weight(row) > 0.0 { data.targets.get(row, 0) } else { f64::NAN };
        let keys: Vec<f64> = (0..data.rows()).map(key).collect();
        let rows = keys.iter().filter(|key| !key.is_nan()).count() as f64;
        let (count, used) = match rows / self.effort {
            MANY_ROWS.. => (10, 2),
            ..FEW_ROWS => (10, 10),
            _ => (5, 5),
        };
        Folds::new(&keys, count, used, &mut run.rng(u64::MAX - 2))
    }

    fn inputs(&self, axes: &[Axis]) -> Vec<Input> {
        let input = |(axis, &levels): (&Axis, &usize)| {
            let limits = match axis.is_limited() {
                true => axis.restore(axis.least)..=axis.restore(axis.most),
                false => f64::MIN..=f64::MAX,
            };
            Input { levels, limits }
        };
        axes.iter().zip(&self.levels).map(input).collect()
    }

    /// The inputs of numbers that the boosted trees used most, held within the range of these `rows`.
    fn passed(
        &self,
        given: &Scaling,
        data: &Observations<'_>,
        rows: &[usize],
        gains: &[f64],
    ) -> Vec<Passed> {
        let is_used = |&j: &usize| self.levels[j] == 0 && gains[j] > 0.01;
        let mut columns: Vec<usize> = (0..gains.len()).filter(is_used).collect();
        columns.sort_falling(|&k| gains[k]);
        let passed = |&column: &usize| {
            let axis = given.inputs[column];
            let tame =
                |&row: &usize| axis.restore(axis.standardise(data.inputs.x.get(row, column)));
            let [least, most] =
                [f64::min, f64::max].map(|end| rows.iter().map(tame).fold(axis.centre, end));
            Passed { column, centre: axis.centre, least, most }
        };
        let count = (rows.len() / PASSED_ROWS).clamp(PASSED.0, PASSED.1);
        columns.iter().take(count).map(passed).collect()
    }
}

impl HmeConfig {
    /// Fits a stack and trees of experts around it. Inputs may be NaN.
    #[doc(hidden)]
    pub fn fit_stacked(
        &self,
        data: Observations<'_>,
        stacking: &Stacking,
    ) -> Result<Stacked, HmeError> {
        self.check()?;
        require(
            self.is_average() && self.takes_gaps && data.inputs.subjects.is_none(),
            "a stack needs independent rows, and a model of no given size or kind",
        )?;
        require(stacking.levels.len() == data.inputs.x.columns(), "give the levels of each input")?;
        let Some(share) = self.calibration_share else {
            return Run::start(&self.effort.control, |run| self.stack(run, data, stacking));
        };
        let (held_out, weights) = self.calibration_rows(data, share)?;
        let rest = Self { calibration_share: None, ..self.clone() };
        let fitted = rest.fit_stacked(data.weights(&weights), stacking)?;
        Ok(Stacked { model: fitted.model.calibrated_on(data, &held_out)?, ..fitted })
    }

    fn stack(
        &self,
        run: Run<'_>,
        data: Observations<'_>,
        stacking: &Stacking,
    ) -> Result<Stacked, HmeError> {
        let options = ColumnOptions { expert_inputs: Some(&[]), ..self.column_options() };
        let Measured { scaling: mut given, left_out, .. } = Scaling::measure(&data, options)?;
        let data = kept_rows(data, left_out.as_ref());
        self.check_learnable(&given, &data)?;
        let classes = (0..given.targets.len()).map(|j| given.classes_of(j)).max().unwrap_or(0);
        at_most("classes of a stack", classes, MOST_STACKED_CLASSES)?;
        for (axis, _) in given.inputs.iter_mut().zip(&stacking.levels).filter(|(_, n)| **n > 0) {
            *axis = Axis::new(axis.centre, axis.scale);
        }

        let (folds, x) = (stacking.folds(run, &data), data.inputs.x);
        let most_rounds =
            self.effort.max_iterations.unwrap_or((2000.0 * stacking.effort.max(1.0)) as usize);
        let budget = Budget { effort: stacking.effort, most_rounds };
        let (inputs, responses) =
            (stacking.inputs(&given.inputs), responses::responses(&given, &data));
        let StackFit { stack, held_out, gains, linear_ratio, rounds, is_cut_short } =
            Stack::fit(run, x, &inputs, &responses, &folds, budget)?;

        let is_scored = |&row: &usize| data.weight(row) > 0.0 && folds.owner(row).is_some();
        let mut scored: Vec<usize> = (0..data.rows()).filter(is_scored).collect();
        scored.shuffle(&mut run.rng(u64::MAX - 4));
        scored.truncate((EXPERT_ROWS * stacking.effort) as usize);
        let fit_around = |derivation: &Derivation, depth: usize| {
            let x = Matrix::from_fn(scored.len(), derivation.width(), |i, j| {
                derivation.input(held_out.row(scored[i]), x, scored[i], j)
            });
            self.fit_around(run, &given, &data, &scored, &x, depth)
        };
        let mut derivation = Derivation { stack, passed: Vec::new() };
        let mut around = fit_around(&derivation, TRIAL_DEPTH)?;
        if given.targets.len() > 1 || given.classes == 0 {
            derivation.passed = stacking.passed(&given, &data, &scored, &gains);
        }
        if !derivation.passed.is_empty() {
            let wider = fit_around(&derivation, TRIAL_DEPTH)?;
            match held_out_score(&wider) > held_out_score(&around) {
                true => around = wider,
                false => derivation.passed.clear(),
            }
        }
        let depth = (scored.len() as f64 * stacking.effort / LEAF_ROWS).log2().max(3.0) as usize;
        if around.report.stop == Stop::SizeLimit {
            around = fit_around(&derivation, depth)?;
        }
        let parts = importance::Parts {
            derivation: &derivation,
            around: &around,
            folds: &folds,
            gains: &gains,
        };
        let importances = parts.importances(run, &data, &scored, &stacking.groups)?;

        let mut model = around;
        let score = &mut model.summary.score;
        score.parameters += derivation.stack.parameter_count();
        model.scaling.derivation = Some(Arc::new(derivation));
        let logs = model.log_density(data)?.into_iter().enumerate();
        let counted = logs.map(|(row, log)| (data.weight(row), log)).filter(|row| row.0 > 0.0);
        let score = &mut model.summary.score;
        (score.rows, score.log_likelihood) = counted
            .fold((0.0, 0.0), |(rows, sum), (weight, log)| (rows + weight, sum + weight * log));
        if !score.log_likelihood.is_finite() {
            return Err(HmeError::Overflow);
        }

        let report = &mut model.report;
        report.iterations = report.iterations.max(rounds);
        if report.stop == Stop::SizeLimit {
            report.stop = Stop::HeldOut;
        }
        match (is_cut_short, self.effort.max_iterations) {
            (true, Some(_)) if report.stop != Stop::IterationLimit => {
                report.stop = Stop::IterationLimit;
                report.warnings.push(Warning::IterationLimit);
            }
            (true, None) => note_size_limit(report),
            _ => {}
        }
        let mut warnings = column_warnings(&given);
        warnings.extend(
            left_out.iter().map(|rows| Warning::WildRows { first: rows.first, count: rows.count }),
        );
        warnings.extend(suited_family(&given, &data).map(|family| Warning::OtherFamily { family }));
        warnings.extend(self.lacks_zeros(&data).then_some(Warning::NoZeros));
        report.warnings.splice(0..0, warnings);
        run.check()?;
        Ok(Stacked { model, is_linear: linear_ratio < LINEAR_RATIO, importances })
    }
}
