//! L-BFGS on the penalised likelihood of all the factors, and of the components' weights, together.

use treewise_core::RunError;
use treewise_core::internal::Run;
use treewise_linalg::internal::{
    BLOCK, Isa, Lbfgs, Objective, Signals, add_combinations, add_inner_products, add_scaled,
    inverse, ordered_sum,
};

use treewise_hme::internal::log_sum;

use super::factor::Factor;
use super::kernel::{Derivatives, add_factor};
use crate::Matrix;

/// The precision of each slope, and the rows that the pooled variance is worth to each expert.
const RIDGE: f64 = 0.1;
const SPREAD_ROWS: f64 = 1.0;
/// Steps over which the gain is judged.
const WINDOW: usize = 10;
/// Steps times the size of the data, and bounds on the steps. Large data starts close to its optimum.
const BUDGET: usize = 400_000_000;
const MOST_STEPS: [usize; 2] = [40, 600];

/// How the components may move: s = B s₀, from B = I.
pub(super) struct Freedom {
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

pub(super) struct Joint<'a> {
    base: &'a Signals,
    freedom: Option<Freedom>,
    /// Padded as the signals are.
    weights: Vec<f32>,
    total: f64,
    factors: Vec<Factor>,
    /// Each factor's parameters, and then B if it is free.
    point: Vec<f64>,
    probed: Vec<f64>,
    /// The prior of each parameter: a precision, or for a log deviation the pooled variance.
    priors: Vec<Prior>,
    /// The curvature in each parameter, and in each row of B.
    stiffness: Vec<f64>,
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
    let total = log_sum(experts().map(|own| own[0]));
    let share = |own: &[f64]| {
        factor.parent.map_or((own[0] - total).exp(), |_| 1.0 / factor.experts() as f64)
    };
    let pooled =
        |a: usize| experts().map(|own| share(own) * 2.0 * own[factor.place(a)]).sum::<f64>().exp();
    let ridge = |j: usize| Prior::Ridge(if j == 0 { 1e-3 * RIDGE } else { RIDGE });
    let mut all = Vec::new();
    for own in experts() {
        let share = share(own).max(1e-3);
        all.extend((0..factor.inputs()).map(|j| (ridge(j), 0.3 * share)));
        for a in 0..factor.targets.len() {
            all.push((Prior::Variance(pooled(a)), share));
            all.extend(
                (0..factor.inputs() + a)
                    .map(|j| (ridge(j), share * (-2.0 * own[factor.place(a)]).exp())),
            );
        }
    }
    all
}

impl<'a> Joint<'a> {
    pub(super) fn new(base: &'a Signals, factors: Vec<Factor>, freedom: Option<Freedom>) -> Self {
        let mut point: Vec<f64> =
            factors.iter().flat_map(|factor| factor.parameters.clone()).collect();
        point.extend(freedom.iter().flat_map(|_| Matrix::identity(base.count()).into_vec()));
        let (priors, stiffness) = factors.iter().flat_map(describe).unzip();
        let mut joint = Self {
            base,
            freedom,
            weights: Vec::new(),
            total: 0.0,
            factors,
            probed: point.clone(),
            point,
            priors,
            stiffness,
        };
        joint.weigh(|_| true);
        if joint.freedom.is_some() {
            let sums = joint.pass(&joint.point).values;
            joint
                .stiffness
                .extend(sums[joint.point.len()..].iter().map(|sum| 1.0 + sum / joint.total));
        }
        joint
    }

    /// Fits only these samples from now on.
    pub(super) fn weigh(&mut self, is_fitted: impl Fn(usize) -> bool) {
        self.weights = (0..self.base.padded())
            .map(|i| f32::from(i < self.base.samples() && is_fitted(i)))
            .collect();
        self.total = self.weights.iter().copied().map(f64::from).sum();
    }

    fn turn_in(&self, point: &[f64]) -> Option<Matrix> {
        Matrix::from_vec(point[self.priors.len()..].to_vec(), self.base.count(), self.base.count())
            .ok()
    }

