//! Questions about a model's components.

use treewise_core::Samples;
use treewise_linalg::Matrix;
use treewise_prepare::{Selection, Table};
use treewise_tca::{Separation, TcaError};

use super::answer::{Block, Content};
use crate::error::Error;
use crate::model::{CleanError, ModelFile};
use crate::warning::{Warning, WarningKind};

/// Removing components cannot change a column by so many deviations, unless it differs from the fit's.
const LARGE_CHANGE: f64 = 1.2;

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

/// The `components` and those of the `groups`, in order and once each.
pub(super) fn members(
    file: &ModelFile,
    components: &[usize],
    groups: &[usize],
) -> Result<Vec<usize>, Error> {
    let model = separation(file)?;
    require_under("component", components, model.components())?;
    require_under("group", groups, model.members().len())?;
    let is_chosen = |u: &usize| components.contains(u) || groups.contains(&model.groups()[*u]);
    Ok((0..model.components()).filter(is_chosen).collect())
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
    let all = model.transform(prepared.samples())?;
    Ok(kept_columns("component", all, keep, table, prepared.table_rows()))
}

/// The columns to `keep` of `all`, named after `prefix`, beside the text in these `rows` of `table`.
pub(super) fn kept_columns(
    prefix: &str,
    all: Matrix,
    keep: Option<&[usize]>,
    table: &Table,
    rows: Vec<usize>,
) -> Content {
    let block = match keep {
        None => Block::numbered(prefix, all),
        Some(kept) => Block::new(
            kept.iter().map(|u| format!("{prefix}_{u}")).collect(),
            Matrix::from_fn(all.rows(), kept.len(), |i, j| all[(i, kept[j])]),
        ),
    };
    let carried = (0..table.names().len()).filter(|&j| table.text(j).is_some()).collect();
    Content::Rows { rows, carried, blocks: vec![block] }
}

pub(super) fn invert(file: &ModelFile, table: &Table) -> Result<Content, Error> {
    let components = Selection::default().apply(table)?;
    let block = Block::new(file.columns().into(), separation(file)?.invert(components.samples())?);
    Ok(Content::Rows { rows: components.table_rows(), carried: Vec::new(), blocks: vec![block] })
}

pub(super) fn clean(
    file: &ModelFile,
    components: Vec<usize>,
    table: &Table,
    drop_missing: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Content, Error> {
    let removal = file.remove(table, &components, drop_missing)?;
    warnings.extend(removal.notes.iter().map(Warning::from));
    if file.high_pass().is_some() && removal.changes.iter().any(|&change| change > LARGE_CHANGE) {
        let message = "a column changed by more than its own deviation, so the components may carry drift from below the fit's filter; high-pass the result too";
        warnings.push(Warning::new(WarningKind::LargeChange, message));
    }
    Ok(Content::Cleaned { removal, components })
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
