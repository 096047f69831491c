//! From a recording to the file of its convolutive separation.

use treewise_core::Control;
use treewise_prepare::Difference;
use treewise_rooms::internal::LEAST_RATE;
use treewise_rooms::{self as rooms, RoomConfig, RoomWarning, has_delays};

use super::options::{set, with_effort};
use super::recording::Recording;
use crate::error::Error;
use crate::model::{Cutoffs, Model, ModelFile};
use crate::spec::Spec;
use crate::warning::{Warning, WarningKind};

/// The warning that an instantaneous separation gives, if the recording needs a convolutive one.
pub(super) fn delay_warning(recording: &Recording<'_>) -> Option<Warning> {
    let message = "the channels seem to hear the same sources with delays or echoes, so these components are still mixed";
    // An EEG may be sampled as fast as sound is, so then its rate is no evidence.
    let rate = recording.rate.filter(|&rate| !recording.has_units || rate < LEAST_RATE);
    has_delays(recording.samples(0..recording.rows()), rate)
        .then(|| Warning::new(WarningKind::Delays, message))
}

fn description(spec: &Spec, rows: usize, segments: usize) -> String {
    let mut parts = vec![format!("Convolutive separation, on {rows} rows")];
    parts.extend((segments > 1).then(|| format!(" in {segments} segments")));
    parts.extend(Cutoffs::of(spec).in_words(false).iter().map(|words| format!(", {words}")));
    parts.concat()
}

pub(super) fn fit(
    spec: &Spec,
    recording: &Recording<'_>,
    difference: Option<Difference>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let (names, rows) = (&recording.names, recording.rows());
    let lengths = recording.lengths_among(&Vec::from_iter(0..rows));
    let config = with_effort!(RoomConfig::default(), spec, control);
    let model = set!(config, sources = spec.components, window = spec.window)
        .fit(rooms::Recording::segments(recording.samples(0..rows), &lengths))
        .map_err(|error| Error::of_room(error, names))?;

    let worded = |warning: &RoomWarning| {
        let message = warning.message(names, |row| recording.place(row).to_string());
        Warning::new(WarningKind::Room(warning.clone()), message)
    };
    let found = model.report().warnings.iter().map(worded);
    let warnings = recording.warnings.iter().cloned().chain(found).collect();
    let mut file = ModelFile::new(names.clone(), Model::Room(model))?
        .described(description(spec, rows, lengths.len()), warnings);
    (file.sequence, file.difference) = (spec.sequence.clone(), difference);
    match recording.rate {
        Some(rate) => Ok(file.with_sampling(rate, spec.high_pass)?),
        None => Ok(file),
    }
}
