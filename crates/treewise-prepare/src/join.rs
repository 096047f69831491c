//! Several tables, end to end.

use crate::timing::Break;
use crate::{Column, Event, PrepareError, Table};

impl Table {
    /// The `tables` as the segments of one, with the columns, units and sensors of the first. Each
    /// must have just those columns. Their events keep their places among the rows.
    pub fn joined(tables: &[&Self]) -> Result<Self, PrepareError> {
        let first = *tables.first().ok_or(PrepareError::Empty("table"))?;
        for table in tables {
            first.find_all(table.names())?;
        }
        let converted = tables.iter().map(|table| Ok(table.in_units_of(first)?.0));
        let tables = converted.collect::<Result<Vec<_>, PrepareError>>()?;
        let column = |(at, name): (usize, &String)| {
            let (mut numbers, mut text) = (Vec::new(), Vec::new());
            for table in &tables {
                let found = table.find(name)?;
                if first.text(at).is_none() {
                    numbers.extend(table.block()?.column(table.place_in_block(found)?));
                    continue;
                }
                text.extend((0..table.rows()).map(|row| {
                    let mut cell = String::new();
                    table.write_cell(row, found, &mut cell);
                    cell
                }));
            }
            let is_text = first.text(at).is_some();
            Ok((name.clone(), if is_text { Column::Text(text) } else { Column::Numbers(numbers) }))
        };
        let columns = first.names().iter().enumerate().map(column);
        let mut joined = Self::from_columns(columns.collect::<Result<_, PrepareError>>()?)?;
        joined.channels.clone_from(&first.channels);
        joined.timing.rate = tables.iter().find_map(|table| table.rate());

        let (mut rows, mut start, mut events) = (0, 0.0, Vec::new());
        for table in &tables {
            let resumed = [0].into_iter().chain(table.resuming_rows());
            let moved = |row| Break { row: rows + row, position: start + table.position(row) };
            joined.timing.breaks.extend(resumed.map(moved));
            let seconds = start / joined.rate().unwrap_or(1.0);
            let later = |event: &Event| Event { onset: event.onset + seconds, ..event.clone() };
            events.extend(table.events().iter().map(later));
            rows += table.rows();
            start += table.position(table.rows());
        }
        Ok(joined.with_events(events))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_and_breaks_keep_their_rows_and_units_are_the_first_table_s() {
        let table = |values: Vec<f64>, unit: &str| {
            let table = Table::row_major(values, 4, 1).unwrap().with_units(vec![unit.into()]);
            table.with_rate(2.0).unwrap().with_events(vec![Event::new(0.5, 0.0, unit)])
        };
        let first = table(vec![1.0; 4], "uV").with_breaks(vec![(2, 10.0)]);
        let joined = Table::joined(&[&first, &table(vec![2.0; 4], "mV")]).unwrap();
        assert!(joined.numbers(0).unwrap().skip(3).take(2).eq([1.0, 2000.0]));
        assert_eq!(joined.resuming_rows(), [2, 4]);
        let rows = joined.events().iter().map(|event| joined.row_at(2.0 * event.onset));
        assert!(rows.eq([1.0, 5.0]));
        assert_eq!(joined.row_at(6.0), 2.0);
    }
}
