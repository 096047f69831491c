//! Batch EM on rows that are held in parts, perhaps on other machines.

use std::sync::Mutex;

use treewise_core::Samples;
use treewise_linalg::internal::{STRIP, ordered_sum};

use crate::base::blocks::Weights;
use crate::data::error::{HmeError, require};
use crate::data::observations::{Observations, Query};
use crate::data::warning::{Warning, note_size_limit};
use crate::data::wild::{LeftOut, kept_rows};
use crate::engine::em::{Em, History, Limits, Start};
use crate::engine::problem::{Problem, Statistics};
use crate::engine::tree::{LARGEST_PARAMETER, Tree};
use crate::fit::mixture::MixtureConfig;
use crate::predict::mixture::Mixture;
use crate::predict::model::{Hme, Member};
use crate::search::config::HmeConfig;
use crate::search::select::Chosen;
use crate::search::task::Task;

/// Rows that are standardised together, so that a pass copies no whole partition.
const PIECE: usize = 32 * STRIP;
/// The draws for a row that lacks inputs.
const DRAWS: usize = 8;

/// The statistics that a step of EM needs of some rows. The sums of different rows merge.
///
/// With the `serde` feature they can be sent between processes that run the same release.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Sums {
    /// A hash of the parameters that they were taken at.
    stamp: u64,
    /// The nodes' statistics, and then the likelihood that EM raises, the likelihood that is
    /// reported, and the weight. The list is empty after an overflow.
    values: Vec<f64>,
}

const OTHER_MODEL: &str =
    "the sums were taken with different models; use the one that the fit gave";

fn stamp(tree: &Tree) -> u64 {
    let mix = |hash: u64, value: &f64| (hash ^ value.to_bits()).wrapping_mul(0x100_0000_01b3);
    tree.parameters().fold(0, |hash, value| mix(hash, value).rotate_left(29))
}

impl Sums {
    fn add(&mut self, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, more)| *sum += more);
        if self.values.len() != other.values.len() || !self.values.iter().all(|v| v.is_finite()) {
            self.values.clear();
        }
    }

    /// The sums of the rows of both.
    pub fn merge(mut self, other: &Self) -> Result<Self, HmeError> {
        require(self.stamp == other.stamp, OTHER_MODEL)?;
        self.add(other);
        Ok(self)
    }
}

impl Hme {
    /// As [`Self::sums`], less the few rows that hold a wild value, and the warning on those.
    #[doc(hidden)]
    pub fn tame_sums(&self, data: Observations<'_>) -> Result<(Sums, Option<Warning>), HmeError> {
        self.check(data)?;
        let left_out = self.scaling.wild_rows(&data);
        let warning = |&LeftOut { first, count, .. }: &LeftOut| Warning::WildRows { first, count };
        Ok((self.sums(kept_rows(data, left_out.as_ref()))?, left_out.as_ref().map(warning)))
    }

    /// The sums of one part of the rows, for [`HmeConfig::fit_partitioned`].
    pub fn sums(&self, data: Observations<'_>) -> Result<Sums, HmeError> {
        let (scaling, tree) = (&self.scaling, &self.members[0].tree);
        require(
            self.is_one_tree() && !scaling.kinds.is_markov && !scaling.structure.has_subjects,
            "only one tree of independent rows has sums; use the model that the fit gave",
        )?;
        self.check(data)?;
        scaling.check_trainable(&data)?;
        scaling.check_constants(&data)?;
        let (nodes, precisions) = (scaling.nodes(), self.precisions());
        let of_rows = |rows: std::ops::Range<usize>| {
            let (given, seed) = (Query::from(data), Some(rows.start as u64));
            let plan = self.plan(&precisions, given, rows.clone(), DRAWS, seed);
            let (weights, blocks) = (plan.weights(&data), scaling.blocks(given, &plan));
            let problem = Problem::new(&nodes, &blocks, &weights);
            let statistics = problem.pass(tree);
            let reported =
                problem.conditional(tree, &statistics) + scaling.log_jacobian_of(&data, rows);
            let mut values =
                [statistics.values, vec![statistics.log_likelihood, reported, weights.total]]
                    .concat();
            if !values.iter().all(|value| value.is_finite()) {
                values.clear();
            }
            Sums { stamp: stamp(tree), values }
        };
        Ok(ordered_sum(data.rows(), PIECE, of_rows, |all, more| all.add(&more)))
    }
}

impl Mixture {
    /// The sums of one part of the rows, with any `weights`, for
    /// [`MixtureConfig::fit_partitioned`].
    pub fn sums(&self, x: Samples<'_>, weights: Option<&[f64]>) -> Result<Sums, HmeError> {
        self.0.sums(Observations::of_mixture(x, weights))
    }
}

/// The caller's passes over all the rows.
struct Passes<F, E> {
    pass: F,
    /// The model that each tree is sent in.
    sent_model: Hme,
    /// The log-likelihood that is reported, and the weight, of the last pass.
    reported: f64,
    weight: f64,
    failure: Option<E>,
}

impl<F: FnMut(&Hme) -> Result<Sums, E>, E: From<HmeError>> Passes<F, E> {
    /// Fills `statistics`, unless the tree is one that EM should not move to.
    fn fill(&mut self, tree: &Tree, statistics: &mut Statistics) -> Result<(), E> {
        if self.failure.is_some() || !tree.parameters().all(|v| v.abs() < LARGEST_PARAMETER) {
            return Ok(());
        }
        self.sent_model.members = vec![Member::new(1.0, tree.clone(), vec![1.0; tree.0.len()])];
        let sums = (self.pass)(&self.sent_model)?;
        require(sums.stamp == stamp(tree), OTHER_MODEL)?;
        if let Some((values, &[maximised_total, reported, weight])) = sums.values.split_last_chunk()
        {
            require(values.len() == statistics.values.len(), OTHER_MODEL)?;
            statistics.values.copy_from_slice(values);
            (statistics.log_likelihood, self.reported, self.weight) =
                (maximised_total, reported, weight);
        }
        Ok(())
    }
}

