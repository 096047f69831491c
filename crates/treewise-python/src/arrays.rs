//! NumPy's arrays as the libraries' views and tables, and back.

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use treewise::hme::{Inputs, Observations};
use treewise::prepare::Column;
use treewise::{Matrix, Samples};

use crate::invalid;

pub(crate) fn samples<'a>(array: &'a PyReadonlyArray2<'_, f64>) -> PyResult<Samples<'a>> {
    // `as_slice` takes either order, and does not say which it was.
    let view = if array.is_c_contiguous() { Samples::row_major } else { Samples::column_major };
    view(array.as_slice()?, array.shape()[0], array.shape()[1]).map_err(invalid)
}

pub(crate) fn array(py: Python<'_>, matrix: Matrix) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let shape = [matrix.rows(), matrix.columns()];
    PyArray1::from_vec(py, matrix.into_vec()).reshape(shape)
}

/// The package's `Rows`. A separation's or a density's data is `x`.
#[derive(FromPyObject)]
pub(crate) struct Rows<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: Option<PyReadonlyArray2<'py, f64>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    offset: Option<PyReadonlyArray1<'py, f64>>,
    lengths: Option<Vec<usize>>,
}

/// The same, for threads that do not hold the GIL.
pub(crate) struct View<'a> {
    pub(crate) x: Samples<'a>,
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) lengths: Vec<usize>,
    y: Option<Samples<'a>>,
    offset: Option<&'a [f64]>,
}

impl Rows<'_> {
    pub(crate) fn view(&self) -> PyResult<View<'_>> {
        let x = samples(&self.x)?;
        Ok(View {
            x,
            y: self.y.as_ref().map(samples).transpose()?,
            weights: self.weights.as_ref().map(|own| own.as_slice()).transpose()?,
            offset: self.offset.as_ref().map(|own| own.as_slice()).transpose()?,
            lengths: self.lengths.clone().unwrap_or_else(|| vec![x.rows()]),
        })
    }
}

impl<'a> View<'a> {
    pub(crate) fn inputs(&self) -> Inputs<'a> {
        self.offset.map_or(self.x.into(), |offset| Inputs::with_offsets(self.x, offset))
    }

    pub(crate) fn targets(&self) -> PyResult<Samples<'a>> {
        self.y.ok_or_else(|| invalid("this needs the targets; give y"))
    }

    pub(crate) fn observations(&self) -> PyResult<Observations<'a>> {
        let unweighted = Observations::new(self.inputs(), self.targets()?);
        Ok(self.weights.into_iter().fold(unweighted, Observations::weights))
    }
}

/// One column of a data frame.
#[derive(FromPyObject)]
pub(crate) enum Cells<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Text(Vec<String>),
}

pub(crate) type Frame<'py> = Vec<(String, Cells<'py>)>;

pub(crate) fn columns(frame: Frame<'_>) -> Vec<(String, Column)> {
    let column = |cells| match cells {
        Cells::Numbers(values) => Column::Numbers(values.as_array().to_vec()),
        Cells::Text(cells) => Column::Text(cells),
    };
    frame.into_iter().map(|(name, cells)| (name, column(cells))).collect()
}
