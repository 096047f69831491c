//! `treewise density`.

use std::ops::RangeInclusive;

use clap::{Args, ValueEnum};
use treewise::hme::{self, HmeConfig, MixtureConfig, Shape};
use treewise::prepare::{Gaps, Roles, Selection};
use treewise::tca::{DensityConfig, DensityModel, Structure, TcaConfig};
use treewise::{Model, ModelFile, observations_of};

use crate::Console;
use crate::failure::{Failure, require};
use crate::fitting::with_effort;
use crate::online::Seen;
use crate::separate::{message, spikes_at};
use crate::summary::Rival;
use crate::training::{Rows, Training, counts, hinted, messages, placed};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Components on a tree, with a mixture of experts on each edge
    Tca,
    /// One Gaussian
    Gaussian,
    /// A mixture of Gaussians
    Mixture,
    /// Independent columns, each a mixture
    Independent,
    /// The columns on a tree, with a mixture of experts on each edge
    ChowLiu,
    /// Independent components, each a mixture
    Ica,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Covariance {
    /// Each Gaussian has its own
    Full,
    /// Each has its own variances, and no correlations
    Diagonal,
    /// All share one
    Tied,
    /// Each has one variance for all the columns
    Spherical,
    /// Probabilistic principal components: --factors, and one variance of noise
    Principal,
    /// Canonical correlation: --factors that the --first-set of columns shares with the others
    Canonical,
}

#[derive(Args)]
pub(crate) struct Density {
    /// The kind of density
    #[arg(long, default_value = "tca")]
    model: Kind,
    /// Fit all six kinds, and keep the best on the --holdout rows, or else by BIC
    #[arg(long, conflicts_with = "model")]
    compare: bool,
    /// The number of Gaussians. A range such as 1..4 is compared by BIC [default: chosen by BIC]
    #[arg(long, value_name = "K", value_parser = counts)]
    gaussians: Option<RangeInclusive<usize>>,
    /// The form of the Gaussians' covariance matrices [default: full]
    #[arg(long)]
    covariance: Option<Covariance>,
    /// The factors of a principal or canonical covariance
    #[arg(long, value_name = "Q", required_if_eq_any = [("covariance", "principal"), ("covariance", "canonical")])]
    factors: Option<usize>,
    /// How many of the leading columns make the first set of a canonical covariance
    #[arg(long, value_name = "N", required_if_eq("covariance", "canonical"))]
    first_set: Option<usize>,
    /// Grow the Gaussians of a mixture as the leaves of a binary tree of this depth
    #[arg(long, value_name = "D", conflicts_with_all = ["gaussians", "shrinkage", "compare", "online"])]
    depth: Option<usize>,
    /// The rows that the pooled covariance is worth to each Gaussian. 0 is maximum likelihood
    /// [default: 1]
    #[arg(long, value_name = "ROWS")]
    shrinkage: Option<f64>,
    #[command(flatten)]
    training: Training,
}

impl Density {
    fn mixture(&self, kind: Kind, rows: &Rows) -> Result<ModelFile, Failure> {
        let (factors, first) = (self.factors.unwrap_or(0), self.first_set.unwrap_or(0));
        let (covariance, form) = match self.covariance.unwrap_or(Covariance::Full) {
            Covariance::Full => (hme::Covariance::Full, "full"),
            Covariance::Diagonal => (hme::Covariance::Diagonal, "diagonal"),
            Covariance::Tied => (hme::Covariance::Tied, "tied"),
            Covariance::Spherical => (hme::Covariance::Spherical, "spherical"),
            Covariance::Principal => (hme::Covariance::Principal { factors }, "principal"),
            Covariance::Canonical => (hme::Covariance::Canonical { first, factors }, "canonical"),
        };
        if let Some(depth) = self.depth {
            let config =
                HmeConfig::default().size(Shape::balanced(depth, 2)).covariance(covariance);
            let config =
                with_effort!(HmeConfig, config.missing_values(true), self.training.fitting);
            let model = config.standard_errors(false).fit(observations_of(&rows.training));
            let model = model.map_err(placed(&rows.table, &rows.training))?;
            let (warnings, count) =
                (messages(&model.report().warnings, &[]), rows.training.table_rows().len());
            let model = (Vec::new(), Model::Experts { design: rows.design.clone(), model });
            return rows.file(
                model,
                format!("Tree of Gaussians with {form} covariance, on {count} rows"),
                warnings,
            );
        }
        let mut config = MixtureConfig::default().covariance(covariance).missing_values(true);
        let name = if kind == Kind::Gaussian {
            config = config.components(1);
            "Gaussian"
        } else {
            config =
                self.gaussians.clone().into_iter().fold(config, MixtureConfig::components_among);
            config = self.shrinkage.into_iter().fold(config, MixtureConfig::shrinkage);
            "Gaussian mixture"
        };
        let config = with_effort!(MixtureConfig, config, self.training.fitting);
        let (x, names) = (rows.training.targets(), rows.design.targets());
        let (mixture, seen) = match rows.training.weights() {
            _ if self.training.streaming.online => {
                let (online, seen) = self.training.stream(
                    rows,
                    config.online(),
                    [
                        |online, rows| online.partial_fit(rows.targets(), rows.weights()),
                        |online, rows| online.review(rows.targets(), rows.weights()),
                    ],
                )?;
                (online.model(), seen)
            }
            Some(weights) => (config.fit_weighted(x, weights), Seen::whole(rows)),
            None => (config.fit(x), Seen::whole(rows)),
        };
        let mixture = mixture.map_err(placed(&rows.table, &rows.training))?;
        let description = format!("{name} with {form} covariance, on {} rows", seen.rows);
        let warnings = [seen.warnings(), messages(&mixture.report().warnings, &names)].concat();
        rows.file((names, Model::Mixture(mixture)), description, warnings)
    }

