//! The summary of a density on components, and the comparison of several densities.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_tca::TcaDensity;

use super::answers::describe_held_out;
use super::format::{counted, figure, merged, print_table, words};
use super::separation::{self, strongest_columns};
use crate::model::{Candidate, ModelFile};
use crate::spec::Choice;

pub(super) fn to_json(density: &TcaDensity) -> Value {
    let of_density = json!({
        "log_likelihood": density.log_likelihood(),
        "parameters": density.parameters(),
        "aic": density.aic(),
        "bic": density.bic(),
        "shares_loudness": density.shares_loudness(),
        "parents": density.parents(),
        "experts": density.experts(),
    });
    merged(separation::to_json(density.separation()), of_density)
}

pub(super) fn describe_likelihood(
    [total, aic, bic]: [f64; 3],
    parameters: usize,
    out: &mut dyn Write,
) -> fmt::Result {
    let parameters = counted(parameters, "parameter");
    writeln!(out, "Log-likelihood {total:.2} with {parameters}; AIC {aic:.2}, BIC {bic:.2}")
}

pub(super) fn describe(file: &ModelFile, density: &TcaDensity, out: &mut dyn Write) -> fmt::Result {
    let model = density.separation();
    let ties = match density.shares_loudness() {
        true => "shared loudness".into(),
        false => counted(model.forest().edges().len(), "edge"),
    };
    writeln!(out, "{} with {ties}", counted(model.components(), "component"))?;
    if model.report().iterations > 0 {
        writeln!(out, "{}", separation::fit_in_words(model))?;
    }
    describe_likelihood(
        [density.log_likelihood(), density.aic(), density.bic()],
        density.parameters(),
        out,
    )?;
    describe_held_out(file, out)?;
    let mut rows = vec![words(["component", "strongest in columns", "parent", "experts"])];
    rows.extend(density.parents().into_iter().zip(density.experts()).enumerate().map(
        |(u, (parent, experts))| {
            let parent = parent.map_or("none".into(), |parent| parent.to_string());
            vec![u.to_string(), strongest_columns(file, model, u), parent, experts.to_string()]
        },
    ));
    if density.shares_loudness() {
        rows.iter_mut().for_each(|row| row.truncate(2));
    }
    print_table(&rows, 2, out)
}

/// Prints the `candidates` of any comparison, of which the first was chosen.
pub(super) fn describe_comparison(candidates: &[Candidate], out: &mut dyn Write) -> fmt::Result {
    let Some(chosen) = candidates.first() else { return Ok(()) };
    let mut rows = vec![words(["model", "parameters", "log-likelihood", "BIC"])];
    rows[0].extend(chosen.holdout_log_density.map(|_| "held out, a row".into()));
    rows.extend(candidates.iter().map(|candidate| {
        let cells = [
            candidate.model.name().into(),
            candidate.parameters.to_string(),
            format!("{:.2}", candidate.log_likelihood),
            format!("{:.2}", candidate.bic),
        ];
        cells.into_iter().chain(candidate.holdout_log_density.map(figure)).collect()
    }));
    rows[1].push("chosen".into());
    print_table(&rows, 1, out)
}
