//! Writing a table that is too large for memory, one piece at a time.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::edf::header::Depth;
use crate::edf::write::{self as edf, Whole, telling_values};
use crate::write::write_text;
use crate::{IoError, Loaded, Table, TableFormat, npy, wav};

/// What a header must say of all the pieces of a table, from a first pass over them.
#[derive(Clone, Debug)]
pub struct Survey {
    format: TableFormat,
    /// The rows, without and with the blank ones.
    rows: [usize; 2],
    /// For each column of an EDF or a BDF, the values that settle its ranges.
    telling: Vec<Vec<f64>>,
}

fn depth_of(format: TableFormat) -> Option<Depth> {
    match format {
        TableFormat::Edf => Some(Depth::Edf),
        TableFormat::Bdf => Some(Depth::Bdf),
        _ => None,
    }
}

impl Survey {
    /// Begins the survey for a `format`, if it can be written in pieces from a `source` like this piece.
    /// Text, `.npy` and WAV can, and so can EDF and BDF from either.
    pub fn new(format: TableFormat, source: &Loaded) -> Option<Self> {
        use TableFormat::{Csv, CsvGzip, Npy, Tsv, TsvGzip, Wav};
        let is_able = matches!(format, Csv | Tsv | CsvGzip | TsvGzip | Npy | Wav)
            || depth_of(format).is_some() && source.original.is_some();
        is_able.then_some(Self { format, rows: [0; 2], telling: Vec::new() })
    }

    /// Takes note of one more piece, which was made from this piece of the `source`.
    pub fn add(&mut self, table: &Table, source: &Loaded) {
        self.rows =
            [self.rows[0] + table.rows(), self.rows[1] + table.rows() + table.blank_rows().len()];
        let (Some(depth), Some(original)) = (depth_of(self.format), &source.original) else {
            return;
        };
        self.telling.resize(table.names().len(), Vec::new());
        for (column, (name, telling)) in table.names().iter().zip(&mut self.telling).enumerate() {
            telling.extend(table.numbers(column).into_iter().flatten());
            *telling = telling_values(telling, name, original, depth);
        }
    }

    /// Writes the same `pieces` that were surveyed, each with its source. Returns notes on anything that the
    /// format changed.
    pub fn write<E: From<IoError>>(
        &self,
        pieces: impl Iterator<Item = Result<(Table, Loaded), E>>,
        out: &mut dyn Write,
    ) -> Result<Vec<String>, E> {
        // The rest is not generic, so that it is compiled and optimised here and not in the caller.
        let mut failure = None;
        let mut sound = pieces.map_while(|piece| piece.map_err(|error| failure = Some(error)).ok());
        let notes = self.write_as(self.format, &mut sound, out);
        drop(sound);
        failure.map_or_else(|| Ok(notes?), Err)
    }

    fn write_as(
        &self,
        format: TableFormat,
        pieces: &mut dyn Iterator<Item = (Table, Loaded)>,
        out: &mut dyn Write,
    ) -> Result<Vec<String>, IoError> {
        use TableFormat::{Csv, CsvGzip, Npy, Tsv, TsvGzip, Wav};
        if matches!(format, CsvGzip | TsvGzip) {
            let mut encoder = GzEncoder::new(out, Compression::default());
            let notes =
                self.write_as(if format == CsvGzip { Csv } else { Tsv }, pieces, &mut encoder)?;
            return Ok(encoder.finish().map(|_| notes)?);
        }
        let (first, source) = pieces.next().ok_or(IoError::NoRows)?;
        let mut notes =
            if matches!(format, Csv | Tsv) { Vec::new() } else { format.lost_cells(&first) };
        if format == Npy {
            npy::write_pieces(&first, self.rows[1], pieces.map(|(table, _)| table), out)?;
            return Ok(notes.into_iter().chain(npy::note_on(&first)).collect());
        }
        if format == Wav {
            wav::begin(&first, self.rows[0], out)?;
        }
        let mut peak = 0f32;
        for (k, (table, source)) in [(first, source)].into_iter().chain(pieces).enumerate() {
            let is_first = k == 0;
            if let Some(depth) = depth_of(format) {
                let whole = Whole { rows: self.rows[0], telling: &self.telling, is_first };
                let found =
                    edf::write(&table, source.original.as_deref(), depth, Some(whole), out)?;
                notes.extend(found.into_iter().filter(|_| is_first));
            } else if format == Wav {
                peak = peak.max(wav::write_rows(&table, out)?);
            } else {
                write_text(&table, format, is_first, out)?;
            }
        }
        Ok(notes.into_iter().chain(wav::note_on(peak)).collect())
    }
}
