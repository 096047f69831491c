//! `treewise transform`.

use std::path::PathBuf;

use clap::Args;
use treewise::prepare::Column;
use treewise_io::TableFormat;

use crate::Console;
use crate::failure::{Failure, require_under};
use crate::files::{Signals, read_separation, take};
use crate::output::write_derived;

#[derive(Args)]
pub(crate) struct Transform {
    /// A model that `separate` saved
    model: PathBuf,
    /// Write to this .csv, .tsv, .npy, .wav, .edf or .bdf file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write only these components, counted from 0
    #[arg(long, value_name = "COMPONENTS", value_delimiter = ',')]
    keep: Option<Vec<usize>>,
    #[command(flatten)]
    signals: Signals,
}

impl Transform {
    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        self.signals.check_output(self.output.as_deref(), &self.model)?;
        let ((file, model), path) = (read_separation(&self.model)?, self.signals.path());
        let kept = self.keep.clone().unwrap_or_else(|| (0..model.components()).collect());
        require_under("--keep", &kept, model.components())?;
        let mut loaded = self.signals.read_for(&file)?;
        take(file.difference(), false, &mut loaded, path)?;
        let table = &loaded.table;
        let prepared = file.prepare(table, self.signals.drop_missing).map_err(Failure::at(path))?;
        console.warn(&loaded.notes);
        console.warn(prepared.notes());
        let components = model.transform(prepared.samples())?;

        let is_audio =
            self.output.as_deref().map(TableFormat::of).transpose()? == Some(TableFormat::Wav);
        let numbers = kept.into_iter().map(|u| {
            // At unit variance a player would clip them.
            let values = components.samples().column(u);
            let peak =
                if is_audio { values.clone().fold(1.0, |most, x| x.abs().max(most)) } else { 1.0 };
            (format!("component_{u}"), Column::Numbers(values.map(|value| value / peak).collect()))
        });
        let rows = prepared.table_rows();
        let names = table.names().iter().enumerate().filter(|&(j, _)| table.text(j).is_some());
        let text = names.filter_map(|(j, name)| Some((name.clone(), table.cells_in(j, &rows)?)));
        let written = table.derive(&rows, text.chain(numbers).collect())?;
        write_derived(&written, Some(&loaded), self.output.as_deref(), console)
    }
}
