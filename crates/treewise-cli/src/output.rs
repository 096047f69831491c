//! The tables that commands write.

use std::path::Path;

use treewise_io::{Column, Loaded, Table, TableFormat};

use crate::Console;
use crate::failure::Failure;
use crate::interrupt::save;

/// The named columns of a table to write.
pub(crate) type Columns = Vec<(String, Column)>;

/// Writes `table`, made from any `source`, to `output` in the format of its extension. Without one,
/// prints it as CSV.
pub(crate) fn write_derived(
    table: &Table,
    source: Option<&Loaded>,
    output: Option<&Path>,
    console: &mut Console<'_>,
) -> Result<(), Failure> {
    let Some(path) = output else {
        return Ok(TableFormat::Csv.write(table, console.out).map(drop)?);
    };
    let format = TableFormat::of(path)?;
    let notes = save(path, |out| match source {
        Some(source) => format.write_like(table, source, out),
        None => format.write(table, out),
    });
    console.warn(&notes.map_err(Failure::at(path))?);
    Ok(())
}

/// The same for `columns` that are no recording.
pub(crate) fn write_table(
    columns: Columns,
    output: Option<&Path>,
    console: &mut Console<'_>,
) -> Result<(), Failure> {
    let format = output.map(TableFormat::of).transpose()?;
    if matches!(format, Some(TableFormat::Wav | TableFormat::Edf | TableFormat::Bdf)) {
        return Err(Failure::Usage(
            "these rows are no recording; give -o a .csv, .tsv or .npy file".into(),
        ));
    }
    write_derived(&Table::from_columns(columns)?, None, output, console)
}

/// Refuses, before any work is done, an output that is an input or has nowhere to go.
pub(crate) fn check_output(output: Option<&Path>, inputs: &[&Path]) -> Result<(), Failure> {
    let Some(output) = output else { return Ok(()) };
    let fault = |fault: &str| {
        Err(Failure::Usage(format!("{} {fault}; give -o another file", output.display())))
    };
    if let Ok(target) = output.canonicalize()
        && inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == target))
    {
        return fault("is an input");
    }
    match output.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        _ if output.is_dir() => fault("is a folder"),
        Some(folder) if !folder.is_dir() => fault("is in no existing folder"),
        _ => Ok(()),
    }
}

/// The column of the `classes` that have these numbers.
pub(crate) fn labelled(classes: &[String], numbers: impl IntoIterator<Item = usize>) -> Column {
    let numbers = numbers.into_iter();
    match classes.iter().map(|class| class.parse()).collect::<Result<Vec<f64>, _>>() {
        Ok(values) => Column::Numbers(numbers.map(|k| values[k]).collect()),
        Err(_) => Column::Text(numbers.map(|k| classes[k].clone()).collect()),
    }
}
