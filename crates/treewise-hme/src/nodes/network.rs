//! A linear node with a hidden layer of tanh units added to its predictors.
//!
//! The units are more columns for the linear node. So are their derivatives in their own weights,
//! and the linear node's statistics on all these columns give a Gauss-Newton step for the whole
//! network.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Semidefinite, Strip, combine_strips, dot, exp};

use crate::base::blocks::{Rows, for_rows};
use crate::nodes::linear::take_step;
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, expert_methods_of, reordered_rows};

/// The share of their mean curvature that is added to that of the units' own weights.
const DAMPING: f64 = 0.03;
/// Keeps a unit's weights finite without a ridge.
const LEAST_DECAY: f64 = 1e-4;

/// A network's parameters are the linear node's, each output's weights on the units, and then each
/// unit's weights on the inputs.
pub(crate) struct Network<N: ?Sized> {
    /// The linear node on the inputs; on the inputs and the units; and on the derivatives too.
    plain: Box<N>,
    narrow: Box<N>,
    wide: Box<N>,
    /// A one and the inputs, and the number of columns after them that the linear node reads.
    columns: Range<usize>,
    after: usize,
    outputs: usize,
    units: usize,
}

/// The columns that a step takes, for `width` inputs that include the one.
pub(crate) fn step_width(width: usize, units: usize) -> usize {
    units.saturating_mul(width + 1).saturating_add(width)
}

impl<N: Node + ?Sized> Network<N> {
    pub(crate) fn new(
        columns: Range<usize>,
        after: usize,
        outputs: usize,
        units: usize,
        linear: impl Fn(Range<usize>) -> Box<N>,
    ) -> Self {
        let width = columns.len();
        let [plain, narrow, wide] =
            [width, width + units, step_width(width, units)].map(|end| linear(0..end));
        Self { plain, narrow, wide, columns, after, outputs, units }
    }

    fn width(&self) -> usize {
        self.columns.len()
    }

    fn split<'a>(&self, parameters: &'a [f64]) -> [&'a [f64]; 3] {
        let (plain, rest) = parameters.split_at(self.plain.parameter_count());
        let (upper, lower) = rest.split_at(self.outputs * self.units);
        [plain, upper, lower]
    }

    /// The parameters of a linear node on so many `columns`.
    fn widened(&self, parameters: &[f64], columns: usize) -> Vec<f64> {
        let ([plain, upper, _], mut all) = (self.split(parameters), Vec::new());
        let (linear, spread) = plain.split_at(self.outputs * self.width());
        for (linear, upper) in linear.chunks_exact(self.width()).zip(upper.chunks_exact(self.units))
        {
            all.extend(linear.iter().chain(upper));
            all.resize(all.len().next_multiple_of(columns), 0.0);
        }
        all.extend(spread);
        all
    }

    fn narrow_count(&self) -> usize {
        self.width() + self.units + self.after
    }

    /// Writes the narrow node's columns, and returns them with its parameters.
    fn forward<'a>(
        &self,
        parameters: &[f64],
        rows: Rows<'a>,
        out: &'a mut [Strip],
    ) -> (Vec<f64>, Rows<'a>) {
        let (inputs, out) = (&rows.strips[self.columns.clone()], &mut out[..self.narrow_count()]);
        let (copy, rest) = out.split_at_mut(self.width());
        let (units, after) = rest.split_at_mut(self.units);
        copy.copy_from_slice(inputs);
        after.copy_from_slice(&rows.strips[self.columns.end..][..self.after]);
        for (weights, unit) in self.split(parameters)[2].chunks_exact(self.width()).zip(units) {
            combine_strips(rows.isa, inputs, weights, &mut unit[..rows.length()]);
            for_rows!(i in rows => unit[i] = 1.0 - 2.0 / (1.0 + exp(2.0 * unit[i])));
        }
        (self.widened(parameters, self.width() + self.units), Rows { strips: out, ..rows })
    }

    /// For each coefficient of the wide node: the parameter that moves it, and at what rate.
    fn links(&self, parameters: &[f64]) -> Vec<(usize, f64)> {
        let ([plain, upper, _], width, units) = (self.split(parameters), self.width(), self.units);
        let of_output = |a: usize| {
            let linear = (0..width).map(move |j| (a * width + j, 1.0));
            let upper_links = (0..units).map(move |h| (plain.len() + a * units + h, 1.0));
            let lower = (0..units * width)
                .map(move |k| (plain.len() + upper.len() + k, upper[a * units + k / width]));
            linear.chain(upper_links).chain(lower)
        };
        (0..self.outputs).flat_map(of_output).collect()
    }

    fn decay(prior: &Prior) -> f64 {
        prior.ridge[prior.ridge.len() - 1].max(LEAST_DECAY)
    }

    /// The damped Gauss-Newton step. The step is zero in the spread.
    fn step(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Option<Vec<f64>> {
        let (plain, columns) = (self.split(parameters)[0], step_width(self.width(), self.units));
        let wide = self.widened(parameters, columns);
        let flat = Prior { centre: wide.clone(), ridge: vec![0.0; columns], spread: 0.0 };
        let (slopes, curvatures) =
            (self.wide.gradient(statistics, &flat, &wide), self.wide.curvature(statistics, &wide)?);
        let (linear, decay) = (self.outputs * self.width(), Self::decay(prior));
        let mut step = self.plain.gradient(&vec![0.0; self.plain.statistic_count()], prior, plain);
        step[linear..].fill(0.0);
        step.extend(parameters[plain.len()..].iter().map(|weight| -decay * weight));

        let (links, mut curvature) =
            (self.links(parameters), Matrix::zeros(step.len(), step.len()));
        for (a, &(row, rate)) in links.iter().enumerate() {
            step[row] += rate * slopes[a];
            for (b, &(column, other)) in links.iter().enumerate() {
                curvature[(row, column)] += rate * other * curvatures[(a.max(b), a.min(b))];
            }
        }
        let lower = step.len() - self.units * self.width()..step.len();
        let usual = lower.clone().map(|k| curvature[(k, k)]).sum::<f64>() / lower.len() as f64;
        (0..linear).for_each(|k| curvature[(k, k)] += prior.ridge[k % self.width()]);
        (plain.len()..step.len()).for_each(|k| curvature[(k, k)] += decay);
        lower.for_each(|k| curvature[(k, k)] += DAMPING * usual);
        Semidefinite::new(curvature).solve(&mut step);
        Some(step)
    }
}

