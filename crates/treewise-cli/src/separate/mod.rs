//! `treewise separate`.

mod estimator;
mod recording;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use treewise::spectral::SpectralError;
use treewise::tca::{TcaError, Warning};
use treewise::{Model, ModelFile, WhiteningError};

use self::estimator::Estimator;
use self::recording::{Recording, Tables};
use crate::Console;
use crate::failure::Failure;
use crate::files::check_output;
use crate::fitting::Fitting;

#[derive(Args)]
pub(crate) struct Separate {
    /// Cut the components into K groups by average linkage [default: the forest's trees]
    #[arg(long, value_name = "K")]
    groups: Option<NonZeroUsize>,
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    fitting: Fitting,
    #[command(flatten)]
    estimator: Estimator,
}

impl Separate {
    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let (fit, name) = self.estimator.build(&self.fitting)?;
        let paths: Vec<_> = self.tables.data.iter().map(PathBuf::as_path).collect();
        check_output(self.fitting.output.as_deref(), &paths)?;
        let loaded = self.tables.read()?;
        let recording = self.tables.recording(&loaded, &self.fitting)?;
        let names = recording.names();
        let most = self.estimator.components().unwrap_or(names.len());
        if self.groups.is_some_and(|groups| groups.get() > most) {
            return Err(Failure::Usage(format!(
                "there are at most {most} components, so --groups cannot be more"
            )));
        }
        let named = |error| match error {
            SpectralError::Separation(TcaError::Whitening(WhiteningError::Scale { column })) => {
                Failure::Data(format!(
                    "column {:?} is on a scale beyond 1e±150; change its units",
                    names[column]
                ))
            }
            _ => error.into(),
        };
        let mut model = fit(&recording).map_err(named).map_err(Failure::at(paths[0]))?;
        if let Some(groups) = self.groups {
            model = model.regroup(groups.get())?;
        }

        let mut warnings = recording.notes.clone();
        warnings.extend(model.report().warnings.iter().map(|warning| message(warning, &recording)));
        let mut description = format!("{name}, on {} rows", recording.samples().rows());
        if recording.lengths.len() > 1 && self.estimator.needs_order() {
            description += &format!(" in {} segments", recording.lengths.len());
        }
        let file = ModelFile::new(names.to_vec(), Model::Separation(model))?;
        self.fitting.deliver(&file.annotated(description, warnings), console)
    }
}

/// A warning with the user's names and lines, and the option that answers it.
fn message(warning: &Warning, recording: &Recording<'_>) -> String {
    match warning {
        Warning::ConstantColumn { column } => {
            format!("column {:?} is constant, and was left out", recording.names()[*column])
        }
        Warning::Spikes { rows } => recording.describe_spikes(rows),
        Warning::GaussianComponents { .. } => format!("{warning} (--contrast spectral)"),
        Warning::OneLump { suggested_groups, .. } => {
            format!("{warning} (--groups {suggested_groups})")
        }
        Warning::IterationLimit => format!("{warning} (--max-iterations)"),
        _ => warning.to_string(),
    }
}
