//! The smoothed periodogram (Bach and Jordan 2003, section 8.4).

use crate::bins::Bins;
use crate::error::require;
use crate::series::check_length;
use crate::smoothed::{FLOOR, Smoothed};
use crate::window::{Window, check_width};
use crate::{Series, SpectralError, Spectrum};

/// The most numbers in one spectrum.
const MOST_ENTRIES: usize = 1 << 26;

/// Settings for estimating a [`Spectrum`]: each segment's periodogram, under a cosine taper on 5% at
/// each end, smoothed by a Gaussian window.
///
/// Beside a copy of the data, its memory is the channels squared times the frequencies kept.
///
/// ```
/// use treewise_spectral::{Matrix, Periodogram};
///
/// let x = Matrix::from_fn(1000, 1, |t, _| (0.2 * std::f64::consts::TAU * t as f64).sin());
/// let spectrum = Periodogram::default().width(0.01).estimate(x.samples())?;
/// let power = spectrum.power(0)?;
/// let peak = (0..power.len()).max_by(|&a, &b| power[a].total_cmp(&power[b])).unwrap();
/// assert_eq!(spectrum.frequencies()[peak], 0.2);
/// # Ok::<(), treewise_spectral::SpectralError>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Periodogram {
    width: Option<f64>,
    frequencies: Option<usize>,
}

impl Periodogram {
    /// Sets the window's standard deviation, in cycles a sample. By default cross-validation
    /// chooses it, by Whittle's likelihood of the best forest of the channels.
    #[must_use]
    pub fn width(self, width: f64) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Keeps at most this many frequencies, and never more than the longest segment resolves. The
    /// default falls from 4,097 for up to four channels to 129 for 128 and more.
    #[must_use]
    pub fn frequencies(self, frequencies: usize) -> Self {
        Self { frequencies: Some(frequencies), ..self }
    }

    /// Estimates the spectrum. Columns are channels.
    pub fn estimate<'a>(&self, series: impl Into<Series<'a>>) -> Result<Spectrum, SpectralError> {
        check_width(self.width)?;
        let series = series.into();
        let (x, spans, channels) = (series.x, series.spans()?, series.x.columns());
        check_length(&spans, channels)?;
        let kept = self.frequencies.unwrap_or((16_384 / channels).clamp(128, 4096) + 1);
        require(kept >= 5, "a spectrum needs at least 5 frequencies")?;
        require(
            kept.min(x.rows()).saturating_mul(channels * channels) <= MOST_ENTRIES,
            "the spectrum would not fit in memory; keep fewer channels or frequencies",
        )?;
        let scale = |channel: usize| {
            let changes = spans.iter().flat_map(|span| {
                span.clone().map(|row| (x.get(row, channel) - x.get(span.start, channel)).abs())
            });
            let scale = changes.fold(0.0, f64::max);
            (1e-150..1e150)
                .contains(&scale)
                .then_some(scale)
                .ok_or(SpectralError::Constant(channel))
        };
        let scales = (0..channels).map(scale).collect::<Result<Vec<_>, _>>()?;
        let bins = Bins::new(channels, &spans, kept - 1, |row, j| x.get(row, j) / scales[j]);
        let window = Window::new(&bins, self.width, FLOOR)?;
        let narrower = if self.width.is_some() { window } else { window.halved(&bins) };
        let [smooth, sharp] = [window, narrower].map(|window| Smoothed::new(&bins, window));
        Ok(Spectrum { smooth, sharp, scales, width: window.width(&bins) })
    }
}
