//! The method that the options of `treewise separate` ask for.

use std::num::NonZeroUsize;

use clap::{Args, ValueEnum};
use treewise::Samples;
use treewise::spectral::{SecondOrder, SecondOrderConfig, Series, SpectralConfig, SpectralError};
use treewise::tca::{
    self, BuiltinContrast, EdgePrior, Entropy, Ica, IcaConfig, Kgv, Separation, TcaConfig,
};

use crate::failure::{Failure, require};
use crate::fitting::{Fitting, with_effort};
use crate::training::counts;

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
    /// Spectra: for time series, even Gaussian ones
    Spectral,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    Tca,
    Fastica,
    Jade,
    Picard,
    Sobi,
    Tdsep,
    Pham,
}

#[derive(Clone, Copy, ValueEnum)]
enum Search {
    /// Gradient descent, and moves out of local minima
    Moves,
    /// Gradient descent, and one round of re-hanging nodes
    Rehang,
    /// Gradient descent alone
    Descent,
    /// Gradient descent, adding one edge at a time
    Grow,
    /// Gradient descent, and moves within the subtrees that stand most apart
    Subtrees,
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
    Sobi,
    Tdsep,
    Pham,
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
    /// How to search [default: moves; rehang for the kgv contrast from its usual start]
    #[arg(long)]
    search: Option<Search>,
    /// Where the search begins [default: picard; kde for the kgv contrast, pham for the spectral]
    #[arg(long)]
    start: Option<Start>,
    /// The cost of an edge, in nats [default: calibrated for clusters; a tree spans all]
    #[arg(long, value_name = "X")]
    edge_penalty: Option<f64>,
    /// The kde contrast's bandwidth, in standard deviations [default: from the number of rows]
    #[arg(long, value_name = "X")]
    bandwidth: Option<f64>,
    /// Hold a tree's covariance to one that factorises in it, with this weight, such as 100
    #[arg(long, value_name = "X")]
    covariance_constraint: Option<f64>,
    /// Keep the contrast's own solution, without refining it by likelihood
    #[arg(long)]
    no_refine: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Method")]
pub(super) struct Estimator {
    /// TCA, an algorithm of plain ICA, or one for independent time series
    #[arg(long, default_value = "tca")]
    method: Method,
    /// Separate only the leading K principal components [default: the rank]
    #[arg(long, value_name = "K")]
    components: Option<NonZeroUsize>,
    /// The deviation of the window that smooths spectra, in cycles a sample [default: from the data]
    #[arg(long, value_name = "X")]
    width: Option<f64>,
    /// The lags of SOBI or TDSEP, such as 1..20 or 1,2,5 [default: from the number of rows]
    #[arg(long, value_name = "LAGS", value_delimiter = ',', value_parser = counts)]
    lags: Vec<std::ops::RangeInclusive<usize>>,
    #[command(flatten)]
    tca: Tca,
}

impl Tca {
    /// The contrast for independent samples, unless it is the spectral one, and its name.
    fn contrast(&self) -> (Option<BuiltinContrast>, &'static str) {
        match self.contrast.unwrap_or(Contrast::Kde) {
            Contrast::Kde => (
                Some(self.bandwidth.map_or_else(Entropy::kde, Entropy::kde_with_bandwidth).into()),
                "KDE",
            ),
            Contrast::Kgv => (Some(Kgv::default().into()), "KGV"),
            Contrast::Cumulant => (Some(Entropy::gram_charlier().into()), "cumulant"),
            Contrast::Spectral => (None, "spectral"),
        }
    }

    /// The start, if it is a method for time series.
    fn series_start(&self) -> Option<SecondOrder> {
        match self.start? {
            Start::Sobi => Some(SecondOrder::Sobi),
            Start::Tdsep => Some(SecondOrder::Tdsep),
            Start::Pham => Some(SecondOrder::Pham),
            _ => None,
        }
    }

    fn config(&self) -> Result<(TcaConfig, String), Failure> {
        let is_kde = matches!(self.contrast, None | Some(Contrast::Kde));
        require(is_kde || self.bandwidth.is_none(), "--bandwidth applies only to --contrast kde")?;
        require(
            self.edge_penalty.is_none_or(f64::is_finite),
            "--edge-penalty must be a finite number",
        )?;
        let (structure, shape) = match self.structure.unwrap_or(Structure::Clusters) {
            Structure::Clusters => (tca::Structure::Clusters, "clusters"),
            Structure::Tree => (tca::Structure::Tree, "a tree"),
        };
        let search = self.search.map(|search| match search {
            Search::Moves => tca::Search::Moves,
            Search::Rehang => tca::Search::Rehang,
            Search::Descent => tca::Search::Descent,
            Search::Grow => tca::Search::Grow,
            Search::Subtrees => tca::Search::Subtrees,
            Search::Sweep => tca::Search::Sweep,
        });
        let start = self.start.and_then(|start| match start {
            Start::Picard => Some(tca::Start::Ica(Ica::Picard)),
            Start::Fastica => Some(tca::Start::Ica(Ica::FastIca)),
            Start::Jade => Some(tca::Start::Ica(Ica::Jade)),
            Start::Cumulant => Some(tca::Start::Tca(Entropy::gram_charlier())),
            Start::Kde => Some(tca::Start::Tca(Entropy::kde())),
            Start::Random => Some(tca::Start::Random),
            Start::Sobi | Start::Tdsep | Start::Pham => None,
        });
        let (contrast, name) = self.contrast();
        let mut config =
            search.into_iter().fold(TcaConfig::default().structure(structure), TcaConfig::search);
        config = contrast.into_iter().fold(config, TcaConfig::contrast);
        config = start.into_iter().fold(config, TcaConfig::start);
        config =
            self.covariance_constraint.into_iter().fold(config, TcaConfig::covariance_constraint);
        if self.no_refine {
            config = config.refine(false);
        }
        config = self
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
        choices.contains(&true)
            || self.edge_penalty.or(self.bandwidth).or(self.covariance_constraint).is_some()
    }
}

type Fitted = Result<Separation, SpectralError>;
/// Fits rows that are cut into segments of these lengths.
type Fit<'a> = Box<dyn Fn(Samples<'_>, &[usize]) -> Fitted + 'a>;

