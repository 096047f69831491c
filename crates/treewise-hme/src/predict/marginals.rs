//! From the experts' outputs for a block of rows to each row's own mixture.
//!
//! Experts answer for all the rows at once, and a mixture wants all the experts of one row. The
//! outputs are kept in tiles of a few rows, so that both sides read and write whole cache lines, and
//! only one block's are held at a time.

use treewise_linalg::internal::{STRIP, Strip};

use crate::data::scaling::Scaling;
use crate::engine::node_set::Nodes;
use crate::engine::tree::Vertex;
use crate::family::description::{Part, Support};
use crate::family::marginal_mixture::MarginalMixture;
use crate::nodes::marginal::{MOST_NOISE_PARAMETERS, Marginal};
use crate::predict::pieces::Piece;

/// An expert whose prior probability is under this takes no part in a row's distribution.
pub(super) const NEGLIGIBLE: f64 = 1e-12;
/// The rows of a tile.
const TILE: usize = 8;
/// The experts that are sifted at a time, in the nearest cache.
const BATCH: usize = 32;

/// One expert's outputs for a few rows.
#[derive(Clone, Copy, Default)]
struct Tile {
    weights: [f64; TILE],
    means: [f64; TILE],
}

/// The mixtures of one target in the rows of a piece, while they are gathered.
pub(super) struct Marginals<'a> {
    nodes: &'a Nodes,
    piece: &'a Piece,
    target: usize,
    classes: usize,
    has_trials: bool,
    mixtures: Vec<MarginalMixture>,
    /// For each of the piece's rows, the last row of the blocks that stands for it.
    last_draws: Vec<usize>,
    /// The block that is being gathered.
    block: usize,
    /// For each run of that block's rows, a tile for each expert so far.
    tiles: Vec<Vec<Tile>>,
    noises: Vec<[f64; MOST_NOISE_PARAMETERS]>,
    /// The room of the last finished mixture, for the next.
    spare: Vec<Part>,
}

impl<'a> Marginals<'a> {
    pub(super) fn new(
        scaling: &Scaling,
        nodes: &'a Nodes,
        piece: &'a Piece,
        target: usize,
        empty: &MarginalMixture,
    ) -> Self {
        let mut last_draws = vec![0; piece.count];
        piece.owners.iter().enumerate().for_each(|(draw, &owner)| last_draws[owner] = draw);
        Self {
            nodes,
            piece,
            target,
            classes: scaling.classes_of(target),
            has_trials: scaling.description(target).support == Support::Successes,
            mixtures: vec![empty.clone(); piece.count],
            last_draws,
            block: 0,
            tiles: vec![Vec::new(); STRIP / TILE],
            noises: Vec::new(),
            spare: Vec::new(),
        }
    }

    /// Adds an `expert` with its `priors` and its `means` in the present block. Any `passing` is the
    /// probability that a row is no excess zero.
    pub(super) fn add(
        &mut self,
        expert: &Vertex,
        priors: &[f64],
        means: &[Strip],
        passing: Option<&Strip>,
    ) {
        let rows = self.piece.owners[self.block * STRIP..].iter().zip(priors).enumerate();
        let rows = rows.filter(|&(_, (_, &prior))| prior > NEGLIGIBLE);
        if self.classes > 0 {
            for (k, (&owner, prior)) in rows {
                let atoms = &mut self.mixtures[owner].atoms;
                atoms.resize(self.classes, 0.0);
                atoms.iter_mut().zip(means).for_each(|(atom, chances)| *atom += prior * chances[k]);
            }
            return;
        }
        self.noises.push(self.nodes.expert.marginal(&expert.parameters, self.target, 0.0).noise);
        let (whole, rest) = priors.as_chunks::<TILE>();
        let rest = (!rest.is_empty())
            .then(|| std::array::from_fn(|k| rest.get(k).copied().unwrap_or(0.0)));
        let each = whole.iter().copied().chain(rest).zip(means[0].as_chunks::<TILE>().0);
        for (tiles, (weights, &means)) in self.tiles.iter_mut().zip(each) {
            tiles.push(Tile { weights, means });
        }
        let Some(passing) = passing else { return };
        for (k, (&owner, prior)) in rows {
            let (atoms, tile) =
                (&mut self.mixtures[owner].atoms, &mut self.tiles[k / TILE][self.noises.len() - 1]);
            atoms.resize(1, 0.0);
            atoms[0] += prior * (1.0 - passing[k]);
            tile.weights[k % TILE] *= passing[k];
            tile.means[k % TILE] /= passing[k];
        }
    }

    /// Moves on to a `block`. Each row that is then complete goes to `finish`, with its place.
    pub(super) fn finish_before(
        &mut self,
        block: usize,
        finish: &mut impl FnMut(usize, &MarginalMixture),
    ) {
        while self.block < block {
            let (first, layout) = (self.block * STRIP, &self.nodes.layout);
            let rows = self.piece.data.block(self.block);
            let trials = self
                .has_trials
                .then(|| &rows.strips[layout.expert.end + self.target * layout.stride + 3]);
            for (k, &owner) in self.piece.owners[first..].iter().take(STRIP).enumerate() {
                let parts = &mut self.mixtures[owner].parts;
                if parts.capacity() == 0 {
                    std::mem::swap(parts, &mut self.spare);
                }
                let earlier = parts.len();
                append(parts, &self.tiles[k / TILE], k % TILE, &self.noises);
                if let Some(trials) = trials {
                    parts[earlier..].iter_mut().for_each(|part| part.marginal.noise[0] = trials[k]);
                }
                if self.last_draws[owner] == first + k {
                    finish(owner, &self.mixtures[owner]);
                    self.spare = std::mem::take(&mut self.mixtures[owner].parts);
                    self.spare.clear();
                }
            }
            self.tiles.iter_mut().for_each(Vec::clear);
            self.noises.clear();
            self.block += 1;
        }
    }
}

/// Adds the experts that count in one `row` of some `tiles` to its `parts`.
fn append(
    parts: &mut Vec<Part>,
    tiles: &[Tile],
    row: usize,
    noises: &[[f64; MOST_NOISE_PARAMETERS]],
) {
    // Every part is written, and only one that counts is kept, since a branch could not be foreseen.
    let mut batch = [Part { weight: 0.0, marginal: Marginal::new(0.0, &[]) }; BATCH];
    for (tiles, noises) in tiles.chunks(BATCH).zip(noises.chunks(BATCH)) {
        let mut kept = 0;
        for (tile, &noise) in tiles.iter().zip(noises) {
            let weight = tile.weights[row];
            batch[kept % BATCH] =
                Part { weight, marginal: Marginal { mean: tile.means[row], noise } };
            kept += usize::from(weight > NEGLIGIBLE);
        }
        parts.extend_from_slice(&batch[..kept]);
    }
}
