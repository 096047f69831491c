//! The penalised likelihood of W and a model of the components, and its descent by L-BFGS.

use std::ops::Range;

use rand::RngExt;
use treewise_core::RunError;
use treewise_core::internal::{join, random_stream};
use treewise_linalg::internal::{
    BLOCK, Isa, Lbfgs, Objective, Signals, add_combinations, add_inner_products, add_scaled,
    log_abs_det, ordered_sum,
};

use super::curvature::{Curvature, InverseHessian};
use super::shrinkage::Shrinkage;
use crate::Matrix;
use crate::iterations::{F32_NOISE, Iterations};

/// Steps over which the gain is judged.
const WINDOW: usize = 20;
/// Passes between two measurements of the curvature, which costs one more matrix product.
const PASSES_A_CURVATURE: usize = 12;
/// The step of the finite differences that measure it.
const NUDGE: f32 = 0.004;
/// Once a descent meets the tolerance, it may go on towards a finer goal until its steps times the
/// size of the data reach this, within these bounds on the steps.
const POLISH_WORK: usize = 400_000_000;
const POLISH_STEPS: [usize; 2] = [40, 600];

/// One block of samples, and where a model adds what it makes of them.
pub struct Pass<'a> {
    /// The block's samples of each component.
    pub components: &'a Signals,
    /// How much each sample counts. The padding has a weight of 0.
    pub weights: &'a [f32],
    /// Each sample's log density.
    pub logs: &'a mut [f32],
    /// The derivative of the weighted log density in each sample of each component.
    pub scores: &'a mut Signals,
    /// Its derivative in each parameter.
    pub gradient: &'a mut [f64],
}

/// A family of densities of all the components.
pub trait SourceModel: Sync {
    /// Adds a block's log densities and their derivatives to `pass`.
    fn add_block(&self, parameters: &[f64], pass: Pass<'_>);

    /// Minus the log prior, for each of so many `rows`. Adds its derivatives to `gradient`.
    fn penalty(&self, parameters: &[f64], rows: f64, gradient: &mut [f64]) -> f64;

    /// Roughly, the inverse Hessian of the objective in the parameters, in consecutive blocks.
    fn inverse_hessian(&self, parameters: &[f64]) -> Vec<InverseHessian>;

    /// Whether the parameters set the scale of component `u`, so that W need not.
    fn has_scale(&self, u: usize) -> bool;
}

/// What a descent is for, which sets how far it goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// To meet the tolerance.
    Tolerance,
    /// To be judged by held-out rows. With few rows it may stop short of the tolerance.
    #[cfg(feature = "refine")]
    Trial,
    /// To fit the factors of a density.
    #[cfg(feature = "refine")]
    Density,
    /// To find W as exactly as the rows allow.
    #[cfg(feature = "refine")]
    Unmixing,
}

impl Goal {
    /// The mean gain of a step at which to stop, as a multiple of the tolerance. More rows resolve
    /// smaller gains.
    #[cfg_attr(not(feature = "refine"), expect(unused_variables))]
    fn share_of_tolerance(self, rows: f64) -> f64 {
        match self {
            Self::Tolerance => 1.0,
            #[cfg(feature = "refine")]
            Self::Trial => (5000.0 / rows).max(0.01),
            #[cfg(feature = "refine")]
            Self::Density => (1000.0 / rows).clamp(0.01, 1.0),
            #[cfg(feature = "refine")]
            Self::Unmixing => (500.0 / rows).clamp(0.01, 1.0),
        }
    }
}

/// How W may move. Each step adds multiples of its rows to each other.
pub struct Unmixing {
    /// Components with the same label do not mix.
    pub labels: Vec<usize>,
    /// The inverse of the components' covariance, if they are far from uncorrelated.
    pub precision: Option<Matrix>,
    pub(crate) shrinkage: Option<Shrinkage>,
}

impl Unmixing {
    /// Any two of `size` components may mix.
    pub fn free(size: usize) -> Self {
        Self { labels: (0..size).collect(), precision: None, shrinkage: None }
    }
}

#[derive(Clone)]
struct Estimate {
    parameters: Vec<f64>,
    /// `None` where the signals are themselves the components.
    w: Option<Matrix>,
}

/// The weighted sums of a pass over the samples.
struct Sums {
    /// Each sample's log density, without the determinant.
    logs: Vec<f32>,
    /// The gradient in the parameters, then scores times components, then the curvatures.
    values: Vec<f64>,
}

/// Minus the mean penalised log-likelihood of the components W `signals`, as an objective. Its
/// coordinates are the model's parameters and then, if W is free, the relative change in W.
pub struct Likelihood<'a, M> {
    signals: &'a Signals,
    /// The family of densities.
    pub model: M,
    unmixing: Option<Unmixing>,
    weights: Vec<f32>,
    /// The sum of the weights.
    total: f64,
    point: Estimate,
    probed: Estimate,
    of_parameters: Vec<InverseHessian>,
    of_unmixing: Curvature,
    passes: usize,
}

