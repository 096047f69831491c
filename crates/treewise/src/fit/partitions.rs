//! A table whose parts are held elsewhere: what a fit asks of each part, and the part's reply.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use treewise_hme::{HmeError, Sums, Warning};
use treewise_prepare::{Design, Encoded, Table};
use treewise_tca::internal::{PassRequest, PassSums};

use super::tally::Tally;
use crate::error::Error;
use crate::model::{Model, observations_of};

/// A design refuses far fewer categories than this, so a survey need not list more.
const MOST_NEW_VALUES: usize = 1024;
/// So many wild cells of a column in a part join the sample, so that the start allows for them.
const MOST_WILD_CELLS: usize = 4;

/// A table whose parts are held elsewhere, as on a cluster.
pub trait Partitions: Send {
    /// The number of rows in all the parts.
    fn rows(&self) -> usize;

    /// Gathers these rows, which are in rising order, or else all of them.
    fn take(&mut self, rows: Option<&[usize]>) -> Result<Table, Error>;

    /// Each part's [`Request::reply`], in the order of the parts.
    fn ask(&mut self, request: &Request) -> Result<Vec<Reply>, Error>;
}

/// A cell, as far as a survey tells cells apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Cell {
    /// The bits of a number.
    Number(u64),
    Text(String),
}

/// The values of a column that a sample has shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Known {
    pub(super) column: usize,
    pub(super) values: BTreeSet<Cell>,
    /// Whether every other value is wanted, or just one that shows that the column varies.
    pub(super) is_category: bool,
}

/// The first row in which a column has a value that a sample lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Novelty {
    pub(super) column: usize,
    /// The value, if it is a category.
    pub(super) value: Option<Cell>,
    pub(super) row: usize,
}

/// The cells of a column that are present and have a weight, with their rows.
pub(super) fn cells(
    table: &Table,
    column: usize,
    weights: Option<usize>,
) -> impl Iterator<Item = (usize, Cell)> {
    let number = |x: f64| (!x.is_nan()).then(|| Cell::Number((x + 0.0).to_bits()));
    let text = |cell: &String| (!cell.is_empty()).then(|| Cell::Text(cell.clone()));
    let numbers = table.numbers(column).into_iter().flatten().map(number);
    let cells = numbers.chain(table.text(column).into_iter().flatten().map(text));
    let weights = weights.and_then(|j| table.numbers(j)).into_iter().flatten();
    let weighed = cells.zip(weights.chain(std::iter::repeat(1.0))).enumerate();
    weighed.filter_map(|(row, (cell, weight))| Some((row, cell.filter(|_| weight > 0.0)?)))
}

impl Known {
    fn novelties(&self, table: &Table, weights: Option<usize>, first_row: usize) -> Vec<Novelty> {
        let mut seen = self.values.clone();
        let unseen =
            cells(table, self.column, weights).filter(|(_, cell)| seen.insert(cell.clone()));
        let novelty = |(row, cell)| Novelty {
            column: self.column,
            value: self.is_category.then_some(cell),
            row: first_row + row,
        };
        unseen.take(if self.is_category { MOST_NEW_VALUES } else { 1 }).map(novelty).collect()
    }
}

/// Which rows a pass leaves out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Treatment {
    pub(super) drop_missing: bool,
    /// Whether a tree leaves out the few rows that hold a wild value.
    pub(super) drop_wild: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Job {
    /// Find wild cells, and the values that a sample lacks in the rows that this column of weights counts.
    Survey { known: Vec<Known>, weights: Option<usize> },
    /// Take the statistics of a step of EM.
    Sums { design: Design, model: Box<Model>, treatment: Treatment, is_first: bool },
    /// Take the sums of a pass of a separation, over the columns of these names.
    Separation { names: Vec<String>, drop_missing: bool, request: PassRequest },
}

/// What a fit asks of each part. It can be sent between processes that run the same release.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request(pub(super) Job);

/// One part's reply to a [`Request`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub(super) novelties: Vec<Novelty>,
    pub(super) wild_rows: Vec<usize>,
    pub(super) sums: Option<Sums>,
    pub(super) pass: PassSums,
    pub(super) tally: Tally,
}

/// The statistics of `rows` for a step of EM from `model`. Any wild rows go into the `tally`.
pub(super) fn sums_of(
    model: &Model,
    rows: &Encoded,
    treatment: Treatment,
    tally: &mut Tally,
) -> Result<Sums, HmeError> {
    match model {
        Model::Mixture(mixture) => mixture.sums(rows.targets(), rows.weights()),
        Model::Experts { model, .. } if treatment.drop_wild => {
            let (sums, warning) = model.tame_sums(observations_of(rows))?;
            if let Some(Warning::WildRows { first, count }) = warning {
                tally.wild_rows = Some((first, count));
            }
            Ok(sums)
        }
        Model::Experts { model, .. } => model.sums(observations_of(rows)),
        _ => Err(HmeError::Option("only a mixture or a mixture of experts has sums")),
    }
}

impl Request {
    /// The reply of the `part` that begins at `first_row` of the whole table.
    pub fn reply(&self, part: &Table, first_row: usize) -> Result<Reply, Error> {
        match &self.0 {
            Job::Survey { known, weights } => {
                let found = known.iter().flat_map(|seen| seen.novelties(part, *weights, first_row));
                let wild = |column| part.wild_rows(column).into_iter().take(MOST_WILD_CELLS);
                let wild_rows = (0..part.names().len()).flat_map(wild).map(|row| first_row + row);
                Ok(Reply {
                    novelties: found.collect(),
                    wild_rows: wild_rows.collect(),
                    ..Reply::default()
                })
            }
            Job::Separation { names, drop_missing, request } => {
                let prepared = super::long::usable_rows(part, names, *drop_missing)?;
                let pass = prepared.map(|rows| request.sums(rows.samples())).transpose()?;
                Ok(Reply { pass: pass.unwrap_or_default(), ..Reply::default() })
            }
            Job::Sums { design, model, treatment, is_first } => {
                let gaps = model.gaps_unless(treatment.drop_missing);
                let (rows, mut tally) = Tally::of(design, &part.into(), gaps)?;
                if *is_first {
                    tally.find_wild_cells(design, part);
                }
                let sums = rows.as_ref().map(|rows| {
                    sums_of(model, rows, *treatment, &mut tally).map_err(Error::placed(part, rows))
                });
                let sums = sums.transpose()?;
                tally.wild_rows.iter_mut().for_each(|(first, _)| *first += first_row);
                Ok(Reply { sums, tally, ..Reply::default() })
            }
        }
    }
}
