//! Fitting a Gaussian mixture.

use pyo3::prelude::*;
use treewise::Model as Fitted;
use treewise::hme::{Covariance, MixtureConfig};

use crate::arrays::Rows;
use crate::invalid;
use crate::model::Model;
use crate::options::{Options, set, with_effort};
use crate::running::Hooks;

fn config(options: &Options<'_>) -> PyResult<MixtureConfig> {
    let factors = options.count("n_factors")?.unwrap_or(0);
    let first = options.count("first_set")?.unwrap_or(0);
    let (principal, canonical) =
        (Covariance::Principal { factors }, Covariance::Canonical { first, factors });
    let forms = [
        ("full", Covariance::Full),
        ("diag", Covariance::Diagonal),
        ("tied", Covariance::Tied),
        ("spherical", Covariance::Spherical),
        ("principal", principal),
        ("canonical", canonical),
    ];
    let form = options.choice("covariance_type", &forms)?.unwrap_or_default();
    let has_factors = form == principal || form == canonical;
    options.only_if(has_factors, &["n_factors"], "a principal or canonical covariance_type")?;
    options.only_if(form == canonical, &["first_set"], "covariance_type='canonical'")?;
    let range = |counts: Vec<usize>| match (counts.first(), counts.last()) {
        (Some(&first), Some(&last)) if counts.iter().copied().eq(first..=last) => Ok(first..=last),
        _ => Err(invalid("n_components must be a number, or a range such as range(1, 5)")),
    };
    Ok(set!(
        with_effort!(MixtureConfig::default().covariance(form).missing_values(true), options),
        components_among = options.counts("n_components")?.map(range).transpose()?,
        shrinkage = options.number("shrinkage")?,
    ))
}

/// With a hook for passes, `rows` are a sample.
#[pyfunction]
pub(crate) fn fit_mixture(
    py: Python<'_>,
    rows: Rows<'_>,
    names: Vec<String>,
    hooks: Hooks<'_>,
) -> PyResult<Model> {
    let (view, config, is_parted) = (rows.view()?, config(&hooks.options)?, hooks.passes.is_some());
    let mixture = hooks.run(py, |link| {
        let config = config.control(link.control.clone());
        match view.weights {
            _ if is_parted => config.fit_partitioned(view.x, view.weights, |own| {
                link.sums(Model::bare(names.clone(), Fitted::Mixture(own.clone())))
            }),
            Some(weights) => config.fit_weighted(view.x, weights),
            None => config.fit(view.x),
        }
        .map_err(invalid)
    })?;
    let warnings = mixture.report().warnings.iter().map(|own| own.message(&names)).collect();
    let description = format!("Gaussian mixture, on {:.0} rows", mixture.summary().score.rows);
    Model::annotated((names, Fitted::Mixture(mixture)), description, warnings)
}
