//! The options of a table's density.

use treewise_core::internal::Run;
use treewise_core::{Control, Samples};
use treewise_tca::internal::Common;

use crate::{JointError, TableDensity};

const MOST_COLUMNS: usize = 1024;

/// Whether columns of smooth numbers are mixed into components.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rotate {
    /// Where that describes the rows more briefly.
    #[default]
    Auto,
    /// The graph is on the columns themselves.
    Never,
    /// Every column of numbers is mixed, whatever its values.
    Always,
}

/// Settings for a [`TableDensity`]. The crate's front page has an example.
#[derive(Clone, Debug, Default)]
pub struct TableConfig {
    pub(crate) levels: Vec<usize>,
    pub(crate) rotate: Rotate,
    pub(crate) common: Common,
}

impl TableConfig {
    /// Gives each column's number of levels, or 0 for a column of numbers. A category is written as a
    /// whole number under that. By default all the columns hold numbers.
    #[must_use]
    pub fn levels(self, levels: impl IntoIterator<Item = usize>) -> Self {
        Self { levels: levels.into_iter().collect(), ..self }
    }

    /// Sets whether columns are mixed into components.
    #[must_use]
    pub fn rotate(self, rotate: Rotate) -> Self {
        Self { rotate, ..self }
    }

    /// Sets how many graphs on the columns are searched for, and averaged. By default small tables get
    /// up to 8. A search for components takes as many starts, and by default one.
    #[must_use]
    pub fn starts(mut self, starts: usize) -> Self {
        self.common.starts = Some(starts);
        self
    }

    /// Limits the iterations of each factor's fit, and of any search for components.
    #[must_use]
    pub fn max_iterations(mut self, max_iterations: usize) -> Self {
        self.common.max_iterations = Some(max_iterations);
        self
    }

    /// Sets the gain of an iteration that counts as none, in nats for each value.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.common.tolerance = Some(tolerance);
        self
    }

    /// Sets the seed, the threads, progress and cancellation.
    #[must_use]
    pub fn control(mut self, control: Control) -> Self {
        self.common.control = control;
        self
    }

    /// Fits the model. Rows of `x` are samples, and NaN is a value that is missing at random.
    pub fn fit(&self, x: Samples<'_>) -> Result<TableDensity, JointError> {
        self.common.check()?;
        let columns = x.columns();
        x.check_width_with_gaps(columns)?;
        if columns > MOST_COLUMNS {
            return Err(JointError::TooManyColumns { columns, most: MOST_COLUMNS });
        }
        let levels = if self.levels.is_empty() { vec![0; columns] } else { self.levels.clone() };
        if levels.len() != columns {
            return Err(JointError::Option("give the levels of every column, with 0 for numbers"));
        }
        for (column, &levels) in levels.iter().enumerate().filter(|&(_, &levels)| levels > 0) {
            let is_code = |value: f64| {
                value.is_nan() || value.fract() == 0.0 && (0.0..levels as f64).contains(&value)
            };
            if let Some((row, value)) =
                x.column(column).enumerate().find(|&(_, value)| !is_code(value))
            {
                return Err(JointError::Code { row, column, value, levels });
            }
        }
        Run::start(&self.common.control, |run| crate::fit::fit(self, run, x, &levels))
    }
}
