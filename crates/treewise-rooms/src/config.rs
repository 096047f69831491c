//! The settings of a fit, and the checks before it.

use treewise_core::internal::Run;

use crate::descent::Iterations;
use crate::error::require;
use crate::excerpt::Excerpt;
use crate::search::{SHORTEST, Search};
use crate::stft::{LONGEST, is_window};
use crate::{Control, Recording, RoomError, RoomModel, RoomWarning, Stop};

/// The work of an iteration grows with the cube of the channels.
pub(crate) const MOST_CHANNELS: usize = 32;
/// The most that the window times the squared channels may be. The matrices of the bins take
/// about 80 bytes for each.
const MOST_ENTRIES: usize = 1 << 21;
/// A window fits into the recording at least so many times, and once for each channel.
const LEAST_WINDOWS: usize = 4;

/// Settings for separating sounds that reach the microphones with delays and echoes.
///
/// Nothing depends on the sample rate. See the [crate's documentation](crate) for an example.
#[derive(Clone, Debug)]
pub struct RoomConfig {
    sources: Option<usize>,
    window: Option<usize>,
    starts: usize,
    max_iterations: usize,
    tolerance: f64,
    control: Control,
}

impl Default for RoomConfig {
    fn default() -> Self {
        Self {
            sources: None,
            window: None,
            starts: 2,
            max_iterations: 500,
            tolerance: 1e-4,
            control: Control::default(),
        }
    }
}

impl RoomConfig {
    /// Sets the number of sources. The default is one for each channel that varies. With fewer,
    /// the rest of the sound is taken for a steady background.
    #[must_use]
    pub fn sources(self, sources: usize) -> Self {
        Self { sources: Some(sources), ..self }
    }

    /// Sets the window in samples: a multiple of 4 from 64 to 65,536. By default the fit tries powers
    /// of two, and keeps the one whose sources overlap least in time and frequency.
    #[must_use]
    pub fn window(self, window: usize) -> Self {
        Self { window: Some(window), ..self }
    }

    /// Sets the number of starts. The first is AuxIVA, and the others are ILRMA from random
    /// factors. The default is 2.
    #[must_use]
    pub fn starts(self, starts: usize) -> Self {
        Self { starts, ..self }
    }

    /// Sets the most iterations of a start, over all its windows. The default is 500.
    #[must_use]
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Sets the gain under which the last descent stops, in nats for each source, bin and frame.
    /// The default is 1e-4.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the seed, the threads, progress and cancellation.
    #[must_use]
    pub fn control(self, control: Control) -> Self {
        Self { control, ..self }
    }

    /// Fits the model. Rows are samples in order of time, and columns are microphones.
    pub fn fit<'a>(&self, recording: impl Into<Recording<'a>>) -> Result<RoomModel, RoomError> {
        let recording = recording.into();
        let x = recording.x;
        self.check(x.columns())?;
        x.check_finite()?;
        let spans = recording.sounding_spans()?;
        Run::start(&self.control, |run| {
            let excerpt = Excerpt::new(x, &spans)?;
            let search = self.search(&excerpt)?;
            let mut found = search.run(Iterations::new(run, self.max_iterations))?;

            let (report, window) = (&mut found.report, found.unmixing.window());
            let warnings = &mut report.warnings;
            warnings.extend_from_slice(&excerpt.warnings);
            if !search.is_window_given && window == search.longest {
                if 2 * window > longest_in_memory(excerpt.x.columns()) {
                    warnings.push(RoomWarning::WindowLimit(window));
                    if report.stop == Stop::Converged {
                        report.stop = Stop::SizeLimit;
                    }
                } else {
                    warnings.push(RoomWarning::ShortRecording(window));
                }
            }
            Ok(RoomModel::new(excerpt.units, found))
        })
    }

    fn check(&self, channels: usize) -> Result<(), RoomError> {
        require(self.starts > 0, "the number of starts must be at least 1")?;
        require(self.max_iterations > 0, "the iteration limit must be at least 1")?;
        let is_tolerance = (0.0..f64::INFINITY).contains(&self.tolerance);
        require(is_tolerance, "the tolerance must be finite, and zero or more")?;
        let window = self.window.unwrap_or(SHORTEST);
        require(is_window(window), "the window must be a multiple of 4 from 64 to 65536 samples")?;
        let most = MOST_CHANNELS.min((MOST_ENTRIES / window).isqrt());
        if channels > most { Err(RoomError::TooManyChannels { channels, most }) } else { Ok(()) }
    }

    /// Checks that the excerpt can give what is asked of it.
    fn search<'a>(&self, excerpt: &'a Excerpt) -> Result<Search<'a>, RoomError> {
        let (rows, channels) = (excerpt.x.rows(), excerpt.x.columns());
        let sources = self.sources.unwrap_or(channels);
        if !(1..=channels).contains(&sources) {
            return Err(RoomError::Sources { sources, channels });
        }
        let (window, windows) = (self.window.unwrap_or(SHORTEST), LEAST_WINDOWS.max(channels));
        if rows < window * windows {
            return Err(RoomError::TooShort { rows, window, least: window * windows });
        }
        excerpt.check_rank(sources)?;
        let longest = 1 << longest_in_memory(channels).min(rows / windows).ilog2();
        Ok(Search {
            x: excerpt.x.samples(),
            sources,
            starts: self.starts,
            tolerance: self.tolerance,
            longest: self.window.unwrap_or(longest),
            is_window_given: self.window.is_some(),
        })
    }
}

fn longest_in_memory(channels: usize) -> usize {
    LONGEST.min(MOST_ENTRIES / (channels * channels))
}
