//! The options of the TCA density, and its fit.

use treewise_core::internal::{Run, new_report};
use treewise_linalg::internal::map_to_signals;

use super::TcaDensity;
use super::conditionals::Conditionals;
use super::recording::fit_loudness;
use crate::config::iteration_limit;
use crate::contrast::{EntropyContrast, KgvContrast};
use crate::finish::finish;
use crate::fit::MOST_KGV_COMPONENTS;
use crate::groups::{Measure, memory_of};
use crate::iterations::Iterations;
use crate::search::{Landscape, Manifold};
use crate::white::{MOST_COMPONENTS, White, blame_spikes};
use crate::{
    BuiltinContrast, Contrast, Control, EdgePrior, Entropy, Matrix, Samples, Search, Separation,
    Stop, Structure, TcaConfig, TcaError, Warning,
};

/// The iterations that the search leaves for the densities, if that is at most half of the limit.
const RESERVED_ITERATIONS: usize = 500;

/// Which of W and the tree are fitted. The first four are the models of the paper's table 2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DensityModel {
    /// Both.
    #[default]
    Tca,
    /// W alone: the components are independent.
    Ica,
    /// The tree alone: the components are the standardised columns.
    ChowLiu,
    /// Neither: the columns are independent.
    Independent,
    /// W, shrunk, and no tree: each component's width follows the sizes of the others. It suits
    /// recordings, in which many sources grow loud together.
    Loudness,
    /// `Tca` for independent rows. For a recording `Loudness`, unless `Tca` has the lower BIC.
    Auto,
}

/// Whether `warning` is only that the components are not unique. They still give the right density.
pub(super) fn is_about_ambiguity(warning: &Warning) -> bool {
    matches!(warning, Warning::GaussianComponents { .. } | Warning::OneLump { .. })
}

/// Settings for a [`TcaDensity`] (Bach and Jordan 2003, section 7).
///
/// By default the components come from TCA for a tree. A [`TcaConfig`] converts into it, to find
/// them in another way. Its structure is a tree unless it sets one.
///
/// ```
/// use treewise_tca::{DensityConfig, DensityModel};
///
/// let problem = treewise_synthetic::TreeProblem::generate(4, 1000, 0);
/// let fit = |model| DensityConfig::default().model(model).fit(problem.data().samples());
/// assert!(fit(DensityModel::Tca)?.bic() < fit(DensityModel::Ica)?.bic());
/// # Ok::<(), treewise_tca::TcaError>(())
/// ```
#[derive(Clone, Debug)]
pub struct DensityConfig {
    model: DensityModel,
    tca: TcaConfig,
}

impl Default for DensityConfig {
    fn default() -> Self {
        TcaConfig::default().into()
    }
}

impl From<TcaConfig> for DensityConfig {
    fn from(tca: TcaConfig) -> Self {
        let structure = tca.structure.unwrap_or(Structure::Tree);
        Self { model: DensityModel::Tca, tca: tca.structure(structure) }
    }
}

impl DensityConfig {
    /// Sets which of W and the tree are fitted. The default is both.
    #[must_use]
    pub fn model(self, model: DensityModel) -> Self {
        Self { model, ..self }
    }

    /// As [`TcaConfig::starts`]. The models that do not fit W take only one.
    #[must_use]
    pub fn starts(self, starts: usize) -> Self {
        Self { tca: self.tca.starts(starts), ..self }
    }

