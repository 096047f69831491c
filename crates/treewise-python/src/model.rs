//! A fitted model of any family.

use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use treewise::{Model as Fitted, ModelFile};
use treewise_report::Report;

use crate::arrays::{Frame, Rows, array};
use crate::ask::{Question, answer};
use crate::design::{Design, completed};
use crate::running::pooled;
use crate::{facts, invalid};

#[pyclass(frozen, module = "treewise._native")]
pub(crate) struct Model(ModelFile);

impl Model {
    pub(crate) fn bare(columns: Vec<String>, model: Fitted) -> PyResult<Self> {
        ModelFile::new(columns, model).map(Self).map_err(invalid)
    }

    pub(crate) fn annotated(
        (columns, model): (Vec<String>, Fitted),
        description: String,
        warnings: Vec<String>,
    ) -> PyResult<Self> {
        Ok(Self(Self::bare(columns, model)?.0.annotated(description, warnings)))
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(json: &[u8]) -> PyResult<Self> {
        ModelFile::from_json(json).map(Self).map_err(invalid)
    }

    fn to_json<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.0.to_json().as_bytes())
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (self.to_json(py),)
    }

    #[getter]
    fn columns(&self) -> Vec<String> {
        self.0.columns().to_vec()
    }

    #[getter]
    fn design(&self) -> Design {
        Design { own: self.0.design(), notes: Vec::new() }
    }

    fn facts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        facts::of(py, &self.0)
    }

    fn estimates<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (table, all) = (self.0.estimates(), PyDict::new(py));
        for (j, name) in table.names().iter().enumerate() {
            match table.numbers(j) {
                Some(values) => all.set_item(name, PyArray1::from_iter(py, values))?,
                None => all.set_item(name, table.text(j))?,
            }
        }
        Ok(all)
    }

    /// A row of answers for each of `rows`.
    fn ask<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'_>,
        question: Question,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let view = rows.view()?;
        array(py, pooled(py, threads, || answer(self.0.model(), &view, &question))?)
    }

    /// The sums of one partition, as JSON.
    fn sums(&self, py: Python<'_>, rows: Rows<'_>, threads: usize) -> PyResult<String> {
        let view = rows.view()?;
        let sums = pooled(py, threads, || match self.0.model() {
            Fitted::Mixture(mixture) => mixture.sums(view.x, view.weights).map_err(invalid),
            Fitted::Experts { model, .. } => model.sums(view.observations()?).map_err(invalid),
            _ => Err(invalid("only a mixture or a mixture of experts has sums")),
        });
        serde_json::to_string(&sums?).map_err(invalid)
    }

    /// The HTML report on the rows of `frame`, or without one its overview.
    fn report(
        &self,
        py: Python<'_>,
        frame: Option<Frame<'_>>,
        rate: Option<f64>,
        title: &str,
    ) -> PyResult<String> {
        let (report, design) = (Report::default().title(title), self.0.design());
        let Some(frame) = frame else { return pooled(py, 0, || Ok(report.overview(&self.0))) };
        let mut table = completed(frame, design.sequence())?;
        if let Some(rate) = rate.or(self.0.rate()) {
            table = table.with_rate(rate).map_err(invalid)?;
        }
        // Like every method here, it is given any differences, and takes none itself.
        let file = match self.0.difference() {
            Some(_) => &Self::annotated(
                (self.columns(), self.0.model().clone()),
                self.0.description().into(),
                self.0.warnings().to_vec(),
            )?,
            None => self,
        };
        pooled(py, 0, || report.html(&file.0, &table).map_err(invalid))
    }
}
