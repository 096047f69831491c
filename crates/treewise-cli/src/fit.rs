//! `treewise fit`.

use clap::{ArgGroup, Args, ValueEnum};
use treewise::hme::{self, EarlyStopping, Experts, Gates, HmeConfig, Shape, Size};
use treewise::prepare::{Classes, Design, Gaps, Roles};
use treewise::{Model, observations_of};

use crate::Console;
use crate::failure::Failure;
use crate::fitting::with_effort;
use crate::online::Seen;
use crate::training::{Rows, Training, counts, fraction, messages, placed};

#[derive(Clone, Copy, ValueEnum)]
enum Family {
    /// Real numbers: one target or several
    Gaussian,
    /// Two classes
    Binomial,
    /// Any number of classes
    Multinomial,
    /// Counts
    Poisson,
    /// Positive numbers, such as durations
    Gamma,
}

#[derive(Clone, Copy, ValueEnum)]
enum Gate {
    /// A softmax of linear scores
    Linear,
    /// Bayes' rule on a Gaussian density of the inputs at each expert
    Bayes,
}

/// Without a size, any of these makes one gate whose experts are counted by BIC.
#[derive(Args)]
#[command(next_help_heading = "Nodes")]
struct Nodes {
    /// Make each gate's decision depend on its last one. The rows must be in order
    #[arg(long, conflicts_with_all = ["online", "weights", "calibrate"])]
    markov: bool,
    /// A column that changes wherever a new sequence begins
    #[arg(long, value_name = "COL", requires = "markov")]
    sequence: Option<String>,
    /// The kind of gate [default: linear]
    #[arg(long)]
    gates: Option<Gate>,
    /// Give each gate a hidden layer of N units
    #[arg(long, value_name = "N", conflicts_with = "gates")]
    gate_units: Option<usize>,
    /// Give each expert a hidden layer of N units
    #[arg(long, value_name = "N")]
    expert_units: Option<usize>,
}

impl Nodes {
    fn gates(&self) -> Gates {
        match (self.gates, self.gate_units) {
            (_, Some(units)) => Gates::Network(units),
            (Some(Gate::Bayes), _) => Gates::Bayes,
            _ => Gates::Linear,
        }
    }
}

/// With none of the sizes, cross-validation chooses and averages trees.
#[derive(Args)]
#[command(next_help_heading = "One tree", group(ArgGroup::new("size")))]
struct OneTree {
    /// A balanced tree with D levels of gates. A range such as 0..3 is compared by BIC
    #[arg(long, value_name = "D", value_parser = counts, group = "size")]
    depth: Option<std::ops::RangeInclusive<usize>>,
    /// The children of each of those gates [default: 2]
    #[arg(long, value_name = "K", requires = "depth", conflicts_with_all = ["experts", "grow", "cart"], value_parser = clap::value_parser!(u8).range(2..))]
    branching: Option<u8>,
    /// One gate over K experts. A range such as 1..4 is compared by BIC
    #[arg(long, value_name = "K", value_parser = counts, group = "size")]
    experts: Option<std::ops::RangeInclusive<usize>>,
    /// A binary tree, grown and pruned by description length
    #[arg(long, group = "size")]
    grow: bool,
    /// A binary tree, started from a pruned CART tree
    #[arg(long, group = "size")]
    cart: bool,
    /// Remove experts while that shortens the description length
    #[arg(long, requires = "size")]
    prune: bool,
    /// Stop EM by a random share of the rows, such as 0.2, or by a number of folds, such as 5
    #[arg(long, value_name = "SHARE|FOLDS", value_parser = early_stopping, requires = "size")]
    early_stopping: Option<EarlyStopping>,
    /// Skip the standard errors, which take two passes over the rows for each parameter
    #[arg(long, requires = "size")]
    no_errors: bool,
}

fn early_stopping(word: &str) -> Result<EarlyStopping, &'static str> {
    let share = || fraction(word).map(EarlyStopping::HeldOut);
    word.parse().map(EarlyStopping::Folds).or_else(|_| share())
}

#[derive(Args)]
pub(crate) struct Fit {
    /// The columns to predict. The others are the inputs
    #[arg(long, value_name = "COLS", value_delimiter = ',', required = true)]
    target: Vec<String>,
    /// The experts' distribution [default: gaussian, or classes for a target of text]
    #[arg(long)]
    family: Option<Family>,
    /// The precision of the prior on standardised slopes. 0 is maximum likelihood [default: chosen;
    /// 0.1 for one tree]
    #[arg(long, value_name = "R")]
    ridge: Option<f64>,
    /// The inputs that the gates see [default: all]
    #[arg(long, value_name = "COLS|none", value_delimiter = ',')]
    gate_inputs: Option<Vec<String>>,
    /// The inputs that the experts see [default: all]
    #[arg(long, value_name = "COLS|none", value_delimiter = ',')]
    expert_inputs: Option<Vec<String>>,
    /// A column that each expert adds to its linear predictor, such as the log of an exposure
    #[arg(long, value_name = "COL")]
    offset: Option<String>,
    /// Take these inputs as categories, even if they hold numbers
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Leave this share of the rows out at random, and calibrate `predict --interval` on them
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    calibrate: Option<f64>,
    #[command(flatten)]
    training: Training,
    #[command(flatten)]
    tree: OneTree,
    #[command(flatten)]
    nodes: Nodes,
}

