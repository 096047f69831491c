//! A density that adapts to each source: a mixture of Student's t with seven degrees of freedom.
//!
//! AMICA (Palmer et al. 2008) mixes generalised Gaussians. These terms take as many shapes, and each
//! costs one division where a generalised Gaussian costs a logarithm and two exponentials.

use std::f64::consts::PI;

use treewise_linalg::internal::{
    Isa, Lanes, Signals, Simd, add_scaled, cholesky_inverse, dispatch, map_indices,
};

use super::curvature::InverseHessian;
use super::objective::{Pass, SourceModel};
use crate::Matrix;
use crate::white::{components_of, spread_rows};

pub(crate) const TERMS: usize = 4;
/// Each term has a score for its share, a centre, and the logarithm of its inverse width.
pub(crate) const PARAMETERS: usize = 3 * TERMS;
/// A term is `PEAK` over (1 + z²) to this power.
const POWER: i32 = 4;
const PEAK: f64 = 16.0 / (5.0 * PI);
/// The derivative of minus a term's logarithm is this times z / (1 + z²).
const PULL: f64 = 2.0 * POWER as f64;
#[cfg(feature = "refine")]
const FREEDOM: f64 = PULL - 1.0;
/// The cost of a term's squared inverse width, so that none closes on a repeated value.
const SPIKE_COST: f64 = 1e-7;
/// The precision of the scores and of the logarithms, which keeps idle terms from drifting off.
const RIDGE: f64 = 0.05;
/// The rows from which the first densities are guessed.
const GUESS_ROWS: usize = 2048;

/// One source's mixture, ready to evaluate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Mixture {
    pub(crate) shares: [f64; TERMS],
    pub(crate) centres: [f64; TERMS],
    pub(crate) inverse_widths: [f64; TERMS],
}

impl Mixture {
    pub(crate) fn new(parameters: &[f64]) -> Self {
        let term = |k: usize| &parameters[3 * k..];
        let top = (0..TERMS).map(|k| term(k)[0]).fold(f64::MIN, f64::max);
        let masses: [f64; TERMS] = std::array::from_fn(|k| (term(k)[0] - top).exp());
        Self {
            shares: masses.map(|mass| mass / masses.iter().sum::<f64>()),
            centres: std::array::from_fn(|k| term(k)[1]),
            inverse_widths: std::array::from_fn(|k| term(k)[2].exp()),
        }
    }

    /// The log density at `value`, which must be under 1e120.
    #[cfg(any(test, feature = "refine"))]
    pub(crate) fn log_density(&self, value: f64) -> f64 {
        let squares: [f64; TERMS] = std::array::from_fn(|k| {
            1.0 + ((value - self.centres[k]) * self.inverse_widths[k]).powi(2)
        });
        let least = squares.into_iter().fold(f64::MAX, f64::min);
        let term =
            |k: usize| self.shares[k] * self.inverse_widths[k] * (least / squares[k]).powi(POWER);
        (PEAK * (0..TERMS).map(term).sum::<f64>()).ln() - f64::from(POWER) * least.ln()
    }

    /// Draws one value.
    #[cfg(feature = "refine")]
    pub(crate) fn draw(&self, rng: &mut treewise_core::internal::Rng) -> f64 {
        use rand::RngExt;
        let mut left = rng.random::<f64>();
        let is_reached = |share: &f64| {
            left -= share;
            left < 0.0
        };
        let k = self.shares.iter().position(is_reached).unwrap_or(0);
        let t = rng.sample(rand_distr::StudentT::new(FREEDOM).expect("the freedom is above zero"));
        self.centres[k] + t / (FREEDOM.sqrt() * self.inverse_widths[k])
    }

    /// The Fisher information of the parameters, by quadrature over each term. It is damped, since
    /// terms that overlap can trade their roles at almost no cost.
    fn information(&self) -> Matrix {
        const POINTS: usize = 16;
        // The damping is this share of what each term would have alone. Terms with almost no rows
        // are damped as if they had some, or their long steps would cut every other step short.
        const DAMPING: f64 = 0.005;
        const LEAST_SHARE: f64 = 0.3;
        let Self { shares, centres, inverse_widths } = self;
        let mut information = Matrix::zeros(PARAMETERS, PARAMETERS);
        for (source, point) in (0..TERMS).flat_map(|k| (0..POINTS).map(move |point| (k, point))) {
            // With z = tan θ, a term's density is a power of cos θ.
            let angle = PI * ((point as f64 + 0.5) / POINTS as f64 - 0.5);
            let mass = shares[source] * PEAK * angle.cos().powi(2 * POWER - 2) * PI / POINTS as f64;
            let value = centres[source] + angle.tan() / inverse_widths[source];
            let z: [f64; TERMS] = std::array::from_fn(|k| (value - centres[k]) * inverse_widths[k]);
            let terms: [f64; TERMS] = std::array::from_fn(|k| {
                shares[k] * inverse_widths[k] / (1.0 + z[k] * z[k]).powi(POWER)
            });
            let scores: [[f64; 3]; TERMS] = std::array::from_fn(|k| {
                let posterior = terms[k] / terms.iter().sum::<f64>();
                let pull = PULL * posterior * z[k] / (1.0 + z[k] * z[k]);
                [posterior - shares[k], pull * inverse_widths[k], posterior - pull * z[k]]
            });
            for (k, score) in scores.as_flattened().iter().enumerate() {
                add_scaled(information.row_mut(k), mass * score, scores.as_flattened());
            }
        }
        for k in 0..PARAMETERS {
            let alone = [1.0, 5.6 * inverse_widths[k / 3].powi(2) + 2.0, 1.4][k % 3];
            information[(k, k)] += DAMPING * alone * (shares[k / 3] + LEAST_SHARE);
        }
        information
    }

