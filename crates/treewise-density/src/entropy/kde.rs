//! Entropy of a binned kernel density estimate (Bach and Jordan 2003, section 5.1).
//!
//! Samples are first drawn into a ball by y = s / √(1 + |s|²/R²), so that one fixed grid holds both
//! the bulk and any outlier, and H(s) = H(y) - E ln |dy/ds|. The map is radial, so the estimate
//! does not depend on how a white pair is turned. Spline binning makes it smooth in the samples.

use std::cell::RefCell;

use treewise_linalg::internal::{Isa, Lanes, PAD, Simd, dispatch};

use super::grid::{REACH, interpolate, smooth, spline, take_entropy};
use super::kernel::{EntropyKernel, Pair};

/// R, in standard deviations.
const RADIUS: f32 = 5.0;
/// Samples that are placed on the grid together.
const RUN: usize = 128;
/// Samples after which the counts are added to a second grid, before `f32` drops their last digits.
const FLUSH: usize = 64 * RUN;

thread_local! {
    static GRIDS: RefCell<[Vec<f32>; 2]> = RefCell::default();
}

pub(crate) struct Kde {
    isa: Isa,
    samples: usize,
    /// Cells to a unit of y.
    scale: f32,
    /// The cell of y = 0 on an axis of `2 centre + 1` cells.
    centre: usize,
    /// The part of the entropy that is the same for all data, in one and in two dimensions.
    constants: [f64; 2],
}

/// A run of samples on the grid: the first cell that each touches, and where it lies in its cell.
#[repr(align(64))]
struct Placed {
    cells: [u32; RUN],
    offsets: [[f32; RUN]; 2],
}

impl Placed {
    const EMPTY: Self = Self { cells: [0; RUN], offsets: [[0.0; RUN]; 2] };
}

/// The default bandwidth, in standard deviations, which shrinks at the best rate for two dimensions.
pub(crate) fn default_bandwidth(samples: usize) -> f64 {
    (0.2 * (samples as f64 / 1000.0).powf(-1.0 / 6.0)).max(0.04)
}

/// What smoothing adds to the entropy of a Gaussian, from the Fisher information of its y.
fn gaussian_bias(dimensions: f64, bandwidth: f64) -> f64 {
    let (mut mass, mut information, limit) = (0.0, 0.0, f64::from(RADIUS * RADIUS));
    for r in (0..140).map(|step| 0.05 * (f64::from(step) + 0.5)) {
        let (weight, stretch) =
            (r.powf(dimensions - 1.0) * (-0.5 * r * r).exp(), 1.0 + r * r / limit);
        mass += weight;
        information += weight * stretch * (r * (stretch - (dimensions + 2.0) / limit)).powi(2);
    }
    0.5 * dimensions * (bandwidth * bandwidth * information / (mass * dimensions)).ln_1p()
}

impl Kde {
    pub(crate) fn new(isa: Isa, samples: usize, bandwidth: f64) -> Self {
        let scale = bandwidth.recip() as f32;
        // The margin holds the spline and the smoothing, so that a row never spills into the next.
        let centre = (RADIUS * scale).ceil() as usize + 1 + REACH;
        let constants = [1.0, 2.0].map(|d: f64| d * bandwidth.ln() - gaussian_bias(d, bandwidth));
        Self { isa, samples, scale, centre, constants }
    }

    /// Cells from one row to the next.
    #[inline(always)]
    fn stride(&self) -> usize {
        2 * self.centre + 1
    }

    /// Cells before the grid, and after it, that smoothing in whole registers may read.
    #[inline(always)]
    fn guard(&self) -> usize {
        (REACH * self.stride() + 2 * PAD).next_multiple_of(PAD)
    }

