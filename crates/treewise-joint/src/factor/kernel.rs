//! A factor's log densities and their derivatives, for a block of rows at once.

use std::f32::consts::TAU;

use treewise_linalg::internal::{
    Block, Isa, Lanes, Signals, Simd, add_combinations, add_inner_products, dispatch,
};

use super::expert::{Expert, LEAST_SCALE, LEAST_TAIL, LOG_REACH};
use super::model::{MOST_CLASSES, MOST_EXPERTS, Shape};

const REACH: f32 = LOG_REACH as f32;

/// The weighted sums of a pass over the rows.
#[derive(Clone, Debug)]
pub(crate) struct Sums {
    /// The derivative of the log-likelihood in each coefficient.
    pub(crate) gradient: Vec<f64>,
    /// The information in each output, and then in each offset and in the tail.
    pub(crate) information: Vec<f64>,
}

impl Sums {
    pub(crate) fn zeros(shape: Shape) -> Self {
        let information = shape.outputs() + shape.coefficients() - shape.offsets();
        Self { gradient: vec![0.0; shape.coefficients()], information: vec![0.0; information] }
    }
}

/// What a pass holds of one block.
pub(crate) struct Workspace {
    shape: Shape,
    coefficients: Vec<f32>,
    /// The outputs, and after a pass the weighted log density's derivatives in them.
    pub(crate) outputs: Signals,
    /// Each row's log density.
    pub(crate) logs: Vec<f32>,
    isa: Isa,
}

/// A block's targets, and how much each counts.
#[derive(Clone, Copy)]
struct Targets<'a> {
    values: &'a [f32],
    weights: &'a [f32],
}

#[inline(always)]
fn classes<S: Simd>(
    simd: S,
    targets: Targets<'_>,
    outputs: &mut Signals,
    logs: &mut [f32],
    sums: &mut Sums,
) {
    let (count, zero) = (outputs.count(), Lanes::splat(simd, 0.0));
    let [mut powers, mut squares] = [[zero; MOST_CLASSES]; 2];
    for at in (0..logs.len()).step_by(Lanes::<S>::WIDTH) {
        let (class, weight) =
            (Lanes::load(simd, targets.values, at), Lanes::load(simd, targets.weights, at));
        let (mut top, mut total, mut own) = (zero - 1e30, zero, zero);
        for k in 0..count {
            top = top.max(Lanes::load(simd, outputs.get(k), at));
        }
        for (k, power) in powers[..count].iter_mut().enumerate() {
            let score = Lanes::load(simd, outputs.get(k), at) - top;
            own = is_class(class, k).mul_add(score, own);
            *power = score.exp();
            total += *power;
        }
        (own - total.ln()).store(logs, at);
        let inverse = total.recip();
        for k in 0..count {
            let chance = powers[k] * inverse;
            ((is_class(class, k) - chance) * weight).store(outputs.get_mut(k), at);
            squares[k] = (chance - chance * chance).mul_add(weight, squares[k]);
        }
    }
    for (sum, square) in sums.information.iter_mut().zip(squares) {
        *sum += square.sum();
    }
}

/// 1 where `class` is `k`, and else 0.
#[inline(always)]
fn is_class<S: Simd>(class: Lanes<S>, k: usize) -> Lanes<S> {
    (class - k as f32).abs().mul_add(-1.0, 1.0).max(0.0)
}

/// What one expert makes of a register of rows.
#[derive(Clone, Copy)]
struct Residual<S: Simd> {
    standard: Lanes<S>,
    /// The normal score, and its slope in the standard residual.
    score: Lanes<S>,
    slope: Lanes<S>,
    inverse_scale: Lanes<S>,
    /// First the logarithms of the joint and the prior probability, then those probabilities.
    joint: Lanes<S>,
    prior: Lanes<S>,
}

