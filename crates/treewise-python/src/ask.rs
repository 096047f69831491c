//! What a model says of each of some rows.

use pyo3::prelude::*;
use treewise::hme::{HmeError, MarkovTree, Mixture, Predictive};
use treewise::tca::{Separation, TcaDensity};
use treewise::{Matrix, Model};

use crate::arrays::View;
use crate::invalid;

/// The package's `Question`.
#[derive(FromPyObject)]
pub(crate) struct Question {
    name: String,
    levels: Vec<f64>,
    components: Vec<usize>,
    seed: u64,
}

type Answer = PyResult<Matrix>;

fn column(values: Vec<f64>) -> Matrix {
    Matrix::from_fn(values.len(), 1, |i, _| values[i])
}

fn unknown(question: &Question) -> PyErr {
    invalid(format!("this model gives no {}", question.name))
}

fn of_separation(model: &Separation, rows: &View<'_>, question: &Question) -> Answer {
    match &question.name[..] {
        "transform" => model.transform(rows.x),
        "invert" => model.invert(rows.x),
        "remove" => model.remove(rows.x, &question.components),
        "likeness" => model.likeness(rows.x, rows.targets()?).map(|own| column(own.components)),
        _ => return Err(unknown(question)),
    }
    .map_err(invalid)
}

fn of_density(model: &TcaDensity, rows: &View<'_>, question: &Question) -> Answer {
    match &question.name[..] {
        "log_density" => model.log_density(rows.x).map(column).map_err(invalid),
        "sample" => model.sample(rows.x.rows(), question.seed).map_err(invalid),
        _ => of_separation(model.separation(), rows, question),
    }
}

fn of_mixture(model: &Mixture, rows: &View<'_>, question: &Question) -> Answer {
    match &question.name[..] {
        "log_density" => model.log_density(rows.x).map(column),
        "posteriors" => model.posteriors(rows.x),
        "impute" => model.impute(rows.x),
        "sample" => model.sample(rows.x.rows(), question.seed),
        _ => return Err(unknown(question)),
    }
    .map_err(invalid)
}

fn of_predictive(
    predictive: Result<Predictive<'_>, HmeError>,
    rows: &View<'_>,
    question: &Question,
) -> Answer {
    let own = predictive.map_err(invalid)?;
    match (&question.name[..], &question.levels[..]) {
        ("mean", _) => Ok(own.mean()),
        ("variance", _) => own.variance(),
        ("quantiles", levels) => own.quantiles(levels),
        ("interval", &[coverage]) => own.intervals(coverage),
        ("cdf", _) => own.cdf(rows.targets()?),
        ("priors", _) => Ok(own.priors()),
        ("sample", _) => Ok(own.sample(question.seed)),
        _ => return Err(unknown(question)),
    }
    .map_err(invalid)
}

fn of_markov(model: &MarkovTree, rows: &View<'_>, question: &Question) -> Answer {
    let (data, lengths) = (rows.observations()?, &rows.lengths[..]);
    let numbers = |path: Vec<usize>| column(path.into_iter().map(|node| node as f64).collect());
    match &question.name[..] {
        "log_density" => model.filter(data, lengths).map(|own| column(own.log_density)),
        "posteriors" => model.filter(data, lengths).map(|own| own.posteriors),
        "smooth" => model.smooth(data, lengths),
        "path" => model.likeliest_path(data, lengths).map(numbers),
        // The expert comes after the targets.
        "simulate" => model.sample(rows.inputs(), lengths, question.seed).map(|(draws, path)| {
            Matrix::from_fn(path.len(), draws.columns() + 1, |i, j| {
                draws.row(i).get(j).copied().unwrap_or(path[i] as f64)
            })
        }),
        _ => return of_predictive(model.predict(data, lengths), rows, question),
    }
    .map_err(invalid)
}

pub(crate) fn answer(model: &Model, rows: &View<'_>, question: &Question) -> Answer {
    match model {
        Model::Separation(model) => of_separation(model, rows, question),
        Model::Density(model) => of_density(model, rows, question),
        Model::Mixture(model) => of_mixture(model, rows, question),
        Model::Markov { model, .. } => of_markov(model, rows, question),
        Model::Experts { model, .. } => match &question.name[..] {
            "log_density" => model.log_density(rows.observations()?).map(column).map_err(invalid),
            "posteriors" => model.posteriors(rows.observations()?).map_err(invalid),
            _ => of_predictive(model.predict(rows.inputs()), rows, question),
        },
        _ => Err(unknown(question)),
    }
}
