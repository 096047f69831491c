//! `separate`, `density` and `fit`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use treewise::spec::Task;
use treewise::{Control, Data, Error, ModelFile, Spec, fit_with};
use treewise_core::internal::Run;
use treewise_io::IoError;

use crate::console::Console;
use crate::failure::Failure;
use crate::files::{Placing, Reading, read_model, source};
use crate::flags;
use crate::long::{in_file, is_mono, sources};
use crate::output::{check_output, write_text};

/// Fits quicker than this show no progress.
const QUIET: Duration = Duration::from_millis(400);

/// A control that shows progress on a terminal, until it is dropped.
fn with_progress() -> Control {
    let style =
        ProgressStyle::with_template("{spinner} {elapsed} {msg}").expect("the template is valid");
    let line = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    let drawn = AtomicU64::new(0);
    Control::default().on_progress(move |progress| {
        // The fit waits while the line is drawn, so that is done at most ten times a second.
        let elapsed = line.elapsed();
        let tenth = elapsed.as_millis() as u64 / 100;
        if elapsed > QUIET && drawn.swap(tenth, Ordering::Relaxed) != tenth {
            let (stage, iteration) = (progress.stage, progress.iteration);
            let objective = progress.objective;
            line.set_message(format!("{stage}: iteration {iteration}, objective {objective:.5}"));
        }
    })
}

/// What every command that fits shares.
#[derive(Args)]
pub(crate) struct Running {
    #[command(flatten)]
    preparation: flags::Preparation,
    #[command(flatten)]
    effort: flags::Effort,
    /// Threads to use. They never change the result [default: one a core]
    #[arg(long, value_name = "N", help_heading = "Running")]
    threads: Option<usize>,
    #[command(flatten)]
    pub(crate) reading: Reading,
}

impl Running {
    /// The `spec` with these options, if they all go together.
    pub(crate) fn checked(&self, spec: Spec) -> Result<Spec, Failure> {
        let spec = self.effort.apply(self.preparation.apply(spec));
        let spec = self.reading.rate.into_iter().fold(spec, Spec::rate);
        let spec = spec.drop_missing(self.reading.drop_missing);
        spec.check().map_err(Error::from)?;
        Ok(spec)
    }

    /// Fits what `read` gives, which runs on the same threads.
    pub(crate) fn fit<'a>(
        &self,
        spec: &Spec,
        read: impl FnOnce() -> Result<Data<'a>, Failure> + Send,
    ) -> Result<ModelFile, Failure> {
        let threads = Control::default().threads(self.threads.unwrap_or(0));
        Run::start(&threads, |_| Ok(fit_with(spec, read()?, &with_progress())?))
    }
}

/// What the three commands that save one model share.
#[derive(Args)]
struct Fitting {
    /// Save the model to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    running: Running,
}

impl Fitting {
    fn read<'a>(&self, spec: &Spec, paths: &'a [PathBuf]) -> Result<Data<'a>, Failure> {
        let options = self.running.reading.options().columns(spec.named_columns());
        if spec.is_online() {
            for path in paths {
                let pieces = options.read_in_pieces(path).map_err(in_file(path))?;
                check_output(self.output.as_deref(), pieces.companions())?;
            }
            let are_channels = paths.len() > 1 && paths.iter().all(|path| is_mono(&options, path));
            if are_channels {
                return Err(Failure::Usage(
                    "--online takes the channels from one file; join these mono files first".into(),
                ));
            }
            return Ok(Data::pieces(move || Ok::<_, IoError>(sources(options.clone(), paths))));
        }
        let tables = options.read_together(paths)?;
        check_output(self.output.as_deref(), tables.iter().flat_map(|loaded| &loaded.companions))?;
        Ok(Data::segments(tables.into_iter().zip(paths).map(|(loaded, path)| source(loaded, path))))
    }

    fn run(&self, spec: Spec, paths: &[PathBuf], console: &mut Console<'_>) -> Result<(), Failure> {
        let spec = self.running.checked(spec)?;
        check_output(self.output.as_deref(), paths)?;
        let file = self.running.fit(&spec, || self.read(&spec, paths))?;
        console.warn(&file.typed_warnings());
        self.output.as_ref().map(|path| write_text(path, &file.to_json())).transpose()?;
        Ok(console.summarise(&file, self.json)?)
    }
}

#[derive(Args)]
pub(crate) struct Separate {
    /// Tables with a row a sample: text, .parquet, .xlsx, .npy, .wav, .edf, .bdf, .set, .vhdr, .fif or .hea.
    /// Several mono .wav files are channels, and any others are segments of one recording
    #[arg(required = true)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    separation: flags::Separation,
    #[command(flatten)]
    recording: flags::Recording,
    #[command(flatten)]
    tca: flags::Tca,
    #[command(flatten)]
    room: flags::Room,
    #[command(flatten)]
    long: flags::Long,
    #[command(flatten)]
    fitting: Fitting,
    #[command(flatten)]
    placing: Placing,
}

impl Separate {
    pub(crate) fn run(mut self, console: &mut Console<'_>) -> Result<(), Failure> {
        self.placing.apply(&mut self.fitting.running.reading);
        let spec = self.tca.apply(self.recording.apply(self.separation.apply(Spec::separation())));
        self.fitting.run(self.long.apply(self.room.apply(spec)), &self.data, console)
    }
}

/// The model that EM begins at.
#[derive(Args)]
struct Continuing {
    /// Begin EM at this model. It sets the size, and the options that state the model
    #[arg(long, value_name = "MODEL", help_heading = "Running")]
    start: Option<PathBuf>,
}

impl Continuing {
    fn apply(&self, spec: Spec) -> Result<Spec, Failure> {
        let file = self.start.as_deref().map(read_model).transpose()?;
        Ok(file.into_iter().fold(spec, Spec::start_model))
    }
}

#[derive(Args)]
#[group(skip)]
pub(crate) struct Density {
    /// A table with a row a sample: text, .parquet, .xlsx, .npy, .wav, .edf or .bdf
    data: PathBuf,
    #[command(flatten)]
    density: flags::Density,
    #[command(flatten)]
    large: flags::Large,
    #[command(flatten)]
    continuing: Continuing,
    #[command(flatten)]
    fitting: Fitting,
}

impl Density {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let spec = self.large.apply(self.density.apply(Spec::density()));
        self.fitting.run(self.continuing.apply(spec)?, &[self.data], console)
    }
}

#[derive(Args)]
pub(crate) struct Fit {
    /// A table with a row a sample: text, .parquet, .xlsx, .npy, .wav, .edf or .bdf
    data: PathBuf,
    #[command(flatten)]
    prediction: flags::Prediction,
    #[command(flatten)]
    families: flags::Families,
    #[command(flatten)]
    tree: flags::OneTree,
    #[command(flatten)]
    nodes: flags::Nodes,
    #[command(flatten)]
    large: flags::Large,
    #[command(flatten)]
    continuing: Continuing,
    #[command(flatten)]
    fitting: Fitting,
}

impl Fit {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let spec = self.tree.apply(self.prediction.apply(Spec::new(Task::Prediction)));
        let spec = self.continuing.apply(self.families.apply(spec))?;
        self.fitting.run(self.large.apply(self.nodes.apply(spec)), &[self.data], console)
    }
}
