//! The rows that a model is fitted to or asked about.

use std::fmt;

use treewise_core::DataError;

use crate::{HmeError, Samples};

/// The distribution of the target at each expert.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Family {
    /// One real target or several, with a full covariance.
    #[default]
    Gaussian,
    /// The classes 0 and 1, with a logit link.
    Binomial,
    /// The classes 0, 1, 2 and so on, with a softmax link.
    Multinomial,
    /// Counts, with a log link.
    Poisson,
    /// Positive numbers, with a log link and a shape for each expert.
    Gamma,
}

impl Family {
    /// Every family.
    pub const ALL: &[Self] =
        &[Self::Gaussian, Self::Binomial, Self::Multinomial, Self::Poisson, Self::Gamma];

    /// Its name in options and in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gaussian => "gaussian",
            Self::Binomial => "binomial",
            Self::Multinomial => "multinomial",
            Self::Poisson => "poisson",
            Self::Gamma => "gamma",
        }
    }

    /// What it suits, as a line of help.
    #[doc(hidden)]
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Gaussian => "Real numbers: one target or several",
            Self::Binomial => "Two classes",
            Self::Multinomial => "Any number of classes",
            Self::Poisson => "Counts",
            Self::Gamma => "Positive numbers, such as durations",
        }
    }

    /// The targets that it takes, in words.
    #[doc(hidden)]
    pub fn range(self) -> &'static str {
        match self {
            Self::Gaussian => "finite numbers",
            Self::Binomial => "the classes 0 and 1",
            Self::Multinomial => "the classes of the fit, numbered from 0",
            Self::Poisson => "whole numbers from 0 up",
            Self::Gamma => "numbers above 0",
        }
    }

    /// Whether its targets are classes.
    pub fn has_classes(self) -> bool {
        matches!(self, Self::Binomial | Self::Multinomial)
    }

    /// The limit on a class's number, before a fit has counted them.
    #[doc(hidden)]
    pub fn most_classes(self) -> usize {
        if self == Self::Binomial { 2 } else { usize::MAX }
    }

    fn takes(self, value: f64, classes: usize) -> bool {
        let is_count = value >= 0.0 && value.fract() == 0.0;
        match self {
            _ if value.is_nan() => true,
            Self::Gaussian => true,
            Self::Binomial | Self::Multinomial => is_count && value < classes as f64,
            Self::Poisson => is_count && value < 1e15,
            Self::Gamma => value > 0.0,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gaussian => "Gaussian",
            Self::Binomial => "binomial",
            Self::Multinomial => "multinomial",
            Self::Poisson => "Poisson",
            Self::Gamma => "gamma",
        })
    }
}

/// Rows to predict for. [`Samples`] convert into it. They may have no columns.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    pub(crate) x: Samples<'a>,
    pub(crate) offsets: Option<&'a [f64]>,
}

impl<'a> From<Samples<'a>> for Inputs<'a> {
    fn from(x: Samples<'a>) -> Self {
        Self { x, offsets: None }
    }
}

fn check_length(what: &'static str, found: usize, rows: usize) -> Result<(), HmeError> {
    if found == rows { Ok(()) } else { Err(HmeError::Length { what, found, rows }) }
}

fn check_values(x: Samples<'_>, width: usize, takes_gaps: bool) -> Result<(), DataError> {
    if takes_gaps { x.check_width_with_gaps(width) } else { x.check_width(width) }
}

impl<'a> Inputs<'a> {
    /// Inputs with a number for each row that every expert adds to its linear predictor, such as
    /// the logarithm of an exposure.
    pub fn with_offsets(x: Samples<'a>, offsets: &'a [f64]) -> Self {
        Self { x, offsets: Some(offsets) }
    }

    pub(crate) fn offset(&self, row: usize) -> f64 {
        self.offsets.map_or(0.0, |offsets| offsets[row])
    }

    pub(crate) fn check(&self, width: usize, takes_gaps: bool) -> Result<(), HmeError> {
        if self.x.rows() == 0 || self.x.columns().max(width) > 0 {
            check_values(self.x, width, takes_gaps)?;
        }
        let Some(offsets) = self.offsets else { return Ok(()) };
        check_length("offsets", offsets.len(), self.x.rows())?;
        match offsets.iter().position(|offset| !offset.is_finite()) {
            Some(row) => {
                Err(DataError::NonFinite { row, column: width, value: offsets[row] }.into())
            }
            None => Ok(()),
        }
    }
}

/// Inputs with their targets.
#[derive(Clone, Copy, Debug)]
pub struct Observations<'a> {
    pub(crate) inputs: Inputs<'a>,
    pub(crate) targets: Samples<'a>,
    weights: Option<&'a [f64]>,
}

impl<'a> Observations<'a> {
    /// Rows are samples in both tables. Only the Gaussian family takes several targets.
    pub fn new(inputs: impl Into<Inputs<'a>>, targets: Samples<'a>) -> Self {
        Self { inputs: inputs.into(), targets, weights: None }
    }

    /// Makes each row count in a fit as this many rows.
    #[must_use]
    pub fn weights(self, weights: &'a [f64]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Rows without inputs, for which a tree is a density of the targets.
    pub fn unconditional(targets: Samples<'a>) -> Self {
        Self::new(no_inputs(targets.rows()), targets)
    }

    pub(crate) fn of_mixture(x: Samples<'a>, weights: Option<&'a [f64]>) -> Self {
        Self { weights, ..Self::unconditional(x) }
    }

    pub(crate) fn rows(&self) -> usize {
        self.targets.rows()
    }

    pub(crate) fn has_weights(&self) -> bool {
        self.weights.is_some()
    }

    pub(crate) fn given_weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Whether all the targets of `row` are missing.
    pub(crate) fn is_blank(&self, row: usize) -> bool {
        (0..self.targets.columns()).all(|j| self.targets.get(row, j).is_nan())
    }

    /// A blank row says nothing of the targets, so it has none.
    pub(crate) fn weight(&self, row: usize) -> f64 {
        if self.is_blank(row) { 0.0 } else { self.given_weight(row) }
    }

    pub(crate) fn check(
        &self,
        (inputs, targets): (usize, usize),
        (family, classes): (Family, usize),
        gaps: [bool; 2],
    ) -> Result<(), HmeError> {
        self.inputs.check(inputs, gaps[0])?;
        check_length("targets", self.rows(), self.inputs.x.rows())?;
        check_values(self.targets, targets, gaps[1])?;
        let mut values = self.targets.column(0).enumerate();
        if let Some((row, value)) = values.find(|&(_, value)| !family.takes(value, classes)) {
            return Err(HmeError::Target { row, value, family });
        }
        let Some(weights) = self.weights else { return Ok(()) };
        check_length("weights", weights.len(), self.rows())?;
        match weights.iter().position(|weight| !(0.0..1e100).contains(weight)) {
            Some(row) => Err(HmeError::Weight { row, value: weights[row] }),
            None => Ok(()),
        }
    }
}

pub(crate) fn no_inputs(rows: usize) -> Samples<'static> {
    Samples::row_major(&[], rows, 0).expect("no values fill any number of empty rows")
}
