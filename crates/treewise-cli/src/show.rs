//! `treewise show`.

use std::path::PathBuf;

use clap::Args;

use crate::failure::Failure;
use crate::files::read_model;
use crate::output::write_derived;
use crate::{Console, summary};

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
    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let file = read_model(&self.model)?;
        console.warn(file.warnings());
        if !self.coefficients {
            return Ok(summary::print(&file, &[], self.json, console.out)?);
        }
        if let Some((_, model)) = file.model().tree()
            && let Some(reason) = model.why_no_errors()
        {
            console.warn(&[format!("there are no standard errors: {reason}")]);
        }
        write_derived(&file.estimates(), None, None, console)
    }
}