#[inline(always)]
fn experts<S: Simd, const DERIVES: bool>(
    simd: S,
    extras: &[f32],
    targets: Targets<'_>,
    outputs: &mut Signals,
    logs: &mut [f32],
    sums: &mut Sums,
) {
    let (count, zero) = (extras.len() - 1, Lanes::splat(simd, 0.0));
    let mut factors = [0.0; MOST_EXPERTS + 1];
    factors.iter_mut().zip(extras).for_each(|(to, log)| *to = log.clamp(-REACH, REACH).exp());
    let tail = LEAST_TAIL as f32 + factors[count];
    let blank = Residual {
        standard: zero,
        score: zero,
        slope: zero,
        inverse_scale: zero,
        joint: zero,
        prior: zero,
    };
    let mut all = [blank; MOST_EXPERTS];
    let [mut of_offsets, mut shares, mut of_gates, mut of_means] = [[zero; MOST_EXPERTS]; 4];
    let mut of_tail = zero;
    for at in (0..logs.len()).step_by(Lanes::<S>::WIDTH) {
        let target = Lanes::load(simd, targets.values, at);
        let scale = Lanes::load(simd, outputs.get(2 * count), at).max(-REACH).min(REACH).exp();
        let (mut top_joint, mut top_prior) = (zero - 1e30, zero - 1e30);
        for (k, expert) in all[..count].iter_mut().enumerate() {
            let inverse_scale = scale.mul_add(factors[k], LEAST_SCALE as f32).recip();
            let standard = (target - Lanes::load(simd, outputs.get(count + k), at)) * inverse_scale;
            let stretched = (standard * tail).abs().min(1e12);
            let root = stretched.mul_add(stretched, 1.0).sqrt();
            let sign = (standard * 1e20).min(1.0 / tail).max(-1.0 / tail);
            let score = (stretched + root).ln() * sign;
            let prior = Lanes::load(simd, outputs.get(k), at);
            let joint = (score * score).mul_add(-0.5, prior);
            (top_joint, top_prior) = (top_joint.max(joint), top_prior.max(prior));
            *expert =
                Residual { standard, score, slope: root.recip(), inverse_scale, joint, prior };
        }
        let (mut joint, mut prior) = (zero, zero);
        for expert in &mut all[..count] {
            expert.joint = (expert.joint - top_joint).exp() * expert.inverse_scale * expert.slope;
            expert.prior = (expert.prior - top_prior).exp();
            joint += expert.joint;
            prior += expert.prior;
        }
        ((joint / prior).ln() + (top_joint - top_prior) - 0.5 * TAU.ln()).store(logs, at);
        if !DERIVES {
            continue;
        }
        let weight = Lanes::load(simd, targets.weights, at);
        let (over_joint, over_prior, mut of_scale) = (joint.recip(), prior.recip(), zero);
        for (k, &Residual { standard, score, slope, inverse_scale, joint, prior }) in
            all[..count].iter().enumerate()
        {
            let (posterior, near) = (joint * over_joint, standard * slope);
            let (share, surplus) = (posterior * weight, posterior - prior * over_prior);
            let pull = near.mul_add(tail * tail, score) * slope;
            let above_floor = inverse_scale.mul_add(-LEAST_SCALE as f32, 1.0);
            let of_offset = pull.mul_add(standard, -1.0) * above_floor * share;
            (surplus * weight).store(outputs.get_mut(k), at);
            (share * pull * inverse_scale).store(outputs.get_mut(count + k), at);
            of_scale += of_offset;
            of_offsets[k] += of_offset;
            of_tail =
                (score * (score - near) - near * near * (tail * tail)).mul_add(share, of_tail);
            shares[k] += share;
            of_gates[k] = (surplus * surplus).mul_add(weight, of_gates[k]);
            of_means[k] = (inverse_scale * inverse_scale * posterior).mul_add(share, of_means[k]);
        }
        of_scale.store(outputs.get_mut(2 * count), at);
    }
    if DERIVES {
        let first = sums.gradient.len() - extras.len();
        let (free, mut total) = (f64::from(factors[count] / tail), 0.0);
        for k in 0..count {
            sums.gradient[first + k] += of_offsets[k].sum();
            sums.information[k] += of_gates[k].sum();
            sums.information[count + k] += of_means[k].sum();
            sums.information[2 * count + 1 + k] += shares[k].sum();
            total += shares[k].sum();
        }
        sums.gradient[first + count] += free * of_tail.sum();
        sums.information[2 * count] += 1.5 * total;
        sums.information[3 * count + 1] += 0.5 * total * f64::from(tail * tail).min(0.5);
    }
}

