//! Writing EEGLAB.

use std::io::Write;

use treewise_prepare::ChannelType;
use treewise_prepare::internal::{quoted, unit_factor};

use super::mat_write;
use super::read::Dataset;
use super::value::{Content, Value};
use crate::lab::boundaries::events_by_row;
use crate::lab::floats::Floats;
use crate::{IoError, Table, Weights};

/// The fields that EEGLAB expects and that we have nothing for.
const BLANK_TEXTS: [&str; 9] = [
    "setname",
    "filename",
    "filepath",
    "subject",
    "group",
    "condition",
    "comments",
    "history",
    "datfile",
];
const BLANK_ARRAYS: [&str; 8] =
    ["session", "urchanlocs", "chaninfo", "urevent", "epoch", "specdata", "specicaact", "etc"];
/// The fields that describe the samples or the components, and are stale once those change.
const STALE: [&str; 9] = [
    "icaact",
    "icaweights",
    "icasphere",
    "icawinv",
    "icachansind",
    "dipfit",
    "reject",
    "stats",
    "specicaact",
];

fn type_name(channel_type: ChannelType) -> &'static str {
    match channel_type {
        ChannelType::Unknown => "",
        ChannelType::Eeg => "EEG",
        ChannelType::Meg => "MEG",
        ChannelType::OtherBrain => "SEEG",
        ChannelType::Eog => "EOG",
        ChannelType::Ecg => "ECG",
        ChannelType::Emg => "EMG",
        ChannelType::Trigger => "STIM",
        _ => "MISC",
    }
}

/// Each channel's name and type, and its position in millimetres in all three of EEGLAB's systems.
fn locations(floats: &Floats<'_>) -> Value {
    let names =
        ["labels", "type", "X", "Y", "Z", "theta", "radius", "sph_theta", "sph_phi", "sph_radius"];
    let location = |&column: &usize| {
        let sensor = floats.table.sensor(column);
        let numbers = sensor.position.map(|position| {
            let [right, forward, up] = position.map(|metres| 1e3 * metres);
            let out = right.hypot(forward);
            let [turn, rise] = [right.atan2(forward), up.atan2(out)].map(f64::to_degrees);
            [forward, -right, up, turn, 0.5 - rise / 180.0, -turn, rise, out.hypot(up)]
        });
        let is_events = floats.table.holds_events(column);
        std::array::from_fn(|k| match k {
            0 => floats.table.names()[column].as_str().into(),
            1 => {
                type_name(if is_events { ChannelType::Trigger } else { sensor.channel_type }).into()
            }
            _ => numbers.map_or_else(Value::empty, |numbers| numbers[k - 2].into()),
        })
    };
    Value::structures(names, floats.columns.iter().map(location))
}

/// A continuous recording, without its channels and its samples.
fn new_dataset(floats: &Floats<'_>) -> Value {
    let (rows, mut dataset) = (floats.table.rows() as f64, Value::structure());
    let events =
        events_by_row(floats.table, floats.rate).into_iter().map(|event| match event.text {
            Some(text) => [text.into(), (event.row + 1.0).into(), event.length.into()],
            None => ["boundary".into(), (event.row + 0.5).into(), f64::NAN.into()],
        });
    let stated = [
        ("trials", 1.0.into()),
        ("pnts", rows.into()),
        ("srate", floats.rate.into()),
        ("xmin", 0.0.into()),
        ("xmax", ((rows - 1.0) / floats.rate).into()),
        ("ref", "common".into()),
        ("event", Value::structures(["type", "latency", "duration"], events)),
    ];
    let texts = BLANK_TEXTS.map(|name| (name, "".into()));
    let arrays = BLANK_ARRAYS.map(|name| (name, Value::empty()));
    for (name, value) in texts.into_iter().chain(stated).chain(arrays) {
        dataset.set(name, value);
    }
    dataset
}

/// Puts the `weights`, scaled for microvolts, where EEGLAB keeps those of its own ICA.
fn set_weights(dataset: &mut Value, floats: &Floats<'_>, weights: &Weights) -> Result<(), IoError> {
    let (mut numbers, mut factors) = (Vec::new(), Vec::new());
    for (name, unit) in &weights.columns {
        let column = floats.table.find(name)?;
        numbers.push(floats.columns.partition_point(|&other| other < column) as f64 + 1.0);
        factors.push(unit_factor(unit, "uV").or(floats.to_microvolts(column)).unwrap_or(1.0));
    }
    let (width, count) = (numbers.len(), weights.components.len());
    let unmixing = (0..width * count).map(|at| {
        let (j, u) = (at / count, at % count);
        weights.components[u].unmixing[j] / factors[j]
    });
    let maps =
        weights.components.iter().flat_map(|component| component.mixing.iter().zip(&factors));
    let identity = (0..width * width).map(|at| f64::from(at % (width + 1) == 0));
    dataset.set("icaweights", Value::matrix([count, width], unmixing.collect()));
    dataset.set("icasphere", Value::matrix([width, width], identity.collect()));
    dataset.set("icawinv", Value::matrix([width, count], maps.map(|(a, b)| a * b).collect()));
    dataset.set("icachansind", Value::matrix([1, width], numbers));
    Ok(())
}

/// Writes the table's numbers, with all else that an `original` of as many rows held, such as its
/// epochs. Returns notes on what changed.
pub(crate) fn write(
    table: &Table,
    original: Option<&Dataset>,
    weights: Option<&Weights>,
    out: &mut dyn Write,
) -> Result<Vec<String>, IoError> {
    let floats = Floats::of(table)?;
    let (width, mut samples) = (floats.columns.len(), Vec::new());
    floats.write(&mut samples)?;
    let kept = original.filter(|old| old.shape[1] * old.shape[2] == table.rows());
    let mut dataset = kept.map_or_else(|| new_dataset(&floats), |old| old.fields.clone());
    let channels = floats.columns.iter().map(|&j| (table.names()[j].clone(), table.sensor(j)));
    if kept.is_none_or(|old| !channels.eq(old.channels.iter().cloned())) {
        dataset.set("chanlocs", locations(&floats));
        // MNE 1.7 needs the list of channels without data, even if it is empty.
        let info = Value::structures(["nosedir", "nodatchans"], [["+X".into(), Value::empty()]]);
        dataset.set("chaninfo", info);
    }
    let shape = match kept.map(|old| old.shape) {
        Some([_, length, epochs]) if epochs > 1 => vec![width, length, epochs],
        _ => vec![width, table.rows()],
    };
    dataset.set("nbchan", (width as f64).into());
    dataset.set("data", Value { shape, content: Content::Singles(samples) });
    dataset.set("datfile", "".into());
    for name in STALE {
        dataset.set(name, Value::empty());
    }
    // ICLabel's classes of the old components would pass for those of ours.
    if let Some(mut others) = dataset.take("etc") {
        others.take("ic_classification");
        dataset.set("etc", others);
    }
    let weights = weights.filter(|weights| !weights.components.is_empty());
    weights.map(|weights| set_weights(&mut dataset, &floats, weights)).transpose()?;
    mat_write::write("EEG", &dataset, out)?;

    let is_other = |&&j: &&usize| !table.unit(j).is_empty() && floats.to_microvolts(j).is_none();
    let others = floats.columns.iter().filter(is_other).filter(|&&j| !table.holds_events(j));
    let others = Vec::from_iter(others.map(|&j| table.names()[j].clone()));
    let note = format!("a .set has no units, so {} will pass for microvolts", quoted(&others));
    Ok(floats.lost_marks().into_iter().chain((!others.is_empty()).then_some(note)).collect())
}
