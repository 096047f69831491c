//! A whole TCA fit: whiten, start, search a subsample, and finish on all the rows.

use treewise_core::internal::{Run, new_report};
use treewise_graph::internal::check_prior;
use treewise_linalg::internal::{
    inverse, map_rows, nearest_orthogonal, normalise, random_orthogonal,
};

use crate::contrast::{EntropyContrast, KgvContrast};
use crate::diagnose::{Ambiguity, gaussian_components};
use crate::finish::finish;
use crate::ica::{Iterations, rotate};
#[cfg(feature = "refine")]
use crate::likelihood::refine;
use crate::search::{Landscape, Limits, Manifold, Searcher};
use crate::white::{Common, MOST_COMPONENTS, White};
use crate::{
    BuiltinContrast, Contrast, EdgePrior, Entropy, Ica, Matrix, Refinement, Samples, Search,
    Separation, Start, Stop, Structure, TcaConfig, TcaError,
};

const MOST_KGV_COMPONENTS: usize = 64;
/// Starts whose objectives are this close, in nats, found the same minimum.
const AGREEMENT: f64 = 0.005;

/// What a contrast brings to a fit.
pub struct Method<'a> {
    /// A start of its own, as rows of unit length in the white data.
    pub start: Option<Matrix>,
    /// The samples that it reads in a search, or those that would cost as much.
    pub cost: usize,
    /// Whether the rows are independent samples, whose likelihood can refine W.
    pub is_refinable: bool,
    /// Its test of which components it cannot tell apart.
    pub ambiguity: Ambiguity<'a>,
}

/// The checked options of a fit that brings its own contrast, and whether they name a start.
pub fn common_of(config: &TcaConfig) -> Result<(&Common, bool), TcaError> {
    config.check()?;
    if config.contrast.is_some() {
        return Err(TcaError::Option("this fit brings its own contrast; do not set another"));
    }
    if config.refine == Some(true) {
        return Err(TcaError::Option("only the contrasts for independent samples can be refined"));
    }
    Ok((&config.common, config.start.is_some()))
}

impl TcaConfig {
    /// Fits the model. Rows of `x` are samples.
    pub fn fit(&self, x: Samples<'_>) -> Result<Separation, TcaError> {
        self.check()?;
        Run::start(&self.common.control, |run| {
            match self.contrast.unwrap_or(Entropy::kde().into()) {
                BuiltinContrast::Entropy(estimator) => {
                    let white = White::new(x, self.common.components, ("TCA", MOST_COMPONENTS))?;
                    let coarse =
                        white.subsample.as_ref().map(|rows| EntropyContrast::new(estimator, rows));
                    self.fit_samples(
                        run,
                        &white,
                        (coarse.transpose()?, EntropyContrast::new(estimator, &white.signals)?),
                        true,
                    )
                }
                BuiltinContrast::Kgv(kgv) => {
                    let white = White::new(
                        x,
                        self.common.components,
                        ("the KGV contrast", MOST_KGV_COMPONENTS),
                    )?;
                    let coarse = white.subsample.as_ref().map(|rows| KgvContrast::new(kgv, rows));
                    self.fit_samples(
                        run,
                        &white,
                        (coarse.transpose()?, KgvContrast::new(kgv, &white.signals)?),
                        true,
                    )
                }
            }
        })
    }

    /// Fits the model with a contrast of your own, which `build` makes from the whitened rows of `x`.
    pub fn fit_with<C: Contrast>(
        &self,
        x: Samples<'_>,
        build: impl FnOnce(Matrix) -> C + Send,
    ) -> Result<Separation, TcaError> {
        common_of(self)?;
        Run::start(&self.common.control, |run| {
            let white = White::new(x, self.common.components, ("TCA", MOST_COMPONENTS))?;
            let contrast = build(map_rows(x, white.whitening.mean(), white.whitening.forward()));
            self.fit_samples(run, &white, (None, contrast), false)
        })
    }

