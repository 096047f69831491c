//! Families in which the target, or its logarithm, is the linear predictor plus a scale times a
//! standard error. Their censored rows have a closed form.

use std::f64::consts::TAU;
use std::marker::PhantomData;

use rand::RngExt;
use rand_distr::StandardNormal;
use treewise_core::internal::Rng;

use crate::family::description::ExpertOptions;
use crate::family::newton::{Coupling, Density, Derivatives, Point, newton_expert};
use crate::family::normals::log_survival_and_hazard;
use crate::nodes::traits::Expert;

/// A logarithm that is concave in the standard error z.
#[derive(Clone, Copy)]
pub(super) struct Concave {
    pub(super) value: f64,
    /// Minus its first derivative, and minus its second.
    pub(super) decline: f64,
    pub(super) curvature: f64,
}

/// The distribution of the standard error.
pub(super) trait StandardError: Copy + Send + Sync + 'static {
    fn log_density(z: f64) -> Concave;

    fn log_survival(z: f64) -> Concave;

    /// The mean of exp(`scale` z).
    fn exponential_mean(scale: f64) -> f64;

    fn draw(rng: &mut Rng) -> f64;
}

#[derive(Clone, Copy)]
pub(super) struct Normal;

impl StandardError for Normal {
    #[inline(always)]
    fn log_density(z: f64) -> Concave {
        Concave { value: -0.5 * (z * z + TAU.ln()), decline: z, curvature: 1.0 }
    }

    #[inline(always)]
    fn log_survival(z: f64) -> Concave {
        let (value, hazard) = log_survival_and_hazard(z);
        Concave { value, decline: hazard, curvature: (hazard * (hazard - z)).clamp(0.0, 1.0) }
    }

    fn exponential_mean(scale: f64) -> f64 {
        (0.5 * scale * scale).exp()
    }

    fn draw(rng: &mut Rng) -> f64 {
        rng.sample(StandardNormal)
    }
}

/// The expert for the error `E`, of the target's logarithm if `IS_LOGGED`.
pub(super) fn location_scale_expert<E: StandardError, const IS_LOGGED: bool>(
    options: ExpertOptions<'_>,
) -> Box<dyn Expert> {
    match options.is_censored {
        true => newton_expert::<LocationScale<E, IS_LOGGED, true>>(options),
        false => newton_expert::<LocationScale<E, IS_LOGGED, false>>(options),
    }
}

#[derive(Clone, Copy)]
struct LocationScale<E, const IS_LOGGED: bool, const IS_CENSORED: bool> {
    scale: f64,
    inverse_scale: f64,
    log_scale: f64,
    error: PhantomData<E>,
}

impl<E: StandardError, const IS_LOGGED: bool, const IS_CENSORED: bool>
    LocationScale<E, IS_LOGGED, IS_CENSORED>
{
    /// The standard error, its log density or log survival, and 1 unless the row is censored.
    #[inline(always)]
    fn at(self, point: Point) -> (f64, Concave, f64) {
        let response = if IS_LOGGED { point.target_term } else { point.target };
        let z = (response - point.predictor) * self.inverse_scale;
        let exact = E::log_density(z);
        if !IS_CENSORED {
            return (z, exact, 1.0);
        }
        let bound = E::log_survival(z);
        (z, if point.cases > 0.0 { exact } else { bound }, point.cases)
    }
}

impl<E: StandardError, const IS_LOGGED: bool, const IS_CENSORED: bool> Density
    for LocationScale<E, IS_LOGGED, IS_CENSORED>
{
    const NOISE: usize = 1;
    const COUPLING: Coupling = Coupling::LocationScale;
    const CENSORS_ITSELF: bool = true;

    fn new([scale, _]: [f64; 2]) -> Self {
        Self { scale, inverse_scale: scale.recip(), log_scale: scale.ln(), error: PhantomData }
    }

    #[inline(always)]
    fn log_density(self, point: Point) -> f64 {
        let (_, log, events) = self.at(point);
        log.value - events * (self.log_scale + if IS_LOGGED { point.target_term } else { 0.0 })
    }

    /// The curvature is that in location / scale and 1 / scale, where the log density is concave.
    #[inline(always)]
    fn derivatives(self, point: Point) -> Derivatives {
        let (z, log, events) = self.at(point);
        Derivatives {
            score: log.decline * self.inverse_scale,
            curvature: log.curvature * self.inverse_scale * self.inverse_scale,
            noise_scores: [log.decline * z - events, 0.0],
            noise_curvature: [log.curvature * z * z + events, 0.0, 0.0],
            cross_curvature: log.curvature * z * self.inverse_scale,
        }
    }

    fn mean_factor(self) -> f64 {
        if IS_LOGGED { E::exponential_mean(self.scale).min(1e100) } else { 1.0 }
    }

    fn draw(self, mean: f64, rng: &mut Rng) -> f64 {
        let error = self.scale * E::draw(rng);
        match IS_LOGGED {
            true => (mean / self.mean_factor() * error.exp()).clamp(f64::MIN_POSITIVE, 1e300),
            false => mean + error,
        }
    }
}
