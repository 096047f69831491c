//! The channels' short-time spectra, whitened bin by bin, and the two passes over them.

use treewise_core::Samples;
use treewise_core::internal::{map_items, map_items_with};
use treewise_linalg::internal::{Isa, Lanes, Simd, map_indices};

use crate::band::{BAND, Band, BandMatrix, inner};
use crate::powers::Powers;
use crate::simd::{add_scaled, vectorised};
use crate::stft::{Channel, Stft};
use crate::unmixing::Unmixing;
use crate::whitener::Whitener;

/// Frames that are summed in `f32` at a time. They stay in the first cache for every pair of channels.
const TILE: usize = 32;
/// Sources that share each product of two channels.
const TOGETHER: usize = 2;
/// A bin's share is its power to this exponent, so that neither the loudest bins nor the many
/// empty ones decide alone.
const SHARE_EXPONENT: f64 = 0.4;

pub(crate) struct Spectra {
    /// Frames by bands by channels.
    values: Vec<Band<f32>>,
    pub(crate) whiteners: Vec<Whitener>,
    /// How much each bin counts in an average over the bins. They sum to one.
    pub(crate) shares: Vec<f32>,
    pub(crate) frames: usize,
    pub(crate) channels: usize,
    pub(crate) bins: usize,
    pub(crate) isa: Isa,
}

impl Spectra {
    /// `x` is centred, and its columns have unit variance.
    pub(crate) fn new(stft: &Stft, x: Samples<'_>, isa: Isa) -> Self {
        let fitted = stft.fitted_frames(x.rows());
        let (frames, channels, bins) = (fitted.len(), x.columns(), stft.bins());
        let bands = bins.div_ceil(BAND);
        let mut values = vec![Band::default(); frames * bands * channels];
        map_items_with(
            values.chunks_exact_mut(bands * channels).zip(fitted),
            1,
            || stft.workspace(),
            |work, (out, frame)| {
                for channel in 0..channels {
                    stft.analyse(&Channel::whole(x, channel), frame, work);
                    let out = out[channel..].iter_mut().step_by(channels);
                    for (band, spectrum) in out.zip(work.spectrum.chunks(BAND)) {
                        for (bin, value) in spectrum.iter().enumerate() {
                            (band.re[bin], band.im[bin]) = (value.re as f32, value.im as f32);
                        }
                    }
                }
            },
        );
        let (whiteners, shares) = (Vec::new(), Vec::new());
        let mut spectra = Self { values, whiteners, shares, frames, channels, bins, isa };
        spectra.whiten(stft.window() as f64);
        spectra
    }

    pub(crate) fn bands(&self) -> usize {
        self.bins.div_ceil(BAND)
    }

    #[inline(always)]
    fn cell(&self, frame: usize, band: usize) -> &[Band<f32>] {
        &self.values[(frame * self.bands() + band) * self.channels..][..self.channels]
    }

    /// The lower triangle of a band's covariance, in `f64` since close microphones make it nearly singular.
    #[inline(always)]
    fn covariance(&self, band: usize) -> BandMatrix {
        let mut sum = BandMatrix::zeros(self.channels, self.channels);
        for frame in 0..self.frames {
            let cell = self.cell(frame, band);
            for i in 0..self.channels {
                for j in 0..=i {
                    sum[(i, j)] = sum[(i, j)] + cell[i].widened() * cell[j].widened().conj();
                }
            }
        }
        let share = Band::real(1.0 / self.frames as f64);
        sum.values.iter_mut().for_each(|value| *value = value.scaled(&share));
        sum
    }

    /// `typical` is about the mean power of a bin.
    fn whiten(&mut self, typical: f64) {
        let (channels, isa) = (self.channels, self.isa);
        self.whiteners = map_indices(self.bands(), 4, |band| {
            Whitener::new(vectorised!(isa, _simd => self.covariance(band)), typical)
        });
        let powers = self.whiteners.iter().flat_map(|whitener| whitener.power.re);
        self.shares = powers.map(|power| power.powf(SHARE_EXPONENT) as f32).collect();
        let total: f32 = self.shares.iter().sum();
        self.shares.iter_mut().for_each(|share| *share /= total);
        let frames = self.values.chunks_exact_mut(self.whiteners.len() * channels);
        map_items(frames, 1, |frame| {
            vectorised!(isa, _simd => {
                for (cell, whitener) in frame.chunks_exact_mut(channels).zip(&self.whiteners) {
                    // The map is lower triangular, so the last row can be overwritten first.
                    for i in (0..channels).rev() {
                        let mut sum = Band::ZERO;
                        for (&gain, value) in whitener.forward.row(i).iter().zip(&cell[..=i]) {
                            sum = sum + gain * value.widened();
                        }
                        cell[i] = sum.narrowed();
                    }
                }
            });
        });
    }

