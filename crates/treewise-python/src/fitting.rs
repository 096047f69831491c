//! Fits: of a table in memory, of partitions, and batch by batch.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use treewise::internal::{Partitions, Reply, Request};
use treewise::prepare::Table;
use treewise::{Data, Error, OnlineFit, Source, fit_with};

use crate::error::{invalid, raised};
use crate::model::Model;
use crate::options::{Job, Keywords};
use crate::running::{Caller, Monitor, locked, pooled};
use crate::tables::Part;

/// The package's `Partitions`, as a fit's threads reach it.
struct Remote {
    object: Arc<Py<PyAny>>,
    rows: usize,
    caller: Caller,
}

impl Partitions for Remote {
    fn rows(&self) -> usize {
        self.rows
    }

    fn take(&mut self, rows: Option<&[usize]>) -> Result<Table, Error> {
        let (object, rows) = (self.object.clone(), rows.map(<[_]>::to_vec));
        let take = self.caller.call(move |py| {
            object.bind(py).call_method1("take", (rows,))?.extract::<Part<'_>>()?.table()
        });
        take.map_err(|error| Error::Source(error.into()))
    }

    fn ask(&mut self, request: &Request) -> Result<Vec<Reply>, Error> {
        let (object, request) = (self.object.clone(), serde_json::to_vec(request).map_err(invalid));
        let replies = self.caller.call(move |py| {
            let replies =
                object.bind(py).call_method1("replies", (PyBytes::new(py, &request?),))?;
            let replies = replies.extract::<Vec<Vec<u8>>>()?;
            replies.iter().map(|reply| serde_json::from_slice(reply).map_err(invalid)).collect()
        });
        replies.map_err(|error| Error::Source(error.into()))
    }
}

#[derive(FromPyObject)]
pub(crate) enum Rows<'py> {
    Held(Part<'py>),
    /// The partitions, and their rows in all.
    Remote(Py<PyAny>, usize),
}

#[pyfunction]
pub(crate) fn fit(py: Python<'_>, job: Job<'_>, rows: Rows<'_>) -> PyResult<Model> {
    let (spec, monitor, show) = (job.spec()?, Monitor::default(), job.progress.as_ref());
    let file = match rows {
        Rows::Held(part) => {
            let table = part.table()?;
            let bad_spans = table.bad_spans();
            let source = Source::from(table).bad_spans(bad_spans);
            monitor.run(py, job.threads, show, |_| fit_with(&spec, source, &monitor.control()))?
        }
        Rows::Remote(object, rows) => monitor.run(py, job.threads, show, |caller| {
            let mut remote = Remote { object: object.into(), rows, caller };
            fit_with(&spec, Data::partitions(&mut remote), &monitor.control())
        })?,
    };
    file.map(Model::from).map_err(|error| raised(error, &job.keywords))
}

/// One partition's reply to a fit's request. Both travel between processes as bytes.
#[pyfunction]
pub(crate) fn reply(
    py: Python<'_>,
    request: &[u8],
    part: Part<'_>,
    keywords: Keywords,
    threads: usize,
) -> PyResult<Vec<u8>> {
    let request: Request = serde_json::from_slice(request).map_err(invalid)?;
    let (first, table) = (part.first, part.table()?);
    let reply = pooled(py, threads, move || request.reply(&table, first))?;
    serde_json::to_vec(&reply.map_err(|error| raised(error, &keywords))?).map_err(invalid)
}

/// The state of `partial_fit`.
#[pyclass(frozen, module = "treewise._native")]
pub(crate) struct Learner(Mutex<OnlineFit>);

#[pymethods]
impl Learner {
    #[new]
    fn new(job: Job<'_>) -> PyResult<Self> {
        let online = OnlineFit::new(&job.spec()?, &Default::default());
        Ok(Self(online.map_err(|error| raised(error, &job.keywords))?.into()))
    }

    /// Learns from one more batch. A batch that fails, or that Ctrl-C ends, changes nothing.
    fn learn(&self, py: Python<'_>, job: Job<'_>, part: Part<'_>) -> PyResult<Model> {
        let (mut online, table) = (locked(&self.0).clone(), part.table()?);
        let learned = pooled(py, job.threads, move || {
            online.partial_fit(table)?;
            online.model().map(|file| (file, online))
        })?;
        let (file, online) = learned.map_err(|error| raised(error, &job.keywords))?;
        *locked(&self.0) = online;
        Ok(file.into())
    }

    fn __deepcopy__(&self, _memo: &Bound<'_, PyAny>) -> Self {
        Self(locked(&self.0).clone().into())
    }

    /// The running statistics have no saved form, so a pickle holds `None` in their place.
    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyAny>, Bound<'py, PyAny>) {
        (py.None().bind(py).get_type().into_any(), PyTuple::empty(py).into_any())
    }
}
