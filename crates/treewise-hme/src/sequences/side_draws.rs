//! An expert's density and statistics in those rows of a sequence that lack inputs.

use std::ops::Range;

use treewise_linalg::internal::{STRIP, Strip};

use crate::base::blocks::SideDraws;
use crate::engine::node_set::Nodes;
use crate::engine::sweep::Sweep;
use crate::engine::tree::Vertex;

impl SideDraws {
    /// Each block of draws that serves `block` of the sequences. With it come the places there of
    /// each row's draws, and that row's place in its own block.
    fn serving(
        &self,
        block: usize,
    ) -> impl Iterator<Item = (usize, impl Iterator<Item = (Range<usize>, usize)> + Clone)> {
        let [first, end] =
            [block, block + 1].map(|block| self.rows.partition_point(|&row| row < block * STRIP));
        let (each, held) = (self.data.draws.each, STRIP / self.data.draws.each);
        let blocks = if first < end { first / held..end.div_ceil(held) } else { 0..0 };
        blocks.map(move |side| {
            let numbers = first.max(side * held)..end.min((side + 1) * held);
            (
                side,
                numbers
                    .map(move |k| (k % held * each..(k % held + 1) * each, self.rows[k] % STRIP)),
            )
        })
    }

    /// Replaces the `logs` of the incomplete rows of `block` by their integrals under `expert`.
    pub(crate) fn integrate(&self, nodes: &Nodes, expert: &Vertex, block: usize, logs: &mut Strip) {
        Sweep::with(|sweep| {
            for (side, rows) in self.serving(block) {
                let mut each = *sweep.evaluate_alone(nodes, expert, self.data.block(side));
                self.data.integrate(side, &mut each, &mut Strip::ZERO.clone());
                rows.for_each(|(draws, row)| logs[row] = each[draws.start]);
            }
        });
    }

    /// Adds the statistics of those rows, and takes their `weights` away.
    pub(crate) fn accumulate(
        &self,
        nodes: &Nodes,
        expert: &Vertex,
        block: usize,
        weights: &mut Strip,
        sums: &mut [f64],
    ) {
        Sweep::with(|sweep| {
            for (side, rows) in self.serving(block) {
                let (data, mut shares) = (self.data.block(side), Strip::ZERO);
                rows.for_each(|(draws, row)| {
                    shares[draws.start] = std::mem::take(&mut weights[row])
                });
                let mut each = *sweep.evaluate_alone(nodes, expert, data);
                self.data.integrate(side, &mut each, &mut shares);
                sweep.accumulate_alone(nodes, expert, data, &shares, sums);
            }
        });
    }
}
