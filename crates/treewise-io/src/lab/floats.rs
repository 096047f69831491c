//! A table as the 32-bit floats that BrainVision and EEGLAB store.

use std::io::{BufWriter, Write};

use treewise_prepare::internal::{quoted, unit_factor};

use crate::{IoError, Table};

/// The columns of numbers in a table, with its voltages in microvolts.
pub(super) struct Floats<'a> {
    pub(super) table: &'a Table,
    pub(super) columns: Vec<usize>,
    pub(super) rate: f64,
}

impl<'a> Floats<'a> {
    pub(super) fn of(table: &'a Table) -> Result<Self, IoError> {
        let columns = (0..table.names().len()).filter(|&column| table.numbers(column).is_some());
        let floats =
            Self { table, columns: columns.collect(), rate: table.rate().ok_or(IoError::NoRate)? };
        if floats.columns.is_empty() {
            return Err(IoError::Unwritable("there is no column of numbers; write .csv".into()));
        }
        Ok(floats)
    }

    /// What turns column number `column` into microvolts, if it is a voltage. Codes stay as they are.
    pub(super) fn to_microvolts(&self, column: usize) -> Option<f64> {
        unit_factor(self.table.unit(column), "uV").filter(|_| !self.table.holds_events(column))
    }

    /// Writes the values row by row, with the least significant byte first.
    pub(super) fn write(&self, out: &mut dyn Write) -> Result<(), IoError> {
        let (block, mut out) = (self.table.block()?, BufWriter::new(out));
        let factors = self.columns.iter().map(|&column| self.to_microvolts(column).unwrap_or(1.0));
        let factors = Vec::from_iter(factors);
        for row in 0..block.rows() {
            for (j, factor) in factors.iter().enumerate() {
                let value = (factor * block.get(row, j)) as f32;
                if value.is_infinite() {
                    let place = self.table.place(row);
                    return Err(IoError::Unwritable(format!(
                        "{place}: a value is too large; write .csv"
                    )));
                }
                out.write_all(&value.to_le_bytes())?;
            }
        }
        Ok(out.flush()?)
    }

    /// The note on channels that are marked as bad, for which neither format has a place.
    pub(super) fn lost_marks(&self) -> Option<String> {
        let bad = self.columns.iter().filter(|&&column| self.table.sensor(column).is_bad);
        let bad = Vec::from_iter(bad.map(|&column| self.table.names()[column].clone()));
        (!bad.is_empty())
            .then(|| format!("the format cannot mark channels as bad, as {} were", quoted(&bad)))
    }
}
