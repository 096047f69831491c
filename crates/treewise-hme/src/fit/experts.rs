//! From observations to a fitted mixture of experts.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use treewise_core::internal::Run;

use crate::base::subjects::numbered;
use crate::data::error::{HmeError, require};
use crate::data::observations::Observations;
use crate::data::scaling::{ColumnOptions, Measured, Scaling};
use crate::data::warning::Warning;
use crate::data::wild::kept_rows;
use crate::engine::em::{Em, Limits};
use crate::fit::diagnose::suited_family;
use crate::fit::input_mixture::fit_input_mixture;
use crate::predict::markov_tree::MarkovTree;
use crate::predict::model::Hme;
use crate::search::average::{Outcome, grow_average};
use crate::search::config::HmeConfig;
use crate::search::select::Chosen;
use crate::search::shape::{Shape, Size};
use crate::search::single::{first_start, with_chosen};
use crate::search::task::Task;
use crate::sequences::inference::Sequences;

impl HmeConfig {
    /// Fits the model.
    pub fn fit(&self, data: Observations<'_>) -> Result<Hme, HmeError> {
        if let Some(share) = self.calibration_share {
            return self.fit_calibrated(data, share);
        }
        if self.is_average() {
            return self.with_task(data, None, |task| self.fit_average(task));
        }
        self.fit_one_tree(data, None)
    }

    /// Fits one tree, to independent rows or to sequences of these `lengths`.
    pub(super) fn fit_one_tree(
        &self,
        data: Observations<'_>,
        lengths: Option<&[usize]>,
    ) -> Result<Hme, HmeError> {
        let sequences = lengths.map(|lengths| Sequences::new(lengths, data.rows())).transpose()?;
        let mut model = self.with_one_tree(data, sequences, |task, chosen| {
            task.model(chosen, self.wants_errors())
        })?;
        model.summary.tests = self.size_tests(data, lengths)?;
        Ok(model)
    }

    fn fit_average(&self, task: &mut Task<'_>) -> Result<Hme, HmeError> {
        match grow_average(task, self.ridge)? {
            Outcome::Trees(trees, report) => task.average(trees, report),
            Outcome::SingleExpert(ridge) => {
                let single = self.clone().size(Shape::experts(1)).ridge(ridge);
                with_chosen(task, &single, |chosen| task.model(chosen, self.wants_errors()))
            }
        }
    }

    /// These settings, except that a tree is grown where trees would be averaged.
    pub(crate) fn of_one_tree(&self) -> Self {
        self.clone().size(if self.is_average() { Size::Grown } else { self.size.clone() })
    }

    /// Hands the one tree that the settings choose to `job`.
    pub(crate) fn with_one_tree<T: Send>(
        &self,
        data: Observations<'_>,
        sequences: Option<Sequences>,
        job: impl FnOnce(&Task<'_>, Chosen<'_>) -> Result<T, HmeError> + Send,
    ) -> Result<T, HmeError> {
        self.with_task(data, sequences, |task| self.with_tree(task, |chosen| job(task, chosen)))
    }

