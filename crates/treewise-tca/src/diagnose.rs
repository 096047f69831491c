//! The checks behind a fit's warnings.

use treewise_density::internal::{GAUSSIAN_ENTROPY, entropy_kernel};

use treewise_linalg::internal::{Isa, Signals, combine, map_indices};

use crate::groups::best_count;
use crate::spikes::dominant_rows;
use crate::white::White;
use crate::{Entropy, Matrix, Separation, Structure, TcaError, Warning};

const LEAST_ROWS_A_COMPONENT: usize = 20;
/// Components that are tested together. All at once would be another copy of the data.
const BATCH: usize = 16;

/// From the components' weights in the white data and their model, a warning on those that the
/// contrast cannot tell apart.
pub type AmbiguityTest<'a> =
    &'a (dyn Fn(&Matrix, &Separation) -> Result<Option<Warning>, TcaError> + Sync);

/// The warnings of `model`, whose components are `w` times the white data.
pub(crate) fn diagnose(
    white: &White,
    w: &Matrix,
    model: &Separation,
    structure: Structure,
    ambiguity: AmbiguityTest<'_>,
) -> Result<Vec<Warning>, TcaError> {
    let deviation = white.whitening.deviation();
    let constant = (0..deviation.len()).filter(|&j| deviation[j] == 0.0);
    let mut warnings: Vec<_> = constant.map(|column| Warning::ConstantColumn { column }).collect();
    let (rank, columns) = (model.rank, deviation.len() - warnings.len());
    warnings.extend((rank < columns).then_some(Warning::ReducedRank { rank, columns }));
    let (rows, components) = (white.signals.samples(), white.size());
    warnings.extend(
        (rows < LEAST_ROWS_A_COMPONENT * components)
            .then_some(Warning::FewRows { rows, components }),
    );
    let mut spikes = [&white.wild_rows[..], &dominant_rows(&white.signals)].concat();
    spikes.sort_unstable();
    spikes.dedup();
    warnings.extend((!spikes.is_empty()).then_some(Warning::Spikes { rows: spikes }));
    warnings.extend(ambiguity(w, model)?);
    if structure == Structure::Clusters {
        warnings.extend(chained_cluster(model)?);
    }
    warnings.extend(Warning::of_stop(model.report.stop));
    Ok(warnings)
}

/// The largest set of components that are no further from Gaussian than a search among that many
/// Gaussians would leave them. A component that depends on a non-Gaussian one is identified by that
/// dependence, and is not listed.
pub(crate) fn gaussian_components(
    white: &Signals,
    w: &Matrix,
    model: &Separation,
) -> Result<Option<Warning>, TcaError> {
    let (isa, size, samples) = (Isa::best(), w.rows(), white.samples());
    let [cumulants, kde] = [Entropy::gram_charlier(), Entropy::kde()]
        .map(|estimator| entropy_kernel(estimator, isa, samples));
    let (cumulants, kde) = (cumulants?, kde?);
    // Twice N times a negentropy is a likelihood-ratio statistic. The KDE's sees shapes that the
    // cumulants miss, but has a bias to allow for.
    let of_signal = |signal: &[f32]| {
        let statistic = |entropy: f64| 2.0 * samples as f64 * (GAUSSIAN_ENTROPY - entropy);
        let skewed = statistic(cumulants.single(signal, None));
        if skewed > allowance(size) {
            skewed
        } else {
            skewed.max(statistic(kde.single(signal, None) + 0.003) - 20.0)
        }
    };
    let (all, mut statistics) = (Vec::from_iter(0..size), Vec::new());
    let mut batch = Signals::zeros(size.min(BATCH), samples);
    for rows in all.chunks(BATCH) {
        combine(isa, &w.select_rows(rows), &all[..rows.len()], white, &mut batch);
        statistics.extend(map_indices(rows.len(), 1, |k| of_signal(batch.get(k))));
    }
    let is_free = |u: usize, bound: f64| {
        let is_loose = |v: usize| {
            2.0 * samples as f64 * model.dependence[(u, v)] < 100.0 + bound && statistics[v] < bound
        };
        statistics[u] < bound && model.forest.neighbours(u).all(is_loose)
    };
    let within =
        |count: usize| (0..size).filter(|&u| is_free(u, allowance(count))).collect::<Vec<_>>();
    let found = (2..=size)
        .rev()
        .map(|count| (count, within(count)))
        .find(|(count, set)| set.len() >= *count);
    Ok(found.map(|(_, components)| Warning::GaussianComponents { components }))
}

/// What the statistic stays under for the least Gaussian direction among so many Gaussians.
fn allowance(gaussians: usize) -> f64 {
    16.0 + 4.0 * gaussians as f64
}

fn chained_cluster(model: &Separation) -> Result<Option<Warning>, TcaError> {
    let size = model.components();
    let members = |group: usize| model.groups.iter().filter(|&&label| label == group).count();
    let components = (0..size).map(members).max().unwrap_or(0);
    if components < 5 || 3 * components < 2 * size {
        return Ok(None);
    }
    Ok(Some(Warning::OneLump { components, suggested_groups: best_count(&model.dependence)? }))
}
