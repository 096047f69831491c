//! The search over starts and windows.
//!
//! A short window has many frames, so its bins are easy to order, but it is too short for the
//! echoes. A long one is the reverse. So the search starts short, and doubles the window while
//! that helps, each time starting from the sources found so far.

use treewise_core::internal::{SortByNumber, new_report};
use treewise_core::{FitReport, RunError, Stop};
use treewise_linalg::internal::Isa;

use crate::descent::{Descent, Iterations};
use crate::filter::Filter;
use crate::order::direct_delays;
use crate::powers::Powers;
use crate::quality::{column_powers, is_steady, overlap, spread};
use crate::spectra::Spectra;
use crate::stft::Stft;
use crate::unmixing::Unmixing;
use crate::{Matrix, RoomWarning, Samples};

/// The shortest window that the search chooses.
pub(crate) const SHORTEST: usize = 256;
/// The first window fits at least so many times into the recording.
const FIRST_WINDOWS: usize = 32;
/// The search ends after so many windows in a row that are no better.
const PATIENCE: usize = 2;
/// It ends at once at a window whose overlap is so many times the least.
const CLEARLY_WORSE: f64 = 1.04;
/// Starts agree if the scores of their orders differ by less than this.
const AGREEMENT: f64 = 0.01;

pub(crate) struct Search<'a> {
    /// Centred, with unit variances.
    pub(crate) x: Samples<'a>,
    pub(crate) sources: usize,
    pub(crate) starts: usize,
    pub(crate) tolerance: f64,
    /// The longest window to try.
    pub(crate) longest: usize,
    /// Whether the model must have that window.
    pub(crate) is_window_given: bool,
}

/// The filters for standardised channels, with the loudest source first.
pub(crate) struct Found {
    pub(crate) unmixing: Filter,
    pub(crate) mixing: Filter,
    pub(crate) shares: Vec<f64>,
    /// Sources by channels.
    pub(crate) delays: Matrix,
    pub(crate) report: FitReport<RoomWarning>,
}

/// A separation at one window.
struct Candidate {
    window: usize,
    unmixing: Unmixing,
    overlap: f64,
}

