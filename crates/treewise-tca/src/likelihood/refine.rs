//! Refinement: W and the densities together, by likelihood.

use rand::RngExt;
use treewise_graph::internal::greedy_forest;
use treewise_linalg::internal::{Signals, cholesky_inverse, pairs};

use super::factor::MOST_TARGETS;
use super::factors::Factors;
use super::sizing::sized_factors;
use crate::groups::{instant_coupling, members_of};
use crate::ica::{amica, unit_rows};
use crate::iterations::Iterations;
use crate::search::{Landscape, Point, whiten_groups};
use crate::sources::{Adaptive, Goal, Likelihood, Unmixing};
use crate::white::components_of;
use crate::{Contrast, EdgePrior, Forest, Matrix, Refinement, Stop, Structure, TcaError};

const HELD_OUT: f64 = 0.2;
/// Fewer rows for each component than this cannot size a density.
const LEAST_ROWS: usize = 30;
/// The ICA before the groups are found stops at this multiple of the tolerance, or after so many steps.
const ICA_TOLERANCE: f64 = 5.0;
const ICA_STEPS: usize = 150;
/// The kurtosis of Student's t with seven degrees of freedom.
const TERM_KURTOSIS: f64 = 5.0;
/// Keeps the choice of rows apart from the search's random streams.
const TASK: u64 = 1 << 61;

/// The refinement of one fit.
pub(crate) struct Refiner<'a> {
    pub(crate) white: &'a Signals,
    pub(crate) structure: Structure,
    pub(crate) tolerance: f64,
}

/// Whether the held-out rows' `gains` in log density are no loss, beyond what chance and the
/// start's having seen those rows explain.
fn is_supported(gains: &[f64], head_start: f64) -> bool {
    let count = gains.len() as f64;
    let mean = gains.iter().sum::<f64>() / count;
    let error = (gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>()).sqrt() / count;
    mean + head_start + 2.0 * error > 0.0
}

/// Whether a standardised `signal` has the kurtosis of an adaptive density's terms, or more.
pub(super) fn has_heavy_tails(signal: &[f32], samples: usize) -> bool {
    let fourth = signal[..samples].iter().map(|&value| f64::from(value).powi(4)).sum::<f64>();
    fourth >= TERM_KURTOSIS * samples as f64
}

/// The likelihood of densities for the `components`, sized on some `rows`: an adaptive density for
/// each lone component that `adapts`, and factors for the rest of `forest`. It is `None` if no
/// density suits them.
pub(super) fn likelihood_of<'a>(
    components: &'a Signals,
    rows: &[usize],
    forest: &Forest,
    joint: usize,
    adapts: impl Fn(usize) -> bool,
    iterations: &mut Iterations<'_>,
) -> Result<Option<Likelihood<'a, Factors>>, TcaError> {
    let size = components.count();
    let is_lone = |u: &usize| forest.neighbours(*u).next().is_none() && adapts(*u);
    let lone = Adaptive { components: (0..size).filter(is_lone).collect() };
    let factors = match sized_factors(components, rows, forest, joint, &lone.components, iterations)
    {
        Err(TcaError::NoDensity(_)) => return Ok(None),
        factors => factors?,
    };
    let guess = lone.guess(components, &Matrix::identity(size));
    let model = Factors::new(factors, lone);
    let start = [model.parameters(), guess].concat();
    Ok(Some(Likelihood::new(components, model, start)))
}

