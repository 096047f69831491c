//! A model's summary, for a person or as JSON.

use std::io::{self, Write};

use serde_json::json;
use treewise::tca::Separation;
use treewise::{Matrix, Model, ModelFile};

use crate::failure::Failure;

pub(crate) fn separation(file: &ModelFile) -> Result<&Separation, Failure> {
    match file.model() {
        Model::Separation(model) => Ok(model),
        _ => Err(Failure::Data(
            "the model is no separation; fit one with `treewise separate`".into(),
        )),
    }
}

pub(crate) fn print(file: &ModelFile, as_json: bool, out: &mut dyn Write) -> Result<(), Failure> {
    let model = separation(file)?;
    Ok(if as_json {
        writeln!(out, "{}", to_json(file, model))
    } else {
        describe(file, model, out)
    }?)
}

fn to_json(file: &ModelFile, model: &Separation) -> serde_json::Value {
    let rows =
        |matrix: &Matrix| (0..matrix.rows()).map(|i| matrix.row(i).to_vec()).collect::<Vec<_>>();
    let report = model.report();
    json!({
        "description": file.description(),
        "stop": report.stop.to_string(),
        "iterations": report.iterations,
        "objective": report.trace.last(),
        "starts": report.starts,
        "agreeing_starts": report.agreeing_starts,
        "warnings": file.warnings(),
        "columns": file.columns(),
        "rank": model.rank(),
        "mean": model.mean(),
        "unmixing": rows(model.unmixing()),
        "mixing": rows(model.mixing()),
        "variance_shares": model.variance_shares(),
        "edges": model.forest().edges(),
        "edge_strengths": model.edge_strengths(),
        "groups": model.groups(),
    })
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The names of the columns in which component `u` is strongest, relative to the other components.
fn strongest_columns(file: &ModelFile, model: &Separation, u: usize) -> String {
    let share = |j: usize| {
        let weights = model.mixing().row(j);
        weights[u].powi(2) / weights.iter().map(|weight| weight * weight).sum::<f64>()
    };
    let mut shares: Vec<(usize, f64)> =
        (0..file.columns().len()).map(|j| (j, share(j))).filter(|column| column.1 > 0.0).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let names =
        shares.iter().take(3).map(|&(j, _)| file.columns()[j].replace(char::is_control, " "));
    names.collect::<Vec<_>>().join(", ")
}

fn describe(file: &ModelFile, model: &Separation, out: &mut dyn Write) -> io::Result<()> {
    let (report, groups) = (model.report(), model.groups());
    let group_count = groups.iter().max().map_or(0, |last| last + 1);
    writeln!(out, "{}", file.description())?;
    writeln!(
        out,
        "{} in {}, from {} of rank {}",
        counted(model.components(), "component"),
        counted(group_count, "group"),
        counted(file.columns().len(), "column"),
        model.rank()
    )?;
    write!(out, "Stop: {} after {}", report.stop, counted(report.iterations, "iteration"))?;
    if report.starts > 1 {
        write!(out, "; {} of {} starts agreed", report.agreeing_starts, report.starts)?;
    }

    writeln!(out, "\n\ngroup  component  variance  strongest in columns")?;
    for group in 0..group_count {
        for (k, u) in (0..groups.len()).filter(|&u| groups[u] == group).enumerate() {
            let (label, share) = (
                if k == 0 { group.to_string() } else { String::new() },
                100.0 * model.variance_shares()[u],
            );
            writeln!(
                out,
                "{label:>5}  {u:>9}  {share:>7.1}%  {}",
                strongest_columns(file, model, u)
            )?;
        }
    }

    let mut edges: Vec<_> = model.forest().edges().iter().zip(model.edge_strengths()).collect();
    if edges.is_empty() {
        return writeln!(
            out,
            "\nNo edges: no dependence between components stands out from chance."
        );
    }
    edges.sort_by(|a, b| b.1.total_cmp(&a.1));
    writeln!(out, "\n     edge  mutual information (nats)")?;
    for (&(u, v), strength) in edges {
        let between = if groups[u] == groups[v] { "" } else { "  between groups" };
        writeln!(out, "{u:>3} - {v:>3}  {strength:.3}{between}")?;
    }
    Ok(())
}
