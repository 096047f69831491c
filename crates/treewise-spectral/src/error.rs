//! Why a spectrum or a separation fails.

use treewise_core::{DataError, RunError};
use treewise_graph::GraphError;
use treewise_tca::TcaError;

/// Why time series cannot be measured or separated. Channels count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SpectralError {
    /// The data is empty or not finite.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The fit was cancelled, or could not start.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The prior on edges does not suit the channels.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// What any separation can fail by.
    #[error(transparent)]
    Separation(#[from] TcaError),
    /// The segments do not make up the rows.
    #[error("the segments' lengths must sum to the {rows} rows")]
    Segments {
        /// The rows of the data.
        rows: usize,
    },
    /// There are too few samples for so many series.
    #[error(
        "the series are too short: {channels} of them need {least} samples in unbroken stretches of 8 or more, and have {samples}; give longer ones, or ask for fewer components"
    )]
    TooShort {
        /// The channels, or the components of a separation.
        channels: usize,
        /// The samples in segments that are long enough to use.
        samples: usize,
        /// The samples needed.
        least: usize,
    },
    /// The window averages too few frequencies.
    #[error(
        "the window is too narrow for this many series of this length; give a width of {least:.2e} or more"
    )]
    Narrow {
        /// The least width, in cycles a sample.
        least: f64,
    },
    /// A channel has no spectrum.
    #[error(
        "channel {0} is constant, or on a scale beyond 1e±150; leave it out or change its units"
    )]
    Constant(usize),
    /// A channel that the spectrum does not have was named.
    #[error("there is no channel {channel}; the spectrum has {channels}, counted from 0")]
    Channel {
        /// The channel named.
        channel: usize,
        /// The number of channels.
        channels: usize,
    },
    /// The spectral density matrix has no inverse at some frequency.
    #[error("some of these channels are combinations of the others; leave those out")]
    Singular,
    /// An option is out of range, or would have no effect.
    #[error("{0}")]
    Option(&'static str),
}

/// Fails with `message` unless `holds`.
pub(crate) fn require(holds: bool, message: &'static str) -> Result<(), SpectralError> {
    if holds { Ok(()) } else { Err(SpectralError::Option(message)) }
}
