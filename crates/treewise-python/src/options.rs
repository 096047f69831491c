//! An estimator's parameters, checked one at a time.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::invalid;

/// The result of `get_params`. A parameter that is absent or `None` keeps the library's default.
#[derive(FromPyObject)]
pub(crate) struct Options<'py>(Bound<'py, PyDict>);

impl<'py> Options<'py> {
    fn value(&self, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.0.get_item(name)?.filter(|value| !value.is_none()))
    }

    fn get<T>(
        &self,
        (name, wanted): (&str, &str),
        read: impl Fn(&Bound<'py, PyAny>) -> Option<T>,
    ) -> PyResult<Option<T>> {
        let refused = |value| invalid(format!("{name} must be {wanted}, not {value:?}"));
        self.value(name)?.map(|value| read(&value).ok_or_else(|| refused(value))).transpose()
    }

    pub(crate) fn count(&self, name: &str) -> PyResult<Option<usize>> {
        self.get((name, "a whole number, zero or more"), |value| value.extract().ok())
    }

    /// One count, or several.
    pub(crate) fn counts(&self, name: &str) -> PyResult<Option<Vec<usize>>> {
        self.get((name, "a whole number or a list of them, zero or more"), |value| {
            value.extract().map(|one| vec![one]).or_else(|_| value.extract()).ok()
        })
    }

    pub(crate) fn number(&self, name: &str) -> PyResult<Option<f64>> {
        let finite =
            |value: &Bound<'_, PyAny>| value.extract().ok().filter(|x: &f64| x.is_finite());
        self.get((name, "a finite number"), finite)
    }

    pub(crate) fn flag(&self, name: &str) -> PyResult<Option<bool>> {
        self.get((name, "True or False"), |value| value.extract().ok())
    }

    pub(crate) fn choice<T: Clone>(&self, name: &str, all: &[(&str, T)]) -> PyResult<Option<T>> {
        let words: Vec<String> = all.iter().map(|(word, _)| format!("'{word}'")).collect();
        self.get((name, &format!("one of {}", words.join(", "))), |value| {
            let given: String = value.extract().ok()?;
            all.iter().find(|(word, _)| *word == given).map(|(_, own)| own.clone())
        })
    }

    pub(crate) fn seed(&self) -> PyResult<u64> {
        let wanted = ("random_state", "a whole number, zero or more");
        Ok(self.get(wanted, |value| value.extract().ok())?.unwrap_or(0))
    }

    /// Fails if one of `names` is set although it would have no effect, unless it `applies`.
    pub(crate) fn only_if(&self, applies: bool, names: &[&str], case: &str) -> PyResult<()> {
        for name in names.iter().filter(|_| !applies) {
            if self.value(name)?.is_some() {
                return Err(invalid(format!("{name} applies only to {case}; leave it as None")));
            }
        }
        Ok(())
    }
}

/// Calls a builder's method with each option that is set.
macro_rules! set {
    ($config:expr, $($method:ident = $value:expr),+ $(,)?) => {{
        let mut config = $config;
        $(if let Some(value) = $value {
            config = config.$method(value);
        })+
        config
    }};
}
pub(crate) use set;

/// Sets the options that all configs have. They share no trait.
macro_rules! with_effort {
    ($config:expr, $options:expr) => {
        $crate::options::set!(
            $config,
            starts = $options.count("n_init")?,
            max_iterations = $options.count("max_iter")?,
            tolerance = $options.number("tol")?,
        )
    };
}
pub(crate) use with_effort;
