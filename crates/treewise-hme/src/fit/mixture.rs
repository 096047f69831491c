//! The options of a Gaussian mixture, and its fit.

use std::ops::RangeInclusive;
use std::sync::Arc;

use treewise_core::Samples;
use treewise_core::internal::Run;

use crate::base::covariance::Covariance;
use crate::data::error::{HmeError, at_most, require};
use crate::data::observations::Observations;
use crate::data::scaling::{ColumnOptions, Measured, Scaling};
use crate::engine::em::Em;
use crate::engine::node_set::MOST_CHILDREN;
use crate::engine::tree::{Tree, Vertex};
use crate::nodes::traits::Prior;
use crate::predict::mixture::Mixture;
use crate::search::effort::{Effort, effort_methods};
use crate::search::given::GivenTree;
use crate::search::k_means::centres;
use crate::search::select::{Chosen, best_start, least_description};
use crate::search::shrinkage::gate_prior;
use crate::search::task::Task;

const MOST_CHOSEN: usize = 64;
/// Only wild values give a component so large a deviation, in units of the columns' own.
const WIDEST_TAME: f64 = 10.0;

/// Settings for a Gaussian mixture, p(x) = Σ wₖ N(x; μₖ, Σₖ), fitted by EM from k-means.
///
/// ```
/// use treewise_hme::{Matrix, MixtureConfig};
/// # use rand::RngExt;
/// # let mut rng = treewise_core::internal::random_stream(0, 0);
/// # let mut noise = || rng.sample::<f64, _>(rand_distr::StandardNormal);
///
/// let x = Matrix::from_fn(600, 2, |i, _| 10.0 * (i % 3) as f64 + noise());
/// let mixture = MixtureConfig::default().fit(x.samples())?;
/// assert_eq!(mixture.components(), 3);
/// # Ok::<(), treewise_hme::HmeError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MixtureConfig {
    components: Option<RangeInclusive<usize>>,
    covariance: Covariance,
    shrinkage: Option<f64>,
    pub(super) start: Option<Arc<GivenTree>>,
    pub(crate) takes_gaps: bool,
    pub(crate) effort: Effort,
}

impl MixtureConfig {
    /// Sets the number of Gaussians. By default it rises from 1 while the description length falls.
    #[must_use]
    pub fn components(self, components: usize) -> Self {
        self.components_among(components..=components)
    }

    /// Tries each of these numbers of Gaussians, and keeps the least description length (BIC).
    #[must_use]
    pub fn components_among(self, components: RangeInclusive<usize>) -> Self {
        Self { components: Some(components), ..self }
    }

    /// Sets the form of the covariance matrices. The default is full.
    #[must_use]
    pub fn covariance(self, covariance: Covariance) -> Self {
        Self { covariance, ..self }
    }

    /// Sets the rows that the pooled covariance is worth to each component. The default is 1, and
    /// 0 is plain maximum likelihood.
    #[must_use]
    pub fn shrinkage(self, rows: f64) -> Self {
        Self { shrinkage: Some(rows), ..self }
    }

    /// Lets NaN stand for a value that is missing at random, in the fit and in the model's methods.
    #[must_use]
    pub fn missing_values(self, takes_gaps: bool) -> Self {
        Self { takes_gaps, ..self }
    }

    /// Begins EM at `mixture`, whose size, units and form of covariance the fit keeps. An on-line fit
    /// remembers the mixture's rows.
    #[must_use]
    pub fn start(self, mixture: &Mixture) -> Self {
        Self { start: Some(mixture.0.given()), ..self }
    }

    effort_methods!();

    /// Checks and measures `data`.
    pub(super) fn measure(&self, data: &Observations<'_>) -> Result<Measured, HmeError> {
        let options = ColumnOptions {
            covariance: self.covariance,
            takes_gaps: self.takes_gaps,
            ..ColumnOptions::default()
        };
        match &self.start {
            Some(start) => Ok(Measured {
                scaling: start.scaling_for(&options, data)?,
                left_out: None,
                far_rows: Vec::new(),
            }),
            None => Scaling::measure(data, options),
        }
    }

    /// Fits the mixture. Rows of `x` are samples.
    pub fn fit(&self, x: Samples<'_>) -> Result<Mixture, HmeError> {
        self.fit_observations(Observations::unconditional(x))
    }

    /// As [`Self::fit`], with each row counting as so many.
    pub fn fit_weighted(&self, x: Samples<'_>, weights: &[f64]) -> Result<Mixture, HmeError> {
        self.fit_observations(Observations::unconditional(x).weights(weights))
    }

    fn fit_observations(&self, data: Observations<'_>) -> Result<Mixture, HmeError> {
        self.with_chosen(data, |task, chosen| task.model(chosen, false)).map(Mixture::of_fit)
    }

