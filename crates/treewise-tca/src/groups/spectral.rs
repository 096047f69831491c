//! Coupling at any lag: the mutual information rate of two components, less what they share with
//! most of the others.

use rand::RngExt;
use treewise_core::internal::random_stream;
use treewise_linalg::internal::{Signals, pairs};

use super::coupling::Coupling;
use super::instant::{instant_coupling, shared_with_most};
use super::members_of;
use crate::{Forest, Matrix};

/// A tree that holds this share of so many components or more has chained separate sources.
const LUMP_SHARE: f64 = 0.8;
const LUMP_COMPONENTS: usize = 8;
/// The multiple of two components' usual dependence that is no sign of coupling.
const BACKGROUND: f64 = 6.0;
/// Keeps the errors apart from other random streams.
const TASK: u64 = 1 << 57;

/// Whether `forest` is nearly all one large tree, as it is in real recordings.
pub(crate) fn is_lump(forest: &Forest) -> bool {
    let largest = members_of(&forest.groups()).iter().map(Vec::len).max().unwrap_or(0);
    largest >= LUMP_COMPONENTS && largest as f64 >= LUMP_SHARE * forest.nodes() as f64
}

/// The coupling of the components `w` times `white`, whose mutual information rates are `rates`.
///
/// Real recordings are coherent everywhere, a little. In their one tree the
/// coupling at one instant counts too, since a beat or a blink shows in it more clearly.
pub(crate) fn spectral_coupling(
    white: &Signals,
    w: &Matrix,
    forest: &Forest,
    rates: &Matrix,
) -> Coupling {
    let (size, samples) = (w.rows(), white.samples() as f64);
    let is_exact = !is_lump(forest);
    let (usual, mut coupling) = (shared_with_most(rates), instant_coupling(white, w, forest));
    let (parts, mut rng) = (coupling.estimates.len(), random_stream(0, TASK));
    for (u, v) in pairs(size) {
        let background = if is_exact { 0.0 } else { BACKGROUND * (usual[u] * usual[v]).sqrt() };
        let rate = rates[(u, v)] - background;
        let instant =
            coupling.estimates.iter().map(|part| part[(u, v)]).sum::<f64>() / parts as f64;
        if rate > instant {
            // The spectra are of all the rows together, so the parts get errors of the size that a
            // Gaussian process would give them. They come in pairs that cancel.
            let deviation = (2.0 * rates[(u, v)] * parts as f64 / samples).sqrt();
            for pair in coupling.estimates.chunks_mut(2) {
                let error =
                    deviation * if rng.random() { 1.0 } else { -1.0 } * (pair.len() - 1) as f64;
                for (part, error) in pair.iter_mut().zip([error, -error]) {
                    (part[(u, v)], part[(v, u)]) = (rate + error, rate + error);
                }
            }
        }
    }
    Coupling { is_exact, ..coupling }
}
