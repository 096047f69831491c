//! Choosing columns and rows.

use treewise_core::{DataError, Samples};

use crate::note::trends;
use crate::spans::{padding, rows_outside};
use crate::table::by_rows;
use crate::{Note, PrepareError, Table};

/// Which columns and rows of a table a model gets. The default is all the numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    columns: Option<Vec<String>>,
    ignore: Vec<String>,
    drop_missing: bool,
    drop_padding: bool,
}

/// Finite numbers from a table.
#[derive(Clone, Debug)]
pub struct Prepared<'a> {
    names: Vec<String>,
    /// The table's own numbers, which serve unless some are left out or reordered.
    whole: Samples<'a>,
    /// The place in them of each chosen column.
    columns: Vec<usize>,
    /// Otherwise, the table's rows that were kept, and their values row by row.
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

    /// Drops padding: eight or more equal rows that are zero in every column, or lie at either end.
    #[must_use]
    pub fn drop_padding(self, drop_padding: bool) -> Self {
        Self { drop_padding, ..self }
    }

    /// The chosen numbers of `table`.
    pub fn apply<'a>(&self, table: &'a Table) -> Result<Prepared<'a>, PrepareError> {
        let mut prepared = self.complete(table)?;
        let x = prepared.samples();
        let padding = if self.drop_padding { padding(x) } else { Vec::new() };
        if padding.is_empty() {
            return Ok(prepared);
        }
        let kept = rows_outside(&padding, x.rows());
        // A table of nothing but flat stretches is steps, not padding.
        if !kept.is_empty() {
            let dropped = x.rows() - kept.len();
            prepared.notes.push(Note::Padding(dropped));
            prepared.keep(kept.iter().map(|&row| prepared.table_row(row)).collect());
        }
        Ok(prepared)
    }

    fn complete<'a>(&self, table: &'a Table) -> Result<Prepared<'a>, PrepareError> {
        let mut notes = Vec::new();
        let (names, columns): (Vec<_>, Vec<_>) =
            self.choose(table, &mut notes)?.into_iter().unzip();
        let whole = table.block()?;
        if columns.iter().copied().eq(0..whole.columns()) {
            match whole.check_finite() {
                Ok(()) => return Ok(Prepared { names, whole, columns, part: None, notes }),
                Err(DataError::NonFinite { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let gaps = names.iter().zip(&columns).map(|(name, &j)| Ok((name.clone(), table.gaps(j)?)));
        let gaps = gaps.collect::<Result<_, PrepareError>>()?;
        let (rows, note) = complete_rows(table, gaps, self.drop_missing)?;
        require_some(&rows)?;
        notes.extend(note);
        let mut prepared = Prepared { names, whole, columns, part: None, notes };
        prepared.keep(rows);
        Ok(prepared)
    }

    /// The names of the columns that are asked for and not ignored.
    pub fn names(&self, table: &Table) -> Result<Vec<String>, PrepareError> {
        Ok(self.wanted(table)?.into_iter().map(|j| table.names()[j].clone()).collect())
    }

    pub(crate) fn names_columns(&self) -> bool {
        self.columns.is_some()
    }

    pub(crate) fn drops_missing(&self) -> bool {
        self.drop_missing
    }

    /// The numbers of the columns that are asked for and not ignored.
    pub(crate) fn wanted(&self, table: &Table) -> Result<Vec<usize>, PrepareError> {
        let mut wanted = match &self.columns {
            Some(names) => table.find_all(names)?,
            None => (0..table.names().len()).collect(),
        };
        let (ignored, mut taken) =
            (table.find_all(&self.ignore)?, vec![false; table.names().len()]);
        wanted.retain(|column| !ignored.contains(column));
        match wanted.iter().find(|&&column| std::mem::replace(&mut taken[column], true)) {
            Some(&column) => Err(PrepareError::Duplicate(table.names()[column].clone())),
            None => Ok(wanted),
        }
    }

    /// The name of each chosen column, and its place in the table's block of numbers.
    fn choose(
        &self,
        table: &Table,
        notes: &mut Vec<Note>,
    ) -> Result<Vec<(String, usize)>, PrepareError> {
        let (mut chosen, mut text) = (Vec::new(), Vec::new());
        for column in self.wanted(table)? {
            match table.place_in_block(column) {
                Err(PrepareError::Text(name)) if self.columns.is_none() => text.push(name),
                place => chosen.push((table.names()[column].clone(), place?)),
            }
        }
        notes.extend((!text.is_empty()).then_some(Note::Text(text)));
        if chosen.is_empty() { Err(PrepareError::Empty("column of numbers")) } else { Ok(chosen) }
    }
}

/// The rows that are in none of the named columns' `gaps`, and a note on any others.
pub(crate) fn complete_rows(
    table: &Table,
    gaps: Vec<(String, Vec<usize>)>,
    drop_missing: bool,
) -> Result<(Vec<usize>, Option<Note>), PrepareError> {
    let firsts = gaps.iter().filter_map(|(name, rows)| Some((*rows.first()?, name)));
    if let Some((row, name)) = firsts.min_by_key(|first| first.0).filter(|_| !drop_missing) {
        return Err(PrepareError::Missing { place: table.place(row), column: name.clone() });
    }
    let mut is_complete = vec![true; table.rows()];
    gaps.iter().flat_map(|(_, rows)| rows).for_each(|&row| is_complete[row] = false);
    let rows: Vec<usize> = (0..table.rows()).filter(|&row| is_complete[row]).collect();
    let counts = gaps.into_iter().map(|(name, rows)| (name, rows.len()));
    let mut columns: Vec<_> = counts.filter(|&(_, count)| count > 0).collect();
    columns.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let dropped = table.rows() - rows.len();
    Ok((rows, (dropped > 0).then_some(Note::Dropped { rows: dropped, columns })))
}

pub(crate) fn require_some(complete_rows: &[usize]) -> Result<(), PrepareError> {
    if complete_rows.is_empty() { Err(PrepareError::Empty("complete row")) } else { Ok(()) }
}

impl Prepared<'_> {
    /// Copies these `rows` of the table, after freeing any earlier copy.
    fn keep(&mut self, rows: Vec<usize>) {
        self.part = None;
        let mut values = Vec::with_capacity(rows.len() * self.columns.len());
        rows.iter()
            .for_each(|&i| values.extend(self.columns.iter().map(|&j| self.whole.get(i, j))));
        self.part = Some((rows, values));
    }

    /// Whether the numbers are all of the table's, and no copy.
    #[doc(hidden)]
    pub fn is_whole(&self) -> bool {
        self.part.is_none()
    }

    /// The numbers, row by row.
    #[doc(hidden)]
    pub fn into_rows(self) -> Vec<f64> {
        self.part.map_or_else(|| by_rows(self.whole), |(_, values)| values)
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The numbers.
    pub fn samples(&self) -> Samples<'_> {
        self.part.as_ref().map_or(self.whole, |(rows, values)| {
            Samples::row_major(values, rows.len(), self.names.len())
                .expect("a value for each row and name")
        })
    }

    /// The row of the table that `row` came from.
    #[doc(hidden)]
    pub fn table_row(&self, row: usize) -> usize {
        self.part.as_ref().map_or(row, |(rows, _)| rows[row])
    }

    /// The same for all the rows.
    pub fn table_rows(&self) -> Vec<usize> {
        (0..self.samples().rows()).map(|row| self.table_row(row)).collect()
    }

    /// The length of each run of rows that follow each other in `table`, which they came from. A run
    /// also ends wherever the column named `trials` changes.
    pub fn segments(
        &self,
        table: &Table,
        trials: Option<&str>,
    ) -> Result<Vec<usize>, PrepareError> {
        table.runs(&self.table_rows(), trials)
    }

    /// The columns of `table`, which they came from, that have these `names`, in the same rows. They
    /// come row by row, and may have no gaps.
    #[doc(hidden)]
    pub fn beside(&self, table: &Table, names: &[String]) -> Result<Vec<f64>, PrepareError> {
        let places = table.find_all(names)?.into_iter().map(|column| table.place_in_block(column));
        let (places, block) = (places.collect::<Result<Vec<_>, _>>()?, table.block()?);
        let rows = self.table_rows().into_iter();
        let value = |row: usize, (&j, name): (&usize, &String)| match row < block.rows() {
            true if block.get(row, j).is_finite() => Ok(block.get(row, j)),
            _ => Err(PrepareError::Missing { place: table.place(row), column: name.clone() }),
        };
        rows.flat_map(|row| places.iter().zip(names).map(move |own| value(row, own))).collect()
    }

    /// What was left out.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The columns that count up or wander, and so are no samples of one distribution.
    #[doc(hidden)]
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
            ("typo", Column::Spoiled { row: 1, cells: ["9", "1O", "11"].map(String::from).into() }),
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
