//! NumPy's arrays as a table, and a matrix as an array.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use treewise::prepare::{ChannelType, Column, Event, PrepareError, Sensor, Table};
use treewise::{Matrix, Samples};

use crate::error::invalid;

pub(crate) fn array(py: Python<'_>, matrix: Matrix) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let shape = [matrix.rows(), matrix.columns()];
    PyArray1::from_vec(py, matrix.into_vec()).reshape(shape)
}

/// A `table` as a dictionary of arrays and lists of text.
pub(crate) fn named_columns<'py>(py: Python<'py>, table: &Table) -> PyResult<Bound<'py, PyDict>> {
    let all = PyDict::new(py);
    for (j, name) in table.names().iter().enumerate() {
        match table.numbers(j) {
            Some(values) => all.set_item(name, PyArray1::from_iter(py, values))?,
            None => all.set_item(name, table.text(j))?,
        }
    }
    Ok(all)
}

/// Some columns of numbers, or one of text.
#[derive(FromPyObject)]
enum Cells<'py> {
    Numbers(PyReadonlyArray2<'py, f64>),
    Text(Vec<Option<String>>),
}

fn samples<'a>(array: &'a PyReadonlyArray2<'_, f64>) -> PyResult<Samples<'a>> {
    // `as_slice` takes either order, and does not say which it was.
    let view = if array.is_c_contiguous() { Samples::row_major } else { Samples::column_major };
    let x = view(array.as_slice()?, array.shape()[0], array.shape()[1]).map_err(invalid)?;
    x.check_width_with_gaps(x.columns()).map(|()| x).map_err(invalid)
}

/// The package's `Recording`.
#[derive(FromPyObject)]
struct Recording {
    rate: f64,
    units: Vec<String>,
    types: Vec<String>,
    positions: Vec<[f64; 3]>,
    events: Vec<(f64, f64, String)>,
}

impl Recording {
    fn describe(self, table: Table) -> Result<Table, PrepareError> {
        let sensor = |(word, position): (&String, [f64; 3])| {
            // The coils of MEG are placed in the device, not on the head.
            let channel_type = ChannelType::of_word(word);
            Sensor::new(channel_type, (channel_type != ChannelType::Meg).then_some(position))
        };
        let table = table
            .with_units(self.units)
            .with_sensors(self.types.iter().zip(self.positions).map(sensor));
        let events =
            self.events.into_iter().map(|(onset, lasts, text)| Event::new(onset, lasts, text));
        table.with_events(events.collect()).with_rate(self.rate)
    }
}

/// The package's `Part`.
#[derive(FromPyObject)]
pub(crate) struct Part<'py> {
    cells: Vec<(Vec<String>, Cells<'py>)>,
    /// The rows at which a new sequence begins.
    breaks: Vec<usize>,
    /// The row of the whole table that it begins at.
    pub(crate) first: usize,
    recording: Option<Recording>,
}

impl Part<'_> {
    /// A copy, which other threads can read while Python goes on.
    pub(crate) fn table(self) -> PyResult<Table> {
        let table = if let [(names, Cells::Numbers(array))] = &self.cells[..] {
            let new = if array.is_c_contiguous() { Table::row_major } else { Table::column_major };
            let table = new(array.as_slice()?.into(), samples(array)?.rows(), names.len());
            table.and_then(|table| table.with_names(names.clone()))
        } else {
            let mut columns = Vec::new();
            for (names, cells) in self.cells {
                let block = match cells {
                    Cells::Text(cells) => vec![Column::Categories(cells)],
                    Cells::Numbers(array) => {
                        let x = samples(&array)?;
                        (0..x.columns()).map(|j| Column::Numbers(x.column(j).collect())).collect()
                    }
                };
                columns.extend(names.into_iter().zip(block));
            }
            Table::from_columns(columns)
        };
        let breaks = self.breaks.iter().map(|&row| (row, row as f64)).collect();
        let table = table.map_err(invalid)?.with_breaks(breaks);
        let table = match self.recording {
            Some(recording) => recording.describe(table).map_err(invalid)?,
            None => table,
        };
        Ok(if self.first > 0 { table.starting_at_row(self.first) } else { table })
    }
}
