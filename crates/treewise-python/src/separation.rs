//! Fitting TCA, ICA and the TCA density.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use treewise::prepare::internal::trends;
use treewise::spectral::{SecondOrder, SecondOrderConfig, Series, SpectralConfig};
use treewise::tca::{
    BuiltinContrast, DensityConfig, DensityModel, EdgePrior, Entropy, Ica, IcaConfig, Kgv, Search,
    Structure, TcaConfig, Warning,
};
use treewise::{Control, Model as Fitted};

use crate::arrays::{Rows, View, samples};
use crate::invalid;
use crate::model::Model;
use crate::options::{Options, set, with_effort};
use crate::running::Hooks;

/// The package's `Signals`.
#[derive(FromPyObject)]
pub(crate) struct Signals<'py> {
    rows: Rows<'py>,
    names: Vec<String>,
    notes: Vec<String>,
    /// The user's row that each row is, if some were left out or repeated.
    origins: Option<PyReadonlyArray1<'py, i64>>,
}

impl Signals<'_> {
    fn fit(
        &self,
        (py, hooks): (Python<'_>, &Hooks<'_>),
        name: &str,
        fit: impl FnOnce(&View<'_>, Control) -> PyResult<Fitted> + Send,
    ) -> PyResult<Model> {
        let (view, groups) = (self.rows.view()?, hooks.options.count("n_groups")?);
        let mut model = hooks.run(py, |link| fit(&view, link.control.clone()))?;
        if let (Fitted::Separation(own), Some(groups)) = (&mut model, groups) {
            *own = own.clone().regroup(groups).map_err(invalid)?;
        }
        let message = |warning: &Warning| match (warning, &self.origins) {
            (Warning::Spikes { rows }, Some(origins)) => {
                let rows = rows.iter().map(|&row| origins.as_array()[row] as usize).collect();
                Warning::Spikes { rows }.to_string()
            }
            _ => warning.message(&self.names),
        };
        let mut warnings = self.notes.clone();
        warnings.extend(trends(view.x, &self.names).iter().map(ToString::to_string));
        warnings
            .extend(model.separation().iter().flat_map(|own| &own.report().warnings).map(message));
        let description = format!("{name}, on {} rows", view.x.rows());
        Model::annotated((self.names.clone(), model), description, warnings)
    }
}

/// The first row and the end of each stretch that only fills a recording out.
#[pyfunction]
pub(crate) fn padding(x: PyReadonlyArray2<'_, f64>) -> PyResult<Vec<(usize, usize)>> {
    let spans = treewise::prepare::internal::padding(samples(&x)?);
    Ok(spans.into_iter().map(|span| (span.start, span.end)).collect())
}

/// The config, and whether it is for the spectral contrast.
fn tca_config(options: &Options<'_>) -> PyResult<(TcaConfig, bool)> {
    let kde = options.number("bandwidth")?.map_or_else(Entropy::kde, Entropy::kde_with_bandwidth);
    let contrasts: [(_, Option<BuiltinContrast>); 4] = [
        ("kde", Some(kde.into())),
        ("kgv", Some(Kgv::default().into())),
        ("cumulant", Some(Entropy::gram_charlier().into())),
        ("spectral", None),
    ];
    let contrast = options.choice("contrast", &contrasts)?.unwrap_or(contrasts[0].1);
    options.only_if(contrast == contrasts[0].1, &["bandwidth"], "contrast='kde'")?;
    options.only_if(contrast.is_none(), &["width"], "contrast='spectral'")?;
    let structures = [("clusters", Structure::Clusters), ("tree", Structure::Tree)];
    let searches = [
        ("moves", Search::Moves),
        ("rehang", Search::Rehang),
        ("descent", Search::Descent),
        ("grow", Search::Grow),
        ("subtrees", Search::Subtrees),
        ("sweep", Search::Sweep),
    ];
    let config = set!(
        with_effort!(TcaConfig::default(), options),
        contrast = contrast,
        components = options.count("n_components")?,
        structure = options.choice("structure", &structures)?,
        search = options.choice("search", &searches)?,
        edge_prior = options.number("edge_penalty")?.map(EdgePrior::constant),
        refine = options.flag("refine")?,
    );
    Ok((config, contrast.is_none()))
}