    /// Adds the log density of each of `values` to `logs`, sets `scores` to the weighted derivatives
    /// in the values, and adds those in the parameters to `gradient`.
    pub(crate) fn add_signal(
        &self,
        values: &[f32],
        weights: &[f32],
        logs: &mut [f32],
        scores: &mut [f32],
        gradient: &mut [f64],
    ) {
        let sums = dispatch!(Isa::best(), simd => self.sums(simd, values, weights, logs, scores));
        let total: f64 = sums.iter().map(|sums| sums[0]).sum();
        for (k, (out, [posterior, first, second])) in gradient.chunks_mut(3).zip(sums).enumerate() {
            out[0] += posterior - total * self.shares[k];
            out[1] += PULL * self.inverse_widths[k] * first;
            out[2] += posterior - PULL * second;
        }
    }

    /// For each term: the weighted sums of its posterior, and of that times z / (1 + z²) and z² / (1 + z²).
    #[inline(always)]
    fn sums<S: Simd>(
        &self,
        simd: S,
        values: &[f32],
        weights: &[f32],
        logs: &mut [f32],
        scores: &mut [f32],
    ) -> [[f64; 3]; TERMS] {
        let zero = Lanes::splat(simd, 0.0);
        let [mut slopes, mut offsets, mut heights] = [[zero; TERMS]; 3];
        for k in 0..TERMS {
            let slope = self.inverse_widths[k];
            slopes[k] = Lanes::splat(simd, slope as f32);
            offsets[k] = Lanes::splat(simd, (-slope * self.centres[k]) as f32);
            heights[k] = Lanes::splat(simd, (PEAK * self.shares[k] * slope) as f32);
        }
        let mut sums = [[zero; 3]; TERMS];
        for at in (0..values.len()).step_by(Lanes::<S>::WIDTH) {
            let value = Lanes::load(simd, values, at);
            let [mut z, mut pulls, mut terms] = [[zero; TERMS]; 3];
            // The floor keeps the logarithm finite, thousands of widths out.
            let mut density = Lanes::splat(simd, 1e-35);
            for k in 0..TERMS {
                z[k] = value.mul_add(slopes[k], offsets[k]);
                let reciprocal = z[k].mul_add(z[k], 1.0).recip();
                let square = reciprocal * reciprocal;
                (pulls[k], terms[k]) = (z[k] * reciprocal, heights[k] * square * square);
                density += terms[k];
            }
            (Lanes::load(simd, logs, at) + density.ln()).store(logs, at);
            let (scale, mut score) = (Lanes::load(simd, weights, at) / density, zero);
            for k in 0..TERMS {
                let posterior = terms[k] * scale;
                let pull = posterior * pulls[k];
                sums[k] =
                    [sums[k][0] + posterior, sums[k][1] + pull, pull.mul_add(z[k], sums[k][2])];
                score = pull.mul_add(slopes[k], score);
            }
            (score * -PULL as f32).store(scores, at);
        }
        let mut totals = [[0.0; 3]; TERMS];
        for k in 0..TERMS {
            totals[k] = [sums[k][0].sum(), sums[k][1].sum(), sums[k][2].sum()];
        }
        totals
    }
}

/// Independent components, each with a mixture of its own.
pub(crate) struct Adaptive {
    /// The components that it describes, in ascending order.
    pub(crate) components: Vec<usize>,
}

impl Adaptive {
    /// Describes all of `size` components.
    pub(crate) fn all(size: usize) -> Self {
        Self { components: (0..size).collect() }
    }