    pub(super) fn check(&self) -> Result<(), HmeError> {
        self.effort.check(self.shrinkage)?;
        if let Some(count) = self.start.as_ref().map(|start| start.trees[0].experts().count()) {
            require(
                self.components.as_ref().is_none_or(|range| *range == (count..=count))
                    && self.effort.starts.is_none_or(|starts| starts == 1),
                "a given start is the only one, and sets the number of Gaussians; give that number, or none",
            )?;
        }
        if let Some(range) = &self.components {
            require(
                !range.is_empty() && *range.start() > 0,
                "a mixture needs at least one Gaussian",
            )?;
            at_most("Gaussians", *range.end(), MOST_CHILDREN)?;
        }
        Ok(())
    }

    /// Hands the mixture that the settings choose to `job`.
    pub(crate) fn with_chosen<T: Send>(
        &self,
        data: Observations<'_>,
        job: impl FnOnce(&Task<'_>, Chosen<'_>) -> Result<T, HmeError> + Send,
    ) -> Result<T, HmeError> {
        self.check()?;
        Run::start(&self.effort.control, |run| {
            let Measured { scaling, far_rows, .. } = self.measure(&data)?;
            let task =
                Task::new(run, &self.effort, scaling, None, &data, self.shrinkage == Some(0.0))?;
            let given = self.start.as_ref().map(|start| start.trees[0].experts().count());
            let components = given.map(|count| count..=count).or(self.components.clone());
            let (counts, patience) = match &components {
                Some(range) => (range.clone(), usize::MAX),
                None => (1..=MOST_CHOSEN.min(task.rows() / 2).max(1), 3),
            };
            data.check_experts(*counts.end())?;
            let chosen = least_description(
                &task,
                counts.map(|count| self.fit_count(&task, &far_rows, count)),
                patience,
            )?;
            job(&task, if components.is_some() { chosen } else { chosen.limited_to(MOST_CHOSEN) })
        })
    }

    fn fit_count<'a>(
        &self,
        task: &'a Task<'_>,
        far_rows: &[usize],
        count: usize,
    ) -> Result<Chosen<'a>, HmeError> {
        let (starts, nodes, problem) = (
            if self.start.is_some() { 1 } else { task.starts(count) },
            &task.nodes,
            task.problem(),
        );
        let rows = if count > 1 { self.shrinkage.unwrap_or(1.0) } else { 0.0 };
        let prior_at =
            |centre: Vec<f64>| Arc::new(Prior { centre, ridge: vec![0.0], spread: rows });
        // Round components at the centres, and then a step of EM to give them their shapes.
        let start = |start: usize| {
            if let Some(given) = &self.start {
                let mut tree = given.trees[0].clone();
                tree.0[0].prior = gate_prior(&[1e-3 * rows], count);
                let weights = problem.pass(&tree).weights(nodes, &tree);
                return (tree, weights);
            }
            let (means, variance) = centres(task, far_rows, count, &mut task.run.rng(start as u64));
            let deviations =
                if self.covariance == Covariance::Spherical { 1 } else { means[0].len() };
            let component = |mut parameters: Vec<f64>| {
                parameters.extend(vec![0.5 * variance.max(1e-100).ln(); deviations]);
                parameters.resize(nodes.expert.parameter_count(), 0.0);
                nodes.expert.apply_floor(&mut parameters);
                Vertex::expert(parameters.clone(), prior_at(parameters))
            };
            let (gate, experts) =
                (gate_prior(&[1e-3 * rows], count), means.into_iter().map(component));
            let em = Em::new(problem, Tree::flat(gate.centre.clone(), gate, experts.collect()));
            (em.maximised(), em.weights())
        };
        let (first, weights) = start(0);
        let mut pooled = first.clone();
        let experts = pooled.0.iter_mut().zip(weights).filter(|(vertex, _)| vertex.is_expert());
        let mut experts: Vec<_> =
            experts.map(|(vertex, weight)| (&mut vertex.parameters[..], weight)).collect();
        // A component that spans wild values says nothing of the others' covariance.
        let is_tame = |parameters: &[f64]| nodes.expert.noise(parameters) < WIDEST_TAME;
        if experts.iter().any(|(parameters, weight)| is_tame(parameters) && *weight > 0.0) {
            experts.retain(|(parameters, _)| is_tame(parameters));
        }
        nodes.expert.pool(&mut experts);
        let prior = prior_at(experts[0].0.to_vec());
        best_start(task, starts, |number| {
            let mut tree = if number == 0 { first.clone() } else { start(number).0 };
            tree.0
                .iter_mut()
                .filter(|vertex| vertex.is_expert())
                .for_each(|v| v.prior = prior.clone());
            Ok(Em::new(problem, tree).run(task.run, task.limits())?)
        })
    }
}
