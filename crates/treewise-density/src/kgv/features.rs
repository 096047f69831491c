//! A signal's image in the Gaussian kernel's feature space, by incomplete Cholesky.

use treewise_linalg::Matrix;
use treewise_linalg::internal::{
    Isa, Lanes, Signals, Simd, add_combinations, add_inner_products, combine, dispatch, lanes,
    lanes_mut, symmetric_eigen,
};

/// Variance in feature space under this share of the regularisation is dropped.
const NEGLIGIBLE: f64 = 1e-3;
/// A smaller pivot would be mostly rounding error.
const LEAST_PIVOT: f32 = 4e-6;
const MOST_PIVOTS: usize = 64;

/// The kernel and its regularisation.
#[derive(Clone, Copy, Debug)]
pub struct FeatureMap {
    pub(crate) isa: Isa,
    pub(crate) width: f64,
    pub(crate) regularisation: f64,
}

/// With K the centred Gram matrix and c = Nκ, the eigenvectors of K (K + c)⁻¹ times their
/// eigenvalues.
#[derive(Debug)]
pub(crate) struct Features {
    pub(crate) values: Signals,
    /// c over each eigenvalue of K.
    pub(crate) damping: Vec<f64>,
    /// The values of the signal at the pivots.
    pivots: Vec<f32>,
    /// Each feature as a combination of the kernels at the pivots, before centring.
    weights: Matrix,
}

/// Sets `out` to the kernel at `pivot`, or to its derivative.
#[inline(always)]
fn kernel_column<S: Simd>(
    simd: S,
    signal: &[f32],
    pivot: f32,
    precision: f32,
    derivative: bool,
    out: &mut [f32],
) {
    for (out, x) in lanes_mut(simd, out).zip(lanes(simd, signal)) {
        let slope = (x - pivot) * -precision;
        let kernel = (slope * (x - pivot) * 0.5).exp();
        *out = if derivative { kernel * slope } else { kernel }.raw;
    }
}

/// Scales a new column, takes its square from `residual`, and returns the sum and the largest left.
#[inline(always)]
fn deflate<S: Simd>(simd: S, column: &mut [f32], scale: f32, residual: &mut [f32]) -> (f64, f32) {
    let [mut sum, mut largest] = [Lanes::splat(simd, 0.0); 2];
    for (entry, left) in lanes_mut(simd, column).zip(lanes_mut(simd, residual)) {
        let scaled = Lanes::new(simd, *entry) * scale;
        let rest = (Lanes::new(simd, *left) - scaled * scaled).max(0.0);
        (*entry, *left) = (scaled.raw, rest.raw);
        (sum, largest) = (sum + rest, largest.max(rest));
    }
    (sum.sum(), largest.largest())
}

impl FeatureMap {
    fn precision(&self) -> f32 {
        self.width.powi(-2) as f32
    }

    /// G with G Gᵀ close to the Gram matrix, a signal a column, and the samples that were pivots.
    ///
    /// faer's pivoted Cholesky needs the whole N by N Gram matrix. This computes only the pivots' columns.
    fn factorise(&self, signal: &[f32], samples: usize) -> (Signals, Vec<usize>) {
        let (mut factor, mut pivots) = (Signals::zeros(0, samples), Vec::new());
        let (mut column, mut residual) = (vec![0.0; signal.len()], vec![0.0; signal.len()]);
        residual[..samples].fill(1.0);
        let (mut left, mut largest) = (f64::INFINITY, 1.0);
        let enough = NEGLIGIBLE * self.regularisation * samples as f64;
        while left > enough && largest > LEAST_PIVOT && pivots.len() < MOST_PIVOTS {
            let pivot = residual.iter().position(|&rest| rest == largest).unwrap_or(0);
            let known: Vec<f32> = (0..pivots.len()).map(|k| -factor.get(k)[pivot]).collect();
            dispatch!(self.isa, simd => kernel_column(simd, signal, signal[pivot], self.precision(), false, &mut column));
            column[samples..].fill(0.0);
            add_combinations(self.isa, &known, factor.all(), &mut [&mut column]);
            (left, largest) = dispatch!(self.isa, simd => deflate(simd, &mut column, largest.sqrt().recip(), &mut residual));
            factor.resize(pivots.len() + 1);
            factor.get_mut(pivots.len()).copy_from_slice(&column);
            pivots.push(pivot);
        }
        (factor, pivots)
    }

    pub(crate) fn features(&self, signal: &[f32], samples: usize) -> Features {
        let (mut factor, pivots) = self.factorise(signal, samples);
        let rank = pivots.len();
        let triangle = Matrix::from_fn(rank, rank, |i, k| f64::from(factor.get(k)[pivots[i]]));
        for column in factor.iter_mut() {
            let sum = dispatch!(self.isa, simd => sum(simd, column));
            column[..samples].iter_mut().for_each(|entry| *entry -= (sum / samples as f64) as f32);
        }
        let mut gram = Matrix::zeros(rank, rank);
        add_inner_products(self.isa, factor.all(), factor.all(), gram.as_mut_slice());
        let (variances, directions) = symmetric_eigen(&gram).unwrap_or_default();

        let ridge = self.regularisation * samples as f64;
        let kept = variances.iter().take_while(|&&variance| variance > NEGLIGIBLE * ridge).count();
        let scale = |i: usize| variances[i].sqrt() / (variances[i] + ridge);
        let mut weights = Matrix::from_fn(kept, rank, |i, k| scale(i) * directions[(i, k)]);
        let mut values = Signals::zeros(kept, samples);
        combine(self.isa, &weights, &(0..kept).collect::<Vec<_>>(), &factor, &mut values);

        // The kernels at the pivots are G times the transposed triangle, so solve by it.
        for row in weights.as_mut_slice().chunks_exact_mut(rank) {
            for k in (0..rank).rev() {
                let later: f64 = (k + 1..rank).map(|i| row[i] * triangle[(i, k)]).sum();
                row[k] = (row[k] - later) / triangle[(k, k)];
            }
        }
        let damping = variances[..kept].iter().map(|variance| ridge / variance).collect();
        Features { values, damping, pivots: pivots.iter().map(|&i| signal[i]).collect(), weights }
    }

    /// The derivative of each feature in the signal, sample by sample.
    pub(crate) fn slopes(&self, features: &Features, signal: &[f32]) -> Signals {
        let (kept, samples) = (features.values.count(), features.values.samples());
        let mut kernels = Signals::zeros(features.pivots.len(), samples);
        for (out, &pivot) in kernels.iter_mut().zip(&features.pivots) {
            dispatch!(self.isa, simd => kernel_column(simd, signal, pivot, self.precision(), true, out));
        }
        let mut slopes = Signals::zeros(kept, samples);
        combine(self.isa, &features.weights, &(0..kept).collect::<Vec<_>>(), &kernels, &mut slopes);
        slopes
    }
}

#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f32]) -> f64 {
    let mut total = 0.0;
    for block in values.chunks(512) {
        let mut sum = Lanes::splat(simd, 0.0);
        for x in lanes(simd, block) {
            sum += x;
        }
        total += sum.sum();
    }
    total
}