impl Search<'_> {
    pub(crate) fn run(&self, mut iterations: Iterations<'_>) -> Result<Found, RunError> {
        let first = Stft::for_fit(self.first_window(), self.x);
        let (mut best, mut heard, agreeing_starts) = self.best_start(&first, &mut iterations)?;
        let (mut window, mut failures) = (first.window(), 0);
        while window < self.longest
            && (self.is_window_given || (failures < PATIENCE && iterations.left() > 0))
        {
            window = self.longest.min(2 * window);
            let stft = Stft::for_fit(window, self.x);
            let powers = Powers::of(&stft, std::mem::take(&mut heard).samples());
            let spectra = Spectra::new(&stft, self.x, Isa::best());
            let mut descent = Descent::from_sources(&spectra, powers, &mut iterations);
            descent.improve("choosing the window")?;
            let unmixing = descent.into_unmixing();
            heard = self.heard(&stft, &unmixing.filters(&spectra));
            let overlap = overlap(&Powers::of(&first, heard.samples()));
            if self.is_window_given || overlap < best.overlap {
                (best, failures) = (Candidate { window, unmixing, overlap }, 0);
            } else if overlap > CLEARLY_WORSE * best.overlap {
                break;
            } else {
                failures += 1;
            }
        }
        drop(heard);
        let mut found = self.finish(best, &first, iterations)?;
        (found.report.starts, found.report.agreeing_starts) = (self.starts, agreeing_starts);
        Ok(found)
    }

    /// The window at which the recording's spectrogram is sparsest.
    fn first_window(&self) -> usize {
        let most = self.longest.min(self.x.rows() / FIRST_WINDOWS);
        let mut window = SHORTEST.min(self.longest);
        let mut least = spread(self.x, window);
        while 2 * window <= most {
            let next = spread(self.x, 2 * window);
            if next >= least {
                break;
            }
            (window, least) = (2 * window, next);
        }
        window
    }

    /// The start whose bins are best ordered, its sources, and how many starts agree with it. Overlap
    /// cannot judge that, being the same in any order. Only that start's iterations are counted.
    fn best_start(
        &self,
        stft: &Stft,
        iterations: &mut Iterations<'_>,
    ) -> Result<(Candidate, Matrix, usize), RunError> {
        let spectra = Spectra::new(stft, self.x, Isa::best());
        let identity = Unmixing::identity(&spectra, self.sources);
        let mut descent = Descent::new(&spectra, identity, iterations);
        descent.begin()?;
        let (begun, before) = (descent.into_unmixing(), *iterations);
        let (mut best, mut scores, mut highest) = (begun.clone(), Vec::new(), f64::NEG_INFINITY);
        for index in 0..self.starts {
            let mut used = before;
            let mut descent = Descent::new(&spectra, begun.clone(), &mut used);
            let score = descent.start(index)?;
            let unmixing = descent.into_unmixing();
            if score > highest {
                (best, highest, *iterations) = (unmixing, score, used);
            }
            scores.push(score);
        }
        scores.retain(|&score| score >= highest - AGREEMENT);
        let heard = self.heard(stft, &best.filters(&spectra));
        let overlap = overlap(&Powers::of(stft, heard.samples()));
        Ok((Candidate { window: stft.window(), unmixing: best, overlap }, heard, scores.len()))
    }

    /// Each source as the first channel heard it.
    fn heard(&self, stft: &Stft, (unmixing, mixing): &(Filter, Filter)) -> Matrix {
        let filter = Filter::from_fn(self.sources, unmixing.inputs, stft.bins(), |k, j, bin| {
            mixing.response(0, k)[bin] * unmixing.response(k, j)[bin]
        });
        let (rows, mean) = (self.x.rows(), vec![0.0; self.x.columns()]);
        let mut heard = Matrix::zeros(rows, self.sources);
        filter.add_filtered(stft, self.x, 0..rows, &mean, heard.as_mut_slice());
        heard
    }

    /// Descends to the optimum at the chosen window, and sorts the sources.
    fn finish(
        &self,
        best: Candidate,
        first: &Stft,
        mut iterations: Iterations<'_>,
    ) -> Result<Found, RunError> {
        let stft = Stft::for_fit(best.window, self.x);
        let spectra = Spectra::new(&stft, self.x, Isa::best());
        let mut descent = Descent::new(&spectra, best.unmixing, &mut iterations);
        let (stop, trace) = descent.converge(self.tolerance)?;
        let unmixing = descent.into_unmixing();
        let (filters, delays) = (unmixing.filters(&spectra), direct_delays(&spectra, &unmixing));
        let heard = self.heard(&stft, &filters);
        let shares = column_powers(&heard);
        let mut order: Vec<_> = (0..self.sources).collect();
        order.sort_falling(|&k| shares[k]);

        let mut report = new_report(stop, iterations.done, trace);
        report
            .warnings
            .extend((stop == Stop::IterationLimit).then_some(RoomWarning::IterationLimit));
        let powers = Powers::of(first, heard.samples());
        let steady: Vec<_> = (0..self.sources).filter(|&k| is_steady(&powers, order[k])).collect();
        report.warnings.extend((steady.len() > 1).then_some(RoomWarning::SteadySources(steady)));

        let ((unmixing, mixing), channels, bins) = (filters, self.x.columns(), stft.bins());
        Ok(Found {
            unmixing: Filter::from_fn(self.sources, channels, bins, |k, j, bin| {
                unmixing.response(order[k], j)[bin]
            }),
            mixing: Filter::from_fn(channels, self.sources, bins, |j, k, bin| {
                mixing.response(j, order[k])[bin]
            }),
            shares: order.iter().map(|&source| shares[source]).collect(),
            delays: delays.select_rows(&order),
            report,
        })
    }
}
