//! Excess zeros (Lambert 1992): a logistic gate sends each row to an expert that always gives zero,
//! or on to the usual one.

use std::ops::Range;

use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Strip, add_scaled, exp, larger, ln};

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::nodes::linear::Linear;
use crate::nodes::marginal::Marginal;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, Update, expert_methods_of};

/// The gate, whose score is the log odds of an excess zero.
pub(crate) struct ZeroGate {
    linear: Linear,
    /// The places of its coefficients among the expert's parameters.
    pub(crate) places: Range<usize>,
}

impl ZeroGate {
    fn scores(&self, parameters: &[f64], rows: Rows<'_>, out: &mut Strip) {
        self.linear.predict(&parameters[self.places.clone()], rows, std::slice::from_mut(out));
    }

    /// The probability that each row goes on to the usual expert.
    pub(crate) fn chances_to_pass(&self, parameters: &[f64], rows: Rows<'_>) -> Strip {
        let mut out = Strip::ZERO;
        self.scores(parameters, rows, &mut out);
        for_rows!(i in rows => out[i] = 1.0 / (1.0 + exp(out[i])));
        out
    }
}

/// The target of a zero-inflated expert.
#[derive(Clone, Copy)]
pub(crate) struct Inflated {
    pub(crate) column: usize,
    /// Whether the usual expert can give a zero too.
    pub(crate) is_discrete: bool,
    pub(crate) is_censored: bool,
    /// See [`ExpertOptions::log_unit`](crate::family::description::ExpertOptions::log_unit).
    pub(crate) log_unit: f64,
}

/// Its parameters are the usual expert's, and then the gate's. Its statistics are the gate's, and
/// then the expert's. Its memo holds the log density, the prior and the posterior probability of
/// an excess zero, and then the expert's.
pub(crate) struct ZeroInflated {
    expert: Box<dyn Expert>,
    gate: ZeroGate,
    target: Inflated,
}

impl ZeroInflated {
    /// The gate sees these `columns`.
    pub(crate) fn new(expert: Box<dyn Expert>, columns: Range<usize>, target: Inflated) -> Self {
        let places = expert.parameter_count()..expert.parameter_count() + columns.len();
        Self { expert, gate: ZeroGate { linear: Linear { columns, outputs: 1 }, places }, target }
    }

    /// The expert's part and the gate's, of parameters or of a prior's lists.
    fn split<'a>(&self, values: &'a [f64]) -> (&'a [f64], &'a [f64]) {
        values.split_at(values.len() - self.gate.places.len())
    }

    /// The expert's statistics and the gate's.
    fn sums<'a>(&self, statistics: &'a [f64]) -> (&'a [f64], &'a [f64]) {
        let (of_gate, of_expert) = statistics.split_at(self.gate.linear.statistic_count());
        (of_expert, of_gate)
    }

    /// The expert's prior and the gate's.
    fn priors(&self, prior: &Prior) -> (Prior, Prior) {
        let (centres, ridges) = (self.split(&prior.centre), self.split(&prior.ridge));
        let part = |centre: &[f64], ridge: &[f64]| Prior {
            centre: centre.into(),
            ridge: ridge.into(),
            spread: prior.spread,
        };
        (part(centres.0, ridges.0), part(centres.1, ridges.1))
    }
}

impl Node for ZeroInflated {
    fn parameter_count(&self) -> usize {
        self.gate.places.end
    }

    fn statistic_count(&self) -> usize {
        self.gate.linear.statistic_count() + self.expert.statistic_count()
    }

    fn memo_count(&self) -> usize {
        3 + self.expert.memo_count()
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let [out, priors, posteriors, memo @ ..] = memo else {
            unreachable!("the memo is as asked")
        };
        self.expert.evaluate(self.split(parameters).0, rows, memo);
        self.gate.scores(parameters, rows, priors);
        let Inflated { column, is_discrete, is_censored, log_unit } = self.target;
        let (targets, logs) = (&rows.strips[column], &memo[0]);
        let exact = &rows.strips[if is_censored { column + 3 } else { 0 }];
        for_rows!(i in rows => {
            // The two ways to the row's target, up to the gate's normaliser.
            let (score, is_zero) = (priors[i], (targets[i] == 0.0) & (exact[i] > 0.0));
            let by_zero = if is_zero { score + log_unit } else { -1e300 };
            let by_expert = if is_zero & !is_discrete { -1e300 } else { logs[i] };
            let (odds, ratio) = (exp(-score.abs()), exp(-(by_zero - by_expert).abs()));
            let leading = larger(by_zero, by_expert) - larger(score, 0.0);
            out[i] = leading + ln((1.0 + ratio) / (1.0 + odds));
            priors[i] = (if score > 0.0 { 1.0 } else { odds }) / (1.0 + odds);
            posteriors[i] = (if by_zero > by_expert { 1.0 } else { ratio }) / (1.0 + ratio);
        });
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
        let (linear, priors, posteriors) = (&self.gate.linear, &memo[1], &memo[2]);
        let (of_gate, of_expert) = statistics.split_at_mut(linear.statistic_count());
        let total = linear.add_weight(rows, weights, of_gate);
        for_rows!(i in rows => scratch.weights[i] = weights[i] * (posteriors[i] - priors[i]));
        linear.add_gradient(rows, 0, scratch, of_gate);
        for_rows!(i in rows => scratch.weights[i] = weights[i] * priors[i] * (1.0 - priors[i]));
        linear.add_curvature(rows, 0, 0, total, scratch, of_gate);
        let mut passed = Strip::ZERO;
        for_rows!(i in rows => passed[i] = weights[i] * (1.0 - posteriors[i]));
        self.expert.accumulate(
            self.split(parameters).0,
            rows,
            &passed,
            &memo[3..],
            scratch,
            of_expert,
        );
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let (sums, priors) = (self.sums(statistics), self.priors(prior));
        let (of_expert, of_gate) = parameters.split_at_mut(self.gate.places.start);
        self.expert.update(sums.0, &priors.0, of_expert);
        self.gate.linear.update(sums.1, 1.0, &priors.1, of_gate);
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let (priors, values) = (self.priors(prior), self.split(parameters));
        self.expert.log_prior(&priors.0, values.0) + self.gate.linear.log_prior(&priors.1, values.1)
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let (sums, priors, values) =
            (self.sums(statistics), self.priors(prior), self.split(parameters));
        let mut gradient = self.expert.gradient(sums.0, &priors.0, values.0);
        gradient.extend(self.gate.linear.gradient(sums.1, 1.0, &priors.1, values.1));
        gradient
    }

