//! The summary of a separation.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_tca::{Refinement, Separation};

use super::answers::describe_held_out;
use super::format::{counted, merged, printable, report_as_json, report_in_words, rows_of};
use crate::model::ModelFile;

pub(super) fn to_json(model: &Separation) -> Value {
    let mut object = json!({
        "rank": model.rank(),
        "mean": model.mean(),
        "unmixing": rows_of(model.unmixing()),
        "mixing": rows_of(model.mixing()),
        "variance_shares": model.variance_shares(),
        "edges": model.forest().edges(),
        "edge_strengths": model.edge_strengths(),
        "groups": model.groups(),
        "refinement": model.refinement(),
    });
    if let Some(stability) = model.stability() {
        object["stability"] = json!({"components": stability.components, "edges": stability.edges});
    }
    merged(report_as_json(model.report()), object)
}

pub(super) fn fit_in_words(model: &Separation) -> String {
    let refinement = match model.refinement() {
        Refinement::Kept => "; refined by likelihood",
        Refinement::Rejected => "; held-out rows spoke against refining",
        _ => "",
    };
    report_in_words(model.report()) + refinement
}

/// The names of the columns in which component `u` is strongest, relative to the other components.
pub(super) fn strongest_columns(file: &ModelFile, model: &Separation, u: usize) -> String {
    let share = |j: usize| {
        let weights = model.mixing().row(j);
        weights[u].powi(2) / weights.iter().map(|weight| weight * weight).sum::<f64>()
    };
    let mut shares: Vec<(usize, f64)> =
        (0..file.columns().len()).map(|j| (j, share(j))).filter(|column| column.1 > 0.0).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    let names = shares.iter().take(3).map(|&(j, _)| printable(&file.columns()[j]));
    names.collect::<Vec<_>>().join(", ")
}

/// The numbers of the highest `scores`, each with its score.
fn ranked(scores: &[f64]) -> String {
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let best = order.iter().take(5).map(|&k| format!("{k} ({:.2})", scores[k]));
    best.collect::<Vec<_>>().join(", ")
}

pub(super) fn describe(file: &ModelFile, model: &Separation, out: &mut dyn Write) -> fmt::Result {
    let (stability, groups) = (model.stability(), model.groups());
    let (heading, cell) =
        (stability.map_or("", |_| "  stability"), |score: f64| format!("  {score:>9.2}"));
    let members = model.members();
    writeln!(
        out,
        "{} in {}, from {} of rank {}",
        counted(model.components(), "component"),
        counted(members.len(), "group"),
        counted(file.columns().len(), "column"),
        model.rank()
    )?;
    writeln!(out, "{}", fit_in_words(model))?;
    describe_held_out(file, out)?;
    if let Some((columns, likeness)) = file.reference() {
        writeln!(out, "\nMost like {}, by correlation:", printable(&columns.join(", ")))?;
        writeln!(out, "  components {}", ranked(&likeness.components))?;
        writeln!(out, "  groups     {}", ranked(&likeness.groups))?;
    }

    writeln!(out, "\ngroup  component  variance{heading}  strongest in columns")?;
    for (group, components) in members.iter().enumerate() {
        for (k, &u) in components.iter().enumerate() {
            let (label, share) = (
                if k == 0 { group.to_string() } else { String::new() },
                100.0 * model.variance_shares()[u],
            );
            writeln!(
                out,
                "{label:>5}  {u:>9}  {share:>7.1}%{}  {}",
                stability.map_or(String::new(), |scores| cell(scores.components[u])),
                strongest_columns(file, model, u)
            )?;
        }
    }

    let mut edges: Vec<_> =
        model.forest().edges().iter().zip(model.edge_strengths()).enumerate().collect();
    if edges.is_empty() {
        return writeln!(
            out,
            "\nNo edges: no dependence between components stands out from chance."
        );
    }
    edges.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
    writeln!(out, "\n     edge{heading}  mutual information (nats)")?;
    for (at, (&(u, v), strength)) in edges {
        let score = stability.map_or(String::new(), |scores| cell(scores.edges[at]));
        let between = if groups[u] == groups[v] { "" } else { "  between groups" };
        writeln!(out, "{u:>3} - {v:>3}{score}  {strength:.3}{between}")?;
    }
    Ok(())
}
