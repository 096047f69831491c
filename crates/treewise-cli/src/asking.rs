//! The commands that put a question to a model: `transform`, `clean`, `predict`, `forecast`, `score`,
//! `explain`, `sample` and `outliers`.

use std::path::{Path, PathBuf};

use clap::Args;
use treewise::internal::{describe_losses, describe_removal, scores_as_json, scores_in_words};
use treewise::scalp::Kind;
use treewise::{Answer, ModelFile, Output, Question, Source, Warning, WarningKind, ask, draw};
use treewise_io::{Loaded, TableFormat};

use crate::console::Console;
use crate::failure::Failure;
use crate::files::{Placing, Reading, read_model};
use crate::flags::choice;
use crate::long::{Excerpt, LongFile, Piecewise};
use crate::output::{check_output, check_table_output, write_cleaned, write_table};
use crate::split::write_each_column;

/// A model, and the table that it is asked about.
struct Inquiry {
    file: ModelFile,
    loaded: Loaded,
    name: String,
    drop_missing: bool,
}

/// The `model`, once it is known that an answer about the `data` has somewhere to go.
fn model_for(
    model: &PathBuf,
    data: &[PathBuf],
    output: Option<&Path>,
) -> Result<ModelFile, Failure> {
    check_table_output(output, data.iter().chain([model]))?;
    read_model(model)
}

impl Inquiry {
    fn open(
        model: &PathBuf,
        data: &[PathBuf],
        reading: &Reading,
        output: Option<&Path>,
    ) -> Result<Self, Failure> {
        Self::of(model_for(model, data, output)?, data, reading, output)
    }

    fn of(
        file: ModelFile,
        data: &[PathBuf],
        reading: &Reading,
        output: Option<&Path>,
    ) -> Result<Self, Failure> {
        let (loaded, name) = (reading.read_for(data, &file)?, data[0].display().to_string());
        check_table_output(output, &loaded.companions)?;
        Ok(Self { file, loaded, name, drop_missing: reading.drop_missing })
    }

    fn ask(&self, question: Question, console: &mut Console<'_>) -> Result<Answer<'_>, Failure> {
        let source = Source::from(&self.loaded.table).named(&self.name);
        let source = source.notes(self.loaded.notes.clone());
        let answer = ask(&self.file, &question.drop_missing(self.drop_missing), source)?;
        console.warn(answer.warnings());
        Ok(answer)
    }
}

/// A file for rows that are no recording.
pub(crate) fn table_path(word: &str) -> Result<PathBuf, &'static str> {
    use TableFormat::{Csv, CsvGzip, Npy, Parquet, Tsv, TsvGzip};
    match TableFormat::of(Path::new(word)) {
        Ok(Csv | Tsv | CsvGzip | TsvGzip | Parquet | Npy) => Ok(word.into()),
        _ => Err("these rows are no recording; give a .csv, .tsv, .csv.gz, .parquet or .npy file"),
    }
}

/// What `transform` and `clean` share.
#[derive(Args)]
struct Signals {
    /// A model that `separate` saved
    model: PathBuf,
    /// A table with a row a sample: text, .parquet, .xlsx, .npy, .wav, .edf, .bdf, .set, .vhdr, .fif or .hea.
    /// Several files go together as they do for `separate`
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write to this .csv, .tsv, .npy, .wav, .edf, .bdf, .set or .vhdr file [default: CSV on standard
    /// output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    piecewise: Piecewise,
}

#[derive(Args)]
pub(crate) struct Transform {
    /// Write only these components, counted from 0
    #[arg(long, value_name = "COMPONENTS", value_delimiter = ',')]
    keep: Option<Vec<usize>>,
    /// Write a file for each component: -o voice.wav gives voice-0.wav, voice-1.wav and so on
    #[arg(long, requires = "output")]
    split: bool,
    #[command(flatten)]
    signals: Signals,
}

impl Transform {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let Signals { model, data, output, reading, piecewise } = &self.signals;
        let (file, question) =
            (model_for(model, data, output.as_deref())?, Question::transform(self.keep.as_deref()));
        let is_audio =
            output.as_deref().map(TableFormat::of).transpose()? == Some(TableFormat::Wav);
        if let Some(long) =
            piecewise.open(&file, data, reading, output.as_deref(), !(is_audio || self.split))?
        {
            return long.write(&question, |_| true, &mut drop, console);
        }
        let inquiry = Inquiry::of(file, data, reading, output.as_deref())?;
        let mut answer = inquiry.ask(question, console)?;
        if is_audio && inquiry.file.model().room().is_none() {
            // At unit variance a player would clip the components. A room's sources keep their level.
            answer = answer.within_full_scale();
        }
        let (table, inputs) = (answer.into_table()?, data.iter().chain([model]));
        match output.as_deref() {
            Some(path) if self.split => {
                write_each_column(&table, &inquiry.loaded, path, inputs, console)
            }
            output => write_table(&table, Some(&inquiry.loaded), output, console),
        }
    }
}