/// Mixes [`Expert::BACKGROUND`] into the `logs` of some `values`.
#[inline(always)]
fn add_background<S: Simd>(simd: S, values: &[f32], logs: &mut [f32]) {
    let log_weight = Expert::BACKGROUND.log_weight as f32;
    for at in (0..logs.len()).step_by(Lanes::<S>::WIDTH) {
        let (value, mixture) = (Lanes::load(simd, values, at).abs(), Lanes::load(simd, logs, at));
        let root = value.mul_add(value, 1.0).sqrt();
        let score = (value + root).ln();
        let own = (score * score).mul_add(-0.5, log_weight - 0.5 * TAU.ln()) - root.ln();
        let top = own.max(mixture);
        ((mixture - top).exp().mul_add(1.0 - log_weight.exp(), (own - top).exp()).ln() + top)
            .store(logs, at);
    }
}

impl Workspace {
    /// For blocks of so many `rows`, a multiple of the padding.
    pub(crate) fn new(shape: Shape, rows: usize) -> Self {
        let outputs = Signals::zeros(shape.outputs(), rows);
        Self { shape, coefficients: Vec::new(), outputs, logs: vec![0.0; rows], isa: Isa::best() }
    }

    pub(crate) fn set(&mut self, coefficients: &[f64]) {
        self.coefficients.clear();
        self.coefficients.extend(coefficients.iter().map(|&value| value as f32));
    }

    fn combine(&mut self, features: Block<'_>) {
        let (shape, mut rows) = (self.shape, Vec::from_iter(self.outputs.iter_mut()));
        rows.iter_mut().for_each(|row| row.fill(0.0));
        let (narrow, wide) = rows.split_at_mut(shape.narrow());
        let (first, rest) = self.coefficients.split_at(shape.narrow() * shape.linear);
        add_combinations(self.isa, first, features.signals(0..shape.linear), narrow);
        add_combinations(self.isa, &rest[..wide.len() * shape.features], features, wide);
    }

    fn heads<const DERIVES: bool>(&mut self, targets: Targets<'_>, sums: &mut Sums) {
        let (extras, outputs) = (&self.coefficients[self.shape.offsets()..], &mut self.outputs);
        let logs = &mut self.logs[..];
        if extras.is_empty() {
            dispatch!(self.isa, simd => classes(simd, targets, outputs, logs, sums));
        } else {
            dispatch!(self.isa, simd => experts::<_, DERIVES>(simd, extras, targets, outputs, logs, sums));
        }
    }

    /// The log densities of some `values`, given the factor's own `features`. They count the background.
    pub(crate) fn log_densities(&mut self, features: Block<'_>, values: &[f32]) -> &[f32] {
        self.combine(features);
        self.heads::<false>(Targets { values, weights: values }, &mut Sums::zeros(self.shape));
        if self.shape.experts() > 0 {
            dispatch!(self.isa, simd => add_background(simd, values, &mut self.logs));
        }
        &self.logs
    }

    /// The same without the background, and adds their weighted derivatives to `sums`.
    pub(crate) fn pass(
        &mut self,
        features: Block<'_>,
        values: &[f32],
        weights: &[f32],
        sums: &mut Sums,
    ) {
        self.combine(features);
        self.heads::<true>(Targets { values, weights }, sums);
        let (shape, slopes) = (self.shape, self.outputs.all());
        let (narrow, wide) = sums.gradient.split_at_mut(shape.narrow() * shape.linear);
        let linear = features.signals(0..shape.linear);
        add_inner_products(self.isa, slopes.signals(0..shape.narrow()), linear, narrow);
        add_inner_products(
            self.isa,
            slopes.signals(shape.narrow()..shape.outputs()),
            features,
            wide,
        );
    }

