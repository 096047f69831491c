//! From observations to a fitted model.

mod average;
mod describe;
mod enrich;
mod grow;
mod relevance;
mod sapling;
mod select;
mod single;
mod stack;
mod stopping;

use std::sync::Arc;

use rand::seq::SliceRandom;
use treewise_core::internal::{Rng, Run};

pub(crate) use self::describe::member;
pub(crate) use self::select::{Chosen, best_start, least_description};
use crate::blocks::{Blocks, Weights};
use crate::config::Effort;
use crate::em::{Em, Limits};
use crate::gaps::{Filler, Plan};
use crate::kinds::Kinds;
use crate::markov::Sequences;
use crate::node::{Nodes, TINY_FLOOR};
use crate::problem::Problem;
use crate::scaling::Scaling;
use crate::{Hme, HmeConfig, HmeError, Observations, Shape, Size};

/// Checked and standardised rows, and how hard to work on them.
pub(crate) struct Task<'a> {
    pub(crate) run: Run<'a>,
    pub(crate) effort: &'a Effort,
    pub(crate) scaling: Scaling,
    pub(crate) nodes: Nodes,
    /// The least deviation of each standardised target.
    pub(crate) floors: Vec<f64>,
    pub(crate) data: Arc<Blocks>,
    pub(crate) weights: Arc<Weights>,
    pub(crate) filler: Option<Filler>,
    pub(crate) sequences: Option<Sequences>,
    /// What turns a log-likelihood of the standardised rows into one in the user's units.
    log_jacobian: f64,
    /// Whether this is plain maximum likelihood.
    pub(crate) is_unshrunk: bool,
}

/// The draws for each of so many rows that lack inputs.
fn draws_for(rows: usize) -> usize {
    match rows {
        ..20_000 => 16,
        20_000..200_000 => 8,
        _ => 4,
    }
}

impl<'a> Task<'a> {
    pub(crate) fn new(
        (run, effort): (Run<'a>, &'a Effort),
        scaling: Scaling,
        data: &Observations<'_>,
        is_unshrunk: bool,
    ) -> Result<Self, HmeError> {
        let (rows, given) = (0..data.rows(), (data.inputs, Some(data.targets)));
        let (mut filler, mut plan) = (None, Plan::plain(rows.clone()));
        if scaling.takes_gaps && !scaling.kinds.is_markov {
            let gappy = scaling.gappy_rows(data.inputs, rows.clone()).0.len();
            filler = Filler::fit(run, &scaling, data, gappy > 0)?;
            if gappy > 0 {
                let filler = filler.as_ref().ok_or(HmeError::Option(
                    "missing inputs need a model of all the inputs, which takes up to 512; use fewer, or drop those rows",
                ))?;
                plan = filler.plan(
                    (&scaling, &filler.precisions()),
                    given,
                    rows.clone(),
                    (draws_for(gappy), Some(run.seed())),
                );
            }
        }
        let floors = match is_unshrunk {
            true => vec![TINY_FLOOR; scaling.modelled().len()],
            false => scaling.floors_for_rounded(data.targets),
        };
        let log_jacobian = scaling.log_jacobian_of(data, rows);
        Ok(Self {
            run,
            effort,
            nodes: scaling.nodes_with(&floors),
            floors,
            weights: Arc::new(Weights::planned(data, &plan)),
            data: Arc::new(scaling.blocks(given, &plan)),
            scaling,
            filler,
            sequences: None,
            log_jacobian,
            is_unshrunk,
        })
    }

    /// The same rows, as independent ones under linear nodes.
    fn plain(&self) -> Self {
        let scaling = Scaling { kinds: Kinds::default(), ..self.scaling.clone() };
        let (nodes, floors) = (scaling.nodes_with(&self.floors), self.floors.clone());
        let (data, weights) = (self.data.clone(), self.weights.clone());
        Self { scaling, nodes, floors, data, weights, filler: None, sequences: None, ..*self }
    }

    pub(crate) fn problem(&self) -> Problem<'_> {
        Problem {
            sequences: self.sequences.as_ref(),
            ..Problem::new(&self.nodes, &self.data, &self.weights)
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        // A network gains a little for ever.
        let tolerance = if self.scaling.kinds.has_network() { 5e-5 } else { 1e-7 };
        Limits {
            iterations: self.effort.max_iterations.unwrap_or(2000),
            tolerance: self.effort.tolerance.unwrap_or(tolerance),
        }
    }

