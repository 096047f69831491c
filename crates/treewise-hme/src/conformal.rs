//! Intervals, and their calibration by split conformal prediction.

use rand::seq::SliceRandom;
use treewise_core::internal::Run;

use crate::error::require;
use crate::{Hme, HmeConfig, HmeError, Matrix, Observations, Predictive};

/// Quantiles further out than this are lost in rounding.
const LEAST_TAIL: f64 = 1e-10;

impl HmeConfig {
    pub(crate) fn fit_calibrated(
        &self,
        data: Observations<'_>,
        share: f64,
    ) -> Result<Hme, HmeError> {
        self.check()?;
        data.check(
            (data.inputs.x.columns(), data.targets.columns()),
            (self.family, 0),
            [self.takes_gaps; 2],
        )?;
        let mut rows: Vec<usize> = (0..data.rows()).filter(|&row| data.weight(row) > 0.0).collect();
        let mut rng = Run::start(&self.effort.control, |run| Ok::<_, HmeError>(run.rng(u64::MAX)))?;
        let count = (share * rows.len() as f64).ceil() as usize;
        let held_out = &*rows.partial_shuffle(&mut rng, count).0;
        let mut weights: Vec<f64> = (0..data.rows()).map(|row| data.given_weight(row)).collect();
        held_out.iter().for_each(|&row| weights[row] = 0.0);
        let model = Self { calibration_share: None, ..self.clone() }.fit(data.weights(&weights))?;
        model.calibrated_on(data, held_out)
    }
}

impl Hme {
    /// The model with its intervals calibrated on `data`, which the fit must not have seen. Each
    /// row counts once, whatever its weight.
    ///
    /// A row's score is the model's probability of a target at least as far out, on its own side.
    /// If new rows are exchangeable with these, intervals cover at least as often as they claim,
    /// however wrong the model is.
    pub fn calibrated(&self, data: Observations<'_>) -> Result<Self, HmeError> {
        self.calibrated_on(data, &(0..data.rows()).collect::<Vec<_>>())
    }

    fn calibrated_on(&self, data: Observations<'_>, rows: &[usize]) -> Result<Self, HmeError> {
        self.check(data)?;
        let tails =
            self.predict(data.inputs)?.map_blends(1, |(row, target), axis, blend, out| {
                let y = axis.standardise(data.targets.get(row, target));
                let before = if blend.is_discrete() { y - 1.0 } else { y };
                out[0] = blend.cdf(y).min(1.0 - blend.cdf(before)).clamp(0.0, 0.5);
            })?;
        let sorted = |target| {
            let known = rows.iter().filter(|&&row| !data.targets.get(row, target).is_nan());
            let mut tails: Vec<f64> = known.map(|&row| tails[(row, target)]).collect();
            tails.sort_by(f64::total_cmp);
            tails
        };
        Ok(Self { calibration: (0..self.targets()).map(sorted).collect(), ..self.clone() })
    }

    /// Whether its intervals are calibrated.
    pub fn is_calibrated(&self) -> bool {
        !self.calibration.is_empty()
    }
}

impl Predictive<'_> {
    /// The lower and the upper end of the central interval with this `coverage`, for each target
    /// in turn. They are infinite if the calibration's rows were too few, or too far out, to say.
    pub fn intervals(&self, coverage: f64) -> Result<Matrix, HmeError> {
        require(coverage > 0.0 && coverage < 1.0, "the coverage must be between 0 and 1")?;
        let tail = |target: usize| match self.model.calibration.get(target) {
            Some(tails) => {
                let misses = ((tails.len() + 1) as f64 * (1.0 - coverage) + 1e-9) as usize;
                misses
                    .min(tails.len())
                    .checked_sub(1)
                    .map_or(0.0, |rank| tails[rank] * (1.0 - 1e-9))
            }
            None => (0.5 * (1.0 - coverage)).max(LEAST_TAIL),
        };
        self.map_blends(2, |(_, target), axis, blend, out| {
            let ends = match tail(target) {
                tail if tail >= LEAST_TAIL => {
                    [tail, 1.0 - tail].map(blend.quantiles()).map(|own| axis.restore(own))
                }
                _ => [f64::NEG_INFINITY, f64::INFINITY],
            };
            out.copy_from_slice(&ends);
        })
    }
}
