//! What every treewise estimator shares: a checked view of the data, control of a run, and the
//! report of a fit.
//!
//! ```
//! use treewise_core::{Control, Samples};
//!
//! // Three samples of two variables.
//! let x = Samples::row_major(&[1.0, 10.0, 2.0, 20.0, 3.0, 30.0], 3, 2)?;
//! assert_eq!(x.column(1).sum::<f64>(), 60.0);
//!
//! let control = Control::default().seed(7).threads(2).on_progress(|p| eprintln!("{}", p.stage));
//! # Ok::<(), treewise_core::DataError>(())
//! ```

mod control;
mod parallel;
#[cfg(feature = "serde")]
mod record;
mod report;
mod samples;
mod sorting;

pub use control::{Cancel, Control, Progress, RunError};
pub use report::{FitReport, Stop};
pub use samples::{DataError, Samples};

/// Plumbing for the other treewise crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::control::{Rng, Run, random_stream};
    pub use crate::parallel::{
        filled, join, map_indices, map_items, map_items_with, ordered_sum, thread_count,
    };
    #[cfg(feature = "serde")]
    pub use crate::record::{ReportRecord, Version};
    pub use crate::report::new_report;
    pub use crate::sorting::SortByNumber;
}
