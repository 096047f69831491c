//! Censored rows of a family whose survival function is a special function.
//!
//! Its derivatives in a location or a scale follow from the hazard. The others are differences.

use crate::family::description::{Link, NoiseParameter, NoiseRole};
use crate::family::newton::{Density, Derivatives, Point};

/// The step of the central differences, in the log odds or in the logarithm of a shape.
const STEP: f64 = 1e-4;

pub(super) fn log_survival(density: impl Density, point: Point) -> f64 {
    density.survival(point).max(1e-300).ln()
}

/// The log survival function of one expert.
pub(super) struct Survival<D> {
    density: D,
    /// For each parameter of the noise that is no scale, the density a step below and a step above.
    neighbours: [Option<[D; 2]>; 2],
    link: Link,
}

impl<D: Density> Survival<D> {
    pub(super) fn new(noise: [f64; 2], parameters: &[NoiseParameter], link: Link) -> Self {
        let moved = |k: usize, step: f64| {
            let mut noise = noise;
            noise[k] *= step.exp();
            D::new(noise)
        };
        let neighbours = [0, 1].map(|k| match (parameters.get(k)?.role, link) {
            (NoiseRole::Scale, Link::Identity) => None,
            _ => Some([-STEP, STEP].map(|step| moved(k, step))),
        });
        Self { density: D::new(noise), neighbours, link }
    }

    /// The derivatives at a `point` where the log survival function is `centre`.
    pub(super) fn derivatives(&self, point: Point, centre: f64) -> Derivatives {
        let differences = |[below, above]: [f64; 2]| {
            let curvature = (2.0 * centre - below - above) / (STEP * STEP);
            ((above - below) / (2.0 * STEP), curvature.max(0.0))
        };
        // The predictor shifts the target or its logarithm, so the score is the hazard of that.
        let of_shift = |log_slope: f64| {
            let hazard = (self.density.log_density(point) + log_slope - centre).exp();
            (hazard, (hazard * (hazard - self.density.derivatives(point).score)).max(0.0))
        };
        let (score, curvature) = match self.link {
            Link::Identity => of_shift(0.0),
            Link::Log => of_shift(point.target.max(f64::MIN_POSITIVE).ln()),
            Link::Logit => differences([-STEP, STEP].map(|step| {
                let (predictor, mean) =
                    (point.predictor + step, self.link.inverse(point.predictor + step));
                log_survival(self.density, Point { predictor, mean, ..point })
            })),
        };
        let mut all = Derivatives { score, curvature, ..Derivatives::default() };
        let residual = point.target - point.predictor;
        for (k, neighbours) in self.neighbours.iter().enumerate().take(D::NOISE) {
            (all.noise_scores[k], all.noise_curvature[2 * k]) = match neighbours {
                Some(pair) => differences(pair.map(|density| log_survival(density, point))),
                None => (residual * score, (residual * (score + residual * curvature)).max(0.0)),
            };
        }
        all
    }
}
