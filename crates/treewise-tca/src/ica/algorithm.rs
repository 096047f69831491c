//! The choice among the algorithms of plain ICA.

use treewise_linalg::internal::{Signals, random_orthogonal};

use super::unconstrained::{amica, infomax};
use super::{fastica, jade, picard};
use crate::iterations::Iterations;
use crate::{Matrix, TcaError};

/// An algorithm of plain ICA. Each finds components with light or heavy tails. The first three keep
/// them uncorrelated.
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
    /// Extended Infomax (Lee, Girolami and Sejnowski 1999) by Picard's method, with no constraint
    /// on the components' correlations.
    Infomax,
    /// AMICA's model (Palmer et al. 2008): no such constraint, and a mixture density that adapts to
    /// each component. It is fitted by a quasi-Newton method.
    Amica,
}

impl Ica {
    /// Whether the components are uncorrelated.
    pub(crate) fn is_rotation(self) -> bool {
        !matches!(self, Self::Infomax | Self::Amica)
    }
}

/// The steps of Picard on rotations that bring the methods without a constraint near a solution.
const ROTATION_STEPS: usize = 30;

/// Random start number `start`, after a few steps on rotations.
pub(crate) fn rough_rotation(
    white: &Signals,
    start: usize,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, TcaError> {
    let steps = ROTATION_STEPS.min(iterations.remaining() / 2);
    iterations.warm_up(steps, |stage| unmix(Ica::Picard, white, start, 1e-2, stage))
}

/// The W, with rows of unit length in the `white` data, that `algorithm` finds from random start number `start`.
pub(crate) fn unmix(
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
        Ica::Infomax => {
            infomax(white, rough_rotation(white, start, iterations)?, tolerance, iterations)?
        }
        Ica::Amica => {
            amica(white, rough_rotation(white, start, iterations)?, None, tolerance, iterations)?.w
        }
    })
}
