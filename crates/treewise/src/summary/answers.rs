//! The summaries of scores and of a cleaning.

use std::fmt::{self, Write};

use serde_json::{Value, json};

use super::format::{counted, figure, percent, print_table, printable, words};
use crate::model::{ModelFile, Scores};

/// The scores as a JSON object.
pub fn scores_as_json(scores: &Scores) -> Value {
    let mut all = json!({"rows": scores.rows, "log_density": scores.log_density});
    match (&scores.rmse[..], scores.accuracy) {
        (_, Some(accuracy)) => all["accuracy"] = json!(accuracy),
        ([], _) => {}
        ([rmse], _) => all["rmse"] = json!(rmse),
        (each, _) => all["rmse"] = json!(each),
    }
    all
}

/// The scores of the model in `file`, as a line of text.
pub fn scores_in_words(file: &ModelFile, scores: &Scores) -> String {
    let mut parts = vec![format!("mean log density {}", figure(scores.log_density))];
    for (rmse, target) in scores.rmse.iter().zip(file.design().targets()) {
        let of = if scores.rmse.len() > 1 {
            format!(" of {}", printable(&target))
        } else {
            String::new()
        };
        parts.push(format!("RMSE{of} {}", figure(*rmse)));
    }
    parts.extend(scores.accuracy.map(|accuracy| format!("accuracy {}", percent(accuracy))));
    format!("{}: {}", counted(scores.rows, "row"), parts.join(", "))
}

pub(super) fn describe_held_out(file: &ModelFile, out: &mut dyn Write) -> fmt::Result {
    let line = |scores| writeln!(out, "Held out {}", scores_in_words(file, scores));
    file.held_out().map_or(Ok(()), line)
}

/// Which `components` a cleaning removed, and the `changes` of the model's columns, largest first.
pub fn describe_removal(file: &ModelFile, components: &[usize], changes: &[f64]) -> String {
    let listed: Vec<_> = components.iter().map(usize::to_string).collect();
    let plural = if listed.len() > 1 { "s" } else { "" };
    let noun = if file.model().room().is_some() { "source" } else { "component" };
    let mut text = format!(
        "Removed {noun}{plural} {}. Each change is a share of the column's deviation.\n",
        listed.join(", ")
    );
    let mut changes: Vec<_> = file.columns().iter().zip(changes).collect();
    changes.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let mut rows = vec![words(["column", "change"])];
    rows.extend(changes.into_iter().map(|(name, &change)| vec![name.clone(), percent(change)]));
    print_table(&rows, 1, &mut text).expect("a string takes any text");
    text
}