    /// Places a register of samples at `at` in the run, and returns 1 + |s|²/R².
    #[inline(always)]
    fn place<S: Simd, const D: usize>(
        &self,
        s: [Lanes<S>; D],
        at: usize,
        placed: &mut Placed,
    ) -> (Lanes<S>, Lanes<S>) {
        let square = if D == 1 { s[0] * s[0] } else { s[0].mul_add(s[0], s[D - 1] * s[D - 1]) };
        let stretch = square.mul_add(RADIUS.powi(-2), 1.0);
        let shrink = stretch.sqrt().recip();
        let mut cells = s;
        for axis in 0..D {
            let position = s[axis] * (shrink * self.scale);
            cells[axis] = position.round();
            (position - cells[axis]).store(&mut placed.offsets[axis], at);
        }
        let (corner, stride) = (self.centre - 1, self.stride());
        let first = if D == 1 {
            cells[0] + (self.guard() + corner) as f32
        } else {
            cells[D - 1]
                .mul_add(stride as f32, cells[0] + (self.guard() + corner * (stride + 1)) as f32)
        };
        first.store_indices(&mut placed.cells, at);
        (stretch, shrink)
    }

    /// The entropy of the `D` signals whose samples `load` gives.
    #[inline(always)]
    fn entropy<S: Simd, const D: usize>(
        &self,
        simd: S,
        load: impl Fn(usize) -> [Lanes<S>; D],
        [counts, spare]: &mut [Vec<f32>; 2],
        table: Option<&mut Vec<f32>>,
    ) -> f64 {
        let stride = self.stride();
        let length = stride.pow(D as u32) + 2 * self.guard();
        // One signal crowds so few cells that each gets its own three counters.
        let counters = if D == 1 { 4 * length } else { length };
        for grid in [&mut *counts, &mut *spare] {
            grid.clear();
            grid.resize(counters, 0.0);
        }
        let (mut placed, mut log_stretch) = (Placed::EMPTY, 0.0);
        let (mut low, mut high) = (u32::MAX, 0);
        for start in (0..self.samples).step_by(RUN) {
            let count = RUN.min(self.samples - start);
            let mut sum = Lanes::splat(simd, 0.0);
            for at in (0..count).step_by(Lanes::<S>::WIDTH) {
                sum += self.place(load(start + at), at, &mut placed).0.ln();
            }
            log_stretch += sum.sum();
            for &cell in &placed.cells[..count] {
                (low, high) = (low.min(cell), high.max(cell));
            }
            if D == 1 {
                scatter_line(&placed, count, counts)
            } else {
                scatter_plane(simd, &placed, count, stride, counts)
            }
            if (start + RUN).is_multiple_of(FLUSH) {
                spare
                    .iter_mut()
                    .zip(counts.iter_mut())
                    .for_each(|(all, new)| *all += std::mem::take(new));
            }
        }
        if self.samples > FLUSH - RUN {
            counts
                .iter_mut()
                .zip(spare.iter_mut())
                .for_each(|(new, all)| *new += std::mem::take(all));
        }

        let row = if D == 1 { 0 } else { stride };
        let (low, high) =
            (low as usize - REACH * (row + 1), high as usize + (2 + REACH) * (row + 1) + 1);
        let cells = low / PAD * PAD..high.next_multiple_of(PAD);
        if D == 1 {
            for cell in cells.clone() {
                spare[cell] = counts[4 * cell] + counts[4 * cell - 3] + counts[4 * cell - 6];
            }
            smooth(simd, spare, 1, cells.clone(), counts);
        } else {
            smooth(simd, counts, 1, cells.clone(), spare);
            smooth(simd, spare, stride, cells.clone(), counts);
        }
        let entropy = take_entropy(simd, &mut counts[cells.clone()], self.samples);
        if let Some(table) = table {
            table.resize(length, 0.0);
            if D == 2 {
                smooth(simd, counts, stride, cells.clone(), spare);
            }
            smooth(simd, if D == 1 { counts } else { spare }, 1, cells, table);
        }
        let jacobian = 0.5 * (D + 2) as f64 * log_stretch / self.samples as f64;
        entropy + jacobian + self.constants[D - 1]
    }