    /// After a pass, sets `out` to the weighted log densities' derivatives in each feature, and last in
    /// the target.
    pub(crate) fn differentiate_inputs(&self, out: &mut Signals) {
        let (shape, count) = (self.shape, self.shape.experts());
        let weight = |feature: usize, output: usize| match self.coefficients[shape.row(output)]
            .get(feature)
        {
            _ if feature == shape.features => -f32::from((count..2 * count).contains(&output)),
            coefficient => coefficient.copied().unwrap_or(0.0),
        };
        let all =
            (0..=shape.features).flat_map(|j| (0..shape.outputs()).map(move |o| weight(j, o)));
        let mut rows = Vec::from_iter(out.iter_mut().take(shape.features + 1));
        rows.iter_mut().for_each(|row| row.fill(0.0));
        add_combinations(self.isa, &Vec::from_iter(all), self.outputs.all(), &mut rows);
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Factor, Head, log_sum};
    use super::*;

    const ROWS: usize = 32;

    fn exact(factor: &Factor, features: &Signals, values: &[f32]) -> Vec<f64> {
        let (mut experts, mut classes) = (Vec::new(), Vec::new());
        let of_row = |i: usize| {
            let row = Vec::from_iter((0..4).map(|j| f64::from(features.get(j)[i])));
            if let Head::Classes(_) = factor.head {
                factor.classes(&row, &mut classes);
                return classes[values[i] as usize];
            }
            factor.experts(&row, &mut experts);
            log_sum(experts.iter().map(|one| one.log_weight + one.log_density(values[i].into())))
        };
        (0..ROWS).map(of_row).collect()
    }

    #[test]
    fn the_kernels_match_the_exact_densities_and_their_finite_differences() {
        let features = Signals::from_fn(4, ROWS, |j, i| ((j * (i + 3) * (j + i)) as f32).cos());
        let weights = Vec::from_iter((0..ROWS).map(|i| (i % 3) as f32));
        for (head, isa) in [Head::Classes(3), Head::Experts(3)]
            .into_iter()
            .flat_map(|head| Isa::supported().into_iter().map(move |isa| (head, isa)))
        {
            let value = |i: usize| {
                if head == Head::Classes(3) { (i / 2 % 3) as f32 } else { 3.0 * (i as f32).sin() }
            };
            let (values, shape) =
                (Vec::from_iter((0..ROWS).map(value)), Shape { head, linear: 3, features: 4 });
            let coefficients =
                (0..shape.coefficients()).map(|k| 0.7 * ((k * k) as f64).sin()).collect();
            let factor = Factor { head, features: vec![0, 1, 2, 3], linear: 3, coefficients };
            let (mut space, mut sums) =
                (Workspace { isa, ..Workspace::new(shape, ROWS) }, Sums::zeros(shape));
            space.set(&factor.coefficients);
            space.pass(features.all(), &values, &weights, &mut sums);
            for (found, wanted) in space.logs.iter().zip(exact(&factor, &features, &values)) {
                assert!((f64::from(*found) - wanted).abs() < 1e-4, "{found} {wanted}");
            }
            for (k, slope) in sums.gradient.iter().enumerate() {
                let total = |step: f64| {
                    let mut moved = factor.clone();
                    moved.coefficients[k] += step;
                    let logs = exact(&moved, &features, &values);
                    logs.iter()
                        .zip(&weights)
                        .map(|(log, &weight)| log * f64::from(weight))
                        .sum::<f64>()
                };
                assert!(((total(1e-5) - total(-1e-5)) / 2e-5 - slope).abs() < 2e-3, "{head:?} {k}");
            }
        }
    }
}
