//! A file for each component.

use std::path::{Path, PathBuf};

use treewise_io::{IoError, Loaded, Table};

use crate::console::Console;
use crate::failure::Failure;
use crate::output::{check_table_output, write_table};

/// `path`, with the number that ends a column's `name` before its extension.
fn numbered(path: &Path, name: &str) -> PathBuf {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
        return numbered(&path.with_extension(""), name).with_added_extension("gz");
    }
    let mut file = path.file_stem().unwrap_or_default().to_owned();
    file.push(format!("-{}.", name.rsplit('_').next().unwrap_or(name)));
    file.push(path.extension().unwrap_or_default());
    path.with_file_name(file)
}

/// Writes each column of numbers, with all the text, to a file named after `path`, and prints the
/// files' names. None is written if one of them is among the `inputs`.
pub(crate) fn write_each_column<'a>(
    table: &Table,
    recording: &'a Loaded,
    path: &Path,
    inputs: impl Iterator<Item = &'a PathBuf> + Clone,
    console: &mut Console<'_>,
) -> Result<(), Failure> {
    let (names, rows) = (table.names(), Vec::from_iter(0..table.rows()));
    let (text, numbers): (Vec<_>, Vec<_>) =
        (0..names.len()).partition(|&j| table.text(j).is_some());
    let paths = Vec::from_iter(numbers.iter().map(|&j| numbered(path, &names[j])));
    paths.iter().try_for_each(|path| {
        check_table_output(Some(path), inputs.clone().chain(&recording.companions))
    })?;
    for (column, path) in numbers.iter().zip(&paths) {
        let cells = |&j: &usize| Some((names[j].clone(), table.cells_in(j, &rows)?));
        let columns = text.iter().chain([column]).filter_map(cells).collect();
        let part = table.derive(&rows, columns).map_err(IoError::from)?;
        write_table(&part, Some(recording), Some(path), console)?;
    }
    Ok(paths.iter().try_for_each(|path| writeln!(console.out, "{}", path.display()))?)
}
