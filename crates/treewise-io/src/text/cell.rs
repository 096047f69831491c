//! What one cell holds.

use treewise_prepare::internal::is_absent;

use crate::{DecimalMark, IoError};

pub(super) fn is_missing(cell: &str) -> bool {
    is_absent(cell) || ["none", "?", "-", "."].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The number in a trimmed cell, with any thousands grouped in threes.
pub(super) fn parse_number(cell: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    if (mark == DecimalMark::Point || !cell.contains('.'))
        && let Ok(value) = cell.parse()
    {
        return Some(value);
    }
    let cell = cell.replace('\u{2212}', "-");
    let (whole, fraction) = cell.split_once(decimal).unwrap_or((&cell, ""));
    let groups: Vec<&str> = whole.split([grouping, '\u{a0}', '\u{202f}', '\'']).collect();
    let lead = groups[0].trim_start_matches(['-', '+']);
    let is_grouped = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let point = if fraction.is_empty() { "" } else { "." };
    let is_whole = (groups.len() == 1 || is_grouped) && !cell.ends_with(',');
    is_whole.then(|| format!("{}{point}{fraction}", groups.concat()).parse().ok())?
}

pub(super) fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| parse_number(cell, mark).is_some())
}

/// The mark under which more of `cells` are numbers.
pub(super) fn decimal_mark<'a>(
    cells: impl Iterator<Item = &'a str>,
) -> Result<DecimalMark, IoError> {
    let (mut points, mut commas, mut unclear) = (0, 0, None);
    for cell in cells.filter(|cell| cell.contains(['.', ','])) {
        match (parse_number(cell, DecimalMark::Point), parse_number(cell, DecimalMark::Comma)) {
            (Some(_), None) => points += 1,
            (None, Some(_)) => commas += 1,
            (Some(_), Some(_)) if cell.contains(',') => unclear = unclear.or(Some(cell)),
            _ => {}
        }
    }
    match unclear {
        Some(cell) if points + commas == 0 => Err(IoError::AmbiguousComma(cell.into())),
        _ => Ok(if commas > points { DecimalMark::Comma } else { DecimalMark::Point }),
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
