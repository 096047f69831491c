//! What a model assumes beyond one family and independent rows.

use crate::data::error::{HmeError, require};
use crate::data::observations::{Allowed, Expected, Observations};
use crate::family::description::{Description, Support};
use crate::family::{Demands, Family};

/// The structure of a model. The default is that of a plain mixture of experts.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default))]
pub(crate) struct Structure {
    /// The family of each of several targets that are independent given the expert. The list is
    /// empty for one target, and for several Gaussian ones.
    pub(crate) families: Vec<Family>,
    /// The number of classes of each of those.
    pub(crate) classes: Vec<usize>,
    pub(crate) has_trials: bool,
    pub(crate) is_censored: bool,
    pub(crate) has_subjects: bool,
    pub(crate) is_zero_inflated: bool,
    /// The inputs in which all the experts have the same slopes.
    pub(crate) shared_inputs: Vec<usize>,
    pub(crate) shares_noise: bool,
}

impl Structure {
    /// These options, with what `data` adds to them. Without a list of families, every target has
    /// `family`.
    pub(crate) fn of(&self, family: Family, data: &Observations<'_>) -> Result<Self, HmeError> {
        let count = data.targets.columns();
        require(
            self.families.is_empty() || self.families.len() == count,
            "give one family for all the targets, or one for each",
        )?;
        let mut families = self.families.clone();
        families.resize(count, family);
        if count == 1 || families.iter().all(|family| family.description().has_covariance()) {
            families.clear();
        }
        let structure = Self {
            classes: families.iter().map(|family| family.most_classes()).collect(),
            families,
            has_trials: data.inputs.trials.is_some(),
            is_censored: data.censored.is_some(),
            has_subjects: data.inputs.subjects.is_some(),
            ..self.clone()
        };
        structure.check(family, count).map(|()| structure)
    }

    pub(crate) fn is_separate(&self) -> bool {
        !self.families.is_empty()
    }

    /// Whether the experts have any parameter in common, besides a gate of zeros.
    pub(crate) fn is_sharing(&self) -> bool {
        self.shares_noise || !self.shared_inputs.is_empty()
    }

    /// The family of one `target`, in a model whose first target has `family`.
    pub(crate) fn family(&self, family: Family, target: usize) -> Family {
        self.families.get(target).copied().unwrap_or(family)
    }

    pub(crate) fn description(&self, family: Family, target: usize) -> &'static Description {
        let (has_trials, is_censored, is_separate) =
            (self.has_trials, self.is_censored, self.is_separate());
        self.family(family, target).meeting(Demands { has_trials, is_censored, is_separate })
    }

    /// Refuses what the families of so many `targets` cannot honour.
    pub(crate) fn check(&self, family: Family, targets: usize) -> Result<(), HmeError> {
        let count = |holds: fn(Family) -> bool| {
            (0..targets).filter(|&j| holds(self.family(family, j))).count()
        };
        let counts_successes = |j| self.description(family, j).support == Support::Successes;
        require(
            !self.has_trials || (0..targets).any(counts_successes),
            "trials need a target of the binomial family",
        )?;
        require(
            !self.is_censored || count(Family::is_continuous) == 1,
            "censoring needs exactly one target of a continuous family",
        )?;
        require(
            !self.is_zero_inflated || (targets == 1 && family.takes_zeros()),
            "zero inflation needs one target, of counts or of positive amounts",
        )?;
        require(
            !self.shares_noise || count(Family::has_noise) > 0,
            "this family's variance follows from its mean, so the experts have none to share",
        )
    }

    /// What one `target` may hold, if it has at most so many `classes`.
    pub(crate) fn allowed(&self, family: Family, target: usize, classes: usize) -> Allowed {
        let support = self.description(family, target).support;
        Allowed {
            family: self.family(family, target),
            support,
            classes,
            takes_zeros: self.is_zero_inflated,
        }
    }

    /// Checks the rows of a fit, before it has counted their columns or classes. Returns the
    /// structure that they give.
    pub(crate) fn check_rows(
        &self,
        family: Family,
        data: &Observations<'_>,
        takes_gaps: bool,
    ) -> Result<Self, HmeError> {
        let structure = self.of(family, data)?;
        let allowed = |j| structure.allowed(family, j, structure.family(family, j).most_classes());
        data.check(Expected {
            inputs: data.inputs.x.columns(),
            targets: (0..data.targets.columns()).map(allowed).collect(),
            takes_missing_inputs: takes_gaps,
            takes_missing_targets: takes_gaps,
        })?;
        Ok(structure)
    }
}
