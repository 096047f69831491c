//! How the numbers of a column were spelt, so that they can be written as they were read.
//!
//! A program writes a whole column in one style. So a column keeps that style, and the text of only
//! those cells that the style does not reproduce.

use std::fmt::Write;

use crate::numeral::{MARGIN, Numeral, Residual, SAFE_DIGITS, WHOLE_TENS};

/// Which digits of a number are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Digits {
    /// The fewest that read back as the same number. A whole number may end in `.0`.
    Shortest { has_point: bool },
    /// So many decimals, as from `%.6f`.
    Decimals(usize),
    /// So many significant digits less any trailing zeros, as from `%.17g`.
    Significant(usize),
    /// So many decimals and an exponent, as from `%.18e`.
    Scientific(usize),
}

/// A way to write numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Style {
    digits: Digits,
    /// A smaller number gets an exponent, in the styles that choose.
    least_plain: f64,
    /// The letter before an exponent.
    letter: u8,
    /// Whether an exponent has a sign and at least two digits, as in C.
    pads_exponent: bool,
    /// The text of a missing value.
    missing: String,
}

impl Default for Style {
    fn default() -> Self {
        let digits = Digits::Shortest { has_point: true };
        Self {
            digits,
            least_plain: 1e-4,
            letter: b'e',
            pads_exponent: false,
            missing: String::new(),
        }
    }
}

#[inline]
fn ten(power: usize) -> u64 {
    WHOLE_TENS[power] as u64
}

fn push(out: &mut String, text: std::fmt::Arguments<'_>) {
    out.write_fmt(text).expect("a string takes any text");
}

impl Style {
    /// The style that reproduces the most of some `cells`, each given with its value.
    pub fn of(cells: &[(&str, f64)]) -> Self {
        let numerals = || cells.iter().filter_map(|(cell, _)| Numeral::scan(cell, b'.'));
        let mut style = Self { pads_exponent: true, ..Self::default() };
        if let Some((cell, _)) = cells.iter().find(|(_, value)| value.is_nan()) {
            style.missing = (*cell).into();
        }
        let mut with_exponent = numerals().filter(Numeral::has_exponent).peekable();
        style.letter = with_exponent.peek().map_or(b'e', |numeral| numeral.suffix[0]);
        style.pads_exponent = with_exponent.all(|numeral| numeral.suffix.len() >= 4);
        let plain =
            cells.iter().filter(|(cell, value)| value.is_normal() && !cell.contains(['e', 'E']));
        let least = plain.map(|(_, value)| value.abs()).fold(1.0, f64::min);
        let limits = [1e-4, 1e-5, 1e-6];
        style.least_plain = limits.into_iter().find(|&limit| limit <= least).unwrap_or(0.0);

        let decimals = numerals().next_back().map_or(0, |numeral| numeral.decimals);
        let longest = numerals().map(|numeral| numeral.significant).max().unwrap_or(0);
        let candidates = [
            Digits::Shortest { has_point: true },
            Digits::Shortest { has_point: false },
            Digits::Decimals(decimals),
            Digits::Scientific(decimals),
            Digits::Significant(longest.max(SAFE_DIGITS)),
        ];
        let styles = candidates.into_iter().map(|digits| Self { digits, ..style.clone() });
        let misses = |style: &Self| {
            let is_hit = |&&(cell, value): &&(&str, f64)| {
                Numeral::scan(cell, b'.').is_some_and(|numeral| style.surely_gives(&numeral, value))
            };
            cells.len() - cells.iter().filter(is_hit).count()
        };
        styles.min_by_key(misses).unwrap_or_default()
    }

    /// Whether a style that chooses leaves the exponent off `value`, given its `limit` for large ones.
    #[inline]
    fn is_plain(&self, value: f64, limit: f64) -> bool {
        value == 0.0 || (self.least_plain..limit).contains(&value.abs())
    }

    /// Appends the text of `value`.
    pub(crate) fn write(&self, value: f64, out: &mut String) {
        let start = out.len();
        match self.digits {
            _ if value.is_nan() => return out.push_str(&self.missing),
            _ if value.is_infinite() => return push(out, format_args!("{value}")),
            Digits::Shortest { has_point } if self.is_plain(value, 1e16) => {
                let ending = if has_point && value.fract() == 0.0 { ".0" } else { "" };
                return push(out, format_args!("{value}{ending}"));
            }
            Digits::Shortest { .. } => push(out, format_args!("{value:e}")),
            Digits::Decimals(count) => push(out, format_args!("{value:.count$}")),
            Digits::Scientific(count) => push(out, format_args!("{value:.count$e}")),
            Digits::Significant(count) => {
                let text = format!("{value:.*e}", count - 1);
                let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
                let trim = |digits: &str| match digits.contains('.') {
                    true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
                    false => digits.to_owned(),
                };
                if self.is_plain(value, 1e15) {
                    let decimals = (count as i32 - 1 - exponent.parse().unwrap_or(0)).max(0);
                    out.push_str(&trim(&format!("{value:.*}", decimals as usize)));
                } else {
                    push(out, format_args!("{}e{exponent}", trim(digits)));
                }
            }
        }
        if let Some(at) = out[start..].find('e') {
            let exponent: i32 = out[start + at + 1..].parse().unwrap_or(0);
            out.truncate(start + at);
            out.push(self.letter.into());
            match self.pads_exponent {
                true => push(out, format_args!("{exponent:+03}")),
                false => push(out, format_args!("{exponent}")),
            }
        }
    }

