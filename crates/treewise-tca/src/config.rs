//! The options of TCA.

use crate::common::Common;
use crate::{Control, EdgePrior, Entropy, Ica, Kgv, Matrix, Search, TcaError};

/// The default tolerance, in nats for each component.
pub(crate) const USUAL_TOLERANCE: f64 = 2e-6;
pub(crate) const USUAL_CORRELATION_PENALTY: f64 = 0.01;
pub(crate) const USUAL_ITERATIONS: usize = 10_000;

/// What ties the components together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Structure {
    /// Each edge has a cost, so the forest falls into independent clusters. The components of one
    /// group are uncorrelated.
    #[default]
    Clusters,
    /// Components may correlate, and one tree spans them all.
    Tree,
}

/// A contrast for independent samples. [`Entropy`] and [`Kgv`] convert into it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum BuiltinContrast {
    /// Entropies of components and edges, by kernel density estimation or from cumulants.
    Entropy(Entropy),
    /// The kernel generalised variance, for up to 64 components.
    Kgv(Kgv),
}

impl From<Entropy> for BuiltinContrast {
    fn from(estimator: Entropy) -> Self {
        Self::Entropy(estimator)
    }
}

impl From<Kgv> for BuiltinContrast {
    fn from(kgv: Kgv) -> Self {
        Self::Kgv(kgv)
    }
}

/// Where the search begins.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Start {
    /// At the result of plain ICA.
    Ica(Ica),
    /// At the result of TCA with this estimator, such as the cheap [`Entropy::gram_charlier`].
    Tca(Entropy),
    /// At a random rotation of the white data.
    Random,
    /// At this unmixing matrix: a row a component, and a column for each of the data.
    Unmixing(Matrix),
}

/// Settings for tree-dependent component analysis (Bach and Jordan 2003, section 6).
///
/// TCA minimises the mutual information of the components, less that of each edge of a forest, over
/// the unmixing matrix and the forest. A fit takes up to 512 components.
///
/// ```
/// use treewise_tca::{Structure, TcaConfig};
///
/// let problem = treewise_synthetic::TreeProblem::generate(4, 1000, 0);
/// let model = TcaConfig::default().structure(Structure::Tree).fit(problem.data().samples())?;
/// assert_eq!(problem.errors(model.unmixing(), model.forest()).structure, 0.0);
/// # Ok::<(), treewise_tca::TcaError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TcaConfig {
    pub(crate) structure: Option<Structure>,
    pub(crate) contrast: Option<BuiltinContrast>,
    pub(crate) search: Option<Search>,
    pub(crate) start: Option<Start>,
    pub(crate) edge_prior: Option<EdgePrior>,
    pub(crate) correlation_penalty: Option<f64>,
    pub(crate) covariance_constraint: Option<f64>,
    pub(crate) refine: Option<bool>,
    pub(crate) common: Common,
}

impl TcaConfig {
    /// Sets what ties the components together. The default is clusters, and for a density a tree.
    #[must_use]
    pub fn structure(self, structure: Structure) -> Self {
        Self { structure: Some(structure), ..self }
    }

    /// Sets the contrast. The default is [`Entropy::kde`].
    #[must_use]
    pub fn contrast(self, contrast: impl Into<BuiltinContrast>) -> Self {
        Self { contrast: Some(contrast.into()), ..self }
    }

    /// Sets the kind of search. The default is [`Search::Moves`]. KGV from its usual start, which
    /// has had those moves, gets [`Search::Rehang`]: its lowest minima lie further from the truth.
    /// A recording of 40 components or more that will be refined gets [`Search::Descent`].
    #[must_use]
    pub fn search(self, search: Search) -> Self {
        Self { search: Some(search), ..self }
    }

    /// Sets where the search begins. The default is Picard's ICA, which from 80 components on also
    /// looks at skewness. The KGV, which is slow and has many local minima, goes on from TCA with the KDE.
    #[must_use]
    pub fn start(self, start: Start) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Sets the prior on forests, in nats a sample. By default a tree spans all the components,
    /// and clusters pay for each edge what independent ones could score by chance.
    ///
    /// Weights on particular edges refer to the rows of the start.
    #[must_use]
    pub fn edge_prior(self, prior: EdgePrior) -> Self {
        Self { edge_prior: Some(prior), ..self }
    }