    /// Hands `emit` the scores of the `padded` samples that `load` gives.
    #[inline(always)]
    fn scores<S: Simd, const D: usize>(
        &self,
        simd: S,
        table: &[f32],
        padded: usize,
        load: impl Fn(usize) -> [Lanes<S>; D],
        mut emit: impl FnMut(usize, [Lanes<S>; D]),
    ) {
        let (mut placed, mut shrinks) = (Placed::EMPTY, [0.0; RUN]);
        let mut near = [[0.0; RUN]; 6];
        let jacobian = (D + 2) as f32 / self.samples as f32;
        for start in (0..padded).step_by(RUN) {
            let count = RUN.min(padded - start);
            for at in (0..count).step_by(Lanes::<S>::WIDTH) {
                self.place(load(start + at), at, &mut placed).1.store(&mut shrinks, at);
            }
            if D == 1 {
                gather_line(&placed, count, table, &mut near)
            } else {
                gather_plane(&placed, count, self.stride(), table, &mut near)
            }
            for at in (0..count).step_by(Lanes::<S>::WIDTH) {
                let offset = Lanes::load(simd, &placed.offsets[0], at);
                let s = load(start + at);
                let mut slopes = s;
                slopes[0] = interpolate(three(simd, &near[..3], at), offset)[1] * self.scale;
                let mut radial = slopes[0] * s[0];
                if D == 2 {
                    slopes[D - 1] =
                        interpolate(three(simd, &near[3..], at), offset)[0] * self.scale;
                    radial = slopes[D - 1].mul_add(s[D - 1], radial);
                }
                let shrink = Lanes::load(simd, &shrinks, at);
                let outward = (radial * shrink - jacobian) * (shrink * shrink * -RADIUS.powi(-2));
                for axis in 0..D {
                    slopes[axis] = slopes[axis].mul_add(shrink, s[axis] * outward);
                }
                emit(start + at, slopes);
            }
        }
    }
}

#[inline(always)]
fn three<S: Simd>(simd: S, rows: &[[f32; RUN]], at: usize) -> [Lanes<S>; 3] {
    [
        Lanes::load(simd, &rows[0], at),
        Lanes::load(simd, &rows[1], at),
        Lanes::load(simd, &rows[2], at),
    ]
}

/// Four cells side by side. Loops over them compile to single instructions.
type Quad = [f32; 4];

#[inline(always)]
fn quad_spline(offset: f32) -> Quad {
    const TERMS: [Quad; 3] =
        [[0.125, 0.75, 0.125, 0.0], [-0.5, 0.0, 0.5, 0.0], [0.5, -1.0, 0.5, 0.0]];
    std::array::from_fn(|k| TERMS[0][k] + offset * (TERMS[1][k] + offset * TERMS[2][k]))
}

#[inline(always)]
fn quad(cells: &[f32], at: usize) -> Quad {
    cells[at..at + 4].try_into().expect("four cells")
}

#[inline(always)]
fn add_quad(cells: &mut [f32], at: usize, weights: Quad, factor: f32) {
    let old = quad(cells, at);
    let new: Quad = std::array::from_fn(|k| old[k] + factor * weights[k]);
    cells[at..at + 4].copy_from_slice(&new);
}

#[inline(always)]
fn scatter_line(placed: &Placed, count: usize, counters: &mut [f32]) {
    for (&cell, &offset) in placed.cells[..count].iter().zip(&placed.offsets[0]) {
        add_quad(counters, 4 * cell as usize, quad_spline(offset), 1.0);
    }
}

#[inline(always)]
fn scatter_plane<S: Simd>(simd: S, placed: &Placed, count: usize, stride: usize, grid: &mut [f32]) {
    let mut rows = [[0.0; RUN]; 3];
    for at in (0..count).step_by(Lanes::<S>::WIDTH) {
        for (row, weight) in rows.iter_mut().zip(spline(Lanes::load(simd, &placed.offsets[1], at)))
        {
            weight.store(row, at);
        }
    }
    for i in 0..count.min(RUN) {
        let patch = &mut grid[placed.cells[i] as usize..][..2 * stride + 4];
        let weights = quad_spline(placed.offsets[0][i]);
        for (k, row) in rows.iter().enumerate() {
            add_quad(patch, k * stride, weights, row[i]);
        }
    }
}

