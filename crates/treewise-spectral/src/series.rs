//! Rows in order of time, and the cuts between them.

use std::ops::Range;

use crate::{Samples, SpectralError};

/// Shorter segments say too little of any frequency.
const LEAST_SEGMENT: usize = 8;
/// Enough for two bands that each have twice as many frequencies as there are channels.
const SAMPLES_A_CHANNEL: usize = 8;

/// Rows in order of time, at one rate. [`Samples`] convert into it, as one unbroken segment.
#[derive(Clone, Copy, Debug)]
pub struct Series<'a> {
    pub(crate) x: Samples<'a>,
    lengths: Option<&'a [usize]>,
}

impl<'a> From<Samples<'a>> for Series<'a> {
    fn from(x: Samples<'a>) -> Self {
        Self { x, lengths: None }
    }
}

impl<'a> Series<'a> {
    /// Segments or trials of these `lengths`, end to end in `x`. Each has its own mean, and nothing
    /// reaches across a cut. Those of under 8 rows add nothing to a spectrum.
    pub fn segments(x: Samples<'a>, lengths: &'a [usize]) -> Self {
        Self { x, lengths: Some(lengths) }
    }

    /// The rows of each segment that is long enough to use.
    pub(crate) fn spans(&self) -> Result<Vec<Range<usize>>, SpectralError> {
        self.x.check_finite()?;
        let (rows, mut spans, mut end) = (self.x.rows(), Vec::new(), 0_usize);
        for &length in self.lengths.unwrap_or(&[rows]) {
            let start = end;
            end = end.saturating_add(length);
            spans.extend((length >= LEAST_SEGMENT).then_some(start..end));
        }
        if end == rows { Ok(spans) } else { Err(SpectralError::Segments { rows }) }
    }
}

pub(crate) fn samples_in(spans: &[Range<usize>]) -> usize {
    spans.iter().map(Range::len).sum()
}

pub(crate) fn longest(spans: &[Range<usize>]) -> usize {
    spans.iter().map(Range::len).max().unwrap_or(0)
}

pub(crate) fn check_length(spans: &[Range<usize>], channels: usize) -> Result<(), SpectralError> {
    let (samples, least) = (samples_in(spans), SAMPLES_A_CHANNEL * channels.max(4));
    if samples < least { Err(SpectralError::TooShort { channels, samples, least }) } else { Ok(()) }
}
