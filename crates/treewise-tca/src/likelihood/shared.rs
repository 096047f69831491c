//! Fitting the density of components that share their loudness.

use treewise_core::RunError;
use treewise_linalg::internal::{Signals, dot};

use super::loudness::{Loudness, first_link};
use super::walk::LoudnessDensity;
use crate::groups::memory_of;
use crate::ica::rough_rotation;
use crate::iterations::Iterations;
use crate::sources::{Adaptive, Goal, Likelihood, Shrinkage, Unmixing, spread_components};
use crate::{Matrix, TcaError};

/// The median size that each component starts at. The links respond most to larger values.
const MEDIAN_SIZE: f64 = 0.45;
/// The fit stops at this multiple of the tolerance. Smaller gains do not carry over to new rows.
const TOLERANCE: f64 = 4.0;
/// The precision of each link, and the lasso's cost of a weight of the usual size.
const LINK_PRECISION: f64 = 100.0;
const WEIGHT_COST: f64 = 1.5;
/// The lasso's corner, as a share of the usual weight.
const CORNER: f64 = 0.1;

/// The stretches of a recording that get a density of their own, the steps that each takes from
/// the whole's density, and how much the other rows count meanwhile.
const STRETCHES: usize = 16;
const STRETCH_STEPS: usize = 6;
const OTHER_ROWS: f32 = 0.06;
/// Stretches gain nothing with fewer rows than this for each entry of W.
const ROWS_A_WEIGHT: usize = 10;
const MOST_COMPONENTS: usize = 128;

/// `w` with each component at the usual median size, or as near as is safe for a component that is
/// mostly zero.
fn at_usual_size(signals: &Signals, mut w: Matrix) -> Matrix {
    let few = spread_components(signals, &w);
    for u in 0..w.rows() {
        let mut sizes = Vec::from_iter(few.get(u)[..few.samples()].iter().map(|value| value.abs()));
        let median = *sizes.select_nth_unstable_by(few.samples() / 2, f32::total_cmp).1;
        let factor = MEDIAN_SIZE / f64::from(median).max(0.02);
        w.row_mut(u).iter_mut().for_each(|weight| *weight *= factor);
    }
    w
}

/// The prior on the W of white data that is worth so many independent `rows`.
fn shrinkage(forward: Matrix, rows: f64) -> Shrinkage {
    let entries = forward.as_slice();
    let usual = (dot(entries, entries) / entries.len() as f64).sqrt();
    Shrinkage { forward, strength: WEIGHT_COST / (usual * rows), corner: CORNER * usual }
}

/// The loudness model of some signals, as it is fitted.
pub(crate) struct LoudnessFit<'a> {
    signals: &'a Signals,
    memory: usize,
    /// The prior on W, if W moves.
    shrinkage: Option<Shrinkage>,
    w: Matrix,
    parameters: Vec<f64>,
}

impl<'a> LoudnessFit<'a> {
    /// A first guess for the components `w` times `signals`, which stay as they are.
    pub(super) fn of_components(signals: &'a Signals, w: Matrix) -> Self {
        let (size, w) = (w.rows(), at_usual_size(signals, w));
        let mut parameters = Adaptive::all(size).guess(signals, &w);
        parameters.resize(parameters.len() + first_link(size), 0.0);
        Self { signals, memory: memory_of(signals), shrinkage: None, w, parameters }
    }

    /// Fits W too, from random start number `start`. `forward` takes the standardised columns to the
    /// `white` signals.
    pub(crate) fn unmix(
        white: &'a Signals,
        forward: Matrix,
        start: usize,
        tolerance: f64,
        iterations: &mut Iterations<'_>,
    ) -> Result<Self, TcaError> {
        let w = rough_rotation(white, start, iterations)?;
        let mut fit = Self::of_components(white, w);
        fit.shrinkage = Some(shrinkage(forward, fit.independent_rows()));
        Ok(fit.descend(tolerance, iterations)?)
    }

    fn independent_rows(&self) -> f64 {
        self.signals.samples() as f64 / self.memory as f64
    }

    fn likelihood(&self) -> Likelihood<'a, Loudness> {
        let (size, ridge) = (self.w.rows(), LINK_PRECISION / self.independent_rows());
        let model = Loudness { sources: Adaptive::all(size), ridge };
        let mut likelihood =
            Likelihood::new(self.signals, model, self.parameters.clone()).mixed(self.w.clone());
        if self.shrinkage.is_some() {
            let shrinkage = self.shrinkage.clone();
            likelihood.release(Unmixing { shrinkage, ..Unmixing::free(size) });
        }
        likelihood
    }

    pub(super) fn descend(
        self,
        tolerance: f64,
        iterations: &mut Iterations<'_>,
    ) -> Result<Self, RunError> {
        let mut likelihood = self.likelihood();
        iterations.stage = "fitting densities";
        let trace = likelihood.descend(Goal::Tolerance, TOLERANCE * tolerance, iterations)?;
        iterations.trace.extend(trace);
        Ok(Self { w: likelihood.w(), parameters: likelihood.parameters().to_vec(), ..self })
    }

    /// The density of the signals.
    pub(crate) fn density(&self) -> Result<LoudnessDensity, TcaError> {
        LoudnessDensity::new(self.w.clone(), self.parameters.clone()).ok_or(TcaError::Degenerate)
    }

    /// For each stretch of a long recording, the density moved a little towards that stretch. A
    /// recording drifts, so the mean of them all suits new rows better than the whole's alone.
    pub(super) fn of_stretches(
        &self,
        iterations: &mut Iterations<'_>,
    ) -> Result<Vec<LoudnessDensity>, RunError> {
        let (size, rows) = (self.w.rows(), self.signals.samples());
        let is_long = rows >= ROWS_A_WEIGHT * size * size && self.independent_rows() >= 400.0;
        let (mut densities, is_wanted) = (Vec::new(), self.memory > 1 && size <= MOST_COMPONENTS);
        for stretch in (0..STRETCHES).filter(|_| is_wanted && is_long) {
            if iterations.remaining() < STRETCH_STEPS {
                break;
            }
            let mut likelihood = self.likelihood();
            likelihood.weigh(|i| if i * STRETCHES / rows == stretch { 1.0 } else { OTHER_ROWS });
            iterations.warm_up(STRETCH_STEPS, |stage| {
                stage.stage = "fitting densities";
                likelihood.descend(Goal::Tolerance, 0.0, stage)
            })?;
            densities.extend(LoudnessDensity::new(likelihood.w(), likelihood.parameters().into()));
        }
        Ok(densities)
    }
}