    fn on_components(
        &self,
        (model, name): (DensityModel, &str),
        rows: &Rows,
    ) -> Result<ModelFile, Failure> {
        let (config, fitting) =
            (TcaConfig::default().structure(Structure::Tree), &self.training.fitting);
        let config = match model {
            DensityModel::ChowLiu | DensityModel::Independent if self.compare => {
                config.control(fitting.control())
            }
            _ => with_effort!(TcaConfig, config, fitting),
        };
        let (x, names) = (rows.training.targets(), rows.design.targets());
        let density = DensityConfig::from(config).model(model).fit(x)?;
        let spikes = |at: &[usize]| {
            let own: Vec<usize> = at.iter().map(|&row| rows.training.table_rows()[row]).collect();
            spikes_at(&rows.table, &own, None)
        };
        let warnings: Vec<_> = density
            .separation()
            .report()
            .warnings
            .iter()
            .map(|warning| message(warning, &names, spikes))
            .collect();
        rows.file(
            (names, Model::Density(density)),
            format!("{name} density, on {} rows", x.rows()),
            warnings,
        )
    }

    fn fit(&self, kind: Kind, rows: &Rows) -> Result<ModelFile, Failure> {
        match kind {
            Kind::Gaussian | Kind::Mixture => self.mixture(kind, rows),
            Kind::Tca => self.on_components((DensityModel::Tca, "TCA"), rows),
            Kind::Ica => self.on_components((DensityModel::Ica, "ICA"), rows),
            Kind::ChowLiu => self.on_components((DensityModel::ChowLiu, "Chow-Liu"), rows),
            Kind::Independent => {
                self.on_components((DensityModel::Independent, "Independent"), rows)
            }
        }
        .map_err(Failure::at(&self.training.input.data))
    }

    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let is_gaussian = matches!(self.model, Kind::Gaussian | Kind::Mixture);
        require(
            self.compare
                || self.model == Kind::Mixture
                || (self.gaussians.is_none() && self.depth.is_none() && self.shrinkage.is_none()),
            "--gaussians, --depth and --shrinkage apply only to --model mixture",
        )?;
        require(
            self.compare || is_gaussian || self.covariance.is_none(),
            "--covariance applies only to --model gaussian or mixture",
        )?;
        require(
            is_gaussian || (self.training.weights.is_none() && !self.training.streaming.online),
            "--weights and --online apply only to --model gaussian or mixture",
        )?;
        let is_canonical = self.covariance == Some(Covariance::Canonical);
        require(
            (self.factors.is_none()
                || is_canonical
                || self.covariance == Some(Covariance::Principal))
                && (self.first_set.is_none() || is_canonical),
            "--factors needs a principal or canonical --covariance, and --first-set a canonical one",
        )?;
        let usable = Gaps::default().keeping_targets(is_gaussian);
        let mut rows = self.training.read((Roles::default(), usable), [&[], &[]], (false, None))?;
        let modelled = Selection::default().columns(rows.design.targets()).drop_missing(true);
        let trends = modelled.apply(&rows.table).map(|complete| complete.trends());
        rows.warnings.extend(trends.iter().flatten().map(hinted));
        if !self.compare {
            return self.training.fitting.deliver(&self.fit(self.model, &rows)?, &[], console);
        }
        let mut all = Vec::new();
        for &kind in Kind::value_variants() {
            let (file, name) =
                (self.fit(kind, &rows)?, kind.to_possible_value().expect("no kind is hidden"));
            all.extend(Rival::new(name.get_name().into(), &file).map(|rival| (rival, file)));
        }
        all.sort_by(|a, b| b.0.merit().total_cmp(&a.0.merit()));
        let (rivals, files): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        self.training.fitting.deliver(&files[0], &rivals, console)
    }
}
