//! One exact pass over the pieces of a recording: bad stretches go, and the rest is filtered and summed.

use treewise_core::internal::Run;
use treewise_core::{Control, Samples};
use treewise_linalg::internal::add_scaled;
use treewise_prepare::internal::{Filter, FilterStream};
use treewise_tca::TcaError;
use treewise_tca::internal::{PassRequest, PassSums};

use super::reader::Rows;

/// The sums of one request over the pieces so far.
pub(super) struct Summing<'a> {
    request: &'a PassRequest,
    control: &'a Control,
    /// The columns that are fitted.
    width: usize,
    filter: Option<FilterStream>,
    /// What a high-pass takes off each column, and the sample's own rows keep.
    offsets: Option<&'a [f64]>,
    /// The first and the last row of each stretch that is left out, in order.
    rejected: &'a [[usize; 2]],
    ready: Vec<f64>,
    sums: PassSums,
}

impl<'a> Summing<'a> {
    pub(super) fn new(
        request: &'a PassRequest,
        control: &'a Control,
        width: usize,
        rejected: &'a [[usize; 2]],
    ) -> Self {
        Self {
            request,
            control,
            width,
            filter: None,
            offsets: None,
            rejected,
            ready: Vec::new(),
            sums: PassSums::default(),
        }
    }

    /// Filters the rows first, and adds any `offsets` to them.
    pub(super) fn filtered(self, filter: &Filter, offsets: Option<&'a [f64]>) -> Self {
        Self {
            filter: (!filter.is_empty()).then(|| FilterStream::new(filter.clone(), self.width)),
            offsets,
            ..self
        }
    }

    fn sum(&mut self, x: Samples<'_>) -> Result<(), TcaError> {
        let request = self.request;
        self.sums.merge(&Run::start(self.control, |_| request.sums(x))?);
        Ok(())
    }

    fn sum_ready(&mut self) -> Result<(), TcaError> {
        let mut ready = std::mem::take(&mut self.ready);
        if let Some(offsets) = self.offsets {
            ready.chunks_exact_mut(self.width).for_each(|row| add_scaled(row, 1.0, offsets));
        }
        if !ready.is_empty() {
            self.sum(Samples::row_major(&ready, ready.len() / self.width, self.width)?)?;
        }
        ready.clear();
        self.ready = ready;
        Ok(())
    }

    fn is_rejected(&self, row: usize) -> bool {
        let next = self.rejected.partition_point(|&[_, last]| last < row);
        self.rejected.get(next).is_some_and(|&[first, _]| first <= row)
    }

    pub(super) fn add(&mut self, rows: &Rows<'_>) -> Result<(), TcaError> {
        if self.filter.is_none() && self.rejected.is_empty() && rows.x.columns() == self.width {
            return self.sum(rows.x);
        }
        let (mut row, mut i) = (vec![0.0; rows.x.columns()], 0);
        for (run, &length) in rows.lengths.iter().enumerate() {
            for k in 0..length {
                rows.x.copy_rows(i, &mut row);
                let (is_rejected, begins) =
                    (self.is_rejected(rows.numbers[i]), k == 0 && (run > 0 || !rows.goes_on));
                if let Some(filter) = self.filter.as_mut().filter(|_| begins || is_rejected) {
                    filter.end_segment(&mut self.ready);
                }
                match &mut self.filter {
                    _ if is_rejected => {}
                    Some(filter) => filter.push(&row[..self.width], &mut self.ready),
                    None => self.ready.extend(&row[..self.width]),
                }
                i += 1;
            }
        }
        self.sum_ready()
    }

    pub(super) fn finish(mut self) -> Result<PassSums, TcaError> {
        self.filter.iter_mut().for_each(|filter| filter.end_segment(&mut self.ready));
        self.sum_ready().map(|()| self.sums)
    }
}
