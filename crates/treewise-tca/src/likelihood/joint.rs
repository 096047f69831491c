//! L-BFGS on the penalised likelihood of all the factors, and of the components' weights, together.

use treewise_core::RunError;

use treewise_linalg::internal::{
    BLOCK, Isa, Lbfgs, Objective, Signals, add_combinations, add_inner_products, add_scaled,
    inverse, ordered_sum,
};

use treewise_hme::internal::log_sum;

use super::factor::Factor;
use super::kernel::{Derivatives, add_factor};
use crate::Matrix;
use crate::iterations::{F32_NOISE, Iterations};

/// The precision of each slope, and the rows that the pooled variance is worth to each expert.
const RIDGE: f64 = 0.1;
const SPREAD_ROWS: f64 = 1.0;
/// Steps over which the gain is judged.
const WINDOW: usize = 10;
/// Once a descent meets the tolerance, it may go on towards a finer goal until its steps times the
/// size of the data reach this, within these bounds on the steps.
const POLISH_WORK: usize = 400_000_000;
const POLISH_STEPS: [usize; 2] = [40, 600];

/// What a descent is for, which sets how far it goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// To be judged by held-out rows. With few rows it may stop short of the tolerance.
    Trial,
    /// To fit the factors of a density.
    Density,
    /// To find the refined W.
    Unmixing,
}

impl Goal {
    /// The mean gain of a step at which to stop, as a multiple of the tolerance. More rows resolve
    /// smaller gains.
    fn share_of_tolerance(self, rows: f64) -> f64 {
        match self {
            Self::Trial => (5000.0 / rows).max(0.01),
            Self::Density => (1000.0 / rows).clamp(0.01, 1.0),
            Self::Unmixing => (500.0 / rows).clamp(0.01, 1.0),
        }
    }
}

/// How the components may move: s = B s₀, from B = I.
pub(super) struct Mixing {
    /// The inverse of the covariance of s₀.
    pub(super) precision: Matrix,
    /// Components with the same label do not mix.
    pub(super) labels: Vec<usize>,
}

/// The sums of a pass over the samples.
struct Sums {
    /// Each sample's log density, without the determinant or any constant.
    logs: Vec<f32>,
    /// The weighted total's gradient, and then each component's squared scores.
    values: Vec<f64>,
}

/// Minus the mean penalised log-likelihood of the factors on `base`, as an objective.
pub(super) struct Joint<'a> {
    base: &'a Signals,
    mixing: Option<Mixing>,
    /// 1 for each sample that is fitted, and 0 for the others and for the padding.
    weights: Vec<f32>,
    /// The number of samples that are fitted.
    total: f64,
    factors: Vec<Factor>,
    /// Each factor's parameters, and then B if it is free.
    point: Vec<f64>,
    probed: Vec<f64>,
    /// The prior of each parameter: a precision, or for a log deviation the pooled variance.
    priors: Vec<Prior>,
    /// The curvature in each parameter, and in each row of B.
    curvatures: Vec<f64>,
}

#[derive(Clone, Copy)]
enum Prior {
    Ridge(f64),
    Variance(f64),
}

/// The prior and the rough curvature of each of a factor's parameters.
fn describe(factor: &Factor) -> Vec<(Prior, f64)> {
    let experts = || factor.parameters.chunks_exact(factor.stride());
    // Under a gate the shares vary with the parent, so all count alike.
    let total = log_sum(experts().map(|expert| expert[0]));
    let share = |expert: &[f64]| {
        factor.parent.map_or((expert[0] - total).exp(), |_| 1.0 / factor.experts() as f64)
    };
    let pooled = |a: usize| {
        experts().map(|expert| share(expert) * 2.0 * expert[factor.place(a)]).sum::<f64>().exp()
    };
    let ridge = |j: usize| Prior::Ridge(if j == 0 { 1e-3 * RIDGE } else { RIDGE });
    let mut all = Vec::new();
    for expert in experts() {
        let share = share(expert).max(1e-3);
        all.extend((0..factor.inputs()).map(|j| (ridge(j), 0.3 * share)));
        for a in 0..factor.targets.len() {
            all.push((Prior::Variance(pooled(a)), share));
            all.extend(
                (0..factor.inputs() + a)
                    .map(|j| (ridge(j), share * (-2.0 * expert[factor.place(a)]).exp())),
            );
        }
    }
    all
}

