//! Finding wild cells: missing-value codes, and values far beyond all the others.
//!
//! A tail, however heavy, thins out by steps. So a value is wild only if a wide empty stretch lies
//! between it and the bulk of its column.

use treewise_core::Samples;

use crate::note::WildCell;
use crate::{Note, Table};

/// The most rows that a column's centre and spread are taken from.
const SAMPLED_ROWS: usize = 1024;
/// Under this many rows, only a code can be told from an honest value.
const LEAST_ROWS: usize = 20;
/// In median absolute deviations: no nearer value is wild, and a light tail ends before the second.
const BULK: f64 = 5.0;
const LIGHT_TAIL: f64 = 20.0;
/// How many times further from the centre than the furthest honest value a wild value lies: if it
/// looks like a code, if the column's tails are light, and otherwise.
const CODE_RATIO: f64 = 3.0;
const LIGHT_RATIO: f64 = 30.0;
const HEAVY_RATIO: f64 = 3000.0;
/// The cells of one column that a note names.
const NAMED_CELLS: usize = 5;

/// Whether `value` is of the kind that stands for "missing": -99, 9999.9, 8888, or a type's limit.
fn looks_like_code(value: f64) -> bool {
    const LIMITS: [f64; 6] =
        [32767.0, 32768.0, 65535.0, 2_147_483_647.0, 2_147_483_648.0, 4_294_967_295.0];
    let size = value.abs();
    if size < 99.0 {
        return false;
    }
    let whole = (size as u64).to_string();
    let is_all = |digit: u8| whole.bytes().all(|other| other == digit);
    size >= 1e19
        || LIMITS.contains(&size)
        || is_all(b'9')
        || (size.fract() == 0.0 && whole.len() >= 3 && (is_all(b'8') || is_all(b'7')))
}

fn median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// The wild rows among the first `rows` of column `at`, in rising order.
fn wild_rows(block: Samples<'_>, at: usize, rows: usize) -> Vec<usize> {
    // An odd step is less likely to line up with a period of the data.
    let sampled = (0..rows).step_by((rows / SAMPLED_ROWS) | 1).map(|row| block.get(row, at));
    let mut sample: Vec<f64> = sampled.filter(|value| value.is_finite()).collect();
    if sample.is_empty() {
        return Vec::new();
    }
    let centre = median(&mut sample);
    sample.iter_mut().for_each(|value| *value = (*value - centre).abs());
    let spread = median(&mut sample);
    let distances = || block.column(at).take(rows).map(|value| (value - centre).abs());

    // Distances that lie within a factor of two share a bin, which holds the least and the most.
    // No empty stretch that matters lies inside a bin, so nothing needs sorting.
    let mut bins = [[f64::INFINITY, 0.0]; 128];
    let mut honest = 0.0;
    let unit = if spread > 0.0 { spread } else { 1e-15 };
    for distance in distances().filter(|distance| distance.is_finite()) {
        if distance <= BULK * spread {
            honest = distance.max(honest);
        } else {
            let octave = ((distance / unit).to_bits() >> 52).saturating_sub(1023).min(127);
            let [least, most] = &mut bins[octave as usize];
            (*least, *most) = (distance.min(*least), distance.max(*most));
        }
    }
    for [least, most] in bins.into_iter().filter(|&[least, most]| least <= most) {
        // In a column that is mostly one value, that value's size is the only scale.
        if least > CODE_RATIO * if spread > 0.0 { honest } else { centre.abs().max(honest) } {
            let beyond =
                distances().enumerate().filter(|&(_, far)| far >= least && far.is_finite());
            let beyond: Vec<usize> = beyond.map(|(row, _)| row).collect();
            let is_light = spread > 0.0 && honest < LIGHT_TAIL * spread;
            let ratio = if is_light { LIGHT_RATIO } else { HEAVY_RATIO };
            let is_remote = rows >= LEAST_ROWS && honest > 0.0 && least > ratio * honest;
            // Many remote values that differ are a cluster.
            let is_rare = beyond.len() <= NAMED_CELLS.max(rows / 100);
            let first = block.get(beyond[0], at);
            if beyond.iter().all(|&row| looks_like_code(block.get(row, at)))
                || (is_remote && is_rare)
                || (is_remote && beyond.iter().all(|&row| block.get(row, at) == first))
            {
                return beyond;
            }
        }
        honest = most;
    }
    Vec::new()
}

