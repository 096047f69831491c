//! `treewise density`.

use std::ops::RangeInclusive;

use clap::{Args, ValueEnum};
use treewise::Model;
use treewise::hme::{self, MixtureConfig};
use treewise::prepare::Roles;

use crate::Console;
use crate::failure::Failure;
use crate::fitting::with_effort;
use crate::training::{Training, counts, placed};

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// One Gaussian
    Gaussian,
    /// A mixture of Gaussians
    Mixture,
}

#[derive(Clone, Copy, ValueEnum)]
enum Covariance {
    /// Each Gaussian has its own
    Full,
    /// Each has its own variances, and no correlations
    Diagonal,
    /// All share one
    Tied,
    /// Each has one variance for all the columns
    Spherical,
}

#[derive(Args)]
pub(crate) struct Density {
    /// The kind of density
    #[arg(long)]
    model: Kind,
    /// The number of Gaussians. A range such as 1..4 is compared by BIC [default: chosen by BIC]
    #[arg(long, value_name = "K", value_parser = counts)]
    gaussians: Option<RangeInclusive<usize>>,
    /// The form of the covariance matrices
    #[arg(long, default_value = "full")]
    covariance: Covariance,
    /// The rows that the pooled covariance is worth to each Gaussian. 0 is maximum likelihood
    /// [default: 1]
    #[arg(long, value_name = "ROWS")]
    shrinkage: Option<f64>,
    #[command(flatten)]
    training: Training,
}

impl Density {
    fn config(&self) -> Result<(MixtureConfig, String), Failure> {
        let (covariance, form) = match self.covariance {
            Covariance::Full => (hme::Covariance::Full, "full"),
            Covariance::Diagonal => (hme::Covariance::Diagonal, "diagonal"),
            Covariance::Tied => (hme::Covariance::Tied, "tied"),
            Covariance::Spherical => (hme::Covariance::Spherical, "spherical"),
        };
        let (counts, name) = match self.model {
            Kind::Mixture => (self.gaussians.clone(), "Gaussian mixture"),
            Kind::Gaussian if self.gaussians.is_none() && self.shrinkage.is_none() => {
                (Some(1..=1), "Gaussian")
            }
            Kind::Gaussian => {
                let message = "--gaussians and --shrinkage apply only to --model mixture";
                return Err(Failure::Usage(message.into()));
            }
        };
        let mut config = MixtureConfig::default().covariance(covariance);
        config = counts.into_iter().fold(config, MixtureConfig::components_among);
        config = self.shrinkage.into_iter().fold(config, MixtureConfig::shrinkage);
        let config = with_effort!(MixtureConfig, config, self.training.fitting);
        Ok((config, format!("{name} with {form} covariance")))
    }

    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let ((config, name), path) = (self.config()?, &self.training.input.data);
        let rows = self.training.read(Roles::default())?;
        let (x, names) = (rows.training.targets(), rows.design.targets());
        let mixture = match rows.training.weights() {
            Some(weights) => config.fit_weighted(x, weights),
            None => config.fit(x),
        };
        drop(config);
        let mixture =
            mixture.map_err(placed(&rows.table, &rows.training)).map_err(Failure::at(path))?;
        let (description, warnings) =
            (format!("{name}, on {} rows", x.rows()), mixture.report().warnings.clone());
        let model = (names.clone(), Model::Mixture(mixture));
        let file = rows.file(model, description, (&warnings, &names)).map_err(Failure::at(path))?;
        self.training.fitting.deliver(&file, console)
    }
}
