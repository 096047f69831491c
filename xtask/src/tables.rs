//! Tables 1, 3 and 4, as Markdown.

use rayon::prelude::*;
use treewise::Matrix;
use treewise::spectral::{SecondOrder, SecondOrderConfig, SpectralConfig};
use treewise::tca::{
    BuiltinContrast, Entropy, Forest, Ica, IcaConfig, Kgv, Separation, Structure, TcaConfig,
};
use treewise_synthetic::{ClusterProblem, Errors, TreeProblem};

use crate::{Outcome, paper};

pub(crate) const SAMPLES: usize = 1000;
const METHODS: [&str; 5] = ["FastICA", "JADE", "TCA cumulant", "TCA KGV", "TCA KDE"];

pub(crate) fn contrasts() -> [BuiltinContrast; 3] {
    [Entropy::gram_charlier().into(), Kgv::default().into(), Entropy::kde().into()]
}

/// A model from each of [`METHODS`].
fn fit_all(x: &Matrix, structure: Structure) -> Outcome<Vec<Separation>> {
    let ica = [Ica::FastIca, Ica::Jade]
        .map(|algorithm| IcaConfig::default().algorithm(algorithm).fit(x.samples()));
    let tca = contrasts().map(|contrast| {
        TcaConfig::default().structure(structure).contrast(contrast).fit(x.samples())
    });
    Ok(ica.into_iter().chain(tca).collect::<Result<_, _>>()?)
}

/// One row of a table: each replication's errors by method, and the paper's means.
struct Row {
    label: String,
    replications: Vec<Vec<Errors>>,
    paper: [Vec<f64>; 2],
}

impl Row {
    fn new(
        label: String,
        count: u64,
        paper: [&[f64]; 2],
        errors: impl Fn(u64) -> Outcome<Vec<Errors>> + Sync,
    ) -> Outcome<Self> {
        eprintln!("fitting {label}");
        let replications = (0..count).into_par_iter().map(&errors).collect::<Outcome<_>>()?;
        Ok(Self { label, replications, paper: paper.map(<[f64]>::to_vec) })
    }

    fn cell(&self, measure: usize, method: usize, paper: f64) -> String {
        let values = self
            .replications
            .iter()
            .map(|errors| [errors[method].unmixing, errors[method].structure][measure]);
        let count = self.replications.len() as f64;
        let mean = values.clone().sum::<f64>() / count;
        let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
        format!("{mean:.1} ± {:.1} ({paper:.1})", (variance / count).sqrt())
    }
}

fn print(title: &str, (heading, methods): (&str, &[&str]), measures: [&str; 2], rows: &[Row]) {
    for (measure, name) in measures.iter().enumerate() {
        // Where the paper has fewer columns, they are the last ones.
        let first = methods.len() - rows[0].paper[measure].len();
        println!(
            "{title}, {name}: mean ± standard error of {} (paper)\n",
            rows[0].replications.len()
        );
        println!("| {heading} | {} |", methods[first..].join(" | "));
        println!("|{}", " --- |".repeat(1 + methods.len() - first));
        for row in rows {
            let cells: Vec<_> = row.paper[measure]
                .iter()
                .zip(first..)
                .map(|(&paper, method)| row.cell(measure, method, paper))
                .collect();
            println!("| {} | {} |", row.label, cells.join(" | "));
        }
        println!();
    }
}

pub(crate) fn trees(rows: usize, replications: u64) -> Outcome {
    let rows = paper::TREES.iter().take(rows).map(|(sources, unmixing, structure)| {
        Row::new(sources.to_string(), replications, [unmixing, structure], |seed| {
            let problem = TreeProblem::generate(*sources, SAMPLES, seed);
            let (models, edgeless) =
                (fit_all(problem.data(), Structure::Tree)?, Forest::empty(*sources));
            let forests =
                [&edgeless; 2].into_iter().chain(models[2..].iter().map(Separation::forest));
            Ok(models
                .iter()
                .zip(forests)
                .map(|(model, forest)| problem.errors(model.unmixing(), forest))
                .collect())
        })
    });
    print("Table 1", ("Sources", &METHODS), ["e_W", "e_T"], &rows.collect::<Outcome<Vec<_>>>()?);
    Ok(())
}

pub(crate) fn clusters(rows: usize, replications: u64) -> Outcome {
    let rows = paper::CLUSTERS.iter().take(rows).map(|(sizes, unmixing, structure)| {
        Row::new(
            sizes.iter().map(usize::to_string).collect(),
            replications,
            [unmixing, structure],
            |seed| {
                let problem = ClusterProblem::generate(sizes, SAMPLES, seed);
                let models = fit_all(problem.data(), Structure::Clusters)?;
                Ok(models
                    .iter()
                    .map(|model| problem.errors(model.unmixing(), model.forest()))
                    .collect())
            },
        )
    });
    print("Table 3", ("Clusters", &METHODS), ["e_W", "e_C"], &rows.collect::<Outcome<Vec<_>>>()?);
    Ok(())
}

pub(crate) fn series(rows: usize, replications: u64) -> Outcome {
    let errors = |sizes, seed| {
        let problem = ClusterProblem::stationary(sizes, SAMPLES, seed);
        let x = problem.data().samples();
        let plain = [SecondOrder::Pham, SecondOrder::Sobi, SecondOrder::Tdsep]
            .map(|method| SecondOrderConfig::default().method(method).fit(x));
        let models = plain.into_iter().chain([SpectralConfig::default().fit(x)]);
        models
            .map(|model| Ok(model.map(|model| problem.errors(model.unmixing(), model.forest()))?))
            .collect()
    };
    let rows = paper::SERIES.iter().take(rows).map(|(sizes, unmixing, structure)| {
        Row::new(
            sizes.iter().map(usize::to_string).collect(),
            replications,
            [unmixing, structure],
            |seed| errors(sizes, seed),
        )
    });
    let methods = ["Pham", "SOBI", "TDSEP", "TCA spectral"];
    print("Table 4", ("Clusters", &methods), ["e_W", "e_C"], &rows.collect::<Outcome<Vec<_>>>()?);
    Ok(())
}
