//! Looking through a recording for bad channels and stretches, and leaving them out.

use treewise_prepare::internal::quoted;
use treewise_prepare::{ChannelType, PrepareError};
use treewise_scalp::internal::{BadData, Fault};

use super::recording::Recording;
use crate::error::Error;
use crate::model::Findings;
use crate::spec::Spec;
use crate::summary::{counted, percent, spans_in_words};
use crate::warning::{Warning, WarningKind};

fn channel_warning(found: &BadData, names: &[String], are_rejected: bool) -> Option<Warning> {
    let of_fault = |(fault, words): (Fault, &str)| {
        let faulty = found.channels.iter().filter(|channel| channel.1 == fault);
        let names = Vec::from_iter(faulty.map(|&(j, _)| names[j].clone()));
        (!names.is_empty()).then(|| format!("{} ({words})", quoted(&names)))
    };
    let faults = [(Fault::Noisy, "unlike every other channel"), (Fault::Flat, "often flat")];
    let list = Vec::from_iter(faults.into_iter().filter_map(of_fault)).join(", ");
    let lead = if are_rejected { "left out" } else { "the fit includes" };
    let message = format!("{lead} {}: {list}", counted(found.channels.len(), "bad channel"));
    (!list.is_empty()).then(|| Warning::new(WarningKind::BadChannels { are_rejected }, message))
}

pub(super) fn span_warning(
    spans: &[[usize; 2]],
    share: f64,
    are_rejected: bool,
) -> Option<Warning> {
    let lead = if are_rejected { "left out" } else { "the fit includes" };
    let message = format!(
        "{lead} {} of the rows, in which most channels are far louder than usual: {}",
        percent(share),
        spans_in_words(spans)
    );
    (!spans.is_empty()).then(|| Warning::new(WarningKind::BadSpans { are_rejected }, message))
}

/// Finds the bad data of a recording of a body, warns of it, and under `reject` leaves it out.
pub(super) fn screen(spec: &Spec, recording: &mut Recording<'_>) -> Result<(), Error> {
    let is_wanted = spec.reject || !(spec.convolutive || recording.may_be_sound());
    let rate = match recording.rate {
        None if spec.reject => return Err(PrepareError::NoRate.into()),
        Some(rate) if is_wanted => rate,
        _ => return Ok(()),
    };
    let (all, names) = (recording.rows(), &recording.names);
    let is_comparable = |found: ChannelType| found.is_brain() || found == ChannelType::Unknown;
    let comparable =
        Vec::from_iter(recording.sensors.iter().map(|one| is_comparable(one.channel_type)));
    let found = BadData::find(recording.samples(0..all), recording.lengths(), rate, &comparable);

    let rows = Vec::from_iter(found.stretches.iter().cloned().flatten());
    let in_files = Vec::from_iter(rows.iter().map(|&row| recording.row_in_files(row)));
    let runs = in_files.chunk_by(|a, b| a + 1 == *b);
    let bad_spans = Vec::from_iter(runs.map(|run| [run[0], run[run.len() - 1]]));
    let warnings = [
        channel_warning(&found, names, spec.reject),
        span_warning(&bad_spans, rows.len() as f64 / all as f64, spec.reject),
    ];
    let bad_channels = found.channels.iter().map(|&(j, _)| names[j].clone()).collect();
    recording.warnings.extend(warnings.into_iter().flatten());
    recording.findings = Some(Findings { bad_channels, bad_spans, ..Findings::default() });
    if spec.reject {
        recording.leave_out(found.channels.iter().map(|&(j, _)| j).collect(), &rows);
    }
    recording.bad_data = found;
    Ok(())
}
