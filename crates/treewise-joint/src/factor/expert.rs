//! One expert's distribution: Johnson's S_U, whose tails run from a Gaussian's to very heavy ones.
//!
//! For z = (y - mean) / scale, asinh(tail z) / tail is standard normal. Unlike Student's t, it gives the
//! probability of an interval in closed form, which rounded values need.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::function::erf::erfc;
use treewise_core::internal::Rng;

/// No expert is narrower than this, in standard units, so no density has a spike.
pub(crate) const LEAST_SCALE: f64 = 1e-3;
pub(crate) const LEAST_TAIL: f64 = 0.04;
/// A log scale or a log tail is held within this of zero.
pub(crate) const LOG_REACH: f64 = 12.0;
/// Beyond this normal score the tail's probability comes from its asymptote.
const FAR: f64 = 30.0;

/// The logarithm of the sum of the exponentials.
pub(crate) fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = logs.clone().fold(f64::MIN, f64::max);
    top + logs.map(|log| (log - top).exp()).sum::<f64>().ln()
}

/// ln P(Z > t), for a standard normal Z.
fn log_beyond(t: f64) -> f64 {
    match t < FAR {
        true => (0.5 * erfc(t * FRAC_1_SQRT_2)).ln(),
        false => -0.5 * (t * t + TAU.ln()) - t.ln(),
    }
}

/// One expert, at one value of the parents.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Expert {
    pub(crate) log_weight: f64,
    pub(crate) mean: f64,
    pub(crate) scale: f64,
    pub(crate) tail: f64,
}

impl Expert {
    /// A broad expert that every fitted mixture gives a little weight, whatever the parents. A gate that
    /// sends a new row to the wrong narrow expert then costs some nats, and not thousands.
    pub(crate) const BACKGROUND: Self = Self { log_weight: -8.0, mean: 0.0, scale: 1.0, tail: 1.0 };

    /// The log density of a mixture with the background, from that `without` it and the background's `own`.
    pub(crate) fn beside_background(without: f64, own: f64) -> f64 {
        let weight = Self::BACKGROUND.log_weight;
        log_sum([without + (-weight.exp()).ln_1p(), own + weight].into_iter())
    }

    /// The standard normal score of `y`.
    pub(crate) fn score(&self, y: f64) -> f64 {
        (self.tail * (y - self.mean) / self.scale).asinh() / self.tail
    }

    pub(crate) fn log_density(&self, y: f64) -> f64 {
        let stretched = self.tail * (y - self.mean) / self.scale;
        -0.5 * (self.score(y).powi(2) + TAU.ln()) - (self.scale * stretched.hypot(1.0)).ln()
    }

    /// The log probability of the interval from `low` to `high`.
    pub(crate) fn log_mass(&self, low: f64, high: f64) -> f64 {
        let (a, b) = (self.score(low), self.score(high));
        if b - a < 1e-4 {
            return self.log_density(low.midpoint(high)) + (high - low).max(1e-300).ln();
        }
        // Each tail is taken from its own side, where it has its digits.
        let (near, far) = if a + b > 0.0 { (a, b) } else { (-b, -a) };
        let (near, far) = (log_beyond(near), log_beyond(far));
        near + (-(far - near).exp_m1()).ln()
    }

    pub(crate) fn draw(&self, rng: &mut Rng) -> f64 {
        let score: f64 = rng.sample(StandardNormal);
        self.mean + self.scale * (self.tail * score).sinh() / self.tail
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_holds_the_integral_of_the_density() {
        for tail in [LEAST_TAIL, 0.5, 2.0] {
            let expert = Expert { log_weight: 0.0, mean: 0.3, scale: 0.7, tail };
            for (low, high) in [(-1.0, 2.0), (4.0, 4.5), (-9.0, -8.0), (40.0, 40.01)] {
                let step = (high - low) / 4000.0;
                let at = |k: i32| expert.log_density(low + (f64::from(k) + 0.5) * step);
                let sum = log_sum((0..4000).map(at)) + f64::ln(step);
                assert!((expert.log_mass(low, high) - sum).abs() < 2e-3, "{tail} {low}");
            }
            assert!(expert.log_mass(-1e30, 1e30).abs() < 1e-9);
        }
    }
}