    /// Sets the weight, above 0 and below 1, of the penalty on correlation along the edges of a
    /// [`Structure::Tree`]. The default is 0.01. The paper's 0.05 biases inner nodes more.
    #[must_use]
    pub fn correlation_penalty(self, weight: f64) -> Self {
        Self { correlation_penalty: Some(weight), ..self }
    }

    /// Holds the components of a [`Structure::Tree`] to a covariance that factorises in the tree
    /// (appendix A.5), by adding their Gaussian T-mutual information with this weight. A weight of
    /// 100 is all but a constraint. The option suits only sources that depend linearly, and is off by
    /// default.
    #[must_use]
    pub fn covariance_constraint(self, weight: f64) -> Self {
        Self { covariance_constraint: Some(weight), ..self }
    }

    /// Sets whether W is refined, together with densities of the components, by likelihood. By
    /// default it is, unless held-out rows speak against it or a covariance constraint is set.
    #[cfg(feature = "refine")]
    #[must_use]
    pub fn refine(self, refine: bool) -> Self {
        Self { refine: Some(refine), ..self }
    }

    /// Separates only the leading principal components of the standardised columns. The default
    /// is the rank of the data.
    #[must_use]
    pub fn components(mut self, components: usize) -> Self {
        self.common.components = Some(components);
        self
    }

    /// Sets how many searches run, from the default of 1 to 10,000. The best one wins. Each has its
    /// own random choices. A start that has none, such as JADE or a given matrix, serves the first
    /// search, and the others begin at random rotations.
    #[must_use]
    pub fn starts(mut self, starts: usize) -> Self {
        self.common.starts = Some(starts);
        self
    }

    /// Limits the iterations of each start, over all its stages. The default is 10,000.
    ///
    /// An iteration is a step of the ICA that starts the search, a step on all of W, a sweep, a
    /// round of moves, or a step of refinement.
    #[must_use]
    pub fn max_iterations(mut self, max_iterations: usize) -> Self {
        self.common.max_iterations = Some(max_iterations);
        self
    }

    /// Sets the gain from a step, in nats for each component, that counts as none. The default is
    /// 2e-6. Refinement holds the mean gain of its last twenty steps to it.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.common.tolerance = Some(tolerance);
        self
    }

    /// States the step to which each column was rounded, in the column's units, or 0 where that is
    /// not known. A direction with under four times the variance of that rounding, step² / 12, is
    /// then no component. By default the rounding is judged from the digits of the values alone.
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

    pub(crate) fn chosen_tolerance(&self) -> f64 {
        self.common.tolerance.unwrap_or(USUAL_TOLERANCE)
    }

    pub(crate) fn chosen_structure(&self) -> Structure {
        self.structure.unwrap_or_default()
    }

    /// Refuses options that are out of range, or that could have no effect.
    pub(crate) fn check(&self) -> Result<(), TcaError> {
        match self.covariance_constraint {
            Some(_) if self.chosen_structure() != Structure::Tree || self.refine == Some(true) => {
                return Err(TcaError::Option(
                    "the covariance constraint applies only to a tree that is not refined",
                ));
            }
            Some(weight) if !(weight > 0.0 && weight <= 1e4) => {
                return Err(TcaError::Option(
                    "the covariance constraint's weight must be above 0 and at most 10000",
                ));
            }
            _ => {}
        }
        match self.correlation_penalty {
            Some(_) if self.chosen_structure() != Structure::Tree => Err(TcaError::Option(
                "clusters are uncorrelated; set a correlation penalty only for a tree",
            )),
            Some(weight) if !(weight > 0.0 && weight < 1.0) => {
                Err(TcaError::Option("the correlation penalty must be above 0 and below 1"))
            }
            _ => self.common.check(),
        }
    }
}

/// The checked options of a fit that brings its own contrast.
pub fn common_of(config: &TcaConfig) -> Result<&Common, TcaError> {
    config.check()?;
    if config.contrast.is_some() {
        return Err(TcaError::Option("this fit brings its own contrast; do not set another"));
    }
    if config.refine == Some(true) {
        return Err(TcaError::Option("only the contrasts for independent samples can be refined"));
    }
    Ok(&config.common)
}

/// Whether `config` says where the search begins.
pub fn has_start(config: &TcaConfig) -> bool {
    config.start.is_some()
}

/// The iterations that `config` allows each start.
pub fn iteration_limit(config: &TcaConfig) -> usize {
    config.common.max_iterations.unwrap_or(USUAL_ITERATIONS)
}