    /// Whether this style writes `value` as `cell`.
    pub fn gives(&self, cell: &str, value: f64) -> bool {
        if value.is_nan() {
            return cell == self.missing;
        }
        let mut text = String::new();
        self.write(value, &mut text);
        text == cell
    }

    /// Whether `numeral` has one digit before its point, and an exponent in this style.
    #[inline]
    fn is_scientific(&self, numeral: &Numeral<'_>) -> bool {
        let is_styled = match numeral.suffix {
            [_, b'-', b'0', b'0'] => false,
            [_, b'+' | b'-', _, _] | [_, b'+' | b'-', b'1'..=b'9', _, _] if self.pads_exponent => {
                true
            }
            [_, b'-', b'1'..=b'9', ..] | [_, b'1'..=b'9', ..] | [_, b'0'] => !self.pads_exponent,
            _ => false,
        };
        let is_normalised = match numeral.mantissa {
            0 => numeral.exponent == 0,
            _ => !numeral.starts_with_zero(),
        };
        is_styled && numeral.suffix[0] == self.letter && numeral.whole_digits == 1 && is_normalised
    }

    /// A quick form of [`Self::gives`] that formats nothing. It may miss a match, but never claims
    /// a false one. `value` is what `numeral` reads as.
    #[inline]
    pub fn surely_gives(&self, numeral: &Numeral<'_>, value: f64) -> bool {
        let &Numeral { mantissa, decimals, significant, .. } = numeral;
        if !value.is_normal() && mantissa != 0 {
            return false;
        }
        // Whether the value rounds to the numeral, once so many zeros are appended to it.
        let is_rounded = |zeros: usize| {
            let residual =
                || Residual::new(mantissa * ten(zeros), numeral.power() + zeros as i32, value);
            mantissa == 0
                || significant + zeros <= SAFE_DIGITS
                || residual().is_some_and(|residual| residual.is_rounding())
        };
        let is_trimmed = decimals == 0 || mantissa % 10 != 0;
        let has_form = |limit: f64| match self.is_plain(value, limit) {
            true => !numeral.has_exponent(),
            false => self.is_scientific(numeral),
        };
        match self.digits {
            Digits::Decimals(count) => {
                decimals == count && !numeral.has_exponent() && is_rounded(0)
            }
            Digits::Scientific(count) => {
                // Just under a power of ten, the digits are ten times finer than the numeral's.
                let is_power =
                    count >= SAFE_DIGITS && Some(mantissa) == 10u64.checked_pow(count as u32);
                decimals == count && self.is_scientific(numeral) && !is_power && is_rounded(0)
            }
            Digits::Significant(count) => {
                let is_power = significant > 0 && mantissa == ten(significant - 1);
                let fits = is_trimmed && significant <= count && has_form(1e15);
                fits && !is_power && is_rounded(count - significant)
            }
            Digits::Shortest { has_point } => {
                let has_ending = match has_point && !numeral.has_exponent() {
                    true => decimals == 1 || (decimals > 1 && is_trimmed),
                    false => is_trimmed,
                };
                // No decimal with a digit less reads as the same value.
                let is_shortest = || {
                    Residual::new(mantissa, numeral.power(), value).is_some_and(|residual| {
                        let last_digit = (mantissa % 10) as u8;
                        let above_shorter = f64::from(last_digit) - residual.error;
                        let nearest = above_shorter.abs().min(10.0 - above_shorter);
                        residual.is_rounding() && nearest > (0.5 + MARGIN) * residual.spacing
                    })
                };
                has_ending && has_form(1e16) && (significant <= SAFE_DIGITS || is_shortest())
            }
        }
    }
}

/// The text of each cell of a column of numbers, given their values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spelling {
    style: Style,
    /// The rows that the style does not reproduce, in rising order.
    rows: Vec<usize>,
    /// The cells of those rows end to end, and where each ends.
    text: String,
    ends: Vec<usize>,
}

impl Spelling {
    /// A spelling with no exceptions to its `style`.
    pub fn new(style: Style) -> Self {
        Self { style, ..Self::default() }
    }

    /// The fewest digits, with no point after a whole number.
    pub(crate) fn without_points() -> Self {
        Self::new(Style { digits: Digits::Shortest { has_point: false }, ..Style::default() })
    }

    /// Records that `row` holds `cell`. Rows must come in rising order.
    pub fn add_exception(&mut self, row: usize, cell: &str) {
        self.rows.push(row);
        self.text.push_str(cell);
        self.ends.push(self.text.len());
    }

    /// The cell of `row`, unless the style reproduces it.
    pub(crate) fn exception(&self, row: usize) -> Option<&str> {
        let k = self.rows.binary_search(&row).ok()?;
        Some(&self.text[k.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[k]])
    }

    /// Appends the cell of `row`, which holds `value`.
    pub(crate) fn write(&self, row: usize, value: f64, out: &mut String) {
        match self.exception(row) {
            Some(cell) => out.push_str(cell),
            None => self.style.write(value, out),
        }
    }

    /// The spelling of a column of these `rows`. `None` stands for an empty cell.
    pub(crate) fn of_rows(&self, rows: impl Iterator<Item = Option<usize>>) -> Self {
        let mut spelling = Self::new(self.style.clone());
        for (new_row, row) in rows.enumerate() {
            if let Some(cell) = row.map_or(Some(""), |row| self.exception(row)) {
                spelling.add_exception(new_row, cell);
            }
        }
        spelling
    }
}