impl<'a, M: SourceModel> Likelihood<'a, M> {
    /// The likelihood of the `model`'s parameters alone, where the `signals` are the components.
    pub fn new(signals: &'a Signals, model: M, parameters: Vec<f64>) -> Self {
        let point = Estimate { parameters, w: None };
        let mut likelihood = Self {
            signals,
            model,
            unmixing: None,
            weights: Vec::new(),
            total: 0.0,
            probed: point.clone(),
            point,
            of_parameters: Vec::new(),
            of_unmixing: Curvature::default(),
            passes: 0,
        };
        likelihood.weigh(|_| 1.0);
        likelihood
    }

    /// Takes the components to be `w` times the signals.
    pub fn mixed(mut self, w: Matrix) -> Self {
        self.point.w = Some(w);
        self
    }

    /// Lets W move from now on.
    pub fn release(&mut self, unmixing: Unmixing) {
        self.point.w = Some(self.w());
        self.unmixing = Some(unmixing);
    }

    /// Sets how much each sample counts.
    pub(crate) fn weigh(&mut self, weight: impl Fn(usize) -> f32) {
        let samples = self.signals.samples();
        self.weights =
            (0..self.signals.padded()).map(|i| if i < samples { weight(i) } else { 0.0 }).collect();
        self.total = self.weights.iter().copied().map(f64::from).sum();
    }

    /// W at the current point.
    pub fn w(&self) -> Matrix {
        self.point.w.clone().unwrap_or_else(|| Matrix::identity(self.signals.count()))
    }

    /// The model's parameters at the current point.
    #[cfg(feature = "refine")]
    pub fn parameters(&self) -> &[f64] {
        &self.point.parameters
    }

    /// The parameters and, if W is free, its entries.
    pub(crate) fn coordinates(&self) -> usize {
        self.point.parameters.len()
            + self.unmixing.as_ref().map_or(0, |free| free.labels.len().pow(2))
    }

    /// Takes so many matrix `products` beside the model's own sums: none, the gradient's, or the
    /// curvature's too.
    fn pass(&self, at: &Estimate, products: usize) -> Sums {
        let (size, isa) = (self.signals.count(), Isa::best());
        let w: Vec<f32> =
            at.w.iter().flat_map(Matrix::as_slice).map(|&entry| entry as f32).collect();
        let part = |samples: Range<usize>| {
            let mut logs = vec![0.0; samples.len()];
            let mut values = vec![0.0; at.parameters.len() + products * size * size];
            let (gradient, sums) = values.split_at_mut(at.parameters.len());
            let (signals, weights) = (self.signals.block(samples.clone()), &self.weights[samples]);
            let [mut components, mut scores] = [(); 2].map(|()| Signals::zeros(size, logs.len()));
            let mut rows: Vec<&mut [f32]> = components.iter_mut().collect();
            if w.is_empty() {
                rows.iter_mut()
                    .enumerate()
                    .for_each(|(u, row)| row.copy_from_slice(signals.get(u)));
            } else {
                add_combinations(isa, &w, signals, &mut rows);
            }
            let pass = Pass {
                components: &components,
                weights,
                logs: &mut logs,
                scores: &mut scores,
                gradient,
            };
            self.model.add_block(&at.parameters, pass);
            for (product, sums) in sums.chunks_exact_mut(size * size).enumerate() {
                if product == 1 {
                    self.differentiate_scores(&at.parameters, &components, weights, &mut scores);
                    components.iter_mut().flatten().for_each(|value| *value *= *value);
                }
                add_inner_products(isa, scores.all(), components.all(), sums);
            }
            Sums { logs, values }
        };
        let merge = |all: &mut Sums, more: Sums| {
            all.logs.extend(more.logs);
            add_scaled(&mut all.values, 1.0, &more.values);
        };
        ordered_sum(self.signals.padded(), BLOCK, part, merge)
    }

