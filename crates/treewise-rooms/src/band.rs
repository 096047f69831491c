//! Complex numbers and small matrices for a band of adjacent bins, side by side so that the
//! arithmetic vectorises across the bins.

use std::cmp::Ordering;
use std::ops::{Add, Index, IndexMut, Mul, Sub};

use realfft::num_complex::Complex64;
use treewise_linalg::internal::{Lanes, Simd};

/// Bins in a band: a register of `f32` on the widest instruction set.
pub(crate) const BAND: usize = 16;

/// A complex number for each bin of a band.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub(crate) struct Band<T> {
    pub(crate) re: [T; BAND],
    pub(crate) im: [T; BAND],
}

impl Band<f32> {
    /// A register of real parts and one of imaginary parts, from bin `at` on.
    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S, at: usize) -> (Lanes<S>, Lanes<S>) {
        (Lanes::load(simd, &self.re, at), Lanes::load(simd, &self.im, at))
    }

    #[inline(always)]
    pub(crate) fn widened(&self) -> Band<f64> {
        Band::from_fn(|bin| Complex64::new(self.re[bin].into(), self.im[bin].into()))
    }
}

impl Band<f64> {
    pub(crate) const ZERO: Self = Self::real(0.0);

    pub(crate) const fn real(value: f64) -> Self {
        Self { re: [value; BAND], im: [0.0; BAND] }
    }

    #[inline(always)]
    pub(crate) fn from_fn(value: impl Fn(usize) -> Complex64) -> Self {
        let mut band = Self::ZERO;
        for bin in 0..BAND {
            band.set(bin, value(bin));
        }
        band
    }

    #[inline(always)]
    pub(crate) fn at(&self, bin: usize) -> Complex64 {
        Complex64::new(self.re[bin], self.im[bin])
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, bin: usize, value: Complex64) {
        (self.re[bin], self.im[bin]) = (value.re, value.im);
    }

    #[inline(always)]
    pub(crate) fn narrowed(&self) -> Band<f32> {
        let mut band = Band::default();
        for bin in 0..BAND {
            (band.re[bin], band.im[bin]) = (self.re[bin] as f32, self.im[bin] as f32);
        }
        band
    }

    #[inline(always)]
    pub(crate) fn conj(self) -> Self {
        Self::from_fn(|bin| self.at(bin).conj())
    }

    /// Multiplies by the real parts of `factor`.
    #[inline(always)]
    pub(crate) fn scaled(self, factor: &Self) -> Self {
        Self::from_fn(|bin| self.at(bin) * factor.re[bin])
    }

    /// One over the square root of the real parts, which are held above zero.
    #[inline(always)]
    pub(crate) fn inverse_root(self) -> Self {
        Self::from_fn(|bin| self.re[bin].max(1e-60).sqrt().recip().into())
    }
}

macro_rules! operator {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Band<f64> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|bin| self.at(bin).$method(other.at(bin)))
            }
        }
    )*};
}

operator!(Add add, Sub sub, Mul mul);

/// A complex matrix for each bin of a band, indexed by `[(row, column)]`.
#[derive(Clone, Debug)]
pub(crate) struct BandMatrix {
    pub(crate) values: Vec<Band<f64>>,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl BandMatrix {
    pub(crate) fn from_fn(
        rows: usize,
        columns: usize,
        mut entry: impl FnMut(usize, usize) -> Band<f64>,
    ) -> Self {
        let values = (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect();
        Self { values, rows, columns }
    }

    pub(crate) fn zeros(rows: usize, columns: usize) -> Self {
        Self { values: vec![Band::ZERO; rows * columns], rows, columns }
    }

    /// Ones on the diagonal.
    pub(crate) fn identity(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |i, j| Band::real(f64::from(i == j)))
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &[Band<f64>] {
        &self.values[row * self.columns..][..self.columns]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [Band<f64>] {
        &mut self.values[row * self.columns..][..self.columns]
    }

    pub(crate) fn conj(&self) -> Self {
        Self::from_fn(self.rows, self.columns, |i, j| self[(i, j)].conj())
    }

    /// The conjugate transpose.
    pub(crate) fn adjoint(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)].conj())
    }

    /// The product with the conjugate transpose of `other`.
    pub(crate) fn times_adjoint(&self, other: &Self) -> Self {
        Self::from_fn(self.rows, other.rows, |i, j| inner(self.row(i), other.row(j)))
    }

    /// Replaces the lower triangle of a Hermitian matrix by its Cholesky factor L, with the
    /// reciprocals of L's diagonal on the diagonal.
    #[inline(always)]
    pub(crate) fn factorise(&mut self) {
        for i in 0..self.rows {
            for j in 0..=i {
                let rest = self[(i, j)] - inner(&self.row(i)[..j], &self.row(j)[..j]);
                self[(i, j)] = if j < i { rest.scaled(&self[(j, j)]) } else { rest.inverse_root() };
            }
        }
    }

    /// L itself, once factorised.
    pub(crate) fn lower(&self) -> Self {
        Self::from_fn(self.rows, self.rows, |i, j| match j.cmp(&i) {
            Ordering::Less => self[(i, j)],
            Ordering::Equal => Band::from_fn(|bin| self[(i, i)].re[bin].recip().into()),
            Ordering::Greater => Band::ZERO,
        })
    }

    /// Replaces `x` by L⁻¹ x, once factorised.
    #[inline(always)]
    pub(crate) fn solve_lower(&self, x: &mut [Band<f64>]) {
        for i in 0..self.rows {
            let mut rest = x[i];
            for j in 0..i {
                rest = rest - self[(i, j)] * x[j];
            }
            x[i] = rest.scaled(&self[(i, i)]);
        }
    }

    /// Replaces `x` by (L Lᴴ)⁻¹ x, once factorised.
    #[inline(always)]
    pub(crate) fn solve(&self, x: &mut [Band<f64>]) {
        self.solve_lower(x);
        for i in (0..self.rows).rev() {
            let mut rest = x[i];
            for j in i + 1..self.rows {
                rest = rest - self[(j, i)].conj() * x[j];
            }
            x[i] = rest.scaled(&self[(i, i)]);
        }
    }
}

/// The sum of `a` times the conjugate of `b`.
#[inline(always)]
pub(crate) fn inner(a: &[Band<f64>], b: &[Band<f64>]) -> Band<f64> {
    let mut sum = Band::ZERO;
    for (&a, &b) in a.iter().zip(b) {
        sum = sum + a * b.conj();
    }
    sum
}

impl Index<(usize, usize)> for BandMatrix {
    type Output = Band<f64>;

    #[inline(always)]
    fn index(&self, (row, column): (usize, usize)) -> &Band<f64> {
        &self.values[row * self.columns + column]
    }
}

impl IndexMut<(usize, usize)> for BandMatrix {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut Band<f64> {
        &mut self.values[row * self.columns + column]
    }
}
