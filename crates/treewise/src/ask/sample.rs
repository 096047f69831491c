//! Draws from a model.

use treewise_core::Samples;
use treewise_hme::Inputs;
use treewise_linalg::Matrix;
use treewise_prepare::{Design, Encoded, Part, Table};

use super::answer::{Block, Content};
use crate::error::{Error, require_room};
use crate::model::{Model, ModelFile, inputs_of, lags_of};

fn targets(design: &Design, draws: Matrix) -> Block {
    Block::new(design.targets(), draws).of_classes(design)
}

/// The targets that a model draws for some `inputs`, and a Markov tree's experts.
fn blocks(
    file: &ModelFile,
    inputs: Inputs<'_>,
    lengths: &[usize],
    seed: u64,
) -> Result<Vec<Block>, Error> {
    let count = lengths.iter().sum();
    let draws = match file.model() {
        Model::Markov { design, model } => {
            let (draws, path) =
                model.tree().sample_sequences(inputs, lengths, &lags_of(design), seed)?;
            let experts = Block::column("expert", path.into_iter().map(|node| node as f64));
            return Ok(vec![targets(design, draws), experts]);
        }
        Model::Experts { design, model } if file.model().looks_back() => {
            model.sample_sequences(inputs, lengths, &lags_of(design), seed)?.0
        }
        Model::Experts { model, .. } => model.predict(inputs)?.sample(seed),
        Model::Mixture(mixture) => mixture.sample(count, seed)?,
        Model::Density(density) => density.sample(count, seed)?,
        Model::Table { model, .. } => model.sample(count, seed)?,
        Model::States(_) => return Err(Error::NO_DRAWS),
        Model::Separation(_) | Model::Room(_) => return Err(Error::NoDensity),
    };
    Ok(vec![targets(&file.design(), draws)])
}

pub(super) fn require_some(count: usize) -> Result<(), Error> {
    if count == 0 { Err(Error::Unsupported("ask for one draw or more")) } else { Ok(()) }
}

pub(super) fn free(file: &ModelFile, count: usize, seed: u64) -> Result<Content, Error> {
    let tree = file.model().tree();
    if tree.is_some_and(|(design, _)| design.lags() > 0) {
        return Err(Error::Unsupported(
            "the model has lags; give a table, whose first rows begin the draws",
        ));
    }
    if tree.is_some_and(|(_, tree)| tree.inputs() > 0 || tree.has_offsets() || tree.has_trials()) {
        return Err(Error::Unsupported("the model has inputs; give a table of them"));
    }
    require_some(count)?;
    require_room(count.saturating_mul(file.design().targets().len() + 1), "draws")?;
    let nothing = Samples::row_major(&[], count, 0).expect("empty rows need no values");
    blocks(file, nothing.into(), &[count], seed).map(Content::Free)
}

/// The rows of `table` to draw targets for.
pub(super) fn inputs(
    file: &ModelFile,
    table: &Table,
    drop_missing: bool,
) -> Result<Encoded, Error> {
    let (design, _) = file.model().tree().ok_or(Error::Unsupported(
        "a Gaussian mixture draws nothing given a table; give none, or fit the default density",
    ))?;
    Ok(design.encode(table, Part::Inputs, file.model().gaps_unless(drop_missing))?)
}

/// The inputs of each of `rows`, `count` times over, with the targets that are drawn for them.
pub(super) fn given(
    file: &ModelFile,
    table: &Table,
    rows: &Encoded,
    count: usize,
    seed: u64,
) -> Result<Content, Error> {
    let (design, length) = (file.design(), rows.table_rows().len());
    let width = rows.inputs().columns() + rows.targets().columns() + 1;
    require_some(count)?;
    require_room(count.saturating_mul(length * width), "draws")?;
    // Where rows depend on each other, all of them are drawn before any is drawn again.
    let looks_back = file.model().looks_back();
    let origin = |draw| if looks_back { draw % length } else { draw / count };
    let rows = rows.select((0..length * count).map(origin));
    // Each time that a subject is drawn again, it is a new one.
    let renumbered = |(draw, subject)| subject * count + draw / length;
    let subjects: Option<Vec<usize>> =
        rows.subjects().map(|all| all.iter().enumerate().map(renumbered).collect());
    let subject =
        design.subject().filter(|&name| subjects.is_some() && design.sequence() != Some(name));
    let extras = [design.offset(), design.trials(), design.sequence(), subject]
        .into_iter()
        .flatten()
        .map(String::from);
    let inputs = subjects.as_deref().into_iter().fold(inputs_of(&rows), Inputs::subjects);
    let carried = design.input_columns().into_iter().chain(extras).map(|name| table.find(&name));
    Ok(Content::Rows {
        carried: carried.collect::<Result<_, _>>()?,
        blocks: blocks(file, inputs, &rows.lengths(), seed).map_err(|error| match error {
            Error::Experts(error) => Error::placed(table, &rows)(error),
            _ => error,
        })?,
        rows: rows.table_rows().to_vec(),
    })
}
