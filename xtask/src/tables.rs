//! Tables 1, 3 and 4: the errors of separation.

use std::path::Path;

use treewise::Matrix;
use treewise::spectral::{SecondOrder, SecondOrderConfig, SpectralConfig};
use treewise::tca::{
    BuiltinContrast, Entropy, Ica, IcaConfig, Kgv, Separation, Structure, TcaConfig,
};
use treewise_synthetic::{ClusterProblem, Errors, TreeProblem};

use crate::results::{Row, print};
use crate::{Outcome, paper};

pub(crate) const SAMPLES: usize = 1000;
const METHODS: [&str; 6] =
    ["FastICA", "JADE", "TCA cumulant", "TCA KGV", "TCA KDE", "TCA KDE, refined"];

pub(crate) fn contrasts() -> [BuiltinContrast; 3] {
    [Entropy::gram_charlier().into(), Kgv::default().into(), Entropy::kde().into()]
}

/// A model from each of [`METHODS`].
fn fit_all(x: &Matrix, structure: Structure) -> Outcome<Vec<Separation>> {
    let ica = [Ica::FastIca, Ica::Jade]
        .map(|algorithm| IcaConfig::default().algorithm(algorithm).fit(x.samples()));
    let config = TcaConfig::default().structure(structure);
    let tca = contrasts()
        .map(|contrast| config.clone().contrast(contrast).refine(false).fit(x.samples()));
    Ok(ica.into_iter().chain(tca).chain([config.fit(x.samples())]).collect::<Result<_, _>>()?)
}

fn by_measure(models: &[Separation], errors: impl Fn(&Separation) -> Errors) -> [Vec<f64>; 2] {
    let each = models.iter().map(errors).map(|errors| (errors.unmixing, errors.structure));
    each.unzip::<_, _, Vec<_>, Vec<_>>().into()
}

fn label(sizes: &[usize]) -> String {
    sizes.iter().map(usize::to_string).collect()
}

pub(crate) fn trees(rows: usize, replications: u64, plots: &Path) -> Outcome {
    let rows = paper::TREES.iter().take(rows).map(|(sources, unmixing, structure)| {
        Row::new(sources.to_string(), replications, [unmixing, structure], |seed| {
            let problem = TreeProblem::generate(*sources, SAMPLES, seed);
            let models = fit_all(problem.data(), Structure::Tree)?;
            // Plain ICA is scored without a tree, as in the paper.
            let edgeless = treewise::tca::Forest::empty(*sources);
            let [plain, _] =
                by_measure(&models[..2], |model| problem.errors(model.unmixing(), &edgeless));
            let [unmixing, structure] =
                by_measure(&models[2..], |model| problem.errors(model.unmixing(), model.forest()));
            Ok([[plain, unmixing].concat(), structure])
        })
    });
    let measures = [("e_W", &METHODS[..]), ("e_T", &METHODS[2..])];
    print(1, plots, "Sources", measures, 1, &rows.collect::<Outcome<Vec<_>>>()?)
}

pub(crate) fn clusters(rows: usize, replications: u64, plots: &Path) -> Outcome {
    let rows = paper::CLUSTERS.iter().take(rows).map(|(sizes, unmixing, structure)| {
        Row::new(label(sizes), replications, [unmixing, structure], |seed| {
            let problem = ClusterProblem::generate(sizes, SAMPLES, seed);
            let models = fit_all(problem.data(), Structure::Clusters)?;
            Ok(by_measure(&models, |model| problem.errors(model.unmixing(), model.forest())))
        })
    });
    let measures = [("e_W", &METHODS[..]), ("e_C", &METHODS[..])];
    print(3, plots, "Clusters", measures, 1, &rows.collect::<Outcome<Vec<_>>>()?)
}

pub(crate) fn series(rows: usize, replications: u64, plots: &Path) -> Outcome {
    let rows = paper::SERIES.iter().take(rows).map(|(sizes, unmixing, structure)| {
        Row::new(label(sizes), replications, [unmixing, structure], |seed| {
            let problem = ClusterProblem::stationary(sizes, SAMPLES, seed);
            let x = problem.data().samples();
            let plain = [SecondOrder::Pham, SecondOrder::Sobi, SecondOrder::Tdsep]
                .map(|method| SecondOrderConfig::default().method(method).fit(x));
            let models = plain.into_iter().chain([SpectralConfig::default().fit(x)]);
            let models = models.collect::<Result<Vec<_>, _>>()?;
            Ok(by_measure(&models, |model| problem.errors(model.unmixing(), model.forest())))
        })
    });
    let methods = &["Pham", "SOBI", "TDSEP", "TCA spectral"][..];
    let measures = [("e_W", methods), ("e_C", methods)];
    print(4, plots, "Clusters", measures, 1, &rows.collect::<Outcome<Vec<_>>>()?)
}
