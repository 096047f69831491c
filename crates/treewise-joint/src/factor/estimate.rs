//! Fitting a factor of a given shape, and its description length.

use std::sync::Arc;

use treewise_linalg::Matrix;
use treewise_linalg::internal::{
    Isa, Lbfgs, Objective, PAD, Semidefinite, Signals, add_inner_products, add_scaled, dot,
};

use super::features::{CONSTANT, Layout, SHARED};
use super::kernel::{Sums, Workspace};
use super::model::{Factor, Head, Shape};
use super::prior::{Prior, Variances};

/// The most rows of a block. Its outputs should stay in the nearest caches.
const BLOCK: usize = 256;
/// The variance that is added to a feature before it is whitened. That holds back the coefficients of
/// rare classes, and of sizes.
const NUMBER_RIDGE: f64 = 1e-3;
const OTHER_RIDGE: f64 = 0.02;

/// The description length takes each coefficient alone, and so overstates what they cost together.
pub(crate) const LONE_COST_SHARE: f64 = 0.8;

/// How far each fit goes, and what it is charged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) steps: usize,
    /// The gain of a step, in nats a row, that counts as none.
    pub(crate) tolerance: f64,
    /// The share of the coefficients' description length that is charged.
    pub(crate) cost_share: f64,
}

impl Limits {
    pub(crate) fn at_most(self, steps: usize) -> Self {
        Self { steps: self.steps.min(steps), ..self }
    }
}

/// The rows that one factor is fitted to, padded to whole blocks.
pub(crate) struct Rows<'a> {
    pub(crate) layout: &'a Layout,
    /// All the features. The constant is 0 in the padding, and so are the others.
    pub(crate) features: Signals,
    pub(crate) targets: Vec<f32>,
    weights: Vec<f32>,
    pub(crate) count: usize,
    block: usize,
}

impl<'a> Rows<'a> {
    /// The `rows` of some `features` and `targets`, with a `shared` scale. Each row has this `weight`.
    pub(crate) fn new(
        layout: &'a Layout,
        features: &Signals,
        [targets, shared]: [&[f32]; 2],
        rows: &[usize],
        weight: f32,
    ) -> Self {
        let (count, blocks) = (rows.len(), rows.len().div_ceil(BLOCK).max(1));
        let block = count.div_ceil(blocks).max(1).next_multiple_of(PAD);
        let mut picked = Signals::zeros(features.count(), blocks * block);
        let pick = |from: &[f32], to: &mut [f32]| {
            to.iter_mut().zip(rows).for_each(|(to, &row)| *to = from[row])
        };
        for (j, to) in picked.iter_mut().enumerate() {
            pick(if j == SHARED { shared } else { features.get(j) }, to);
        }
        let weights = picked.get(CONSTANT).iter().map(|one| one * weight).collect();
        let mut values = vec![0.0; blocks * block];
        pick(targets, &mut values);
        Self { layout, features: picked, targets: values, weights, count, block }
    }

    pub(crate) fn ridge(&self, feature: usize) -> f64 {
        match feature {
            CONSTANT => 1e-9,
            _ if self.layout.is_number(feature) => NUMBER_RIDGE,
            _ => OTHER_RIDGE,
        }
    }

    /// The mean product of each of the `left` signals with each of the `right`.
    pub(crate) fn products(&self, left: &Signals, right: &Signals) -> Matrix {
        let mut sums = Matrix::zeros(left.count(), right.count());
        add_inner_products(Isa::best(), left.all(), right.all(), sums.as_mut_slice());
        sums.as_mut_slice().iter_mut().for_each(|sum| *sum /= self.count.max(1) as f64);
        sums
    }

    /// Adds each block to `sums`, and shows the block's first row and its derivatives to `visit`.
    /// Returns the log-likelihood.
    pub(crate) fn pass(
        &self,
        inputs: &Inputs,
        space: &mut Workspace,
        sums: &mut Sums,
        mut visit: impl FnMut(std::ops::Range<usize>, &Signals),
    ) -> f64 {
        let mut total = 0.0;
        for first in (0..self.weights.len()).step_by(self.block) {
            let range = first..first + self.block;
            let (targets, weights) = (&self.targets[range.clone()], &self.weights[range.clone()]);
            space.pass(inputs.signals.block(range.clone()), targets, weights, sums);
            let mut lanes = [0.0; PAD];
            for (logs, weights) in space.logs.chunks_exact(PAD).zip(weights.chunks_exact(PAD)) {
                (0..PAD).for_each(|k| lanes[k] += logs[k] * weights[k]);
            }
            total += lanes.into_iter().map(f64::from).sum::<f64>();
            visit(range, &space.outputs);
        }
        total
    }

