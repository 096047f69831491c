//! The summary of a table's density.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_joint::{ColumnSummary, Family, TableDensity};
use treewise_prepare::Design;

use super::answers::describe_held_out;
use super::density::describe_likelihood;
use super::format::{counted, figure, merged, print_table, printable, report_as_json, words};
use super::separation::{self, strongest_columns};
use crate::model::ModelFile;

/// The parents that a line names.
const SHOWN_PARENTS: usize = 4;

pub(super) fn to_json(file: &ModelFile, model: &TableDensity) -> Value {
    let components = || model.components().iter();
    let of_components = model.separation().map_or(json!({}), |(columns, separation)| {
        let of_graph = json!({
            "component_columns": Vec::from_iter(columns.iter().map(|&j| &file.columns()[j])),
            "parents": Vec::from_iter(components().map(|component| component.parents.first())),
            "all_parents": Vec::from_iter(components().map(|component| &component.parents)),
            "experts": Vec::from_iter(components().map(|component| component.experts)),
        });
        merged(separation::to_json(separation), of_graph)
    });
    let of_density = json!({
        "log_likelihood": model.log_likelihood(),
        "parameters": model.parameters(),
        "aic": model.aic(),
        "bic": model.bic(),
        "shares_loudness": false,
        "graphs": model.graphs(),
        "column_models": model.columns(),
    });
    merged(merged(of_components, report_as_json(model.report())), of_density)
}

fn family(design: &Design, j: usize, column: &ColumnSummary) -> String {
    let mut parts = vec![match column.family {
        Family::Constant => "constant".into(),
        Family::Categories => counted(design.classes_of(j).len(), "level"),
        Family::List => return counted(column.piles.len(), "value"),
        _ if design.is_coded(j) => "dates".into(),
        _ => column.step.map_or("numbers".into(), |step| {
            format!("steps of {}", figure(step).parse().unwrap_or(step))
        }),
    }];
    let counts = [(column.piles.len(), "pile"), (column.heaps, "heap")];
    parts.extend(
        counts
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, what)| counted(count, what)),
    );
    parts.join(", ")
}

fn listed(parents: &[usize], name: impl Fn(usize) -> String) -> String {
    let shown =
        Vec::from_iter(parents.iter().take(SHOWN_PARENTS).map(|&parent| name(parent))).join(", ");
    match parents.len() {
        0 => "none".into(),
        count if count > SHOWN_PARENTS => format!("{shown} and {} more", count - SHOWN_PARENTS),
        _ => shown,
    }
}

fn describe_components(file: &ModelFile, model: &TableDensity, out: &mut dyn Write) -> fmt::Result {
    let (Some(numbers), Some((_, separation))) = (file.of_numbers(), model.separation()) else {
        return Ok(());
    };
    let mixed = model.components().iter().enumerate().filter(|(_, component)| component.is_mixed);
    let mut rows = vec![words(["component", "strongest in columns", "parents", "experts"])];
    rows.extend(mixed.map(|(u, component)| {
        let parents = listed(&component.parents, |parent| parent.to_string());
        vec![
            u.to_string(),
            strongest_columns(&numbers, separation, u),
            parents,
            component.experts.to_string(),
        ]
    }));
    if rows.len() > 1 { print_table(&rows, 3, out) } else { Ok(()) }
}

pub(super) fn describe(file: &ModelFile, model: &TableDensity, out: &mut dyn Write) -> fmt::Result {
    let (columns, design, name) =
        (model.columns(), file.design(), |j: usize| printable(&file.columns()[j]));
    let mixed = columns.iter().filter(|column| column.family == Family::Mixed).count();
    let mut facts = vec![counted(columns.len(), "column")];
    facts.extend((mixed > 0).then(|| format!("{mixed} mixed into components")));
    facts.extend(
        (model.graphs() > 1)
            .then(|| format!("the mean of {} graphs, of which the best is shown", model.graphs())),
    );
    writeln!(out, "{}", facts.join("; "))?;
    describe_likelihood(
        [model.log_likelihood(), model.aic(), model.bic()],
        model.parameters(),
        out,
    )?;
    describe_held_out(file, out)?;
    describe_components(file, model, out)?;
    let mut rows = vec![words(["column", "taken as", "parents", "experts"])];
    rows.extend(
        columns.iter().enumerate().filter(|(_, column)| column.family != Family::Mixed).map(
            |(j, column)| {
                let experts =
                    if column.experts > 0 { column.experts.to_string() } else { String::new() };
                vec![name(j), family(&design, j, column), listed(&column.parents, name), experts]
            },
        ),
    );
    if rows.len() > 1 { print_table(&rows, 3, out) } else { Ok(()) }
}