    /// B.
    pub(super) fn turn(&self) -> Matrix {
        self.turn_in(&self.point).unwrap_or_else(|| Matrix::identity(self.base.count()))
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
        let turn: Vec<f32> = point[self.priors.len()..].iter().map(|&entry| entry as f32).collect();
        let part = |samples: std::ops::Range<usize>| {
            let mut sums =
                Sums { logs: vec![0.0; samples.len()], values: vec![0.0; point.len() + size] };
            let base = self.base.block(samples.clone());
            let [mut components, mut scores] =
                [(); 2].map(|()| Signals::zeros(size, samples.len()));
            if turn.is_empty() {
                components
                    .iter_mut()
                    .enumerate()
                    .for_each(|(u, out)| out.copy_from_slice(base.get(u)));
            } else {
                add_combinations(isa, &turn, base, &mut components.iter_mut().collect::<Vec<_>>());
            }
            let (weights, mut first) = (&self.weights[samples], 0);
            for factor in &self.factors {
                let own = first..first + factor.parameters.len();
                first = own.end;
                let derivatives = Derivatives {
                    weights,
                    scores: &mut scores,
                    parameters: &mut sums.values[own.clone()],
                };
                add_factor((factor, &point[own]), &components, &mut sums.logs, Some(derivatives));
            }
            if !turn.is_empty() {
                add_inner_products(isa, scores.all(), base, &mut sums.values[first..point.len()]);
                for (u, out) in sums.values[point.len()..].chunks_exact_mut(1).enumerate() {
                    let own = scores.all().signals(u..u + 1);
                    add_inner_products(isa, own, own, out);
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
        let log_det = inverse(&self.turn()).map_or(f64::NEG_INFINITY, |(_, log_det)| log_det);
        self.pass(&self.point).logs[..self.base.samples()]
            .iter()
            .map(|&log| f64::from(log) + log_det)
            .collect()
    }

    /// Descends until a few steps gain under so many `nats` in all, for each component.
    pub(super) fn descend(
        &mut self,
        run: Run<'_>,
        stage: &'static str,
        nats: f64,
    ) -> Result<(), RunError> {
        let least = (nats / self.total).max(2e-7) * self.base.count() as f64;
        let steps = (BUDGET / (self.base.count() * self.base.samples()))
            .clamp(MOST_STEPS[0], MOST_STEPS[1]);
        let (size, mut trace) = (self.point.len(), Vec::new());
        let mut descent = Lbfgs::new(self, size, 0.5);
        while trace.len() < steps {
            trace.push(descent.value());
            run.tick(stage, trace.len(), descent.value())?;
            let is_idle =
                trace.len() > WINDOW && trace[trace.len() - 1 - WINDOW] - descent.value() < least;
            if is_idle || descent.step(self).is_none() {
                break;
            }
        }
        Ok(())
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
        for ((prior, &own), entry) in self.priors.iter().zip(&self.probed).zip(gradient.iter_mut())
        {
            let (cost, slope) = match *prior {
                Prior::Ridge(precision) => (0.5 * precision * own * own, precision * own),
                Prior::Variance(pooled) => {
                    let ratio = pooled * (-2.0 * own).exp();
                    (SPREAD_ROWS * (own + 0.5 * ratio), SPREAD_ROWS * (1.0 - ratio))
                }
            };
            value += cost;
            *entry += slope / self.total;
        }
        value /= self.total;
        if let (Some(turn), Some(Freedom { labels, .. })) =
            (self.turn_in(&self.probed), &self.freedom)
        {
            let Some((inverse, log_det)) = inverse(&turn.transpose()) else { return f64::INFINITY };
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
        let (own, rows) = self.stiffness.split_at(self.priors.len());
        vector.iter_mut().zip(own).for_each(|(entry, stiffness)| *entry /= stiffness);
        if let (Some(turn), Some(freedom)) = (self.turn_in(vector), &self.freedom) {
            let turn = &turn * &freedom.precision;
            for (at, entry) in vector[own.len()..].iter_mut().enumerate() {
                *entry = turn.as_slice()[at] / rows[at / rows.len()];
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
        let freedom = Freedom { precision: Matrix::identity(5), labels: (0..5).collect() };
        let mut joint = Joint::new(&base, factors, Some(freedom));
        joint.weigh(|i| i % 5 > 0);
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
