//! What one cell holds.

use std::borrow::Cow;

use treewise_prepare::internal::{is_absent, is_unit};

use crate::{DecimalMark, IoError};

/// What may stand between thousands under either decimal mark.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];
const CURRENCY_SIGNS: [char; 12] = ['$', '€', '£', '¥', '￥', '₹', '₩', '₽', '₺', '₪', '₫', '฿'];
const CURRENCY_CODES: [&str; 16] = [
    "USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "CNY", "INR", "BRL", "SEK", "NOK", "DKK",
    "PLN", "kr", "zł",
];
/// Units that cannot be converted, but may follow a number without a blank.
const OTHER_UNITS: [&str; 22] = [
    "%", "‰", "°", "°C", "°F", "h", "hr", "min", "dB", "lb", "lbs", "oz", "ft", "in", "mi", "mph",
    "km/h", "m²", "kWh", "bpm", "ppm", "mmHg",
];
/// Words that make a time or a date of the number before them.
const CALENDAR: [&str; 14] = [
    "am", "pm", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

pub(super) fn is_missing(cell: &str) -> bool {
    is_absent(cell) || ["none", "?", "-", "."].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The number in a trimmed cell, with any thousands grouped in threes, or in twos as in India.
pub(super) fn parse_number(cell: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    if (mark == DecimalMark::Point || !cell.contains('.'))
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    if !cell.ends_with(|last: char| last.is_ascii_digit() || last == '.') {
        return None;
    }
    let cell = cell.replace('\u{2212}', "-");
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((&cell, ""));
    let is_group_mark = |letter| letter == grouping || GROUP_MARKS.contains(&letter);
    let groups: Vec<&str> = whole.split(is_group_mark).collect();
    let lead = groups[0].trim_start_matches(['-', '+']);
    let is_grouped = |size: usize| {
        let [_, middle @ .., last] = &groups[..] else { return true };
        (1..=size).contains(&lead.len())
            && !lead.starts_with('0')
            && middle.iter().all(|group| group.len() == size)
            && last.len() == 3
    };
    let is_indian = || mark == DecimalMark::Point && whole.contains(',') && is_grouped(2);
    let point = if fraction.is_empty() { "" } else { "." };
    (is_grouped(3) || is_indian())
        .then(|| format!("{}{point}{fraction}", groups.concat()).parse().ok())?
}

pub(super) fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| parse_number(cell, mark).is_some())
}

/// `cell` with a point as its decimal mark, which is how all output is written.
pub(super) fn with_point(cell: &str, mark: DecimalMark) -> Cow<'_, str> {
    let swapped = |letter| match letter {
        ',' => '.',
        '.' => ',',
        other => other,
    };
    match mark == DecimalMark::Comma && cell.len() > 1 && cell.contains([',', '.']) {
        true => cell.chars().map(swapped).collect(),
        false => cell.into(),
    }
}

/// Whether `affix` is a currency, such as `€`, `US$` or `CHF`.
pub(super) fn is_currency(affix: &str) -> bool {
    let country = affix.strip_suffix(CURRENCY_SIGNS).filter(|country| country.len() <= 2);
    country.is_some_and(|country| country.bytes().all(|letter| letter.is_ascii_uppercase()))
        || CURRENCY_CODES.contains(&affix)
}

/// Whether `suffix` is a unit, given whether a blank parts it from its number.
fn is_suffix(suffix: &str, is_apart: bool) -> bool {
    let is_word = || {
        let start = suffix.get(..3).unwrap_or(suffix).to_lowercase();
        suffix.starts_with(|first: char| first.is_alphabetic() || first == '°')
            && !suffix.contains(char::is_whitespace)
            && !CALENDAR.contains(&start.as_str())
    };
    // A seat `3A` or a class `2M` is no current and no molarity.
    let is_label = ["A", "M", "N", "S", "T", "l", "v"].contains(&suffix);
    is_currency(suffix)
        || OTHER_UNITS.contains(&suffix)
        || if is_apart { is_word() } else { is_unit(suffix) && !is_label }
}