impl Refiner<'_> {
    fn has_rows(&self) -> bool {
        self.white.samples() >= LEAST_ROWS * self.white.count().max(4)
    }

    /// Whether the forest of `point` holds more than coupling, as it does in real recordings, and
    /// there are rows enough to mend that.
    pub(crate) fn is_inexact<S>(&self, point: &Point<S>) -> bool {
        self.structure == Structure::Clusters
            && self.has_rows()
            && !instant_coupling(self.white, &point.w, &point.forest).is_exact
    }

    /// Refines the `point` at which the search ended, and scores all its pairs.
    pub(crate) fn refine<C: Contrast>(
        &self,
        landscape: &Landscape<'_, C>,
        point: Point<C::State>,
        is_inexact: bool,
        iterations: &mut Iterations<'_>,
    ) -> Result<(Point<C::State>, Refinement), TcaError> {
        let forest = point.forest.clone();
        if is_inexact && iterations.may_step()? {
            return Ok((self.by_groups(landscape, point, iterations)?, Refinement::Kept));
        }
        let job = |w: &mut _| match self.has_rows() {
            true => self.by_forest(w, &forest, iterations),
            false => Ok(Refinement::None),
        };
        let (mut point, refinement) = landscape.without_state(point, job);
        landscape.canonicalise(&mut point);
        Ok((point, refinement?))
    }

    /// Moves `w`, whose components are tied by `forest`, if held-out rows allow.
    fn by_forest(
        &self,
        w: &mut Matrix,
        forest: &Forest,
        iterations: &mut Iterations<'_>,
    ) -> Result<Refinement, TcaError> {
        let (size, samples) = (w.rows(), self.white.samples());
        // Within a cluster any basis is as good, so only the clusters themselves are separated further.
        let (labels, joint) = match self.structure {
            Structure::Tree => ((0..size).collect(), 1),
            Structure::Clusters => (forest.groups(), MOST_TARGETS),
        };
        let free: usize =
            members_of(&labels).iter().map(|group| group.len() * (size - group.len())).sum();
        if free == 0 || !iterations.may_step()? {
            return Ok(Refinement::None);
        }
        let Some((precision, _)) = cholesky_inverse(&(&*w * &w.transpose())) else {
            iterations.end_stage(Stop::FactorisationFailed);
            return Ok(Refinement::None);
        };
        let (components, mut rng) = (components_of(self.white, w), iterations.run.rng(TASK));
        let is_held_out: Vec<bool> = (0..samples).map(|_| rng.random_bool(HELD_OUT)).collect();
        let (held_out, rows): (Vec<usize>, Vec<usize>) =
            (0..samples).partition(|&i| is_held_out[i]);
        // Gaussians fit light tails better, and so find W more exactly.
        let adapts = |u| has_heavy_tails(components.get(u), samples);
        let Some(mut likelihood) =
            likelihood_of(&components, &rows, forest, joint, adapts, iterations)?
        else {
            return Ok(Refinement::None);
        };

        likelihood.weigh(|i| f32::from(!is_held_out[i]));
        likelihood.descend(Goal::Trial, self.tolerance, iterations)?;
        if !iterations.may_step()? {
            return Ok(Refinement::None);
        }
        let before = likelihood.log_densities();
        let precision = (self.structure == Structure::Tree).then_some(precision);
        likelihood.release(Unmixing { labels: labels.clone(), precision, shrinkage: None });
        iterations.stage = "refining";
        likelihood.descend(Goal::Trial, self.tolerance, iterations)?;
        let after = likelihood.log_densities();
        let gains: Vec<f64> = held_out.iter().map(|&i| after[i] - before[i]).collect();
        if !is_supported(&gains, free as f64 / rows.len() as f64) {
            return Ok(Refinement::Rejected);
        }
        likelihood.weigh(|_| 1.0);
        iterations.stage = "refining on all rows";
        likelihood.descend(Goal::Unmixing, self.tolerance, iterations)?;
        *w = unit_rows(&likelihood.w() * w);
        whiten_groups(w, &labels, Ok)?;
        Ok(Refinement::Kept)
    }

    /// Refines a forest that holds more than coupling. The search has mixed its components to suit
    /// such edges, so ICA first undoes that. Then each group gets a joint density, and the forest is
    /// chosen again. No rows are held out, since in a recording their neighbours give them away.
    fn by_groups<C: Contrast>(
        &self,
        landscape: &Landscape<'_, C>,
        point: Point<C::State>,
        iterations: &mut Iterations<'_>,
    ) -> Result<Point<C::State>, TcaError> {
        let (white, tolerance, mut w) = (self.white, self.tolerance, point.into_w());
        w = iterations.warm_up(ICA_STEPS, |stage| {
            stage.stage = "refining";
            amica(white, w, None, ICA_TOLERANCE * tolerance, stage).map(|fit| fit.w)
        })?;
        let (size, mut point) = (w.rows(), landscape.point(w));
        let labels = instant_coupling(white, &point.w, &point.forest).groups();
        let within = pairs(size).filter(|&(u, v)| labels[u] == labels[v]);
        landscape.score(&mut point, within.clone());
        let strengths = within.map(|(u, v)| (u, v, point.pair_term(u, v)));
        let forest = greedy_forest(size, strengths, &EdgePrior::spanning(), usize::MAX);

        let mut w = point.into_w();
        if iterations.may_step()? {
            let (components, rows) = (components_of(white, &w), Vec::from_iter(0..white.samples()));
            let found =
                likelihood_of(&components, &rows, &forest, MOST_TARGETS, |_| true, iterations)?;
            iterations.stage = "refining";
            if let Some(mut likelihood) = found {
                likelihood.release(Unmixing { labels: labels.clone(), ..Unmixing::free(size) });
                likelihood.descend(Goal::Tolerance, tolerance, iterations)?;
                w = unit_rows(&likelihood.w() * &w);
            }
        }
        // Of all a group's bases, the most independent components are the easiest to read.
        whiten_groups(&mut w, &labels, |rows| {
            let (signals, start) = (components_of(white, &rows), Matrix::identity(rows.rows()));
            let turn = iterations
                .warm_up(ICA_STEPS, |stage| amica(&signals, start, None, tolerance, stage))?;
            Ok(&turn.w * &rows)
        })?;
        let mut point = landscape.point(w);
        landscape.score_all(&mut point);
        Ok(point)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_laplace_source_has_heavy_tails_and_a_logistic_one_has_not() {
        let is_heavy = |quantile: fn(f32) -> f32| {
            let signal = Vec::from_iter((0..4000).map(|k| quantile((k as f32 + 0.5) / 4000.0)));
            has_heavy_tails(&signal, 4000)
        };
        // At unit variance, their kurtoses are 6 and 4.2.
        assert!(is_heavy(|p| (0.5 - p).signum() * (2.0 * p.min(1.0 - p)).ln() / 2.0_f32.sqrt()));
        assert!(!is_heavy(|p| (p / (1.0 - p)).ln() * 3.0_f32.sqrt() / std::f32::consts::PI));
    }
}
