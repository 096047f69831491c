//! New rows in pieces, each encoded only when its turn comes.

use std::ops::Range;

use treewise_boost::Scores;
use treewise_core::internal::map_items;
use treewise_linalg::Matrix;
use treewise_linalg::internal::STRIP;

use crate::base::blocks::{Blocks, Rows};
use crate::base::missing_pattern::Precision;
use crate::data::input_mixture::InputMixture;
use crate::data::observations::{Inputs, Query};
use crate::data::plan::Plan;
use crate::engine::sweep::Sweep;
use crate::predict::model::Hme;

/// The draws that stand for a row with missing inputs.
const DRAWS: usize = 64;
/// The same for one of many paths, whose errors cancel.
const PATH_DRAWS: usize = 2;

/// Up to a block of the user's rows, as blocks of their draws.
pub(super) struct Piece {
    pub(super) first: usize,
    pub(super) count: usize,
    pub(super) data: Blocks,
    /// For each row of the blocks, its place among the piece's.
    pub(super) owners: Vec<usize>,
    /// For each row of the blocks, the row of the inputs that it came from.
    pub(super) origins: Vec<usize>,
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
        self.map_paths(data, self.scores(data.inputs).as_ref(), 1, width, fill)
    }

    /// What the stack makes of some `inputs`, if the model has one.
    pub(super) fn scores(&self, inputs: Inputs<'_>) -> Option<Scores> {
        self.scaling.derivation.as_ref().map(|derivation| derivation.stack.predict(inputs.x, None))
    }

    /// As [`Self::map_pieces`], where each row of the table stands for so many `paths`, which lie
    /// together in `data`. A stacked model needs their `scores`.
    pub(super) fn map_paths(
        &self,
        data: Query<'_>,
        scores: Option<&Scores>,
        paths: usize,
        width: usize,
        fill: impl Fn(&Piece, &mut Sweep, &mut [f64]) + Sync,
    ) -> Matrix {
        let (rows, precisions) = (data.inputs.x.rows() / paths, self.precisions());
        let (mut out, height) = (Matrix::zeros(rows, width), STRIP.div_ceil(paths));
        let parts = out.as_mut_slice().chunks_mut(height * width.max(1)).enumerate();
        map_items(parts, 1, |(k, out)| {
            let (first, count) = (k * height, height.min(rows - k * height));
            let draws = if paths > 1 { PATH_DRAWS } else { DRAWS };
            let (rows, seed) =
                (first * paths..(first + count) * paths, (paths > 1).then_some(k as u64));
            let plan = match self.scaling.derivation.as_ref().zip(scores) {
                Some((derivation, scores)) => {
                    derivation.plan(&self.scaling.inputs, data.inputs.x, scores, rows)
                }
                None => self.plan(&precisions, data, rows, draws, seed),
            };
            let owners = plan.origins.iter().map(|row| row / paths - first).collect();
            let piece = Piece {
                first,
                count,
                data: self.scaling.blocks(data, &plan),
                owners,
                origins: plan.origins,
            };
            Sweep::with(|sweep| fill(&piece, sweep, out));
        });
        out
    }
}
