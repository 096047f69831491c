//! A start for wide separations: Picard's method on a contrast that sees skewness as well as tails.
//!
//! From a random rotation, tails alone need about as many rows as the square of the number of
//! components before they point to a source. Skewness needs far fewer.

use treewise_core::RunError;
use treewise_core::internal::map_items;
use treewise_linalg::internal::{
    BLOCK, Isa, Lanes, Lbfgs, Objective, Signals, Simd, add_inner_products, add_scaled, combine,
    dispatch, lanes_mut, ordered_sum, pairs, rotation, threaded_product,
};

use super::tanh::{GAUSSIAN_LOG_COSH, tanh};
use crate::Matrix;
use crate::iterations::Iterations;

/// With this weight, the mean of tanh varies by chance as much as that of ln cosh, in white Gaussian data.
const SKEW_WEIGHT: f64 = 0.48;
/// Keeps steps finite between two components that are both nearly Gaussian.
const LEAST_CURVATURE: f64 = 0.03;

/// Replaces each value by its tanh. Returns the sums of ln cosh, and of tanh to the powers 1 to 3.
#[inline(always)]
fn apply_tanh<S: Simd>(simd: S, values: &mut [f32]) -> [f64; 4] {
    let [mut log_cosh, mut first, mut second, mut third] = [Lanes::splat(simd, 0.0); 4];
    for value in lanes_mut(simd, values) {
        let y = Lanes::new(simd, *value);
        let tanh = tanh(simd, y);
        log_cosh += y.abs() - (tanh.abs() + 1.0).ln();
        (first, second, third) = (first + tanh, second + tanh * tanh, third + tanh * tanh * tanh);
        *value = tanh.raw;
    }
    [log_cosh.sum(), first.sum(), second.sum(), third.sum()]
}

/// One component's share of the loss, and the mean slope of its score.
struct Term {
    loss: f64,
    slope: f64,
}

/// Replaces a component's `signal` by its score, which is the loss's derivative in each sample.
fn score(signal: &mut [f32], samples: usize) -> Term {
    let (isa, mut means) = (Isa::best(), [0.0; 4]);
    for block in signal.chunks_mut(BLOCK) {
        let sums = dispatch!(isa, simd => apply_tanh(simd, block));
        add_scaled(&mut means, (samples as f64).recip(), &sums);
    }
    let [log_cosh, first, second, third] = means;
    let (tails, skew) = (log_cosh - GAUSSIAN_LOG_COSH, SKEW_WEIGHT * first);
    let distance = tails.hypot(skew).max(f64::MIN_POSITIVE);
    let (of_tails, of_skew) = (-tails / distance, -SKEW_WEIGHT * skew / distance);
    dispatch!(isa, _simd => for tanh in signal.iter_mut() {
        *tanh = of_tails as f32 * *tanh + of_skew as f32 * (1.0 - *tanh * *tanh);
    });
    Term { loss: -distance, slope: of_tails * (1.0 - second) - 2.0 * of_skew * (first - third) }
}

/// Minus the sum of the components' distances from the Gaussian, in the plane of E ln cosh y and E tanh y.
struct Loss<'a> {
    white: &'a Signals,
    scores: Signals,
    w: Matrix,
    probed: Matrix,
    /// Each component's curvature at the last probe.
    curvatures: Vec<f64>,
}

impl<'a> Loss<'a> {
    fn new(white: &'a Signals, w: Matrix) -> Self {
        let scores = Signals::zeros(white.count(), white.samples());
        Self { white, scores, probed: w.clone(), w, curvatures: Vec::new() }
    }
}

