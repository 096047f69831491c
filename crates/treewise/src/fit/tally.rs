//! What a pass over the pieces or partitions of a table met, so that warnings tell of the whole.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use treewise_prepare::{Design, Encoded, Gaps, Note, Part, PrepareError};

use crate::source::Source;
use crate::warning::Warning;

/// A count for each column's name.
type Counts = BTreeMap<String, usize>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    /// The rows that were taken.
    pub(super) rows: usize,
    reader_notes: Vec<String>,
    dropped_rows: usize,
    /// The gaps that cost their rows.
    dropped_gaps: Counts,
    kept_gaps: Counts,
}

fn add(sums: &mut Counts, counts: impl IntoIterator<Item = (String, usize)>) {
    counts.into_iter().for_each(|(name, count)| *sums.entry(name).or_default() += count);
}

fn worst_first(sums: &Counts) -> Vec<(String, usize)> {
    let mut counts = Vec::from_iter(sums.clone());
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

impl Tally {
    /// The rows of a `piece` as numbers, unless all were dropped, and their tally.
    pub(super) fn of(
        design: &Design,
        piece: &Source<'_>,
        gaps: Gaps,
    ) -> Result<(Option<Encoded>, Self), PrepareError> {
        let (notes, rows) = match design.encode(&piece.table, Part::Weights, gaps) {
            Ok(rows) => (rows.notes().to_vec(), Some(rows)),
            Err(PrepareError::Empty(_)) => {
                (design.taken_rows(&piece.table, Part::Weights, gaps)?.1, None)
            }
            Err(error) => return Err(error),
        };
        let mut tally = Self {
            rows: rows.as_ref().map_or(0, |rows| rows.table_rows().len()),
            reader_notes: piece.warnings.iter().map(|note| note.message.clone()).collect(),
            ..Self::default()
        };
        for note in notes {
            match note {
                Note::Dropped { rows, columns } => {
                    tally.dropped_rows += rows;
                    add(&mut tally.dropped_gaps, columns);
                }
                Note::Kept(columns) => add(&mut tally.kept_gaps, columns),
                _ => {}
            }
        }
        Ok((rows, tally))
    }

    pub(super) fn merge(&mut self, other: Self) {
        for note in other.reader_notes {
            if !self.reader_notes.contains(&note) {
                self.reader_notes.push(note);
            }
        }
        self.rows += other.rows;
        self.dropped_rows += other.dropped_rows;
        add(&mut self.dropped_gaps, other.dropped_gaps);
        add(&mut self.kept_gaps, other.kept_gaps);
    }

    pub(super) fn warnings(&self) -> Vec<Warning> {
        let (rows, columns) = (self.dropped_rows, worst_first(&self.dropped_gaps));
        let dropped = (rows > 0).then_some(Note::Dropped { rows, columns });
        let kept = (!self.kept_gaps.is_empty()).then(|| Note::Kept(worst_first(&self.kept_gaps)));
        let gaps = dropped.iter().chain(&kept).map(Warning::from);
        self.reader_notes.iter().cloned().map(Warning::from).chain(gaps).collect()
    }
}
