//! Weighted Gram matrices that skip the rows of no weight.

use std::cell::RefCell;

use treewise_linalg::dispatch;
use treewise_linalg::internal::{Strip, add_weighted_gram};

use crate::base::blocks::{Picked, Rows, padded};

/// Rows under this share of the block's total weight are skipped.
const NEGLIGIBLE: f64 = 1e-13;

/// Working space for a node's statistics.
pub(crate) struct Scratch {
    /// Free for the node's own use, and also the weights of [`Self::add_gram`].
    pub(crate) weights: Strip,
    /// Free for a node that makes columns of its own.
    pub(crate) columns: Vec<Strip>,
    /// Free for an expert's weighted derivatives.
    pub(crate) derivatives: Box<[Strip; 8]>,
    picked_weights: Strip,
    scaled: [Strip; 3],
    picked: Picked,
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            weights: Strip::ZERO,
            columns: Vec::new(),
            derivatives: Box::new([Strip::ZERO; 8]),
            picked_weights: Strip::ZERO,
            scaled: [Strip::ZERO; 3],
            picked: Picked::default(),
        }
    }
}

impl Scratch {
    /// A strip for use between calls to nodes.
    pub(crate) fn spare(&mut self) -> &mut Strip {
        &mut self.weights
    }

    /// Lends `job` this thread's `count` spare zeros.
    pub(crate) fn with_spare(count: usize, job: impl FnOnce(&mut [f64])) {
        thread_local!(static SPARE: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) });
        SPARE.with_borrow_mut(|numbers| {
            numbers.clear();
            numbers.resize(count, 0.0);
            job(numbers);
        });
    }

    /// Adds the lower triangle of the Gram matrix of `columns` under `self.weights`, whose
    /// magnitudes sum to about `total`.
    pub(crate) fn add_gram(
        &mut self,
        rows: Rows<'_>,
        columns: &[Strip],
        total: f64,
        out: &mut [f64],
        stride: usize,
    ) {
        self.add_gram_above(rows, columns, NEGLIGIBLE * total, out, stride);
    }

    /// As [`Self::add_gram`], but free to skip the rows whose weights are under `least`.
    pub(crate) fn add_gram_above(
        &mut self,
        rows: Rows<'_>,
        columns: &[Strip],
        least: f64,
        out: &mut [f64],
        stride: usize,
    ) {
        let weights = &self.weights[..rows.length()];
        let count: usize = dispatch!(rows.isa, _simd => {
            weights.iter().map(|weight| usize::from(weight.abs() > least)).sum()
        });
        // Copying a value costs about as much as its products with sixteen columns.
        if count * (columns.len() + 16) >= rows.count * columns.len() {
            return add_weighted_gram(rows.isa, columns, weights, &mut self.scaled, out, stride);
        }
        self.picked.choose(weights, least);
        self.picked.copy(columns);
        self.picked.gather(&self.weights, &mut self.picked_weights);
        let (columns, weights) =
            (&self.picked.strips[..columns.len()], &self.picked_weights[..padded(count)]);
        add_weighted_gram(rows.isa, columns, weights, &mut self.scaled, out, stride);
    }
}