    pub(crate) fn chosen_structure(&self) -> Structure {
        self.structure.unwrap_or_default()
    }

    fn check(&self) -> Result<(), TcaError> {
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

    /// The objective of `size` components. Only clusters without a prior need the calibrated `penalty`.
    fn landscape<'a, C: Contrast>(
        &self,
        contrast: &'a C,
        size: usize,
        penalty: impl FnOnce() -> f64,
    ) -> Result<Landscape<'a, C>, TcaError> {
        let (manifold, prior) = match self.chosen_structure() {
            Structure::Tree => {
                let prior = self.edge_prior.clone().unwrap_or_else(EdgePrior::spanning);
                (Manifold::Spheres(self.correlation_penalty.unwrap_or(0.01)), prior)
            }
            Structure::Clusters => {
                let calibrated = || EdgePrior::constant(penalty());
                (Manifold::Rotations, self.edge_prior.clone().unwrap_or_else(calibrated))
            }
        };
        check_prior(&prior, size)?;
        Ok(Landscape {
            constraint: self.covariance_constraint.unwrap_or(0.0),
            ..Landscape::new(contrast, manifold, prior)
        })
    }

    fn limits(&self, white: &White, samples: usize) -> Limits {
        Limits {
            tolerance: self.common.tolerance.unwrap_or(2e-6) * white.size() as f64,
            iterations: self.common.max_iterations.unwrap_or(10_000),
            samples,
        }
    }

    fn first_point(&self, run: Run<'_>, white: &White, start: usize) -> Result<Matrix, TcaError> {
        let ica = |algorithm| {
            rotate(algorithm, &white.signals, start, &mut Iterations::new(run, 1e-3, 150))
        };
        let usual = match self.contrast {
            Some(BuiltinContrast::Kgv(_)) => Start::Tca(Entropy::kde()),
            _ => Start::Ica(Ica::Picard),
        };
        match self.start.as_ref().unwrap_or(&usual) {
            Start::Ica(algorithm) => ica(*algorithm),
            Start::Random => Ok(random_orthogonal(white.size(), &mut run.rng(start as u64))),
            Start::Tca(estimator) => {
                let (contrast, w) =
                    (EntropyContrast::new(*estimator, white.coarse())?, ica(Ica::Picard)?);
                let penalty = || contrast.edge_penalty(&contrast.state(&w), run.seed());
                let landscape = self.landscape(&contrast, white.size(), penalty)?;
                let mut point = landscape.point(w);
                Searcher::new(
                    run,
                    white.coarse(),
                    start,
                    self.limits(white, white.coarse().samples()),
                )
                .search(Search::Moves, &landscape, &mut point)?;
                Ok(point.w)
            }
            Start::Unmixing(unmixing) => {
                const UNFIT: TcaError = TcaError::Option(
                    "the start needs independent rows, one for each component, and a column for each of the data",
                );
                let backward = white.whitening.backward();
                if (unmixing.rows(), unmixing.columns()) != (backward.columns(), backward.rows()) {
                    return Err(UNFIT);
                }
                let mut w = unmixing * backward;
                w.as_mut_slice().chunks_exact_mut(white.size()).for_each(normalise);
                inverse(&w).ok_or(UNFIT)?;
                self.constrained(w).ok_or(UNFIT)
            }
        }
    }

    fn constrained(&self, w: Matrix) -> Option<Matrix> {
        if self.chosen_structure() == Structure::Tree { Some(w) } else { nearest_orthogonal(&w) }
    }

    /// A fit to independent samples.
    fn fit_samples<C: Contrast>(
        &self,
        run: Run<'_>,
        white: &White,
        (coarse, full): (Option<C>, C),
        is_refinable: bool,
    ) -> Result<Separation, TcaError> {
        let gaussians =
            |w: &Matrix, model: &Separation| gaussian_components(&white.signals, w, model);
        let method = Method {
            start: None,
            cost: white.coarse().samples(),
            is_refinable,
            ambiguity: &gaussians,
        };
        fit_white(self, run, (white, &method), coarse.as_ref(), &full)
    }
}

