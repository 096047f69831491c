//! The summary of what a fit found in a recording.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_scalp::{Kind, Verdict};

use super::format::{merged, print_table, printable, words};
use crate::model::ModelFile;

/// The first few `spans`, as `--exclude` takes them.
pub(crate) fn spans_in_words(spans: &[[usize; 2]]) -> String {
    const SHOWN: usize = 8;
    let shown = spans.iter().take(SHOWN).map(|[first, last]| format!("{first}..{last}"));
    let more = spans.len().checked_sub(SHOWN + 1).map(|more| format!(" and {} more", more + 1));
    Vec::from_iter(shown).join(",") + &more.unwrap_or_default()
}

fn verdicts_as_json(prefix: &str, verdicts: &[Verdict]) -> Value {
    json!({
        format!("{prefix}kinds"): Vec::from_iter(verdicts.iter().map(|one| one.kind)),
        format!("{prefix}kind_confidence"): Vec::from_iter(verdicts.iter().map(|one| one.confidence)),
        format!("{prefix}kind_reasons"): Vec::from_iter(verdicts.iter().map(|one| &one.reason)),
    })
}

/// The kinds of the components and the groups of a plain separation, if it has any.
pub(super) fn kinds_as_json(file: &ModelFile) -> Value {
    if file.kinds().is_empty() {
        return json!({});
    }
    let all =
        merged(verdicts_as_json("", file.kinds()), verdicts_as_json("group_", &file.group_kinds()));
    merged(all, json!({"dipoles": Vec::from_iter(file.kinds().iter().map(|one| one.dipole))}))
}

pub(super) fn to_json(file: &ModelFile) -> Value {
    if file.findings.is_none() {
        return json!({});
    }
    let bad = json!({"bad_channels": file.bad_channels(), "bad_spans": file.bad_spans()});
    merged(bad, kinds_as_json(file))
}

pub(super) fn describe_bad_data(file: &ModelFile, out: &mut dyn Write) -> fmt::Result {
    let is_rejected = file.specification().is_some_and(|spec| spec.reject);
    let fate = if is_rejected { "left out" } else { "fitted" };
    if !file.bad_channels().is_empty() {
        writeln!(out, "Bad channels, {fate}: {}", printable(&file.bad_channels().join(", ")))?;
    }
    if !file.bad_spans().is_empty() {
        writeln!(out, "Bad rows, {fate}: {}", spans_in_words(file.bad_spans()))?;
    }
    Ok(())
}

/// The count of each kind, and the evidence on each artefact.
pub(super) fn describe_kinds(verdicts: &[Verdict], out: &mut dyn Write) -> fmt::Result {
    if verdicts.iter().all(|verdict| verdict.kind == Kind::Other) {
        return Ok(());
    }
    let counts = Kind::ALL.iter().filter_map(|&kind| {
        let count = verdicts.iter().filter(|verdict| verdict.kind == kind).count();
        (count > 0).then(|| format!("{count} {kind}"))
    });
    writeln!(out, "\nKinds: {}", Vec::from_iter(counts).join(", "))?;
    let mut rows = vec![words(["artefact", "kind", "confidence", "reason"])];
    for (u, verdict) in verdicts.iter().enumerate().filter(|(_, one)| one.kind.is_artefact()) {
        let doubt = if verdict.is_sure() { "" } else { ", unsure" };
        let confidence = format!("{:.2}{doubt}", verdict.confidence);
        rows.push(vec![
            u.to_string(),
            verdict.kind.to_string(),
            confidence,
            verdict.reason.clone(),
        ]);
    }
    if rows.len() > 1 { print_table(&rows, 4, out) } else { Ok(()) }
}
