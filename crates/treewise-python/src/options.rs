//! An estimator's parameters as a specification.

use std::collections::HashMap;

use pyo3::prelude::*;
use pythonize::depythonize;
use serde_json::{Value, json};
use treewise::Spec;
use treewise::hme::Family;
use treewise::internal::{Stated, Wording};
use treewise::spec::Setting;

use crate::error::raised;

/// The names of a specification's options.
#[pyfunction]
pub(crate) fn settings() -> Vec<&'static str> {
    Setting::ALL.iter().map(|setting| setting.name()).collect()
}

/// Each family's name, and whether its targets are classes.
#[pyfunction]
pub(crate) fn families() -> Vec<(&'static str, bool)> {
    Family::ALL.iter().map(|family| (family.name(), family.has_classes())).collect()
}

/// An estimator's word for each option that it has.
#[derive(Clone, FromPyObject)]
pub(crate) struct Keywords(HashMap<String, String>);

impl Wording for Keywords {
    fn option(&self, setting: Setting, value: &Stated) -> Option<String> {
        let keyword = self.0.get(setting.name())?;
        Some(match value {
            Stated::Any | Stated::Switch(true) => keyword.clone(),
            Stated::Switch(false) => format!("{keyword}=False"),
            Stated::Name(name) => format!("{keyword}='{name}'"),
            Stated::Names(names) => format!("{keyword}={names:?}"),
            Stated::Figures(figures) => format!("{keyword}={figures}"),
        })
    }

    fn estimates(&self) -> &str {
        "call `estimates()`"
    }
}

/// The package's `Job`.
#[derive(FromPyObject)]
pub(crate) struct Job<'py> {
    task: Bound<'py, PyAny>,
    settings: HashMap<String, Bound<'py, PyAny>>,
    pub(crate) keywords: Keywords,
    pub(crate) threads: usize,
    pub(crate) progress: Option<Bound<'py, PyAny>>,
}

impl Job<'_> {
    pub(crate) fn spec(&self) -> PyResult<Spec> {
        let mut spec = Spec::new(depythonize(&self.task)?);
        for &setting in Setting::ALL {
            if let Some(given) = self.settings.get(setting.name()) {
                // NaN converts to null, which would mean the default. No option takes an object.
                let value = depythonize::<Value>(given).ok().filter(|value| !value.is_null());
                let changed = spec.with(setting, value.unwrap_or(json!({})));
                spec = changed.map_err(|error| raised(error, &self.keywords))?;
            }
        }
        Ok(spec)
    }
}