fn in_state(word: &str) -> Result<(usize, usize), &'static str> {
    let numbers =
        word.split_once(':').and_then(|(state, u)| state.parse().ok().zip(u.parse().ok()));
    numbers.ok_or("give a state and a component, such as 1:4")
}

#[derive(Args)]
pub(crate) struct Clean {
    /// The components to remove, counted from 0
    #[arg(long, value_name = "COMPONENTS", value_delimiter = ',')]
    drop: Vec<usize>,
    /// Remove all the components of these groups
    #[arg(long, value_name = "GROUPS", value_delimiter = ',')]
    drop_group: Vec<usize>,
    /// Remove these components from one state alone, such as 1:4 for component 4 of state 1
    #[arg(long, value_name = "STATE:COMPONENT", value_delimiter = ',', value_parser = in_state)]
    drop_in_state: Vec<(usize, usize)>,
    /// Remove the components that are surely of these kinds
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = choice::<Kind>())]
    drop_kind: Vec<Kind>,
    /// Apply the fit's filters and average reference to the output too
    #[arg(long)]
    filtered: bool,
    #[command(flatten)]
    signals: Signals,
    #[command(flatten)]
    placing: Placing,
}

impl Clean {
    /// What the cleaning in an `answer` did.
    fn in_words(&self, file: &ModelFile, answer: &Answer<'_>) -> String {
        match answer.removed() {
            Some((components @ [_, ..], changes)) => {
                describe_removal(file, components, changes)
                    + &describe_losses(file, answer.band_losses())
            }
            _ if !self.drop_kind.is_empty() => {
                "Removed nothing: no component is surely of those kinds.\n".into()
            }
            _ => {
                "Removed nothing. To choose components, give --drop, --drop-group or --drop-kind.\n"
                    .into()
            }
        }
    }

    /// Cleans a long file. What that does is measured on an excerpt.
    fn in_pieces(
        &self,
        file: &ModelFile,
        long: &LongFile<'_>,
        question: &Question,
        console: &mut Console<'_>,
    ) -> Result<String, Failure> {
        let is_about_rows =
            |warning: &Warning| matches!(warning.kind, WarningKind::Table(_) | WarningKind::Other);
        let mut excerpt = Excerpt::default();
        long.write(question, is_about_rows, &mut |piece| excerpt.add(piece), console)?;
        let (excerpt, rows) = excerpt.joined()?;
        let answer = ask(file, &question.clone().drop_missing(true), &excerpt.table)?;
        console.warn(&Vec::from_iter(
            answer.warnings().iter().filter(|warning| !is_about_rows(warning)).cloned(),
        ));
        let extent =
            format!("These figures are from {} of the {rows} rows.\n", excerpt.table.rows());
        Ok(self.in_words(file, &answer) + if excerpt.table.rows() < rows { &extent } else { "" })
    }

    fn whole(
        &self,
        inquiry: &Inquiry,
        question: Question,
        console: &mut Console<'_>,
    ) -> Result<String, Failure> {
        let (answer, Inquiry { file, loaded, .. }) = (inquiry.ask(question, console)?, inquiry);
        let dropped =
            answer.removed().map(|(components, _)| components.to_vec()).unwrap_or_default();
        let (text, table) = (self.in_words(file, &answer), answer.into_table()?);
        match &self.signals.output {
            Some(path) => console.note(write_cleaned(&table, loaded, file, &dropped, path)?),
            None => write_table(&table, None, None, console)?,
        }
        Ok(text)
    }

