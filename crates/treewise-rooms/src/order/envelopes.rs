//! When each source dominates each bin (Sawada, Araki and Makino 2007).

use std::ops::Range;

use treewise_core::internal::map_items;
use treewise_linalg::internal::Isa;

use crate::band::BAND;
use crate::powers::Powers;
use crate::simd::{add_scaled, dot, vectorised};
use crate::spectra::Spectra;
use crate::unmixing::Unmixing;

/// A frame with less than this share of its bin's mean power belongs to no source.
const QUIET: f32 = 0.03;

/// Each source's share of a bin's power over the frames, centred and of unit length.
pub(crate) struct Envelopes {
    /// Bins by sources by frames.
    values: Vec<f32>,
    /// The frames, padded with zeros to whole registers.
    length: usize,
    pub(super) sources: usize,
    isa: Isa,
}

impl Envelopes {
    /// `powers` are those that `unmixing` gives.
    pub(crate) fn new(spectra: &Spectra, unmixing: &Unmixing, powers: &Powers) -> Self {
        let (frames, sources) = (powers.frames, powers.sources);
        let (length, means) = (frames.next_multiple_of(BAND), powers.means());
        let mut values = vec![0.0; powers.width * sources * length];
        let bands = values.chunks_exact_mut(BAND * sources * length);
        map_items(bands.zip(unmixing.mixing(spectra)).enumerate(), 1, |(band, (out, mixing))| {
            // What the microphones hear of each source, and of all of them on average.
            let (mut gains, mut floors) = (vec![[0.0; BAND]; sources], [1e-30; BAND]);
            for (source, gains) in gains.iter_mut().enumerate() {
                for bin in 0..BAND {
                    let column = (0..mixing.rows).map(|i| mixing[(i, source)].at(bin).norm_sqr());
                    gains[bin] = column.sum::<f64>() as f32;
                    let mean = means[source * powers.width + band * BAND + bin];
                    floors[bin] += QUIET * gains[bin] * mean / sources as f32;
                }
            }
            let mut heard = gains.clone();
            for frame in 0..frames {
                let mut totals = [0.0; BAND];
                for (source, (heard, gains)) in heard.iter_mut().zip(&gains).enumerate() {
                    let powers = &powers.row(frame, source)[band * BAND..][..BAND];
                    *heard = std::array::from_fn(|bin| gains[bin] * powers[bin] + floors[bin]);
                    add_scaled(&mut totals, 1.0, heard);
                }
                for (source, heard) in heard.iter().enumerate() {
                    let shares: [f32; BAND] = std::array::from_fn(|bin| heard[bin] / totals[bin]);
                    for (bin, share) in shares.into_iter().enumerate() {
                        out[(bin * sources + source) * length + frame] = share;
                    }
                }
            }
            for envelope in out.chunks_exact_mut(length) {
                let mean = envelope.iter().sum::<f32>() / frames as f32;
                envelope[..frames].iter_mut().for_each(|share| *share -= mean);
                normalise(spectra.isa, envelope);
            }
        });
        Self { values, length, sources, isa: spectra.isa }
    }

    /// One envelope after another, a source each.
    pub(super) fn bin(&self, bin: usize) -> &[f32] {
        &self.values[bin * self.sources * self.length..][..self.sources * self.length]
    }

    /// Adds `factor` times a bin's envelopes to `sum`.
    pub(super) fn add(&self, sum: &mut [f32], factor: f32, bin: usize) {
        vectorised!(self.isa, _simd => add_scaled(sum, factor, self.bin(bin)));
    }

    pub(super) fn sum(&self, bins: Range<usize>) -> Vec<f32> {
        let mut sum = vec![0.0; self.sources * self.length];
        bins.for_each(|bin| self.add(&mut sum, 1.0, bin));
        sum
    }

    /// The envelopes of several bins together, each of unit length.
    pub(super) fn pooled(&self, bins: Range<usize>) -> Vec<f32> {
        let mut sum = self.sum(bins);
        sum.chunks_exact_mut(self.length).for_each(|envelope| normalise(self.isa, envelope));
        sum
    }

    /// The correlation of each envelope of `reference`, a row each, with each of `other`, which
    /// have unit length.
    pub(super) fn correlate(&self, reference: &[f32], other: &[f32], out: &mut [f32]) {
        let rows = reference.chunks_exact(self.length).zip(out.chunks_exact_mut(self.sources));
        vectorised!(self.isa, simd => for (reference, out) in rows {
            let scale = inverse_length(dot(simd, reference, reference));
            for (out, other) in out.iter_mut().zip(other.chunks_exact(self.length)) {
                *out = scale * dot(simd, reference, other);
            }
        });
    }

    /// In one bin, gives source k what `order[k]` had, here and in `unmixing`.
    pub(super) fn reorder(&mut self, unmixing: &mut Unmixing, bin: usize, order: &[usize]) {
        for source in 0..order.len() {
            // Earlier swaps have moved what was in the earlier places.
            let mut from = order[source];
            while from < source {
                from = order[from];
            }
            if from > source {
                let start = |source| (bin * self.sources + source) * self.length;
                let (low, high) = self.values.split_at_mut(start(from));
                low[start(source)..][..self.length].swap_with_slice(&mut high[..self.length]);
                unmixing.swap(bin, source, from);
            }
        }
    }
}

/// An envelope that varies by no more than rounding error stays near zero.
#[inline(always)]
fn inverse_length(squares: f32) -> f32 {
    (squares + 1e-6).sqrt().recip()
}

fn normalise(isa: Isa, envelope: &mut [f32]) {
    vectorised!(isa, simd => {
        let scale = inverse_length(dot(simd, envelope, envelope));
        for value in envelope {
            *value *= scale;
        }
    });
}
