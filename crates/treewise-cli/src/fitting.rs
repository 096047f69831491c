//! The options of every fit, and its progress line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use treewise::prepare::{self, Difference, Selection, Table};
use treewise::{Control, ModelFile};
use treewise_core::internal::Run;
use treewise_io::Span;

use crate::failure::Failure;
use crate::interrupt::save;
use crate::summary::Rival;
use crate::training::fraction;
use crate::{Console, summary};

/// Fits quicker than this show no progress.
const QUIET: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, ValueEnum)]
enum Change {
    /// Each value less the one before
    Plain,
    /// The same of their logarithms, which makes prices into returns
    Log,
}

#[derive(Args)]
pub(crate) struct Fitting {
    /// Save the model to this file
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    /// Use only these columns. Without a header they are named 1, 2, and so on
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "Reading")]
    columns: Option<Vec<String>>,
    /// Leave these columns out
    #[arg(long, value_name = "COLS", value_delimiter = ',', help_heading = "Reading")]
    ignore: Vec<String>,
    /// Leave these spans out of the fit: rows from 0 such as 100..200, or seconds such as 1.5s..3s
    #[arg(long, value_name = "SPANS", value_delimiter = ',', help_heading = "Reading")]
    pub(crate) exclude: Vec<Span>,
    /// Leave this share of the rows, the last ones, out of the fit and score them
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    pub(crate) holdout: Option<f64>,
    /// Fit the changes from each row to the next. The model does the same to new data
    #[arg(long, value_name = "KIND", help_heading = "Reading")]
    difference: Option<Change>,
    /// The seed of every random choice
    #[arg(long, default_value_t = 0, help_heading = "Running")]
    pub(crate) seed: u64,
    /// Threads to use. They never change the result [default: one a core]
    #[arg(long, value_name = "N", help_heading = "Running")]
    threads: Option<usize>,
    /// Fit this many times, and keep the best
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub(crate) starts: Option<usize>,
    /// Stop each start after this many iterations
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub(crate) max_iterations: Option<usize>,
    /// The change in an iteration that counts as none
    #[arg(long, value_name = "X", help_heading = "Running")]
    pub(crate) tolerance: Option<f64>,
}

impl Fitting {
    /// How many of so many `rows` are fitted, if the last ones are held out.
    pub(crate) fn kept(&self, rows: usize) -> Result<Option<usize>, Failure> {
        match self.holdout.map(|share| rows - ((share * rows as f64).round() as usize).max(1)) {
            Some(0) => Err(Failure::Data("no row is left to fit; lower --holdout".into())),
            kept => Ok(kept),
        }
    }

    /// The chosen columns, less one that has another use.
    pub(crate) fn selection_without(
        &self,
        other: &Option<String>,
        drop_missing: bool,
    ) -> Selection {
        let selection =
            Selection::default().ignore(self.ignore.iter().chain(other)).drop_missing(drop_missing);
        self.columns.iter().fold(selection, Selection::columns)
    }

    /// Any difference to take of the chosen columns of `table` and of `more`, but for those `spared`.
    pub(crate) fn difference(
        &self,
        table: &Table,
        more: &[String],
        spared: &[String],
    ) -> Result<Option<Difference>, Failure> {
        let Some(change) = self.difference else { return Ok(None) };
        let mut names = self.selection_without(&None, false).names(table)?;
        names.extend_from_slice(more);
        names.retain(|name| {
            !spared.iter().any(|other| table.find(other).ok() == table.find(name).ok())
        });
        Ok(Some(Difference::new(
            match change {
                Change::Plain => prepare::Change::Plain,
                Change::Log => prepare::Change::Log,
            },
            names,
        )))
    }

    /// Runs a `job` that takes no control, such as reading, on the chosen threads.
    pub(crate) fn on_threads<T: Send>(
        &self,
        job: impl FnOnce() -> Result<T, Failure> + Send,
    ) -> Result<T, Failure> {
        Run::start(&Control::default().threads(self.threads.unwrap_or(0)), |_| job())
    }

    /// A control that shows progress on a terminal, until it is dropped.
    pub(crate) fn control(&self) -> Control {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {msg}")
            .expect("the template is valid");
        let line =
            ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        Control::default().seed(self.seed).threads(self.threads.unwrap_or(0)).on_progress(
            move |progress| {
                if line.elapsed() > QUIET {
                    line.set_message(format!(
                        "{}: iteration {}, objective {:.5}",
                        progress.stage, progress.iteration, progress.objective
                    ));
                }
            },
        )
    }

    /// Warns, saves the model and prints its summary.
    pub(crate) fn deliver(
        &self,
        file: &ModelFile,
        rivals: &[Rival],
        console: &mut Console<'_>,
    ) -> Result<(), Failure> {
        console.warn(file.warnings());
        if let Some(path) = &self.output {
            save(path, |out| Ok(out.write_all(file.to_json().as_bytes())?))
                .map_err(Failure::at(path))?;
        }
        Ok(summary::print(file, rivals, self.json, console.out)?)
    }
}

/// A config with the options of a [`Fitting`]. All configs have these methods, but share no trait.
macro_rules! with_effort {
    ($kind:ty, $config:expr, $fitting:expr) => {{
        let mut config = $fitting.starts.into_iter().fold($config, <$kind>::starts);
        config = $fitting.max_iterations.into_iter().fold(config, <$kind>::max_iterations);
        config = $fitting.tolerance.into_iter().fold(config, <$kind>::tolerance);
        config.control($fitting.control())
    }};
}
pub(crate) use with_effort;
