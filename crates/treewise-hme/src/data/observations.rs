//! The rows that a model is fitted to or asked about.

use treewise_core::{DataError, Samples};

use crate::data::error::HmeError;
use crate::family::Family;

/// The most numbers in a sample, which fill 4 GiB. A system may grant more than it can deliver.
const MOST_NUMBERS: usize = 1 << 29;

/// Rows to predict for. [`Samples`] convert into `Inputs`, and may have no columns.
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

    /// Refuses rows without columns, which cost nothing to ask for, if an answer of `width`
    /// numbers for each is too large.
    pub(crate) fn check_room(&self, width: usize) -> Result<(), HmeError> {
        let (rows, numbers) = (self.x.rows(), self.x.rows().saturating_mul(width));
        let fits =
            || numbers <= MOST_NUMBERS && Vec::<f64>::new().try_reserve_exact(numbers).is_ok();
        if self.x.columns() > 0 || fits() { Ok(()) } else { Err(HmeError::Memory { rows }) }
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

/// Inputs, with their targets where those are known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Query<'a> {
    pub(crate) inputs: Inputs<'a>,
    pub(crate) targets: Option<Samples<'a>>,
}

impl<'a> From<Inputs<'a>> for Query<'a> {
    fn from(inputs: Inputs<'a>) -> Self {
        Self { inputs, targets: None }
    }
}

impl<'a> From<Observations<'a>> for Query<'a> {
    fn from(data: Observations<'a>) -> Self {
        Self { inputs: data.inputs, targets: Some(data.targets) }
    }
}

/// What a model asks of its observations.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expected {
    /// The number of columns of inputs, and of targets.
    pub(crate) inputs: usize,
    pub(crate) targets: usize,
    pub(crate) family: Family,
    /// The number of a class must be under this.
    pub(crate) classes: usize,
    pub(crate) takes_missing_inputs: bool,
    pub(crate) takes_missing_targets: bool,
}

impl Expected {
    /// What a fit asks of `data`, before the fit has counted columns or classes.
    pub(crate) fn before_fit(data: &Observations<'_>, family: Family, takes_gaps: bool) -> Self {
        Self {
            inputs: data.inputs.x.columns(),
            targets: data.targets.columns(),
            family,
            classes: family.most_classes(),
            takes_missing_inputs: takes_gaps,
            takes_missing_targets: takes_gaps,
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

    /// Refuses more `experts` than there are rows with weight.
    pub(crate) fn check_experts(&self, experts: usize) -> Result<(), HmeError> {
        let rows = (0..self.rows()).filter(|&row| self.weight(row) > 0.0).take(experts).count();
        if experts > rows { Err(HmeError::FewRows { rows, experts }) } else { Ok(()) }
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

    /// A blank row says nothing of the targets, so its weight is zero.
    pub(crate) fn weight(&self, row: usize) -> f64 {
        if self.is_blank(row) { 0.0 } else { self.given_weight(row) }
    }

    pub(crate) fn check(&self, expected: Expected) -> Result<(), HmeError> {
        let Expected { inputs, targets, family, classes, .. } = expected;
        self.inputs.check(inputs, expected.takes_missing_inputs)?;
        check_length("targets", self.rows(), self.inputs.x.rows())?;
        check_values(self.targets, targets, expected.takes_missing_targets)?;
        let support = family.description().support;
        let mut values = self.targets.column(0).enumerate();
        if let Some((row, value)) =
            values.find(|&(_, value)| !value.is_nan() && !support.holds(value, classes))
        {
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
