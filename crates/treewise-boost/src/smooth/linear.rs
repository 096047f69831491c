//! A linear model under a ridge, for any loss.

use std::sync::OnceLock;

use treewise_core::internal::map_items;
use treewise_linalg::Matrix;
use treewise_linalg::internal::{self as linalg, Isa, Semidefinite, dispatch};

use crate::folds::Fold;
use crate::loss::{Derivatives, Targets, dot};

/// The ridges to try, in rows, until one predicts worse than the last.
const RIDGES: [f64; 6] = [1000.0, 200.0, 40.0, 5.0, 0.1, 1e-5];
const MOST_STEPS: usize = 12;
/// The most rows that the preconditioner is computed from.
const GRAM_ROWS: usize = 20_000;

/// An intercept and a slope for each feature, output by output.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Linear(#[cfg_attr(feature = "serde", serde(with = "crate::packed"))] Vec<f32>);

pub(super) fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    dispatch!(Isa::best(), _simd => {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value)
    });
}

impl Linear {
    fn new(coefficients: &[f64]) -> Self {
        Self(coefficients.iter().map(|&value| value as f32).collect())
    }

    pub(crate) fn parameter_count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_sound(&self, features: usize, outputs: usize) -> bool {
        self.0.len() == (1 + features) * outputs && crate::are_moderate(&self.0)
    }

    /// Sets `scores`, output by output.
    pub(crate) fn predict(&self, features: &[Vec<f32>], scores: &mut [f32]) {
        let rows = self.0.chunks_exact(1 + features.len());
        for (scores, row) in scores.chunks_exact_mut(scores.len() / rows.len()).zip(rows) {
            scores.fill(row[0]);
            features.iter().zip(&row[1..]).for_each(|(x, &slope)| add_scaled(scores, slope, x));
        }
    }
}

/// One fold's inner products of the features, and their factor under each ridge. Every loss shares
/// them, as the preconditioner of its steps.
pub(crate) struct Gram {
    products: Matrix,
    factors: [OnceLock<Semidefinite>; RIDGES.len()],
}

impl Gram {
    pub(crate) fn new(features: &[Vec<f32>], fold: &Fold) -> Self {
        let stride = fold.fitted.len().div_ceil(GRAM_ROWS).max(1);
        let rows: Vec<usize> =
            fold.fitted.iter().step_by(stride).map(|&row| row as usize).collect();
        let root = |&row: &usize| (f64::from(fold.fit_weights[row]) * stride as f64).sqrt();
        let roots: Vec<f64> = rows.iter().map(root).collect();
        let x = Matrix::from_fn(1 + features.len(), rows.len(), |j, i| match j {
            0 => roots[i],
            _ => roots[i] * f64::from(features[j - 1][rows[i]]),
        });
        Self { products: &x * &x.transpose(), factors: Default::default() }
    }

    fn factor(&self, ridge: usize) -> &Semidefinite {
        self.factors[ridge].get_or_init(|| {
            let mut products = self.products.clone();
            (1..products.rows()).for_each(|j| products[(j, j)] += RIDGES[ridge]);
            Semidefinite::new(products)
        })
    }
}

/// One fold's model as it is fitted.
struct FoldFit<'a> {
    features: &'a [Vec<f32>],
    targets: &'a Targets,
    fold: &'a Fold,
    coefficients: Vec<f64>,
    scores: Vec<f32>,
    derivatives: Derivatives,
    /// The mean curvature at the start, which turns a ridge in rows into a penalty.
    curvature: f64,
}

impl<'a> FoldFit<'a> {
    fn new(features: &'a [Vec<f32>], targets: &'a Targets, fold: &'a Fold) -> Self {
        let (start, weights) = (targets.best_constant(&fold.fit_weights), &fold.fit_weights);
        let (scores, mut derivatives) = (targets.repeated(&start), targets.derivatives());
        targets.evaluate(&scores, &mut derivatives);
        let sums = derivatives.curvatures.chunks_exact(weights.len()).map(|h| dot(h, weights));
        let total = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>().max(1e-9);
        let row = |&start: &f32| [start.into()].into_iter().chain(features.iter().map(|_| 0.0));
        let coefficients = start.iter().flat_map(row).collect();
        let curvature = sums.sum::<f64>() / total / start.len() as f64;
        Self { features, targets, fold, coefficients, scores, derivatives, curvature }
    }

    /// The sum of the squares of the slopes among some `coefficients`.
    fn slope_size(&self, coefficients: &[f64]) -> f64 {
        let rows = coefficients.chunks_exact(1 + self.features.len());
        rows.map(|row| linalg::dot(&row[1..], &row[1..])).sum()
    }

