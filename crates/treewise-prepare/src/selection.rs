//! Choosing columns and rows.

use treewise_core::{DataError, Samples};

use crate::note::trends;
use crate::table::Cells;
use crate::{Note, PrepareError, Table};

/// Which columns and rows of a table a model gets. The default is all the numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    columns: Option<Vec<String>>,
    ignore: Vec<String>,
    drop_missing: bool,
}

/// Finite numbers from a table.
#[derive(Clone, Debug)]
pub struct Prepared<'a> {
    names: Vec<String>,
    /// The table's own numbers, which serve unless some are left out or reordered.
    whole: Samples<'a>,
    /// Otherwise, the table's rows that were kept, and their values column by column.
    part: Option<(Vec<usize>, Vec<f64>)>,
    notes: Vec<Note>,
}

impl Selection {
    /// Takes only these columns, in this order.
    #[must_use]
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Leaves these columns out.
    #[must_use]
    pub fn ignore(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { ignore: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Drops the rows that have a missing or infinite value, instead of refusing them.
    #[must_use]
    pub fn drop_missing(self, drop_missing: bool) -> Self {
        Self { drop_missing, ..self }
    }

    /// The chosen numbers of `table`.
    pub fn apply<'a>(&self, table: &'a Table) -> Result<Prepared<'a>, PrepareError> {
        let mut notes = Vec::new();
        let (names, columns): (Vec<_>, Vec<_>) =
            self.choose(table, &mut notes)?.into_iter().unzip();
        let whole = table.block()?;
        if columns.iter().copied().eq(0..whole.columns()) {
            match whole.check_finite() {
                Ok(()) => return Ok(Prepared { names, whole, part: None, notes }),
                Err(DataError::NonFinite { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let gap = |row: usize| columns.iter().position(|&j| !whole.get(row, j).is_finite());
        let mut rows = Vec::new();
        for row in 0..table.rows() {
            match gap(row) {
                None => rows.push(row),
                Some(_) if self.drop_missing => {}
                Some(k) => {
                    return Err(PrepareError::Missing {
                        place: table.place(row),
                        column: names[k].clone(),
                    });
                }
            }
        }
        if rows.is_empty() {
            return Err(PrepareError::Empty("complete row"));
        }
        if rows.len() < table.rows() {
            let gaps =
                columns.iter().map(|&j| whole.column(j).filter(|value| !value.is_finite()).count());
            let mut columns: Vec<_> =
                names.iter().cloned().zip(gaps).filter(|&(_, gaps)| gaps > 0).collect();
            columns.sort_by_key(|&(_, gaps)| std::cmp::Reverse(gaps));
            notes.push(Note::Dropped { rows: table.rows() - rows.len(), columns });
        }
        let values =
            columns.iter().flat_map(|&j| rows.iter().map(move |&i| whole.get(i, j))).collect();
        Ok(Prepared { names, whole, part: Some((rows, values)), notes })
    }

    /// The name of each chosen column, and its place in the table's block of numbers.
    fn choose(
        &self,
        table: &Table,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<(String, usize)>, PrepareError> {
        let find = |names: &[String]| {
            names.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>()
        };
        let wanted =
            self.columns.as_deref().map_or_else(|| Ok((0..table.names().len()).collect()), find)?;
        let (ignored, mut taken) = (find(&self.ignore)?, vec![false; table.names().len()]);
        let (mut chosen, mut text) = (Vec::new(), Vec::new());
        for column in wanted.into_iter().filter(|column| !ignored.contains(column)) {
            let name = table.names()[column].clone();
            match &table.cells[column] {
                _ if std::mem::replace(&mut taken[column], true) => {
                    return Err(PrepareError::Duplicate(name));
                }
                Cells::Block(j) => chosen.push((name, *j)),
                Cells::Text(_) if self.columns.is_none() => text.push(name),
                Cells::Text(_) => return Err(PrepareError::Text(name)),
                Cells::Spoiled(row, cell) => {
                    return Err(PrepareError::BadCell {
                        place: table.place(*row),
                        column: name,
                        cell: cell.clone(),
                    });
                }
            }
        }
        notes.extend((!text.is_empty()).then_some(Note::Text(text)));
        if chosen.is_empty() { Err(PrepareError::Empty("column of numbers")) } else { Ok(chosen) }
    }
}

impl Prepared<'_> {
    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The numbers.
    pub fn samples(&self) -> Samples<'_> {
        self.part.as_ref().map_or(self.whole, |(rows, values)| {
            Samples::column_major(values, rows.len(), self.names.len())
                .expect("a value for each row and name")
        })
    }

    /// The row of the table that `row` came from.
    pub fn table_row(&self, row: usize) -> usize {
        self.part.as_ref().map_or(row, |(rows, _)| rows[row])
    }

    /// What was left out.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The columns that count up or wander, and so are no samples of one distribution.
    pub fn trends(&self) -> Vec<Note> {
        trends(self.samples(), &self.names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Column, Place};

    fn table() -> Table {
        let columns = [
            ("Fp1.", Column::Numbers(vec![1.0, 2.0, 3.0])),
            ("who", Column::Text(vec!["a".into(); 3])),
            ("late", Column::Numbers(vec![f64::NAN, 5.0, 6.0])),
            ("typo", Column::Spoiled { row: 1, cell: "1O".into() }),
        ];
        Table::from_columns(columns.map(|(name, column)| (name.into(), column)).into())
            .unwrap()
            .with_lines(vec![2, 4, 5])
    }

    #[test]
    fn faults_name_their_line_and_column() {
        let fault = |selection: Selection| selection.apply(&table()).unwrap_err();
        let cell = PrepareError::BadCell {
            place: Place::Line(4),
            column: "typo".into(),
            cell: "1O".into(),
        };
        assert_eq!(fault(Selection::default()), cell);
        let gap = PrepareError::Missing { place: Place::Line(2), column: "late".into() };
        assert_eq!(fault(Selection::default().ignore(["typo"])), gap);
        assert_eq!(fault(Selection::default().columns(["who"])), PrepareError::Text("who".into()));
        assert_eq!(
            fault(Selection::default().columns(["Fp1", "Fp1."])),
            PrepareError::Duplicate("Fp1.".into())
        );
        assert!(matches!(
            fault(Selection::default().ignore(["nope"])),
            PrepareError::Unknown { .. }
        ));
    }

    #[test]
    fn columns_come_in_the_order_asked_and_dropped_rows_are_counted() {
        let table = table();
        let prepared =
            Selection::default().columns(["late", "Fp1"]).drop_missing(true).apply(&table).unwrap();
        assert_eq!(prepared.names(), ["late", "Fp1."]);
        assert_eq!((prepared.samples().get(0, 0), prepared.samples().get(1, 1)), (5.0, 3.0));
        assert_eq!(prepared.table_row(0), 1);
        assert_eq!(
            prepared.notes(),
            [Note::Dropped { rows: 1, columns: vec![("late".into(), 1)] }]
        );
    }

    #[test]
    fn clocks_and_walks_are_noticed_and_noise_is_not() {
        let noise = |i: usize| ((i * i) as f64 * 0.754_877).sin();
        let row = |i: usize| [i as f64, (0..i).map(noise).sum(), noise(i)];
        let table = Table::row_major((0..500).flat_map(row).collect(), 500, 3).unwrap();
        let trends = Selection::default().apply(&table).unwrap().trends();
        assert_eq!(trends, [Note::Counts("1".into()), Note::Wander(vec!["2".into()])]);
    }
}