impl Objective for Loss<'_> {
    fn probe(&mut self, direction: &[f64], length: f64, gradient: &mut [f64]) -> f64 {
        let (isa, size, samples) = (Isa::best(), self.w.rows(), self.white.samples());
        let Some(turn) = rotation(size, direction, length) else { return f64::INFINITY };
        self.probed = threaded_product(&turn, &self.w);
        combine(isa, &self.probed, &Vec::from_iter(0..size), self.white, &mut self.scores);
        let terms = map_items(self.scores.iter_mut(), 1, |signal| score(signal, samples));
        let part = |rows: std::ops::Range<usize>| {
            let (scores, mut sums) = (self.scores.block(rows.clone()), Matrix::zeros(size, size));
            add_inner_products(isa, scores, self.white.block(rows), sums.as_mut_slice());
            sums
        };
        let with_white = ordered_sum(samples, 2 * BLOCK, part, |all, part| {
            add_scaled(all.as_mut_slice(), 1.0, part.as_slice());
        });
        let sums = threaded_product(&with_white, &self.probed.transpose());
        let cross = |u, v| sums[(u, v)] / samples as f64;
        gradient
            .iter_mut()
            .zip(pairs(size))
            .for_each(|(out, (u, v))| *out = cross(u, v) - cross(v, u));
        self.curvatures = (0..size).map(|u| (terms[u].slope - cross(u, u)).abs()).collect();
        terms.iter().map(|term| term.loss).sum()
    }

    fn accept(&mut self) {
        self.w.clone_from(&self.probed);
    }

    fn precondition(&self, vector: &mut [f64]) {
        for (entry, (u, v)) in vector.iter_mut().zip(pairs(self.w.rows())) {
            *entry /= (self.curvatures[u] + self.curvatures[v]).max(LEAST_CURVATURE);
        }
    }
}

/// Descends from the rotation `w` until no entry of the gradient exceeds the tolerance, or no step
/// lowers the loss.
pub(crate) fn skewed_picard(
    white: &Signals,
    w: Matrix,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    let mut loss = Loss::new(white, w);
    let mut lbfgs = Lbfgs::new(&mut loss, pairs(white.count()).count(), 0.5);
    while lbfgs.gradient().iter().any(|entry| entry.abs() >= tolerance) && iterations.may_step()? {
        let step = lbfgs.step(&mut loss);
        iterations.count_traced(lbfgs.value());
        if step.is_err() {
            break;
        }
    }
    Ok(loss.w)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use treewise_core::Control;
    use treewise_core::internal::{Run, random_stream};
    use treewise_linalg::internal::{map_to_signals, normalise, random_orthogonal, whiten};

    use super::*;

    /// Whitened sources that are in turn exponential, uniform and Laplace, and the whitening.
    fn sources(count: usize, samples: usize) -> (Signals, Matrix) {
        let mut rng = random_stream(0, 0);
        let x = Matrix::from_fn(samples, count, |_, u| {
            let [a, b] = [(); 2].map(|()| 1.0 - rng.random::<f64>());
            [-a.ln(), 12f64.sqrt() * a, (a / b).ln() / 2f64.sqrt()][u % 3]
        });
        let whitening = whiten(x.samples(), &[], None).unwrap();
        let forward = whitening.forward();
        (map_to_signals(x.samples(), whitening.mean(), forward), forward.clone())
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let (white, _) = sources(4, 1500);
        let mut loss = Loss::new(&white, random_orthogonal(4, &mut random_stream(1, 0)));
        let [mut gradient, mut spare] = [[0.0; 6]; 2];
        loss.probe(&spare, 0.0, &mut gradient);
        for (k, slope) in gradient.into_iter().enumerate() {
            let axis: [f64; 6] = std::array::from_fn(|j| f64::from(j == k));
            let change = loss.probe(&axis, 5e-3, &mut spare) - loss.probe(&axis, -5e-3, &mut spare);
            assert!((slope - change / 1e-2).abs() < 2e-4, "{k}: {slope} against {}", change / 1e-2);
        }
    }

    #[test]
    fn it_finds_skewed_light_and_heavy_sources() {
        let (white, forward) = sources(12, 6000);
        let start = random_orthogonal(12, &mut random_stream(1, 0));
        let control = Control::default();
        let descend = |run| skewed_picard(&white, start, 1e-3, &mut Iterations::new(run, 100));
        let mut w = &Run::start(&control, descend).unwrap() * &forward;
        w.as_mut_slice().chunks_mut(12).for_each(normalise);
        assert!((0..12).all(|u| w.row(u).iter().any(|entry| entry.abs() > 0.99)), "{w:?}");
    }
}
