//! A whole TCA fit: whiten, start, search a subsample, finish on all the rows, and refine.

use treewise_core::internal::Run;
use treewise_graph::internal::check_prior;
use treewise_linalg::internal::{
    inverse, map_rows, nearest_orthogonal, normalise, random_orthogonal,
};

use crate::config::{USUAL_CORRELATION_PENALTY, common_of, iteration_limit};
use crate::contrast::{EntropyContrast, KgvContrast};
use crate::diagnose::{AmbiguityTest, gaussian_components};
use crate::finish::finish;
use crate::groups::Measure;
use crate::ica::{skewed_picard, unmix};
use crate::iterations::Iterations;
#[cfg(feature = "refine")]
use crate::likelihood::Refiner;
use crate::search::{Landscape, Manifold, Point, Searcher};
use crate::white::{MOST_COMPONENTS, White};
use crate::{
    BuiltinContrast, Contrast, EdgePrior, Entropy, Ica, Matrix, Refinement, Samples, Search,
    Separation, Start, Stop, Structure, TcaConfig, TcaError,
};

pub(crate) const MOST_KGV_COMPONENTS: usize = 64;
/// Starts whose objectives are this close, in nats, found the same minimum.
pub(crate) const AGREEMENT: f64 = 0.005;
/// The ICA that starts a search hands over at this tolerance, or after so many iterations, but at least
/// one for each component. A search is slow to find the sources that the ICA has not begun to part.
const START_TOLERANCE: f64 = 1e-3;
const START_ITERATIONS: usize = 150;
/// From so many components on, the usual start also looks at skewness.
const SKEWED_START_FROM: usize = 80;
const MANY_COMPONENTS: usize = 40;
/// KGV's steps are dear among those. Where refinement will undo its search, that stops at this
/// multiple of the tolerance.
const ROUGH_KGV: f64 = 250.0;

/// A contrast, and what it brings to a fit.
pub struct Method<'a, C> {
    /// The contrast on all the rows.
    pub full: &'a C,
    /// The contrast on the subsample, if the search is to use one.
    pub coarse: Option<&'a C>,
    /// A start that replaces the config's, as rows of unit length in the white data.
    pub start: Option<Matrix>,
    /// The samples that the contrast reads in a search, or the number that would cost as much.
    pub cost: usize,
    /// Whether the rows are independent samples, whose likelihood can refine W.
    pub is_refinable: bool,
    /// The test of which components the contrast cannot tell apart.
    pub ambiguity: AmbiguityTest<'a>,
    /// What kind of dependence the contrast sees.
    pub measure: Measure,
}

/// Where the search of one start ended.
struct Outcome<'a, S> {
    point: Point<S>,
    iterations: Iterations<'a>,
    /// Why the last descent ended.
    stop: Stop,
}

impl TcaConfig {
    /// Fits the model. Rows of `x` are samples.
    pub fn fit(&self, x: Samples<'_>) -> Result<Separation, TcaError> {
        self.fit_within(x, iteration_limit(self))
    }

