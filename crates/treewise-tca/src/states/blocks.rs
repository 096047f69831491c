//! A first guess at the states, from the covariances of short blocks of rows.
//!
//! Each block's covariance is scaled to a trace of one, so that loudness counts for nothing. A state
//! has far more parameters than a block has rows, so each block is scored by the covariances of
//! other blocks alone: it would always prefer the state that it had helped to fit.

use std::ops::Range;

use rand::RngExt;
use treewise_core::RunError;
use treewise_core::internal::Run;
use treewise_linalg::internal::{add_scaled, cholesky_inverse, dot, map_indices};

use super::chain::{Chain, largest, spans};
use crate::Matrix;

/// The rows of a block: so many times the signals' memory, within these bounds.
const MEMORIES: usize = 3;
const BLOCK_ROWS: [usize; 2] = [32, 4096];
/// The most blocks, and the most numbers in all their covariances.
const MOST_BLOCKS: usize = 1024;
const MOST_NUMBERS: usize = 1 << 24;
/// The blocks for each state under which blocks are made shorter.
const LEAST_BLOCKS: usize = 24;
const FOLDS: usize = 4;
/// The share of all the blocks that their mean covariance is worth to each state's.
const SHRINKAGE: f64 = 0.12;
/// The evidence of a block is held within so many deviations, and so no artefact makes a state.
const CLIP: f64 = 2.0;
/// The weight of that evidence, in the first round and in the last.
const GAINS: [f64; 2] = [0.5, 2.0];
const STAY: f64 = 0.8;
const ROUNDS: usize = 20;
const STARTS: usize = 12;
/// Keeps the starts apart from other random streams.
const FIRST_TASK: u64 = 1 << 58;

/// Blocks of white rows.
pub(super) struct Blocks {
    size: usize,
    rows: Vec<Range<usize>>,
    /// The blocks in each segment.
    lengths: Vec<usize>,
    /// For each fold, the covariance of each of its blocks, as a row. Blocks take turns among the folds.
    covariances: Vec<Matrix>,
}

impl Blocks {
    /// Cuts the segments of `white`, whose signals have this `memory`, into blocks for so many `states`.
    pub(super) fn new(white: &Matrix, lengths: &[usize], memory: usize, states: usize) -> Self {
        let (samples, size) = (white.rows(), white.columns());
        let usual = (MEMORIES * memory).clamp(BLOCK_ROWS[0], BLOCK_ROWS[1]);
        let least = samples.div_ceil(MOST_BLOCKS.min(MOST_NUMBERS / (size * size)));
        let length = usual.min(samples / (LEAST_BLOCKS * states)).max(least);
        // Segments too short for a block of their own share one.
        let (mut rows, mut counts, mut first) = (Vec::new(), Vec::new(), 0);
        for end in spans(lengths).map(|span| span.end) {
            let count = ((end - first) / length).max(usize::from(end == samples));
            let cut = |k: usize| first + k * (end - first) / count;
            rows.extend((0..count).map(|k| cut(k)..cut(k + 1)));
            counts.push(count);
            first = if count > 0 { end } else { first };
        }
        let covariance = |block: usize| {
            let block = white.select_rows(&Vec::from_iter(rows[block].clone()));
            let trace = dot(block.as_slice(), block.as_slice()).max(f64::MIN_POSITIVE);
            let mut sums = (&block.transpose() * &block).into_vec();
            sums.iter_mut().for_each(|sum| *sum /= trace);
            sums
        };
        let of_fold = |fold: usize| {
            let count = (rows.len() + FOLDS - 1 - fold) / FOLDS;
            let all = map_indices(count, 4, |k| covariance(fold + k * FOLDS)).concat();
            Matrix::from_vec(all, count, size * size).expect("each block gives a row")
        };
        Self { size, covariances: (0..FOLDS).map(of_fold).collect(), rows, lengths: counts }
    }

