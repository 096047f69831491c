//! Tables cut into blocks of rows, each stored column by column.

use std::borrow::Cow;
use std::sync::Arc;

use treewise_core::internal::map_items;
use treewise_linalg::internal::{Isa, STRIP, STRIP_PAD, Strip, exp, filled};

use crate::base::subjects::Subjects;

/// Some rows of a block. Rows past `count` only fill the last register, and have no weight.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(crate) strips: &'a [Strip],
    pub(crate) count: usize,
    pub(crate) isa: Isa,
    /// Whether some of several targets may be NaN.
    pub(crate) has_gaps: bool,
}

impl Rows<'_> {
    /// The rows with their padding.
    #[inline(always)]
    pub(crate) fn length(&self) -> usize {
        padded(self.count)
    }
}

#[inline(always)]
pub(crate) fn padded(count: usize) -> usize {
    count.next_multiple_of(STRIP_PAD).min(STRIP)
}

/// The first rows of a table, where each of the user's rows that lacks inputs is several draws.
#[derive(Clone, Debug, Default)]
pub(crate) struct Draws {
    /// The draws for one row. The number divides the length of a block.
    pub(crate) each: usize,
    pub(crate) log_weights: Vec<f64>,
}

/// The draws for those rows of a sequence that lack inputs. The rows themselves must stay in order,
/// and hold the means of the missing inputs.
#[derive(Debug)]
pub(crate) struct SideDraws {
    /// The rows, in rising order.
    pub(crate) rows: Vec<usize>,
    /// The draws for each of them in turn.
    pub(crate) data: Blocks,
}

/// A table in blocks.
#[derive(Clone, Debug)]
pub(crate) struct Blocks {
    strips: Vec<Strip>,
    rows: usize,
    width: usize,
    pub(crate) has_gaps: bool,
    pub(crate) draws: Draws,
    pub(crate) side_draws: Option<Arc<SideDraws>>,
    pub(crate) subjects: Option<Arc<Subjects>>,
}

impl Blocks {
    pub(crate) fn from_fn(
        rows: usize,
        width: usize,
        value: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Self {
        let mut strips = filled(Strip::ZERO, rows.div_ceil(STRIP) * width);
        map_items(strips.chunks_mut(width).enumerate(), 16, |(block, strips)| {
            for (column, strip) in strips.iter_mut().enumerate() {
                for (out, row) in strip.iter_mut().zip(block * STRIP..rows) {
                    *out = value(row, column);
                }
            }
        });
        Self {
            strips,
            rows,
            width,
            has_gaps: false,
            draws: Draws::default(),
            side_draws: None,
            subjects: None,
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn block_count(&self) -> usize {
        self.rows.div_ceil(STRIP)
    }

    pub(crate) fn block(&self, block: usize) -> Rows<'_> {
        let strips = &self.strips[block * self.width..][..self.width];
        Rows {
            strips,
            count: STRIP.min(self.rows - block * STRIP),
            isa: Isa::best(),
            has_gaps: self.has_gaps,
        }
    }

    #[inline]
    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        self.strips[row / STRIP * self.width + column][row % STRIP]
    }

    pub(crate) fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone + '_ {
        (0..self.rows).map(move |row| self.get(row, column))
    }

    /// A copy of these `rows`, in which no row is a draw for another or belongs with another.
    pub(crate) fn copy_of(&self, rows: &[usize]) -> Self {
        let blocks = Self::from_fn(rows.len(), self.width, |i, column| self.get(rows[i], column));
        Self { has_gaps: self.has_gaps, ..blocks }
    }

