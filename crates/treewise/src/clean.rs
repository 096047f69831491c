//! Removing components from a table.

use treewise_prepare::internal::padding;
use treewise_prepare::{Column, Note, PrepareError, Table};
use treewise_tca::TcaError;

use crate::ModelFile;

/// Why a table cannot be cleaned.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CleanError {
    /// The table lacks what the model takes.
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    /// The model has no such component.
    #[error(transparent)]
    Separation(#[from] TcaError),
    /// The model is of another family.
    #[error("the model has no components; fit a separation")]
    NoComponents,
    /// The model's components are those of changes from row to row.
    #[error(
        "the model was fitted to differences, so its components are no part of these rows; fit it with a high-pass filter instead"
    )]
    Differences,
}

/// A table less some components.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cleaned {
    /// All the columns, in their own order. Only the model's have changed.
    pub table: Table,
    /// For each of the model's columns: the root mean square of its change, over its deviation.
    pub changes: Vec<f64>,
    /// What was left out, or left alone.
    pub notes: Vec<Note>,
}

fn change(before: impl ExactSizeIterator<Item = f64> + Clone, after: &[f64]) -> f64 {
    let mean = before.clone().sum::<f64>() / before.len() as f64;
    let spread: f64 = before.clone().map(|value| (value - mean).powi(2)).sum();
    let moved: f64 = before.zip(after).map(|(a, b)| (a - b).powi(2)).sum();
    if moved == 0.0 { 0.0 } else { (moved / spread).sqrt() }
}

impl ModelFile {
    /// Removes `components` from `table`, unfiltered. Padding stays as it is, and so does all that
    /// lies outside those components. Rows with gaps are dropped if `drop_missing`, or else refused.
    pub fn clean(
        &self,
        table: &Table,
        components: &[usize],
        drop_missing: bool,
    ) -> Result<Cleaned, CleanError> {
        let model = self.model().separation().ok_or(CleanError::NoComponents)?;
        if self.difference().is_some() {
            return Err(CleanError::Differences);
        }
        let prepared = self.prepare(table, drop_missing)?;
        let (x, mut notes) = (prepared.samples(), prepared.notes().to_vec());
        let (mut cleaned, padding) = (model.remove(x, components)?, padding(x));
        for row in padding.iter().cloned().flatten() {
            x.copy_rows(row, cleaned.row_mut(row));
        }
        let padded = padding.iter().map(|span| span.len()).sum();
        notes.extend((padded > 0).then_some(Note::Padding(padded)));

        let rows = prepared.table_rows();
        let (mut changes, mut columns) = (vec![0.0; x.columns()], Vec::new());
        for (at, name) in table.names().iter().enumerate() {
            let column = match prepared.names().iter().position(|own| own == name) {
                Some(j) => {
                    let values: Vec<f64> = cleaned.samples().column(j).collect();
                    changes[j] = change(x.column(j), &values);
                    Some(Column::Numbers(values))
                }
                None => table.cells_in(at, &rows),
            };
            columns.extend(column.map(|column| (name.clone(), column)));
        }
        Ok(Cleaned { table: table.derive(&rows, columns)?, changes, notes })
    }
}
