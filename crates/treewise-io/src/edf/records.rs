//! Reading a long EDF or BDF file, some records at a time.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::header::{Depth, Header};
use super::original::Original;
use super::read::read;
use crate::bytes::Bytes;
use crate::{IoError, Loaded, ReadOptions, Table};

pub(crate) struct Records {
    file: Bytes<'static>,
    header: Header,
    /// The rows of a record, and the columns.
    pub(crate) samples: usize,
    pub(crate) columns: usize,
    timeline: Table,
    note: Option<String>,
}

/// Some `records` of a `file`, as a file of their own.
fn excerpt(
    file: &Bytes<'_>,
    header: &Header,
    records: Range<usize>,
    options: &ReadOptions,
) -> Result<Loaded, IoError> {
    let (mut shorter, byte) =
        (header.clone(), |record: usize| header.size() + record * header.record_size());
    shorter.records = records.len();
    let mut bytes = shorter.to_bytes();
    bytes.extend(file.get(byte(records.start)..byte(records.end))?.iter());
    read(&bytes, header.depth, options)
}

impl Records {
    /// An annotation may lie in any record, so all of them are read first.
    pub(crate) fn open(
        file: Bytes<'static>,
        depth: Depth,
        options: &ReadOptions,
    ) -> Result<Self, IoError> {
        let (header, note) = Header::parse(&file.get(0..Header::LONGEST)?, file.len(), depth)?;
        let first = excerpt(&file, &header, 0..header.records.min(1), options)?.table;
        let (mut carried, mut offset) = (BTreeMap::new(), header.size());
        for (at, signal) in header.signals.iter().enumerate() {
            let length = signal.samples * depth as usize;
            for record in (0..header.records).filter(|_| signal.holds_annotations() && length > 0) {
                let start = offset + record * header.record_size();
                carried
                    .entry(at)
                    .or_insert_with(Vec::new)
                    .extend(file.get(start..start + length)?.iter());
            }
            offset += length;
        }
        let (samples, columns) = (first.rows(), first.names().len());
        let timeline =
            Original { header: header.clone(), samples, columns: HashMap::new(), carried }
                .timeline()?;
        Ok(Self { file, header, samples, columns, timeline, note })
    }

    pub(crate) fn rows(&self) -> usize {
        self.timeline.rows()
    }

    /// These `rows`, which must be whole records.
    pub(crate) fn read(
        &mut self,
        rows: Range<usize>,
        options: &ReadOptions,
    ) -> Result<Loaded, IoError> {
        let mut loaded = excerpt(
            &self.file,
            &self.header,
            rows.start / self.samples..rows.end / self.samples,
            options,
        )?;
        loaded.notes.splice(0..0, self.note.take());
        let table = loaded.table.as_piece_of(&self.timeline, rows.start);
        Ok(Loaded { bad_spans: table.bad_spans(), table, ..loaded })
    }
}
