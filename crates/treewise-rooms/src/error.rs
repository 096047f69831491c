//! Why a fit fails.

use std::fmt;

use treewise_core::{DataError, RunError};

/// Why sounds cannot be separated. Channels and sources count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RoomError {
    /// The data is empty, not finite, or not as wide as the model.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The fit was cancelled, or could not start.
    #[error(transparent)]
    Run(#[from] RunError),
    /// The segments do not make up the rows.
    #[error("the segments' lengths must sum to the {rows} rows")]
    Segments {
        /// The rows of the data.
        rows: usize,
    },
    /// No channel varies.
    #[error("the recording is silent on every channel; give one with sound in it")]
    Silent,
    /// Only one channel varies.
    #[error(
        "the recording has only one channel with sound; give two or more, from microphones in different places"
    )]
    OneChannel,
    /// One channel is a multiple of another.
    #[error("{}", identical(first, second))]
    IdenticalChannels {
        /// The earlier channel.
        first: usize,
        /// The later channel.
        second: usize,
    },
    /// Some channels are combinations of the others, and too few are not.
    #[error(
        "some channels are combinations of the others, which leaves {rank} to separate {sources} sources; ask for {rank} or fewer"
    )]
    DependentChannels {
        /// The number of independent channels.
        rank: usize,
        /// The sources asked for.
        sources: usize,
    },
    /// There are more sources than microphones, or none.
    #[error(
        "cannot separate {sources} sources with {channels} microphones, since each source needs one; ask for 1 to {channels}"
    )]
    Sources {
        /// The sources asked for.
        sources: usize,
        /// The channels with sound.
        channels: usize,
    },
    /// The recording holds too few windows.
    #[error(
        "the clip is too short for its window: it has {rows} samples of sound, and a window of {window} needs {least}; give a longer clip, or a shorter window"
    )]
    TooShort {
        /// The rows that the fit can use.
        rows: usize,
        /// The window given, or else the shortest that the fit tries.
        window: usize,
        /// The rows needed.
        least: usize,
    },
    /// The matrices of all the bins would take too much memory.
    #[error(
        "{channels} channels are too many for memory with a matrix at every frequency; choose {most} or fewer"
    )]
    TooManyChannels {
        /// The channels given.
        channels: usize,
        /// The limit, which is lower for a long window.
        most: usize,
    },
    /// A channel's values are too large or too close together to compute with.
    #[error("{}", out_of_scale(.0))]
    Scale(usize),
    /// A source that the model does not have was named.
    #[error("there is no source {index}; the model has {count}, counted from 0")]
    NoSuchSource {
        /// The source named.
        index: usize,
        /// The model's sources.
        count: usize,
    },
    /// An option is out of range.
    #[error("{0}")]
    Option(&'static str),
}

fn identical(first: impl fmt::Debug, second: impl fmt::Debug) -> String {
    format!(
        "channels {first:?} and {second:?} are identical, or differ only in gain; give channels from microphones in different places"
    )
}

fn out_of_scale(channel: impl fmt::Debug) -> String {
    format!("channel {channel:?} is on a scale beyond 1e±100; change its units")
}

impl RoomError {
    /// Its message, with these `names` for the channels.
    pub fn message(&self, names: &[String]) -> String {
        match *self {
            Self::IdenticalChannels { first, second } if first.max(second) < names.len() => {
                identical(&names[first], &names[second])
            }
            Self::Scale(channel) if channel < names.len() => out_of_scale(&names[channel]),
            _ => self.to_string(),
        }
    }
}

/// Fails with `message` unless `holds`.
pub(crate) fn require(holds: bool, message: &'static str) -> Result<(), RoomError> {
    if holds { Ok(()) } else { Err(RoomError::Option(message)) }
}
