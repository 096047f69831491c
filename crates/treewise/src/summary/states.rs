//! The summary of a separation with states.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_tca::States;

use super::answers::describe_held_out;
use super::findings::{describe_bad_data, describe_kinds, kinds_as_json};
use super::format::{figure, merged, percent, print_table, report_as_json, rows_of, words};
use super::separation;
use crate::model::ModelFile;

/// The mean number of rows for which `state` lasts.
fn duration(model: &States, state: usize) -> Option<f64> {
    Some((1.0 - model.transitions()[(state, state)]).recip()).filter(|rows| rows.is_finite())
}

pub(super) fn to_json(file: &ModelFile, model: &States) -> Value {
    let resemblance = model.resemblance();
    let of_state = |(k, separation)| {
        let more = json!({
            "share": model.shares()[k],
            "duration": duration(model, k),
            "resemblance": resemblance.row(k),
        });
        let kinds = file.of_state(k).as_ref().map(kinds_as_json).unwrap_or_default();
        merged(merged(separation::to_json(separation), more), kinds)
    };
    let candidate =
        |(states, log): &(usize, f64)| json!({"states": states, "holdout_log_density": log});
    let object = json!({
        "states": Vec::from_iter(model.separations().iter().enumerate().map(of_state)),
        "transitions": rows_of(model.transitions()),
        "state_counts": Vec::from_iter(model.candidates().iter().map(candidate)),
    });
    merged(report_as_json(file.model().separation_report().expect("it has states")), object)
}

pub(super) fn describe(file: &ModelFile, model: &States, out: &mut dyn Write) -> fmt::Result {
    let (count, resemblance) = (model.separations().len(), model.resemblance());
    describe_held_out(file, out)?;
    describe_bad_data(file, out)?;
    if !model.candidates().is_empty() {
        let mut rows = vec![words(["states", "held out, a row"])];
        rows.extend(model.candidates().iter().map(|&(states, log)| {
            let chosen = (states == count).then(|| "chosen".into());
            [states.to_string(), figure(log)].into_iter().chain(chosen).collect()
        }));
        print_table(&rows, 0, out)?;
    }
    let (rate, unit) = file.rate().map_or((1.0, "lasts (rows)"), |rate| (rate, "lasts (s)"));
    let mut rows = vec![words(["state", "share", unit])];
    rows.extend((0..count).map(|k| {
        let lasts =
            duration(model, k).map_or("throughout".into(), |rows| format!("{:.1}", rows / rate));
        vec![k.to_string(), percent(model.shares()[k]), lasts]
    }));
    print_table(&rows, 0, out)?;
    separation::describe_likeness(file, out)?;
    for (k, one) in model.separations().iter().enumerate() {
        writeln!(out, "\nState {k}")?;
        separation::describe_fit(file, one, out)?;
        describe_kinds(file.kinds_in(k), out)?;
        separation::describe_components(file, one, (k > 0).then(|| resemblance.row(k)), out)?;
    }
    Ok(())
}