    /// Writes the power of each source that `unmixing` gives, with that of the imagined noise.
    pub(crate) fn powers(&self, unmixing: &Unmixing, out: &mut Powers) {
        let (sources, channels, bands) = (out.sources, self.channels, self.bands());
        let mut rows = Vec::with_capacity(sources * bands * channels);
        let mut floors = Vec::with_capacity(sources * bands);
        vectorised!(self.isa, _simd => for source in 0..sources {
            for (band, whitener) in self.whiteners.iter().enumerate() {
                let (row, mut floor) = (unmixing.band(band).row(source), Band::ZERO);
                for (i, &gain) in row.iter().enumerate() {
                    rows.push(gain.narrowed());
                    floor = floor + gain * inner(whitener.noise.row(i), row);
                }
                floors.push(floor.narrowed().re);
            }
        });
        out.map_rows(|| (), |(), at, out| {
            let (frame, source, length) = (at / sources, at % sources, bands * channels);
            let cells = self.values[frame * length..][..length].chunks_exact(channels);
            let rows = rows[source * length..][..length].chunks_exact(channels);
            let out = out.as_chunks_mut::<BAND>().0.iter_mut().zip(&floors[source * bands..]);
            vectorised!(self.isa, simd => for ((cell, row), (out, floor)) in cells.zip(rows).zip(out) {
                band_power(simd, cell, row, floor, out);
            });
        });
    }

