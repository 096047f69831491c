//! The density whose components share their loudness, and when it is the one to use.

use treewise_core::internal::{Run, SortByNumber};

use super::conditionals::{Conditionals, may_suit_a_tree};
use super::shared::LoudnessFit;
use super::{TcaDensity, config::is_about_ambiguity};
use crate::common::Common;
use crate::config::iteration_limit;
use crate::contrast::EntropyContrast;
use crate::finish::finish_independent;
use crate::fit::AGREEMENT;
use crate::groups::{Measure, memory_of};
use crate::ica::unit_rows;
use crate::iterations::Iterations;
use crate::white::{MOST_COMPONENTS, White};
use crate::{Entropy, Samples, TcaConfig, TcaError};

/// Fits the loudness model to `x`, whose white form is `white`. If the components may suit a tree,
/// any density from `rival` is kept instead where its BIC is lower.
pub(super) fn fit_loudness(
    config: &TcaConfig,
    x: Samples<'_>,
    white: &White,
    rival: impl FnOnce() -> Result<Option<TcaDensity>, TcaError>,
) -> Result<TcaDensity, TcaError> {
    let (control, limit) = (&config.common.control, iteration_limit(config));
    let (fit, separation) = Run::start(control, |run| {
        let fit_start = |start| {
            let mut iterations = Iterations::new(run, limit);
            let (forward, tolerance) = (white.standardised_forward(), config.chosen_tolerance());
            let fit =
                LoudnessFit::unmix(&white.signals, forward, start, tolerance, &mut iterations)?;
            Ok((iterations.trace.last().copied().unwrap_or(f64::MAX), fit, iterations))
        };
        let starts = (0..config.common.starts.unwrap_or(1)).map(fit_start);
        let mut starts = starts.collect::<Result<Vec<_>, TcaError>>()?;
        starts.sort_rising(|entry| entry.0);
        let agreeing = starts.iter().filter(|start| start.0 <= starts[0].0 + AGREEMENT).count();
        let (count, (_, fit, iterations)) = (starts.len(), starts.swap_remove(0));
        let mut report = iterations.into_report();
        (report.starts, report.agreeing_starts) = (count, agreeing);

        let contrast = EntropyContrast::new(Entropy::kde(), white.coarse())?;
        let w = unit_rows(fit.density()?.unmixing);
        let mut separation = finish_independent(
            run,
            white,
            &contrast,
            w,
            report,
            &|_, _| Ok(None),
            Measure::Instant,
        )?;
        separation.report.warnings.retain(|warning| !is_about_ambiguity(warning));
        Ok::<_, TcaError>((fit, separation))
    })?;

    let of_components = white.whitening.forward() * separation.mixing();
    let with_stretches = |has_stretches: bool| {
        Run::start(control, |run| {
            let (mut separation, mut all) = (separation.clone(), vec![fit.density()?]);
            let mut iterations = Iterations::resume(run, limit, &separation.report);
            if has_stretches {
                all.extend(fit.of_stretches(&mut iterations)?);
            }
            separation.report.iterations = iterations.into_report::<()>().iterations;
            let all = all.iter().map(|one| one.through(&of_components)).collect::<Option<_>>();
            let conditionals = Conditionals::Loudness(all.ok_or(TcaError::Degenerate)?);
            TcaDensity::fitted(separation, conditionals, true, x)
        })
    };
    match may_suit_a_tree(&separation).then(rival).transpose()?.flatten() {
        Some(tree) if tree.bic() < with_stretches(false)?.bic() => Ok(tree),
        _ => with_stretches(true),
    }
}

/// Whether the rows of `x` are correlated with their neighbours in most directions.
pub fn is_recording(x: Samples<'_>) -> bool {
    let white = White::new(x, &Common::default(), "a density", MOST_COMPONENTS);
    white.is_ok_and(|white| memory_of(&white.signals) > 1)
}