/// A number with a currency, a percent sign or a unit, or in an accountant's parentheses.
pub(super) struct Quantity<'a> {
    pub(super) number: &'a str,
    /// The currency, the sign or the unit. It is empty if there are only parentheses.
    pub(super) affix: &'a str,
    /// Whether parentheses, or a minus sign before the currency, negate the number.
    is_negated: bool,
}

impl<'a> Quantity<'a> {
    pub(super) fn split(cell: &'a str) -> Option<Self> {
        let last = cell.rfind(|letter: char| letter.is_ascii_digit())?;
        let first = cell.find(|letter: char| letter.is_ascii_digit())?;
        let signs = ['-', '\u{2212}', '+'];
        let lead = cell[..first].strip_suffix(['.', ',']).unwrap_or(&cell[..first]);
        let prefix = lead.strip_suffix(signs).unwrap_or(lead);
        let (number, suffix) = (&cell[prefix.len()..=last], &cell[last + 1..]);
        let is_bracketed = prefix.contains('(') && suffix.contains(')');
        let is_padding =
            |letter: char| letter.is_whitespace() || (is_bracketed && "()".contains(letter));
        let unsigned = prefix.trim_start_matches(['-', '\u{2212}']);
        let is_negated = is_bracketed || unsigned.len() < prefix.len();
        let affix = match (unsigned.trim_matches(is_padding), suffix.trim_matches(is_padding)) {
            ("", "") if is_bracketed => "",
            (currency, "") if is_currency(currency) || currency == "%" => currency,
            ("", unit) if is_suffix(unit, suffix.starts_with(char::is_whitespace)) => unit,
            _ => return None,
        };
        (!(is_negated && number.starts_with(signs))).then_some(Self { number, affix, is_negated })
    }

    /// The quantity that `cell` is under either decimal mark.
    pub(super) fn of(cell: &'a str) -> Option<Self> {
        Self::split(cell).filter(|quantity| is_number(quantity.number))
    }

    pub(super) fn value(&self, mark: DecimalMark) -> Option<f64> {
        parse_number(self.number, mark).map(|value| if self.is_negated { -value } else { value })
    }
}

/// The mark under which more of `cells` are numbers, or `None` if no cell shows it.
pub(crate) fn decimal_mark<'a>(
    cells: impl Iterator<Item = &'a str>,
) -> Result<Option<DecimalMark>, IoError> {
    let (mut points, mut commas, mut unclear) = (0, 0, None);
    for cell in cells.filter(|cell| cell.contains(['.', ','])) {
        let number = Quantity::split(cell).map_or(cell, |quantity| quantity.number);
        match [DecimalMark::Point, DecimalMark::Comma].map(|mark| parse_number(number, mark)) {
            [Some(_), None] => points += 1,
            [None, Some(_)] => commas += 1,
            // Those who put these signs first group thousands with commas.
            [Some(_), Some(_)] if cell.starts_with(['$', '£', '¥', '₹']) && cell.contains(',') => {
                points += 1
            }
            [Some(_), Some(_)] if number.contains(',') => unclear = unclear.or(Some(cell)),
            _ => {}
        }
    }
    match unclear {
        Some(cell) if points + commas == 0 => Err(IoError::AmbiguousComma(cell.into())),
        _ if points + commas == 0 => Ok(None),
        _ => Ok(Some(if commas > points { DecimalMark::Comma } else { DecimalMark::Point })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_must_come_in_threes() {
        let both =
            |cell| [DecimalMark::Point, DecimalMark::Comma].map(|mark| parse_number(cell, mark));
        assert_eq!(both("1,234.5"), [Some(1234.5), None]);
        assert_eq!(both("\u{2212}1.234,5e1"), [None, Some(-12345.0)]);
        assert_eq!(both("1,234"), [Some(1234.0), Some(1.234)]);
        assert_eq!(both("0,234"), [None, Some(0.234)]);
        assert_eq!(both("1.5"), [Some(1.5), None]);
        assert_eq!(both("12.03.2020"), [None, None]);
        assert_eq!(both("1,"), [None, None]);
    }
}
