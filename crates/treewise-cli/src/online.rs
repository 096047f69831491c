//! `--online`: fitting a file piece by piece.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clap::Args;
use treewise::hme::{HmeError, Online};
use treewise::prepare::{Encoded, Note, Part, PrepareError};
use treewise_io::Loaded;

use crate::failure::Failure;
use crate::training::{Rows, Training, hinted, placed};

#[derive(Args)]
#[command(next_help_heading = "On-line")]
pub(crate) struct Streaming {
    /// Fit one tree or mixture by on-line EM, without holding the file in memory. Its first rows
    /// must be typical, and have every category
    #[arg(long, conflicts_with_all = ["holdout", "difference", "exclude"])]
    pub(crate) online: bool,
    /// Passes over the file. One more scores the model [default: 1]
    #[arg(long, value_name = "N", requires = "online", value_parser = clap::value_parser!(u16).range(1..))]
    passes: Option<u16>,
    /// Forget a row over this many later ones, to follow a drift [default: a tenth of those so far]
    #[arg(long, value_name = "ROWS", requires = "online")]
    memory: Option<f64>,
}

/// Learns from some rows, or only reviews them.
pub(crate) type Feed<M> = fn(&mut Online<M>, &Encoded) -> Result<(), HmeError>;

/// What a whole pass over the file met.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) rows: usize,
    reader_notes: Vec<String>,
    dropped_rows: usize,
    /// The gaps of each column that cost their rows, and those that were kept.
    dropped: BTreeMap<String, usize>,
    kept: BTreeMap<String, usize>,
}

fn add_counts(sums: &mut BTreeMap<String, usize>, counts: &[(String, usize)]) {
    counts.iter().for_each(|(name, count)| *sums.entry(name.clone()).or_default() += count);
}

fn worst_first(sums: BTreeMap<String, usize>) -> Vec<(String, usize)> {
    let mut counts = Vec::from_iter(sums);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

impl Seen {
    /// Rows that were read whole, whose notes are already known.
    pub(crate) fn whole(rows: &Rows) -> Self {
        Self { rows: rows.training.table_rows().len(), ..Self::default() }
    }

    /// The rows of a `piece`, encoded as those of the `first`. There are none if all were dropped.
    fn take(&mut self, piece: &Loaded, first: &Rows) -> Result<Option<Encoded>, PrepareError> {
        for note in &piece.notes {
            if !self.reader_notes.contains(note) {
                self.reader_notes.push(note.clone());
            }
        }
        let (rows, notes) = first.design.taken_rows(&piece.table, Part::Weights, first.gaps)?;
        for note in notes {
            match note {
                Note::Dropped { rows, columns } => {
                    self.dropped_rows += rows;
                    add_counts(&mut self.dropped, &columns);
                }
                Note::Kept(columns) => add_counts(&mut self.kept, &columns),
                _ => {}
            }
        }
        self.rows += rows.len();
        let encode = || first.design.encode(&piece.table, Part::Weights, first.gaps);
        (!rows.is_empty()).then(encode).transpose()
    }

    pub(crate) fn warnings(self) -> Vec<String> {
        let (rows, columns) = (self.dropped_rows, worst_first(self.dropped));
        let dropped = (rows > 0).then_some(Note::Dropped { rows, columns });
        let kept = (!self.kept.is_empty()).then(|| Note::Kept(worst_first(self.kept)));
        self.reader_notes.into_iter().chain(dropped.iter().chain(&kept).map(hinted)).collect()
    }
}

impl Training {
    /// Streams the file, whose `first` piece gave the design.
    pub(crate) fn stream<M>(
        &self,
        first: &Rows,
        online: Online<M>,
        [learn, review]: [Feed<M>; 2],
    ) -> Result<(Online<M>, Seen), Failure> {
        let mut online = self.streaming.memory.into_iter().fold(online, Online::memory);
        let mut seen = Seen::default();
        let passes = std::iter::repeat_n(learn, self.streaming.passes.map_or(1, usize::from));
        for feed in passes.chain([review]) {
            seen = Seen::default();
            for piece in self.input.pieces()? {
                let piece = piece?;
                if let Some(rows) = seen.take(&piece, first)? {
                    feed(&mut online, &rows).map_err(placed(&piece.table, &rows))?;
                }
            }
        }
        Ok((online, seen))
    }
}
