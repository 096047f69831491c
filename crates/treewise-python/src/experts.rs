//! Fitting a mixture of experts or a Markov tree.

use pyo3::prelude::*;
use treewise::Model as Fitted;
use treewise::hme::{EarlyStopping, Experts, Family, Gates, Hme, HmeConfig, Shape, Size};

use crate::arrays::Rows;
use crate::design::Design;
use crate::invalid;
use crate::model::Model;
use crate::options::{Options, set, with_effort};
use crate::running::Hooks;

pub(crate) const FAMILIES: [(&str, Family); 5] = [
    ("gaussian", Family::Gaussian),
    ("poisson", Family::Poisson),
    ("gamma", Family::Gamma),
    ("binomial", Family::Binomial),
    ("multinomial", Family::Multinomial),
];

fn size(options: &Options<'_>) -> PyResult<Option<Size>> {
    let (depths, branching) = (options.counts("depth")?, options.count("branching")?);
    options.only_if(depths.is_some(), &["branching"], "a tree whose depth is set")?;
    options.only_if(depths.is_none(), &["n_experts"], "a tree whose depth is not set")?;
    if let Some(depths) = depths {
        let balanced = |depth| Shape::balanced(depth, branching.unwrap_or(2));
        return Ok(Some(Size::Among(depths.into_iter().map(balanced).collect())));
    }
    let flat = |counts: Vec<usize>| Size::Among(counts.into_iter().map(Shape::experts).collect());
    let searched = options.choice("n_experts", &[("grow", Size::Grown), ("cart", Size::Cart)]);
    searched.or_else(|_| Ok(options.counts("n_experts")?.map(flat)))
}

fn config(options: &Options<'_>) -> PyResult<HmeConfig> {
    let gates = options.choice("gates", &[("linear", Gates::Linear), ("bayes", Gates::Bayes)])?;
    options.only_if(gates != Some(Gates::Bayes), &["gate_units"], "gates='linear'")?;
    let folds = options.count("early_stopping").map(|own| own.map(EarlyStopping::Folds));
    let share = |_| options.number("early_stopping").map(|own| own.map(EarlyStopping::HeldOut));
    Ok(set!(
        with_effort!(HmeConfig::default().missing_values(true), options),
        family = options.choice("family", &FAMILIES)?,
        size = size(options)?,
        ridge = options.number("ridge")?,
        gates = options.count("gate_units")?.map(Gates::Network).or(gates),
        experts = options.count("expert_units")?.map(Experts::Network),
        gate_inputs = options.counts("gate_inputs")?,
        expert_inputs = options.counts("expert_inputs")?,
        prune = options.flag("prune")?,
        early_stopping = folds.or_else(share)?,
        calibration_share = options.number("calibration")?,
        standard_errors = options.flag("standard_errors")?,
    ))
}

/// With a hook for passes, `rows` are a sample. With lengths, they are sequences for a Markov tree.
#[pyfunction]
pub(crate) fn fit_experts(
    py: Python<'_>,
    rows: Rows<'_>,
    design: &Design,
    is_markov: bool,
    hooks: Hooks<'_>,
) -> PyResult<Model> {
    let (view, config, is_parted) = (rows.view()?, config(&hooks.options)?, hooks.passes.is_some());
    let (data, mut warnings, design) = (view.observations()?, design.notes.clone(), &design.own);
    let experts = |model| Fitted::Experts { design: design.clone(), model };
    let model = hooks.run(py, |link| {
        let config = config.control(link.control.clone());
        let sums = |own: &Hme| link.sums(Model::bare(design.input_columns(), experts(own.clone())));
        match () {
            () if is_markov => config
                .fit_markov(data, &view.lengths)
                .map(|model| Fitted::Markov { design: design.clone(), model }),
            () if is_parted => config.fit_partitioned(data, sums).map(experts),
            () => config.fit(data).map(experts),
        }
        .map_err(invalid)
    })?;
    let (_, tree) = model.tree().expect("a tree was fitted");
    let names = design.input_names();
    warnings.extend(tree.report().warnings.iter().map(|own| own.message(&names)));
    let description = format!(
        "{} of {} experts for {}, on {:.0} rows",
        if is_markov { "Markov tree" } else { "Mixture" },
        tree.family(),
        design.targets().join(", "),
        tree.summary().score.rows
    );
    Model::annotated((design.input_columns(), model), description, warnings)
}