    /// As [`Self::fit`], with this `limit` on the iterations. The limit may be 0.
    pub(crate) fn fit_within(&self, x: Samples<'_>, limit: usize) -> Result<Separation, TcaError> {
        self.check()?;
        Run::start(&self.common.control, |run| {
            let iterations = Iterations::new(run, limit);
            match self.contrast.unwrap_or(Entropy::kde().into()) {
                BuiltinContrast::Entropy(estimator) => {
                    let white = White::new(x, &self.common, "TCA", MOST_COMPONENTS)?;
                    let of_rows = |rows| EntropyContrast::new(estimator, rows);
                    let coarse = white.subsample.as_ref().map(of_rows).transpose()?;
                    self.fit_samples(iterations, &white, coarse, of_rows(&white.signals)?, true)
                }
                BuiltinContrast::Kgv(kgv) => {
                    let white =
                        White::new(x, &self.common, "the KGV contrast", MOST_KGV_COMPONENTS)?;
                    let of_rows = |rows| KgvContrast::new(kgv, rows);
                    let coarse = white.subsample.as_ref().map(of_rows).transpose()?;
                    self.fit_samples(iterations, &white, coarse, of_rows(&white.signals)?, true)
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
            let white = White::new(x, &self.common, "TCA", MOST_COMPONENTS)?;
            let contrast = build(map_rows(x, white.whitening.mean(), white.whitening.forward()));
            self.fit_samples(
                Iterations::new(run, iteration_limit(self)),
                &white,
                None,
                contrast,
                false,
            )
        })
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
                (
                    Manifold::Spheres(
                        self.correlation_penalty.unwrap_or(USUAL_CORRELATION_PENALTY),
                    ),
                    prior,
                )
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

    /// The W at which start number `start` begins its search.
    fn first_point(
        &self,
        white: &White,
        start: usize,
        iterations: &mut Iterations<'_>,
    ) -> Result<Matrix, TcaError> {
        let run = iterations.run;
        let mut ica = |algorithm| {
            iterations.warm_up(START_ITERATIONS.max(white.size()), |stage| {
                if self.start.is_some() || white.size() < SKEWED_START_FROM {
                    return unmix(algorithm, &white.signals, start, START_TOLERANCE, stage);
                }
                let w = random_orthogonal(white.size(), &mut run.rng(start as u64));
                Ok(skewed_picard(&white.signals, w, START_TOLERANCE, stage)?)
            })
        };
        let usual = match self.contrast {
            Some(BuiltinContrast::Kgv(_)) => Start::Tca(Entropy::kde()),
            _ => Start::Ica(Ica::Picard),
        };
        let chosen = match self.start.as_ref().unwrap_or(&usual) {
            // Without random choices, a further start would only repeat the first.
            Start::Ica(Ica::Jade) | Start::Unmixing(_) if start > 0 => &Start::Random,
            chosen => chosen,
        };
        match chosen {
            Start::Ica(algorithm) if algorithm.is_rotation() => ica(*algorithm),
            Start::Ica(algorithm) => self.constrained(ica(*algorithm)?).ok_or(TcaError::Degenerate),
            Start::Random => Ok(random_orthogonal(white.size(), &mut run.rng(start as u64))),
            Start::Tca(estimator) => {
                let rows = white.coarse();
                let (contrast, w) = (EntropyContrast::new(*estimator, rows)?, ica(Ica::Picard)?);
                let penalty = || contrast.edge_penalty(&contrast.state(&w), run.seed());
                let landscape = self.landscape(&contrast, white.size(), penalty)?;
                let mut point = landscape.point(w);
                iterations.warm_up(usize::MAX, |stage| {
                    stage.stage = "searching";
                    Searcher::new(stage, rows, start, self.chosen_tolerance(), rows.samples())
                        .search(Search::Moves, &landscape, &mut point)
                })?;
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

    /// `w`, or for clusters the nearest rotation.
    fn constrained(&self, w: Matrix) -> Option<Matrix> {
        if self.chosen_structure() == Structure::Tree { Some(w) } else { nearest_orthogonal(&w) }
    }

    /// A fit to independent samples.
    fn fit_samples<C: Contrast>(
        &self,
        iterations: Iterations<'_>,
        white: &White,
        coarse: Option<C>,
        full: C,
        is_refinable: bool,
    ) -> Result<Separation, TcaError> {
        let method = Method {
            full: &full,
            coarse: coarse.as_ref(),
            start: None,
            cost: white.coarse().samples(),
            is_refinable,
            ambiguity: &|w, model| gaussian_components(&white.signals, w, model),
            measure: Measure::Instant,
        };
        fit_white(self, iterations, white, &method)
    }

    /// The kind of search, if it can take so many `components`.
    fn chosen_search(&self, components: usize) -> Result<Search, TcaError> {
        match (self.search, self.contrast, &self.start) {
            (Some(Search::Subtrees), ..) if components > MOST_KGV_COMPONENTS => {
                let (method, most) = ("the search by subtrees", MOST_KGV_COMPONENTS);
                Err(TcaError::TooManyComponents { method, components, most })
            }
            (Some(search), ..) => Ok(search),
            (None, Some(BuiltinContrast::Kgv(_)), None) => Ok(Search::Rehang),
            (None, ..) => Ok(Search::Moves),
        }
    }
}

/// Fits TCA to the `white` data. Each start goes on from the `shared` iterations, which hold the
/// limit and the work that the caller has done for all the starts.
pub fn fit_white<C: Contrast>(
    config: &TcaConfig,
    shared: Iterations<'_>,
    white: &White,
    method: &Method<'_, C>,
) -> Result<Separation, TcaError> {
    let (run, size, structure) = (shared.run, white.size(), config.chosen_structure());
    let (search, tolerance) = (config.chosen_search(size)?, config.chosen_tolerance());
    let begin = |start: usize| {
        let mut iterations = shared.clone();
        let w = match &method.start {
            Some(w) if start == 0 => config.constrained(w.clone()).ok_or(TcaError::Degenerate)?,
            Some(_) => random_orthogonal(size, &mut run.rng(start as u64)),
            None => config.first_point(white, start, &mut iterations)?,
        };
        Ok::<_, TcaError>((w, iterations))
    };
    let (first, iterations) = begin(0)?;
    let searched = method.coarse.unwrap_or(method.full);
    let penalty = || searched.edge_penalty(&searched.state(&first), run.seed());
    let mut landscape = config.landscape(searched, size, penalty)?;

    #[cfg(feature = "refine")]
    let refiner = (method.is_refinable
        && config.refine.unwrap_or(config.covariance_constraint.is_none()))
    .then_some(Refiner { white: &white.signals, structure, tolerance });
    #[cfg(feature = "refine")]
    let is_inexact = |point: &_| refiner.as_ref().is_some_and(|refiner| refiner.is_inexact(point));
    #[cfg(not(feature = "refine"))]
    let is_inexact = |_: &_| false;

    // Moves are dear among many components, and the refinement of a recording undoes what they find.
    let skips_moves = config.search.is_none()
        && size >= MANY_COMPONENTS
        && is_inexact(&landscape.point(first.clone()));
    let search = if skips_moves { Search::Descent } else { search };
    let is_dear = skips_moves && matches!(config.contrast, Some(BuiltinContrast::Kgv(_)));
    let rough = if is_dear { ROUGH_KGV * tolerance } else { tolerance };
    let search_from = |w: Matrix, mut iterations, start: usize| {
        let (mut point, counted): (_, &mut Iterations<'_>) = (landscape.point(w), &mut iterations);
        counted.stage = "searching";
        let searcher = Searcher::new(counted, white.coarse(), start, rough, method.cost);
        let stop = searcher.search(search, &landscape, &mut point)?;
        Ok::<_, TcaError>(Outcome { point, iterations, stop })
    };
    let mut best = search_from(first, iterations, 0)?;
    let mut values = vec![best.point.value];
    for start in 1..config.common.starts.unwrap_or(1) {
        let (w, iterations) = begin(start)?;
        let outcome = search_from(w, iterations, start)?;
        values.push(outcome.point.value);
        if outcome.point.value < best.point.value {
            best = outcome;
        }
    }
    let Outcome { mut point, mut iterations, mut stop } = best;
    let agreeing = values.iter().filter(|&&value| value <= point.value + AGREEMENT).count();

    // A forest that holds more than coupling is refined from the start, on all the rows, so
    // descending on them first is waste.
    let is_provisional = is_inexact(&point);
    if method.coarse.is_some() {
        iterations.stage = "finishing on all rows";
        let mut descend = |landscape: &Landscape<'_, C>, point: &mut Point<C::State>| {
            Searcher::new(&mut iterations, white.coarse(), 0, tolerance, method.cost).search(
                Search::Descent,
                landscape,
                point,
            )
        };
        // The subsample leaves the components a little mixed, which all the rows would take for
        // dependence. So the subsample's higher penalty holds until that mixing is gone.
        landscape.contrast = method.full;
        point = landscape.point(point.w);
        if !is_provisional {
            stop = descend(&landscape, &mut point)?;
        }
        let penalty = || method.full.edge_penalty(&point.state, run.seed());
        landscape = config.landscape(method.full, size, penalty)?;
        if landscape.choose_forest(&mut point) && !is_provisional {
            stop = descend(&landscape, &mut point)?;
        }
    }
    iterations.end_stage(if is_provisional { Stop::Converged } else { stop });
    let is_coherence =
        matches!((method.measure, structure), (Measure::Spectral, Structure::Clusters));
    if is_coherence {
        // Its objective is another, so it has no place in the trace.
        let traced = iterations.trace.len();
        let searcher = Searcher::new(&mut iterations, white.coarse(), 0, tolerance, method.cost);
        point = landscape.loosened(point, searcher)?;
        iterations.trace.truncate(traced);
    }
    if iterations.trace.last() != Some(&point.value) {
        iterations.trace.push(point.value);
    }
    #[cfg_attr(not(feature = "refine"), expect(unused_labels))]
    let (point, refinement) = 'refined: {
        #[cfg(feature = "refine")]
        if let Some(refiner) = &refiner {
            let is_inexact = is_provisional || (method.coarse.is_some() && is_inexact(&point));
            break 'refined refiner.refine(&landscape, point, is_inexact, &mut iterations)?;
        }
        landscape.canonicalise(&mut point);
        (point, Refinement::None)
    };
    run.check()?;
    let mut report = iterations.into_report();
    (report.starts, report.agreeing_starts) = (values.len(), agreeing);
    Ok(Separation {
        refinement,
        ..finish(white, &point, structure, report, method.ambiguity, method.measure)?
    })
}
