//! The losses that the learners minimise, with their first two derivatives.

use treewise_linalg::internal::{Isa, Lanes, Simd, dispatch};

/// Arrays over rows are padded to a multiple of the widest register.
pub(crate) const PAD: usize = 16;
/// The scale of [`Loss::Robust`], in units of the target's spread.
const ROBUST_SCALE: f32 = 0.3;

/// What a score is fitted to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The mean of a real target.
    Squared,
    /// The centre of a logistic distribution. It resists outliers, and takes censored rows.
    Robust,
    /// The logarithm of a positive target's mean.
    Gamma,
    /// The logarithm of a count's mean.
    Poisson,
    /// The log odds of a target from 0 to 1.
    Logistic,
    /// One score for each of so many classes.
    Softmax(usize),
}

impl Loss {
    /// The number of scores in a row.
    pub fn outputs(self) -> usize {
        if let Self::Softmax(classes) = self { classes } else { 1 }
    }
}

/// The targets of some rows. Every array over them has `stride()` entries for each output.
#[derive(Clone, Debug)]
pub(crate) struct Targets {
    pub(crate) loss: Loss,
    pub(crate) values: Vec<f32>,
    /// 0 where the value is only a lower bound, and otherwise 1.
    pub(crate) exact: Vec<f32>,
    /// What is added to each score.
    pub(crate) offsets: Vec<f32>,
}

/// Each row's loss, and its derivatives in each score. None of them is weighted.
#[derive(Clone, Debug)]
pub(crate) struct Derivatives {
    pub(crate) losses: Vec<f32>,
    pub(crate) gradients: Vec<f32>,
    pub(crate) curvatures: Vec<f32>,
}

/// The first `rows` of `values`, and then zeros up to a whole register.
pub(crate) fn padded(values: impl IntoIterator<Item = f32>, rows: usize) -> Vec<f32> {
    let mut all: Vec<f32> = values.into_iter().take(rows).collect();
    all.resize(rows.next_multiple_of(PAD), 0.0);
    all
}

/// The inner product of two padded arrays.
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f64 {
    #[inline(always)]
    fn of_block<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f64 {
        let mut sum = Lanes::splat(simd, 0.0);
        for at in (0..a.len()).step_by(Lanes::<S>::WIDTH) {
            sum = Lanes::load(simd, a, at).mul_add(Lanes::load(simd, b, at), sum);
        }
        sum.sum()
    }
    let blocks = a.chunks(1024).zip(b.chunks(1024));
    blocks.map(|(a, b)| dispatch!(Isa::best(), simd => of_block(simd, a, b))).sum()
}

/// The logistic function of `x`, and ln(1 + eˣ).
#[inline(always)]
fn logistic<S: Simd>(x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let sum = (x.abs() * -1.0).exp() + 1.0;
    (x.min(0.0).exp() / sum, x.max(0.0) + sum.ln())
}

impl Targets {
    pub(crate) fn stride(&self) -> usize {
        self.values.len()
    }

    /// Room for the derivatives of these rows.
    pub(crate) fn derivatives(&self) -> Derivatives {
        let scores = vec![0.0; self.stride() * self.loss.outputs()];
        let losses = vec![0.0; self.stride()];
        Derivatives { losses, gradients: scores.clone(), curvatures: scores }
    }

    pub(crate) fn select(&self, rows: &[u32]) -> Self {
        let pick = |all: &[f32]| padded(rows.iter().map(|&row| all[row as usize]), rows.len());
        let [values, exact, offsets] = [&self.values, &self.exact, &self.offsets].map(|v| pick(v));
        Self { loss: self.loss, values, exact, offsets }
    }

    /// One score for each output, in every row.
    pub(crate) fn repeated(&self, scores: &[f32]) -> Vec<f32> {
        scores.iter().flat_map(|&score| std::iter::repeat_n(score, self.stride())).collect()
    }

    /// The weighted sum of the losses.
    pub(crate) fn total(&self, scores: &[f32], weights: &[f32]) -> f64 {
        let mut found = self.derivatives();
        self.evaluate(scores, &mut found);
        dot(&found.losses, weights)
    }

    /// The constant scores of least loss.
    pub(crate) fn best_constant(&self, weights: &[f32]) -> Vec<f32> {
        let rows = || self.values.iter().zip(weights).map(|(&y, &w)| (f64::from(y), f64::from(w)));
        let total: f64 = rows().map(|(_, weight)| weight).sum();
        let sum: f64 = rows().map(|(y, weight)| y * weight).sum();
        let offsets = self.offsets.iter().zip(weights).map(|(&o, &w)| (f64::from(o), f64::from(w)));
        let score = match self.loss {
            Loss::Squared | Loss::Robust => sum / total,
            Loss::Gamma | Loss::Poisson => {
                (sum.max(1e-6) / offsets.map(|(o, weight)| weight * o.exp()).sum::<f64>()).ln()
            }
            Loss::Logistic => {
                let shift = offsets.map(|(o, weight)| weight * o).sum::<f64>() / total;
                ((sum + 0.5) / (total - sum + 0.5)).ln() - shift
            }
            Loss::Softmax(classes) => {
                let mut counts = vec![0.5; classes];
                rows().for_each(|(class, weight)| counts[class as usize] += weight);
                return counts.iter().map(|count| (count / total).ln() as f32).collect();
            }
        };
        vec![score as f32]
    }

    pub(crate) fn evaluate(&self, scores: &[f32], out: &mut Derivatives) {
        self.evaluate_on(Isa::best(), scores, out);
    }

