//! Several tables as the segments of one recording.

use std::borrow::Cow;
use std::ops::Range;

use treewise_core::Samples;
use treewise_prepare::internal::Filter;
use treewise_prepare::{ChannelType, Note, Place, PrepareError, Prepared, Sensor, Table};
use treewise_rooms::internal::LEAST_RATE;
use treewise_scalp::internal::BadData;

use super::bad_data::screen;
use super::options::{listed, repeats};
use crate::error::Error;
use crate::model::{Cutoffs, Findings, subtract_average};
use crate::source::Source;
use crate::spec::{Setting, Spec, SpecError};
use crate::warning::Warning;

/// One table of a recording. Its cells may have been freed.
struct Part<'a> {
    name: String,
    table: Cow<'a, Table>,
    /// The row of the table that each of its rows in the recording is.
    rows: Vec<usize>,
    /// The rows of the earlier tables, as spans count them.
    rows_before: usize,
}

/// Rows of numbers, end to end.
#[derive(Default)]
struct Rows {
    values: Vec<f64>,
    width: usize,
}

impl Rows {
    fn view(&self, rows: Range<usize>) -> Samples<'_> {
        let values = &self.values[rows.start * self.width..rows.end * self.width];
        Samples::row_major(values, rows.len(), self.width).expect("the slice holds whole rows")
    }

    fn append(&mut self, values: Vec<f64>, width: usize) {
        self.width = width;
        if self.values.is_empty() { self.values = values } else { self.values.extend(values) }
    }

    fn filter(&mut self, filter: &Filter, lengths: &[usize]) -> Result<(), PrepareError> {
        if self.width > 0 && !filter.is_empty() {
            let values = std::mem::take(&mut self.values);
            self.values = filter.apply_to_rows(values, self.width, lengths)?;
        }
        Ok(())
    }

    fn select(&mut self, rows: &[usize]) {
        let row = |&i: &usize| &self.values[i * self.width..][..self.width];
        self.values = rows.iter().flat_map(row).copied().collect();
    }

    fn is_constant(&self, column: usize) -> bool {
        self.values[column..].iter().step_by(self.width).all(|&x| x == self.values[column])
    }
}

/// The step to which each column was rounded, or 0. A column that spans only a few steps, as counts
/// do, is taken as exact.
fn rounding_steps(prepared: &Prepared<'_>) -> Vec<f64> {
    const FEW_STEPS: f64 = 16.0;
    let x = prepared.samples();
    let is_wide = |j: usize, step: f64| {
        x.column(j).any(|value| (value - x.get(0, j)).abs() > FEW_STEPS * step)
    };
    let steps = prepared.resolutions().into_iter().enumerate();
    steps.map(|(j, step)| if step > 0.0 && is_wide(j, step) { step } else { 0.0 }).collect()
}

/// The chosen rows and columns of each table. It holds their numbers once.
#[derive(Default)]
pub(super) struct Recording<'a> {
    pub(super) names: Vec<String>,
    parts: Vec<Part<'a>>,
    /// The signals, after any filter. There are none if one table serves as it is.
    signals: Rows,
    /// The reference channels, in the same rows and under the same filter.
    references: Rows,
    /// The weight of each row, if the rows have weights.
    weights: Vec<f64>,
    pub(super) rate: Option<f64>,
    /// Whether a table gives physical units, as an EDF file does and a WAV file does not.
    pub(super) has_units: bool,
    /// The coarsest step to which any table rounded each column, or 0.
    pub(super) resolutions: Vec<f64>,
    /// The rows of each unbroken segment.
    lengths: Vec<usize>,
    pub(super) warnings: Vec<Warning>,
    /// What the first table says of each column.
    pub(super) sensors: Vec<Sensor>,
    /// The bad data, if the recording was looked through.
    pub(super) findings: Option<Findings>,
    pub(super) bad_data: BadData,
    /// The bad columns that were made constant, so that they get no weight.
    pub(super) rejected: Vec<usize>,
    /// The columns whose mean is the reference.
    pub(super) averaged: Vec<usize>,
}

/// The filters that `spec` asks for.
pub(super) fn filter_of(spec: &Spec, rate: Option<f64>) -> Result<Filter, Error> {
    Cutoffs::of(spec).filter(rate).map_err(|error| match error {
        PrepareError::Cutoff { cutoff, rate } if Some(cutoff) != spec.high_pass => {
            let setting =
                if Some(cutoff) == spec.notch { Setting::Notch } else { Setting::LowPass };
            SpecError::invalid(setting, format!("above 0, and well under half the rate of {rate}"))
                .into()
        }
        _ => error.into(),
    })
}

