//! The rows that a model is fitted to or asked about.

use treewise_core::{DataError, Samples};

use crate::data::error::HmeError;
use crate::family::Family;
use crate::family::description::Support;

/// The most numbers in a sample, which fill 4 GiB. A system may grant more than it can deliver.
const MOST_NUMBERS: usize = 1 << 29;

/// Rows to predict for. [`Samples`] convert into `Inputs`, and may have no columns.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    pub(crate) x: Samples<'a>,
    pub(crate) offsets: Option<&'a [f64]>,
    pub(crate) trials: Option<&'a [f64]>,
    pub(crate) subjects: Option<&'a [usize]>,
}

impl<'a> From<Samples<'a>> for Inputs<'a> {
    fn from(x: Samples<'a>) -> Self {
        Self { x, offsets: None, trials: None, subjects: None }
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
        Self { offsets: Some(offsets), ..x.into() }
    }

    /// Gives each row a number of trials, of which a binomial target counts the successes.
    #[must_use]
    pub fn trials(self, trials: &'a [f64]) -> Self {
        Self { trials: Some(trials), ..self }
    }

    /// Labels each row with its subject. All of a subject's rows have one expert, wherever they lie,
    /// and must agree in the gates' inputs.
    #[must_use]
    pub fn subjects(self, subjects: &'a [usize]) -> Self {
        Self { subjects: Some(subjects), ..self }
    }

    pub(crate) fn trials_in(&self, row: usize) -> f64 {
        self.trials.map_or(1.0, |trials| trials[row])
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
        if let Some(subjects) = self.subjects {
            check_length("subjects", subjects.len(), self.x.rows())?;
        }
        if let Some(trials) = self.trials {
            check_length("numbers of trials", trials.len(), self.x.rows())?;
            if let Some(row) = trials.iter().position(|&count| !Support::Counts.holds(count, 0)) {
                return Err(HmeError::Trials { row, successes: f64::NAN, trials: trials[row] });
            }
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
    pub(crate) censored: Option<&'a [f64]>,
}

impl<'a> From<Inputs<'a>> for Query<'a> {
    fn from(inputs: Inputs<'a>) -> Self {
        Self { inputs, targets: None, censored: None }
    }
}

impl<'a> From<Observations<'a>> for Query<'a> {
    fn from(data: Observations<'a>) -> Self {
        Self { inputs: data.inputs, targets: Some(data.targets), censored: data.censored }
    }
}

/// The values that one target may take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowed {
    pub(crate) family: Family,
    pub(crate) support: Support,
    /// The number of a class must be under this.
    pub(crate) classes: usize,
    pub(crate) takes_zeros: bool,
}

/// What a model asks of its observations.
#[derive(Clone, Debug)]
pub(crate) struct Expected {
    /// The number of columns of inputs.
    pub(crate) inputs: usize,
    pub(crate) targets: Vec<Allowed>,
    pub(crate) takes_missing_inputs: bool,
    pub(crate) takes_missing_targets: bool,
}

/// Inputs with their targets.
#[derive(Clone, Copy, Debug)]
pub struct Observations<'a> {
    pub(crate) inputs: Inputs<'a>,
    pub(crate) targets: Samples<'a>,
    weights: Option<&'a [f64]>,
    pub(crate) censored: Option<&'a [f64]>,
}

impl<'a> Observations<'a> {
    /// Rows are samples in both tables.
    pub fn new(inputs: impl Into<Inputs<'a>>, targets: Samples<'a>) -> Self {
        Self { inputs: inputs.into(), targets, weights: None, censored: None }
    }

    /// Flags with 1 the rows whose continuous target is only a lower bound, and the others with 0.
    #[must_use]
    pub fn censored(self, flags: &'a [f64]) -> Self {
        Self { censored: Some(flags), ..self }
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

    fn check_target(&self, target: usize, allowed: Allowed) -> Result<(), HmeError> {
        let Allowed { family, support, classes, takes_zeros } = allowed;
        for (row, value) in self.targets.column(target).enumerate().filter(|(_, y)| !y.is_nan()) {
            if !(support.holds(value, classes) || (takes_zeros && value == 0.0)) {
                return Err(HmeError::Target { row, value, family });
            }
            let trials = self.inputs.trials_in(row);
            if support == Support::Successes && value > trials {
                return Err(HmeError::Trials { row, successes: value, trials });
            }
        }
        Ok(())
    }

    pub(crate) fn check(&self, expected: Expected) -> Result<(), HmeError> {
        self.inputs.check(expected.inputs, expected.takes_missing_inputs)?;
        check_length("targets", self.rows(), self.inputs.x.rows())?;
        check_values(self.targets, expected.targets.len(), expected.takes_missing_targets)?;
        for (target, &allowed) in expected.targets.iter().enumerate() {
            if allowed.support != Support::Real {
                self.check_target(target, allowed)?;
            }
        }
        if let Some(flags) = self.censored {
            check_length("censoring flags", flags.len(), self.rows())?;
            let is_bad =
                |&row: &usize| flags[row] != 0.0 && flags[row] != 1.0 && !self.is_blank(row);
            if let Some(row) = (0..self.rows()).find(is_bad) {
                return Err(HmeError::Censoring { row, value: flags[row] });
            }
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
