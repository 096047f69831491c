//! Questions about a model's components.

use treewise_core::Samples;
use treewise_linalg::Matrix;
use treewise_prepare::{Selection, Table};
use treewise_tca::{Separation, TcaError};

use super::answer::{Block, Content};
use crate::error::Error;
use crate::model::{CleanError, ModelFile};
use crate::warning::Warning;

fn separation(file: &ModelFile) -> Result<&Separation, Error> {
    Ok(file.model().separation().ok_or(CleanError::NoComponents)?)
}

pub(super) fn require_under(
    what: &'static str,
    numbers: &[usize],
    count: usize,
) -> Result<(), Error> {
    match numbers.iter().find(|&&number| number >= count) {
        Some(&number) => Err(Error::NoSuch { what, number, last: count - 1 }),
        None => Ok(()),
    }
}

/// `all` the columns, or those to `keep`, named after `prefix`.
pub(super) fn kept_columns(prefix: &str, all: Matrix, keep: Option<&[usize]>) -> Block {
    match keep {
        None => Block::numbered(prefix, all),
        Some(kept) => Block::new(
            kept.iter().map(|u| format!("{prefix}_{u}")).collect(),
            Matrix::from_fn(all.rows(), kept.len(), |i, j| all[(i, kept[j])]),
        ),
    }
}

/// The `blocks` of some `rows` of `table`, after its columns of text.
pub(super) fn rows_with_text(table: &Table, rows: Vec<usize>, blocks: Vec<Block>) -> Content {
    let is_taken = |j: usize| blocks.iter().any(|block| block.names.contains(&table.names()[j]));
    let carried = (0..table.names().len()).filter(|&j| table.text(j).is_some() && !is_taken(j));
    Content::Rows { rows, carried: carried.collect(), blocks }
}

pub(super) fn transform(
    file: &ModelFile,
    keep: Option<&[usize]>,
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    let model = separation(file)?;
    require_under("component", keep.unwrap_or_default(), model.components())?;
    let prepared = file.prepare(table, drop_missing)?;
    warnings.extend(prepared.notes().iter().map(Warning::from));
    let block = kept_columns("component", model.transform(prepared.samples())?, keep);
    Ok(rows_with_text(table, prepared.table_rows(), vec![block]))
}

pub(super) fn invert(file: &ModelFile, table: &Table) -> Result<Content, Error> {
    let components = Selection::default().apply(table)?;
    let block = Block::new(file.columns().into(), separation(file)?.invert(components.samples())?);
    Ok(Content::Rows { rows: components.table_rows(), carried: Vec::new(), blocks: vec![block] })
}

pub(super) fn likeness(
    file: &ModelFile,
    references: &[String],
    table: &Table,
    drop_missing: bool,
) -> Result<Content, Error> {
    let (model, prepared) = (separation(file)?, file.prepare(table, drop_missing)?);
    let (x, values) = (prepared.samples(), prepared.beside(table, references)?);
    let references =
        Samples::row_major(&values, x.rows(), references.len()).map_err(TcaError::from)?;
    Ok(Content::Free(vec![Block::column("likeness", model.likeness(x, references)?.components)]))
}
