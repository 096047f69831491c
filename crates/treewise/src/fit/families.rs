//! Each target's family, and the options that only some families can honour.

use treewise_hme::Family;
use treewise_prepare::{Classes, Design};

use crate::error::Error;
use crate::spec::internal::Stated;
use crate::spec::{Mention, Setting, Spec, SpecError};

type FamilyTest = fn(Family) -> bool;

/// The refusal of an option that applies only to the families for which `holds`.
fn only_for(setting: Setting, holds: FamilyTest) -> SpecError {
    let mention = |family: Family| Mention {
        setting: Setting::Family,
        value: Stated::Name(family.name().into()),
    };
    let needs = Family::ALL.iter().copied().filter(|&family| holds(family)).map(mention).collect();
    SpecError::Idle { option: setting.into(), needs }
}

fn conflict(first: Setting, second: Setting, reason: &'static str) -> SpecError {
    SpecError::Conflict { options: [first.into(), second.into()], reason }
}

impl Spec {
    /// The family of target number `target`, if the options settle it.
    fn stated_family(&self, target: usize) -> Option<Family> {
        let listed = self.families.as_ref().and_then(|all| all.get(target).copied());
        listed.or(self.family).or(self.trials.as_ref().map(|_| Family::Binomial))
    }

    /// How many classes each target has, as far as the options say.
    pub(super) fn stated_classes(&self) -> Vec<Classes> {
        let classes = |family: Family| match family.most_classes() {
            _ if !family.has_classes() => Classes::None,
            2 if self.trials.is_some() => Classes::None,
            2 => Classes::Two,
            _ => Classes::Any,
        };
        let targets = 0..self.target.as_ref().map_or(0, Vec::len);
        targets.map_while(|target| self.stated_family(target)).map(classes).collect()
    }

    /// The family of each of the targets of `design`.
    pub(super) fn families_for(&self, design: &Design) -> Result<Vec<Family>, Error> {
        let mut all = Vec::new();
        for (target, name) in design.targets().into_iter().enumerate() {
            let classes = design.classes_of(target);
            all.push(self.stated_family(target).unwrap_or(match classes.len() {
                0 => Family::Gaussian,
                2 => Family::Binomial,
                _ => Family::Multinomial,
            }));
            let has_words = classes.iter().any(|class| class.parse::<f64>().is_err());
            if all[target] == Family::Ordinal && classes.len() > 2 && has_words {
                return Err(Error::Unordered(name));
            }
        }
        self.check_families(design, &all)?;
        Ok(all)
    }

    fn check_families(&self, design: &Design, families: &[Family]) -> Result<(), SpecError> {
        let count = |holds: FamilyTest| families.iter().filter(|&&family| holds(family)).count();
        let demands: [(_, _, FamilyTest); 4] = [
            (Setting::Trials, self.trials.is_some(), |family| family == Family::Binomial),
            (Setting::Censored, self.censored.is_some(), Family::is_continuous),
            (Setting::ZeroInflated, self.zero_inflated, Family::takes_zeros),
            (Setting::SharedVariance, self.shared_variance, Family::has_noise),
        ];
        if let Some(&(setting, _, holds)) =
            demands.iter().find(|&&(_, is_set, holds)| is_set && count(holds) == 0)
        {
            return Err(only_for(setting, holds));
        }
        let has_classes = (0..families.len()).any(|target| !design.classes_of(target).is_empty());
        match () {
            () if self.censored.is_some() && count(Family::is_continuous) > 1 => Err(conflict(
                Setting::Censored,
                Setting::Target,
                "a flag can bound only one continuous target",
            )),
            () if self.zero_inflated && families.len() > 1 => Err(conflict(
                Setting::ZeroInflated,
                Setting::Target,
                "the expert of zeros takes only one target",
            )),
            () if self.calibrate.is_some() && has_classes => Err(conflict(
                Setting::Calibrate,
                Setting::Target,
                "classes have no intervals to calibrate",
            )),
            () => Ok(()),
        }
    }
}
