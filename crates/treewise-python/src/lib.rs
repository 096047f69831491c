//! `treewise._native`: conversion between Python and the facade. The estimators are in `python/`.
//!
//! ```python
//! import numpy as np, treewise
//!
//! x = np.random.default_rng(0).laplace(size=(1000, 2)) @ [[1, 1], [0, 1]]
//! sources = treewise.TCA().fit_transform(x)
//! ```
#![cfg(feature = "extension")]

mod error;
mod fitting;
mod model;
mod options;
mod running;
mod tables;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::fitting::{Learner, fit, reply};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::options::{families, settings};
}
