//! Ordered classes with proportional odds (McCullagh 1980): P(y ≤ k) = logistic(cut k - predictor).
//!
//! The first cut is zero, since the predictor has an intercept. With u and l for the cuts above and
//! below a class, less the predictor, its probability is σ(u) σ(-l) (1 - exp(l - u)).

use rand::RngExt;
use treewise_core::internal::Rng;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{Strip, add_scaled, add_weighted_sums, dot, exp, larger, ln};

use crate::base::blocks::{Blocks, Rows, Weights, byte, for_rows, weight_of_class};
use crate::base::probability::choose;
use crate::family::description::{Description, GlmErrors, Link, Noise, Support, no_term};
use crate::nodes::bordered::Border;
use crate::nodes::linear::Linear;
use crate::nodes::scratch::Scratch;
use crate::nodes::traits::{Expert, Node, Prior, SHAPE_PRECISION, Update};

pub(super) static ORDINAL: Description = Description {
    name: "ordinal",
    title: "ordinal",
    purpose: "Classes in an order, such as ratings, coded as numbers",
    support: Support::OrderedClasses,
    link: Link::Logit,
    noise: Noise::Parameters(&[]),
    resists_outliers: false,
    target_term: no_term,
    expert: |options| {
        let linear = Linear { columns: options.columns, outputs: 1 };
        Box::new(Ordinal { linear, target: options.target, classes: options.classes })
    },
    functions: None,
    glm_errors: GlmErrors::Observed,
};

/// The bounds of the logarithm of a gap between cuts.
const LEAST_LOG_GAP: f64 = -25.0;
const MOST_LOG_GAP: f64 = 4.0;
/// Stands for the cut beyond each end.
const FAR: f64 = 1e4;

/// Its parameters are the coefficients, and then the logarithm of the gap that each inner class
/// spans. Its statistics are those of [`Linear`], and then for each inner class: its weight, the
/// score of the cut above it, and that cut's curvature times each input. Its memo holds the log
/// probability, the probability above the row's class, and that below.
struct Ordinal {
    linear: Linear,
    target: usize,
    classes: usize,
}

impl Ordinal {
    fn gaps<'a>(&self, parameters: &'a [f64]) -> impl Iterator<Item = f64> + Clone + use<'a> {
        let logs = &parameters[self.linear.size()..self.parameter_count()];
        logs.iter().map(|log| log.clamp(LEAST_LOG_GAP, MOST_LOG_GAP).exp())
    }

    /// The cut above each class but the last.
    fn cut_values<'a>(&self, parameters: &'a [f64]) -> impl Iterator<Item = f64> + use<'a> {
        let above = self.gaps(parameters).scan(0.0, |cut, gap| {
            *cut += gap;
            Some(*cut)
        });
        std::iter::once(0.0).chain(above)
    }

    fn predict(&self, parameters: &[f64], rows: Rows<'_>, out: &mut Strip) {
        self.linear.predict(parameters, rows, std::slice::from_mut(out));
        let offsets = &rows.strips[self.target + 1];
        for_rows!(i in rows => out[i] += offsets[i]);
    }

    fn stride(&self) -> usize {
        2 + self.linear.size()
    }

    /// The derivatives in the logarithms of the gaps. A gap moves every cut above it.
    fn border(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Border {
        let (size, count) = (self.linear.size(), self.classes - 2);
        let gaps: Vec<f64> = self.gaps(parameters).collect();
        let (mut border, mut above) = (Border::zeros(count, size), vec![0.0; 1 + size]);
        let of_classes = statistics[self.linear.statistic_count()..].chunks_exact(self.stride());
        for (k, sums) in of_classes.take(count).enumerate().rev() {
            add_scaled(&mut above, 1.0, &sums[1..]);
            let (gap, precision) = (gaps[k], SHAPE_PRECISION * prior.spread);
            let (ratio, shift) =
                (gap / gap.exp_m1(), parameters[size + k] - prior.centre[size + k]);
            border.gradient[k] = gap * above[0] + sums[0] * ratio - precision * shift;
            add_scaled(border.cross.row_mut(k), -gap, &above[1..]);
            (0..=k).for_each(|l| border.curvature[(k, l)] = gap * gaps[l] * above[1]);
            border.curvature[(k, k)] += sums[0] * ratio * (ratio + gap) + precision;
        }
        border
    }

    fn step_gaps(&self, step: &[f64], parameters: &mut [f64]) {
        add_scaled(&mut parameters[self.linear.size()..self.parameter_count()], 1.0, step);
        self.apply_floor(parameters);
    }

    fn is_free(&self, parameters: &[f64], k: usize, gradient: f64) -> bool {
        let log = parameters[self.linear.size() + k];
        (log > LEAST_LOG_GAP || gradient > 0.0) && (log < MOST_LOG_GAP || gradient < 0.0)
    }
}

