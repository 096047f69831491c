//! The values of a column of categories.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

use treewise_core::internal::SortByNumber;

use crate::Table;
use crate::column::Cells;

/// Whether a cell means "no value" even among words. "none" or "?" may be a category.
pub fn is_absent(cell: &str) -> bool {
    const WORDS: [&str; 7] = ["", "NA", "N/A", "#N/A", "<NA>", "NaN", "null"];
    WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// 1 for `true` and 0 for `false`, in any letter case.
pub(crate) fn boolean(cell: &str) -> Option<f64> {
    let words = ["false", "true"];
    words.iter().position(|word| cell.eq_ignore_ascii_case(word)).map(|value| value as f64)
}

fn of_number(value: f64) -> Option<String> {
    value.is_finite().then(|| (value + 0.0).to_string())
}

/// The same. Most codes are small whole numbers, which are spelt once for all rows.
fn of_code(value: f64) -> Option<Cow<'static, str>> {
    static SMALL: LazyLock<Vec<String>> =
        LazyLock::new(|| (0..=u8::MAX).map(|code| code.to_string()).collect());
    match f64::from(value as u8) == value {
        true => Some(SMALL[value as usize].as_str().into()),
        false => of_number(value).map(Cow::Owned),
    }
}

/// The plainest spelling of the number or the boolean in `label`. A whole number keeps every digit.
fn plainest(label: &str) -> Option<String> {
    let value = boolean(label).or_else(|| label.parse().ok())?;
    let digits = without_point_zero(label).trim_start_matches(['-', '+', '0']);
    if value.abs() >= 1e15 && digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return Some(format!("{}{digits}", if value < 0.0 { "-" } else { "" }));
    }
    of_number(value)
}

fn without_point_zero(label: &str) -> &str {
    match label.split_once('.') {
        Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') => whole,
        _ => label,
    }
}

/// Whether `label` is a number as a program that holds it as a float would write it: `1.0` or
/// `1.0e+00`, as opposed to the `1.10` or the `007` that a person may mean as it stands.
fn is_float_form(label: &str) -> bool {
    let has_exponent = label.contains('.') && label.contains(['e', 'E']);
    plainest(label).is_some_and(|plain| has_exponent || plain == without_point_zero(label))
}

/// The category in each row of `column`, or `None` for a gap. A word such as `NA` is a category only
/// if it is one of the `known` levels.
pub(crate) fn labels<'a>(
    table: &'a Table,
    column: usize,
    known: &[String],
) -> Vec<Option<Cow<'a, str>>> {
    let is_known = |cell: &str| !cell.is_empty() && known.iter().any(|level| level == cell);
    match &table.cells[column] {
        Cells::Numbers { at, spelling } => {
            let label = |row: usize| {
                let (value, mut cell) = (table.value(row, *at), String::new());
                let Some(spelling) = spelling else { return of_code(value) };
                spelling.write(row, value, &mut cell);
                (value.is_finite() || is_known(&cell)).then_some(cell.into())
            };
            (0..table.rows()).map(label).collect()
        }
        Cells::Categories { cells, is_gap } => {
            cells.iter().zip(is_gap).map(|(cell, is_gap)| (!is_gap).then(|| cell.into())).collect()
        }
        Cells::Text(cells) | Cells::Spoiled { cells, .. } => {
            let is_present = |cell: &str| !is_absent(cell) || is_known(cell);
            cells.iter().map(|cell| is_present(cell).then(|| cell.into())).collect()
        }
    }
}

/// The distinct `labels`, the commonest first.
pub(crate) fn by_frequency<'a>(labels: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut counts = HashMap::<_, usize>::new();
    labels.for_each(|label| *counts.entry(label).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|&(label, count)| (std::cmp::Reverse(count), label));
    counts.into_iter().map(|(label, _)| label.into()).collect()
}

/// Renames levels such as `0.0` and `1.0` to `0` and `1`, if all are whole numbers written as floats.
/// So a model does not depend on whether its codes passed through a float.
pub(crate) fn simplify_codes(levels: &mut [String]) {
    let code = |level: &String| {
        plainest(level).filter(|plain| is_float_form(level) && !plain.contains('.'))
    };
    if let Some(codes) = levels.iter().map(code).collect::<Option<Vec<_>>>()
        && codes.iter().collect::<HashSet<_>>().len() == levels.len()
    {
        levels.clone_from_slice(&codes);
    }
}

/// Numbers by size, and then words.
pub(crate) fn sort(levels: &mut [String]) {
    levels.sort_unstable();
    levels.sort_rising(|label| label.parse().unwrap_or(f64::INFINITY));
}

/// Two of the `levels` that differ only in case, blanks, a final dot, the form of their letters or
/// the spelling of one number.
pub(crate) fn alike(levels: &[String]) -> Option<[String; 2]> {
    let mut seen = HashMap::new();
    levels.iter().find_map(|level| {
        let letters = level.trim_end_matches('.').nfkc().filter(|letter| !letter.is_whitespace());
        let key = plainest(level).unwrap_or_else(|| letters.flat_map(char::to_lowercase).collect());
        Some([seen.insert(key, level)?.clone(), level.clone()])
    })
}

/// Finds the level of a model that a label of new data stands for.
pub(crate) struct Matcher<'a> {
    exact: HashMap<&'a str, usize>,
    /// The level of each plainest spelling, or `None` where several levels share it.
    by_value: HashMap<String, Option<usize>>,
    /// Whether the levels are spelt as their data was. Otherwise numbers went through an `f64`.
    keeps_spelling: bool,
}

impl<'a> Matcher<'a> {
    pub(crate) fn new(levels: &'a [String], keeps_spelling: bool) -> Self {
        let mut by_value = HashMap::new();
        for (number, plain) in levels.iter().map(|level| plainest(level)).enumerate() {
            let Some(plain) = plain else { continue };
            by_value.entry(plain).and_modify(|level| *level = None).or_insert(Some(number));
        }
        Self {
            exact: levels.iter().map(AsRef::as_ref).zip(0..).collect(),
            by_value,
            keeps_spelling,
        }
    }

    /// The level spelt as `label`, or else the only level with its value.
    pub(crate) fn level(&self, label: &str) -> Option<usize> {
        self.exact.get(label).copied().or_else(|| {
            let plain = match label.parse() {
                Ok(value) if !self.keeps_spelling => of_number(value),
                Ok(_) if !is_float_form(label) => None,
                _ => plainest(label),
            };
            *self.by_value.get(&plain?)?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_that_went_through_a_float_match_every_spelling_of_their_number() {
        let levels = ["1.1", "501", "9007199254740992", "red"].map(String::from);
        let labels = ["1.10", "00501", "9007199254740993", "red"];
        let found =
            |keeps_spelling| labels.map(|label| Matcher::new(&levels, keeps_spelling).level(label));
        assert_eq!(found(false), [0, 1, 2, 3].map(Some));
        assert_eq!(found(true), [None, None, None, Some(3)]);
    }

    #[test]
    fn a_value_that_two_levels_share_matches_neither() {
        let levels = ["01", "1.0"].map(String::from);
        assert_eq!(
            ["1", "1.0"].map(|label| Matcher::new(&levels, true).level(label)),
            [None, Some(1)]
        );
    }
}
