//! Plain independent component analysis, as a method and as a start for TCA.

mod config;
mod fastica;
mod jade;
mod picard;
mod tanh;

use treewise_core::internal::Run;
use treewise_core::{RunError, Stop};
use treewise_linalg::internal::{Isa, JointDiagonal, Signals, random_orthogonal};

pub use self::config::IcaConfig;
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

/// An algorithm's limits, and its progress so far.
pub struct Iterations<'a> {
    /// The run that it is part of.
    pub run: Run<'a>,
    tolerance: f64,
    limit: usize,
    /// The objective after each iteration.
    pub trace: Vec<f64>,
    /// Why it stopped.
    pub stop: Stop,
}

impl<'a> Iterations<'a> {
    /// At most `limit` iterations.
    pub fn new(run: Run<'a>, tolerance: f64, limit: usize) -> Self {
        Self { run, tolerance, limit, trace: Vec::new(), stop: Stop::Converged }
    }

    /// Counts an iteration that left `change` to be compared with the tolerance. Returns whether
    /// another should follow.
    pub fn go_on(&mut self, objective: f64, change: f64) -> Result<bool, RunError> {
        self.trace.push(objective);
        self.run.tick("unmixing", self.trace.len(), objective)?;
        if change >= self.tolerance && self.trace.len() >= self.limit {
            self.stop = Stop::IterationLimit;
        }
        Ok(change >= self.tolerance && self.stop == Stop::Converged)
    }

    /// Sweeps until no pair turns by more than the tolerance, in radians. Returns the rotation.
    pub fn diagonalise(&mut self, mut matrices: JointDiagonal) -> Result<Matrix, RunError> {
        loop {
            let turned = matrices.sweep(Isa::best(), self.tolerance);
            if !self.go_on(matrices.residual(), if turned > 0 { f64::INFINITY } else { -1.0 })? {
                return Ok(matrices.basis().clone());
            }
        }
    }
}

/// The rotation of `white` that `algorithm` finds from random start number `start`.
pub(crate) fn rotate(
    algorithm: Ica,
    white: &Signals,
    start: usize,
    iterations: &mut Iterations<'_>,
) -> Result<Matrix, TcaError> {
    let (components, most) = (white.count(), jade::MOST_COMPONENTS);
    let w = random_orthogonal(components, &mut iterations.run.rng(start as u64));
    Ok(match algorithm {
        Ica::FastIca => fastica::fastica(white, w, iterations)?,
        Ica::Jade if components > most => {
            return Err(TcaError::TooManyComponents { method: "JADE", components, most });
        }
        Ica::Jade => jade::jade(white, iterations)?,
        Ica::Picard => picard::picard(white, w, iterations)?,
    })
}
