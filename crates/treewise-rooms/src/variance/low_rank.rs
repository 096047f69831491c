//! A spectrogram of low rank: the model of ILRMA (Kitamura et al. 2016).

use rand::RngExt;
use treewise_core::internal::{Rng, map_items};
use treewise_linalg::internal::Isa;

use super::{VarianceModel, mean_cost};
use crate::powers::Powers;
use crate::simd::{add_scaled, dot, mean_ln, vectorised};

const RANK: usize = 4;
/// The least value of a factor, which keeps products clear of the slow subnormal range.
const FLOOR: f32 = 1e-8;
/// The parts that the frames are summed in, whatever the number of threads.
const PARTS: usize = 8;

/// Each source's variance is a sum of [`RANK`] spectra, each with a gain in every frame.
pub(crate) struct LowRank {
    /// Sources by rank by bins.
    bases: Vec<f32>,
    /// Frames by sources.
    gains: Vec<[f32; RANK]>,
}

impl LowRank {
    pub(crate) fn random(powers: &Powers, rng: &mut Rng) -> Self {
        let mut draw = || rng.random_range(0.1..1.0);
        Self {
            bases: (0..powers.sources * RANK * powers.width).map(|_| draw()).collect(),
            gains: (0..powers.frames * powers.sources)
                .map(|_| [(); RANK].map(|()| draw()))
                .collect(),
        }
    }

    /// One multiplicative update of the gains and then of the bases, under the Itakura-Saito divergence.
    fn update(&mut self, isa: Isa, powers: &Powers) {
        let (sources, width, all_bases) = (powers.sources, powers.width, &self.bases);
        let rows = powers.frames.div_ceil(PARTS) * sources;
        let parts = self.gains.chunks_mut(rows).zip(powers.values.chunks(rows * width));
        let sums = map_items(parts, 1, |(gains, powers)| {
            let [mut above, mut below] = [(); 2].map(|()| vec![0.0; all_bases.len()]);
            let [mut weights, mut excess] = [(); 2].map(|()| vec![0.0; width]);
            let rows = gains.iter_mut().zip(powers.chunks_exact(width)).enumerate();
            vectorised!(isa, simd => for (row, (gains, powers)) in rows {
                let first = row % sources * RANK * width;
                let bases = &all_bases[first..][..RANK * width];
                find_terms(bases, gains, powers, &mut weights, &mut excess);
                for (gain, basis) in gains.iter_mut().zip(bases.chunks_exact(width)) {
                    *gain = step(*gain, dot(simd, basis, &excess), dot(simd, basis, &weights));
                }
                find_terms(bases, gains, powers, &mut weights, &mut excess);
                for (k, &gain) in gains.iter().enumerate() {
                    add_scaled(&mut above[first + k * width..], gain, &excess);
                    add_scaled(&mut below[first + k * width..], gain, &weights);
                }
            });
            (above, below)
        });

        let [mut above, mut below] = [(); 2].map(|()| vec![0.0; all_bases.len()]);
        for (part_above, part_below) in sums {
            add_scaled(&mut above, 1.0, &part_above);
            add_scaled(&mut below, 1.0, &part_below);
        }
        for ((basis, above), below) in self.bases.iter_mut().zip(above).zip(below) {
            *basis = step(*basis, above, below);
        }
    }
}

#[inline(always)]
fn step(factor: f32, above: f32, below: f32) -> f32 {
    (factor * (above / below).sqrt()).max(FLOOR)
}

/// The reciprocals of one row's variances.
#[inline(always)]
fn find_weights(bases: &[f32], gains: &[f32; RANK], weights: &mut [f32]) {
    weights.fill(FLOOR);
    for (basis, &gain) in bases.chunks_exact(weights.len()).zip(gains) {
        add_scaled(weights, gain, basis);
    }
    for weight in weights {
        *weight = weight.recip();
    }
}

/// The weights, and the powers over the squared variances.
#[inline(always)]
fn find_terms(
    bases: &[f32],
    gains: &[f32; RANK],
    powers: &[f32],
    weights: &mut [f32],
    excess: &mut [f32],
) {
    find_weights(bases, gains, weights);
    for ((excess, power), weight) in excess.iter_mut().zip(powers).zip(&*weights) {
        *excess = power * weight * weight;
    }
}

impl VarianceModel for LowRank {
    fn weigh(&mut self, isa: Isa, powers: &mut Powers) -> f64 {
        self.update(isa, powers);
        let (sources, width) = (powers.sources, powers.width);

        let buffer = || vec![0.0; width];
        mean_cost(&powers.map_rows(buffer, |weights, row, powers| {
            vectorised!(isa, simd => {
                let bases = &self.bases[row % sources * RANK * width..][..RANK * width];
                find_weights(bases, &self.gains[row], weights); let misfit = f64::from(dot(simd, powers, weights)) / width as f64;
                powers.copy_from_slice(weights);
                misfit - mean_ln(simd, weights)
            })
        }))
    }
}

#[cfg(test)]
mod tests {
    use treewise_core::internal::random_stream;

    use super::*;

    #[test]
    fn the_cost_falls_until_a_low_rank_spectrogram_is_recovered() {
        let mut powers = Powers::zeros(20, 2, 32);
        for (at, power) in powers.values.iter_mut().enumerate() {
            let (row, bin) = ((at / 32) as f32, (at % 32) as f32);
            *power = (1.1 + row.sin()) * (1.0 + bin) + (1.1 + (2.0 * row).cos()) * (33.0 - bin);
        }
        for isa in Isa::supported() {
            let mut model = LowRank::random(&powers, &mut random_stream(0, 0));
            let (mut weights, mut last) = (powers.clone(), f64::INFINITY);
            for _ in 0..1000 {
                weights.clone_from(&powers);
                let cost = model.weigh(isa, &mut weights);
                assert!(cost < last + 1e-5);
                last = cost;
            }
            let ratios = weights.values.iter().zip(&powers.values).map(|(w, power)| w * power);
            assert!(ratios.map(|ratio| (ratio - 1.0).abs()).fold(0.0, f32::max) < 0.05);
        }
    }
}
