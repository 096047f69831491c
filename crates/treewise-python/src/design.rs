//! The names and the categories of a tree's columns.

use numpy::PyArray2;
use pyo3::prelude::*;
use treewise::Matrix;
use treewise::prepare::{self, Classes, Column, Gaps, Part, Roles, Table};

use crate::arrays::{Frame, array, columns};
use crate::invalid;

#[pyclass(frozen, module = "treewise._native")]
pub(crate) struct Design {
    pub(crate) own: prepare::Design,
    pub(crate) notes: Vec<String>,
}

/// `frame` with columns of zeros for those of `names` that it lacks. Their values come as arrays.
pub(crate) fn completed<'a>(
    frame: Frame<'_>,
    names: impl IntoIterator<Item = &'a str>,
) -> PyResult<Table> {
    let mut all = columns(frame);
    let rows = match all.first() {
        Some((_, Column::Numbers(values))) => values.len(),
        Some((_, Column::Text(cells))) => cells.len(),
        _ => 1,
    };
    for name in names {
        if all.iter().all(|(known, _)| known != name) {
            all.push((name.into(), Column::Numbers(vec![0.0; rows])));
        }
    }
    Table::from_columns(all).map_err(invalid)
}

#[pymethods]
impl Design {
    #[new]
    fn new(
        inputs: Frame<'_>,
        categorical: Vec<String>,
        targets: Vec<String>,
        classes: Vec<String>,
        offset: Option<&str>,
        sequence: Option<&str>,
    ) -> PyResult<Self> {
        let roles = Roles::default().targets(&targets).classes(Classes::None);
        let roles = offset.into_iter().fold(roles.categorical(categorical), Roles::offset);
        let roles = sequence.into_iter().fold(roles, Roles::sequence);
        let others = targets.iter().map(String::as_str).chain(offset).chain(sequence);
        let table = completed(inputs, others)?;
        let (own, notes) = roles.learn(&table).map_err(invalid)?;
        let own = if classes.is_empty() { own } else { own.with_classes(&classes) };
        Ok(Self { own, notes: notes.iter().map(ToString::to_string).collect() })
    }

    /// The model's inputs, with an indicator for each level of a category but the first.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        frame: Frame<'_>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = completed(frame, self.own.offset().into_iter().chain(self.own.sequence()))?;
        let rows = self.own.encode(&table, Part::Inputs, Gaps::default().keeping_inputs(true));
        let rows = rows.map_err(invalid)?;
        let mut inputs = Matrix::zeros(rows.inputs().rows(), rows.inputs().columns());
        rows.inputs().copy_rows(0, inputs.as_mut_slice());
        array(py, inputs)
    }

    /// The model's inputs that come from these columns.
    fn inputs_from(&self, names: Vec<String>) -> PyResult<Vec<usize>> {
        let ranges: Result<Vec<_>, _> = names.iter().map(|own| self.own.inputs_from(own)).collect();
        Ok(ranges.map_err(invalid)?.into_iter().flatten().collect())
    }

    #[getter]
    fn columns(&self) -> Vec<String> {
        self.own.input_columns()
    }

    #[getter]
    fn has_categories(&self) -> bool {
        self.own.input_names() != self.own.input_columns()
    }

    #[getter]
    fn targets(&self) -> Vec<String> {
        self.own.targets()
    }

    #[getter]
    fn classes(&self) -> Vec<String> {
        self.own.classes().to_vec()
    }

    #[getter]
    fn offset(&self) -> Option<&str> {
        self.own.offset()
    }

    #[getter]
    fn sequence(&self) -> Option<&str> {
        self.own.sequence()
    }
}
