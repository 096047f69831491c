//! On-line EM: each batch's statistics join a running sum that slowly forgets, and the M-step
//! follows at once.

use std::marker::PhantomData;

use treewise_core::internal::{Run, new_report, random_stream};
use treewise_core::{Control, Samples, Stop};
use treewise_linalg::Matrix;
use treewise_linalg::internal::STRIP;

use crate::base::summary::NoErrors;
use crate::data::error::{HmeError, require};
use crate::data::observations::{Inputs, Observations};
use crate::data::structure::Structure;
use crate::data::warning::Warning;
use crate::data::wild::{LeftOut, kept_rows};
use crate::engine::em::maximised;
use crate::engine::node_set::Nodes;
use crate::engine::problem::{Problem, Statistics};
use crate::engine::tree::Tree;
use crate::family::Family;
use crate::fit::mixture::MixtureConfig;
use crate::predict::mixture::Mixture;
use crate::predict::model::{Hme, Member};
use crate::search::config::HmeConfig;
use crate::search::select::Chosen;
use crate::search::task::Task;

/// The least and the most rows that the start is fitted to.
const LEAST_START_ROWS: usize = 4096;
const MOST_START_ROWS: usize = 8192;
const START_STEPS: usize = 25;
/// The default memory is this share of the rows so far, but at least so many rows.
const MEMORY_SHARE: f64 = 0.1;
const LEAST_MEMORY: f64 = 1500.0;
/// M-steps in one span of the memory, and the most rows between two.
const STEPS: f64 = 12.0;
const MOST_BATCH: usize = 64 * STRIP;
/// Reviewed rows that fit this many nats worse than the latest did show a drift.
const DRIFT: f64 = 0.3;
/// The draws for a row that lacks inputs.
const DRAWS: usize = 16;

/// The seed of the rows that stand in for those of a given model.
const STAND_IN_SEED: u64 = 0;

/// The memory after so many `rows`, unless it is `fixed`.
fn memory_after(rows: f64, fixed: Option<f64>) -> f64 {
    fixed.unwrap_or((MEMORY_SHARE * rows).max(LEAST_MEMORY))
}

/// The log-likelihood of some standardised rows, and their weight.
#[derive(Clone, Copy, Debug, Default)]
struct Total {
    log_likelihood: f64,
    /// What puts the log-likelihood in the user's units.
    log_jacobian: f64,
    rows: f64,
}

impl Total {
    /// Adds `more`, after multiplying what was there by `kept`.
    fn add(&mut self, kept: f64, more: Self) {
        self.log_likelihood = kept * self.log_likelihood + more.log_likelihood;
        self.log_jacobian = kept * self.log_jacobian + more.log_jacobian;
        self.rows = kept * self.rows + more.rows;
    }

    fn in_user_units(self) -> f64 {
        self.log_likelihood + self.log_jacobian
    }

    /// The standardised log-likelihood of a row, which does not depend on the user's units.
    fn mean(self) -> f64 {
        self.log_likelihood / self.rows
    }
}

#[derive(Clone, Debug)]
enum Starter {
    Experts(Box<HmeConfig>),
    Mixture(MixtureConfig),
}

/// The first rows, until there are enough for a start.
#[derive(Clone, Debug, Default)]
struct Waiting {
    input_width: usize,
    target_width: usize,
    inputs: Vec<f64>,
    targets: Vec<f64>,
    weights: Vec<f64>,
    /// Any offsets, trials and censoring flags.
    extras: [Option<Vec<f64>>; 3],
}

#[derive(Clone, Debug)]
struct State {
    /// The model of the first rows. Only its tree and its summary go out of date.
    first: Hme,
    floors: Vec<f64>,
    tree: Tree,
    statistics: Statistics,
    /// The rows that were learned, those of them that are still remembered, and those reviewed
    /// since.
    learned: Total,
    remembered: Total,
    reviewed: Total,
    /// The rows of the model that the fit began at.
    earlier_rows: f64,
    steps: usize,
    /// The rows that were given, and the first and the number of those left out as wild.
    seen: usize,
    first_wild: usize,
    wild_count: usize,
    /// Whether rows with wild values are left out. A mixture, or a fit without a ridge, keeps them.
    leaves_out_wild: bool,
}

