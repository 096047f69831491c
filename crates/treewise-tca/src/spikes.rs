//! Finding the few rows that are far enough out to distort a separation.

use treewise_linalg::internal::{BLOCK, Signals, map_indices, ordered_sum};

use crate::Samples;

/// The values of a column from which its centre and usual spread are estimated.
const SAMPLED: usize = 255;
/// A column is searched if its standard deviation is this many times its usual spread.
const INFLATION: f64 = 2.0;
/// The doublings of distance, with no value in them, that part wild values from the rest.
const EMPTY_OCTAVES: usize = 3;
/// At most one row in so many can be wild in a column.
const ROWS_A_WILD_VALUE: usize = 10;

/// Rows that are far out, and hold a twentieth of the variance in their own direction.
pub(crate) fn dominant_rows(white: &Signals) -> Vec<usize> {
    let bound = (0.05 * white.samples() as f32).max(40.0 * white.count() as f32);
    let part = |range: std::ops::Range<usize>| {
        let (block, mut squares) = (white.block(range.clone()), vec![0.0; range.len()]);
        for k in 0..white.count() {
            squares.iter_mut().zip(block.get(k)).for_each(|(square, z)| *square += z * z);
        }
        range.zip(squares).filter(|row| row.1 > bound).map(|row| row.0).collect::<Vec<_>>()
    };
    ordered_sum(white.samples(), 8 * BLOCK, part, Extend::extend)
}

/// The rows, in ascending order, that hold a wild value such as a code for a missing one.
/// `deviations` are the columns' standard deviations.
///
/// Many such values hide each other from [`dominant_rows`], since they share the variance. This
/// test needs no variance: a wide gap must part them from the rest of their column.
pub(crate) fn wild_rows(x: Samples<'_>, deviations: &[f64]) -> Vec<usize> {
    let mut rows = map_indices(x.columns(), 4, |j| wild_in_column(x, j, deviations[j])).concat();
    rows.sort_unstable();
    rows.dedup();
    rows
}

fn wild_in_column(x: Samples<'_>, column: usize, deviation: f64) -> Vec<usize> {
    let count = SAMPLED.min(x.rows());
    // The offsets follow the golden ratio, so that no rhythm is aliased.
    let row = |k: usize| {
        ((k as f64 + (k as f64 * 0.618_034).fract()) * x.rows() as f64 / count as f64) as usize
    };
    let mut sample: Vec<f64> = (0..count).map(|k| x.get(row(k), column)).collect();
    let median = *sample.select_nth_unstable_by(count / 2, f64::total_cmp).1;
    sample.iter_mut().for_each(|value| *value = (*value - median).abs());
    let spread = *sample.select_nth_unstable_by(3 * count / 4, f64::total_cmp).1;
    if deviation <= INFLATION * spread {
        return Vec::new();
    }
    // The octave of a distance is its binary exponent, and 0 for the median itself.
    let octave = |value: f64| ((value - median).abs().to_bits() >> 52) as usize;
    let mut counts = [0; 2048];
    x.column(column).for_each(|value| counts[octave(value)] += 1);
    let (mut nearer, mut farther, mut last) = (0, x.rows() - counts[0], 0);
    for (first, &count) in counts.iter().enumerate().skip(1).filter(|(_, count)| **count > 0) {
        let are_few = farther <= nearer && farther * ROWS_A_WILD_VALUE <= x.rows();
        if are_few && first > last + EMPTY_OCTAVES {
            return (0..x.rows()).filter(|&i| octave(x.get(i, column)) >= first).collect();
        }
        (nearer, farther, last) = (nearer + count, farther - count, first);
    }
    Vec::new()
}
