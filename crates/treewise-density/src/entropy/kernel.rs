//! What an estimator of entropy offers to a search, on standardised signals.

use treewise_linalg::internal::{Lanes, Simd};

/// The entropy of a standard Gaussian, ½ ln 2πe.
pub const GAUSSIAN_ENTROPY: f64 = 1.418_938_533_204_672_7;

/// Entropies of padded signals of one length, with zero mean and unit variance.
///
/// A gradient takes two passes. The first sees whole signals and fills a small `table`. The second
/// turns the table into a score, the derivative in each sample, on any stretch of them.
pub trait EntropyKernel: Send + Sync {
    /// The entropy of one signal.
    fn single(&self, signal: &[f32], table: Option<&mut Vec<f32>>) -> f64;

    /// The entropy of a pair once it is whitened.
    fn white_pair(&self, pair: Pair<'_>, table: Option<&mut Vec<f32>>) -> f64;

    /// Adds `factor` times the score of [`Self::single`] to `out`.
    fn add_single_score(&self, table: &[f32], signal: &[f32], factor: f32, out: &mut [f32]);

    /// Adds the scores of [`Self::white_pair`] to `out`, and returns this stretch's part of its
    /// derivative in the correlation.
    fn add_pair_scores(&self, table: &[f32], pair: Pair<'_>, out: [&mut [f32]; 2]) -> f64;
}

/// Two signals and the symmetric map that whitens them.
///
/// An entropy estimated after whitening does not change when one signal is mixed into the other.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    signals: [&'a [f32]; 2],
    correlation: f64,
    /// The map's diagonal and off-diagonal entries.
    map: [f32; 2],
    /// The derivatives of those entries in the correlation.
    slope: [f32; 2],
}

impl<'a> Pair<'a> {
    /// Closer than this, `f32` cannot resolve what two signals do not share.
    const MOST_CORRELATION: f64 = 1.0 - 1e-9;

    /// Pairs two signals, or two stretches of them, that have the given correlation.
    pub fn new(a: &'a [f32], b: &'a [f32], correlation: f64) -> Self {
        let correlation = correlation.clamp(-Self::MOST_CORRELATION, Self::MOST_CORRELATION);
        let (sum, gap) = ((1.0 + correlation).sqrt().recip(), (1.0 - correlation).sqrt().recip());
        let (sum_slope, gap_slope) = (-0.5 * sum.powi(3), 0.5 * gap.powi(3));
        let halves = |a: f64, b: f64| [0.5 * (a + b) as f32, 0.5 * (a - b) as f32];
        Self {
            signals: [a, b],
            correlation,
            map: halves(sum, gap),
            slope: halves(sum_slope, gap_slope),
        }
    }

    /// What whitening adds to the entropy, -½ ln(1 - ρ²), and its derivative in the correlation ρ.
    pub fn whitening_gain(&self) -> (f64, f64) {
        let free = 1.0 - self.correlation * self.correlation;
        (-0.5 * free.ln(), self.correlation / free)
    }

    #[inline(always)]
    pub(crate) fn padded(&self) -> usize {
        self.signals[0].len()
    }

    #[inline(always)]
    fn mapped<S: Simd>(&self, simd: S, map: [f32; 2], at: usize) -> [Lanes<S>; 2] {
        let [diagonal, off_diagonal] = map;
        let a = Lanes::load(simd, self.signals[0], at);
        let b = Lanes::load(simd, self.signals[1], at);
        [a.mul_add(diagonal, b * off_diagonal), b.mul_add(diagonal, a * off_diagonal)]
    }

    /// The whitened samples from `at` on.
    #[inline(always)]
    pub(crate) fn white<S: Simd>(&self, simd: S, at: usize) -> [Lanes<S>; 2] {
        self.mapped(simd, self.map, at)
    }

    /// Carries scores of the whitened samples back to `out`, and returns their effect through the
    /// correlation.
    #[inline(always)]
    pub(crate) fn pull_back<S: Simd>(
        &self,
        simd: S,
        at: usize,
        [p, q]: [Lanes<S>; 2],
        [a, b]: &mut [&mut [f32]; 2],
    ) -> Lanes<S> {
        let [diagonal, off_diagonal] = self.map;
        p.mul_add(diagonal, q.mul_add(off_diagonal, Lanes::load(simd, a, at))).store(a, at);
        q.mul_add(diagonal, p.mul_add(off_diagonal, Lanes::load(simd, b, at))).store(b, at);
        let [dp, dq] = self.mapped(simd, self.slope, at);
        p.mul_add(dp, q * dq)
    }
}