    fn objective(&self, penalty: f64) -> f64 {
        dot(&self.derivatives.losses, &self.fold.fit_weights)
            + 0.5 * penalty * self.slope_size(&self.coefficients)
    }

    fn gradient(&self, penalty: f64) -> Vec<f64> {
        let (weights, mut all) = (&self.fold.fit_weights, Vec::new());
        let rows = self.coefficients.chunks_exact(1 + self.features.len());
        for (gradients, row) in self.derivatives.gradients.chunks_exact(weights.len()).zip(rows) {
            let weighted: Vec<f32> = gradients.iter().zip(weights).map(|(g, w)| g * w).collect();
            all.push(dot(gradients, weights));
            let slopes = self.features.iter().zip(&row[1..]);
            all.extend(slopes.map(|(x, slope)| dot(&weighted, x) + penalty * slope));
        }
        all
    }

    /// Moves along a `direction`, in which the objective has this `slope`. Returns the fall.
    fn step(&mut self, direction: &[f64], slope: f64, penalty: f64) -> f64 {
        let (before, mut moves) = (self.objective(penalty), vec![0.0; self.scores.len()]);
        Linear::new(direction).predict(self.features, &mut moves);
        let weights = self.fold.fit_weights.iter().cycle();
        let weighted: Vec<f32> = moves.iter().zip(weights).map(|(d, w)| d * d * w).collect();
        let bend = dot(&weighted, &self.derivatives.curvatures);
        let mut length = -slope / (bend + penalty * self.slope_size(direction)).max(1e-300);
        let mut change = length;
        for halvings in 0..=6 {
            linalg::add_scaled(&mut self.coefficients, change, direction);
            add_scaled(&mut self.scores, change as f32, &moves);
            self.targets.evaluate(&self.scores, &mut self.derivatives);
            if self.objective(penalty) <= before {
                break;
            }
            change = if halvings < 5 { -length / 2.0 } else { -length };
            length += change;
        }
        before - self.objective(penalty)
    }

    /// Minimises by preconditioned conjugate gradients, and returns the held-out loss.
    fn descend(&mut self, gram: &Gram, ridge: usize) -> f64 {
        let (factor, penalty) = (gram.factor(ridge), RIDGES[ridge] * self.curvature);
        let mut direction = vec![0.0; self.coefficients.len()];
        let (mut earlier, mut size) = (direction.clone(), f64::INFINITY);
        for _ in 0..MOST_STEPS {
            let gradient = self.gradient(penalty);
            let mut newton = gradient.clone();
            newton.chunks_exact_mut(1 + self.features.len()).for_each(|row| factor.solve(row));
            let next = linalg::dot(&gradient, &newton);
            let kept = ((next - linalg::dot(&earlier, &newton)) / size).max(0.0);
            direction.iter_mut().zip(&newton).for_each(|(d, newton)| *d = kept * *d - newton);
            let slope = linalg::dot(&gradient, &direction);
            if !slope.is_normal()
                || self.step(&direction, slope, penalty) < 1e-4 * self.objective(penalty)
            {
                break;
            }
            (earlier, size) = (gradient, next);
        }
        dot(&self.derivatives.losses, &self.fold.score_weights)
    }
}

/// A model for each fold under the ridge that predicts best, each row's held-out scores, and that ridge.
pub(crate) fn fit(
    features: &[Vec<f32>],
    targets: &Targets,
    folds: &[Fold],
    grams: &[Gram],
) -> (Vec<Linear>, Vec<f32>, f64) {
    let mut fits: Vec<_> = folds.iter().map(|fold| FoldFit::new(features, targets, fold)).collect();
    let kept = |fits: &[FoldFit<'_>], ridge: usize| {
        let mut held_out = fits[0].scores.clone();
        for fit in fits {
            fit.fold.copy_held_out(&fit.scores, &mut held_out, targets.stride());
        }
        (fits.iter().map(|fit| Linear::new(&fit.coefficients)).collect(), held_out, RIDGES[ridge])
    };
    let (mut best, mut least) = (kept(&fits, 0), f64::MAX);
    for ridge in 0..RIDGES.len() {
        let each = map_items(fits.iter_mut().zip(grams), 1, |(fit, gram)| fit.descend(gram, ridge));
        let loss: f64 = each.iter().sum();
        if loss.is_nan() || loss > least {
            break;
        }
        (best, least) = (kept(&fits, ridge), loss);
    }
    best
}
