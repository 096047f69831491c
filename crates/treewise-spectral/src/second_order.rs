//! Separation of independent series by their covariances in time.

use treewise_core::internal::Run;
use treewise_tca::internal::{Common, Iterations, Measure, finish_independent};

use crate::alike::alike_spectra;
use crate::error::require;
use crate::lagged::decorrelate;
use crate::pham::pham;
use crate::recording::Recording;
use crate::series::longest;
use crate::window::check_width;
use crate::{Control, Matrix, Separation, Series, SpectralError};

const USUAL_LAGS: usize = 100;
const MOST_LAGS: usize = 1000;

/// A method that separates independent series whose spectra differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecondOrder {
    /// Joint diagonalisation of the covariances at every lag from 1 to a fiftieth of the samples,
    /// or 100 if that is less (Belouchrani and others 1997).
    Sobi,
    /// The same at only the powers of two among those lags, which is quicker (Ziehe and Müller 1998).
    Tdsep,
    /// The spectral contrast without edges (Pham 2001). It is the most accurate, and the only one
    /// whose components may correlate.
    #[default]
    Pham,
}

impl SecondOrder {
    pub(crate) fn usual_lags(self, recording: &Recording) -> Vec<usize> {
        let all = recording.lags(USUAL_LAGS).into_iter();
        all.filter(|lag| self != Self::Tdsep || lag.is_power_of_two()).collect()
    }
}

/// Settings for SOBI, TDSEP and Pham's method.
///
/// The model's forest shows what dependence is left, by the spectral contrast. The forest does not
/// move the components.
///
/// ```
/// use treewise_spectral::{Matrix, SecondOrder, SecondOrderConfig};
///
/// let x = Matrix::from_fn(2000, 2, |t, j| (0.3 * t as f64).sin() + [1.0, -1.0][j] * (t as f64).sin());
/// let model = SecondOrderConfig::default().method(SecondOrder::Sobi).fit(x.samples())?;
/// let row = model.unmixing().row(0);
/// assert!(((row[0] / row[1]).abs() - 1.0).abs() < 0.01);
/// # Ok::<(), treewise_spectral::SpectralError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct SecondOrderConfig {
    method: SecondOrder,
    lags: Option<Vec<usize>>,
    width: Option<f64>,
    common: Common,
}

impl SecondOrderConfig {
    /// Sets the method. The default is Pham's.
    #[must_use]
    pub fn method(self, method: SecondOrder) -> Self {
        Self { method, ..self }
    }

    /// Sets the lags of SOBI or TDSEP, in samples.
    #[must_use]
    pub fn lags(self, lags: impl IntoIterator<Item = usize>) -> Self {
        Self { lags: Some(lags.into_iter().take(MOST_LAGS + 1).collect()), ..self }
    }

    /// As [`SpectralConfig::width`](crate::SpectralConfig::width). With SOBI and TDSEP the width
    /// leaves the components as they are, and changes only their dependence and forest.
    #[must_use]
    pub fn width(self, width: f64) -> Self {
        Self { width: Some(width), ..self }
    }

    /// As [`TcaConfig::components`](crate::TcaConfig::components).
    #[must_use]
    pub fn components(mut self, components: usize) -> Self {
        self.common.components = Some(components);
        self
    }

    /// Limits the sweeps and steps. Those of Pham's method include the few sweeps of SOBI that
    /// start it. The default is 1,000.
    #[must_use]
    pub fn max_iterations(mut self, max_iterations: usize) -> Self {
        self.common.max_iterations = Some(max_iterations);
        self
    }

    /// Sets the change that counts as none: a turn in radians, by default 1e-4, or for Pham's method
    /// a gain in nats for each component, by default 1e-8.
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

    /// Fits the model. Columns are channels.
    pub fn fit<'a>(&self, series: impl Into<Series<'a>>) -> Result<Separation, SpectralError> {
        let (common, series, is_pham) =
            (&self.common, series.into(), self.method == SecondOrder::Pham);
        common.check()?;
        check_width(self.width)?;
        require(
            !is_pham || self.lags.is_none(),
            "Pham's method has no lags; set its window's width",
        )?;
        Run::start(&common.control, |run| {
            let recording = Recording::new(series, common)?;
            let tolerance = common.tolerance.unwrap_or(if is_pham { 1e-8 } else { 1e-4 });
            let mut iterations = Iterations::new(run, common.max_iterations.unwrap_or(1000));
            let first = match is_pham {
                true => recording.rough_rotation(&mut iterations)?,
                false => decorrelate(
                    &recording.white.signals,
                    &recording.spans,
                    &self.checked_lags(&recording)?,
                    tolerance,
                    &mut iterations,
                )?,
            };
            let contrast = recording.contrast(&first, self.width)?;
            let w =
                if is_pham { pham(&contrast, first, tolerance, &mut iterations)? } else { first };
            run.check()?;
            let report = iterations.into_report();
            let alike = |w: &Matrix, model: &Separation| Ok(alike_spectra(&contrast, w, model));
            Ok(finish_independent(
                run,
                &recording.white,
                &contrast,
                w,
                report,
                &alike,
                Measure::Spectral,
            )?)
        })
    }

    fn checked_lags(&self, recording: &Recording) -> Result<Vec<usize>, SpectralError> {
        let lags = self.lags.clone().unwrap_or_else(|| self.method.usual_lags(recording));
        let allowed = 1..longest(&recording.spans);
        require(
            (1..=MOST_LAGS).contains(&lags.len()) && lags.iter().all(|lag| allowed.contains(lag)),
            "give from 1 to 1000 lags, each at least 1 and shorter than the longest segment",
        )?;
        Ok(lags)
    }
}
