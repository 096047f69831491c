//! Why a separation fails.

use treewise_core::{DataError, RunError};
use treewise_density::DensityError;
use treewise_graph::GraphError;
use treewise_linalg::WhiteningError;

use crate::warning::some_of;

/// Why a separation cannot be fitted or applied.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum TcaError {
    /// The data is empty, not finite, or of the wrong width.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The data cannot be whitened to the components asked for.
    #[error(transparent)]
    Whitening(#[from] WhiteningError),
    /// The contrast's settings are out of range.
    #[error(transparent)]
    Contrast(#[from] DensityError),
    /// The prior on edges, or the number of groups, does not suit the components.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// The fit was cancelled, or could not start.
    #[error(transparent)]
    Run(#[from] RunError),
    /// There are no more samples than variables.
    #[error(
        "the data has {rows} rows and {columns} columns, and rows must be samples; if it is transposed, turn it round, or else ask for fewer components"
    )]
    Transposed {
        /// The rows of the data.
        rows: usize,
        /// The columns of the data.
        columns: usize,
    },
    /// The problem is past a limit on size.
    #[error("{method} takes at most {most} components, not {components}; ask for fewer components")]
    TooManyComponents {
        /// What has the limit.
        method: &'static str,
        /// The components that the fit would have.
        components: usize,
        /// The limit.
        most: usize,
    },
    /// The data is too wide to whiten.
    #[error(
        "the data has {columns} columns and the limit is {most}; if it is transposed, turn it round, or else select columns"
    )]
    TooManyColumns {
        /// The columns of the data.
        columns: usize,
        /// The limit.
        most: usize,
    },
    /// A few rows are so far out that, beside them, the columns look like combinations of each other.
    #[error("spikes drown the rest of the data; check or remove rows {}", some_of(rows))]
    Spikes {
        /// Those rows, from 0.
        rows: Vec<usize>,
    },
    /// More was asked for than fits in memory.
    #[error(
        "{rows} rows of {columns} columns are too many to hold in memory; draw fewer at a time"
    )]
    TooManyRows {
        /// The rows asked for.
        rows: usize,
        /// The columns of each.
        columns: usize,
    },
    /// An option is out of range, or would have no effect.
    #[error("{0}")]
    Option(&'static str),
    /// A component that the model does not have was named.
    #[error("there is no component {component}; the model has {components}, counted from 0")]
    Component {
        /// The component named.
        component: usize,
        /// The number of components.
        components: usize,
    },
    /// The data has no density.
    #[error("the rows have no density: {0}")]
    NoDensity(&'static str),
    /// A state has too few rows for a separation.
    #[error(
        "the rows do not fill {states} states: the smallest gets {rows} and needs {least}; ask for fewer states or components"
    )]
    SmallState {
        /// The states asked for.
        states: usize,
        /// The rows of the smallest.
        rows: usize,
        /// The rows that it needs.
        least: usize,
    },
    /// The states' rows differ in their rank.
    #[error(
        "in one state some columns are flat or are combinations of others; leave out those rows or columns, or ask for fewer components"
    )]
    StateRank,
    /// The contrast had no finite value, or led to components that are the same.
    #[error("the search found no distinct components; ask for fewer, or try another contrast")]
    Degenerate,
}
