//! `treewise predict`.

use std::path::PathBuf;

use clap::Args;
use treewise::hme::{HmeError, Predictive};
use treewise::prepare::{Column, Design, Encoded, Part, PrepareError, Table};
use treewise::{Matrix, Model, observations_of};

use crate::Console;
use crate::failure::{Failure, require};
use crate::files::{Input, gaps, read_density};
use crate::output::{Columns, check_output, labelled, write_table};
use crate::training::{fraction, placed};

/// The most probabilities of nodes that one command writes.
const MOST_CELLS: usize = 1 << 27;

#[derive(Args)]
pub(crate) struct Predict {
    /// A model that `fit` or `density` saved
    model: PathBuf,
    /// Write to this .csv, .tsv or .npy file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add the quantiles at these levels, such as 0.05,0.95
    #[arg(long, value_name = "LEVELS", value_delimiter = ',', value_parser = fraction)]
    quantiles: Vec<f64>,
    /// Add the ends of the central interval with this coverage, calibrated if the fit was
    #[arg(long, value_name = "COVERAGE", value_parser = fraction)]
    interval: Option<f64>,
    /// Add the variance
    #[arg(long)]
    variance: bool,
    /// Add the probability of a target no larger than the one observed
    #[arg(long)]
    cdf: bool,
    /// Add each node's probability, before the row's target is seen
    #[arg(long)]
    priors: bool,
    /// Add each node's or Gaussian's probability, given the whole row
    #[arg(long)]
    posteriors: bool,
    /// Add each node's probability in a Markov tree, given the whole sequence
    #[arg(long)]
    smoothed: bool,
    /// Add the expert on a Markov tree's likeliest path
    #[arg(long)]
    path: bool,
    /// Add a Gaussian mixture's columns, with each gap filled by its conditional mean
    #[arg(long, conflicts_with = "drop_missing")]
    impute: bool,
    #[command(flatten)]
    input: Input,
}

/// The columns of `values`, under `names`.
fn named(names: impl IntoIterator<Item = String>, values: &Matrix) -> Columns {
    let column = |j| Column::Numbers(values.samples().column(j).collect());
    names.into_iter().zip(0..values.columns()).map(|(name, j)| (name, column(j))).collect()
}

fn numbered(prefix: &str, values: &Matrix) -> Columns {
    named((0..).map(|k| format!("{prefix}_{k}")), values)
}

/// Each of `names` for each target in turn. With several targets, theirs are added.
fn for_targets(design: &Design, names: &[impl AsRef<str>]) -> Vec<String> {
    let targets = design.targets();
    let suffix =
        |target: &String| if targets.len() > 1 { format!("_{target}") } else { String::new() };
    let each = |suffix: String| names.iter().map(move |name| format!("{}{suffix}", name.as_ref()));
    targets.iter().map(suffix).flat_map(each).collect()
}

/// Stretches columns for the rows of `some` over those of `all`, with gaps in the others.
fn stretch(columns: &mut Columns, some: &Encoded, all: &Encoded) {
    for (_, column) in columns {
        if let Column::Numbers(values) = column {
            let value =
                |row| some.table_rows().binary_search(row).map_or(f64::NAN, |at| values[at]);
            *values = all.table_rows().iter().map(value).collect();
        }
    }
}

impl Predict {
    /// What follows from the inputs alone.
    fn expected(&self, design: &Design, model: &Predictive<'_>) -> Result<Columns, HmeError> {
        let mut columns = Columns::new();
        if !design.classes().is_empty() {
            let likeliest = labelled(design.classes(), model.likeliest_classes()?);
            columns.push(("prediction".into(), likeliest));
            let names = design.classes().iter().map(|class| format!("p_{class}"));
            columns.extend(named(names, &model.mean()));
        } else {
            columns.extend(named(for_targets(design, &["prediction"]), &model.mean()));
        }
        if self.variance {
            columns.extend(named(for_targets(design, &["variance"]), &model.variance()?));
        }
        if !self.quantiles.is_empty() {
            let names: Vec<_> = self.quantiles.iter().map(|level| format!("q{level}")).collect();
            let quantiles = model.quantiles(&self.quantiles)?;
            columns.extend(named(for_targets(design, &names), &quantiles));
        }
        if let Some(coverage) = self.interval {
            let ends = model.intervals(coverage)?;
            columns.extend(named(for_targets(design, &["lower", "upper"]), &ends));
        }
        if self.priors {
            columns.extend(numbered("prior", &model.priors()));
        }
        Ok(columns)
    }

