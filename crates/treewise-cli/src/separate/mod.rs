//! `treewise separate`.

mod estimator;
mod recording;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use treewise::spectral::SpectralError;
use treewise::tca::{TcaError, Warning};
use treewise::{Model, ModelFile, Samples, Scores, WhiteningError};

use self::estimator::Estimator;
use self::recording::Tables;
pub(crate) use self::recording::spikes_at;
use crate::Console;
use crate::failure::Failure;
use crate::fitting::Fitting;
use crate::output::check_output;

#[derive(Args)]
pub(crate) struct Separate {
    /// Cut the components into K groups by average linkage [default: the forest's trees]
    #[arg(long, value_name = "K")]
    groups: Option<NonZeroUsize>,
    /// Rank the components and the groups by their likeness to these channels, fitted or not
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    reference: Vec<String>,
    /// Score each component and edge by how well it comes back in N refits to half of the rows
    #[arg(long, value_name = "N")]
    stability: Option<NonZeroUsize>,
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
        let (loaded, difference) = self.tables.read(
            &self.fitting,
            &self.reference,
            self.estimator.needs_order() || self.fitting.holdout.is_some(),
        )?;
        let recording = self.tables.recording(loaded, &self.fitting, &self.reference)?;
        let names = &recording.names;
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
        let (rows, kept) = (recording.rows(), self.fitting.kept(recording.rows())?);
        let x = recording.samples(0..kept.unwrap_or(rows));
        let lengths = recording.lengths_among(&Vec::from_iter(0..x.rows()));
        let mut model = fit(x, &lengths).map_err(named).map_err(Failure::at(paths[0]))?;
        if let Some(refits) = self.stability {
            let refit =
                |some: Samples<'_>, rows: &[usize]| fit(some, &recording.lengths_among(rows));
            let scored = model.with_stability(x, refits.get(), self.fitting.seed, refit);
            model = scored.map_err(|error| {
                Failure::Data(format!("a refit to half of the rows failed: {error} (--stability)"))
            })?;
        }
        if let Some(groups) = self.groups {
            model = model.regroup(groups.get())?;
        }

        let mut warnings = recording.notes.clone();
        warnings.extend(
            model
                .report()
                .warnings
                .iter()
                .map(|warning| message(warning, names, |rows| recording.describe_spikes(rows))),
        );
        let mut description = format!("{name}, on {} rows", x.rows());
        if lengths.len() > 1 && self.estimator.needs_order() {
            description += &format!(" in {} segments", lengths.len());
        }
        if let Some(cutoff) = self.tables.high_pass {
            description += &format!(", high-passed at {cutoff} Hz");
        }
        let likeness =
            recording.references(0..x.rows()).map(|own| model.likeness(x, own)).transpose()?;
        let scores = kept.map(|kept| Scores::of_separation(&model, recording.samples(kept..rows)));
        let scores = scores.transpose().map_err(|error| {
            Failure::Data(format!("cannot score the held-out rows: {error} (--holdout)"))
        })?;
        let mut file = ModelFile::new(names.to_vec(), Model::Separation(model))?;
        file = scores.into_iter().fold(file, ModelFile::with_held_out);
        if let Some(likeness) = likeness {
            file = file.with_reference(self.reference.clone(), likeness)?;
        }
        if let Some(rate) = recording.rate {
            file = file.with_sampling(rate, self.tables.high_pass)?;
        }
        file = self.tables.sequence.iter().fold(file, ModelFile::with_sequence);
        let file = difference.into_iter().fold(file, ModelFile::with_difference);
        self.fitting.deliver(&file.annotated(description, warnings), &[], console)
    }
}

/// A warning with the user's names and lines, and the option that answers it.
pub(crate) fn message(
    warning: &Warning,
    names: &[String],
    spikes: impl Fn(&[usize]) -> String,
) -> String {
    match warning {
        Warning::Spikes { rows } => spikes(rows),
        Warning::GaussianComponents { .. } => format!("{warning} (--contrast spectral)"),
        Warning::OneLump { suggested_groups, .. } => {
            format!("{warning} (--groups {suggested_groups})")
        }
        Warning::IterationLimit => format!("{warning} (--max-iterations)"),
        _ => warning.message(names),
    }
}
