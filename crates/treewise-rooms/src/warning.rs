//! What a fit warns of.

use std::fmt;

/// What to know before trusting a model. Channels and sources count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum RoomWarning {
    /// The iteration limit came before the fit had finished.
    IterationLimit,
    /// This channel never varies, and was left out.
    ConstantChannel(usize),
    /// So many rows lie in stretches where no channel varies, and were left out.
    SilentRows(usize),
    /// Some rows hold a value far beyond the rest of its channel, and were left out.
    Spikes {
        /// The first such row, from 0.
        first: usize,
        /// How many there are.
        count: usize,
    },
    /// The recording is long, and the fit used so many rows from all along it.
    Excerpt(usize),
    /// The best window, of so many samples, was the longest that the recording could support.
    ShortRecording(usize),
    /// The best window, of so many samples, was the longest that memory allows.
    WindowLimit(usize),
    /// These sources keep a steady loudness, so nothing tells them apart.
    SteadySources(Vec<usize>),
}

fn constant(channel: impl fmt::Debug) -> String {
    format!("channel {channel:?} is constant, and was left out")
}

fn spikes(count: usize, first: String) -> String {
    format!(
        "rows with huge spikes were left out of the fit ({count}, from {first} on); repair them, or the filters will smear them"
    )
}

impl RoomWarning {
    /// Its message, with these `names` for the channels, and with the caller's words for the
    /// `place` of a row.
    pub fn message(&self, names: &[String], place: impl Fn(usize) -> String) -> String {
        match *self {
            Self::ConstantChannel(channel) if channel < names.len() => constant(&names[channel]),
            Self::Spikes { first, count } => spikes(count, place(first)),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for RoomWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list =
            |items: &[usize]| items.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::IterationLimit => {
                write!(
                    f,
                    "the fit reached its iteration limit before it had finished; raise the limit"
                )
            }
            Self::ConstantChannel(channel) => f.write_str(&constant(channel)),
            Self::SilentRows(rows) => {
                write!(f, "{rows} rows are silent on every channel, and were left out of the fit")
            }
            Self::Spikes { first, count } => f.write_str(&spikes(*count, format!("row {first}"))),
            Self::Excerpt(rows) => {
                write!(f, "the recording is long, so the fit used {rows} rows from all along it")
            }
            Self::ShortRecording(window) => write!(
                f,
                "the echoes may outlast the window of {window} samples, the longest that this clip supports; a longer clip may separate better"
            ),
            Self::WindowLimit(window) => write!(
                f,
                "the echoes may outlast the window of {window} samples, the longest that is tried; a lower sample rate may separate better"
            ),
            Self::SteadySources(sources) => write!(
                f,
                "sources {} keep a steady loudness, so they may still be mixed; if they are background noise, ask for fewer sources",
                list(sources)
            ),
        }
    }
}