/// A tree or a Gaussian mixture that learns from one batch of rows after another, in constant
/// memory.
///
/// The first 4,096 to 8,192 rows are fitted together, and fix the size, the classes, the units and
/// the columns that vary, so those rows should be typical. Later rows are seen once each.
///
/// ```
/// use treewise_hme::{HmeConfig, Matrix, Observations, Shape};
///
/// let mut online = HmeConfig::default().size(Shape::experts(2)).online();
/// for batch in 0..40 {
///     let x = Matrix::from_fn(500, 1, |i, _| 2.0 * ((500 * batch + i) as f64).sin());
///     let y = Matrix::from_fn(500, 1, |i, _| x[(i, 0)].abs() + 0.1 * ((i * i) as f64).sin());
///     online.partial_fit(Observations::new(x.samples(), y.samples()))?;
/// }
/// let at = Matrix::from_vec(vec![-1.5], 1, 1)?;
/// assert!((online.model()?.mean(at.samples())?[(0, 0)] - 1.5).abs() < 0.05);
/// # Ok::<(), treewise_hme::HmeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Online<M> {
    starter: Starter,
    memory: Option<f64>,
    waiting: Waiting,
    state: Option<State>,
    model: PhantomData<M>,
}

impl HmeConfig {
    /// Begins an on-line fit of one tree. With no size given, the start grows the tree by
    /// description length. The limits on starts and iterations apply to the start, which by default
    /// gets 25 steps.
    pub fn online(&self) -> Online<Hme> {
        let mut config = self.of_one_tree();
        config.effort.max_iterations.get_or_insert(START_STEPS);
        Online::new(Starter::Experts(config.into()))
    }
}

impl MixtureConfig {
    /// Begins an on-line fit. The limits on starts and iterations apply to its start, which by
    /// default gets 100 steps.
    pub fn online(&self) -> Online<Mixture> {
        let mut config = self.clone();
        config.effort.max_iterations.get_or_insert(4 * START_STEPS);
        Online::new(Starter::Mixture(config))
    }
}

impl Starter {
    fn control(&self) -> &Control {
        match self {
            Self::Experts(config) => &config.effort.control,
            Self::Mixture(config) => &config.effort.control,
        }
    }

    fn check(&self, data: Observations<'_>) -> Result<(), HmeError> {
        let (structure, family, takes_gaps) = match self {
            Self::Experts(config) => {
                config.check_for_parts(&data)?;
                require(
                    !config.prune,
                    "on-line EM keeps the tree that it starts with, and cannot prune it",
                )?;
                config.check()?;
                require(!config.kinds.has_network(), "on-line EM takes no networks")?;
                (&config.structure, config.family, config.takes_gaps)
            }
            Self::Mixture(config) => {
                config.check()?;
                (&Structure::default(), Family::Gaussian, config.takes_gaps)
            }
        };
        structure.check_rows(family, &data, takes_gaps).map(drop)
    }

    /// The state that a given model would have reached, if the fit has one. Its rows are gone, so
    /// rows that are drawn from it stand in for them. `data` is the first batch.
    fn resume(
        &self,
        data: Observations<'_>,
        memory: Option<f64>,
    ) -> Result<Option<State>, HmeError> {
        let mut unmoved = self.clone();
        let (given, scaling, effort) = match &mut unmoved {
            Self::Experts(config) if config.start.is_some() => {
                (config.start.clone(), config.measure(&data)?.scaling, &mut config.effort)
            }
            Self::Mixture(config) if config.start.is_some() => {
                (config.start.clone(), config.measure(&data)?.scaling, &mut config.effort)
            }
            _ => return Ok(None),
        };
        let Some(given) = given else { return Ok(None) };
        // Half of one iteration is none, so the statistics are those at the given tree.
        (effort.max_iterations, effort.is_start) = (Some(1), true);
        let (mut rng, rows) = (random_stream(STAND_IN_SEED, 0), LEAST_START_ROWS);
        let cycled = |values: &[f64]| Vec::from_iter(values.iter().copied().cycle().take(rows));
        let x = match &given.input_mixture {
            Some(mixture) => mixture.sample(&scaling, rows, &mut rng),
            None => Matrix::from_fn(rows, scaling.inputs.len(), |i, j| {
                data.inputs.x.get(i % data.rows(), j)
            }),
        };
        let (offsets, trials) = (data.inputs.offsets.map(cycled), data.inputs.trials.map(cycled));
        let inputs =
            Inputs { offsets: offsets.as_deref(), trials: trials.as_deref(), ..x.samples().into() };
        let y =
            Hme::unfitted(scaling, given.trees[0].clone()).predict(inputs)?.sample(STAND_IN_SEED);
        let remembered = given.rows.min(memory_after(given.rows, memory));
        let (weights, flags) = (vec![remembered / rows as f64; rows], vec![0.0; rows]);
        let stand_ins = Observations::new(inputs, y.samples()).weights(&weights);
        let mut state =
            unmoved.start(data.censored.map_or(stand_ins, |_| stand_ins.censored(&flags)))?;
        state.first.report.warnings.clear();
        Ok(Some(State {
            earlier_rows: given.rows,
            learned: Total::default(),
            seen: 0,
            wild_count: 0,
            ..state
        }))
    }