    pub(crate) fn workspace(&self, factor: &Factor) -> Workspace {
        let mut space = Workspace::new(factor.shape(), self.block);
        space.set(&factor.coefficients);
        space
    }
}

/// The features that one factor sees, and what whitens them.
pub(crate) struct Inputs {
    pub(crate) signals: Signals,
    /// The Cholesky factor of their mean products, with the ridge.
    pub(crate) root: Semidefinite,
    /// The mean square of each whitened feature.
    squares: Vec<f64>,
}

impl Inputs {
    pub(crate) fn new(rows: &Rows<'_>, features: &[usize]) -> Self {
        let mut signals = Signals::zeros(features.len(), rows.features.samples());
        signals
            .iter_mut()
            .zip(features)
            .for_each(|(to, &j)| to.copy_from_slice(rows.features.get(j)));
        let (mut gram, ridges) = (
            rows.products(&signals, &signals),
            Vec::from_iter(features.iter().map(|&j| rows.ridge(j))),
        );
        ridges.iter().enumerate().for_each(|(j, ridge)| gram[(j, j)] += ridge);
        gram[(0, 0)] = 1.0;
        let (root, mut squares) = (Semidefinite::new(gram), vec![1.0; features.len()]);
        for (j, ridge) in ridges.iter().enumerate() {
            let mut unit = Vec::from_iter((0..features.len()).map(|k| f64::from(k == j)));
            root.solve_lower(&mut unit);
            squares
                .iter_mut()
                .zip(unit)
                .for_each(|(square, weight)| *square -= ridge * weight * weight);
        }
        squares.iter_mut().for_each(|square| *square = square.max(0.0));
        Self { signals, root, squares }
    }

    /// The coefficients of the whitened features, from the features' own.
    pub(crate) fn whiten(&self, shape: Shape, coefficients: &[f64]) -> Vec<f64> {
        let mut white = coefficients.to_vec();
        for row in shape.rows() {
            let (raw, white) = (&coefficients[row.clone()], &mut white[row]);
            white.fill(0.0);
            for (j, &coefficient) in raw.iter().enumerate() {
                add_scaled(&mut white[..=j], coefficient, &self.root.lower().row(j)[..=j]);
            }
        }
        white
    }

    /// The reverse, in place.
    pub(crate) fn unwhiten(&self, shape: Shape, coefficients: &mut [f64]) {
        shape.rows().for_each(|row| self.root.solve_upper(&mut coefficients[row]));
    }

    /// Turns a `gradient` in the features' own coefficients into one in the whitened features'.
    pub(crate) fn whiten_gradient(&self, shape: Shape, gradient: &mut [f64]) {
        shape.rows().for_each(|row| self.root.solve_lower(&mut gradient[row]));
    }
}

/// A fitted factor, with what a search needs of it.
#[derive(Clone)]
pub(crate) struct Estimate {
    pub(crate) factor: Factor,
    pub(crate) prior: Prior,
    /// The nats that describe the factor, and those that describe it and its rows.
    pub(crate) cost: f64,
    pub(crate) length: f64,
    /// The steps of its last fit, and whether they reached the tolerance.
    pub(crate) steps: usize,
    pub(crate) has_converged: bool,
}

/// Minus the penalised log-likelihood, in the coefficients of the whitened features.
struct Descent<'a> {
    rows: &'a Rows<'a>,
    inputs: &'a Inputs,
    shape: Shape,
    prior: Prior,
    curvatures: Vec<f64>,
    space: Workspace,
    point: Vec<f64>,
    probed: Vec<f64>,
    raw: Vec<f64>,
    sums: Sums,
    /// The information and the log-likelihood at the point, and the log-likelihood at the last probe.
    information: Vec<f64>,
    log_likelihoods: [f64; 2],
}

