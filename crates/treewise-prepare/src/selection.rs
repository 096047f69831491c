//! Choosing columns and rows.

use std::ops::Range;

use treewise_core::internal::{SortByNumber, map_items};
use treewise_core::{DataError, Samples};

use crate::column::Channel;
use crate::spans::{padding_where, rows_outside};
use crate::table::by_rows;
use crate::trends::trends;
use crate::{Note, PrepareError, Table};

/// Which columns and rows of a table a model gets. The default is all the numbers, but for
/// channels of triggers and events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    columns: Option<Vec<String>>,
    ignore: Vec<String>,
    drop_missing: bool,
    drop_padding: bool,
    good_channels: bool,
}

/// Finite numbers from a table.
#[derive(Clone, Debug)]
pub struct Prepared<'a> {
    names: Vec<String>,
    channels: Vec<&'a Channel>,
    /// The table's block of numbers, which serves unless some are left out or reordered.
    whole: Samples<'a>,
    /// The place of each chosen column in that block.
    columns: Vec<usize>,
    copy: Option<Copied>,
    notes: Vec<Note>,
}

/// The chosen columns of some of a table's rows.
#[derive(Clone, Debug)]
struct Copied {
    rows: Vec<usize>,
    /// The values, row by row.
    values: Vec<f64>,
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
    /// In a recording, the value of a stored zero counts as zero.
    #[must_use]
    pub fn drop_padding(self, drop_padding: bool) -> Self {
        Self { drop_padding, ..self }
    }

    /// Leaves out the channels that a recording marks as bad, and those such as the EOG that it gives
    /// another type than the brain's. Columns that are asked for by name stay.
    #[must_use]
    pub fn good_channels(self, good_channels: bool) -> Self {
        Self { good_channels, ..self }
    }

