//! `f32` vectors with operators, over whichever instruction set the processor has.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

use pulp::{Arch, Simd};

/// An instruction set that this processor supports.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub Arch);

impl Isa {
    /// The widest supported instruction set.
    pub fn best() -> Self {
        Self(Arch::new())
    }

    /// Every supported instruction set, so that tests can reach each.
    pub fn supported() -> Vec<Self> {
        let mut all = vec![Self(Arch::Scalar), Self::best()];
        #[cfg(target_arch = "x86_64")]
        if matches!(Arch::new(), Arch::V4(_)) {
            all.extend(pulp::x86::V3::try_new().map(|simd| Self(Arch::V3(simd))));
        }
        all
    }
}

/// Makes a closure `FnOnce` alone. Any other kind is called through a shim, which need not be inlined.
#[inline(always)]
pub fn called_once<R, F: FnOnce() -> R>(closure: F) -> F {
    closure
}

/// Compiles `body` for each instruction set, and runs the one for `isa`.
///
/// Everything that `body` calls must be `#[inline(always)]`, or it is compiled without them.
#[doc(hidden)]
#[macro_export]
macro_rules! dispatch {
    ($isa:expr, $simd:ident => $body:expr) => {{
        use $crate::internal::pulp::{Arch, Scalar, Simd};
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            Arch::V4($simd) => Simd::vectorize(
                $simd,
                $crate::internal::called_once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            #[cfg(target_arch = "x86_64")]
            Arch::V3($simd) => Simd::vectorize(
                $simd,
                $crate::internal::called_once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            #[cfg(target_arch = "aarch64")]
            Arch::Neon($simd) => Simd::vectorize(
                $simd,
                $crate::internal::called_once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            _ => {
                let $simd = Scalar::new();
                $body
            }
        }
    }};
}

/// One register of `f32`.
#[derive(Clone, Copy, Debug)]
pub struct Lanes<S: Simd> {
    simd: S,
    /// The register, for storing through [`lanes_mut`].
    pub raw: S::f32s,
}

/// The whole registers in `values`.
#[inline(always)]
pub fn lanes<S: Simd>(simd: S, values: &[f32]) -> impl ExactSizeIterator<Item = Lanes<S>> {
    S::as_simd_f32s(values).0.iter().map(move |&raw| Lanes { simd, raw })
}

/// The whole registers in `values`, to change.
#[inline(always)]
pub fn lanes_mut<S: Simd>(_: S, values: &mut [f32]) -> std::slice::IterMut<'_, S::f32s> {
    S::as_mut_simd_f32s(values).0.iter_mut()
}

/// Adding 1.5 × 2²³ rounds a small number to an integer, which lands in the low bits.
const ROUNDER: f32 = 12_582_912.0;

impl<S: Simd> Lanes<S> {
    /// Numbers in a register.
    pub const WIDTH: usize = S::F32_LANES;

    /// Wraps a register.
    #[inline(always)]
    pub fn new(simd: S, raw: S::f32s) -> Self {
        Self { simd, raw }
    }

    /// `value` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self { simd, raw: simd.splat_f32s(value) }
    }

    /// The numbers from `values[at]` on.
    #[inline(always)]
    pub fn load(simd: S, values: &[f32], at: usize) -> Self {
        Self { simd, raw: S::as_simd_f32s(&values[at..at + Self::WIDTH]).0[0] }
    }

    /// Writes the numbers from `values[at]` on.
    #[inline(always)]
    pub fn store(self, values: &mut [f32], at: usize) {
        S::as_mut_simd_f32s(&mut values[at..at + Self::WIDTH]).0[0] = self.raw;
    }

    #[inline(always)]
    fn with(self, raw: S::f32s) -> Self {
        Self { simd: self.simd, raw }
    }

    /// `self * factor + term`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, term: impl Operand<S>) -> Self {
        let simd = self.simd;
        self.with(simd.mul_add_e_f32s(self.raw, factor.register(simd), term.register(simd)))
    }

    /// The larger of each two.
    #[inline(always)]
    pub fn max(self, other: impl Operand<S>) -> Self {
        self.with(self.simd.max_f32s(self.raw, other.register(self.simd)))
    }

    /// The smaller of each two.
    #[inline(always)]
    pub fn min(self, other: impl Operand<S>) -> Self {
        self.with(self.simd.min_f32s(self.raw, other.register(self.simd)))
    }

    /// Absolute values.
    #[inline(always)]
    pub fn abs(self) -> Self {
        self.with(self.simd.abs_f32s(self.raw))
    }

    /// Square roots.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f32s(self.raw))
    }

    /// Reciprocals.
    #[inline(always)]
    pub fn recip(self) -> Self {
        Self::splat(self.simd, 1.0) / self
    }

    /// The nearest integers, for magnitudes under 2²².
    #[inline(always)]
    pub fn round(self) -> Self {
        (self + ROUNDER) - ROUNDER
    }

    /// Stores integers from 0 to 2²² as indices, from `indices[at]` on.
    #[inline(always)]
    pub fn store_indices(self, indices: &mut [u32], at: usize) {
        let simd = self.simd;
        let low = simd.sub_u32s((self + ROUNDER).bits(), simd.splat_u32s(ROUNDER.to_bits()));
        S::as_mut_simd_u32s(&mut indices[at..at + Self::WIDTH]).0[0] = low;
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        f64::from(self.simd.reduce_sum_f32s(self.raw))
    }

    /// The largest lane.
    #[inline(always)]
    pub fn largest(self) -> f32 {
        self.simd.reduce_max_f32s(self.raw)
    }

    #[inline(always)]
    fn bits(self) -> S::u32s {
        self.simd.transmute_u32s_f32s(self.raw)
    }

    #[inline(always)]
    fn with_bits(self, bits: S::u32s) -> Self {
        self.with(self.simd.transmute_f32s_u32s(bits))
    }

    /// Natural logarithms of positive normal numbers.
    #[inline(always)]
    pub fn ln(self) -> Self {
        // Split into 2ᵉ m with m in [√½, √2), then ln m = 2 atanh t for t = (m - 1) / (m + 1).
        let simd = self.simd;
        let low = std::f32::consts::FRAC_1_SQRT_2.to_bits();
        let shifted = simd.add_u32s(self.bits(), simd.splat_u32s(1f32.to_bits() - low));
        let biased = simd.wrapping_dyn_shr_u32s(shifted, simd.splat_u32s(23));
        let exponent = self.with_bits(simd.add_u32s(biased, simd.splat_u32s(ROUNDER.to_bits())))
            - (ROUNDER + 127.0);
        let fraction = simd.and_u32s(shifted, simd.splat_u32s((1 << 23) - 1));
        let mantissa = self.with_bits(simd.add_u32s(fraction, simd.splat_u32s(low)));
        let t = (mantissa - 1.0) / (mantissa + 1.0);
        let square = t * t;
        let series = square.mul_add(2.0 / 7.0, 2.0 / 5.0).mul_add(square, 2.0 / 3.0);
        exponent.mul_add(std::f32::consts::LN_2, series.mul_add(square, 2.0) * t)
    }

    /// Exponentials of numbers up to 88. Those under -40 count as -40, which keeps products of
    /// two results clear of the slow subnormal range.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let (simd, x) = (self.simd, self.max(-40.0));
        let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDER + 127.0);
        let exponent = shifted - (ROUNDER + 127.0);
        // ln 2 in two parts, the first short enough to multiply exactly.
        let r = exponent.mul_add(2.121_944_4e-4, exponent.mul_add(-355.0 / 512.0, x));
        let mut series = r.mul_add(1.0 / 720.0, 1.0 / 120.0);
        for coefficient in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
            series = series.mul_add(r, coefficient);
        }
        series * self.with_bits(simd.wrapping_dyn_shl_u32s(shifted.bits(), simd.splat_u32s(23)))
    }
}

