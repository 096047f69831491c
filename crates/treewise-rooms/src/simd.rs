//! Dispatch to the instruction set, and the reductions that the compiler will not vectorise itself.

use treewise_linalg::internal::{Lanes, Simd, lanes};

/// A value that is not `Copy`, so that a closure which takes it can only be `FnOnce`.
pub(crate) struct Once;

/// As `dispatch!`. A body that only borrows is called through a shim that the compiler may leave
/// outside the instruction set, which is six times slower. Consuming a value removes the shim.
macro_rules! vectorised {
    ($isa:expr, $simd:ident => $body:expr) => {{
        let once = $crate::simd::Once;
        treewise_linalg::internal::dispatch!($isa, $simd => {
            let _consumed = once;
            $body
        })
    }};
}

pub(crate) use vectorised;

/// The inner product of two slices of whole bands.
#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let mut sum = Lanes::splat(simd, 0.0);
    for (a, b) in lanes(simd, a).zip(lanes(simd, b)) {
        sum = a.mul_add(b, sum);
    }
    sum.sum() as f32
}

/// Adds `factor` times `x` to `sum`.
#[inline(always)]
pub(crate) fn add_scaled(sum: &mut [f32], factor: f32, x: &[f32]) {
    for (sum, x) in sum.iter_mut().zip(x) {
        *sum += factor * x;
    }
}

/// The mean logarithm of a slice of whole bands, all positive.
#[inline(always)]
pub(crate) fn mean_ln<S: Simd>(simd: S, x: &[f32]) -> f64 {
    let mut sum = Lanes::splat(simd, 0.0);
    for x in lanes(simd, x) {
        sum += x.ln();
    }
    sum.sum() / x.len() as f64
}