    /// The chosen numbers of `table`.
    pub fn apply<'a>(&self, table: &'a Table) -> Result<Prepared<'a>, PrepareError> {
        let mut prepared = self.complete(table)?;
        let x = prepared.samples();
        let padding = if self.drop_padding { prepared.padding() } else { Vec::new() };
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
        let chosen = self.choose(table, &mut notes)?;
        let names: Vec<_> = chosen.iter().map(|&column| table.names()[column].clone()).collect();
        let channels = chosen.iter().map(|&column| &table.channels[column]).collect();
        let columns = chosen.iter().map(|&column| table.place_in_block(column));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let whole = table.block()?;
        if columns.iter().copied().eq(0..whole.columns()) {
            match whole.check_finite() {
                Ok(()) => {
                    return Ok(Prepared { names, channels, whole, columns, copy: None, notes });
                }
                Err(DataError::NonFinite { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let gaps = names.iter().zip(&columns).map(|(name, &j)| Ok((name.clone(), table.gaps(j)?)));
        let gaps = gaps.collect::<Result<_, PrepareError>>()?;
        let (rows, note) = complete_rows(table, gaps, self.drop_missing)?;
        require_some(&rows)?;
        notes.extend(note);
        let mut prepared = Prepared { names, channels, whole, columns, copy: None, notes };
        prepared.keep(rows);
        Ok(prepared)
    }

    /// The names of the columns that are asked for and not ignored. A recording's channels of events
    /// must be asked for by name.
    pub fn names(&self, table: &Table) -> Result<Vec<String>, PrepareError> {
        let mut wanted = self.wanted(table)?;
        wanted.retain(|&column| self.names_columns() || !table.channels[column].is_auxiliary);
        Ok(wanted.into_iter().map(|column| table.names()[column].clone()).collect())
    }

    /// The names of the columns that [`Self::apply`] takes, and notes on those that it leaves out.
    #[doc(hidden)]
    pub fn chosen(&self, table: &Table) -> Result<(Vec<String>, Vec<Note>), PrepareError> {
        let mut notes = Vec::new();
        let chosen = self.choose(table, &mut notes)?;
        Ok((chosen.into_iter().map(|column| table.names()[column].clone()).collect(), notes))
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
        let (is_ignored, mut taken) = (table.mask(&table.find_all(&self.ignore)?), table.mask(&[]));
        wanted.retain(|&column| !is_ignored[column]);
        match wanted.iter().find(|&&column| std::mem::replace(&mut taken[column], true)) {
            Some(&column) => Err(PrepareError::Duplicate(table.names()[column].clone())),
            None => Ok(wanted),
        }
    }

    /// The numbers of the chosen columns. Text and events are left out unless they are named.
    fn choose(&self, table: &Table, notes: &mut Vec<Note>) -> Result<Vec<usize>, PrepareError> {
        let mut chosen = self.wanted(table)?;
        if !self.names_columns() {
            let mut leave_out = |is_left_out: &dyn Fn(usize) -> bool, note: fn(_) -> Note| {
                let left_out = chosen.extract_if(.., |column| is_left_out(*column));
                let names: Vec<_> = left_out.map(|column| table.names()[column].clone()).collect();
                notes.extend((!names.is_empty()).then(|| note(names)));
            };
            leave_out(&|column| table.text(column).is_some(), Note::Text);
            leave_out(&|column| table.holds_events(column), Note::Events);
            if self.good_channels {
                let is_accessory = table.accessories();
                leave_out(&|column| is_accessory[column], Note::OtherTypes);
                leave_out(&|column| table.sensor(column).is_bad, Note::MarkedBad);
            }
        }
        if chosen.is_empty() { Err(PrepareError::Empty("column of numbers")) } else { Ok(chosen) }
    }
}

/// The rows that are in none of the named columns' `gaps`, and a note on any others.
pub(crate) fn complete_rows(
    table: &Table,
    mut gaps: Vec<(String, Vec<usize>)>,
    drop_missing: bool,
) -> Result<(Vec<usize>, Option<Note>), PrepareError> {
    let mut is_complete = vec![true; table.rows()];
    // A blank row is passed over in silence.
    let mut blank_rows = 0;
    for (_, rows) in &mut gaps {
        for row in rows.extract_if(.., |row| table.blanks.is_shown(*row)) {
            blank_rows += usize::from(std::mem::replace(&mut is_complete[row], false));
        }
    }
    let firsts = gaps.iter().filter_map(|(name, rows)| Some((*rows.first()?, name)));
    if let Some((row, name)) = firsts.min_by_key(|&(row, _)| row).filter(|_| !drop_missing) {
        return Err(PrepareError::Missing { place: table.place(row), column: name.clone() });
    }
    gaps.iter().flat_map(|(_, rows)| rows).for_each(|&row| is_complete[row] = false);
    let rows: Vec<usize> = (0..table.rows()).filter(|&row| is_complete[row]).collect();
    let counts = gaps.into_iter().map(|(name, rows)| (name, rows.len()));
    let mut columns: Vec<_> = counts.filter(|&(_, count)| count > 0).collect();
    columns.sort_falling(|&(_, count)| count as f64);
    let dropped = table.rows() - rows.len() - blank_rows;
    Ok((rows, (dropped > 0).then_some(Note::Dropped { rows: dropped, columns })))
}

pub(crate) fn require_some(complete_rows: &[usize]) -> Result<(), PrepareError> {
    if complete_rows.is_empty() { Err(PrepareError::Empty("complete row")) } else { Ok(()) }
}

impl Prepared<'_> {
    /// Copies these `rows` of the table, after freeing any earlier copy.
    fn keep(&mut self, rows: Vec<usize>) {
        self.copy = None;
        const TASK_ROWS: usize = 2048;
        let (width, mut values) =
            (self.columns.len().max(1), vec![0.0; rows.len() * self.columns.len()]);
        map_items(
            values.chunks_mut(TASK_ROWS * width).zip(rows.chunks(TASK_ROWS)),
            1,
            |(out, rows)| {
                for (out, &i) in out.chunks_exact_mut(width).zip(rows) {
                    out.iter_mut()
                        .zip(&self.columns)
                        .for_each(|(out, &j)| *out = self.whole.get(i, j));
                }
            },
        );
        self.copy = Some(Copied { rows, values });
    }

    /// Whether the numbers are all of the table's, and no copy.
    #[doc(hidden)]
    pub fn is_whole(&self) -> bool {
        self.copy.is_none()
    }

    /// The numbers, row by row.
    #[doc(hidden)]
    pub fn into_rows(self) -> Vec<f64> {
        self.copy.map_or_else(|| by_rows(self.whole), |copy| copy.values)
    }

    /// The names of the columns.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The numbers.
    pub fn samples(&self) -> Samples<'_> {
        self.copy.as_ref().map_or(self.whole, |Copied { rows, values }| {
            Samples::row_major(values, rows.len(), self.names.len())
                .expect("a value for each row and name")
        })
    }

    /// The row of the table that `row` came from.
    #[doc(hidden)]
    pub fn table_row(&self, row: usize) -> usize {
        self.copy.as_ref().map_or(row, |copy| copy.rows[row])
    }

    /// The row of the table that each row came from.
    pub fn table_rows(&self) -> Vec<usize> {
        (0..self.samples().rows()).map(|row| self.table_row(row)).collect()
    }

    /// The length of each run of rows that follow each other in `table`, the source of these numbers. A run
    /// also ends wherever the column named `trials` changes.
    pub fn segments(
        &self,
        table: &Table,
        trials: Option<&str>,
    ) -> Result<Vec<usize>, PrepareError> {
        table.runs(&self.table_rows(), trials)
    }

    /// The values of other columns of the source `table`, which have these `names`, in the same rows.
    /// The values come row by row, and a gap is an error.
    #[doc(hidden)]
    pub fn beside(&self, table: &Table, names: &[String]) -> Result<Vec<f64>, PrepareError> {
        let places = table.find_all(names)?.into_iter().map(|column| table.place_in_block(column));
        let (places, block) = (places.collect::<Result<Vec<_>, _>>()?, table.block()?);
        let rows = self.table_rows().into_iter();
        let value = |row: usize, j: usize, name: &String| match row < block.rows() {
            true if block.get(row, j).is_finite() => Ok(block.get(row, j)),
            _ => Err(PrepareError::Missing { place: table.place(row), column: name.clone() }),
        };
        rows.flat_map(|row| places.iter().zip(names).map(move |(&j, name)| value(row, j, name)))
            .collect()
    }

    /// The [resolution](Table::resolution) of each column.
    pub fn resolutions(&self) -> Vec<f64> {
        self.channels.iter().map(|channel| channel.resolution).collect()
    }

    /// The stretches of rows that [`Selection::drop_padding`] drops.
    #[doc(hidden)]
    pub fn padding(&self) -> Vec<Range<usize>> {
        padding_where(self.samples(), |column, value| {
            let Channel { resolution, digital_zero, .. } = *self.channels[column];
            // The usual digital range has no middle, so its zero is half a step off.
            value == digital_zero || value.abs() <= 0.75 * resolution
        })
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