    /// Parameters that roughly suit the components `w` times `signals`: two terms on either side of
    /// the median, a narrow one and a wide one.
    pub(crate) fn guess(&self, signals: &Signals, w: &Matrix) -> Vec<f64> {
        let few = spread_components(signals, w);
        let of_component = |k: usize| {
            let mut values = few.get(self.components[k])[..few.samples()].to_vec();
            values.sort_unstable_by(f32::total_cmp);
            let quantile = |p: f64| f64::from(values[(p * values.len() as f64) as usize]);
            let [low, middle, high] = [0.25, 0.5, 0.75].map(quantile);
            let reach = (quantile(0.99) - quantile(0.01)).max(0.1);
            let bulk = (high - low).max(0.02 * reach);
            let term = |share: f64, centre, width: f64| [share.ln(), centre, -width.ln()];
            let sides = [low, high].map(|centre| term(1.0, centre, 1.1 * bulk));
            [sides[0], sides[1], term(1.0, middle, 0.8 * bulk), term(0.4, middle, 0.6 * reach)]
        };
        map_indices(self.components.len(), 8, of_component).concat().concat()
    }
}

/// The components `w` times `signals`, in a few rows that are spread over all.
pub(crate) fn spread_components(signals: &Signals, w: &Matrix) -> Signals {
    let rows = spread_rows(signals.samples(), GUESS_ROWS);
    components_of(&signals.select_samples(&rows), w)
}

impl SourceModel for Adaptive {
    fn add_block(&self, parameters: &[f64], pass: Pass<'_>) {
        let Pass { components, weights, logs, scores, gradient } = pass;
        let each = parameters.chunks(PARAMETERS).zip(gradient.chunks_mut(PARAMETERS));
        for (&u, (parameters, gradient)) in self.components.iter().zip(each) {
            let (values, scores) = (components.get(u), scores.get_mut(u));
            Mixture::new(parameters).add_signal(values, weights, logs, scores, gradient);
        }
    }

    fn penalty(&self, parameters: &[f64], rows: f64, gradient: &mut [f64]) -> f64 {
        let of_term = |(term, gradient): (&[f64], &mut [f64])| {
            let spike = SPIKE_COST * (2.0 * term[2]).exp();
            gradient.iter_mut().zip(term).for_each(|(entry, x)| *entry += RIDGE * x / rows);
            gradient[2] += 2.0 * spike;
            spike + 0.5 * RIDGE * term.iter().map(|x| x * x).sum::<f64>() / rows
        };
        parameters.chunks(3).zip(gradient.chunks_mut(3)).map(of_term).sum()
    }

    fn inverse_hessian(&self, parameters: &[f64]) -> Vec<InverseHessian> {
        let of_source = |parameters| {
            let information = Mixture::new(parameters).information();
            let inverse = cholesky_inverse(&information).map(|(inverse, _)| inverse);
            InverseHessian::Full(inverse.unwrap_or_else(|| Matrix::identity(PARAMETERS)))
        };
        parameters.chunks(PARAMETERS).map(of_source).collect()
    }

    fn has_scale(&self, u: usize) -> bool {
        self.components.binary_search(&u).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::super::objective::{assert_gradient, waves};
    use super::super::{Likelihood, Shrinkage, Unmixing};
    use super::*;

    fn parameters(sources: usize) -> Vec<f64> {
        (0..sources * PARAMETERS).map(|k| 0.6 * ((k * k) as f64).sin()).collect()
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let signals = waves(3);
        let w = Matrix::from_fn(3, 3, |u, v| f64::from(u == v) + 0.2 * ((u + 3 * v) as f64).cos());
        let mut likelihood = Likelihood::new(&signals, Adaptive::all(3), parameters(3)).mixed(w);
        let forward = Matrix::from_fn(3, 4, |u, v| ((1 + u + 2 * v) as f64).sin());
        let shrinkage = Some(Shrinkage { forward, strength: 0.1, corner: 0.5 });
        likelihood.release(Unmixing { shrinkage, ..Unmixing::free(3) });
        likelihood.weigh(|i| (i % 5) as f32);
        assert_gradient(&mut likelihood);
    }

    #[test]
    fn the_density_sums_to_one_and_the_kernel_agrees_with_it() {
        let (mixture, signals) = (Mixture::new(&parameters(1)), waves(1));
        let mass = (-40_000..40_000).map(|i| mixture.log_density(f64::from(i) * 1e-3).exp() * 1e-3);
        assert!((mass.sum::<f64>() - 1.0).abs() < 1e-8);
        let (values, weights) = (signals.get(0), vec![1.0; signals.padded()]);
        for isa in Isa::supported() {
            let [mut logs, mut scores] = [(); 2].map(|()| vec![0.0; values.len()]);
            dispatch!(isa, simd => mixture.sums(simd, values, &weights, &mut logs, &mut scores));
            for (&value, log) in values.iter().zip(logs) {
                assert!((f64::from(log) - mixture.log_density(value.into())).abs() < 1e-5);
            }
        }
    }
}
