//! `show` and `report`.

use std::path::{Path, PathBuf};

use clap::Args;
use treewise::prepare::Span;
use treewise_io::TableFormat;
use treewise_report::Report as Page;

use crate::console::Console;
use crate::failure::Failure;
use crate::files::{Placing, Reading, read_model, source};
use crate::long::Piecewise;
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
    /// A table with a row a sample: text, .parquet, .xlsx, .npy, .wav, .edf, .bdf, .set, .vhdr, .fif or .hea.
    /// Several files go together as they do for `separate`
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
    #[command(flatten)]
    piecewise: Piecewise,
    #[command(flatten)]
    placing: Placing,
}

/// A `path` as one word of a shell's command.
fn shell_word(path: &Path) -> String {
    let word = path.to_string_lossy();
    match word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// The settings for a report on a `model` and its `data`.
pub(crate) fn page(model: &Path, data: &[PathBuf]) -> Page {
    let inputs = Vec::from_iter(
        [model].into_iter().chain(data.iter().map(PathBuf::as_path)).map(shell_word),
    );
    let output = Path::new("cleaned").with_extension(written_extension(&data[0]));
    let title = data[0].file_name().unwrap_or_default().to_string_lossy();
    Page::default().title(title).command(&inputs.join(" "), &shell_word(&output))
}

/// The extension of `path` if that format can be written, or else the nearest that can.
pub(crate) fn written_extension(path: &Path) -> &str {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some(own) if TableFormat::of(path).is_ok() => own,
        Some("fif" | "hea") => "vhdr",
        _ => "csv",
    }
}

impl Report {
    pub(crate) fn run(mut self, console: &mut Console<'_>) -> Result<(), Failure> {
        self.placing.apply(&mut self.reading);
        check_output(self.output.as_deref(), self.data.iter().chain([&self.model]))?;
        let (file, path) = (read_model(&self.model)?, &self.data[0]);
        let loaded = match self.piecewise.open(
            &file,
            &self.data,
            &self.reading,
            None,
            self.exclude.is_empty(),
        )? {
            Some(long) => {
                let (mut excerpt, rows) = long.excerpt()?;
                let shown = excerpt.table.rows();
                let note = format!(
                    "the report is of {shown} of the {rows} rows, in stretches from all over the file that lie end to end here"
                );
                excerpt.notes.dedup();
                excerpt.notes.extend((shown < rows).then_some(note));
                excerpt
            }
            None => self.reading.read_for(&self.data, &file)?,
        };
        check_output(self.output.as_deref(), &loaded.companions)?;
        let (table, warnings) = source(loaded, path).excluding(&self.exclude)?;
        console.warn(&warnings);
        let page = page(&self.model, &self.data)
            .drop_missing(self.reading.drop_missing)
            .notes(warnings.into_iter().map(|warning| warning.message).collect());
        let html = page.html(&file, &table).map_err(Failure::at(path))?;
        match &self.output {
            Some(path) => write_text(path, &html),
            None => Ok(console.out.write_all(html.as_bytes())?),
        }
    }
}