    /// What needs the targets too.
    fn observed(&self, model: &Model, rows: &Encoded) -> Result<Columns, HmeError> {
        let logs = model.log_density(rows)?.into_iter().enumerate();
        let logs = logs.map(|(row, log)| if rows.is_blank(row) { f64::NAN } else { log });
        let (data, mut columns) =
            (observations_of(rows), vec![("log_density".into(), Column::Numbers(logs.collect()))]);
        if let (true, Some((design, _))) = (self.cdf, model.tree()) {
            columns.extend(named(
                for_targets(design, &["cdf"]),
                &model.predict(rows)?.cdf(rows.targets())?,
            ));
        }
        let posteriors = match model {
            _ if !self.posteriors => Matrix::default(),
            Model::Experts { model, .. } => model.posteriors(data)?,
            Model::Markov { model, .. } => model.filter(data, &rows.lengths())?.posteriors,
            Model::Mixture(mixture) => mixture.posteriors(rows.targets())?,
            _ => return Err(HmeError::Option("this density has no --posteriors")),
        };
        columns.extend(numbered("posterior", &posteriors));
        if let (true, Model::Markov { model, .. }) = (self.smoothed, model) {
            columns.extend(numbered("smoothed", &model.smooth(data, &rows.lengths())?));
        }
        if let (true, Model::Markov { model, .. }) = (self.path, model) {
            let path = model.likeliest_path(data, &rows.lengths())?.into_iter();
            columns
                .push(("expert".into(), Column::Numbers(path.map(|node| node as f64).collect())));
        }
        Ok(columns)
    }

    fn columns(
        &self,
        (design, model): (&Design, &Model),
        table: &Table,
    ) -> Result<(Encoded, Columns), Failure> {
        let is_markov = matches!(model, Model::Markov { .. });
        require(
            is_markov || !(self.smoothed || self.path),
            "--smoothed and --path need a Markov tree",
        )?;
        require(
            matches!(model, Model::Mixture(_)) || !self.impute,
            "--impute needs a Gaussian mixture",
        )?;
        let usual = gaps(self.input.drop_missing, model.gaps());
        let encode = |part, gaps| design.encode(table, part, gaps);
        let Some((_, tree)) = model.tree() else {
            let asked = [self.variance, self.cdf, self.priors, self.interval.is_some()];
            require(
                !asked.contains(&true) && self.quantiles.is_empty(),
                "a density gives only its log, --posteriors and --impute",
            )?;
            let (rows, mut columns) = (encode(Part::Targets, usual)?, Columns::new());
            if let (true, Model::Mixture(mixture)) = (self.impute, model) {
                columns = named(design.targets(), &mixture.impute(rows.targets())?);
            }
            columns.extend(self.observed(model, &rows)?);
            return Ok((rows, columns));
        };
        let nodes =
            if is_markov || self.priors || self.posteriors { tree.nodes().len() } else { 0 };
        if nodes * table.rows() > MOST_CELLS {
            return Err(Failure::Data(format!(
                "the probabilities of {nodes} nodes in so many rows would not fit in memory; give fewer rows, or fit one tree"
            )));
        }
        let needs_targets = self.cdf || self.posteriors || self.smoothed || self.path;
        // A row without its target is still worth a prediction.
        let known =
            match encode(Part::Targets, if is_markov { usual } else { usual.dropping(true) }) {
                Err(PrepareError::Unknown { .. } | PrepareError::Empty(_)) if !needs_targets => {
                    None
                }
                known => Some(known?),
            };
        let rows =
            known.clone().filter(|_| is_markov).map_or_else(|| encode(Part::Inputs, usual), Ok)?;
        let mut columns =
            self.expected(design, &model.predict(&rows).map_err(placed(table, &rows))?)?;
        if let Some(known) = known {
            let mut more = self.observed(model, &known).map_err(placed(table, &known))?;
            stretch(&mut more, &known, &rows);
            columns.extend(more);
        }
        Ok((rows, columns))
    }

    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        check_output(self.output.as_deref(), &[&self.model, &self.input.data])?;
        let file = read_density(&self.model)?;
        let loaded = self.input.read_for(&file)?;
        let (design, table) = (file.design(), &loaded.table);
        let (rows, columns) =
            self.columns((&design, file.model()), table).map_err(Failure::at(&self.input.data))?;
        console.warn(&loaded.notes);
        console.warn(rows.notes());
        let is_infinite = |(name, column): &(String, Column)| matches!(column, Column::Numbers(ends) if name.starts_with("upper") && ends[0].is_infinite());
        if columns.iter().any(is_infinite) {
            console.warn(&["the calibration cannot vouch for so wide an interval, so it is infinite; lower --interval, or calibrate on more rows"]);
        }

        // Names and dates are carried through, to tell the rows apart.
        let mut taken = [design.input_columns(), design.targets()].concat();
        taken.extend(columns.iter().map(|(name, _)| name.clone()));
        let names = table.names().iter().enumerate();
        let spare = names.filter(|&(j, name)| table.text(j).is_some() && !taken.contains(name));
        let carried = spare
            .filter_map(|(j, name)| Some((name.clone(), table.cells_in(j, rows.table_rows())?)));
        write_table(carried.chain(columns).collect(), self.output.as_deref(), console)
    }
}
