//! What a fit says about itself.

use std::fmt;

/// Why a fit stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Stop {
    /// Further steps gained less than the tolerance.
    Converged,
    /// The iteration limit came first. The model is the best one found by then.
    IterationLimit,
    /// Further steps made the fit of held-out rows worse.
    HeldOut,
    /// An on-line fit has seen all the rows that it was given.
    EndOfData,
    /// A line search found no better point, although the gradient promised one.
    LineSearchFailed,
    /// A matrix that the next step needs could not be factorised.
    FactorisationFailed,
    /// A step of EM lowered the objective, and was taken back.
    StepRejected,
    /// The steps gained nothing, although a gradient promised more.
    Plateau,
    /// A search for the model's size reached the largest that it tries, while larger ones still gained.
    SizeLimit,
    /// A search used up its fixed number of moves while moves still helped.
    MoveBudget,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::IterationLimit => "iteration limit",
            Self::HeldOut => "early stopping",
            Self::EndOfData => "end of data",
            Self::LineSearchFailed => "line search failed",
            Self::FactorisationFailed => "factorisation failed",
            Self::StepRejected => "step rejected",
            Self::Plateau => "plateau",
            Self::SizeLimit => "size limit",
            Self::MoveBudget => "move budget",
        })
    }
}

/// How a fit went. `W` is the model family's type of warning.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FitReport<W> {
    /// Why the best start stopped.
    pub stop: Stop,
    /// Iterations that the best start took, over all its stages.
    pub iterations: usize,
    /// The objective of the best start as it went, ending at its final value.
    pub trace: Vec<f64>,
    /// Starts tried.
    pub starts: usize,
    /// Starts that reached the best objective, the best one included.
    pub agreeing_starts: usize,
    /// What the user should know before trusting the model.
    pub warnings: Vec<W>,
}

/// The report of one start, without warnings.
pub fn new_report<W>(stop: Stop, iterations: usize, trace: Vec<f64>) -> FitReport<W> {
    FitReport { stop, iterations, trace, starts: 1, agreeing_starts: 1, warnings: Vec::new() }
}
