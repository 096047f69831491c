//! Choosing among starts, and among sizes.

use treewise_core::internal::SortByNumber;
use treewise_linalg::internal::map_indices;

use crate::base::summary::{Optimum, Score};
use crate::data::error::HmeError;
use crate::engine::em::Em;
use crate::search::task::Task;

/// Starts whose objectives are this close found the same optimum: in nats, and in nats a row.
const AGREEMENT: f64 = 0.05;
const AGREEMENT_A_ROW: f64 = 2e-5;

/// The fit that won, and what it was compared with.
pub(crate) struct Chosen<'a> {
    pub(crate) em: Em<'a>,
    pub(crate) optima: Vec<Optimum>,
    pub(crate) sizes: Vec<Score>,
    /// Whether the search for a size ended at its own limit.
    pub(crate) is_at_size_limit: bool,
}

impl<'a> From<Em<'a>> for Chosen<'a> {
    fn from(em: Em<'a>) -> Self {
        Self { em, optima: Vec::new(), sizes: Vec::new(), is_at_size_limit: false }
    }
}

impl Chosen<'_> {
    /// Notes whether the fit has the `most` experts that a search tries.
    pub(crate) fn limited_to(self, most: usize) -> Self {
        Self { is_at_size_limit: self.em.tree.experts().count() >= most, ..self }
    }
}

/// Runs each of `starts`. A fit with a variance at its floor loses to any fit without.
pub(crate) fn best_start<'a>(
    task: &Task<'_>,
    starts: usize,
    fit: impl Fn(usize) -> Result<Em<'a>, HmeError> + Sync,
) -> Result<Chosen<'a>, HmeError> {
    let fit = |start| task.run.check().map_err(HmeError::from).and_then(|()| fit(start));
    let mut fits = map_indices(starts, 1, fit).into_iter().collect::<Result<Vec<_>, _>>()?;
    fits.retain(|em| em.objective().is_finite());
    // The objective breaks ties of merit.
    fits.sort_falling(Em::objective);
    fits.sort_falling(Em::merit);
    let (mut optima, slack) =
        (Vec::<Optimum>::new(), AGREEMENT.max(AGREEMENT_A_ROW * task.weights.total));
    for em in &fits {
        let objective = task.in_user_units(em.objective());
        match optima.last_mut() {
            Some(last) if (last.objective - objective).abs() < slack => last.starts += 1,
            _ => optima.push(Optimum {
                objective,
                log_likelihood: task.in_user_units(em.statistics.log_likelihood),
                starts: 1,
                is_at_floor: !em.collapsed().is_empty(),
            }),
        }
    }
    let em = fits.into_iter().next().ok_or(HmeError::Overflow)?;
    Ok(Chosen { optima, ..em.into() })
}

/// The fit with the least BIC, or other criterion of the task's. The search ends after `patience`
/// fits in a row that are no better.
pub(crate) fn least_description<'a>(
    task: &Task<'_>,
    fits: impl Iterator<Item = Result<Chosen<'a>, HmeError>>,
    patience: usize,
) -> Result<Chosen<'a>, HmeError> {
    let (mut best, mut sizes, mut idle) = (None::<(Chosen<'a>, (bool, f64))>, Vec::new(), 0);
    for fit in fits {
        let fit = fit?;
        let score = task.full_score(&fit.em);
        // Rounding's floor gives an honest likelihood, but the tiny floor does not.
        let cost = (
            task.is_unshrunk && !fit.em.collapsed().is_empty(),
            task.criterion.unwrap_or_default().of(&score),
        );
        sizes.push(score);
        idle += 1;
        if best.as_ref().is_none_or(|best| cost < best.1) {
            (best, idle) = (Some((fit, cost)), 0);
        } else if idle >= patience {
            break;
        }
    }
    let (best, _) = best.ok_or(HmeError::Overflow)?;
    Ok(Chosen { sizes: if sizes.len() > 1 { sizes } else { Vec::new() }, ..best })
}