impl Node for Ordinal {
    fn parameter_count(&self) -> usize {
        self.linear.size() + self.classes - 2
    }

    fn statistic_count(&self) -> usize {
        self.linear.statistic_count() + (self.classes - 2) * self.stride()
    }

    fn memo_count(&self) -> usize {
        4
    }

    fn evaluate(&self, parameters: &[f64], rows: Rows<'_>, memo: &mut [Strip]) {
        let [out, above, below, predictors, ..] = memo else {
            unreachable!("the memo is as asked")
        };
        self.predict(parameters, rows, predictors);
        // Each row gets the cuts of its class, and the logarithm of 1 - exp(l - u).
        let (mut of_classes, mut lower) = ([[0.0; 3]; 256], -FAR);
        for (entry, upper) in of_classes.iter_mut().zip(self.cut_values(parameters).chain([FAR])) {
            (*entry, lower) = ([upper, lower, (-(lower - upper).exp_m1()).ln()], upper);
        }
        for (i, &class) in rows.strips[self.target].iter().enumerate().take(rows.length()) {
            [above[i], below[i], out[i]] = of_classes[usize::from(byte(class))];
        }
        for_rows!(i in rows => {
            let (over, under) = (predictors[i] - above[i], below[i] - predictors[i]);
            let (a, b) = (exp(-over.abs()), exp(-under.abs()));
            let total = (1.0 + a) * (1.0 + b);
            out[i] -= larger(over, 0.0) + larger(under, 0.0) + ln(total);
            above[i] = (if over > 0.0 { 1.0 } else { a }) * (1.0 + b) * total.recip();
            below[i] = (if under > 0.0 { 1.0 } else { b }) * (1.0 + a) * total.recip();
        });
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
        let (targets, above, below) = (&rows.strips[self.target], &memo[1], &memo[2]);
        let total = self.linear.add_weight(rows, weights, statistics);
        for_rows!(i in rows => scratch.weights[i] = weights[i] * (below[i] - above[i]));
        self.linear.add_gradient(rows, 0, scratch, statistics);
        for_rows!(i in rows => {
            let curvature = above[i] * (1.0 - above[i]) + below[i] * (1.0 - below[i]);
            scratch.weights[i] = weights[i] * curvature;
        });
        self.linear.add_curvature(rows, 0, 0, total, scratch, statistics);
        let inputs = &rows.strips[self.linear.columns.clone()];
        let of_classes =
            statistics[self.linear.statistic_count()..].chunks_exact_mut(self.stride());
        for (class, sums) in (1..self.classes - 1).zip(of_classes) {
            let (class, [scores, curvatures, ..]) = (class as f64, &mut *scratch.derivatives);
            for_rows!(i in rows => {
                let (over, under) = (above[i], below[i]);
                let inside = if targets[i] == class { over } else { 0.0 };
                let next = if targets[i] == class + 1.0 { under } else { 0.0 };
                scores[i] = weights[i] * (inside - next);
                curvatures[i] = weights[i] * (inside + next) * (1.0 - inside - next);
            });
            sums[0] += weight_of_class(rows, targets, class, weights);
            self.linear.add_weight(rows, scores, &mut sums[1..]);
            add_weighted_sums(rows.isa, inputs, curvatures, rows.length(), &mut sums[2..]);
        }
    }

    /// Where an expert nearly separates its classes, the joint step is cut short in parts, and may
    /// then lead downhill. The coefficients and the gaps then each take their own step.
    fn update(&self, statistics: &[f64], prior: &Prior, parameters: &mut [f64]) {
        let gradient = self.gradient(statistics, prior, parameters);
        let [(joint, joint_slope), (apart, apart_slope)] = [true, false].map(|is_joint| {
            let (mut border, mut next) =
                (self.border(statistics, prior, parameters), parameters.to_vec());
            if is_joint {
                border.eliminate(&self.linear, statistics, prior, parameters);
            }
            let step = border.step(|k, gradient| self.is_free(parameters, k, gradient));
            self.step_gaps(&step, &mut next);
            let gaps = self.linear.size()..self.parameter_count();
            let taken =
                Vec::from_iter(gaps.filter(|_| is_joint).map(|at| next[at] - parameters[at]));
            border.update_coefficients(&taken, &self.linear, statistics, prior, &mut next);
            let slope: f64 =
                (0..gradient.len()).map(|at| gradient[at] * (next[at] - parameters[at])).sum();
            (next, slope)
        });
        // A whole joint step has at least half the other's slope.
        parameters.copy_from_slice(if joint_slope >= 0.25 * apart_slope { &joint } else { &apart });
    }

