//! The files that commands write.

use std::path::{Path, PathBuf};

use treewise_io::{Loaded, Table, TableFormat, check_writable};

use crate::console::Console;
use crate::failure::Failure;
use crate::interrupt::save;

pub(crate) fn write_text(path: &Path, text: &str) -> Result<(), Failure> {
    save(path, |out| Ok(out.write_all(text.as_bytes())?)).map_err(Failure::at(path))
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
    let format = TableFormat::of(path)?;
    let notes = save(path, |out| match recording {
        Some(recording) => format.write_like(table, recording, out),
        None => format.write(table, out),
    });
    console.note(notes.map_err(Failure::at(path))?);
    Ok(())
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
