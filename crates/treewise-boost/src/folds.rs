//! The folds of cross-validation, which all the learners of a stack share.

use rand::seq::SliceRandom;
use treewise_core::internal::{Rng, SortByNumber};

use crate::loss::padded;

/// The fold that holds out each row. Only the first `used` folds get a model.
#[derive(Clone, Debug)]
pub struct Folds {
    owners: Vec<u8>,
    used: usize,
}

/// The rows that one model learns from, and those that it is scored on. All of them have weight.
pub(crate) struct Fold {
    pub(crate) fitted: Vec<u32>,
    /// The weight of every row in the fit, and in the score.
    pub(crate) fit_weights: Vec<f32>,
    pub(crate) score_weights: Vec<f32>,
    /// The rows that the fold holds out, with weight or without.
    pub(crate) held_out: Vec<u32>,
}

impl Folds {
    /// Deals the rows out to `count` folds in the order of their `keys`, so that each fold gets its
    /// share of every class or range of values. Neighbours in that order are dealt at random.
    pub fn new(keys: &[f64], count: usize, used: usize, rng: &mut Rng) -> Self {
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        order.shuffle(rng);
        order.sort_rising(|&k| keys[k as usize]);
        let (mut owners, mut hand) = (vec![0; keys.len()], Vec::from_iter(0..count as u8));
        for rows in order.chunks(count) {
            hand.shuffle(rng);
            rows.iter().zip(&hand).for_each(|(&row, &fold)| owners[row as usize] = fold);
        }
        Self { owners, used }
    }

    /// The number of folds that get a model.
    pub fn used(&self) -> usize {
        self.used
    }

    /// The fold whose model has not seen `row`, if there is one.
    pub fn owner(&self, row: usize) -> Option<usize> {
        Some(usize::from(self.owners[row])).filter(|&fold| fold < self.used)
    }

    /// The `weights` of the rows that some model is scored on, and zero for the others.
    pub(crate) fn scored(&self, weights: &[f32]) -> Vec<f32> {
        let kept = |row: usize| if self.owner(row).is_some() { weights[row] } else { 0.0 };
        padded((0..self.owners.len()).map(kept), self.owners.len())
    }

    pub(crate) fn split(&self, weights: &[f32]) -> Vec<Fold> {
        let rows = self.owners.len();
        let fold = |number: usize| {
            let is_held = |row: usize| usize::from(self.owners[row]) == number;
            let side = |held: bool| {
                padded((0..rows).map(|i| if is_held(i) == held { weights[i] } else { 0.0 }), rows)
            };
            let (fit_weights, all) = (side(false), 0..rows as u32);
            Fold {
                fitted: all.clone().filter(|&row| fit_weights[row as usize] > 0.0).collect(),
                held_out: all.filter(|&row| is_held(row as usize)).collect(),
                fit_weights,
                score_weights: side(true),
            }
        };
        (0..self.used).map(fold).collect()
    }
}

impl Fold {
    /// Copies the held-out rows' scores, of which each output has `stride`.
    pub(crate) fn copy_held_out(&self, from: &[f32], to: &mut [f32], stride: usize) {
        for (from, to) in from.chunks_exact(stride).zip(to.chunks_exact_mut(stride)) {
            self.held_out.iter().for_each(|&row| to[row as usize] = from[row as usize]);
        }
    }
}
