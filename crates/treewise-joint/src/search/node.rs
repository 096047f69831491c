//! The factor that describes one variable most briefly, given any of those before it.

use std::sync::Arc;

use treewise_core::internal::{Rng, Run};
use treewise_linalg::internal::map_indices;

use super::split::{WAYS, split};
use crate::factor::{Estimate, Factor, Inputs, Limits, Rows};

/// Growth stops after so many larger mixtures in a row that are no better.
const PATIENCE: usize = 2;
/// The steps with which the ways of splitting are compared.
const TRIAL_STEPS: usize = 15;
/// The parents with which the experts are first chosen. More would make each expert too dear to add.
const FIRST_PARENTS: usize = 2;
/// The rows that each expert needs.
const ROWS_AN_EXPERT: usize = 20;

/// How hard a search tries.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort<'a> {
    pub(crate) run: Run<'a>,
    pub(crate) limits: Limits,
    pub(crate) most_experts: usize,
    /// The times that parents and experts are each chosen.
    pub(crate) rounds: usize,
}

/// A factor with its features.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) estimate: Estimate,
    pub(super) inputs: Arc<Inputs>,
}

/// The search for one factor.
pub(super) struct NodeSearch<'a> {
    pub(super) rows: &'a Rows<'a>,
    /// The variables that may be parents.
    pub(super) allowed: &'a [usize],
    pub(super) effort: Effort<'a>,
}

impl NodeSearch<'_> {
    /// The nats that name one parent. The order of the parents says nothing, which saves about half.
    pub(super) fn parent_cost(&self) -> f64 {
        0.5 * (self.rows.layout.slots.len() as f64).ln()
    }

    /// Fits `factor`, whose prior begins as that of `earlier`.
    pub(super) fn fit(
        &self,
        factor: Factor,
        inputs: Arc<Inputs>,
        earlier: &Estimate,
        limits: Limits,
    ) -> Candidate {
        let mut variances = earlier.prior.variances;
        if factor.head != earlier.factor.head {
            variances = variances.loosened();
        }
        let mut estimate = Estimate::fit(self.rows, &inputs, factor, variances, limits);
        let naming = self.parent_cost() * estimate.factor.parents(self.rows.layout).len() as f64;
        (estimate.cost, estimate.length) = (estimate.cost + naming, estimate.length + naming);
        Candidate { estimate, inputs }
    }

    fn add_experts(&self, mut best: Candidate, rng: &mut Rng) -> Candidate {
        let most = self.effort.most_experts.min(self.rows.count / ROWS_AN_EXPERT);
        let (mut current, mut failures, limits) = (best.clone(), 0, self.effort.limits);
        while failures < PATIENCE && self.effort.run.check().is_ok() {
            let count = current.estimate.factor.shape().experts();
            if count == 0 || count >= most {
                break;
            }
            let more = (count / if failures == 0 { 2 } else { 4 }).clamp(1, most - count);
            let starts = split(self.rows, &current, more, rng);
            let trials = map_indices(WAYS, 1, |way| {
                let limits = limits.at_most(TRIAL_STEPS);
                self.fit(starts[way].clone(), current.inputs.clone(), &current.estimate, limits)
            });
            let trials = trials.into_iter();
            let Some(Candidate { estimate, inputs }) =
                trials.min_by(|a, b| a.estimate.length.total_cmp(&b.estimate.length))
            else {
                break;
            };
            current = self.fit(estimate.factor.clone(), inputs, &estimate, limits);
            if current.estimate.length < best.estimate.length {
                (best, failures) = (current.clone(), 0);
            } else {
                failures += 1;
            }
        }
        best
    }

    /// Tries the mixture without each of its smallest experts in turn, while that is briefer.
    fn drop_experts(&self, mut best: Candidate) -> Candidate {
        while let Some(smaller) = super::split::without_least(self.rows, &best) {
            let trial = self.fit(smaller, best.inputs.clone(), &best.estimate, self.effort.limits);
            if trial.estimate.length >= best.estimate.length {
                break;
            }
            best = trial;
        }
        best
    }

    /// The best factor that is found from `start`, whose parents need not all be allowed.
    pub(super) fn improve(&self, start: &Estimate, rng: &mut Rng) -> Estimate {
        let mut best = self.within_allowed(start);
        for round in 0..self.effort.rounds {
            let before = best.estimate.length;
            let most_parents = if round == 0 { FIRST_PARENTS } else { usize::MAX };
            best = self.add_parents(best, most_parents);
            let count = best.estimate.factor.head;
            best = self.add_experts(best, rng);
            if best.estimate.factor.head == count {
                best = self.drop_experts(best);
            } else if round + 1 == self.effort.rounds {
                best = self.add_parents(best, most_parents);
            }
            best = self.drop_parents(best);
            if (best.estimate.factor.head == count || best.estimate.length > before - 1.0)
                && round > 0
            {
                break;
            }
        }
        best.estimate
    }
}
