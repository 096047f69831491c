//! Plans of Fourier transforms.

use std::sync::Arc;

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

/// The library's planner for `f64`.
///
/// That one is generic, so each crate that named it would compile every transform again.
pub struct FourierPlanner(RealFftPlanner<f64>);

impl Default for FourierPlanner {
    #[inline(never)]
    fn default() -> Self {
        Self(RealFftPlanner::new())
    }
}

impl FourierPlanner {
    /// The transform of a real signal of this `length`.
    #[inline(never)]
    pub fn forward(&mut self, length: usize) -> Arc<dyn RealToComplex<f64>> {
        self.0.plan_fft_forward(length)
    }

    /// Its inverse, which leaves the signal `length` times too large.
    #[inline(never)]
    pub fn inverse(&mut self, length: usize) -> Arc<dyn ComplexToReal<f64>> {
        self.0.plan_fft_inverse(length)
    }
}
