//! A fitted model of any family.

use std::sync::Arc;

use numpy::PyArray2;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use pythonize::{depythonize, pythonize};
use treewise::prepare::internal::unit_factor;
use treewise::prepare::{Column, Design, Gaps, Note, Part as Wanted, Table};
use treewise::{Answer, Error, ModelFile, Question, WarningKind, ask, draw, match_components};
use treewise_report::Report;

use crate::error::{invalid, raised};
use crate::options::Keywords;
use crate::running::pooled;
use crate::tables::{Part, array, named_columns};

#[pyclass(frozen, module = "treewise._native")]
pub(crate) struct Model {
    saved: Arc<ModelFile>,
    /// The same without any difference: in Python, such a model is given the changes.
    asked: Arc<ModelFile>,
}

impl From<ModelFile> for Model {
    fn from(file: ModelFile) -> Self {
        let asked = file.difference().map(|_| Arc::new(file.clone().without_difference()));
        let saved = Arc::new(file);
        Self { asked: asked.unwrap_or(saved.clone()), saved }
    }
}

type Answered<'py> = PyResult<(Bound<'py, PyArray2<f64>>, Vec<String>)>;

fn warnings_of(answer: &Answer<'_>, keywords: &Keywords) -> Vec<String> {
    // NaN is how a caller marks a gap, so each answer need not say that gaps were met.
    let warnings = answer.warnings().iter();
    let warnings =
        warnings.filter(|warning| !matches!(warning.kind, WarningKind::Table(Note::Kept(_))));
    warnings.map(|warning| warning.worded(keywords)).collect()
}

fn answered<'py>(
    py: Python<'py>,
    answer: Result<Answer<'_>, Error>,
    keywords: &Keywords,
) -> Answered<'py> {
    let answer = answer.map_err(|error| raised(error, keywords))?;
    let warnings = warnings_of(&answer, keywords);
    Ok((array(py, answer.into_numbers())?, warnings))
}

#[pymethods]
impl Model {
    #[new]
    fn new(json: &[u8]) -> PyResult<Self> {
        ModelFile::from_json(json).map(Self::from).map_err(invalid)
    }

    fn to_json<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.saved.to_json().as_bytes())
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (self.to_json(py),)
    }

    fn of_state(&self, state: usize) -> Option<Self> {
        self.saved.of_state(state).map(Self::from)
    }

    fn with_class_type(&self, class_type: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(ModelFile::clone(&self.saved).with_class_type(depythonize(class_type)?).into())
    }

    /// The summary's object, in full.
    fn facts<'py>(&self, py: Python<'py>, keywords: Keywords) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.saved.summary().worded(&keywords).in_full())?)
    }

    fn summary(&self, keywords: Keywords) -> String {
        self.saved.summary().worded(&keywords).to_string()
    }

    /// For each warning, whether it says that the fit did not converge.
    fn convergence_warnings(&self) -> Vec<bool> {
        self.saved.typed_warnings().iter().map(|warning| warning.is_about_convergence()).collect()
    }

    /// The components that are surely of a `kind`.
    fn sure_of(&self, kind: &Bound<'_, PyAny>) -> PyResult<Vec<usize>> {
        Ok(self.saved.sure_of(0, &[depythonize(kind)?]))
    }

    /// What turns the unit of the fitted `column` into `unit`, if that is known.
    fn unit_factor(&self, column: &str, unit: &str) -> Option<f64> {
        unit_factor(self.saved.unit(column)?, unit)
    }

    /// The number of each of `labels` among the model's classes.
    fn class_numbers(&self, labels: Vec<Option<String>>) -> PyResult<Vec<usize>> {
        let (design, name) = (self.saved.design(), String::from("y"));
        let table = Table::from_columns(vec![(name.clone(), Column::Categories(labels))]);
        let alone =
            Design::of_numbers(&[], &[name]).map_err(invalid)?.with_classes(design.classes());
        let rows = table.and_then(|table| alone.encode(&table, Wanted::Targets, Gaps::default()));
        Ok(rows.map_err(invalid)?.targets().column(0).map(|number| number as usize).collect())
    }

    fn estimates<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        named_columns(py, &self.saved.estimates())
    }

    /// The table that pairs its components with those of the `others`.
    fn matched<'py>(
        &self,
        py: Python<'py>,
        others: Vec<PyRef<'py, Self>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let others = Vec::from_iter(others.iter().map(|other| &*other.saved));
        named_columns(py, &match_components(&self.saved, &others).map_err(invalid)?)
    }

    /// The answer's numbers, and its warnings.
    fn ask<'py>(
        &self,
        question: &Bound<'py, PyAny>,
        part: Part<'_>,
        keywords: Keywords,
        threads: usize,
    ) -> Answered<'py> {
        let (py, file, table) = (question.py(), self.asked.clone(), part.table()?);
        let question: Question = depythonize(question).map_err(invalid)?;
        answered(py, pooled(py, threads, move || ask(&file, &question, table))?, &keywords)
    }

    /// The answer's columns by name, and its warnings.
    fn tabulate<'py>(
        &self,
        question: &Bound<'py, PyAny>,
        part: Part<'_>,
        keywords: Keywords,
        threads: usize,
    ) -> PyResult<(Bound<'py, PyDict>, Vec<String>)> {
        let (py, file, table) = (question.py(), self.asked.clone(), part.table()?);
        let question: Question = depythonize(question).map_err(invalid)?;
        let answer = pooled(py, threads, move || ask(&file, &question, table))?;
        let found =
            answer.and_then(|answer| Ok((answer.table()?, warnings_of(&answer, &keywords))));
        let (table, warnings) = found.map_err(|error| raised(error, &keywords))?;
        Ok((named_columns(py, &table)?, warnings))
    }

    fn draw<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        seed: u64,
        keywords: Keywords,
        threads: usize,
    ) -> Answered<'py> {
        let file = self.asked.clone();
        answered(py, pooled(py, threads, move || draw(&file, count, seed))?, &keywords)
    }

    /// The same draws, as columns by name.
    fn draw_columns<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        seed: u64,
        keywords: Keywords,
        threads: usize,
    ) -> PyResult<Bound<'py, PyDict>> {
        let file = self.asked.clone();
        let table = pooled(py, threads, move || draw(&file, count, seed)?.table())?;
        named_columns(py, &table.map_err(|error| raised(error, &keywords))?)
    }

    /// The HTML report on the rows of `part`, or without one its overview.
    fn report(
        &self,
        py: Python<'_>,
        part: Option<Part<'_>>,
        rate: Option<f64>,
        title: &str,
    ) -> PyResult<String> {
        let (report, file) = (Report::default().title(title).for_python(), self.asked.clone());
        let Some(part) = part else { return Ok(report.overview(&self.saved)) };
        let table = part.table()?;
        let table =
            rate.or(table.rate()).or(file.rate()).into_iter().try_fold(table, Table::with_rate);
        let table = table.map_err(invalid)?;
        pooled(py, 0, move || report.html(&file, &table))?.map_err(invalid)
    }
}
