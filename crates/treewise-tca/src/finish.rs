//! From a point of the search to a model in the user's units.

use treewise_core::internal::{Run, SortByNumber};
use treewise_linalg::internal::inverse;

use crate::diagnose::{AmbiguityTest, diagnose};
use crate::groups::{Measure, instant_coupling, spectral_coupling};
use crate::search::{Landscape, Manifold, Point};
use crate::white::White;
use crate::{
    Contrast, EdgePrior, FitReport, Forest, Matrix, Refinement, Separation, Structure, TcaError,
    Warning,
};

/// Orders the components, signs them, and adds the warnings. Every pair of `point` must be scored.
pub(crate) fn finish<S>(
    white: &White,
    point: &Point<S>,
    structure: Structure,
    report: FitReport<Warning>,
    ambiguity: AmbiguityTest<'_>,
    measure: Measure,
) -> Result<Separation, TcaError> {
    let (whitening, size) = (&white.whitening, white.size());
    let (inverse, _) =
        inverse(&point.w).filter(|_| point.value.is_finite()).ok_or(TcaError::Degenerate)?;
    let (mixing, deviation) = (whitening.backward() * &inverse, whitening.deviation());
    let varying: Vec<usize> = (0..deviation.len()).filter(|&j| deviation[j] > 0.0).collect();
    let loadings =
        |u: usize| varying.iter().map(|&j| mixing[(j, u)] / deviation[j]).collect::<Vec<_>>();
    let power =
        |u| loadings(u).iter().map(|loading| loading * loading).sum::<f64>() / varying.len() as f64;
    let sign = |u| {
        loadings(u).into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).map_or(1.0, f64::signum)
    };
    let (powers, signs): (Vec<f64>, Vec<f64>) = (0..size).map(|u| (power(u), sign(u))).unzip();

    let mut order: Vec<usize> = (0..size).collect();
    order.sort_falling(|&u| powers[u]);
    let mut place = vec![0; size];
    order.iter().enumerate().for_each(|(k, &u)| place[u] = k);

    let w = Matrix::from_fn(size, size, |k, j| signs[order[k]] * point.w[(order[k], j)]);
    let forest =
        Forest::new(size, point.forest.edges().iter().map(|&(u, v)| (place[u], place[v])))?;
    let strength = |a: usize, b: usize| {
        if a == b { 0.0 } else { point.pair_term(order[a], order[b]).max(0.0) }
    };
    let mut model = Separation {
        rank: whitening.rank(),
        mean: whitening.mean().to_vec(),
        unmixing: &w * whitening.forward(),
        mixing: Matrix::from_fn(deviation.len(), size, |j, k| {
            signs[order[k]] * mixing[(j, order[k])]
        }),
        variance_shares: order.iter().map(|&u| powers[u]).collect(),
        dependence: Matrix::from_fn(size, size, strength),
        groups: forest.groups(),
        confidence: None,
        forest,
        refinement: Refinement::None,
        stability: None,
        report,
    };
    if !model.is_finite() {
        return Err(TcaError::Degenerate);
    }
    if structure == Structure::Clusters {
        let coupling = match measure {
            Measure::Instant => instant_coupling(&white.signals, &w, &model.forest),
            Measure::Spectral => {
                spectral_coupling(&white.signals, &w, &model.forest, &model.dependence)
            }
        };
        model.groups = coupling.groups();
        model.confidence = Some(coupling.confidence(&model.groups));
    }
    model.report.warnings = diagnose(white, &w, &model, structure, ambiguity)?;
    Ok(model)
}

/// The model of a method that has no edges. Its forest shows what dependence `contrast` still finds.
pub fn finish_independent<C: Contrast>(
    run: Run<'_>,
    white: &White,
    contrast: &C,
    w: Matrix,
    report: FitReport<Warning>,
    ambiguity: AmbiguityTest<'_>,
    measure: Measure,
) -> Result<Separation, TcaError> {
    let prior = EdgePrior::constant(contrast.edge_penalty(&contrast.state(&w), run.seed()));
    let point = Landscape::new(contrast, Manifold::Rotations, prior).point(w);
    finish(white, &point, Structure::Clusters, report, ambiguity, measure)
}
