//! The method of separation that a specification asks for.

use treewise_core::{Control, Samples};
use treewise_linalg::Matrix;
use treewise_spectral::{SecondOrder, SecondOrderConfig, Series, SpectralConfig};
use treewise_tca::{self as tca, EdgePrior, Entropy, Ica, IcaConfig, Kgv, Separation, TcaConfig};

use super::options::{set, with_effort};
use crate::error::Error;
use crate::spec::{Contrast, Method, Search, Spec, Start, Structure};

/// Fits the rows of a recording, or any part of them.
pub(super) struct Separator<'a> {
    pub(super) spec: &'a Spec,
    pub(super) control: &'a Control,
    /// The step to which each column was rounded, or 0.
    pub(super) resolutions: &'a [f64],
}

enum Algorithm {
    Tca,
    Ica(Ica),
    Series(SecondOrder),
}

fn algorithm(method: Method) -> Algorithm {
    match method {
        Method::Tca => Algorithm::Tca,
        Method::FastIca => Algorithm::Ica(Ica::FastIca),
        Method::Jade => Algorithm::Ica(Ica::Jade),
        Method::Picard => Algorithm::Ica(Ica::Picard),
        Method::Infomax => Algorithm::Ica(Ica::Infomax),
        Method::Amica => Algorithm::Ica(Ica::Amica),
        Method::Sobi => Algorithm::Series(SecondOrder::Sobi),
        Method::Tdsep => Algorithm::Series(SecondOrder::Tdsep),
        Method::Pham => Algorithm::Series(SecondOrder::Pham),
    }
}

/// A start, by whether its method is for independent samples or for time series.
enum Beginning {
    Samples(tca::Start),
    Series(SecondOrder),
}

fn beginning(start: Start) -> Beginning {
    Beginning::Samples(match start {
        Start::Picard => tca::Start::Ica(Ica::Picard),
        Start::FastIca => tca::Start::Ica(Ica::FastIca),
        Start::Jade => tca::Start::Ica(Ica::Jade),
        Start::Cumulant => tca::Start::Tca(Entropy::gram_charlier()),
        Start::Kde => tca::Start::Tca(Entropy::kde()),
        Start::Random => tca::Start::Random,
        Start::Sobi => return Beginning::Series(SecondOrder::Sobi),
        Start::Tdsep => return Beginning::Series(SecondOrder::Tdsep),
        Start::Pham => return Beginning::Series(SecondOrder::Pham),
    })
}

fn search(search: Search) -> tca::Search {
    match search {
        Search::Moves => tca::Search::Moves,
        Search::Rehang => tca::Search::Rehang,
        Search::Descent => tca::Search::Descent,
        Search::Grow => tca::Search::Grow,
        Search::Subtrees => tca::Search::Subtrees,
        Search::Sweep => tca::Search::Sweep,
    }
}

impl Spec {
    /// Whether the method takes the rows as time series.
    pub(super) fn is_for_series(&self) -> bool {
        matches!(algorithm(self.chosen_method()), Algorithm::Series(_))
            || self.chosen_contrast() == Contrast::Spectral
            || self.convolutive
    }

    /// Whether the method, its start or a chain of states takes the rows as time series.
    pub(super) fn needs_order(&self) -> bool {
        self.is_for_series()
            || self.states.is_some()
            || matches!(self.start.map(beginning), Some(Beginning::Series(_)))
    }
}

impl Separator<'_> {
    pub(super) fn name(&self) -> String {
        let shape = match self.spec.chosen_structure() {
            Structure::Clusters => "clusters",
            Structure::Tree => "a tree",
        };
        let contrast = match self.spec.chosen_contrast() {
            Contrast::Kde => "KDE",
            Contrast::Kgv => "KGV",
            Contrast::Cumulant => "cumulant",
            Contrast::Spectral => "spectral",
        };
        match self.spec.chosen_method() {
            Method::Tca => return format!("TCA for {shape}, with the {contrast} contrast"),
            Method::FastIca => "FastICA",
            Method::Jade => "JADE",
            Method::Picard => "Picard's ICA",
            Method::Infomax => "Extended Infomax",
            Method::Amica => "AMICA's model",
            Method::Sobi => "SOBI",
            Method::Tdsep => "TDSEP",
            Method::Pham => "Pham's method",
        }
        .into()
    }

    fn second_order(&self, method: SecondOrder) -> SecondOrderConfig {
        let config = SecondOrderConfig::default().method(method).control(self.control.clone());
        let config = config.resolution(self.resolutions.into());
        set!(config, components = self.spec.components, max_iterations = self.spec.max_iterations)
    }

    fn tca_config(&self) -> TcaConfig {
        let spec = self.spec;
        let config = TcaConfig::default().structure(match spec.chosen_structure() {
            Structure::Clusters => tca::Structure::Clusters,
            Structure::Tree => tca::Structure::Tree,
        });
        let kde = spec.bandwidth.map_or_else(Entropy::kde, Entropy::kde_with_bandwidth);
        let config = match spec.chosen_contrast() {
            Contrast::Kde => config.contrast(kde),
            Contrast::Kgv => config.contrast(Kgv::default()),
            Contrast::Cumulant => config.contrast(Entropy::gram_charlier()),
            Contrast::Spectral => config,
        };
        let unmixing = spec.start_unmixing.as_ref().map(|rows| {
            Matrix::from_fn(rows.len(), rows.first().map_or(0, Vec::len), |i, j| rows[i][j])
        });
        set!(
            with_effort!(config.resolution(self.resolutions.into()), spec, self.control),
            components = spec.components,
            search = spec.search.map(search),
            start = unmixing.map(tca::Start::Unmixing),
            edge_prior = spec.edge_penalty.map(EdgePrior::constant),
            covariance_constraint = spec.covariance_constraint,
            refine = spec.refine,
        )
    }

    fn fit_tca(&self, x: Samples<'_>, lengths: &[usize]) -> Result<Separation, Error> {
        let (config, series) = (self.tca_config(), Series::segments(x, lengths));
        let (config, series_start) = match self.spec.start.map(beginning) {
            Some(Beginning::Samples(start)) => (config.start(start), None),
            Some(Beginning::Series(method)) => (config, Some(method)),
            None => (config, None),
        };
        if self.spec.is_for_series() {
            let config = SpectralConfig::from(config);
            return Ok(set!(config, start = series_start, width = self.spec.width).fit(series)?);
        }
        let first = series_start.map(|method| self.second_order(method).fit(series)).transpose()?;
        let start = first.map(|model| tca::Start::Unmixing(model.unmixing().clone()));
        Ok(set!(config, start = start).fit(x)?)
    }

    /// Fits rows that are cut into segments of these `lengths`.
    pub(super) fn fit(&self, x: Samples<'_>, lengths: &[usize]) -> Result<Separation, Error> {
        let spec = self.spec;
        match algorithm(spec.chosen_method()) {
            Algorithm::Tca => self.fit_tca(x, lengths),
            Algorithm::Ica(algorithm) => {
                let config = IcaConfig::default().resolution(self.resolutions.into());
                let config = with_effort!(config, spec, self.control);
                let config = set!(
                    config,
                    components = spec.components,
                    reject_unlikely = spec.reject_unlikely
                );
                Ok(config.algorithm(algorithm).fit(x)?)
            }
            Algorithm::Series(method) => {
                let config = set!(
                    self.second_order(method),
                    width = spec.width,
                    lags = spec.lags.as_ref().map(|lags| lags.0.iter().copied()),
                    tolerance = spec.tolerance,
                );
                Ok(config.fit(Series::segments(x, lengths))?)
            }
        }
    }
}