    /// Limits the iterations of the search and of the densities' fit together. The default is
    /// 10,000. The search leaves the densities 500 of them, or half if that is less.
    #[must_use]
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { tca: self.tca.max_iterations(max_iterations), ..self }
    }

    /// As [`TcaConfig::tolerance`], for the search and for the densities' fit.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tca: self.tca.tolerance(tolerance), ..self }
    }

    /// As [`TcaConfig::resolution`]. Columns that are combinations of others but for their rounding
    /// are then refused.
    #[must_use]
    pub fn resolution(self, steps: Vec<f64>) -> Self {
        Self { tca: self.tca.resolution(steps), ..self }
    }

    /// Sets the seed, the threads, progress and cancellation.
    #[must_use]
    pub fn control(self, control: Control) -> Self {
        Self { tca: self.tca.control(control), ..self }
    }

    /// Fits the model. Rows of `x` are samples, and no column may be a combination of others.
    pub fn fit(&self, x: Samples<'_>) -> Result<TcaDensity, TcaError> {
        self.check()?;
        let common = &self.tca.common;
        let (method, most) = match self.tca.contrast {
            Some(BuiltinContrast::Kgv(_)) => ("the KGV contrast", MOST_KGV_COMPONENTS),
            _ => ("a density", MOST_COMPONENTS),
        };
        let (white, is_recording) = Run::start(&common.control, |_| {
            let white = White::new(x, common, method, most)?;
            let is_recording = memory_of(&white.signals) > 1;
            Ok::<_, TcaError>((white, is_recording))
        })?;
        let varying: Vec<usize> =
            (0..x.columns()).filter(|&j| white.whitening.deviation()[j] > 0.0).collect();
        if white.size() < varying.len() {
            let combined =
                TcaError::NoDensity("some columns are combinations of the others; leave those out");
            return Err(blame_spikes(white.wild_rows, combined));
        }
        match self.model {
            DensityModel::Loudness => fit_loudness(&self.tca, x, &white, || Ok(None)),
            DensityModel::Auto if is_recording => {
                fit_loudness(&self.tca, x, &white, || match self.along_forest(x, self.search(x)?) {
                    Err(TcaError::NoDensity(_)) => Ok(None),
                    density => density.map(Some),
                })
            }
            _ if self.fits_unmixing() => {
                drop(white);
                self.along_forest(x, self.search(x)?)
            }
            _ => self.along_forest(x, self.columns_as_components(white, &varying)?),
        }
    }

    /// Fits the densities of the components of `x`, each given its parent.
    fn along_forest(
        &self,
        x: Samples<'_>,
        mut separation: Separation,
    ) -> Result<TcaDensity, TcaError> {
        Run::start(&self.tca.common.control, |run| {
            let (limit, tolerance) = (iteration_limit(&self.tca), self.tca.chosen_tolerance());
            let mut iterations = Iterations::resume(run, limit, &separation.report);
            let components = map_to_signals(x, separation.mean(), separation.unmixing());
            let conditionals =
                Conditionals::along(separation.forest(), &components, tolerance, &mut iterations)?;
            run.check()?;

            let (report, whole) = (&mut separation.report, iterations.into_report::<Warning>());
            let stale = Warning::of_stop(report.stop);
            report
                .warnings
                .retain(|warning| Some(warning) != stale.as_ref() && !is_about_ambiguity(warning));
            report.warnings.extend(Warning::of_stop(whole.stop));
            (report.stop, report.iterations) = (whole.stop, whole.iterations);
            TcaDensity::fitted(separation, conditionals, self.fits_unmixing(), x)
        })
    }

    fn fits_unmixing(&self) -> bool {
        !matches!(self.model, DensityModel::ChowLiu | DensityModel::Independent)
    }

    fn has_edges(&self) -> bool {
        matches!(self.model, DensityModel::Tca | DensityModel::Auto | DensityModel::ChowLiu)
    }

    /// Refuses options that are out of range, or that the model has no use for.
    fn check(&self) -> Result<(), TcaError> {
        let tca = &self.tca;
        let shapes_search = tca.search.is_some() || tca.start.is_some() || tca.refine == Some(true);
        let shapes_correlations = tca.correlation_penalty.or(tca.covariance_constraint).is_some();
        let refusal = if tca.common.components.is_some() {
            "a density needs all the components; do not ask for fewer"
        } else if !self.fits_unmixing() && (shapes_search || tca.common.starts > Some(1)) {
            "this model has no search, so it takes one start and no kind of search, start or refinement"
        } else if self.model == DensityModel::Loudness && (shapes_search || tca.contrast.is_some())
        {
            "shared loudness is fitted by likelihood alone, so it takes no contrast, search, start or refinement"
        } else if !(self.fits_unmixing() && self.has_edges()) && shapes_correlations {
            "only the TCA density takes a correlation penalty or a covariance constraint"
        } else if !self.has_edges() && tca.edge_prior.is_some() {
            "this model has no edges, and so takes no prior on them"
        } else {
            return tca.check();
        };
        Err(TcaError::Option(refusal))
    }

    /// The options of TCA, with no edges for a model that has none.
    fn options(&self) -> TcaConfig {
        let mut tca = self.tca.clone();
        if !self.has_edges() {
            tca.search.get_or_insert(Search::Descent);
            tca = tca.structure(Structure::Clusters).edge_prior(EdgePrior::constant(f64::MAX));
        }
        tca
    }

    /// The components and their forest, found with some iterations to spare.
    fn search(&self, x: Samples<'_>) -> Result<Separation, TcaError> {
        let limit = iteration_limit(&self.tca);
        self.options().fit_within(x, limit - RESERVED_ITERATIONS.min(limit.div_ceil(2)))
    }

    fn columns_as_components(
        &self,
        white: White,
        varying: &[usize],
    ) -> Result<Separation, TcaError> {
        let (tca, signals) = (self.options(), &white.signals);
        Run::start(&tca.common.control, |run| match tca.contrast.unwrap_or(Entropy::kde().into()) {
            BuiltinContrast::Entropy(estimator) => {
                of_columns(&tca, run, &white, varying, &EntropyContrast::new(estimator, signals)?)
            }
            BuiltinContrast::Kgv(kgv) => {
                of_columns(&tca, run, &white, varying, &KgvContrast::new(kgv, signals)?)
            }
        })
    }
}

/// The `varying` columns as components, with the forest on them that `contrast` finds best.
fn of_columns(
    config: &TcaConfig,
    run: Run<'_>,
    white: &White,
    varying: &[usize],
    contrast: &impl Contrast,
) -> Result<Separation, TcaError> {
    let (backward, deviation) = (white.whitening.backward(), white.whitening.deviation());
    let w = Matrix::from_fn(white.size(), white.size(), |u, k| {
        backward[(varying[u], k)] / deviation[varying[u]]
    });
    let prior = config.edge_prior.clone().unwrap_or_else(|| match config.chosen_structure() {
        Structure::Tree => EdgePrior::spanning(),
        Structure::Clusters => {
            EdgePrior::constant(contrast.edge_penalty(&contrast.state(&w), run.seed()))
        }
    });
    treewise_graph::internal::check_prior(&prior, white.size())?;
    let landscape = Landscape::new(contrast, Manifold::Rotations, prior);
    let mut point = landscape.point(w);
    landscape.score_all(&mut point);
    let report = new_report(Stop::Converged, 0, Vec::new());
    finish(white, &point, Structure::Tree, report, &|_, _| Ok(None), Measure::Instant)
}
