//! Stretches of rows that a fit should not see.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use treewise_core::Samples;

use crate::{PrepareError, Table};

/// Fewer equal rows than this may be chance.
const LEAST_PADDING: usize = 8;

/// A stretch of a recording: rows that count from 0, or seconds from its start. Both ends are included.
///
/// It parses from `12`, `100..200`, `1.5s..3s`, or `90s..` for all the rest. A dash or a colon may
/// stand for the dots.
///
/// ```
/// use treewise_prepare::{Span, Table};
///
/// let table = Table::row_major(vec![0.0; 100], 100, 1)?.with_rate(10.0)?;
/// assert_eq!("2s..2.5s".parse::<Span>()?.rows(&table)?, 20..26);
/// # Ok::<(), treewise_prepare::PrepareError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    ends: [f64; 2],
    in_seconds: bool,
}

impl FromStr for Span {
    type Err = PrepareError;

    fn from_str(text: &str) -> Result<Self, PrepareError> {
        let (first, last) =
            text.split_once("..").or_else(|| text.split_once(['-', ':'])).unwrap_or((text, text));
        let in_seconds = text.contains('s');
        let end = |word: &str, open: f64| match word.trim().trim_end_matches('s') {
            "" => Some(open),
            word => word.parse().ok().filter(|&x: &f64| in_seconds || x.fract() == 0.0),
        };
        match (end(first, 0.0), end(last, f64::INFINITY)) {
            (Some(first), Some(last))
                if 0.0 <= first && first <= last && text.contains(char::is_numeric) =>
            {
                Ok(Self { ends: [first, last], in_seconds })
            }
            _ => Err(PrepareError::Span(text.into())),
        }
    }
}

impl fmt::Display for Span {
    /// Writes text that parses back into the same span.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([first, last], unit) = (self.ends, if self.in_seconds { "s" } else { "" });
        write!(f, "{first}{unit}..")?;
        if last.is_finite() { write!(f, "{last}{unit}") } else { Ok(()) }
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Span {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Span {
    /// So many seconds from the start.
    pub fn seconds(first: f64, last: f64) -> Self {
        Self { ends: [first, last], in_seconds: true }
    }

    /// The same stretch, counted from the end of `table`: for the segment that comes after it.
    #[doc(hidden)]
    pub fn after(self, table: &Table) -> Result<Self, PrepareError> {
        let length = match self.in_seconds {
            true => table.position(table.rows()) / table.rate().ok_or(PrepareError::NoRate)?,
            false => table.blanks.row_in_file(table.rows()) as f64,
        };
        Ok(Self { ends: self.ends.map(|end| end - length), ..self })
    }

    /// The rows of `table` that are in the span. There may be none.
    pub fn rows(self, table: &Table) -> Result<Range<usize>, PrepareError> {
        let rate = if self.in_seconds { table.rate().ok_or(PrepareError::NoRate)? } else { 1.0 };
        let place = |row: usize| match self.in_seconds {
            true => table.position(row),
            false => table.blanks.row_in_file(row) as f64,
        };
        let rows_before = |end: f64| {
            let mut unknown = 0..table.rows();
            while !unknown.is_empty() {
                let middle = unknown.start.midpoint(unknown.end);
                unknown = if place(middle) < end {
                    middle + 1..unknown.end
                } else {
                    unknown.start..middle
                };
            }
            unknown.start
        };
        // A product such as 0.07 × 100 lands just off its row.
        let [first, last] = self.ends.map(|end| end * rate);
        Ok(rows_before(first - 1e-6)..rows_before(last + 1e-6))
    }
}

/// The stretches of eight or more equal rows of `x` that are zero, or lie at either end.
pub fn padding(x: Samples<'_>) -> Vec<Range<usize>> {
    padding_where(x, |_, value| value == 0.0)
}

/// As [`padding`], where `is_zero` tells whether a column's value is its zero.
pub(crate) fn padding_where(
    x: Samples<'_>,
    is_zero: impl Fn(usize, f64) -> bool,
) -> Vec<Range<usize>> {
    let (mut found, mut first) = (Vec::new(), 0);
    for end in 1..=x.rows() {
        if end < x.rows() && (0..x.columns()).all(|j| x.get(end, j) == x.get(first, j)) {
            continue;
        }
        let is_dropout = || (0..x.columns()).all(|j| is_zero(j, x.get(first, j)));
        if (LEAST_PADDING..x.rows()).contains(&(end - first))
            && (first == 0 || end == x.rows() || is_dropout())
        {
            found.push(first..end);
        }
        first = end;
    }
    found
}

/// Those of so many `rows` that are in none of the `spans`.
pub(crate) fn rows_outside(spans: &[Range<usize>], rows: usize) -> Vec<usize> {
    let mut is_kept = vec![true; rows];
    for span in spans {
        is_kept.iter_mut().take(span.end).skip(span.start).for_each(|kept| *kept = false);
    }
    (0..rows).filter(|&row| is_kept[row]).collect()
}

impl Table {
    /// The table without these stretches of rows. The others keep their places in messages and in
    /// time, and each gap is a break.
    pub fn without_rows(&self, spans: &[Range<usize>]) -> Result<Self, PrepareError> {
        self.select_rows(&rows_outside(spans, self.rows()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Change, Difference, Place, Selection};

    fn squares() -> Table {
        Table::row_major((0..20).map(|i| f64::from(i * i)).collect(), 20, 1).unwrap()
    }

    #[test]
    fn seconds_count_the_breaks_and_rows_do_not() {
        let table = squares().with_rate(100.0).unwrap().with_breaks(vec![(10, 50.0)]);
        let rows = |text: &str| text.parse::<Span>().unwrap().rows(&table).unwrap();
        assert_eq!(["3", "3-12", "18..", "30:40"].map(rows), [3..4, 3..13, 18..20, 20..20]);
        assert_eq!(["0.07s..0.52s", "0.2..0.3s"].map(rows), [7..13, 10..10]);
        assert!(["", "..", "5..3", "1.5..2", "a..b"].iter().all(|s| s.parse::<Span>().is_err()));
        assert_eq!(Span::seconds(0.0, 1.0).rows(&squares()), Err(PrepareError::NoRate));
    }

    #[test]
    fn nothing_reaches_across_rows_that_were_left_out() {
        let table = squares().without_rows(&[2..10, 13..20]).unwrap();
        let segments = |table| Selection::default().apply(table).unwrap().segments(table, None);
        assert_eq!(segments(&table).unwrap(), [2, 3]);
        let changes = Difference::new(Change::Plain, ["1"]).apply(&table).unwrap();
        assert!(changes.numbers(0).unwrap().eq([1.0, 21.0, 23.0]));
        assert_eq!(segments(&changes).unwrap(), [1, 2]);
        assert_eq!((changes.place(1), changes.position(1)), (Place::Row(11), 11.0));
    }

    #[test]
    fn padding_is_zero_or_at_an_end() {
        let runs = [(1.0, 2), (0.0, 8), (2.0, 9), (0.0, 7), (3.0, 8)];
        let x: Vec<f64> = runs.into_iter().flat_map(|(value, count)| vec![value; count]).collect();
        assert_eq!(padding(Samples::row_major(&x, 34, 1).unwrap()), [2..10, 26..34]);
    }
}
