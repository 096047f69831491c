//! Removing components from a table.

use std::borrow::Cow;

use treewise_linalg::Matrix;
use treewise_linalg::internal::add_scaled;
use treewise_prepare::internal::unit_factor;
use treewise_prepare::{Column, Note, PrepareError, Prepared, Table};
use treewise_rooms::{Recording, RoomError};
use treewise_tca::{Samples, TcaError};

use super::bands::{BandLoss, band_losses};
use super::file::ModelFile;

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
    /// A convolutive separation has no such source.
    #[error(transparent)]
    Room(#[from] RoomError),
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
    /// The power that each band lost, if the rate is known and the rows span a few seconds.
    pub bands: Vec<BandLoss>,
    /// What was left out, or left alone.
    pub notes: Vec<Note>,
}

/// For each column: the root mean square of its change, over its deviation `before`.
fn changes(before: Samples<'_>, after: &Matrix) -> Vec<f64> {
    let mut row = vec![0.0; before.columns()];
    let [mut means, mut spreads, mut moves] = [(); 3].map(|()| row.clone());
    for i in 0..before.rows() {
        before.copy_rows(i, &mut row);
        means.iter_mut().zip(&row).for_each(|(mean, value)| *mean += value / before.rows() as f64);
    }
    for i in 0..before.rows() {
        before.copy_rows(i, &mut row);
        for (j, (value, cleaned)) in row.iter().zip(after.row(i)).enumerate() {
            spreads[j] += (value - means[j]).powi(2);
            moves[j] += (value - cleaned).powi(2);
        }
    }
    let share = |(moved, spread): (f64, f64)| if moved == 0.0 { 0.0 } else { moved / spread };
    moves.into_iter().zip(spreads).map(share).map(f64::sqrt).collect()
}

/// How a table is cleaned.
#[derive(Clone, Copy)]
pub(crate) struct Manner {
    pub(crate) drop_missing: bool,
    /// Whether the result is under the fit's filters and reference.
    pub(crate) is_filtered: bool,
}

/// The model's columns of a table, less some components.
#[derive(Clone, Debug)]
pub(crate) struct Removal {
    /// The table's names for those columns.
    pub(crate) names: Vec<String>,
    /// The row of the table that each row of `values` came from.
    pub(crate) rows: Vec<usize>,
    pub(crate) values: Matrix,
    pub(crate) changes: Vec<f64>,
    pub(crate) bands: Vec<BandLoss>,
    pub(crate) notes: Vec<Note>,
}

impl Removal {
    /// The `source` table, with these values in place of its own.
    pub(crate) fn within(&self, source: &Table) -> Result<Table, PrepareError> {
        let column = |(at, name): (usize, &String)| {
            let cells = match self.names.iter().position(|cleaned| cleaned == name) {
                Some(j) => Column::Numbers(self.values.samples().column(j).collect()),
                None => source.cells_in(at, &self.rows)?,
            };
            Some((name.clone(), cells))
        };
        source.derive(&self.rows, source.names().iter().enumerate().filter_map(column).collect())
    }
}

impl ModelFile {
    /// The `prepared` rows of `table`, less some `components` of each separation.
    fn less(
        &self,
        table: &Table,
        prepared: &Prepared<'_>,
        components: &[Vec<usize>],
        is_filtered: bool,
    ) -> Result<Matrix, CleanError> {
        let (x, states) = (prepared.samples(), self.model().states());
        let remove = |x: Samples<'_>, lengths: &[usize]| -> Result<Matrix, CleanError> {
            Ok(if let Some(model) = self.model().room() {
                let lengths = self.segments_at_fitted_rate(table, prepared)?;
                model.remove(Recording::segments(x, &lengths), &components[0])?
            } else if let Some(states) = states {
                states.remove(x, &states.likeliest_path(x, lengths)?, components)?
            } else {
                self.model().separations()[0].remove(x, &components[0])?
            })
        };
        if !is_filtered && states.is_none() {
            return remove(x, &[]);
        }
        let (seen, lengths) = self.as_fitted(table, prepared)?;
        let mut cleaned = remove(seen.samples(), &lengths)?;
        if !is_filtered {
            // Only what passes the filter is removed. Each state would take another part of the
            // drift, and leave a step at every switch.
            return Ok(Matrix::from_fn(x.rows(), x.columns(), |i, j| {
                x.get(i, j) + (cleaned[(i, j)] - seen[(i, j)])
            }));
        }
        // The fit's high-pass filter keeps each column's offset, which no filtered output should have.
        if self.high_pass().is_some() {
            let mut means = vec![0.0; x.columns()];
            (0..x.rows())
                .for_each(|i| add_scaled(&mut means, 1.0 / x.rows() as f64, cleaned.row(i)));
            (0..x.rows()).for_each(|i| add_scaled(cleaned.row_mut(i), -1.0, &means));
        }
        Ok(cleaned)
    }

    /// `components` has a list for each separation.
    pub(crate) fn remove(
        &self,
        table: &Table,
        components: &[Vec<usize>],
        Manner { drop_missing, is_filtered }: Manner,
    ) -> Result<Removal, CleanError> {
        if self.model().separations().is_empty() && self.model().room().is_none() {
            return Err(CleanError::NoComponents);
        }
        if self.difference().is_some() {
            return Err(CleanError::Differences);
        }
        let prepared = self.prepare(table, drop_missing)?;
        let (x, padding) = (prepared.samples(), prepared.padding());
        let (converted, mut notes) = self.in_fitted_units(table)?;
        notes.extend_from_slice(prepared.notes());
        let mut values = match &converted {
            Cow::Borrowed(_) => self.less(table, &prepared, components, is_filtered)?,
            Cow::Owned(converted) => {
                // Only the change is converted back, so that removing nothing changes no bit.
                let scaled = self.prepare(converted, drop_missing)?;
                let (scaled, cleaned) =
                    (scaled.samples(), self.less(converted, &scaled, components, is_filtered)?);
                let units = converted.units_of(self.columns()).into_iter();
                let units = units.zip(table.units_of(self.columns()));
                let factors = Vec::from_iter(units.map(|(from, to)| unit_factor(&from, &to)));
                Matrix::from_fn(x.rows(), x.columns(), |i, j| {
                    x.get(i, j) + (cleaned[(i, j)] - scaled.get(i, j)) * factors[j].unwrap_or(1.0)
                })
            }
        };
        for row in padding.iter().cloned().flatten() {
            x.copy_rows(row, values.row_mut(row));
        }
        let padded = padding.iter().map(|span| span.len()).sum();
        notes.extend((padded > 0).then_some(Note::Padding(padded)));
        let (names, rows) = (prepared.names().to_vec(), prepared.table_rows());
        let rate = table.rate().or(self.rate());
        let bands = rate.map(|rate| band_losses(x, values.samples(), rate)).unwrap_or_default();
        Ok(Removal { names, rows, changes: changes(x, &values), bands, values, notes })
    }

    /// Removes `components` from `table`, unfiltered. Padding stays as it is, and so does all that
    /// lies outside those components. Rows with gaps are dropped if `drop_missing`, or else refused.
    pub fn clean(
        &self,
        table: &Table,
        components: &[usize],
        drop_missing: bool,
    ) -> Result<Cleaned, CleanError> {
        let in_each = vec![components.to_vec(); self.model().separations().len().max(1)];
        let removal = self.remove(table, &in_each, Manner { drop_missing, is_filtered: false })?;
        Ok(Cleaned {
            table: removal.within(table)?,
            changes: removal.changes,
            bands: removal.bands,
            notes: removal.notes,
        })
    }
}
