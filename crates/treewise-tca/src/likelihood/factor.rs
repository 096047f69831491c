//! One factor of the density: a mixture of linear experts, or with no parent a Gaussian mixture.
//!
//! `treewise-hme` fits each factor first. Its parameters are then copied into this flat form, which
//! L-BFGS can move together with W.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::Rng;
use treewise_hme::internal::log_sum;
use treewise_hme::{Hme, Mixture, Term};
use treewise_linalg::internal::{Semidefinite, dot};

pub(super) const MOST_EXPERTS: usize = 12;
/// The largest cluster that is one Gaussian mixture.
pub(super) const MOST_TARGETS: usize = 5;

/// As [`Factor::place`], where the gate sees so many `inputs`.
#[inline(always)]
pub(super) const fn place(inputs: usize, a: usize) -> usize {
    inputs * (1 + a) + a * (a + 1) / 2
}

/// The density of some components, given at most one other.
///
/// The variables are a constant 1, any parent, and the targets. Each expert has its gate's score in the
/// first two kinds, and then for each target a log deviation and a regression on all before it.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Factor {
    pub(super) parent: Option<usize>,
    pub(super) targets: Vec<usize>,
    pub(super) parameters: Vec<f64>,
}

/// One expert of a single target, at one value of the parent.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Normal {
    pub(super) log_weight: f64,
    pub(super) mean: f64,
    pub(super) log_deviation: f64,
}

impl Factor {
    pub(super) fn of_mixture(targets: &[usize], mixture: &Mixture) -> Self {
        let (means, mut parameters) = (mixture.means(), Vec::new());
        for (k, (weight, covariance)) in
            mixture.weights().into_iter().zip(mixture.covariances()).enumerate()
        {
            parameters.push(weight.max(1e-12).ln());
            let root = Semidefinite::new(covariance);
            for a in 0..targets.len() {
                let mut slopes = root.lower().row(a)[..a].to_vec();
                root.solve_upper(&mut slopes);
                let intercept = means[(k, a)] - dot(&slopes, &means.row(k)[..a]);
                parameters
                    .extend([root.lower()[(a, a)].max(1e-6).ln(), intercept].iter().chain(&slopes));
            }
        }
        Self { parent: None, targets: targets.to_vec(), parameters }
    }

    /// From one gate over experts of one input.
    pub(super) fn of_experts(parent: usize, target: usize, model: &Hme) -> Self {
        let experts = model.summary().score.experts;
        let mut parameters = vec![0.0; 5 * experts];
        for coefficient in model.coefficients() {
            let first = match coefficient.node {
                0 if experts > 1 => 5 * coefficient.output,
                node => 5 * node.saturating_sub(1) + 3,
            };
            match coefficient.term {
                Term::Intercept => parameters[first] = coefficient.estimate,
                Term::Deviation => parameters[first - 1] = coefficient.estimate.ln(),
                _ => parameters[first + 1] = coefficient.estimate,
            }
        }
        Self { parent: Some(parent), targets: vec![target], parameters }
    }

    /// The variables that the gate sees.
    #[inline(always)]
    pub(super) fn inputs(&self) -> usize {
        1 + usize::from(self.parent.is_some())
    }

    /// Where target number `a` has its log deviation, among an expert's parameters.
    #[inline(always)]
    pub(super) fn place(&self, a: usize) -> usize {
        place(self.inputs(), a)
    }

    /// The parameters of each expert.
    #[inline(always)]
    pub(super) fn stride(&self) -> usize {
        self.place(self.targets.len())
    }

    pub(super) fn experts(&self) -> usize {
        self.parameters.len() / self.stride()
    }

    /// The gate's scores only count by their differences.
    pub(super) fn free_parameters(&self) -> usize {
        self.parameters.len() - self.inputs()
    }

    /// The experts of a single target, where the parent has this value. The experts are written to `out`.
    pub(super) fn given<'a>(
        &self,
        parent: f64,
        out: &'a mut [Normal; MOST_EXPERTS],
    ) -> &'a [Normal] {
        let (out, inputs) = (&mut out[..self.experts()], &[1.0, parent][..self.inputs()]);
        for (out, parameters) in out.iter_mut().zip(self.parameters.chunks_exact(self.stride())) {
            let (gate, expert) = parameters.split_at(inputs.len());
            *out = Normal {
                log_weight: dot(gate, inputs),
                mean: dot(&expert[1..], inputs),
                log_deviation: expert[0],
            };
        }
        let total = log_sum(out.iter().map(|expert| expert.log_weight));
        out.iter_mut().for_each(|expert| expert.log_weight -= total);
        out
    }

    /// The parent's value among all the components'.
    pub(super) fn parent_in(&self, components: &[f64]) -> f64 {
        self.parent.map_or(0.0, |parent| components[parent])
    }

    pub(super) fn log_density(&self, parent: f64, target: f64) -> f64 {
        let mut experts = [Normal::default(); MOST_EXPERTS];
        self.given(parent, &mut experts);
        let experts = &mut experts[..self.experts()];
        for expert in experts.iter_mut() {
            let residual = (target - expert.mean) * (-expert.log_deviation).exp();
            expert.log_weight -= expert.log_deviation + 0.5 * (residual * residual + TAU.ln());
        }
        log_sum(experts.iter().map(|expert| expert.log_weight))
    }

    pub(super) fn draw(&self, parent: f64, rng: &mut Rng) -> f64 {
        let (mut experts, mut left) = ([Normal::default(); MOST_EXPERTS], rng.random::<f64>());
        let experts = self.given(parent, &mut experts);
        let is_reached = |expert: &&Normal| {
            left -= expert.log_weight.exp();
            left < 0.0
        };
        let chosen = experts.iter().find(is_reached).unwrap_or(&experts[0]);
        chosen.mean + chosen.log_deviation.exp() * rng.sample::<f64, _>(StandardNormal)
    }
}

#[cfg(test)]
mod tests {
    use treewise_hme::{HmeConfig, MixtureConfig, Observations, Shape};
    use treewise_synthetic::TreeProblem;

    use super::*;
    use crate::Matrix;

    #[test]
    fn a_factor_has_the_density_of_the_model_that_it_was_copied_from() {
        let problem = TreeProblem::generate(2, 500, 0);
        let [x, y] = [0, 1].map(|j| Matrix::from_fn(500, 1, |i, _| problem.data()[(i, j)]));
        let data = Observations::new(x.samples(), y.samples());
        for size in [1, 3] {
            let experts =
                HmeConfig::default().size(Shape::experts(size)).starts(1).fit(data).unwrap();
            let mixture = MixtureConfig::default().components(size).fit(y.samples()).unwrap();
            for (factor, logs) in [
                (Factor::of_experts(0, 1, &experts), experts.log_density(data).unwrap()),
                (Factor::of_mixture(&[1], &mixture), mixture.log_density(y.samples()).unwrap()),
            ] {
                for (i, log) in logs.iter().enumerate() {
                    assert!((factor.log_density(x[(i, 0)], y[(i, 0)]) - log).abs() < 1e-8);
                }
            }
        }
    }
}