    /// The same, but the rows keep their subjects.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let blocks = self.copy_of(rows);
        let of_rows = |all: &Arc<Subjects>| {
            let counts = rows.iter().map(|&row| all.counts[row]).collect();
            Subjects::new(&blocks, rows.iter().map(|&row| all.owners[row]), counts).into()
        };
        Self { subjects: self.subjects.as_ref().map(of_rows), ..blocks }
    }

    /// A copy of these rising `rows` of sequences, with their side draws.
    pub(crate) fn select_steps(&self, rows: &[usize]) -> Self {
        let of_rows = |side: &Arc<SideDraws>| {
            let found = rows
                .iter()
                .enumerate()
                .filter_map(|(place, row)| Some((place, side.rows.binary_search(row).ok()?)));
            let ((rows, old), each): ((Vec<_>, Vec<_>), _) = (found.unzip(), side.data.draws.each);
            let draws: Vec<usize> = old.iter().flat_map(|k| k * each..(k + 1) * each).collect();
            SideDraws { rows, data: side.data.select_whole(&draws) }.into()
        };
        Self { side_draws: self.side_draws.as_ref().map(of_rows), ..self.copy_of(rows) }
    }

    /// The share of the `weights` that each class of a `column` has. None is quite zero.
    pub(crate) fn class_shares(
        &self,
        column: usize,
        classes: usize,
        weights: &Weights,
    ) -> Vec<f64> {
        let mut shares = vec![1e-6; classes];
        for (row, class) in self.column(column).enumerate() {
            shares[class as usize] += weights.get(row) / weights.total.max(1e-300);
        }
        let total: f64 = shares.iter().sum();
        shares.iter().map(|share| share / total).collect()
    }

    /// Whether no row lacks a target, or stands for missing inputs.
    pub(crate) fn is_complete(&self) -> bool {
        !self.has_gaps && self.draws.log_weights.is_empty() && self.side_draws.is_none()
    }

    /// A copy of these rising `rows`, which must hold all of a row's draws or none.
    pub(crate) fn select_whole(&self, rows: &[usize]) -> Self {
        let log_weights =
            rows.iter().map_while(|&row| self.draws.log_weights.get(row)).copied().collect();
        Self { draws: Draws { each: self.draws.each, log_weights }, ..self.select(rows) }
    }

    /// The table with the mean for each missing target, which is good enough for a start.
    pub(crate) fn without_gaps(&self) -> Cow<'_, Self> {
        let value =
            |row, column| Some(self.get(row, column)).filter(|v| !v.is_nan()).unwrap_or(0.0);
        if self.has_gaps {
            Cow::Owned(Self::from_fn(self.rows, self.width, value))
        } else {
            Cow::Borrowed(self)
        }
    }

    /// The first row that stands for the same row of the user's data as `row`.
    pub(crate) fn first_draw(&self, row: usize) -> usize {
        if row < self.draws.log_weights.len() { row - row % self.draws.each } else { row }
    }

    /// The log weight of `row` among the draws that it is one of.
    pub(crate) fn log_share(&self, row: usize) -> f64 {
        self.draws.log_weights.get(row).copied().unwrap_or(0.0)
    }

    /// Gives each draw of a block the log density of its whole row, and shares that row's weight
    /// out by the draws' posterior probabilities.
    pub(crate) fn integrate(&self, block: usize, logs: &mut Strip, weights: &mut Strip) {
        let (shares, each) =
            (self.draws.log_weights.get(block * STRIP..).unwrap_or(&[]), self.draws.each.max(1));
        for ((shares, logs), weights) in
            shares.chunks(each).zip(logs.chunks_mut(each)).zip(weights.chunks_mut(each))
        {
            logs.iter_mut().zip(shares).for_each(|(log, share)| *log += share);
            let (top, weight) =
                (logs.iter().copied().fold(f64::MIN, f64::max), weights.iter().sum::<f64>());
            weights.iter_mut().zip(&*logs).for_each(|(share, log)| *share = exp(log - top));
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|share| *share *= weight / total);
            logs.fill(top + total.ln());
        }
    }
}

/// The weight of each row in a fit, and in a score on the rows held out of it.
#[derive(Clone, Debug)]
pub(crate) struct Weights {
    blocks: Blocks,
    pub(crate) total: f64,
}

impl Weights {
    pub(crate) fn from_fn(rows: usize, weight: impl Fn(usize) -> f64 + Sync) -> Self {
        Self::split(rows, weight, |_| false)
    }

    fn split(
        rows: usize,
        weight: impl Fn(usize) -> f64 + Sync,
        is_held_out: impl Fn(usize) -> bool + Sync,
    ) -> Self {
        let blocks = Blocks::from_fn(rows, 2, |row, column| {
            if usize::from(is_held_out(row)) == column { weight(row) } else { 0.0 }
        });
        Self { total: blocks.column(0).sum(), blocks }
    }