    /// The log density of each block's directions in each state, less the block's mean. The states
    /// are those that the `shares` of the blocks in the other folds make.
    fn scores(&self, shares: &Matrix) -> Matrix {
        let (size, blocks, states) = (self.size, shares.rows(), shares.columns());
        let of_fold = |(fold, covariances): (usize, &Matrix)| {
            let share = |k, b| shares[(fold + b * FOLDS, k)] + SHRINKAGE;
            &Matrix::from_fn(states, covariances.rows(), share) * covariances
        };
        let sums = Vec::from_iter(self.covariances.iter().enumerate().map(of_fold));
        let mut scores = Matrix::zeros(blocks, states);
        for (fold, k) in (0..FOLDS).flat_map(|fold| (0..states).map(move |k| (fold, k))) {
            let mut covariance = Matrix::from_fn(size, size, |u, v| 1e-9 * f64::from(u == v));
            for other in (0..FOLDS).filter(|&other| other != fold) {
                add_scaled(covariance.as_mut_slice(), 1.0, sums[other].row(k));
            }
            let Some((precision, log_det)) = cholesky_inverse(&covariance) else { continue };
            for b in 0..self.covariances[fold].rows() {
                let spread = dot(precision.as_slice(), self.covariances[fold].row(b)).max(1e-300);
                scores[(fold + b * FOLDS, k)] = -0.5 * (size as f64 * spread.ln() + log_det);
            }
        }
        for row in scores.as_mut_slice().chunks_exact_mut(states) {
            let mean = row.iter().sum::<f64>() / states as f64;
            row.iter_mut().for_each(|score| *score -= mean);
        }
        scores
    }

    /// Annealed EM from a random start. Returns the blocks' shares in the states, and their merit.
    fn anneal(&self, states: usize, start: usize, run: Run<'_>) -> (Matrix, f64) {
        let (mut rng, blocks) = (run.rng(FIRST_TASK + start as u64), self.rows.len());
        // The starts differ in how long their turns are.
        let (turn, mut state) = ((blocks / states) >> (start % 6), 0);
        let mut shares = Matrix::zeros(blocks, states);
        for b in 0..blocks {
            state += usize::from(rng.random_range(0..turn.max(2)) == 0);
            shares[(b, state % states)] = 1.0;
        }
        let (chain, mut merit) = (Chain::sticky(states, STAY), 0.0);
        for round in 0..ROUNDS {
            let mut scores = self.scores(&shares);
            let values = scores.as_mut_slice();
            let deviation = (dot(values, values) / values.len() as f64).sqrt().max(1e-300);
            let gain = GAINS[0] + (GAINS[1] - GAINS[0]) * round as f64 / (ROUNDS - 1) as f64;
            values
                .iter_mut()
                .for_each(|score| *score = gain * (*score / deviation).clamp(-CLIP, CLIP));
            shares = chain.smooth(&scores, &self.lengths);
            merit = deviation * dot(shares.as_slice(), scores.as_slice());
        }
        (shares, merit)
    }

    /// Each row's state.
    pub(super) fn path(&self, states: usize, run: Run<'_>) -> Result<Vec<usize>, RunError> {
        let starts =
            map_indices(STARTS, 1, |start| run.check().map(|()| self.anneal(states, start, run)));
        let starts = starts.into_iter().collect::<Result<Vec<_>, _>>()?;
        let best = &starts[largest(&Vec::from_iter(starts.iter().map(|start| start.1)))].0;
        let of_block = |(b, rows): (usize, &Range<usize>)| vec![largest(best.row(b)); rows.len()];
        Ok(self.rows.iter().enumerate().flat_map(of_block).collect())
    }

    /// The share of the blocks whose covariance alone points to the state that a `path` gives them,
    /// from 0 for what chance would give, to 1 for all. Each state counts alike.
    pub(super) fn agreement(&self, path: &[usize], states: usize) -> f64 {
        let labels =
            Vec::from_iter(self.rows.iter().map(|rows| path[rows.start.midpoint(rows.end)]));
        let scores =
            self.scores(&Matrix::from_fn(labels.len(), states, |b, k| f64::from(labels[b] == k)));
        let of_state = |k: usize| {
            let own = (0..labels.len()).filter(|&b| labels[b] == k);
            let agreeing = own.clone().filter(|&b| largest(scores.row(b)) == k).count();
            agreeing as f64 / own.count().max(1) as f64
        };
        ((0..states).map(of_state).sum::<f64>() - 1.0) / (states - 1) as f64
    }
}
