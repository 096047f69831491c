//! The short-time Fourier transform, and its exact inverse.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use realfft::num_complex::Complex64;
use realfft::{ComplexToReal, RealToComplex};
use treewise_core::Samples;
use treewise_linalg::internal::FourierPlanner;

/// Frames that cover each sample.
pub(crate) const OVERLAP: usize = 4;
/// The longest window of a model: two thirds of a second at 96 kHz.
pub(crate) const LONGEST: usize = 1 << 16;

/// Whether a model may have this window.
pub fn is_window(window: usize) -> bool {
    (64..=LONGEST).contains(&window) && window.is_multiple_of(OVERLAP)
}

/// A Hann window that moves by a quarter of its length. Frame `t` ends `t + 1` hops into a span,
/// and rows outside the span count as zero, so the first and last rows invert like any other.
pub(crate) struct Stft {
    taper: Vec<f64>,
    /// A fit uses one frame in so many.
    stride: usize,
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
}

/// One thread's buffers.
pub(crate) struct Workspace {
    samples: Vec<f64>,
    scratch: Vec<Complex64>,
    /// The frame's spectrum, from zero to half the sample rate.
    pub(crate) spectrum: Vec<Complex64>,
}

/// One column of a span of rows, less its mean.
pub(crate) struct Channel<'a> {
    pub(crate) x: Samples<'a>,
    pub(crate) rows: Range<usize>,
    pub(crate) column: usize,
    pub(crate) mean: f64,
}

impl<'a> Channel<'a> {
    /// The whole of a centred column.
    pub(crate) fn whole(x: Samples<'a>, column: usize) -> Self {
        Self { x, rows: 0..x.rows(), column, mean: 0.0 }
    }
}

impl Stft {
    /// `window` is a multiple of [`OVERLAP`].
    pub(crate) fn new(window: usize) -> Self {
        let mut planner = FourierPlanner::default();
        Self {
            taper: (0..window).map(|i| (PI * i as f64 / window as f64).sin().powi(2)).collect(),
            stride: 1,
            forward: planner.forward(window),
            inverse: planner.inverse(window),
        }
    }

    /// For a fit to `x`. Where that is large, every other frame says nearly as much as all do, in
    /// half the time and memory.
    pub(crate) fn for_fit(window: usize, x: Samples<'_>) -> Self {
        Self { stride: if x.rows() * x.columns() > 1 << 21 { 2 } else { 1 }, ..Self::new(window) }
    }

    pub(crate) fn window(&self) -> usize {
        self.taper.len()
    }

    pub(crate) fn hop(&self) -> usize {
        self.window() / OVERLAP
    }

    pub(crate) fn bins(&self) -> usize {
        self.window() / 2 + 1
    }

    /// The frames that touch the first so many rows of a span.
    pub(crate) fn frames(&self, rows: usize) -> usize {
        rows.div_ceil(self.hop()) + OVERLAP - 1
    }

    /// Those of the frames that a fit uses.
    pub(crate) fn fitted_frames(&self, rows: usize) -> Vec<usize> {
        (0..self.frames(rows)).step_by(self.stride).collect()
    }

    pub(crate) fn workspace(&self) -> Workspace {
        let scratch = self.forward.get_scratch_len().max(self.inverse.get_scratch_len());
        Workspace {
            samples: vec![0.0; self.window()],
            scratch: vec![Complex64::ZERO; scratch],
            spectrum: vec![Complex64::ZERO; self.bins()],
        }
    }

    /// The places in a frame that lie within `rows`, and the row at the first of them.
    fn overlap(&self, frame: usize, rows: Range<usize>) -> (Range<usize>, usize) {
        let (window, end) = (self.window(), (frame + 1) * self.hop());
        let place = |row: usize| (row + window).saturating_sub(end).min(window);
        (place(rows.start)..place(rows.end), rows.start.max(end.saturating_sub(window)))
    }

    /// Leaves the spectrum of one frame in the workspace.
    pub(crate) fn analyse(&self, channel: &Channel<'_>, frame: usize, work: &mut Workspace) {
        let (places, first) = self.overlap(frame, 0..channel.rows.len());
        work.samples[..places.start].fill(0.0);
        work.samples[places.end..].fill(0.0);
        let tapered = work.samples[places.clone()].iter_mut().zip(&self.taper[places]);
        for ((sample, taper), row) in tapered.zip(channel.rows.start + first..) {
            *sample = taper * (channel.x.get(row, channel.column) - channel.mean);
        }
        self.forward
            .process_with_scratch(&mut work.samples, &mut work.spectrum, &mut work.scratch)
            .expect("the workspace has the plan's sizes");
    }

    /// Inverts the spectrum in the workspace, and adds the part of it within `rows` of the span to
    /// `out`, which yields one value for each of those rows.
    pub(crate) fn add_inverse<'a>(
        &self,
        frame: usize,
        work: &mut Workspace,
        rows: Range<usize>,
        out: impl Iterator<Item = &'a mut f64>,
    ) {
        work.spectrum[0].im = 0.0;
        work.spectrum[self.bins() - 1].im = 0.0;
        self.inverse
            .process_with_scratch(&mut work.spectrum, &mut work.samples, &mut work.scratch)
            .expect("the workspace has the plan's sizes, and the end bins are real");
        // The squares of the overlapping windows sum to 3/2 at every sample.
        let gain = 1.0 / (1.5 * self.window() as f64);
        let (places, first) = self.overlap(frame, rows.clone());
        let tapered = work.samples[places.clone()].iter().zip(&self.taper[places]);
        for (out, (sample, taper)) in out.skip(first - rows.start).zip(tapered) {
            *out += gain * taper * sample;
        }
    }
}
