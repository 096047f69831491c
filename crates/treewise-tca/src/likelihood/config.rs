//! The options of the TCA density, and its fit.

use treewise_core::internal::{Run, new_report};
use treewise_linalg::internal::map_to_signals;

use super::TcaDensity;
use super::joint::Joint;
use super::sizing::Sizer;
use crate::contrast::EntropyContrast;
use crate::finish::finish;
use crate::search::{Landscape, Manifold};
use crate::white::{MOST_COMPONENTS, White};
use crate::{
    Control, EdgePrior, Entropy, Matrix, Samples, Search, Separation, Stop, Structure, TcaConfig,
    TcaError, Warning,
};

/// Which of W and the tree are fitted. These are the models of the paper's table 2.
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

    /// As [`TcaConfig::max_iterations`].
    #[must_use]
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { tca: self.tca.max_iterations(max_iterations), ..self }
    }

    /// As [`TcaConfig::tolerance`].
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tca: self.tca.tolerance(tolerance), ..self }
    }

    /// Sets the seed, the threads, progress and cancellation.
    #[must_use]
    pub fn control(self, control: Control) -> Self {
        Self { tca: self.tca.control(control), ..self }
    }

    /// Fits the model. Rows of `x` are samples, and no column may be a combination of others.
    pub fn fit(&self, x: Samples<'_>) -> Result<TcaDensity, TcaError> {
        let common = &self.tca.common;
        if common.components.is_some() {
            return Err(TcaError::Option(
                "a density needs all the components; do not ask for fewer",
            ));
        }
        let white =
            Run::start(&common.control, |_| White::new(x, None, ("a density", MOST_COMPONENTS)))?;
        let varying: Vec<usize> =
            (0..x.columns()).filter(|&j| white.whitening.deviation()[j] > 0.0).collect();
        if white.size() < varying.len() {
            return Err(TcaError::NoDensity(
                "some columns are combinations of the others; leave those out",
            ));
        }
        let no_edges = EdgePrior::constant(f64::MAX);
        let mut separation = match self.model {
            DensityModel::Tca => self.tca.fit(x)?,
            DensityModel::Ica => self
                .tca
                .clone()
                .structure(Structure::Clusters)
                .search(Search::Descent)
                .edge_prior(no_edges)
                .fit(x)?,
            DensityModel::ChowLiu => self.of_columns(
                (&white, &varying),
                self.tca.edge_prior.clone().unwrap_or_else(EdgePrior::spanning),
            )?,
            DensityModel::Independent => self.of_columns((&white, &varying), no_edges)?,
        };
        drop(white);
        // Components that cannot be told apart still give the right density.
        separation.report.warnings.retain(|warning| {
            !matches!(warning, Warning::GaussianComponents { .. } | Warning::OneLump { .. })
        });
        Run::start(&common.control, |run| {
            let components = map_to_signals(x, separation.mean(), separation.unmixing());
            let rows: Vec<usize> = (0..x.rows()).collect();
            let factors = Sizer { run, components: &components, rows: &rows }
                .factors(separation.forest(), 1)?;
            let mut joint = Joint::new(&components, factors, None);
            joint.descend(run, "fitting densities", 0.02)?;
            let size = separation.components();
            let weights = if matches!(self.model, DensityModel::Tca | DensityModel::Ica) {
                size * (size - 1)
            } else {
                0
            };
            let factors = joint.into_factors();
            let parameters =
                weights + factors.iter().map(|factor| factor.free_parameters()).sum::<usize>();
            let mut density = TcaDensity::new(separation, factors, (x.rows(), parameters, 0.0))
                .ok_or(TcaError::Degenerate)?;
            density.log_likelihood = density.log_density(x)?.iter().sum();
            density.log_likelihood.is_finite().then_some(density).ok_or(TcaError::Degenerate)
        })
    }

    /// The columns that vary as components, with the best forest on them.
    fn of_columns(
        &self,
        (white, varying): (&White, &[usize]),
        prior: EdgePrior,
    ) -> Result<Separation, TcaError> {
        let common = &self.tca.common;
        if common.starts.or(common.max_iterations).is_some() || common.tolerance.is_some() {
            return Err(TcaError::Option(
                "this model has no search, and so no starts, iteration limit or tolerance",
            ));
        }
        let (backward, deviation) = (white.whitening.backward(), white.whitening.deviation());
        let w = Matrix::from_fn(white.size(), white.size(), |u, k| {
            backward[(varying[u], k)] / deviation[varying[u]]
        });
        treewise_graph::internal::check_prior(&prior, white.size())?;
        Run::start(&common.control, |_| {
            let contrast = EntropyContrast::new(Entropy::kde(), &white.signals)?;
            let landscape = Landscape::new(&contrast, Manifold::Rotations, prior);
            let mut point = landscape.point(w);
            landscape.score_all(&mut point);
            finish(
                white,
                &point,
                Structure::Tree,
                new_report(Stop::Converged, 0, Vec::new()),
                &|_, _| Ok(None),
            )
        })
    }
}