impl OneTree {
    fn size(&self) -> Size {
        let balanced = |depth| Shape::balanced(depth, self.branching.map_or(2, usize::from));
        match (self.depth.clone(), self.experts.clone()) {
            (Some(depths), _) => Size::Among(depths.map(balanced).collect()),
            (_, Some(counts)) => Size::Among(counts.map(Shape::experts).collect()),
            _ if self.grow => Size::Grown,
            _ if self.cart => Size::Cart,
            _ => Size::Automatic,
        }
    }
}

/// The columns in a list of inputs.
fn listed(names: &[String]) -> &[String] {
    if names == ["none"] { &[] } else { names }
}

impl Fit {
    fn roles(&self) -> Roles {
        let mut roles = Roles::default().targets(&self.target).categorical(&self.categorical);
        roles = self.offset.iter().fold(roles, Roles::offset);
        roles = self.nodes.sequence.iter().fold(roles, Roles::sequence);
        if let (Some(gates), Some(experts)) = (&self.gate_inputs, &self.expert_inputs) {
            roles = roles.inputs(listed(gates).iter().chain(listed(experts)));
        }
        match self.family {
            Some(Family::Binomial) => roles.classes(Classes::Two),
            Some(Family::Multinomial) => roles.classes(Classes::Any),
            Some(_) => roles.classes(Classes::None),
            None => roles,
        }
    }

    fn family(&self, design: &Design) -> hme::Family {
        match (self.family, design.classes().len()) {
            (Some(Family::Gaussian), _) | (None, 0) => hme::Family::Gaussian,
            (Some(Family::Binomial), _) | (None, 2) => hme::Family::Binomial,
            (Some(Family::Multinomial) | None, _) => hme::Family::Multinomial,
            (Some(Family::Poisson), _) => hme::Family::Poisson,
            (Some(Family::Gamma), _) => hme::Family::Gamma,
        }
    }

    fn config(&self, design: &Design) -> Result<HmeConfig, Failure> {
        let columns = |names: &Option<Vec<String>>| {
            let ranges =
                |names| listed(names).iter().map(|name| design.inputs_from(name)).collect();
            let ranges: Option<Result<Vec<_>, _>> = names.as_deref().map(ranges);
            ranges.transpose().map(|ranges| ranges.map(|ranges| ranges.into_iter().flatten()))
        };
        let mut config = HmeConfig::default().family(self.family(design)).size(self.tree.size());
        config = config.prune(self.tree.prune).standard_errors(!self.tree.no_errors);
        config = config.missing_values(true).gates(self.nodes.gates());
        config = config.experts(self.nodes.expert_units.map_or(Experts::Linear, Experts::Network));
        config = self.ridge.into_iter().fold(config, HmeConfig::ridge);
        config = self.tree.early_stopping.into_iter().fold(config, HmeConfig::early_stopping);
        config = self.calibrate.into_iter().fold(config, HmeConfig::calibration_share);
        config = columns(&self.gate_inputs)?.into_iter().fold(config, HmeConfig::gate_inputs);
        config = columns(&self.expert_inputs)?.into_iter().fold(config, HmeConfig::expert_inputs);
        Ok(with_effort!(HmeConfig, config, self.training.fitting))
    }

    fn fit(&self, rows: &Rows) -> Result<(Model, Seen), Failure> {
        let (design, training) = (rows.design.clone(), &rows.training);
        let (config, data) = (self.config(&design)?, observations_of(training));
        if self.training.streaming.online {
            let (online, seen) = self.training.stream(
                rows,
                config.online(),
                [
                    |online, rows| online.partial_fit(observations_of(rows)),
                    |online, rows| online.review(observations_of(rows)),
                ],
            )?;
            return Ok((Model::Experts { design, model: online.model()? }, seen));
        }
        let model = match self.nodes.markov {
            true => config
                .fit_markov(data, &training.lengths())
                .map(|model| Model::Markov { design, model }),
            false => config.fit(data).map(|model| Model::Experts { design, model }),
        };
        Ok((model.map_err(placed(&rows.table, training))?, Seen::whole(rows)))
    }

    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let path = &self.training.input.data;
        let has_classes = matches!(self.family, Some(Family::Binomial | Family::Multinomial));
        let spared = [
            &self.categorical[..],
            self.offset.as_slice(),
            self.nodes.sequence.as_slice(),
            if has_classes { &self.target[..] } else { &[] },
        ]
        .concat();
        let keeps_inputs = !self.nodes.markov && self.nodes.gates() != Gates::Bayes;
        let usable = Gaps::default().keeping_targets(true).keeping_inputs(keeps_inputs);
        let rows = self.training.read(
            (self.roles(), usable),
            [&self.target, &spared],
            (self.nodes.markov, self.nodes.sequence.as_ref()),
        )?;
        let (model, seen) = self.fit(&rows).map_err(Failure::at(path))?;

        let (design, tree) = model.tree().expect("a tree was fitted");
        let kind = if self.nodes.markov { "Markov tree" } else { "Mixture" };
        let mut description = format!(
            "{kind} of {} experts for {}, on {} rows",
            tree.family(),
            design.targets().join(", "),
            seen.rows
        );
        if let (true, sequences @ 2..) = (self.nodes.markov, rows.training.lengths().len()) {
            description += &format!(" in {sequences} sequences");
        }
        let warnings =
            [seen.warnings(), messages(&tree.report().warnings, &design.input_names())].concat();
        let model = (design.input_columns(), model);
        let file = rows.file(model, description, warnings).map_err(Failure::at(path))?;
        self.training.fitting.deliver(&file, &[], console)
    }
}
