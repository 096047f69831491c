//! Delimited text. It is read a stretch at a time, and never held whole beside its numbers.

pub(crate) mod cell;
mod dialect;
mod form;
mod layout;
mod numeric_header;
mod rows;
mod stretches;
mod tally;
#[cfg(test)]
mod tests;

use std::io::{Read, Seek};

use self::dialect::Dialect;
use self::stretches::{Stretch, Stretches};
use self::tally::{Tallies, Tally};
use treewise_core::internal::{join, map_items};

use crate::{IoError, Loaded, ReadOptions};

/// The bytes that a thread parses at a time, and how many such stretches the threads share.
const STRETCH: usize = 1 << 18;
const BATCH: usize = 32;
/// The bytes in a piece of a table that is too large for memory.
const PIECE: usize = 1 << 21;

pub(crate) struct Text {
    stretches: Stretches,
    dialect: Dialect,
}

impl Text {
    fn open(reader: &mut impl Read, options: &ReadOptions, size: usize) -> Result<Self, IoError> {
        let mut stretches = Stretches::new(options, size)?;
        let dialect = Dialect::detect(stretches.opening(reader)?, options)?;
        Ok(Self { stretches, dialect })
    }

    pub(crate) fn in_pieces(
        reader: &mut impl Read,
        options: &ReadOptions,
    ) -> Result<Self, IoError> {
        Self::open(reader, options, PIECE)
    }

    pub(crate) fn next_piece(&mut self, reader: &mut impl Read) -> Result<Option<Loaded>, IoError> {
        while let Some(stretch) = self.stretches.next(reader, self.dialect.separator)? {
            let mut tallies = Tallies::new(&self.dialect.forms);
            tallies.append(self.dialect.parse(&stretch)?);
            if !tallies.lines.is_empty() {
                let cells = self.dialect.cells(&stretch, &tallies.columns);
                return self.dialect.table(tallies, cells).map(Some);
            }
        }
        Ok(None)
    }

    fn whole(self, mut reader: impl Read + Seek + Send) -> Result<Loaded, IoError> {
        let (dialect, again) = (self.dialect, self.stretches.rewound());
        let (mut all, mut cells) = (Tallies::new(&dialect.forms), vec![Vec::new(); dialect.width]);
        pass(
            self.stretches,
            dialect.separator,
            &mut reader,
            |stretch| dialect.parse(stretch),
            |parsed| all.append(parsed),
        )?;
        if all.columns.iter().any(Tally::needs_cells) {
            reader.rewind()?;
            pass(
                again,
                dialect.separator,
                &mut reader,
                |stretch| Ok(dialect.cells(stretch, &all.columns)),
                |later| cells.iter_mut().zip(later).for_each(|(column, more)| column.extend(more)),
            )?;
        }
        dialect.table(all, cells)
    }
}

/// Parses the `stretches` on all threads and merges them in order, while the next ones are read.
fn pass<T: Send>(
    mut stretches: Stretches,
    separator: u8,
    reader: &mut (impl Read + Send),
    parse: impl Fn(&Stretch) -> Result<T, IoError> + Sync,
    mut merge: impl FnMut(T) + Send,
) -> Result<(), IoError> {
    let mut read = || -> Result<Vec<Stretch>, IoError> {
        std::iter::from_fn(|| stretches.next(reader, separator).transpose()).take(BATCH).collect()
    };
    let (mut batch, mut parsed) = (read()?, Vec::new());
    while !(batch.is_empty() && parsed.is_empty()) {
        let (next_batch, newly_parsed) = join(
            || {
                parsed
                    .into_iter()
                    .try_for_each(|outcome: Result<T, _>| outcome.map(&mut merge))
                    .and_then(|()| read())
            },
            || map_items(&batch, 1, &parse),
        );
        (batch, parsed) = (next_batch?, newly_parsed);
    }
    Ok(())
}

pub(crate) fn read(
    mut reader: impl Read + Seek + Send,
    options: &ReadOptions,
) -> Result<Loaded, IoError> {
    Text::open(&mut reader, options, STRETCH)?.whole(reader)
}
