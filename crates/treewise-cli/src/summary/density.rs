//! The summary of a density on components, and the comparison of several densities.

use std::io::{self, Write};

use serde_json::{Value, json};
use treewise::tca::TcaDensity;
use treewise::{Model, ModelFile};

use super::likelihood::{describe_held_out, words};
use super::separation::{self, strongest_columns};
use super::{counted, figure, merged, print_table};

pub(super) fn to_json(density: &TcaDensity) -> Value {
    let own = json!({
        "log_likelihood": density.log_likelihood(),
        "parameters": density.parameters(),
        "aic": density.aic(),
        "bic": density.bic(),
        "parents": density.parents(),
        "experts": density.experts(),
    });
    merged(separation::to_json(density.separation()), own)
}

pub(super) fn describe(
    file: &ModelFile,
    density: &TcaDensity,
    out: &mut dyn Write,
) -> io::Result<()> {
    let model = density.separation();
    writeln!(
        out,
        "{} with {}",
        counted(model.components(), "component"),
        counted(model.forest().edges().len(), "edge")
    )?;
    if model.report().iterations > 0 {
        writeln!(out, "{}", separation::fit_in_words(model))?;
    }
    writeln!(
        out,
        "Log-likelihood {:.2} with {}; AIC {:.2}, BIC {:.2}",
        density.log_likelihood(),
        counted(density.parameters(), "parameter"),
        density.aic(),
        density.bic()
    )?;
    describe_held_out(file, out)?;
    let mut rows = vec![words(["component", "strongest in columns", "parent", "experts"])];
    rows.extend(density.parents().into_iter().zip(density.experts()).enumerate().map(
        |(u, (parent, experts))| {
            let parent = parent.map_or("none".into(), |parent| parent.to_string());
            vec![u.to_string(), strongest_columns(file, model, u), parent, experts.to_string()]
        },
    ));
    print_table(&rows, 2, out)
}

/// One line of a comparison.
pub(crate) struct Rival {
    name: String,
    parameters: usize,
    log_likelihood: f64,
    bic: f64,
    held_out: Option<f64>,
}

impl Rival {
    pub(crate) fn new(name: String, file: &ModelFile) -> Option<Self> {
        let (parameters, log_likelihood, bic) = match file.model() {
            Model::Density(density) => {
                (density.parameters(), density.log_likelihood(), density.bic())
            }
            Model::Mixture(mixture) => {
                let score = mixture.summary().score;
                (score.parameters, score.log_likelihood, score.bic())
            }
            _ => return None,
        };
        Some(Self {
            name,
            parameters,
            log_likelihood,
            bic,
            held_out: file.held_out().map(|scores| scores.log_density),
        })
    }

    /// Higher is better.
    pub(crate) fn merit(&self) -> f64 {
        self.held_out.unwrap_or(-self.bic)
    }

    pub(super) fn to_json(&self) -> Value {
        json!({
            "model": self.name,
            "parameters": self.parameters,
            "log_likelihood": self.log_likelihood,
            "bic": self.bic,
            "holdout_log_density": self.held_out,
        })
    }
}

/// Prints `rivals`, of which the first was chosen.
pub(super) fn compare(rivals: &[Rival], out: &mut dyn Write) -> io::Result<()> {
    let mut rows = vec![words(["model", "parameters", "log-likelihood", "BIC"])];
    rows[0].extend(rivals[0].held_out.map(|_| "held out, a row".into()));
    rows.extend(rivals.iter().map(|own| {
        let cells = [
            own.name.clone(),
            own.parameters.to_string(),
            format!("{:.2}", own.log_likelihood),
            format!("{:.2}", own.bic),
        ];
        cells.into_iter().chain(own.held_out.map(figure)).collect()
    }));
    rows[1].push("chosen".into());
    print_table(&rows, 1, out)
}
