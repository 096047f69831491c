//! A random effect for each category of a column that has many.
//!
//! A tree can only part categories into a few sets, and has no bin for most of a thousand. An effect
//! that is shrunk by its rows serves them all.

use super::bins::Column;
use super::grow::Residuals;

/// A column of fewer categories than this is left to the trees.
pub(crate) const MANY_LEVELS: usize = 12;

/// What the categories of one column add to one score. The last is for gaps and unknown ones.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Effects {
    pub(crate) column: usize,
    pub(crate) output: usize,
    #[cfg_attr(feature = "serde", serde(with = "crate::packed"))]
    pub(crate) values: Vec<f32>,
}

/// Effects as they are being fitted.
pub(crate) struct EffectsFit {
    pub(crate) effects: Effects,
    /// The precision of their prior, in units of curvature.
    precision: f64,
    /// The gradient and the curvature of each category.
    sums: Vec<[f64; 2]>,
}

impl EffectsFit {
    pub(crate) fn new(column: usize, output: usize, levels: usize) -> Self {
        let effects = Effects { column, output, values: vec![0.0; levels + 1] };
        Self { effects, precision: 10.0, sums: vec![[0.0; 2]; levels + 1] }
    }

    /// Moves the effects a `share` of the way to their best values, and the `scores` with them.
    /// Returns the fall in the loss, on the scale of a split's gain.
    pub(crate) fn step(
        &mut self,
        column: &Column,
        residuals: Residuals<'_>,
        share: f64,
        scores: &mut [f32],
    ) -> f64 {
        let (values, known) = (&mut self.effects.values, column.levels);
        self.sums.fill([0.0; 2]);
        for (row, &code) in column.codes.iter().enumerate() {
            let (sums, weight) = (&mut self.sums[code as usize], residuals.weights[row]);
            sums[0] += f64::from(weight * residuals.gradients[row]);
            sums[1] += f64::from(weight * residuals.curvatures[row]);
        }
        let [_, squares, curvatures] = residuals.totals();
        // The trees keep the overall level, so the effects are measured from the mean gradient.
        let mean = self.sums.iter().map(|sums| sums[0]).sum::<f64>() / curvatures.max(1e-20);
        let best = |[gradient, curvature]: [f64; 2], value: f32, precision: f64| {
            (curvature * (f64::from(value) + mean) - gradient) / (curvature + precision)
        };
        // MacKay's (1992) update of the prior, towards the most evidence.
        for _ in 0..3 {
            let (mut freedom, mut size) = (0.0, 1e-30);
            for (&sums, &value) in self.sums[..known].iter().zip(values.iter()) {
                freedom += sums[1] / (sums[1] + self.precision);
                size += best(sums, value, self.precision).powi(2);
            }
            self.precision = (squares / curvatures.max(1e-20) * freedom / size).clamp(0.05, 1e7);
        }
        let mut gain = 0.0;
        for (sums, value) in self.sums[..known].iter_mut().zip(values.iter_mut()) {
            let step = (best(*sums, *value, self.precision) - f64::from(*value)).clamp(-4.0, 4.0);
            gain += sums[1] * step * step;
            sums[0] = share * step;
            *value += sums[0] as f32;
        }
        self.sums[known][0] = 0.0;
        for (score, &code) in scores.iter_mut().zip(&column.codes) {
            *score += self.sums[code as usize][0] as f32;
        }
        gain
    }
}
