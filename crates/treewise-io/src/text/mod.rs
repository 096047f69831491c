//! Delimited text. It is read a stretch at a time, and never held whole beside its numbers.

mod cell;
mod dialect;
mod layout;
mod rows;
mod stretches;
mod tally;
#[cfg(test)]
mod tests;

use std::io::{Read, Seek};

use rayon::prelude::*;

use self::dialect::Dialect;
pub(crate) use self::dialect::distinct_name;
use self::stretches::{Stretch, Stretches};
use self::tally::{Tallies, Tally};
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
            let tallies = self.dialect.tally(&stretch)?;
            if !tallies.lines.is_empty() {
                let cells = self.dialect.cells(&stretch, &tallies.columns);
                return self.dialect.table(tallies, cells).map(Some);
            }
        }
        Ok(None)
    }

    fn whole(self, mut reader: impl Read + Seek + Send) -> Result<Loaded, IoError> {
        let (dialect, again) = (self.dialect, self.stretches.rewound());
        let (mut all, mut cells) =
            (Tallies::new(dialect.width, None), vec![Vec::new(); dialect.width]);
        let source = (self.stretches, dialect.separator);
        pass(source, &mut reader, |own| dialect.tally(own), |more| all.append(more))?;
        if all.columns.iter().any(Tally::needs_cells) {
            reader.rewind()?;
            pass(
                (again, dialect.separator),
                &mut reader,
                |own| Ok(dialect.cells(own, &all.columns)),
                |more| cells.iter_mut().zip(more).for_each(|(own, more)| own.extend(more)),
            )?;
        }
        dialect.table(all, cells)
    }
}

/// Parses the `stretches` on all threads and merges them in order, while it reads the next ones.
fn pass<T: Send>(
    (mut stretches, separator): (Stretches, u8),
    reader: &mut (impl Read + Send),
    parse: impl Fn(&Stretch) -> Result<T, IoError> + Sync,
    mut merge: impl FnMut(T) + Send,
) -> Result<(), IoError> {
    let mut read = || -> Result<Vec<Stretch>, IoError> {
        std::iter::from_fn(|| stretches.next(reader, separator).transpose()).take(BATCH).collect()
    };
    let (mut batch, mut parsed) = (read()?, Vec::new());
    while !(batch.is_empty() && parsed.is_empty()) {
        let (later, own) = rayon::join(
            || {
                parsed
                    .into_iter()
                    .try_for_each(|own: Result<T, _>| own.map(&mut merge))
                    .and_then(|()| read())
            },
            || batch.par_iter().with_max_len(1).map(&parse).collect(),
        );
        (batch, parsed) = (later?, own);
    }
    Ok(())
}

pub(crate) fn read(
    mut reader: impl Read + Seek + Send,
    options: &ReadOptions,
) -> Result<Loaded, IoError> {
    Text::open(&mut reader, options, STRETCH)?.whole(reader)
}