/// Goes on from the `chosen` fit of a sample with EM on all the rows.
fn continued<E: From<HmeError> + Send>(
    task: &Task<'_>,
    chosen: Chosen<'_>,
    pass: impl FnMut(&Hme) -> Result<Sums, E> + Send,
) -> Result<Hme, E> {
    let ordered = |em: &Em<'_>| em.tree.ordered(&task.nodes, &em.weights());
    let sent_model = task.bare_model(&chosen.em);
    let passes = Mutex::new(Passes { pass, sent_model, reported: 0.0, weight: 0.0, failure: None });
    let lock = || passes.lock().expect("no pass has panicked");
    let remote = |tree: &Tree| {
        let (mut passes, mut statistics) = (lock(), Statistics::zeros(&task.nodes, tree));
        statistics.log_likelihood = f64::NEG_INFINITY;
        if let Err(error) = passes.fill(tree, &mut statistics) {
            passes.failure = Some(error);
        }
        statistics
    };
    let checked = |em: &Em<'_>| match lock().failure.take() {
        None if em.objective().is_finite() => Ok(()),
        failure => Err(failure.unwrap_or_else(|| HmeError::Overflow.into())),
    };

    let problem = Problem { e_step: Some(&remote), ..task.problem() };
    // The fit of the sample is only a start, however it ended.
    let history = History { failure: None, ..chosen.em.history() };
    let mut em = Em::resume(problem, Start { tree: ordered(&chosen.em), history });
    checked(&em)?;
    // The tolerance is in nats for each of all the rows.
    let mut weights = Weights::clone(&task.weights);
    weights.total = lock().weight;
    em.problem.weights = &weights;
    let used = history.steps.min(task.limits().iterations);
    let limits = Limits { iterations: task.effort.iteration_limit() - used, ..task.limits() };
    let em = em.run(task.run, limits).map_err(HmeError::from)?;
    checked(&em)?;
    let last = em.restated(problem, ordered(&em));
    checked(&last)?;

    let reported = lock().reported;
    let weight = lock().weight;
    let mut model = task.bare_model(&last);
    let maximised_total = task.in_user_units(last.statistics.log_likelihood);
    model.report.trace.iter_mut().for_each(|value| *value += reported - maximised_total);
    (model.summary.score.log_likelihood, model.summary.score.rows) = (reported, weight);
    model.report.warnings = task.warnings(&last);
    let warning = task.not_identified(&last, &[], None);
    model.report.warnings.extend(warning);
    // The passes take every row, whatever the fit of the sample left out.
    model.report.warnings.retain(|warning| !matches!(warning, Warning::WildRows { .. }));
    if chosen.is_at_size_limit {
        note_size_limit(&mut model.report);
    }
    Ok(model)
}

impl HmeConfig {
    /// Fits one tree to rows that are held in parts.
    ///
    /// The `sample` is fitted first, and fixes the size, the classes, the units and the columns
    /// that vary, so the sample should be typical. With no size given, the tree is grown by
    /// description length. The sample gets up to half of the iteration limit. For each further step
    /// of EM, `pass` gets a model and returns its merged [`Hme::sums`] of all the parts. Unless
    /// inputs are missing, how the rows are parted changes only the rounding.
    ///
    /// ```
    /// use treewise_hme::{HmeConfig, Matrix, Observations, Shape};
    ///
    /// let part = |first: usize| {
    ///     let x = Matrix::from_fn(500, 1, |i, _| 2.0 * ((first + i) as f64).sin());
    ///     let y = Matrix::from_fn(500, 1, |i, _| x[(i, 0)].abs() + 0.1 * ((i * i) as f64).sin());
    ///     (x, y)
    /// };
    /// let parts = [part(0), part(500)];
    /// let [a, b] = parts.each_ref().map(|(x, y)| Observations::new(x.samples(), y.samples()));
    ///
    /// let config = HmeConfig::default().size(Shape::experts(2));
    /// let model = config.fit_partitioned(a, |model| model.sums(a)?.merge(&model.sums(b)?))?;
    /// assert_eq!(model.summary().score.rows, 1000.0);
    /// # Ok::<(), treewise_hme::HmeError>(())
    /// ```
    pub fn fit_partitioned<E: From<HmeError> + Send>(
        &self,
        sample: Observations<'_>,
        pass: impl FnMut(&Hme) -> Result<Sums, E> + Send,
    ) -> Result<Hme, E> {
        self.check_for_parts(&sample)?;
        let mut config = self.of_one_tree();
        config.effort.is_start = true;
        config.with_one_tree(sample, None, |task, chosen| Ok(continued(task, chosen, pass)))?
    }
}

impl MixtureConfig {
    /// As [`HmeConfig::fit_partitioned`], from a `sample` with any `weights`.
    pub fn fit_partitioned<E: From<HmeError> + Send>(
        &self,
        sample: Samples<'_>,
        weights: Option<&[f64]>,
        mut pass: impl FnMut(&Mixture) -> Result<Sums, E> + Send,
    ) -> Result<Mixture, E> {
        let pass = move |model: &Hme| pass(&Mixture(model.clone()));
        let mut config = self.clone();
        config.effort.is_start = true;
        config.with_chosen(Observations::of_mixture(sample, weights), |task, chosen| {
            Ok(continued(task, chosen, pass).map(Mixture::of_fit))
        })?
    }
}
