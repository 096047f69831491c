//! The multinomial logit model, as a gate and as an expert.

use std::ops::Range;

use rand::RngExt;
use treewise_core::internal::Rng;
use treewise_linalg::internal::{Strip, exp, larger, ln};

use crate::base::blocks::{Blocks, Rows, Weights, for_rows};
use crate::base::probability::choose;
use crate::nodes::linear::{Linear, linear_node_methods};
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior};

/// A probability this far under the largest, in nats, is zero. Products of smaller ones down a
/// tree would reach the slow subnormal range.
const VANISHING: f64 = -60.0;

#[inline(always)]
fn ratio(gap: f64) -> f64 {
    if gap > VANISHING { exp(gap) } else { 0.0 }
}

/// Turns scores into probabilities, and writes the logarithm of the sum of their exponentials.
pub(crate) fn softmax(rows: Rows<'_>, scores: &mut [Strip], log_total: &mut Strip) {
    if let [a, b] = scores {
        return for_rows!(i in rows => {
            let (first, second) = (a[i], b[i]);
            let small = ratio(-(first - second).abs());
            let share = 1.0 / (1.0 + small);
            a[i] = if first > second { share } else { small * share };
            b[i] = if first > second { small * share } else { share };
            log_total[i] = larger(first, second) + ln(1.0 + small);
        });
    }
    let mut total = Strip::ZERO;
    log_total.fill(f64::MIN);
    for score in scores.iter() {
        for_rows!(i in rows => log_total[i] = larger(log_total[i], score[i]));
    }
    for score in scores.iter_mut() {
        for_rows!(i in rows => {
            score[i] = ratio(score[i] - log_total[i]);
            total[i] += score[i];
        });
    }
    for_rows!(i in rows => {
        log_total[i] += ln(total[i]);
        total[i] = 1.0 / total[i];
    });
    for score in scores {
        for_rows!(i in rows => score[i] *= total[i]);
    }
}

/// Writes a score for each class. The first one's is zero.
fn scores(linear: &Linear, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
    out[0][..rows.length()].fill(0.0);
    linear.predict(parameters, rows, &mut out[1..]);
}

fn add_weight_and_curvature(
    linear: &Linear,
    rows: Rows<'_>,
    weights: &Strip,
    probabilities: &[Strip],
    scratch: &mut Scratch,
    statistics: &mut [f64],
) {
    let total = linear.add_weight(rows, weights, statistics);
    for (a, b) in (0..linear.outputs).flat_map(|a| (0..=a).map(move |b| (a, b))) {
        let (p, q, same) = (&probabilities[a + 1], &probabilities[b + 1], f64::from(a == b));
        let out = &mut scratch.weights;
        for_rows!(i in rows => out[i] = weights[i] * p[i] * (same - q[i]));
        linear.add_curvature(rows, a, b, total, scratch, statistics);
    }
}

pub(crate) struct Gate {
    linear: Linear,
}

impl Gate {
    pub(crate) fn new(columns: Range<usize>, children: usize) -> Self {
        Self { linear: Linear { columns, outputs: children - 1 } }
    }
}

impl Node for Gate {
    linear_node_methods!();

    fn memo_count(&self) -> usize {
        2 * (self.linear.outputs + 1)
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        scores(&self.linear, parameters, rows, memo);
    }

    fn accumulate(
        &self,
        _: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let (posteriors, priors) = memo.split_at(self.linear.outputs + 1);
        for a in 0..self.linear.outputs {
            let (posterior, prior, out) =
                (&posteriors[a + 1], &priors[a + 1], &mut scratch.weights);
            for_rows!(i in rows => out[i] = weights[i] * (posterior[i] - prior[i]));
            self.linear.add_gradient(rows, a, scratch, statistics);
        }
        add_weight_and_curvature(&self.linear, rows, weights, priors, scratch, statistics);
    }
}

/// The binomial and multinomial expert. Its target is the number of the class.
pub(crate) struct Classifier {
    pub(crate) linear: Linear,
    target: usize,
}

impl Classifier {
    pub(crate) fn new(columns: Range<usize>, target: usize, classes: usize) -> Self {
        Self { linear: Linear { columns, outputs: classes - 1 }, target }
    }

    fn scores(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        scores(&self.linear, parameters, rows, out);
        let (offset, second) = (&rows.strips[self.target + 1], &mut out[1]);
        for_rows!(i in rows => second[i] += offset[i]);
    }

    pub(crate) fn add_gradient(
        &self,
        rows: Rows<'_>,
        weights: &Strip,
        probabilities: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let target = &rows.strips[self.target];
        for a in 0..self.linear.outputs {
            let (p, class, out) = (&probabilities[a + 1], (a + 1) as f64, &mut scratch.weights);
            for_rows!(i in rows => out[i] = weights[i] * (f64::from(target[i] == class) - p[i]));
            self.linear.add_gradient(rows, a, scratch, statistics);
        }
    }
}

impl Node for Classifier {
    linear_node_methods!();

    fn memo_count(&self) -> usize {
        2 + self.mean_count()
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let [log_chance, log_total, rest @ ..] = memo else { unreachable!("the memo is as asked") };
        let (scores, target) = (&mut rest[..self.mean_count()], &rows.strips[self.target]);
        self.scores(parameters, rows, scores);
        log_chance[..rows.length()].fill(0.0);
        for (class, score) in scores.iter().enumerate().skip(1) {
            for_rows!(i in rows => log_chance[i] += if target[i] == class as f64 { score[i] } else { 0.0 });
        }
        softmax(rows, scores, log_total);
        for_rows!(i in rows => log_chance[i] -= log_total[i]);
    }

    fn accumulate(
        &self,
        _: &[f64],
        rows: Rows<'_>,
        weights: &Strip,
        memo: &[Strip],
        scratch: &mut Scratch,
        statistics: &mut [f64],
    ) {
        let probabilities = &memo[2..];
        self.add_gradient(rows, weights, probabilities, scratch, statistics);
        add_weight_and_curvature(&self.linear, rows, weights, probabilities, scratch, statistics);
    }
}

impl Expert for Classifier {
    fn outputs(&self) -> usize {
        self.linear.outputs
    }

    fn mean_count(&self) -> usize {
        self.linear.outputs + 1
    }

    /// Even odds at the mean offset.
    fn first(&self, data: &Blocks, weights: &Weights) -> Vec<f64> {
        let mut parameters = vec![0.0; self.parameter_count()];
        parameters[0] -= weights.mean(data.column(self.target + 1));
        parameters
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        let (scores, spare) = out.split_at_mut(self.mean_count());
        self.scores(parameters, rows, scores);
        softmax(rows, scores, &mut spare[0]);
    }

    fn draw(&self, _: &[f64], values: &mut [f64], _: f64, rng: &mut Rng) {
        values[0] = choose(values.iter().copied(), rng.random()) as f64;
    }
}