    pub(crate) fn run(mut self, console: &mut Console<'_>) -> Result<(), Failure> {
        self.placing.apply(&mut self.signals.reading);
        let Signals { model, data, output, reading, piecewise } = &self.signals;
        let (output, file) = (output.as_deref(), model_for(model, data, output.as_deref())?);
        let file = file.of_numbers().unwrap_or(file);
        let question = Question::clean_in_states(&self.drop, &self.drop_group, &self.drop_in_state);
        let question = question.drop_kinds(self.drop_kind.iter().copied()).filtered(self.filtered);
        let text = match piecewise.open(&file, data, reading, output, !self.filtered)? {
            Some(long) => self.in_pieces(&file, &long, &question, console)?,
            None => {
                self.whole(&Inquiry::of(file.clone(), data, reading, output)?, question, console)?
            }
        };
        let out = if output.is_some() { &mut *console.out } else { &mut *console.err };
        Ok(out.write_all(text.as_bytes())?)
    }
}

/// A number between 0 and 1.
fn fraction(word: &str) -> Result<f64, &'static str> {
    word.parse().ok().filter(|&x| x > 0.0 && x < 1.0).ok_or("give a number between 0 and 1")
}

/// The columns that `predict` and `forecast` can add without a target.
#[derive(Args)]
struct Spread {
    /// Add the quantiles at these levels, such as 0.05,0.95
    #[arg(long, value_name = "LEVELS", value_delimiter = ',', value_parser = fraction)]
    quantiles: Option<Vec<f64>>,
    /// Add the ends of the central interval with this coverage, calibrated if the fit was
    #[arg(long, value_name = "COVERAGE", value_parser = fraction)]
    interval: Option<f64>,
    /// Add the variance
    #[arg(long)]
    variance: bool,
    /// Add each node's probability, before the row's target is seen
    #[arg(long)]
    priors: bool,
}

impl Spread {
    fn outputs(self) -> impl Iterator<Item = Output> {
        let outputs = [
            self.variance.then_some(Output::Variance),
            self.quantiles.map(Output::Quantiles),
            self.interval.map(Output::Interval),
            self.priors.then_some(Output::Priors),
        ];
        outputs.into_iter().flatten()
    }
}

#[derive(Args)]
pub(crate) struct Predict {
    /// A model that `fit` or `density` saved
    model: PathBuf,
    /// A table with a row a sample: text, .parquet, .xlsx, .npy, .wav, .edf or .bdf
    data: PathBuf,
    /// Write to this .csv, .tsv, .csv.gz, .parquet or .npy file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", value_parser = table_path)]
    output: Option<PathBuf>,
    #[command(flatten)]
    spread: Spread,
    /// Add the probability of a target no larger than the row's, and for a model of censored rows
    /// that of survival
    #[arg(long)]
    cdf: bool,
    /// Add the quantile residual, which is standard normal if the model is right
    #[arg(long)]
    residuals: bool,
    /// Add each node's, Gaussian's or state's probability, given the whole row or subject
    #[arg(long)]
    posteriors: bool,
    /// Add each state's probability, or each node's in a Markov tree, given the whole sequence
    #[arg(long)]
    smoothed: bool,
    /// Add the expert on a Markov tree's likeliest path, or a separation's state
    #[arg(long)]
    path: bool,
    /// Add a density's columns, with each gap filled by its conditional mean or likeliest category
    #[arg(long)]
    impute: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    piecewise: Piecewise,
}

impl Predict {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let outputs = [
            self.impute.then_some(Output::Imputed),
            self.cdf.then_some(Output::Cdf),
            self.residuals.then_some(Output::Residuals),
            self.posteriors.then_some(Output::Posteriors),
            self.smoothed.then_some(Output::Smoothed),
            self.path.then_some(Output::Path),
        ];
        let (output, data) = (self.output.as_deref(), [self.data]);
        let file = model_for(&self.model, &data, output)?;
        let question =
            Question::predict(self.spread.outputs().chain(outputs.into_iter().flatten()));
        if let Some(long) = self.piecewise.open(&file, &data, &self.reading, output, true)? {
            return long.write(&question, |_| true, &mut drop, console);
        }
        let inquiry = Inquiry::of(file, &data, &self.reading, output)?;
        let answer = inquiry.ask(question, console)?;
        write_table(&answer.table()?, None, output, console)
    }
}

