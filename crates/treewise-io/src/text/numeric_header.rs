//! Telling a header of numbers, such as wavelengths or years, from a first row of data.

use super::cell::{is_missing, parse_number};
use super::rows::Row;
use crate::DecimalMark;

/// So many numbers are seldom in order by chance.
const MANY: usize = 8;

/// How likely it is that a row of numbers names the columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Data,
    Doubtful,
    Header,
}

fn value(cell: &str) -> Option<f64> {
    parse_number(cell, DecimalMark::Point).or_else(|| parse_number(cell, DecimalMark::Comma))
}

fn is_monotonic(values: &[f64]) -> bool {
    values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b)
}

/// Whether there are three or more `values`, with steps that are equal but for rounding.
fn is_evenly_spaced(values: &[f64]) -> bool {
    let [first, _, .., last] = values else { return false };
    let step = (last - first) / (values.len() - 1) as f64;
    values.windows(2).all(|pair| ((pair[1] - pair[0]) / step - 1.0).abs() < 0.02)
}

/// Whether `label` lies further outside the range of a column's `values` than that range is wide.
fn is_remote(label: f64, values: impl Iterator<Item = f64> + Clone) -> bool {
    let (low, high) = (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
    low < high && (low - label).max(label - high) > high - low
}

/// Judges the `first` row of a table that shows no other header, by the rows `below` it.
pub(super) fn judge(first: &Row, below: &[&Row]) -> Verdict {
    let below: Vec<Vec<f64>> = below
        .iter()
        .map(|row| row.cells().map(|cell| value(cell).unwrap_or(f64::NAN)).collect())
        .collect();
    let (mut columns, mut labels, mut has_name) = (Vec::new(), Vec::new(), false);
    for (column, cell) in first.cells().enumerate() {
        let has_numbers = below.iter().any(|row| !row[column].is_nan());
        match value(cell) {
            Some(label) if has_numbers => {
                columns.push(column);
                labels.push(label);
            }
            _ => has_name |= has_numbers && !is_missing(cell),
        }
    }
    if labels.len() < 2 || below.len() < 2 || !is_monotonic(&labels) {
        return Verdict::Data;
    }
    let is_rare = |holds: fn(&[f64]) -> bool| {
        let picked = |row: &Vec<f64>| columns.iter().map(|&column| row[column]).collect::<Vec<_>>();
        20 * below.iter().filter(|row| holds(&picked(row))).count() <= below.len()
    };
    let is_remote =
        |(&column, &label): (&usize, &f64)| is_remote(label, below.iter().map(|row| row[column]));
    let remote = columns.iter().zip(&labels).filter(|&pair| is_remote(pair)).count();
    let is_apart = 5 * remote >= 4 * labels.len();
    let is_grid = is_evenly_spaced(&labels) && is_rare(is_evenly_spaced);
    let is_ordered = labels.len() >= MANY && is_rare(is_monotonic);
    let signs = [is_apart, is_grid, is_ordered, has_name].iter().filter(|&&sign| sign).count();
    match signs {
        2.. => Verdict::Header,
        1 if is_grid || is_ordered || (is_apart && below.len() >= MANY) => Verdict::Doubtful,
        _ => Verdict::Data,
    }
}
