//! `treewise transform`.

use std::path::PathBuf;

use clap::Args;
use treewise::Model;
use treewise::prepare::Column;

use crate::Console;
use crate::failure::Failure;
use crate::files::{Input, check_output, read_model, write_table};

#[derive(Args)]
pub(crate) struct Transform {
    /// A model that `separate` saved
    model: PathBuf,
    /// Write to this .csv, .tsv or .npy file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
}

impl Transform {
    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        check_output(self.output.as_deref(), &[&self.model, &self.input.data])?;
        let file = read_model(&self.model)?;
        let model = match file.model() {
 Model::Separation(model) => model,
 Model::Density(density) => density.separation(),
 _ => return Err(Failure::Data("the model has no components; use `treewise predict`, or fit one with `treewise separate`".into())),
};
        let loaded = self.input.read_for(&file)?;
        let prepared = file
            .prepare(&loaded.table, self.input.drop_missing)
            .map_err(Failure::at(&self.input.data))?;
        console.warn(&loaded.notes);
        console.warn(prepared.notes());
        let components = model.transform(prepared.samples())?;

        let kept = |text: &[String]| {
            (0..components.rows()).map(|i| text[prepared.table_row(i)].clone()).collect()
        };
        let names = loaded.table.names().iter().enumerate();
        let text = names.filter_map(|(j, name)| {
            Some((name.clone(), Column::Text(kept(loaded.table.text(j)?))))
        });
        let numbers = (0..components.columns()).map(|u| {
            (format!("component_{u}"), Column::Numbers(components.samples().column(u).collect()))
        });
        write_table(text.chain(numbers).collect(), self.output.as_deref(), console)
    }
}