impl<N: Node + ?Sized> Node for Network<N> {
    fn parameter_count(&self) -> usize {
        self.plain.parameter_count() + self.units * (self.outputs + self.width())
    }

    fn statistic_count(&self) -> usize {
        self.wide.statistic_count()
    }

    fn memo_count(&self) -> usize {
        self.narrow.memo_count() + self.narrow_count()
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let (memo, columns) = memo.split_at_mut(self.narrow.memo_count());
        let (parameters, rows) = self.forward(parameters, rows, columns);
        self.narrow.evaluate(&parameters, rows, memo);
    }

    fn accumulate(
        &self,
        parameters: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let (memo, columns) = memo.split_at(self.narrow.memo_count());
        let (known, after) = columns[..self.narrow_count()].split_at(self.width() + self.units);
        let (mut strips, width) =
            (std::mem::take(&mut scratch.columns), step_width(self.width(), self.units));
        strips.resize(width + self.after, Strip::ZERO);
        strips[..known.len()].copy_from_slice(known);
        strips[width..].copy_from_slice(after);
        for (k, out) in strips[known.len()..width].iter_mut().enumerate() {
            let (input, unit) = (&known[k % self.width()], &known[self.width() + k / self.width()]);
            for_rows!(i in rows => out[i] = (1.0 - unit[i] * unit[i]) * input[i]);
        }
        let (wide, rows) = (self.widened(parameters, width), Rows { strips: &strips, ..rows });
        self.wide.accumulate(&wide, rows, weights, memo, scratch, statistics);
        scratch.columns = strips;
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let Some(step) = self.step(statistics, prior, parameters) else { return };
        let spread = self.outputs * self.width()..self.plain.parameter_count();
        if !spread.is_empty() {
            // The spread suits the weights as they stand: a linearised fit would understate the
            // spread.
            let columns = step_width(self.width(), self.units);
            let (mut wide, first) = (self.widened(parameters, columns), self.outputs * columns);
            let centre = [&wide[..first], &prior.centre[spread.clone()]].concat();
            let held = Prior { centre, ridge: vec![1e30; columns], spread: prior.spread };
            self.wide.update(statistics, &held, &mut wide);
            parameters[spread].copy_from_slice(&wide[first..]);
        }
        take_step(step, parameters);
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let (plain, weights) = parameters.split_at(self.plain.parameter_count());
        self.plain.log_prior(prior, plain) - 0.5 * Self::decay(prior) * dot(weights, weights)
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        self.plain.apply_floor(&mut parameters[..self.plain.parameter_count()])
    }

    /// Random units that as yet add nothing.
    fn enriched(&self, plain: &[f64], rng: &mut Rng) -> Vec<f64> {
        let spread = |j: usize| if j == 0 { 1.0 } else { 1.5 / (self.width() as f64).sqrt() };
        let draw = |k| spread(k % self.width()) * rng.sample::<f64, _>(StandardNormal);
        let lower: Vec<f64> = (0..self.units * self.width()).map(draw).collect();
        [plain, &vec![0.0; self.outputs * self.units], &lower].concat()
    }

    fn reordered(&self, parameters: &[f64], order: &[usize]) -> Vec<f64> {
        let [plain, upper, lower] = self.split(parameters);
        [&reordered_rows(plain, order), &reordered_rows(upper, order), lower].concat()
    }
}

impl Expert for Network<dyn Expert> {
    expert_methods_of!(plain);

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        let mut columns = vec![Strip::ZERO; self.narrow_count()];
        let (parameters, rows) = self.forward(parameters, rows, &mut columns);
        self.narrow.means(&parameters, rows, out);
    }
}