    fn evaluate_on(&self, isa: Isa, scores: &[f32], out: &mut Derivatives) {
        match self.loss {
            Loss::Softmax(classes) => dispatch!(isa, s => self.softmax(s, classes, scores, out)),
            _ => dispatch!(isa, simd => self.of_one_score(simd, scores, out)),
        }
    }

    /// Each loss is zero at a perfect score, so that a relative gain has a meaning.
    #[inline(always)]
    fn of_one_score<S: Simd>(&self, simd: S, scores: &[f32], out: &mut Derivatives) {
        let one = Lanes::splat(simd, 1.0);
        for at in (0..self.stride()).step_by(Lanes::<S>::WIDTH) {
            let y = Lanes::load(simd, &self.values, at);
            let score = Lanes::load(simd, scores, at) + Lanes::load(simd, &self.offsets, at);
            let (loss, gradient, curvature) = match self.loss {
                Loss::Robust => {
                    let exact = Lanes::load(simd, &self.exact, at);
                    let z = (y - score) / ROBUST_SCALE;
                    let (below, softplus) = logistic(z);
                    let loss = softplus * (exact + 1.0) - exact * (z + 4f32.ln());
                    // The curvature is an upper bound, since the true one vanishes in the tails.
                    let gradient = (exact - below * (exact + 1.0)) * (2.0 * ROBUST_SCALE);
                    (loss * (2.0 * ROBUST_SCALE * ROBUST_SCALE), gradient, one)
                }
                Loss::Gamma => {
                    let ratio = (y * (score * -1.0).min(30.0).exp()).max(1e-12);
                    // The mean of the observed and the expected curvature keeps steps under 2.
                    (ratio - ratio.ln() - 1.0, one - ratio, (ratio + 1.0) * 0.5)
                }
                Loss::Poisson => {
                    let mean = score.min(40.0).exp();
                    (mean - y + y * (y.max(1e-12).ln() - score), mean - y, (mean + y) * 0.5)
                }
                Loss::Logistic => {
                    let (chance, softplus) = logistic(score);
                    (softplus - y * score, chance - y, (chance * (one - chance)).max(1e-6))
                }
                Loss::Squared | Loss::Softmax(_) => {
                    ((score - y) * (score - y) * 0.5, score - y, one)
                }
            };
            loss.store(&mut out.losses, at);
            gradient.store(&mut out.gradients, at);
            curvature.store(&mut out.curvatures, at);
        }
    }

    #[inline(always)]
    fn softmax<S: Simd>(&self, simd: S, classes: usize, scores: &[f32], out: &mut Derivatives) {
        let (stride, one) = (self.stride(), Lanes::splat(simd, 1.0));
        // All the scores step at once, which the diagonal of the curvature does not allow for.
        let damping = classes as f32 / (classes - 1) as f32;
        for at in (0..stride).step_by(Lanes::<S>::WIDTH) {
            let (class, mut top) = (Lanes::load(simd, &self.values, at), one * f32::MIN);
            for k in 0..classes {
                top = top.max(Lanes::load(simd, scores, k * stride + at));
            }
            let mut sum = one * 0.0;
            for k in 0..classes {
                let power = (Lanes::load(simd, scores, k * stride + at) - top).exp();
                power.store(&mut out.gradients, k * stride + at);
                sum += power;
            }
            let mut loss = sum.ln() + top;
            for k in 0..classes {
                let place = k * stride + at;
                let chance = Lanes::load(simd, &out.gradients, place) / sum;
                let is_class = (one - (class - k as f32).abs()).max(0.0);
                loss = loss - is_class * Lanes::load(simd, scores, place);
                (chance - is_class).store(&mut out.gradients, place);
                (chance * (one - chance) * damping).max(1e-6).store(&mut out.curvatures, place);
            }
            loss.store(&mut out.losses, at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradients_match_finite_differences_on_every_instruction_set() {
        let losses = [Loss::Squared, Loss::Robust, Loss::Gamma, Loss::Poisson, Loss::Logistic];
        for (loss, isa) in (losses.into_iter().chain([Loss::Softmax(3)]))
            .flat_map(|loss| Isa::supported().into_iter().map(move |isa| (loss, isa)))
        {
            let unit = if loss == Loss::Logistic { 0.5 } else { 1.0 };
            let least = f32::from(loss == Loss::Gamma);
            let targets = Targets {
                loss,
                values: (0..32).map(|i| least + unit * (i % 3) as f32).collect(),
                exact: (0..32).map(|i| (i % 2) as f32).collect(),
                offsets: (0..32).map(|i| 0.01 * i as f32).collect(),
            };
            let at = |output: usize, step: f32| {
                let score = |i: usize| (i as f32).sin() + if i / 32 == output { step } else { 0.0 };
                let scores: Vec<f32> = (0..32 * loss.outputs()).map(score).collect();
                let mut found = targets.derivatives();
                targets.evaluate_on(isa, &scores, &mut found);
                found
            };
            for output in 0..loss.outputs() {
                let [low, middle, high] = [-0.01, 0.0, 0.01].map(|step| at(output, step));
                for row in 0..32 {
                    let slope = (high.losses[row] - low.losses[row]) / 0.02;
                    let gradient = middle.gradients[32 * output + row];
                    assert!((slope - gradient).abs() < 1e-3, "{loss:?}: {slope} and {gradient}");
                }
            }
        }
    }
}
