//! The options that say how hard a fit works.

use treewise_core::Control;

use crate::data::error::{HmeError, require};

/// The settings that mixtures have too.
#[derive(Clone, Debug, Default)]
pub(crate) struct Effort {
    pub(crate) starts: Option<usize>,
    pub(crate) max_iterations: Option<usize>,
    pub(crate) tolerance: Option<f64>,
    pub(crate) control: Control,
    /// Whether the fit is the start of one to more rows, and so gets half of the iterations.
    pub(crate) is_start: bool,
}

impl Effort {
    pub(crate) fn iteration_limit(&self) -> usize {
        self.max_iterations.unwrap_or(2000)
    }

    pub(crate) fn check(&self, ridge: Option<f64>) -> Result<(), HmeError> {
        let is_size = |value: f64| (0.0..1e100).contains(&value);
        require(
            self.starts.is_none_or(|n| (1..=10_000).contains(&n)),
            "starts must be from 1 to 10000",
        )?;
        require(self.max_iterations != Some(0), "the iteration limit must be at least 1")?;
        require(
            self.tolerance.is_none_or(is_size),
            "the tolerance must be finite, and zero or more",
        )?;
        require(ridge.is_none_or(is_size), "the shrinkage must be finite, and zero or more")
    }
}

/// The builder methods of [`Effort`], for a config whose field `effort` holds it.
macro_rules! effort_methods {
    () => {
        /// Sets how many times each model is fitted, each with its own random choices. By default
        /// small problems get more starts than large ones.
        #[must_use]
        pub fn starts(mut self, starts: usize) -> Self {
            self.effort.starts = Some(starts);
            self
        }

        /// Limits the steps of EM that make one tree or mixture, those of its start included. The
        /// default is 2,000, except for the start of an on-line fit.
        ///
        /// Where a tree is grown or pruned, each size gets so many steps, and the report adds up
        /// the sizes that led to the tree. An average reports the most that one of its trees took.
        #[must_use]
        pub fn max_iterations(mut self, max_iterations: usize) -> Self {
            self.effort.max_iterations = Some(max_iterations);
            self
        }

        /// Sets the gain from a step, in nats a row, that counts as none. The default is 1e-7,
        /// or 5e-5 with a network, or 2e-4 for the trees of an average.
        #[must_use]
        pub fn tolerance(mut self, tolerance: f64) -> Self {
            self.effort.tolerance = Some(tolerance);
            self
        }

        /// Sets the seed, the threads, progress and cancellation.
        #[must_use]
        pub fn control(mut self, control: crate::Control) -> Self {
            self.effort.control = control;
            self
        }
    };
}
pub(crate) use effort_methods;