#[derive(Args)]
pub(crate) struct Forecast {
    /// A model that `fit` saved, with --markov or --lags
    model: PathBuf,
    /// The rows so far. For a model with inputs, a row for each step follows, with an empty target
    data: PathBuf,
    /// The number of rows to forecast
    #[arg(long, value_name = "N")]
    steps: usize,
    /// Write to this .csv, .tsv, .csv.gz, .parquet or .npy file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", value_parser = table_path)]
    output: Option<PathBuf>,
    #[command(flatten)]
    spread: Spread,
    /// The seed of the paths that are simulated for a model with lags
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    reading: Reading,
}

impl Forecast {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let output = self.output.as_deref();
        let inquiry = Inquiry::open(&self.model, &[self.data], &self.reading, output)?;
        let answer = inquiry
            .ask(Question::forecast(self.steps, self.spread.outputs(), self.seed), console)?;
        write_table(&answer.table()?, None, output, console)
    }
}

#[derive(Args)]
pub(crate) struct Score {
    /// A model that `fit` or `density` saved
    model: PathBuf,
    /// A table with a row a sample: text, .parquet, .xlsx, .npy, .wav, .edf or .bdf
    data: PathBuf,
    /// Print the scores as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Score {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let inquiry = Inquiry::open(&self.model, &[self.data], &self.reading, None)?;
        let answer = inquiry.ask(Question::score(), console)?;
        let scores = answer.scores().expect("scores were asked for");
        Ok(match self.json {
            true => writeln!(console.out, "{}", scores_as_json(scores)),
            false => writeln!(console.out, "{}", scores_in_words(&inquiry.file, scores)),
        }?)
    }
}

#[derive(Args)]
pub(crate) struct Explain {
    /// A model that `fit` saved
    model: PathBuf,
    /// A table with a row a sample, best one that the fit did not see. Importances need its target
    data: PathBuf,
    /// Write the mean prediction at each of some values of this input, instead of the importances
    #[arg(long, value_name = "COL")]
    effect: Option<String>,
    /// The levels of the effect's quantiles [default: 0.05,0.95]
    #[arg(long, value_name = "LEVELS", value_delimiter = ',', value_parser = fraction, requires = "effect")]
    quantiles: Option<Vec<f64>>,
    /// The seed of the shuffles, and of the sample of a large table
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write to this .csv, .tsv, .csv.gz, .parquet or .npy file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", value_parser = table_path)]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Explain {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let output = self.output.as_deref();
        let inquiry = Inquiry::open(&self.model, &[self.data], &self.reading, output)?;
        let question = match self.effect {
            Some(input) => Question::effect(input, self.quantiles.as_deref(), self.seed),
            None => Question::importances(self.seed),
        };
        write_table(&inquiry.ask(question, console)?.table()?, None, output, console)
    }
}

#[derive(Args)]
#[command(mut_group("Reading", |group| group.requires("data")))]
pub(crate) struct Sample {
    /// A model that `fit` or `density` saved
    model: PathBuf,
    /// The inputs to draw targets for. For a density, rows whose gaps and missing columns are drawn
    data: Option<PathBuf>,
    /// The number of draws [default: 1 for each row of DATA, or else 1000]
    #[arg(short, value_name = "N")]
    n: Option<usize>,
    /// The seed of the draws
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write to this .csv, .tsv, .csv.gz, .parquet or .npy file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", value_parser = table_path)]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Sample {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let output = self.output.as_deref();
        let table = if let Some(data) = self.data {
            let inquiry = Inquiry::open(&self.model, &[data], &self.reading, output)?;
            inquiry.ask(Question::sample(self.n.unwrap_or(1), self.seed), console)?.table()?
        } else {
            check_output(output, [&self.model])?;
            draw(&read_model(&self.model)?, self.n.unwrap_or(1000), self.seed)?.table()?
        };
        write_table(&table, None, output, console)
    }
}

#[derive(Args)]
pub(crate) struct Outliers {
    /// A model that `density` saved
    model: PathBuf,
    /// A table with a row a sample
    data: PathBuf,
    /// The number of rows to list
    #[arg(short, value_name = "N", default_value_t = 20)]
    n: usize,
    /// Write to this .csv, .tsv, .csv.gz or .parquet file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE", value_parser = table_path)]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Outliers {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<(), Failure> {
        let output = self.output.as_deref();
        let inquiry = Inquiry::open(&self.model, &[self.data], &self.reading, output)?;
        write_table(
            &inquiry.ask(Question::outliers(self.n), console)?.table()?,
            None,
            output,
            console,
        )
    }
}