/// Searches with the `coarse` contrast of the subsample, if there is one, and ends with `full`.
pub fn fit_white<C: Contrast>(
    config: &TcaConfig,
    run: Run<'_>,
    (white, method): (&White, &Method<'_>),
    coarse: Option<&C>,
    full: &C,
) -> Result<Separation, TcaError> {
    let is_polish =
        matches!((config.contrast, &config.start), (Some(BuiltinContrast::Kgv(_)), None));
    let search = config.search.unwrap_or(if is_polish { Search::Rehang } else { Search::Moves });
    if search == Search::Subtrees && white.size() > MOST_KGV_COMPONENTS {
        return Err(TcaError::TooManyComponents {
            method: "the search by subtrees",
            components: white.size(),
            most: MOST_KGV_COMPONENTS,
        });
    }
    let first_point = |start: usize| match &method.start {
        Some(w) if start == 0 => config.constrained(w.clone()).ok_or(TcaError::Degenerate),
        Some(_) => Ok(random_orthogonal(white.size(), &mut run.rng(start as u64))),
        None => config.first_point(run, white, start),
    };
    let first = first_point(0)?;
    let searched = coarse.unwrap_or(full);
    let penalty = || searched.edge_penalty(&searched.state(&first), run.seed());
    let mut landscape = config.landscape(searched, white.size(), penalty)?;
    let search_from = |w: Matrix, start: usize| {
        let (mut point, mut searcher) = (
            landscape.point(w),
            Searcher::new(run, white.coarse(), start, config.limits(white, method.cost)),
        );
        searcher.search(search, &landscape, &mut point).map(|()| (point, searcher))
    };
    let (mut point, mut searcher) = search_from(first, 0)?;
    let mut values = vec![point.value];
    for start in 1..config.common.starts.unwrap_or(1) {
        let other = search_from(first_point(start)?, start)?;
        values.push(other.0.value);
        if other.0.value < point.value {
            (point, searcher) = other;
        }
    }
    let agreeing = values.iter().filter(|&&value| value <= point.value + AGREEMENT).count();

    if coarse.is_some() {
        searcher.stage = "finishing on all rows";
        // The subsample leaves the components a little mixed, which all the rows would take for
        // dependence. So its higher penalty holds until that mixing is gone.
        landscape.contrast = full;
        point = landscape.point(point.w);
        searcher.search(Search::Descent, &landscape, &mut point)?;
        let penalty = || full.edge_penalty(&point.state, run.seed());
        landscape = config.landscape(full, white.size(), penalty)?;
        if landscape.choose_forest(&mut point) {
            searcher.search(Search::Descent, &landscape, &mut point)?;
        }
    }
    run.check()?;
    if searcher.trace.last() != Some(&point.value) {
        searcher.trace.push(point.value);
    }
    let mut report = new_report(searcher.stop, searcher.iterations, searcher.trace);
    (report.starts, report.agreeing_starts) = (values.len(), agreeing);
    let is_wanted = config.refine.unwrap_or(config.covariance_constraint.is_none());
    let mut refinement = Refinement::None;
    if is_wanted && method.is_refinable && report.stop == Stop::Converged {
        let job = |w: &mut _, forest: &_| {
            refine(run, &white.signals, w, (forest, config.chosen_structure()))
        };
        let (moved, outcome) = landscape.aside(point, job);
        (point, refinement) = (moved, outcome?);
    }
    landscape.canonicalise(&mut point);
    Ok(Separation {
        refinement,
        ..finish(white, &point, config.chosen_structure(), report, method.ambiguity)?
    })
}

#[cfg(not(feature = "refine"))]
fn refine(
    _: Run<'_>,
    _: &treewise_linalg::internal::Signals,
    _: &mut Matrix,
    _: (&crate::Forest, Structure),
) -> Result<Refinement, TcaError> {
    Ok(Refinement::None)
}