#[pyfunction]
pub(crate) fn fit_tca(py: Python<'_>, signals: Signals<'_>, hooks: Hooks<'_>) -> PyResult<Model> {
    let ((config, is_spectral), width) =
        (tca_config(&hooks.options)?, hooks.options.number("width")?);
    signals.fit((py, &hooks), "TCA", |view, control| {
        let config = config.control(control);
        let model = match is_spectral {
            true => set!(SpectralConfig::from(config), width = width)
                .fit(Series::segments(view.x, &view.lengths))
                .map_err(invalid),
            false => config.fit(view.x).map_err(invalid),
        };
        model.map(Fitted::Separation)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Algorithm {
    Samples(Ica),
    Series(SecondOrder),
}

#[pyfunction]
pub(crate) fn fit_ica(py: Python<'_>, signals: Signals<'_>, hooks: Hooks<'_>) -> PyResult<Model> {
    let algorithms = [
        ("fastica", (Algorithm::Samples(Ica::FastIca), "FastICA")),
        ("picard", (Algorithm::Samples(Ica::Picard), "Picard's ICA")),
        ("jade", (Algorithm::Samples(Ica::Jade), "JADE")),
        ("sobi", (Algorithm::Series(SecondOrder::Sobi), "SOBI")),
        ("tdsep", (Algorithm::Series(SecondOrder::Tdsep), "TDSEP")),
        ("pham", (Algorithm::Series(SecondOrder::Pham), "Pham's method")),
    ];
    let (options, components) = (&hooks.options, hooks.options.count("n_components")?);
    let (algorithm, name) = options.choice("algorithm", &algorithms)?.unwrap_or(algorithms[0].1);
    let is_series = matches!(algorithm, Algorithm::Series(_));
    options.only_if(is_series, &["lags"], "algorithm='sobi' or 'tdsep'")?;
    options.only_if(!is_series, &["n_init"], "an algorithm with a random start")?;
    match algorithm {
        Algorithm::Samples(algorithm) => {
            let config = with_effort!(IcaConfig::default().algorithm(algorithm), options);
            signals.fit((py, &hooks), name, |view, control| {
                let config = set!(config.control(control), components = components);
                config.fit(view.x).map(Fitted::Separation).map_err(invalid)
            })
        }
        Algorithm::Series(method) => {
            let config = set!(
                SecondOrderConfig::default().method(method),
                components = components,
                lags = options.counts("lags")?,
                max_iterations = options.count("max_iter")?,
                tolerance = options.number("tol")?,
            );
            signals.fit((py, &hooks), name, |view, control| {
                let series = Series::segments(view.x, &view.lengths);
                config.control(control).fit(series).map(Fitted::Separation).map_err(invalid)
            })
        }
    }
}

#[pyfunction]
pub(crate) fn fit_density(
    py: Python<'_>,
    signals: Signals<'_>,
    hooks: Hooks<'_>,
) -> PyResult<Model> {
    let models = [
        ("tca", (DensityModel::Tca, "TCA density")),
        ("ica", (DensityModel::Ica, "ICA density")),
        ("chow-liu", (DensityModel::ChowLiu, "Chow-Liu density")),
        ("independent", (DensityModel::Independent, "Independent density")),
    ];
    let (model, name) = hooks.options.choice("model", &models)?.unwrap_or(models[0].1);
    let config = with_effort!(TcaConfig::default().structure(Structure::Tree), hooks.options);
    signals.fit((py, &hooks), name, |view, control| {
        let config = DensityConfig::from(config.control(control)).model(model);
        config.fit(view.x).map(Fitted::Density).map_err(invalid)
    })
}
