//! A complex matrix for each bin, and its action on a recording.

use std::ops::Range;

use realfft::num_complex::Complex64;
use treewise_core::Samples;
use treewise_core::internal::map_items_with;

use crate::stft::{Channel, Stft};

/// Hops of output in one task. Each task repeats three frames of the one before.
const HOPS_A_TASK: usize = 32;

/// A matrix of frequency responses: outputs by inputs by bins.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Filter {
    pub(crate) outputs: usize,
    pub(crate) inputs: usize,
    pub(crate) bins: usize,
    pub(crate) values: Vec<Complex64>,
}

impl Filter {
    /// Calls `entry(output, input, bin)` for each value.
    pub(crate) fn from_fn(
        outputs: usize,
        inputs: usize,
        bins: usize,
        entry: impl Fn(usize, usize, usize) -> Complex64,
    ) -> Self {
        let mut values = Vec::with_capacity(outputs * inputs * bins);
        for pair in 0..outputs * inputs {
            values.extend((0..bins).map(|bin| entry(pair / inputs, pair % inputs, bin)));
        }
        Self { outputs, inputs, bins, values }
    }

    pub(crate) fn window(&self) -> usize {
        2 * (self.bins - 1)
    }

    #[inline]
    pub(crate) fn response(&self, output: usize, input: usize) -> &[Complex64] {
        &self.values[(output * self.inputs + input) * self.bins..][..self.bins]
    }

    /// Filters `rows` of `x` less `mean`, and adds the result to `out`, which holds the outputs of
    /// one row after another. Only a frame of spectra is held at a time.
    pub(crate) fn add_filtered(
        &self,
        stft: &Stft,
        x: Samples<'_>,
        rows: Range<usize>,
        mean: &[f64],
        out: &mut [f64],
    ) {
        let task_rows = HOPS_A_TASK * stft.hop();
        let buffers = || (stft.workspace(), vec![Complex64::ZERO; self.inputs * self.bins]);
        let tasks = out.chunks_mut(task_rows * self.outputs).enumerate();
        map_items_with(tasks, 1, buffers, |(work, spectra), (task, out)| {
            let part = task * task_rows..task * task_rows + out.len() / self.outputs;
            for frame in task * HOPS_A_TASK..stft.frames(part.end) {
                for (column, spectrum) in spectra.chunks_exact_mut(self.bins).enumerate() {
                    let channel = Channel { x, rows: rows.clone(), column, mean: mean[column] };
                    stft.analyse(&channel, frame, work);
                    spectrum.copy_from_slice(&work.spectrum);
                }
                for output in 0..self.outputs {
                    work.spectrum.fill(Complex64::ZERO);
                    for (input, spectrum) in spectra.chunks_exact(self.bins).enumerate() {
                        let terms = self.response(output, input).iter().zip(spectrum);
                        for (sum, (gain, value)) in work.spectrum.iter_mut().zip(terms) {
                            *sum += gain * value;
                        }
                    }
                    let column = out[output..].iter_mut().step_by(self.outputs);
                    stft.add_inverse(frame, work, part.clone(), column);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;
    use crate::Matrix;

    fn filtered(
        x: &Matrix,
        window: usize,
        gain: impl Fn(usize, usize, usize) -> Complex64,
    ) -> Matrix {
        let (stft, mut out) = (Stft::new(window), Matrix::zeros(x.rows(), 2));
        let filter = Filter::from_fn(2, 2, stft.bins(), gain);
        filter.add_filtered(&stft, x.samples(), 0..x.rows(), &[0.0; 2], out.as_mut_slice());
        out
    }

    #[test]
    fn the_transform_inverts_exactly_at_any_length() {
        for (window, rows) in [(64, 1), (64, 16), (64, 512), (64, 513), (100, 3001), (4096, 77)] {
            let x = Matrix::from_fn(rows, 2, |i, j| ((i * i + 7 * j + 1) as f64).sin());
            let swapped = filtered(&x, window, |i, j, _| f64::from(i != j).into());
            for (i, j) in (0..rows).flat_map(|i| [(i, 0), (i, 1)]) {
                assert!((swapped[(i, j)] - x[(i, 1 - j)]).abs() < 1e-14, "{window} {rows} {i}");
            }
        }
    }

    #[test]
    fn a_linear_phase_is_a_delay() {
        let x = Matrix::from_fn(5000, 2, |i, j| ((i * i + j) as f64).sin());
        let delayed = filtered(&x, 1024, |i, j, bin| {
            Complex64::from_polar(f64::from(i == j), -TAU * 3.0 * bin as f64 / 1024.0)
        });
        assert!((3..5000).all(|i| (delayed[(i, 1)] - x[(i - 3, 1)]).abs() < 1e-4));
    }
}
