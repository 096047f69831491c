//! Plain ICA as a method of its own.

use treewise_core::internal::Run;

use super::algorithm::rough_rotation;
use super::tanh::{GAUSSIAN_LOG_COSH, tanh_moments};
use super::unconstrained::amica;
use super::{Ica, jade, unmix};
use crate::common::Common;
use crate::config::USUAL_TOLERANCE;
use crate::contrast::EntropyContrast;
use crate::diagnose::gaussian_components;
use crate::finish::finish_independent;
use crate::groups::Measure;
use crate::iterations::Iterations;
use crate::white::{MOST_COMPONENTS, White};
use crate::{Contrast, Control, Entropy, Matrix, Samples, Separation, TcaError, Warning};

/// Settings for independent component analysis.
///
/// The model's forest shows what dependence is left. The forest comes from kernel density estimates
/// on the components, or on a subsample of long ones, and does not move the components.
///
/// ```
/// use treewise_tca::{Ica, IcaConfig, Matrix};
///
/// // A sine and a sawtooth, as their sum and their difference.
/// let x = Matrix::from_fn(2000, 2, |i, j| {
///     (i as f64).sin() + [1.0, -1.0][j] * (i as f64 * 0.618_034).fract()
/// });
/// let model = IcaConfig::default().algorithm(Ica::Picard).fit(x.samples())?;
/// let sine = model.unmixing().row(0);
/// assert!((sine[0] / sine[1] - 1.0).abs() < 0.02);
/// # Ok::<(), treewise_tca::TcaError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct IcaConfig {
    algorithm: Ica,
    rejection: Option<f64>,
    common: Common,
}

impl IcaConfig {
    /// Sets the algorithm. The default is FastICA.
    #[must_use]
    pub fn algorithm(self, algorithm: Ica) -> Self {
        Self { algorithm, ..self }
    }

    /// Makes [`Ica::Amica`] leave out the rows whose log density is so many `deviations` under the
    /// mean, in five rounds early in the fit. Three is usual, and it must be at least 1. By default
    /// no row is left out.
    #[must_use]
    pub fn reject_unlikely(self, deviations: f64) -> Self {
        Self { rejection: Some(deviations), ..self }
    }

    /// As [`TcaConfig::components`](crate::TcaConfig::components).
    #[must_use]
    pub fn components(mut self, components: usize) -> Self {
        self.common.components = Some(components);
        self
    }

    /// Sets the number of random starts, from the default of 1 to 10,000. The least Gaussian result
    /// wins. JADE takes only one.
    #[must_use]
    pub fn starts(mut self, starts: usize) -> Self {
        self.common.starts = Some(starts);
        self
    }

    /// Limits the iterations of each start. The default is 1,000, and for AMICA's model 10,000.
    #[must_use]
    pub fn max_iterations(mut self, max_iterations: usize) -> Self {
        self.common.max_iterations = Some(max_iterations);
        self
    }

    /// Sets the change that counts as none: a turn in radians for FastICA and JADE, by default
    /// 1e-4; the largest entry of the gradient for Picard and Infomax, by default 1e-6; and for
    /// AMICA's model a step's gain in nats for each component, by default 2e-6.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.common.tolerance = Some(tolerance);
        self
    }

    /// As [`TcaConfig::resolution`](crate::TcaConfig::resolution).
    #[must_use]
    pub fn resolution(mut self, steps: Vec<f64>) -> Self {
        self.common.resolution = Some(steps);
        self
    }

    /// Sets the seed, the threads, progress and cancellation.
    #[must_use]
    pub fn control(mut self, control: Control) -> Self {
        self.common.control = control;
        self
    }

    /// Fits the model. Rows of `x` are samples.
    pub fn fit(&self, x: Samples<'_>) -> Result<Separation, TcaError> {
        let (common, starts) = (&self.common, self.common.starts.unwrap_or(1));
        common.check()?;
        if self.algorithm == Ica::Jade && starts > 1 {
            return Err(TcaError::Option("JADE has no random start, so it takes only one"));
        }
        match self.rejection {
            Some(_) if self.algorithm != Ica::Amica => {
                return Err(TcaError::Option("only AMICA's model rejects unlikely rows"));
            }
            Some(deviations) if !(1.0..f64::INFINITY).contains(&deviations) => {
                return Err(TcaError::Option(
                    "reject rows from a finite number of deviations, 1 or more",
                ));
            }
            _ => {}
        }
        let (tolerance, limit) = match self.algorithm {
            Ica::FastIca | Ica::Jade => (1e-4, 1000),
            Ica::Picard | Ica::Infomax => (1e-6, 1000),
            Ica::Amica => (USUAL_TOLERANCE, 10_000),
        };
        let (tolerance, limit) =
            (common.tolerance.unwrap_or(tolerance), common.max_iterations.unwrap_or(limit));
        Run::start(&common.control, |run| {
            let (method, most) = match self.algorithm {
                Ica::Jade => ("JADE", jade::MOST_COMPONENTS),
                _ => ("ICA", MOST_COMPONENTS),
            };
            let white = White::new(x, common, method, most)?;
            let (signals, contrast) =
                (&white.signals, EntropyContrast::new(Entropy::kde(), white.coarse())?);
            let run_start = |start: usize| {
                let mut iterations = Iterations::new(run, limit);
                let (w, rejected) = if self.algorithm == Ica::Amica {
                    let w = rough_rotation(signals, start, &mut iterations)?;
                    let fit = amica(signals, w, self.rejection, tolerance, &mut iterations)?;
                    iterations.trace = fit.trace;
                    (fit.w, fit.rejected)
                } else {
                    (unmix(self.algorithm, signals, start, tolerance, &mut iterations)?, 0)
                };
                let score = match self.algorithm {
                    _ if starts == 1 => 0.0,
                    algorithm if algorithm.is_rotation() => non_gaussianity(&white, &w),
                    _ => -contrast.total(&contrast.state(&w)),
                };
                Ok::<_, TcaError>(Outcome { w, iterations, score, rejected })
            };
            let mut best = run_start(0)?;
            let mut scores = vec![best.score];
            for start in 1..starts {
                let outcome = run_start(start)?;
                scores.push(outcome.score);
                if outcome.score > best.score {
                    best = outcome;
                }
            }
            let agreeing = scores.iter().filter(|&&score| score >= best.score - 1e-4).count();
            let mut report = best.iterations.into_report();
            (report.starts, report.agreeing_starts) = (starts, agreeing);
            run.check()?;

            let ambiguity = |w: &_, model: &_| gaussian_components(signals, w, model);
            let mut model = finish_independent(
                run,
                &white,
                &contrast,
                best.w,
                report,
                &ambiguity,
                Measure::Instant,
            )?;
            let rejected =
                Warning::RejectedRows { rejected: best.rejected, rows: signals.samples() };
            model.report.warnings.extend((best.rejected > 0).then_some(rejected));
            Ok(model)
        })
    }
}

/// Where one start ended.
struct Outcome<'a> {
    w: Matrix,
    iterations: Iterations<'a>,
    /// How far the components are from Gaussian.
    score: f64,
    /// The number of rows that were left out as unlikely.
    rejected: usize,
}

fn non_gaussianity(white: &White, w: &Matrix) -> f64 {
    tanh_moments(&white.signals, w, true)
        .log_cosh
        .iter()
        .map(|mean| (mean - GAUSSIAN_LOG_COSH).abs())
        .sum()
}