    /// The user's rows that have weight, each by its first draw.
    fn leaders(&self) -> impl Iterator<Item = usize> {
        (0..self.data.rows())
            .filter(|&row| self.weights.get(row) > 0.0 && self.data.leader(row) == row)
    }

    pub(crate) fn rows(&self) -> usize {
        self.leaders().count()
    }

    /// The starts for a model of this many experts.
    pub(crate) fn starts(&self, experts: usize) -> Result<usize, HmeError> {
        let rows = self.rows();
        if experts > rows {
            return Err(HmeError::FewRows { rows, experts });
        }
        let work = self.data.rows() * experts * (self.nodes.expert.statistic_count() + 50);
        let usual = if experts == 1 { 1 } else { (10_000_000 / work).clamp(1, 10) };
        Ok(self.effort.starts.unwrap_or(usual))
    }

    /// Each row's place in a random order, as a share. Rows without weight get 1.
    fn places(&self, rng: &mut Rng) -> Vec<f64> {
        let mut order: Vec<usize> = self.leaders().collect();
        order.shuffle(rng);
        let mut places = vec![1.0; self.data.rows()];
        order
            .iter()
            .zip(0..)
            .for_each(|(&row, k)| places[row] = (f64::from(k) + 0.5) / order.len() as f64);
        (0..places.len()).map(|row| places[self.data.leader(row)]).collect()
    }
}

impl HmeConfig {
    /// Fits the model.
    pub fn fit(&self, data: Observations<'_>) -> Result<Hme, HmeError> {
        if let Some(share) = self.calibration_share {
            return self.fit_calibrated(data, share);
        }
        if self.size == Size::Automatic && self.kinds.is_plain() {
            return self.with_task(data, |task| average::fit(task, self));
        }
        self.with_one_tree(data, None, |task, chosen| task.model(chosen, !self.skips_errors))
    }

    /// The same settings, but a tree is grown where trees would be averaged.
    pub(crate) fn of_one_tree(&self) -> Self {
        let is_average = self.size == Size::Automatic && self.kinds.is_plain();
        self.clone().size(if is_average { Size::Grown } else { self.size.clone() })
    }

    /// Hands the one tree that the settings choose to `job`.
    pub(crate) fn with_one_tree<T: Send>(
        &self,
        data: Observations<'_>,
        sequences: Option<Sequences>,
        job: impl FnOnce(&Task<'_>, Chosen<'_>) -> Result<T, HmeError> + Send,
    ) -> Result<T, HmeError> {
        self.with_task(data, |task| {
            task.sequences = sequences;
            single::with_chosen(task, self, |chosen| job(task, chosen))
        })
    }

    fn with_task<T: Send>(
        &self,
        data: Observations<'_>,
        job: impl FnOnce(&mut Task<'_>) -> Result<T, HmeError> + Send,
    ) -> Result<T, HmeError> {
        self.check()?;
        Run::start(&self.effort.control, |run| {
            let chosen = [self.gate_inputs.as_deref(), self.expert_inputs.as_deref()];
            let scaling = Scaling::measure(
                &data,
                (self.family, self.covariance),
                chosen,
                (self.kinds.clone(), self.takes_gaps),
            )?;
            if let Some(target) = scaling.targets.iter().position(|axis| axis.scale == 0.0) {
                return Err(HmeError::ConstantTarget { target });
            }
            job(&mut Task::new((run, &self.effort), scaling, &data, self.ridge == Some(0.0))?)
        })
    }
}

/// Fits one tree of `shape` for `steps` steps of EM. `visit` sees each model in turn, with the
/// passes over the rows so far, the start's included.
pub fn epochs(
    (config, shape): (&HmeConfig, &Shape),
    data: Observations<'_>,
    steps: usize,
    mut visit: impl FnMut(f64, &dyn Fn() -> Hme) + Send,
) -> Result<(), HmeError> {
    config.with_task(data, |task| {
        let (tree, passes) = single::first_start(task, config, shape)?;
        Em::new(task.problem(), tree).run_while(
            Limits { iterations: steps, tolerance: 0.0 },
            |em| {
                visit(passes + em.passes as f64, &|| task.bare_model(em));
                true
            },
        );
        Ok(())
    })
}
