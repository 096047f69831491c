//! Censored rows of a family whose survival function has no derivatives in closed form.

use crate::family::description::Link;
use crate::family::newton::{Density, Derivatives, Point};

/// The step of the central differences: in the logarithms of the noise's parameters, and in the
/// linear predictor as a share of the noise's width.
const STEP: f64 = 1e-4;

pub(super) fn log_survival(density: impl Density, point: Point) -> f64 {
    density.survival(point).max(1e-300).ln()
}

/// The log survival function of one expert, with its neighbours for central differences.
pub(super) struct Survival<D> {
    density: D,
    /// For each parameter of the noise, the density a step below and a step above.
    neighbours: [[D; 2]; 2],
    link: Link,
    predictor_step: f64,
}

impl<D: Density> Survival<D> {
    /// `width` is the typical size of the noise, on the scale of the linear predictor.
    pub(super) fn new(noise: [f64; 2], link: Link, width: f64) -> Self {
        let moved = |k: usize, step: f64| {
            let mut noise = noise;
            noise[k] *= step.exp();
            D::new(noise)
        };
        let neighbours = [0, 1].map(|k| [-STEP, STEP].map(|step| moved(k, step)));
        Self { density: D::new(noise), neighbours, link, predictor_step: STEP * width }
    }

    pub(super) fn derivatives(&self, point: Point) -> Derivatives {
        let centre = log_survival(self.density, point);
        let differences = |[below, above]: [f64; 2], step: f64| {
            (
                (above - below) / (2.0 * step),
                ((2.0 * centre - below - above) / (step * step)).max(0.0),
            )
        };
        let shifted = [-self.predictor_step, self.predictor_step].map(|step| {
            let predictor = point.predictor + step;
            log_survival(
                self.density,
                Point { predictor, mean: self.link.inverse(predictor), ..point },
            )
        });
        let (score, curvature) = differences(shifted, self.predictor_step);
        let mut all = Derivatives { score, curvature, ..Derivatives::default() };
        for (k, neighbours) in self.neighbours.iter().enumerate().take(D::NOISE) {
            (all.noise_scores[k], all.noise_curvature[2 * k]) =
                differences(neighbours.map(|density| log_survival(density, point)), STEP);
        }
        all
    }
}
