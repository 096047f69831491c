//! Refinement: W and the densities together, by likelihood.

use rand::RngExt;

use treewise_linalg::internal::{
    Isa, Signals, cholesky_inverse, combine, nearest_orthogonal, normalise,
};

use super::factor::MOST_TARGETS;
use super::joint::{Goal, Joint, Mixing};
use super::sizing::sized_factors;
use crate::iterations::Iterations;
use crate::{Forest, Matrix, Refinement, Stop, Structure, TcaConfig, TcaError};

const HELD_OUT: f64 = 0.2;
/// Fewer rows for each component than this cannot size a density.
const LEAST_ROWS: usize = 30;
/// Keeps the choice of rows apart from the search's random streams.
const TASK: u64 = 1 << 61;

/// Whether the held-out rows' `gains` in log density are no loss, beyond what chance and the
/// start's having seen those rows explain.
fn is_supported(gains: &[f64], head_start: f64) -> bool {
    let count = gains.len() as f64;
    let mean = gains.iter().sum::<f64>() / count;
    let error = (gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>()).sqrt() / count;
    mean + head_start + 2.0 * error > 0.0
}

/// Moves `w`, whose components in the `white` data are tied by `forest`, if held-out rows allow.
pub(crate) fn refine(
    config: &TcaConfig,
    white: &Signals,
    w: &mut Matrix,
    forest: &Forest,
    iterations: &mut Iterations<'_>,
) -> Result<Refinement, TcaError> {
    let (size, samples) = (w.rows(), white.samples());
    let (structure, tolerance) = (config.chosen_structure(), config.chosen_tolerance());
    // Within a cluster any basis is as good, so only the clusters themselves are separated further.
    let (labels, joint) = match structure {
        Structure::Tree => ((0..size).collect(), 1),
        Structure::Clusters => (forest.groups(), MOST_TARGETS),
    };
    let free = labels
        .iter()
        .map(|label| labels.iter().filter(|&other| other != label).count())
        .sum::<usize>();
    if free == 0 || samples < LEAST_ROWS * size.max(4) || !iterations.may_step()? {
        return Ok(Refinement::None);
    }
    let Some((mut precision, _)) = cholesky_inverse(&(&*w * &w.transpose())) else {
        iterations.end_stage(Stop::FactorisationFailed);
        return Ok(Refinement::None);
    };
    if structure == Structure::Clusters {
        precision = Matrix::identity(size);
    }
    let (mut components, mut rng) = (Signals::zeros(size, samples), iterations.run.rng(TASK));
    combine(Isa::best(), w, &(0..size).collect::<Vec<_>>(), white, &mut components);
    let is_held_out: Vec<bool> = (0..samples).map(|_| rng.random_bool(HELD_OUT)).collect();
    let (held_out, rows): (Vec<usize>, Vec<usize>) = (0..samples).partition(|&i| is_held_out[i]);
    let factors = match sized_factors(&components, &rows, forest, joint, iterations) {
        Err(TcaError::NoDensity(_)) => return Ok(Refinement::None),
        factors => factors?,
    };

    let mut fixed = Joint::new(&components, factors, None);
    fixed.select_samples(|i| !is_held_out[i]);
    fixed.descend(Goal::Trial, tolerance, iterations)?;
    if !iterations.may_step()? {
        return Ok(Refinement::None);
    }
    let before = fixed.log_densities();
    let mut moving = Joint::new(
        &components,
        fixed.into_factors(),
        Some(Mixing { precision, labels: labels.clone() }),
    );
    moving.select_samples(|i| !is_held_out[i]);
    iterations.stage = "refining";
    moving.descend(Goal::Trial, tolerance, iterations)?;
    let after = moving.log_densities();
    let gains: Vec<f64> = held_out.iter().map(|&i| after[i] - before[i]).collect();
    if !is_supported(&gains, free as f64 / rows.len() as f64) {
        return Ok(Refinement::Rejected);
    }
    moving.select_samples(|_| true);
    iterations.stage = "refining on all rows";
    moving.descend(Goal::Unmixing, tolerance, iterations)?;

    let mut refined = &moving.mixing_matrix() * w;
    refined.as_mut_slice().chunks_exact_mut(size).for_each(normalise);
    for label in 0..size {
        let members: Vec<usize> = (0..size).filter(|&u| labels[u] == label).collect();
        if members.len() > 1 {
            let white =
                nearest_orthogonal(&refined.select_rows(&members)).ok_or(TcaError::Degenerate)?;
            members
                .iter()
                .enumerate()
                .for_each(|(k, &u)| refined.row_mut(u).copy_from_slice(white.row(k)));
        }
    }
    *w = refined;
    Ok(Refinement::Kept)
}
