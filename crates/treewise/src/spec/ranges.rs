//! The values that each option takes.

use serde::Deserializer;
use treewise_rooms::internal::is_window;

use super::choices::Task;
use super::error::SpecError;
use super::settings::Setting::{self, *};
use super::settings::Spec;
use super::values::{self, Counts, MOST_COUNTS};

const SHARE: &str = "a number between 0 and 1";
const NOT_NEGATIVE: &str = "finite, and zero or more";
const POSITIVE: &str = "a finite number above 0";
const ONE_OR_MORE: &str = "a whole number, 1 or more";

fn is_share(share: f64) -> bool {
    share > 0.0 && share < 1.0
}

impl Spec {
    /// Sets an option from a value of any self-describing form, such as a Python object.
    #[doc(hidden)]
    pub fn with<'de>(
        mut self,
        setting: Setting,
        value: impl Deserializer<'de>,
    ) -> Result<Self, SpecError> {
        self.read(setting, value).map_err(|_| SpecError::invalid(setting, setting.wanted()))?;
        Ok(self)
    }

    pub(super) fn check_ranges(&self) -> Result<(), SpecError> {
        let share = |value: Option<f64>| (value.is_none_or(is_share), SHARE);
        let not_negative =
            |value: Option<f64>| (value.is_none_or(|x| (0.0..1e100).contains(&x)), NOT_NEGATIVE);
        let positive = |value: Option<f64>| (value.is_none_or(|x| x > 0.0 && x < 1e100), POSITIVE);
        let one_or_more = |count: Option<usize>| (count != Some(0), ONE_OR_MORE);
        let repeats = |count: Option<usize>| {
            (count.is_none_or(|n| (1..=10_000).contains(&n)), "a whole number from 1 to 10000")
        };
        let sizes = |counts: &Option<Counts>| {
            let is_sound = |Counts(counts): &Counts| (1..=MOST_COUNTS).contains(&counts.len());
            (counts.as_ref().is_none_or(is_sound), "a count, or a list of up to 1024")
        };
        let is_range = |counts: &Counts| counts.as_range().is_some();
        let has_targets = self.target.as_ref().is_some_and(|names| !names.is_empty());
        let is_rule = |rule| match rule {
            values::EarlyStopping::Folds(folds) => (2..=100).contains(&folds),
            values::EarlyStopping::HeldOut(share) => is_share(share),
        };
        let is_matrix = |rows: &Vec<Vec<f64>>| {
            rows.iter().all(|row| row.len() == rows[0].len() && row.iter().all(|x| x.is_finite()))
        };
        let has_one_depth = self.depth.as_ref().is_none_or(|depths| depths.0.len() == 1);
        let ranges = [
            (Target, (has_targets || self.task != Task::Prediction, "one column or more")),
            (Rate, positive(self.rate)),
            (HighPass, positive(self.high_pass)),
            (Holdout, share(self.holdout)),
            (Components, one_or_more(self.components)),
            (
                StartUnmixing,
                (self.start_unmixing.as_ref().is_none_or(is_matrix), "a matrix of finite numbers"),
            ),
            (EdgePenalty, (self.edge_penalty.is_none_or(f64::is_finite), "a finite number")),
            (Bandwidth, positive(self.bandwidth)),
            (CovarianceConstraint, positive(self.covariance_constraint)),
            (Width, positive(self.width)),
            (Lags, sizes(&self.lags)),
            (Groups, one_or_more(self.groups)),
            (Stability, repeats(self.stability)),
            (Window, (self.window.is_none_or(is_window), "a multiple of 4 from 64 to 65536")),
            (
                Gaussians,
                (self.gaussians.as_ref().is_none_or(is_range), "a count, or a range without gaps"),
            ),
            (Shrinkage, not_negative(self.shrinkage)),
            (Experts, sizes(&self.experts)),
            (Depth, sizes(&self.depth)),
            (Depth, (has_one_depth || self.task != Task::Density, "one count for a density")),
            (Branching, (self.branching.is_none_or(|children| children >= 2), "2 or more")),
            (
                EarlyStopping,
                (
                    self.early_stopping.is_none_or(is_rule),
                    "a share between 0 and 1, or from 2 to 100 folds",
                ),
            ),
            (Ridge, not_negative(self.ridge)),
            (GateUnits, one_or_more(self.gate_units)),
            (ExpertUnits, one_or_more(self.expert_units)),
            (Calibrate, share(self.calibrate)),
            (Passes, (self.passes.is_none_or(|n| (1..65_536).contains(&n)), "from 1 to 65535")),
            (Memory, (self.memory.is_none_or(|x| (10.0..1e100).contains(&x)), "10 rows or more")),
            (Subsample, (self.subsample.is_none_or(|rows| rows > 1), "a whole number above 1")),
            (Starts, repeats(self.starts)),
            (MaxIterations, one_or_more(self.max_iterations)),
            (Tolerance, not_negative(self.tolerance)),
        ];
        match ranges.into_iter().find(|(_, (holds, _))| !holds) {
            Some((setting, (_, wanted))) => Err(SpecError::invalid(setting, wanted)),
            None => Ok(()),
        }
    }
}
