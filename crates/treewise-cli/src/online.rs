//! `--online`: fitting a file piece by piece.

use clap::Args;
use treewise::hme::{HmeError, Online};
use treewise::prepare::{Encoded, Part};

use crate::failure::Failure;
use crate::training::{Rows, Training, placed};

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

impl Training {
    /// Streams the file, whose `first` piece gave the design. Also returns the number of its rows.
    pub(crate) fn stream<M>(
        &self,
        first: &Rows,
        online: Online<M>,
        [learn, review]: [Feed<M>; 2],
    ) -> Result<(Online<M>, usize), Failure> {
        let (mut online, mut count) =
            (self.streaming.memory.into_iter().fold(online, Online::memory), 0);
        let passes = std::iter::repeat_n(learn, self.streaming.passes.map_or(1, usize::from));
        for feed in passes.chain([review]) {
            count = 0;
            for piece in self.input.pieces()? {
                let table = piece?.table;
                let rows = first.design.encode(&table, Part::Weights, first.gaps)?;
                feed(&mut online, &rows).map_err(placed(&table, &rows))?;
                count += rows.table_rows().len();
            }
        }
        Ok((online, count))
    }
}