impl Objective for Descent<'_> {
    fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
        self.probed.copy_from_slice(&self.point);
        add_scaled(&mut self.probed, length, direction);
        self.raw.copy_from_slice(&self.probed);
        self.inputs.unwhiten(self.shape, &mut self.raw);
        self.space.set(&self.raw);
        self.sums.gradient.fill(0.0);
        self.sums.information.fill(0.0);
        self.log_likelihoods[1] =
            self.rows.pass(self.inputs, &mut self.space, &mut self.sums, |_, _| ());
        gradient.iter_mut().zip(&self.sums.gradient).for_each(|(to, slope)| *to = -slope);
        self.inputs.whiten_gradient(self.shape, gradient);
        self.prior.penalty(&self.probed, 1.0, gradient) - self.log_likelihoods[1]
    }

    fn accept(&mut self) {
        self.point.copy_from_slice(&self.probed);
        self.information.copy_from_slice(&self.sums.information);
        self.log_likelihoods[0] = self.log_likelihoods[1];
        self.prior.measure(&self.information, &self.inputs.squares);
        self.curvatures = self.prior.curvatures();
    }

    fn precondition(&self, vector: &mut [f64]) {
        self.prior.solve(&self.curvatures, vector);
    }
}

impl Descent<'_> {
    /// Takes at most so many `steps` under one prior. Returns those taken, and whether more would
    /// gain under `least` each.
    fn descend(&mut self, steps: usize, least: f64) -> (usize, bool) {
        const WINDOW: usize = 4;
        let mut descent = Lbfgs::new(self, self.point.len(), 2.0);
        let mut gains = [f64::INFINITY; WINDOW];
        for step in 0..steps {
            let Ok(gain) = descent.step(self) else { return (step + 1, true) };
            gains[step % WINDOW] = gain;
            if gain < 0.02 * least || dot(&gains, &[1.0; WINDOW]) < least * WINDOW as f64 {
                return (step + 1, true);
            }
        }
        (steps, false)
    }
}

impl Estimate {
    /// A start that no rows have shaped.
    pub(crate) fn plain(head: Head) -> Self {
        let factor = Factor::plain(head);
        let prior = Prior::new(factor.shape(), false, Variances::default(), LONE_COST_SHARE);
        Self { factor, prior, cost: 0.0, length: f64::INFINITY, steps: 0, has_converged: true }
    }

    /// Fits a `factor` from its coefficients, and its prior from these `variances`.
    pub(crate) fn fit(
        rows: &Rows<'_>,
        inputs: &Arc<Inputs>,
        mut factor: Factor,
        variances: Variances,
        limits: Limits,
    ) -> Self {
        let shape = factor.shape();
        let (point, sums) = (inputs.whiten(shape, &factor.coefficients), Sums::zeros(shape));
        let mut state = Descent {
            rows,
            inputs,
            shape,
            prior: Prior::new(shape, factor.shares_scale(), variances, limits.cost_share),
            curvatures: Vec::new(),
            space: rows.workspace(&factor),
            probed: point.clone(),
            raw: point.clone(),
            point,
            information: sums.information.clone(),
            sums,
            log_likelihoods: [0.0; 2],
        };
        state.descend(0, 0.0);
        state.prior.measure_anew(&state.information, &inputs.squares);
        // Large mixtures creep for long, and their last gains do not carry over to new rows.
        let (least, mut steps) =
            (limits.tolerance * (rows.count.max(300) * shape.experts().max(3)) as f64 / 3.0, 0);
        let (mut round, mut before, mut has_converged) = (15, f64::INFINITY, false);
        let (mut cost, mut length) = (0.0, f64::INFINITY);
        while steps < limits.steps && !has_converged {
            let (taken, is_flat) = state.descend(round.min(limits.steps - steps), least);
            state.prior.measure_anew(&state.information, &inputs.squares);
            state.prior.adapt(&state.point);
            let penalty = state.prior.penalty(&state.point, 0.0, &mut state.raw);
            cost = penalty + state.prior.cost_of(|_| true);
            length = cost - state.log_likelihoods[0];
            has_converged =
                is_flat && (length > before - 10.0 * least || shape.experts() < 2 && steps > 0);
            (steps, round, before) = (steps + taken, (2 * round).min(40), length);
        }
        factor.coefficients = state.point;
        inputs.unwhiten(shape, &mut factor.coefficients);
        let length = if length.is_nan() { f64::INFINITY } else { length };
        Self { factor, prior: state.prior, cost, length, steps, has_converged }
    }
}
