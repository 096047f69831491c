//! ICA by maximum likelihood, with no constraint that the components be uncorrelated.

use treewise_core::RunError;
use treewise_linalg::internal::{Signals, normalise};

use super::tanh::tanh_moments;
use crate::Matrix;
use crate::iterations::{F32_NOISE, Iterations};
use crate::sources::{Adaptive, Extended, Goal, Likelihood, Unmixing};

/// The rounds of rejection, and the most steps before each.
const REJECTIONS: usize = 5;
const STEPS_BEFORE_REJECTION: usize = 20;
/// Steps between two looks at which components have heavy tails.
const STEPS_BETWEEN_SIGNS: usize = 10;

/// `w` with rows of unit length, whose components have unit variance.
pub(crate) fn unit_rows(mut w: Matrix) -> Matrix {
    let size = w.columns();
    w.as_mut_slice().chunks_exact_mut(size).for_each(normalise);
    w
}

/// Where a fit of AMICA's model ended.
pub(crate) struct AmicaFit {
    pub(crate) w: Matrix,
    /// The number of rows that were left out as unlikely.
    pub(super) rejected: usize,
    /// The objective after each step, from the last rejection on.
    pub(super) trace: Vec<f64>,
}

/// AMICA's model from the start `w`. With a `rejection`, rows whose log density is so many
/// deviations under the mean are left out.
pub(crate) fn amica(
    white: &Signals,
    w: Matrix,
    rejection: Option<f64>,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<AmicaFit, RunError> {
    let model = Adaptive::all(w.rows());
    let parameters = model.guess(white, &w);
    let mut likelihood = Likelihood::new(white, model, parameters).mixed(w);
    likelihood.release(Unmixing::free(white.count()));
    let mut is_kept = vec![true; white.samples()];
    for deviations in rejection.into_iter().flat_map(|deviations| [deviations; REJECTIONS]) {
        iterations.warm_up(STEPS_BEFORE_REJECTION, |stage| {
            likelihood.descend(Goal::Tolerance, tolerance, stage)
        })?;
        let logs = likelihood.log_densities();
        let kept =
            || logs.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept).map(|(log, _)| log);
        let count = kept().count() as f64;
        let mean = kept().sum::<f64>() / count;
        let spread = (kept().map(|log| (log - mean).powi(2)).sum::<f64>() / count).sqrt();
        let least = mean - deviations * spread;
        is_kept.iter_mut().zip(logs).for_each(|(is_kept, log)| *is_kept &= log >= least);
        likelihood.weigh(|i| f32::from(is_kept[i]));
    }
    let trace = likelihood.descend(Goal::Tolerance, tolerance, iterations)?;
    let rejected = is_kept.iter().filter(|is_kept| !**is_kept).count();
    Ok(AmicaFit { w: unit_rows(likelihood.w()), rejected, trace })
}

/// 1 for each component with heavy tails, and -1 for the others.
pub(crate) fn signs(white: &Signals, w: &Matrix) -> Vec<f32> {
    let moments = tanh_moments(white, &unit_rows(w.clone()), false);
    (0..w.rows()).map(|u| (moments.slopes[u] - moments.cross[(u, u)]).signum() as f32).collect()
}

/// Extended Infomax from the start `w`, until no entry of the gradient exceeds the tolerance or no
/// step lowers the loss.
pub(super) fn infomax(
    white: &Signals,
    w: Matrix,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, RunError> {
    let (size, model) = (w.rows(), Extended { signs: signs(white, &w) });
    let mut likelihood = Likelihood::new(white, model, Vec::new()).mixed(w);
    likelihood.release(Unmixing::free(size));
    let mut descent = likelihood.begin();
    // A component on the edge between the two densities could change sides for ever.
    let mut changes = vec![0; size];
    for steps in 1.. {
        if !iterations.may_step()? {
            break;
        }
        let step = descent.step(&mut likelihood);
        iterations.count_traced(descent.value());
        let is_flat = descent.gradient().iter().all(|entry| entry.abs() < tolerance);
        if is_flat || step.is_err() || steps % STEPS_BETWEEN_SIGNS == 0 {
            let (found, before) = (signs(white, &likelihood.w()), likelihood.model.signs.clone());
            for u in (0..size).filter(|&u| found[u] != before[u]) {
                changes[u] += 1;
                likelihood.model.signs[u] = if changes[u] > 3 { 1.0 } else { found[u] };
            }
            if likelihood.model.signs != before {
                descent = likelihood.begin();
                continue;
            }
        }
        if is_flat {
            break;
        }
        if let Err(failure) = step {
            iterations.end_stage(failure.stop(F32_NOISE * size as f64));
            break;
        }
    }
    Ok(unit_rows(likelihood.w()))
}
