//! A gate whose decision depends on its last one (Jordan 1994, section 7).

use std::borrow::Cow;
use std::ops::Range;

use rand::RngExt;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Strip, add_scaled};

use crate::base::blocks::Rows;
use crate::nodes::logit::softmax;
use crate::nodes::proportions::Proportions;
use crate::nodes::scratch::Scratch;
use crate::nodes::stationary::{Counts, Stationary};
use crate::nodes::traits::{Node, Prior};

/// The sequences that the prior adds to the start of each child, under any ridge.
const START_COUNT: f64 = 0.5;

/// One gate for each previous decision, and one without inputs for the first step.
///
/// The chain's parameters, its statistics after the first, and its memo each lie gate by gate. A
/// gate's part of the memo is the usual one, followed by the weight of its rows.
pub(crate) struct Chain {
    step: Box<dyn Node>,
    first: Proportions,
    children: usize,
    /// Whether the first step has the stationary distribution, and so no parameters of its own.
    is_stationary: bool,
}

impl Chain {
    pub(crate) fn new(step: Box<dyn Node>, children: usize, is_stationary: bool) -> Self {
        Self { step, first: Proportions(children), children, is_stationary }
    }

    /// The `parameters`, followed by those of the first step where they follow from the others.
    fn completed<'a>(&self, parameters: &'a [f64]) -> Cow<'a, [f64]> {
        if !self.is_stationary {
            return parameters.into();
        }
        let shares = Stationary::new(parameters, self.children).distribution;
        parameters
            .iter()
            .copied()
            .chain(shares[1..].iter().map(|share| (share / shares[0]).ln()))
            .collect()
    }

    /// The counts of a stationary chain, whose gates are all [`Proportions`].
    fn counts(&self, statistics: &[f64], prior: &Prior) -> Counts {
        let count =
            |previous: usize, child: usize| statistics[2 + previous * (1 + self.children) + child];
        Counts {
            steps: Matrix::from_fn(self.children, self.children, |j, k| {
                count(j, k) + prior.ridge[0]
            }),
            firsts: (0..self.children).map(|k| count(self.children, k)).collect(),
        }
    }

    /// The number of parameters that the first step has to itself.
    pub(crate) fn start_parameter_count(&self) -> usize {
        if self.is_stationary { 0 } else { self.first.parameter_count() }
    }

    /// Each gate, with the places of its parameters and of its statistics.
    fn gates(&self) -> impl Iterator<Item = (&dyn Node, Range<usize>, Range<usize>)> {
        (0..=self.children).map(|j| {
            let gate: &dyn Node = if j < self.children { &*self.step } else { &self.first };
            let (at, sums) = (j * self.step.parameter_count(), 1 + j * self.step.statistic_count());
            (gate, at..at + gate.parameter_count(), sums..sums + gate.statistic_count())
        })
    }

    /// Calls `visit` with each gate that has parameters, its prior, and the places of its parameters
    /// and statistics.
    fn with_priors(
        &self,
        prior: &Prior,
        mut visit: impl FnMut(&dyn Node, &Prior, Range<usize>, Range<usize>),
    ) {
        let count = if prior.ridge[0] > 0.0 { START_COUNT } else { 0.0 };
        let first = Prior { ridge: vec![count], ..Prior::default() };
        for (j, (gate, span, sums)) in
            self.gates().enumerate().take(self.children + usize::from(!self.is_stationary))
        {
            visit(gate, if j < self.children { prior } else { &first }, span, sums);
        }
    }

    /// The strips of each gate's part of the memo.
    pub(crate) fn memo_stride(&self) -> usize {
        self.step.memo_count() + 1
    }

    /// The parameters of the gate that follows decision `previous`. One past the last child stands
    /// for the first step.
    pub(crate) fn parameters_after(&self, previous: usize, all: &[f64]) -> Vec<f64> {
        self.gates()
            .nth(previous)
            .map_or(Vec::new(), |(_, span, _)| self.completed(all)[span].into())
    }
}

impl Node for Chain {
    fn parameter_count(&self) -> usize {
        self.children * self.step.parameter_count() + self.start_parameter_count()
    }

