//! `treewise._native`: conversion between Python and the facade. The estimators are in `python/`.
//!
//! ```python
//! import numpy as np, treewise
//!
//! x = np.random.default_rng(0).laplace(size=(1000, 2)) @ [[1, 1], [0, 1]]
//! sources = treewise.TCA().fit_transform(x)
//! ```
#![cfg(feature = "extension")]

mod arrays;
mod ask;
mod design;
mod experts;
mod facts;
mod mixture;
mod model;
mod options;
mod running;
mod separation;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Every error of the libraries is one of the data or of an option.
fn invalid(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::design::Design;
    #[pymodule_export]
    use crate::experts::fit_experts;
    #[pymodule_export]
    use crate::mixture::fit_mixture;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::separation::{fit_density, fit_ica, fit_tca, padding};
}
