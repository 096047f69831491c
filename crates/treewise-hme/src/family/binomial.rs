//! The binomial family for successes in a number of trials, with a logit link.

use rand::RngExt;
use statrs::function::factorial::ln_binomial;
use treewise_core::internal::Rng;
use treewise_linalg::internal::{larger, ln};

use crate::family::description::{Description, Functions, GlmErrors, Link, Noise, Support};
use crate::family::newton::{Density, Derivatives, Point, newton_expert};
use crate::family::special::beta_cdf;
use crate::nodes::marginal::Marginal;

/// A row's trials take the place of its noise in a [`Marginal`] and in a draw.
pub(super) static SUCCESSES: Description = Description {
    name: "binomial",
    title: "binomial",
    purpose: "Successes in a number of trials",
    support: Support::Successes,
    link: Link::Logit,
    noise: Noise::Parameters(&[]),
    resists_outliers: true,
    target_term: |successes, trials| ln_binomial(trials as u64, successes.min(trials) as u64),
    expert: newton_expert::<Binomial>,
    functions: Some(Functions {
        variance: |Marginal { mean, noise: [trials, _] }| mean * (1.0 - mean / trials.max(1.0)),
        cdf,
        quantiles: None,
    }),
    glm_errors: GlmErrors::Observed,
};

fn cdf(Marginal { mean, noise: [trials, _] }: Marginal, y: f64) -> f64 {
    match y.floor() {
        ..0.0 => 0.0,
        count if count >= trials => 1.0,
        count => beta_cdf(trials - count, count + 1.0, 1.0 - mean / trials),
    }
}

#[derive(Clone, Copy)]
struct Binomial {
    trials: f64,
}

impl Density for Binomial {
    const NOISE: usize = 0;

    fn new([trials, _]: [f64; 2]) -> Self {
        Self { trials }
    }

    #[inline(always)]
    fn log_density(self, Point { target, target_term, predictor, mean, cases }: Point) -> f64 {
        // ln(1 + exp(predictor)), from the likelier outcome, whose probability keeps its digits.
        let log_total = larger(predictor, 0.0) - ln(larger(mean, 1.0 - mean));
        target_term + target * predictor - cases * log_total
    }

    #[inline(always)]
    fn derivatives(self, Point { target, mean, cases, .. }: Point) -> Derivatives {
        Derivatives {
            score: target - cases * mean,
            curvature: cases * mean * (1.0 - mean),
            ..Derivatives::default()
        }
    }

    fn draw(self, mean: f64, rng: &mut Rng) -> f64 {
        let chance = (mean / self.trials.max(1.0)).clamp(0.0, 1.0);
        rand_distr::Binomial::new(self.trials as u64, chance)
            .map_or(0.0, |binomial| rng.sample(binomial) as f64)
    }
}
