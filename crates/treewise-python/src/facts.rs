//! What a fitted estimator's attributes hold.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use treewise::hme::{Hme, Score};
use treewise::tca::Separation;
use treewise::{FitReport, Matrix, Model, ModelFile, Stop};

use crate::arrays::array;
use crate::experts::FAMILIES;

type Facts<'py> = Bound<'py, PyDict>;

macro_rules! put {
    ($facts:expr, $($name:ident = $value:expr),+ $(,)?) => {{
        $($facts.set_item(stringify!($name), $value)?;)+
    }};
}

fn of_report<W>(facts: &Facts<'_>, report: &FitReport<W>) -> PyResult<()> {
    let is_converged = report.stop != Stop::IterationLimit;
    put!(facts, iterations = report.iterations, converged = is_converged, trace = &report.trace);
    Ok(())
}

fn of_separation(facts: &Facts<'_>, model: &Separation) -> PyResult<()> {
    let matrix = |own: &Matrix| array(facts.py(), own.clone());
    put!(
        facts,
        rank = model.rank(),
        mean = model.mean(),
        unmixing = matrix(model.unmixing())?,
        mixing = matrix(model.mixing())?,
        variance_shares = model.variance_shares(),
        dependence = matrix(model.dependence())?,
        edges = model.forest().edges(),
        groups = model.groups(),
    );
    of_report(facts, model.report())
}

fn of_score(facts: &Facts<'_>, own: &Score) -> PyResult<()> {
    put!(facts, log_likelihood = own.log_likelihood, parameters = own.parameters, bic = own.bic());
    Ok(())
}

fn of_tree(facts: &Facts<'_>, model: &Hme) -> PyResult<()> {
    let nodes = model.nodes();
    put!(
        facts,
        family = FAMILIES.iter().find(|own| own.1 == model.family()).map(|own| own.0),
        trees = model.trees(),
        parents = Vec::from_iter(nodes.iter().map(|node| node.parent)),
        shares = Vec::from_iter(nodes.iter().map(|node| node.share)),
        experts = Vec::from_iter((0..nodes.len()).filter(|&at| nodes[at].children.is_empty())),
    );
    of_score(facts, &model.summary().score)?;
    of_report(facts, model.report())
}

pub(crate) fn of<'py>(py: Python<'py>, file: &ModelFile) -> PyResult<Facts<'py>> {
    let facts = PyDict::new(py);
    let arrays = |all: Vec<Matrix>| all.into_iter().map(|own| array(py, own)).collect();
    let arrays: &dyn Fn(_) -> PyResult<Vec<_>> = &arrays;
    let change = file.difference().map(|own| format!("{:?}", own.change()).to_lowercase());
    put!(facts, warnings = file.warnings(), difference = change);
    file.model().separation().map(|own| of_separation(&facts, own)).transpose()?;
    file.model().tree().map(|(_, own)| of_tree(&facts, own)).transpose()?;
    match file.model() {
        Model::Density(own) => put!(
            facts,
            kind = "density",
            log_likelihood = own.log_likelihood(),
            parameters = own.parameters(),
            bic = own.bic(),
        ),
        Model::Mixture(own) => {
            of_score(&facts, &own.summary().score)?;
            of_report(&facts, own.report())?;
            put!(
                facts,
                kind = "mixture",
                weights = own.weights(),
                means = array(py, own.means())?,
                covariances = arrays(own.covariances())?,
            );
        }
        Model::Markov { model, .. } => put!(
            facts,
            kind = "markov",
            transitions = arrays(model.transitions())?,
            start_probabilities = model.start_probabilities(),
        ),
        Model::Experts { .. } => put!(facts, kind = "experts"),
        _ => put!(facts, kind = "separation"),
    }
    Ok(facts)
}
