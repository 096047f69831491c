//! Rows in order of time, and the stretches of them that hold sound.

use std::ops::Range;

use crate::{RoomError, Samples};

/// A row repeated so often is padding or a muted input, and no microphone heard it.
const LEAST_SILENCE: usize = 256;

/// Rows in order of time, with a column for each microphone. [`Samples`] convert into it, as one
/// unbroken segment.
#[derive(Clone, Copy, Debug)]
pub struct Recording<'a> {
    pub(crate) x: Samples<'a>,
    lengths: Option<&'a [usize]>,
}

impl<'a> From<Samples<'a>> for Recording<'a> {
    fn from(x: Samples<'a>) -> Self {
        Self { x, lengths: None }
    }
}

impl<'a> Recording<'a> {
    /// Takes of these `lengths`, end to end in `x`, with the microphones and the sources in the
    /// same places. No filter reaches across a cut.
    pub fn segments(x: Samples<'a>, lengths: &'a [usize]) -> Self {
        Self { x, lengths: Some(lengths) }
    }

    /// The rows of each segment, cut around its silent stretches.
    pub(crate) fn sounding_spans(&self) -> Result<Vec<Range<usize>>, RoomError> {
        let (x, rows) = (self.x, self.x.rows());
        let whole = [rows];
        let lengths = self.lengths.unwrap_or(&whole);
        if lengths.iter().try_fold(0_usize, |sum, &length| sum.checked_add(length)) != Some(rows) {
            return Err(RoomError::Segments { rows });
        }
        let is_repeat = |row: usize| (0..x.columns()).all(|j| x.get(row, j) == x.get(row - 1, j));
        let (mut spans, mut end) = (Vec::new(), 0);
        for length in lengths {
            let (mut span_start, mut run_start) = (end, end);
            end += length;
            for row in (run_start + 1..=end).filter(|&row| row == end || !is_repeat(row)) {
                if row - run_start >= LEAST_SILENCE {
                    spans.push(span_start..run_start);
                    span_start = row;
                }
                run_start = row;
            }
            spans.push(span_start..end);
        }
        spans.retain(|span| !span.is_empty());
        Ok(spans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_and_long_silences_end_a_span() {
        let is_flat = |row| (0..300).contains(&row) || (400..655).contains(&row) || row >= 1200;
        let x: Vec<_> =
            (0..1500).map(|row| if is_flat(row) { 7.0 } else { f64::from(row) }).collect();
        let x = Samples::row_major(&x, 1500, 1).unwrap();
        let spans = Recording::segments(x, &[1000, 0, 500]).sounding_spans();
        assert_eq!(spans, Ok(vec![300..1000, 1000..1200]));
    }
}