    /// Replaces a block's `scores` by minus their derivatives, each in its own component. All the
    /// components are nudged at once, with random signs, so that their effects on each other cancel.
    fn differentiate_scores(
        &self,
        parameters: &[f64],
        components: &Signals,
        weights: &[f32],
        scores: &mut Signals,
    ) {
        let (size, length) = (components.count(), components.samples());
        let mut rng = random_stream(0, 0);
        let nudges =
            Vec::from_iter((0..size + length).map(|_| if rng.random() { NUDGE } else { -NUDGE }));
        let (mut nudged, mut after) = (components.clone(), Signals::zeros(size, length));
        for (u, row) in nudged.iter_mut().enumerate() {
            row.iter_mut().zip(&nudges[u..]).for_each(|(value, nudge)| *value += nudge);
        }
        let (logs, gradient) = (&mut vec![0.0; length], &mut vec![0.0; parameters.len()]);
        let pass = Pass { components: &nudged, weights, logs, scores: &mut after, gradient };
        self.model.add_block(parameters, pass);
        for (u, row) in scores.iter_mut().enumerate() {
            let each = row.iter_mut().zip(after.get(u)).zip(&nudges[u..]);
            each.for_each(|((score, after), nudge)| *score = (*score - after) / nudge);
        }
    }

    /// Each sample's log density, in the units of the signals.
    pub(crate) fn log_densities(&self) -> Vec<f64> {
        let log_det = log_abs_det(&self.w()).unwrap_or(f64::NEG_INFINITY);
        let logs = &self.pass(&self.point, 0).logs[..self.signals.samples()];
        logs.iter().map(|&log| f64::from(log) + log_det).collect()
    }

    /// Starts a descent from the current point.
    pub(crate) fn begin(&mut self) -> Lbfgs {
        let coordinates = self.restart();
        Lbfgs::new(self, coordinates, 0.5)
    }

    /// Has the next probe measure the curvature. Returns the number of coordinates.
    pub(crate) fn restart(&mut self) -> usize {
        self.passes = 0;
        self.coordinates()
    }

    /// Descends until the mean gain of the last few steps is under the `tolerance`, in nats for each
    /// component, and then towards the `goal` while that is cheap. Returns the objective after
    /// each step.
    pub fn descend(
        &mut self,
        goal: Goal,
        tolerance: f64,
        iterations: &mut Iterations<'_>,
    ) -> Result<Vec<f64>, RunError> {
        let components = self.signals.count() as f64;
        let finest = tolerance * goal.share_of_tolerance(self.total);
        let polish_steps = (POLISH_WORK / (self.signals.count() * self.signals.samples()))
            .clamp(POLISH_STEPS[0], POLISH_STEPS[1]);
        let mut descent = self.begin();
        let mut values = vec![descent.value()];
        loop {
            let steps = values.len() - 1;
            let gain = steps.checked_sub(WINDOW).map_or(f64::INFINITY, |first| {
                (values[first] - values[steps]) / (WINDOW as f64 * components)
            });
            let has_converged = gain < tolerance;
            let may_polish = steps < polish_steps && iterations.remaining() > 0;
            if gain < finest || (has_converged && !may_polish) || !iterations.may_step()? {
                break;
            }
            let step = descent.step(self);
            iterations.count(1, descent.value());
            values.push(descent.value());
            if let Err(failure) = step {
                if !has_converged {
                    let negligible = tolerance.max(finest).max(F32_NOISE) * components;
                    iterations.end_stage(failure.stop(negligible));
                }
                break;
            }
        }
        values.remove(0);
        Ok(values)
    }
}

/// The sums of the log densities and of their gradients over some rows.
pub(crate) struct Totals {
    pub(crate) rows: f64,
    pub(crate) log_likelihood: f64,
    /// In the parameters, and then in W.
    pub(crate) gradient: Vec<f64>,
}

/// The totals of other rows than a likelihood's own, at some parameters and some W.
pub(crate) type Elsewhere<'a> = &'a mut dyn FnMut(&[f64], &Matrix) -> Option<Totals>;

