//! New rows in pieces, each encoded only when its turn comes.

use std::ops::Range;

use rayon::prelude::*;
use treewise_linalg::Matrix;
use treewise_linalg::internal::STRIP;

use crate::base::blocks::{Blocks, Rows};
use crate::base::missing_pattern::Precision;
use crate::data::input_mixture::InputMixture;
use crate::data::observations::Query;
use crate::data::plan::Plan;
use crate::engine::sweep::Sweep;
use crate::predict::model::Hme;

/// The draws that stand for a row with missing inputs.
const DRAWS: usize = 64;

/// Up to a block of the user's rows, as blocks of their draws.
pub(super) struct Piece {
    pub(super) first: usize,
    pub(super) count: usize,
    pub(super) data: Blocks,
    /// For each row of the blocks, its place among the piece's.
    owners: Vec<usize>,
}

impl Piece {
    /// Each block, with its number and its rows' places among the piece's.
    pub(super) fn blocks(&self) -> impl Iterator<Item = (usize, Rows<'_>, &[usize])> {
        self.owners.chunks(STRIP).enumerate().map(|(k, owners)| (k, self.data.block(k), owners))
    }
}

impl Hme {
    pub(crate) fn node_count(&self) -> usize {
        self.members.iter().map(|member| member.tree.0.len()).sum()
    }

    pub(crate) fn precisions(&self) -> Vec<Precision> {
        self.input_mixture.as_ref().map(InputMixture::precisions).unwrap_or_default()
    }

    /// See [`InputMixture::plan`].
    pub(crate) fn plan(
        &self,
        precisions: &[Precision],
        data: Query<'_>,
        rows: Range<usize>,
        draws: usize,
        seed: Option<u64>,
    ) -> Plan {
        match &self.input_mixture {
            Some(input_mixture) => {
                input_mixture.plan(&self.scaling, precisions, data, rows, draws, seed)
            }
            None => Plan::plain(rows),
        }
    }

    /// Fills a table of `width` columns piece by piece. `fill` gets each piece's part of it.
    pub(super) fn map_pieces(
        &self,
        data: Query<'_>,
        width: usize,
        fill: impl Fn(&Piece, &mut Sweep, &mut [f64]) + Sync,
    ) -> Matrix {
        let (rows, precisions) = (data.inputs.x.rows(), self.precisions());
        let mut out = Matrix::zeros(rows, width);
        out.as_mut_slice().par_chunks_mut(STRIP * width.max(1)).enumerate().for_each(|(k, out)| {
            let (first, count) = (k * STRIP, STRIP.min(rows - k * STRIP));
            let plan = self.plan(&precisions, data, first..first + count, DRAWS, None);
            let owners = plan.origins.iter().map(|row| row - first).collect();
            let piece = Piece { first, count, data: self.scaling.blocks(data, &plan), owners };
            Sweep::with(|sweep| fill(&piece, sweep, out));
        });
        out
    }
}
