//! `treewise score`.

use std::path::PathBuf;

use clap::Args;
use treewise::prepare::Part;

use crate::failure::Failure;
use crate::files::{Input, gaps, read_density};
use crate::training::placed;
use crate::{Console, summary};

#[derive(Args)]
pub(crate) struct Score {
    /// A model that `fit` or `density` saved
    model: PathBuf,
    /// Print the scores as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

impl Score {
    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let (file, path) = (read_density(&self.model)?, &self.input.data);
        let loaded = self.input.read_for(&file)?;
        let rows = file.design().encode(
            &loaded.table,
            Part::Weights,
            gaps(self.input.drop_missing, file.model().gaps()),
        );
        let rows = rows.map_err(Failure::at(path))?;
        console.warn(&loaded.notes);
        console.warn(rows.notes());
        let scores = file.model().score(&rows).map_err(placed(&loaded.table, &rows));
        let scores = scores.map_err(Failure::at(path))?;
        Ok(if self.json {
            writeln!(console.out, "{}", summary::scores_as_json(&scores))
        } else {
            writeln!(console.out, "{}", summary::scores_in_words(&file, &scores))
        }?)
    }
}