/// A register, or one number for all its lanes.
pub trait Operand<S: Simd>: Copy {
    /// As a register.
    fn register(self, simd: S) -> S::f32s;
}

impl<S: Simd> Operand<S> for f32 {
    #[inline(always)]
    fn register(self, simd: S) -> S::f32s {
        simd.splat_f32s(self)
    }
}

impl<S: Simd> Operand<S> for Lanes<S> {
    #[inline(always)]
    fn register(self, _: S) -> S::f32s {
        self.raw
    }
}

macro_rules! operator {
    ($($name:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd, T: Operand<S>> $name<T> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                self.with(self.simd.$instruction(self.raw, other.register(self.simd)))
            }
        }
    )*};
}

operator!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl<S: Simd> AddAssign for Lanes<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ln_and_exp_match_the_standard_library() {
        let x: Vec<f32> = (0..4096).map(|i| (i as f32 - 2048.0) * 0.0191).collect();
        let powers: Vec<f32> = x.iter().map(|x| x.exp()).collect();
        for isa in Isa::supported() {
            let (mut exp, mut ln) = (x.clone(), x.clone());
            dispatch!(isa, simd => {
                lanes_mut(simd, &mut exp).zip(lanes(simd, &x)).for_each(|(y, x)| *y = x.exp().raw);
                lanes_mut(simd, &mut ln).zip(lanes(simd, &powers)).for_each(|(y, x)| *y = x.ln().raw);
            });
            for (i, &power) in powers.iter().enumerate() {
                assert!((exp[i] / power - 1.0).abs() < 4e-7, "exp {} on {isa:?}", x[i]);
                assert!((ln[i] - power.ln()).abs() < 2e-7 * x[i].abs().max(1.0), "ln {power}");
            }
        }
    }
}
