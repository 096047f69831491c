//! `treewise separate`.

use std::num::NonZeroUsize;

use clap::{Args, ValueEnum};
use treewise::prepare::{Note, Place, Prepared, Table};
use treewise::tca::{
    self, BuiltinContrast, EdgePrior, Entropy, Ica, IcaConfig, Kgv, Separation, TcaConfig,
    TcaError, Warning,
};
use treewise::{Model, ModelFile, Samples, WhiteningError};

use crate::Console;
use crate::failure::Failure;
use crate::files::{Input, check_output};
use crate::fitting::{Fitting, with_effort};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Structure {
    /// Uncorrelated components, with edges only where they are dependent
    Clusters,
    /// Components that may correlate, on one tree
    Tree,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Contrast {
    /// Kernel density estimates: the most accurate
    Kde,
    /// The kernel generalised variance
    Kgv,
    /// Third and fourth cumulants: the quickest
    Cumulant,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    Tca,
    Fastica,
    Jade,
    Picard,
}

#[derive(Clone, Copy, ValueEnum)]
enum Search {
    /// Gradient descent, and moves out of local minima
    Moves,
    /// Gradient descent alone
    Descent,
    /// Gradient descent, adding one edge at a time
    Grow,
    /// Grid searches over pairs of components: slow
    Sweep,
}

#[derive(Clone, Copy, ValueEnum)]
enum Start {
    Picard,
    Fastica,
    Jade,
    Cumulant,
    Kde,
    Random,
}

/// The options that only TCA has.
#[derive(Args)]
#[command(next_help_heading = "TCA")]
struct Tca {
    /// What ties the components [default: clusters]
    #[arg(long)]
    structure: Option<Structure>,
    /// How dependence is measured [default: kde]
    #[arg(long)]
    contrast: Option<Contrast>,
    /// How to search [default: moves]
    #[arg(long)]
    search: Option<Search>,
    /// Where the search begins [default: picard; kde for the kgv contrast]
    #[arg(long)]
    start: Option<Start>,
    /// The cost of an edge, in nats [default: calibrated for clusters; a tree spans all]
    #[arg(long, value_name = "X")]
    edge_penalty: Option<f64>,
    /// The kde contrast's bandwidth, in standard deviations [default: from the number of rows]
    #[arg(long, value_name = "X")]
    bandwidth: Option<f64>,
    /// Keep the contrast's own solution. No fit is refined by likelihood at present
    #[arg(long)]
    no_refine: bool,
}

#[derive(Args)]
pub(crate) struct Separate {
    /// TCA, or an algorithm of plain ICA
    #[arg(long, default_value = "tca")]
    method: Method,
    /// Separate only the leading K principal components [default: the rank]
    #[arg(long, value_name = "K")]
    components: Option<NonZeroUsize>,
    /// Cut the components into K groups by average linkage [default: the forest's trees]
    #[arg(long, value_name = "K")]
    groups: Option<NonZeroUsize>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    fitting: Fitting,
    #[command(flatten)]
    tca: Tca,
}

impl Tca {
    fn config(&self) -> Result<(TcaConfig, String), Failure> {
        let (contrast, name): (BuiltinContrast, _) =
            match (self.contrast.unwrap_or(Contrast::Kde), self.bandwidth) {
                (Contrast::Kde, bandwidth) => {
                    (bandwidth.map_or_else(Entropy::kde, Entropy::kde_with_bandwidth).into(), "KDE")
                }
                (_, Some(_)) => {
                    return Err(Failure::Usage(
                        "--bandwidth applies only to --contrast kde".into(),
                    ));
                }
                (Contrast::Kgv, None) => (Kgv::default().into(), "KGV"),
                (Contrast::Cumulant, None) => (Entropy::gram_charlier().into(), "cumulant"),
            };
        let (structure, shape) = match self.structure.unwrap_or(Structure::Clusters) {
            Structure::Clusters => (tca::Structure::Clusters, "clusters"),
            Structure::Tree => (tca::Structure::Tree, "a tree"),
        };
        let search = match self.search.unwrap_or(Search::Moves) {
            Search::Moves => tca::Search::Moves,
            Search::Descent => tca::Search::Descent,
            Search::Grow => tca::Search::Grow,
            Search::Sweep => tca::Search::Sweep,
        };
        let start = self.start.map(|start| match start {
            Start::Picard => tca::Start::Ica(Ica::Picard),
            Start::Fastica => tca::Start::Ica(Ica::FastIca),
            Start::Jade => tca::Start::Ica(Ica::Jade),
            Start::Cumulant => tca::Start::Tca(Entropy::gram_charlier()),
            Start::Kde => tca::Start::Tca(Entropy::kde()),
            Start::Random => tca::Start::Random,
        });
        if self.edge_penalty.is_some_and(|penalty| !penalty.is_finite()) {
            return Err(Failure::Usage("--edge-penalty must be a finite number".into()));
        }
        let config = TcaConfig::default().structure(structure).contrast(contrast).search(search);
        let config = start.into_iter().fold(config, TcaConfig::start);
        let config = self
            .edge_penalty
            .map(EdgePrior::constant)
            .into_iter()
            .fold(config, TcaConfig::edge_prior);
        Ok((config, format!("TCA for {shape}, with the {name} contrast")))
    }

    fn is_set(&self) -> bool {
        let choices = [
            self.structure.is_some(),
            self.contrast.is_some(),
            self.search.is_some(),
            self.start.is_some(),
        ];
        choices.contains(&true) || self.edge_penalty.or(self.bandwidth).is_some()
    }
}

type Fit<'a> = Box<dyn FnOnce(Samples<'_>) -> Result<Separation, TcaError> + 'a>;

