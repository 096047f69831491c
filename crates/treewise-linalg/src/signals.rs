//! Signals in `f32`, one after another, laid out for the kernels.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use treewise_core::internal::{filled, map_items};

/// Each signal is padded with zeros to a multiple of this, the widest register, so that no kernel
/// has a tail.
pub const PAD: usize = 16;

/// Samples that a kernel sums in `f32` before the sum moves to `f64`. Blocks of this size from a
/// few dozen signals stay in the nearest caches.
pub const BLOCK: usize = 512;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; PAD]);

/// Equally long signals, each aligned and padded with zeros.
#[derive(Clone, Debug, Default)]
pub struct Signals {
    lines: Vec<CacheLine>,
    count: usize,
    samples: usize,
    stride: usize,
}

impl Signals {
    /// `count` signals of `samples` zeros.
    pub fn zeros(count: usize, samples: usize) -> Self {
        // An odd number of lines puts the same sample of each signal in a different cache set.
        let lines = samples.div_ceil(PAD) | 1;
        Self {
            lines: filled(Zeroable::zeroed(), count * lines),
            count,
            samples,
            stride: lines * PAD,
        }
    }

    /// Calls `value(signal, sample)` for each value.
    pub fn from_fn(
        count: usize,
        samples: usize,
        mut value: impl FnMut(usize, usize) -> f32,
    ) -> Self {
        let mut signals = Self::zeros(count, samples);
        for (k, signal) in signals.iter_mut().enumerate() {
            signal[..samples].iter_mut().enumerate().for_each(|(i, out)| *out = value(k, i));
        }
        signals
    }

    /// Changes the number of signals. New ones are zero.
    pub fn resize(&mut self, count: usize) {
        self.lines.resize(count * self.stride / PAD, Zeroable::zeroed());
        self.count = count;
    }

    /// The number of signals.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The length of each signal, without padding.
    #[inline(always)]
    pub fn samples(&self) -> usize {
        self.samples
    }

    /// The length of each signal, with padding.
    #[inline(always)]
    pub fn padded(&self) -> usize {
        self.samples.next_multiple_of(PAD)
    }

    /// One signal, with its padding.
    #[inline(always)]
    pub fn get(&self, signal: usize) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[signal * self.stride..][..self.padded()]
    }

    /// One signal, with its padding, to change.
    #[inline(always)]
    pub fn get_mut(&mut self, signal: usize) -> &mut [f32] {
        let padded = self.padded();
        &mut bytemuck::cast_slice_mut(&mut self.lines)[signal * self.stride..][..padded]
    }

    /// Two different signals, with their padding, to change.
    pub fn pair_mut(&mut self, u: usize, v: usize) -> [&mut [f32]; 2] {
        let ranges =
            [u, v].map(|signal| signal * self.stride..signal * self.stride + self.padded());
        let values: &mut [f32] = bytemuck::cast_slice_mut(&mut self.lines);
        values.get_disjoint_mut(ranges).expect("the signals differ")
    }

    /// Every signal, with its padding, to change.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let padded = self.padded();
        let values: &mut [f32] = bytemuck::cast_slice_mut(&mut self.lines);
        values.chunks_exact_mut(self.stride.max(1)).map(move |signal| &mut signal[..padded])
    }

    /// The listed signals, cut into stretches of `length` samples that threads can fill.
    pub fn stretches_mut(&mut self, signals: &[usize], length: usize) -> Vec<Vec<&mut [f32]>> {
        let mut stretches = Vec::new();
        stretches.resize_with(self.padded().div_ceil(length), || Vec::with_capacity(signals.len()));
        let mut all: Vec<&mut [f32]> = self.iter_mut().collect();
        for &signal in signals {
            let pieces = std::mem::take(&mut all[signal]).chunks_mut(length);
            stretches.iter_mut().zip(pieces).for_each(|(stretch, piece)| stretch.push(piece));
        }
        stretches
    }

    /// All samples of all signals.
    #[inline(always)]
    pub fn all(&self) -> Block<'_> {
        let values = bytemuck::cast_slice(&self.lines);
        Block { values, count: self.count, length: self.padded(), stride: self.stride }
    }

    /// Samples `range` of all signals. The range must start at a multiple of [`PAD`], and its end is
    /// rounded up to one.
    #[inline(always)]
    pub fn block(&self, range: Range<usize>) -> Block<'_> {
        self.all().samples(range.start..range.end.next_multiple_of(PAD))
    }

    /// The listed samples of every signal.
    #[must_use]
    pub fn select_samples(&self, samples: &[usize]) -> Self {
        let mut chosen = Self::zeros(self.count, samples.len());
        const TASK_VALUES: usize = 1 << 15;
        map_items(chosen.iter_mut().enumerate(), TASK_VALUES / samples.len().max(1), |(k, out)| {
            let signal = self.get(k);
            out.iter_mut().zip(samples).for_each(|(out, &i)| *out = signal[i]);
        });
        chosen
    }
}

/// The same stretch of several signals.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) count: usize,
    pub(crate) length: usize,
    pub(crate) stride: usize,
}

impl<'a> Block<'a> {
    /// One signal's stretch.
    #[inline(always)]
    pub fn get(self, signal: usize) -> &'a [f32] {
        &self.values[signal * self.stride..][..self.length]
    }

    /// Only the signals in `range`.
    #[inline(always)]
    #[must_use]
    pub fn signals(self, range: Range<usize>) -> Self {
        let values = self.values.get(range.start * self.stride..).unwrap_or_default();
        Self { values, count: range.len(), ..self }
    }

    #[inline(always)]
    pub(crate) fn samples(self, range: Range<usize>) -> Self {
        let values = self.values.get(range.start..).unwrap_or_default();
        Self { values, length: range.end.min(self.length) - range.start, ..self }
    }
}
