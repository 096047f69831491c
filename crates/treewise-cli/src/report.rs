//! `treewise report`.

use std::path::PathBuf;

use clap::Args;
use treewise_report::Report as Page;

use crate::Console;
use crate::failure::Failure;
use crate::files::{Signals, exclude, read_model};
use crate::interrupt::save;

#[derive(Args)]
pub(crate) struct Report {
    /// A saved model
    model: PathBuf,
    /// Write to this HTML file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave these spans out, as in the fit: rows from 0 such as 100..200, or seconds such as 1.5s..3s
    #[arg(long, value_name = "SPANS", value_delimiter = ',', help_heading = "Reading")]
    exclude: Vec<treewise_io::Span>,
    #[command(flatten)]
    signals: Signals,
}

impl Report {
    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        self.signals.check_output(self.output.as_deref(), &self.model)?;
        let (file, path) = (read_model(&self.model)?, self.signals.path());
        let mut loaded = self.signals.read_for(&file)?;
        exclude(&self.exclude, std::slice::from_mut(&mut loaded)).map_err(Failure::at(path))?;
        console.warn(&loaded.notes);
        let page = Page::default().title(path.file_name().unwrap_or_default().to_string_lossy());
        let page = page.drop_missing(self.signals.drop_missing).notes(loaded.notes);
        let html = page.html(&file, &loaded.table).map_err(Failure::at(path))?;
        match &self.output {
            Some(path) => {
                save(path, |out| Ok(out.write_all(html.as_bytes())?)).map_err(Failure::at(path))
            }
            None => Ok(console.out.write_all(html.as_bytes())?),
        }
    }
}