/// Copies the three cells around each sample to `near`.
#[inline(always)]
fn gather_line(placed: &Placed, count: usize, table: &[f32], near: &mut [[f32; RUN]; 6]) {
    let mut quads = [[0.0; 4]; RUN];
    for (out, &cell) in quads.iter_mut().zip(&placed.cells[..count]) {
        *out = quad(table, cell as usize);
    }
    split_quads(&quads, &mut near[..3]);
}

/// Interpolates the three columns around each sample: their values, then their slopes.
#[inline(always)]
fn gather_plane(
    placed: &Placed,
    count: usize,
    stride: usize,
    table: &[f32],
    near: &mut [[f32; RUN]; 6],
) {
    let (mut values, mut slopes) = ([[0.0; 4]; RUN], [[0.0; 4]; RUN]);
    for i in 0..count.min(RUN) {
        let (patch, offset) =
            (&table[placed.cells[i] as usize..][..2 * stride + 4], placed.offsets[1][i]);
        let (below, middle, above) = (quad(patch, 0), quad(patch, stride), quad(patch, 2 * stride));
        let (even, odd) = (0.125 + 0.5 * offset * offset, 0.5 * offset);
        let bend: Quad = std::array::from_fn(|k| (below[k] - middle[k]) + (above[k] - middle[k]));
        let rise: Quad = std::array::from_fn(|k| above[k] - below[k]);
        values[i] = std::array::from_fn(|k| middle[k] + even * bend[k] + odd * rise[k]);
        slopes[i] = std::array::from_fn(|k| offset * bend[k] + 0.5 * rise[k]);
    }
    split_quads(&values, &mut near[..3]);
    split_quads(&slopes, &mut near[3..]);
}

#[inline(always)]
fn split_quads(quads: &[Quad; RUN], rows: &mut [[f32; RUN]]) {
    for (i, quad) in quads.iter().enumerate() {
        (rows[0][i], rows[1][i], rows[2][i]) = (quad[0], quad[1], quad[2]);
    }
}

impl EntropyKernel for Kde {
    fn single(&self, signal: &[f32], table: Option<&mut Vec<f32>>) -> f64 {
        GRIDS.with_borrow_mut(|grids| {
            dispatch!(self.isa, simd => self.entropy(
                simd,
                #[inline(always)]
                |at| [Lanes::load(simd, signal, at)],
                grids,
                table,
            ))
        })
    }

    fn white_pair(&self, pair: Pair<'_>, table: Option<&mut Vec<f32>>) -> f64 {
        GRIDS.with_borrow_mut(|grids| {
            dispatch!(self.isa, simd => self.entropy(
                simd,
                #[inline(always)]
                |at| pair.white(simd, at),
                grids,
                table,
            ))
        })
    }

    fn add_single_score(&self, table: &[f32], signal: &[f32], factor: f32, out: &mut [f32]) {
        dispatch!(self.isa, simd => self.scores(
            simd,
            table,
            signal.len(),
            #[inline(always)]
            |at| [Lanes::load(simd, signal, at)],
            #[inline(always)]
            |at, [score]| score.mul_add(factor, Lanes::load(simd, out, at)).store(out, at),
        ));
    }

    fn add_pair_scores(&self, table: &[f32], pair: Pair<'_>, mut out: [&mut [f32]; 2]) -> f64 {
        dispatch!(self.isa, simd => {
            let mut through_correlation = Lanes::splat(simd, 0.0);
            self.scores(
                simd,
                table,
                pair.padded(),
                #[inline(always)]
                |at| pair.white(simd, at),
                #[inline(always)]
                |at, scores| through_correlation += pair.pull_back(simd, at, scores, &mut out),
            );
            through_correlation.sum()
        })
    }
}
