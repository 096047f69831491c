//! The separation of components that another model found.

use treewise_linalg::internal::normalise;

use crate::common::Common;
use crate::contrast::EntropyContrast;
use crate::finish::finish;
use crate::groups::Measure;
use crate::search::{Landscape, Manifold};
use crate::white::{MOST_COMPONENTS, White};
use crate::{
    EdgePrior, Entropy, FitReport, Forest, Matrix, Samples, Separation, Structure, TcaError,
    Warning,
};

/// The components `unmixing` times `x`, in a forest that ties each to the strongest of its `parents`.
///
/// A separation orders its components in its own way, so each one's row of `unmixing` comes too.
pub fn separation_along(
    x: Samples<'_>,
    unmixing: &Matrix,
    parents: &[Vec<usize>],
    report: FitReport<Warning>,
) -> Result<(Separation, Vec<usize>), TcaError> {
    let white = White::new(x, &Common::default(), "a density", MOST_COMPONENTS)?;
    let size = white.size();
    if size != unmixing.rows() {
        return Err(TcaError::NoDensity("some columns are combinations of the others"));
    }
    let mut w = unmixing * white.whitening.backward();
    (0..size).for_each(|u| normalise(w.row_mut(u)));
    let contrast = EntropyContrast::new(Entropy::kde(), white.coarse())?;
    let landscape = Landscape::new(&contrast, Manifold::Rotations, EdgePrior::spanning());
    let mut point = landscape.point(w);
    landscape.score_all(&mut point);
    let strongest = |u: usize| {
        let order =
            |&a: &usize, &b: &usize| point.pair_term(u, a).total_cmp(&point.pair_term(u, b));
        Some((u, parents[u].iter().copied().max_by(order)?))
    };
    point.forest = Forest::new(size, (0..size).filter_map(strongest))?;
    let warnings = report.warnings.clone();
    let mut model =
        finish(&white, &point, Structure::Tree, report, &|_, _| Ok(None), Measure::Instant)?;
    model.report.warnings = warnings;
    let matches = unmixing * model.mixing();
    let row = |k: usize| {
        (0..size).max_by(|&u, &v| matches[(u, k)].abs().total_cmp(&matches[(v, k)].abs()))
    };
    let rows = (0..size).filter_map(row).collect();
    Ok((model, rows))
}
