//! The values of a column of categories.

use std::borrow::Cow;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::table::Cells;
use crate::{PrepareError, Table};

/// Whether a cell means "no value" even among words. "none" or "?" may be a category.
pub fn is_absent(cell: &str) -> bool {
    ["", "NA", "N/A", "#N/A", "<NA>", "NaN", "null"].iter().any(|w| cell.eq_ignore_ascii_case(w))
}

fn of_number(value: f64) -> Option<Cow<'static, str>> {
    value.is_finite().then(|| (value + 0.0).to_string().into())
}

/// A cell as a category. A number has one spelling, so that `1.0` in one file matches `1` in another.
pub(crate) fn label(cell: &str) -> Option<Cow<'_, str>> {
    match cell.parse::<f64>() {
        _ if is_absent(cell) => None,
        Ok(value) if value.is_finite() && !cell.contains(['e', 'E']) => of_number(value),
        _ => Some(cell.into()),
    }
}

/// The same for each cell of a column.
pub(crate) fn labels(
    table: &Table,
    column: usize,
) -> Result<Vec<Option<Cow<'_, str>>>, PrepareError> {
    Ok(match &table.cells[column] {
        Cells::Block(j) => table.block()?.column(*j).map(of_number).collect(),
        Cells::Categories(cells, is_gap) => {
            cells.iter().zip(is_gap).map(|(cell, is_gap)| (!is_gap).then(|| cell.into())).collect()
        }
        Cells::Text(cells) | Cells::Spoiled(_, cells) => {
            cells.iter().map(|cell| label(cell)).collect()
        }
    })
}

/// The distinct `labels`, the commonest first.
pub(crate) fn by_frequency<'a>(labels: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut counts = HashMap::<_, usize>::new();
    labels.for_each(|label| *counts.entry(label).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|&(label, count)| (std::cmp::Reverse(count), label));
    counts.into_iter().map(|(label, _)| label.into()).collect()
}

/// Numbers by size, and then words.
pub(crate) fn sort(levels: &mut [String]) {
    let value = |label: &str| label.parse().unwrap_or(f64::INFINITY);
    levels.sort_by(|a, b| value(a).total_cmp(&value(b)).then_with(|| a.cmp(b)));
}

/// Two of the `levels` that differ only in case, blanks, a final dot or the form of their letters.
pub(crate) fn alike(levels: &[String]) -> Option<[String; 2]> {
    let mut seen = HashMap::new();
    levels.iter().find_map(|level| {
        let letters = level.trim_end_matches('.').nfkc().filter(|letter| !letter.is_whitespace());
        let other = seen.insert(letters.flat_map(char::to_lowercase).collect::<String>(), level)?;
        Some([other.clone(), level.clone()])
    })
}
