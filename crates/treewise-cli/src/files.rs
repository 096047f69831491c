//! The files that commands read and write.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use treewise::prepare::{Difference, Gaps};
use treewise::{Model, ModelFile};
use treewise_io::{
    Column, DecimalMark, Loaded, Pieces, ReadOptions, Table, TableFormat, write_file,
};

use crate::Console;
use crate::failure::Failure;

#[derive(Clone, Copy, ValueEnum)]
enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Header {
    Yes,
    No,
}

/// A table, and how to read it.
#[derive(Args)]
pub(crate) struct Input {
    /// A table with a row a sample: delimited text or .npy
    pub(crate) data: PathBuf,
    /// Drop the rows that have a missing value
    #[arg(long, help_heading = "Reading")]
    pub(crate) drop_missing: bool,
    #[command(flatten)]
    reading: Reading,
}

/// How to read text.
#[derive(Args)]
pub(crate) struct Reading {
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    encoding: Option<String>,
    /// The character between cells, or "tab" or "space" [default: from the file]
    #[arg(long, value_name = "CHAR", value_parser = separator, help_heading = "Reading")]
    separator: Option<char>,
    /// The decimal mark [default: from the file]
    #[arg(long, value_name = "MARK", help_heading = "Reading")]
    decimal: Option<Decimal>,
    /// Whether the first row names the columns [default: from the file]
    #[arg(long, help_heading = "Reading")]
    header: Option<Header>,
}

fn separator(word: &str) -> Result<char, std::char::ParseCharError> {
    match word {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => word.parse(),
    }
}

impl Input {
    pub(crate) fn read(&self) -> Result<Loaded, Failure> {
        self.reading.read(&self.data)
    }

    pub(crate) fn pieces(&self) -> Result<Pieces, Failure> {
        Ok(self.reading.options().read_in_pieces(&self.data)?)
    }

    pub(crate) fn read_for(&self, file: &ModelFile) -> Result<Loaded, Failure> {
        self.reading.read_for(&self.data, file)
    }
}

/// All gaps dropped if the user asked for that, and else those that are `usable` kept.
pub(crate) fn gaps(drop_missing: bool, usable: Gaps) -> Gaps {
    if drop_missing { Gaps::default().dropping(true) } else { usable }
}

/// Replaces a table by its changes, if there is a `difference` to take.
pub(crate) fn take(
    difference: Option<&Difference>,
    loaded: &mut Loaded,
    path: &Path,
) -> Result<(), Failure> {
    if let Some(difference) = difference {
        loaded.table = difference.apply(&loaded.table).map_err(Failure::at(path))?;
    }
    Ok(())
}

impl Reading {
    /// The table as the model in `file` takes it.
    pub(crate) fn read_for(&self, path: &Path, file: &ModelFile) -> Result<Loaded, Failure> {
        let mut loaded = self.read(path)?;
        take(file.difference(), &mut loaded, path).map(|()| loaded)
    }

    pub(crate) fn read(&self, path: &Path) -> Result<Loaded, Failure> {
        self.options().read(path).map_err(Failure::at(path))
    }

    fn options(&self) -> ReadOptions {
        let mark = |decimal| match decimal {
            Decimal::Point => DecimalMark::Point,
            Decimal::Comma => DecimalMark::Comma,
        };
        let mut options = self.encoding.iter().fold(ReadOptions::default(), ReadOptions::encoding);
        options = self.separator.into_iter().fold(options, ReadOptions::separator);
        options = self.decimal.map(mark).into_iter().fold(options, ReadOptions::decimal_mark);
        self.header
            .map(|header| header == Header::Yes)
            .into_iter()
            .fold(options, ReadOptions::header)
    }
}

pub(crate) fn read_model(path: &Path) -> Result<ModelFile, Failure> {
    ModelFile::from_json(&std::fs::read(path).map_err(Failure::at(path))?)
        .map_err(Failure::at(path))
}

/// A model that has a density.
pub(crate) fn read_density(path: &Path) -> Result<ModelFile, Failure> {
    let file = read_model(path)?;
    if let Model::Separation(_) = file.model() {
        return Err(Failure::Data("the model is a separation, which has no density; use `treewise transform`, or fit one with `treewise density`".into()));
    }
    Ok(file)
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

/// The named columns of a table to write.
pub(crate) type Columns = Vec<(String, Column)>;

/// The column of the `classes` that have these numbers.
pub(crate) fn labelled(classes: &[String], numbers: impl IntoIterator<Item = usize>) -> Column {
    let numbers = numbers.into_iter();
    match classes.iter().map(|class| class.parse()).collect::<Result<Vec<f64>, _>>() {
        Ok(values) => Column::Numbers(numbers.map(|k| values[k]).collect()),
        Err(_) => Column::Text(numbers.map(|k| classes[k].clone()).collect()),
    }
}

/// Writes `columns` to `output` in the format of its extension, or else prints them as CSV.
pub(crate) fn write_table(
    columns: Columns,
    output: Option<&Path>,
    console: &mut Console<'_>,
) -> Result<(), Failure> {
    let table = &Table::from_columns(columns)?;
    let Some(path) = output else { return Ok(TableFormat::Csv.write(table, console.out)?) };
    let format = TableFormat::of(path)?;
    if format == TableFormat::Npy && (0..table.names().len()).any(|j| table.text(j).is_some()) {
        console.warn(&["an .npy file holds only numbers, so it lacks the text columns"]);
    }
    write_file(path, |out| format.write(table, out)).map_err(Failure::at(path))
}
