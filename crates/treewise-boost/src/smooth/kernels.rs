//! The vector kernels of the network, whose layers all have [`UNITS`] columns.

use treewise_linalg::internal::{Lanes, Simd};

pub(super) const UNITS: usize = 64;
/// The rows of a product that stay in registers together.
pub(super) const TILE: usize = 4;

pub(super) type Row = [f32; UNITS];

/// The left factor of a product: entry (i, k) is at `i * row_step + k * column_step`.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    pub(super) values: &'a [f32],
    pub(super) row_step: usize,
    pub(super) column_step: usize,
}

impl<'a> Left<'a> {
    /// A matrix whose rows of this `width` lie one after another.
    pub(super) fn rows(values: &'a [f32], width: usize) -> Self {
        Self { values, row_step: width, column_step: 1 }
    }

    pub(super) fn transposed(self) -> Self {
        Self { row_step: self.column_step, column_step: self.row_step, ..self }
    }
}

#[inline(always)]
fn multiply_by<S: Simd, const REGISTERS: usize>(
    simd: S,
    left: Left<'_>,
    right: &[Row],
    out: &mut [Row],
) {
    let width = Lanes::<S>::WIDTH;
    for (tile, out) in out.chunks_exact_mut(TILE).enumerate() {
        let length = (right.len() - 1) * left.column_step + 1;
        let row = |i: usize| &left.values[(tile * TILE + i) * left.row_step..][..length];
        let rows = [row(0), row(1), row(2), row(3)];
        for first in (0..UNITS / (REGISTERS * width)).map(|part| part * REGISTERS * width) {
            let mut sums = [[Lanes::splat(simd, 0.0); REGISTERS]; TILE];
            for (k, right) in right.iter().enumerate() {
                for i in 0..TILE {
                    let factor = rows[i][k * left.column_step];
                    for (j, sum) in sums[i].iter_mut().enumerate() {
                        *sum = Lanes::load(simd, right, first + j * width).mul_add(factor, *sum);
                    }
                }
            }
            for (out, sums) in out.iter_mut().zip(sums) {
                for (j, sum) in sums.into_iter().enumerate() {
                    sum.store(out, first + j * width);
                }
            }
        }
    }
}

/// Sets `out`, whose rows fill whole tiles, to `left` times `right`.
#[inline(always)]
pub(super) fn multiply<S: Simd>(simd: S, left: Left<'_>, right: &[Row], out: &mut [Row]) {
    // Only the widest instruction set has the 32 registers for a tile of 16 sums.
    match Lanes::<S>::WIDTH {
        16 => multiply_by::<S, 4>(simd, left, right, out),
        _ => multiply_by::<S, 2>(simd, left, right, out),
    }
}

/// Replaces each value by the tanh of its sum with the `bias`.
#[inline(always)]
pub(super) fn activate<S: Simd>(simd: S, rows: &mut [Row], bias: &Row) {
    for row in rows {
        for at in (0..UNITS / Lanes::<S>::WIDTH).map(|k| k * Lanes::<S>::WIDTH) {
            let sum = Lanes::load(simd, row, at) + Lanes::load(simd, bias, at);
            let power = (sum * 2.0).min(20.0).exp();
            ((power - 1.0) / (power + 1.0)).store(row, at);
        }
    }
}

/// Carries `errors` back through the tanh that gave these `units`.
#[inline(always)]
pub(super) fn through_tanh(errors: &mut [Row], units: &[Row]) {
    for (error, unit) in errors.as_flattened_mut().iter_mut().zip(units.as_flattened()) {
        *error *= 1.0 - unit * unit;
    }
}

#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, a: &Row, b: &Row) -> f32 {
    let mut sum = Lanes::splat(simd, 0.0);
    for at in (0..UNITS / Lanes::<S>::WIDTH).map(|k| k * Lanes::<S>::WIDTH) {
        sum = Lanes::load(simd, a, at).mul_add(Lanes::load(simd, b, at), sum);
    }
    sum.sum() as f32
}

/// The running moments of Adam (Kingma and Ba 2015), with decoupled decay of the weights.
pub(super) struct Adam {
    means: Vec<f32>,
    squares: Vec<f32>,
    steps: i32,
}

impl Adam {
    const MEMORY: [f32; 2] = [0.9, 0.99];

    pub(super) fn new(count: usize) -> Self {
        Self { means: vec![0.0; count], squares: vec![0.0; count], steps: 0 }
    }

    #[inline(always)]
    pub(super) fn step<S: Simd>(
        &mut self,
        simd: S,
        weights: &mut [f32],
        gradient: &[f32],
        rate: f32,
        decay: f32,
    ) {
        let [first, second] = Self::MEMORY;
        self.steps += 1;
        let length = rate * (1.0 - second.powi(self.steps)).sqrt() / (1.0 - first.powi(self.steps));
        for at in (0..weights.len()).step_by(Lanes::<S>::WIDTH) {
            // The small term keeps the moments of an idle weight out of the slow subnormal range.
            let slope = Lanes::load(simd, gradient, at) + 1e-15;
            let mean = Lanes::load(simd, &self.means, at).mul_add(first, slope * (1.0 - first));
            let square = slope * slope * (1.0 - second);
            let square = Lanes::load(simd, &self.squares, at).mul_add(second, square);
            mean.store(&mut self.means, at);
            square.store(&mut self.squares, at);
            let change = mean * -length / (square.sqrt() + 1e-6);
            Lanes::load(simd, weights, at).mul_add(1.0 - rate * decay, change).store(weights, at);
        }
    }
}