impl<'a> Recording<'a> {
    /// If the recording `is_series`, weights may skip its rows but not repeat them. The segments had
    /// so many `rows` before any were excluded.
    pub(super) fn new(
        spec: &Spec,
        segments: Vec<Source<'a>>,
        rows: &[usize],
        is_series: bool,
    ) -> Result<Self, Error> {
        let rate = segments.iter().find_map(|segment| segment.table.rate());
        let filter = filter_of(spec, rate)?;
        let (mut recording, is_alone) = (Self { rate, ..Self::default() }, segments.len() == 1);
        for segment in segments {
            let blame = segment.blame();
            recording.add(spec, segment, is_alone).map_err(blame)?;
        }
        for (k, part) in recording.parts.iter_mut().enumerate() {
            part.rows_before = rows[..k].iter().sum();
        }
        screen(spec, &mut recording)?;
        let references = listed(&spec.reference);
        if let Some(j) = (0..references.len()).find(|&j| recording.references.is_constant(j)) {
            return Err(Error::ConstantReference(references[j].clone()));
        }

        let repeated = spec.weights.as_ref().map(|_| {
            let place = |row| recording.place(row);
            repeats(&recording.weights, recording.names.len(), is_series, place)
        });
        let repeated = repeated.transpose()?;
        // A row without weight is a gap, across which no filter reaches. Repeats come after that.
        let mut counted = repeated.clone().unwrap_or_default();
        counted.dedup();
        if repeated.is_some() {
            recording.select(&counted);
        }
        recording.signals.filter(&filter, &recording.lengths)?;
        recording.references.filter(&filter, &recording.lengths)?;
        if spec.average_reference {
            recording.refer_to_average()?;
        }
        if let Some(repeated) = repeated.filter(|rows| rows.len() > counted.len()) {
            let among_counted = |row| counted.partition_point(|&other| other < row);
            recording.select(&Vec::from_iter(repeated.into_iter().map(among_counted)));
        }
        Ok(recording)
    }

