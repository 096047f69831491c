//! The summaries of scores and of a cleaning.

use std::fmt::{self, Write};

use serde_json::{Value, json};

use treewise_core::internal::SortByNumber;

use super::format::{counted, figure, listed, percent, print_table, printable, words};
use crate::model::{BandLoss, ModelFile, Scores};

/// The scores as a JSON object.
pub fn scores_as_json(scores: &Scores) -> Value {
    let mut all = json!({"rows": scores.rows, "log_density": scores.log_density});
    match &scores.rmse[..] {
        [] => {}
        [rmse] => all["rmse"] = json!(rmse),
        each => all["rmse"] = json!(each),
    }
    scores.accuracy.inspect(|accuracy| all["accuracy"] = json!(accuracy));
    all
}

/// The scores of the model in `file`, as a line of text.
pub fn scores_in_words(file: &ModelFile, scores: &Scores) -> String {
    let mut parts = vec![format!("mean log density {}", figure(scores.log_density))];
    let targets = file.design().targets();
    for (rmse, target) in scores.rmse.iter().zip(file.model().measured_targets()) {
        let of = if targets.len() > 1 {
            format!(" of {}", printable(&targets[target]))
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
    let noun = if file.model().room().is_some() { "source" } else { "component" };
    let removed = listed(noun, components);
    let mut text =
        format!("Removed {removed}. Each change is a share of the column's deviation.\n");
    let mut changes: Vec<_> = file.columns().iter().zip(changes).collect();
    changes.sort_falling(|&(_, change)| *change);
    let mut rows = vec![words(["column", "change"])];
    rows.extend(changes.into_iter().map(|(name, &change)| vec![name.clone(), percent(change)]));
    print_table(&rows, 1, &mut text).expect("a string takes any text");
    text
}

/// The power that each of the `bands` lost: over all the model's columns, and in the one that lost most.
pub fn describe_losses(file: &ModelFile, bands: &[BandLoss]) -> String {
    let (mut rows, mut text) =
        (vec![words(["band", "power lost", "at most", "in"])], String::new());
    rows.extend(bands.iter().filter_map(|band| {
        let (most, name) =
            band.shares.iter().zip(file.columns()).max_by(|a, b| a.0.total_cmp(b.0))?;
        let edges = format!("{} to {} Hz", band.low as f32, band.high as f32);
        // A gain too small to show would print as a negative zero.
        let shown = |share: f64| percent(if share.abs() < 5e-4 { 0.0 } else { share });
        Some(vec![edges, shown(band.mean()), shown(*most), name.clone()])
    }));
    if !bands.is_empty() {
        print_table(&rows, 1, &mut text).expect("a string takes any text");
    }
    text
}
