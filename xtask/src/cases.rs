//! Rust's part of the test that sends the same cases through Rust, the command line and Python.

use std::path::Path;

use treewise::hme::Family;
use treewise::spec::{Contrast, Covariance, DensityKind, EarlyStopping, Method, Start, Structure};
use treewise::{Spec, fit};
use treewise_io::ReadOptions;

use crate::outcome::Outcome;

/// Each case's name, and its specification. The Python test has the same names.
fn cases() -> Vec<(&'static str, Spec)> {
    let (separation, density) = (Spec::separation, Spec::density);
    let mixture = || density().model(DensityKind::Mixture);
    // Python gives standard errors only on request.
    let predicting = |target| Spec::prediction([target]).standard_errors(false);
    vec![
        ("tca", separation()),
        ("tree", separation().structure(Structure::Tree).start(Start::Jade).stability(2).seed(5)),
        ("filtered", separation().method(Method::Picard).rate(100.0).high_pass(1.0).groups(2)),
        ("spectral", separation().contrast(Contrast::Spectral).width(0.05).sequence("sequence")),
        ("sobi", separation().method(Method::Sobi).lags(1..=5).weights("sample_weight")),
        ("room", separation().convolutive(true).components(2).window(128).rate(8000.0)),
        ("density", density().model(DensityKind::ChowLiu)),
        ("joint", density()),
        ("mixture", mixture().gaussians(1..=3).covariance(Covariance::Diagonal)),
        ("subsample", mixture().gaussians(2).subsample(300).weights("sample_weight")),
        ("average", predicting("minutes")),
        ("errors", Spec::prediction(["minutes"]).experts(2).gate_inputs(["km"])),
        ("student", predicting("minutes").family(Family::Student).grow(true).offset("offset")),
        ("stopped", predicting("minutes").depth(2).early_stopping(EarlyStopping::HeldOut(0.2))),
        ("classes", predicting("vehicle").family(Family::Binomial).experts(2)),
        ("markov", predicting("return").markov(true).experts(2).sequence("sequence")),
        ("lags", predicting("return").markov(true).experts(2).lags(1).stationary(true)),
        ("censored", predicting("months").family(Family::Weibull).censored("censored").experts(1)),
        (
            "subjects",
            predicting("minutes").subject("subject").gate_inputs([""; 0]).shared(["km"]).experts(2),
        ),
    ]
}

/// Fits the case of this `name` to a table, and prints the model file.
pub(crate) fn print(name: &str, table: &Path) -> Outcome {
    let (_, spec) = cases().into_iter().find(|case| case.0 == name).ok_or("no such case")?;
    print!("{}", fit(&spec, ReadOptions::default().read(table)?.table)?.to_json());
    Ok(())
}
