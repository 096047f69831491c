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

const SEVERAL_SIZES: &str = "given with several sizes to compare, such as 1..4";
const ONE_SIZE: &str = "given with one size";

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
        let are_states =
            |counts: &Counts| is_range(counts) && counts.0.iter().all(|n| (1..=16).contains(n));
        let has_targets = self.target.as_ref().is_some_and(|names| !names.is_empty());
        let is_rule = |rule| match rule {
            values::EarlyStopping::Folds(folds) => (2..=100).contains(&folds),
            values::EarlyStopping::HeldOut(share) => is_share(share),
        };
        let is_matrix = |rows: &Vec<Vec<f64>>| {
            rows.iter().all(|row| row.len() == rows[0].len() && row.iter().all(|x| x.is_finite()))
        };
        let has_one_depth = self.depth.as_ref().is_none_or(|depths| depths.0.len() == 1);
        let is_one_lag = |Counts(lags): &Counts| matches!(lags[..], [1..=1024]);
        let has_one_size =
            [&self.experts, &self.depth].into_iter().flatten().any(|sizes| sizes.0.len() == 1);
        let has_several_sizes =
            [&self.experts, &self.depth].into_iter().flatten().any(|sizes| sizes.0.len() > 1);
        let targets = self.target.as_ref().map_or(0, Vec::len);
        let ranges = [
            (Target, (has_targets || self.task != Task::Prediction, "one column or more")),
            (Rate, positive(self.rate)),
            (HighPass, positive(self.high_pass)),
            (LowPass, positive(self.low_pass)),
            (
                LowPass,
                (
                    self.low_pass.zip(self.high_pass).is_none_or(|(top, bottom)| top > bottom),
                    "above the high-pass filter's cutoff",
                ),
            ),
            (Notch, positive(self.notch)),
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
                RejectUnlikely,
                (
                    self.reject_unlikely.is_none_or(|x| (1.0..1e100).contains(&x)),
                    "a finite number, 1 or more",
                ),
            ),
            (
                States,
                (
                    self.states.as_ref().is_none_or(are_states),
                    "a count from 1 to 16, or a range of them without gaps",
                ),
            ),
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
            (Effort, (self.effort.is_none_or(|x| (0.1..=100.0).contains(&x)), "from 0.1 to 100")),
            (
                Lags,
                (
                    self.task != Task::Prediction || self.lags.as_ref().is_none_or(is_one_lag),
                    "one count from 1 to 1024",
                ),
            ),
            (
                Families,
                (
                    self.families.as_ref().is_none_or(|all| all.len() == targets),
                    "one for all the targets, or one for each",
                ),
            ),
            (
                Shared,
                (self.shared.as_ref().is_none_or(|names| !names.is_empty()), "one input or more"),
            ),
            (Bootstrap, repeats(self.bootstrap)),
            (Bootstrap, (self.bootstrap.is_none() || !has_one_size, SEVERAL_SIZES)),
            (Criterion, (self.criterion.is_none() || !has_one_size, SEVERAL_SIZES)),
            (StartModel, (self.start_model.is_none() || !has_several_sizes, ONE_SIZE)),
            (StartValues, (self.start_values.is_none() || !has_several_sizes, ONE_SIZE)),
            (
                StartValues,
                (self.start_values.iter().flatten().all(|x| x.is_finite()), "finite numbers"),
            ),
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
