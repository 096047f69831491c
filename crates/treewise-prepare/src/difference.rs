//! From levels, such as prices, to their changes from one row to the next.

use crate::{Column, PrepareError, Table};

/// A kind of change from one row to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Change {
    /// A value less the one before.
    Plain,
    /// The same of their logarithms: for prices, the log return.
    Log,
}

/// Replaces some columns of a table by their changes.
///
/// The first row goes, as does the first after each break, and the others keep their places in
/// messages. A change is missing where either of its values is.
///
/// ```
/// use treewise_prepare::{Change, Difference, Table};
///
/// let prices = Table::row_major(vec![100.0, 102.0, 99.0], 3, 1)?;
/// let changes = Difference::new(Change::Plain, ["1"]).apply(&prices)?;
/// assert!(changes.numbers(0).unwrap().eq([2.0, -3.0]));
/// # Ok::<(), treewise_prepare::PrepareError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Difference {
    change: Change,
    columns: Vec<String>,
    trials: Option<String>,
}

impl Difference {
    /// This change of these columns. Those that a table lacks, or has as text, are passed over.
    pub fn new(change: Change, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { change, columns: columns.into_iter().map(Into::into).collect(), trials: None }
    }

    /// Also drops each row in which this column differs from the row before: a new trial's first.
    #[must_use]
    pub fn within(self, trials: impl Into<String>) -> Self {
        Self { trials: Some(trials.into()), ..self }
    }

    /// The kind of change.
    pub fn change(&self) -> Change {
        self.change
    }

    fn changes(
        &self,
        table: &Table,
        column: usize,
        rows: &[usize],
    ) -> Result<Column, PrepareError> {
        let (block, j) = (table.block()?, table.place_in_block(column)?);
        if self.change == Change::Log
            && let Some(row) = block.column(j).position(|value| value <= 0.0)
        {
            let (place, column) = (table.place(row), table.names()[column].clone());
            return Err(PrepareError::Logarithm { place, column, value: block.get(row, j) });
        }
        let change = |&row: &usize| match (self.change, block.get(row - 1, j), block.get(row, j)) {
            (Change::Plain, before, now) => now - before,
            (Change::Log, before, now) => (now / before).ln(),
        };
        Ok(Column::Numbers(rows.iter().map(change).collect()))
    }

    /// The table of changes. Other columns keep the later row's cells.
    pub fn apply(&self, table: &Table) -> Result<Table, PrepareError> {
        let trials = self.trials.as_deref().map(|name| table.find(name)).transpose()?;
        let rows: Vec<usize> = (1..table.rows())
            .filter(|&row| {
                table.timing.follows(row) && trials.is_none_or(|j| table.repeats(j, row))
            })
            .collect();
        if rows.is_empty() {
            return Err(PrepareError::Empty("change from one row to the next"));
        }
        let chosen: Vec<usize> =
            self.columns.iter().filter_map(|name| table.names.position(name)).collect();
        let is_chosen = table.mask(&chosen);
        let column = |(j, name): (usize, &String)| {
            let cells = match is_chosen[j] && table.text(j).is_none() {
                true => self.changes(table, j, &rows)?,
                false => table.cells_in(j, &rows).expect("the rows and the column exist"),
            };
            Ok((name.clone(), cells))
        };
        let columns =
            table.names().iter().enumerate().map(column).collect::<Result<_, PrepareError>>()?;
        let mut changes = table.derive(&rows, columns)?.with_faults_of(table);
        for column in chosen {
            let (before, channel) = (&table.channels[column], &mut changes.channels[column]);
            channel.digital_zero = 0.0;
            match self.change {
                // A change holds the rounding errors of two values.
                Change::Plain => channel.resolution = before.resolution * std::f64::consts::SQRT_2,
                Change::Log => (channel.unit, channel.resolution) = (String::new(), 0.0),
            }
        }
        Ok(changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Place;

    #[test]
    fn no_change_reaches_across_trials_and_rows_keep_their_lines() {
        let columns = [("price", [1.0, 2.0, 50.0, 200.0]), ("trial", [0.0, 0.0, 1.0, 1.0])];
        let table = Table::from_columns(
            columns.map(|(name, values)| (name.into(), Column::Numbers(values.into()))).into(),
        );
        let table = table.unwrap().with_lines(vec![2, 3, 5, 6]);
        let changes =
            Difference::new(Change::Log, ["price"]).within("trial").apply(&table).unwrap();
        assert!(changes.numbers(0).unwrap().eq([2f64.ln(), 4f64.ln()]));
        assert_eq!(changes.place(1), Place::Line(6));
        let zero =
            PrepareError::Logarithm { place: Place::Line(2), column: "trial".into(), value: 0.0 };
        assert_eq!(Difference::new(Change::Log, ["trial"]).apply(&table), Err(zero));
    }
}
