//! Sums of gradients and curvatures in each bin.
//!
//! A row's gradient and curvature are rounded to integers that share one `i64`. One addition then
//! serves both, and the sums are exact in any order.

use std::ops::Range;

use rayon::prelude::*;
use treewise_core::internal::SortByNumber;
use treewise_linalg::internal::map_indices;

use super::bins::{Column, GAP};

/// Columns whose bins lie side by side, so that one load fetches them all for a row.
pub(crate) const GROUP: usize = 8;
/// Fewer cells than this are not worth sharing among threads.
const SHARED_CELLS: usize = 200_000;

/// A gradient in the high half, and a curvature in the low half.
pub(crate) type Sums = i64;

#[inline(always)]
pub(crate) fn gradient(sums: Sums) -> f32 {
    (sums >> 32) as i32 as f32
}

#[inline(always)]
pub(crate) fn curvature(sums: Sums) -> f32 {
    sums as i32 as f32
}

/// The sums of one bin, for each column of a group. It fills a line of the cache.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Line(pub(crate) [Sums; GROUP]);

/// The lines of every bin that a byte can name, so that indexing needs no check.
pub(crate) type GroupHistogram = [Line; 256];

pub(crate) struct Group {
    /// Up to [`GROUP`] columns, which are all of numbers or all of categories.
    pub(crate) columns: Vec<usize>,
    pub(crate) has_categories: bool,
    pub(crate) has_gaps: bool,
    pub(crate) bin_count: usize,
    rows: Vec<[u8; GROUP]>,
}

/// The columns that vary, in groups with like numbers of bins.
pub(crate) fn groups(columns: &[&Column]) -> Vec<Group> {
    let varies = |&j: &usize| columns[j].bins.iter().any(|&bin| bin != columns[j].bins[0]);
    // Two categories and the bin of rare ones are split as well by their order.
    let has_categories = |j: usize| columns[j].levels > 0 && columns[j].bin_count > 4;
    let mut order: Vec<usize> = (0..columns.len()).filter(varies).collect();
    order.sort_falling(|&j| columns[j].bin_count as f64);
    order.sort_rising(|&j| f64::from(has_categories(j)));
    let kinds = order.chunk_by(|&a, &b| has_categories(a) == has_categories(b));
    let members: Vec<&[usize]> = kinds.flat_map(|kind| kind.chunks(GROUP)).collect();
    map_indices(members.len(), 1, |number| {
        let members = members[number];
        let mut rows = vec![[GAP; GROUP]; columns[members[0]].bins.len()];
        for (k, &j) in members.iter().enumerate() {
            rows.iter_mut().zip(&columns[j].bins).for_each(|(row, &bin)| row[k] = bin);
        }
        Group {
            columns: members.to_vec(),
            has_categories: has_categories(members[0]),
            has_gaps: members.iter().any(|&j| columns[j].bins.contains(&GAP)),
            bin_count: columns[members[0]].bin_count,
            rows,
        }
    })
}

impl Group {
    pub(crate) fn bins(&self) -> Range<usize> {
        0..self.bin_count
    }

    fn add<const WIDTH: usize>(&self, rows: &[u32], sums: &[Sums], out: &mut GroupHistogram) {
        for (&row, &sums) in rows.iter().zip(sums) {
            let bins = self.rows[row as usize];
            for k in 0..WIDTH {
                let cell = &mut out[usize::from(bins[k])].0[k];
                *cell = cell.wrapping_add(sums);
            }
        }
    }

    fn fill(&self, rows: &[u32], sums: &[Sums], out: &mut GroupHistogram) {
        out[self.bins()].fill(Line::default());
        match self.columns.len() {
            ..=2 => self.add::<2>(rows, sums, out),
            3..=4 => self.add::<4>(rows, sums, out),
            5..=6 => self.add::<6>(rows, sums, out),
            _ => self.add::<GROUP>(rows, sums, out),
        }
    }
}

/// Sets `out` to the histogram of `rows`, which have these `sums` in their order.
pub(crate) fn fill(groups: &[Group], rows: &[u32], sums: &[Sums], out: &mut [GroupHistogram]) {
    let fill = |(group, out): (&Group, &mut GroupHistogram)| group.fill(rows, sums, out);
    match rows.len() * groups.len() * GROUP < SHARED_CELLS {
        true => groups.iter().zip(out).for_each(fill),
        false => groups.par_iter().zip(out).for_each(fill),
    }
}

/// Takes a child's histogram from its parent's, which leaves its sibling's.
#[inline(always)]
pub(crate) fn subtract(groups: &[Group], parent: &mut [GroupHistogram], child: &[GroupHistogram]) {
    for ((group, parent), child) in groups.iter().zip(parent).zip(child) {
        for (parent, child) in parent[group.bins()].iter_mut().zip(child) {
            for k in 0..GROUP {
                parent.0[k] = parent.0[k].wrapping_sub(child.0[k]);
            }
        }
    }
}
