//! `match`.

use std::path::PathBuf;

use clap::Args;
use treewise::match_components;

use crate::asking::table_path;
use crate::console::Console;
use crate::failure::Failure;
use crate::files::read_model;
use crate::output::{check_output, write_table};

#[derive(Args)]
pub(crate) struct Match {
    /// Models that `separate` saved. The first one's components get a partner in each of the others
    #[arg(required = true, num_args = 2..)]
    models: Vec<PathBuf>,
    /// Write to this .csv or .tsv file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", value_parser = table_path)]
    output: Option<PathBuf>,
}

impl Match {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        check_output(self.output.as_deref(), &self.models)?;
        let files =
            self.models.iter().map(|path| read_model(path)).collect::<Result<Vec<_>, _>>()?;
        let table = match_components(&files[0], &Vec::from_iter(&files[1..]))?;
        write_table(&table, None, self.output.as_deref(), console)
    }
}