impl<'a> Joint<'a> {
    pub(super) fn new(base: &'a Signals, factors: Vec<Factor>, mixing: Option<Mixing>) -> Self {
        let mut point: Vec<f64> =
            factors.iter().flat_map(|factor| factor.parameters.clone()).collect();
        point.extend(mixing.iter().flat_map(|_| Matrix::identity(base.count()).into_vec()));
        let (priors, curvatures) = factors.iter().flat_map(describe).unzip();
        let mut joint = Self {
            base,
            mixing,
            weights: Vec::new(),
            total: 0.0,
            factors,
            probed: point.clone(),
            point,
            priors,
            curvatures,
        };
        joint.select_samples(|_| true);
        if joint.mixing.is_some() {
            let sums = joint.pass(&joint.point).values;
            joint
                .curvatures
                .extend(sums[joint.point.len()..].iter().map(|sum| 1.0 + sum / joint.total));
        }
        joint
    }

    /// Fits only these samples from now on.
    pub(super) fn select_samples(&mut self, is_fitted: impl Fn(usize) -> bool) {
        self.weights = (0..self.base.padded())
            .map(|i| f32::from(i < self.base.samples() && is_fitted(i)))
            .collect();
        self.total = self.weights.iter().copied().map(f64::from).sum();
    }

    fn mixing_matrix_in(&self, point: &[f64]) -> Option<Matrix> {
        Matrix::from_vec(point[self.priors.len()..].to_vec(), self.base.count(), self.base.count())
            .ok()
    }

    /// The current B.
    pub(super) fn mixing_matrix(&self) -> Matrix {
        self.mixing_matrix_in(&self.point).unwrap_or_else(|| Matrix::identity(self.base.count()))
    }

    pub(super) fn into_factors(mut self) -> Vec<Factor> {
        self.factors
            .iter_mut()
            .flat_map(|factor| &mut factor.parameters)
            .zip(self.point)
            .for_each(|(to, from)| *to = from);
        self.factors
    }

    fn pass(&self, point: &[f64]) -> Sums {
        let (size, isa) = (self.base.count(), Isa::best());
        let matrix: Vec<f32> =
            point[self.priors.len()..].iter().map(|&entry| entry as f32).collect();
        let part = |samples: std::ops::Range<usize>| {
            let mut sums =
                Sums { logs: vec![0.0; samples.len()], values: vec![0.0; point.len() + size] };
            let base = self.base.block(samples.clone());
            let [mut components, mut scores] =
                [(); 2].map(|()| Signals::zeros(size, samples.len()));
            if matrix.is_empty() {
                components
                    .iter_mut()
                    .enumerate()
                    .for_each(|(u, out)| out.copy_from_slice(base.get(u)));
            } else {
                add_combinations(
                    isa,
                    &matrix,
                    base,
                    &mut components.iter_mut().collect::<Vec<_>>(),
                );
            }
            let (weights, mut first) = (&self.weights[samples], 0);
            for factor in &self.factors {
                let range = first..first + factor.parameters.len();
                first = range.end;
                let derivatives = Derivatives {
                    weights,
                    scores: &mut scores,
                    parameters: &mut sums.values[range.clone()],
                };
                add_factor(factor, &point[range], &components, &mut sums.logs, Some(derivatives));
            }
            if !matrix.is_empty() {
                add_inner_products(isa, scores.all(), base, &mut sums.values[first..point.len()]);
                for (u, out) in sums.values[point.len()..].chunks_exact_mut(1).enumerate() {
                    let score = scores.all().signals(u..u + 1);
                    add_inner_products(isa, score, score, out);
                }
            }
            sums
        };
        let merge = |all: &mut Sums, more: Sums| {
            all.logs.extend(more.logs);
            add_scaled(&mut all.values, 1.0, &more.values);
        };
        ordered_sum(self.base.padded(), BLOCK, part, merge)
    }

    /// Each sample's log density, up to a constant.
    pub(super) fn log_densities(&self) -> Vec<f64> {
        let log_det =
            inverse(&self.mixing_matrix()).map_or(f64::NEG_INFINITY, |(_, log_det)| log_det);
        self.pass(&self.point).logs[..self.base.samples()]
            .iter()
            .map(|&log| f64::from(log) + log_det)
            .collect()
    }

