//! The files that commands write.

use std::path::{Path, PathBuf};

use treewise::ModelFile;
use treewise_io::{Loaded, Table, TableFormat, Weights, WriteOptions, check_writable};

use crate::console::Console;
use crate::failure::Failure;
use crate::interrupt::save;

pub(crate) fn write_text(path: &Path, text: &str) -> Result<(), Failure> {
    save(path, |out| out.write_all(text.as_bytes())).map_err(Failure::at(path))
}

/// Writes `table`, made from any `recording`, to `output` in the format of its extension. Without an
/// output, prints the table as CSV.
pub(crate) fn write_table(
    table: &Table,
    recording: Option<&Loaded>,
    output: Option<&Path>,
    console: &mut Console<'_>,
) -> Result<(), Failure> {
    let Some(path) = output else {
        return Ok(TableFormat::Csv.write(table, console.out).map(drop)?);
    };
    let options = recording.into_iter().fold(WriteOptions::default(), WriteOptions::source);
    console.note(write_files(table, options, path)?);
    Ok(())
}

/// Writes each file of the format that `path` names. Returns notes on what the format changed.
fn write_files(
    table: &Table,
    options: WriteOptions<'_>,
    path: &Path,
) -> Result<Vec<String>, Failure> {
    let (format, mut notes) = (TableFormat::of(path)?, Vec::new());
    for file in format.files(path) {
        let written = save(&file, |out| options.write_one(table, format, &file, out));
        notes.extend(written.map_err(Failure::at(&file))?);
    }
    Ok(notes)
}

/// Writes a `table` that the model in `file` cleaned. A `.set` gets the weights of the components
/// that were not `dropped`, as it would in EEGLAB.
pub(crate) fn write_cleaned(
    table: &Table,
    recording: &Loaded,
    file: &ModelFile,
    dropped: &[usize],
    path: &Path,
) -> Result<Vec<String>, Failure> {
    let weights = file.model().separation().map(|model| {
        let columns = Vec::from_iter((0..file.columns().len()).filter(|&j| file.is_weighted(j)));
        let names = columns.iter().map(|&j| &file.columns()[j]);
        let units = names.map(|name| (name.clone(), file.unit(name).unwrap_or_default().into()));
        let kept = (0..model.components()).filter(|u| !dropped.contains(u));
        kept.fold(Weights::new(units), |weights, u| {
            weights
                .component(|k| (model.unmixing()[(u, columns[k])], model.mixing()[(columns[k], u)]))
        })
    });
    let options = WriteOptions::default().source(recording);
    write_files(table, weights.iter().fold(options, WriteOptions::weights), path)
}

/// As [`check_output`], for each file of the format that `output` names.
pub(crate) fn check_table_output<'a>(
    output: Option<&Path>,
    inputs: impl IntoIterator<Item = &'a PathBuf> + Clone,
) -> Result<(), Failure> {
    let Some(path) = output else { return Ok(()) };
    let files = TableFormat::of(path)?.files(path);
    files.iter().rev().try_for_each(|file| check_output(Some(file), inputs.clone()))
}

/// Refuses, before any work is done, an output that is an input or has nowhere to go.
pub(crate) fn check_output<'a>(
    output: Option<&Path>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let Some(output) = output else { return Ok(()) };
    let fault = |fault: &str| {
        Err(Failure::Usage(format!("{} {fault}; give -o another file", output.display())))
    };
    if let Ok(target) = output.canonicalize()
        && inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == target))
    {
        return fault("is an input");
    }
    check_writable(output).or_else(|error| fault(&format!("cannot be written ({error})")))
}
