//! A chain without inputs that starts in its stationary distribution.
//!
//! The first step then bears on the transitions, whose M-step has no closed form. With π for that
//! distribution and P for the transitions, dπ = π dP (I - P + 1π)⁻¹ (Schweitzer 1968).

use treewise_linalg::Matrix;
use treewise_linalg::internal::{dot, inverse};

use crate::base::probability::logarithms;

/// Keeps every state within reach of every other, so that there is one stationary distribution.
const LEAST_CHANCE: f64 = 1e-13;
/// The most steps that one M-step takes, and the most times that it shortens one.
const STEPS: usize = 8;
const SHORTENINGS: usize = 12;

pub(crate) struct Stationary {
    /// A row for each previous state.
    transitions: Matrix,
    pub(crate) distribution: Vec<f64>,
}

/// What an E-step counted, with the prior's counts.
pub(crate) struct Counts {
    /// A row for each previous state.
    pub(crate) steps: Matrix,
    pub(crate) firsts: Vec<f64>,
}

impl Stationary {
    /// From each of so many `states`' log odds of the next one, against the first.
    pub(crate) fn new(log_odds: &[f64], states: usize) -> Self {
        let chances = log_odds.chunks_exact(states - 1).flat_map(logarithms).map(f64::exp);
        Self::of(Matrix::from_vec(chances.collect(), states, states).expect("each state has a row"))
    }

    /// By the elimination of Grassmann, Taksar and Heyman (1985), which never subtracts.
    fn of(mut transitions: Matrix) -> Self {
        transitions.as_mut_slice().iter_mut().for_each(|chance| *chance = chance.max(LEAST_CHANCE));
        let (states, mut rest) = (transitions.rows(), transitions.clone());
        for last in (1..states).rev() {
            let leaving: f64 = rest.row(last)[..last].iter().sum();
            for i in 0..last {
                rest[(i, last)] /= leaving;
                (0..last).for_each(|j| rest[(i, j)] += rest[(i, last)] * rest[(last, j)]);
            }
        }
        let mut distribution = vec![1.0];
        for state in 1..states {
            distribution.push((0..state).map(|i| distribution[i] * rest[(i, state)]).sum());
        }
        let total: f64 = distribution.iter().sum();
        distribution.iter_mut().for_each(|share| *share /= total);
        Self { transitions, distribution }
    }

    /// The derivative of the first steps' log-likelihood in the score of each transition, over that
    /// transition's probability.
    fn pulls(&self, firsts: &[f64]) -> Matrix {
        let (states, shares) = (firsts.len(), &self.distribution);
        let system = Matrix::from_fn(states, states, |j, k| {
            f64::from(j == k) - self.transitions[(j, k)] + shares[k]
        });
        let Some((fundamental, _)) = inverse(&system) else { return Matrix::zeros(states, states) };
        let ratios: Vec<f64> =
            firsts.iter().zip(shares).map(|(count, share)| count / share).collect();
        let values: Vec<f64> = (0..states).map(|k| dot(fundamental.row(k), &ratios)).collect();
        let means: Vec<f64> = (0..states).map(|j| dot(self.transitions.row(j), &values)).collect();
        Matrix::from_fn(states, states, |j, k| shares[j] * (values[k] - means[j]))
    }

    /// The gradient of the first steps' log-likelihood in the log odds.
    pub(crate) fn gradient(&self, firsts: &[f64]) -> Vec<f64> {
        let (pulls, states) = (self.pulls(firsts), firsts.len());
        let places = (0..states).flat_map(|j| (1..states).map(move |k| (j, k)));
        places.map(|at| self.transitions[at] * pulls[at]).collect()
    }

    fn log_likelihood(&self, counts: &Counts) -> f64 {
        let steps = counts.steps.as_slice().iter().zip(self.transitions.as_slice());
        steps
            .chain(counts.firsts.iter().zip(&self.distribution))
            .map(|(count, chance)| count * chance.ln())
            .sum()
    }

    /// A chain that suits the `counts` better, if a step finds one. The step adds the first steps'
    /// gradient to the counts, and enough rows of the present transitions to keep those positive.
    fn improved(&self, counts: &Counts) -> Option<Self> {
        let (pulls, states, before) =
            (self.pulls(&counts.firsts), counts.firsts.len(), self.log_likelihood(counts));
        let sequences: f64 = counts.firsts.iter().sum();
        let damped = |k: usize| {
            let mut next = counts.steps.clone();
            for j in 0..states {
                let least = pulls.row(j).iter().copied().fold(0.0, f64::min);
                let rows = 1e-9 - 2.0 * least + (4f64.powi(k as i32) - 1.0) * 0.1 * sequences;
                (0..states).for_each(|k| {
                    next[(j, k)] += self.transitions[(j, k)] * (pulls[(j, k)] + rows)
                });
                let total: f64 = next.row(j).iter().sum();
                next.row_mut(j).iter_mut().for_each(|chance| *chance /= total);
            }
            Self::of(next)
        };
        (0..SHORTENINGS).map(damped).find(|next| next.log_likelihood(counts) > before)
    }

    /// The log odds after an M-step.
    pub(crate) fn maximised(self, counts: &Counts) -> Vec<f64> {
        let chains = std::iter::successors(Some(self), |chain| chain.improved(counts));
        let best = chains.take(1 + STEPS).last().expect("the first is there").transitions;
        let rows = best.as_slice().chunks_exact(best.columns());
        rows.flat_map(|row| row[1..].iter().map(|chance| (chance / row[0]).ln())).collect()
    }
}
