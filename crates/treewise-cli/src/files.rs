//! The files that commands read.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use treewise::prepare::{Difference, Gaps};
use treewise::tca::Separation;
use treewise::{Model, ModelFile};
use treewise_io::{DecimalMark, Loaded, Pieces, ReadOptions, Span};

use crate::failure::{Failure, require};
use crate::output::check_output;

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
    /// A table with a row a sample: text, .xlsx, .npy, .wav, .edf or .bdf
    pub(crate) data: PathBuf,
    /// Drop the rows that have a missing value
    #[arg(long, help_heading = "Reading")]
    pub(crate) drop_missing: bool,
    #[command(flatten)]
    reading: Reading,
}

/// One recording, and how to read it.
#[derive(Args)]
pub(crate) struct Signals {
    /// A table with a row a sample: text, .xlsx, .npy, .wav, .edf or .bdf. Or several mono .wav files
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Drop the rows that have a missing value
    #[arg(long, help_heading = "Reading")]
    pub(crate) drop_missing: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Signals {
    /// The file to name in messages.
    pub(crate) fn path(&self) -> &Path {
        &self.data[0]
    }

    pub(crate) fn check_output(&self, output: Option<&Path>, model: &Path) -> Result<(), Failure> {
        check_output(
            output,
            &self.data.iter().map(PathBuf::as_path).chain([model]).collect::<Vec<_>>(),
        )
    }

    /// The table. If it has no rate of its own, it gets that of the model's data.
    pub(crate) fn read_for(&self, file: &ModelFile) -> Result<Loaded, Failure> {
        let mut all = self.reading.read_together(&self.data)?;
        require(all.len() == 1, "give one table at a time; only mono .wav files go together")?;
        let mut loaded = all.remove(0);
        if let (None, Some(rate)) = (loaded.table.rate(), file.rate()) {
            loaded.table = loaded.table.with_rate(rate)?;
        }
        Ok(loaded)
    }
}

/// How to read a file.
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
    /// The sheet of a workbook [default: the first]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    sheet: Option<String>,
    /// The samples a second of a table. Of an EDF file with several rates, the signals to read
    #[arg(long, value_name = "HZ", help_heading = "Reading")]
    rate: Option<f64>,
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

/// Replaces a table by its changes, if there is a `difference` to take. Then, or if its use
/// `is_ordered` anyway, its dates should not run backwards.
pub(crate) fn take(
    difference: Option<&Difference>,
    is_ordered: bool,
    loaded: &mut Loaded,
    path: &Path,
) -> Result<(), Failure> {
    if is_ordered || difference.is_some() {
        loaded.notes.extend(loaded.table.backward_dates().map(|note| note.to_string()));
    }
    if let Some(difference) = difference {
        loaded.table = difference.apply(&loaded.table).map_err(Failure::at(path))?;
    }
    Ok(())
}

impl Reading {
    /// The table as the model in `file` takes it.
    pub(crate) fn read_for(&self, path: &Path, file: &ModelFile) -> Result<Loaded, Failure> {
        let mut loaded = self.read(path)?;
        let is_ordered = matches!(file.model(), Model::Markov { .. });
        take(file.difference(), is_ordered, &mut loaded, path).map(|()| loaded)
    }

    pub(crate) fn read(&self, path: &Path) -> Result<Loaded, Failure> {
        self.options().read(path).map_err(Failure::at(path))
    }

    pub(crate) fn read_together(&self, paths: &[PathBuf]) -> Result<Vec<Loaded>, Failure> {
        Ok(self.options().read_together(paths)?)
    }

    fn options(&self) -> ReadOptions {
        let mark = |decimal| match decimal {
            Decimal::Point => DecimalMark::Point,
            Decimal::Comma => DecimalMark::Comma,
        };
        let mut options = self.encoding.iter().fold(ReadOptions::default(), ReadOptions::encoding);
        options = self.separator.into_iter().fold(options, ReadOptions::separator);
        options = self.sheet.iter().fold(options, ReadOptions::sheet);
        options = self.rate.into_iter().fold(options, ReadOptions::rate);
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

/// A model that has components, and those.
pub(crate) fn read_separation(path: &Path) -> Result<(ModelFile, Separation), Failure> {
    let file = read_model(path)?;
    match file.model().separation().cloned() {
        Some(model) => Ok((file, model)),
        None => Err(Failure::Data("the model has no components; use `treewise predict`, or fit one with `treewise separate`".into())),
    }
}

/// Leaves out of some segments the `spans`, which count through them all, and those that each marks
/// as bad.
pub(crate) fn exclude(spans: &[Span], segments: &mut [Loaded]) -> Result<(), Failure> {
    let (mut spans, mut is_used) = (spans.to_vec(), vec![false; spans.len()]);
    for Loaded { table, notes, bad_spans, .. } in segments {
        let rows = spans.iter().chain(&*bad_spans).map(|span| span.rows(table));
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        is_used.iter_mut().zip(&rows).for_each(|(is_used, own)| *is_used |= !own.is_empty());
        spans = spans.iter().map(|span| span.after(table)).collect::<Result<_, _>>()?;
        if rows.iter().any(|own| !own.is_empty()) {
            let before = table.rows();
            *table = table.without_rows(&rows)?;
            let marked =
                if bad_spans.is_empty() { "excluded" } else { "excluded or annotated as bad" };
            notes.push(format!("left out {} rows that are {marked}", before - table.rows()));
        }
    }
    require(
        !is_used.contains(&false),
        "a span of --exclude holds no row; rows count from 0, and seconds end in s",
    )
}
