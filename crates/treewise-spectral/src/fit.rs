//! TCA with the spectral contrast.

use treewise_core::internal::Run;
use treewise_tca::internal::{
    Iterations, Measure, Method, common_of, fit_white, has_start, iteration_limit,
};

use crate::alike::alike_spectra;
use crate::error::require;
use crate::lagged::decorrelate;
use crate::pham::pham;
use crate::recording::Recording;
use crate::window::check_width;
use crate::{SecondOrder, Separation, Series, SpectralError, TcaConfig};

/// The method that starts the search hands over after at most this many iterations.
const START_ITERATIONS: usize = 150;

/// Settings for TCA of stationary series (Bach and Jordan 2003, section 8.3).
///
/// The fit minimises the mutual information rate of the components, less that of each edge of a forest,
/// as if they were Gaussian. Once the periodogram is summed, nothing depends on the length of the
/// series. A [`TcaConfig`] converts into these settings, and brings the options that any TCA has,
/// but for its contrast and refinement.
///
/// ```
/// use treewise_spectral::{Series, SpectralConfig, TcaConfig};
///
/// let problem = treewise_synthetic::ClusterProblem::stationary(&[2, 2], 3000, 0);
/// let trials = Series::segments(problem.data().samples(), &[1000, 500, 1500]);
/// let model = SpectralConfig::from(TcaConfig::default().starts(2)).width(0.02).fit(trials)?;
/// assert_eq!(model.forest().edges().len(), 2);
/// # Ok::<(), treewise_spectral::SpectralError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct SpectralConfig {
    tca: TcaConfig,
    width: Option<f64>,
    start: Option<SecondOrder>,
}

impl From<TcaConfig> for SpectralConfig {
    fn from(tca: TcaConfig) -> Self {
        Self { tca, width: None, start: None }
    }
}

impl SpectralConfig {
    /// Sets the standard deviation of the window that smooths the periodogram, in cycles a sample.
    /// By default cross-validation on roughly separated components chooses it.
    #[must_use]
    pub fn width(self, width: f64) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Sets where the search begins. Unless the [`TcaConfig`] has a start, the default is Pham's
    /// method.
    #[must_use]
    pub fn start(self, start: SecondOrder) -> Self {
        Self { start: Some(start), ..self }
    }

    /// As [`TcaConfig::resolution`].
    #[must_use]
    pub fn resolution(self, steps: Vec<f64>) -> Self {
        Self { tca: self.tca.resolution(steps), ..self }
    }

    /// Fits the model. Columns are channels.
    pub fn fit<'a>(&self, series: impl Into<Series<'a>>) -> Result<Separation, SpectralError> {
        let (common, has_start, series) =
            (common_of(&self.tca)?, has_start(&self.tca), series.into());
        check_width(self.width)?;
        require(!has_start || self.start.is_none(), "two starts are set; choose one")?;
        Run::start(&common.control, |run| {
            let recording = Recording::new(series, common)?;
            let mut iterations = Iterations::new(run, iteration_limit(&self.tca));
            let rough = recording.rough_rotation(&mut iterations)?;
            let contrast = recording.contrast(&rough, self.width)?;
            let find_start = |stage: &mut _| match self.start.unwrap_or_default() {
                SecondOrder::Pham => pham(&contrast, rough, 1e-5, stage),
                method => {
                    let lags = method.usual_lags(&recording);
                    decorrelate(&recording.white.signals, &recording.spans, &lags, 1e-3, stage)
                }
            };
            let start = (!has_start).then(|| iterations.warm_up(START_ITERATIONS, find_start));
            let method = Method {
                full: &contrast,
                coarse: None,
                start: start.transpose()?,
                cost: contrast.cost(),
                is_refinable: false,
                ambiguity: &|w, model| Ok(alike_spectra(&contrast, w, model)),
                measure: Measure::Spectral,
            };
            Ok(fit_white(&self.tca, iterations, &recording.white, &method)?)
        })
    }
}
