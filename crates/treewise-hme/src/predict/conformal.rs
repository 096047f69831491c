//! Intervals, and their calibration by split conformal prediction.

use treewise_linalg::Matrix;

use crate::data::error::{HmeError, require};
use crate::data::observations::Observations;
use crate::predict::model::Hme;
use crate::predict::predictive::Predictive;

/// Quantiles further out than this are lost in rounding.
const LEAST_TAIL: f64 = 1e-10;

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

    pub(crate) fn calibrated_on(
        &self,
        data: Observations<'_>,
        rows: &[usize],
    ) -> Result<Self, HmeError> {
        self.check(data)?;
        require(
            data.censored.is_none(),
            "intervals are calibrated on observed targets, so on no censored rows",
        )?;
        let tails =
            self.predict_in_turn(data)?.map_marginals(1, |row, target, axis, mixture, out| {
                let y = axis.standardise(data.targets.get(row, target));

                out[0] = mixture.cdf(y).min(1.0 - mixture.below(y)).clamp(0.0, 0.5);
            })?;
        let sorted = |target| {
            let known = rows.iter().filter(|&&row| !data.targets.get(row, target).is_nan());
            let mut tails: Vec<f64> = known.map(|&row| tails[(row, target)]).collect();
            tails.sort_unstable_by(f64::total_cmp);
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
    /// in turn. The ends are infinite if the calibration's rows were too few, or too far out, to
    /// say.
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
        self.map_marginals(2, |_, target, axis, mixture, out| {
            let tail = tail(target);
            if tail < LEAST_TAIL {
                return out.copy_from_slice(&[f64::NEG_INFINITY, f64::INFINITY]);
            }
            out.copy_from_slice(&[tail, 1.0 - tail]);
            mixture.quantiles(out);
            out.iter_mut().for_each(|end| *end = axis.restore(*end));
        })
    }
}