    fn start(&self, data: Observations<'_>) -> Result<State, HmeError> {
        let begin = |task: &Task<'_>, chosen: Chosen<'_>| {
            let (tree, statistics) = (chosen.em.tree.clone(), chosen.em.statistics.clone());
            let first = task.model(chosen, false)?;
            let log_jacobian = task.in_user_units(0.0);
            let log_likelihood = first.summary.score.log_likelihood - log_jacobian;
            let learned = Total { log_likelihood, log_jacobian, rows: task.weights.total };
            let (first_wild, wild_count) = task
                .notes
                .iter()
                .find_map(|note| match *note {
                    Warning::WildRows { first, count } => Some((first, count)),
                    _ => None,
                })
                .unwrap_or((0, 0));
            Ok(State {
                first,
                floors: task.floors.clone(),
                tree,
                statistics,
                learned,
                remembered: learned,
                reviewed: Total::default(),
                earlier_rows: 0.0,
                steps: 0,
                seen: data.rows(),
                first_wild,
                wild_count,
                leaves_out_wild: !task.is_unshrunk && !task.scaling.inputs.is_empty(),
            })
        };
        match self {
            Self::Experts(config) => config.with_one_tree(data, None, begin),
            Self::Mixture(config) => config.with_chosen(data, begin),
        }
    }
}

impl Waiting {
    fn push(&mut self, data: Observations<'_>, rows: usize) -> Result<(), HmeError> {
        let (x, y) = (data.inputs.x, data.targets);
        let extras = [data.inputs.offsets, data.inputs.trials, data.censored];
        if self.weights.is_empty() {
            (self.input_width, self.target_width) = (x.columns(), y.columns());
            self.extras = extras.map(|values| values.map(|_| Vec::new()));
        }
        require(
            (self.input_width, self.target_width) == (x.columns(), y.columns())
                && self.extras.each_ref().map(Option::is_some)
                    == extras.map(|values| values.is_some()),
            "each batch must have the columns and any offsets, trials or censoring flags of the first",
        )?;
        for row in 0..rows {
            self.inputs.extend((0..x.columns()).map(|j| x.get(row, j)));
            self.targets.extend((0..y.columns()).map(|j| y.get(row, j)));
            self.weights.push(data.given_weight(row));
        }
        for (kept, values) in self.extras.iter_mut().flatten().zip(extras.into_iter().flatten()) {
            kept.extend_from_slice(&values[..rows]);
        }
        Ok(())
    }

    fn all(&self) -> Result<Observations<'_>, HmeError> {
        let x = Samples::row_major(&self.inputs, self.weights.len(), self.input_width)?;
        let y = Samples::row_major(&self.targets, self.weights.len(), self.target_width)?;
        let [offsets, trials, censored] = self.extras.each_ref().map(Option::as_deref);
        let data =
            Observations::new(Inputs { offsets, trials, ..x.into() }, y).weights(&self.weights);
        Ok(censored.map_or(data, |flags| data.censored(flags)))
    }
}

impl State {
    fn memory(&self, fixed: Option<f64>) -> f64 {
        memory_after(self.earlier_rows + self.learned.rows, fixed)
    }

    fn wild_rows(&self, data: &Observations<'_>) -> Option<LeftOut> {
        self.leaves_out_wild.then(|| self.first.scaling.wild_rows(data))?
    }

