//! Bad channels and bad stretches, from windows of about a second.
//!
//! Each channel is measured against its own usual size or by correlation, so units do not matter.

use std::ops::Range;

use treewise_linalg::internal::{SortByNumber, dot, map_indices};
use treewise_linalg::{Matrix, Samples};

use crate::statistics::{detrend, median, segments, share};

const LEAST_WINDOWS: usize = 8;
const LEAST_WINDOW_ROWS: usize = 16;
/// The share of the windows in which a fault makes a channel bad.
const FAULTY_SHARE: f64 = 0.2;
/// A channel is unrelated where no other correlates with it by so much, while the usual channel has
/// a partner that does by the second figure.
const UNRELATED: f64 = 0.4;
const RELATED: f64 = 0.7;
/// The fewest channels among which each should have a partner, and the fewest that can outvote one.
const LEAST_FOR_PARTNERS: usize = 8;
const LEAST_FOR_STRETCHES: usize = 3;
/// The most windows whose correlations are taken. They are spread over the recording.
const MOST_CORRELATED: usize = 120;
/// A stretch is bad where half of the channels are so many times their usual size.
const LOUD: f64 = 3.0;
/// A bad stretch goes on through the windows in which they are still so many times that size.
const STILL_LOUD: f64 = 2.0;

/// What is wrong with a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It holds one value for much of the recording.
    Flat,
    /// It follows no other channel, as neighbours on a body do.
    Noisy,
}

/// The parts of a recording that would mislead a fit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BadData {
    /// The bad columns, in order.
    pub channels: Vec<(usize, Fault)>,
    /// The bad rows, in order.
    pub stretches: Vec<Range<usize>>,
    /// Each good column, with its usual size in a window.
    usual: Vec<(usize, f64)>,
}

/// Cuts each segment into equal windows of about a second.
fn windows(lengths: &[usize], rate: f64) -> Vec<Range<usize>> {
    let cut = |rows: Range<usize>| {
        let count = (rows.len() / (rate as usize).max(LEAST_WINDOW_ROWS)).max(1);
        let edge = move |k: usize| rows.start + k * rows.len() / count;
        (0..count).map(move |k| edge(k)..edge(k + 1))
    };
    segments(lengths).filter(|rows| rows.len() >= LEAST_WINDOW_ROWS).flat_map(cut).collect()
}

/// A row for each channel: its values in these `rows`, less their drift.
fn window(x: Samples<'_>, rows: &Range<usize>) -> Matrix {
    let mut window = Matrix::from_fn(x.columns(), rows.len(), |j, t| x.get(rows.start + t, j));
    window.as_mut_slice().chunks_exact_mut(rows.len()).for_each(detrend);
    window
}

/// For each channel, its highest absolute correlation with another.
fn partners(window: &Matrix) -> Vec<f64> {
    let products = window * &window.transpose();
    let sizes = Vec::from_iter((0..window.rows()).map(|j| products[(j, j)].sqrt()));
    let best = |j: usize| {
        let others = (0..window.rows()).filter(|&k| k != j);
        others.map(|k| share(products[(j, k)].abs(), sizes[j] * sizes[k])).fold(0.0, f64::max)
    };
    (0..window.rows()).map(best).collect()
}

/// For each of the `windows`, the size of each channel there.
fn sizes_in(x: Samples<'_>, windows: &[Range<usize>]) -> Vec<Vec<f64>> {
    map_indices(windows.len(), 4, |w| {
        let window = window(x, &windows[w]);
        let size = |j| (dot(window.row(j), window.row(j)) / window.columns() as f64).sqrt();
        Vec::from_iter((0..x.columns()).map(size))
    })
}

/// The runs of `windows` in which the channels' `sizes` are far over their `usual` ones.
fn loud_stretches(
    windows: Vec<Range<usize>>,
    sizes: &[Vec<f64>],
    usual: &[(usize, f64)],
) -> Vec<Range<usize>> {
    if usual.len() < LEAST_FOR_STRETCHES {
        return Vec::new();
    }
    let loudness =
        sizes.iter().map(|sizes| median(usual.iter().map(|&(j, size)| share(sizes[j], size))));
    let rated = Vec::from_iter(windows.into_iter().zip(loudness));
    let runs = rated.chunk_by(|a, b| a.0.end == b.0.start && a.1.min(b.1) > STILL_LOUD);
    let loud = runs.filter(|run| run.iter().any(|window| window.1 > LOUD));
    loud.map(|run| run[0].0.start..run[run.len() - 1].0.end).collect()
}

impl BadData {
    /// Looks through `x`, whose segments have these `lengths`, at `rate` samples a second. Only
    /// the columns that are `comparable` need have partners. A constant column is not reported.
    pub fn find(x: Samples<'_>, lengths: &[usize], rate: f64, comparable: &[bool]) -> Self {
        let windows = windows(lengths, rate);
        if windows.len() < LEAST_WINDOWS {
            return Self::default();
        }
        let sizes = sizes_in(x, &windows);
        let live = (0..x.columns()).filter(|&j| sizes.iter().any(|sizes| sizes[j] > 0.0));
        let live = Vec::from_iter(live);
        let is_often = |count: usize, all: usize| count as f64 > FAULTY_SHARE * all as f64;

        let is_flat =
            |j: usize| is_often(sizes.iter().filter(|all| all[j] == 0.0).count(), sizes.len());
        let mut channels =
            Vec::from_iter(live.iter().filter(|&&j| is_flat(j)).map(|&j| (j, Fault::Flat)));
        // Silence that most channels share is a pause, and no fault of theirs.
        if 2 * channels.len() >= live.len() {
            return Self::default();
        }
        let peers = Vec::from_iter(live.iter().copied().filter(|&j| comparable[j] && !is_flat(j)));
        if peers.len() >= LEAST_FOR_PARTNERS {
            let count = windows.len().min(MOST_CORRELATED);
            let mut best = map_indices(count, 4, |k| {
                partners(&window(x, &windows[k * windows.len() / count]).select_rows(&peers))
            });
            best.retain(|best| median(best.iter().copied()) > RELATED);
            let alone = |k: usize| best.iter().filter(|best| best[k] < UNRELATED).count();
            let noisy =
                (0..peers.len()).filter(|&k| 2 * best.len() > count && is_often(alone(k), count));
            channels.extend(noisy.map(|k| (peers[k], Fault::Noisy)));
            channels.sort_rising(|&(j, _)| j as f64);
        }

        let good = live.into_iter().filter(|j| channels.iter().all(|(bad, _)| bad != j));
        let usual = Vec::from_iter(good.map(|j| (j, median(sizes.iter().map(|sizes| sizes[j])))));
        Self { channels, stretches: loud_stretches(windows, &sizes, &usual), usual }
    }

    /// The bad rows of `x`, which is more of the same recording.
    pub fn stretches_in(&self, x: Samples<'_>, lengths: &[usize], rate: f64) -> Vec<Range<usize>> {
        let windows = windows(lengths, rate);
        let sizes = sizes_in(x, &windows);
        loud_stretches(windows, &sizes, &self.usual)
    }
}
