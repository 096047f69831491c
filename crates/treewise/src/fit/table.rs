//! The density of a table of any columns, and the recordings that it is not for.

use treewise_core::Control;
use treewise_joint::{Rotate, TableConfig, TableDensity};
use treewise_linalg::Matrix;

use super::density::repeated_rows;
use super::options::with_effort;
use super::training::{Training, file_of};
use crate::error::Error;
use crate::model::{Model, ModelFile};
use crate::spec::Spec;
use crate::warning::{Warning, WarningKind};

/// Without a rate, most columns of a recording correlate so much with their own next row.
const SMOOTHNESS: f64 = 0.7;
/// A table that is sorted by subject repeats values from row to row, in over this share of its rows.
const MOST_REPEATS: f64 = 0.5;
/// The rows that are read to tell.
const ROWS: usize = 16_384;

/// The correlation of some `values` with the next of them, and the share that equal the next.
fn continuity(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let values = Vec::from_iter(values);
    let (count, steps) = (values.len() as f64, || values.windows(2).map(|pair| pair[1] - pair[0]));
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let repeats = steps().filter(|&step| step == 0.0).count() as f64;
    (1.0 - 0.5 * steps().map(|step| step * step).sum::<f64>() / squares, repeats / count)
}

/// Whether the rows are samples of signals, which have a density of their own.
pub(super) fn is_recording(training: &Training<'_>) -> bool {
    let (x, design) = (training.rows.targets(), &training.design);
    let (numbers, coded): (Vec<_>, Vec<_>) = (0..x.columns()).partition(|&j| !design.is_coded(j));
    if numbers.iter().any(|&j| x.column(j).any(f64::is_nan)) {
        return false;
    }
    let (rows, first) = (x.rows().min(ROWS), x.rows().saturating_sub(ROWS) / 2);
    let middle = Matrix::from_fn(rows, numbers.len(), |i, k| x.get(first + i, numbers[k]));
    let each = (0..numbers.len()).map(|k| continuity(middle.samples().column(k)));
    let each = Vec::from_iter(each.filter(|(correlation, _)| correlation.is_finite()));
    let smooth =
        each.iter().filter(|column| column.0 > SMOOTHNESS && column.1 < MOST_REPEATS).count();
    let has_categories = coded.iter().any(|&j| !design.classes_of(j).is_empty());
    let may_be = training.table.rate().is_some() || (2 * smooth > each.len() && !has_categories);
    may_be && treewise_tca::internal::is_recording(middle.samples())
}

/// Whether some number of a `model` has a probability, and no density.
pub(super) fn has_point_masses(model: &TableDensity) -> bool {
    model.columns().iter().any(|column| column.step.is_none() && !column.piles.is_empty())
}

pub(super) fn fit(
    spec: &Spec,
    rotate: Rotate,
    training: &Training<'_>,
    control: &Control,
) -> Result<ModelFile, Error> {
    let (design, rows) = (&training.design, repeated_rows(training)?);
    let names = design.targets();
    let levels = (0..names.len()).map(|j| design.classes_of(j).len());
    let config = with_effort!(TableConfig::default().levels(levels).rotate(rotate), spec, control);
    let model = config.fit(rows.targets())?;

    let mut warnings = training.warnings.clone();
    warnings.extend(model.report().warnings.iter().map(|warning| {
        let message = warning.naming(|column| format!("{:?}", names[column]));
        Warning::new(WarningKind::Joint(warning.clone()), message)
    }));
    let name = match (model.tree(), model.components().iter().any(|component| component.is_mixed)) {
        (Some(_), _) => "TCA density",
        (None, true) => "Density on a graph of components",
        (None, false) => "Density on a graph of the columns",
    };
    let description = format!("{name}, on {} rows", rows.table_rows().len());
    let file = file_of(design, Model::Table { design: design.clone(), model })?;
    training.complete(file.described(description, warnings))
}
