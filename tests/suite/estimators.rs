//! What every estimator promises.

use std::fmt::Debug;

use treewise::hme::{Covariance, Experts, Gates, HmeConfig, MixtureConfig, Observations, Shape};
use treewise::prepare::{Column, Design, Roles, Table};
use treewise::spectral::{SecondOrder, SecondOrderConfig, SpectralConfig};
use treewise::tca::{DensityConfig, Entropy, Ica, IcaConfig, Kgv, Structure, TcaConfig};
use treewise::{Cancel, Control, Matrix, Model, ModelFile, Samples};
use treewise_synthetic::TreeProblem;

const ROWS: usize = 4500;

/// Holds an estimator of three columns to the promises.
fn check<M: Clone + Debug + PartialEq + Send + Sync, E: Debug + ToString>(
    fit: impl Fn(Samples<'_>, Control) -> Result<M, E>,
    apply: impl Fn(&M, Samples<'_>) -> Result<Vec<f64>, E>,
    save: impl Fn(M) -> ModelFile,
) {
    let x = TreeProblem::generate(3, ROWS, 0).data().clone();
    let on = |threads| Control::default().seed(5).threads(threads);
    let model = fit(x.samples(), on(1)).unwrap();
    assert!(fit(x.samples(), on(3)).unwrap() == model, "the threads changed the model");

    let transposed = x.transpose();
    let by_column = Samples::column_major(transposed.as_slice(), ROWS, 3).unwrap();
    assert!(fit(by_column, on(2)).unwrap() == model, "the layout changed the model");
    assert!(apply(&model, by_column).unwrap() == apply(&model, x.samples()).unwrap());

    let file = save(model.clone());
    assert!(ModelFile::from_json(file.to_json().as_bytes()).unwrap() == file);

    let mut spoiled = x.clone();
    spoiled[(7, 1)] = f64::NAN;
    for (bad, word) in [(&spoiled, "row 7"), (&Matrix::zeros(0, 3), "empty")] {
        assert!(fit(bad.samples(), on(0)).unwrap_err().to_string().contains(word));
        assert!(apply(&model, bad.samples()).unwrap_err().to_string().contains(word));
    }
    let wide = apply(&model, Matrix::zeros(9, 5).samples());
    assert!(wide.unwrap_err().to_string().contains("columns"));

    let cancel = Cancel::default();
    let control = on(0).cancel_with(cancel.clone()).on_progress(move |_| cancel.cancel());
    assert!(fit(x.samples(), control).unwrap_err().to_string().contains("cancelled"));
}

fn named(model: Model) -> ModelFile {
    ModelFile::new(["a", "b", "c"].map(String::from).into(), model).unwrap()
}

#[test]
fn tca() {
    let plain = TcaConfig::default;
    for config in [
        plain(),
        plain().structure(Structure::Tree),
        plain().contrast(Kgv::default().width(1.0)),
        plain().contrast(Entropy::gram_charlier()).starts(2),
    ] {
        check(
            |x, control| config.clone().control(control).fit(x),
            |model, x| model.transform(x).map(Matrix::into_vec),
            |model| named(Model::Separation(model)),
        );
    }
}

#[test]
fn ica() {
    for algorithm in [Ica::FastIca, Ica::Jade, Ica::Picard] {
        check(
            |x, control| IcaConfig::default().algorithm(algorithm).control(control).fit(x),
            |model, x| model.transform(x).map(Matrix::into_vec),
            |model| named(Model::Separation(model)),
        );
    }
}

#[test]
fn density() {
    check(
        |x, control| DensityConfig::from(TcaConfig::default().control(control)).fit(x),
        |model, x| model.log_density(x),
        |model| named(Model::Density(model)),
    );
}

#[test]
fn mixtures() {
    for covariance in [Covariance::Full, Covariance::Tied] {
        let config = MixtureConfig::default().components_among(2..=3).covariance(covariance);
        check(
            |x, control| config.clone().control(control).fit(x),
            |model, x| model.log_density(x),
            |model| named(Model::Mixture(model)),
        );
    }
}

fn design() -> Design {
    let columns = ["a", "b", "c", "y"].map(|name| (name.into(), Column::Numbers(vec![0.0, 1.0])));
    let table = Table::from_columns(columns.into()).unwrap();
    Roles::default().targets(["y"]).learn(&table).unwrap().0
}

fn target(x: Samples<'_>) -> Matrix {
    Matrix::from_fn(x.rows(), 1, |i, _| x.get(i, 0).abs() + (i as f64).sin())
}

#[test]
fn experts() {
    let two = HmeConfig::default().size(Shape::experts(2)).starts(1).max_iterations(30);
    for config in [
        HmeConfig::default(),
        HmeConfig::default().size(Shape::balanced(2, 2)).starts(2),
        two.clone().gates(Gates::Bayes),
        two.gates(Gates::Network(2)).experts(Experts::Network(2)),
    ] {
        check(
            |x, control| {
                config.clone().control(control).fit(Observations::new(x, target(x).samples()))
            },
            |model, x| model.quantiles(x, &[0.3]).map(Matrix::into_vec),
            |model| named(Model::Experts { design: design(), model }),
        );
    }
}

#[test]
fn time_series() {
    let transform =
        |model: &treewise::tca::Separation, x: Samples<'_>| Ok(model.transform(x)?.into_vec());
    let save = |model| named(Model::Separation(model));
    check(
        |x, control| SpectralConfig::from(TcaConfig::default().control(control)).fit(x),
        transform,
        save,
    );
    for method in [SecondOrder::Sobi, SecondOrder::Pham] {
        check(
            |x, control| SecondOrderConfig::default().method(method).control(control).fit(x),
            transform,
            save,
        );
    }
}

#[test]
fn markov_trees() {
    let (config, design) = (HmeConfig::default().size(Shape::experts(2)).starts(2), design());
    check(
        |x, control| {
            let (config, y) = (config.clone().control(control), target(x));
            config.fit_markov(Observations::new(x, y.samples()), &[x.rows()])
        },
        |model, x| {
            let y = target(x);
            Ok(model.filter(Observations::new(x, y.samples()), &[x.rows()])?.log_density)
        },
        |model| named(Model::Markov { design: design.clone(), model }),
    );
}

#[test]
fn rooms() {
    check(
        |x, control| treewise::rooms::RoomConfig::default().control(control).fit(x),
        |model, x| model.transform(x).map(Matrix::into_vec),
        |model| named(Model::Room(model)),
    );
}
