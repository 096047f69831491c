//! Numbering a state's components as the first state's are.

use treewise_linalg::internal::{dot, normalise};

use crate::groups::in_order;
use crate::stability::matches;
use crate::{Forest, Matrix, Separation, Stability, TcaError, Warning};

/// A row of unit length for each component of `model`: what it adds to each column, over that
/// column's size in `first`.
pub(super) fn patterns(model: &Separation, first: &Separation) -> Matrix {
    let size = |j: usize| dot(first.mixing.row(j), first.mixing.row(j)).sqrt();
    let sizes = Vec::from_iter((0..first.mean.len()).map(size));
    let weight = |u, j: usize| if sizes[j] > 0.0 { model.mixing[(j, u)] / sizes[j] } else { 0.0 };
    let mut all = Matrix::from_fn(model.components(), sizes.len(), weight);
    all.as_mut_slice().chunks_exact_mut(sizes.len()).for_each(normalise);
    all
}

/// `model` with each component in the place, and with the sign, of the one in `first` whose pattern
/// it resembles.
pub(super) fn matched(model: Separation, first: &Separation) -> Result<Separation, TcaError> {
    let (own, theirs) = (patterns(&model, first), patterns(first, first));
    let found = matches(&theirs, &own).into_iter().map(|found| Some(found?.0));
    let order = found.collect::<Option<Vec<_>>>().filter(|order| order.len() == own.rows());
    let order = order.ok_or(TcaError::StateRank)?;
    let sign = |k: usize| dot(theirs.row(k), own.row(order[k])).signum();
    let signs = Vec::from_iter((0..order.len()).map(sign));
    reordered(model, &order, &signs)
}

/// `model` with component `order[k]` in place k, times `signs[k]`.
fn reordered(model: Separation, order: &[usize], signs: &[f64]) -> Result<Separation, TcaError> {
    let (size, columns, mut place) = (order.len(), model.mean.len(), vec![0; order.len()]);
    order.iter().enumerate().for_each(|(k, &u)| place[u] = k);
    let picked = |values: &[f64]| Vec::from_iter(order.iter().map(|&u| values[u]));
    let moved = |&(u, v): &(usize, usize)| (place[u].min(place[v]), place[u].max(place[v]));
    let forest = Forest::new(size, model.forest.edges().iter().map(moved))?;
    let stability = model.stability.as_ref().map(|scores| {
        let before = |edge: &_| model.forest.edges().iter().position(|old| moved(old) == *edge);
        let edges = forest.edges().iter().filter_map(before).map(|at| scores.edges[at]);
        Stability { components: picked(&scores.components), edges: edges.collect() }
    });
    let old_groups = Vec::from_iter(order.iter().map(|&u| model.groups[u]));
    let groups = in_order(&old_groups);
    let confidence = model.confidence.map(|before| {
        let mut after = before.clone();
        groups.iter().zip(&old_groups).for_each(|(&new, &old)| after[new] = before[old]);
        after
    });
    let mut report = model.report;
    for warning in &mut report.warnings {
        if let Warning::GaussianComponents { components } | Warning::AlikeSpectra { components } =
            warning
        {
            components.iter_mut().for_each(|u| *u = place[*u]);
            components.sort_unstable();
        }
    }
    Ok(Separation {
        unmixing: Matrix::from_fn(size, columns, |k, j| signs[k] * model.unmixing[(order[k], j)]),
        mixing: Matrix::from_fn(columns, size, |j, k| signs[k] * model.mixing[(j, order[k])]),
        variance_shares: picked(&model.variance_shares),
        dependence: Matrix::from_fn(size, size, |a, b| model.dependence[(order[a], order[b])]),
        forest,
        groups,
        confidence,
        stability,
        report,
        ..model
    })
}