    /// Descends until the mean gain of the last few steps is under the `tolerance`, in nats for each
    /// component, and then towards the `goal` while that is cheap.
    pub(super) fn descend(
        &mut self,
        goal: Goal,
        tolerance: f64,
        iterations: &mut Iterations<'_>,
    ) -> Result<(), RunError> {
        let components = self.base.count() as f64;
        let finest = tolerance * goal.share_of_tolerance(self.total);
        let polish_steps = (POLISH_WORK / (self.base.count() * self.base.samples()))
            .clamp(POLISH_STEPS[0], POLISH_STEPS[1]);
        let size = self.point.len();
        let mut descent = Lbfgs::new(self, size, 0.5);
        let mut values = vec![descent.value()];
        loop {
            let steps = values.len() - 1;
            let gain = steps.checked_sub(WINDOW).map_or(f64::INFINITY, |first| {
                (values[first] - values[steps]) / (WINDOW as f64 * components)
            });
            let has_converged = gain < tolerance;
            let may_polish = steps < polish_steps && iterations.remaining() > 0;
            if gain < finest || (has_converged && !may_polish) || !iterations.may_step()? {
                return Ok(());
            }
            let step = descent.step(self);
            iterations.count(1, descent.value());
            values.push(descent.value());
            if let Err(failure) = step {
                if !has_converged {
                    iterations
                        .end_stage(failure.stop(tolerance.max(finest).max(F32_NOISE) * components));
                }
                return Ok(());
            }
        }
    }
}

impl Objective for Joint<'_> {
    fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
        self.probed.copy_from_slice(&self.point);
        add_scaled(&mut self.probed, length, direction);
        let Sums { logs, values } = self.pass(&self.probed);
        let mut value = -logs
            .iter()
            .zip(&self.weights)
            .map(|(log, weight)| f64::from(log * weight))
            .sum::<f64>();
        gradient.iter_mut().zip(values).for_each(|(entry, sum)| *entry = -sum / self.total);
        for ((prior, &parameter), entry) in
            self.priors.iter().zip(&self.probed).zip(gradient.iter_mut())
        {
            let (cost, slope) = match *prior {
                Prior::Ridge(precision) => {
                    (0.5 * precision * parameter * parameter, precision * parameter)
                }
                Prior::Variance(pooled) => {
                    let ratio = pooled * (-2.0 * parameter).exp();
                    (SPREAD_ROWS * (parameter + 0.5 * ratio), SPREAD_ROWS * (1.0 - ratio))
                }
            };
            value += cost;
            *entry += slope / self.total;
        }
        value /= self.total;
        if let (Some(matrix), Some(Mixing { labels, .. })) =
            (self.mixing_matrix_in(&self.probed), &self.mixing)
        {
            let Some((inverse, log_det)) = inverse(&matrix.transpose()) else {
                return f64::INFINITY;
            };
            value -= log_det;
            for (at, (entry, slope)) in
                gradient[self.priors.len()..].iter_mut().zip(inverse.as_slice()).enumerate()
            {
                let (u, v) = (at / labels.len(), at % labels.len());
                *entry = if u != v && labels[u] == labels[v] { 0.0 } else { *entry - slope };
            }
        }
        value
    }

    fn accept(&mut self) {
        self.point.copy_from_slice(&self.probed);
    }

    fn precondition(&self, vector: &mut [f64]) {
        let (of_factors, rows) = self.curvatures.split_at(self.priors.len());
        vector.iter_mut().zip(of_factors).for_each(|(entry, curvature)| *entry /= curvature);
        if let (Some(matrix), Some(mixing)) = (self.mixing_matrix_in(vector), &self.mixing) {
            let matrix = &matrix * &mixing.precision;
            for (at, entry) in vector[of_factors.len()..].iter_mut().enumerate() {
                *entry = matrix.as_slice()[at] / rows[at / rows.len()];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let base =
            Signals::from_fn(5, 700, |u, i| ((i * i + 7 * u * i + u) as f32 * 0.37).sin() * 1.4);
        let factor = |parent, targets: &[usize], size: usize| {
            let parameters = (0..size).map(|k| 0.5 * ((k * k + size) as f64).sin()).collect();
            Factor { parent, targets: targets.to_vec(), parameters }
        };
        let factors =
            vec![factor(None, &[3], 6), factor(Some(3), &[0], 15), factor(None, &[1, 2, 4], 20)];
        let mixing = Mixing { precision: Matrix::identity(5), labels: (0..5).collect() };
        let mut joint = Joint::new(&base, factors, Some(mixing));
        joint.select_samples(|i| i % 5 > 0);
        let [mut gradient, mut spare] = [(); 2].map(|()| vec![0.0; joint.point.len()]);
        joint.probe(&spare, 0.0, &mut gradient);
        for (k, slope) in gradient.iter().enumerate() {
            let axis: Vec<f64> = (0..gradient.len()).map(|j| f64::from(j == k)).collect();
            let change =
                joint.probe(&axis, 5e-3, &mut spare) - joint.probe(&axis, -5e-3, &mut spare);
            assert!((slope - change / 1e-2).abs() < 1e-3, "{k}: {slope} {change}");
        }
    }
}
