//! `treewise sample`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use treewise::hme::{Hme, Inputs};
use treewise::prepare::{Column, Design, Part};
use treewise::{Matrix, Model, ModelFile, Samples, inputs_of};

use crate::Console;
use crate::failure::Failure;
use crate::files::{Reading, gaps, read_density};
use crate::output::{Columns, check_output, labelled, write_table};

/// The most numbers that one command draws or repeats.
const MOST_CELLS: usize = 1 << 27;

#[derive(Args)]
pub(crate) struct Sample {
    /// A model that `fit` or `density` saved
    model: PathBuf,
    /// The inputs to draw targets for, if the model has any
    data: Option<PathBuf>,
    /// The number of draws [default: 1 for each row of DATA, or else 1000]
    #[arg(short, value_name = "N")]
    n: Option<NonZeroUsize>,
    /// The seed of the draws
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write to this .csv, .tsv or .npy file [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Drop the rows that have a missing value
    #[arg(long, requires = "data", help_heading = "Reading")]
    drop_missing: bool,
    #[command(flatten)]
    reading: Reading,
}

fn drawn(design: &Design, draws: &Matrix) -> Columns {
    let column = |j| match (design.classes(), draws.samples().column(j)) {
        ([], values) => Column::Numbers(values.collect()),
        (classes, values) => labelled(classes, values.map(|class| class as usize)),
    };
    design.targets().into_iter().enumerate().map(|(j, name)| (name, column(j))).collect()
}

impl Sample {
    /// The number of draws, each of which makes this many `cells`.
    fn count(&self, usual: usize, cells: usize) -> Result<usize, Failure> {
        let count = self.n.map_or(usual, NonZeroUsize::get);
        if count > 1 && count.saturating_mul(cells) > MOST_CELLS {
            return Err(Failure::Usage("so many draws would not fit in memory; lower -n".into()));
        }
        Ok(count)
    }

    /// The targets that a tree draws, and a Markov tree's experts.
    fn of_tree(
        &self,
        file: &ModelFile,
        inputs: Inputs<'_>,
        lengths: &[usize],
    ) -> Result<Columns, Failure> {
        Ok(match file.model() {
            Model::Markov { design, model } => {
                let (draws, path) = model.sample(inputs, lengths, self.seed)?;
                let experts = Column::Numbers(path.into_iter().map(|node| node as f64).collect());
                [drawn(design, &draws), vec![("expert".into(), experts)]].concat()
            }
            Model::Experts { design, model } => {
                drawn(design, &model.predict(inputs)?.sample(self.seed))
            }
            _ => Columns::new(),
        })
    }

    /// Each row's inputs, and the targets that are drawn for them.
    fn given(
        &self,
        (file, model): (&ModelFile, &Hme),
        path: &Path,
        console: &mut Console<'_>,
    ) -> Result<Columns, Failure> {
        let (design, loaded) = (&file.design(), self.reading.read_for(path, file)?);
        let rows = design.encode(
            &loaded.table,
            Part::Inputs,
            gaps(self.drop_missing, file.model().gaps()),
        );
        let rows = rows.map_err(Failure::at(path))?;
        console.warn(&loaded.notes);
        console.warn(rows.notes());
        let length = rows.table_rows().len();
        let count = self.count(1, length * (model.inputs() + model.targets()))?;
        // A Markov tree draws the whole of each sequence before it draws it again.
        let is_markov = matches!(file.model(), Model::Markov { .. });
        let rows = rows.select(
            (0..length * count).map(|draw| if is_markov { draw % length } else { draw / count }),
        );
        let mut columns = Columns::new();
        let extras = design.offset().into_iter().chain(design.sequence()).map(String::from);
        for name in design.input_columns().into_iter().chain(extras) {
            let cells = loaded.table.cells_in(loaded.table.find(&name)?, rows.table_rows());
            columns.extend(cells.map(|cells| (name, cells)));
        }
        columns.extend(self.of_tree(file, inputs_of(&rows), &rows.lengths())?);
        Ok(columns)
    }

    pub(crate) fn run(&self, console: &mut Console<'_>) -> Result<(), Failure> {
        let inputs = [&self.model, self.data.as_ref().unwrap_or(&self.model)];
        check_output(self.output.as_deref(), &inputs.map(PathBuf::as_path))?;
        let file = read_density(&self.model)?;
        let design = file.design();
        let count = || self.count(1000, design.targets().len());
        let columns = match (file.model(), &self.data) {
            (model, Some(path)) if let Some((_, tree)) = model.tree() => {
                self.given((&file, tree), path, console)?
            }
            (model, None)
                if model
                    .tree()
                    .is_some_and(|(_, tree)| tree.inputs() == 0 && !tree.has_offsets()) =>
            {
                let nothing =
                    Samples::row_major(&[], count()?, 0).expect("empty rows need no values");
                self.of_tree(&file, nothing.into(), &[count()?])?
            }
            (Model::Mixture(mixture), None) => {
                drawn(&design, &mixture.sample(count()?, self.seed)?)
            }
            (Model::Density(density), None) => {
                drawn(&design, &density.sample(count()?, self.seed)?)
            }
            (_, None) => {
                return Err(Failure::Usage("the model has inputs; give a table of them".into()));
            }
            (_, Some(_)) => {
                return Err(Failure::Usage("a density has no inputs; give no table".into()));
            }
        };
        write_table(columns, self.output.as_deref(), console)
    }
}
