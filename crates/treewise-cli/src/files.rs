//! The files that commands read.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use treewise::{ModelFile, Source};
use treewise_io::{DecimalMark, Loaded, ReadOptions};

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

/// How to read a file.
#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub(crate) struct Reading {
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The character between cells, or "tab" or "space" [default: from the file]
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<char>,
    /// The decimal mark [default: from the file]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Whether the first row names the columns [default: from the file]
    #[arg(long)]
    header: Option<Header>,
    /// The sheet of a workbook [default: the first]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The samples a second of a table. Of an EDF file with several rates, the signals to read
    #[arg(long, value_name = "HZ")]
    pub(crate) rate: Option<f64>,
    /// The physical unit of the columns for which the file gives none, such as uV
    #[arg(long)]
    unit: Option<String>,
    /// Drop the rows that have a missing value
    #[arg(long)]
    pub(crate) drop_missing: bool,
    #[arg(skip)]
    positions: Option<PathBuf>,
}

/// The one option of reading that only the commands for recordings have.
#[derive(Args)]
pub(crate) struct Placing {
    /// The electrodes' places: a .locs file, or a table of name, x (right), y (front) and z (up)
    /// [default: the recording's own, or from names of the 10-10 system]
    #[arg(long, value_name = "FILE", help_heading = "Reading")]
    positions: Option<PathBuf>,
}

impl Placing {
    pub(crate) fn apply(&self, reading: &mut Reading) {
        reading.positions.clone_from(&self.positions);
    }
}

fn separator(word: &str) -> Result<char, std::char::ParseCharError> {
    match word {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => word.parse(),
    }
}

impl Reading {
    /// The tables in `paths`, as the segments of one.
    pub(crate) fn read_for(&self, paths: &[PathBuf], file: &ModelFile) -> Result<Loaded, Failure> {
        at_rate_of(file, Loaded::joined(self.options_for(file).read_together(paths)?)?)
    }

    /// The options for a table that the model in `file` is to be applied to.
    pub(crate) fn options_for(&self, file: &ModelFile) -> ReadOptions {
        let options = self.options().columns(file.columns().iter().chain(&file.design().targets()));
        file.rate().into_iter().fold(options, ReadOptions::preferred_rate)
    }

    pub(crate) fn options(&self) -> ReadOptions {
        let mark = |decimal| match decimal {
            Decimal::Point => DecimalMark::Point,
            Decimal::Comma => DecimalMark::Comma,
        };
        let mut options = self.encoding.iter().fold(ReadOptions::default(), ReadOptions::encoding);
        options = self.separator.into_iter().fold(options, ReadOptions::separator);
        options = self.sheet.iter().fold(options, ReadOptions::sheet);
        options = self.positions.iter().fold(options, ReadOptions::positions);
        options = self.unit.iter().fold(options, ReadOptions::unit);
        options = self.rate.into_iter().fold(options, ReadOptions::rate);
        options = self.decimal.map(mark).into_iter().fold(options, ReadOptions::decimal_mark);
        self.header
            .map(|header| header == Header::Yes)
            .into_iter()
            .fold(options, ReadOptions::header)
    }
}

/// Gives a table that has no rate of its own that of the model's data.
pub(crate) fn at_rate_of(file: &ModelFile, mut loaded: Loaded) -> Result<Loaded, Failure> {
    if let (None, Some(rate)) = (loaded.table.rate(), file.rate()) {
        loaded.table = loaded.table.with_rate(rate).map_err(treewise::Error::from)?;
    }
    Ok(loaded)
}

/// What was read from `path`, as the facade takes it.
pub(crate) fn source(loaded: Loaded, path: &Path) -> Source<'static> {
    let source = Source::from(loaded.table).named(path.display().to_string());
    source.notes(loaded.notes).bad_spans(loaded.bad_spans)
}

pub(crate) fn read_model(path: &Path) -> Result<ModelFile, Failure> {
    let bytes = std::fs::read(path).map_err(Failure::at(path))?;
    ModelFile::from_json(&bytes).map_err(treewise::Error::from).map_err(Failure::at(path))
}
