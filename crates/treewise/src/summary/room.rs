//! The summary of a convolutive separation.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_rooms::RoomModel;

use super::format::{
    counted, merged, percent, print_table, printable, report_as_json, report_in_words, rows_of,
    words,
};
use crate::model::ModelFile;

pub(super) fn to_json(model: &RoomModel) -> Value {
    let object = json!({
        "sources": model.sources(),
        "window": model.window(),
        "mean": model.mean(),
        "variance_shares": model.variance_shares(),
        "delays": rows_of(&model.delays()),
    });
    merged(report_as_json(model.report()), object)
}

pub(super) fn describe(file: &ModelFile, model: &RoomModel, out: &mut dyn Write) -> fmt::Result {
    let (names, first) = (file.columns(), model.first_channel());
    let (step, unit) = file.rate().map_or((1.0, "samples"), |rate| (1e3 / rate, "ms"));
    let duration = file.rate().map(|_| format!(" ({:.0} ms)", step * model.window() as f64));
    writeln!(
        out,
        "{} from {}, with a window of {} samples{}",
        counted(model.sources(), "source"),
        counted(names.len(), "channel"),
        model.window(),
        duration.unwrap_or_default()
    )?;
    writeln!(out, "{}", report_in_words(model.report()))?;

    let (others, delays) = ((0..names.len()).filter(|&j| j != first), model.delays());
    let mut rows = vec![words(["source", "variance"])];
    rows[0].extend(others.clone().map(|j| format!("delay at {}", names[j])));
    for (source, &share) in model.variance_shares().iter().enumerate() {
        let delays = others.clone().map(|j| format!("{:.2}", step * delays[(source, j)]));
        rows.push([source.to_string(), percent(share)].into_iter().chain(delays).collect());
    }
    print_table(&rows, 0, out)?;
    let first = printable(&names[first]);
    writeln!(
        out,
        "\nThe variance is that of channel {first}, and the delays are in {unit} after it."
    )
}
