//! Whitened series and their periodogram, which every separation starts from.

use std::ops::Range;

use treewise_tca::internal::{Common, Iterations, MOST_COMPONENTS, White, check_shape};

use crate::bins::{Bins, FLOOR};
use crate::contrast::Stationary;
use crate::lagged::decorrelate;
use crate::series::{check_length, longest, samples_in};
use crate::window::Window;
use crate::{Matrix, Samples, Series, SpectralError};

/// The finest steps of frequency, so that the cost of a search does not grow with the samples.
const MOST_STEPS: usize = 256;
/// The lags and the most sweeps of the start that Pham's method goes on from.
const ROUGH_LAGS: usize = 12;
const ROUGH_SWEEPS: usize = 12;

pub(crate) struct Recording {
    pub(crate) white: White,
    pub(crate) spans: Vec<Range<usize>>,
    bins: Bins,
}

/// `x` with each of `spans` moved to the mean of all, since a step at a cut is no signal.
fn levelled(x: Samples<'_>, spans: &[Range<usize>]) -> Matrix {
    let mut all = Matrix::zeros(x.rows(), x.columns());
    x.copy_rows(0, all.as_mut_slice());
    // Sums are about the first row, so that a constant column stays exactly constant.
    let mean = |spans: &[Range<usize>], first: usize, j: usize| {
        let changes = spans.iter().cloned().flatten().map(|row| x.get(row, j) - x.get(first, j));
        x.get(first, j) + changes.sum::<f64>() / samples_in(spans) as f64
    };
    let whole: Vec<f64> = (0..x.columns()).map(|j| mean(spans, spans[0].start, j)).collect();
    for span in spans {
        let of_span: Vec<f64> =
            (0..x.columns()).map(|j| mean(std::slice::from_ref(span), span.start, j)).collect();
        for row in span.clone() {
            all.row_mut(row)
                .iter_mut()
                .enumerate()
                .for_each(|(j, value)| *value = *value - of_span[j] + whole[j]);
        }
    }
    all
}

impl Recording {
    pub(crate) fn new(series: Series<'_>, common: &Common) -> Result<Self, SpectralError> {
        let spans = series.spans()?;
        check_shape(series.x, common)?;
        let copy = (spans.len() > 1).then(|| levelled(series.x, &spans));
        let x = copy.as_ref().map_or(series.x, Matrix::samples);
        let white = White::new(x, common, "a spectral method", MOST_COMPONENTS)?;
        drop(copy);
        check_length(&spans, white.size())?;
        let steps = MOST_STEPS.min((1 << 24) / white.size().pow(2));
        let bins =
            Bins::new(white.size(), &spans, steps, |row, j| f64::from(white.signals.get(j)[row]));
        Ok(Self { white, spans, bins })
    }

    /// Every lag up to `most`, or as many as the segments support.
    pub(crate) fn lags(&self, most: usize) -> Vec<usize> {
        (1..=most.min(samples_in(&self.spans) / 50).max(4).min(longest(&self.spans) / 2)).collect()
    }

    /// A few sweeps of SOBI, which separate the series well enough to choose a window.
    pub(crate) fn rough_rotation(
        &self,
        iterations: &mut Iterations<'_>,
    ) -> Result<Matrix, SpectralError> {
        let lags = self.lags(ROUGH_LAGS);
        let sobi =
            |stage: &mut _| decorrelate(&self.white.signals, &self.spans, &lags, 1e-2, stage);
        Ok(iterations.warm_up(ROUGH_SWEEPS, sobi)?)
    }

    /// The contrast with this `width`, or else with the one that suits the components of `w`.
    /// Mixtures would not do, since their spectra are flatter than their sources'.
    pub(crate) fn contrast(
        &self,
        w: &Matrix,
        width: Option<f64>,
    ) -> Result<Stationary<'_>, SpectralError> {
        let window = Window::new(&self.bins.mapped(w), width, FLOOR)?;
        Ok(Stationary::new(&self.bins, window))
    }
}
