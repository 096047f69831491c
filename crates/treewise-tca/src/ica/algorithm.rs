//! The choice among the algorithms of plain ICA.

use treewise_linalg::internal::{Signals, random_orthogonal};

use super::{fastica, jade, picard};
use crate::iterations::Iterations;
use crate::{Matrix, TcaError};

/// An algorithm of plain ICA. Each finds uncorrelated components, with light or heavy tails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ica {
    /// Symmetric FastICA with the ln cosh contrast (Hyvärinen 1999).
    #[default]
    FastIca,
    /// Joint diagonalisation of fourth-order cumulants (Cardoso 1999), for up to 80 components.
    Jade,
    /// Extended Picard on rotations (Ablin, Cardoso and Gramfort 2018). It has FastICA's solutions,
    /// and reaches them more surely on real data.
    Picard,
}

/// The rotation of `white` that `algorithm` finds from random start number `start`.
pub(crate) fn rotate(
    algorithm: Ica,
    white: &Signals,
    start: usize,
    tolerance: f64,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, TcaError> {
    let (components, most) = (white.count(), jade::MOST_COMPONENTS);
    let w = random_orthogonal(components, &mut iterations.run.rng(start as u64));
    Ok(match algorithm {
        Ica::FastIca => fastica::fastica(white, w, tolerance, iterations)?,
        Ica::Jade if components > most => {
            return Err(TcaError::TooManyComponents { method: "JADE", components, most });
        }
        Ica::Jade => jade::jade(white, tolerance, iterations)?,
        Ica::Picard => picard::picard(white, w, tolerance, iterations)?,
    })
}
