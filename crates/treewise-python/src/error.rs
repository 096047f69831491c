//! The libraries' errors as Python's.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use treewise::Error;
use treewise::internal::Wording;

/// Every error of the libraries is one of the data or of an option.
pub(crate) fn invalid(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// An error of the facade, in an estimator's `wording`. One that Python itself raised stays as it was.
pub(crate) fn raised(error: impl Into<Error>, wording: &dyn Wording) -> PyErr {
    match error.into() {
        Error::Source(error) => error.downcast::<PyErr>().map_or_else(invalid, |error| *error),
        error => invalid(error.worded(wording)),
    }
}