impl Table {
    /// A note on the wild cells in the first `rows` of these `columns`, if they have any.
    #[doc(hidden)]
    pub fn wild_cells(&self, columns: &[usize], rows: usize) -> Option<Note> {
        let (block, mut cells, mut count) = (self.block().ok()?, Vec::new(), 0);
        for &column in columns {
            let Ok(at) = self.place_in_block(column) else { continue };
            let wild = wild_rows(block, at, rows);
            count += wild.len();
            cells.extend(wild.into_iter().take(NAMED_CELLS).map(|row| {
                let mut value = String::new();
                self.write_cell(row, column, &mut value);
                WildCell { place: self.place(row), column: self.names()[column].clone(), value }
            }));
        }
        (count > 0).then_some(Note::Wild { cells, count })
    }

    /// The rows in which column number `column` has a wild cell.
    #[doc(hidden)]
    pub fn wild_rows(&self, column: usize) -> Vec<usize> {
        match (self.block(), self.place_in_block(column)) {
            (Ok(block), Ok(at)) => wild_rows(block, at, self.rows()),
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::{Column, Place, Roles};

    /// Draws from a quantile function, by a linear congruential generator.
    fn draws(seed: u64, count: usize, quantile: impl Fn(f64) -> f64) -> Vec<f64> {
        let step =
            |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        let states = std::iter::successors(Some(seed), step).skip(3).take(count);
        states.map(|state| quantile(((state >> 11) as f64 + 0.5) / 2f64.powi(53))).collect()
    }

    fn logistic(share: f64) -> f64 {
        (share / (1.0 - share)).ln()
    }

    fn wild(values: &[f64]) -> Vec<usize> {
        wild_rows(Samples::row_major(values, values.len(), 1).unwrap(), 0, values.len())
    }

    #[test]
    fn codes_and_remote_values_are_found_however_many() {
        for (code, every) in
            [(-999_999.0, 400), (9_999_999.0, 5000), (-99.0, 3), (1234.5, 900), (1e30, 7)]
        {
            let mut values = draws(1, 2000, logistic);
            let rows: Vec<usize> = (1..2000).step_by(every).collect();
            rows.iter().for_each(|&row| values[row] = code);
            assert_eq!(wild(&values), rows, "{code}");
        }
        assert_eq!(wild(&[0.0, 1.0, 0.0, 0.0, -999.0, 0.0]), [4]);
    }

    #[test]
    fn heavy_tails_blinks_clusters_and_indicators_are_honest() {
        let quantiles: [fn(f64) -> f64; 7] = [
            |share| (PI * (share - 0.5)).tan(),
            |share| logistic(share).exp(),
            |share| {
                logistic(share * 50.0 % 1.0)
                    + if share < 0.02 { 40.0 + 3000.0 * share } else { 0.0 }
            },
            |share| logistic(share * 10.0 % 1.0) + if share < 0.1 { 5000.0 } else { 0.0 },
            |share| f64::from(share < 0.002),
            |share| if share < 0.9 { 0.0 } else { (50.0 / (1.0 - share)).round() },
            |share| if share < 0.7 { 499.0 } else { 999.0 },
        ];
        for (kind, quantile) in quantiles.into_iter().enumerate() {
            let alarms = (0..100).filter(|&seed| !wild(&draws(seed, 2000, quantile)).is_empty());
            assert_eq!(alarms.count(), 0, "{kind}");
        }
    }

    #[test]
    fn the_note_names_the_cell_among_inputs_and_targets() {
        let [mut x, mut y] = [1, 2].map(|seed| draws(seed, 100, logistic));
        (x[3], y[7]) = (9_999_999.0, -999.0);
        let columns =
            [("x", x), ("y", y)].map(|(name, values)| (name.into(), Column::Numbers(values)));
        let table = Table::from_columns(columns.into()).unwrap().with_lines((2..102).collect());
        let (_, notes) = Roles::default().targets(["y"]).learn(&table).unwrap();
        let [Note::Wild { cells, count: 2 }] = &notes[..] else { panic!("{notes:?}") };
        assert_eq!((cells[1].place, &*cells[1].column), (Place::Line(9), "y"));
        assert!(notes[0].to_string().contains("9999999.0 (line 5, column \"x\")"));
    }
}
