//! From observations to a fitted model.

mod average;
mod describe;
mod grow;
mod relevance;
mod sapling;
mod select;
mod single;
mod stack;
mod stopping;

use rand::seq::SliceRandom;
use treewise_core::internal::{Rng, Run};

pub(crate) use self::select::{Chosen, best_start, least_description};
use crate::blocks::{Blocks, Weights};
use crate::config::Effort;
use crate::em::{Em, Limits};
use crate::node::Nodes;
use crate::problem::Problem;
use crate::scaling::Scaling;
use crate::{Covariance, Hme, HmeConfig, HmeError, Observations, Shape, Size};

/// Checked and standardised rows, and how hard to work on them.
pub(crate) struct Task<'a> {
    pub(crate) run: Run<'a>,
    pub(crate) effort: &'a Effort,
    pub(crate) scaling: Scaling,
    pub(crate) nodes: Nodes,
    pub(crate) data: Blocks,
    pub(crate) weights: Weights,
    /// Whether this is plain maximum likelihood.
    pub(crate) is_unshrunk: bool,
}

impl<'a> Task<'a> {
    pub(crate) fn new(
        (run, effort): (Run<'a>, &'a Effort),
        scaling: Scaling,
        data: &Observations<'_>,
        is_unshrunk: bool,
    ) -> Self {
        let nodes =
            if is_unshrunk { scaling.nodes() } else { scaling.nodes_for_rounded(data.targets) };
        let weights = Weights::from_fn(data.rows(), |row| data.weight(row));
        let data = scaling.blocks(data.inputs, Some(data.targets));
        Self { run, effort, scaling, nodes, data, weights, is_unshrunk }
    }

    pub(crate) fn problem(&self) -> Problem<'_> {
        Problem { nodes: &self.nodes, data: &self.data, weights: &self.weights, cutoff: 0.0 }
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits {
            iterations: self.effort.max_iterations.unwrap_or(2000),
            tolerance: self.effort.tolerance.unwrap_or(1e-7),
        }
    }

    /// The rows that have weight.
    pub(crate) fn rows(&self) -> usize {
        (0..self.data.rows()).filter(|&row| self.weights.get(row) > 0.0).count()
    }

    /// The starts for a model of this many experts.
    pub(crate) fn starts(&self, experts: usize) -> Result<usize, HmeError> {
        let rows = self.rows();
        if experts > rows {
            return Err(HmeError::FewRows { rows, experts });
        }
        let work = rows * experts * (self.nodes.expert.statistic_count() + 50);
        let usual = if experts == 1 { 1 } else { (10_000_000 / work).clamp(1, 10) };
        Ok(self.effort.starts.unwrap_or(usual))
    }

    /// Each row's place in a random order, as a share. Rows without weight get 1.
    fn places(&self, rng: &mut Rng) -> Vec<f64> {
        let mut order: Vec<usize> =
            (0..self.data.rows()).filter(|&i| self.weights.get(i) > 0.0).collect();
        order.shuffle(rng);
        let mut places = vec![1.0; self.data.rows()];
        order
            .iter()
            .zip(0..)
            .for_each(|(&row, k)| places[row] = (f64::from(k) + 0.5) / order.len() as f64);
        places
    }
}

impl HmeConfig {
    /// Fits the model.
    pub fn fit(&self, data: Observations<'_>) -> Result<Hme, HmeError> {
        if let Some(share) = self.calibration_share {
            return self.fit_calibrated(data, share);
        }
        self.with_task(data, |task| match &self.size {
            Size::Automatic => average::fit(task, self),
            _ => single::fit(task, self),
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
            let scaling = Scaling::measure(&data, (self.family, Covariance::Full), chosen)?;
            if let Some(target) = scaling.targets.iter().position(|axis| axis.scale == 0.0) {
                return Err(HmeError::ConstantTarget { target });
            }
            job(&mut Task::new((run, &self.effort), scaling, &data, self.ridge == Some(0.0)))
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
