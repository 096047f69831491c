//! `treewise predict`.

use std::path::PathBuf;

use clap::Args;
use treewise::hme::{Hme, HmeError};
use treewise::prepare::{Column, Design, Encoded, Part, PrepareError, Table};
use treewise::{Matrix, Model, inputs_of, observations_of};

use crate::Console;
use crate::failure::Failure;
use crate::files::{Columns, Input, check_output, labelled, read_density, write_table};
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
    /// Add each node's probability, given the inputs
    #[arg(long)]
    priors: bool,
    /// Add each node's or Gaussian's probability, given the whole row
    #[arg(long)]
    posteriors: bool,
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
    fn expected(&self, design: &Design, model: &Hme, rows: &Encoded) -> Result<Columns, HmeError> {
        let (inputs, mut columns) = (inputs_of(rows), Columns::new());
        if model.family().has_classes() {
            let likeliest = labelled(design.classes(), model.likeliest_classes(inputs)?);
            columns.push(("prediction".into(), likeliest));
            let names = design.classes().iter().map(|class| format!("p_{class}"));
            columns.extend(named(names, &model.mean(inputs)?));
        } else {
            columns.extend(named(for_targets(design, &["prediction"]), &model.mean(inputs)?));
        }
        if self.variance {
            columns.extend(named(for_targets(design, &["variance"]), &model.variance(inputs)?));
        }
        if !self.quantiles.is_empty() {
            let names: Vec<_> = self.quantiles.iter().map(|level| format!("q{level}")).collect();
            let quantiles = model.quantiles(inputs, &self.quantiles)?;
            columns.extend(named(for_targets(design, &names), &quantiles));
        }
        if let Some(coverage) = self.interval {
            let ends = model.intervals(inputs, coverage)?;
            columns.extend(named(for_targets(design, &["lower", "upper"]), &ends));
        }
        if self.priors {
            columns.extend(numbered("prior", &model.priors(inputs)?));
        }
        Ok(columns)
    }

    /// What needs the targets too.
    fn observed(&self, model: &Model, rows: &Encoded) -> Result<Columns, HmeError> {
        let mut columns = vec![("log_density".into(), Column::Numbers(model.log_density(rows)?))];
        match model {
            Model::Experts { design, model } => {
                if self.cdf {
                    let cdf = model.cdf(observations_of(rows))?;
                    columns.extend(named(for_targets(design, &["cdf"]), &cdf));
                }
                if self.posteriors {
                    let posteriors = model.posteriors(observations_of(rows))?;
                    columns.extend(numbered("posterior", &posteriors));
                }
            }
            Model::Mixture(mixture) if self.posteriors => {
                columns.extend(numbered("posterior", &mixture.posteriors(rows.targets())?));
            }
            _ => {}
        }
        Ok(columns)
    }

    fn columns(
        &self,
        (design, model): (&Design, &Model),
        table: &Table,
    ) -> Result<(Encoded, Columns), Failure> {
        let encode = |part, drop_missing| design.encode(table, part, drop_missing);
        let Model::Experts { model: experts, .. } = model else {
            let asked = [self.variance, self.cdf, self.priors, self.interval.is_some()];
            if asked.contains(&true) || !self.quantiles.is_empty() {
                return Err(Failure::Usage("a density gives only its log and --posteriors".into()));
            }
            if self.posteriors && !matches!(model, Model::Mixture(_)) {
                return Err(Failure::Usage("only a mixture has --posteriors".into()));
            }
            let rows = encode(Part::Targets, self.input.drop_missing)?;
            return Ok((rows.clone(), self.observed(model, &rows)?));
        };
        let nodes = if self.priors || self.posteriors { experts.nodes().len() } else { 0 };
        if nodes * table.rows() > MOST_CELLS {
            return Err(Failure::Data(format!(
                "the probabilities of {nodes} nodes in so many rows would not fit in memory; give fewer rows, or fit one tree"
            )));
        }
        let rows = encode(Part::Inputs, self.input.drop_missing)?;
        let mut columns = self.expected(design, experts, &rows)?;
        let needs_targets = self.cdf || self.posteriors;
        // A row without its target is still worth a prediction.
        match encode(Part::Targets, true) {
            Ok(known) => {
                let mut more = self.observed(model, &known).map_err(placed(table, &known))?;
                stretch(&mut more, &known, &rows);
                columns.extend(more);
            }
            Err(PrepareError::Unknown { .. } | PrepareError::Empty(_)) if !needs_targets => {}
            Err(error) => return Err(error.into()),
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
