//! `show` and `report`.

use std::path::PathBuf;

use clap::Args;
use treewise::prepare::Span;
use treewise_report::Report as Page;

use crate::console::Console;
use crate::failure::Failure;
use crate::files::{Reading, read_model, source};
use crate::output::{check_output, write_table, write_text};

#[derive(Args)]
pub(crate) struct Show {
    /// A saved model
    model: PathBuf,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// Print the model's estimates as CSV
    #[arg(long, conflicts_with = "json")]
    coefficients: bool,
}

impl Show {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let file = read_model(&self.model)?;
        console.warn(&file.typed_warnings());
        if !self.coefficients {
            return Ok(console.summarise(&file, self.json)?);
        }
        let reason = file.model().tree().and_then(|(_, tree)| tree.why_no_errors());
        console.note(reason.map(|reason| format!("there are no standard errors: {reason}")));
        write_table(&file.estimates(), None, None, console)
    }
}

#[derive(Args)]
pub(crate) struct Report {
    /// A saved model
    model: PathBuf,
    /// A table with a row a sample: text, .parquet, .xlsx, .npy, .wav, .edf or .bdf. Or several mono .wav files
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write to this HTML file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave these spans out, as in the fit: rows from 0 such as 100..200, or seconds such as 1.5s..3s
    #[arg(long, value_name = "SPANS", value_delimiter = ',')]
    exclude: Vec<Span>,
    #[command(flatten)]
    reading: Reading,
}

impl Report {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        check_output(self.output.as_deref(), self.data.iter().chain([&self.model]))?;
        let (file, path) = (read_model(&self.model)?, &self.data[0]);
        let loaded = self.reading.read_for(&self.data, &file)?;
        let (table, warnings) = source(loaded, path).excluding(&self.exclude)?;
        console.warn(&warnings);
        let page = Page::default()
            .title(path.file_name().unwrap_or_default().to_string_lossy())
            .drop_missing(self.reading.drop_missing)
            .notes(warnings.into_iter().map(|warning| warning.message).collect());
        let html = page.html(&file, &table).map_err(Failure::at(path))?;
        match &self.output {
            Some(path) => write_text(path, &html),
            None => Ok(console.out.write_all(html.as_bytes())?),
        }
    }
}