    /// The chosen numbers of a table, in the order of the first table's columns.
    fn chosen<'t>(&mut self, spec: &Spec, table: &'t Table) -> Result<Prepared<'t>, Error> {
        let others = spec.sequence.iter().chain(&spec.weights);
        let selection = spec.selection(others).drop_padding(true).good_channels(true);
        let prepared = selection.apply(table)?;
        if self.parts.is_empty() {
            self.names = prepared.names().to_vec();
            let sensor = |name: &String| table.find(name).map(|column| table.sensor(column));
            self.sensors = self.names.iter().map(sensor).collect::<Result<_, _>>()?;
        }
        if prepared.names() == self.names {
            return Ok(prepared);
        }
        match prepared.names().iter().find(|name| !self.names.contains(name)) {
            Some(extra) => Err(Error::ExtraColumn(extra.clone())),
            None => Ok(selection.columns(&self.names).apply(table)?),
        }
    }

    fn add(&mut self, spec: &Spec, segment: Source<'a>, is_alone: bool) -> Result<(), Error> {
        let name = segment.name.unwrap_or_else(|| format!("table {}", self.parts.len()));
        let mut table = segment.table;
        let prepared = self.chosen(spec, &table)?;
        self.has_units |= (0..table.names().len()).any(|j| !table.unit(j).is_empty());
        self.lengths.extend(prepared.segments(&table, spec.sequence.as_deref())?);

        self.resolutions.resize(self.names.len(), 0.0);
        let steps = self.resolutions.iter_mut().zip(rounding_steps(&prepared));
        steps.for_each(|(coarsest, step)| *coarsest = coarsest.max(step));

        let mut trends = prepared.trends();
        trends.retain(|note| spec.high_pass.is_none() || !matches!(note, Note::Wander(_)));
        let notes = prepared.notes().iter().chain(&trends).map(Warning::from);
        let named = |warning: Warning| if is_alone { warning } else { warning.of_source(&name) };
        self.warnings.extend(segment.warnings.into_iter().chain(notes).map(named));

        let beside = |names: &[String]| {
            prepared.beside(&table, names).map_err(|error| match error {
                PrepareError::Missing { .. } => Error::from(error)
                    .during("a reference or a weight cannot be used", Setting::Exclude),
                _ => error.into(),
            })
        };
        let references = listed(&spec.reference);
        self.references.append(beside(references)?, references.len());
        self.weights.extend(beside(spec.weights.as_slice())?);

        let rows = prepared.table_rows();
        let is_changed =
            spec.is_filtered() || spec.reject || spec.holdout.is_some() || spec.weights.is_some();
        if !is_alone || !prepared.is_whole() || is_changed {
            self.signals.append(prepared.into_rows(), self.names.len());
            if let Cow::Owned(owned) = table {
                table = Cow::Owned(owned.without_columns());
            }
        }
        self.parts.push(Part { name, table, rows, rows_before: 0 });
        Ok(())
    }

    /// The part that a row of the recording came from, and its row in that part's table.
    fn origin(&self, mut row: usize) -> (&Part<'a>, usize) {
        let mut parts = self.parts.iter();
        loop {
            let part = parts.next().expect("the row is in the recording");
            match part.rows.get(row) {
                Some(&table_row) => return (part, table_row),
                None => row -= part.rows.len(),
            }
        }
    }

    /// Where a row of the recording is in its table.
    pub(super) fn place(&self, row: usize) -> Place {
        let (part, row) = self.origin(row);
        part.table.place(row)
    }

    /// The number that a span gives to a row of the recording.
    pub(super) fn row_in_files(&self, row: usize) -> usize {
        let (part, row) = self.origin(row);
        part.rows_before
            + match part.table.place(row) {
                Place::Row(row) => row,
                _ => part.table.position(row) as usize,
            }
    }

    /// An EEG may be sampled as fast as sound is, but it has units.
    pub(super) fn may_be_sound(&self) -> bool {
        !self.has_units && self.rate.is_some_and(|rate| rate >= LEAST_RATE)
    }

    /// Makes some `columns` constant, and drops some rising `rows`.
    pub(super) fn leave_out(&mut self, columns: Vec<usize>, rows: &[usize]) {
        for row in self.signals.values.chunks_exact_mut(self.signals.width) {
            columns.iter().for_each(|&j| row[j] = 0.0);
        }
        self.rejected = columns;
        let kept = Vec::from_iter((0..self.rows()).filter(|row| rows.binary_search(row).is_err()));
        self.weights = kept.iter().filter_map(|&row| self.weights.get(row).copied()).collect();
        self.select(&kept);
    }

    /// Measures each EEG channel that varies against the mean of them all.
    fn refer_to_average(&mut self) -> Result<(), Error> {
        let is_eeg = |j: usize| {
            matches!(self.sensors[j].channel_type, ChannelType::Eeg | ChannelType::Unknown)
        };
        let columns = (0..self.names.len()).filter(|&j| is_eeg(j) && !self.signals.is_constant(j));
        self.averaged = columns.collect();
        if self.averaged.len() < 2 {
            let wanted = "given with two EEG channels or more";
            return Err(SpecError::invalid(Setting::AverageReference, wanted).into());
        }
        subtract_average(&mut self.signals.values, self.signals.width, &self.averaged);
        Ok(())
    }

    /// The rows of each unbroken segment.
    pub(super) fn lengths(&self) -> &[usize] {
        &self.lengths
    }

    /// Keeps these `rows`, which never fall and may repeat.
    fn select(&mut self, rows: &[usize]) {
        self.lengths = self.lengths_among(rows);
        self.signals.select(rows);
        self.references.select(rows);
        let mut first = 0;
        for part in &mut self.parts {
            let span = first..first + part.rows.len();
            let inside = rows.iter().filter(|row| span.contains(row));
            part.rows = inside.map(|row| part.rows[row - first]).collect();
            first = span.end;
        }
    }

    pub(super) fn rows(&self) -> usize {
        self.lengths.iter().sum()
    }

    /// These `rows`, which are all of them unless some are held out.
    pub(super) fn samples(&self, rows: Range<usize>) -> Samples<'_> {
        match self.signals.width {
            0 => self.parts[0].table.block().expect("the table was selected from"),
            _ => self.signals.view(rows),
        }
    }

    /// These `rows` of the references, if there are any.
    pub(super) fn references(&self, rows: Range<usize>) -> Option<Samples<'_>> {
        (self.references.width > 0).then(|| self.references.view(rows))
    }

    /// The lengths of the segments that some of the recording's `rows` make.
    pub(super) fn lengths_among(&self, rows: &[usize]) -> Vec<usize> {
        let running_end = |end: &mut usize, length: &usize| {
            *end += length;
            Some(*end)
        };
        let ends: Vec<usize> = self.lengths.iter().scan(0, running_end).collect();
        let follows = |a: &usize, b: &usize| a + 1 == *b && ends.binary_search(b).is_err();
        rows.chunk_by(follows).map(<[_]>::len).collect()
    }

    /// The warnings on spikes in these `rows`, as each table counts them.
    pub(super) fn spikes(&self, rows: &[usize]) -> Vec<Warning> {
        let origins: Vec<_> = rows.iter().map(|&row| self.origin(row)).collect();
        let of_part = |part: &Part<'a>| {
            let inside = origins.iter().filter(|(origin, _)| std::ptr::eq(*origin, part));
            let mut rows: Vec<usize> = inside.map(|&(_, row)| row).collect();
            rows.dedup();
            let source = (self.parts.len() > 1).then_some(&part.name[..]);
            (!rows.is_empty()).then(|| Warning::of_spikes(&part.table, &rows, source))
        };
        self.parts.iter().filter_map(of_part).collect()
    }
}