impl Estimator {
    pub(super) fn components(&self) -> Option<usize> {
        self.components.map(NonZeroUsize::get)
    }

    /// Whether it takes the rows as time series.
    pub(super) fn needs_order(&self) -> bool {
        matches!(self.method, Method::Sobi | Method::Tdsep | Method::Pham)
            || self.tca.contrast == Some(Contrast::Spectral)
    }

    fn second_order(&self, method: SecondOrder, fitting: &Fitting) -> SecondOrderConfig {
        let config = SecondOrderConfig::default().method(method).control(fitting.control());
        self.components().into_iter().fold(config, SecondOrderConfig::components)
    }

    fn fit_tca(
        &self,
        config: TcaConfig,
        fitting: &Fitting,
        x: Samples<'_>,
        lengths: &[usize],
    ) -> Fitted {
        let mut config = self.components().into_iter().fold(config, TcaConfig::components);
        let start = self.tca.series_start();
        if let Some(method) = start.filter(|_| !self.needs_order()) {
            let first = self.second_order(method, fitting).fit(Series::segments(x, lengths))?;
            config = config.start(tca::Start::Unmixing(first.unmixing().clone()));
        }
        let config = with_effort!(TcaConfig, config, fitting);
        if !self.needs_order() {
            return Ok(config.fit(x)?);
        }
        let config = start.into_iter().fold(config.into(), SpectralConfig::start);
        self.width.into_iter().fold(config, SpectralConfig::width).fit(Series::segments(x, lengths))
    }

    fn fit_series(
        &self,
        method: SecondOrder,
        fitting: &Fitting,
        x: Samples<'_>,
        lengths: &[usize],
    ) -> Fitted {
        let mut config = self.second_order(method, fitting);
        config = self.width.into_iter().fold(config, SecondOrderConfig::width);
        config = fitting.max_iterations.into_iter().fold(config, SecondOrderConfig::max_iterations);
        config = fitting.tolerance.into_iter().fold(config, SecondOrderConfig::tolerance);
        if !self.lags.is_empty() {
            config = config.lags(self.lags.iter().cloned().flatten());
        }
        config.fit(Series::segments(x, lengths))
    }

    /// The fit that the options ask for, and its name.
    pub(super) fn build<'a>(&'a self, fitting: &'a Fitting) -> Result<(Fit<'a>, String), Failure> {
        require(
            self.method == Method::Tca || !self.tca.is_set(),
            "only TCA has a structure, contrast, search, start, edge penalty, bandwidth or constraint; use --method tca",
        )?;
        require(
            self.needs_order() || self.width.is_none(),
            "--width applies only to --contrast spectral and --method sobi, tdsep or pham",
        )?;
        require(
            matches!(self.method, Method::Sobi | Method::Tdsep) || self.lags.is_empty(),
            "--lags applies only to --method sobi or tdsep",
        )?;
        require(
            self.method == Method::Tca
                || !self.needs_order()
                || fitting.starts.is_none_or(|starts| starts == 1),
            "this method has no random start, so it takes only one",
        )?;
        let ica = |algorithm, name: &str| -> (Fit<'a>, String) {
            let config = self
                .components()
                .into_iter()
                .fold(IcaConfig::default().algorithm(algorithm), IcaConfig::components);
            (
                Box::new(move |x, _| Ok(with_effort!(IcaConfig, config.clone(), fitting).fit(x)?)),
                name.into(),
            )
        };
        let series = |method, name: &str| -> (Fit<'a>, String) {
            (Box::new(move |x, lengths| self.fit_series(method, fitting, x, lengths)), name.into())
        };
        Ok(match self.method {
            Method::Tca => {
                let (config, name) = self.tca.config()?;
                (
                    Box::new(move |x, lengths| self.fit_tca(config.clone(), fitting, x, lengths)),
                    name,
                )
            }
            Method::Fastica => ica(Ica::FastIca, "FastICA"),
            Method::Jade => ica(Ica::Jade, "JADE"),
            Method::Picard => ica(Ica::Picard, "Picard's ICA"),
            Method::Sobi => series(SecondOrder::Sobi, "SOBI"),
            Method::Tdsep => series(SecondOrder::Tdsep, "TDSEP"),
            Method::Pham => series(SecondOrder::Pham, "Pham's method"),
        })
    }
}
