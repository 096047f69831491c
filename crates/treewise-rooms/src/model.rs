//! A fitted separation, and its use on a recording.

use realfft::num_complex::Complex64;
use treewise_core::FitReport;

use crate::excerpt::Units;
use crate::filter::Filter;
use crate::search::Found;
use crate::stft::Stft;
use crate::{Matrix, Recording, RoomError, RoomWarning};

/// An unmixing and a mixing matrix for each frequency.
///
/// Sources are in order of their power at the first microphone, loudest first. The model is linear,
/// and suits any recording with the microphones and the sources in the same places, at the same
/// sample rate. Its methods run on the current rayon pool, and need little memory beyond their result.
#[derive(Clone, Debug, PartialEq)]
pub struct RoomModel {
    pub(crate) units: Units,
    /// From the standardised channels that vary, to sources of arbitrary scale.
    pub(crate) unmixing: Filter,
    /// From those sources back to those channels.
    pub(crate) mixing: Filter,
    pub(crate) shares: Vec<f64>,
    /// Sources by the channels that vary.
    pub(crate) delays: Matrix,
    pub(crate) report: FitReport<RoomWarning>,
}

impl RoomModel {
    /// The filters are rounded to `f32`, as they are saved.
    pub(crate) fn new(units: Units, found: Found) -> Self {
        let Found { mut unmixing, mut mixing, shares, delays, report } = found;
        for value in unmixing.values.iter_mut().chain(&mut mixing.values) {
            *value = Complex64::new((value.re as f32).into(), (value.im as f32).into());
        }
        Self { units, unmixing, mixing, shares, delays, report }
    }

    /// The number of columns that the model takes, constant ones included.
    pub fn channels(&self) -> usize {
        self.units.mean.len()
    }

    /// The number of sources.
    pub fn sources(&self) -> usize {
        self.shares.len()
    }

    /// The length of the window, in samples.
    pub fn window(&self) -> usize {
        self.unmixing.window()
    }

    /// The mean of each channel in the fit.
    pub fn mean(&self) -> &[f64] {
        &self.units.mean
    }

    /// Each source's power at the first microphone, as a share of that microphone's variance.
    pub fn variance_shares(&self) -> &[f64] {
        &self.shares
    }

    /// The column that serves as the first microphone: the first that varied in the fit.
    pub fn first_channel(&self) -> usize {
        self.units.live()[0]
    }

    /// The samples by which each source's strongest path reaches each channel after the first
    /// microphone: sources by channels. They tell where the sources are. A constant channel has 0.
    pub fn delays(&self) -> Matrix {
        let places = self.places();
        Matrix::from_fn(self.sources(), self.channels(), |source, column| {
            places[column].map_or(0.0, |channel| self.delays[(source, channel)])
        })
    }

    /// The real and the imaginary parts of the gains that [`Self::transform`] applies. Each has a
    /// row for every bin and channel, with the channel changing fastest, and a column for each
    /// source. Bin `k` is at `k / window` cycles a sample, up to a half.
    pub fn unmixing(&self) -> [Matrix; 2] {
        let (filter, channels) = (self.heard_first(), self.channels());
        let gain = |row: usize, source| filter.response(source, row % channels)[row / channels];
        let parts: [fn(Complex64) -> f64; 2] = [|gain| gain.re, |gain| gain.im];
        parts.map(|part| {
            Matrix::from_fn(filter.bins * channels, self.sources(), |i, j| part(gain(i, j)))
        })
    }

    /// How the fit went. The trace is of the last descent, in nats for each source, bin and frame.
    pub fn report(&self) -> &FitReport<RoomWarning> {
        &self.report
    }

    /// Each source as the first microphone heard it, in its units: rows by sources.
    ///
    /// With as many sources as microphones, they sum to that channel less its mean. Where no
    /// channel varies for 256 rows or more, the sources are zero.
    pub fn transform<'a>(&self, recording: impl Into<Recording<'a>>) -> Result<Matrix, RoomError> {
        let recording = recording.into();
        recording.x.check_width(self.channels())?;
        let sources = Matrix::zeros(recording.x.rows(), self.sources());
        self.add_filtered(&self.heard_first(), recording, sources)
    }

    /// The recording less what each microphone heard of the sources in `dropped`: rows by channels.
    ///
    /// All else stays, so with none dropped the result is exactly the input.
    pub fn remove<'a>(
        &self,
        recording: impl Into<Recording<'a>>,
        dropped: &[usize],
    ) -> Result<Matrix, RoomError> {
        let (recording, channels, count) = (recording.into(), self.channels(), self.sources());
        recording.x.check_width(channels)?;
        if let Some(&index) = dropped.iter().find(|&&source| source >= count) {
            return Err(RoomError::NoSuchSource { index, count });
        }
        let mut cleaned = Matrix::zeros(recording.x.rows(), channels);
        recording.x.copy_rows(0, cleaned.as_mut_slice());
        if dropped.is_empty() {
            return recording.sounding_spans().map(|_| cleaned);
        }
        let places = self.places();
        let dropped: Vec<_> = (0..count).filter(|source| dropped.contains(source)).collect();
        let filter = Filter::from_fn(channels, channels, self.unmixing.bins, |to, from, bin| {
            dropped.iter().map(|&source| -self.image(&places, source, from, to, bin)).sum()
        });
        self.add_filtered(&filter, recording, cleaned)
    }

    /// From the columns to the sources at the first microphone.
    fn heard_first(&self) -> Filter {
        let (places, first) = (self.places(), self.first_channel());
        Filter::from_fn(self.sources(), self.channels(), self.unmixing.bins, |source, from, bin| {
            self.image(&places, source, from, first, bin)
        })
    }

    /// Each column's place among the channels that vary.
    fn places(&self) -> Vec<Option<usize>> {
        let live = self.units.live();
        (0..self.channels()).map(|column| live.binary_search(&column).ok()).collect()
    }

    /// The gain from one column, through a source, to another, in the columns' units.
    fn image(
        &self,
        places: &[Option<usize>],
        source: usize,
        from: usize,
        to: usize,
        bin: usize,
    ) -> Complex64 {
        let (Some(input), Some(output)) = (places[from], places[to]) else {
            return Complex64::ZERO;
        };
        self.mixing.response(output, source)[bin]
            * self.unmixing.response(source, input)[bin]
            * (self.units.deviation[to] / self.units.deviation[from])
    }

    fn add_filtered(
        &self,
        filter: &Filter,
        recording: Recording<'_>,
        mut out: Matrix,
    ) -> Result<Matrix, RoomError> {
        let stft = Stft::new(self.window());
        for span in recording.sounding_spans()? {
            let part =
                &mut out.as_mut_slice()[span.start * filter.outputs..span.end * filter.outputs];
            filter.add_filtered(&stft, recording.x, span, self.mean(), part);
        }
        Ok(out)
    }
}