    fn log_prior(&self, prior: &Prior, parameters: &[f64]) -> f64 {
        let gaps = self.linear.size()..self.parameter_count();
        let squares: f64 = gaps.map(|at| (parameters[at] - prior.centre[at]).powi(2)).sum();
        self.linear.log_prior(prior, parameters) - 0.5 * SHAPE_PRECISION * prior.spread * squares
    }

    fn gradient(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> Vec<f64> {
        let mut gradient = self.linear.gradient(statistics, 1.0, prior, parameters);
        gradient.extend(self.border(statistics, prior, parameters).gradient);
        gradient
    }

    fn curvature(&self, statistics: &[f64], _: &[f64]) -> Option<Matrix> {
        Some(self.linear.curvature(statistics, 1.0, None))
    }

    fn promised_gain(&self, statistics: &[f64], prior: &Prior, parameters: &[f64]) -> f64 {
        self.linear.promised_gain(statistics, 1.0, prior, parameters)
    }

    fn carry(&self, statistics: &mut [f64], from: &[f64], to: &[f64]) {
        self.linear.carry(statistics, from, to);
        let change: Vec<f64> = (0..self.linear.size()).map(|at| to[at] - from[at]).collect();
        let (of_linear, of_classes) = statistics.split_at_mut(self.linear.statistic_count());
        let shifts = self.cut_values(to).zip(self.cut_values(from)).map(|(to, from)| to - from);
        for (sums, shift) in of_classes.chunks_exact_mut(self.stride()).zip(shifts.skip(1)) {
            sums[1] += dot(&sums[2..], &change) - sums[2] * shift;
            add_scaled(&mut of_linear[1..=change.len()], shift, &sums[2..]);
        }
    }

    fn degrees_of_freedom(&self, statistics: &[f64], prior: &Prior, _: &[f64]) -> f64 {
        let share = statistics[0] / (statistics[0] + prior.spread).max(1e-200);
        self.linear.degrees_of_freedom(statistics, 1.0, prior) + share * (self.classes - 2) as f64
    }

    fn apply_floor(&self, parameters: &mut [f64]) -> bool {
        let logs = &mut parameters[self.linear.size()..self.parameter_count()];
        logs.iter_mut().for_each(|log| *log = log.clamp(LEAST_LOG_GAP, MOST_LOG_GAP));
        false
    }
}

impl Expert for Ordinal {
    fn outputs(&self) -> usize {
        1
    }

    fn mean_count(&self) -> usize {
        self.classes
    }

    /// The cuts that give the classes their shares of the rows.
    fn first(&self, data: &Blocks, weights: &Weights) -> Vec<f64> {
        let mut below = 0.0;
        let log_odds = |share: &f64| {
            below += share;
            (below / (1.0 - below)).ln()
        };
        let shares = data.class_shares(self.target, self.classes, weights);
        let cuts: Vec<f64> = shares[..self.classes - 1].iter().map(log_odds).collect();
        let mut parameters = vec![0.0; self.linear.size()];
        parameters[0] = -cuts[0] - weights.mean(data.column(self.target + 1));
        parameters.extend(cuts.windows(2).map(|pair| (pair[1] - pair[0]).ln()));
        parameters
    }

    fn start_steps(&self) -> usize {
        6
    }

    fn means(&self, parameters: &[f64], rows: Rows<'_>, out: &mut [Strip]) {
        let (chances, spare) = out.split_at_mut(self.classes);
        let predictors = &mut spare[0];
        self.predict(parameters, rows, predictors);
        let mut lower = -FAR;
        for (upper, chances) in self.cut_values(parameters).chain([FAR]).zip(chances) {
            let share = -(lower - upper).exp_m1();
            for_rows!(i in rows => {
                let (over, under) = (predictors[i] - upper, lower - predictors[i]);
                chances[i] = share / ((1.0 + exp(over)) * (1.0 + exp(under)));
            });
            lower = upper;
        }
    }

    fn draw(&self, _: &[f64], values: &mut [f64], _: f64, rng: &mut Rng) {
        values[0] = choose(values.iter().copied(), rng.random()) as f64;
    }

    fn cuts(&self, parameters: &[f64], _: usize) -> Vec<f64> {
        self.cut_values(parameters).collect()
    }

    /// The cuts are each expert's own, as its intercept is.
    fn update_noise(&self, experts: &mut [Update<'_>], _: bool) {
        for Update { statistics, prior, parameters } in experts {
            let border = self.border(statistics, prior, parameters);
            let step = border.step(|k, gradient| self.is_free(parameters, k, gradient));
            self.step_gaps(&step, parameters);
        }
    }
}