    /// These weights with some rows held out.
    pub(crate) fn holding_out(&self, is_held_out: impl Fn(usize) -> bool + Sync) -> Self {
        Self::split(self.blocks.rows, |row| self.get(row), is_held_out)
    }

    pub(crate) fn get(&self, row: usize) -> f64 {
        self.blocks.get(row, 0)
    }

    pub(crate) fn get_held_out(&self, row: usize) -> f64 {
        self.blocks.get(row, 1)
    }

    pub(crate) fn fitted(&self, block: usize) -> &Strip {
        &self.blocks.block(block).strips[0]
    }

    pub(crate) fn held_out(&self, block: usize) -> &Strip {
        &self.blocks.block(block).strips[1]
    }

    pub(crate) fn mean(&self, values: impl Iterator<Item = f64>) -> f64 {
        values.zip(self.blocks.column(0)).map(|(value, weight)| value * weight).sum::<f64>()
            / self.total
    }
}

/// The rows of a block that matter to some calculation, copied together.
#[derive(Default)]
pub(crate) struct Picked {
    pub(crate) strips: Vec<Strip>,
    rows: Vec<u8>,
    pub(crate) count: usize,
}

impl Picked {
    /// Picks the rows whose magnitude in `values` is above `least`.
    pub(crate) fn choose(&mut self, values: &[f64], least: f64) {
        self.rows.resize(STRIP + 1, 0);
        let mut count = 0;
        for (row, value) in values.iter().enumerate() {
            self.rows[count] = row as u8;
            count += usize::from(value.abs() > least);
        }
        self.rows[count..padded(count)].fill(0);
        self.count = count;
    }

    pub(crate) fn rows(&self) -> &[u8] {
        &self.rows[..self.count]
    }

    /// Copies the picked rows of `from`, and pads them with zeros.
    pub(crate) fn gather(&self, from: &Strip, to: &mut Strip) {
        for (to, &row) in to.iter_mut().zip(self.rows()) {
            *to = from[usize::from(row)];
        }
        to[self.count..padded(self.count)].fill(0.0);
    }

    /// Copies the picked rows of all of `from` into its own strips.
    pub(crate) fn copy(&mut self, from: &[Strip]) {
        if self.strips.len() < from.len() {
            self.strips.resize(from.len(), Strip::ZERO);
        }
        let rows = self.rows[..padded(self.count)].as_chunks::<STRIP_PAD>().0;
        for (from, to) in from.iter().zip(&mut self.strips) {
            for (to, rows) in to.as_chunks_mut::<STRIP_PAD>().0.iter_mut().zip(rows) {
                *to = rows.map(|row| from[usize::from(row)]);
            }
        }
    }
}

/// A whole number from 0 to 255, as a byte. Unlike a cast, this checks no range.
#[inline(always)]
pub(crate) fn byte(whole: f64) -> u8 {
    (whole + (1u64 << 52) as f64).to_bits() as u8
}

/// The sum of the `weights` of the rows whose target is `class`.
pub(crate) fn weight_of_class(rows: Rows<'_>, targets: &Strip, class: f64, weights: &Strip) -> f64 {
    let targets = targets[..rows.length()].as_chunks::<STRIP_PAD>().0;
    treewise_linalg::dispatch!(rows.isa, _simd => {
        let mut sums = [0.0; STRIP_PAD];
        for (targets, weights) in targets.iter().zip(weights.as_chunks::<STRIP_PAD>().0) {
            for k in 0..STRIP_PAD {
                let weight = weights[k];
                sums[k] += if targets[k] == class { weight } else { 0.0 };
            }
        }
        sums.iter().sum()
    })
}

/// A loop over the rows, compiled for each instruction set. The loop vectorises if `body` is plain
/// arithmetic on strips. Any struct that it reads must be listed as `copying`, or else the compiler
/// must assume that each store changes that struct.
macro_rules! for_rows {
    ($row:ident in $rows:expr $(, copying $($copy:ident),+)? => $body:expr) => {{
        let (isa, length) = ($rows.isa, $rows.length());
        treewise_linalg::dispatch!(isa, _simd => {
            $($(let $copy = $copy;)+)?
            for $row in 0..length.min(treewise_linalg::internal::STRIP) {
                $body;
            }
        })
    }};
}
pub(crate) use for_rows;