    pub(super) fn column_options(&self) -> ColumnOptions<'_> {
        ColumnOptions {
            family: self.family,
            covariance: self.covariance,
            gate_inputs: self.gate_inputs.as_deref(),
            expert_inputs: self.expert_inputs.as_deref(),
            kinds: self.kinds.clone(),
            structure: self.structure.clone(),
            takes_gaps: self.takes_gaps,
            is_unshrunk: self.ridge == Some(0.0),
        }
    }

    /// Refuses rows that leave a target nothing to learn.
    pub(super) fn check_learnable(
        &self,
        scaling: &Scaling,
        data: &Observations<'_>,
    ) -> Result<(), HmeError> {
        if let Some(target) = scaling.targets.iter().position(|axis| axis.scale == 0.0) {
            return Err(HmeError::ConstantTarget { target });
        }
        let mut counted = (0..data.rows()).filter(|&row| data.weight(row) > 0.0);
        match data.censored.is_some_and(|flags| counted.all(|row| flags[row] == 1.0)) {
            true => Err(HmeError::AllCensored),
            false => Ok(()),
        }
    }

    /// Whether a zero-inflated model meets no zero.
    pub(super) fn lacks_zeros(&self, data: &Observations<'_>) -> bool {
        self.structure.is_zero_inflated
            && (0..data.rows())
                .all(|row| data.weight(row) == 0.0 || data.targets.get(row, 0) != 0.0)
    }

    /// Checks and measures `data`. A fit from a given model keeps that model's units.
    pub(super) fn measure(&self, data: &Observations<'_>) -> Result<Measured, HmeError> {
        let options = self.column_options();
        let Some(start) = &self.start else { return Scaling::measure(data, options) };
        let scaling = start.scaling_for(&options, data)?;
        let left_out = scaling.wild_rows(data).filter(|_| !options.is_unshrunk);
        Ok(Measured { scaling, left_out, far_rows: Vec::new() })
    }

    fn with_task<T: Send>(
        &self,
        data: Observations<'_>,
        sequences: Option<Sequences>,
        job: impl FnOnce(&mut Task<'_>) -> Result<T, HmeError> + Send,
    ) -> Result<T, HmeError> {
        self.check()?;
        Run::start(&self.effort.control, |run| {
            let is_unshrunk = self.ridge == Some(0.0);
            if self.needs_all_inputs {
                data.inputs.check(data.inputs.x.columns(), false)?;
            }
            let Measured { scaling, left_out, .. } = self.measure(&data)?;
            let data = kept_rows(data, left_out.as_ref());
            self.check_learnable(&scaling, &data)?;
            if let Size::Among(shapes) = &self.size {
                for shape in shapes {
                    scaling.check_gate(shape.widest())?;
                    data.check_experts(shape.expert_count())?;
                }
            }
            let kept = self.start.as_ref().and_then(|start| start.input_mixture.clone());
            let (input_mixture, input_failure) = match kept.filter(|_| self.takes_gaps) {
                _ if self.needs_all_inputs => (None, None),
                Some(mixture) => (Some(mixture), None),
                None => fit_input_mixture(run, &self.effort, &scaling, &data)?,
            };
            let mut task =
                Task::new(run, &self.effort, scaling, input_mixture, &data, is_unshrunk)?;
            (task.input_failure, task.criterion) = (input_failure, Some(self.criterion));
            if let Some(sequences) = sequences {
                task.set_sequences(sequences, &data);
            }
            task.notes.extend(
                left_out
                    .iter()
                    .map(|rows| Warning::WildRows { first: rows.first, count: rows.count }),
            );
            task.notes.extend(
                suited_family(&task.scaling, &data).map(|family| Warning::OtherFamily { family }),
            );
            task.notes.extend(self.lacks_zeros(&data).then_some(Warning::NoZeros));
            job(&mut task)
        })
    }

    fn fit_calibrated(&self, data: Observations<'_>, share: f64) -> Result<Hme, HmeError> {
        self.check()?;
        let (held_out, weights) = self.calibration_rows(data, share)?;
        let model = Self { calibration_share: None, ..self.clone() }.fit(data.weights(&weights))?;
        model.calibrated_on(data, &held_out)
    }

    /// A `share` of the rows to calibrate on, and weights that leave those out of the fit.
    pub(super) fn calibration_rows(
        &self,
        data: Observations<'_>,
        share: f64,
    ) -> Result<(Vec<usize>, Vec<f64>), HmeError> {
        let structure = self.structure.check_rows(self.family, &data, self.takes_gaps)?;
        require(
            (0..data.targets.columns())
                .all(|j| !structure.description(self.family, j).support.has_classes()),
            "classes have no intervals to calibrate",
        )?;
        // A subject's first row stands for all of its rows.
        let first_of = match data.inputs.subjects.map(|labels| numbered(labels.iter().copied())) {
            Some((owners, firsts)) => owners.iter().map(|&owner| firsts[owner]).collect(),
            None => Vec::from_iter(0..data.rows()),
        };
        let counted = || (0..data.rows()).filter(|&row| data.weight(row) > 0.0);
        let mut rows = Vec::from_iter(BTreeSet::from_iter(counted().map(|row| first_of[row])));
        let mut rng = Run::start(&self.effort.control, |run| Ok::<_, HmeError>(run.rng(u64::MAX)))?;
        let count = (share * rows.len() as f64).ceil() as usize;
        let chosen = BTreeSet::from_iter(rows.partial_shuffle(&mut rng, count).0.iter().copied());
        let held_out = Vec::from_iter(counted().filter(|&row| chosen.contains(&first_of[row])));
        let mut weights: Vec<f64> = (0..data.rows()).map(|row| data.given_weight(row)).collect();
        held_out.iter().for_each(|&row| weights[row] = 0.0);
        Ok((held_out, weights))
    }

    /// Fits a [`MarkovTree`] to sequences of these `lengths`, which lie end to end. With no size
    /// given, it is one gate whose experts are counted by description length.
    ///
    /// A sequence counts as many times as the weight of its heaviest row. A lighter row's density is
    /// raised to the power of its share of that weight.
    pub fn fit_markov(
        &self,
        data: Observations<'_>,
        lengths: &[usize],
    ) -> Result<MarkovTree, HmeError> {
        require(
            self.calibration_share.is_none(),
            "a Markov tree's rows depend on each other, so it calibrates no intervals",
        )?;
        let mut config = self.clone().missing_values(true);
        (config.kinds.is_markov, config.needs_all_inputs) = (true, !self.takes_gaps);
        config.fit_one_tree(data, Some(lengths)).map(MarkovTree)
    }
}

/// Fits one tree of `shape` for `steps` steps of EM. `visit` sees each model in turn, with the
/// passes over the rows so far, the start's included.
pub fn epochs(
    config: &HmeConfig,
    shape: &Shape,
    data: Observations<'_>,
    steps: usize,
    mut visit: impl FnMut(f64, &dyn Fn() -> Hme) + Send,
) -> Result<(), HmeError> {
    config.with_task(data, None, |task| {
        Em::resume(task.problem(), first_start(task, config, shape)?).run_while(
            Limits { iterations: steps, tolerance: 0.0 },
            |em| {
                visit(em.passes as f64, &|| task.bare_model(em));
                true
            },
        );
        Ok(())
    })
}