    fn curvature(&self, statistics: &[f64], parameters: &[f64]) -> Option<Matrix> {
        self.expert.curvature(self.sums(statistics).0, self.split(parameters).0)
    }

    fn promised_gain(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        self.expert.promised_gain(
            self.sums(statistics).0,
            &self.priors(prior).0,
            self.split(parameters).0,
        )
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        let (sums, priors) = (self.sums(statistics), self.priors(prior));
        self.expert.degrees_of_freedom(sums.0, &priors.0, self.split(parameters).0)
            + self.gate.linear.degrees_of_freedom(sums.1, 1.0, &priors.1)
    }

    fn carry(&self, statistics: &mut [f64], from: &[f64], to: &[f64]) {
        let (of_gate, of_expert) = statistics.split_at_mut(self.gate.linear.statistic_count());
        let (from, to) = (self.split(from), self.split(to));
        self.expert.carry(of_expert, from.0, to.0);
        self.gate.linear.carry(of_gate, from.1, to.1);
    }

    fn enriched(&self, plain: &[f64], rng: &mut Rng) -> Vec<f64> {
        let (of_expert, of_gate) = self.split(plain);
        [&self.expert.enriched(of_expert, rng), of_gate].concat()
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        self.expert.apply_floor(&mut parameters[..self.gate.places.start])
    }
}

impl Expert for ZeroInflated {
    expert_methods_of!(expert);

    /// The expert of the rows that are not zero, behind a gate that takes most of the others.
    fn first(&self, data: &Blocks, weights: &Weights) -> Vec<f64> {
        let is_zero = |row: usize| data.get(row, self.target.column) == 0.0;
        let others =
            Weights::from_fn(data.rows(), |row| weights.get(row) * f64::from(!is_zero(row)));
        let share =
            (1.0 - others.total / weights.total) * if self.target.is_discrete { 0.7 } else { 1.0 };
        let share = share.clamp(0.01, 0.99);
        let mut parameters =
            self.expert.first(data, if others.total > 0.0 { &others } else { weights });
        parameters.push((share / (1.0 - share)).ln());
        parameters.resize(self.parameter_count(), 0.0);
        parameters
    }

    fn start_steps(&self) -> usize {
        2 * self.expert.start_steps()
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        self.expert.means(self.split(parameters).0, rows, out);
        let (means, chances) = (&mut out[0], self.gate.chances_to_pass(parameters, rows));
        for_rows!(i in rows => means[i] *= chances[i]);
    }

    /// The experts that take a step together share their gate.
    fn update_noise(&self, experts: &mut [Update<'_>], is_shared: bool) {
        let (linear, places) = (&self.gate.linear, self.gate.places.clone());
        let priors: Vec<_> = experts.iter().map(|expert| self.priors(expert.prior)).collect();
        let mut sums = vec![0.0; linear.statistic_count()];
        experts
            .iter()
            .for_each(|expert| add_scaled(&mut sums, 1.0, self.sums(expert.statistics).1));
        // All have one prior, which the objective counts for each of them.
        let mut gate = experts[0].parameters[places.clone()].to_vec();
        linear.update(&sums, (experts.len() as f64).recip(), &priors[0].1, &mut gate);
        let mut inner = Vec::new();
        for (Update { statistics, parameters, .. }, (prior, _)) in experts.iter_mut().zip(&priors) {
            let (parameters, of_gate) = parameters.split_at_mut(places.start);
            of_gate.copy_from_slice(&gate);
            inner.push(Update { statistics: self.sums(statistics).0, prior, parameters });
        }
        self.expert.update_noise(&mut inner, is_shared);
    }

    fn zero_gate(&self) -> Option<&ZeroGate> {
        Some(&self.gate)
    }
}