    /// Learns from the rows of `data` from `first` on.
    fn learn(
        &mut self,
        run: Run<'_>,
        data: Observations<'_>,
        mut first: usize,
        memory: Option<f64>,
    ) -> Result<(), HmeError> {
        self.first.check(data)?;
        let left_out = self.wild_rows(&data);
        let is_new_and_wild = |&row: &usize| {
            left_out.as_ref().is_some_and(|wild| wild.weights[row] < data.weight(row))
        };
        for row in (first..data.rows()).filter(is_new_and_wild) {
            if self.wild_count == 0 {
                self.first_wild = self.seen + row - first;
            }
            self.wild_count += 1;
        }
        self.seen += data.rows() - first;
        let data = kept_rows(data, left_out.as_ref());
        let scaling = &self.first.scaling;
        scaling.check_trainable(&data)?;
        let (nodes, precisions) = (Nodes::new(scaling, &self.floors), self.first.precisions());
        while first < data.rows() {
            let batch = ((self.memory(memory) / STEPS) as usize).next_multiple_of(STRIP / 2);
            let rows = first..data.rows().min(first + batch.clamp(STRIP / 2, MOST_BATCH));
            first = rows.end;

            let plan = self.first.plan(
                &precisions,
                data.into(),
                rows.clone(),
                DRAWS,
                Some(self.steps as u64),
            );
            let (weights, blocks) = (plan.weights(&data), scaling.blocks(data.into(), &plan));
            let problem = Problem::new(&nodes, &blocks, &weights);
            let fresh = problem.pass(&self.tree);
            if !fresh.is_finite() {
                return Err(HmeError::Overflow);
            }
            let batch = Total {
                log_likelihood: problem.conditional(&self.tree, &fresh),
                log_jacobian: scaling.log_jacobian_of(&data, rows),
                rows: weights.total,
            };
            self.learned.add(1.0, batch);
            let kept = (-batch.rows / self.memory(memory)).exp();
            self.remembered.add(kept, batch);
            self.statistics.discount(kept);
            self.statistics.merge(fresh);
            let next = maximised(&nodes, &self.tree, &self.statistics);
            self.statistics.carry(&nodes, &self.tree, &next);
            (self.tree, self.reviewed, self.steps) = (next, Total::default(), self.steps + 1);
            run.tick("on-line EM", self.steps, self.learned.in_user_units() / self.learned.rows)?;
        }
        Ok(())
    }

    fn model(&self, memory: Option<f64>) -> Hme {
        let (mut model, nodes) = (self.first.clone(), self.first.scaling.nodes());
        let weights = self.statistics.weights(&nodes, &self.tree);
        let (tree, order) = self.tree.ordered_with_places(&nodes, &weights);
        model.members = vec![Member::new(1.0, tree, order.iter().map(|&at| weights[at]).collect())];
        let scored = if self.reviewed.rows > 0.0 { self.reviewed } else { self.learned };
        let (total, rows) = (scored.in_user_units(), scored.rows);
        (model.summary.score.log_likelihood, model.summary.score.rows) = (total, rows);
        (model.summary.effective_parameters, model.errors) = (None, Err(NoErrors::NotConverged));
        (model.summary.sizes, model.summary.optima) = (Vec::new(), Vec::new());
        model.summary.score.entropy = None;
        model.report =
            new_report(Stop::EndOfData, self.first.report.iterations + self.steps, vec![total]);
        let is_lasting = |warning: &&Warning| {
            matches!(
                warning,
                Warning::ConstantColumn { .. }
                    | Warning::ReducedRank { .. }
                    | Warning::SmallWeights
                    | Warning::SizeLimit
                    | Warning::NotIdentified { .. }
                    | Warning::WildInput { .. }
                    | Warning::OtherFamily { .. }
                    | Warning::HiddenDifference { .. }
            )
        };
        model.report.warnings =
            self.first.report.warnings.iter().filter(is_lasting).cloned().collect();
        let wild = Warning::WildRows { first: self.first_wild, count: self.wild_count };
        model.report.warnings.extend((self.wild_count > 0).then_some(wild));
        let has_drifted = memory.is_none()
            && self.reviewed.rows > 0.0
            && self.remembered.mean() - self.reviewed.mean() > DRIFT;
        model.report.warnings.extend(has_drifted.then_some(Warning::Drift));
        model
    }
}