impl<M: SourceModel> Likelihood<'_, M> {
    fn totals_at(&self, at: &Estimate, products: usize) -> Totals {
        let Sums { logs, values } = self.pass(at, products);
        let weighted = logs.iter().zip(&self.weights).map(|(log, weight)| f64::from(log * weight));
        Totals { rows: self.total, log_likelihood: weighted.sum(), gradient: values }
    }

    /// The totals at the current point, with the gradient in W.
    #[cfg(feature = "refine")]
    pub(crate) fn totals(&self) -> Totals {
        self.totals_at(&self.point, 1)
    }

    /// As [`Objective::probe`]. The value and the gradient are those of any rows `elsewhere`, of which
    /// its own rows are then a sample that only gives the curvature.
    pub(crate) fn probe_on(
        &mut self,
        elsewhere: Option<Elsewhere<'_>>,
        direction: &[f64],
        length: f64,
        gradient: &mut [f64],
    ) -> f64 {
        let (size, count) = (self.signals.count(), self.point.parameters.len());
        self.probed.clone_from(&self.point);
        add_scaled(&mut self.probed.parameters, length, &direction[..count]);
        if let (Some(_), Some(w)) = (&self.unmixing, &mut self.probed.w) {
            let mut step = Matrix::identity(size);
            add_scaled(step.as_mut_slice(), length, &direction[count..]);
            *w = &step * &*w;
        }
        let is_measured = self.passes.is_multiple_of(PASSES_A_CURVATURE);
        self.passes += 1;
        let products = self.unmixing.as_ref().map_or(0, |_| 1 + usize::from(is_measured));
        // What needs no rows runs beside the pass, so that no thread waits for it.
        let (parameters, wants_own) = (&self.probed.parameters, elsewhere.is_none() || is_measured);
        let ((log_det, hessians), own) = join(
            || {
                let w = self.probed.w.as_ref().filter(|_| self.unmixing.is_some());
                (
                    w.and_then(log_abs_det),
                    is_measured.then(|| self.model.inverse_hessian(parameters)),
                )
            },
            || wants_own.then(|| self.totals_at(&self.probed, products)),
        );
        let other =
            elsewhere.map(|totals| totals(&self.probed.parameters, self.probed.w.as_ref()?));
        let Some(totals) = other.as_ref().unwrap_or(&own) else { return f64::INFINITY };
        gradient
            .iter_mut()
            .zip(&totals.gradient)
            .for_each(|(entry, sum)| *entry = -(sum / totals.rows));
        let (of_parameters, of_w) = gradient.split_at_mut(count);
        let mut value = self.model.penalty(&self.probed.parameters, totals.rows, of_parameters)
            - totals.log_likelihood / totals.rows;
        if let Some(hessians) = hessians {
            self.of_parameters = hessians;
        }

        let (Some(unmixing), Some(w)) = (&self.unmixing, &self.probed.w) else { return value };
        let Some(log_det) = log_det else { return f64::INFINITY };
        if let Some(own) = own.filter(|_| is_measured) {
            let means = own.gradient[count + size * size..].iter().map(|sum| sum / own.rows);
            self.of_unmixing = Curvature::new(&Vec::from_iter(means), unmixing);
        }
        value += unmixing.shrinkage.as_ref().map_or(0.0, |shrinkage| shrinkage.cost(w, of_w));
        of_w.iter_mut().step_by(size + 1).for_each(|entry| *entry -= 1.0);
        self.hold_fixed_entries(of_w);
        value - log_det
    }
}

impl<M: SourceModel> Objective for Likelihood<'_, M> {
    fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
        self.probe_on(None, direction, length, gradient)
    }

    fn accept(&mut self) {
        self.point.clone_from(&self.probed);
    }

    fn precondition(&self, vector: &mut [f64]) {
        let (of_parameters, of_w) = vector.split_at_mut(self.point.parameters.len());
        self.of_parameters.iter().fold(of_parameters, |rest, block| block.apply(rest));
        if let Some(unmixing) = &self.unmixing {
            self.of_unmixing.solve(unmixing, of_w);
            self.hold_fixed_entries(of_w);
        }
    }
}

impl<M: SourceModel> Likelihood<'_, M> {
    /// Zeroes the entries of a relative change in W that may not move.
    fn hold_fixed_entries(&self, change: &mut [f64]) {
        let Some(Unmixing { labels, .. }) = &self.unmixing else { return };
        for (u, row) in change.chunks_exact_mut(labels.len()).enumerate() {
            let scale = if self.model.has_scale(u) { 0.0 } else { row[u] };
            for (entry, &label) in row.iter_mut().zip(labels) {
                *entry = if label == labels[u] { 0.0 } else { *entry };
            }
            row[u] = scale;
        }
    }
}

/// Panics unless the gradient at the current point matches finite differences.
#[cfg(test)]
pub(crate) fn assert_gradient<M: SourceModel>(likelihood: &mut Likelihood<'_, M>) {
    let [mut gradient, mut spare] = [(); 2].map(|()| vec![0.0; likelihood.coordinates()]);
    likelihood.probe(&spare, 0.0, &mut gradient);
    let mut moving = 0;
    for (k, &slope) in gradient.iter().enumerate().filter(|(_, slope)| **slope != 0.0) {
        let axis: Vec<f64> = (0..gradient.len()).map(|j| f64::from(j == k)).collect();
        let change =
            likelihood.probe(&axis, 5e-3, &mut spare) - likelihood.probe(&axis, -5e-3, &mut spare);
        assert!((slope - change / 1e-2).abs() < 1e-3, "{k}: {slope} against {}", change / 1e-2);
        moving += 1;
    }
    assert!(moving + likelihood.signals.count() >= gradient.len());
}

/// Signals for tests of a gradient.
#[cfg(test)]
pub(crate) fn waves(count: usize) -> Signals {
    Signals::from_fn(count, 700, |u, i| ((i * i + 7 * u * i + u) as f32 * 0.37).sin() * 1.4)
}
