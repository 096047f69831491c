//! A model's summary, for a person or as JSON.

mod density;
mod likelihood;
mod markov;
mod separation;

use std::io::{self, Write};

use serde_json::{Value, json};
use treewise::prepare::{Change, Difference};
use treewise::{FitReport, Matrix, Model, ModelFile, Scores};

pub(crate) use self::density::Rival;

/// Prints the summary of `file`, and any `rivals` that it was chosen from.
pub(crate) fn print(
    file: &ModelFile,
    rivals: &[Rival],
    as_json: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    if as_json {
        let mut all = to_json(file);
        if !rivals.is_empty() {
            all["comparison"] = rivals.iter().map(Rival::to_json).collect();
        }
        return writeln!(out, "{all}");
    }
    let changes = match file.difference().map(Difference::change) {
        Some(Change::Log) => " of log differences",
        Some(_) => " of differences",
        None => "",
    };
    writeln!(out, "{}{changes}", printable(file.description()))?;
    match file.model() {
        Model::Separation(model) => separation::describe(file, model, out),
        Model::Density(model) => density::describe(file, model, out),
        Model::Mixture(mixture) => likelihood::describe_mixture(file, mixture, out),
        Model::Experts { model, .. } => likelihood::describe_experts(file, model, out),
        Model::Markov { model, .. } => likelihood::describe_experts(file, model.tree(), out)
            .and_then(|()| markov::describe(model, out)),
        _ => Ok(()),
    }?;
    if rivals.is_empty() { Ok(()) } else { density::compare(rivals, out) }
}

fn to_json(file: &ModelFile) -> Value {
    let own = match file.model() {
        Model::Separation(model) => separation::to_json(model),
        Model::Density(model) => density::to_json(model),
        Model::Mixture(mixture) => likelihood::mixture_as_json(mixture),
        Model::Experts { design, model } => likelihood::experts_as_json(file, design, model),
        Model::Markov { design, model } => {
            merged(likelihood::experts_as_json(file, design, model.tree()), markov::to_json(model))
        }
        _ => json!({}),
    };
    let mut all = merged(
        own,
        json!({"description": file.description(), "warnings": file.warnings(), "columns": file.columns()}),
    );
    if let Some(difference) = file.difference() {
        all["difference"] = json!(difference.change());
    }
    if let Some(rate) = file.rate() {
        all = merged(all, json!({"rate": rate, "high_pass": file.high_pass()}));
    }
    if let Some((columns, likeness)) = file.reference() {
        let scores = json!({
            "reference": columns,
            "reference_scores": likeness.components,
            "group_reference_scores": likeness.groups,
        });
        all = merged(all, scores);
    }
    if let Some(scores) = file.held_out() {
        all["holdout"] = scores_as_json(scores);
    }
    all
}

fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

fn report_as_json<W>(report: &FitReport<W>) -> Value {
    json!({
        "stop": report.stop.to_string(),
        "iterations": report.iterations,
        "objective": report.trace.last(),
        "starts": report.starts,
        "agreeing_starts": report.agreeing_starts,
    })
}

fn report_in_words<W>(report: &FitReport<W>) -> String {
    let stop = format!("Stop: {} after {}", report.stop, counted(report.iterations, "iteration"));
    match report.starts {
        0 | 1 => stop,
        starts => format!("{stop}; {} of {starts} starts agreed", report.agreeing_starts),
    }
}

pub(crate) fn scores_as_json(scores: &Scores) -> Value {
    let mut all = json!({"rows": scores.rows, "log_density": scores.log_density});
    match (&scores.rmse[..], scores.accuracy) {
        (_, Some(accuracy)) => all["accuracy"] = json!(accuracy),
        ([], _) => {}
        ([rmse], _) => all["rmse"] = json!(rmse),
        (each, _) => all["rmse"] = json!(each),
    }
    all
}

pub(crate) fn scores_in_words(file: &ModelFile, scores: &Scores) -> String {
    let mut parts = vec![format!("mean log density {}", figure(scores.log_density))];
    for (rmse, target) in scores.rmse.iter().zip(file.design().targets()) {
        let of = if scores.rmse.len() > 1 {
            format!(" of {}", printable(&target))
        } else {
            String::new()
        };
        parts.push(format!("RMSE{of} {}", figure(*rmse)));
    }
    parts.extend(scores.accuracy.map(|accuracy| format!("accuracy {:.1}%", 100.0 * accuracy)));
    format!("{}: {}", counted(scores.rows, "row"), parts.join(", "))
}

fn rows_of(matrix: &Matrix) -> Vec<&[f64]> {
    (0..matrix.rows()).map(|i| matrix.row(i)).collect()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A name that cannot drive the terminal.
fn printable(name: &str) -> String {
    name.replace(char::is_control, " ")
}

/// A number to five significant digits.
fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e7 => format!("{value:.*}", (4.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.4e}"),
    }
}

/// Prints a blank line and a table. Its first `words` columns are set left, and the others right.
pub(crate) fn print_table(
    rows: &[Vec<String>],
    words: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let width = |j: usize| rows.iter().filter_map(|row| Some(row.get(j)?.chars().count())).max();
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(200)).collect();
    writeln!(out)?;
    for row in rows {
        let cell = |(j, (cell, &width)): (usize, (&String, &usize))| match printable(cell) {
            cell if j < words => format!("{cell:<width$}"),
            cell => format!("{cell:>width$}"),
        };
        let cells: Vec<String> = row.iter().zip(&widths).enumerate().map(cell).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}
