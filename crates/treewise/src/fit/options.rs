//! What the options that all tasks share mean for a table and for a family's config.

use treewise_core::Control;
use treewise_prepare::{Classes, Difference, Place, PrepareError, Selection, Table};

use crate::error::{Error, require_room};
use crate::spec::{DensityKind, Setting, Spec, Task};

/// Calls a builder's method with each option that is set.
macro_rules! set {
    ($config:expr, $($method:ident = $value:expr),+ $(,)?) => {{
        let mut config = $config;
        $(if let Some(value) = $value {
            config = config.$method(value);
        })+
        config
    }};
}
pub(super) use set;

/// Sets the limits and the control. All configs have these methods, but share no trait.
macro_rules! with_effort {
    ($config:expr, $spec:expr, $control:expr) => {
        $crate::fit::options::set!(
            $config.control($control.clone()),
            starts = $spec.starts,
            max_iterations = $spec.max_iterations,
            tolerance = $spec.tolerance,
        )
    };
}
pub(super) use with_effort;

/// The names in an option that lists columns.
pub(super) fn listed(names: &Option<Vec<String>>) -> &[String] {
    names.as_deref().unwrap_or_default()
}

impl Spec {
    pub(super) fn seeded(&self, control: &Control) -> Control {
        control.clone().seed(self.seed.unwrap_or(0))
    }

    /// Whether the model is one Gaussian, or a mixture or a tree of them.
    pub(super) fn is_gaussian_density(&self) -> bool {
        matches!(self.model, Some(DensityKind::Gaussian | DensityKind::Mixture))
    }

    /// Whether EM can fit the model from the sums of partitions.
    pub(super) fn can_be_partitioned(&self) -> bool {
        let is_flat_mixture = self.is_gaussian_density() && self.depth.is_none();
        let needs_all_rows =
            self.is_ordered() || self.subject.is_some() || self.bootstrap.is_some();
        !self.online && (is_flat_mixture || (self.task == Task::Prediction && !needs_all_rows))
    }

    /// How many earlier rows' targets are inputs of a prediction.
    pub(super) fn target_lags(&self) -> usize {
        let lags = self.lags.as_ref().filter(|_| self.task == Task::Prediction);
        lags.and_then(|lags| lags.0.first().copied()).unwrap_or(0)
    }

    /// Whether a prediction's rows form sequences.
    pub(super) fn is_ordered(&self) -> bool {
        self.markov || self.target_lags() > 0
    }

    /// The columns that are taken as categories or classes, even if they hold numbers.
    pub(super) fn categories(&self) -> impl Iterator<Item = &String> {
        let targets = listed(&self.target).iter().zip(self.stated_classes());
        let classes =
            targets.filter(|&(_, classes)| classes != Classes::None).map(|(name, _)| name);
        listed(&self.categorical).iter().chain(classes)
    }

    /// The chosen columns, less `others` that have another use.
    pub(super) fn selection<'a>(&'a self, others: impl Iterator<Item = &'a String>) -> Selection {
        let selection = Selection::default().ignore(listed(&self.ignore).iter().chain(others));
        set!(selection.drop_missing(self.drop_missing), columns = &self.columns)
    }

    /// Any difference to take of `table`: of the chosen columns, the targets and the references,
    /// but never of a column that only labels or weighs the rows.
    pub(super) fn difference_of(&self, table: &Table) -> Result<Option<Difference>, PrepareError> {
        let Some(change) = self.difference else { return Ok(None) };
        let spared = self.role_columns().chain(self.categories()).map(|name| table.find(name));
        let spared = spared.collect::<Result<Vec<_>, _>>()?;
        let mut names = self.selection(std::iter::empty()).names(table)?;
        names.extend(listed(&self.target).iter().chain(listed(&self.reference)).cloned());
        names.retain(|name| !table.find(name).is_ok_and(|column| spared.contains(&column)));
        Ok(Some(set!(
            Difference::new(change, names),
            within = self.sequence.as_ref().or(self.subject.as_ref())
        )))
    }

    /// How many of so many `rows` are fitted, if the last ones are held out.
    pub(super) fn rows_before_holdout(&self, rows: usize) -> Result<Option<usize>, Error> {
        let held = |share: f64| ((share * rows as f64).round() as usize).max(1);
        match self.holdout.map(|share| rows.saturating_sub(held(share))) {
            Some(0) => Err(Error::from(PrepareError::Empty("row"))
                .during("cannot hold so many rows out", Setting::Holdout)),
            kept => Ok(kept),
        }
    }
}

/// Each row's number as often as its weight, for a model that takes weights as repeats of rows of
/// this `width`. A time series can only skip a row. `place` says where a row is.
pub(super) fn repeats(
    weights: &[f64],
    width: usize,
    is_series: bool,
    place: impl Fn(usize) -> Place,
) -> Result<Vec<usize>, Error> {
    let (most, wanted) = match is_series {
        true => (1.0, "weights of 0 and 1 only, since its rows are a time series"),
        false => (f64::MAX, "whole numbers, zero or more, as numbers of repeats"),
    };
    let is_count = |weight: &f64| weight.fract() == 0.0 && (0.0..=most).contains(weight);
    if let Some(row) = weights.iter().position(|weight| !is_count(weight)) {
        return Err(Error::Weight { place: place(row), value: weights[row], wanted });
    }
    let total = weights.iter().sum::<f64>() as usize;
    if total == 0 {
        return Err(PrepareError::Empty("row with a weight above zero").into());
    }
    require_room(total.saturating_mul(width), "repeated rows")?;
    let copies = |(row, &weight): (usize, &f64)| std::iter::repeat_n(row, weight as usize);
    Ok(weights.iter().enumerate().flat_map(copies).collect())
}
