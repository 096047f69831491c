//! The commands that use a saved model.

use std::path::PathBuf;

use clap::Args;
use treewise::prepare::{Column, Table};

use crate::failure::Failure;
use crate::files::{Input, check_output, read_model, write_table};
use crate::{Console, summary};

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
        let (file, loaded) = (read_model(&self.model)?, self.input.read()?);
        let prepared = file
            .prepare(&loaded.table, self.input.drop_missing)
            .map_err(Failure::at(&self.input.data))?;
        console.warn(&loaded.notes);
        console.warn(&prepared.notes().iter().map(ToString::to_string).collect::<Vec<_>>());
        let components = summary::separation(&file)?.transform(prepared.samples())?;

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
        write_table(
            &Table::from_columns(text.chain(numbers).collect())?,
            self.output.as_deref(),
            console,
        )
    }
}

#[derive(Args)]
pub(crate) struct Show {
    /// A saved model
    model: PathBuf,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// Print a table of each column's mean, and its unmixing and mixing weights
    #[arg(long, conflicts_with = "json")]
    coefficients: bool,
}

impl Show {
    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let file = read_model(&self.model)?;
        console.warn(file.warnings());
        if !self.coefficients {
            return summary::print(&file, self.json, console.out);
        }
        let model = summary::separation(&file)?;
        let mut columns = vec![
            ("column".into(), Column::Text(file.columns().to_vec())),
            ("mean".into(), Column::Numbers(model.mean().to_vec())),
        ];
        for (name, weights) in
            [("unmixing", model.unmixing()), ("mixing", &model.mixing().transpose())]
        {
            columns.extend(
                (0..model.components())
                    .map(|u| (format!("{name}_{u}"), Column::Numbers(weights.row(u).to_vec()))),
            );
        }
        write_table(&Table::from_columns(columns)?, None, console)
    }
}
