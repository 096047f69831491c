//! What a pass over the pieces or partitions of a table met, so that warnings tell of the whole.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use treewise_hme::Warning as ExpertsWarning;
use treewise_prepare::{Design, Encoded, Gaps, Note, Part, PrepareError, Table};

use crate::source::Source;
use crate::warning::Warning;

const MOST_WILD_NOTES: usize = 3;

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
    /// The notes of the first few pieces that have wild cells.
    wild_cells: Vec<Note>,
    /// The first row that a pass left out for a wild value, and how many it left out.
    pub(super) wild_rows: Option<(usize, usize)>,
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

    /// Looks for wild cells among the numbers that `design` takes from a `piece`.
    pub(super) fn find_wild_cells(&mut self, design: &Design, piece: &Table) {
        let inputs = design.input_names().into_iter();
        let targets = design.targets().into_iter().enumerate();
        let targets =
            targets.filter(|&(j, _)| design.classes_of(j).is_empty()).map(|(_, name)| name);
        // The indicators of a category are no columns of the piece.
        let columns =
            Vec::from_iter(inputs.chain(targets).filter_map(|name| piece.find(&name).ok()));
        self.wild_cells.extend(piece.wild_cells(&columns, piece.rows()));
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.wild_cells.extend(other.wild_cells);
        self.wild_cells.truncate(MOST_WILD_NOTES);
        self.wild_rows = match (self.wild_rows, other.wild_rows) {
            (Some((first, count)), Some((_, more))) => Some((first, count + more)),
            (earlier, later) => earlier.or(later),
        };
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
        let notes = dropped.iter().chain(&kept).chain(&self.wild_cells).map(Warning::from);
        let left_out = self.wild_rows.map(|(first, count)| {
            Warning::of_experts(&ExpertsWarning::WildRows { first, count }, &[])
        });
        self.reader_notes.iter().cloned().map(Warning::from).chain(notes).chain(left_out).collect()
    }
}

/// The warnings among the `notes` on a sample, less those that a tally gives of the whole table.
pub(super) fn of_sample(notes: &[Note]) -> Vec<Warning> {
    notes.iter().filter(|note| !matches!(note, Note::Wild { .. })).map(Warning::from).collect()
}