impl Separate {
    /// The fit that the options ask for, and its name.
    fn estimator(&self) -> Result<(Fit<'_>, String), Failure> {
        macro_rules! fit_of {
            ($kind:ty, $config:expr) => {{
                let components = self.components.map(NonZeroUsize::get);
                let config = components.into_iter().fold($config, <$kind>::components);
                Box::new(move |x: Samples<'_>| with_effort!($kind, config, self.fitting).fit(x))
            }};
        }
        let (algorithm, name) = match self.method {
            Method::Tca => {
                let (config, name) = self.tca.config()?;
                return Ok((fit_of!(TcaConfig, config), name));
            }
            _ if self.tca.is_set() => {
                return Err(Failure::Usage("plain ICA has no structure, contrast, search, start, edge penalty or bandwidth; use --method tca".into()));
            }
            Method::Fastica => (Ica::FastIca, "FastICA"),
            Method::Jade => (Ica::Jade, "JADE"),
            Method::Picard => (Ica::Picard, "Picard's ICA"),
        };
        Ok((fit_of!(IcaConfig, IcaConfig::default().algorithm(algorithm)), name.into()))
    }

    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let (fit, name) = self.estimator()?;
        let path = &self.input.data;
        check_output(self.fitting.output.as_deref(), &[path])?;
        let loaded = self.input.read()?;
        let prepared = self
            .fitting
            .selection(self.input.drop_missing)
            .apply(&loaded.table)
            .map_err(Failure::at(path))?;
        let most = self.components.map_or(prepared.names().len(), NonZeroUsize::get);
        if self.groups.is_some_and(|groups| groups.get() > most) {
            return Err(Failure::Usage(format!(
                "there are at most {most} components, so --groups cannot be more"
            )));
        }
        let named = |error| match error {
            TcaError::Whitening(WhiteningError::Scale { column }) => Failure::Data(format!(
                "column {:?} is on a scale beyond 1e±150; change its units",
                prepared.names()[column]
            )),
            _ => error.into(),
        };
        let mut model = fit(prepared.samples()).map_err(named).map_err(Failure::at(path))?;
        if let Some(groups) = self.groups {
            model = model.regroup(groups.get())?;
        }

        let mut warnings = loaded.notes.clone();
        warnings.extend(prepared.notes().iter().chain(&prepared.trends()).map(|note| match note {
            Note::Counts(_) => format!("{note} (--ignore)"),
            _ => note.to_string(),
        }));
        warnings.extend(
            model
                .report()
                .warnings
                .iter()
                .map(|warning| message(warning, &loaded.table, &prepared)),
        );
        let description = format!("{name}, on {} rows", prepared.samples().rows());
        let file = ModelFile::new(prepared.names().to_vec(), Model::Separation(model))?;
        self.fitting.deliver(&file.annotated(description, warnings), console)
    }
}

/// A warning with the user's names and lines, and the option that answers it.
fn message(warning: &Warning, table: &Table, prepared: &Prepared<'_>) -> String {
    match warning {
        Warning::ConstantColumn { column } => {
            format!("column {:?} is constant, and was left out", prepared.names()[*column])
        }
        Warning::Spikes { rows } => {
            let number = |&row: &usize| match table.place(prepared.table_row(row)) {
                Place::Line(line) => line,
                _ => prepared.table_row(row),
            };
            let counted = if matches!(table.place(0), Place::Line(_)) {
                "as lines of the file"
            } else {
                "from 0"
            };
            format!(
                "{} (counted {counted})",
                Warning::Spikes { rows: rows.iter().map(number).collect() }
            )
        }
        Warning::OneLump { suggested_groups, .. } => {
            format!("{warning} (--groups {suggested_groups})")
        }
        Warning::IterationLimit => format!("{warning} (--max-iterations)"),
        _ => warning.to_string(),
    }
}
