//! Student's t family: a linear regression whose noise has heavy tails.
//!
//! With z = (y - location) / scale and ν degrees of freedom, the density is proportional to
//! (1 + z² / ν)^(-(ν + 1) / 2).

use std::f64::consts::PI;

use rand::RngExt;
use statrs::function::beta::checked_beta_reg;
use statrs::function::gamma::ln_gamma;
use treewise_core::internal::Rng;
use treewise_linalg::internal::ln;

use crate::base::term::Term;
use crate::family::description::{
    Description, Functions, GlmErrors, Link, Noise, NoiseParameter, NoiseRole, Support, no_term,
};
use crate::family::newton::{Density, Derivatives, Point, newton_expert};
use crate::family::special::polygamma;
use crate::nodes::marginal::Marginal;

/// Past the upper end the family is Gaussian for all practical purposes.
const FREEDOM: NoiseRole = NoiseRole::Shape { start: 6.0, least: 0.5, most: 1000.0 };

pub(super) static STUDENT: Description = Description {
    name: "student",
    title: "Student t",
    purpose: "Real numbers with outliers or heavy tails",
    support: Support::Real,
    link: Link::Identity,
    noise: Noise::Parameters(&[
        NoiseParameter { term: Term::Parameter("scale"), role: NoiseRole::Scale },
        NoiseParameter { term: Term::Parameter("degrees of freedom"), role: FREEDOM },
    ]),
    resists_outliers: true,
    target_term: no_term,
    expert: newton_expert::<Student>,
    functions: Some(Functions { variance, cdf, quantiles: None }),
    glm_errors: GlmErrors::Observed,
};

fn variance(Marginal { noise: [scale, freedom], .. }: Marginal) -> f64 {
    if freedom > 2.0 { scale * scale * freedom / (freedom - 2.0) } else { f64::INFINITY }
}

fn cdf(Marginal { mean, noise: [scale, freedom] }: Marginal, y: f64) -> f64 {
    let square = ((y - mean) / scale).powi(2);
    // The probability of lying further out on either side. Each form keeps its digits in its range.
    let outside = match square < 1.0 {
        true => checked_beta_reg(0.5, 0.5 * freedom, square / (freedom + square))
            .map(|inside| 1.0 - inside),
        false if square > 1e12 * freedom => Ok(far_tails(freedom, freedom / square)),
        false => checked_beta_reg(0.5 * freedom, 0.5, freedom / (freedom + square)),
    };
    let tail = 0.5 * outside.unwrap_or(f64::NAN);
    if y < mean { tail } else { 1.0 - tail }
}

/// The first term of the incomplete beta function's series, for an `x` so small that the general
/// routine could round it to zero.
fn far_tails(freedom: f64, x: f64) -> f64 {
    let half = 0.5 * freedom;
    (half * x.ln() + ln_gamma(half + 0.5) - ln_gamma(half + 1.0) - ln_gamma(0.5)).exp()
}

#[derive(Clone, Copy)]
struct Student {
    scale: f64,
    inverse_scale: f64,
    freedom: f64,
    /// The log density at the location, and its derivative in the logarithm of `freedom`.
    log_peak: f64,
    peak_score: f64,
    /// The expected information in the logarithms of the scale and of `freedom`.
    information: [f64; 3],
}

impl Student {
    /// The residual in units of the scale, and ln(1 + z² / ν).
    #[inline(always)]
    fn residual(self, point: Point) -> (f64, f64) {
        let z = (point.target - point.predictor) * self.inverse_scale;
        (z, ln(1.0 + z * z * self.freedom.recip()))
    }
}

impl Density for Student {
    const NOISE: usize = 2;

    fn new([scale, freedom]: [f64; 2]) -> Self {
        let (half, above) = (0.5 * freedom, 0.5 * (freedom + 1.0));
        let product = (freedom + 1.0) * (freedom + 3.0);
        let (at_half, at_above) = (polygamma(half), polygamma(above));
        Self {
            scale,
            inverse_scale: scale.recip(),
            freedom,
            log_peak: ln_gamma(above) - ln_gamma(half) - 0.5 * (freedom * PI).ln() - scale.ln(),
            peak_score: half * (at_above.digamma - at_half.digamma) - 0.5,
            information: [
                2.0 * freedom / (freedom + 3.0),
                -2.0 * freedom / product,
                half * half * (at_half.trigamma - at_above.trigamma)
                    - half * (freedom + 5.0) / product,
            ],
        }
    }

    #[inline(always)]
    fn log_density(self, point: Point) -> f64 {
        self.log_peak - 0.5 * (self.freedom + 1.0) * self.residual(point).1
    }

    /// The curvature in the location is that of reweighted least squares, which never overshoots.
    #[inline(always)]
    fn derivatives(self, point: Point) -> Derivatives {
        let (z, log_ratio) = self.residual(point);
        let weight = (self.freedom + 1.0) / (self.freedom + z * z);
        let weighted_square = weight * z * z;
        Derivatives {
            score: weight * z * self.inverse_scale,
            curvature: weight * self.inverse_scale * self.inverse_scale,
            noise_scores: [
                weighted_square - 1.0,
                self.peak_score + 0.5 * (weighted_square - self.freedom * log_ratio),
            ],
            noise_curvature: self.information,
            cross_curvature: 0.0,
        }
    }

    fn survival(self, point: Point) -> f64 {
        // The density is symmetric, and a lower tail keeps its digits.
        cdf(Marginal { mean: point.target, noise: [self.scale, self.freedom] }, point.predictor)
    }

    fn draw(self, location: f64, rng: &mut Rng) -> f64 {
        let standard = rand_distr::StudentT::new(self.freedom).map_or(0.0, |t| rng.sample(t));
        location + self.scale * standard.clamp(-1e100, 1e100)
    }
}