    fn statistic_count(&self) -> usize {
        1 + self.children * self.step.statistic_count() + self.first.statistic_count()
    }

    fn memo_count(&self) -> usize {
        (self.children + 1) * self.memo_stride()
    }

    /// Leaves each gate's probabilities where `accumulate` expects its priors. The probabilities of
    /// the first step are in row 0 alone.
    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let parameters = self.completed(parameters);
        let parts = self.gates().zip(memo.chunks_exact_mut(self.memo_stride()));
        for (j, ((gate, span, _), memo)) in parts.enumerate() {
            let rows = if j < self.children { rows } else { Rows { count: 1, ..rows } };
            let (spare, memo) = memo.split_last_mut().expect("the stride is above zero");
            gate.evaluate(&parameters[span], rows, memo);
            let (scores, priors) = memo[..2 * self.children].split_at_mut(self.children);
            for (prior, score) in priors.iter_mut().zip(scores) {
                prior[..rows.length()].copy_from_slice(&score[..rows.length()]);
            }
            softmax(rows, priors, spare);
        }
    }

    /// The weights come in the memo. The E-step sets the first statistic, from the experts'
    /// weights.
    fn accumulate(
        &self,
        parameters: &[f64],
        rows: Rows<'_>,
        _: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let parameters = self.completed(parameters);
        let parts = self.gates().zip(memo.chunks_exact(self.memo_stride()));
        for (j, ((gate, span, sums), memo)) in parts.enumerate() {
            let rows = if j < self.children { rows } else { Rows { count: 1, ..rows } };
            let (weights, memo) = memo.split_last().expect("the stride is above zero");
            gate.accumulate(&parameters[span], rows, weights, memo, scratch, &mut statistics[sums]);
        }
    }

    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        if self.is_stationary {
            let chain = Stationary::new(parameters, self.children);
            return parameters.copy_from_slice(&chain.maximised(&self.counts(statistics, prior)));
        }
        self.with_priors(prior, |gate, prior, span, sums| {
            gate.update(&statistics[sums], prior, &mut parameters[span]);
        });
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let mut sum = 0.0;
        self.with_priors(prior, |gate, prior, span, _| {
            sum += gate.log_prior(prior, &parameters[span])
        });
        sum
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let mut all = Vec::new();
        self.with_priors(prior, |gate, prior, span, sums| {
            all.extend(gate.gradient(&statistics[sums], prior, &parameters[span]));
        });
        if self.is_stationary {
            let firsts = self.counts(statistics, prior).firsts;
            add_scaled(
                &mut all,
                1.0,
                &Stationary::new(parameters, self.children).gradient(&firsts),
            );
        }
        all
    }

    fn promised_gain(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        let mut most: f64 = 0.0;
        self.with_priors(prior, |gate, prior, span, sums| {
            most = most.max(gate.promised_gain(&statistics[sums], prior, &parameters[span]));
        });
        most
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        let mut sum = 0.0;
        self.with_priors(prior, |gate, prior, span, sums| {
            sum += gate.degrees_of_freedom(&statistics[sums], prior, &parameters[span]);
        });
        sum
    }

    /// The plain gate after each decision, with a leaning to repeat it.
    fn enriched(&self, plain: &[f64], rng: &mut Rng) -> Vec<f64> {
        let (width, leaning) = (plain.len() / (self.children - 1), rng.random_range(0.5..3.0));
        let mut all = Vec::new();
        for previous in 0..self.children {
            let mut leaning_gate = plain.to_vec();
            for (child, row) in (1..).zip(leaning_gate.chunks_exact_mut(width)) {
                row[0] += leaning * (f64::from(child == previous) - f64::from(previous == 0));
            }
            all.extend(self.step.enriched(&leaning_gate, rng));
        }
        all.resize(self.parameter_count(), 0.0);
        all
    }

    fn reordered(&self, parameters: &[f64], order: &[usize]) -> Vec<f64> {
        let after = |previous| self.parameters_after(previous, parameters);
        let steps = order.iter().flat_map(|&previous| self.step.reordered(&after(previous), order));
        steps
            .chain(self.first.reordered(&after(self.children), order))
            .take(parameters.len())
            .collect()
    }
}
