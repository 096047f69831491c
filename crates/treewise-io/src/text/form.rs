//! How the numbers of one column are written, as the opening of the file shows.

use std::collections::BTreeMap;

use treewise_prepare::internal::{Style, is_unit};

use super::cell::{Quantity, is_currency, is_missing, parse_number, with_point};
use crate::DecimalMark;

/// The most cells that a column's style is chosen on.
const STYLE_CELLS: usize = 128;

/// How the numbers of one column are written.
pub(super) struct Form {
    pub(super) style: Style,
    /// The currency, sign or unit that the numbers carry. It is empty if they carry none.
    pub(super) affix: String,
    /// Whether a number in parentheses is negative, and no label.
    allows_parentheses: bool,
    /// Two units that the column mixes, which makes it text.
    pub(super) mixed_units: Option<[String; 2]>,
}

impl Form {
    pub(super) fn of(cells: &[&str], mark: DecimalMark) -> Self {
        let (mut plain, mut present, mut affixes) = (Vec::new(), 0, BTreeMap::<_, usize>::new());
        let mut bare = 0;
        for &cell in cells {
            if is_missing(cell) {
                plain.push((cell.into(), f64::NAN));
                continue;
            }
            present += 1;
            if let Some(value) = parse_number(cell, mark) {
                plain.push((with_point(cell, mark), value));
                bare += 1;
            } else if let Some(quantity) = Quantity::of(cell) {
                *affixes.entry(quantity.affix).or_default() += 1;
            }
        }
        let bracketed = affixes.remove("").unwrap_or(0);
        let commonest = affixes.iter().max_by_key(|&(_, count)| count);
        // A few other cells are bad ones, but many make the column text. A lone `5 V` is a slip.
        let affix = commonest.filter(|&(affix, &count)| {
            let others = present - bare - bracketed - count;
            others <= (present / 10).max(usize::from(count > 2))
                && (count > bare || is_currency(affix))
        });
        let mut units = affixes.keys().filter(|affix| is_unit(affix) || is_currency(affix));
        let mixed_units = units.next().zip(units.next()).map(|(&a, &b)| [a.into(), b.into()]);

        let sampled = plain.iter().step_by(plain.len().div_ceil(STYLE_CELLS).max(1));
        let sampled: Vec<(&str, f64)> = sampled.map(|(cell, value)| (&**cell, *value)).collect();
        Self {
            style: Style::of(&sampled),
            affix: affix.map_or("", |(affix, _)| affix).into(),
            allows_parentheses: bare > 0 || affix.is_some(),
            mixed_units,
        }
    }

    /// The quantity in `cell`, if it is of this column's kind.
    pub(super) fn quantity<'a>(&self, cell: &'a str) -> Option<Quantity<'a>> {
        if self.affix.is_empty() && !cell.starts_with('(') {
            return None;
        }
        Quantity::split(cell).filter(|quantity| match quantity.affix {
            "" => self.allows_parentheses,
            affix => affix == self.affix,
        })
    }

    /// Whether a bare `value` belongs here. Among percentages, `0.37` could be 37% or 0.37%.
    #[inline]
    pub(super) fn takes_bare(&self, value: f64) -> bool {
        self.affix != "%" || value == 0.0 || value.is_nan()
    }
}
