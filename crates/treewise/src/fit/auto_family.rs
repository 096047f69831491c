//! Choosing each target's family: by its values, and among the families that can take those by the
//! likelihood of held-out rows.

use treewise_core::Control;
use treewise_core::internal::{Run, SortByNumber};
use treewise_hme::Family;
use treewise_linalg::internal::map_indices;
use treewise_prepare::Table;
use treewise_prepare::internal::Coding;

use super::family_trial::{Contender, Trial};
use super::options::listed;
use super::training::Training;
use super::{default, em};
use crate::error::Error;
use crate::model::{FamilyScore, ModelFile};
use crate::source::Source;
use crate::spec::{Counts, Spec};

/// A family with one more parameter, such as Student's beside the Gaussian, must gain so many nats
/// on all the held-out rows together. It would otherwise win half the ties.
const PARAMETER_COST: f64 = 2.0;
/// The sizes of the trials. A few experts let a family follow a mean that bends.
const TRIAL_SIZES: [usize; 2] = [1, 3];
/// With more indicators of categories than this, the default's trials read the categories' codes.
const MOST_INDICATORS: usize = 256;

/// The finite numbers in the column `name`, if it holds numbers.
fn numbers(table: &Table, name: &str) -> Result<Vec<f64>, Error> {
    let values = table.numbers(table.find(name)?).into_iter().flatten();
    Ok(values.filter(|value| value.is_finite()).collect())
}

/// A family that makes the target `name` one of classes, or of numbers, as its values suggest.
fn provisional_family(spec: &Spec, table: &Table, name: &str) -> Result<Family, Error> {
    let values = numbers(table, name)?;
    let other = values.iter().find(|&value| *value != values[0]);
    let has_two_values =
        other.is_some_and(|other| values.iter().all(|value| [&values[0], other].contains(&value)));
    Ok(match () {
        () if table.text(table.find(name)?).is_some() => Family::Multinomial,
        () if spec.trials.is_some() && values.iter().all(|&x| Family::Poisson.takes_number(x)) => {
            Family::Binomial
        }
        () if has_two_values && spec.difference.is_none() => Family::Binomial,
        () => Family::Gaussian,
    })
}

/// The families that can take all the `values` of a target, and honour the other options.
fn contenders(spec: &Spec, values: &[f64]) -> Vec<Contender> {
    let may_inflate = listed(&spec.target).len() == 1 && values.contains(&0.0);
    let is_possible = |&Contender { family, is_zero_inflated }: &Contender| {
        let is_taken =
            |&value: &f64| family.takes_number(value) || (is_zero_inflated && value == 0.0);
        let has_its_zeros = match is_zero_inflated {
            true => family.takes_zeros() && (may_inflate || spec.zero_inflated),
            false => !spec.zero_inflated,
        };
        has_its_zeros
            && (spec.censored.is_none() || family.is_continuous())
            && (!spec.shared_variance || family.has_noise())
            && values.iter().all(is_taken)
    };
    let forms =
        |&family| [false, true].map(|is_zero_inflated| Contender { family, is_zero_inflated });
    Family::ALL.iter().flat_map(forms).filter(is_possible).collect()
}

/// The scores of the families that target number `target` could have, the chosen one first.
fn compared(
    spec: &Spec,
    training: &Training<'_>,
    target: usize,
    run: Run<'_>,
) -> Result<Vec<FamilyScore>, Error> {
    let name = training.design.targets().swap_remove(target);
    let contenders = contenders(spec, &numbers(&training.table, &name)?);
    let is_one_expert =
        spec.experts == Some(Counts(vec![1])) || spec.depth == Some(Counts(vec![0]));
    let sizes = &TRIAL_SIZES[..if is_one_expert { 1 } else { TRIAL_SIZES.len() }];
    let trial = Trial::new(&training.rows, target, run.seed());
    let scores = map_indices(contenders.len() * sizes.len(), 1, |k| {
        run.check().ok()?;
        trial.score(contenders[k / sizes.len()], sizes[k % sizes.len()])
    });
    run.check()?;
    let score = |(contender, scores): (&Contender, &[Option<f64>])| FamilyScore {
        target: name.clone(),
        family: contender.family,
        zero_inflated: contender.is_zero_inflated,
        held_out_log_density: scores.iter().flatten().copied().reduce(f64::max),
    };
    let merit = |score: &FamilyScore| {
        let parameters = score.family.noise_parameter_count() + usize::from(score.zero_inflated);
        let cost = PARAMETER_COST * parameters as f64 / trial.rows() as f64;
        score.held_out_log_density.map_or(f64::MIN, |mean| mean - cost)
    };
    let mut scores = Vec::from_iter(contenders.iter().zip(scores.chunks(sizes.len())).map(score));
    scores.sort_falling(merit);
    Ok(scores)
}

/// Chooses the families, and fits all the rows with them.
pub(super) fn fit(spec: &Spec, source: Source<'_>, control: &Control) -> Result<ModelFile, Error> {
    let provisional = |name: &String| provisional_family(spec, &source.table, name);
    let mut families =
        listed(&spec.target).iter().map(provisional).collect::<Result<Vec<_>, _>>()?;
    let mut chosen = spec.clone().auto_family(false).families(families.clone());
    let coding = if chosen.is_default_prediction() { Coding::Codes } else { Coding::Strict };
    let (training, mut comparison) = (Training::coded(&chosen, source, coding)?, Vec::new());
    let has_few_codes = coding == Coding::Codes && training.plain_width() <= MOST_INDICATORS;
    let indicated =
        has_few_codes.then(|| training.recoded(&chosen, Coding::Indicators)).transpose()?;
    let tried = indicated.as_ref().unwrap_or(&training);
    for (j, (family, target)) in families.iter_mut().zip(training.design.targets()).enumerate() {
        if training.design.classes_of(j).len() == 2 {
            *family = Family::Binomial;
        }
        let mut scores = match family.has_classes() {
            true => Vec::new(),
            false => Run::start(control, |run| compared(spec, tried, j, run))?,
        };
        if scores.is_empty() {
            let (family, held_out_log_density) = (*family, None);
            scores.push(FamilyScore { target, family, zero_inflated: false, held_out_log_density });
        }
        *family = scores[0].family;
        chosen.zero_inflated |= scores[0].zero_inflated;
        comparison.extend(scores);
    }
    let fit = if coding == Coding::Codes { default::fit } else { em::fit };
    let mut file = fit(&chosen.families(families), &training, control)?;
    file.family_comparison = comparison;
    Ok(file)
}
