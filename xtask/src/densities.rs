//! Table 2: how far each model's held-out log-likelihood falls below the truth's.

use std::path::Path;

use treewise::Samples;
use treewise::hme::MixtureConfig;
use treewise::tca::{DensityConfig, DensityModel, Structure, TcaConfig};
use treewise_synthetic::DensityProblem;

use crate::results::{Row, print};
use crate::tables::{SAMPLES, contrasts};
use crate::{Outcome, paper};

const MODELS: [&str; 8] =
    ["Gaussian", "Independent", "Chow-Liu", "ICA", "Mixture", "TCA cumulant", "TCA KGV", "TCA KDE"];
const TEST_SAMPLES: usize = 5000;

/// The deficit of each of [`MODELS`], in nats a row.
fn deficits(problem: &DensityProblem) -> Outcome<Vec<f64>> {
    let columns = problem.data().columns();
    let (training, test) = problem.data().as_slice().split_at(SAMPLES * columns);
    let training = Samples::row_major(training, SAMPLES, columns)?;
    let test = Samples::row_major(test, TEST_SAMPLES, columns)?;
    let mixture = |config: MixtureConfig| config.fit(training)?.log_density(test);
    let on_components = |config: DensityConfig| config.fit(training)?.log_density(test);
    let mut logs = vec![mixture(MixtureConfig::default().components(1))?];
    for model in [DensityModel::Independent, DensityModel::ChowLiu, DensityModel::Ica] {
        logs.push(on_components(DensityConfig::default().model(model))?);
    }
    logs.push(mixture(MixtureConfig::default())?);
    for contrast in contrasts() {
        let tca = TcaConfig::default().structure(Structure::Tree).contrast(contrast);
        logs.push(on_components(tca.into())?);
    }
    let mean = |logs: &[f64]| logs.iter().sum::<f64>() / TEST_SAMPLES as f64;
    Ok(logs.iter().map(|logs| mean(&problem.log_density()[SAMPLES..]) - mean(logs)).collect())
}

pub(crate) fn table(rows: usize, replications: u64, plots: &Path) -> Outcome {
    let rows = paper::DENSITIES.iter().take(rows).map(|&(sources, treewidth, ref paper)| {
        Row::new(format!("{sources}, {treewidth}"), replications, [paper], |seed| {
            let samples = SAMPLES + TEST_SAMPLES;
            Ok([deficits(&DensityProblem::generate(sources, treewidth, samples, seed))?])
        })
    });
    let rows = rows.collect::<Outcome<Vec<_>>>()?;
    print(2, plots, "Sources, treewidth", [("nats a row below the truth", &MODELS)], 2, &rows)
}