impl<M> Online<M> {
    fn new(starter: Starter) -> Self {
        Self { starter, memory: None, waiting: Waiting::default(), state: None, model: PhantomData }
    }

    /// Makes a row's weight fall by a factor e over so many later `rows`, so that the model follows
    /// a drift. By default the memory grows as a tenth of the rows so far, so that the model
    /// settles.
    #[must_use]
    pub fn memory(self, rows: f64) -> Self {
        Self { memory: Some(rows), ..self }
    }

    fn learn(&mut self, data: Observations<'_>) -> Result<(), HmeError> {
        let is_sound = |rows: f64| (10.0..1e100).contains(&rows);
        require(self.memory.is_none_or(is_sound), "the memory must be 10 rows or more")?;
        let mut first = 0;
        if self.state.is_none() {
            self.starter.check(data)?;
            self.state = self.starter.resume(data, self.memory)?;
        }
        if self.state.is_none() {
            if self.waiting.weights.len() + data.rows() < LEAST_START_ROWS {
                return self.waiting.push(data, data.rows());
            }
            first = data.rows().min(MOST_START_ROWS - self.waiting.weights.len());
            // On a copy, so that a start that fails loses no earlier row.
            let mut waiting = self.waiting.clone();
            waiting.push(data, first)?;
            self.state = Some(self.starter.start(waiting.all()?)?);
            self.waiting = Waiting::default();
        }
        let Self { state: Some(state), starter, memory, .. } = self else { return Ok(()) };
        Run::start(starter.control(), |run| state.learn(run, data, first, *memory))
    }

    fn score(&mut self, data: Observations<'_>) -> Result<(), HmeError> {
        if self.state.is_none() {
            self.state = Some(self.starter.start(self.waiting.all()?)?);
        }
        let Some(state) = &mut self.state else { return Ok(()) };
        let model = state.model(self.memory);
        let logs = Run::start(self.starter.control(), |_| model.log_density(data))?;
        let left_out = state.wild_rows(&data);
        let data = kept_rows(data, left_out.as_ref());
        let log_jacobian = model.scaling.log_jacobian_of(&data, 0..data.rows());
        let weighted = (0..data.rows())
            .map(|row| (data.weight(row), logs[row]))
            .filter(|&(weight, _)| weight > 0.0);
        let total: f64 = weighted.clone().map(|(weight, log)| weight * log).sum();
        let rows = weighted.map(|(weight, _)| weight).sum();
        state.reviewed.add(1.0, Total { log_likelihood: total - log_jacobian, log_jacobian, rows });
        Ok(())
    }

    fn current(&self) -> Result<Hme, HmeError> {
        Ok(match &self.state {
            Some(state) => state.model(self.memory),
            None => self.starter.start(self.waiting.all()?)?.model(self.memory),
        })
    }
}

impl Online<Hme> {
    /// Learns from one more batch.
    pub fn partial_fit(&mut self, data: Observations<'_>) -> Result<(), HmeError> {
        self.learn(data)
    }

    /// Scores a batch without learning from it. A last pass of reviews over the same rows gives the
    /// model its true likelihood, and shows whether the rows drifted.
    pub fn review(&mut self, data: Observations<'_>) -> Result<(), HmeError> {
        self.score(data)
    }

    /// The model so far. Its summary scores the rows reviewed since the last one learned, or else
    /// each row as it was predicted when it came.
    pub fn model(&self) -> Result<Hme, HmeError> {
        self.current()
    }
}

impl Online<Mixture> {
    /// Learns from one more batch, with any `weights` of its rows.
    pub fn partial_fit(&mut self, x: Samples<'_>, weights: Option<&[f64]>) -> Result<(), HmeError> {
        self.learn(Observations::of_mixture(x, weights))
    }

    /// As [`Online::<Hme>::review`].
    pub fn review(&mut self, x: Samples<'_>, weights: Option<&[f64]>) -> Result<(), HmeError> {
        self.score(Observations::of_mixture(x, weights))
    }

    /// As [`Online::<Hme>::model`].
    pub fn model(&self) -> Result<Mixture, HmeError> {
        self.current().map(Mixture::of_fit)
    }
}
