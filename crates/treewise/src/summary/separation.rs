//! The summary of a separation.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_core::internal::SortByNumber;
use treewise_tca::{Refinement, Separation};

use super::answers::describe_held_out;
use super::findings::{describe_bad_data, describe_kinds};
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
        "group_confidence": model.group_confidence(),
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
    shares.sort_falling(|entry| entry.1);
    let names = shares.iter().take(3).map(|&(j, _)| printable(&file.columns()[j]));
    names.collect::<Vec<_>>().join(", ")
}

/// The numbers of the highest `scores`, each with its score.
fn ranked(scores: &[f64]) -> String {
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_falling(|&k| scores[k]);
    let best = order.iter().take(5).map(|&k| format!("{k} ({:.2})", scores[k]));
    best.collect::<Vec<_>>().join(", ")
}

pub(super) fn describe(file: &ModelFile, model: &Separation, out: &mut dyn Write) -> fmt::Result {
    describe_fit(file, model, out)?;
    describe_held_out(file, out)?;
    describe_bad_data(file, out)?;
    describe_likeness(file, out)?;
    describe_kinds(file.kinds(), out)?;
    describe_components(file, model, None, out)
}

pub(super) fn describe_fit(
    file: &ModelFile,
    model: &Separation,
    out: &mut dyn Write,
) -> fmt::Result {
    writeln!(
        out,
        "{} in {}, from {} of rank {}",
        counted(model.components(), "component"),
        counted(model.members().len(), "group"),
        counted(file.columns().len(), "column"),
        model.rank()
    )?;
    writeln!(out, "{}", fit_in_words(model))
}

pub(super) fn describe_likeness(file: &ModelFile, out: &mut dyn Write) -> fmt::Result {
    if let Some((columns, likeness)) = file.reference() {
        writeln!(out, "\nMost like {}, by correlation:", printable(&columns.join(", ")))?;
        writeln!(out, "  components {}", ranked(&likeness.components))?;
        writeln!(out, "  groups     {}", ranked(&likeness.groups))?;
    }
    Ok(())
}

/// The groups and the edges. A later state's components have a `resemblance` to those of state 0.
pub(super) fn describe_components(
    file: &ModelFile,
    model: &Separation,
    resemblance: Option<&[f64]>,
    out: &mut dyn Write,
) -> fmt::Result {
    let (stability, groups, confidence) =
        (model.stability(), model.groups(), model.group_confidence());
    let (heading, cell) =
        (stability.map_or("", |_| "  stability"), |score: f64| format!("  {score:>9.2}"));
    let (sure, like) =
        (confidence.map_or("", |_| "  sure"), resemblance.map_or("", |_| "  like in 0"));
    writeln!(out, "\ngroup{sure}  component  variance{heading}{like}  strongest in columns")?;
    for (group, components) in model.members().iter().enumerate() {
        let mut label = format!("{group:>5}");
        label.extend(confidence.map(|scores| format!("  {:.2}", scores[group])));
        for &u in components {
            let scores =
                [stability.map(|scores| scores.components[u]), resemblance.map(|scores| scores[u])];
            writeln!(
                out,
                "{label}  {u:>9}  {:>7.1}%{}  {}",
                100.0 * model.variance_shares()[u],
                String::from_iter(scores.into_iter().flatten().map(cell)),
                strongest_columns(file, model, u)
            )?;
            label = " ".repeat(label.len());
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
    edges.sort_falling(|edge| edge.1.1);
    writeln!(out, "\n     edge{heading}  mutual information (nats)")?;
    for (at, (&(u, v), strength)) in edges {
        let score = stability.map_or(String::new(), |scores| cell(scores.edges[at]));
        let between = if groups[u] == groups[v] { "" } else { "  between groups" };
        writeln!(out, "{u:>3} - {v:>3}{score}  {strength:.3}{between}")?;
    }
    Ok(())
}