    /// For each source, the lower triangle of the mean of weight times x xᴴ in one band, with the
    /// imagined noise.
    #[inline(always)]
    pub(crate) fn weighted_covariances<S: Simd>(
        &self,
        simd: S,
        band: usize,
        weights: &Powers,
        out: &mut [BandMatrix],
    ) {
        out.iter_mut().for_each(|matrix| matrix.values.fill(Band::ZERO));
        let share = Band::real(1.0 / self.frames as f64);
        let noise = &self.whiteners[band].noise;
        let mut tile = [[[0.0; BAND]; TOGETHER]; TILE];
        let mut cells = [self.cell(0, band); TILE];
        for first in (0..self.frames).step_by(TILE) {
            let count = TILE.min(self.frames - first);
            for (cell, frame) in cells.iter_mut().zip(first..self.frames) {
                *cell = self.cell(frame, band);
            }
            for (group, matrices) in out.chunks_mut(TOGETHER).enumerate() {
                let mut totals = [Band::<f32>::default(); TOGETHER];
                for (k, total) in totals[..matrices.len()].iter_mut().enumerate() {
                    for (rows, frame) in tile.iter_mut().zip(first..self.frames) {
                        let row = weights.row(frame, group * TOGETHER + k);
                        rows[k].copy_from_slice(&row[band * BAND..][..BAND]);
                        add_scaled(&mut total.re, 1.0, &rows[k]);
                    }
                }
                for i in 0..self.channels {
                    for j in 0..=i {
                        let sums = weighted_products(simd, &cells[..count], &tile, i, j);
                        for (k, matrix) in matrices.iter_mut().enumerate() {
                            let noise = noise[(i, j)].scaled(&totals[k].widened());
                            matrix[(i, j)] =
                                matrix[(i, j)] + (sums[k].widened() + noise).scaled(&share);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn band_power<S: Simd>(
    simd: S,
    cell: &[Band<f32>],
    row: &[Band<f32>],
    floor: &[f32; BAND],
    out: &mut [f32; BAND],
) {
    for register in 0..BAND / S::F32_LANES {
        let at = register * S::F32_LANES;
        let [mut re, mut im] = [Lanes::splat(simd, 0.0); 2];
        for (x, w) in cell.iter().zip(row) {
            let ((x_re, x_im), (w_re, w_im)) = (x.load(simd, at), w.load(simd, at));
            re = w_re.mul_add(x_re, re) - w_im * x_im;
            im = w_re.mul_add(x_im, w_im.mul_add(x_re, im));
        }
        re.mul_add(re, im.mul_add(im, Lanes::load(simd, floor, at))).store(out, at);
    }
}

/// For each weight, the sum over the cells of it times channel `i` times the conjugate of channel `j`.
#[inline(always)]
fn weighted_products<S: Simd>(
    simd: S,
    cells: &[&[Band<f32>]],
    weights: &[[[f32; BAND]; TOGETHER]],
    i: usize,
    j: usize,
) -> [Band<f32>; TOGETHER] {
    let mut sums = [Band::default(); TOGETHER];
    for register in 0..BAND / S::F32_LANES {
        let at = register * S::F32_LANES;
        let [mut re, mut im] = [[Lanes::splat(simd, 0.0); TOGETHER]; 2];
        for (cell, weights) in cells.iter().zip(weights) {
            let (a_re, a_im) = cell[i].load(simd, at);
            let (b_re, b_im) = cell[j].load(simd, at);
            let product = (a_re.mul_add(b_re, a_im * b_im), a_im * b_re - a_re * b_im);
            for k in 0..TOGETHER {
                let weight = Lanes::load(simd, &weights[k], at);
                re[k] = product.0.mul_add(weight, re[k]);
                im[k] = product.1.mul_add(weight, im[k]);
            }
        }
        for k in 0..TOGETHER {
            re[k].store(&mut sums[k].re, at);
            im[k].store(&mut sums[k].im, at);
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use realfft::num_complex::Complex64;
    use treewise_core::internal::random_stream;

    use super::*;
    use crate::Matrix;

    /// Three correlated channels, with a part tile of frames and a part band of bins.
    fn spectra(isa: Isa) -> Spectra {
        let (mut rng, mut shared) = (random_stream(1, 0), 0.0);
        let x = Matrix::from_fn(700, 3, |_, _| {
            shared = 0.8 * shared + rng.random_range(-1.0..1.0);
            shared
        });
        Spectra::new(&Stft::new(64), x.samples(), isa)
    }

    fn value(spectra: &Spectra, frame: usize, bin: usize, channel: usize) -> Complex64 {
        spectra.cell(frame, bin / BAND)[channel].widened().at(bin % BAND)
    }

    fn random_weights(spectra: &Spectra) -> Powers {
        let (mut weights, mut rng) = (Powers::zeros(spectra.frames, 3, 33), random_stream(2, 0));
        weights.values.fill_with(|| rng.random_range(0.1..2.0));
        weights
    }

    #[test]
    fn covariances_match_a_scalar_loop_and_the_plain_one_is_white() {
        for spectra in Isa::supported().into_iter().map(spectra) {
            let (weights, mut out) = (random_weights(&spectra), vec![BandMatrix::zeros(3, 3); 3]);
            for (bin, source, i, j) in [(0, 0, 0, 0), (7, 1, 2, 1), (21, 2, 1, 0), (32, 2, 2, 2)] {
                let (band, at, frames) = (bin / BAND, bin % BAND, spectra.frames as f64);
                vectorised!(spectra.isa, simd => {
                    spectra.weighted_covariances(simd, band, &weights, &mut out);
                });
                let noise = spectra.whiteners[band].noise[(i, j)].at(at);
                let (mut plain, mut weighted) = (Complex64::ZERO, Complex64::ZERO);
                for t in 0..spectra.frames {
                    let product = value(&spectra, t, bin, i) * value(&spectra, t, bin, j).conj();
                    plain += product / frames;
                    weighted += (product + noise) * f64::from(weights.row(t, source)[bin]) / frames;
                }
                assert!((plain - f64::from(i == j)).norm() < 1e-3, "{plain}");
                assert!((out[source][(i, j)].at(at) - weighted).norm() < 1e-6);
            }
        }
    }

    #[test]
    fn powers_match_a_scalar_loop() {
        for spectra in Isa::supported().into_iter().map(spectra) {
            let (mut powers, mut unmixing) =
                (random_weights(&spectra), Unmixing::identity(&spectra, 3));
            unmixing.update(&spectra, &powers, 1);
            spectra.powers(&unmixing, &mut powers);
            for (frame, source, bin) in [(3, 0, 0), (20, 1, 15), (33, 2, 16), (46, 2, 32)] {
                let w = |j| unmixing.band(bin / BAND)[(source, j)].at(bin % BAND);
                let noise = |i, j| spectra.whiteners[bin / BAND].noise[(i, j)].at(bin % BAND);
                let y: Complex64 = (0..3).map(|j| w(j) * value(&spectra, frame, bin, j)).sum();
                let floor =
                    (0..9).map(|at| (w(at / 3) * noise(at / 3, at % 3) * w(at % 3).conj()).re);
                let want = y.norm_sqr() + floor.sum::<f64>();
                assert!((f64::from(powers.row(frame, source)[bin]) / want - 1.0).abs() < 1e-5);
            }
        }
    }
}
