//! A borrowed table of numbers whose rows are samples.

/// Why a table of numbers cannot be used. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    /// The slice does not have the stated shape.
    #[error("{values} values do not fill {rows} rows of {columns} columns; check the shape")]
    Shape {
        /// Length of the slice.
        values: usize,
        /// Rows stated.
        rows: usize,
        /// Columns stated.
        columns: usize,
    },
    /// There are no rows or no columns.
    #[error("the data is empty; give at least one row and one column")]
    Empty,
    /// A value is NaN or infinite.
    #[error("row {row}, column {column} is {value}; drop that row or fill the value in")]
    NonFinite {
        /// The first row that holds one.
        row: usize,
        /// The column of that value.
        column: usize,
        /// The value.
        value: f64,
    },
    /// The data is not as wide as the model.
    #[error("the data has {found} columns but the model takes {expected}; give it those columns")]
    Width {
        /// Columns in the data.
        found: usize,
        /// Columns that the model takes.
        expected: usize,
    },
}

/// A view of a slice as a table, in either memory order. Rows are samples.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    values: &'a [f64],
    rows: usize,
    columns: usize,
    row_major: bool,
}

impl<'a> Samples<'a> {
    /// Views `values` as one row after another (C order).
    pub fn row_major(values: &'a [f64], rows: usize, columns: usize) -> Result<Self, DataError> {
        if rows.checked_mul(columns) != Some(values.len()) {
            return Err(DataError::Shape { values: values.len(), rows, columns });
        }
        Ok(Self { values, rows, columns, row_major: true })
    }

    /// Views `values` as one column after another (Fortran order).
    pub fn column_major(values: &'a [f64], rows: usize, columns: usize) -> Result<Self, DataError> {
        Ok(Self { row_major: false, ..Self::row_major(values, rows, columns)? })
    }

    /// The number of samples.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of variables.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One value.
    ///
    /// # Panics
    /// If the position is outside the table.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        assert!(row < self.rows && column < self.columns, "position outside the table");
        let at =
            if self.row_major { row * self.columns + column } else { column * self.rows + row };
        self.values[at]
    }

    /// The values of one column, from the first row to the last.
    ///
    /// # Panics
    /// If there is no such column.
    pub fn column(self, column: usize) -> impl ExactSizeIterator<Item = f64> + Clone + 'a {
        assert!(column < self.columns, "column outside the table");
        (0..self.rows).map(move |row| self.get(row, column))
    }

    /// Copies whole rows, starting at row `first`, until `out` is full.
    ///
    /// # Panics
    /// If `out` reaches past the last row.
    #[doc(hidden)]
    pub fn copy_rows(&self, first: usize, out: &mut [f64]) {
        if self.row_major {
            return out.copy_from_slice(&self.values[first * self.columns..][..out.len()]);
        }
        let count = out.len().checked_div(self.columns).unwrap_or(0);
        for (j, column) in self.values.chunks_exact(self.rows.max(1)).enumerate() {
            for (row, &value) in out.chunks_exact_mut(self.columns).zip(&column[first..][..count]) {
                row[j] = value;
            }
        }
    }

    /// Checks that there is data and that all of it is finite.
    pub fn check_finite(&self) -> Result<(), DataError> {
        if self.values.is_empty() {
            return Err(DataError::Empty);
        }
        // No early exit, so that the usual case vectorises.
        if self.values.iter().fold(true, |all, value| all & value.is_finite()) {
            return Ok(());
        }
        self.check_each(f64::is_finite)
    }

    fn check_each(&self, is_sound: impl Fn(f64) -> bool) -> Result<(), DataError> {
        let mut cells = (0..self.rows).flat_map(|i| (0..self.columns).map(move |j| (i, j)));
        cells.try_for_each(|(row, column)| match self.get(row, column) {
            value if is_sound(value) => Ok(()),
            value => Err(DataError::NonFinite { row, column, value }),
        })
    }

    /// As [`Self::check_width`], but NaN may stand for a missing value.
    #[doc(hidden)]
    pub fn check_width_with_gaps(&self, expected: usize) -> Result<(), DataError> {
        match self.check_width(expected) {
            Err(DataError::NonFinite { .. }) => self.check_each(|value| !value.is_infinite()),
            other => other,
        }
    }

    /// Checks that the data is finite and has `expected` columns.
    #[doc(hidden)]
    pub fn check_width(&self, expected: usize) -> Result<(), DataError> {
        if self.columns != expected {
            return Err(DataError::Width { found: self.columns, expected });
        }
        self.check_finite()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_orders_show_the_same_table() {
        let by_row = Samples::row_major(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 3, 2).unwrap();
        let by_column = Samples::column_major(&[1.0, 3.0, 5.0, 2.0, 4.0, 6.0], 3, 2).unwrap();
        for x in [by_row, by_column] {
            assert_eq!(x.column(1).collect::<Vec<_>>(), [2.0, 4.0, 6.0]);
            let mut rows = [0.0; 4];
            x.copy_rows(1, &mut rows);
            assert_eq!(rows, [3.0, 4.0, 5.0, 6.0]);
        }
    }

    #[test]
    fn a_wrong_shape_is_refused_even_when_it_overflows() {
        assert!(Samples::row_major(&[0.0; 5], 2, 3).is_err());
        assert!(Samples::row_major(&[], 1 << (usize::BITS - 1), 2).is_err());
    }

    #[test]
    fn the_earliest_row_with_a_gap_is_named() {
        let x = Samples::column_major(&[0.0, f64::NAN, f64::INFINITY, 0.0], 2, 2).unwrap();
        let want = DataError::NonFinite { row: 0, column: 1, value: f64::INFINITY };
        assert_eq!(x.check_finite(), Err(want));
    }
}
